// A GEMM tile deeper than LongSum. A microkernel sums SumBlock steps at a time into a buffer, and the blocks are added
// in a type twice as wide:
//
//     result = epilogue(round(bias + block 0 + block 1 + ...) + residual)
//
// The blocks start at multiples of SumBlock however the depth is cut into segments, since that cut varies with the
// tile's place in the image, and so with the number of threads.
#pragma once

#include "backends/cpu/kernels/Microkernel.hpp"
#include "backends/cpu/kernels/float/DoubleSum.hpp"

ULNA_BEGIN_KERNELS

ULNA_INLINE Real* Floats(void* address) { return static_cast<Real*>(address); }
ULNA_INLINE const Real* Floats(const void* address) { return static_cast<const Real*>(address); }

/// The first panel of one of the tile's repeats.
ULNA_INLINE const Real* PanelsOf(const GemmTile& tile, Size again = 0)
{
    return Floats(static_cast<const char*>(tile.panels) + again * tile.repeat.panels);
}

/// The epilogue of a tile whose accumulators are in memory. Such tiles are deep, so this need not be quick.
[[gnu::noinline]] inline void StoreRows(const Real* sums, Size stride, const GemmTile& tile, Size again, Size column,
                                        Size columns)
{
    for (Size r = 0; r < tile.rowCount; ++r)
    {
        const Real* residual =
            tile.residuals ? Floats(tile.residuals[r]) + again * tile.repeat.residuals + column : nullptr;
        Real* output = Floats(tile.outputs[r]) + again * tile.repeat.outputs + column;
        for (Size c = 0; c < columns; c += Lanes)
        {
            const Vec sum = Load(sums + r * stride + c);
            Vec result[1] = {residual ? AddResidual(sum, LoadUpTo(residual + c, columns - c)) : sum};
            Finish(result, tile.epilogue);
            StoreUpTo(output + c, result[0], columns - c);
        }
    }
}

/// The microkernel of one row takes three or four panels at once, and this is a multiple of both.
constexpr Size PanelsOfOneRow = 12;
constexpr Size MostBlockedVectors = PanelsOfOneRow * MaxTileVectors;

/// Adds the whole depth to `totals`. `part` has the panels and the columns, and its outputs are the rows of `sums`.
/// Returns the address that prefetching has reached.
inline std::size_t SumInBlocks(TileFunction partial, const GemmTile& tile, Size rowOffset, GemmTile part, Real* sums,
                               DoubleSum* totals)
{
    const Size depth = tile.segments * tile.segmentDepth;
    const Size vectors = tile.rowCount * part.columns / Lanes;
    const void* rows[MaxTileRows];
    part.rows = rows;
    for (Size step = 0, segment = 0, within = 0; step < depth;)
    {
        for (Size r = 0; r < tile.rowCount; ++r)
            rows[r] = Floats(tile.rows[segment * tile.rowCount + r]) + rowOffset + within;
        part.segmentDepth = Least(tile.segmentDepth - within, SumBlock - step % SumBlock);
        part.stepsBefore = step;
        step += part.segmentDepth;
        part.stepsAfter = depth - step;
        partial(part);
        part.prefetch += static_cast<std::size_t>(part.prefetchStep * (part.segmentDepth / 4));
        if (within += part.segmentDepth; within == tile.segmentDepth)
        {
            within = 0;
            ++segment;
        }
        for (Size v = 0; (step % SumBlock == 0 || step == depth) && v < vectors; ++v)
        {
            totals[v].Add(Load(sums + v * Lanes));
            Store(sums + v * Lanes, Splat(0));
        }
    }
    return part.prefetch;
}

/// `partial` is a microkernel that accumulates, on panels of this width.
[[gnu::noinline]] inline void SumLongTile(TileFunction partial, Size width, const GemmTile& tile)
{
    Real sums[MostBlockedVectors * Lanes];
    void* sumRows[MaxTileRows];
    DoubleSum totals[MostBlockedVectors];
    GemmTile part = tile;
    part.segments = 1;
    part.firstColumn = 0;
    part.outputs = sumRows;
    part.residuals = nullptr;
    part.epilogue = NoEpilogue;
    part.repeat = {};
    part.accumulates = true;
    const Size panelFloats = tile.panelStride / Size{sizeof(Real)};
    const Size atOnce = width * (tile.rowCount == 1 ? PanelsOfOneRow : 1);
    for (Size again = 0; again <= tile.repeat.count; ++again)
    {
        for (Size done = 0; done < tile.columns; done += atOnce)
        {
            const Size columns = Least(atOnce, tile.columns - done);
            const Real* panels = PanelsOf(tile, again) + done / width * panelFloats;
            part.panels = panels;
            part.columns = (columns + width - 1) / width * width;
            for (Size r = 0; r < tile.rowCount; ++r)
            {
                sumRows[r] = sums + r * part.columns;
                for (Size c = 0; c < part.columns; c += Lanes)
                {
                    Store(Floats(sumRows[r]) + c, Splat(0));
                    DoubleSum& total = totals[(r * part.columns + c) / Lanes] = {};
                    total.Add(Load(panels + c / width * panelFloats + c % width));
                }
            }
            part.prefetch = SumInBlocks(partial, tile, again * tile.repeat.rows, part, sums, totals);
            for (Size i = 0; i < tile.rowCount * part.columns; i += Lanes)
                Store(sums + i, totals[i / Lanes].Round());
            StoreRows(sums, part.columns, tile, again, tile.firstColumn + done, columns);
        }
    }
}

template <TileFunction Partial, Size Width>
void LongSumTile(const GemmTile& tile)
{
    SumLongTile(Partial, Width, tile);
}

ULNA_END_KERNELS
