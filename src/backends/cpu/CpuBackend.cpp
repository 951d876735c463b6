#include "backends/cpu/CpuBackend.hpp"

#include "backends/common/HostBackend.hpp"
#include "backends/cpu/dispatch/Levels.hpp"
#include "backends/cpu/fusion/DepthFirst.hpp"
#include "backends/cpu/workloads/QuantizedLayers.hpp"
#include "backends/cpu/workloads/conv/Winograd.hpp"
#include "base/Format.hpp"

#include <cstdlib>

namespace ulna::cpu
{
namespace
{

const BackendId& Id()
{
    static const BackendId id = Compute::CpuAcc;
    return id;
}

KernelChoice FindChoice(const FusedOp& op)
{
    switch (op.head.GetKind())
    {
        case LayerKind::MemCopy:
        case LayerKind::Reshape:
        case LayerKind::Transpose:
        case LayerKind::Slice:
        case LayerKind::Concat:
        case LayerKind::Pad:
        case LayerKind::Bitcast: return ChooseMovement(op);
        case LayerKind::Gather: return ChooseGather(op);
        case LayerKind::ArgReduce: return ChooseArgReduce(op);
        case LayerKind::Recurrent: return ChooseRecurrent(op);
        case LayerKind::Scatter: return ChooseScatter(op);
        case LayerKind::Attention: return ChooseAttention(op);
        default: break;
    }
    if (IsProduct(op.head) && op.Input(0).info.GetDataType() != DataType::Float32)
        return ChooseIntegerProduct(op);
    if (IsScalarFallback(op.whole))
        return ChooseScalarFallback(op);
    const auto isFloat = [](const Port& port) { return port.info.GetDataType() == DataType::Float32; };
    if (!std::ranges::all_of(op.whole.GetInputs(), isFloat) || !std::ranges::all_of(op.whole.GetOutputs(), isFloat))
        return {.refusal = "it computes in float32 only"};
    if (!op.IsLast())
        return DepthFirstChoice;
    switch (op.head.GetKind())
    {
        case LayerKind::Convolution:
        case LayerKind::TransposedConvolution: return ChooseConvolution(op);
        case LayerKind::MatMul: return ChooseMatMul(op);
        case LayerKind::Pooling: return ChoosePooling(op);
        case LayerKind::Resize: return ChooseResize(op);
        case LayerKind::Unary:
        case LayerKind::Binary: return ChooseElementwise(op);
        case LayerKind::Softmax:
        case LayerKind::Normalization:
        case LayerKind::Reduce: return ChooseReduction(op);
        default: return {.refusal = "it has no kernel for this kind of layer"};
    }
}

KernelChoice ChooseLayer(const Layer& layer)
{
    if (layer.GetKind() == LayerKind::PreCompiled)
        return {.refusal = "it compiles no layers"};
    const FusedOp op(layer);
    KernelChoice choice = ChooseQuantizedLayer(op);
    if (!choice.make)
        choice = FindChoice(op);
    return choice.make ? choice : ChooseReference(layer, choice);
}

Strided StridedOf(const Layer& layer, PortSide side, unsigned slot)
{
    const KernelChoice choice = ChooseLayer(layer);
    if (side == PortSide::Output)
        return choice.outputs;
    const FusedOp op(layer);
    for (std::size_t index = choice.firstDenseInput; index < op.slots.size(); ++index)
    {
        if (op.Slot(index) == slot)
            return Strided::Never;
    }
    return choice.inputs;
}

class CpuWorkloadFactory final : public HostWorkloadFactory<CpuAccTensorHandleFactory>
{
public:
    CpuWorkloadFactory(const Kernels& kernels, const IntegerKernels& integers, const WorkloadContext& context)
        : HostWorkloadFactory(context), m_Kernels(kernels), m_Integers(integers), m_Context(context)
    {}

    const BackendId& GetBackendId() const override { return Id(); }

    bool SupportsStrides(const Layer& layer, PortSide side, unsigned slot, const ByteStrides& strides) const override
    {
        if (const Strided strided = StridedOf(layer, side, slot); strided != Strided::Rows)
            return strided == Strided::AnyAxis;
        const TensorInfo& info = (side == PortSide::Input ? layer.GetInputs() : layer.GetOutputs())[slot].info;
        const unsigned last = info.GetNumDimensions() - 1;
        const Size size = GetDataTypeSize(info.GetDataType());
        return (info.GetShape()[last] == 1 || strides[last] == size) &&
               std::ranges::all_of(BroadcastStrides(info.GetShape(), strides),
                                   [size](Size s) { return s % size == 0; });
    }

    bool SupportsInPlace(const Layer& layer, unsigned slot) const override
    {
        const FusedOp op(layer);
        if (!op.IsLast() || ChooseWinogradTile(op.head, m_Kernels) > 0)
            return false;
        const LayerKind kind = op.head.GetKind();
        if (kind == LayerKind::Unary || kind == LayerKind::Binary || kind == LayerKind::Softmax)
            return true;
        if (kind == LayerKind::Normalization || kind == LayerKind::Scatter)
            return std::ranges::count(layer.GetInputs(), layer.GetInputs()[0].value, &Port::value) == 1 && slot == 0;
        // A tile reads its residuals just before it writes the same places.
        return op.residualSlot == slot && std::ranges::find(op.slots, slot) == op.slots.end();
    }

protected:
    Selection Select(const Layer& layer) const override
    {
        const KernelChoice choice = ChooseLayer(layer);
        if (!choice.make)
            return Selection::Refuse(choice.refusal);
        const auto make = [this, &layer, choice](const QueueDescriptor& queue, const WorkloadInfo& info) {
            return choice.make({FusedOp(layer), m_Kernels, m_Integers, m_Context, queue, info, m_PrefetchChain});
        };
        return {make, {}};
    }

private:
    const Kernels& m_Kernels;
    const IntegerKernels& m_Integers;
    WorkloadContext m_Context;
    std::shared_ptr<PrefetchChain> m_PrefetchChain = std::make_shared<PrefetchChain>();
};

class CpuBackend final : public HostBackend<CpuAccTensorHandleFactory>
{
public:
    CpuBackend(const Kernels& kernels, const IntegerKernels& integers, const char* level)
        : m_Kernels(kernels), m_Integers(integers), m_Level(level)
    {}

    const BackendId& GetId() const override { return Id(); }
    std::string GetDescription() const override { return Format("vector kernels and threads, at level {}", m_Level); }

    std::unique_ptr<IWorkloadFactory> CreateWorkloadFactory(const WorkloadContext& context) const override
    {
        return std::make_unique<CpuWorkloadFactory>(m_Kernels, m_Integers, context);
    }

    std::vector<Substitution> OptimizeSubgraph(const Subgraph& subgraph, const WorkloadContext& context) const override
    {
        return Fuse(subgraph, m_Kernels, context.threads->GetNumThreads());
    }

private:
    const Kernels& m_Kernels;
    const IntegerKernels& m_Integers;
    const char* m_Level;
};

const Level& DefaultLevel()
{
    static const Level& level = ChooseLevel(std::getenv("ULNA_ISA"));
    return level;
}

} // namespace

std::shared_ptr<IBackend> CreateBackend()
{
    return std::make_shared<CpuBackend>(*DefaultLevel().kernels, *DefaultLevel().integers, GetLevelName());
}

std::shared_ptr<IBackend> CreateBackend(const Kernels& kernels, const IntegerKernels& integers)
{
    return std::make_shared<CpuBackend>(kernels, integers, "custom");
}

const char* GetLevelName() { return DefaultLevel().name; }

} // namespace ulna::cpu
