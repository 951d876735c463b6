// Arm NN's workloads. Each one builds a model of a single layer, and runs it on an engine of its own.
#include <neon/NeonWorkloadFactory.hpp>

#include "compat/armnn/Network.hpp"
#include "compat/armnn/Precompile.hpp"
#include "compat/armnn/SingleLayer.hpp"
#include "compat/armnn/execution/Debugger.hpp"
#include "internal/Interface.hpp"
#include "tensor/Layout.hpp"
#include "tensor/Strides.hpp"

#include <ulna/Engine.hpp>
#include <ulna/compute/TensorInfo.hpp>

#include <list>

namespace armnn
{
namespace
{

using namespace layers;

const std::vector<BackendId> Backends = {Compute::CpuAcc, Compute::CpuRef};

/// Builds the descriptor of a Concat or a Splitter whose view origins are given in the queue descriptor.
LayerSpec DescribeViews(const QueuedLayer& queued, const WorkloadInfo& info)
{
    const bool splits = queued.type == LayerType::Splitter;
    const std::vector<TensorInfo>& parts = splits ? info.m_OutputTensorInfos : info.m_InputTensorInfos;
    Require(parts.size() == queued.origins.size(), "workload '{}' has {} views, but {} origins", info.m_Name,
            parts.size(), queued.origins.size());
    const unsigned rank = parts[0].GetNumDimensions();
    ViewsDescriptor views(static_cast<std::uint32_t>(parts.size()), rank);
    for (unsigned view = 0; view < parts.size(); ++view)
    {
        const std::vector<unsigned>& origin = queued.origins[view].m_Origin;
        Require(origin.size() == rank && parts[view].GetNumDimensions() == rank,
                "workload '{}': view {} and its origin must have {} dimensions", info.m_Name, view, rank);
        for (unsigned axis = 0; axis < rank; ++axis)
        {
            views.SetViewOriginCoord(view, axis, origin[axis]);
            views.SetViewSize(view, axis, parts[view].GetShape()[axis]);
        }
    }
    return splits ? LayerSpec(queued.type, views, info.m_Name)
                  : LayerSpec(queued.type, views.GetOrigins(), info.m_Name);
}

/// Validates a queue descriptor, and turns it into a layer that holds copies of the weights.
SingleLayer Describe(const QueueDescriptor& descriptor, const WorkloadInfo& info)
{
    descriptor.Validate(info);
    const QueuedLayer queued = descriptor.GetLayer();
    LayerSpec spec =
        queued.origins.empty() ? LayerSpec(queued.type, *queued.parameters, info.m_Name) : DescribeViews(queued, info);
    for (const ConstTensorHandle* handle : queued.constants)
        spec.constants.push_back(
            ShareConstant(handle ? std::make_shared<ScopedTensorHandle>(*handle) : nullptr, 0, spec.constants.size()));
    spec.precompiled = FindPrecompiled(queued.object);
    SingleLayer layer = {std::move(spec),
                         info.m_InputTensorInfos,
                         {info.m_OutputTensorInfos.begin(), info.m_OutputTensorInfos.end()},
                         descriptor.m_AllowExpandedDims};
    layer.Validate();
    return layer;
}

/// Maps handles as tensors with the right strides, and unmaps them when it is destroyed.
class Mappings
{
public:
    Mappings() = default;
    Mappings(const Mappings&) = delete;
    ~Mappings()
    {
        for (const ITensorHandle* handle : m_Handles)
            handle->Unmap();
    }

    Tensor Map(ITensorHandle& handle, const TensorInfo& info)
    {
        // A handle does not report its type, so the innermost stride is our only check on the size of its elements.
        const ulna::ByteStrides strides = ulna::StridesOf(handle);
        const unsigned rank = info.GetNumDimensions();
        const unsigned step = rank == 0 ? 0 : handle.GetStrides()[rank - 1];
        if (step > 0 && step < GetDataTypeSize(info.GetDataType()))
            Throw<InvalidArgumentException>("a handle whose elements are {} bytes apart cannot hold {}", step, info);
        Tensor tensor(info, handle.Map());
        m_Handles.push_back(&handle);
        if (!ulna::IsDense(info, strides))
            tensor.SetLayout(
                &m_Layouts.emplace_back(ulna::MakeStridedLayout(info, strides, 0, ulna::SpanBytes(info, strides))));
        return tensor;
    }

private:
    std::vector<const ITensorHandle*> m_Handles;
    std::list<ulna::compute::TensorInfo> m_Layouts;
};

class LayerWorkload : public ulna::ReplaceableWorkload<ulna::QueueDescriptor>
{
public:
    LayerWorkload(const QueueDescriptor& descriptor, const WorkloadInfo& info)
        : ReplaceableWorkload(descriptor, info), m_Info(info),
          m_Engine(Describe(descriptor, info).MakeModel(), {.threads = 1, .backends = Backends})
    {}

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
    DebugWorkload(const DebugQueueDescriptor& descriptor, const WorkloadInfo& info)
        : LayerWorkload(descriptor, info), m_Watched(descriptor)
    {}

