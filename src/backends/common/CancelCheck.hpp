#pragma once

#include "base/Budget.hpp"

namespace ulna
{

/// Lets a loop of small steps be cancelled, at the cost of a subtraction for each.
class CancelCheck
{
public:
    /// Counts so many simple operations. After each few thousand it throws CancelledException if the call has been
    /// cancelled.
    void Count(std::int64_t operations = 1)
    {
        if ((m_Left -= operations) > 0) [[likely]]
            return;
        m_Left = Interval;
        budget::CheckCancelled();
    }

private:
    static constexpr std::int64_t Interval = 2048;
    std::int64_t m_Left = Interval;
};

} // namespace ulna
