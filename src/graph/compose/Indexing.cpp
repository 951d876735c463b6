#include "graph/compose/Indexing.hpp"

#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Term.hpp"
#include "graph/layers/Rules.hpp"

#include <algorithm>
#include <numeric>

namespace ulna::compose
{
namespace
{

using enum BinaryFunction;
using rules::Require;

void RequireIndexType(DataType type)
{
    Require(type == DataType::Signed32 || type == DataType::Signed64, "expects int32 or int64, not {}", type);
}

ValueId AppendAxis(GraphBuilder& builder, ValueId value) { return InsertAxis(builder, value, builder.Rank(value)); }

/// The index of each element of `shape`, as int64 [shape..., rank].
ValueId GenerateCoordinates(GraphBuilder& builder, const TensorShape& shape)
{
    TensorInfo info(shape, DataType::Signed64);
    info.GetShape().Append(shape.GetNumDimensions());
    const auto fill = [shape](void* memory) {
        const unsigned rank = shape.GetNumDimensions();
        const std::uint64_t count = shape.GetNumElements();
        for (std::uint64_t element = 0; element < count; ++element)
        {
            std::uint64_t rest = element;
            for (unsigned axis = rank; axis-- > 0; rest /= shape[axis])
                static_cast<std::uint64_t*>(memory)[element * rank + axis] = rest % shape[axis];
        }
    };
    return builder.AddConstant(internal::GenerateConstant(info, "coordinates", fill));
}

/// The same for a shape that may vary. Along each axis, the indices are then the running sums of ones.
ValueId Coordinates(GraphBuilder& builder, const SymShape& shape)
{
    if (shape.IsConstant())
        return GenerateCoordinates(builder, shape);
    const unsigned rank = shape.GetNumDimensions();
    const Term one(builder, Integers(builder, {1}, {}, DataType::Signed64));
    std::vector<Term> parts;
    for (unsigned axis = 0; axis < rank; ++axis)
    {
        std::vector<Dim> sizes(rank, 1);
        sizes[axis] = shape[axis];
        const ValueId indices = builder.Add(CumSumDescriptor{.exclusive = true}, {one.BroadcastTo({shape[axis]}).Id()});
        parts.push_back(Term(builder, indices).Reshape(MakeShape(sizes)).BroadcastTo(shape).InsertAxis(rank));
    }
    return Concatenate(parts, -1).Id();
}

struct Tuples
{
    Addressing addressing;
    ValueId indices;
    SymShape picked;
};

/// Turns indices along one axis into full index tuples by adding the other coordinates. Leading axes that the indices
/// cover entirely become batch axes, and need no coordinate.
Tuples CompleteTuples(const SymShape& data, const Term& indices, unsigned axis)
{
    GraphBuilder& builder = indices.Builder();
    const SymShape shape = indices.Shape();
    const unsigned rank = data.GetNumDimensions();
    bool fits = indices.Rank() == rank;
    for (unsigned other = 0; fits && other < rank; ++other)
        fits = other == axis || shape[other] <= data[other];
    Require(fits, "indices {} do not fit {} along axis {}", shape, data, axis);
    unsigned batchAxes = 0;
    while (batchAxes < axis && Same(shape[batchAxes], data[batchAxes]))
        ++batchAxes;

    const unsigned depth = rank - batchAxes;
    SymShape picked(batchAxes, shape.begin());
    picked.Append(Extent(shape, batchAxes, rank));
    const Term given = indices.Reshape(picked).InsertAxis(batchAxes + 1);
    const Term all = Term(builder, Coordinates(builder, SymShape(depth, shape.begin() + batchAxes)))
                         .As(indices.Type())
                         .Reshape({picked[batchAxes], depth});
    std::vector<Term> parts;
    for (unsigned k = 0; k < depth; ++k)
        parts.push_back(batchAxes + k == axis ? given : all.Narrow(1, k, 1).BroadcastTo(given.Shape()));
    const Term tuples = depth == 1 ? given : Concatenate(parts, -1);
    return {{batchAxes, batchAxes, NegativeIndex::FromEnd}, tuples.Id(), picked};
}

/// Whether to move the indexed axis last before gathering. The indices then need no extra coordinates, which would take
/// several times their memory. It costs a pass over the data, so it pays only for many indices.
bool PrefersAxisLast(const SymShape& data, const SymShape& indices, unsigned axis)
{
    constexpr std::uint64_t manyIndices = 1 << 16;
    if (indices.GetNumDimensions() != data.GetNumDimensions() || axis + 1 == data.GetNumDimensions())
        return false;
    SymShape aligned = indices;
    aligned[axis] = data[axis];
    return Same(aligned, data) &&
           indices.Hint().GetNumElements() >= std::max(manyIndices, data.Hint().GetNumElements() / 4);
}

} // namespace

ValueId Iota(GraphBuilder& builder, const SymShape& shape, DataType type)
{
    const SymShape flat = ResolveShape({-1}, shape.GetNumElements());
    return Convert(builder, Reshape(builder, Coordinates(builder, flat), shape), type);
}

ValueId Integers(GraphBuilder& builder, Span<Dim> values, const SymShape& shape, DataType type)
{
    RequireIndexType(type);
    return Convert(builder, builder.AddSizes({shape, DataType::Signed64}, values), type);
}

ValueId Range(GraphBuilder& builder, ValueId start, ValueId limit, ValueId step)
{
    for (ValueId* scalar : {&start, &limit, &step})
        *scalar = Reshape(builder, *scalar, {});
    const DataType type = builder.Type(start);
    const auto wide = [&](ValueId value) { return Convert(builder, value, DataType::Signed64); };
    ValueId count = 0;
    if (IsFloatType(type))
    {
        const ValueId steps = Binary(builder, Div, Binary(builder, Sub, limit, start), step);
        count = wide(Unary(builder, UnaryFunction::Ceil, steps));
    }
    else
    {
        const ValueId back = Binary(builder, FloorDiv, Binary(builder, Sub, wide(start), wide(limit)), wide(step));
        count = Unary(builder, UnaryFunction::Neg, back);
    }
    const SymShape shape = MakeShape({MaxOf(builder.ReadSizes(count)[0], 0)});
    return Binary(builder, Add, Binary(builder, Mul, Iota(builder, shape, type), step), start);
}

ValueId Take(GraphBuilder& builder, ValueId data, ValueId indices, const Addressing& addressing)
{
    return builder.Add(GatherDescriptor{addressing}, {data, AppendAxis(builder, indices)});
}

ValueId Put(GraphBuilder& builder, ValueId data, ValueId indices, ValueId updates, const ScatterDescriptor& scatter)
{
    return builder.Add(scatter, {data, AppendAxis(builder, indices), updates});
}

ValueId TakeAlongAxis(GraphBuilder& builder, ValueId data, ValueId indices, unsigned axis)
{
    if (PrefersAxisLast(builder.Shape(data), builder.Shape(indices), axis))
    {
        const auto move = [&](ValueId value) { return Term(builder, value).MoveAxis(axis, -1).Id(); };
        const ValueId moved = TakeAlongAxis(builder, move(data), move(indices), builder.Rank(data) - 1);
        return Term(builder, moved).MoveAxis(-1, axis).Id();
    }
    const Tuples tuples = CompleteTuples(builder.Shape(data), {builder, indices}, axis);
    const ValueId picked = builder.Add(GatherDescriptor{tuples.addressing}, {data, tuples.indices});
    return Reshape(builder, picked, builder.Shape(indices));
}

ValueId PutAlongAxis(GraphBuilder& builder, ValueId data, ValueId indices, ValueId updates, unsigned axis,
                     ScatterFunction function)
{
    Require(builder.Shape(updates) == builder.Shape(indices), "updates {} do not fit indices {}",
            builder.Shape(updates), builder.Shape(indices));
    if (PrefersAxisLast(builder.Shape(data), builder.Shape(indices), axis))
    {
        const auto move = [&](ValueId value) { return Term(builder, value).MoveAxis(axis, -1).Id(); };
        const ValueId moved =
            PutAlongAxis(builder, move(data), move(indices), move(updates), builder.Rank(data) - 1, function);
        return Term(builder, moved).MoveAxis(-1, axis).Id();
    }
    const Tuples tuples = CompleteTuples(builder.Shape(data), {builder, indices}, axis);
    return builder.Add(ScatterDescriptor{tuples.addressing, function},
                       {data, tuples.indices, Reshape(builder, updates, tuples.picked)});
}

ValueId OneHot(GraphBuilder& builder, ValueId indices, unsigned axis, const Dim& depth, ValueId on, ValueId off)
{
    RequireIndexType(builder.Type(indices));
    indices = InsertAxis(builder, indices, axis);
    std::vector<Dim> sizes(builder.Rank(indices), 1);
    sizes[axis] = depth;
    const ValueId places = Iota(builder, MakeShape(sizes), builder.Type(indices));
    const ValueId hits = Compare(builder, CompareFunction::Equal, indices, places);
    return Select(builder, hits, Reshape(builder, on, {}), Reshape(builder, off, {}));
}

ValueId Bucketize(GraphBuilder& builder, ValueId value, ValueId boundaries)
{
    // Testing "not below" instead of "greater or equal" puts NaN in the last bucket.
    const ValueId column = AppendAxis(builder, Flatten(builder, value));
    const ValueId below = Compare(builder, CompareFunction::Less, column, Flatten(builder, boundaries));
    const ValueId passed = Convert(builder, Unary(builder, UnaryFunction::Not, below), DataType::Signed32);
    return Reshape(builder, Reduce(builder, ReduceFunction::Sum, passed, {1}), builder.Shape(value));
}

ValueId ReverseSequences(GraphBuilder& builder, ValueId value, ValueId lengths, unsigned batchAxis,
                         unsigned sequenceAxis)
{
    const SymShape shape = builder.Shape(value);
    const DataType type = builder.Type(lengths);
    RequireIndexType(type);
    Require(batchAxis != sequenceAxis, "axis {} cannot be both the batch and the sequence", batchAxis);
    Require(builder.Shape(lengths) == SymShape{shape[batchAxis]}, "expects {} lengths, but has {}", shape[batchAxis],
            builder.Shape(lengths));
    const ValueId ends = AppendAxis(builder, lengths);
    const ValueId places = Iota(builder, {shape[sequenceAxis]}, type);
    const ValueId mirrored = Binary(builder, Sub, ends, Binary(builder, Add, places, Integers(builder, {1}, {}, type)));
    const ValueId indices = Select(builder, Compare(builder, CompareFunction::Less, places, ends), mirrored, places);

    // Gather needs the batch axis first. Swapping two axes is its own inverse, so one permutation serves both ways.
    std::vector<unsigned> swap(shape.GetNumDimensions());
    std::iota(swap.begin(), swap.end(), 0U);
    std::swap(swap[0], swap[batchAxis]);
    return Transpose(builder, Take(builder, Transpose(builder, value, swap), indices, {swap[sequenceAxis], 1}), swap);
}

ValueId UpdateBlock(GraphBuilder& builder, ValueId data, ValueId block, ValueId starts)
{
    const SymShape whole = builder.Shape(data);
    const SymShape part = builder.Shape(block);
    const unsigned rank = whole.GetNumDimensions();
    RequireIndexType(builder.Type(starts));
    Require(std::ranges::equal(part, whole, std::less_equal()) && builder.Shape(starts) == SymShape{rank},
            "{} cannot be updated with a block {} at starts {}", whole, part, builder.Shape(starts));
    if (Same(part, whole))
        return block;

    // Along the axes that the block spans whole, it can only start at 0. Those at either end need no index.
    unsigned first = 0;
    unsigned end = rank;
    while (Same(part[first], whole[first]))
        ++first;
    while (Same(part[end - 1], whole[end - 1]))
        --end;
    std::vector<Dim> slack;
    for (unsigned axis = first; axis < end; ++axis)
        slack.push_back(whole[axis] - part[axis]);
    ValueId corner = Convert(builder, Narrow(builder, starts, 0, first, end - first), DataType::Signed64);
    corner = Binary(builder, Max, corner, Zero(builder, builder.Info(corner)));
    corner = Binary(builder, Min, corner, Integers(builder, slack, {end - first}, DataType::Signed64));
    const ValueId within = Coordinates(builder, SymShape(end - first, part.begin() + first));
    return builder.Add(ScatterDescriptor{{first}}, {data, Binary(builder, Add, within, corner), block});
}

ValueId SetDiagonal(GraphBuilder& builder, ValueId matrices, ValueId diagonals)
{
    const SymShape shape = builder.Shape(matrices);
    const unsigned rank = shape.GetNumDimensions();
    Require(rank >= 2, "{} holds no matrices", shape);
    const ValueId places = Coordinates(builder, {MinOf(shape[rank - 2], shape[rank - 1])});
    const ValueId pairs = builder.Add(ConcatDescriptor{1}, {places, places});
    return builder.Add(ScatterDescriptor{{rank - 2}}, {matrices, pairs, diagonals});
}

ValueId KeepFirst(GraphBuilder& builder, ValueId rows, ValueId count)
{
    return Narrow(builder, rows, 0, 0, builder.ReadSizes(count).at(0));
}

} // namespace ulna::compose
