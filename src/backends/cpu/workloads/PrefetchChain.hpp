// A model's weights seldom fit in the cache, so each GEMM prefetches the start of the next one's while it computes.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"
#include "base/Platform.hpp"

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

namespace ulna::cpu
{

constexpr Size CacheLineBytes = platform::MemoryAlignment;

/// Memory to prefetch. It may have been freed since, because a prefetch never faults.
struct ByteRange
{
    static ByteRange Of(const void* start, Size size) { return {reinterpret_cast<std::uintptr_t>(start), size}; }

    ByteRange Moved(Size by) const { return {address + static_cast<std::uintptr_t>(by), bytes}; }
    ByteRange Part(Size index, Size parts) const
    {
        return ByteRange{address, bytes / parts}.Moved(bytes / parts * index);
    }

    void Prefetch() const
    {
        for (Size offset = 0; offset < bytes; offset += CacheLineBytes)
        {
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            __builtin_prefetch(reinterpret_cast<const void*>(Moved(offset).address), 0, 2);
            asm volatile(""); // GCC drops a loop that only prefetches.
        }
    }

    std::uintptr_t address = 0;
    Size bytes = 0;
};

/// Links weights in the order in which their workloads are first configured, which is the order in which a plan runs
/// them.
class PrefetchChain
{
    /// Its fields are atomic, for a program that runs one workload while it configures another.
    struct Link
    {
        std::atomic<std::uintptr_t> address = 0;
        std::atomic<Size> bytes = 0;
        std::atomic<Size> threadStride = 0;
    };

public:
    /// One GEMM's place in a chain. The first Announce() takes it, and it stays through every resize.
    class Place
    {
    public:
        /// Notes the weights that the threads start on, so many bytes apart, for the GEMM before this one.
        void Announce(PrefetchChain& chain, const void* weights, Size bytes, Size threadStride)
        {
            if (!m_Own)
            {
                const std::scoped_lock lock(chain.m_Mutex);
                m_Own = std::exchange(chain.m_Last, std::make_shared<Link>());
                m_Next = chain.m_Last;
            }
            m_Own->address.store(reinterpret_cast<std::uintptr_t>(weights), std::memory_order_relaxed);
            m_Own->threadStride.store(threadStride, std::memory_order_relaxed);
            m_Own->bytes.store(bytes, std::memory_order_relaxed);
        }

        /// What a thread will read first in the next GEMM. It is empty at the end of the chain, and outside it.
        ByteRange Next(unsigned thread) const
        {
            return m_Next ? ByteRange{m_Next->address, m_Next->bytes}.Moved(thread * m_Next->threadStride)
                          : ByteRange{};
        }

    private:
        std::shared_ptr<Link> m_Own;
        std::shared_ptr<const Link> m_Next;
    };

private:
    std::mutex m_Mutex;
    std::shared_ptr<Link> m_Last = std::make_shared<Link>();
};

} // namespace ulna::cpu
