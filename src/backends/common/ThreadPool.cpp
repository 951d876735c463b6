#include <ulna/backends/ThreadPool.hpp>

#include "backends/common/Denormals.hpp"
#include "base/Budget.hpp"
#include "base/Fork.hpp"
#include "base/Format.hpp"
#include "base/Platform.hpp"
#include "base/Topology.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

namespace ulna
{
namespace
{

constexpr unsigned MaxThreads = 1024;
/// How long an idle worker spins before it sleeps. This is longer than the pauses within a run, and shorter than those
/// between a camera's frames.
constexpr std::chrono::microseconds SpinTime{500};

/// Spins for a few microseconds. If `ready` has not become true by then, it yields the CPU and returns false.
template <typename Ready>
bool SpinBriefly(const Ready& ready)
{
    for (int spin = 0; spin < 512; ++spin)
    {
        if (ready())
            return true;
#if defined(__x86_64__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        asm volatile("yield");
#endif
    }
    std::this_thread::yield();
    return false;
}

/// One thread's range of tasks, packed into one atomic word. The owner takes tasks from the front, and other threads
/// steal from the back.
class alignas(platform::MemoryAlignment) Share
{
public:
    void Set(std::uint64_t begin, std::uint64_t end) { m_Range.store(begin << 32 | end, std::memory_order_release); }

    bool Take(bool fromFront, std::size_t& task)
    {
        std::uint64_t range = m_Range.load(std::memory_order_relaxed);
        while (true)
        {
            const std::uint64_t begin = range >> 32;
            const std::uint64_t end = range & 0xFFFFFFFFU;
            if (begin >= end)
                return false;
            task = fromFront ? begin : end - 1;
            const std::uint64_t rest = fromFront ? range + (std::uint64_t{1} << 32) : range - 1;
            if (m_Range.compare_exchange_weak(range, rest, std::memory_order_acquire, std::memory_order_relaxed))
                return true;
        }
    }

private:
    std::atomic<std::uint64_t> m_Range = 0;
};

} // namespace

/// A job ends when all its tasks are done, and not when every worker has seen it, so a descheduled worker holds nobody
/// up. This is safe because a worker reads the job only once it holds a task, and the job cannot end before that task
/// does.
class ThreadPool::Impl
{
public:
    explicit Impl(unsigned threads) : m_Shares(threads) {}
    Impl(const Impl&) = delete;
    Impl& operator=(const Impl&) = delete;

    ~Impl()
    {
        ForgetParentsWorkers();
        m_Stop = true;
        Announce();
        for (std::thread& worker : m_Workers)
            worker.join();
    }

    unsigned Threads() const { return static_cast<unsigned>(m_Shares.size()); }

    void Run(std::size_t tasks, Function function, const void* context)
    {
        ForgetParentsWorkers();
        while (m_Workers.size() + 1 < Threads())
            m_Workers.emplace_back(&Impl::Work, this, static_cast<unsigned>(m_Workers.size() + 1));
        m_Function = function;
        m_Context = context;
        m_Ticket = budget::GetTicket();
        m_Flushes = DenormalMode::IsFlushing();
        m_Unfinished.store(tasks, std::memory_order_relaxed);
        for (std::size_t thread = 0; thread < Threads(); ++thread)
            m_Shares[thread].Set(tasks * thread / Threads(), tasks * (thread + 1) / Threads());
        Announce();
        Drain(0);
        while (!SpinBriefly([this] { return m_Unfinished.load(std::memory_order_acquire) == 0; }))
        {
        }
        if (m_HasFailed.load(std::memory_order_relaxed))
        {
            m_HasFailed = false;
            std::rethrow_exception(std::exchange(m_Failure, nullptr));
        }
    }

private:
    /// The workers do not exist in a forked child. Their threads, mutex and condition variable are overwritten without
    /// being destroyed, because destroying them could wait forever.
    void ForgetParentsWorkers()
    {
        if (m_Forks == CountForks())
            return;
        m_Forks = CountForks();
        for (std::thread& worker : m_Workers)
            std::construct_at(&worker);
        m_Workers.clear();
        std::construct_at(&m_Mutex);
        std::construct_at(&m_Wake);
        m_Sleepers = 0;
    }

