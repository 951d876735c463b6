// The memory planner: assigns offsets in one arena to blocks whose lifetimes are known.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ulna
{

struct Lifetime
{
    std::uint64_t bytes = 0;
    std::uint64_t alignment = 1;
    std::size_t first = 0; ///< The first and last steps at which it is live, inclusive.
    std::size_t last = 0;
};

struct ArenaPlan
{
    std::vector<std::uint64_t> offsets; ///< For each block.
    std::uint64_t bytes = 0;
    /// The most bytes that are live at any one step, with each block rounded up to the largest alignment. No arena can
    /// be smaller than this.
    std::uint64_t peakLiveBytes = 0;
};

/// Places the blocks so that any two that are live at the same step do not overlap. It takes O(n log n) time plus a
/// search with a fixed budget.
ArenaPlan PlanArena(const std::vector<Lifetime>& blocks);

} // namespace ulna
