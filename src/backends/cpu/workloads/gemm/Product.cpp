#include "backends/cpu/workloads/gemm/Product.hpp"

#include "base/Format.hpp"

namespace ulna::cpu
{
namespace
{

/// Up to so many rows, widening each weight again for each tile costs less than storing and loading it.
constexpr Size FewRows = 2 * MaxNarrowRows;
/// Widened panels stay in the second-level cache, as a block of float weights does.
constexpr Size WidenedBytes = Size{128} * 1024;
/// The weights of all groups stay there too, up to this size.
constexpr Size SweptBytes = 2 * WidenedBytes;
/// Rows of more bytes come from beyond that cache. A product that narrows them waits more for them than for weights.
constexpr Size StreamedBytes = Size{1024} * 1024;
constexpr Size StreamAhead = 2048;
constexpr Size TilesPerStream = 15;

} // namespace

Product::Product(const CpuWorkload& owner, const Epilogue& epilogue, Size columns, Size taps, Size channels,
                 const std::optional<WeightOnlyWeights>& narrow)
    : m_Owner(owner), m_Panels(owner.GetKernels(), columns, taps * channels,
                               Panels::SuitsThin(owner.GetKernels(), columns, taps, channels) ? channels : 0),
      m_Epilogue(epilogue)
{
    if (narrow)
        m_Narrow.emplace(owner.GetKernels(), *narrow, columns, m_Panels.Depth());
}

std::string Product::GetName() const
{
    if (m_Panels.IsThin())
        return "thin gemm";
    return Format("gemm {}x{}{}", m_Panels.TileRows(), m_Panels.Width(),
                  m_Narrow ? Format(" of int{}", m_Narrow->Bits()) : "");
}

std::string Product::Packing() const { return m_Narrow ? Format("panels of int{}", m_Narrow->Bits()) : GetName(); }

Size Product::PanelsWidenedAtOnce() const
{
    // Whole narrow panels, where those do not take several times the room.
    const Size whole = m_Narrow->Width() % m_Panels.Width() == 0 ? m_Narrow->Width() / m_Panels.Width() : 1;
    const Size fit = std::max<Size>(WidenedBytes / (m_Panels.PanelSize() * FloatSize), 1);
    return std::min(fit < whole ? fit : fit / whole * whole, m_Panels.Count());
}

Size Product::WideningBytes(Size rows) const
{
    return m_Narrow && rows > FewRows
               ? RoundUp(PanelsWidenedAtOnce() * m_Panels.PanelSize() * FloatSize, CacheLineBytes)
               : 0;
}

void Product::Schedule(RowLayout layout, const float* packed)
{
    m_Rows = layout.rows;
    m_Groups = std::move(layout.groups);
    const double cyclesPerRow =
        static_cast<double>(m_Panels.TotalSize()) / static_cast<double>(2 * m_Owner.GetKernels().lanes);
    Tiling::Work work = {std::ssize(m_Groups), m_Rows.Rows() * m_Rows.RowLength(), m_Panels.TileRows(),
                         m_Panels.Count(),     m_Panels.PanelSize() * FloatSize,   PackedSize() * FloatSize,
                         cyclesPerRow};
    m_HasFewRows = m_Narrow && work.rows <= FewRows;
    if (m_HasFewRows)
    {
        work.tileRows = MaxNarrowRows;
        work.panels = m_Narrow->Count();
        work.panelBytes = m_Narrow->PanelSize() * FloatSize;
    }
    else if (m_Narrow)
    {
        // The tiling's panels are then the pieces that are widened at once, and each is a block.
        work.panels = DivideUp(m_Panels.Count(), PanelsWidenedAtOnce());
        work.panelBytes =
            work.groupBytes * PanelsWidenedAtOnce() * m_Panels.Width() / (m_Narrow->Count() * m_Narrow->Width());
        work.hasPanelPerBlock = true;
        m_Widened.resize(static_cast<std::size_t>(m_Owner.Threads()));
    }
    else if (layout.windows && work.groups > 1 && work.groups * work.groupBytes <= SweptBytes)
    {
        // The groups share their windows' pointers and their cache lines, which cost a small one more than its sums.
        const auto step = [this](Operand operand) { return m_Groups[1][operand] - m_Groups[0][operand]; };
        m_AcrossGroups = {work.groups - 1, step(Source), PackedSize(), step(Result), step(Side)};
        m_Groups.resize(1);
        work.panelBytes = work.groupBytes *= work.groups;
        work.cyclesPerRow *= static_cast<double>(std::exchange(work.groups, 1));
        work.panels = 1;
    }
    const Size depth = m_Panels.Depth();
    m_StreamsRows = !layout.windows && m_Rows.ElementStride(Source) == depth && depth >= m_Panels.Columns() &&
                    work.rows * depth * FloatSize > std::max(StreamedBytes, 2 * work.groupBytes);
    m_Tiling = Tiling(m_Owner, work, packed);
}

void Product::Run(const Addresses& addresses) const
{
    std::ranges::fill(m_Widened, Widened{-1});
    m_Tiling.Run(m_Owner, addresses.packed, [&](const Tiling::Block& block, unsigned thread) {
        if (m_Narrow && !m_HasFewRows)
            return WidenAndRun(addresses, block, thread);
        RunBlock(addresses, m_Groups[block.group], block, addresses.scratch + thread * addresses.scratchEach,
                 addresses.packed + block.group * PackedSize());
    });
}

void Product::WidenAndRun(const Addresses& addresses, const Tiling::Block& block, unsigned thread) const
{
    std::byte* scratch = addresses.scratch + thread * addresses.scratchEach;
    auto* wide = reinterpret_cast<float*>(scratch + addresses.scratchEach - WideningBytes(FewRows + 1));
    Tiling::Block part = block;
    part.beginPanel = block.beginPanel * PanelsWidenedAtOnce();
    part.endPanel = std::min(part.beginPanel + PanelsWidenedAtOnce(), m_Panels.Count());
    const Size first = block.group * m_Panels.Count() + part.beginPanel;
    if (std::exchange(m_Widened[thread].first, first) != first)
        m_Narrow->Widen(addresses.packed + block.group * PackedSize(), m_Panels, part.beginPanel, part.endPanel, wide);
    RunBlock(addresses, m_Groups[block.group], part, scratch, wide, part.beginPanel);
}

void Product::RunRows(const Addresses& addresses, const LoopNest::Offsets& shift, Size first, Size count) const
{
    for (Size group = 0; group < std::ssize(m_Groups); ++group)
    {
        LoopNest::Offsets start = m_Groups[group];
        for (std::size_t operand = 0; operand < shift.size(); ++operand)
            start[operand] += shift[operand];
        RunBlock(addresses, start, {group, first, count, 0, m_Panels.Count()}, addresses.scratch,
                 addresses.packed + group * PackedSize());
    }
}

void Product::RunBlock(const Addresses& addresses, const LoopNest::Offsets& start, const Tiling::Block& block,
                       std::byte* scratch, const float* packed, Size origin) const
{
    std::array<const float*, MaxTileRows> rows = {};
    std::array<float*, MaxTileRows> results = {};
    std::array<const float*, MaxTileRows> residuals = {};
    GemmTile tile = {};
    tile.outputs = results.data();
    tile.residuals = addresses.residual ? residuals.data() : nullptr;
    tile.epilogue = m_Epilogue;

    // The tiles are as even as they can be, since a short one has too few sums to hide the latency.
    const Size tiles = DivideUp(block.rows, m_HasFewRows ? MaxNarrowRows : m_Panels.TileRows());
    const Size shortTile = block.rows / tiles;
    const Size tallTiles = block.rows % tiles;
    const bool sweeps = m_AcrossGroups.count > 0;
    const Size endPanel = sweeps ? m_Panels.Count() : block.endPanel;
    const std::size_t prefetchEach =
        m_Panels.SpreadPrefetch(tile, block.upcoming.bytes > 0 ? block.upcoming : ByteRange::Of(packed, 0), tiles,
                                (endPanel - block.beginPanel) * (m_AcrossGroups.count + 1));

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
        const Size alike = sweeps ? 0 : (index < tallTiles ? tallTiles : tiles) - index - 1;
        tile.repeat = {run == startRun ? std::min(alike, (m_Rows.RowLength() - within) / count) : 0,
                       count * m_Rows.ElementStride(Source), 0, count * m_Rows.ElementStride(Result),
                       count * m_Rows.ElementStride(Side)};
        tile.rows = rows.data();
        tile.segments = 1;
        tile.segmentDepth = m_Panels.Depth();
        if (m_StreamsRows)
        {
            // The step is rounded, so the address is set afresh after a few tiles.
            tile.repeat.count = std::min(tile.repeat.count, TilesPerStream);
            tile.prefetch = ByteRange::Of(rows[0], 0).Moved(tile.repeat.rows * FloatSize + StreamAhead).address;
            tile.prefetchGap = CacheLineBytes;
            tile.prefetchStep = DivideUp(count * 4 * FloatSize, endPanel - block.beginPanel);
        }
        if (addresses.windows)
            addresses.windows->Gather(tile, addresses.source + start[Source], first, count, scratch);
        const Size done = tile.repeat.count + 1;
        if (sweeps)
            tile.repeat = m_AcrossGroups;
        if (m_HasFewRows)
            m_Narrow->Multiply(tile, count, packed, block.beginPanel, endPanel);
        else
            m_Panels.Multiply(tile, count, packed, block.beginPanel, endPanel, origin);
        tile.prefetch += static_cast<std::size_t>(done) * prefetchEach;
        index += done;
        first += done * count;
        within += (done - 1) * count;
    }
}

} // namespace ulna::cpu
