// IEEE binary16, in integer arithmetic so that neither the CPU nor its denormal mode matters.
#pragma once

#include <bit>
#include <cstdint>

namespace ulna
{

inline float HalfToFloat(std::uint16_t half)
{
    const std::uint32_t sign = static_cast<std::uint32_t>(half & 0x8000U) << 16;
    const std::uint32_t magnitude = half & 0x7FFFU;
    if (magnitude < 0x400U)
        return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
    const std::uint32_t rebias = magnitude >= 0x7C00U ? 255U - 31U : 127U - 15U;
    return std::bit_cast<float>(sign | ((magnitude << 13) + (rebias << 23)));
}

/// Rounds to nearest, ties to even.
inline std::uint16_t FloatToHalf(float value)
{
    const auto bits = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = bits & 0x7FFFFFFFU;
    const auto exponent = static_cast<int>(magnitude >> 23) - 127;
    const auto shiftRounding = [](std::uint32_t x, int shift) {
        return (x + (1U << (shift - 1)) - 1 + ((x >> shift) & 1)) >> shift;
    };
    std::uint32_t half = 0;
    if (exponent > 15)
        half = magnitude > 0x7F800000U ? 0x7E00U : 0x7C00U;
    else if (exponent >= -14)
        half = shiftRounding(magnitude - ((127U - 15U) << 23), 13);
    else if (exponent >= -25)
        half = shiftRounding((magnitude & 0x7FFFFFU) | 0x800000U, -1 - exponent);
    return static_cast<std::uint16_t>(((bits >> 16) & 0x8000U) | half);
}

} // namespace ulna
