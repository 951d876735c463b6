// Float depthwise convolution, one output row at a time, with vectors across the channels:
//
//     y[x][c] = epilogue(bias[c] + sum over (i, j) of input[i][x * stride - padLeft + j * dilation][c] *
//     weight[i][j][c])
//
// The weights are packed in blocks of one vector of channels. The last block overlaps the one before, so that it is
// full:
//
//     block 0   | bias | tap (0, 0) | tap (0, 1) | ... | last tap |      each | | is one vector
//     block 1   | bias | tap (0, 0) | ...
//
// There are three kernels, each within 16 registers:
//
//     Depthwise     any window            4 accumulators: four blocks of one pixel
//     SlidingTile   width 3, 5 or 7       8 accumulators (one block of eight pixels), a row of weights, 1 input
//     SweepRow      3 x 3 at stride 1     3 accumulators, all 9 weights, 2 bounds, 1 input
#pragma once

#include "backends/cpu/kernels/float/DoubleSum.hpp"

ULNA_BEGIN_KERNELS

/// The taps [begin, end) of a window's row lie inside the image, where tap 0 is at column `first`.
struct TapRange
{
    Size first;
    Size begin;
    Size end;
};

ULNA_INLINE TapRange TapsAt(const WindowRow& row, Size x)
{
    const Size first = x * row.stride - row.padLeft;
    const Size room = row.inputWidth - first;
    if (row.dilation == 1)
        return {first, Most(-first, 0), Least(room, row.width)};
    const Size begin = first < 0 ? (row.dilation - 1 - first) / row.dilation : 0;
    const bool fits = (row.width - 1) * row.dilation < room;
    return {first, begin, fits ? row.width : Most(room + row.dilation - 1, 0) / row.dilation};
}

ULNA_INLINE const Real* RowOf(const WindowRow& row, Size y)
{
    return row.input + (y * row.rowStride - (y < row.wrapRow ? 0 : row.wrapOffset));
}

/// `Vectors` vectors of one pixel at once, which keeps that many independent accumulators busy.
template <Size Vectors, bool IsLong>
ULNA_INLINE void DepthwisePixel(const WindowRow& row, const DepthwiseWeights& weights, const TapRange& taps, Size x,
                                Size block)
{
    const Real* packed = weights.blocks + block * weights.blockStride;
    const Size count = Vectors > 1 ? Lanes : row.channels;
    Size starts[Vectors];
    Vec sums[Vectors];
    DoubleSum blocks[Vectors];
    Size steps = 0;
    ULNA_UNROLL
    for (Size v = 0; v < Vectors; ++v)
    {
        starts[v] = VectorStart((block + v) * Lanes, row.channels);
        sums[v] = Load(packed + v * weights.blockStride);
    }
    for (Size y = 0; y < row.rows; ++y)
    {
        for (Size tap = taps.begin; tap < taps.end; ++tap)
        {
            const Real* pixel = RowOf(row, y) + (taps.first + tap * row.dilation) * row.pixelStride;
            const Real* weight = packed + (1 + weights.firstTap + y * row.width + tap) * Lanes;
            ULNA_UNROLL
            for (Size v = 0; v < Vectors; ++v)
                sums[v] = Fma(LoadUpTo(pixel + starts[v], count), Load(weight + v * weights.blockStride), sums[v]);
            if (IsLong && ++steps % SumBlock == 0)
                EndBlock(sums, blocks);
        }
    }
    if constexpr (IsLong)
    {
        EndBlock(sums, blocks);
        ULNA_UNROLL
        for (Size v = 0; v < Vectors; ++v)
            sums[v] = blocks[v].Round();
    }
    Finish(sums, weights.epilogue);
    ULNA_UNROLL
    for (Size v = 0; v < Vectors; ++v)
        StoreUpTo(row.output + x * row.outputStride + starts[v], sums[v], count);
}