    void Announce()
    {
        ++m_Jobs;
        if (m_Sleepers > 0)
        {
            const std::scoped_lock lock(m_Mutex);
            m_Wake.notify_all();
        }
    }

    /// Once a task has thrown, the remaining tasks are counted as done without being run.
    void RunTask(std::size_t task, unsigned thread) noexcept
    {
        if (m_HasFailed.load(std::memory_order_relaxed))
            return;
        try
        {
            m_Function(m_Context, task, thread);
        }
        catch (...)
        {
            if (!m_HasFailed.exchange(true))
                m_Failure = std::current_exception();
        }
    }

    /// Runs tasks until none is left, this thread's own first. A worker passes its `mode`, and adopts the caller's
    /// denormal mode and cancellation ticket, so that a task behaves the same on any thread.
    void Drain(unsigned thread, DenormalMode* mode = nullptr)
    {
        std::size_t done = 0;
        std::optional<budget::Scope> scope;
        for (unsigned k = 0; k < Threads(); ++k)
        {
            Share& share = m_Shares[(thread + k) % Threads()];
            for (std::size_t task = 0; share.Take(k == 0, task); ++done)
            {
                if (mode && done == 0)
                {
                    mode->Set(m_Flushes);
                    scope.emplace(nullptr, m_Ticket);
                }
                RunTask(task, thread);
            }
        }
        if (done > 0)
            m_Unfinished.fetch_sub(done, std::memory_order_release);
    }

    void Work(unsigned thread)
    {
        DenormalMode mode(false);
        std::uint64_t seen = 0;
        const auto announced = [&] { return m_Jobs != seen; };
        while (true)
        {
            const auto deadline = std::chrono::steady_clock::now() + SpinTime;
            while (!SpinBriefly(announced))
            {
                if (std::chrono::steady_clock::now() < deadline)
                    continue;
                std::unique_lock lock(m_Mutex);
                ++m_Sleepers;
                m_Wake.wait(lock, announced);
                --m_Sleepers;
            }
            seen = m_Jobs;
            if (m_Stop)
                return;
            Drain(thread, &mode);
        }
    }

    alignas(platform::MemoryAlignment) std::atomic<std::uint64_t> m_Jobs = 0;
    Function m_Function = nullptr;
    const void* m_Context = nullptr;
    budget::Ticket m_Ticket;
    bool m_Flushes = false;
    std::atomic<bool> m_HasFailed = false;
    std::atomic<bool> m_Stop = false;
    std::atomic<unsigned> m_Sleepers = 0;
    std::vector<Share> m_Shares;
    unsigned m_Forks = CountForks();

    alignas(platform::MemoryAlignment) std::atomic<std::size_t> m_Unfinished = 0;
    std::exception_ptr m_Failure; ///< The first that a task of this job has thrown.
    std::vector<std::thread> m_Workers;
    std::mutex m_Mutex;
    std::condition_variable m_Wake;
};

ThreadPool::ThreadPool(unsigned threads)
{
    if (threads > MaxThreads)
        Throw<InvalidArgumentException>("{} threads are too many: the limit is {}", threads, MaxThreads);
    m_Impl = std::make_unique<Impl>(threads == 0 ? platform::ChooseThreadCount() : threads);
}

ThreadPool::~ThreadPool() = default;

unsigned ThreadPool::GetNumThreads() const { return m_Impl->Threads(); }

void ThreadPool::Run(std::size_t tasks, Function function, const void* context)
{
    if (tasks > 1 && tasks <= 0xFFFFFFFFU && m_Impl->Threads() > 1)
    {
        m_Impl->Run(tasks, function, context);
        return;
    }
    for (std::size_t task = 0; task < tasks; ++task)
        function(context, task, 0);
}

} // namespace ulna
