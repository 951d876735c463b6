// Operators that select, repeat, reverse or interleave elements, spelled in the primitives that move bytes. Of a
// constant, each gives a lazy constant, so a large result costs nothing until it is read.
#pragma once

#include "graph/compose/Compose.hpp"

namespace ulna::compose
{

/// The size of the axis that the axes [begin, end) would merge into. Throws if no axis can be so long.
unsigned CountElements(const TensorShape& shape, unsigned begin, unsigned end);

/// With NumPy's broadcasting. Of a scalar, it fills.
ValueId BroadcastTo(GraphBuilder& builder, ValueId value, const TensorShape& shape);
/// The shape that NumPy broadcasts both to.
TensorShape BroadcastShapes(const TensorShape& a, const TensorShape& b);
/// One count of copies for each axis.
ValueId Tile(GraphBuilder& builder, ValueId value, const TensorShape& copies);
ValueId Reverse(GraphBuilder& builder, ValueId value, const PerAxis<bool>& axes);

/// NumPy's basic indexing, such as x[1:, ..., None, ::-2, 3]. Each entry has one bit of each mask.
struct Subscript
{
    std::vector<std::int64_t> begins;
    std::vector<std::int64_t> ends;
    std::vector<std::int64_t> steps;
    std::uint32_t fromStart = 0; ///< Its begin is left out.
    std::uint32_t toEnd = 0;
    std::uint32_t ellipsis = 0;
    std::uint32_t newAxis = 0;
    std::uint32_t single = 0;    ///< It is one index, and removes its axis.
    bool endsAreOffsets = false; ///< Each end counts from its begin.
};

ValueId StridedSlice(GraphBuilder& builder, ValueId value, const Subscript& index);
/// Joins equal shapes along a new axis.
ValueId Stack(GraphBuilder& builder, Span<ValueId> parts, unsigned axis);

/// Pads with the mirror image, which starts with the edge's own element only if `repeatsEdge`.
ValueId MirrorPad(GraphBuilder& builder, ValueId value, const PadDescriptor& amounts, bool repeatsEdge);
/// Cuts each of the last axes to its size in `sizes`, or pads it with zeros at its end.
ValueId CropOrPad(GraphBuilder& builder, ValueId value, const TensorShape& sizes);

/// Between [N, H, W, C] and [N, H / block, W / block, block * block * C].
ValueId SpaceToDepth(GraphBuilder& builder, ValueId value, unsigned block);
ValueId DepthToSpace(GraphBuilder& builder, ValueId value, unsigned block);

/// `blocks` has a size for each of the axes from 1 that are cut. The place within a block becomes the outer part of
/// the batch index. The margins are padded with zeros before the first of these, and cropped after the second.
ValueId SpaceToBatch(GraphBuilder& builder, ValueId value, const TensorShape& blocks, const PadDescriptor& margins);
ValueId BatchToSpace(GraphBuilder& builder, ValueId value, const TensorShape& blocks, const PadDescriptor& margins);

/// Cuts the axis into equal groups, and takes one element from each in turn.
ValueId ShuffleChannels(GraphBuilder& builder, ValueId value, unsigned axis, unsigned groups);

} // namespace ulna::compose
