// The workloads that Ulna's own backends make from Arm NN's queue descriptors. Each one builds a model of a single
// layer, and runs it on an engine of its own.
#include <neon/NeonWorkloadFactory.hpp>

#include "compat/armnn/HostConstants.hpp"
#include "compat/armnn/backends/EngineBackend.hpp"
#include "compat/armnn/backends/Mappings.hpp"
#include "compat/armnn/backends/Queues.hpp"
#include "compat/armnn/execution/Debugger.hpp"

#include <armnnUtils/DataLayoutIndexed.hpp>
#include <ulna/Engine.hpp>
#include <ulna/backends/HostMemory.hpp>

namespace armnn
{
namespace
{

/// The handles alone, which DescribeQueue() has validated.
struct HandleQueue
{
    std::vector<ITensorHandle*> m_Inputs;
    std::vector<ITensorHandle*> m_Outputs;

    void Validate(const WorkloadInfo& /*info*/) const {}
};

/// Arm NN's workloads of these two types take the result's sizes from their output, whatever the descriptor says.
void FollowOutput(SingleLayer& layer)
{
    if (layer.outputs.size() != 1)
        return;
    const TensorShape& shape = layer.outputs[0]->GetShape();
    if (layer.spec.type == LayerType::Reshape)
        layer.spec.parameters = std::make_shared<ReshapeDescriptor>(shape);
    else if (layer.spec.type == LayerType::Resize && shape.GetNumDimensions() == 4)
    {
        const auto resize = std::make_shared<ResizeDescriptor>(layer.spec.Get<ResizeDescriptor>());
        const armnnUtils::DataLayoutIndexed axes(resize->m_DataLayout);
        resize->m_TargetHeight = shape[axes.GetHeightIndex()];
        resize->m_TargetWidth = shape[axes.GetWidthIndex()];
        layer.spec.parameters = resize;
    }
}

ulna::Model MakeWorkloadModel(const QueueDescriptor& descriptor, const WorkloadInfo& info)
{
    SingleLayer layer = DescribeQueue(descriptor, info);
    FollowOutput(layer);
    layer.Validate();
    std::size_t slot = 0;
    for (ulna::ConstantPtr& constant : layer.spec.constants)
        constant = ShareConstant(constant ? std::make_shared<ScopedTensorHandle>(*HoldConstant(constant)) : nullptr, 0,
                                 slot++);
    return layer.MakeModel();
}

class LayerWorkload : public BaseWorkload<HandleQueue>
{
public:
    LayerWorkload(const QueueDescriptor& descriptor, const WorkloadInfo& info, const BackendId& backend)
        : BaseWorkload({descriptor.m_Inputs, descriptor.m_Outputs}, info), m_Info(info),
          m_Engine(MakeWorkloadModel(descriptor, info), {.threads = 1, .backends = WithFallback({backend})})
    {}

    bool SupportsTensorHandleReplacement() const override { return true; }
    void ReplaceInputTensorHandle(ITensorHandle* handle, unsigned slot) override
    {
        Replace(m_Data.m_Inputs, handle, slot);
    }
    void ReplaceOutputTensorHandle(ITensorHandle* handle, unsigned slot) override
    {
        Replace(m_Data.m_Outputs, handle, slot);
    }

    void Execute() const override
    {
        Mappings mappings;
        std::vector<ConstTensor> inputs;
        std::vector<Tensor> outputs;
        for (ITensorHandle* handle : m_Data.m_Inputs)
            inputs.emplace_back(mappings.Map(*handle, m_Info.m_InputTensorInfos[inputs.size()]));
        for (ITensorHandle* handle : m_Data.m_Outputs)
            outputs.push_back(mappings.Map(*handle, m_Info.m_OutputTensorInfos[outputs.size()]));
        m_Engine.Run(inputs, outputs);
    }

protected:
    WorkloadInfo m_Info;

private:
    void Replace(std::vector<ITensorHandle*>& handles, ITensorHandle* handle, unsigned slot) const
    {
        if (!handle || slot >= handles.size() || handle->GetShape() != handles[slot]->GetShape())
            ulna::Throw<InvalidArgumentException>("workload '{}' has no slot {} that such a handle fits", m_Name, slot);
        handles[slot] = handle;
    }

