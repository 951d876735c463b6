// Sums, maxima and minima across channels, where each lane is one result:
//
//     y[c] = reduce over (row, column) of x[row][column][c]
//
// There are 8 registers of accumulators: 8 vectors of maxima, or 4 of sums in a DoubleSum. A NaN reaches the result.
#pragma once

#include "backends/cpu/kernels/float/DoubleSum.hpp"

ULNA_BEGIN_KERNELS

template <Reduction R>
constexpr float Identity = R == Reduction::Sum   ? 0
                           : R == Reduction::Max ? -Infinity
                                                 : Infinity;

template <Reduction R>
ULNA_INLINE Vec Merge(Vec total, Vec x)
{
    return R == Reduction::Sum ? total + x : R == Reduction::Max ? Larger(total, x) : Smaller(total, x);
}

/// One vector of a reduction in progress.
template <Reduction R, bool InDouble>
struct Accumulator
{
    Vec total;

    // GCC does not compile an implicit or inherited constructor for the level's instruction set.
    ULNA_INLINE Accumulator() : total(Splat(Identity<R>)) {}
    ULNA_INLINE void Add(Vec x) { total = Merge<R>(total, x); }
};

template <>
struct Accumulator<Reduction::Sum, true> : DoubleSum
{
    ULNA_INLINE Accumulator() : DoubleSum() {}
};

/// `Vectors` vectors of channels from `c` on, each of `count` lanes.
template <Reduction R, bool InDouble, bool IsWindow, Size Vectors>
ULNA_INLINE void ReduceVectors(const PixelGrid& grid, Size c, Size count)
{
    Accumulator<R, InDouble> totals[Vectors];
    ULNA_UNROLL
    for (Size v = 0; v < Vectors; ++v)
    {
        if constexpr (InDouble && !IsWindow)
        {
            if (grid.resume)
                totals[v].Restore(grid.carried + c + v * Lanes);
        }
        else if constexpr (!IsWindow)
            totals[v].total = grid.resume ? LoadUpTo(grid.output + c + v * Lanes, count) : totals[v].total;
    }
    for (Size y = 0; y < grid.rows; ++y)
    {
        const Real* pixel =
            grid.input + (y * grid.rowStride - (IsWindow && y >= grid.wrapRow ? grid.wrapOffset : 0)) + c;
        for (Size left = grid.columns; left > 0; --left, pixel += grid.columnStride)
        {
            ULNA_UNROLL
            for (Size v = 0; v < Vectors; ++v)
            {
                // Short pieces of pixels that lie far apart defeat the hardware prefetcher.
                if constexpr (InDouble && !IsWindow && Vectors > 2)
                    PrefetchToL2(reinterpret_cast<std::size_t>(pixel), 16 * grid.columnStride + v * Lanes);
                totals[v].Add(LoadUpTo(pixel + v * Lanes, count));
            }
        }
    }
    ULNA_UNROLL
    for (Size v = 0; v < Vectors; ++v)
    {
        Real* output = grid.output + c + v * Lanes;
        if constexpr (InDouble && !IsWindow)
        {
            if (grid.carried)
                totals[v].Save(grid.carried + c + v * Lanes);
        }
        if constexpr (InDouble)
            StoreUpTo(output, totals[v].Round(1 / grid.divisor), count);
        else if constexpr (R == Reduction::Sum)
            StoreUpTo(output, totals[v].total / Splat(static_cast<float>(grid.divisor)), count);
        else
            StoreUpTo(output, totals[v].total, count);
    }
}

/// A pooling window may wrap around a line buffer, and its last vector steps back over the one before. Other grids may
/// resume, so their last vector is partial: an overlap would add the shared lanes twice.
template <Reduction R, bool InDouble, bool IsWindow>
ULNA_INLINE void ReduceGrid(const PixelGrid grid)
{
    constexpr Size most = InDouble ? 4 : 8; // An accumulator of doubles takes two registers.
    Size c = 0;
    for (; c + most * Lanes <= grid.channels; c += most * Lanes)
        ReduceVectors<R, InDouble, IsWindow, most>(grid, c, Lanes);
    for (; IsWindow && !InDouble && c + 4 * Lanes <= grid.channels; c += 4 * Lanes)
        ReduceVectors<R, InDouble, IsWindow, 4>(grid, c, Lanes);
    for (; c + 2 * Lanes <= grid.channels; c += 2 * Lanes)
        ReduceVectors<R, InDouble, IsWindow, 2>(grid, c, Lanes);
    for (; c < grid.channels; c += Lanes)
        ReduceVectors<R, InDouble, IsWindow, 1>(grid, IsWindow ? VectorStart(c, grid.channels) : c,
                                                grid.channels - (IsWindow ? 0 : c));
}

ULNA_END_KERNELS
