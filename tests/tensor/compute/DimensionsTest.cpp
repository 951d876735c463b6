#include "ulna/compute/Dimensions.hpp"

#include <gtest/gtest.h>

namespace ulna::compute
{
namespace
{

constexpr std::size_t huge = std::numeric_limits<std::size_t>::max();

TEST(ComputeDimensions, HoldEightEntries)
{
    Coordinates position(1, -2, 3U);
    EXPECT_EQ(position.num_dimensions(), 3U);
    EXPECT_EQ(Coordinates(position.x(), position.y(), position.z()), Coordinates(1, -2, 3));
    EXPECT_EQ(position[7], 0);
    EXPECT_EQ(position.end() - position.begin(), 8);
    EXPECT_EQ(position.cend() - position.cbegin(), 8);
    position.set(7, 1, false);
    EXPECT_EQ(position.num_dimensions(), 3U);
    position.set(7, 1);
    EXPECT_EQ(position.num_dimensions(), 8U);
    position.set_num_dimensions(2);
    EXPECT_EQ(position, Coordinates(1, -2));
    EXPECT_NE(position, Coordinates(1, -2, 0));
    EXPECT_THROW(position[8], InvalidArgumentException);
    EXPECT_THROW(position.set(8, 1), InvalidArgumentException);
    EXPECT_THROW(position.set_num_dimensions(9), InvalidArgumentException);
}

TEST(ComputeDimensions, RefuseValuesThatDoNotFit)
{
    EXPECT_EQ(Strides(1, 1ULL << 40)[1], 1ULL << 40);
    EXPECT_EQ(TensorShape(4.5F), TensorShape(4));
    EXPECT_THROW(Strides(4, -4), InvalidArgumentException);
    EXPECT_THROW(TensorShape(2, -1.0), InvalidArgumentException);
    EXPECT_THROW(TensorShape().set(0, -1), InvalidArgumentException);
    EXPECT_THROW(Coordinates().set(0, 1U << 31), InvalidArgumentException);
}

TEST(ComputeDimensions, IncrementRemoveAndCollapse)
{
    Coordinates position(2, 3, 4, 5);
    position.increment(0);
    position.increment(1, -1);
    EXPECT_THROW(position.increment(4), InvalidArgumentException);
    EXPECT_THROW(position.increment(0, std::numeric_limits<int>::max()), InvalidArgumentException);
    position.remove(6);
    EXPECT_EQ(position, Coordinates(3, 2, 4, 5));
    position.remove(1);
    EXPECT_EQ(position, Coordinates(3, 4, 5));
    position.collapse_from(1);
    EXPECT_EQ(position, Coordinates(3, 20));
    EXPECT_EQ(position[2], 0);
    EXPECT_THROW(position.collapse_from(3), InvalidArgumentException);
}

TEST(ComputeShape, DropsTrailingOnesUnlessAskedNotTo)
{
    EXPECT_EQ(TensorShape(4, 1, 1).num_dimensions(), 1U);
    EXPECT_EQ(TensorShape(1, 1).num_dimensions(), 1U);
    EXPECT_EQ(TensorShape(1, 1, 2).num_dimensions(), 3U);
    EXPECT_EQ(TensorShape(4)[7], 1U);
    EXPECT_EQ(TensorShape(4, 3).set(1, 1).num_dimensions(), 1U);
    EXPECT_EQ(TensorShape(4).set(2, 1, false).num_dimensions(), 3U);
    EXPECT_EQ(TensorShape(4).set(2, 1, false, false).num_dimensions(), 1U);
    EXPECT_EQ(TensorShape().set(2, 5), TensorShape(1, 1, 5));
}

TEST(ComputeShape, TellsUnsetFromEmpty)
{
    TensorShape shape;
    EXPECT_THROW(shape.set(8, 2), InvalidArgumentException);
    EXPECT_FALSE(shape.is_set());
    EXPECT_EQ(shape.total_size(), 0U);
    shape.set(0, 0).set(1, 3);
    EXPECT_TRUE(shape.is_set());
    EXPECT_EQ(shape, TensorShape(0, 3));
    EXPECT_EQ(shape.total_size(), 0U);
}

TEST(ComputeShape, CanBeFilledByIndex)
{
    TensorShape shape;
    shape[0] = 5;
    shape[1] = 3;
    shape.set_num_dimensions(2);
    EXPECT_EQ(shape.total_size(), 15U);
}

TEST(ComputeShape, CountsElementsIn64Bits)
{
    const TensorShape shape(2, 3, 4);
    EXPECT_EQ(shape.total_size(), 24U);
    EXPECT_EQ(shape.total_size_upper(1), 12U);
    EXPECT_EQ(shape.total_size_lower(2), 6U);
    EXPECT_EQ(shape.total_size_lower(8), 24U);
    EXPECT_THROW(shape.total_size_upper(8), InvalidArgumentException);
    EXPECT_THROW(shape.total_size_lower(9), InvalidArgumentException);
    EXPECT_EQ(TensorShape(1 << 20, 1 << 20).total_size(), 1ULL << 40);
    EXPECT_THROW(TensorShape(huge, huge, huge).total_size(), InvalidArgumentException);
    EXPECT_EQ(TensorShape(huge, huge, huge, 0).total_size(), 0U);
}

TEST(ComputeShape, Collapses)
{
    TensorShape shape(2, 3, 4, 5);
    EXPECT_EQ(shape.collapsed_from(1), TensorShape(2, 60));
    EXPECT_EQ(shape.collapsed_from(6), shape);
    EXPECT_THROW(shape.collapse(8, 1), InvalidArgumentException);
    shape.collapse(2, 1);
    EXPECT_EQ(shape, TensorShape(2, 12, 5));
    EXPECT_EQ(shape.total_size(), 120U);
    TensorShape large(huge, 2);
    EXPECT_THROW(large.collapse(2), InvalidArgumentException);
    EXPECT_EQ(large, TensorShape(huge, 2));
}

TEST(ComputeShape, RemovesAndInsertsDimensions)
{
    TensorShape shape(2, 1, 4);
    EXPECT_THROW(shape.remove_dimension(3), InvalidArgumentException);
    TensorShape uncorrected = shape;
    uncorrected.remove_dimension(2, false);
    EXPECT_EQ(uncorrected.num_dimensions(), 2U);
    shape.remove_dimension(2);
    EXPECT_EQ(shape, TensorShape(2));
    shape.shift_right(2);
    EXPECT_THROW(shape.shift_right(6), InvalidArgumentException);
    EXPECT_EQ(shape, TensorShape(1, 1, 2));
}

TEST(ComputeShape, Broadcasts)
{
    EXPECT_EQ(TensorShape::broadcast_shape(TensorShape(4), TensorShape(), TensorShape(1, 3)), TensorShape(4, 3));
    EXPECT_EQ(TensorShape::broadcast_shape(TensorShape(1, 3), TensorShape(0)), TensorShape(0, 3));
    EXPECT_FALSE(TensorShape::broadcast_shape(TensorShape(4), TensorShape(3), TensorShape(3)).is_set());
    EXPECT_FALSE(TensorShape::broadcast_shape(TensorShape(0), TensorShape(3)).is_set());
}

} // namespace
} // namespace ulna::compute
