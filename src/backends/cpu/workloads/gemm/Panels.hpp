#pragma once

#include "backends/cpu/workloads/PrefetchChain.hpp"

namespace ulna::cpu
{

/// How the right side of a product is cut into the panels of GemmTile. The last may be narrower than the rest.
/// It depends on the weights' shape alone, so that inputs of every size share one packing.
class Panels
{
public:
    /// Whether the thin kernel suits a product whose rows have `taps` runs of so many channels.
    static bool SuitsThin(const Kernels& kernels, Size columns, Size taps, Size channels);

    /// For the thin kernel, `run` is that number of channels.
    Panels(const Kernels& kernels, Size columns, Size depth, Size run = 0);

    bool IsThin() const { return m_Run > 0; }
    Size Columns() const { return m_Columns; }
    Size Depth() const { return m_Depth; }
    Size Width() const { return m_Vectors * m_Kernels.lanes; }
    Size Count() const { return m_Count; }
    Size TileRows() const { return m_TileRows; }
    /// In floats.
    Size PanelSize() const { return IsThin() ? TotalSize() : (m_Depth + 1) * Width(); }
    Size TotalSize() const { return m_TotalSize; }

    /// Packs one panel to its place in `packed`. `bias` may be null.
    void Pack(float* packed, Size panel, const float* weights, Size columnStride, Size depthStride,
              const float* bias) const;

    /// Has so many tiles, of so many panels each, bring in a stretch between them, or as much of it as they can.
    /// Returns how far each moves the tile's address.
    std::size_t SpreadPrefetch(GemmTile& tile, const ByteRange& range, Size tiles, Size panels) const;

    /// Computes `rows` rows for the panels [begin, end). Sets the tile's own fields about panels and columns.
    /// `packed` starts with the panel `origin`.
    void Multiply(GemmTile& tile, Size rows, const float* packed, Size begin, Size end, Size origin = 0) const
    {
        if (IsThin())
        {
            tile.panels = packed;
            return m_Kernels.thinGemm[m_Columns - 1](tile, rows, m_Run);
        }
        const Size whole = end == m_Count && m_LastVectors < m_Vectors ? end - 1 : end;
        const auto run = [&](Size vectors, Size first, Size last) {
            tile.panels = packed + (first - origin) * PanelSize();
            tile.firstColumn = first * Width();
            tile.columns = (last == m_Count ? m_Columns : last * Width()) - tile.firstColumn;
            if (m_Depth > LongSum)
                m_Kernels.blockedGemm(
                    {m_Kernels.partialGemm[vectors][rows], rows, vectors * m_Kernels.lanes, PanelSize()}, tile);
            else
                m_Kernels.gemm[vectors][rows](tile);
        };
        if (begin < whole)
            run(m_Vectors, begin, whole);
        if (whole < end)
            run(m_LastVectors, whole, end);
    }

private:
    void PackThin(float* packed, const float* weights, Size columnStride, Size depthStride, const float* bias) const;

    const Kernels& m_Kernels;
    Size m_Columns;
    Size m_Depth;
    Size m_Run;
    Size m_Vectors = 1;
    Size m_LastVectors = 1;
    Size m_TileRows = 1;
    Size m_Count = 0;
    Size m_TotalSize = 0;
};

} // namespace ulna::cpu
