// The elementwise functions of float32 that Functions.hpp lists. float/MapRows.hpp applies them.
#pragma once

#include "backends/cpu/kernels/Math.hpp"
#include "backends/cpu/kernels/float/MapRows.hpp"

ULNA_BEGIN_KERNELS

namespace function
{
// A unary function takes either x alone, or x and the descriptor's alpha and beta.
ULNA_INLINE Vec Leaky(Vec x, Vec alpha, Vec /*beta*/) { return IfLess(x, Splat(0), x * alpha, x); }

ULNA_INLINE Vec Negative(Vec x) { return x * Splat(-1); }
ULNA_INLINE Vec InverseRoot(Vec x) { return Splat(1) / SquareRoot(x); }

ULNA_INLINE Vec Sign(Vec x) { return IfLess(Splat(0), x, Splat(1), IfLess(x, Splat(0), Splat(-1), x)); }
ULNA_INLINE Vec Elu(Vec x, Vec alpha, Vec /*beta*/) { return IfLess(x, Splat(0), alpha * ExpLessOne(x), x); }

/// Unlike Sigmoid(), it keeps denormal results.
ULNA_INLINE Vec FullSigmoid(Vec x)
{
    // Below this, 1 + exp(x) rounds to 1. Few vectors have such a lane.
    const Vec tiny = Splat(-80);
    return AnyLess(x, tiny) ? IfLess(x, tiny, Exp(x), Sigmoid(x)) : Sigmoid(x);
}

/// It divides by 6, as models write it. The GEMM's epilogue multiplies by 1 / 6, which rounds differently.
ULNA_INLINE Vec DividedHardSwish(Vec x) { return x * (ClampTo(x + Splat(3), Splat(0), Splat(6)) / Splat(6)); }

/// Calls a function of the C library on each lane. It is not inlined, so that it takes no registers from the quick
/// path.
[[gnu::noinline]] inline Vec ByLanes(Vec a, Vec b, float (*function)(float, float))
{
    float first[Lanes];
    float second[Lanes];
    Store(first, a);
    Store(second, b);
    for (Size i = 0; i < Lanes; ++i)
        first[i] = function(first[i], second[i]);
    return Load(first);
}

ULNA_INLINE Vec LogInDouble(Vec x)
{
    return ByLanes(x, x, [](float a, float) { return static_cast<float>(__builtin_log(a)); });
}

ULNA_INLINE Vec Silu(Vec x) { return x / OnePlusExp2(x * Splat(-Log2OfE)); }
ULNA_INLINE Vec HardSigmoid(Vec x, Vec alpha, Vec beta) { return ClampTo(Fma(x, alpha, beta), Splat(0), Splat(1)); }

ULNA_INLINE Vec Gelu(Vec x)
{
    const Vec tail = NormalTail(x);
    return x * IfLess(x, Splat(0), tail, Splat(1) - tail);
}

/// (1 + tanh(y)) / 2 is the sigmoid of 2y, which does not cancel below 0.
ULNA_INLINE Vec GeluTanh(Vec x)
{
    constexpr float slope = -2.30220820F; // -2 * sqrt(2 / pi) / ln(2)
    return x / OnePlusExp2(x * Polynomial(x * x, slope, slope * 0.044715F));
}

ULNA_INLINE Vec Erf(Vec x)
{
    // Near 0, where taking the tails from 1 would cancel, Taylor's series errs by 3e-8.
    constexpr float slope = 1.12837917F; // 2 / sqrt(pi)
    const Vec series = Polynomial(x * x, slope, -slope / 3, slope / 10, -slope / 42, slope / 216, -slope / 1320);
    const Vec magnitude = Fma(NormalTail(x * Splat(1.41421356F)), Splat(-2), Splat(1));
    // From 0.5 on, this is the sign.
    const Vec sign = ClampTo(x + x, Splat(-1), Splat(1));
    return IfLess(Magnitude(x), Splat(0.5F), x * series, sign * magnitude);
}

ULNA_INLINE Vec Softplus(Vec x)
{
    // log(1 + u) = 2 * atanh(s), whose series errs by 2e-8 for s <= 1/3.
    const Vec u = Exp(Negative(Magnitude(x)));
    const Vec s = u / (u + Splat(2));
    const Vec series = Polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9, 2.0F / 11, 2.0F / 13);
    return Fma(s, series, AtLeast(x, Splat(0)));
}

