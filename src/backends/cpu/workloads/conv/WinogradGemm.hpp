// The GEMMs of Winograd's convolution, in any type. A *block* of tiles is transformed to the points. Then, for one
// *strip* of the output channels at a time, each point is a GEMM of the block's tiles by that point's weights, and the
// results are transformed back to pixels. All but the weights stays in the cache, and those stream through it in the
// order in which they lie:
//
//     weights  | strip 0: point 0's panels, point 1's panels, ... | strip 1: ...
//     inputs   | point 0: tile 0's channels, tile 1's channels, ... | point 1: ...        for each thread
//     sums     | point 0: tile 0's strip, tile 1's strip, ... | point 1: ...              for each thread
#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"
#include "backends/cpu/workloads/gemm/Macrokernel.hpp"

namespace ulna::cpu
{

class WinogradGemm
{
public:
    /// One strip of one block.
    struct Task
    {
        Size firstTile;
        Size tiles;
        Size strip;
        Size column; ///< The strip's first.
        Size columns;
        unsigned thread;
        void* inputs;
        void* sums;
        bool isNewBlock; ///< If not, `inputs` still holds the block from this thread's last task.
    };

    /// Weights or images up to this size stay in L2 from one use to the next.
    static Size CachedBytes() { return GetCpuModel().l2Bytes / 2; }

    WinogradGemm(const Microkernel& kernel, Size points, Size channels, Size columns, Size stripPanels)
        : panels(kernel, columns, channels),
          stripWidth(std::min(stripPanels * kernel.nr, RoundUp(columns, kernel.unit))),
          strips(DivideUp(panels.Count(), stripPanels)), weightBytes(points * panels.TotalBytes()), m_Points(points),
          m_StripPanels(stripPanels)
    {}

    bool IsCached() const { return weightBytes <= CachedBytes(); }

    /// Cuts the tiles into blocks of up to `mostTiles`, and lays out each thread's scratch.
    void Divide(Size tiles, Size mostTiles, Size tileStride, Size threads)
    {
        m_Tiles = tiles;
        m_TileStride = tileStride;
        m_Blocks = DivideUp(tiles, mostTiles);
        if (m_Blocks > threads)
            m_Blocks = std::min(RoundUp(m_Blocks, threads), tiles);
        // An odd number of cache lines, so that the points of one tile fall into different sets of the cache.
        const auto spread = [&](Size elements, ElementType type) {
            const Size line = CacheLineBytes / BytesOf(type);
            return (DivideUp(DivideUp(tiles, m_Blocks) * elements, line) | 1) * line;
        };
        inputPointStride = spread(tileStride, panels.Kernel().input);
        sumPointStride = spread(stripWidth, panels.Kernel().accumulator);
        m_InputBytes = m_Points * inputPointStride * BytesOf(panels.Kernel().input);
        scratchEach = m_InputBytes + m_Points * sumPointStride * BytesOf(panels.Kernel().accumulator);
    }

    // Among the packed weights.
    Size StripOffset(Size strip) const { return strip * m_Points * m_StripPanels * panels.PanelBytes(); }
    Size PointBytes(Size strip) const
    {
        return std::min(m_StripPanels * panels.PanelBytes(), (weightBytes - StripOffset(strip)) / m_Points);
    }

    /// Packs one point of a strip, at `to`. The source has all the columns.
    void Pack(void* to, Size strip, const WeightSource& source) const
    {
        panels.Pack(to, source, strip * m_StripPanels, EndPanel(strip));
    }

    /// Has the layer before this one prefetch the first of its weights.
    void Announce(const CpuWorkload& owner, const void* packed)
    {
        m_Place.Announce(owner.GetPrefetchChain(), packed, std::min(weightBytes, 2 * RoundBytes()),
                         m_Blocks == 1 ? StripOffset(strips / owner.Threads()) : 0);
    }

