// Weighted sums of picked rows, as interpolation takes them, with vectors across the channels:
//
//     y[point][c] = sum over the terms t of weight[point][t] * table[pick[point][t]][c]
//
// There are up to 4 accumulators, 1 weight and 1 input.
#pragma once

#include "backends/cpu/kernels/float/Lanes.hpp"

ULNA_BEGIN_KERNELS

/// `Vectors` vectors of one point's channels from `c` on, each of `count` lanes.
template <Size Vectors>
ULNA_INLINE void SumPickedVectors(const WeightedPicks& run, Size point, Size c, Size count)
{
    static constexpr float zeros[Vectors * Lanes] = {};
    Vec sums[Vectors];
    ULNA_UNROLL
    for (Size v = 0; v < Vectors; ++v)
        sums[v] = Splat(0);
    for (Size t = 0; t < run.termCount; ++t)
    {
        const Size index = run.terms[t] + point * run.pointStep;
        const Size pick = run.picks[index];
        const float* row = pick < 0 ? zeros : run.table + pick + c;
        const Vec weight = Splat(run.weights[index]);
        ULNA_UNROLL
        for (Size v = 0; v < Vectors; ++v)
            sums[v] = Fma(LoadUpTo(row + v * Lanes, count), weight, sums[v]);
    }
    ULNA_UNROLL
    for (Size v = 0; v < Vectors; ++v)
        StoreUpTo(run.output + point * run.outputStride + c + v * Lanes, sums[v], count);
}

inline void SumPicks(const WeightedPicks& argument)
{
    const WeightedPicks run = argument;
    for (Size point = 0; point < run.points; ++point)
    {
        Size c = 0;
        for (; c + 4 * Lanes <= run.channels; c += 4 * Lanes)
            SumPickedVectors<4>(run, point, c, Lanes);
        for (; c < run.channels; c += Lanes)
            SumPickedVectors<1>(run, point, VectorStart(c, run.channels), run.channels);
    }
}

ULNA_END_KERNELS
