#include "runtime/memory/ArenaFences.hpp"

#include "base/Platform.hpp"

#include <algorithm>
#include <utility>

#ifdef ULNA_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(begin, bytes) ((void)(begin), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(begin, bytes) ((void)(begin), (void)(bytes))
#endif

namespace ulna
{

ArenaFences::ArenaFences(const std::vector<Lifetime>& blocks, const ArenaPlan& plan) : m_Plan(plan)
{
    // Each block moves up by one gap for itself and one for each block that starts below it. Two that are alive
    // together so end up a gap apart or more, and keep their alignment.
    std::uint64_t gap = platform::MemoryAlignment;
    for (const Lifetime& block : blocks)
        gap = std::max(gap, block.alignment);
    std::vector<std::uint64_t> starts = plan.offsets;
    std::ranges::sort(starts);
    starts.erase(std::unique(starts.begin(), starts.end()), starts.end());
    // A size that would wrap around stays too large for any limit.
    m_Plan.bytes = std::max(plan.bytes, plan.bytes + (starts.size() + 1) * gap);

    for (std::size_t k = 0; k < blocks.size(); ++k)
    {
        std::uint64_t& offset = m_Plan.offsets[k];
        offset += static_cast<std::uint64_t>(std::ranges::upper_bound(starts, offset) - starts.begin()) * gap;
        m_Steps.resize(std::max(m_Steps.size(), blocks[k].last + 2));
        m_Steps[blocks[k].first].born.push_back({offset, blocks[k].bytes});
        m_Steps[blocks[k].last + 1].dead.push_back({offset, blocks[k].bytes});
    }
}

void ArenaFences::Raise(std::byte* arena)
{
    m_Arena = arena;
    ASAN_POISON_MEMORY_REGION(m_Arena, m_Plan.bytes);
}

void ArenaFences::Enter(std::size_t step) const
{
    if (step >= m_Steps.size())
        return;
    for (const Range& range : m_Steps[step].dead)
        ASAN_POISON_MEMORY_REGION(m_Arena + range.offset, range.bytes);
    for (const Range& range : m_Steps[step].born)
        ASAN_UNPOISON_MEMORY_REGION(m_Arena + range.offset, range.bytes);
}

void ArenaFences::Lower() noexcept
{
    if (m_Arena)
        ASAN_UNPOISON_MEMORY_REGION(std::exchange(m_Arena, nullptr), m_Plan.bytes);
}

} // namespace ulna
