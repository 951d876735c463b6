// Validation and shape inference for the Fourier transform.
#include "graph/layers/Rules.hpp"

namespace ulna::rules
{

Outputs Infer(const FourierDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    const DataType type = inputs[0].GetDataType();
    const bool isPairs = type == DataType::Float64;
    Require(isPairs || type == DataType::Float32 || type == DataType::Complex64,
            "expects float32, complex64 or pairs of float64, not {}", type);
    SymShape shape = inputs[0].GetShape();
    Require(layer.axis < shape.GetNumDimensions() && shape[layer.axis] > 0, "{} has nothing along axis {}", shape,
            layer.axis);
    const unsigned last = shape.GetNumDimensions() - 1;
    Require(!isPairs || (layer.axis < last && shape[last] == 2),
            "expects float64 in pairs, along a last axis that is not transformed, but has {}", shape);
    if (layer.oneSided)
        shape[layer.axis] = shape[layer.axis] / 2 + 1;
    return {SymInfo(shape, isPairs ? type : DataType::Complex64)};
}

} // namespace ulna::rules