    void RegisterDebugCallback(const DebugCallbackFunction& callback) override { m_Callback = callback; }

    void Execute() const override
    {
        LayerWorkload::Execute();
        if (m_Callback)
            return m_Callback(m_Watched.m_Guid, m_Watched.m_SlotIndex, m_Data.m_Inputs[0]);
        const ulna::OwnedTensor dense(m_Info.m_InputTensorInfos[0]);
        m_Data.m_Inputs[0]->CopyOutTo(dense.GetMemoryArea());
        PrintTensor(m_Watched.m_LayerName, {m_Watched.m_Guid, m_Watched.m_SlotIndex}, dense);
    }

private:
    queued::Watched m_Watched;
    DebugCallbackFunction m_Callback;
};

TensorInfo WithFloatType(TensorInfo info, Optional<DataType> type)
{
    if (type && ulna::IsFloatType(info.GetDataType()))
        info.SetDataType(*type);
    return info;
}

} // namespace

QueuedLayer QueueDescriptor::GetLayer() const
{
    throw InvalidArgumentException("the queue descriptor is not that of any layer");
}

void QueueDescriptor::ValidateLayer(const WorkloadInfo& info) const { Describe(*this, info); }

NeonWorkloadFactory::NeonWorkloadFactory(const std::shared_ptr<NeonMemoryManager>& memory)
    : m_Handles(memory), m_Primitives(ulna::internal::CreateCpuAccBackend()->CreateWorkloadFactory({.memory = memory}))
{}

std::unique_ptr<IWorkload> NeonWorkloadFactory::CreateWorkload(LayerType type, const QueueDescriptor& descriptor,
                                                               const WorkloadInfo& info) const
{
    const LayerType described = descriptor.GetLayer().type;
    if (described != (type == LayerType::Input || type == LayerType::Output ? LayerType::MemCopy : type))
        Throw<InvalidArgumentException>("workload '{}' is to be a {}, but has the queue descriptor of a {}",
                                        info.m_Name, GetLayerTypeAsCString(type), GetLayerTypeAsCString(described));
    if (const auto* debug = dynamic_cast<const DebugQueueDescriptor*>(&descriptor))
        return std::make_unique<DebugWorkload>(*debug, info);
    if (type == LayerType::MemImport)
        return std::make_unique<ImportWorkload>(descriptor, info);
    return std::make_unique<LayerWorkload>(descriptor, info);
}

bool NeonWorkloadFactory::IsLayerSupported(const IConnectableLayer& layer, Optional<DataType> dataType,
                                           std::string& reason)
{
    const auto& given = static_cast<const NetworkLayer&>(layer);
    if (given.spec.type == LayerType::Input || given.spec.type == LayerType::Output || given.network.parsed)
        return true;
    SingleLayer single = {given.spec, {}, given.GetDeclared(), given.network.options.allowExpandedDims};
    for (const InputSlot& slot : given.inputs)
    {
        if (slot.IsTensorInfoSet())
            single.inputs.push_back(WithFloatType(slot.GetTensorInfo(), dataType));
    }
    for (std::optional<TensorInfo>& output : single.outputs)
    {
        if (output)
            output = WithFloatType(*output, dataType);
    }
    reason = single.FindUnsupportedReason(Backends);
    return reason.empty();
}

bool NeonWorkloadFactory::IsLayerSupported(const ulna::Layer& layer, Optional<DataType> dataType, std::string& reason)
{
    return ulna::internal::CreateCpuAccBackend()->CreateWorkloadFactory({})->IsLayerSupported(layer, dataType, reason);
}

NeonWorkloadFactory::Selection NeonWorkloadFactory::Select(const ulna::Layer& layer) const
{
    if (std::string reason; !m_Primitives->IsLayerSupported(layer, std::nullopt, reason))
        return Selection::Refuse(std::move(reason));
    return {[this, &layer](const ulna::QueueDescriptor& descriptor, const WorkloadInfo& info) {
                return m_Primitives->CreateWorkload(layer, descriptor, info);
            },
            {}};
}

} // namespace armnn
