#pragma once

#include "backends/cpu/kernels/Depthwise.hpp"
#include "backends/cpu/kernels/Reduce.hpp"

ULNA_BEGIN_KERNELS

template <Reduction R, Size Vectors>
ULNA_INLINE void PoolVectors(const WindowRow& row, const TapRange& taps, Vec scale, float* output, Size c, Size count)
{
    Vec totals[Vectors];
    ULNA_UNROLL
    for (Size v = 0; v < Vectors; ++v)
        totals[v] = Splat(Identity<R>);
    for (Size y = 0; y < row.rows; ++y)
    {
        const float* line = RowOf(row, y) + c;
        for (Size tap = taps.begin; tap < taps.end; ++tap)
        {
            const float* pixel = line + (taps.first + tap * row.dilation) * row.pixelStride;
            ULNA_UNROLL
            for (Size v = 0; v < Vectors; ++v)
                totals[v] = Merge<R>(totals[v], LoadUpTo(pixel + v * Lanes, count));
        }
    }
    ULNA_UNROLL
    for (Size v = 0; v < Vectors; ++v)
        StoreUpTo(output + c + v * Lanes, R == Reduction::Sum ? totals[v] * scale : totals[v], count);
}

template <Reduction R>
void Pool(const WindowRow& argument)
{
    const WindowRow row = argument; // A copy, since the compiler must take it that each store changes the argument.
    for (Size x = 0; x < row.outputWidth; ++x)
    {
        const TapRange taps = TapsAt(row, x);
        const Vec scale = Splat(1 / static_cast<float>(Most(row.rows * (taps.end - taps.begin), 1)));
        float* output = row.output + x * row.outputStride;
        Size c = 0;
        for (; c + 8 * Lanes <= row.channels; c += 8 * Lanes)
            PoolVectors<R, 8>(row, taps, scale, output, c, Lanes);
        for (; c + 2 * Lanes <= row.channels; c += 2 * Lanes)
            PoolVectors<R, 2>(row, taps, scale, output, c, Lanes);
        for (; c < row.channels; c += Lanes)
            PoolVectors<R, 1>(row, taps, scale, output, VectorStart(c, row.channels), row.channels);
    }
}

ULNA_END_KERNELS
