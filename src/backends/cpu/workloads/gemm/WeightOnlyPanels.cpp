#include "backends/cpu/workloads/gemm/WeightOnlyPanels.hpp"

#include "tensor/Strides.hpp"

namespace ulna::cpu
{

WeightOnlyPanels::WeightOnlyPanels(const Kernels& kernels, const WeightOnlyWeights& weights, Size columns, Size depth)
    : m_Weights(weights), m_Kernels(weights.Bits() == 4     ? kernels.nibbles
                                    : weights.Offset() == 0 ? kernels.bytes
                                                            : kernels.offsetBytes),
      m_BlockedGemm(kernels.blockedGemm), m_Lanes(kernels.lanes), m_Columns(columns), m_Depth(depth)
{}

void WeightOnlyPanels::Pack(float* packed, Size panel, const void* integers, bool areNibbles, const Place& place,
                            const float* bias) const
{
    const Size first = panel * Width();
    const Size columns = std::min(Width(), m_Columns - first);
    const int middle = 1 << (Bits() - 1);
    packed += panel * PanelSize();
    std::fill_n(packed, PanelSize(), 0.0F);
    for (Size column = 0; column < columns; ++column)
    {
        const Size channel = place.firstChannel + first + column;
        packed[column] = bias ? bias[channel] : 0;
        packed[Width() + column] = m_Weights.Scale(channel);
    }
    packed[2 * Width()] = static_cast<float>(m_Weights.Offset() + middle);

    const auto* from = static_cast<const unsigned char*>(integers);
    auto* rows = reinterpret_cast<unsigned char*>(packed + NarrowHeadRows * Width());
    const Size bits = Bits();
    const Size rowBytes = Width() * bits / 8;
    const unsigned mask = (1U << bits) - 1;
    const unsigned flip = m_Weights.Flip() ^ static_cast<unsigned>(middle);
    // A cache line of the depth at a time, as in Panels::Pack().
    for (Size start = 0; start < m_Depth; start += CacheLineBytes)
    {
        const Size end = std::min(start + CacheLineBytes, m_Depth);
        for (Size column = 0; column < columns; ++column)
        {
            const Size bit = (column % m_Lanes * NarrowVectors + column / m_Lanes) * bits;
            const Size step = place.depthStride;
            Size index = place.offset + (first + column) * place.columnStride + start * step;
            for (Size k = start; k < end; ++k, index += step)
            {
                const unsigned stored = areNibbles ? unsigned{from[index >> 1]} >> (index & 1) * 4 : from[index];
                rows[k * rowBytes + (bit >> 3)] |= static_cast<unsigned char>(((stored ^ flip) & mask) << (bit & 7));
            }
        }
    }
}

void WeightOnlyPanels::Multiply(GemmTile& tile, Size rows, const float* packed, Size begin, Size end) const
{
    tile.panels = packed + begin * PanelSize();
    tile.firstColumn = begin * Width();
    tile.columns = std::min(end * Width(), m_Columns) - tile.firstColumn;
    if (m_Depth > LongSum)
        m_BlockedGemm({m_Kernels.gemm[rows - 1], rows, Width(), PanelSize()}, tile);
    else
        m_Kernels.gemm[rows - 1](tile);
}

void WeightOnlyPanels::Widen(const float* packed, const Panels& wide, Size begin, Size end, float* to) const
{
    const Size firstColumn = begin * wide.Width();
    const Size endColumn = std::min(end * wide.Width(), RoundUp(m_Columns, m_Lanes));
    // The two kinds of panel may differ in width. Columns that are not wanted all go here.
    float spare[CacheLineBytes / sizeof(float)];
    for (Size panel = firstColumn / Width(); panel * Width() < endColumn; ++panel)
    {
        WideColumns targets[NarrowVectors];
        for (Size v = 0; v < NarrowVectors; ++v)
        {
            const Size column = panel * Width() + v * m_Lanes;
            const Size index = column / wide.Width();
            targets[v] = {spare, 0};
            if (column >= firstColumn && column < endColumn)
                targets[v] = {to + (index - begin) * wide.PanelSize() + column % wide.Width(),
                              std::min(wide.Width(), endColumn - index * wide.Width())};
        }
        m_Kernels.widen(packed + panel * PanelSize(), m_Depth, targets);
    }
}

} // namespace ulna::cpu
