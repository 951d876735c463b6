#pragma once

#include <ulna/Span.hpp>

#include <string_view>
#include <unordered_map>
#include <vector>

namespace ulna
{

/// Finds an operator by name in a reader's tables, of which each family of operators has one. `Entry` has a `name`.
template <typename Entry>
class OperatorIndex
{
public:
    /// The tables must outlive the index.
    explicit OperatorIndex(const std::vector<Span<Entry>>& families)
    {
        for (const Span<Entry> family : families)
        {
            for (const Entry& entry : family)
                m_Entries[entry.name] = &entry;
        }
    }

    /// Returns null if no table has the name.
    const Entry* Find(std::string_view name) const
    {
        const auto found = m_Entries.find(name);
        return found == m_Entries.end() ? nullptr : found->second;
    }

private:
    std::unordered_map<std::string_view, const Entry*> m_Entries;
};

} // namespace ulna
