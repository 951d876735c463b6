#include "tensor/Strides.hpp"

#include "support/Expect.hpp"

#include <cstring>
#include <numeric>

namespace ulna::test
{
namespace
{

/// Of each element, in row-major order.
std::vector<std::int64_t> OffsetsOf(const TensorShape& shape, const ByteStrides& strides)
{
    std::vector<std::int64_t> offsets(shape.GetNumElements());
    for (std::size_t k = 0; k < offsets.size(); ++k)
    {
        auto rest = static_cast<std::int64_t>(k);
        for (unsigned axis = shape.GetNumDimensions(); axis-- > 0; rest /= shape[axis])
            offsets[k] += rest % shape[axis] * strides[axis];
    }
    return offsets;
}

TensorShape RandomShape(Random& random)
{
    TensorShape shape;
    for (unsigned rank = random.Below(5); rank > 0; --rank)
        shape.Append(random.Between(1, 4));
    return shape;
}

ByteStrides RandomStrides(Random& random, const TensorInfo& info)
{
    ByteStrides strides = {};
    std::int64_t stride = GetDataTypeSize(info.GetDataType());
    for (unsigned axis = info.GetNumDimensions(); axis-- > 0; stride *= info.GetShape()[axis])
        strides[axis] = stride += random.OneIn(3) ? random.Between(1, 5) : 0;
    return strides;
}

TEST(Strides, DensityIgnoresAxesOfSizeOne)
{
    const TensorInfo info({2, 1, 3}, DataType::Float32);
    EXPECT_EQ(DenseStrides(info), (ByteStrides{12, 12, 4}));
    EXPECT_TRUE(IsDense(info, {12, 999, 4}));
    EXPECT_FALSE(IsDense(info, {16, 12, 4}));
    EXPECT_TRUE(IsDense({{2, 0}, DataType::Float32}, {7, 7}));
    EXPECT_EQ(SpanBytes(info, {16, 999, 4}), 28U);
    EXPECT_EQ(BroadcastStrides(info.GetShape(), {12, 12, 4, 5}), (ByteStrides{12, 0, 4}));
    EXPECT_EQ(DivideUp(9, 4), 3);
    EXPECT_EQ(RoundUp(8, 4), 8);
}

TEST(Strides, AReshapeHasStridesExactlyWhenSomeWouldDo)
{
    const auto check = [](unsigned seed) {
        Random random(seed);
        const TensorInfo from(RandomShape(random), DataType::Float32);
        const ByteStrides strides = RandomStrides(random, from);
        TensorShape to;
        std::uint64_t left = from.GetNumElements();
        for (unsigned rank = random.Below(4); rank > 0; --rank, left /= *(to.end() - 1))
            to.Append(static_cast<std::int64_t>(std::gcd(left, random.Between(1, 12))));
        to.Append(static_cast<std::int64_t>(left));

        // The only candidate for an axis is the offset of its second element.
        const std::vector<std::int64_t> offsets = OffsetsOf(from.GetShape(), strides);
        ByteStrides candidate = BroadcastStrides(to, DenseStrides(to, 1));
        for (std::int64_t& stride : candidate)
            stride = offsets[static_cast<std::size_t>(stride)];
        const std::optional<ByteStrides> found = ReshapeStrides(from, strides, to);
        ASSERT_EQ(found.has_value(), OffsetsOf(to, candidate) == offsets);
        EXPECT_EQ(BroadcastStrides(to, found.value_or(candidate)), candidate);
    };
    ForEachSeed(2000, check);
}

TEST(Strides, ACopyTouchesOnlyTheElements)
{
    const auto check = [](unsigned seed) {
        Random random(seed);
        const DataType types[] = {DataType::Signed8, DataType::Float16, DataType::Float32, DataType::Signed64};
        const TensorInfo info(RandomShape(random), types[random.Below(4)]);
        const ByteStrides toStrides = RandomStrides(random, info);
        ByteStrides fromStrides = RandomStrides(random, info);
        const std::uint64_t span = SpanBytes(info, fromStrides);
        std::vector<unsigned char> source(2 * span);
        std::iota(source.begin(), source.end(), 0);
        fromStrides[random.Below(4)] *= std::int64_t{random.Below(3)} - 1;

        std::vector<unsigned char> expected(SpanBytes(info, toStrides), 0xEE);
        std::vector<unsigned char> found = expected;
        const auto to = OffsetsOf(info.GetShape(), toStrides);
        const auto from = OffsetsOf(info.GetShape(), fromStrides);
        for (std::size_t k = 0; k < to.size(); ++k)
            std::memcpy(expected.data() + to[k], &source[span] + from[k], GetDataTypeSize(info.GetDataType()));
        CopyStrided(info, found.data(), toStrides, &source[span], fromStrides);
        EXPECT_EQ(found, expected);
    };
    ForEachSeed(1000, check);
}

TEST(LoopNest, MergesTheAxesThatAllOperandsAllow)
{
    const TensorShape shape = {2, 3, 1, 4};
    EXPECT_EQ(LoopNest(shape, {DenseStrides(shape, 4)}).RowLength(), 24);
    EXPECT_EQ(LoopNest({2, 0}, {ByteStrides{}}).Rows(), 0);

    const LoopNest loops(shape, {DenseStrides(shape, 4), {100, 20, 7, 4}});
    EXPECT_EQ(loops.RowLength(), 4);
    EXPECT_EQ(loops.Rows(), 6);
    EXPECT_EQ(loops.ElementStride(1), 4);
    EXPECT_EQ(loops.RowStride(1), 20);
    std::vector<std::int64_t> blocks;
    loops.ForEachBlock(
        1, 5, [&](const LoopNest::Offsets& at, std::int64_t rows) { blocks.insert(blocks.end(), {at[1], rows}); });
    EXPECT_EQ(blocks, (std::vector<std::int64_t>{20, 2, 100, 2}));
}

} // namespace
} // namespace ulna::test
