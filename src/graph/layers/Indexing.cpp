// Validation and shape inference for the primitives that take or produce indices.
#include "graph/layers/Rules.hpp"

#include <limits>

namespace ulna::rules
{
namespace
{

void RequireWholeElements(const SymInfo& info)
{
    if (info.GetDataType() == DataType::QSymmS4 || info.HasPerAxisQuantization())
        Throw<UnimplementedException>("cannot index a tensor that is int4, or quantized per channel");
}

void RequireOrdered(const SymInfo& info)
{
    RequireWholeElements(info);
    Require(info.GetDataType() != DataType::Complex64, "complex numbers have no order");
}

void RequireInt32Indices(const Dim& size)
{
    Require(size <= std::numeric_limits<std::int32_t>::max(), "int32 cannot index {} elements", size);
}

SymShape PickedShape(const Addressing& addressing, const SymShape& data, const SymInfo& indices)
{
    const DataType type = indices.GetDataType();
    Require(type == DataType::Signed32 || type == DataType::Signed64, "indices must be int32 or int64, not {}", type);
    const SymShape& tuples = indices.GetShape();
    Require(addressing.batchAxes <= addressing.axis && addressing.batchAxes < tuples.GetNumDimensions(),
            "indices {} for axis {} cannot have {} batch axes", tuples, addressing.axis, addressing.batchAxes);
    const unsigned last = tuples.GetNumDimensions() - 1;
    const std::int64_t firstInner = addressing.axis + tuples[last].Pin();
    Require(firstInner <= data.GetNumDimensions(), "{} has no {} axes to index from axis {}", data, tuples[last],
            addressing.axis);
    for (unsigned axis = 0; axis < addressing.batchAxes; ++axis)
        Require(data[axis] == tuples[axis], "data {} and indices {} differ along batch axis {}", data, tuples, axis);

    SymShape picked(addressing.axis, data.begin());
    for (unsigned axis = addressing.batchAxes; axis < last; ++axis)
        picked.Append(tuples[axis]);
    for (auto axis = static_cast<unsigned>(firstInner); axis < data.GetNumDimensions(); ++axis)
        picked.Append(data[axis]);
    return picked;
}

SymInfo Count() { return {SymShape(), DataType::Signed64}; }

} // namespace

Outputs Infer(const GatherDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 2, 2);
    const SymShape shape = PickedShape(layer.addressing, inputs[0].GetShape(), inputs[1]);
    if (layer.dequantize)
    {
        Require(inputs[0].IsQuantized(), "{} is not quantized", inputs[0]);
        return {SymInfo(shape, DataType::Float32)};
    }
    RequireWholeElements(inputs[0]);
    return {WithShape(inputs[0], shape)};
}

Outputs Infer(const ScatterDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 3, 3);
    const SymInfo picked = WithShape(inputs[0], PickedShape(layer.addressing, inputs[0].GetShape(), inputs[1]));
    Require(inputs[2].GetShape() == picked.GetShape() && inputs[2].IsTypeSpaceMatch(picked),
            "the updates must be {}, but are {}", picked, inputs[2]);
    if (layer.function == ScatterFunction::Replace)
        RequireWholeElements(inputs[0]);
    else
        RequireOrdered(inputs[0]);
    return {inputs[0]};
}

Outputs Infer(const NonZeroDescriptor& /*layer*/, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    RequireOrdered(inputs[0]);
    SymShape shape;
    shape.Append(inputs[0].GetNumElements());
    shape.Append(inputs[0].GetNumDimensions());
    return {SymInfo(shape, DataType::Signed64), Count()};
}

Outputs Infer(const SymTopK& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    RequireOrdered(inputs[0]);
    SymShape shape = inputs[0].GetShape();
    const unsigned rank = shape.GetNumDimensions();
    Require(rank > 0 && layer.k >= 0 && layer.k <= shape[rank - 1], "the rows of {} have no {} largest elements", shape,
            layer.k);
    RequireInt32Indices(shape[rank - 1]);
    shape[rank - 1] = layer.k;
    return {WithShape(inputs[0], shape), SymInfo(shape, DataType::Signed32)};
}

Outputs Infer(const UniqueDescriptor& /*layer*/, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    RequireOrdered(inputs[0]);
    Require(inputs[0].GetNumDimensions() == 1, "expects a vector, but has {}", inputs[0]);
    RequireInt32Indices(inputs[0].GetShape()[0]);
    return {inputs[0], SymInfo(inputs[0].GetShape(), DataType::Signed32), Count()};
}

Outputs Infer(const SymNonMaxSuppression& layer, Inputs inputs)
{
    RequireInputs(inputs, 5, 5);
    for (const SymInfo& input : inputs)
        Require(input.GetDataType() == DataType::Float32, "expects float32, but has {}", input);
    const SymShape& scores = inputs[1].GetShape();
    Require(scores.GetNumDimensions() == 2 && inputs[0].GetShape() == SymShape{scores[1], 4},
            "expects boxes [N,4] and scores [classes,N], but has {} and {}", inputs[0].GetShape(), scores);
    RequireInt32Indices(scores[1]);
    for (std::size_t k = 2; k < inputs.size(); ++k)
        Require(inputs[k].GetNumElements() == 1, "a threshold or sigma is one number, not {}", inputs[k]);
    const SymShape shape = {scores[0], layer.limit};
    return {SymInfo(shape, DataType::Signed32), SymInfo(shape, DataType::Float32),
            SymInfo({scores[0]}, DataType::Signed32)};
}

} // namespace ulna::rules
