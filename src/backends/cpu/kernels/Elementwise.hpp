#pragma once

#include "backends/cpu/kernels/Math.hpp"

ULNA_BEGIN_KERNELS

namespace function
{
// Unary functions take the descriptor's alpha and beta as well.
ULNA_INLINE Vec Leaky(Vec x, Vec alpha, Vec /*beta*/) { return IfLess(x, Splat(0), x * alpha, x); }

template <Vec (*Function)(Vec)>
ULNA_INLINE Vec Plain(Vec x, Vec /*alpha*/, Vec /*beta*/)
{
    return Function(x);
}

ULNA_INLINE Vec Negative(Vec x) { return x * Splat(-1); }
ULNA_INLINE Vec InverseRoot(Vec x) { return Splat(1) / SquareRoot(x); }

/// By the C library: models take the logarithm of few elements.
ULNA_INLINE Vec Logarithm(Vec x)
{
    float lanes[Lanes];
    Store(lanes, x);
    for (float& lane : lanes)
        lane = __builtin_logf(lane);
    return Load(lanes);
}

ULNA_INLINE Vec Total(Vec a, Vec b) { return a + b; }
ULNA_INLINE Vec Difference(Vec a, Vec b) { return a - b; }
ULNA_INLINE Vec Product(Vec a, Vec b) { return a * b; }
ULNA_INLINE Vec Quotient(Vec a, Vec b) { return a / b; }
ULNA_INLINE Vec SquaredDifference(Vec a, Vec b) { return (a - b) * (a - b); }
ULNA_INLINE Vec Prelu(Vec a, Vec b) { return Leaky(a, b, b); }
} // namespace function

template <Vec (*Function)(Vec, Vec, Vec)>
void Unary(const RowBlock& argument)
{
    const RowBlock block = argument;
    const Vec alpha = Splat(block.alpha);
    const Vec beta = Splat(block.beta);
    for (Size r = 0; r < block.rows; ++r)
    {
        const float* input = block.a + r * block.aStride;
        float* output = block.output + r * block.outputStride;
        Size i = 0;
        for (; i + Lanes <= block.length; i += Lanes)
            Store(output + i, Function(Load(input + i), alpha, beta));
        if (const Size rest = block.length - i; rest > 0)
            StorePart(output + i, Function(LoadPart(input + i, rest), alpha, beta), rest);
    }
}

template <Vec (*Function)(Vec, Vec), bool ScalarA, bool ScalarB>
ULNA_INLINE void BinaryRows(const RowBlock& block)
{
    const Vec low = Splat(block.alpha);
    const Vec high = Splat(block.beta);
    for (Size r = 0; r < block.rows; ++r)
    {
        const float* a = block.a + r * block.aStride;
        const float* b = block.b + r * block.bStride;
        float* output = block.output + r * block.outputStride;
        const Vec scalar = Splat(ScalarA ? *a : *b);
        Size i = 0;
        for (; i + Lanes <= block.length; i += Lanes)
            Store(output + i,
                  ClampTo(Function(ScalarA ? scalar : Load(a + i), ScalarB ? scalar : Load(b + i)), low, high));
        if (const Size rest = block.length - i; rest > 0)
        {
            const Vec result =
                Function(ScalarA ? scalar : LoadPart(a + i, rest), ScalarB ? scalar : LoadPart(b + i, rest));
            StorePart(output + i, ClampTo(result, low, high), rest);
        }
    }
}

/// Both inputs are scalars only in a row of one element, where it makes no difference.
template <Vec (*Function)(Vec, Vec)>
void Binary(const RowBlock& argument)
{
    const RowBlock block = argument;
    if (block.bIsScalar)
        BinaryRows<Function, false, true>(block);
    else if (block.aIsScalar)
        BinaryRows<Function, true, false>(block);
    else
        BinaryRows<Function, false, false>(block);
}

ULNA_END_KERNELS