    /// Calls body(task) for each strip of each block, on the owner's threads.
    template <typename Body>
    void Run(const CpuWorkload& owner, std::byte* scratch, const Body& body) const
    {
        m_Held.Forget(owner.Threads());
        // With enough blocks for every thread, no two threads need to transform the same one.
        const Size together = m_Blocks >= 4 * owner.Threads() ? strips : 1;
        const Size units = m_Blocks * strips / together;
        const double cycles = panels.CyclesPerRow() * static_cast<double>(m_Points * m_Tiles);
        owner.Split(units, cycles / static_cast<double>(units), [&](Size begin, Size end, unsigned thread) {
            for (Size index = begin * together; index < end * together; ++index)
            {
                const Size block = index / strips;
                const Size strip = index % strips;
                const Size first = m_Tiles * block / m_Blocks;
                body(Task{.firstTile = first,
                          .tiles = m_Tiles * (block + 1) / m_Blocks - first,
                          .strip = strip,
                          .column = strip * stripWidth,
                          .columns = std::min(stripWidth, panels.Columns() - strip * stripWidth),
                          .thread = thread,
                          .inputs = scratch + thread * scratchEach,
                          .sums = scratch + thread * scratchEach + m_InputBytes,
                          .isNewBlock = m_Held.Replace(thread, block)});
            }
        });
    }

    /// Before each piece of the work it calls meanwhile(share), with the share that will be done after that piece.
    template <typename Meanwhile>
    void Multiply(const void* packed, const Task& task, const Meanwhile& meanwhile) const
    {
        const Microkernel& kernel = panels.Kernel();
        const Size pointBytes = PointBytes(task.strip);
        // The tiles go through a *round* of points together. Cached weights take short rounds, which spread out the
        // caller's prefetches.
        const Size round = DivideUp(RoundBytes() / (IsCached() ? 4 : 1), pointBytes);
        const auto* weights = static_cast<const std::byte*>(packed);
        PanelRange range =
            panels.At(weights + StripOffset(task.strip), task.strip * m_StripPanels, EndPanel(task.strip));
        range.columns = RoundUp(range.columns, kernel.unit);
        Macrokernel macrokernel(panels);
        for (Size point = 0; point < m_Points; point += round)
        {
            const Size points = std::min(round, m_Points - point);
            const std::byte* next = range.first + points * pointBytes;
            macrokernel.Prefetch(
                ByteRange::Of(next < weights + weightBytes ? next : weights, IsCached() ? 0 : round * pointBytes),
                task.tiles, points * range.count);
            const GemmTile::Repeat batch = {points - 1, inputPointStride, pointBytes, sumPointStride, 0};
            macrokernel.Multiply(
                {.rows = task.tiles,
                 .input = static_cast<std::byte*>(task.inputs) + point * inputPointStride * BytesOf(kernel.input),
                 .inputStride = m_TileStride,
                 .output = static_cast<std::byte*>(task.sums) + point * sumPointStride * BytesOf(kernel.accumulator),
                 .outputStride = stripWidth},
                range, &batch, [&](Size first, Size rows) {
                    meanwhile(static_cast<float>(point * task.tiles + (first + rows) * points) /
                              static_cast<float>(m_Points * task.tiles));
                });
            range.first = next;
        }
    }

    const Panels panels; ///< Of one point.
    const Size stripWidth;
    const Size strips;
    const Size weightBytes;
    // In elements.
    Size inputPointStride = 0;
    Size sumPointStride = 0;
    Size scratchEach = 0; ///< In bytes. A caller may add room of its own at the end.

private:
    /// The weights of a round stay in L1 while each of the block's tiles goes through them.
    static Size RoundBytes() { return GetCpuModel().l1Bytes * 3 / 4; }
    Size EndPanel(Size strip) const { return std::min((strip + 1) * m_StripPanels, panels.Count()); }

    const Size m_Points;
    const Size m_StripPanels;
    Size m_Tiles = 0;
    Size m_TileStride = 0;
    Size m_Blocks = 0;
    Size m_InputBytes = 0;
    PrefetchChain::Place m_Place;
    mutable HeldBlocks m_Held;
};

} // namespace ulna::cpu
