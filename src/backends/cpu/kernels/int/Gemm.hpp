// The integer microkernels on int16 input, which every level has. isa/IntegerTile.hpp gives the formula, and
// DotGemm.cpp and the files of isa/ have the faster microkernels on 8-bit input. The weights are int8, or int16 for
// Winograd. Panels have no header:
//
//     x86    | k = 0, 1: column 0: w0 w1 | column 1: w0 w1 | ... | k = 2, 3: ...
//     Arm    | k = 0: column 0, column 1, ... | k = 1: ...
//
//     level       tile     registers
//     SSE, AVX2   6 x 2v   12 accumulators, 2 of weights, 1 broadcast and 1 product, of 16 (v is a vector of int32)
//     AVX-512     8 x 32   16 accumulators, 2 of weights, 1 broadcast and 1 product, of 32
//     NEON        4 x 16   16 accumulators, 4 of input and 2 of weights, of 32
#pragma once

#include "backends/cpu/kernels/int/TileEpilogue.hpp"

ULNA_BEGIN_KERNELS

HWY_INLINE const std::int16_t* RowOf(const IntegerTile& tile, Size row)
{
    return static_cast<const std::int16_t*>(tile.rows) + row * tile.rowStride;
}

#ifdef ULNA_LANES
/// The widest vector of int16 that a row's slack has room for.
using SlackTag = hn::CappedTag<std::int16_t, WidenedSlack>;

template <typename Narrow, typename D = ShortTag>
HWY_INLINE hn::Vec<D> LoadShorts(const Narrow* from, D d = D())
{
    if constexpr (sizeof(Narrow) == 1)
        return hn::PromoteTo(d, hn::LoadU(hn::Rebind<Narrow, D>(), from));
    else
        return hn::LoadU(d, from);
}
#endif

#if HWY_ARCH_X86 && defined(ULNA_LANES)

// pmaddwd multiplies pairs of int16 and adds each pair. Its twin for bytes, pmaddubsw, can saturate: see
// CentredGemm.hpp and SmallWeightGemm.hpp.
constexpr Size UnitColumns = Lanes;
constexpr Size DepthGroup = 2;
constexpr Size DepthStep = 2;
constexpr Size IntegerTileRows = Lanes == 16 ? 8 : 6;
constexpr Size MacsPerCycle = (Lanes == 16 ? 2 : 3) * Lanes;
constexpr bool Requantizes = true;

/// In assembly, since the tile takes every register, and GCC would spill some of it.
HWY_INLINE void AddPairs(Ints& sum, Ints a, Shorts b)
{
    Ints product;
#if ULNA_LANES >= 8
    asm volatile("vpmaddwd %3, %2, %1\n vpaddd %1, %0, %0"
                 : "+v"(sum.raw), "=&v"(product.raw)
                 : "v"(a.raw), "v"(b.raw));
#else
    asm volatile("movdqa %2, %1\n pmaddwd %3, %1\n paddd %1, %0"
                 : "+x"(sum.raw), "=&x"(product.raw)
                 : "x"(a.raw), "x"(b.raw));
#endif
}

/// For one row of a tile. Starting both products before their sums is 4% quicker on a Zen 3.
template <Size Units>
HWY_INLINE void AddPairs(Ints* sums, Ints a, const Shorts (&b)[Units])
{
#if ULNA_LANES == 8
    if constexpr (Units == 2)
    {
        Ints product;
        asm volatile("vpmaddwd %4, %2, %3\n vpmaddwd %5, %2, %2\n vpaddd %3, %0, %0\n vpaddd %2, %1, %1"
                     : "+x"(sums[0].raw), "+x"(sums[1].raw), "+x"(a.raw), "=&x"(product.raw)
                     : "x"(b[0].raw), "x"(b[1].raw));
        return;
    }
#endif
    ULNA_UNROLL
    for (Size u = 0; u < Units; ++u)
        AddPairs(sums[u], a, b[u]);
}

template <Size Rows, Size Units, typename Weight>
HWY_INLINE void MultiplyInt16(IntegerTile& tile, const Weight* panel, std::int32_t* results)
{
    const std::int16_t* rows[Rows];
    Ints accumulators[Rows * Units];
#pragma GCC unroll 16
    for (Size i = 0; i < Rows * Units; ++i)
    {
        rows[i / Units] = RowOf(tile, i / Units);
        accumulators[i] = StartOfUnit(tile, i % Units);
    }
    const auto step = [&](Size k) __attribute__((always_inline)) {
        Shorts weights[Units];
#pragma GCC unroll 2
        for (Size u = 0; u < Units; ++u)
            weights[u] = LoadShorts(panel + 2 * u * Lanes);
        panel += 2 * Units * Lanes;
#pragma GCC unroll 8
        for (Size r = 0; r < Rows; ++r)
        {
            std::int32_t pair = 0;
            __builtin_memcpy(&pair, rows[r] + k, sizeof pair);
            AddPairs(accumulators + r * Units, hn::Set(IntTag(), pair), weights);
        }
    };
    // The empty statements keep GCC from precomputing every address, which costs more than it saves at small depths.
    for (Size left = tile.segments, start = 0; left > 0; --left, start += tile.segmentStride)
    {
        Size k = start;
        for (const Size last = start + tile.depth - 4; k <= last; k += 4)
        {
            asm volatile("" : "+r"(k));
            tile.Prefetch(4);
            step(k);
            step(k + 2);
        }
        if ((tile.depth & 2) != 0)
            step(k);
    }
    StoreAccumulators<Rows, Units>(tile, accumulators, results);
}

