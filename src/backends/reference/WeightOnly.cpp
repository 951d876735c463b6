// The weight-only layers, as they are defined: dequantize the weights, then compute the float layer.
#include "backends/reference/Kernels.hpp"

#include <ulna/backends/WeightOnly.hpp>

namespace ulna::reference
{
namespace
{

template <typename Descriptor>
void ComputeWeightOnly(const Descriptor& descriptor, Inputs inputs, Outputs outputs)
{
    using Slot = WeightOnlyInputs;
    const OwnedTensor weights({descriptor.weights.shape, DataType::Float32});
    DequantizeWeights(descriptor.weights, inputs[Slot::packed], inputs[Slot::scales], inputs[Slot::zeroPoints],
                      static_cast<float*>(weights.GetMemoryArea()));
    std::vector<ConstTensor> widened = {inputs[Slot::data], weights};
    if (inputs.size() > Slot::bias)
        widened.push_back(inputs[Slot::bias]);
    Compute(descriptor.layer, widened, outputs);
}

void RoundBlock(Span<float> block, float* rounded)
{
    float peak = 0;
    for (const float x : block)
        peak = Maximum(peak, std::abs(x));
    for (const float x : block)
    {
        if (!std::isfinite(peak))
            *rounded++ = std::numeric_limits<float>::quiet_NaN();
        else if (peak < DynamicBlockMatMulDescriptor::leastPeak)
            *rounded++ = 0;
        else
            *rounded++ = std::nearbyint(x * (127 / peak)) * (peak / 127);
    }
}

} // namespace

void Compute(const WeightOnlyConvolutionDescriptor& layer, Inputs inputs, Outputs outputs)
{
    ComputeWeightOnly(layer, inputs, outputs);
}

void Compute(const WeightOnlyTransposedConvolutionDescriptor& layer, Inputs inputs, Outputs outputs)
{
    ComputeWeightOnly(layer, inputs, outputs);
}

void Compute(const WeightOnlyMatMulDescriptor& layer, Inputs inputs, Outputs outputs)
{
    ComputeWeightOnly(layer, inputs, outputs);
}

void Compute(const DynamicBlockMatMulDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const ConstTensor& data = inputs[WeightOnlyInputs::data];
    const OwnedTensor rounded(data.GetInfo());
    const std::uint64_t depth = layer.weights.shape[1];
    for (std::uint64_t row = 0; row < data.GetNumElements(); row += depth)
    {
        for (std::uint64_t first = 0; first < depth; first += layer.weights.block[1])
        {
            RoundBlock({Data<float>(data) + row + first, std::min<std::size_t>(layer.weights.block[1], depth - first)},
                       Data<float>(rounded) + row + first);
        }
    }
    std::vector<ConstTensor> operands(inputs.begin(), inputs.end());
    operands[WeightOnlyInputs::data] = rounded;
    Compute(WeightOnlyMatMulDescriptor{{.transposeB = true}, layer.weights}, operands, outputs);
}

} // namespace ulna::reference
