#include "backends/cpu/workloads/Product.hpp"

#include "tensor/Format.hpp"

namespace ulna::cpu
{
namespace
{

/// One block of panels, and the next on its way in, leave room for the rows in a second-level cache of 512 KiB.
constexpr Size BlockBytes = Size{128} * 1024;
constexpr Size CacheLine = 64;
constexpr Size RowsWorthOwning = 64;

} // namespace

Product::Product(const CpuWorkload& owner, const Setup& setup, Size columns, Size depth)
    : m_Owner(owner), m_Panels(setup.kernels, columns, depth), m_Lanes(setup.kernels.lanes),
      m_Epilogue(setup.chain.epilogue)
{}

std::string Product::GetName() const { return Format("gemm {}x{}", m_Panels.TileRows(), m_Panels.Width()); }

void Product::Schedule(const LoopNest& rows, std::vector<Group> all)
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
                          static_cast<double>(2 * m_Lanes);
    const Size units = groups * m_Tiles * m_Panels.Count();
    const Size tasks = DivideUp(m_Owner.CountTasks(units, cycles / static_cast<double>(units)), groups);
    m_Blocks = DivideUp(m_Panels.TotalSize() * FloatSize, BlockBytes);

    // A thread that keeps to its own band of rows finds them in its cache, where the layer before left them. With
    // few rows it is the weights that cost, so each thread keeps to its own blocks of those.
    const bool byWeights = tasks > 1 && m_RowCount < RowsWorthOwning * threads &&
                           (m_Blocks > 1 || m_Tiles < 2 * threads) && m_Panels.Count() >= threads;
    m_Bands = byWeights ? 1 : std::min({threads, m_Tiles, tasks});
    m_Blocks = std::min(byWeights ? RoundUp(m_Blocks, threads) : m_Blocks, m_Panels.Count());
    m_Chunks = std::min(DivideUp(tasks, m_Bands * m_Blocks), m_Tiles / m_Bands);
    m_CyclesPerTask = cycles / static_cast<double>(groups * m_Bands * m_Blocks * m_Chunks);
}

void Product::Run(const Addresses& addresses) const
{
    const auto runTasks = [&](Size begin, Size end, unsigned thread) {
        for (Size task = begin; task < end; ++task)
            RunTask(addresses, task, thread);
    };
    m_Owner.Split(std::ssize(m_Groups) * m_Bands * m_Blocks * m_Chunks, m_CyclesPerTask, runTasks);
}

void Product::RunTask(const Addresses& addresses, Size task, unsigned thread) const
{
    const Size band = task / m_Chunks / m_Blocks % m_Bands;
    const Size chunk = band * m_Chunks + task % m_Chunks;
    const Size block = task / m_Chunks % m_Blocks;
    const Group& group = m_Groups[static_cast<std::size_t>(task / m_Chunks / m_Blocks / m_Bands)];
    const Size beginPanel = m_Panels.Count() * block / m_Blocks;
    const Size endPanel = m_Panels.Count() * (block + 1) / m_Blocks;
    const float* packed = addresses.packed + group.weights * m_Panels.TotalSize();
    const float* source = addresses.source + group.offsets[Source];

    std::array<const float*, MaxTileRows> rows = {};
    std::array<float*, MaxTileRows> results = {};
    std::array<const float*, MaxTileRows> residuals = {};
    GemmTile tile = {};
    tile.outputs = results.data();
    tile.residuals = addresses.residual ? residuals.data() : nullptr;
    tile.epilogue = m_Epilogue;

    // While the tiles work on this block, they bring in the next from memory, each its share. With few tiles the
    // weights are all there is to wait for, and the CPU's own prefetcher does better.
    const Size bandTiles = m_Tiles / m_Bands;
    const Size bytesPerStep = 4 * m_Panels.Width() * FloatSize;
    const bool prefetches = endPanel < m_Panels.Count() && bandTiles * CacheLine >= bytesPerStep;
    tile.prefetchStep = prefetches ? DivideUp(bytesPerStep, bandTiles) : 0;
    const Size bytesPerTile = tile.prefetchStep * (endPanel - beginPanel) * (m_Panels.Depth() / 4);
    const auto nextBlock =
        reinterpret_cast<std::uintptr_t>(prefetches ? packed + endPanel * m_Panels.PanelSize() : packed);

    // The tiles are as even as they can be, since a short one has too few sums to hide the latency.
    const Size shortTile = m_RowCount / m_Tiles;
    const Size tallTiles = m_RowCount % m_Tiles;
    const Size beginTile = m_Tiles * chunk / (m_Bands * m_Chunks);
    const Size endTile = m_Tiles * (chunk + 1) / (m_Bands * m_Chunks);
    Size first = beginTile * shortTile + std::min(beginTile, tallTiles);
    Size run = first / m_Rows.RowLength();
    Size within = first % m_Rows.RowLength();
    LoopNest::Offsets offsets = m_Rows.OffsetsOfRow(run);
    for (Size index = beginTile; index < endTile; ++index)
    {
        const Size count = shortTile + (index < tallTiles ? 1 : 0);
        for (std::size_t r = 0; r < static_cast<std::size_t>(count); ++r, ++within)
        {
            if (within == m_Rows.RowLength())
            {
                offsets = m_Rows.OffsetsOfRow(++run);
                within = 0;
            }
            rows[r] = source + offsets[Source] + within * m_Rows.ElementStride(Source);
            results[r] =
                addresses.result + group.offsets[Result] + offsets[Result] + within * m_Rows.ElementStride(Result);
            if (addresses.residual)
                residuals[r] = addresses.residual + group.offsets[Residual] + offsets[Residual] +
                               within * m_Rows.ElementStride(Residual);
        }
        tile.rows = rows.data();
        tile.segments = 1;
        tile.segmentDepth = m_Panels.Depth();
        if (addresses.windows)
            addresses.windows->Gather(tile, source, first, count, addresses.scratch, thread);
        tile.prefetch = nextBlock + static_cast<std::uintptr_t>((index - band * bandTiles) * bytesPerTile);
        m_Panels.Multiply(tile, count, packed, beginPanel, endPanel);
        first += count;
    }
}

} // namespace ulna::cpu
