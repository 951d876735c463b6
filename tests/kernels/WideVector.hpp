// Stands in for kernels/Vector.hpp with AVX-512's 16 lanes and 32 registers, on the compiler's generic vectors, so
// that the widest tiles, panels and remainders are tested on any CPU.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"
#include "tensor/Half.hpp"

// clang-format off
#define ULNA_BEGIN_KERNELS namespace ulna::cpu::ULNA_LEVEL {
#define ULNA_END_KERNELS }
// clang-format on

ULNA_BEGIN_KERNELS

using Real = float;

constexpr Size Lanes = 16;
constexpr Size Registers = 32;
constexpr bool HasFma = true;

/// Out of line and a lane at a time: it is for compiling quickly, not for running quickly.
struct Vec
{
    float lanes[Lanes];
};

template <typename Function>
[[gnu::noinline]] Vec Each(const Function& function)
{
    Vec result;
    for (Size i = 0; i < Lanes; ++i)
        result.lanes[i] = function(i);
    return result;
}

inline Vec Splat(float x)
{
    return Each([&](Size) { return x; });
}

inline Vec LoadPart(const float* from, Size count)
{
    return Each([&](Size i) { return i < count ? from[i] : 0; });
}

[[gnu::noinline]] inline void StorePart(float* to, Vec x, Size count)
{
    for (Size i = 0; i < count; ++i)
        to[i] = x.lanes[i];
}

inline Vec Load(const float* from) { return LoadPart(from, Lanes); }
inline void Store(float* to, const Vec& x) { StorePart(to, x, Lanes); }

inline Vec EveryOther(Vec low, Vec high)
{
    return Each([&](Size i) { return 2 * i < Lanes ? low.lanes[2 * i] : high.lanes[2 * i - Lanes + 1]; });
}

template <int Count>
void StoreInterleaved(float* to, const Vec (&x)[Count])
{
    for (Size i = 0; i < Count * Lanes; ++i)
        to[i] = x[i % Count].lanes[i / Count];
}

constexpr bool ConvertsFloat16 = true;

inline Vec LoadFloat16(const void* from)
{
    return Each([&](Size i) { return HalfToFloat(static_cast<const std::uint16_t*>(from)[i]); });
}

[[gnu::noinline]] inline void StoreFloat16(void* to, const Vec& x)
{
    for (Size i = 0; i < Lanes; ++i)
        static_cast<std::uint16_t*>(to)[i] = FloatToHalf(x.lanes[i]);
}

#define ULNA_LANEWISE(name, result)                                                                                    \
    inline Vec name(Vec left, Vec right)                                                                               \
    {                                                                                                                  \
        const auto function = [](float a, float b) { return result; };                                                 \
        return Each([&](Size i) { return function(left.lanes[i], right.lanes[i]); });                                  \
    }
ULNA_LANEWISE(operator+, a + b)
ULNA_LANEWISE(operator-, a - b)
ULNA_LANEWISE(operator*, (a * b))
ULNA_LANEWISE(operator/, a / b)
ULNA_LANEWISE(AtLeast, a < b ? b : a)
ULNA_LANEWISE(AtMost, a > b ? b : a)
ULNA_LANEWISE(Larger, a < b || __builtin_isnan(b) ? b : a)
ULNA_LANEWISE(Smaller, a > b || __builtin_isnan(b) ? b : a)
#undef ULNA_LANEWISE

inline Vec Fma(Vec a, Vec b, Vec c)
{
    return Each([&](Size i) { return a.lanes[i] * b.lanes[i] + c.lanes[i]; });
}

inline Vec IfLess(Vec a, Vec b, Vec yes, Vec no)
{
    return Each([&](Size i) { return a.lanes[i] < b.lanes[i] ? yes.lanes[i] : no.lanes[i]; });
}

inline Vec IfEqual(Vec a, Vec b, Vec yes, Vec no)
{
    return Each([&](Size i) { return a.lanes[i] == b.lanes[i] ? yes.lanes[i] : no.lanes[i]; });
}

