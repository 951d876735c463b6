#include "runtime/memory/ArenaLayout.hpp"

#include <algorithm>

namespace ulna
{

MemoryRequirements ArenaLayout::Block::GetNeeds() const
{
    if (!space)
        return {};
    return handle ? space->manager->GetRequirements(*handle)
                  : scratchOf->GetMemoryRequirements().value_or(MemoryRequirements());
}

ArenaLayout::ArenaLayout(const Schedule& schedule, const Targets& targets, HandleTable& handles,
                         Span<std::unique_ptr<IWorkload>> workloads, const std::vector<bool>& isExternal)
    : m_Schedule(schedule), m_Scratch(workloads.size()), m_Tensors(isExternal.size(), {.life = {.first = NoNode}})
{
    const Graph& graph = schedule.graph;
    const std::vector<ValueId> roots = FindRoots(schedule, true);
    for (NodeId id = 0; id < graph.nodes.size(); ++id)
    {
        const Node& node = graph.nodes[id];
        for (const ValueIds* ports : {&node.inputs, &node.outputs})
        {
            for (const ValueId value : *ports)
            {
                Lifetime& life = m_Tensors[roots[value]].life;
                life.first = std::min(life.first, id);
                life.last = id;
            }
        }
        if (workloads[id] && node.placement.backend)
            m_Scratch[id] = {.space = targets[*node.placement.backend].space,
                             .scratchOf = workloads[id].get(),
                             .life = {.first = id, .last = id}};
    }
    for (ValueId value = 0; value < graph.values.size(); ++value)
    {
        Block& block = m_Tensors[value];
        if (block.life.first == NoNode || isExternal[value])
            continue;
        block = {schedule.storage[value].source->space, &handles[value], nullptr, value, block.life};
        if (block.space)
            block.handle->Manage();
        else
            m_Unmanaged.push_back(block.handle);
    }
    Tighten();
}

bool ArenaLayout::Tighten()
{
    for (std::vector<Block>* blocks : {&m_Scratch, &m_Tensors})
    {
        for (Block& block : *blocks)
        {
            const MemoryRequirements needs = block.GetNeeds();
            m_IsPlanned = std::exchange(block.life.bytes, needs.size) == needs.size && m_IsPlanned;
            block.life.alignment = needs.alignment;
        }
    }
    if (m_IsPlanned)
        return false;
    PlanArenas();
    return true;
}

void ArenaLayout::Fit(Span<ValueId> values, Span<NodeId> nodes)
{
    m_AreUnmanagedAllocated = false;
    // Capacities that no run has used may come from a request that was only inspected, or was refused as too large.
    if (!m_IsPlanned || CountMissingBytes() > 0)
    {
        Tighten();
        return;
    }
    const auto forEachBlock = [&](const auto& visit) {
        for (const ValueId value : values)
            visit(m_Tensors[value], m_Tensors[value].GetNeeds());
        for (const NodeId node : nodes)
            visit(m_Scratch[node], m_Scratch[node].GetNeeds());
    };
    bool fits = true;
    forEachBlock([&](const Block& block, const MemoryRequirements& needs) {
        fits = fits && needs.size <= block.life.bytes && needs.alignment <= block.life.alignment;
    });
    if (fits)
        return;
    m_IsPlanned = false;
    forEachBlock([](Block& block, const MemoryRequirements& needs) {
        block.life.bytes = std::max(block.life.bytes, needs.size + needs.size / 2);
        block.life.alignment = std::max(block.life.alignment, needs.alignment);
    });
    PlanArenas();
}

void ArenaLayout::PlanArenas()
{
    m_Arenas.clear();
    for (const std::vector<Block>* blocks : {&m_Scratch, &m_Tensors})
    {
        for (const Block& block : *blocks)
        {
            if (!block.space || (block.scratchOf && block.life.bytes == 0))
                continue;
            const auto found = std::ranges::find(m_Arenas, block.space, &Arena::space);
            (found != m_Arenas.end() ? *found : m_Arenas.emplace_back(Arena{block.space})).blocks.push_back(&block);
        }
    }
    for (Arena& arena : m_Arenas)
    {
        std::vector<Lifetime> lifetimes;
        lifetimes.reserve(arena.blocks.size());
        for (const Block* block : arena.blocks)
            lifetimes.push_back(block->life);
        arena.plan = PlanArena(lifetimes);
        if (ArenaFences::AreWanted && dynamic_cast<HostMemoryManager*>(arena.space->manager.get()))
            arena.fences.emplace(lifetimes, arena.plan);
    }
    m_IsPlanned = true;
}

std::uint64_t ArenaLayout::CountMissingBytes() const
{
    std::uint64_t bytes = 0;
    for (const Arena& arena : m_Arenas)
        bytes += arena.plan.bytes - std::min(arena.plan.bytes, arena.space->bytes);
    return bytes;
}

void ArenaLayout::Bind(bool& hasMoved)
{
    if (!m_IsPlanned)
        Tighten();
    for (Arena& arena : m_Arenas)
    {
        const ArenaPlan& plan = arena.fences ? arena.fences->GetPlan() : arena.plan;
        arena.space->Grow(plan.bytes);
        if (arena.boundGeneration == arena.space->generation)
            continue;
        hasMoved = true;
        for (std::size_t k = 0; k < arena.blocks.size(); ++k)
        {
            if (const Block& block = *arena.blocks[k]; block.scratchOf)
                arena.space->manager->BindScratch(*block.scratchOf, plan.offsets[k]);
            else
                arena.space->manager->Bind(*block.handle, plan.offsets[k]);
        }
        arena.boundGeneration = arena.space->generation;
    }
    if (!m_AreUnmanagedAllocated)
        std::ranges::for_each(m_Unmanaged, &ITensorHandle::Allocate);
    m_AreUnmanagedAllocated = true;
}

void ArenaLayout::AddTo(PlanReport& report) const
{
    for (const Arena& arena : m_Arenas)
    {
        report.arenaBytes += arena.plan.bytes;
        report.peakLiveBytes += arena.plan.peakLiveBytes;
        for (std::size_t k = 0; k < arena.blocks.size(); ++k)
        {
            const Block& block = *arena.blocks[k];
            report.blocks.push_back(
                {block.scratchOf ? block.scratchOf->GetName() : m_Schedule.graph.values[block.value].name.Get(),
                 arena.space->manager->GetMemorySpace(), arena.plan.offsets[k], block.life.bytes, block.life.first,
                 block.life.last, block.scratchOf != nullptr});
        }
    }
}

} // namespace ulna
