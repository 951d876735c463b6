// The core of convolution and matrix multiplication: a tile of results that stays in registers.
#pragma once

#include "backends/cpu/kernels/Math.hpp"

ULNA_BEGIN_KERNELS

#if defined(__aarch64__) && defined(ULNA_LANES)
#define ULNA_BY_LANE 1
#else
#define ULNA_BY_LANE 0
#endif
constexpr bool MultipliesByLane = ULNA_BY_LANE;

/// Besides its sums, a tile holds one row of a panel. NEON's also holds a vector of each of its own rows, and any other
/// one broadcast, and without FMA one product.
constexpr Size TileRows(Size vectors)
{
    const Size fit =
        MultipliesByLane ? (Registers - vectors) / (vectors + 1) : (Registers - vectors - (HasFma ? 1 : 2)) / vectors;
    return fit < MaxTileRows ? fit : MaxTileRows;
}

template <Size Rows, Size Vectors>
ULNA_INLINE void Accumulate(Vec (&sums)[Rows * Vectors], const float* const (&rows)[Rows], Size k, const float* panel)
{
    Vec weights[Vectors];
    ULNA_UNROLL
    for (Size v = 0; v < Vectors; ++v)
        weights[v] = Load(panel + v * Lanes);
    ULNA_UNROLL
    for (Size r = 0; r < Rows; ++r)
    {
        const Vec input = Splat(rows[r][k]);
        ULNA_UNROLL
        for (Size v = 0; v < Vectors; ++v)
            AddProduct(sums[r * Vectors + v], input, weights[v]);
    }
}

#if ULNA_BY_LANE
/// The steps of the depth from `Lane` to the last that `inputs` holds, for one panel.
template <Size Rows, Size Vectors, int Lane = 0>
ULNA_INLINE void AccumulateLanes(Vec (&sums)[Rows * Vectors], const Vec (&inputs)[Rows], const float* panel)
{
    Vec weights[Vectors];
    ULNA_UNROLL
    for (Size v = 0; v < Vectors; ++v)
        weights[v] = Load(panel + (Lane * Vectors + v) * Lanes);
    ULNA_UNROLL
    for (Size v = 0; v < Vectors; ++v)
    {
        // With the intrinsic, GCC reorders a full tile until it spills.
        ULNA_UNROLL
        for (Size r = 0; r < Rows; ++r)
            asm volatile("fmla %0.4s, %1.4s, %2.s[%3]"
                         : "+w"(sums[r * Vectors + v].raw)
                         : "w"(weights[v].raw), "w"(inputs[r].raw), "i"(Lane));
    }
    if constexpr (Lane + 1 < Lanes)
        AccumulateLanes<Rows, Vectors, Lane + 1>(sums, inputs, panel);
}

/// Four steps of the depth, from one load of each row. A broadcast would take a multiplier's turn on most Arm cores.
template <Size Rows, Size Vectors, Size Count>
ULNA_INLINE void AccumulateFour(Vec (&sums)[Count][Rows * Vectors], const float* const (&rows)[Rows], Size k,
                                const float* panel, Size apart)
{
    Vec inputs[Rows];
    ULNA_UNROLL
    for (Size r = 0; r < Rows; ++r)
        inputs[r] = Load(rows[r] + k);
    ULNA_UNROLL
    for (Size p = 0; p < Count; ++p)
        AccumulateLanes<Rows, Vectors>(sums[p], inputs, panel + p * apart);
}
#endif

/// Where one repeat of a tile lies, from the tile's own pointers.
struct TilePlace
{
    Size rows;
    Size outputs;
    Size residuals;
};

/// With `tails`, each row's last vector is there in place of its output, and its residual is there already.
template <Size Rows, Size Vectors, bool HasTails = false>
ULNA_INLINE void StoreTile(Vec (&sums)[Rows * Vectors], const GemmTile& tile, const TilePlace& place, Size column,
                           float* tails = nullptr)
{
    const auto pick = [&](auto* row, Size r, Size v) {
        return HasTails && v == Vectors - 1 ? tails + r * Lanes : row + v * Lanes;
    };
    if (const float* const* residuals = tile.residuals)
    {
        const Size offset = place.residuals + column;
        ULNA_UNROLL
        for (Size i = 0; i < Rows * Vectors; ++i)
            sums[i] = AddResidual(sums[i], Load(pick(residuals[i / Vectors] + offset, i / Vectors, i % Vectors)));
    }
    Finish(sums, tile.epilogue);
    float* const* outputs = tile.outputs;
    const Size offset = place.outputs + column;
    ULNA_UNROLL
    for (Size r = 0; r < Rows; ++r)
    {
        float* output = outputs[r] + offset;
        ULNA_UNROLL
        for (Size v = 0; v < Vectors; ++v)
            Store(pick(output, r, v), sums[r * Vectors + v]);
    }
}

