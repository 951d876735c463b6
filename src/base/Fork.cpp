#include "base/Fork.hpp"

#include "internal/Interface.hpp"

#include <atomic>
#include <chrono>
#include <thread>

namespace ulna
{
namespace
{

// Each side raises its own counter and then reads the other's, so at least one of them sees that it must wait.
std::atomic<unsigned> DelayingThreads = 0;
std::atomic<unsigned> ForkingThreads = 0;
std::atomic<unsigned> Forks = 0;
thread_local unsigned Depth = 0;

/// Polling leaves no lock and no list of waiters for a child to inherit.
void WaitForZero(const std::atomic<unsigned>& counter)
{
    while (counter != 0)
        std::this_thread::sleep_for(std::chrono::microseconds(100));
}

/// A callback may fork in the middle of a call, and must not wait for that call.
unsigned CountThisThread() { return Depth > 0 ? 1 : 0; }

void BeforeFork()
{
    ++ForkingThreads;
    DelayingThreads -= CountThisThread();
    WaitForZero(DelayingThreads);
}

void InParent()
{
    DelayingThreads += CountThisThread();
    --ForkingThreads;
}

void InChild()
{
    DelayingThreads = CountThisThread();
    ForkingThreads = 0;
    ++Forks;
}

[[maybe_unused]] const bool IsRegistered = (platform::CallAroundForks(BeforeFork, InParent, InChild), true);

} // namespace

void internal::BeginDelayingForks()
{
    if (Depth++ > 0)
        return;
    for (++DelayingThreads; ForkingThreads != 0; ++DelayingThreads)
    {
        --DelayingThreads;
        WaitForZero(ForkingThreads);
    }
}

void internal::EndDelayingForks()
{
    if (--Depth == 0)
        --DelayingThreads;
}

DelayForks::DelayForks() { internal::BeginDelayingForks(); }
DelayForks::~DelayForks() { internal::EndDelayingForks(); }

unsigned CountForks() { return Forks.load(std::memory_order_relaxed); }

} // namespace ulna
