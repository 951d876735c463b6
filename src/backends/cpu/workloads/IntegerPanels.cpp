#include "backends/cpu/workloads/IntegerPanels.hpp"

#include "tensor/Format.hpp"

#include <cstring>

namespace ulna::cpu
{
namespace
{

constexpr Size ColumnSumBytes = sizeof(std::int32_t);
constexpr double CyclesPerResult = 2.0 / 3;

} // namespace

IntegerPanels::IntegerPanels(const IntegerCore& core, Size columns, Size depth)
    : m_Core(core), m_Columns(columns), m_Depth(depth), m_PaddedDepth(RoundUp(depth, core.depthStep)),
      m_ColumnBytes(m_PaddedDepth + (IsOnBytes() ? ColumnSumBytes : 0))
{}

std::string IntegerPanels::Packing() const
{
    return Format("{} {} {} {}", m_Core.unit, m_Core.depthGroup, m_Core.depthStep, IsOnBytes());
}

void IntegerPanels::Pack(const CpuWorkload& owner, Size products, std::int8_t* packed, const Byte* weights, Byte flip,
                         const std::function<Matrices::Place(Size)>& placeOf) const
{
    owner.Split(products * Count(), static_cast<double>(Width() * m_ColumnBytes),
                [&](Size begin, Size end, unsigned /*thread*/) {
                    for (Size index = begin; index < end; ++index)
                        PackPanel(packed + index / Count() * TotalBytes(), index % Count(), weights, flip,
                                  placeOf(index / Count()));
                });
}

void IntegerPanels::PackPanel(std::int8_t* packed, Size panel, const Byte* weights, Byte flip,
                              const Matrices::Place& place) const
{
    const Size first = panel * Width();
    const Size columns = std::min(Width(), m_Columns - first);
    const Size width = SumStride(columns);
    const Size group = m_Core.depthGroup;
    std::int8_t* const start = packed + first * m_ColumnBytes;
    if (columns < width || m_Depth < m_PaddedDepth)
        std::fill_n(start, width * m_ColumnBytes, 0);
    packed = start + width * (m_ColumnBytes - m_PaddedDepth);
    // Locals, since a store of a byte could change anything else.
    for (Size column = 0, depth = m_Depth, depthStride = place.depthStride; column < columns; ++column)
    {
        const Byte* from = weights + place.offset + (first + column) * place.columnStride;
        std::uint32_t sum = 0;
        for (Size within = 0; within < group; ++within)
        {
            for (Size k = 0; k + within < depth; k += group)
            {
                const auto weight = static_cast<std::int8_t>(from[(k + within) * depthStride] ^ flip);
                packed[k * width + column * group + within] = weight;
                sum += static_cast<std::uint32_t>(weight);
            }
        }
        if (IsOnBytes())
            std::memcpy(start + column * ColumnSumBytes, &sum, sizeof sum);
    }
}

Tiling IntegerPanels::Schedule(const CpuWorkload& owner, const RowLayout& layout, const void* packed) const
{
    const double cyclesPerRow = static_cast<double>(TotalBytes()) / static_cast<double>(m_Core.productsPerCycle) +
                                CyclesPerResult * static_cast<double>(m_Columns);
    return {owner,
            {.groups = std::ssize(layout.groups),
             .rows = layout.rows.Rows() * layout.rows.RowLength(),
             .tileRows = m_Core.tileRows,
             .panels = Count(),
             .panelBytes = Width() * m_ColumnBytes,
             .groupBytes = TotalBytes(),
             .cyclesPerRow = cyclesPerRow,
             .rowsForLoads = IsOnBytes() ? 4 : 1},
            packed};
}

void IntegerPanels::Multiply(const Block& block, Size begin, Size depth, std::int32_t* sums) const
{
    const Size units = DivideUp(block.columns, m_Core.unit);
    const Size stride = units * m_Core.unit;
    const Size panelStride = Width() * m_ColumnBytes;
    IntegerTile tile = {nullptr,      block.rowStride, RoundUp(depth, m_Core.depthStep),
                        block.offset, nullptr,         0,
                        panelStride,  nullptr,         stride};
    for (Size row = 0; row < block.rows; row += m_Core.tileRows)
    {
        const Size rows = std::min(m_Core.tileRows, block.rows - row);
        tile.rows = block.gathered + (row * block.rowStride + begin) * ElementBytes();
        const auto run = [&](Size wide, Size firstPanel, Size count) {
            tile.panels = block.panels + firstPanel * panelStride + begin * wide * m_Core.unit;
            tile.panelCount = count;
            tile.sums = sums + row * stride + firstPanel * Width();
            if (count > 0)
                m_Core.multiply[wide - 1][rows - 1](tile);
        };
        run(2, 0, units / 2);
        run(1, units / 2, units % 2);
    }
}

} // namespace ulna::cpu
