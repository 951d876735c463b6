// One output row of a float resize, with vectors across the channels:
//
//     nearest:  y[x][c] = top[low(x)][c]
//     linear:   y[x][c] = mix(mix(top[low], bottom[low], rowWeight), mix(top[high], bottom[high], rowWeight), w(x))
//
// The workload computes low, high and w for each column once. Neighbouring outputs that lie between the same two input
// columns share the two inner mixes, which stay in registers.
#pragma once

#include "backends/cpu/kernels/Math.hpp"

ULNA_BEGIN_KERNELS

/// A neighbour with no weight is left out, so that an infinity in it does not become a NaN. Equal neighbours give
/// their own value, which the two rounded products need not add up to.
ULNA_INLINE Vec Mix(Vec low, Vec high, float weight)
{
    return weight == 0 ? low : IfEqual(low, high, low, Fma(high, Splat(weight), low * Splat(1 - weight)));
}

/// The pixels [first, last), as if they had so many channels. For pixels of one vector, looking for neighbours that
/// could share their mixes takes longer than the mixes.
template <bool Linear, bool Shares = Linear>
ULNA_INLINE void ResizePixels(const ResizeRow& row, Size first, Size last, Size channels)
{
    for (Size end = 0; first < last; first = end)
    {
        const ResizeTap tap = row.taps[first];
        for (end = first + 1; Shares && end < last && row.taps[end].low == tap.low && row.taps[end].high == tap.high;)
            ++end;
        for (Size next = 0; next < channels; next += Lanes)
        {
            const Size c = VectorStart(next, channels);
            const auto column = [&](Size offset) __attribute__((always_inline)) {
                const Vec top = LoadUpTo(row.top + offset + c, channels);
                return Linear ? Mix(top, LoadUpTo(row.bottom + offset + c, channels), row.weight) : top;
            };
            const Vec low = column(tap.low);
            const Vec high = Linear ? column(tap.high) : low;
            for (Size x = first; x < end; ++x)
                StoreUpTo(row.output + x * row.outputStride + c, Linear ? Mix(low, high, row.taps[x].weight) : low,
                          channels);
        }
    }
}

template <bool Linear>
void Resize(const ResizeRow& argument)
{
    const ResizeRow row = argument;
    // Few channels take whole vectors too, which run on into the next pixels, until those would leave either row.
    Size whole = 0;
    if (row.channels < Lanes && row.outputStride == row.channels)
    {
        const Size limit = row.taps[row.outputWidth - 1].high + row.channels - Lanes;
        for (whole = Most(row.outputWidth - Lanes, 0); whole > 0 && row.taps[whole - 1].high > limit;)
            --whole;
        ResizePixels<Linear, false>(row, 0, whole, Lanes);
    }
    ResizePixels<Linear>(row, whole, row.outputWidth, row.channels);
}

ULNA_END_KERNELS
