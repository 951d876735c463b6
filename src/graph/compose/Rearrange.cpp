#include "graph/compose/Rearrange.hpp"

#include "graph/compose/Term.hpp"
#include "graph/layers/Rules.hpp"

#include <algorithm>

namespace ulna::compose
{
namespace
{

using rules::Require;

/// Throws InvalidArgumentException if it is too large for a size.
Dim Product(const SymShape& factors) { return MakeShape({factors.GetNumElements()})[0]; }

ValueId Regroup(GraphBuilder& builder, ValueId value, const SymShape& split, Span<unsigned> from,
                const SymShape& result)
{
    return Reshape(builder, Transpose(builder, Reshape(builder, value, split), from), result);
}

ValueId PadWithZeros(GraphBuilder& builder, ValueId value, const SymPad& amounts)
{
    if (AddsNothing(amounts))
        return value;
    return builder.Add(amounts, {value, Zero(builder, builder.Info(value))});
}

/// The permutation from [batch, count 1, block 1, count 2, block 2..., rest] to [blocks..., batch, counts..., rest].
std::vector<unsigned> BlocksToFront(unsigned blockedAxes)
{
    std::vector<unsigned> from;
    for (unsigned k = 0; k < blockedAxes; ++k)
        from.push_back(2 * k + 2);
    from.push_back(0);
    for (unsigned k = 0; k <= blockedAxes; ++k)
        from.push_back(2 * k + 1);
    return from;
}

void RequireBlocks(const SymShape& shape, const SymShape& blocks)
{
    Require(blocks.GetNumDimensions() < shape.GetNumDimensions() && blocks.GetNumElements() > 0,
            "{} cannot have blocks of {}", shape, blocks);
}

} // namespace

Dim CountElements(const SymShape& shape, unsigned begin, unsigned end)
{
    return Product(SymShape(end - begin, shape.begin() + begin));
}

ValueId BroadcastTo(GraphBuilder& builder, ValueId value, const SymShape& shape)
{
    const SymShape given = builder.Shape(value);
    Require(BroadcastShapes(given, shape) == shape, "{} does not broadcast to {}", given, shape);
    value = RaiseRank(builder, value, shape.GetNumDimensions());
    SymSlice slice = {shape};
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        slice.step[axis] = builder.Shape(value)[axis] == 1 && shape[axis] != 1 ? 0 : 1;
    return Slice(builder, value, slice);
}

SymShape BroadcastShapes(const SymShape& a, const SymShape& b)
{
    const unsigned rank = std::max(a.GetNumDimensions(), b.GetNumDimensions());
    return rules::Broadcast(RaiseRank(a, rank), RaiseRank(b, rank), rank);
}

ValueId Tile(GraphBuilder& builder, ValueId value, const SymShape& copies)
{
    SymShape shape = builder.Shape(value);
    const unsigned rank = shape.GetNumDimensions();
    Require(copies.GetNumDimensions() == rank, "{} cannot be tiled by {}", shape, copies);
    // Tile one axis at a time, because all at once would double the rank. Starting from the innermost axis lets the
    // later copies move long contiguous runs.
    for (unsigned axis = rank; axis-- > 0;)
    {
        if (copies[axis] == 1)
            continue;
        SymShape runs = MakeShape({Extent(shape, 0, axis), 1, Extent(shape, axis, rank)});
        value = Reshape(builder, value, runs);
        runs[1] = copies[axis];
        shape[axis] = Product({shape[axis], copies[axis]});
        value = Reshape(builder, BroadcastTo(builder, value, runs), shape);
    }
    return value;
}

ValueId Reverse(GraphBuilder& builder, ValueId value, const PerAxis<bool>& axes)
{
    SymSlice slice = {builder.Shape(value)};
    for (unsigned axis = 0; axis < slice.shape.GetNumDimensions(); ++axis)
    {
        if (axes[axis] && slice.shape[axis] > 1)
        {
            slice.begin[axis] = slice.shape[axis] - 1;
            slice.step[axis] = -1;
        }
    }
    return Slice(builder, value, slice);
}

void SetRange(SymSlice& slice, unsigned axis, const Dim& first, const Dim& end, std::int64_t step)
{
    // No axis is this long, so any longer step takes one element too.
    constexpr std::int64_t longest = std::int64_t{1} << 33;
    slice.step[axis] = std::clamp(step, -longest, longest);
    slice.shape[axis] = CeilDivide(MaxOf(step > 0 ? end - first : first - end, 0), std::abs(slice.step[axis]));
    slice.begin[axis] = MaxOf(first, 0);
    if (slice.shape[axis] <= 1)
        slice.step[axis] = 1;
}

ValueId StridedSlice(GraphBuilder& builder, ValueId value, const Subscript& index)
{
    const SymShape shape = builder.Shape(value);
    Require(index.begins.size() < 32 && index.ends.size() == index.begins.size() &&
                index.steps.size() == index.begins.size(),
            "it has {} starts, {} ends and {} strides", index.begins.size(), index.ends.size(), index.steps.size());
    const auto has = [](std::uint32_t mask, std::size_t k) { return (mask >> k & 1) != 0; };

    SymSlice slice = {shape};
    SymShape result;
    unsigned axis = 0;
    const auto keepUntil = [&](std::int64_t end) {
        for (; axis < end; ++axis)
            result.Append(shape[axis]);
    };
    for (std::size_t k = 0; k < index.begins.size(); ++k)
    {
        if (has(index.ellipsis, k))
        {
            std::int64_t end = shape.GetNumDimensions();
            for (std::size_t later = k + 1; later < index.begins.size(); ++later)
                end -= has(index.newAxis, later) ? 0 : 1;
            keepUntil(end);
            continue;
        }
        if (has(index.newAxis, k))
        {
            result.Append(1);
            continue;
        }
        const Dim size = shape[axis];
        Require(index.steps[k] != 0, "a stride cannot be 0");
        const std::int64_t step = has(index.single, k) ? 1 : index.steps[k];
        const std::int64_t least = step > 0 ? 0 : -1;
        const auto resolve = [&](const Dim& given) {
            return ClampTo(given < 0 ? given + size : given, least, size + least);
        };
        const Dim first = has(index.fromStart, k) ? (step > 0 ? 0 : size - 1) : resolve(index.begins[k]);
        Dim end = step > 0 ? size : -1;
        if (has(index.single, k))
            end = first + 1;
        else if (!has(index.toEnd, k))
            end = index.endsAreOffsets ? ClampTo(first + ClampTo(index.ends[k], -size, size), least, size + least)
                                       : resolve(index.ends[k]);
        SetRange(slice, axis, first, end, step);
        if (!has(index.single, k))
            result.Append(slice.shape[axis]);
        ++axis;
    }
    keepUntil(shape.GetNumDimensions());
    return Reshape(builder, Slice(builder, value, slice), result);
}

ValueId Stack(GraphBuilder& builder, Span<ValueId> parts, unsigned axis)
{
    std::vector<ValueId> raised;
    for (const ValueId part : parts)
        raised.push_back(InsertAxis(builder, part, axis));
    return builder.Add(ConcatDescriptor{axis}, raised);
}

ValueId MirrorPad(GraphBuilder& builder, ValueId value, const SymPad& amounts, bool repeatsEdge)
{
    const std::int64_t skip = repeatsEdge ? 0 : 1;
    for (unsigned axis = builder.Rank(value); axis-- > 0;)
    {
        const Dim size = builder.Shape(value)[axis];
        const Dim most = MaxOf(amounts.before[axis], amounts.after[axis]);
        if (most == 0)
            continue;
        Require(most <= size - skip, "an axis of {} elements has no mirror image of {}", size, most);
        const auto mirror = [&](const Dim& first, const Dim& count) {
            SymSlice slice = {builder.Shape(value)};
            slice.shape[axis] = count;
            slice.begin[axis] = first;
            slice.step[axis] = -1;
            return Slice(builder, value, slice);
        };
        std::vector<ValueId> parts = {value};
        if (amounts.before[axis] > 0)
            parts.insert(parts.begin(), mirror(amounts.before[axis] - 1 + skip, amounts.before[axis]));
        if (amounts.after[axis] > 0)
            parts.push_back(mirror(size - 1 - skip, amounts.after[axis]));
        value = builder.Add(ConcatDescriptor{axis}, parts);
    }
    return value;
}

ValueId CropOrPad(GraphBuilder& builder, ValueId value, const SymShape& sizes)
{
    SymSlice crop = {builder.Shape(value)};
    const unsigned rank = crop.shape.GetNumDimensions();
    Require(sizes.GetNumDimensions() <= rank, "{} has too few axes to be fitted to {}", crop.shape, sizes);
    SymPad pad;
    unsigned axis = rank - sizes.GetNumDimensions();
    for (const Dim& size : sizes)
    {
        crop.shape[axis] = MinOf(crop.shape[axis], size);
        pad.after[axis] = size - crop.shape[axis];
        ++axis;
    }
    return PadWithZeros(builder, Slice(builder, value, crop), pad);
}

ValueId SpaceToDepth(GraphBuilder& builder, ValueId value, unsigned block)
{
    const SymShape shape = builder.Shape(value);
    Require(shape.GetNumDimensions() == 4 && block > 0 && shape[1] % block == 0 && shape[2] % block == 0,
            "{} is not an image that divides into blocks of {}", shape, block);
    const Dim rows = shape[1] / block;
    const Dim columns = shape[2] / block;
    return Regroup(builder, value, {shape[0], rows, block, columns, block, shape[3]}, {0, 1, 3, 2, 4, 5},
                   {shape[0], rows, columns, Product({block, block, shape[3]})});
}

ValueId DepthToSpace(GraphBuilder& builder, ValueId value, unsigned block)
{
    const SymShape shape = builder.Shape(value);
    Require(shape.GetNumDimensions() == 4 && block > 0 && shape[3] % Product({block, block}) == 0,
            "{} is not an image whose channels divide into blocks of {}", shape, block);
    const Dim channels = shape[3] / block / block;
    return Regroup(builder, value, {shape[0], shape[1], shape[2], block, block, channels}, {0, 1, 3, 2, 4, 5},
                   {shape[0], Product({shape[1], block}), Product({shape[2], block}), channels});
}

ValueId SpaceToBatch(GraphBuilder& builder, ValueId value, const SymShape& blocks, const SymPad& margins)
{
    value = PadWithZeros(builder, value, margins);
    const SymShape shape = builder.Shape(value);
    RequireBlocks(shape, blocks);
    const unsigned blockedAxes = blocks.GetNumDimensions();
    SymShape split = {shape[0]};
    SymShape result = shape;
    for (unsigned k = 0; k < blockedAxes; ++k)
    {
        Require(shape[k + 1] % blocks[k] == 0, "padded to {}, it does not divide into blocks of {}", shape, blocks);
        result[k + 1] /= blocks[k];
        split.Append(result[k + 1]);
        split.Append(blocks[k]);
    }
    split.Append(Extent(shape, blockedAxes + 1, shape.GetNumDimensions()));
    result[0] = Product({shape[0], Product(blocks)});
    return Regroup(builder, value, split, BlocksToFront(blockedAxes), result);
}

ValueId BatchToSpace(GraphBuilder& builder, ValueId value, const SymShape& blocks, const SymPad& margins)
{
    const SymShape shape = builder.Shape(value);
    RequireBlocks(shape, blocks);
    Require(shape[0] % Product(blocks) == 0, "the batch of {} does not divide into blocks of {}", shape, blocks);
    const unsigned blockedAxes = blocks.GetNumDimensions();
    SymShape whole = shape;
    whole[0] = shape[0] / Product(blocks);
    SymShape split = blocks;
    split.Append(whole[0]);
    for (unsigned k = 0; k < blockedAxes; ++k)
    {
        split.Append(shape[k + 1]);
        whole[k + 1] = Product({shape[k + 1], blocks[k]});
    }
    split.Append(Extent(shape, blockedAxes + 1, shape.GetNumDimensions()));
    const std::vector<unsigned> forward = BlocksToFront(blockedAxes);
    std::vector<unsigned> back(forward.size());
    for (unsigned axis = 0; axis < forward.size(); ++axis)
        back[forward[axis]] = axis;

    SymSlice crop = {whole, margins.before};
    for (unsigned axis = 0; axis < whole.GetNumDimensions(); ++axis)
    {
        const Dim both = margins.before[axis] + margins.after[axis];
        Require(both <= whole[axis], "cannot crop {} elements from axis {} of {}", both, axis, whole);
        crop.shape[axis] -= both;
    }
    return Slice(builder, Regroup(builder, value, split, back, whole), crop);
}

ValueId ShuffleChannels(GraphBuilder& builder, ValueId value, unsigned axis, unsigned groups)
{
    const SymShape shape = builder.Shape(value);
    const unsigned rank = shape.GetNumDimensions();
    Require(axis < rank && groups > 0 && shape[axis] % groups == 0, "axis {} of {} does not divide into {} groups",
            axis, shape, groups);
    const SymShape split =
        MakeShape({Extent(shape, 0, axis), groups, shape[axis] / groups, Extent(shape, axis + 1, rank)});
    return Regroup(builder, value, split, {0, 2, 1, 3}, shape);
}

} // namespace ulna::compose
