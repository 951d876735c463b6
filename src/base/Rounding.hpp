#pragma once

namespace ulna
{

template <typename T>
constexpr T DivideUp(T value, T divisor)
{
    return (value + divisor - 1) / divisor;
}

template <typename T>
constexpr T RoundUp(T value, T multiple)
{
    return DivideUp(value, multiple) * multiple;
}

} // namespace ulna
