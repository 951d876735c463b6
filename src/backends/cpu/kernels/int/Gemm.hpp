// The cores on int16 that every level builds on. Those for later extensions of the instruction sets are in cores/.
#pragma once

#include "backends/cpu/kernels/int/Bytes.hpp"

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

// One instruction multiplies pairs of int16 and adds each pair. The one for bytes would saturate.
constexpr Size UnitColumns = Lanes;
constexpr Size DepthGroup = 2;
constexpr Size DepthStep = 2;
constexpr Size IntegerTileRows = Lanes == 16 ? 8 : 6;
constexpr Size ProductsPerCycle = (Lanes == 16 ? 2 : 3) * Lanes;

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

template <Size Rows, Size Units, typename Weight>
HWY_INLINE void MultiplyPanel(IntegerTile& tile, const Weight* panel, std::int32_t* results)
{
    const std::int16_t* rows[Rows];
    Ints sums[Rows * Units];
#pragma GCC unroll 16
    for (Size i = 0; i < Rows * Units; ++i)
    {
        rows[i / Units] = RowOf(tile, i / Units);
        sums[i] = hn::Zero(IntTag());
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
            const Ints inputs = hn::Set(IntTag(), pair);
#pragma GCC unroll 2
            for (Size u = 0; u < Units; ++u)
                AddPairs(sums[r * Units + u], inputs, weights[u]);
        }
    };
    // The empty statements keep GCC from working out every address beforehand, which small depths cannot repay.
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
#pragma GCC unroll 8
    for (Size r = 0; r < Rows; ++r, results += tile.sumStride)
    {
        asm volatile("" : "+r"(results));
#pragma GCC unroll 2
        for (Size u = 0; u < Units; ++u)
            hn::StoreU(sums[r * Units + u], IntTag(), results + u * Lanes);
    }
}

#elif HWY_ARCH_ARM_A64 && defined(ULNA_LANES)

// Widening multiplies by one lane of a row's eight. Multiplying bytes into int16 would overflow on two of -128.
constexpr Size UnitColumns = 8;
constexpr Size DepthGroup = 1;
constexpr Size DepthStep = 8;
constexpr Size IntegerTileRows = 4;
constexpr Size ProductsPerCycle = 6;

template <Size Rows, Size Units, int Lane = 0, typename Weight>
HWY_INLINE void AddLanes(int32x4_t (&sums)[Rows * Units][2], const int16x8_t (&inputs)[Rows], const Weight* panel)
{
#pragma GCC unroll 2
    for (Size u = 0; u < Units; ++u)
    {
        const int16x8_t weights = LoadShorts(panel + (Lane * Units + u) * UnitColumns).raw;
#pragma GCC unroll 4
        for (Size r = 0; r < Rows; ++r)
        {
            int32x4_t(&pair)[2] = sums[r * Units + u];
            pair[0] = vmlal_laneq_s16(pair[0], vget_low_s16(weights), inputs[r], Lane);
            pair[1] = vmlal_high_laneq_s16(pair[1], weights, inputs[r], Lane);
        }
    }
    if constexpr (Lane + 1 < DepthStep)
        AddLanes<Rows, Units, Lane + 1>(sums, inputs, panel);
}

template <Size Rows, Size Units, typename Weight>
HWY_INLINE void MultiplyPanel(IntegerTile& tile, const Weight* panel, std::int32_t* results)
{
    int32x4_t sums[Rows * Units][2] = {};
    for (Size left = tile.segments, start = 0; left > 0; --left, start += tile.segmentStride)
    {
        for (Size k = start; k < start + tile.depth; k += DepthStep, panel += DepthStep * Units * UnitColumns)
        {
            tile.Prefetch(DepthStep);
            int16x8_t inputs[Rows];
#pragma GCC unroll 4
            for (Size r = 0; r < Rows; ++r)
                inputs[r] = vld1q_s16(RowOf(tile, r) + k);
            AddLanes<Rows, Units>(sums, inputs, panel);
        }
    }
#pragma GCC unroll 16
    for (Size i = 0; i < 2 * Rows * Units; ++i)
        vst1q_s32(results + i / (2 * Units) * tile.sumStride + i % (2 * Units) * 4, sums[i / 2][i % 2]);
}

#else

constexpr Size UnitColumns = 8;
constexpr Size DepthGroup = 1;
constexpr Size DepthStep = 1;
constexpr Size IntegerTileRows = 2;
constexpr Size ProductsPerCycle = 4;

/// Unsigned, since a sum may wrap around before its correction.
template <Size Rows, Size Units, typename Weight>
HWY_INLINE void MultiplyPanel(IntegerTile& tile, const Weight* panel, std::int32_t* results)
{
    constexpr Size width = Units * UnitColumns;
    std::uint32_t sums[Rows][width] = {};
    for (Size left = tile.segments, start = 0; left > 0; --left, start += tile.segmentStride)
    {
        for (Size k = start; k < start + tile.depth; ++k, panel += width)
        {
            for (Size r = 0; r < Rows; ++r)
            {
                for (Size c = 0; c < width; ++c)
                    sums[r][c] += static_cast<std::uint32_t>(RowOf(tile, r)[k] * panel[c]);
            }
        }
    }
    for (Size r = 0; r < Rows; ++r)
        __builtin_memcpy(results + r * tile.sumStride, sums[r], sizeof sums[r]);
}

#endif

template <typename Weight>
struct WordTiles
{
    static constexpr IntegerMicrokernel Shape = {Stored::Signed16, UnitColumns,     DepthGroup,
                                                 DepthStep,        IntegerTileRows, ProductsPerCycle};

    template <Size Rows, Size Units>
    static void Multiply(const IntegerTile& argument)
    {
        IntegerTile tile = argument;
        for (Size p = 0; p < tile.panelCount; ++p)
            MultiplyPanel<Rows, Units>(tile, reinterpret_cast<const Weight*>(tile.panels + p * tile.panelStride),
                                       tile.sums + p * Units * UnitColumns);
    }
};

constexpr IntegerMicrokernel WordCore = ListCore<WordTiles<std::int8_t>>();

ULNA_END_KERNELS
