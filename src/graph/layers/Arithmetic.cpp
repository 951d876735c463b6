#include "graph/layers/Rules.hpp"

namespace ulna::rules
{
namespace
{

/// Broadcasts the first `axes` axes of `shape` with those of `other`.
TensorShape Broadcast(TensorShape shape, const TensorShape& other, unsigned axes)
{
    const TensorShape original = shape;
    Require(shape.GetNumDimensions() == other.GetNumDimensions(), "shapes {} and {} differ in rank", shape, other);
    for (unsigned axis = 0; axis < axes; ++axis)
    {
        Require(shape[axis] == other[axis] || shape[axis] == 1 || other[axis] == 1, "shapes {} and {} do not broadcast",
                original, other);
        if (shape[axis] == 1)
            shape[axis] = other[axis];
    }
    return shape;
}

} // namespace

Outputs Infer(const MatMulDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 2, 3);
    RequireFloat32(inputs);
    const TensorShape& a = inputs[0].GetShape();
    const TensorShape& b = inputs[1].GetShape();
    const unsigned rank = a.GetNumDimensions();
    const unsigned rankB = b.GetNumDimensions();
    Require(rank >= 2 && rankB >= 2, "cannot multiply {} by {}: both need two dimensions", a, b);
    const unsigned depth = b[rankB - (layer.transposeB ? 1 : 2)];
    const unsigned columns = b[rankB - (layer.transposeB ? 2 : 1)];
    Require(a[rank - 1] == depth, "expects rows of {} elements, but got {}", depth, inputs[0]);
    if (inputs.size() == 3)
        Require(inputs[2].GetShape() == TensorShape{columns}, "expects a bias [{}], not {}", columns, inputs[2]);
    TensorShape shape = rankB == 2 ? a : Broadcast(a, b, rank - 2);
    shape[rank - 1] = columns;
    return {WithShape(inputs[0], shape)};
}

Outputs Infer(const UnaryDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    RequireFloat32(inputs);
    Require(layer.function != UnaryFunction::Clamp || layer.alpha <= layer.beta, "cannot clamp to [{}, {}]",
            layer.alpha, layer.beta);
    return {inputs[0]};
}

Outputs Infer(const BinaryDescriptor& /*layer*/, Inputs inputs)
{
    RequireInputs(inputs, 2, 2);
    RequireFloat32(inputs);
    const TensorShape& a = inputs[0].GetShape();
    return {WithShape(inputs[0], Broadcast(a, inputs[1].GetShape(), a.GetNumDimensions()))};
}

Outputs Infer(const ConvertDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    if (inputs[0].GetDataType() != DataType::Float16 || layer.type != DataType::Float32)
        Throw<UnimplementedException>("{} cannot be converted to {}", inputs[0].GetDataType(), layer.type);
    return {TensorInfo(inputs[0].GetShape(), layer.type)};
}

Outputs Infer(const SoftmaxDescriptor& /*layer*/, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    RequireFloat32(inputs);
    Require(inputs[0].GetNumDimensions() > 0, "a scalar has no axis to normalise");
    return {inputs[0]};
}

Outputs Infer(const ReduceDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    RequireFloat32(inputs);
    TensorShape shape = inputs[0].GetShape();
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
    {
        if (layer.axes[axis])
            shape[axis] = 1;
    }
    return {WithShape(inputs[0], shape)};
}

} // namespace ulna::rules
