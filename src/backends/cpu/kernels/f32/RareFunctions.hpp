// The elementwise functions that few models have. The inverse trigonometric ones are vector code. The others call the C
// library on each lane, which is right in every special case, and still several times as fast as CpuRef.
#pragma once

#include "backends/cpu/kernels/f32/Elementwise.hpp"

ULNA_BEGIN_KERNELS

namespace function
{

constexpr float HalfPi = 1.57079633F;

/// The angle of the point (run, rise), for sides that are not negative, and neither both 0 nor both infinite.
ULNA_INLINE Vec AngleOf(Vec rise, Vec run)
{
    const Vec low = IfLess(rise, run, rise, run);
    const Vec high = IfLess(rise, run, run, rise);
    // Past tan(pi / 8), the angle is measured from the diagonal. Taylor's series then errs by 3e-9.
    const Vec edge = high * Splat(0.414213562F);
    const Vec t = IfLess(edge, low, low - high, low) / IfLess(edge, low, low + high, high);
    const Vec series =
        Polynomial(t * t, -1.0F / 3, 1.0F / 5, -1.0F / 7, 1.0F / 9, -1.0F / 11, 1.0F / 13, -1.0F / 15, 1.0F / 17);
    const Vec angle = Fma(t * t * t, series, t) + IfLess(edge, low, Splat(HalfPi / 2), Splat(0));
    return IfLess(rise, run, angle, Splat(HalfPi) - angle);
}

/// A zero keeps its own sign.
ULNA_INLINE Vec WithSignOf(Vec x, Vec magnitude)
{
    return IfLess(x, Splat(0), Negative(magnitude), IfEqual(x, Splat(0), x, magnitude));
}

/// sqrt(1 - x^2), without cancelling near 1.
ULNA_INLINE Vec OtherSide(Vec x) { return SquareRoot((Splat(1) - x) * (Splat(1) + x)); }

ULNA_INLINE Vec Atan(Vec x) { return WithSignOf(x, AngleOf(Magnitude(x), Splat(1))); }
ULNA_INLINE Vec Asin(Vec x) { return WithSignOf(x, AngleOf(Magnitude(x), OtherSide(x))); }

ULNA_INLINE Vec Acos(Vec x)
{
    // A minimax fit of acos(x) / sqrt(1 - x) from 0 to 1, with a relative error of 3e-8.
    const Vec angle = SquareRoot(Splat(1) - Magnitude(x)) * Polynomial(Magnitude(x), HalfPi, -0.214603129F,
                                                                       0.0890364896F, -0.0504807228F, 0.0316967075F,
                                                                       -0.0181960895F, 0.00743687931F, -0.00147298151F);
    return IfLess(x, Splat(0), Splat(2 * HalfPi) - angle, angle);
}

#define ULNA_FROM_LIBRARY(Name, name)                                                                                  \
    ULNA_INLINE Vec Name(Vec x)                                                                                        \
    {                                                                                                                  \
        return ByLanes(x, x, [](float a, float) { return __builtin_##name(a); });                                      \
    }
ULNA_FROM_LIBRARY(Tan, tanf)
ULNA_FROM_LIBRARY(Sinh, sinhf)
ULNA_FROM_LIBRARY(Cosh, coshf)
ULNA_FROM_LIBRARY(Asinh, asinhf)
ULNA_FROM_LIBRARY(Acosh, acoshf)
ULNA_FROM_LIBRARY(Atanh, atanhf)
ULNA_FROM_LIBRARY(ExpM1, expm1f)
ULNA_FROM_LIBRARY(Log1P, log1pf)
#undef ULNA_FROM_LIBRARY

/// Most points have a vector form. The origin, the axes, huge sides and NaN are left to the library.
ULNA_INLINE Vec Atan2(Vec y, Vec x)
{
    const Vec area = Magnitude(x * y);
    const Vec isRare =
        IfLess(Splat(1e-30F), area, IfLess(Magnitude(x) + Magnitude(y), Splat(1e30F), Splat(0), Splat(1)), Splat(1));
    const Vec angle = AngleOf(Magnitude(y), Magnitude(x));
    const Vec result = WithSignOf(y, IfLess(x, Splat(0), Splat(2 * HalfPi) - angle, angle));
    if (!AnyLess(Splat(0), isRare))
        return result;
    return IfLess(Splat(0), isRare, ByLanes(y, x, [](float a, float b) { return __builtin_atan2f(a, b); }), result);
}

/// A quotient that was rounded up to a whole number has a lower floor, so those are divided again, in double.
ULNA_INLINE Vec FloorOfQuotient(Vec a, Vec b)
{
    const Vec quotient = a / b;
    const Vec floor = ULNA_LEVEL::Floor(quotient);
    if (!AnyLess(Splat(0), IfEqual(floor, quotient, Splat(1), Splat(0))))
        return floor;
    return ByLanes(a, b, [](float x, float y) { return static_cast<float>(__builtin_floor(double{x} / y)); });
}

/// With a quotient of up to 27 bits, each step is exact in double.
ULNA_INLINE float Remainder(float a, float b)
{
    const double quotient = double{a} / b;
    if (!(__builtin_fabs(quotient) < 0x1p27 && __builtin_fabsf(b) < Infinity))
        return __builtin_fmodf(a, b);
    return __builtin_copysignf(static_cast<float>(a - static_cast<int>(quotient) * double{b}), a);
}

ULNA_INLINE Vec TruncatedMod(Vec a, Vec b)
{
    return ByLanes(a, b, [](float x, float y) { return Remainder(x, y); });
}

ULNA_INLINE Vec FloorMod(Vec a, Vec b)
{
    const Vec rest = TruncatedMod(a, b);
    return IfLess(Sign(rest) * Sign(b), Splat(0), rest + b, rest);
}

} // namespace function

ULNA_END_KERNELS
