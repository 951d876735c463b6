#include "backends/cpu/workloads/QuantizedLayers.hpp"

#include "backends/cpu/workloads/Steps.hpp"

namespace ulna::cpu
{

bool ConvertsInVectors(const Layer& layer)
{
    using enum DataType;
    if (layer.GetKind() != LayerKind::Convert)
        return false;
    const TensorInfo& input = layer.GetInputs()[0].info;
    const TensorInfo& output = layer.GetOutputs()[0].info;
    const DataType from = input.GetDataType();
    if (from == Float32)
        return HasSteps(output);
    return output.GetDataType() == Float32 &&
           (HasSteps(input) || from == Unsigned8 || from == Signed8 || from == Signed32);
}

Offer OfferQuantizedLayer(const Chain& chain)
{
    const auto all = [&](const auto& holds) {
        return std::ranges::all_of(chain.whole.GetInputs(), holds, &Port::info) &&
               std::ranges::all_of(chain.whole.GetOutputs(), holds, &Port::info);
    };
    const LayerKind kind = chain.head.GetKind();
    if (!all([](const TensorInfo& info) { return info.GetNumElements() > 0; }))
        return {};
    if (kind == LayerKind::DynamicQuantize)
        return OfferDynamicQuantize(chain);
    if (kind == LayerKind::Recurrent)
        return OfferIntegerLstm(chain);
    if (kind == LayerKind::TopK)
        return OfferPeak(chain);
    if (ConvertsInVectors(chain.whole))
        return OfferQuantizedElementwise(chain);
    if (!all(HasSteps))
        return {};
    if (kind == LayerKind::Unary || kind == LayerKind::Binary || kind == LayerKind::Convert)
        return OfferQuantizedElementwise(chain);
    switch (chain.whole.GetKind())
    {
        case LayerKind::Pooling: return OfferQuantizedPooling(chain);
        case LayerKind::Reduce: return OfferQuantizedReduce(chain);
        case LayerKind::Resize: return OfferQuantizedResize(chain);
        case LayerKind::Softmax: return OfferQuantizedSoftmax(chain);
        default: return {};
    }
}

} // namespace ulna::cpu
