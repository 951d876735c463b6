#include "graph/compose/Transformer.hpp"

#include "base/Format.hpp"

namespace ulna::compose
{
namespace
{

ValueId Widen(GraphBuilder& builder, ValueId value)
{
    const DataType type = builder.Type(value);
    if (!IsFloatType(type) || type == DataType::Float64)
        Throw<UnimplementedException>("it is not supported on {}", type);
    return Convert(builder, value, DataType::Float32);
}

/// Whether an operand has one element for each index of the axes from `firstAxis` on, and no more.
bool CoversOneRow(const SymShape& operand, const SymShape& shape, unsigned firstAxis)
{
    const unsigned rank = shape.GetNumDimensions();
    if (operand.GetNumDimensions() > rank)
        return false;
    const unsigned missing = rank - operand.GetNumDimensions();
    for (unsigned axis = 0; axis < rank; ++axis)
    {
        if ((axis < missing ? 1 : operand[axis - missing]) != (axis < firstAxis ? 1 : shape[axis]))
            return false;
    }
    return true;
}

} // namespace

ValueId Normalize(GraphBuilder& builder, const NormalizationDescriptor& layer, ValueId value, unsigned firstAxis,
                  std::optional<ValueId> gain, std::optional<ValueId> bias)
{
    const SymShape shape = builder.Shape(value);
    const unsigned inner = shape.GetNumDimensions() - NormalizeAxis(firstAxis, shape.GetNumDimensions());
    SymShape rows(firstAxis, shape.begin());
    rows.Append(SymShape(inner, shape.begin() + firstAxis).GetNumElements());

    std::vector<ValueId> inputs = {Reshape(builder, Widen(builder, value), rows)};
    const auto takeIn = [&](std::optional<ValueId>& operand) {
        if (!operand || !CoversOneRow(builder.Shape(*operand), shape, firstAxis))
            return false;
        inputs.push_back(Flatten(builder, Widen(builder, *operand)));
        operand.reset();
        return true;
    };
    if (takeIn(gain))
        takeIn(bias);

    ValueId result = Reshape(builder, builder.Add(layer, inputs), shape);
    if (gain)
        result = Binary(builder, BinaryFunction::Mul, result, Widen(builder, *gain));
    if (bias)
        result = Binary(builder, BinaryFunction::Add, result, Widen(builder, *bias));
    return Convert(builder, result, builder.Type(value));
}

ValueId Attend(GraphBuilder& builder, const AttentionDescriptor& layer, ValueId queries, ValueId keys, ValueId values,
               Span<ValueId> masks)
{
    std::vector<ValueId> inputs = {Widen(builder, queries), Widen(builder, keys), Widen(builder, values)};
    for (const ValueId mask : masks)
        inputs.push_back(RaiseRank(builder, builder.Type(mask) == DataType::Boolean ? mask : Widen(builder, mask), 4));
    return Convert(builder, builder.Add(layer, inputs), builder.Type(queries));
}

} // namespace ulna::compose