template <bool IsLong>
void DepthwiseRow(const WindowRow& row, const DepthwiseWeights& weights)
{
    const Size blocks = (row.channels + Lanes - 1) / Lanes;
    for (Size x = 0; x < row.outputWidth; ++x)
    {
        const TapRange taps = TapsAt(row, x);
        Size block = 0;
        // For a filter of one column, the compiler drops the loop along the window's rows.
        for (; !IsLong && taps.begin == 0 && taps.end == 1 && block + 4 <= blocks; block += 4)
            DepthwisePixel<4, IsLong>(row, weights, {taps.first, 0, 1}, x, block);
        for (; block + 4 <= blocks; block += 4)
            DepthwisePixel<4, IsLong>(row, weights, taps, x, block);
        for (; block < blocks; ++block)
            DepthwisePixel<1, IsLong>(row, weights, taps, x, block);
    }
}

inline void Depthwise(const WindowRow& row, const DepthwiseWeights& weights)
{
    (row.rows * row.width > LongSum ? DepthwiseRow<true> : DepthwiseRow<false>)(row, weights);
}

constexpr Size MaxSlidingPixels = 8;

/// Neighbouring windows share columns, so each input vector is loaded once and is added to every accumulator that needs
/// it.
template <Size Width, Size Stride, Size Pixels>
void SlidingTile(const WindowRow& row, const DepthwiseWeights& weights, Size x)
{
    constexpr Size columns = (Pixels - 1) * Stride + Width;
    // Locals, since the compiler must assume that any store may change the arguments.
    const Size first = x * Stride - row.padLeft;
    const Size begin = -first;
    const Size end = row.inputWidth - first;
    const Size pixelStride = row.pixelStride;
    const Size outputStride = row.outputStride;
    const Size channels = row.channels;
    const Real* packed = weights.blocks;
    for (Size next = 0; next < channels; next += Lanes, packed += weights.blockStride)
    {
        const Size c = Least(next, channels - Lanes);
        Vec sums[Pixels];
        ULNA_UNROLL
        for (Size p = 0; p < Pixels; ++p)
            sums[p] = Load(packed);
        const Real* weight = packed + (1 + weights.firstTap) * Lanes;
        for (Size y = 0; y < row.rows; ++y, weight += Width * Lanes)
        {
            Vec taps[Width];
            ULNA_UNROLL
            for (Size tap = 0; tap < Width; ++tap)
                taps[tap] = Load(weight + tap * Lanes);
            const Real* input = RowOf(row, y) + c;
            Size offset = first * pixelStride;
            ULNA_UNROLL
            for (Size j = 0; j < columns; ++j, offset += pixelStride)
            {
                // Stops the compiler from computing all the offsets before the loop, where they would spill.
                asm("" : "+r"(offset));
                if ((j < Width / 2 && j < begin) || (j >= columns - Width / 2 && j >= end))
                    continue;
                const Vec value = Load(input + offset);
                ULNA_UNROLL
                for (Size p = 0; p < Pixels; ++p)
                {
                    if (j >= p * Stride && j < p * Stride + Width)
                        sums[p] = Fma(value, taps[j - p * Stride], sums[p]);
                }
            }
        }
        Finish(sums, weights.epilogue);
        Real* output = row.output + x * outputStride + c;
        ULNA_UNROLL
        for (Size p = 0; p < Pixels; ++p)
            Store(output + p * outputStride, sums[p]);
    }
}

template <Size Width, Size Stride, Size Pixels = MaxSlidingPixels>
ULNA_INLINE void SlidingTileOf(Size pixels, const WindowRow& row, const DepthwiseWeights& weights, Size x)
{
    if (pixels == Pixels)
        SlidingTile<Width, Stride, Pixels>(row, weights, x);
    else if constexpr (Pixels > 1)
        SlidingTileOf<Width, Stride, Pixels - 1>(pixels, row, weights, x);
}

