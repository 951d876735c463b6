#include "graph/layers/Rules.hpp"

namespace ulna::rules
{

Outputs Infer(const FourierDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    const DataType type = inputs[0].GetDataType();
    Require(type == DataType::Float32 || type == DataType::Complex64, "expects float32 or complex64, not {}", type);
    TensorShape shape = inputs[0].GetShape();
    Require(layer.axis < shape.GetNumDimensions() && shape[layer.axis] > 0, "{} has nothing along axis {}", shape,
            layer.axis);
    if (layer.oneSided)
        shape[layer.axis] = shape[layer.axis] / 2 + 1;
    return {TensorInfo(shape, DataType::Complex64)};
}

} // namespace ulna::rules
