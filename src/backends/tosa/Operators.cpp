#include "Operators.hpp"

#include <ulna/backends/Reference.hpp>

#include <algorithm>
#include <limits>

namespace ulna::tosa
{
namespace
{

Value AddShape(Value near, const TensorShape& shape) { return near.graph->AddShape(Sizes(shape.begin(), shape.end())); }

Value WithRank(Value x, unsigned rank)
{
    TensorShape shape;
    for (unsigned axis = x.Rank(); axis < rank; ++axis)
        shape.Append(1);
    for (const unsigned size : x.Shape())
        shape.Append(size);
    return Reshape(x, shape);
}

Value MoveConstant(Value x, const Operation& movement, const TensorShape& shape)
{
    const TensorInfo info(shape, x.Type());
    const auto read = [source = x.GetNode().read, movement, info] {
        OwnedTensor moved(info);
        ComputeReference(movement, {source()}, {moved});
        return moved;
    };
    return x.graph->Add({.op = Op::Const, .info = info, .read = read});
}

} // namespace

Value Apply(Op op, Span<Value> operands)
{
    unsigned rank = 0;
    for (const Value& operand : operands)
        rank = std::max(rank, operand.Rank());
    std::vector<Value> inputs;
    TensorShape shape(rank);
    for (const Value& operand : operands)
    {
        const TensorShape& own = inputs.emplace_back(WithRank(operand, rank)).Shape();
        for (unsigned axis = 0; axis < rank; ++axis)
            shape[axis] = std::max(shape[axis], own[axis]);
    }
    const Value last = inputs.back();
    DataType type = last.Type();
    std::vector<Field> attributes;
    switch (op)
    {
        case Op::Equal:
        case Op::Greater:
        case Op::GreaterEqual: type = DataType::Boolean; break;
        case Op::Maximum:
        case Op::Minimum: attributes = {PropagateNaN}; break;
        case Op::ArithmeticRightShift: attributes = {/*round*/ true}; break;
        case Op::Mul: inputs.push_back(/*shift*/ last.graph->AddConstant(DataType::Signed8, {0})); break;
        case Op::Negate: inputs.insert(inputs.end(), 2, /*zero point*/ Scalar(last, 0)); break;
        default: break;
    }
    return Emit(op, type, shape, inputs, std::move(attributes));
}

Value Cast(Value x, DataType type) { return x.Type() == type ? x : Emit(Op::Cast, type, x.Shape(), {x}); }

Value Clamp(Value x, double low, double high)
{
    return Emit(Op::Clamp, x.Type(), x.Shape(), {x},
                {MakeVector(x.Type(), {low}), MakeVector(x.Type(), {high}), PropagateNaN});
}

Value Select(Value condition, Value ifTrue, Value ifFalse) { return Apply(Op::Select, {condition, ifTrue, ifFalse}); }

Value operator+(Value a, Value b) { return Apply(Op::Add, {a, b}); }
Value operator-(Value a, Value b) { return Apply(Op::Sub, {a, b}); }
Value operator*(Value a, Value b) { return Apply(Op::Mul, {a, b}); }
Value operator/(Value a, Value b) { return a * Apply(Op::Reciprocal, {b}); }
Value operator+(Value a, double b) { return b == 0 ? a : a + Scalar(a, b); }
Value operator*(Value a, double b) { return b == 1 ? a : a * Scalar(a, b); }
Value IsNegative(Value x) { return Apply(Op::Greater, {Scalar(x, 0), x}); }
Value ZeroIfNaN(Value x) { return Select(Apply(Op::Equal, {x, x}), x, Scalar(x, 0)); }

Value Reduce(Op op, Value x, unsigned axis)
{
    std::vector<Field> attributes = {static_cast<std::int32_t>(axis)};
    if (op == Op::ReduceMax || op == Op::ReduceMin)
        attributes.emplace_back(PropagateNaN);
    return Emit(op, x.Type(), WithSize(x.Shape(), axis, 1), {x}, std::move(attributes));
}

Value Reshape(Value x, const TensorShape& shape)
{
    if (shape == x.Shape())
        return x;
    if (x.IsConstant())
        return MoveConstant(x, ReshapeDescriptor{shape}, shape);
    if (x.GetNode().op == Op::Reshape)
        return Reshape({x.graph, x.GetNode().inputs[0]}, shape);
    return Emit(Op::Reshape, x.Type(), shape, {x, AddShape(x, shape)});
}

Value Transpose(Value x, const Integers& from)
{
    if (std::ranges::is_sorted(from))
        return x;
    TransposeDescriptor movement;
    std::ranges::copy(from, movement.from.begin());
    TensorShape shape;
    for (unsigned axis = 0; axis < x.Rank(); ++axis)
        shape.Append(x.Shape()[movement.from[axis]]);
    return x.IsConstant() ? MoveConstant(x, movement, shape) : Emit(Op::Transpose, x.Type(), shape, {x}, {from});
}

Value Slice(Value x, unsigned axis, unsigned begin, unsigned size)
{
    if (size == x.Shape()[axis])
        return x;
    SliceDescriptor movement = {WithSize(x.Shape(), axis, size)};
    movement.begin[axis] = begin;
    if (x.IsConstant())
        return MoveConstant(x, movement, movement.shape);
    const TensorShape start(x.Rank(), movement.begin.data());
    return Emit(Op::Slice, x.Type(), movement.shape, {x, AddShape(x, start), AddShape(x, movement.shape)});
}

Value Broadcast(Value x, const TensorShape& shape)
{
    if (shape == x.Shape())
        return x;
    TensorShape multiples;
    for (unsigned axis = 0; axis < x.Rank(); ++axis)
        multiples.Append(shape[axis] / x.Shape()[axis]);
    return Emit(Op::Tile, x.Type(), shape, {x, AddShape(x, multiples)});
}

Value Concat(Span<Value> parts, unsigned axis)
{
    constexpr std::size_t maxListSize = 64; // Of level 8K.
    if (parts.size() == 1)
        return parts[0];
    if (parts.size() > maxListSize)
    {
        std::vector<Value> runs;
        for (std::size_t first = 0; first < parts.size(); first += maxListSize)
            runs.push_back(Concat({&parts[first], std::min(maxListSize, parts.size() - first)}, axis));
        return Concat(runs, axis);
    }
    std::int64_t total = 0;
    for (const Value& part : parts)
        total += part.Shape()[axis];
    return Emit(Op::Concat, parts[0].Type(), WithSize(parts[0].Shape(), axis, total), parts,
                {static_cast<std::int32_t>(axis)});
}

Value Take(Value x, unsigned axis, Value indices)
{
    if (x.Type() == DataType::Boolean)
        return Cast(Take(Cast(x, DataType::Signed8), axis, indices), DataType::Boolean);
    const Value table = AroundAxis(x, axis);
    const unsigned count = indices.Shape()[0];
    const Value rows = Broadcast(WithRank(indices, 2), {table.Shape()[0], count});
    return Reshape(Emit(Op::Gather, x.Type(), WithSize(table.Shape(), 1, count), {table, rows}),
                   WithSize(x.Shape(), axis, count));
}

Value AroundAxis(Value x, unsigned axis)
{
    TensorShape shape = {1, x.Shape()[axis], 1};
    for (unsigned other = 0; other < x.Rank(); ++other)
    {
        if (other != axis)
            shape[other < axis ? 0 : 2] *= x.Shape()[other];
    }
    return Reshape(x, shape);
}

TensorShape WithSize(TensorShape shape, unsigned axis, std::int64_t size)
{
    shape[axis] = static_cast<unsigned>(WithinLevel(size, std::numeric_limits<std::int32_t>::max(), "dimension"));
    return shape;
}

} // namespace ulna::tosa
