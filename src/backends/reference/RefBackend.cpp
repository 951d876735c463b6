#include "backends/reference/RefBackend.hpp"

#include "backends/common/Denormals.hpp"
#include "backends/common/HostBackend.hpp"
#include "backends/reference/Kernels.hpp"
#include "graph/ir/Visit.hpp"
#include "graph/layers/Float16.hpp"
#include "tensor/Strides.hpp"

#include <ulna/backends/Reference.hpp>
#include <ulna/backends/WeightOnly.hpp>

namespace ulna::reference
{
namespace
{

const BackendId& Id()
{
    static const BackendId id = ulna::Compute::CpuRef;
    return id;
}

/// The engine gives CpuRef dense tensors only. A program that uses the factory directly may give it views, which go
/// through a dense copy.
class DenseAccess
{
public:
    DenseAccess(const TensorInfo& info, const ITensorHandle& handle) : m_Info(info)
    {
        if (!IsDense(info, StridesOf(handle)))
            m_Copy = OwnedTensor(info);
    }

    Tensor Open(ITensorHandle& handle, bool forReading) const
    {
        if (m_Copy.GetMemoryArea() && forReading)
            handle.CopyOutTo(m_Copy.GetMemoryArea());
        return {m_Info, m_Copy.GetMemoryArea() ? m_Copy.GetMemoryArea() : handle.Map()};
    }

    void Close(ITensorHandle& handle, bool wasWritten) const
    {
        if (!m_Copy.GetMemoryArea())
            handle.Unmap();
        else if (wasWritten)
            handle.CopyInFrom(m_Copy.GetMemoryArea());
    }

private:
    TensorInfo m_Info;
    OwnedTensor m_Copy;
};

class RefWorkload final : public ReplaceableWorkload<OperationQueueDescriptor>
{
public:
    RefWorkload(const OperationQueueDescriptor& queue, const WorkloadInfo& info)
        : ReplaceableWorkload(queue, info), m_Info(info), m_Inputs(queue.m_Inputs.size()),
          m_Outputs(queue.m_Outputs.size())
    {}

    std::string GetKernelName() const override { return "reference"; }

    bool Resize(const Layer& layer) override
    {
        m_Data.m_Operation = layer.GetOperation();
        for (std::size_t k = 0; k < m_Inputs.size(); ++k)
            m_Info.m_InputTensorInfos[k].SetShape(layer.GetInputs()[k].info.GetShape());
        for (std::size_t k = 0; k < m_Outputs.size(); ++k)
            m_Info.m_OutputTensorInfos[k].SetShape(layer.GetOutputs()[k].info.GetShape());
        m_OutputAccess.clear();
        return true;
    }

    void PostAllocationConfigure() override
    {
        m_InputAccess.clear();
        m_OutputAccess.clear();
        for (std::size_t k = 0; k < m_Inputs.size(); ++k)
            m_InputAccess.emplace_back(m_Info.m_InputTensorInfos[k], *m_Data.m_Inputs[k]);
        for (std::size_t k = 0; k < m_Outputs.size(); ++k)
            m_OutputAccess.emplace_back(m_Info.m_OutputTensorInfos[k], *m_Data.m_Outputs[k]);
    }

