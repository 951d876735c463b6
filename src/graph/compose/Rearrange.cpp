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
unsigned Product(const TensorShape& factors)
{
    return MakeShape({static_cast<std::int64_t>(factors.GetNumElements())})[0];
}

ValueId Regroup(GraphBuilder& builder, ValueId value, const TensorShape& split, Span<unsigned> from,
                const TensorShape& result)
{
    return Reshape(builder, Transpose(builder, Reshape(builder, value, split), from), result);
}

ValueId PadWithZeros(GraphBuilder& builder, ValueId value, const PadDescriptor& amounts)
{
    if (amounts.before == PerAxis<unsigned>{} && amounts.after == PerAxis<unsigned>{})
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

void RequireBlocks(const TensorShape& shape, const TensorShape& blocks)
{
    Require(blocks.GetNumDimensions() < shape.GetNumDimensions() && blocks.GetNumElements() > 0,
            "{} cannot have blocks of {}", shape, blocks);
}

} // namespace

unsigned CountElements(const TensorShape& shape, unsigned begin, unsigned end)
{
    return Product(TensorShape(end - begin, shape.begin() + begin));
}

ValueId BroadcastTo(GraphBuilder& builder, ValueId value, const TensorShape& shape)
{
    const TensorShape given = builder.Shape(value);
    Require(BroadcastShapes(given, shape) == shape, "{} does not broadcast to {}", given, shape);
    value = RaiseRank(builder, value, shape.GetNumDimensions());
    SliceDescriptor slice = {shape};
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        slice.step[axis] = builder.Shape(value)[axis] == shape[axis] ? 1 : 0;
    return Slice(builder, value, slice);
}

TensorShape BroadcastShapes(const TensorShape& a, const TensorShape& b)
{
    const unsigned rank = std::max(a.GetNumDimensions(), b.GetNumDimensions());
    const auto raise = [&](const TensorShape& shape) {
        std::vector<std::int64_t> sizes(rank - shape.GetNumDimensions(), 1);
        sizes.insert(sizes.end(), shape.begin(), shape.end());
        return MakeShape(sizes);
    };
    return rules::Broadcast(raise(a), raise(b), rank);
}

ValueId Tile(GraphBuilder& builder, ValueId value, const TensorShape& copies)
{
    TensorShape shape = builder.Shape(value);
    const unsigned rank = shape.GetNumDimensions();
    Require(copies.GetNumDimensions() == rank, "{} cannot be tiled by {}", shape, copies);
    // Tile one axis at a time, because all at once would double the rank. Starting from the innermost axis lets the
    // later copies move long contiguous runs.
    for (unsigned axis = rank; axis-- > 0;)
    {
        if (copies[axis] == 1)
            continue;
        TensorShape runs = MakeShape({Extent(shape, 0, axis), 1, Extent(shape, axis, rank)});
        value = Reshape(builder, value, runs);
        runs[1] = copies[axis];
        shape[axis] = Product({shape[axis], copies[axis]});
        value = Reshape(builder, BroadcastTo(builder, value, runs), shape);
    }
    return value;
}

