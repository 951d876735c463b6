// A weight-only layer follows the rule of its float layer, once its three quantized inputs have been checked.
#include "base/Rounding.hpp"
#include "graph/layers/Rules.hpp"
#include "graph/sizes/ConvertSizes.hpp"

namespace ulna::rules
{
namespace
{

template <typename Descriptor>
Outputs InferWeightOnly(const Descriptor& descriptor, Inputs inputs)
{
    using At = WeightOnlyInputs;
    RequireInputs(inputs, At::bias, At::bias + 1);
    const auto& [shape, bits, isSigned, block] = descriptor.weights;
    Require(bits == 2 || bits == 4 || bits == 8, "its weights must have 2, 4 or 8 bits, not {}", bits);

    const SymInfo& packed = inputs[At::packed];
    const auto bytes = DivideUp<std::uint64_t>(shape.GetNumElements(), 8 / bits);
    Require(packed.GetDataType() == DataType::Unsigned8 && packed.GetNumDimensions() == 1 &&
                packed.GetNumElements() == bytes,
            "expects {}-bit weights {} packed as uint8 [{}], not {}", bits, shape, bytes, packed);

    TensorShape blocks;
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
    {
        Require(block[axis] > 0, "its block size along axis {} must be positive", axis);
        blocks.Append(DivideUp<std::int64_t>(shape[axis], block[axis]));
    }
    const SymInfo& zeroPoints = inputs[At::zeroPoints];
    Require(inputs[At::scales].GetShape() == blocks, "expects scales {}, not {}", blocks, inputs[At::scales]);
    Require(zeroPoints.GetNumDimensions() == 0 || zeroPoints.GetShape() == blocks,
            "expects zero points {} or a scalar, not {}", blocks, zeroPoints);
    RequireFloat32({inputs[At::data], inputs[At::scales], zeroPoints});

    std::vector<SymInfo> widened = {inputs[At::data], SymInfo(shape, DataType::Float32)};
    if (inputs.size() > At::bias)
        widened.push_back(inputs[At::bias]);
    return Infer(ToSymbolic(descriptor.layer), widened);
}

} // namespace

Outputs Infer(const WeightOnlyConvolutionDescriptor& layer, Inputs inputs) { return InferWeightOnly(layer, inputs); }

Outputs Infer(const WeightOnlyTransposedConvolutionDescriptor& layer, Inputs inputs)
{
    return InferWeightOnly(layer, inputs);
}

Outputs Infer(const WeightOnlyMatMulDescriptor& layer, Inputs inputs) { return InferWeightOnly(layer, inputs); }

Outputs Infer(const DynamicBlockMatMulDescriptor& layer, Inputs inputs)
{
    const WeightQuantization& weights = layer.weights;
    Require(weights.shape.GetNumDimensions() == 2 && weights.block[0] == 1,
            "expects a matrix of weights whose blocks lie along its rows");
    return InferWeightOnly(WeightOnlyMatMulDescriptor{{.transposeB = true}, weights}, inputs);
}

} // namespace ulna::rules