    void Execute() const override
    {
        if (m_OutputAccess.empty())
            Throw<RuntimeException>("workload '{}' needs PostAllocationConfigure() before it runs", m_Name);
        for (std::size_t k = 0; k < m_Inputs.size(); ++k)
            m_Inputs[k] = m_InputAccess[k].Open(*m_Data.m_Inputs[k], true);
        for (std::size_t k = 0; k < m_Outputs.size(); ++k)
            m_Outputs[k] = m_OutputAccess[k].Open(*m_Data.m_Outputs[k], false);
        Evaluate(m_Data.m_Operation, m_Inputs, m_Outputs);
        for (std::size_t k = 0; k < m_Inputs.size(); ++k)
            m_InputAccess[k].Close(*m_Data.m_Inputs[k], false);
        for (std::size_t k = 0; k < m_Outputs.size(); ++k)
            m_OutputAccess[k].Close(*m_Data.m_Outputs[k], true);
    }

private:
    WorkloadInfo m_Info;
    std::vector<DenseAccess> m_InputAccess;
    std::vector<DenseAccess> m_OutputAccess;
    // Members, so that Execute() allocates nothing.
    mutable std::vector<ConstTensor> m_Inputs;
    mutable std::vector<Tensor> m_Outputs;
};

class RefWorkloadFactory final : public HostWorkloadFactory<RefTensorHandleFactory>
{
public:
    using HostWorkloadFactory::HostWorkloadFactory;
    const BackendId& GetBackendId() const override { return Id(); }

protected:
    Selection Select(const Layer& layer) const override
    {
        if (layer.GetKind() <= LayerKind::PreCompiled)
            return Selection::Refuse(Format("{} is not a primitive", GetLayerKindName(layer.GetKind())));
        // The kernel would dequantize on every run. After a refusal, the compiler offers weights that are widened once.
        if (GetWeightQuantization(layer.GetOperation()) && layer.GetInputs().size() > WeightOnlyInputs::packed &&
            layer.GetInputs()[WeightOnlyInputs::packed].constant)
            return Selection::Refuse("it takes constant weights as float32: see WidenWeights()");
        std::vector<TensorInfo> inputs;
        inputs.reserve(layer.GetInputs().size());
        for (const Port& port : layer.GetInputs())
            inputs.push_back(port.info);
        try
        {
            layer.GetOperation().InferOutputs(inputs);
        }
        catch (const Exception& error)
        {
            return Selection::Refuse(error.what());
        }
        const auto make = [&layer](const QueueDescriptor& queue, const WorkloadInfo& info) {
            return reference::CreateWorkload({queue, layer.GetOperation()}, info);
        };
        return {make, {}};
    }
};

class RefBackend final : public HostBackend<RefTensorHandleFactory>
{
public:
    const BackendId& GetId() const override { return Id(); }
    std::string GetDescription() const override { return "plain reference kernels, for every layer and type"; }

    /// With CpuAcc's handles first, a layer that falls back costs no copy.
    std::vector<ITensorHandleFactory::FactoryId> GetHandleFactoryPreferences() const override
    {
        return {CpuAccTensorHandleFactory::GetIdStatic(), RefTensorHandleFactory::GetIdStatic()};
    }

    std::unique_ptr<IWorkloadFactory> CreateWorkloadFactory(const WorkloadContext& context) const override
    {
        return std::make_unique<RefWorkloadFactory>(context);
    }
};

void EvaluateThroughFloat32(const Operation& operation, Span<ConstTensor> inputs, const Tensor& output)
{
    std::vector<OwnedTensor> copies;
    std::vector<ConstTensor> widened(inputs.begin(), inputs.end());
    for (ConstTensor& input : widened)
    {
        if (input.GetDataType() != DataType::Float16)
            continue;
        const OwnedTensor& copy = copies.emplace_back(TensorInfo(input.GetShape(), DataType::Float32));
        Evaluate(ConvertDescriptor{DataType::Float32}, {input}, {copy});
        input = copy;
    }
    const OwnedTensor result({output.GetShape(), DataType::Float32});
    Evaluate(operation, widened, {result});
    Evaluate(ConvertDescriptor{DataType::Float16}, {result}, {output});
}

} // namespace

std::shared_ptr<IBackend> CreateBackend() { return std::make_shared<RefBackend>(); }

std::unique_ptr<IWorkload> CreateWorkload(const OperationQueueDescriptor& queue, const WorkloadInfo& info)
{
    return std::make_unique<RefWorkload>(queue, info);
}

void Evaluate(const Operation& operation, Span<ConstTensor> inputs, Span<Tensor> outputs)
{
    if (IsDefinedThroughFloat32(operation) && inputs[0].GetDataType() == DataType::Float16)
        return EvaluateThroughFloat32(operation, inputs, outputs[0]);
    const DenormalMode keepsDenormals(false);
    if (std::ranges::any_of(outputs, [](const Tensor& output) { return output.GetNumElements() > 0; }))
        VisitPrimitive(operation, [&](const auto& layer) { Compute(layer, inputs, outputs); });
}

} // namespace ulna::reference

namespace ulna
{

void ComputeReference(const Operation& operation, Span<ConstTensor> inputs, Span<Tensor> outputs)
{
    std::vector<TensorInfo> infos;
    for (const ConstTensor& input : inputs)
        infos.push_back(input.GetInfo());
    const auto suits = [](const TensorInfo& expected, const Tensor& output) {
        return output.GetShape() == expected.GetShape() && (output.GetDataType() == expected.GetDataType() ||
                                                            (expected.IsQuantized() && output.GetInfo().IsQuantized()));
    };
    if (!std::ranges::equal(operation.InferOutputs(infos), outputs, suits))
        Throw<InvalidArgumentException>("the outputs are not those of a {}", GetLayerKindName(operation.GetKind()));
    reference::Evaluate(operation, inputs, outputs);
}

} // namespace ulna
