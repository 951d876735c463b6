// Elementwise functions of floats:
//
//     unary:   y[r][i] = f(a[r][i], alpha, beta)
//     binary:  y[r][i] = clamp(f(a[r][i], b[r][i]), alpha, beta), where a or b may be one element for the whole row
//
// Each row is a loop over whole vectors and then one partial vector, which never overlaps the one before, since the
// output may be an input. Nothing is packed. The loop holds one vector of data, alpha and beta; the other registers are
// left to the function's constants.
#pragma once

#include "backends/cpu/kernels/float/Lanes.hpp"

ULNA_BEGIN_KERNELS

namespace function
{
ULNA_INLINE Vec Total(Vec a, Vec b) { return a + b; }
ULNA_INLINE Vec Difference(Vec a, Vec b) { return a - b; }
ULNA_INLINE Vec Product(Vec a, Vec b) { return a * b; }
} // namespace function

/// Stores function(a, b) for each vector of the rows.
template <bool ScalarA, bool ScalarB, typename Function>
ULNA_INLINE void MapRows(const RowBlock& block, const Function& function)
{
    for (Size r = 0; r < block.rows; ++r)
    {
        const Real* a = block.a + r * block.aStride;
        const Real* b = block.b + r * block.bStride;
        Real* output = block.output + r * block.outputStride;
        const Vec scalar = Splat(ScalarA ? *a : *b);
        Size i = 0;
        for (; i + Lanes <= block.length; i += Lanes)
            Store(output + i, function(ScalarA ? scalar : Load(a + i), ScalarB ? scalar : Load(b + i)));
        if (const Size rest = block.length - i; rest > 0)
            StorePart(output + i,
                      function(ScalarA ? scalar : LoadPart(a + i, rest), ScalarB ? scalar : LoadPart(b + i, rest)),
                      rest);
    }
}

template <auto Function>
void Unary(const RowBlock& block)
{
    const Real unused = {};
    const RowBlock rows = {block.rows, block.length, block.output, block.outputStride, block.a, block.aStride, &unused};
    const Vec alpha = Splat(block.alpha);
    const Vec beta = Splat(block.beta);
    MapRows<false, true>(rows, [&](Vec x, Vec /*unused*/) __attribute__((always_inline)) {
        if constexpr (requires { Function(x); })
            return Function(x);
        else
            return Function(x, alpha, beta);
    });
}

template <auto Function, bool ScalarA, bool ScalarB>
ULNA_INLINE void BinaryRows(const RowBlock& block)
{
    const Vec low = Splat(block.alpha);
    const Vec high = Splat(block.beta);
    MapRows<ScalarA, ScalarB>(block, [&](Vec a, Vec b)
                                         __attribute__((always_inline)) { return ClampTo(Function(a, b), low, high); });
}

/// Both inputs can be scalars only if the row has one element, and then any of the three forms serves.
template <auto Function>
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
