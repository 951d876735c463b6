// Validation and shape inference for the primitives that only move data.
#include "graph/layers/Rules.hpp"

namespace ulna::rules
{
namespace
{

TensorInfo Movable(const TensorInfo& info)
{
    if (info.GetDataType() == DataType::QSymmS4 || info.HasPerAxisQuantization())
        Throw<UnimplementedException>("cannot rearrange a tensor that is int4, or quantized per channel");
    return info;
}

/// Gives the info a new shape. Per-channel scales, if it has any, move to `axis`.
TensorInfo MoveScales(TensorInfo info, const TensorShape& shape, unsigned axis)
{
    if (info.GetDataType() == DataType::QSymmS4)
        throw UnimplementedException("cannot rearrange a tensor that is int4");
    if (info.HasPerAxisQuantization())
        info.SetQuantizationDim(axis);
    return WithShape(info, shape);
}

/// Finds the axis of `shape` that the per-channel axis becomes: one with the same size and the same number of outer
/// elements.
unsigned FindQuantizedAxis(const TensorInfo& info, const TensorShape& shape)
{
    if (!info.HasMultipleQuantizationScales())
        return 0;
    const unsigned along = info.GetQuantizationDim().value_or(0);
    const std::uint64_t outside = TensorShape(along, info.GetShape().begin()).GetNumElements();
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
    {
        if (shape[axis] == info.GetShape()[along] && TensorShape(axis, shape.begin()).GetNumElements() == outside)
            return axis;
    }
    Throw<UnimplementedException>("cannot reshape {} to {}, which loses the axis of its scales", info, shape);
}

} // namespace

Outputs Infer(const ReshapeDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    Require(layer.shape.GetNumElements() == inputs[0].GetNumElements(), "cannot reshape {} to {}", inputs[0].GetShape(),
            layer.shape);
    if (layer.shape == inputs[0].GetShape())
        return {inputs[0]};
    return {MoveScales(inputs[0], layer.shape, FindQuantizedAxis(inputs[0], layer.shape))};
}

Outputs Infer(const TransposeDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    const unsigned rank = inputs[0].GetNumDimensions();
    TensorShape shape;
    PerAxis<bool> used = {};
    unsigned quantized = 0;
    for (unsigned axis = 0; axis < rank; ++axis)
    {
        const unsigned from = layer.from[axis];
        Require(from < rank && !used[from], "a permutation must name each of the {} axes once", rank);
        used[from] = true;
        shape.Append(inputs[0].GetShape()[from]);
        if (from == inputs[0].GetQuantizationDim().value_or(0))
            quantized = axis;
    }
    return {MoveScales(inputs[0], shape, quantized)};
}

Outputs Infer(const SliceDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    const TensorShape& shape = inputs[0].GetShape();
    Require(layer.shape.GetNumDimensions() == shape.GetNumDimensions(), "{} has no slice {}", shape, layer.shape);
    for (unsigned axis = 0; axis < shape.GetNumDimensions() && layer.shape.GetNumElements() > 0; ++axis)
    {
        const std::int64_t extent = shape[axis];
        std::int64_t travel = 0;
        const bool fits = layer.begin[axis] < extent &&
                          !__builtin_mul_overflow(layer.step[axis], layer.shape[axis] - 1, &travel) &&
                          travel >= -std::int64_t{layer.begin[axis]} && travel < extent - layer.begin[axis];
        Require(fits, "axis {} of {} has no {} elements from index {} in steps of {}", axis, shape, layer.shape[axis],
                layer.begin[axis], layer.step[axis]);
    }
    return {WithShape(Movable(inputs[0]), layer.shape)};
}

Outputs Infer(const ConcatDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, inputs.size());
    const TensorShape& first = inputs[0].GetShape();
    Require(layer.axis < first.GetNumDimensions(), "{} has no axis {}", first, layer.axis);
    std::int64_t total = 0;
    for (const TensorInfo& part : inputs)
    {
        TensorShape aligned = part.GetShape();
        if (layer.axis < aligned.GetNumDimensions())
            aligned[layer.axis] = first[layer.axis];
        Require(aligned == first && part.IsTypeSpaceMatch(inputs[0]), "cannot join {} and {} along axis {}", inputs[0],
                part, layer.axis);
        total += part.GetShape()[layer.axis];
    }
    TensorShape shape;
    for (unsigned axis = 0; axis < first.GetNumDimensions(); ++axis)
        shape.Append(axis == layer.axis ? total : first[axis]);
    return {WithShape(Movable(inputs[0]), shape)};
}

Outputs Infer(const PadDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 2, 2);
    Require(inputs[1].GetNumElements() == 1 && inputs[1].IsTypeSpaceMatch(inputs[0]), "cannot pad {} with {}",
            inputs[0], inputs[1]);
    TensorShape shape;
    for (unsigned axis = 0; axis < inputs[0].GetNumDimensions(); ++axis)
        shape.Append(std::int64_t{inputs[0].GetShape()[axis]} + layer.before[axis] + layer.after[axis]);
    return {WithShape(Movable(inputs[0]), shape)};
}

} // namespace ulna::rules
