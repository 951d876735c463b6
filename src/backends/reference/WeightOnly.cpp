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

} // namespace ulna::reference
