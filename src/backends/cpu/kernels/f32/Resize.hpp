// One output row of a float resize, with vectors across the channels:
//
//     nearest:  y[x][c] = top[low(x)][c]
//     linear:   y[x][c] = mix(mix(top[low], top[high], w(x)), mix(bottom[low], bottom[high], w(x)), rowWeight)
//
// The workload computes low, high and w for each column once. A vector needs four inputs and four weights in registers.
#pragma once

#include "backends/cpu/kernels/Math.hpp"

ULNA_BEGIN_KERNELS

/// A neighbour with no weight is left out, so that an infinity in it does not become a NaN. Equal neighbours give
/// their own value, which the two rounded products need not add up to.
ULNA_INLINE Vec Mix(Vec low, Vec high, float weight)
{
    return weight == 0 ? low : IfEqual(low, high, low, Fma(high, Splat(weight), low * Splat(1 - weight)));
}

template <bool Linear>
void Resize(const ResizeRow& argument)
{
    const ResizeRow row = argument;
    for (Size x = 0; x < row.outputWidth; ++x)
    {
        const ResizeTap tap = row.taps[x];
        for (Size next = 0; next < row.channels; next += Lanes)
        {
            const Size c = VectorStart(next, row.channels);
            Vec value = LoadUpTo(row.top + tap.low + c, row.channels);
            if constexpr (Linear)
            {
                const Vec top = Mix(value, LoadUpTo(row.top + tap.high + c, row.channels), tap.weight);
                const Vec bottom = Mix(LoadUpTo(row.bottom + tap.low + c, row.channels),
                                       LoadUpTo(row.bottom + tap.high + c, row.channels), tap.weight);
                value = Mix(top, bottom, row.weight);
            }
            StoreUpTo(row.output + x * row.outputStride + c, value, row.channels);
        }
    }
}

ULNA_END_KERNELS