#elif HWY_ARCH_ARM_A64 && defined(ULNA_LANES)

// smlal multiplies by one of the eight lanes of an input row. Accumulating byte products in int16 would be quicker, but
// two products of -128 and -128 overflow it.
constexpr Size UnitColumns = 8;
constexpr Size DepthGroup = 1;
constexpr Size DepthStep = 8;
constexpr Size IntegerTileRows = 4;
constexpr Size MacsPerCycle = 6;
constexpr bool Requantizes = false;

template <Size Rows, Size Units, int Lane = 0, typename Weight>
HWY_INLINE void AddLanes(int32x4_t (&accumulators)[Rows * Units][2], const int16x8_t (&inputs)[Rows],
                         const Weight* panel)
{
#pragma GCC unroll 2
    for (Size u = 0; u < Units; ++u)
    {
        const int16x8_t weights = LoadShorts(panel + (Lane * Units + u) * UnitColumns).raw;
#pragma GCC unroll 4
        for (Size r = 0; r < Rows; ++r)
        {
            int32x4_t(&pair)[2] = accumulators[r * Units + u];
            pair[0] = vmlal_laneq_s16(pair[0], vget_low_s16(weights), inputs[r], Lane);
            pair[1] = vmlal_high_laneq_s16(pair[1], weights, inputs[r], Lane);
        }
    }
    if constexpr (Lane + 1 < DepthStep)
        AddLanes<Rows, Units, Lane + 1>(accumulators, inputs, panel);
}

template <Size Rows, Size Units, typename Weight>
HWY_INLINE void MultiplyInt16(IntegerTile& tile, const Weight* panel, std::int32_t* results)
{
    int32x4_t accumulators[Rows * Units][2] = {};
    for (Size left = tile.segments, start = 0; left > 0; --left, start += tile.segmentStride)
    {
        for (Size k = start; k < start + tile.depth; k += DepthStep, panel += DepthStep * Units * UnitColumns)
        {
            tile.Prefetch(DepthStep);
            int16x8_t inputs[Rows];
#pragma GCC unroll 4
            for (Size r = 0; r < Rows; ++r)
                inputs[r] = vld1q_s16(RowOf(tile, r) + k);
            AddLanes<Rows, Units>(accumulators, inputs, panel);
        }
    }
#pragma GCC unroll 16
    for (Size i = 0; i < 2 * Rows * Units; ++i)
        vst1q_s32(results + i / (2 * Units) * tile.accumulatorStride + i % (2 * Units) * 4, accumulators[i / 2][i % 2]);
}

#else

constexpr Size UnitColumns = 8;
constexpr Size DepthGroup = 1;
constexpr Size DepthStep = 1;
constexpr Size IntegerTileRows = 2;
constexpr Size MacsPerCycle = 4;
constexpr bool Requantizes = false;

/// Unsigned, since a sum may wrap around before its correction.
template <Size Rows, Size Units, typename Weight>
HWY_INLINE void MultiplyInt16(IntegerTile& tile, const Weight* panel, std::int32_t* results)
{
    constexpr Size width = Units * UnitColumns;
    std::uint32_t accumulators[Rows][width] = {};
    for (Size left = tile.segments, start = 0; left > 0; --left, start += tile.segmentStride)
    {
        for (Size k = start; k < start + tile.depth; ++k, panel += width)
        {
            for (Size r = 0; r < Rows; ++r)
            {
                for (Size c = 0; c < width; ++c)
                    accumulators[r][c] += static_cast<std::uint32_t>(RowOf(tile, r)[k] * panel[c]);
            }
        }
    }
    for (Size r = 0; r < Rows; ++r)
        __builtin_memcpy(results + r * tile.accumulatorStride, accumulators[r], sizeof accumulators[r]);
}

#endif

template <typename Weight>
struct Int16Tiles
{
    static constexpr Microkernel Shape = {.input = ElementType::Signed16,
                                          .weights = sizeof(Weight) == 1 ? ElementType::Signed8 : ElementType::Signed16,
                                          .mr = IntegerTileRows,
                                          .nr = 2 * UnitColumns,
                                          .kr = DepthGroup,
                                          .unit = UnitColumns,
                                          .depthStep = DepthStep,
                                          .requantizes = Requantizes && sizeof(Weight) == 1,
                                          .macsPerCycle = MacsPerCycle};

    template <Size Rows, Size Units>
    static HWY_INLINE void MultiplyPanel(IntegerTile& tile, const std::int8_t* panel, std::int32_t* results)
    {
        MultiplyInt16<Rows, Units>(tile, reinterpret_cast<const Weight*>(panel), results);
    }
};

template <typename Weight>
constexpr Microkernel Int16Microkernel = DescribeIntegerKernel<Int16Tiles<Weight>>();

ULNA_END_KERNELS
