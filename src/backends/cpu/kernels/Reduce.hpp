#pragma once

#include "backends/cpu/kernels/Math.hpp"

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

template <Reduction R, Size Vectors>
ULNA_INLINE void ReduceVectors(const PixelGrid& grid, Size c, Size count)
{
    Vec totals[Vectors];
    ULNA_UNROLL
    for (Size v = 0; v < Vectors; ++v)
        totals[v] = grid.resume ? LoadUpTo(grid.output + c + v * Lanes, count) : Splat(Identity<R>);
    for (Size y = 0; y < grid.rows; ++y)
    {
        for (Size x = 0; x < grid.columns; ++x)
        {
            const float* pixel = grid.input + y * grid.rowStride + x * grid.columnStride + c;
            ULNA_UNROLL
            for (Size v = 0; v < Vectors; ++v)
                totals[v] = Merge<R>(totals[v], LoadUpTo(pixel + v * Lanes, count));
        }
    }
    ULNA_UNROLL
    for (Size v = 0; v < Vectors; ++v)
        StoreUpTo(grid.output + c + v * Lanes, R == Reduction::Sum ? totals[v] * Splat(grid.scale) : totals[v], count);
}

template <Reduction R>
ULNA_INLINE void ReduceGrid(const PixelGrid& grid)
{
    Size c = 0;
    for (; c + 8 * Lanes <= grid.channels; c += 8 * Lanes)
        ReduceVectors<R, 8>(grid, c, Lanes);
    for (; c + 2 * Lanes <= grid.channels; c += 2 * Lanes)
        ReduceVectors<R, 2>(grid, c, Lanes);
    for (; c < grid.channels; c += Lanes)
        ReduceVectors<R, 1>(grid, c, grid.channels - c);
}

template <Reduction R>
void ReducePixels(const PixelGrid& grid)
{
    const PixelGrid local = grid;
    ReduceGrid<R>(local);
}

template <Reduction R>
ULNA_INLINE float MergeEach(float start, const float* items, Size count)
{
    for (Size i = 0; i < count; ++i)
    {
        const float x = items[i];
        if constexpr (R == Reduction::Sum)
            start += x;
        else if (__builtin_isnan(x) || (R == Reduction::Max ? x > start : x < start))
            start = x;
    }
    return start;
}

template <Reduction R>
float ReduceRow(const float* row, Size length, float start)
{
    if (length < Lanes)
        return MergeEach<R>(start, row, length);
    Vec totals[4] = {Splat(Identity<R>), Splat(Identity<R>), Splat(Identity<R>), Splat(Identity<R>)};
    Size i = 0;
    for (; i + 4 * Lanes <= length; i += 4 * Lanes)
    {
        ULNA_UNROLL
        for (Size v = 0; v < 4; ++v)
            totals[v] = Merge<R>(totals[v], Load(row + i + v * Lanes));
    }
    for (; i + Lanes <= length; i += Lanes)
        totals[0] = Merge<R>(totals[0], Load(row + i));
    const Vec total = Merge<R>(Merge<R>(totals[0], totals[1]), Merge<R>(totals[2], totals[3]));
    if constexpr (R == Reduction::Sum)
        return start + FirstLane(SumOfLanes(i < length ? total + LoadPart(row + i, length - i) : total));
    float lanes[Lanes];
    Store(lanes, Merge<R>(total, Load(row + length - Lanes)));
    return MergeEach<R>(start, lanes, Lanes);
}

template <Reduction R>
void ReduceRows(const RowBlock& argument)
{
    const RowBlock block = argument;
    for (Size r = 0; r < block.rows; ++r)
    {
        const float* row = block.a + r * block.aStride;
        const float total = block.length < Lanes ? MergeEach<R>(Identity<R>, row, block.length)
                                                 : ReduceRow<R>(row, block.length, Identity<R>);
        block.output[r * block.outputStride] = total * block.alpha;
    }
}

/// The index of the first element that equals `peak`, or is NaN if that is. There must be one.
ULNA_INLINE int FindPeak(const float* line, Size step, float peak)
{
    int index = 0;
    while (line[index * step] != peak && !__builtin_isnan(line[index * step]))
        ++index;
    return index;
}

/// One vector of lines that lie side by side.
template <Reduction R>
ULNA_INLINE void FindPeaksAcross(const PeakSearch& search, Size first, Size count)
{
    const float* input = search.input + first * search.lineStride;
    Vec best = Splat(Identity<R>);
    Vec where = Splat(0);
    Vec here = Splat(0);
    for (Size i = 0; i < search.length; ++i, here = here + Splat(1))
    {
        const Vec x = LoadUpTo(input + i * search.step, count);
        where = R == Reduction::Max ? IfLess(best, x, here, where) : IfLess(x, best, here, where);
        best = Merge<R>(best, x);
    }
    float peaks[Lanes];
    float indices[Lanes];
    Store(peaks, best);
    Store(indices, where);
    for (Size k = 0; k < count; ++k)
        search.indices[first + k] =
            __builtin_isnan(peaks[k]) ? FindPeak(input + k, search.step, peaks[k]) : static_cast<int>(indices[k]);
}

template <Reduction R>
void FindPeaks(const PeakSearch& argument)
{
    const PeakSearch search = argument;
    const bool across = search.lineStride == 1;
    for (Size k = 0; k < search.lines; k += across ? Lanes : 1)
    {
        const float* line = search.input + k * search.lineStride;
        if (across || search.step != 1)
            FindPeaksAcross<R>(search, k, across ? Least(search.lines - k, Lanes) : 1);
        else
            search.indices[k] = FindPeak(line, 1, ReduceRow<R>(line, search.length, Identity<R>));
    }
}

ULNA_END_KERNELS
