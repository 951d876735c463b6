// Compiled stages, and the cache in which a run finds them.
#pragma once

#include "graph/ir/FoldingCost.hpp"
#include "graph/program/Stage.hpp"
#include "runtime/Plan.hpp"

#include <algorithm>
#include <list>

namespace ulna
{

/// All that a run's first stage depends on, besides its parameters, the model and the engine's options.
struct StartKey
{
    const Entry* entry = nullptr;
    std::vector<unsigned> ranks;
    StateInfos state; ///< With every size 0.

    bool operator==(const StartKey&) const = default;
};

/// The same for a stage after a graph break.
struct ResumeKey
{
    const Program* program = nullptr;
    ConstantId graphBreak = {};
    std::vector<std::byte> guardValue; ///< Empty if its elements are parameters.

    bool operator==(const ResumeKey&) const = default;
};

/// A stage that has been lowered and rewritten. It serves all the parameters that pass its guards.
struct Variant
{
    Variant(std::shared_ptr<const Program> source, Stage rewritten, std::optional<verify::WrittenGraph> original)
        : program(std::move(source)), stage(std::move(rewritten)), written(std::move(original)),
          graphSizes(stage.graph.ListSizes()), values(*stage.graph.env), hints(stage.graph.env->ListHints())
    {}

    std::shared_ptr<const Program> program; ///< The stage borrows its names, and its key points into it.
    Stage stage;
    std::optional<verify::WrittenGraph> written; ///< Kept only for verification, which then serves the hints alone.
    std::vector<Dim> graphSizes;
    SizeValues values; ///< Of the run that last found it.
    std::vector<std::int64_t> hints;
    std::vector<InPlaceUpdate> updates = {}; ///< Of the state, by the last stage.
    /// Cleared once a plan has refused to go back to the sizes that it was made for. Some workload or handle then
    /// cannot be resized at all, and each further attempt would only spoil a plan.
    bool canResize = true;
};

/// One plan of a variant. With backends that can resize, a variant seldom has more than one.
struct PlannedStage
{
    std::shared_ptr<Variant> variant;
    std::unique_ptr<Plan> plan;
    FoldingCost folding; ///< The cost of the constants that its first run evaluates.
    // What the plan was made for.
    std::vector<std::int64_t> firstSizes;
    BufferStrides firstStrides;
    /// For each of the variant's updates, the rows of the block that a growing tensor is to lie in.
    std::vector<unsigned> capacities;
    // What the plan is now sized for. A resize that fails leaves it sized for nothing.
    bool isSized = true;
    std::vector<std::int64_t> graphSizes = firstSizes;
    BufferStrides strides = firstStrides; ///< Of the entry's buffers.

    const Handover& GetHandover() const { return variant->stage.handover; }
    const SizeValues& GetValues() const { return variant->values; }
};

/// A least-recently-used cache. One key may have several entries. A hit allocates nothing.
template <typename Key>
class StageCache
{
public:
    explicit StageCache(std::size_t capacity) : m_Capacity(std::max<std::size_t>(capacity, 1)) {}

    /// Returns the most recently used entry of that key for which suits(entry) is true, or null.
    template <typename Suits>
    PlannedStage* Find(const Key& key, const Suits& suits)
    {
        const auto found =
            std::ranges::find_if(m_Items, [&](Item& item) { return item.key == key && suits(item.stage); });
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
