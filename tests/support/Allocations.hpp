#pragma once

#include <cstddef>
#include <functional>

namespace ulna::test
{

/// The calls so far, on any thread, to any form of operator new.
std::size_t CountAllocations();

/// Those that have not been deleted.
std::size_t CountLiveAllocations();

/// Runs an action, during which one allocation of this thread's may fail. It swallows the error that reports that.
using Attempt = std::function<void(const std::function<void()>& action)>;

/// Calls `trial`, which makes one attempt, again and again: with the attempt's first allocation failing, then its
/// second, and so on until it needs no more. Returns how many failed.
std::size_t ForEachFailedAllocation(const std::function<void(const Attempt&)>& trial);

} // namespace ulna::test
