// Stands in for kernels/f16/Vector.hpp, so that the float16 kernels are tested on any CPU. Each lane is a float that
// float16 can hold, and each operation rounds its result.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"
#include "tensor/Half.hpp"

// clang-format off
#define ULNA_BEGIN_KERNELS namespace ulna::cpu::ULNA_LEVEL {
#define ULNA_END_KERNELS }
// clang-format on

ULNA_BEGIN_KERNELS

using Real = Float16;

constexpr Size Lanes = 8;
constexpr Size Registers = 32;
constexpr bool HasFma = true;

struct Vec
{
    float lanes[Lanes];
};
using WideHalf [[gnu::vector_size(16)]] = float;

/// Out of line: it is for compiling quickly, not for running quickly.
template <typename Function>
[[gnu::noinline]] Vec Each(const Function& function)
{
    Vec result;
    for (Size i = 0; i < Lanes; ++i)
        result.lanes[i] = HalfToFloat(FloatToHalf(function(i)));
    return result;
}

inline Vec Splat(float x)
{
    return Each([&](Size) { return x; });
}
inline Vec Splat(Real x) { return Splat(HalfToFloat(x.bits)); }

inline Vec LoadPart(const Real* from, Size count)
{
    return Each([&](Size i) { return i < count ? HalfToFloat(from[i].bits) : 0; });
}

[[gnu::noinline]] inline void StorePart(Real* to, const Vec& x, Size count)
{
    for (Size i = 0; i < count; ++i)
        to[i].bits = FloatToHalf(x.lanes[i]);
}

inline Vec Load(const Real* from) { return LoadPart(from, Lanes); }
inline void Store(Real* to, const Vec& x) { StorePart(to, x, Lanes); }

#define ULNA_LANEWISE(name, result)                                                                                    \
    inline Vec name(const Vec& left, const Vec& right)                                                                 \
    {                                                                                                                  \
        const auto function = [](float a, float b) { return result; };                                                 \
        return Each([&](Size i) { return function(left.lanes[i], right.lanes[i]); });                                  \
    }
ULNA_LANEWISE(operator+, a + b)
ULNA_LANEWISE(operator-, a - b)
ULNA_LANEWISE(operator*, (a * b))
ULNA_LANEWISE(operator/, a / b)
ULNA_LANEWISE(Larger, a > b || __builtin_isnan(a) ? a : b)
ULNA_LANEWISE(Smaller, a < b || __builtin_isnan(a) ? a : b)
#undef ULNA_LANEWISE

inline Vec AtLeast(const Vec& x, const Vec& bound) { return Larger(x, bound); }
inline Vec AtMost(const Vec& x, const Vec& bound) { return Smaller(x, bound); }

/// The product is exact in float32.
inline Vec Fma(const Vec& a, const Vec& b, const Vec& c)
{
    return Each([&](Size i) { return a.lanes[i] * b.lanes[i] + c.lanes[i]; });
}

inline Vec IfEqual(const Vec& a, const Vec& b, const Vec& yes, const Vec& no)
{
    return Each([&](Size i) { return (a.lanes[i] == b.lanes[i] ? yes : no).lanes[i]; });
}

inline WideHalf WidenLow(const Vec& x) { return WideHalf{x.lanes[0], x.lanes[1], x.lanes[2], x.lanes[3]}; }
inline WideHalf WidenHigh(const Vec& x) { return WideHalf{x.lanes[4], x.lanes[5], x.lanes[6], x.lanes[7]}; }
inline Vec Narrow(WideHalf low, WideHalf high)
{
    return Each([&](Size i) { return i < 4 ? low[i] : high[i - 4]; });
}

ULNA_END_KERNELS
