// Sums, maxima and minima of floats, and the index of an extreme. There are two shapes:
//
//     across channels:  y[c] = reduce over (row, column) of x[row][column][c]     each lane is one result
//     along a row:      y    = reduce over i of x[i]                              the lanes are merged at the end
//
// A sum is kept in double, which takes two registers for each vector of floats. Across channels there are 8 registers
// of accumulators: 8 vectors of maxima or 4 of sums. Along a row there are 4, so that no addition waits for the one
// before. A NaN reaches the result.
#pragma once

#include "backends/cpu/kernels/Math.hpp"
#include "backends/cpu/kernels/f32/DoubleSum.hpp"
#include "backends/cpu/kernels/f32/Transpose.hpp"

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
    ULNA_INLINE explicit Accumulator(const double* from) : DoubleSum(from) {}
};

/// `Vectors` vectors of channels from `c` on, each of `count` lanes.
template <Reduction R, bool InDouble, bool IsWindow, Size Vectors>
ULNA_INLINE void ReduceVectors(const PixelGrid& grid, Size c, Size count)
{
    Accumulator<R, InDouble> totals[Vectors];
    ULNA_UNROLL
    for (Size v = 0; v < Vectors; ++v)
    {
        if constexpr (InDouble)
            totals[v] = grid.resume ? Accumulator<R, true>(grid.carried + c + v * Lanes) : totals[v];
        else if (grid.resume)
            totals[v].total = LoadUpTo(grid.output + c + v * Lanes, count);
    }
    for (Size y = 0; y < grid.rows; ++y)
    {
        const float* pixel =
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
        float* output = grid.output + c + v * Lanes;
        if constexpr (InDouble)
        {
            if (grid.carried)
                totals[v].Save(grid.carried + c + v * Lanes);
            StoreUpTo(output, totals[v].Round(1 / grid.divisor), count);
        }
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
    for (; c + 2 * Lanes <= grid.channels; c += 2 * Lanes)
        ReduceVectors<R, InDouble, IsWindow, 2>(grid, c, Lanes);
    for (; c < grid.channels; c += Lanes)
        ReduceVectors<R, InDouble, IsWindow, 1>(grid, IsWindow ? VectorStart(c, grid.channels) : c,
                                                grid.channels - (IsWindow ? 0 : c));
}

template <Reduction R>
void ReducePixels(const PixelGrid& grid)
{
    ReduceGrid<R, R == Reduction::Sum, false>(grid);
}

template <Reduction R>
ULNA_INLINE double MergeEach(double start, const float* items, Size count)
{
    for (Size i = 0; i < count; ++i)
    {
        const double x = items[i];
        if constexpr (R == Reduction::Sum)
            start += x;
        else if (__builtin_isnan(x) || (R == Reduction::Max ? x > start : x < start))
            start = x;
    }
    return start;
}

template <Reduction R>
double ReduceRow(const float* row, Size length, double start)
{
    if (length < Lanes)
        return MergeEach<R>(start, row, length);
    constexpr Size together = R == Reduction::Sum ? 2 : 4;
    Accumulator<R, R == Reduction::Sum> totals[together];
    Size i = 0;
    for (; i + together * Lanes <= length; i += together * Lanes)
    {
        ULNA_UNROLL
        for (Size v = 0; v < together; ++v)
            totals[v].Add(Load(row + i + v * Lanes));
    }
    for (; i + Lanes <= length; i += Lanes)
        totals[0].Add(Load(row + i));
    if constexpr (R == Reduction::Sum)
    {
        if (i < length)
            totals[1].Add(LoadPart(row + i, length - i));
        return start + (totals[0].AddLanes() + totals[1].AddLanes());
    }
    else
    {
        const Vec total =
            Merge<R>(Merge<R>(totals[0].total, totals[1].total), Merge<R>(totals[2].total, totals[3].total));
        const Vec sign = Splat(R == Reduction::Max ? 1 : -1);
        const Vec all = Merge<R>(total, Load(row + length - Lanes)) * sign;
        const bool hasNaN = AnyLess(Splat(0), IfEqual(all, all, Splat(0), Splat(1)));
        const float extreme = hasNaN ? __builtin_nanf("") : FirstLane(MaxOfLanes(all) * sign);
        return MergeEach<R>(start, &extreme, 1);
    }
}

template <Reduction R, bool IsMean = false>
void ReduceRows(const RowBlock& argument)
{
    const RowBlock block = argument;
    const double scale = IsMean ? 1 / static_cast<double>(block.length) : 1;
    for (Size r = 0; r < block.rows; ++r)
    {
        const float* row = block.a + r * block.aStride;
        const double total = block.length < Lanes ? MergeEach<R>(Identity<R>, row, block.length)
                                                  : ReduceRow<R>(row, block.length, Identity<R>);
        block.output[r * block.outputStride] = static_cast<float>(total * scale);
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

/// The same for a contiguous line, which it passes over a vector at a time.
ULNA_INLINE int FindPeakInRow(const float* row, Size length, float peak)
{
    const auto hasPeak = [&](Vec x) { return AnyLess(Splat(0), IfEqual(x, Splat(peak), Splat(1), Splat(0))); };
    Size start = 0;
    while (!__builtin_isnan(peak) && start + Lanes < length && !hasPeak(Load(row + start)))
        start += Lanes;
    return static_cast<int>(start) + FindPeak(row + start, 1, peak);
}

/// Searches up to one vector of lines that lie side by side, with a lane for each.
template <Reduction R>
ULNA_INLINE void FindPeaksAcross(const PeakSearch<float>& search, Size first, Size count)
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
void FindPeaks(const PeakSearch<float>& argument)
{
    const PeakSearch<float> search = argument;
    const bool across = search.lineStride == 1;
    // Finding the place in one short line takes a mispredicted branch, so such lines are transposed, to a lane each.
    constexpr Size shortLine = 96;
    if (!across && search.step == 1 && search.length <= shortLine && search.lines >= Lanes / 2)
    {
        constexpr Size size = sizeof(float);
        float columns[shortLine * Lanes];
        for (Size k = 0; k < search.lines; k += Lanes)
        {
            const Size count = Least(search.lines - k, Lanes);
            movement::Copy({.to = reinterpret_cast<unsigned char*>(columns),
                            .from = reinterpret_cast<const unsigned char*>(search.input + k * search.lineStride),
                            .width = size,
                            .size = {count, search.length, 1},
                            .toStride = {size, Lanes * size},
                            .fromStride = {search.lineStride * size, size}});
            FindPeaksAcross<R>({columns, search.length, Lanes, count, 1, search.indices + k}, 0, count);
        }
        return;
    }
    for (Size k = 0; k < search.lines; k += across ? Lanes : 1)
    {
        const float* line = search.input + k * search.lineStride;
        if (across || search.step != 1)
            FindPeaksAcross<R>(search, k, across ? Least(search.lines - k, Lanes) : 1);
        else
            search.indices[k] = FindPeakInRow(line, search.length, static_cast<float>(ReduceRow<R>(line, search.length, Identity<R>)));
    }
}

ULNA_END_KERNELS