/// Moves the first `count` floats of each row's tail to its output, or from its residual. It goes by the bits of the
/// count, which branches once for all the rows.
template <Size Piece = Lanes / 2, typename Float>
ULNA_INLINE void MoveTails(float* tails, Float* const* rows, Size rowCount, Size offset, Size count)
{
    if (count & Piece)
    {
        for (Size r = 0; r < rowCount; ++r)
        {
            if constexpr (__is_same(Float, float))
                __builtin_memcpy(rows[r] + offset, tails + r * Lanes, Piece * sizeof(float));
            else
                __builtin_memcpy(tails + r * Lanes, rows[r] + offset, Piece * sizeof(float));
        }
        tails += Piece;
        offset += Piece;
    }
    if constexpr (Piece > 1)
        MoveTails<Piece / 2>(tails, rows, rowCount, offset, count);
}

// These are apart so that they take no registers from the tiles.
[[gnu::noinline]] inline void ReadTails(float* tails, const float* const* rows, Size rowCount, Size offset, Size count)
{
    for (Size r = 0; r < rowCount; ++r)
        Store(tails + r * Lanes, Splat(0));
    MoveTails(tails, rows, rowCount, offset, count);
}

[[gnu::noinline]] inline void WriteTails(float* tails, float* const* rows, Size rowCount, Size offset, Size count)
{
    MoveTails(tails, rows, rowCount, offset, count);
}

ULNA_INLINE void Prefetch(std::size_t address)
{
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2); // NOLINT(performance-no-int-to-ptr)
}

/// Keeps the compiler from working out a loop's trips beforehand, which at small depths costs more than it saves.
ULNA_INLINE void Obscure(Size& counter) { asm("" : "+r"(counter)); }

/// Sums the tile's rows against `Count` panels, from `panel` on, and moves that past them. A partial tile comes with
/// its sums, and any other starts from the bias.
template <Size Rows, Size Vectors, bool IsPartial = false, Size Count>
ULNA_INLINE void SumPanels(Vec (&sums)[Count][Rows * Vectors], const GemmTile& tile, Size rowOffset,
                           const float*& panel, std::size_t& prefetch)
{
    constexpr Size width = Vectors * Lanes;
    constexpr Size unroll = Count > 1 && !MultipliesByLane ? 1 : 4;
    const Size depth = tile.segmentDepth;
    const Size before = IsPartial ? tile.stepsBefore : 0;
    const Size after = IsPartial ? tile.stepsAfter : 0;
    const Size apart = (before + tile.segments * depth + after + 1) * width;
    if constexpr (!IsPartial)
    {
        ULNA_UNROLL
        for (Size i = 0; i < Count * Rows * Vectors; ++i)
            sums[i / (Rows * Vectors)][i % (Rows * Vectors)] =
                Load(panel + i / (Rows * Vectors) * apart + i % Vectors * Lanes);
    }
    panel += (before + 1) * width;
    for (Size segment = 0; segment < tile.segments; ++segment)
    {
        const float* rows[Rows];
        ULNA_UNROLL
        for (Size r = 0; r < Rows; ++r)
            rows[r] = tile.rows[segment * MaxTileRows + r];
        Size k = rowOffset;
        const Size end = k + depth;
        for (; unroll > 1 && k + unroll <= end; k += unroll, panel += unroll * width)
        {
            Obscure(k);
            Prefetch(prefetch);
            Prefetch(prefetch + static_cast<std::size_t>(tile.prefetchGap));
            prefetch += static_cast<std::size_t>(tile.prefetchStep);
#if ULNA_BY_LANE
            AccumulateFour<Rows, Vectors>(sums, rows, k, panel, apart);
#else
            ULNA_UNROLL
            for (Size step = 0; step < unroll; ++step)
                Accumulate<Rows, Vectors>(sums[0], rows, k + step, panel + step * width);
#endif
        }
        for (; k < end; ++k, panel += width)
        {
            Obscure(k);
            ULNA_UNROLL
            for (Size p = 0; p < Count; ++p)
                Accumulate<Rows, Vectors>(sums[p], rows, k, panel + p * apart);
        }
    }
    panel += after * width + (Count - 1) * apart;
}

