// Loops that are bound by one resource alone, to measure the machine's peak rates.
#pragma once

#include "backends/cpu/kernels/Math.hpp"

ULNA_BEGIN_KERNELS

/// Runs accumulator[i] = step(accumulator[i], round, i) on independent accumulators, and stores their sum in `sink` so
/// that the compiler keeps the work.
template <Size Count, typename Step>
ULNA_INLINE void Probe(Size rounds, float* sink, const Step& step)
{
    Vec accumulators[Count];
    ULNA_UNROLL
    for (Size i = 0; i < Count; ++i)
        accumulators[i] = Splat(static_cast<float>(i));
    for (Size round = 0; round < rounds; ++round)
    {
        ULNA_UNROLL
        for (Size i = 0; i < Count; ++i)
            accumulators[i] = step(accumulators[i], round, i);
    }
    ULNA_UNROLL
    for (Size i = 0; i < Count; ++i)
        Store(sink, Load(sink) + accumulators[i]);
}

inline Size ProbeArithmetic(Size rounds, float* sink)
{
    constexpr Size count = Registers - 4; // Enough to hide the latency of every multiply-add unit.
    Probe<count>(rounds, sink, [factor = Load(sink)](Vec x, Size, Size) { return Fma(x, factor, factor); });
    return rounds * count * Lanes;
}

inline void ProbeReading(const float* from, Size count, float* sink)
{
    Probe<8>(count / (8 * Lanes), sink,
             [from](Vec x, Size round, Size i) { return x + Load(from + (8 * round + i) * Lanes); });
}

ULNA_END_KERNELS
