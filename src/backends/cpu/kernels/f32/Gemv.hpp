// The float32 GEMV microkernel, for one to three columns. A vector across so few columns would be mostly empty, so here
// it lies along the depth, and each result ends with a sum across the lanes:
//
//     output[m][n] = epilogue(sum of the lanes of (sum over i of input[m][vector i] * weights[vector i][n]) + bias[n])
//
// There is one panel. Each of its segments, a tap of a convolution, is padded to whole vectors:
//
//     | biases, in nr vectors | vector 0 of column 0 | vector 0 of column 1 | ... | vector 1 of column 0 | ...
//
// Registers: four rows at a time take 4 * nr accumulators, 1 of input and nr of weights.
#pragma once

#include "backends/cpu/kernels/float/LongSumGemm.hpp"

ULNA_BEGIN_KERNELS

constexpr Size GemvRows = 8;

/// Computes `Rows` rows from `first`, into totals[row][column]. Past the tile's last row it repeats that one.
template <Size Rows, Size Columns, bool IsLong>
ULNA_INLINE void MultiplyGemvRows(const GemmTile& tile, Size first, Size offset, const float* panel, float* totals)
{
    const Size rows = tile.rowCount;
    const Size run = tile.panelSegmentDepth;
    Vec accumulators[Rows * Columns];
    ULNA_UNROLL
    for (Size i = 0; i < Rows * Columns; ++i)
        accumulators[i] = Splat(0);
    DoubleSum blocks[Rows * Columns];
    Size steps = 0;
    const float* weights = panel + Columns * Lanes;
    for (Size segment = 0; segment < tile.segments; ++segment)
    {
        const float* from[Rows];
        ULNA_UNROLL
        for (Size r = 0; r < Rows; ++r)
            from[r] = Floats(tile.rows[segment * rows + Least(first + r, rows - 1)]) + offset;
        const auto add = [&](const auto& load) __attribute__((always_inline)) {
            ULNA_UNROLL
            for (Size r = 0; r < Rows; ++r)
            {
                const Vec inputs = load(from[r]);
                ULNA_UNROLL
                for (Size c = 0; c < Columns; ++c)
                    AddProduct(accumulators[r * Columns + c], inputs, Load(weights + c * Lanes));
            }
            weights += Columns * Lanes;
            if (IsLong && ++steps % SumBlock == 0)
                EndBlock(accumulators, blocks);
        };
        for (Size start = 0; start < tile.segmentDepth; start += run)
        {
            Size k = start;
            for (; k + Lanes <= start + run; k += Lanes)
                add([k](const float* row) { return Load(row + k); });
            if (const Size rest = start + run - k; rest > 0)
                add([k, rest](const float* row) { return LoadPart(row + k, rest); });
        }
    }
    if constexpr (IsLong)
        EndBlock(accumulators, blocks);
    ULNA_UNROLL
    for (Size i = 0; i < Rows * Columns; ++i)
        totals[i] = IsLong ? static_cast<float>(blocks[i].AddLanes() + panel[i % Columns])
                           : FirstLane(SumOfLanes(accumulators[i])) + panel[i % Columns];
}

template <Size Columns, bool IsLong>
void Gemv(const GemmTile& tile)
{
    constexpr Size together = GemvRows / 2;
    const Size rows = tile.rowCount;
    for (Size again = 0; again <= tile.repeat.count; ++again)
    {
        float totals[GemvRows * Columns + Lanes] = {};
        const Size offset = again * tile.repeat.rows;
        const float* panel = PanelsOf(tile, again);
        for (Size first = 0; first < rows; first += together)
            MultiplyGemvRows<together, Columns, IsLong>(tile, first, offset, panel, totals + first * Columns);
        for (Size i = 0; tile.residuals && i < rows * Columns; ++i)
        {
            const Vec residual =
                Splat(Floats(tile.residuals[i / Columns])[again * tile.repeat.residuals + i % Columns]);
            totals[i] = FirstLane(AddResidual(Splat(totals[i]), residual));
        }
        for (Size i = 0; i < rows * Columns; i += Lanes)
        {
            Vec results[1] = {Load(totals + i)};
            Finish(results, tile.epilogue);
            Store(totals + i, results[0]);
        }
        for (Size r = 0; r < rows; ++r)
        {
            ULNA_UNROLL
            for (Size c = 0; c < Columns; ++c)
                Floats(tile.outputs[r])[again * tile.repeat.outputs + c] = totals[r * Columns + c];
        }
    }
}

template <Size Columns, bool IsLong>
struct GemvTiles
{
    template <Size Rows, Size Units>
    static constexpr TileFunction Tile = Gemv<Columns, IsLong>;
};

template <Size Columns>
constexpr Microkernel GemvMicrokernel = {.mr = GemvRows,
                                         .nr = Columns,
                                         .kr = Lanes,
                                         .unit = Columns,
                                         .headerBytes = Lanes * sizeof(float),
                                         .macsPerCycle = 2 * Lanes,
                                         .tiles = TilesOf<GemvTiles<Columns, false>, GemvRows, 1>.functions,
                                         .longTiles = TilesOf<GemvTiles<Columns, true>, GemvRows, 1>.functions};

ULNA_END_KERNELS
