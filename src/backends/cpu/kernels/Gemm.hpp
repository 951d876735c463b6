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

template <Size Rows, Size Vectors>
ULNA_INLINE void StoreTile(Vec (&sums)[Rows * Vectors], const GemmTile& tile, Size column)
{
    if (tile.residuals)
    {
        ULNA_UNROLL
        for (Size i = 0; i < Rows * Vectors; ++i)
            sums[i] = sums[i] + Load(tile.residuals[i / Vectors] + column + i % Vectors * Lanes);
    }
    Finish(sums, tile.epilogue);
    float* const* outputs = tile.outputs;
    ULNA_UNROLL
    for (Size r = 0; r < Rows; ++r)
    {
        float* output = outputs[r] + column;
        ULNA_UNROLL
        for (Size v = 0; v < Vectors; ++v)
            Store(output + v * Lanes, sums[r * Vectors + v]);
    }
}

/// The same for a panel that ends within a vector. It is apart so that it takes no registers from the tiles.
[[gnu::noinline]] inline void StorePartialTile(const float* sums, Size rows, const GemmTile& tile, Size column,
                                               Size count)
{
    for (Size r = 0; r < rows; ++r)
    {
        for (Size i = 0; i < count; i += Lanes, sums += Lanes)
        {
            Vec result[1] = {Load(sums)};
            if (tile.residuals)
                result[0] = result[0] + LoadUpTo(tile.residuals[r] + column + i, count - i);
            Finish(result, tile.epilogue);
            StoreUpTo(tile.outputs[r] + column + i, result[0], count - i);
        }
    }
}

/// Each result adds its terms in the order of the depth, so it does not depend on the tile or the thread.
template <Size Rows, Size Vectors>
void Gemm(const GemmTile& tile)
{
    constexpr Size width = Vectors * Lanes;
    const float* panel = tile.panels;
    std::size_t prefetch = tile.prefetch;
    for (Size done = 0; done < tile.columns; done += width)
    {
        Vec sums[Rows * Vectors];
        ULNA_UNROLL
        for (Size i = 0; i < Rows * Vectors; ++i)
            sums[i] = Load(panel + i % Vectors * Lanes);
        panel += width;
        for (Size segment = 0; segment < tile.segments; ++segment)
        {
            const float* rows[Rows];
            ULNA_UNROLL
            for (Size r = 0; r < Rows; ++r)
                rows[r] = tile.rows[segment * MaxTileRows + r];
            const Size depth = tile.segmentDepth;
            Size k = 0;
            for (; k + 4 <= depth; k += 4, panel += 4 * width)
            {
                __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2); // NOLINT(performance-no-int-to-ptr)
                prefetch += static_cast<std::size_t>(tile.prefetchStep);
                ULNA_UNROLL
                for (Size step = 0; step < 4; ++step)
                    Accumulate<Rows, Vectors>(sums, rows, k + step, panel + step * width);
            }
            for (; k < depth; ++k, panel += width)
                Accumulate<Rows, Vectors>(sums, rows, k, panel);
        }
        if (tile.columns - done < width)
        {
            float spilled[Rows * width];
            ULNA_UNROLL
            for (Size i = 0; i < Rows * Vectors; ++i)
                Store(spilled + i * Lanes, sums[i]);
            return StorePartialTile(spilled, Rows, tile, tile.firstColumn + done, tile.columns - done);
        }
        StoreTile<Rows, Vectors>(sums, tile, tile.firstColumn + done);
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