ValueId Reverse(GraphBuilder& builder, ValueId value, const PerAxis<bool>& axes)
{
    SliceDescriptor slice = {builder.Shape(value)};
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

ValueId StridedSlice(GraphBuilder& builder, ValueId value, const Subscript& index)
{
    const TensorShape shape = builder.Shape(value);
    Require(index.begins.size() < 32 && index.ends.size() == index.begins.size() &&
                index.steps.size() == index.begins.size(),
            "it has {} starts, {} ends and {} strides", index.begins.size(), index.ends.size(), index.steps.size());
    const auto has = [](std::uint32_t mask, std::size_t k) { return (mask >> k & 1) != 0; };

    SliceDescriptor slice = {shape};
    TensorShape result;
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
        const std::int64_t size = shape[axis];
        Require(index.steps[k] != 0, "a stride cannot be 0");
        const std::int64_t step = has(index.single, k) ? 1 : std::clamp(index.steps[k], -size - 1, size + 1);
        const std::int64_t least = step > 0 ? 0 : -1;
        const auto resolve = [&](std::int64_t given) {
            return std::clamp(given < 0 ? given + size : given, least, size + least);
        };
        const std::int64_t first = has(index.fromStart, k) ? (step > 0 ? 0 : size - 1) : resolve(index.begins[k]);
        std::int64_t end = index.endsAreOffsets
                               ? std::clamp(first + std::clamp(index.ends[k], -size, size), least, size + least)
                               : resolve(index.ends[k]);
        if (has(index.single, k))
            end = first + 1;
        else if (has(index.toEnd, k))
            end = step > 0 ? size : -1;
        const std::int64_t count = std::max<std::int64_t>((end - first + step + (step > 0 ? -1 : 1)) / step, 0);
        slice.begin[axis] = static_cast<unsigned>(std::max<std::int64_t>(first, 0));
        slice.step[axis] = step;
        slice.shape[axis++] = static_cast<unsigned>(count);
        if (!has(index.single, k))
            result.Append(count);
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

ValueId MirrorPad(GraphBuilder& builder, ValueId value, const PadDescriptor& amounts, bool repeatsEdge)
{
    const std::int64_t skip = repeatsEdge ? 0 : 1;
    for (unsigned axis = builder.Rank(value); axis-- > 0;)
    {
        const std::int64_t size = builder.Shape(value)[axis];
        const unsigned most = std::max(amounts.before[axis], amounts.after[axis]);
        if (most == 0)
            continue;
        Require(most <= size - skip, "an axis of {} elements has no mirror image of {}", size, most);
        const auto mirror = [&](std::int64_t first, unsigned count) {
            SliceDescriptor slice = {builder.Shape(value)};
            slice.shape[axis] = count;
            slice.begin[axis] = static_cast<unsigned>(first);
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

ValueId CropOrPad(GraphBuilder& builder, ValueId value, const TensorShape& sizes)
{
    SliceDescriptor crop = {builder.Shape(value)};
    const unsigned rank = crop.shape.GetNumDimensions();
    Require(sizes.GetNumDimensions() <= rank, "{} has too few axes to be fitted to {}", crop.shape, sizes);
    PadDescriptor pad;
    unsigned axis = rank - sizes.GetNumDimensions();
    for (const unsigned size : sizes)
    {
        crop.shape[axis] = std::min(crop.shape[axis], size);
        pad.after[axis] = size - crop.shape[axis];
        ++axis;
    }
    return PadWithZeros(builder, Slice(builder, value, crop), pad);
}

ValueId SpaceToDepth(GraphBuilder& builder, ValueId value, unsigned block)
{
    const TensorShape shape = builder.Shape(value);
    Require(shape.GetNumDimensions() == 4 && block > 0 && shape[1] % block == 0 && shape[2] % block == 0,
            "{} is not an image that divides into blocks of {}", shape, block);
    const unsigned rows = shape[1] / block;
    const unsigned columns = shape[2] / block;
    return Regroup(builder, value, {shape[0], rows, block, columns, block, shape[3]}, {0, 1, 3, 2, 4, 5},
                   {shape[0], rows, columns, Product({block, block, shape[3]})});
}

ValueId DepthToSpace(GraphBuilder& builder, ValueId value, unsigned block)
{
    const TensorShape shape = builder.Shape(value);
    Require(shape.GetNumDimensions() == 4 && block > 0 && shape[3] % Product({block, block}) == 0,
            "{} is not an image whose channels divide into blocks of {}", shape, block);
    const unsigned channels = shape[3] / block / block;
    return Regroup(builder, value, {shape[0], shape[1], shape[2], block, block, channels}, {0, 1, 3, 2, 4, 5},
                   {shape[0], Product({shape[1], block}), Product({shape[2], block}), channels});
}

ValueId SpaceToBatch(GraphBuilder& builder, ValueId value, const TensorShape& blocks, const PadDescriptor& margins)
{
    value = PadWithZeros(builder, value, margins);
    const TensorShape shape = builder.Shape(value);
    RequireBlocks(shape, blocks);
    const unsigned blockedAxes = blocks.GetNumDimensions();
    TensorShape split = {shape[0]};
    TensorShape result = shape;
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

ValueId BatchToSpace(GraphBuilder& builder, ValueId value, const TensorShape& blocks, const PadDescriptor& margins)
{
    const TensorShape shape = builder.Shape(value);
    RequireBlocks(shape, blocks);
    Require(shape[0] % Product(blocks) == 0, "the batch of {} does not divide into blocks of {}", shape, blocks);
    const unsigned blockedAxes = blocks.GetNumDimensions();
    TensorShape whole = shape;
    whole[0] = shape[0] / Product(blocks);
    TensorShape split = blocks;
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

    SliceDescriptor crop = {whole, margins.before};
    for (unsigned axis = 0; axis < whole.GetNumDimensions(); ++axis)
    {
        const std::uint64_t both = std::uint64_t{margins.before[axis]} + margins.after[axis];
        Require(both <= whole[axis], "cannot crop {} elements from axis {} of {}", both, axis, whole);
        crop.shape[axis] -= static_cast<unsigned>(both);
    }
    return Slice(builder, Regroup(builder, value, split, back, whole), crop);
}

ValueId ShuffleChannels(GraphBuilder& builder, ValueId value, unsigned axis, unsigned groups)
{
    const TensorShape shape = builder.Shape(value);
    const unsigned rank = shape.GetNumDimensions();
    Require(axis < rank && groups > 0 && shape[axis] % groups == 0, "axis {} of {} does not divide into {} groups",
            axis, shape, groups);
    const TensorShape split =
        MakeShape({Extent(shape, 0, axis), groups, shape[axis] / groups, Extent(shape, axis + 1, rank)});
    return Regroup(builder, value, split, {0, 2, 1, 3}, shape);
}

} // namespace ulna::compose
