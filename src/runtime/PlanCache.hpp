#pragma once

#include "graph/ir/FoldingCost.hpp"
#include "graph/program/Stage.hpp"
#include "runtime/Plan.hpp"
#include "runtime/memory/TensorPool.hpp"

#include <algorithm>
#include <list>

namespace ulna
{

/// All that a run's first stage depends on, besides the model and the engine's options.
struct StartKey
{
    const Entry* entry = nullptr;
    std::vector<TensorShape> shapes;
    StateInfos state;
    BufferStrides strides;

    bool operator==(const StartKey&) const = default;
};

/// All that a stage after a graph break depends on.
struct ResumeKey
{
    ConstantId cursor = {};
    std::vector<std::byte> guardValue;
    BufferStrides strides;

    bool operator==(const ResumeKey&) const = default;
};

struct PlannedStage
{
    std::unique_ptr<Plan> plan;
    Handover handover;
    FoldingCost folding; ///< The cost of the constants that its first run evaluates.
};

/// A least-recently-used cache of compiled stages. A hit allocates nothing.
template <typename Key>
class PlanCache
{
public:
    explicit PlanCache(std::size_t capacity) : m_Capacity(std::max<std::size_t>(capacity, 1)) {}

    /// `ports` are what the stage would run on, and must pass its guards.
    PlannedStage* Find(const Key& key, Span<HeldBuffer> ports = {})
    {
        const auto passes = [&](const Guard& guard) {
            return ports[guard.port].growth->shape == guard.info.GetShape();
        };
        const auto found = std::ranges::find_if(m_Items, [&](const Item& item) {
            return item.key == key && std::ranges::all_of(item.stage.handover.guards, passes);
        });
        if (found == m_Items.end())
            return nullptr;
        m_Items.splice(m_Items.begin(), m_Items, found);
        return &found->stage;
    }

    PlannedStage& Add(const Key& key, PlannedStage stage)
    {
        return m_Items.emplace_front(Item{key, std::move(stage)}).stage;
    }

    /// Evicts the entries beyond the capacity. This is separate from Add() so that a new plan can share an old plan's
    /// packed weights before that one is destroyed.
    void Trim()
    {
        while (m_Items.size() > m_Capacity)
            m_Items.pop_back();
    }

    void Clear() { m_Items.clear(); }

private:
    struct Item
    {
        Key key;
        PlannedStage stage;
    };

    std::size_t m_Capacity;
    std::list<Item> m_Items; ///< The most recently used first.
};

} // namespace ulna
