#include "backends/cpu/workloads/Product.hpp"

#include "tensor/Format.hpp"

namespace ulna::cpu
{

Product::Product(const CpuWorkload& owner, const Epilogue& epilogue, Size columns, Size depth)
    : m_Owner(owner), m_Panels(owner.GetKernels(), columns, depth), m_Epilogue(epilogue)
{}

std::string Product::GetName() const { return Format("gemm {}x{}", m_Panels.TileRows(), m_Panels.Width()); }

void Product::Schedule(const LoopNest& rows, std::vector<LoopNest::Offsets> groups, const float* packed)
{
    m_Rows = rows;
    m_Groups = std::move(groups);
    const double cyclesPerRow =
        static_cast<double>(m_Panels.TotalSize()) / static_cast<double>(2 * m_Owner.GetKernels().lanes);
    m_Tiling = Tiling(m_Owner,
                      {std::ssize(m_Groups), rows.Rows() * rows.RowLength(), m_Panels.TileRows(), m_Panels.Count(),
                       m_Panels.PanelSize() * FloatSize, m_Panels.TotalSize() * FloatSize, cyclesPerRow},
                      packed);
}

void Product::Run(const Addresses& addresses) const
{
    m_Tiling.Run(m_Owner, addresses.packed, [&](const Tiling::Block& block, unsigned thread) {
        RunBlock(addresses, m_Groups[block.group], block, addresses.scratch + thread * addresses.scratchEach);
    });
}

void Product::RunRows(const Addresses& addresses, const LoopNest::Offsets& shift, Size first, Size count) const
{
    for (Size group = 0; group < std::ssize(m_Groups); ++group)
    {
        LoopNest::Offsets start = m_Groups[group];
        for (std::size_t operand = 0; operand < shift.size(); ++operand)
            start[operand] += shift[operand];
        RunBlock(addresses, start, {group, first, count, 0, m_Panels.Count()}, addresses.scratch);
    }
}

void Product::RunBlock(const Addresses& addresses, const LoopNest::Offsets& start, const Tiling::Block& block,
                       std::byte* scratch) const
{
    const float* packed = addresses.packed + block.group * m_Panels.TotalSize();
    std::array<const float*, MaxTileRows> rows = {};
    std::array<float*, MaxTileRows> results = {};
    std::array<const float*, MaxTileRows> residuals = {};
    GemmTile tile = {};
    tile.outputs = results.data();
    tile.residuals = addresses.residual ? residuals.data() : nullptr;
    tile.epilogue = m_Epilogue;

    // The tiles are as even as they can be, since a short one has too few sums to hide the latency.
    const Size tiles = DivideUp(block.rows, m_Panels.TileRows());
    const Size shortTile = block.rows / tiles;
    const Size tallTiles = block.rows % tiles;
    const std::size_t prefetchEach =
        m_Panels.SpreadPrefetch(tile, block.upcoming.bytes > 0 ? block.upcoming : Stretch::Of(packed, 0), tiles,
                                block.endPanel - block.beginPanel);

    Size first = block.firstRow;
    Size run = first / m_Rows.RowLength();
    Size within = first % m_Rows.RowLength();
    LoopNest::Offsets offsets = m_Rows.OffsetsOfRow(run);
    const auto offsetOf = [&](std::size_t operand) {
        return start[operand] + offsets[operand] + within * m_Rows.ElementStride(operand);
    };
    for (Size index = 0; index < tiles;)
    {
        const Size count = shortTile + (index < tallTiles ? 1 : 0);
        const Size startRun = run;
        for (std::size_t r = 0; r < static_cast<std::size_t>(count); ++r, ++within)
        {
            if (within == m_Rows.RowLength())
            {
                offsets = m_Rows.OffsetsOfRow(++run);
                within = 0;
            }
            rows[r] = addresses.source + offsetOf(Source);
            results[r] = addresses.result + offsetOf(Result);
            if (addresses.residual)
                residuals[r] = addresses.residual + offsetOf(Side);
        }
        // The kernel goes on by itself through the tiles of this height that lie evenly spaced.
        const Size alike = (index < tallTiles ? tallTiles : tiles) - index - 1;
        tile.repeat = {run == startRun ? std::min(alike, (m_Rows.RowLength() - within) / count) : 0,
                       count * m_Rows.ElementStride(Source), 0, count * m_Rows.ElementStride(Result),
                       count * m_Rows.ElementStride(Side)};
        tile.rows = rows.data();
        tile.segments = 1;
        tile.segmentDepth = m_Panels.Depth();
        if (addresses.windows)
            addresses.windows->Gather(tile, addresses.source + start[Source], first, count, scratch);
        m_Panels.Multiply(tile, count, packed, block.beginPanel, block.endPanel);
        const Size done = tile.repeat.count + 1;
        tile.prefetch += static_cast<std::size_t>(done) * prefetchEach;
        index += done;
        first += done * count;
        within += tile.repeat.count * count;
    }
}

} // namespace ulna::cpu
