// Operators that produce indices or look them up, decomposed into primitives.
#pragma once

#include "graph/compose/Compose.hpp"

namespace ulna::compose
{

/// Holds 0, 1, 2... in memory order. It is a constant if the shape is.
ValueId Iota(GraphBuilder& builder, const SymShape& shape, DataType type);
/// A tensor of int32 or int64. It is a constant if the values are.
ValueId Integers(GraphBuilder& builder, Span<Dim> values, const SymShape& shape, DataType type);
template <std::integral Integer>
ValueId Integers(GraphBuilder& builder, const std::vector<Integer>& values, const SymShape& shape, DataType type)
{
    return Integers(builder, std::vector<Dim>(values.begin(), values.end()), shape, type);
}

/// Returns start + i * step for each i that stays short of `limit`. All three are scalars of one type. Unless their
/// number follows from the sizes, it is read at a graph break.
ValueId Range(GraphBuilder& builder, ValueId start, ValueId limit, ValueId step);

/// Gather and Scatter along a single axis. The indices are plain numbers, without the primitives' last axis of index
/// tuples.
ValueId Take(GraphBuilder& builder, ValueId data, ValueId indices, const Addressing& addressing = {});
ValueId Put(GraphBuilder& builder, ValueId data, ValueId indices, ValueId updates, const ScatterDescriptor& scatter);

/// NumPy's take_along_axis and put_along_axis. The indices have the data's rank, and each one replaces its own
/// coordinate along `axis`. Along other axes they may be shorter than the data. A negative index counts from the end.
ValueId TakeAlongAxis(GraphBuilder& builder, ValueId data, ValueId indices, unsigned axis);
ValueId PutAlongAxis(GraphBuilder& builder, ValueId data, ValueId indices, ValueId updates, unsigned axis,
                     ScatterFunction function);

/// Inserts an axis of `depth` elements, which are `on` at the index and `off` elsewhere.
ValueId OneHot(GraphBuilder& builder, ValueId indices, unsigned axis, const Dim& depth, ValueId on, ValueId off);
/// For each element, counts the boundaries that are less than or equal to it, as int32.
ValueId Bucketize(GraphBuilder& builder, ValueId value, ValueId boundaries);

/// For each index b of the batch axis, reverses the first lengths[b] elements along the sequence axis.
ValueId ReverseSequences(GraphBuilder& builder, ValueId value, ValueId lengths, unsigned batchAxis,
                         unsigned sequenceAxis);
/// Overwrites the block at `starts`, which are clamped so that it fits. They need not be constant.
ValueId UpdateBlock(GraphBuilder& builder, ValueId data, ValueId block, ValueId starts);
/// Overwrites the main diagonal of the last two axes.
ValueId SetDiagonal(GraphBuilder& builder, ValueId matrices, ValueId diagonals);

/// Trims a primitive's fixed-size result to its first `count` rows. It reads the value of `count`, which causes a graph
/// break unless that is constant.
ValueId KeepFirst(GraphBuilder& builder, ValueId rows, ValueId count);

} // namespace ulna::compose
