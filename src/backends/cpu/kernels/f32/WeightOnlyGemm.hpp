// The microkernels for float32 input and weight-only quantized weights, of 4 or 8 bits:
//
//     weights[k][n] = (stored[k][n] - zeroPoint) * scale[n]
//
// Each weight becomes exactly the float that dequantizing gives, and the terms are added in the order of Gemm.hpp, so
// the results equal those of float weights to the bit. A panel is always four vectors wide. Its integers are unsigned,
// and each lane has its weights for all four vectors side by side, so that one load serves the whole step:
//
//     panel  | bias: nr floats | scale: nr floats | zero point, in nr floats | k = 0 | k = 1 | ...
//     step   | lane 0: v0 v1 v2 v3 | lane 1: v0 v1 v2 v3 | ...          where column = v * Lanes + lane
//
// Registers, for two rows: 8 accumulators, 2 broadcasts, 1 of weights, and 8 scales and terms, some of which x86 reads
// from memory. For more rows the driver dequantizes a block of panels and uses the float microkernels.
#pragma once

#include "backends/cpu/kernels/float/Gemm.hpp"

ULNA_BEGIN_KERNELS

constexpr Size WeightOnlyVectors = 4;
constexpr Size WeightOnlyHeaderRows = 3;

/// Dequantizes the weights of one panel.
template <Size Bits, bool HasZeroPoint>
class PanelReader
{
public:
    static constexpr Size RowBytes = WeightOnlyVectors * Lanes * Bits / 8;

    ULNA_INLINE explicit PanelReader(const float* panel) : m_Panel(panel)
    {
        const float zero = panel[2 * Width];
        ULNA_UNROLL
        for (Size v = 0; v < WeightOnlyVectors; ++v)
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
        return reinterpret_cast<const unsigned char*>(m_Panel + WeightOnlyHeaderRows * Width);
    }

    ULNA_INLINE Vec Weights(const unsigned char* row, Size v) const
    {
        if (v == 0)
            __builtin_prefetch(row + Ahead);
        const Vec stored = LoadField<Bits>(row, static_cast<int>(v));
        return IsFused ? Fma(stored, m_Factors[v], m_Terms[v]) : (stored + m_Terms[v]) * m_Factors[v];
    }

private:
    static constexpr Size Width = WeightOnlyVectors * Lanes;
    /// How far ahead to prefetch, in bytes. The hardware prefetcher does not hide memory's latency for so slow a
    /// stream.
    static constexpr Size Ahead = 2048;
    /// Whether one FMA dequantizes. That is exact for symmetric weights, whose stored zero point is a power of two. On
    /// NEON an FMA overwrites its addend, so it would save nothing.
    static constexpr bool IsFused = HasFma && !HasZeroPoint && !MultipliesByLane;

    const float* m_Panel;
    Vec m_Factors[WeightOnlyVectors];
    Vec m_Terms[WeightOnlyVectors];
};

template <Size Rows, typename Reader>
ULNA_INLINE void MultiplyWeightOnlyPanel(Vec (&accumulators)[Rows * WeightOnlyVectors], const GemmTile& tile,
                                         Size rowOffset, Size column, const float* panel)
{
    const Reader reader(panel);
    ULNA_UNROLL
    for (Size i = 0; i < Rows * WeightOnlyVectors; ++i)
        accumulators[i] =
            tile.accumulates
                ? Load(Floats(tile.outputs[i / WeightOnlyVectors]) + column + i % WeightOnlyVectors * Lanes)
                : reader.Bias(i % WeightOnlyVectors);
    const unsigned char* stored = reader.Rows() + tile.stepsBefore * Reader::RowBytes;
    for (Size segment = 0; segment < tile.segments; ++segment)
    {
        const void* const* rows = tile.rows + segment * Rows;
        for (Size k = rowOffset; k < rowOffset + tile.segmentDepth; ++k, stored += Reader::RowBytes)
        {
            Vec inputs[Rows];
            ULNA_UNROLL
            for (Size r = 0; r < Rows; ++r)
                inputs[r] = Splat(Floats(rows[r])[k]);
            ULNA_UNROLL
            for (Size v = 0; v < WeightOnlyVectors; ++v)
            {
                const Vec weights = reader.Weights(stored, v);
                ULNA_UNROLL
                for (Size r = 0; r < Rows; ++r)
                    AddProduct(accumulators[r * WeightOnlyVectors + v], inputs[r], weights);
            }
        }
    }
}

template <Size Rows, typename Reader>
void WeightOnlyGemm(const GemmTile& tile)
{
    constexpr Size width = WeightOnlyVectors * Lanes;
    for (Size again = 0; again <= tile.repeat.count; ++again)
    {
        const float* panel = PanelsOf(tile, again);
        for (Size done = 0; done < tile.columns; done += width, panel += tile.panelStride / Size{sizeof(float)})
        {
            const Size column = tile.firstColumn + done;
            Vec accumulators[Rows * WeightOnlyVectors];
            MultiplyWeightOnlyPanel<Rows, Reader>(accumulators, tile, again * tile.repeat.rows, column, panel);
            float results[Rows * width];
            ULNA_UNROLL
            for (Size i = 0; i < Rows * WeightOnlyVectors; ++i)
                Store(results + i * Lanes, accumulators[i]);
            StoreRows(results, width, tile, again, column, Least(tile.columns - done, width));
        }
    }
}

template <typename Reader>
void DequantizePanel(const void* panel, Size depth, const BlockLayout& /*blocks*/, const PanelColumns* targets)
{
    const Reader reader(Floats(panel));
    PanelColumns to[WeightOnlyVectors];
    ULNA_UNROLL
    for (Size v = 0; v < WeightOnlyVectors; ++v)
    {
        to[v] = targets[v];
        Store(to[v].first, reader.Bias(v));
    }
    const unsigned char* stored = reader.Rows();
    for (Size k = 0; k < depth; ++k, stored += Reader::RowBytes)
    {
        Vec weights[WeightOnlyVectors];
        ULNA_UNROLL
        for (Size v = 0; v < WeightOnlyVectors; ++v)
            weights[v] = reader.Weights(stored, v);
        ULNA_UNROLL
        for (Size v = 0; v < WeightOnlyVectors; ++v)
            Store(to[v].first += to[v].stride, weights[v]);
    }
}

template <typename Reader, bool IsLong>
struct WeightOnlyTiles
{
    template <Size Rows, Size Units>
    static constexpr TileFunction Tile =
        IsLong ? LongSumTile<WeightOnlyGemm<Rows, Reader>, WeightOnlyVectors * Lanes> : WeightOnlyGemm<Rows, Reader>;
};

template <Size Bits, bool HasZeroPoint, typename Reader = PanelReader<Bits, HasZeroPoint>>
constexpr Microkernel WeightOnlyMicrokernel = {.weights = Bits == 4 ? ElementType::Nibble : ElementType::Unsigned8,
                                               .mr = 2,
                                               .nr = WeightOnlyVectors * Lanes,
                                               .unit = WeightOnlyVectors * Lanes,
                                               .depthStep = 2, // So that a column of nibbles takes whole bytes.
                                               .headerBytes = WeightOnlyHeaderRows * sizeof(float),
                                               .macsPerCycle = 2 * Lanes,
                                               .packWeights = PackWeightOnly,
                                               .dequantize = DequantizePanel<Reader>,
                                               .tiles = TilesOf<WeightOnlyTiles<Reader, false>, 2, 1>.functions,
                                               .longTiles = TilesOf<WeightOnlyTiles<Reader, true>, 2, 1>.functions};

ULNA_END_KERNELS