/// A whole 3 x 3 window at stride 1, for one vector of channels along a row. The nine weights stay in registers, and
/// each input column goes to all the sums that it is in, which takes fewer instructions than the tiles do.
template <bool IsHardSwish>
ULNA_INLINE void SweepRow(const WindowRow& row, const Real* packed, const Epilogue& epilogue, Size c)
{
    Vec taps[3][3];
    ULNA_UNROLL
    for (Size i = 0; i < 9; ++i)
        taps[i / 3][i % 3] = Load(packed + (1 + i) * Lanes);
    const Real* const rows[3] = {RowOf(row, 0) + c, RowOf(row, 1) + c, RowOf(row, 2) + c};
    const Size pixelStride = row.pixelStride;
    const Size outputStride = row.outputStride;
    const Vec low = Splat(epilogue.low);
    const Vec high = Splat(epilogue.high);
    Real* output = row.output + c;
    Size offset = 0;
    // Adds the next input column to the three windows of which it is the first, the middle and the last column.
    const auto take = [&](Vec* first, Vec* middle, Vec* last) __attribute__((always_inline)) {
        ULNA_UNROLL
        for (Size y = 0; y < 3; ++y)
        {
            const Vec value = Load(rows[y] + offset);
            if (last)
                AddProduct(*last, value, taps[y][2]);
            if (middle)
                AddProduct(*middle, value, taps[y][1]);
            if (first)
                AddProduct(*first, value, taps[y][0]);
        }
        offset += pixelStride;
    };
    const auto put = [&](Vec sum) __attribute__((always_inline)) {
        Store(output, IsHardSwish ? HardSwish(sum) : ClampTo(sum, low, high));
        output += outputStride;
    };
    // From here on, `open` lacks only its last column, and `next` its last two.
    Vec open = Load(packed);
    Vec next = Load(packed);
    if (row.padLeft == 0)
        take(&open, nullptr, nullptr);
    take(&next, &open, nullptr);
    Size left = row.outputWidth - 1;
    // After three pixels the accumulators are back in their first roles, so no register needs to be moved.
    for (; left >= 3; left -= 3)
    {
        Vec third = Load(packed);
        take(&third, &next, &open);
        put(open);
        open = Load(packed);
        take(&open, &third, &next);
        put(next);
        next = Load(packed);
        take(&next, &open, &third);
        put(third);
    }
    for (; left > 0; --left)
    {
        Vec third = Load(packed);
        take(&third, &next, &open);
        put(open);
        open = next;
        next = third;
    }
    const bool padsRight = row.outputWidth + 1 - row.padLeft >= row.inputWidth;
    if (!padsRight)
        take(nullptr, nullptr, &open);
    put(open);
}

template <bool IsHardSwish>
void Sweep(const WindowRow& argument, const DepthwiseWeights& weights)
{
    const WindowRow row = argument;
    const Epilogue epilogue = weights.epilogue;
    const Real* packed = weights.blocks;
    for (Size next = 0; next < row.channels; next += Lanes, packed += 10 * Lanes)
        SweepRow<IsHardSwish>(row, packed, epilogue, Least(next, row.channels - Lanes));
}

/// The tiles are as even as they can be, since a narrow one has too few accumulators to hide the latency.
template <Size Width, Size Stride>
void DepthwiseSliding(const WindowRow& row, const DepthwiseWeights& weights)
{
    // Pixels a large power of two apart share a few of the cache's sets, which a sweep along the row would overflow.
    // We test the channels and not the pixel stride. The stride depends on fusion, and so on the number of threads, and
    // the two kernels round differently.
    const bool sweeps = Width == 3 && Stride == 1 && row.inputWidth > 1 && row.channels % 256 != 0;
    if (sweeps && row.rows == 3 && weights.blockStride == 10 * Lanes)
        return weights.epilogue.hardSwish ? Sweep<true>(row, weights) : Sweep<false>(row, weights);
    const Size tiles = (row.outputWidth + MaxSlidingPixels - 1) / MaxSlidingPixels;
    const Size narrow = row.outputWidth / tiles;
    const Size wide = row.outputWidth % tiles;
    for (Size tile = 0; tile < tiles; ++tile)
        SlidingTileOf<Width, Stride>(narrow + (tile < wide), row, weights, tile * narrow + Least(tile, wide));
}

ULNA_END_KERNELS
