#pragma once

namespace ulna
{

template <typename T>
constexpr T DivideUp(T value, T divisor)
{
    return (value + divisor - 1) / divisor;
}

/// Rounds towards minus infinity.
template <typename T>
constexpr T DivideDown(T value, T divisor)
{
    return value / divisor - (value % divisor != 0 && (value < 0) != (divisor < 0) ? 1 : 0);
}

template <typename T>
constexpr T RoundUp(T value, T multiple)
{
    return DivideUp(value, multiple) * multiple;
}

} // namespace ulna
