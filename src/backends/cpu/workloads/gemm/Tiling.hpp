#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"

namespace ulna::cpu
{

/// Cuts GEMMs into blocks whose weights stay in the cache, and into tasks for the threads.
class Tiling
{
public:
    /// Several GEMMs of one shape, whose packed weights lie one after another.
    struct Work
    {
        Size groups;
        Size rows;
        Size tileRows;
        Size panels;
        Size panelBytes;
        Size groupBytes;
        double cyclesPerRow;   ///< Of one group.
        Size rowsForLoads = 4; ///< Loading the weights takes as long as multiplying so many rows.
        bool hasPanelPerBlock = false;
    };

    /// Some rows by some panels of one group, and the weights to prefetch meanwhile.
    struct Block
    {
        Size group = 0;
        Size firstRow;
        Size rows;
        Size beginPanel = 0;
        Size endPanel = 0;
        ByteRange upcoming = {};
    };

    /// The weights of one block. With the next block on its way in, they leave half of L2 for the rows.
    static Size BlockBytes() { return GetCpuModel().l2Bytes / 4; }

    /// `packed` is the panels, if they are constant.
    void Plan(const CpuWorkload& owner, const Work& work, const void* packed);

    /// Calls body(block, thread) on the owner's threads.
    template <typename Body>
    void Run(const CpuWorkload& owner, const void* packed, const Body& body) const
    {
        owner.Split(m_Work.groups * m_Bands * m_Blocks * m_Chunks, m_CyclesPerTask,
                    [&](Size begin, Size end, unsigned thread) {
                        for (Size task = begin; task < end; ++task)
                            body(BlockOf(task, packed, thread), thread);
                    });
    }

    /// What a thread reads first in the next GEMM.
    ByteRange Upcoming(unsigned thread) const { return m_Place.Next(thread); }

private:
    Block BlockOf(Size task, const void* packed, unsigned thread) const;

    Work m_Work = {};
    PrefetchChain::Place m_Place;
    Size m_Tiles = 0;
    // The tasks of a group, from the outermost loop in.
    Size m_Bands = 0;      ///< Of rows, one for each thread.
    Size m_Blocks = 0;     ///< Of panels.
    Size m_Chunks = 0;     ///< Of a band's rows, so that a quick thread can help a slow one.
    Size m_BlocksEach = 0; ///< How many blocks in a row one thread starts with.
    double m_CyclesPerTask = 0;
};

} // namespace ulna::cpu