template <bool IsCosine>
ULNA_INLINE Vec Wave(Vec x)
{
    // x = multiple * pi + rest, where the rest is at most pi / 2 from 0. As cos(x) = sin(x + pi / 2), the cosine's
    // multiples lie midway between the integers.
    const Vec n = RoundToEven(Fma(x, Splat(0.318309886F), Splat(IsCosine ? 0.5F : 0)));
    const Vec multiple = IsCosine ? n - Splat(0.5F) : n;
    // Pi in three parts, whose products with the multiple are exact, or too small to matter, up to the bound.
    constexpr float bound = 8192;
    const Vec rest = Fma(multiple, Splat(-1.50995799e-7F),
                         Fma(multiple, Splat(-9.67502594e-4F), Fma(multiple, Splat(-3.140625F), x)));
    // Taylor's series errs by 6e-8.
    const Vec sine =
        rest * Polynomial(rest * rest, 1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880, -1.0F / 39916800);
    const Vec half = n * Splat(0.5F);
    const Vec result = IfLess(ULNA_LEVEL::Floor(half), half, Negative(sine), sine);
    if (FirstLane(MaxOfLanes(IfLess(Magnitude(x), Splat(bound), Splat(0), Splat(1)))) == 0)
        return result;
    const auto ofFar = [](float far, float) { return IsCosine ? __builtin_cosf(far) : __builtin_sinf(far); };
    return IfLess(Magnitude(x), Splat(bound), result, ByLanes(x, x, ofFar));
}

ULNA_INLINE Vec Quotient(Vec a, Vec b) { return a / b; }
ULNA_INLINE Vec SquaredDifference(Vec a, Vec b) { return (a - b) * (a - b); }
ULNA_INLINE Vec Prelu(Vec a, Vec b) { return Leaky(a, b, b); }

/// By the C library, which knows the many special cases. Models seldom have any but the exponents that Power() picks.
ULNA_INLINE Vec AnyPower(Vec a, Vec b)
{
    return ByLanes(a, b, [](float x, float y) { return __builtin_powf(x, y); });
}

/// a ^ (Quarters / 4).
template <int Quarters>
ULNA_INLINE Vec FixedPower(Vec a, Vec b)
{
    if constexpr (Quarters == -8)
        return Splat(1) / a / a; // The square may overflow where the result is only a denormal.
    else if constexpr (Quarters < 0)
        return Splat(1) / FixedPower<-Quarters>(a, b);
    else if constexpr (Quarters == 4)
        return a;
    else if constexpr (Quarters > 4)
        return a * FixedPower<Quarters - 4>(a, b);
    else
    {
        // Unlike a square root, a power of -0 or of -infinity is positive.
        const Vec root = IfLess(a, Splat(-__FLT_MAX__), Splat(Infinity), Magnitude(SquareRoot(a)));
        static_assert(Quarters == 2 || Quarters == 3);
        return Quarters == 2 ? root : root * SquareRoot(root);
    }
}
} // namespace function

/// Returns false, and does nothing, unless the row's exponent is one of the Quarters / 4.
template <int... Quarters>
ULNA_INLINE bool TryFixedPowers(const RowBlock& row)
{
    const float quarters = *row.b * 4;
    return ((quarters == Quarters && (BinaryRows<function::FixedPower<Quarters>, false, true>(row), true)) || ...);
}

/// Squares and cubes come from variances and from GELU written out, and -3/4 from local response normalization.
inline void Power(const RowBlock& block)
{
    RowBlock row = block;
    row.rows = 1;
    for (Size r = 0; r < block.rows; ++r)
    {
        row.output = block.output + r * block.outputStride;
        row.a = block.a + r * block.aStride;
        row.b = block.b + r * block.bStride;
        if (!row.bIsScalar || !TryFixedPowers<8, 12, 16, 4, 2, -2, -3, -4, -8>(row))
            Binary<function::AnyPower>(row);
    }
}

ULNA_END_KERNELS
