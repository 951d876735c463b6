#include "backends/cpu/workloads/Product.hpp"

#include "tensor/Format.hpp"

namespace ulna::cpu
{
namespace
{

/// One block of panels, and the next on its way in, leave room for the rows in a second-level cache of 512 KiB.
constexpr Size BlockBytes = Size{128} * 1024;
constexpr Size RowsWorthOwning = 64;

} // namespace

Product::Product(const CpuWorkload& owner, const Epilogue& epilogue, Size columns, Size depth)
    : m_Owner(owner), m_Panels(owner.GetKernels(), columns, depth), m_Epilogue(epilogue)
{}

std::string Product::GetName() const { return Format("gemm {}x{}", m_Panels.TileRows(), m_Panels.Width()); }

void Product::Schedule(const LoopNest& rows, std::vector<Group> all, const float* packed)
{
    m_Rows = rows;
    m_Groups = std::move(all);
    m_RowCount = rows.Rows() * rows.RowLength();
    m_Tiles = DivideUp(m_RowCount, m_Panels.TileRows());
    if (m_Tiles == 0 || m_Panels.Count() == 0)
        return;

    const Size threads = m_Owner.Threads();
    const auto groups = std::ssize(m_Groups);
    // A tile of few rows is bound by its loads.
    const double cycles = static_cast<double>(groups * m_Panels.TotalSize()) * static_cast<double>(m_RowCount + 4) /
                          static_cast<double>(2 * m_Owner.GetKernels().lanes);
    const Size units = groups * m_Tiles * m_Panels.Count();
    const Size tasks = DivideUp(m_Owner.CountTasks(units, cycles / static_cast<double>(units)), groups);
    // One tile reads each weight once, and has no use for blocks that stay in the cache.
    m_Blocks = m_Tiles == 1 ? 1 : DivideUp(m_Panels.TotalSize() * FloatSize, BlockBytes);

    // A thread that keeps to its own band of rows finds them in its cache, where the layer before left them. With
    // few rows it is the weights that cost, so each thread keeps to its own blocks of those.
    const bool byWeights = tasks > 1 && m_RowCount < RowsWorthOwning * threads &&
                           (m_Blocks > 1 || m_Tiles < 2 * threads) && m_Panels.Count() >= threads;
    m_Bands = byWeights ? 1 : std::min({threads, m_Tiles, tasks});
    m_Blocks = std::min(byWeights ? RoundUp(m_Blocks, threads) : m_Blocks, m_Panels.Count());
    m_Chunks = std::min(DivideUp(tasks, m_Bands * m_Blocks), m_Tiles / m_Bands);
    m_CyclesPerTask = cycles / static_cast<double>(groups * m_Bands * m_Blocks * m_Chunks);
    m_BlocksEach = byWeights ? DivideUp(m_Blocks, threads) : m_Blocks;
    if (packed)
    {
        const Size bytes = m_Panels.TotalSize() * FloatSize;
        m_Next =
            m_Owner.GetTrail().Append(packed, std::min(bytes / m_Blocks, BlockBytes), byWeights ? bytes / threads : 0);
    }
}

void Product::Run(const Addresses& addresses) const
{
    const auto runTasks = [&](Size begin, Size end, unsigned thread) {
        for (Size task = begin; task < end; ++task)
            RunTask(addresses, task, thread);
    };
    m_Owner.Split(std::ssize(m_Groups) * m_Bands * m_Blocks * m_Chunks, m_CyclesPerTask, runTasks);
}

void Product::RunRows(const Addresses& addresses, const LoopNest::Offsets& shift, Size first, Size count) const
{
    for (Group group : m_Groups)
    {
        for (std::size_t operand = 0; operand < shift.size(); ++operand)
            group.offsets[operand] += shift[operand];
        RunBlock(addresses, group, {first, count, 0, m_Panels.Count()}, addresses.scratch);
    }
}

void Product::RunTask(const Addresses& addresses, Size task, unsigned thread) const
{
    const Size band = task / m_Chunks / m_Blocks % m_Bands;
    const Size chunk = task % m_Chunks;
    const Size index = task / m_Chunks % m_Blocks;
    const Group& group = m_Groups[static_cast<std::size_t>(task / m_Chunks / m_Blocks / m_Bands)];
    const auto rowOf = [&](Size part) {
        const Size tile = m_Tiles * (band * m_Chunks + part) / (m_Bands * m_Chunks);
        return tile * (m_RowCount / m_Tiles) + std::min(tile, m_RowCount % m_Tiles);
    };
    const auto panelOf = [&](Size block) { return m_Panels.Count() * block / m_Blocks; };
    Block block = {rowOf(chunk), rowOf(chunk + 1) - rowOf(chunk), panelOf(index), panelOf(index + 1)};

    // While the chunks work on this block, each brings in its share of the one that the thread will take next.
    Stretch next = {};
    if ((index + 1) % m_BlocksEach != 0 && index + 1 < m_Blocks)
        next =
            Stretch::Of(addresses.packed + group.weights * m_Panels.TotalSize() + block.endPanel * m_Panels.PanelSize(),
                        (panelOf(index + 2) - block.endPanel) * m_Panels.PanelSize() * FloatSize);
    else if (m_Next && &group == &m_Groups.back())
        next = m_Next->For(thread);
    block.upcoming = next.Part(chunk, m_Chunks);
    RunBlock(addresses, group, block, addresses.scratch + thread * addresses.scratchEach);
}

void Product::RunBlock(const Addresses& addresses, const Group& group, const Block& block, std::byte* scratch) const
{
    const float* packed = addresses.packed + group.weights * m_Panels.TotalSize();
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
        return group.offsets[operand] + offsets[operand] + within * m_Rows.ElementStride(operand);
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
                residuals[r] = addresses.residual + offsetOf(Residual);
        }
        // The kernel goes on by itself through the tiles of this height that lie evenly spaced.
        const Size alike = (index < tallTiles ? tallTiles : tiles) - index - 1;
        tile.repeat = {run == startRun ? std::min(alike, (m_Rows.RowLength() - within) / count) : 0,
                       count * m_Rows.ElementStride(Source), 0, count * m_Rows.ElementStride(Result),
                       count * m_Rows.ElementStride(Residual)};
        tile.rows = rows.data();
        tile.segments = 1;
        tile.segmentDepth = m_Panels.Depth();
        if (addresses.windows)
            addresses.windows->Gather(tile, addresses.source + group.offsets[Source], first, count, scratch);
        m_Panels.Multiply(tile, count, packed, block.beginPanel, block.endPanel);
        const Size done = tile.repeat.count + 1;
        tile.prefetch += static_cast<std::size_t>(done) * prefetchEach;
        index += done;
        first += done * count;
        within += tile.repeat.count * count;
    }
}

} // namespace ulna::cpu
