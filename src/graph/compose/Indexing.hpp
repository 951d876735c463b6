// Operators that make indices or follow them, spelled in primitives.
#pragma once

#include "graph/compose/Compose.hpp"

namespace ulna::compose
{

/// A constant that holds 0, 1, 2... in memory order.
ValueId Iota(GraphBuilder& builder, const TensorShape& shape, DataType type);
/// A constant of int32 or int64.
ValueId Integers(GraphBuilder& builder, Span<std::int64_t> values, const TensorShape& shape, DataType type);

/// From three scalars of one type, those of start + i * step that come before the limit. Only their number needs to
/// be known, so another start or step needs no other plan.
ValueId Range(GraphBuilder& builder, ValueId start, ValueId limit, ValueId step);

/// As the primitives do, but each index names a place on one axis, so the indices have no axis for the tuples.
ValueId Take(GraphBuilder& builder, ValueId data, ValueId indices, const Addressing& addressing = {});
ValueId Put(GraphBuilder& builder, ValueId data, ValueId indices, ValueId updates, const ScatterDescriptor& scatter);

/// As NumPy's functions of these names: the indices have the data's rank, and each stands for its own coordinates but
/// along the axis. Along the others they may be shorter than the data. A negative one counts from the end.
ValueId TakeAlongAxis(GraphBuilder& builder, ValueId data, ValueId indices, unsigned axis);
ValueId PutAlongAxis(GraphBuilder& builder, ValueId data, ValueId indices, ValueId updates, unsigned axis,
                     ScatterFunction function);

/// Inserts an axis of `depth` elements, which are `on` at the index and `off` elsewhere.
ValueId OneHot(GraphBuilder& builder, ValueId indices, unsigned axis, unsigned depth, ValueId on, ValueId off);
/// For each element, how many of the boundaries it is not below, as int32.
ValueId Bucketize(GraphBuilder& builder, ValueId value, ValueId boundaries);

/// For each index b of the batch axis, reverses the first lengths[b] elements along the sequence axis.
ValueId ReverseSequences(GraphBuilder& builder, ValueId value, ValueId lengths, unsigned batchAxis,
                         unsigned sequenceAxis);
/// Overwrites the block at `starts`, which are clamped so that it fits. They need not be constant.
ValueId UpdateBlock(GraphBuilder& builder, ValueId data, ValueId block, ValueId starts);
/// Overwrites the main diagonal of the last two axes.
ValueId SetDiagonal(GraphBuilder& builder, ValueId matrices, ValueId diagonals);

/// The first rows of a primitive's result of fixed size. It asks for the count's value.
ValueId KeepFirst(GraphBuilder& builder, ValueId rows, ValueId count);

} // namespace ulna::compose
