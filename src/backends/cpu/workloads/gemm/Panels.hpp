// The layout of packed weights, for any microkernel. kernels/Microkernel.hpp draws it.
#pragma once

#include "backends/cpu/kernels/BlockKernels.hpp"

#include <algorithm>
#include <string>

namespace ulna::cpu
{

constexpr Size ElementBits[] = {8, 8, 16, 32, 32, 4, 4, 16, 16}; ///< In the order of ElementType.
constexpr Size BitsOf(ElementType type) { return ElementBits[static_cast<int>(type)]; }
constexpr Size BytesOf(ElementType type) { return BitsOf(type) >> 3; }

/// The float microkernel that is modelled to be quickest for so many columns. The choice does not depend on the rows,
/// so that inputs of every size share one packing.
const Microkernel& ChooseFloatMicrokernel(const Kernels& kernels, Size columns);
const Microkernel& ChooseFloatMicrokernel(const Float16Kernels& kernels, Size columns);

/// Whether the GEMV microkernel is quicker than that, for rows of `taps` runs of so many channels.
bool SuitsGemv(const Kernels& kernels, Size columns, Size taps, Size channels);

/// Some neighbouring panels.
struct PanelRange
{
    const std::byte* first;
    Size columns;
    Size count;
    Size fullWidth; ///< How many of them are nr wide: all, or all but the last.
};

/// One matrix of weights as the panels of a microkernel. It holds no memory.
class Panels
{
public:
    Panels() = default;
    /// The depth is divided into so many equal segments.
    Panels(const Microkernel& kernel, Size columns, Size depth, Size segments = 1);
    /// For weights that are quantized in blocks.
    Panels(const Microkernel& kernel, Size columns, Size depth, const BlockLayout& blocks);

    const Microkernel& Kernel() const { return *m_Kernel; }
    Size Columns() const { return m_Columns; }
    Size Depth() const { return m_Segments * m_SegmentDepth; }
    Size Count() const { return m_Count; }
    /// Of a panel of full width.
    Size PanelBytes() const { return m_Kernel->nr * m_ColumnBytes; }
    Size TotalBytes() const { return m_PaddedColumns * m_ColumnBytes; }
    /// To multiply one row by all of them.
    double CyclesPerRow() const;
    /// Tells this layout from every other, for the weight store.
    std::string Layout() const;
    /// The tile's size, as in "6x16".
    std::string TileName() const;

    /// The panels [begin, end), where the first of them lies at `first`.
    PanelRange At(const void* first, Size begin, Size end) const
    {
        return {.first = static_cast<const std::byte*>(first),
                .columns = std::min(end * m_Kernel->nr, m_Columns) - begin * m_Kernel->nr,
                .count = end - begin,
                .fullWidth = end - begin - (end == m_Count && m_LastTiles != m_Tiles ? 1 : 0)};
    }
    /// The same, where the whole matrix lies at `packed`.
    PanelRange Range(const void* packed, Size begin, Size end) const
    {
        return At(static_cast<const std::byte*>(packed) + begin * PanelBytes(), begin, end);
    }
    PanelRange All(const void* packed) const { return Range(packed, 0, m_Count); }

    /// Writes the panels [begin, end), from `to` on.
    void Pack(void* to, const WeightSource& source, Size begin, Size end) const;
    /// For weight-only quantized panels at `packed`: writes the panels [begin, end) of `floats`, from `to` on.
    void Dequantize(const void* packed, const Panels& floats, Size begin, Size end, void* to) const;

private:
    friend class Macrokernel;

    const Microkernel* m_Kernel = nullptr;
    Size m_Columns = 0;
    Size m_PaddedColumns = 0;
    Size m_Count = 0;
    Size m_Segments = 0;
    Size m_SegmentDepth = 0;
    Size m_PaddedDepth = 0; ///< Of a segment.
    Size m_ColumnBytes = 0;
    BlockLayout m_Blocks;
    // By the rows less one, for panels of full width and for the last panel.
    const TileFunction* m_Tiles = nullptr;
    const TileFunction* m_LastTiles = nullptr;
};

} // namespace ulna::cpu
