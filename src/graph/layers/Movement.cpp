// Validation and shape inference for the primitives that only move data.
#include "graph/layers/Rules.hpp"

namespace ulna::rules
{
namespace
{

SymInfo Movable(const SymInfo& info)
{
    if (info.GetDataType() == DataType::QSymmS4 || info.HasPerAxisQuantization())
        Throw<UnimplementedException>("cannot rearrange a tensor that is int4, or quantized per channel");
    return info;
}

/// Gives the info a new shape. Per-channel scales, if it has any, move to `axis`.
SymInfo MoveScales(SymInfo info, const SymShape& shape, unsigned axis)
{
    if (info.GetDataType() == DataType::QSymmS4)
        throw UnimplementedException("cannot rearrange a tensor that is int4");
    if (info.HasPerAxisQuantization())
        info.SetQuantizationDim(axis);
    return WithShape(info, shape);
}

/// Finds the axis of `shape` that the per-channel axis becomes: one with the same size and the same number of outer
/// elements.
unsigned FindQuantizedAxis(const SymInfo& info, const SymShape& shape)
{
    if (!info.HasMultipleQuantizationScales())
        return 0;
    const unsigned along = info.GetQuantizationDim().value_or(0);
    const Dim outside = SymShape(along, info.GetShape().begin()).GetNumElements();
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
    {
        if (shape[axis] == info.GetShape()[along] && SymShape(axis, shape.begin()).GetNumElements() == outside)
            return axis;
    }
    Throw<UnimplementedException>("cannot reshape {} to {}, which loses the axis of its scales", info, shape);
}

} // namespace

Outputs Infer(const SymReshape& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    Require(layer.shape.GetNumElements() == inputs[0].GetNumElements(), "cannot reshape {} to {}", inputs[0].GetShape(),
            layer.shape);
    if (Same(layer.shape, inputs[0].GetShape()))
        return {inputs[0]};
    return {MoveScales(inputs[0], layer.shape, FindQuantizedAxis(inputs[0], layer.shape))};
}

Outputs Infer(const TransposeDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    const unsigned rank = inputs[0].GetNumDimensions();
    SymShape shape;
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

Outputs Infer(const SymSlice& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    const SymShape& shape = inputs[0].GetShape();
    Require(layer.shape.GetNumDimensions() == shape.GetNumDimensions(), "{} has no slice {}", shape, layer.shape);
    for (unsigned axis = 0; axis < shape.GetNumDimensions() && !layer.shape.IsEmpty(); ++axis)
    {
        const Dim& first = layer.begin[axis];
        const Dim travel = layer.step[axis] * (layer.shape[axis] - 1);
        std::int64_t unused = 0;
        const bool fits = !__builtin_mul_overflow(layer.step[axis], layer.shape[axis].Hint() - 1, &unused) &&
                          (layer.step[axis] >= 0 ? first >= 0 && travel < shape[axis] - first
                                                 : first < shape[axis] && travel >= -first);
        Require(fits, "axis {} of {} has no {} elements from index {} in steps of {}", axis, shape, layer.shape[axis],
                layer.begin[axis], layer.step[axis]);
    }
    return {WithShape(Movable(inputs[0]), layer.shape)};
}

Outputs Infer(const ConcatDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, inputs.size());
    const SymShape& first = inputs[0].GetShape();
    Require(layer.axis < first.GetNumDimensions(), "{} has no axis {}", first, layer.axis);
    Dim total = 0;
    for (const SymInfo& part : inputs)
    {
        SymShape aligned = part.GetShape();
        if (layer.axis < aligned.GetNumDimensions())
            aligned[layer.axis] = first[layer.axis];
        Require(aligned == first && part.IsTypeSpaceMatch(inputs[0]), "cannot join {} and {} along axis {}", inputs[0],
                part, layer.axis);
        total += part.GetShape()[layer.axis];
    }
    SymShape shape;
    for (unsigned axis = 0; axis < first.GetNumDimensions(); ++axis)
        shape.Append(axis == layer.axis ? total : first[axis]);
    return {WithShape(Movable(inputs[0]), shape)};
}

Outputs Infer(const SymPad& layer, Inputs inputs)
{
    RequireInputs(inputs, 2, 2);
    Require(inputs[1].GetNumElements() == 1 && inputs[1].IsTypeSpaceMatch(inputs[0]), "cannot pad {} with {}",
            inputs[0], inputs[1]);
    SymShape shape;
    for (unsigned axis = 0; axis < inputs[0].GetNumDimensions(); ++axis)
    {
        Require(layer.before[axis] >= 0 && layer.after[axis] >= 0, "padding cannot be negative");
        shape.Append(inputs[0].GetShape()[axis] + layer.before[axis] + layer.after[axis]);
    }
    return {WithShape(Movable(inputs[0]), shape)};
}

} // namespace ulna::rules
