// The core of convolution and matrix multiplication: a tile of results that stays in registers.
#pragma once

#include "backends/cpu/kernels/Math.hpp"

ULNA_BEGIN_KERNELS

/// Besides its sums, a tile holds one row of a panel, one broadcast, and without FMA one product.
constexpr Size TileRows(Size vectors)
{
    const Size fit = (Registers - vectors - (HasFma ? 1 : 2)) / vectors;
    return fit < MaxTileRows ? fit : MaxTileRows;
}

/// On x86 the result may replace any operand. Given that choice, GCC shuffles the sums of an unrolled tile between
/// registers and the stack, which costs a quarter of the speed.
ULNA_INLINE void AddProduct(Vec& sum, Vec a, Vec b)
{
#if defined(ULNA_LANES) && defined(__FMA__)
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#elif defined(ULNA_LANES) && defined(__x86_64__)
    asm volatile("addps %1, %0" : "+x"(sum.raw) : "x"((a * b).raw));
#else
    sum = Fma(a, b, sum);
#endif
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

/// Where one repeat of a tile lies, from the tile's own pointers.
struct TilePlace
{
    Size rows;
    Size outputs;
    Size residuals;
};

template <Size Rows, Size Vectors>
ULNA_INLINE void StoreTile(Vec (&sums)[Rows * Vectors], const GemmTile& tile, const TilePlace& place, Size column)
{
    if (tile.residuals)
    {
        ULNA_UNROLL
        for (Size i = 0; i < Rows * Vectors; ++i)
            sums[i] = sums[i] + Load(tile.residuals[i / Vectors] + place.residuals + column + i % Vectors * Lanes);
    }
    Finish(sums, tile.epilogue);
    float* const* outputs = tile.outputs;
    ULNA_UNROLL
    for (Size r = 0; r < Rows; ++r)
    {
        float* output = outputs[r] + place.outputs + column;
        ULNA_UNROLL
        for (Size v = 0; v < Vectors; ++v)
            Store(output + v * Lanes, sums[r * Vectors + v]);
    }
}

/// The same for a panel that ends within a vector. It is apart so that it takes no registers from the tiles.
[[gnu::noinline]] inline void StorePartialTile(const float* sums, Size rows, const GemmTile& tile, TilePlace place,
                                               Size column, Size count)
{
    const Epilogue epilogue = tile.epilogue;
    for (Size r = 0; r < rows; ++r)
    {
        float* output = tile.outputs[r] + place.outputs + column;
        const float* residual = tile.residuals ? tile.residuals[r] + place.residuals + column : nullptr;
        for (Size i = 0; i < count; i += Lanes, sums += Lanes)
        {
            Vec result[1] = {Load(sums)};
            if (residual)
                result[0] = result[0] + LoadUpTo(residual + i, count - i);
            Finish(result, epilogue);
            StoreUpTo(output + i, result[0], count - i);
        }
    }
}

ULNA_INLINE void Prefetch(std::size_t address)
{
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2); // NOLINT(performance-no-int-to-ptr)
}

/// Sums the tile's rows against `Count` panels, from `panel` on, and moves that past them.
template <Size Rows, Size Vectors, Size Count>
ULNA_INLINE void SumPanels(Vec (&sums)[Count][Rows * Vectors], const GemmTile& tile, Size rowOffset,
                           const float*& panel, std::size_t& prefetch)
{
    constexpr Size width = Vectors * Lanes;
    constexpr Size unroll = Count > 1 ? 1 : 4;
    const Size depth = tile.segmentDepth;
    const Size apart = (tile.segments * depth + 1) * width;
    ULNA_UNROLL
    for (Size i = 0; i < Count * Rows * Vectors; ++i)
        sums[i / (Rows * Vectors)][i % (Rows * Vectors)] =
            Load(panel + i / (Rows * Vectors) * apart + i % Vectors * Lanes);
    panel += width;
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
            Prefetch(prefetch);
            Prefetch(prefetch + static_cast<std::size_t>(tile.prefetchGap));
            prefetch += static_cast<std::size_t>(tile.prefetchStep);
            ULNA_UNROLL
            for (Size step = 0; step < unroll; ++step)
                Accumulate<Rows, Vectors>(sums[0], rows, k + step, panel + step * width);
        }
        for (; k < end; ++k, panel += width)
        {
            ULNA_UNROLL
            for (Size p = 0; p < Count; ++p)
                Accumulate<Rows, Vectors>(sums[p], rows, k, panel + p * apart);
        }
    }
    panel += (Count - 1) * apart;
}

/// Each result adds its terms in the order of the depth, so it does not depend on the tile or the thread.
template <Size Rows, Size Vectors>
void Gemm(const GemmTile& tile)
{
    constexpr Size width = Vectors * Lanes;
    // One row takes several panels at once, for more sums in flight and more streams from memory.
    constexpr Size together = Rows > 1 ? 1 : Vectors > 2 ? 3 : 4;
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
            Vec sums[1][Rows * Vectors];
            SumPanels<Rows, Vectors>(sums, tile, place.rows, panel, prefetch);
            if (tile.columns - done >= width)
            {
                StoreTile<Rows, Vectors>(sums[0], tile, place, tile.firstColumn + done);
                continue;
            }
            float spilled[Rows * width];
            ULNA_UNROLL
            for (Size i = 0; i < Rows * Vectors; ++i)
                Store(spilled + i * Lanes, sums[0][i]);
            StorePartialTile(spilled, Rows, tile, place, tile.firstColumn + done, tile.columns - done);
        }
    }
}

/// A tile of fewer than four rows would load more than it computes.
template <Size Rows = 1, Size Vectors = 1>
constexpr void ListGemms(Kernels& kernels)
{
    kernels.gemm[Vectors][Rows] = Gemm<Rows, Vectors>;
    if constexpr (Rows < TileRows(Vectors))
        ListGemms<Rows + 1, Vectors>(kernels);
    else if constexpr (Vectors < MaxTileVectors && TileRows(Vectors + 1) >= 4)
        ListGemms<1, Vectors + 1>(kernels);
}

ULNA_END_KERNELS
