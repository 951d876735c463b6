#pragma once

#include "runtime/Plan.hpp"

#include <algorithm>
#include <list>

namespace ulna
{

/// All that a plan depends on, besides the model and the engine's options.
struct PlanKey
{
    std::vector<TensorShape> shapes;
    BufferStrides strides;

    bool operator==(const PlanKey&) const = default;
};

/// The plans used last. A hit allocates nothing.
class PlanCache
{
public:
    explicit PlanCache(std::size_t capacity) : m_Capacity(std::max<std::size_t>(capacity, 1)) {}

    Plan* Find(const PlanKey& key)
    {
        const auto found = std::ranges::find(m_Entries, key, &Entry::key);
        if (found == m_Entries.end())
            return nullptr;
        m_Entries.splice(m_Entries.begin(), m_Entries, found);
        return found->plan.get();
    }

    Plan& Add(const PlanKey& key, std::unique_ptr<Plan> plan)
    {
        return *m_Entries.emplace_front(Entry{key, std::move(plan)}).plan;
    }

    /// Apart from Add(), so that a new plan can take over the packed weights of an old one before that goes.
    void Trim()
    {
        while (m_Entries.size() > m_Capacity)
            m_Entries.pop_back();
    }

private:
    struct Entry
    {
        PlanKey key;
        std::unique_ptr<Plan> plan;
    };

    std::size_t m_Capacity;
    std::list<Entry> m_Entries; ///< The most recently used first.
};

} // namespace ulna