/// One row takes several panels at once, for more sums in flight and more streams from memory.
constexpr Size PanelsTogether(Size rows, Size vectors) { return rows > 1 ? 1 : vectors > 2 ? 3 : 4; }

/// Each result adds its terms in the order of the depth, so it does not depend on the tile or the thread.
template <Size Rows, Size Vectors>
void Gemm(const GemmTile& tile)
{
    constexpr Size width = Vectors * Lanes;
    constexpr Size together = PanelsTogether(Rows, Vectors);
    std::size_t prefetch = tile.prefetch;
    for (Size again = 0; again <= tile.repeat.count; ++again)
    {
        const TilePlace place = {again * tile.repeat.rows, again * tile.repeat.outputs, again * tile.repeat.residuals};
        const float* panel = tile.panels + again * tile.repeat.panels;
        Size done = 0;
        if constexpr (together > 1)
        {
            for (; done + together * width <= tile.columns; done += together * width)
            {
                Vec sums[together][Vectors];
                SumPanels<1, Vectors>(sums, tile, place.rows, panel, prefetch);
                ULNA_UNROLL
                for (Size p = 0; p < together; ++p)
                    StoreTile<1, Vectors>(sums[p], tile, place, tile.firstColumn + done + p * width);
            }
        }
        for (; done < tile.columns; done += width)
        {
            const Size column = tile.firstColumn + done;
            const Size tail = tile.columns - done - (width - Lanes);
            float tails[Rows * Lanes];
            if (tail < Lanes && tile.residuals)
                ReadTails(tails, tile.residuals, Rows, place.residuals + column + width - Lanes, tail);
            Vec sums[1][Rows * Vectors];
            SumPanels<Rows, Vectors>(sums, tile, place.rows, panel, prefetch);
            if (tail >= Lanes)
                StoreTile<Rows, Vectors>(sums[0], tile, place, column);
            else
            {
                StoreTile<Rows, Vectors, true>(sums[0], tile, place, column, tails);
                WriteTails(tails, tile.outputs, Rows, place.outputs + column + width - Lanes, tail);
            }
        }
    }
}

/// For a partial tile, whose columns are whole panels. It takes `Count` of them at a time, and then single ones.
template <Size Rows, Size Vectors, Size Count = PanelsTogether(Rows, Vectors)>
ULNA_INLINE void AddToPanels(const GemmTile& tile, const float* panel, Size column, std::size_t prefetch)
{
    constexpr Size width = Vectors * Lanes;
    for (; column + Count * width <= tile.columns; column += Count * width)
    {
        const auto place = [&](Size p, Size i) {
            return tile.outputs[i / Vectors] + column + p * width + i % Vectors * Lanes;
        };
        constexpr Size each = Rows * Vectors;
        Vec sums[Count][each];
        ULNA_UNROLL
        for (Size i = 0; i < Count * each; ++i)
            sums[i / each][i % each] = Load(place(i / each, i % each));
        SumPanels<Rows, Vectors, true>(sums, tile, 0, panel, prefetch);
        ULNA_UNROLL
        for (Size i = 0; i < Count * each; ++i)
            Store(place(i / each, i % each), sums[i / each][i % each]);
    }
    if constexpr (Count > 1)
        AddToPanels<Rows, Vectors, 1>(tile, panel, column, prefetch);
}

/// It is apart from Gemm(), where even one branch upsets the compiler's choice of registers.
template <Size Rows, Size Vectors>
void PartialGemm(const GemmTile& tile)
{
    AddToPanels<Rows, Vectors>(tile, tile.panels, 0, tile.prefetch);
}

/// A tile of fewer than four rows would load more than it computes.
template <Size Rows = 1, Size Vectors = 1>
constexpr void ListGemms(Kernels& kernels)
{
    kernels.gemm[Vectors][Rows] = Gemm<Rows, Vectors>;
    kernels.partialGemm[Vectors][Rows] = PartialGemm<Rows, Vectors>;
    if constexpr (Rows < TileRows(Vectors))
        ListGemms<Rows + 1, Vectors>(kernels);
    else if constexpr (Vectors < MaxTileVectors && TileRows(Vectors + 1) >= 4)
        ListGemms<1, Vectors + 1>(kernels);
}

ULNA_END_KERNELS
