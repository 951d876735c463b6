// Functions of a vector of float32: exponentials, logarithms and their kin.
#pragma once

#include "backends/cpu/kernels/float/Lanes.hpp"

ULNA_BEGIN_KERNELS

/// The constant coefficient comes first.
template <typename... Higher>
ULNA_INLINE Vec Polynomial(Vec x, float constant, Higher... higher)
{
    if constexpr (sizeof...(Higher) == 0)
        return Splat(constant);
    else
        return Fma(x, Polynomial(x, higher...), Splat(constant));
}

/// Adding this rounds to an integer n and leaves n + 126 in the low bits, which is the exponent field of 2^n / 2.
constexpr float ExponentShifter = 0x1.8p23F + 126;

/// exp(x) = 2 * halfScale * exp(rest), for x in [-87.3, 89]. Half the scale is a float even where all of it is not.
struct Exponential
{
    Vec halfScale;
    Vec rest; ///< At most ln(2) / 2 from 0.
};

/// Each 1 that is added to `shifter` doubles the scale.
ULNA_INLINE Exponential SplitExp(Vec x, Vec shifter = Splat(ExponentShifter))
{
    const Vec shifted = Fma(x, Splat(1.44269504F), shifter);
    const Vec n = shifted - shifter;
    // ln 2 in two parts, of which the first has few enough bits for its product with n to be exact.
    return {ShiftIntoExponent(shifted), Fma(n, Splat(-1.42860682e-6F), Fma(n, Splat(-0.693145752F), x))};
}

/// A minimax fit of 2 * exp(rest), with a relative error of 9e-8.
ULNA_INLINE Vec TwiceExp(Vec rest)
{
    return Polynomial(rest, 2.0F, 1.9999994F, 0.999983012F, 0.333352714F, 0.0837958902F, 0.0165806431F);
}

/// Results below 2e-38 are 0.
ULNA_INLINE Vec NormalExp(Vec x)
{
    const Exponential e = SplitExp(ClampTo(x, Splat(-87.3F), Splat(89)));
    return e.halfScale * TwiceExp(e.rest);
}

/// With results down to the least denormal. The smallest are computed 2^32 times too large, and then scaled.
ULNA_INLINE Vec Exp(Vec x)
{
    const Vec small = Splat(-80);
    // Below this the result is 0, which a factor of 0 gives without the time that an underflow takes.
    const Vec least = Splat(-103.98F);
    const Exponential e =
        SplitExp(ClampTo(x, least, Splat(89)), IfLess(x, small, Splat(ExponentShifter + 32), Splat(ExponentShifter)));
    return e.halfScale * TwiceExp(e.rest) * IfLess(x, small, IfLess(x, least, Splat(0), Splat(0x1p-32F)), Splat(1));
}

/// 2^x, with the same range and error. It is quicker, where the caller has x in that form at no cost. The result is
/// halved so many times, exactly.
ULNA_INLINE Vec BoundedExp2(Vec x, Vec halvings = Splat(0))
{
    const Vec shifter = Splat(ExponentShifter) - halvings;
    const Vec bounded = AtLeast(x, halvings - Splat(126));
    const Vec shifted = bounded + shifter;
    const Vec rest = bounded - (shifted - shifter);
    return ShiftIntoExponent(shifted) *
           Polynomial(rest, 2.0F, 1.38629401F, 0.480444848F, 0.111014672F, 0.0193430334F, 0.0026529478F);
}

constexpr float Log2OfE = 1.44269504F;

/// 1 + 2^x, for any x.
ULNA_INLINE Vec OnePlusExp2(Vec x) { return Splat(1) + BoundedExp2(AtMost(x, Splat(128))); }

/// Not through a power of two: scaling a large x would round away the relative accuracy of a small result.
ULNA_INLINE Vec Sigmoid(Vec x) { return Splat(1) / (Splat(1) + NormalExp(Splat(0) - x)); }

/// exp(x) - 1, with a small relative error near 0 too, for x up to 20. Below -20 it is -1 to the last bit.
ULNA_INLINE Vec ExpLessOne(Vec x)
{
    const Exponential e = SplitExp(ClampTo(x, Splat(-20), Splat(20)));
    // Taylor's series to the sixth power errs by 1.2e-7 at most.
    const Vec excess =
        Fma(e.rest * e.rest, Polynomial(e.rest, 0.5F, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720), e.rest);
    const Vec scale = e.halfScale + e.halfScale;
    return Fma(scale, excess, scale - Splat(1));
}

/// With exp(2 x) = scale * (1 + 2 excess), it is (exp(2 x) - 1) / (exp(2 x) + 1). Past 10 that is 1 to the last bit.
/// A loop over it is bound by latency, so it is written for a short chain of steps and not through ExpLessOne().
ULNA_INLINE Vec Tanh(Vec x)
{
    const Vec bounded = ClampTo(x, Splat(-10), Splat(10));
    const Vec shifter = Splat(ExponentShifter + 1);
    const Vec shifted = Fma(bounded, Splat(2 * Log2OfE), shifter);
    // ln(2) / 2 in one part is enough, since the result depends ever less on the rest as x grows.
    const Vec rest = Fma(shifted - shifter, Splat(-0.346573590F), bounded);
    const Vec square = rest * rest;
    const Vec higher = Fma(square, Splat(2.0F / 45), Polynomial(rest, 1.0F / 3, 2.0F / 15));
    const Vec excess = Fma(square, Fma(square, higher, Polynomial(rest, 1.0F, 2.0F / 3)), rest);
    const Vec scale = ShiftIntoExponent(shifted);
    return Fma(scale, excess, Polynomial(scale, -0.5F, 0.5F)) / Fma(scale, excess, Polynomial(scale, 0.5F, 0.5F));
}

ULNA_INLINE Vec Log(Vec x)
{
    // log(m) = 2 * atanh(s), whose series errs by 2e-9 for |s| <= 0.172.
    // A denormal is first scaled until it has an exponent.
    const Vec leastNormal = Splat(0x1p-126F);
    Vec m = x * IfLess(x, leastNormal, Splat(0x1p24F), Splat(1));
    const Vec n = TakeExponent(m) - IfLess(x, leastNormal, Splat(24), Splat(0));
    const Vec s = (m - Splat(1)) / (m + Splat(1));
    const Vec result = Fma(n, Splat(0.693147181F), s * Polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9));
    const Vec ofNonPositive = IfLess(x, Splat(0), Splat(__builtin_nanf("")), Splat(-Infinity));
    return IfLess(x, Splat(Infinity), IfLess(Splat(0), x, result, ofNonPositive), x);
}

/// The share of a standard normal distribution that lies above |x|.
ULNA_INLINE Vec NormalTail(Vec x)
{
    // A minimax fit of its logarithm, which leaves an absolute error of 2e-8 even after multiplying by x. It keeps
    // falling beyond the fitted range, so it needs no clamp.
    return BoundedExp2(Polynomial(Magnitude(x), -1.0F, -1.15110552F, -0.459204555F, -0.0525107123F, 0.0070896633F,
                                  -0.000161104326F, -0.000174486733F, 3.65677661e-05F, -2.57216857e-06F));
}

ULNA_END_KERNELS
