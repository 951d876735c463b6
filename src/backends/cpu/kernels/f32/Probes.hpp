// Loops that are bound by one resource alone, to measure what the machine can do.
#pragma once

#include "backends/cpu/kernels/f32/Gemm.hpp"

ULNA_BEGIN_KERNELS

/// Enough independent fused ops to hide the latency of every multiply-add unit.
constexpr Size ProbeChains = Registers - 4;

inline Size ProbeArithmetic(Size rounds, float* sink)
{
    Vec ops[ProbeChains];
    ULNA_UNROLL
    for (Size i = 0; i < ProbeChains; ++i)
        ops[i] = Splat(static_cast<float>(i));
    const Vec factor = Load(sink);
    for (Size round = 0; round < rounds; ++round)
    {
        ULNA_UNROLL
        for (Size i = 0; i < ProbeChains; ++i)
            ops[i] = Fma(ops[i], factor, factor);
    }
    Vec total = factor;
    ULNA_UNROLL
    for (Size i = 0; i < ProbeChains; ++i)
        total = Fma(ops[i], factor, total);
    Store(sink, total);
    return rounds * ProbeChains * Lanes;
}

inline void ProbeReading(const float* from, Size count, float* sink)
{
    constexpr Size vectors = 8;
    Vec sums[vectors];
    ULNA_UNROLL
    for (Size i = 0; i < vectors; ++i)
        sums[i] = Splat(0);
    for (Size at = 0; at + vectors * Lanes <= count; at += vectors * Lanes)
    {
        ULNA_UNROLL
        for (Size i = 0; i < vectors; ++i)
            sums[i] = sums[i] + Load(from + at + i * Lanes);
    }
    Vec total = Splat(0);
    ULNA_UNROLL
    for (Size i = 0; i < vectors; ++i)
        total = total + sums[i];
    Store(sink, total);
}

ULNA_END_KERNELS
