// The kernels of PlaneRun, whose vectors lie along the width, and so are full however few the channels are. A
// convolution here is a GEMM with the roles exchanged: each weight is broadcast, and pixels are loaded at any
// alignment.
//
//     filters    1       2       3 or 4     8
//     vectors    8       4       4 (or 2)   2 (or none)      in brackets, with 16 registers
//
// A tile takes filters x vectors accumulators, one register for each vector of pixels, and 1 broadcast. The last tile
// of a run steps back over the one before.
#pragma once

#include "backends/cpu/kernels/f32/Reduce.hpp"
#include "backends/cpu/kernels/float/Depthwise.hpp"

ULNA_BEGIN_KERNELS

/// Calls tile.operator()<vectors>(x) on tiles that cover the run.
template <Size Vectors, typename Tile>
ULNA_INLINE void ForEachPlaneTile(Size pixels, const Tile& tile)
{
    Size x = 0;
    for (; pixels >= Vectors * Lanes && pixels - x > Vectors * Lanes / 4; x += Vectors * Lanes)
        tile.template operator()<Vectors>(Least(x, pixels - Vectors * Lanes));
    for (; x < pixels; x += Lanes)
        tile.template operator()<1>(Least(x, pixels - Lanes));
}

template <Size Filters, Size Vectors>
void ConvolveFilters(const PlaneRun& argument, Size first)
{
    const PlaneRun run = argument;
    ForEachPlaneTile<Vectors>(run.pixels, [&]<Size Count>(Size x) __attribute__((always_inline)) {
        Vec sums[Filters * Count];
        ULNA_UNROLL
        for (Size i = 0; i < Filters * Count; ++i)
            sums[i] = Filters == 1 && run.earlierSums ? Load(run.earlierSums + x + i * Lanes)
                                                      : Splat(run.bias ? run.bias[first + i / Count] : 0);
        const float* weights = run.weights + first;
        const float* input = run.input + x;
        for (Size k = 0; k < run.depth; ++k, weights += run.filters)
        {
            Vec pixels[Count];
            ULNA_UNROLL
            for (Size v = 0; v < Count; ++v)
                pixels[v] = Load(input + run.offsets[k] + v * Lanes);
            ULNA_UNROLL
            for (Size n = 0; n < Filters; ++n)
            {
                const Vec weight = Splat(weights[n]);
                ULNA_UNROLL
                for (Size v = 0; v < Count; ++v)
                    AddProduct(sums[n * Count + v], pixels[v], weight);
            }
        }
        Finish(sums, run.epilogue);
        float* output = run.output + first * run.outputStride + x;
        ULNA_UNROLL
        for (Size n = 0; n < Filters; ++n, output += run.outputStride)
        {
            ULNA_UNROLL
            for (Size v = 0; v < Count; ++v)
                Store(output + v * Lanes, sums[n * Count + v]);
        }
    });
}

inline void ConvolvePlanes(const PlaneRun& run)
{
    constexpr Size vectors = Registers == 32 ? 4 : 2;
    Size done = 0;
    if constexpr (Registers == 32)
    {
        for (; run.filters - done >= 8; done += 8)
            ConvolveFilters<8, 2>(run, done);
    }
    for (; run.filters - done >= 4; done += 4)
        ConvolveFilters<4, vectors>(run, done);
    if (run.filters - done == 3)
        ConvolveFilters<3, vectors>(run, done);
    else if (run.filters - done == 2)
        ConvolveFilters<2, 4>(run, done);
    else if (run.filters - done == 1)
        ConvolveFilters<1, Registers == 32 ? 8 : 6>(run, done);
}

template <Reduction R>
void PoolPlanes(const PlaneRun& argument)
{
    const PlaneRun run = argument;
    ForEachPlaneTile<6>(run.pixels, [&]<Size Count>(Size x) __attribute__((always_inline)) {
        Accumulator<R, false> totals[Count];
        ULNA_UNROLL
        for (Size v = 0; v < Count; ++v)
            totals[v].total = Load(run.input + run.offsets[0] + x + v * Lanes);
        for (Size k = 1; k < run.depth; ++k)
        {
            ULNA_UNROLL
            for (Size v = 0; v < Count; ++v)
                totals[v].Add(Load(run.input + run.offsets[k] + x + v * Lanes));
        }
        ULNA_UNROLL
        for (Size v = 0; v < Count; ++v)
            Store(run.output + x + v * Lanes, R == Reduction::Sum && run.divisors
                                                  ? totals[v].total / Load(run.divisors + x + v * Lanes)
                                                  : totals[v].total);
    });
}

/// `Count` vectors of a row's windows from `x` on, which lie inside the image. At a stride of 2, it pools at every
/// pixel and then drops half of the results, which takes one shuffle for each vector and not one for each tap.
template <Reduction R, Size Stride, Size Count>
ULNA_INLINE void PoolVectorsOfRow(const WindowRow& row, Size x, Vec divisor)
{
    Accumulator<R, false> totals[Count * Stride];
    for (Size y = 0; y < row.rows; ++y)
    {
        const float* pixels = row.input + (y * row.rowStride + x * Stride - row.padLeft);
        for (Size tap = 0; tap < row.width; ++tap, pixels += row.dilation)
        {
            ULNA_UNROLL
            for (Size v = 0; v < Count * Stride; ++v)
                totals[v].Add(Load(pixels + v * Lanes - v % Stride));
        }
    }
    ULNA_UNROLL
    for (Size v = 0; v < Count; ++v)
    {
        const Vec first = totals[v * Stride].total;
        const Vec total = Stride == 1 ? first : EveryOther(first, totals[v * Stride + Stride - 1].total);
        Store(row.output + x + v * Lanes, R == Reduction::Sum ? total / divisor : total);
    }
}

/// A window that reaches into the padding.
template <Reduction R>
ULNA_INLINE float PoolAtEdge(const WindowRow& row, Size x)
{
    const TapRange taps = TapsAt(row, x);
    Accumulator<R, false> window;
    for (Size y = 0; y < row.rows; ++y)
    {
        for (Size tap = taps.begin; tap < taps.end; ++tap)
            window.Add(Splat(row.input[y * row.rowStride + taps.first + tap * row.dilation]));
    }
    const auto count = static_cast<float>(Most(row.rows * (taps.end - taps.begin), 1));
    return R == Reduction::Sum ? FirstLane(window.total) / count : FirstLane(window.total);
}

template <Reduction R>
void PoolPlaneRows(const PlaneWindows& argument)
{
    const PlaneWindows run = argument;
    WindowRow row = run.first;
    const Vec divisor = Splat(static_cast<float>(Most(row.rows * row.width, 1)));
    for (Size y = 0; y < run.outputRows; ++y)
    {
        row.input = run.first.input + y * run.inputStep;
        row.output = run.first.output + y * run.outputStep;
        ForEachPlaneTile<2>(run.end - run.begin, [&]<Size Count>(Size x) __attribute__((always_inline)) {
            row.stride == 1 ? PoolVectorsOfRow<R, 1, Count>(row, run.begin + x, divisor)
                            : PoolVectorsOfRow<R, 2, Count>(row, run.begin + x, divisor);
        });
        for (Size x = 0; x < run.begin; ++x)
            row.output[x] = PoolAtEdge<R>(row, x);
        for (Size x = run.end; x < row.outputWidth; ++x)
            row.output[x] = PoolAtEdge<R>(row, x);
    }
}

ULNA_END_KERNELS
