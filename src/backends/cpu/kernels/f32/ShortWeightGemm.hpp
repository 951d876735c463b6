// The microkernels for float32 input and weights that are kept in 16 bits, as bfloat16 or as float16. They are
// WeightOnlyGemm.hpp's with another reader, so their results too equal those of float weights to the bit.
//
//     panel     | bias: nr floats | k = 0 | k = 1 | ...
//     bfloat16  | lane 0: v0 v1 | lane 1: v0 v1 | ... | lane 0: v2 v3 | lane 1: v2 v3 | ...   column = v * Lanes + lane
//     float16   | column 0 | column 1 | ...
#pragma once

#include "backends/cpu/kernels/f32/PackPanel.hpp"
#include "backends/cpu/kernels/f32/WeightOnlyGemm.hpp"

ULNA_BEGIN_KERNELS

template <ElementType Type>
class ShortWeightReader
{
public:
    static constexpr Size Width = WeightOnlyVectors * Lanes;
    static constexpr Size RowBytes = 2 * Width;

    ULNA_INLINE explicit ShortWeightReader(const float* panel) : m_Panel(panel) {}

    ULNA_INLINE Vec Bias(Size v) const { return Load(m_Panel + v * Lanes); }
    ULNA_INLINE const unsigned char* Rows() const { return reinterpret_cast<const unsigned char*>(m_Panel + Width); }

    ULNA_INLINE static Vec Weights(const unsigned char* row, Size v)
    {
        constexpr Size aheadBytes = 1024; // The best for one row on a Zen 4, with either width of vector.
        const Size offset = v / 2 * (RowBytes / 2);
        if (v % 2 == 0 && offset % PrefetchLineBytes == 0)
            Prefetch(reinterpret_cast<std::size_t>(row) + static_cast<std::size_t>(offset + aheadBytes));
        return Type == ElementType::Float16 ? LoadFloat16(row + 2 * v * Lanes)
                                            : LoadBfloat16(row + offset, static_cast<int>(v % 2));
    }

    /// Packs two vectors of a step.
    ULNA_INLINE static void Write(unsigned char* to, Vec first, Vec second)
    {
        if constexpr (Type == ElementType::Bfloat16)
            return StoreBfloat16s(to, first, second);
        StoreFloat16(to, first);
        StoreFloat16(to + 2 * Lanes, second);
    }

private:
    const float* m_Panel;
};

/// Packs a few steps of the depth as floats, which serves every layout of the source, and then narrows them.
template <typename Reader>
void PackShortWeights(const Microkernel& kernel, const WeightSource& source, const PanelShape& shape, void* panel)
{
    constexpr Size width = Reader::Width;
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
                Reader::Write(to, load(k + 1, c), load(k + 1, c + Lanes));
        }
    }
}

/// Widening needs no scales, so a tile has the registers for as many rows as a float one.
constexpr Size ShortWeightRows = TileRows(WeightOnlyVectors);

template <ElementType Type, typename Reader = ShortWeightReader<Type>>
constexpr Microkernel ShortWeightMicrokernel = {
    .weights = Type,
    .mr = ShortWeightRows,
    .nr = Reader::Width,
    .unit = Reader::Width,
    .headerBytes = sizeof(float),
    .macsPerCycle = 2 * Lanes,
    .packWeights = PackShortWeights<Reader>,
    .dequantize = DequantizePanel<Reader>,
    .tiles = TilesOf<WeightOnlyTiles<Reader, false>, ShortWeightRows, 1>.functions,
    .longTiles = TilesOf<WeightOnlyTiles<Reader, true>, ShortWeightRows, 1>.functions};

template <ElementType Type = ElementType::Float16>
consteval const Microkernel* FindFloat16Gemm()
{
    if constexpr (ConvertsFloat16)
        return &ShortWeightMicrokernel<Type>;
    else
        return nullptr;
}

ULNA_END_KERNELS
