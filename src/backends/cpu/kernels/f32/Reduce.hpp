// Sums, maxima and minima of floats along a row, running sums, and the index of an extreme. float/ReduceGrid.hpp has
// those across channels. A sum is kept in double. There are 4 registers of accumulators, so that no addition waits for
// the one before, and the lanes are merged at the end. A NaN reaches the result.
#pragma once

#include "backends/cpu/kernels/Math.hpp"
#include "backends/cpu/kernels/f32/Transpose.hpp"
#include "backends/cpu/kernels/float/ReduceGrid.hpp"

ULNA_BEGIN_KERNELS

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

/// It takes a few terms of all the lines at a time, so that it reads and writes nearly in order.
inline void AddUpLines(const RunningSums& argument)
{
    const RunningSums sums = argument;
    constexpr Size termsAtOnce = 4;
    double carried[MaxRunningSums];
    for (Size first = 0; first < sums.length; first += termsAtOnce)
    {
        for (Size line = 0; line < sums.lines; line += Lanes)
        {
            DoubleSum total;
            if (first > 0)
                total.Restore(carried + line);
            Size i = first;
            if (!sums.exclusive && line + Lanes <= sums.lines && first + termsAtOnce <= sums.length)
            {
                ULNA_UNROLL
                for (Size k = 0; k < termsAtOnce; ++k, ++i)
                {
                    total.Add(sums.input + i * sums.inputStep + line);
                    Store(sums.output + i * sums.outputStep + line, total.Round());
                }
            }
            for (; i < Least(first + termsAtOnce, sums.length); ++i)
            {
                const DoubleSum before = total;
                total.Add(LoadUpTo(sums.input + i * sums.inputStep + line, sums.lines - line));
                StoreUpTo(sums.output + i * sums.outputStep + line, sums.exclusive ? before.Round() : total.Round(),
                          sums.lines - line);
            }
            total.Save(carried + line);
        }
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
            search.indices[k] =
                FindPeakInRow(line, search.length, static_cast<float>(ReduceRow<R>(line, search.length, Identity<R>)));
    }
}

ULNA_END_KERNELS
