// Offsets in one arena for blocks with known lifetimes.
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
    std::size_t first = 0; ///< Steps, both included.
    std::size_t last = 0;
};

struct ArenaPlan
{
    std::vector<std::uint64_t> offsets; ///< For each block.
    std::uint64_t bytes = 0;
    /// The most that is alive at one step, with each block rounded up to the largest alignment.
    std::uint64_t peakLiveBytes = 0;
};

/// Blocks that are alive at one step never overlap. Its work is bounded whatever the lifetimes, but for n log n.
ArenaPlan PlanArena(const std::vector<Lifetime>& blocks);

} // namespace ulna