#define ULNA_LANEWISE(name, function)                                                                                  \
    inline Vec name(Vec x)                                                                                             \
    {                                                                                                                  \
        return Each([&](Size i) { return function(x.lanes[i]); });                                                     \
    }
ULNA_LANEWISE(Magnitude, __builtin_fabsf)
ULNA_LANEWISE(SquareRoot, __builtin_sqrtf)
ULNA_LANEWISE(Floor, __builtin_floorf)
ULNA_LANEWISE(Ceiling, __builtin_ceilf)
ULNA_LANEWISE(RoundToEven, __builtin_rintf)
#undef ULNA_LANEWISE

inline float FirstLane(Vec x) { return x.lanes[0]; }

inline Vec FoldLanes(Vec x, Vec (*merge)(Vec, Vec))
{
    for (Size distance = 1; distance < Lanes; distance *= 2)
        x = merge(x, Each([&](Size i) { return x.lanes[i ^ distance]; }));
    return x;
}

inline Vec SumOfLanes(Vec x) { return FoldLanes(x, operator+); }
inline Vec MaxOfLanes(Vec x) { return FoldLanes(x, Larger); }
inline bool AnyLess(Vec a, Vec b) { return FirstLane(SumOfLanes(IfLess(a, b, Splat(1), Splat(0)))) > 0; }

inline Vec LoadBytes(const unsigned char* from)
{
    return Each([&](Size i) { return static_cast<float>(from[i]); });
}

template <Size Bits>
Vec LoadField(const unsigned char* from, int field)
{
    return Each([&](Size i) {
        const Size bit = (4 * i + field) * Bits;
        return static_cast<float>((from[bit / 8] >> bit % 8 & ((1 << Bits) - 1)) << field * Bits % 24);
    });
}

inline Vec LoadBfloat16(const unsigned char* from, int field)
{
    return Each([&](Size i) {
        const unsigned char* half = from + 4 * i + 2 * Size{field};
        return __builtin_bit_cast(float, unsigned{half[0]} << 16 | unsigned{half[1]} << 24);
    });
}

inline void StoreBfloat16s(unsigned char* to, Vec first, Vec second)
{
    float halves[2][Lanes];
    Store(halves[0], first);
    Store(halves[1], second);
    for (Size i = 0; i < 2 * Lanes; ++i)
        __builtin_memcpy(to + 2 * i, reinterpret_cast<const unsigned char*>(&halves[i % 2][i / 2]) + 2, 2);
}

template <Size Bits>
Vec LoadSignedField(const unsigned char* from, int field)
{
    return Each([&](Size i) {
        constexpr int sign = 1 << (Bits - 1);
        const Size bit = 32 * i + field * Bits;
        return static_cast<float>(((from[bit / 8] >> bit % 8 & (2 * sign - 1)) ^ sign) - sign);
    });
}

inline Vec LoadShortTerms(const unsigned char* from)
{
    return Each([&](Size i) {
        const unsigned stored = from[2 * i] + 256U * from[2 * i + 1];
        return __builtin_bit_cast(float, stored >> 15 << 31 | (stored & 0x7FFFU) << 13);
    });
}

inline Vec TakeExponent(Vec& x)
{
    return Each([&](Size i) {
        const auto bits = __builtin_bit_cast(unsigned, x.lanes[i]);
        const int n = static_cast<int>(bits - 0x3F3504F3U) >> 23;
        x.lanes[i] = __builtin_bit_cast(float, bits - (static_cast<unsigned>(n) << 23));
        return static_cast<float>(n);
    });
}

inline Vec ShiftIntoExponent(Vec x)
{
    return Each([&](Size i) { return __builtin_bit_cast(float, __builtin_bit_cast(unsigned, x.lanes[i]) << 23); });
}

ULNA_END_KERNELS
