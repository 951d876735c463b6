#include "graph/ir/Work.hpp"

#include <algorithm>

namespace ulna
{
namespace
{

unsigned Innermost(const Port& port) { return port.info.GetShape()[port.info.GetNumDimensions() - 1]; }

/// The pixels of an image, or the rows of a stack of matrices.
std::uint64_t CountRows(const Port& port) { return port.info.GetNumElements() / std::max(Innermost(port), 1U); }

std::uint64_t CountRecurrent(const Layer& layer, const RecurrentDescriptor& recurrent)
{
    const std::vector<Port>& inputs = layer.GetInputs();
    std::uint64_t weights = inputs[1].info.GetNumElements();
    if (recurrent.parts.projection)
        weights += std::uint64_t{Innermost(inputs[2])} * Innermost(inputs[3]);
    return CountRows(inputs[0]) * weights;
}

std::uint64_t CountPrimitive(const Layer& layer)
{
    const std::vector<Port>& inputs = layer.GetInputs();
    const Port& output = layer.GetOutputs()[0];
    switch (layer.GetKind())
    {
        case LayerKind::Convolution: return CountRows(output) * inputs[1].info.GetNumElements();
        case LayerKind::TransposedConvolution: return CountRows(inputs[0]) * inputs[1].info.GetNumElements();
        case LayerKind::WeightOnlyConvolution:
            return CountRows(output) * layer.As<WeightOnlyConvolutionDescriptor>()->weights.shape.GetNumElements();
        case LayerKind::WeightOnlyTransposedConvolution:
            return CountRows(inputs[0]) *
                   layer.As<WeightOnlyTransposedConvolutionDescriptor>()->weights.shape.GetNumElements();
        case LayerKind::WeightOnlyMatMul:
        case LayerKind::DynamicBlockMatMul:
        case LayerKind::MatMul: return output.info.GetNumElements() * Innermost(inputs[0]);
        case LayerKind::Attention:
        case LayerKind::DecoderAttention:
            return CountRows(output) * inputs[1].info.GetShape()[1] * (Innermost(inputs[0]) + Innermost(output));
        case LayerKind::Recurrent: return CountRecurrent(layer, *layer.As<RecurrentDescriptor>());
        default: return 0;
    }
}

} // namespace

std::uint64_t CountMultiplyAdds(const Layer& layer)
{
    std::uint64_t count = layer.GetParts().empty() ? CountPrimitive(layer) : 0;
    for (const Layer& part : layer.GetParts())
        count += CountPrimitive(part);
    return count;
}

std::uint64_t CountBytesRead(const Layer& layer, std::size_t slot)
{
    const TensorInfo& input = layer.GetInputs()[slot].info;
    const bool picks = slot == 0 && (layer.GetKind() == LayerKind::Gather || layer.GetKind() == LayerKind::Slice);
    if (!picks)
        return input.GetNumBytes();
    return std::min(input.GetNumBytes(),
                    layer.GetOutputs()[0].info.GetNumElements() * GetDataTypeSize(input.GetDataType()));
}

} // namespace ulna
