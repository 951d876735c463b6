#include "compiler/rewrites/Blocks.hpp"

#include "base/Rounding.hpp"
#include "graph/ir/PackedIntegers.hpp"

#include <algorithm>

namespace ulna::rewrites
{
namespace
{

constexpr PerAxis<unsigned> SingleElements = {1, 1, 1, 1, 1, 1, 1, 1};

/// A factor of a tensor's element count. An axis of whole blocks is two factors: one that picks the block, and one
/// that picks the element within it. A reshape only groups the factors into other axes.
struct BlockFactor
{
    enum Kind
    {
        PicksBlock,
        WithinBlock,
        RaggedAxis, ///< An axis whose last block is short. It cannot be split or merged.
    };
    Kind kind;
    std::uint64_t size;
    unsigned block = 1; ///< Of a ragged axis.
};

/// Outermost first, with neighbours of one kind merged.
std::vector<BlockFactor> Factorize(const Blocks& blocks)
{
    std::vector<BlockFactor> factors;
    const auto append = [&](BlockFactor::Kind kind, unsigned size) {
        if (!factors.empty() && factors.back().kind == kind)
            factors.back().size *= size;
        else if (size > 1)
            factors.push_back({kind, size});
    };
    for (unsigned axis = 0; axis < blocks.shape.GetNumDimensions(); ++axis)
    {
        const unsigned size = blocks.shape[axis];
        const unsigned block = blocks.block[axis];
        if (size % block != 0)
            factors.push_back({BlockFactor::RaggedAxis, size, block});
        else
        {
            append(BlockFactor::PicksBlock, size / block);
            append(BlockFactor::WithinBlock, block);
        }
    }
    return factors;
}

std::optional<Blocks> ReshapeBlocks(const Blocks& blocks, const TensorShape& shape)
{
    std::vector<BlockFactor> factors = Factorize(blocks);
    Blocks result = {blocks.values, shape, SingleElements};
    for (unsigned axis = shape.GetNumDimensions(); axis-- > 0;)
    {
        std::uint64_t left = shape[axis];
        // Moves as much of the innermost factor into this axis as divides evenly, and returns that much.
        const auto take = [&](BlockFactor::Kind kind) -> unsigned {
            if (left == 1 || factors.back().kind != kind)
                return 1;
            std::uint64_t& size = factors.back().size;
            const std::uint64_t taken = std::min(left, size);
            if (std::max(left, size) % taken != 0)
                return 1;
            left /= taken;
            if ((size /= taken) == 1)
                factors.pop_back();
            return static_cast<unsigned>(taken);
        };
        if (left > 1 && factors.back().kind == BlockFactor::RaggedAxis && factors.back().size == left)
        {
            result.block[axis] = factors.back().block;
            factors.pop_back();
            continue;
        }
        result.block[axis] = take(BlockFactor::WithinBlock);
        take(BlockFactor::PicksBlock);
        if (left > 1)
            return std::nullopt;
    }
    return result;
}

Blocks TransposeBlocks(const Blocks& blocks, const TransposeDescriptor& transpose, ConstantFolder folder)
{
    Blocks result = blocks;
    const TensorShape counts = blocks.Counts();
    for (unsigned axis = 0; axis < counts.GetNumDimensions(); ++axis)
    {
        result.shape[axis] = blocks.shape[transpose.from[axis]];
        result.block[axis] = blocks.block[transpose.from[axis]];
    }
    // Values that vary along one axis at most keep their order.
    if (std::ranges::count_if(counts, [](unsigned count) { return count > 1; }) > 1)
        result.values = MakeLazyConstant(transpose, blocks.ShapedValues(), folder);
    return result;
}

std::optional<Blocks> SliceBlocks(const Blocks& blocks, const SliceDescriptor& slice, ConstantFolder folder)
{
    Blocks result = {blocks.values, slice.shape, SingleElements};
    SliceDescriptor ofValues = slice;
    bool takesAll = true;
    for (unsigned axis = 0; axis < slice.shape.GetNumDimensions(); ++axis)
    {
        const unsigned size = slice.shape[axis];
        const unsigned block = blocks.block[axis];
        const bool staysInOneBlock = block == blocks.shape[axis] || size == 1 || slice.step[axis] == 0;
        if (!staysInOneBlock && block > 1 && (slice.step[axis] != 1 || slice.begin[axis] % block != 0))
            return std::nullopt;
        result.block[axis] = staysInOneBlock ? size : std::min(block, size);
        ofValues.begin[axis] /= block;
        takesAll = takesAll && ofValues.begin[axis] == 0;
    }
    ofValues.shape = result.Counts();
    if (!takesAll || ofValues.shape != blocks.Counts())
        result.values = MakeLazyConstant(ofValues, blocks.ShapedValues(), folder);
    return result;
}

} // namespace

Blocks Blocks::OfEachElement(const ConstantPtr& values)
{
    return {values, values->GetInfo().GetShape(), SingleElements};
}

TensorShape Blocks::Counts() const
{
    TensorShape counts;
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        counts.Append(DivideUp<std::int64_t>(shape[axis], block[axis]));
    return counts;
}

ConstantPtr Blocks::ShapedValues() const { return ViewAs(values, {Counts(), values->GetInfo().GetDataType()}); }

bool Blocks::SplitsAnAxis() const
{
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
    {
        if (block[axis] > 1 && block[axis] < shape[axis])
            return true;
    }
    return false;
}

Blocks Blocks::BroadcastTo(const TensorShape& to) const
{
    Blocks result = {values, to, block};
    for (unsigned axis = 0; axis < to.GetNumDimensions(); ++axis)
    {
        if (axis >= shape.GetNumDimensions() || shape[axis] == 1)
            result.block[axis] = to[axis];
    }
    return result;
}

std::optional<Blocks> Blocks::Rearrange(const Operation& operation, ConstantFolder folder) const
{
    if (const auto* transpose = operation.As<TransposeDescriptor>())
        return TransposeBlocks(*this, *transpose, folder);
    if (const auto* slice = operation.As<SliceDescriptor>())
        return SliceBlocks(*this, *slice, folder);
    return ReshapeBlocks(*this, operation.As<ReshapeDescriptor>()->shape);
}

} // namespace ulna::rewrites
