#pragma once

#include "backends/cpu/kernels/f32/Depthwise.hpp"
#include "backends/cpu/kernels/f32/Reduce.hpp"

ULNA_BEGIN_KERNELS

/// An average of up to so many taps is summed in float32, and a larger one in double.
constexpr Size FewTaps = 16;

template <Reduction R, bool InDouble, Size Vectors>
ULNA_INLINE void PoolVectors(const WindowRow& row, const TapRange& taps, double divisor, float* output, Size c,
                             Size count)
{
    Accumulator<R, InDouble> totals[Vectors];
    for (Size y = 0; y < row.rows; ++y)
    {
        const float* line = RowOf(row, y) + c;
        for (Size tap = taps.begin; tap < taps.end; ++tap)
        {
            const float* pixel = line + (taps.first + tap * row.dilation) * row.pixelStride;
            ULNA_UNROLL
            for (Size v = 0; v < Vectors; ++v)
                totals[v].Add(LoadUpTo(pixel + v * Lanes, count));
        }
    }
    ULNA_UNROLL
    for (Size v = 0; v < Vectors; ++v)
    {
        if constexpr (InDouble)
            StoreUpTo(output + c + v * Lanes, totals[v].Round(1 / divisor), count);
        else if constexpr (R == Reduction::Sum)
            StoreUpTo(output + c + v * Lanes, totals[v].total / Splat(static_cast<float>(divisor)), count);
        else
            StoreUpTo(output + c + v * Lanes, totals[v].total, count);
    }
}

/// The commonest pool has so few taps that the general loops would cost more than its loads. This takes the 2 x 2
/// windows at the start of the row that lie inside the image, and returns how many those are.
inline Size MaxPoolTwoByTwo(const WindowRow& argument)
{
    const WindowRow row = argument;
    if (row.rows != 2 || row.width != 2 || row.padLeft != 0 || row.channels < Lanes)
        return 0;
    const float* top = RowOf(row, 0);
    const float* bottom = RowOf(row, 1);
    Size x = 0;
    for (; x < row.outputWidth && x * row.stride + row.dilation < row.inputWidth; ++x)
    {
        const Size left = x * row.stride * row.pixelStride;
        const Size right = left + row.dilation * row.pixelStride;
        for (Size next = 0; next < row.channels; next += Lanes)
        {
            const Size c = Least(next, row.channels - Lanes);
            const Vec upper = Merge<Reduction::Max>(Load(top + left + c), Load(top + right + c));
            const Vec lower = Merge<Reduction::Max>(Load(bottom + left + c), Load(bottom + right + c));
            Store(row.output + x * row.outputStride + c, Merge<Reduction::Max>(upper, lower));
        }
    }
    return x;
}

template <Reduction R, bool InDouble = false>
void Pool(const WindowRow& argument)
{
    if constexpr (R == Reduction::Sum && !InDouble)
    {
        if (argument.rows * argument.width > FewTaps)
            return Pool<R, true>(argument);
    }
    constexpr Size most = InDouble ? 4 : 8;
    const WindowRow row = argument; // A copy, since the compiler must take it that each store changes the argument.
    for (Size x = R == Reduction::Max ? MaxPoolTwoByTwo(row) : 0; x < row.outputWidth; ++x)
    {
        const TapRange taps = TapsAt(row, x);
        const auto divisor = static_cast<double>(Most(row.rows * (taps.end - taps.begin), 1));
        float* output = row.output + x * row.outputStride;
        Size c = 0;
        for (; c + most * Lanes <= row.channels; c += most * Lanes)
            PoolVectors<R, InDouble, most>(row, taps, divisor, output, c, Lanes);
        for (; c + 2 * Lanes <= row.channels; c += 2 * Lanes)
            PoolVectors<R, InDouble, 2>(row, taps, divisor, output, c, Lanes);
        for (; c < row.channels; c += Lanes)
            PoolVectors<R, InDouble, 1>(row, taps, divisor, output, VectorStart(c, row.channels), row.channels);
    }
}

ULNA_END_KERNELS
