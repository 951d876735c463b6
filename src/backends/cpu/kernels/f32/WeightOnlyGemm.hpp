// Float products whose weights are stored as bytes or nibbles. Each weight becomes the very float that dequantizing
// gives, and the terms are added in Gemm's order, so the results are those of the wide weights to the bit.
#pragma once

#include "backends/cpu/kernels/f32/Gemm.hpp"

ULNA_BEGIN_KERNELS

/// Reads one narrow panel.
template <Size Bits, bool HasOffset>
class NarrowReader
{
public:
    static constexpr Size RowBytes = NarrowVectors * Lanes * Bits / 8;

    ULNA_INLINE explicit NarrowReader(const float* panel) : m_Panel(panel)
    {
        const float zero = panel[2 * Width];
        ULNA_UNROLL
        for (Size v = 0; v < NarrowVectors; ++v)
        {
            const auto place = static_cast<float>(1 << v * Bits % 24); // As LoadField() leaves it.
            const Vec scale = Load(panel + Width + v * Lanes);
            m_Factors[v] = scale * Splat(1 / place);
            m_Terms[v] = IsFused ? scale * Splat(-zero) : Splat(-zero * place);
        }
    }

    ULNA_INLINE Vec Bias(Size v) const { return Load(m_Panel + v * Lanes); }
    ULNA_INLINE const unsigned char* Rows() const
    {
        return reinterpret_cast<const unsigned char*>(m_Panel + NarrowHeadRows * Width);
    }

    ULNA_INLINE Vec Weights(const unsigned char* row, Size v) const
    {
        if (v == 0)
            __builtin_prefetch(row + Ahead);
        const Vec stored = LoadField<Bits>(row, static_cast<int>(v));
        return IsFused ? Fma(stored, m_Factors[v], m_Terms[v]) : (stored + m_Terms[v]) * m_Factors[v];
    }

private:
    static constexpr Size Width = NarrowVectors * Lanes;
    /// One stream this slow does not wake the CPU's own prefetcher enough to hide the latency of memory.
    static constexpr Size Ahead = 2048;
    /// Without an offset, what stands for zero is a power of two, and its product with the scale is exact. NEON's
    /// multiply-add overwrites its term, so there it saves nothing.
    static constexpr bool IsFused = HasFma && !HasOffset && !MultipliesByLane;

    const float* m_Panel;
    Vec m_Factors[NarrowVectors];
    Vec m_Terms[NarrowVectors];
};

/// Adds one panel's products to `sums`, and gives the panel after it.
template <Size Rows, typename Reader>
ULNA_INLINE const float* SumNarrowPanel(Vec (&sums)[Rows * NarrowVectors], const GemmTile& tile, Size rowOffset,
                                        Size column, const float* panel)
{
    const Reader reader(panel);
    ULNA_UNROLL
    for (Size i = 0; i < Rows * NarrowVectors; ++i)
        sums[i] = tile.isPartial ? Load(tile.outputs[i / NarrowVectors] + column + i % NarrowVectors * Lanes)
                                 : reader.Bias(i % NarrowVectors);
    const unsigned char* stored = reader.Rows() + tile.stepsBefore * Reader::RowBytes;
    for (Size segment = 0; segment < tile.segments; ++segment)
    {
        const float* const* rows = tile.rows + segment * MaxTileRows;
        for (Size k = rowOffset; k < rowOffset + tile.segmentDepth; ++k, stored += Reader::RowBytes)
        {
            Vec inputs[Rows];
            ULNA_UNROLL
            for (Size r = 0; r < Rows; ++r)
                inputs[r] = Splat(rows[r][k]);
            ULNA_UNROLL
            for (Size v = 0; v < NarrowVectors; ++v)
            {
                const Vec weights = reader.Weights(stored, v);
                ULNA_UNROLL
                for (Size r = 0; r < Rows; ++r)
                    AddProduct(sums[r * NarrowVectors + v], inputs[r], weights);
            }
        }
    }
    const Size depth = tile.stepsBefore + tile.segments * tile.segmentDepth + tile.stepsAfter;
    return reinterpret_cast<const float*>(stored + (tile.stepsAfter + depth % 2) * Reader::RowBytes);
}

/// A panel is deep, so its end need not be quick. It is apart so that all the kernels share it.
[[gnu::noinline]] inline void StoreNarrowRow(const float* sums, const float* residual, float* output, Size columns,
                                             const Epilogue& epilogue)
{
    for (Size c = 0; c < columns; c += Lanes)
    {
        Vec result[1] = {residual ? AddResidual(Load(sums + c), LoadUpTo(residual + c, columns - c)) : Load(sums + c)};
        Finish(result, epilogue);
        StoreUpTo(output + c, result[0], columns - c);
    }
}

template <Size Rows, typename Reader>
void NarrowGemm(const GemmTile& tile)
{
    constexpr Size width = NarrowVectors * Lanes;
    for (Size again = 0; again <= tile.repeat.count; ++again)
    {
        const float* panel = tile.panels + again * tile.repeat.panels;
        for (Size done = 0; done < tile.columns; done += width)
        {
            const Size column = tile.firstColumn + done;
            Vec sums[Rows * NarrowVectors];
            panel = SumNarrowPanel<Rows, Reader>(sums, tile, again * tile.repeat.rows, column, panel);
            float results[Rows * width];
            ULNA_UNROLL
            for (Size i = 0; i < Rows * NarrowVectors; ++i)
                Store(results + i * Lanes, sums[i]);
            for (Size r = 0; r < Rows; ++r)
                StoreNarrowRow(results + r * width,
                               tile.residuals ? tile.residuals[r] + again * tile.repeat.residuals + column : nullptr,
                               tile.outputs[r] + again * tile.repeat.outputs + column,
                               Least(tile.columns - done, width), tile.epilogue);
        }
    }
}

template <typename Reader>
void WidenPanel(const float* panel, Size depth, const WideColumns (&targets)[NarrowVectors])
{
    const Reader reader(panel);
    WideColumns to[NarrowVectors];
    ULNA_UNROLL
    for (Size v = 0; v < NarrowVectors; ++v)
    {
        to[v] = targets[v];
        Store(to[v].first, reader.Bias(v));
    }
    const unsigned char* stored = reader.Rows();
    for (Size k = 0; k < depth; ++k, stored += Reader::RowBytes)
    {
        Vec weights[NarrowVectors];
        ULNA_UNROLL
        for (Size v = 0; v < NarrowVectors; ++v)
            weights[v] = reader.Weights(stored, v);
        ULNA_UNROLL
        for (Size v = 0; v < NarrowVectors; ++v)
            Store(to[v].first += to[v].stride, weights[v]);
    }
}

template <Size Bits, bool HasOffset>
constexpr WeightOnlyKernels ListNarrow()
{
    using Reader = NarrowReader<Bits, HasOffset>;
    return {{NarrowGemm<1, Reader>, NarrowGemm<2, Reader>}, WidenPanel<Reader>};
}

ULNA_END_KERNELS
