// The microkernel for float32 input and weights that are kept as bfloat16. It is WeightOnlyGemm.hpp's with another
// reader, so its results too equal those of float weights to the bit.
//
//     panel  | bias: nr floats | k = 0 | k = 1 | ...
//     step   | lane 0: v0 v1 | lane 1: v0 v1 | ... | lane 0: v2 v3 | lane 1: v2 v3 | ...     column = v * Lanes + lane
#pragma once

#include "backends/cpu/kernels/f32/WeightOnlyGemm.hpp"

ULNA_BEGIN_KERNELS

class Bfloat16Reader
{
public:
    static constexpr Size Width = WeightOnlyVectors * Lanes;
    static constexpr Size RowBytes = 2 * Width;

    ULNA_INLINE explicit Bfloat16Reader(const float* panel) : m_Panel(panel) {}

    ULNA_INLINE Vec Bias(Size v) const { return Load(m_Panel + v * Lanes); }
    ULNA_INLINE const unsigned char* Rows() const { return reinterpret_cast<const unsigned char*>(m_Panel + Width); }

    ULNA_INLINE static Vec Weights(const unsigned char* row, Size v)
    {
        constexpr Size aheadBytes = 1024; // The best for one row on a Zen 4, with either width of vector.
        const Size offset = v / 2 * (RowBytes / 2);
        if (v % 2 == 0 && offset % PrefetchLineBytes == 0)
            Prefetch(reinterpret_cast<std::size_t>(row) + static_cast<std::size_t>(offset + aheadBytes));
        return LoadBfloat16(row + offset, static_cast<int>(v % 2));
    }

private:
    const float* m_Panel;
};

/// Packs a few steps of the depth as floats, which serves every layout of the source, and then keeps their high halves.
inline void PackBfloat16Panel(const Microkernel& kernel, const WeightSource& source, const PanelShape& shape,
                              void* panel)
{
    constexpr Size width = Bfloat16Reader::Width;
    constexpr Size stepsAtOnce = 64;
    const Size used = (shape.columns + Lanes - 1) / Lanes * Lanes;
    float floats[(stepsAtOnce + 1) * width];
    auto* to = reinterpret_cast<unsigned char*>(Floats(panel) + width);
    for (Size start = 0; start < shape.segmentDepth; start += stepsAtOnce)
    {
        WeightSource part = source;
        part.offset += start * source.depthStride;
        PanelShape partShape = shape;
        partShape.width = used;
        partShape.segmentDepth = Least(stepsAtOnce, shape.segmentDepth - start);
        PackFloatPanel(kernel, part, partShape, floats);
        const auto load = [&](Size row, Size c) { return c < used ? Load(floats + row * used + c) : Splat(0); };
        for (Size c = 0; start == 0 && c < width; c += Lanes)
            Store(Floats(panel) + c, load(0, c));
        for (Size k = 0; k < partShape.segmentDepth; ++k)
        {
            for (Size c = 0; c < width; c += 2 * Lanes, to += Lanes * Size{sizeof(float)})
                StoreBfloat16s(to, load(k + 1, c), load(k + 1, c + Lanes));
        }
    }
}

/// Widening needs no scales, so a tile has the registers for as many rows as a float one.
constexpr Size Bfloat16Rows = TileRows(WeightOnlyVectors);

constexpr Microkernel Bfloat16Microkernel = {
    .weights = ElementType::Bfloat16,
    .mr = Bfloat16Rows,
    .nr = Bfloat16Reader::Width,
    .unit = Bfloat16Reader::Width,
    .headerBytes = sizeof(float),
    .macsPerCycle = 2 * Lanes,
    .packWeights = PackBfloat16Panel,
    .dequantize = DequantizePanel<Bfloat16Reader>,
    .tiles = TilesOf<WeightOnlyTiles<Bfloat16Reader, false>, Bfloat16Rows, 1>.functions,
    .longTiles = TilesOf<WeightOnlyTiles<Bfloat16Reader, true>, Bfloat16Rows, 1>.functions};

ULNA_END_KERNELS
