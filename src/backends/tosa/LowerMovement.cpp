// The layers that move elements.
#include "Lowerings.hpp"

#include <algorithm>

namespace ulna::tosa
{
namespace
{

/// `count` elements from `begin`, in steps of any size and sign.
Value SliceAxis(Value x, unsigned axis, unsigned begin, std::int64_t step, unsigned count)
{
    if (step == 1 || count == 1)
        return Slice(x, axis, begin, count);
    if (step == 0)
        return Broadcast(Slice(x, axis, begin, 1), WithSize(x.Shape(), axis, count));
    if (step == -1)
    {
        const Value run = Slice(x, axis, begin + 1 - count, count);
        return Emit(Op::Reverse, x.Type(), run.Shape(), {run}, {static_cast<std::int32_t>(axis)});
    }
    std::vector<double> indices;
    for (unsigned k = 0; k < count; ++k)
        indices.push_back(static_cast<double>(begin + k * step));
    return Take(x, axis, x.graph->AddConstant(DataType::Signed32, indices));
}

} // namespace

Value Lower(const ReshapeDescriptor& /*layer*/, Operands inputs, const TensorInfo& /*result*/)
{
    return inputs[0].value;
}

Value Lower(const TransposeDescriptor& layer, Operands inputs, const TensorInfo& result)
{
    return Transpose(inputs[0].value, Integers(layer.from.begin(), layer.from.begin() + result.GetNumDimensions()));
}

Value Lower(const SliceDescriptor& layer, Operands inputs, const TensorInfo& result)
{
    Value x = inputs[0].value;
    for (unsigned axis = 0; axis < result.GetNumDimensions(); ++axis)
        x = SliceAxis(x, axis, layer.begin[axis], layer.step[axis], layer.shape[axis]);
    return x;
}

Value Lower(const ConcatDescriptor& layer, Operands inputs, const TensorInfo& /*result*/)
{
    std::vector<Value> parts;
    for (const Operand& input : inputs)
        parts.push_back(input.value);
    return Concat(parts, layer.axis);
}

Value Lower(const PadDescriptor& layer, Operands inputs, const TensorInfo& result)
{
    const Value x = inputs[0].value;
    if (result.GetShape() == inputs[0].info.GetShape())
        return x;
    if (!inputs[1].value.IsConstant())
        Refuse("TOSA pads only with a constant");
    Sizes padding;
    for (unsigned axis = 0; axis < x.Rank(); ++axis)
        padding.insert(padding.end(), {layer.before[axis], layer.after[axis]});
    return Emit(Op::Pad, x.Type(), result.GetShape(), {x, x.graph->AddShape(padding), Reshape(inputs[1].value, {1})});
}

Value Lower(const GatherDescriptor& layer, Operands inputs, const TensorInfo& /*result*/)
{
    const Addressing& addressing = layer.addressing;
    const Value x = inputs[0].value;
    if (addressing.batchAxes > 0 || inputs[1].value.Channels() != 1)
        Refuse("it gathers along one axis only, with no batch axes");
    // TOSA leaves the result of an index out of range undefined, where Ulna promises an error.
    if (!inputs[1].value.IsConstant())
        Refuse("it gathers only by constant indices");
    const std::int64_t size = x.Shape()[addressing.axis];
    const OwnedTensor given = inputs[1].value.GetNode().read();
    std::vector<double> indices;
    for (std::uint64_t k = 0; k < given.GetNumElements(); ++k)
    {
        std::int64_t index = static_cast<const std::int32_t*>(given.GetMemoryArea())[k];
        index += index < 0 && addressing.negative == NegativeIndex::FromEnd ? size : 0;
        if (index < 0 || index >= size)
            Refuse("TOSA gathers only by indices that are in range");
        indices.push_back(static_cast<double>(index));
    }
    const Value picked = Take(x, addressing.axis, x.graph->AddConstant(DataType::Signed32, indices));
    return layer.dequantize ? ToReal({picked, inputs[0].info}) : picked;
}

} // namespace ulna::tosa
