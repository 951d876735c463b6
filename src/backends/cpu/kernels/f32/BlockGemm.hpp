// The microkernels for float32 input and weights that are quantized in blocks, of 4 or 8 bits:
//
//     output[m][n] = epilogue(bias[n] + sum over blocks of scale * sum over k of input[m][k] * (integer - zeroPoint))
//
// BlockKernels.hpp draws the panel. It is four vectors wide, and each lane's word holds the signed integers of 8 or 4
// steps of the depth.
//
// Registers, for two rows: 8 accumulators, 4 of words, 2 broadcasts and 1 of weights. The totals and any zero points
// may lie in memory. For more rows the driver dequantizes a block of panels and uses the float microkernels.
#pragma once

#include "backends/cpu/kernels/f32/BlockPanel.hpp"

ULNA_BEGIN_KERNELS

template <Size Bits, bool HasZeroPoints>
struct FloatBlockTiles
{
    static constexpr Size Vectors = MaxTileVectors;
    static constexpr Size Width = Vectors * Lanes;
    static constexpr Size Fields = 32 / Bits;
    static constexpr Size StepBytes = 4 * Width;

    /// One block of a panel.
    struct Block
    {
        ULNA_INLINE Block(const unsigned char* start, const BlockLayout& layout)
            : scales(start), steps(start + (layout.scales.bytes + layout.zeroPoints.bytes) * Width),
              end(steps + layout.paddedDepth * (StepBytes / Fields))
        {
            if constexpr (HasZeroPoints)
                LoadTerms(zeroPoints, start + layout.scales.bytes * Width, layout.zeroPoints);
        }

        /// The weights before they are scaled.
        ULNA_INLINE Vec Integers(const unsigned char* step, Size v, Size field) const
        {
            const Vec integers = LoadSignedField<Bits>(step + 4 * v * Lanes, static_cast<int>(field));
            return HasZeroPoints ? integers - zeroPoints[v] : integers;
        }

        /// Calls visit(k, step, field) for each k from `begin`, which starts the word at `step`, to `stop`.
        template <typename Visit>
        ULNA_INLINE static void ForEachField(Size begin, Size stop, const unsigned char* step,
                                             const WeightStream& stream, const Visit& visit)
        {
            Size k = begin;
            for (; k + Fields <= stop; k += Fields, step += StepBytes)
            {
                stream.Prefetch<StepBytes>(step);
                ULNA_UNROLL
                for (Size field = 0; field < Fields; ++field)
                    visit(k + field, step, field);
            }
            for (Size field = 0; k + field < stop; ++field)
                visit(k + field, step, field);
        }

        const unsigned char* scales;
        const unsigned char* steps;
        const unsigned char* end;
        Vec zeroPoints[Vectors] = {};
    };

    template <Size Rows>
    ULNA_INLINE static void MultiplyPanel(const float* const (&rows)[Rows], Size depth, const unsigned char* panel,
                                          const BlockLayout& layout, WeightStream& stream, float* totals)
    {
        ULNA_UNROLL
        for (Size i = 0; i < Rows * Vectors; ++i)
            Store(totals + i * Lanes, Load(Floats(panel) + i % Vectors * Lanes));
        panel += Width * Size{sizeof(float)};
        for (Size first = 0; first < depth; first += layout.depth)
        {
            const Block block(panel, layout);
            stream.StartBlock(panel, block.steps - panel);
            const Size end = Least(first + layout.depth, depth);
            // A long block is summed in parts, to bound the error.
            for (Size begin = first; begin < end; begin += SumBlock)
            {
                Vec sums[Rows * Vectors];
                ULNA_UNROLL
                for (Size i = 0; i < Rows * Vectors; ++i)
                    sums[i] = Splat(0);
                Block::ForEachField(begin, Least(begin + SumBlock, end),
                                    block.steps + (begin - first) * (StepBytes / Fields), stream,
                                    [&](Size k, const unsigned char* step, Size field) __attribute__((always_inline)) {
                                        ULNA_UNROLL
                                        for (Size v = 0; v < Vectors; ++v)
                                        {
                                            const Vec weights = block.Integers(step, v, field);
                                            ULNA_UNROLL
                                            for (Size r = 0; r < Rows; ++r)
                                                AddProduct(sums[r * Vectors + v], Splat(rows[r][k]), weights);
                                        }
                                    });
                Vec scales[Vectors];
                LoadTerms(scales, block.scales, layout.scales);
                ULNA_UNROLL
                for (Size i = 0; i < Rows * Vectors; ++i)
                    Store(totals + i * Lanes, Fma(sums[i], scales[i % Vectors], Load(totals + i * Lanes)));
            }
            panel = block.end;
        }
    }

