// Lets Engine::Cancel() stop a long workload. The engine checks between workloads, so a short one need not.
#pragma once

#include <ulna/Export.hpp>

#include <cstdint>

namespace ulna
{

/// Throws CancelledException if the call that this thread works for has been cancelled. It can be called from a
/// workload's Execute() and PostAllocationConfigure(), and from the tasks that they give to the ThreadPool.
ULNA_API void CheckCancelled();

/// Calls CheckCancelled() from a loop of small steps, at the cost of a subtraction for each.
class CancelCheck
{
public:
    /// Counts so many simple operations, and checks after each few thousand.
    void Count(std::int64_t operations = 1)
    {
        if (__builtin_expect((m_Left -= operations) > 0, true))
            return;
        m_Left = Interval;
        CheckCancelled();
    }

private:
    static constexpr std::int64_t Interval = 2048;
    std::int64_t m_Left = Interval;
};

} // namespace ulna
