#pragma once

#include "compiler/MemoryPlanner.hpp"
#include "runtime/memory/ArenaFences.hpp"
#include "runtime/memory/HandleTable.hpp"

#include <ulna/PlanReport.hpp>
#include <ulna/backends/HostMemory.hpp>

namespace ulna
{

/// Where one plan's tensors and scratch lie in the engine's arenas.
///
/// Each block has a *capacity*. A resize that stays within the capacities keeps every offset. One that does not gives
/// each block that varies half as much again as it needs, so a size that keeps growing is planned only O(log n) times.
class ArenaLayout
{
public:
    /// Plans blocks of exactly the sizes that the handles and workloads now need. `isExternal` marks the values whose
    /// memory comes from elsewhere. All but that must outlive it.
    ArenaLayout(const Schedule& schedule, const Targets& targets, HandleTable& handles,
                Span<std::unique_ptr<IWorkload>> workloads, const std::vector<bool>& isExternal);

    /// After a resize, makes room for what these values and these nodes' workloads now need.
    void Fit(Span<ValueId> values, Span<NodeId> nodes);
    /// Plans again for exactly the present sizes. Returns false if there was no spare capacity to drop.
    bool Tighten();
    /// By how much the arenas must grow before the plan can run.
    std::uint64_t CountMissingBytes() const;
    /// Grows the arenas, and gives memory to whatever lacks it. Sets `hasMoved` before it changes an address in an
    /// arena.
    void Bind(bool& hasMoved);

    void AddTo(PlanReport& report) const;

    /// Calls visit(fences, memory) for each arena that has fences.
    template <typename Visit>
    void ForEachFenced(const Visit& visit)
    {
        for (Arena& arena : m_Arenas)
        {
            if (ArenaFences::AreWanted && arena.fences)
                visit(*arena.fences, static_cast<HostMemoryManager&>(*arena.space->manager).GetArena());
        }
    }

private:
    /// A tensor's memory with all its views, or a workload's scratch.
    struct Block
    {
        MemorySpace* space = nullptr; ///< Null if the value or the node has no block.
        ITensorHandle* handle = nullptr;
        IWorkload* scratchOf = nullptr;
        ValueId value = 0;
        Lifetime life = {}; ///< Its bytes are the capacity.

        MemoryRequirements GetNeeds() const;
    };

    struct Arena
    {
        MemorySpace* space;
        std::vector<const Block*> blocks = {};
        ArenaPlan plan = {};
        std::optional<std::uint64_t> boundGeneration = {};
        std::optional<ArenaFences> fences = {}; ///< Only in host memory, under AddressSanitizer.
    };

    void PlanArenas();

    const Schedule& m_Schedule;
    std::vector<Block> m_Scratch; ///< For each node.
    std::vector<Block> m_Tensors; ///< For each value.
    std::vector<Arena> m_Arenas;
    bool m_IsPlanned = false; ///< Whether the arenas match the capacities. Planning may fail halfway.
    /// Their factory has no memory manager, so they allocate for themselves.
    std::vector<ITensorHandle*> m_Unmanaged;
    bool m_AreUnmanagedAllocated = false;
};

} // namespace ulna
