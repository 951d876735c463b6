// Operators that select, repeat, reverse or interleave elements, decomposed into data movement primitives. Applied to a
// constant, each gives a lazy constant, so a large result costs nothing until it is read.
#pragma once

#include "graph/compose/Compose.hpp"

namespace ulna::compose
{

/// The size of the axis that merging the axes [begin, end) would give. Throws if that is too large for one axis.
Dim CountElements(const SymShape& shape, unsigned begin, unsigned end);

/// Follows NumPy's broadcasting rules. Broadcasting a scalar fills the shape with it.
ValueId BroadcastTo(GraphBuilder& builder, ValueId value, const SymShape& shape);
/// The shape that NumPy broadcasts both to.
SymShape BroadcastShapes(const SymShape& a, const SymShape& b);
/// One count of copies for each axis.
ValueId Tile(GraphBuilder& builder, ValueId value, const SymShape& copies);
ValueId Reverse(GraphBuilder& builder, ValueId value, const PerAxis<bool>& axes);

/// NumPy's basic indexing, such as x[1:, ..., None, ::-2, 3]. Bit k of each mask applies to entry k.
struct Subscript
{
    std::vector<Dim> begins;
    std::vector<Dim> ends;
    std::vector<std::int64_t> steps;
    std::uint32_t fromStart = 0; ///< The entry has no begin, as in x[:3].
    std::uint32_t toEnd = 0;
    std::uint32_t ellipsis = 0;
    std::uint32_t newAxis = 0;
    std::uint32_t single = 0;    ///< The entry is a single index, and removes its axis.
    bool endsAreOffsets = false; ///< Each end counts from its begin.
};

/// Sets one axis of a slice to the indices first, first + step... that come before `end`. All three are within the
/// axis, or just outside it.
void SetRange(SymSlice& slice, unsigned axis, const Dim& first, const Dim& end, std::int64_t step);
ValueId StridedSlice(GraphBuilder& builder, ValueId value, const Subscript& index);
/// Joins equal shapes along a new axis.
ValueId Stack(GraphBuilder& builder, Span<ValueId> parts, unsigned axis);

/// Pads with a mirror image. The edge element itself is repeated only if `repeatsEdge` is set.
ValueId MirrorPad(GraphBuilder& builder, ValueId value, const SymPad& amounts, bool repeatsEdge);
/// Cuts each of the last axes to its size in `sizes`, or pads it with zeros at its end.
ValueId CropOrPad(GraphBuilder& builder, ValueId value, const SymShape& sizes);

/// Between [N, H, W, C] and [N, H / block, W / block, block * block * C].
ValueId SpaceToDepth(GraphBuilder& builder, ValueId value, unsigned block);
ValueId DepthToSpace(GraphBuilder& builder, ValueId value, unsigned block);

/// `blocks` has one block size for each spatial axis, starting at axis 1. The position within a block becomes the outer
/// part of the batch index. SpaceToBatch first pads `margins` with zeros, and BatchToSpace crops them at the end.
ValueId SpaceToBatch(GraphBuilder& builder, ValueId value, const SymShape& blocks, const SymPad& margins);
ValueId BatchToSpace(GraphBuilder& builder, ValueId value, const SymShape& blocks, const SymPad& margins);

/// Cuts the axis into equal groups, and takes one element from each in turn.
ValueId ShuffleChannels(GraphBuilder& builder, ValueId value, unsigned axis, unsigned groups);

} // namespace ulna::compose
