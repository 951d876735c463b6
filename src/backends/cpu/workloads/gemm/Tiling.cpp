#include "backends/cpu/workloads/gemm/Tiling.hpp"

namespace ulna::cpu
{
void Tiling::Plan(const CpuWorkload& owner, const Work& work, const void* packed)
{
    m_Work = work;
    m_Tiles = DivideUp(work.rows, work.tileRows);
    m_Chunks = 0;
    if (m_Tiles == 0 || work.panels == 0 || work.groups == 0)
        return;
    const Size threads = owner.Threads();
    const double cycles = work.cyclesPerRow * static_cast<double>(work.groups * (work.rows + work.rowsForLoads));
    const Size units = work.groups * m_Tiles * work.panels;
    const Size tasks = DivideUp(owner.CountTasks(units, cycles / static_cast<double>(units)), work.groups);
    // One tile reads each weight once, and has no use for blocks that stay in the cache.
    m_Blocks = m_Tiles == 1 ? 1 : std::max<Size>(DivideUp(work.groupBytes, BlockBytes()), 1);
    if (work.hasPanelPerBlock)
        m_Blocks = work.panels;

    // Each thread usually takes a band of the rows, which the previous layer left in its cache. With few rows, loading
    // the weights is the larger cost, so each thread takes its own blocks of those instead.
    constexpr Size rowsWorthOwning = 64;
    const bool byWeights = tasks > 1 && work.rows < rowsWorthOwning * threads &&
                           (m_Blocks > 1 || m_Tiles < 2 * threads) && work.panels >= threads;
    m_Bands = byWeights ? 1 : std::min({threads, m_Tiles, tasks});
    m_Blocks = std::min(byWeights ? RoundUp(m_Blocks, threads) : m_Blocks, work.panels);
    m_Chunks = std::min(DivideUp(tasks, m_Bands * m_Blocks), m_Tiles / m_Bands);
    m_CyclesPerTask = cycles / static_cast<double>(work.groups * m_Bands * m_Blocks * m_Chunks);
    m_BlocksEach = byWeights ? DivideUp(m_Blocks, threads) : m_Blocks;
    if (packed)
        m_Place.Announce(owner.GetPrefetchChain(), packed, std::min(work.groupBytes / m_Blocks, BlockBytes()),
                         byWeights ? work.groupBytes / threads : 0);
}

Tiling::Block Tiling::BlockOf(Size task, const void* packed, unsigned thread) const
{
    // The divisions below would take a small GEMM longer than its arithmetic does.
    if (m_Work.groups * m_Bands * m_Blocks * m_Chunks == 1)
        return {.firstRow = 0, .rows = m_Work.rows, .endPanel = m_Work.panels, .upcoming = m_Place.Next(thread)};
    const Size chunk = task % m_Chunks;
    const Size index = task / m_Chunks % m_Blocks;
    const Size band = task / m_Chunks / m_Blocks % m_Bands;
    const Size group = task / m_Chunks / m_Blocks / m_Bands;
    const auto rowOf = [&](Size part) {
        const Size tile = m_Tiles * (band * m_Chunks + part) / (m_Bands * m_Chunks);
        return tile * (m_Work.rows / m_Tiles) + std::min(tile, m_Work.rows % m_Tiles);
    };
    const auto panelOf = [&](Size block) { return m_Work.panels * block / m_Blocks; };
    Block block = {group, rowOf(chunk), rowOf(chunk + 1) - rowOf(chunk), panelOf(index), panelOf(index + 1)};

    // While the chunks work on this block, each prefetches its share of the one that the thread will take next.
    ByteRange next = {};
    if ((index + 1) % m_BlocksEach != 0 && index + 1 < m_Blocks)
        next = ByteRange::Of(packed, (panelOf(index + 2) - block.endPanel) * m_Work.panelBytes)
                   .Moved(group * m_Work.groupBytes + block.endPanel * m_Work.panelBytes);
    else if (group + 1 == m_Work.groups)
        next = m_Place.Next(thread);
    block.upcoming = next.Part(chunk, m_Chunks);
    return block;
}

} // namespace ulna::cpu