    template <Size Rows>
    static void Multiply(const GemmTile& tile)
    {
        const BlockLayout layout = *tile.blocks;
        WeightStream stream(tile, Width);
        for (Size again = 0; again <= tile.repeat.count; ++again)
        {
            const float* rows[Rows];
            ULNA_UNROLL
            for (Size r = 0; r < Rows; ++r)
                rows[r] = Floats(tile.rows[r]) + again * tile.repeat.rows;
            const auto* panel = reinterpret_cast<const unsigned char*>(PanelsOf(tile, again));
            for (Size done = 0; done < tile.columns; done += Width, panel += tile.panelStride)
            {
                float totals[Rows * Width];
                MultiplyPanel(rows, tile.segmentDepth, panel, layout, stream, totals);
                StoreRows(totals, Width, tile, again, tile.firstColumn + done, Least(tile.columns - done, Width));
            }
        }
    }

    static void Dequantize(const void* packed, Size depth, const BlockLayout& blocks, const PanelColumns* targets)
    {
        const BlockLayout layout = blocks;
        WeightStream stream({}, Width);
        PanelColumns to[Vectors];
        ULNA_UNROLL
        for (Size v = 0; v < Vectors; ++v)
        {
            to[v] = targets[v];
            Store(to[v].first, Load(Floats(packed) + v * Lanes));
        }
        const auto* panel = static_cast<const unsigned char*>(packed) + Width * Size{sizeof(float)};
        for (Size first = 0; first < depth; first += layout.depth)
        {
            const Block block(panel, layout);
            stream.StartBlock(panel, block.steps - panel);
            Vec scales[Vectors];
            LoadTerms(scales, block.scales, layout.scales);
            Block::ForEachField(first, Least(first + layout.depth, depth), block.steps, stream,
                                [&](Size /*k*/, const unsigned char* step, Size field) __attribute__((always_inline)) {
                                    // All are loaded before any is stored, since the stores could alias them.
                                    Vec weights[Vectors];
                                    ULNA_UNROLL
                                    for (Size v = 0; v < Vectors; ++v)
                                        weights[v] = block.Integers(step, v, field) * scales[v];
                                    ULNA_UNROLL
                                    for (Size v = 0; v < Vectors; ++v)
                                        Store(to[v].first += to[v].stride, weights[v]);
                                });
            panel = block.end;
        }
    }

    template <Size Rows, Size Units>
    static constexpr TileFunction Tile = Multiply<Rows>;
};

template <Size Bits, bool HasZeroPoints, typename Tiles = FloatBlockTiles<Bits, HasZeroPoints>>
constexpr Microkernel FloatBlockMicrokernel = {.weights = Bits == 4 ? ElementType::SignedNibble : ElementType::Signed8,
                                               .mr = 2,
                                               .nr = Tiles::Width,
                                               .kr = Tiles::Fields,
                                               .unit = Tiles::Width,
                                               .headerBytes = sizeof(float),
                                               .macsPerCycle = Lanes,
                                               .packWeights = PackBlocks,
                                               .dequantize = Tiles::Dequantize,
                                               .tiles = TilesOf<Tiles, 2, 1>.functions};

ULNA_END_KERNELS
