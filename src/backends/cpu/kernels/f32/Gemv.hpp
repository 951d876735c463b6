// Products of so few columns that a vector across them would be mostly empty. Here it lies along the depth.
#pragma once

#include "backends/cpu/kernels/f32/DoubleSum.hpp"

ULNA_BEGIN_KERNELS

/// Gives the totals of `Rows` rows from `first`, with each row's together. Past `rows` it repeats the last one.
template <Size Rows, Size Columns, bool IsLong>
ULNA_INLINE void SumThinRows(const GemmTile& tile, Size first, Size rows, Size run, Size offset, const float* panel,
                             float* totals)
{
    Vec sums[Rows * Columns];
    ULNA_UNROLL
    for (Size i = 0; i < Rows * Columns; ++i)
        sums[i] = Splat(0);
    DoubleSum blocks[Rows * Columns];
    Size steps = 0;
    const float* weights = panel + Lanes;
    for (Size segment = 0; segment < tile.segments; ++segment)
    {
        const float* from[Rows];
        ULNA_UNROLL
        for (Size r = 0; r < Rows; ++r)
            from[r] = tile.rows[segment * MaxTileRows + Least(first + r, rows - 1)] + offset;
        const auto add = [&](const auto& load) __attribute__((always_inline)) {
            ULNA_UNROLL
            for (Size r = 0; r < Rows; ++r)
            {
                const Vec inputs = load(from[r]);
                ULNA_UNROLL
                for (Size c = 0; c < Columns; ++c)
                    AddProduct(sums[r * Columns + c], inputs, Load(weights + c * Lanes));
            }
            weights += Columns * Lanes;
            if (IsLong && ++steps % SumBlock == 0)
                EndBlock(sums, blocks);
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
        EndBlock(sums, blocks);
    ULNA_UNROLL
    for (Size i = 0; i < Rows * Columns; ++i)
        totals[i] = IsLong ? static_cast<float>(blocks[i].AddLanes() + panel[i % Columns])
                           : FirstLane(SumOfLanes(sums[i])) + panel[i % Columns];
}

template <Size Columns, bool IsLong = false>
void ThinGemm(const GemmTile& tile, Size rows, Size run)
{
    if constexpr (!IsLong)
    {
        if (tile.segments * tile.segmentDepth > LongSum)
            return ThinGemm<Columns, true>(tile, rows, run);
    }
    constexpr Size together = MaxTileRows / 2;
    for (Size again = 0; again <= tile.repeat.count; ++again)
    {
        float totals[MaxTileRows * Columns + Lanes] = {};
        const Size offset = again * tile.repeat.rows;
        const float* panel = tile.panels + again * tile.repeat.panels;
        for (Size first = 0; first < rows; first += together)
            SumThinRows<together, Columns, IsLong>(tile, first, rows, run, offset, panel, totals + first * Columns);
        for (Size i = 0; tile.residuals && i < rows * Columns; ++i)
        {
            const Vec residual = Splat(tile.residuals[i / Columns][again * tile.repeat.residuals + i % Columns]);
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
                tile.outputs[r][again * tile.repeat.outputs + c] = totals[r * Columns + c];
        }
    }
}

ULNA_END_KERNELS
