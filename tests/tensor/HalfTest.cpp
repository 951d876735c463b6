#include "tensor/Half.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace ulna
{
namespace
{

constexpr std::uint16_t Infinity = 0x7C00;

TEST(Half, EveryFiniteValueConvertsExactlyAndBack)
{
    for (std::uint16_t half = 0; half < Infinity; ++half)
    {
        const int exponent = half >> 10;
        const int fraction = half & 0x3FF;
        const double value = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
        ASSERT_EQ(HalfToFloat(half), value);
        ASSERT_EQ(FloatToHalf(HalfToFloat(half)), half);
        ASSERT_EQ(FloatToHalf(-HalfToFloat(half)), half | 0x8000);
        ASSERT_EQ(HalfToFloat(half | 0x8000), -value);
    }
}

TEST(Half, RoundsToNearestWithTiesToEven)
{
    for (std::uint16_t low = 0; low < Infinity; ++low)
    {
        const float middle = (HalfToFloat(low) + (low + 1 == Infinity ? 65536 : HalfToFloat(low + 1))) / 2;
        ASSERT_EQ(FloatToHalf(std::nextafter(middle, 0.0F)), low);
        ASSERT_EQ(FloatToHalf(middle), low + low % 2);
        ASSERT_EQ(FloatToHalf(std::nextafter(middle, INFINITY)), low + 1);
    }
}

TEST(Half, KeepsInfinityAndNaN)
{
    EXPECT_EQ(HalfToFloat(Infinity), INFINITY);
    EXPECT_EQ(FloatToHalf(-INFINITY), Infinity | 0x8000);
    EXPECT_EQ(FloatToHalf(1e30F), Infinity);
    EXPECT_EQ(FloatToHalf(1e-30F), 0);
    EXPECT_TRUE(std::isnan(HalfToFloat(Infinity + 1)));
    EXPECT_TRUE(std::isnan(HalfToFloat(FloatToHalf(std::bit_cast<float>(0x7F800001U)))));
}

} // namespace
} // namespace ulna
