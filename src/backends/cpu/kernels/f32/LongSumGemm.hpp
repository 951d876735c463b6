// A GEMM tile of great depth. A microkernel sums SumBlock steps at a time into a buffer, and the blocks are
// added in double:
//
//     result = epilogue(float(bias + block 0 + block 1 + ...) + residual)
//
// The blocks start at multiples of SumBlock however the depth is cut into segments, since that cut varies with the
// tile's place in the image, and so with the number of threads.
#pragma once

#include "backends/cpu/kernels/f32/DoubleSum.hpp"

ULNA_BEGIN_KERNELS

/// The microkernel of one row takes three or four panels at once, and this is a multiple of both.
constexpr Size PanelsOfOneRow = 12;
constexpr Size MostBlockedVectors = PanelsOfOneRow * MaxTileVectors;
static_assert(MostBlockedVectors >= MaxTileRows * MaxTileVectors);

/// Adds the whole depth to `totals`. `part` has the panels and the columns, and its outputs are the rows of `sums`.
/// Returns the address that prefetching has reached.
inline std::size_t SumInBlocks(const Microkernel& kernel, const GemmTile& tile, Size rowOffset, GemmTile part,
                               float* sums, DoubleSum* totals)
{
    const Size depth = tile.segments * tile.segmentDepth;
    const Size vectors = kernel.rows * part.columns / Lanes;
    const float* rows[MaxTileRows];
    part.rows = rows;
    for (Size step = 0, segment = 0, within = 0; step < depth;)
    {
        for (Size r = 0; r < kernel.rows; ++r)
            rows[r] = tile.rows[segment * MaxTileRows + r] + rowOffset + within;
        part.segmentDepth = Least(tile.segmentDepth - within, SumBlock - step % SumBlock);
        part.stepsBefore = step;
        step += part.segmentDepth;
        part.stepsAfter = depth - step;
        kernel.run(part);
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

inline void BlockedGemm(const Microkernel& kernel, const GemmTile& tile)
{
    float sums[MostBlockedVectors * Lanes];
    float* sumRows[MaxTileRows];
    DoubleSum totals[MostBlockedVectors];
    GemmTile part = tile;
    part.segments = 1;
    part.firstColumn = 0;
    part.outputs = sumRows;
    part.residuals = nullptr;
    part.epilogue = NoEpilogue;
    part.repeat = {};
    part.isPartial = true;
    const Size atOnce = kernel.width * (kernel.rows == 1 ? PanelsOfOneRow : 1);
    for (Size again = 0; again <= tile.repeat.count; ++again)
    {
        for (Size done = 0; done < tile.columns; done += atOnce)
        {
            const Size columns = Least(atOnce, tile.columns - done);
            part.panels = tile.panels + again * tile.repeat.panels + done / kernel.width * kernel.panelSize;
            part.columns = (columns + kernel.width - 1) / kernel.width * kernel.width;
            for (Size r = 0; r < kernel.rows; ++r)
            {
                sumRows[r] = sums + r * part.columns;
                for (Size c = 0; c < part.columns; c += Lanes)
                {
                    Store(sumRows[r] + c, Splat(0));
                    DoubleSum& total = totals[(r * part.columns + c) / Lanes] = {};
                    total.Add(Load(part.panels + c / kernel.width * kernel.panelSize + c % kernel.width));
                }
            }
            part.prefetch = SumInBlocks(kernel, tile, again * tile.repeat.rows, part, sums, totals);
            for (Size r = 0; r < kernel.rows; ++r)
            {
                for (Size c = 0; c < columns; c += Lanes)
                {
                    const Size column = tile.firstColumn + done + c;
                    Vec result[1] = {totals[(r * part.columns + c) / Lanes].Round()};
                    if (tile.residuals)
                        result[0] =
                            AddResidual(result[0], LoadUpTo(tile.residuals[r] + again * tile.repeat.residuals + column,
                                                            columns - c));
                    Finish(result, tile.epilogue);
                    StoreUpTo(tile.outputs[r] + again * tile.repeat.outputs + column, result[0], columns - c);
                }
            }
        }
    }
}

ULNA_END_KERNELS