    mutable ulna::Engine m_Engine;
};

/// The output imports the input's memory. If it cannot, the input is copied to it.
class ImportWorkload final : public LayerWorkload
{
public:
    using LayerWorkload::LayerWorkload;

    void Execute() const override
    {
        ITensorHandle& input = *m_Data.m_Inputs[0];
        ITensorHandle& output = *m_Data.m_Outputs[0];
        Mappings mappings;
        void* memory = mappings.Map(input, m_Info.m_InputTensorInfos[0]).GetMemoryArea();
        const bool canShare =
            input.GetStrides() == output.GetStrides() && output.CanBeImported(memory, MemorySource::Malloc);
        if (!canShare || !output.Import(memory, MemorySource::Malloc))
            LayerWorkload::Execute();
    }
};

/// Copies its input to its output, and passes the input to the callback. With no callback, it prints the input.
class DebugWorkload final : public LayerWorkload
{
public:
    DebugWorkload(const DebugQueueDescriptor& descriptor, const WorkloadInfo& info, const BackendId& backend)
        : LayerWorkload(descriptor, info, backend), m_Watched(descriptor)
    {}

    void RegisterDebugCallback(const DebugCallbackFunction& callback) override { m_Callback = callback; }

    void Execute() const override
    {
        LayerWorkload::Execute();
        if (m_Callback)
            return m_Callback(m_Watched.m_Guid, m_Watched.m_SlotIndex, m_Data.m_Inputs[0]);
        const ulna::OwnedTensor dense(m_Info.m_InputTensorInfos[0]);
        m_Data.m_Inputs[0]->CopyOutTo(dense.GetMemoryArea());
        const std::string& name = m_Watched.m_LayerName;
        PrintTensor(name, {m_Watched.m_Guid, m_Watched.m_SlotIndex}, dense,
                    m_Watched.m_LayerOutputToFile ? std::optional(name) : std::nullopt);
    }

private:
    queued::Watched m_Watched;
    DebugCallbackFunction m_Callback;
};

} // namespace

NeonTensorHandleFactory::NeonTensorHandleFactory(const std::weak_ptr<NeonMemoryManager>& /*memory*/)
{
    // A handle can be managed only while it has a manager, though this one never gives it memory.
    static const auto manager = std::make_shared<ulna::HostMemoryManager>();
    m_Handles = std::make_shared<ulna::CpuAccTensorHandleFactory>(manager);
}

const NeonTensorHandleFactory::FactoryId& NeonTensorHandleFactory::GetIdStatic()
{
    return ulna::CpuAccTensorHandleFactory::GetIdStatic();
}

std::unique_ptr<IWorkload> NeonWorkloadFactory::CreateWorkload(LayerType type, const QueueDescriptor& descriptor,
                                                               const WorkloadInfo& info) const
{
    const LayerType described = descriptor.GetLayer().type;
    if (described != (type == LayerType::Input || type == LayerType::Output ? LayerType::MemCopy : type))
        ulna::Throw<InvalidArgumentException>("workload '{}' is to be a {}, but has the queue descriptor of a {}",
                                              info.m_Name, GetLayerTypeAsCString(type),
                                              GetLayerTypeAsCString(described));
    if (const auto* debug = dynamic_cast<const DebugQueueDescriptor*>(&descriptor))
        return std::make_unique<DebugWorkload>(*debug, info, m_Backend);
    if (type == LayerType::MemImport)
        return std::make_unique<ImportWorkload>(descriptor, info, m_Backend);
    return std::make_unique<LayerWorkload>(descriptor, info, m_Backend);
}

} // namespace armnn
