// What several kernels share: unrolling, walks over channels, and functions of a vector.
#pragma once

#ifdef ULNA_VECTOR_HEADER
#include ULNA_VECTOR_HEADER
#else
#include "backends/cpu/kernels/Vector.hpp"
#endif

#define ULNA_INLINE [[gnu::always_inline]] inline
/// An array of vectors stays in registers only if every loop over it is unrolled in full.
#define ULNA_UNROLL _Pragma("GCC unroll 32")

ULNA_BEGIN_KERNELS

constexpr float Infinity = __builtin_inff();

ULNA_INLINE Size Least(Size a, Size b) { return a < b ? a : b; }
ULNA_INLINE Size Most(Size a, Size b) { return a > b ? a : b; }

/// For `count` from 1 up.
ULNA_INLINE Vec LoadUpTo(const float* from, Size count) { return count >= Lanes ? Load(from) : LoadPart(from, count); }

ULNA_INLINE void StoreUpTo(float* to, Vec x, Size count)
{
    if (count >= Lanes)
        Store(to, x);
    else
        StorePart(to, x, count);
}

/// Where the vector that covers channel `c` starts. The last one steps back over the one before, which is quicker
/// than a partial access, and harmless where the output is not an input.
ULNA_INLINE Size VectorStart(Size c, Size channels) { return Most(Least(c, channels - Lanes), 0); }

ULNA_INLINE Vec ClampTo(Vec x, Vec low, Vec high) { return AtMost(AtLeast(x, low), high); }

ULNA_INLINE Vec HardSwish(Vec x) { return x * ClampTo(Fma(x, Splat(1.0F / 6), Splat(0.5F)), Splat(0), Splat(1)); }

template <Size Count>
ULNA_INLINE void Finish(Vec (&results)[Count], const Epilogue& epilogue)
{
    if (epilogue.hardSwish)
    {
        ULNA_UNROLL
        for (Size i = 0; i < Count; ++i)
            results[i] = HardSwish(results[i]);
    }
    else
    {
        const Vec low = Splat(epilogue.low);
        const Vec high = Splat(epilogue.high);
        ULNA_UNROLL
        for (Size i = 0; i < Count; ++i)
            results[i] = ClampTo(results[i], low, high);
    }
}

/// exp(x) = 2 * halfScale * (1 + excess), for x in [-87.3, 89]. Half the scale is a float even where all of it is not.
struct Exponential
{
    Vec halfScale;
    Vec excess;
};

ULNA_INLINE Exponential SplitExp(Vec x)
{
    // Adding 1.5 * 2^23 rounds to an integer n and leaves it in the low bits, where 126 more make it an exponent.
    const Vec magic = Splat(0x1.8p23F + 126);
    const Vec shifted = Fma(x, Splat(1.44269504F), magic);
    const Vec n = shifted - magic;
    // ln 2 in two parts, of which the first has few enough bits for its product with n to be exact.
    const Vec r = Fma(n, Splat(-1.42860682e-6F), Fma(n, Splat(-0.693145752F), x));
    // Taylor's series to the sixth power errs by 1.2e-7 at most, for |r| <= ln(2) / 2.
    Vec series = Fma(r, Splat(1.0F / 720), Splat(1.0F / 120));
    series = Fma(r, series, Splat(1.0F / 24));
    series = Fma(r, series, Splat(1.0F / 6));
    series = Fma(r, series, Splat(0.5F));
    return {ShiftIntoExponent(shifted), Fma(r * r, series, r)};
}

/// Results below 2e-38 are 0.
ULNA_INLINE Vec Exp(Vec x)
{
    const Exponential e = SplitExp(ClampTo(x, Splat(-87.3F), Splat(89)));
    return e.halfScale * Fma(e.excess, Splat(2), Splat(2));
}

ULNA_INLINE Vec Sigmoid(Vec x) { return Splat(1) / (Splat(1) + Exp(Splat(0) - x)); }

/// exp(x) - 1, with a small relative error near 0 too, for x up to 20. Below -20 it is -1 to the last bit.
ULNA_INLINE Vec ExpLessOne(Vec x)
{
    const Exponential e = SplitExp(ClampTo(x, Splat(-20), Splat(20)));
    const Vec scale = e.halfScale + e.halfScale;
    return Fma(scale, e.excess, scale - Splat(1));
}

/// Past 10 the result is 1 to the last bit.
ULNA_INLINE Vec Tanh(Vec x)
{
    const Vec lessOne = ExpLessOne(x + x);
    return lessOne / (lessOne + Splat(2));
}

/// The constant coefficient comes first.
template <typename... Higher>
ULNA_INLINE Vec Polynomial(Vec x, float constant, Higher... higher)
{
    if constexpr (sizeof...(Higher) == 0)
        return Splat(constant);
    else
        return Fma(x, Polynomial(x, higher...), Splat(constant));
}

/// Denormals count as 0.
ULNA_INLINE Vec Log(Vec x)
{
    // log(m) = 2 * atanh(s), whose series errs by 2e-9 for |s| <= 0.172.
    Vec m = x;
    const Vec n = TakeExponent(m);
    const Vec s = (m - Splat(1)) / (m + Splat(1));
    const Vec result = Fma(n, Splat(0.693147181F), s * Polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9));
    const Vec ofNonPositive = IfLess(x, Splat(0), Splat(__builtin_nanf("")), Splat(-Infinity));
    return IfLess(x, Splat(0x1p-126F), ofNonPositive, IfLess(x, Splat(Infinity), result, x));
}

/// The share of a standard normal distribution that lies above |x|.
ULNA_INLINE Vec NormalTail(Vec x)
{
    // A minimax fit, with a relative error of 5e-8 up to 13.3, where the exponential becomes 0.
    const Vec t = Splat(1) / Fma(Magnitude(x), Splat(0.25F), Splat(1));
    const Vec ratio = Polynomial(t, 0.0998049177F, 0.098396427F, 0.104568794F, 0.0298337389F, 0.208791118F,
                                 -0.215687111F, 0.304577712F, -0.156819683F, 0.026534061F);
    return Exp(x * x * Splat(-0.5F)) * (t * ratio);
}

ULNA_END_KERNELS
