#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"

namespace ulna::cpu
{

/// Cuts products, in any type, into blocks whose weights stay in the cache, and into tasks for the threads.
class Tiling
{
public:
    /// Several products of one size, such as the groups of a convolution or the matrices of a batch, whose panels of
    /// weights lie one after another.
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

    /// Rows by panels of one group, and the weights to bring into the cache meanwhile.
    struct Block
    {
        Size group;
        Size firstRow;
        Size rows;
        Size beginPanel;
        Size endPanel;
        ByteRange upcoming = {};
    };

    Tiling() = default;
    /// `packed` is the panels, if they are constant.
    Tiling(const CpuWorkload& owner, const Work& work, const void* packed);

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

private:
    Block BlockOf(Size task, const void* packed, unsigned thread) const;

    Work m_Work = {};
    std::shared_ptr<const PrefetchChain::Link> m_Next;
    Size m_Tiles = 0;
    // The tasks of a group, from the outermost loop in.
    Size m_Bands = 0;      ///< Of tiles.
    Size m_Blocks = 0;     ///< Of panels.
    Size m_Chunks = 0;     ///< Of a band's tiles.
    Size m_BlocksEach = 0; ///< How many blocks in a row one thread starts with.
    double m_CyclesPerTask = 0;
};

} // namespace ulna::cpu
