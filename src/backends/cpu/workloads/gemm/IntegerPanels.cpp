#include "backends/cpu/workloads/gemm/IntegerPanels.hpp"

#include "base/Format.hpp"

#include <bit>
#include <cstring>

namespace ulna::cpu
{
namespace
{

constexpr Size ColumnSumBytes = sizeof(std::int32_t);
constexpr double CyclesPerResult = 2.0 / 3;

} // namespace

IntegerPanels::IntegerPanels(const IntegerMicrokernel& core, Size columns, Size depth, Size segments)
    : m_Core(core), m_Columns(columns), m_Segments(segments), m_Depth(depth / segments),
      m_PaddedDepth(RoundUp(m_Depth, core.depthStep)),
      m_ColumnBytes(segments * m_PaddedDepth + (IsOnBytes() ? ColumnSumBytes : 0))
{}

std::string IntegerPanels::Packing() const
{
    // Segments of whole steps lie as one does.
    return Format("{} {} {} {} {}", m_Core.unit, m_Core.depthGroup, m_Core.depthStep, IsOnBytes(),
                  m_Depth == m_PaddedDepth ? 1 : m_Segments);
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
    packed = start + width * (IsOnBytes() ? ColumnSumBytes : 0);
    // Locals, since a store of a byte could change anything else.
    for (Size column = 0, depth = m_Depth, depthStride = place.depthStride; column < columns; ++column)
    {
        const Byte* from = weights + place.offset + (first + column) * place.columnStride;
        std::uint32_t sum = 0;
        for (Size segment = 0; segment < m_Segments; ++segment, from += depth * depthStride)
        {
            std::int8_t* to = packed + segment * m_PaddedDepth * width + column * group;
            for (Size within = 0; within < group; ++within)
            {
                for (Size k = 0; k + within < depth; k += group)
                {
                    const auto weight = static_cast<std::int8_t>(from[(k + within) * depthStride] ^ flip);
                    to[k * width + within] = weight;
                    sum += static_cast<std::uint32_t>(weight);
                }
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

IntegerPanels::Upcoming IntegerPanels::UpcomingOf(const Tiling::Block& block) const
{
    const Size quads =
        DivideUp(block.rows, m_Core.tileRows) * (block.endPanel - block.beginPanel) * m_Segments * m_PaddedDepth / 4;
    return {block.upcoming, std::min(DivideUp(block.upcoming.bytes, std::max<Size>(quads, 1)), CacheLineBytes)};
}

void IntegerPanels::Multiply(const Block& block, Size begin, Size depth, std::int32_t* sums, Upcoming& upcoming) const
{
    // A small tile takes no longer than a few divisions.
    const Size stride = SumStride(block.columns);
    const Size units = stride >> std::countr_zero(static_cast<std::size_t>(m_Core.unit));
    IntegerTile tile = {.rows = nullptr,
                        .rowStride = block.rowStride,
                        .depth = (depth + m_Core.depthStep - 1) & -m_Core.depthStep,
                        .offset = block.offset,
                        .panels = nullptr,
                        .panelCount = 0,
                        .panelStride = Width() * m_ColumnBytes,
                        .sums = nullptr,
                        .sumStride = stride,
                        .segments = m_Segments,
                        .segmentStride = block.segmentStride};
    for (Size row = 0, rows = 0; row < block.rows; row += rows)
    {
        // The last two tiles are about even, since a short one has too few sums to hide the latency. Rows may be
        // paired.
        const Size left = block.rows - row;
        rows = left <= m_Core.tileRows ? left : std::min(m_Core.tileRows, (left / 2 + 1) & -2);
        tile.rows = block.gathered + (row * block.rowStride + begin) * ElementBytes();
        const auto run = [&](Size wide, Size firstPanel, Size count) {
            if (count == 0)
                return;
            tile.panels = block.panels + firstPanel * tile.panelStride + begin * wide * m_Core.unit;
            tile.panelCount = count;
            tile.sums = sums + row * stride + firstPanel * Width();
            ByteRange& range = upcoming.range;
            tile.prefetch = (range.bytes > 0 ? range : ByteRange::Of(tile.panels, 0)).address;
            tile.prefetchStep = range.bytes > 0 ? upcoming.step : 0;
            m_Core.multiply[wide - 1][rows - 1](tile);
            const Size fetched = count * m_Segments * (tile.depth / 4) * tile.prefetchStep;
            range = {range.Moved(fetched).address, range.bytes - fetched};
        };
        run(2, 0, units / 2);
        run(1, units / 2, units % 2);
    }
}

} // namespace ulna::cpu
