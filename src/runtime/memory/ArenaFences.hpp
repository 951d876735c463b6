// Lets AddressSanitizer see overruns within an arena. To it the arena is one allocation, so a kernel could otherwise
// write past a tensor unnoticed.
#pragma once

#include "compiler/MemoryPlanner.hpp"

namespace ulna
{

/// Moves a plan's blocks apart and, while the plan runs, poisons every byte that is outside the live blocks. Reports
/// still show the original offsets, so that they are the same in every build.
class ArenaFences
{
public:
#ifdef ULNA_ADDRESS_SANITIZER
    static constexpr bool AreWanted = true;
#else
    static constexpr bool AreWanted = false;
#endif

    ArenaFences(const std::vector<Lifetime>& blocks, const ArenaPlan& plan);

    /// Where to bind the blocks.
    const ArenaPlan& GetPlan() const { return m_Plan; }

    /// Poisons the whole arena.
    void Raise(std::byte* arena);
    /// Call it for each step in order, from 0.
    void Enter(std::size_t step) const;
    /// Removes all poison, because the memory may go to another plan or back to the application. It is safe to call
    /// without Raise().
    void Lower() noexcept;

private:
    struct Range
    {
        std::uint64_t offset;
        std::uint64_t bytes;
    };

    struct Step
    {
        std::vector<Range> dead; ///< Since the step before.
        std::vector<Range> born;
    };

    ArenaPlan m_Plan;
    std::vector<Step> m_Steps;
    std::byte* m_Arena = nullptr;
};

} // namespace ulna
