#include "backends/cpu/CpuBackend.hpp"

#include "backends/common/HostBackend.hpp"
#include "backends/cpu/Levels.hpp"
#include "backends/cpu/workloads/Bands.hpp"
#include "backends/cpu/workloads/QuantizedLayers.hpp"
#include "backends/cpu/workloads/Winograd.hpp"
#include "tensor/Format.hpp"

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

Offer FindOffer(const Chain& chain)
{
    switch (chain.head.GetKind())
    {
        case LayerKind::MemCopy:
        case LayerKind::Reshape:
        case LayerKind::Transpose:
        case LayerKind::Slice:
        case LayerKind::Concat:
        case LayerKind::Pad:
        case LayerKind::Bitcast: return OfferMovement(chain);
        case LayerKind::Gather: return OfferGather(chain);
        case LayerKind::ArgReduce: return OfferArgReduce(chain);
        case LayerKind::Recurrent: return OfferRecurrent(chain);
        case LayerKind::Scatter: return OfferScatter(chain);
        case LayerKind::Attention: return OfferAttention(chain);
        default: break;
    }
    if (IsProduct(chain.head) && chain.Input(0).info.GetDataType() != DataType::Float32)
        return OfferIntegerProduct(chain);
    if (IsPlain(chain.whole))
        return OfferPlain(chain);
    const auto isFloat = [](const Port& port) { return port.info.GetDataType() == DataType::Float32; };
    if (!std::ranges::all_of(chain.whole.GetInputs(), isFloat) ||
        !std::ranges::all_of(chain.whole.GetOutputs(), isFloat))
        return {.refusal = "it computes in float32 only"};
    if (!chain.IsLast())
        return OfferBands;
    switch (chain.head.GetKind())
    {
        case LayerKind::Convolution:
        case LayerKind::TransposedConvolution: return OfferConvolution(chain);
        case LayerKind::MatMul: return OfferMatMul(chain);
        case LayerKind::Pooling: return OfferPooling(chain);
        case LayerKind::Resize: return OfferResize(chain);
        case LayerKind::Unary:
        case LayerKind::Binary: return OfferElementwise(chain);
        case LayerKind::Softmax:
        case LayerKind::Normalization:
        case LayerKind::Reduce: return OfferReduction(chain);
        default: return {.refusal = "it has no kernel for this kind of layer"};
    }
}

Offer OfferLayer(const Layer& layer)
{
    if (layer.GetKind() == LayerKind::PreCompiled)
        return {.refusal = "it compiles no layers"};
    const Chain chain(layer);
    Offer offer = OfferQuantizedLayer(chain);
    if (!offer.make)
        offer = FindOffer(chain);
    return offer.make ? offer : OfferReference(layer, offer);
}

Gaps GapsOf(const Layer& layer, PortSide side, unsigned slot)
{
    const Offer offer = OfferLayer(layer);
    if (side == PortSide::Output)
        return offer.outputs;
    const Chain chain(layer);
    for (std::size_t index = offer.firstDenseInput; index < chain.slots.size(); ++index)
    {
        if (chain.Slot(index) == slot)
            return Gaps::None;
    }
    return offer.inputs;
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
        if (const Gaps gaps = GapsOf(layer, side, slot); gaps != Gaps::BetweenRows)
            return gaps == Gaps::Anywhere;
        const TensorInfo& info = (side == PortSide::Input ? layer.GetInputs() : layer.GetOutputs())[slot].info;
        const unsigned last = info.GetNumDimensions() - 1;
        const Size size = GetDataTypeSize(info.GetDataType());
        return (info.GetShape()[last] == 1 || strides[last] == size) &&
               std::ranges::all_of(BroadcastStrides(info.GetShape(), strides),
                                   [size](Size s) { return s % size == 0; });
    }

    bool SupportsInPlace(const Layer& layer, unsigned slot) const override
    {
        const Chain chain(layer);
        if (!chain.IsLast() || ChooseWinogradTile(chain.head, m_Kernels) > 0)
            return false;
        const LayerKind kind = chain.head.GetKind();
        if (kind == LayerKind::Unary || kind == LayerKind::Binary || kind == LayerKind::Softmax)
            return true;
        if (kind == LayerKind::Normalization || kind == LayerKind::Scatter)
            return std::ranges::count(layer.GetInputs(), layer.GetInputs()[0].value, &Port::value) == 1 && slot == 0;
        // A tile reads its residuals just before it writes the same places.
        return chain.residualSlot == slot && std::ranges::find(chain.slots, slot) == chain.slots.end();
    }

protected:
    Selection Select(const Layer& layer) const override
    {
        const Offer offer = OfferLayer(layer);
        if (!offer.make)
            return Selection::Refuse(offer.refusal);
        const auto make = [this, &layer, offer](const QueueDescriptor& queue, const WorkloadInfo& info) {
            return offer.make({Chain(layer), m_Kernels, m_Integers, m_Context, queue, info, m_Trail});
        };
        return {make, {}};
    }

private:
    const Kernels& m_Kernels;
    const IntegerKernels& m_Integers;
    WorkloadContext m_Context;
    std::shared_ptr<WeightTrail> m_Trail = std::make_shared<WeightTrail>();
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
