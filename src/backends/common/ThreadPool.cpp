#include <ulna/backends/ThreadPool.hpp>

#include "tensor/Fork.hpp"
#include "tensor/Format.hpp"
#include "tensor/Platform.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace ulna
{
namespace
{

constexpr unsigned MaxThreads = 1024;
/// Longer than the gaps within a run, and shorter than those between a camera's frames.
constexpr std::chrono::microseconds SpinTime{500};

/// Denormals slow some CPUs a hundredfold. The caller's own mode comes back afterwards.
class FlushDenormals
{
public:
    FlushDenormals() { Write(m_Saved | Bits); }
    ~FlushDenormals() { Write(m_Saved); }
    FlushDenormals(const FlushDenormals&) = delete;
    FlushDenormals& operator=(const FlushDenormals&) = delete;

private:
#if defined(__x86_64__)
    static constexpr std::uint64_t Bits = 0x8040; // Flush to zero, and denormals are zero.
    static std::uint64_t Read() { return __builtin_ia32_stmxcsr(); }
    static void Write(std::uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
    static constexpr std::uint64_t Bits = 1U << 24;
    static std::uint64_t Read()
    {
        std::uint64_t mode = 0;
        asm volatile("mrs %0, fpcr" : "=r"(mode));
        return mode;
    }
    static void Write(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
    static constexpr std::uint64_t Bits = 0;
    static std::uint64_t Read() { return 0; }
    static void Write(std::uint64_t /*mode*/) {}
#endif
    std::uint64_t m_Saved = Read();
};

/// Spins for some microseconds. Returns false, having offered the CPU to others, if `ready` did not come true.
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

/// One thread's tasks, as two halves of one word. Its owner takes from the front, and the others from the back.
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

/// A job ends when its tasks are done, not when every worker has seen it, so a worker that the system has put aside
/// holds up nobody. A worker reads the job only once it holds a task, and the job cannot end before that task does.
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
        m_Unfinished.store(tasks, std::memory_order_relaxed);
        for (std::size_t thread = 0; thread < Threads(); ++thread)
            m_Shares[thread].Set(tasks * thread / Threads(), tasks * (thread + 1) / Threads());
        Announce();
        Drain(0);
        while (!SpinBriefly([this] { return m_Unfinished.load(std::memory_order_acquire) == 0; }))
        {
        }
    }

private:
    /// A forked child has none of the workers. What they used is made anew, since destroying it could wait for them.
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

    void Drain(unsigned thread)
    {
        std::size_t done = 0;
        for (unsigned k = 0; k < Threads(); ++k)
        {
            Share& share = m_Shares[(thread + k) % Threads()];
            for (std::size_t task = 0; share.Take(k == 0, task); ++done)
                m_Function(m_Context, task, thread);
        }
        if (done > 0)
            m_Unfinished.fetch_sub(done, std::memory_order_release);
    }

    void Work(unsigned thread)
    {
        const FlushDenormals flush;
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
            Drain(thread);
        }
    }

    alignas(platform::MemoryAlignment) std::atomic<std::uint64_t> m_Jobs = 0;
    Function m_Function = nullptr;
    const void* m_Context = nullptr;
    std::atomic<bool> m_Stop = false;
    std::atomic<unsigned> m_Sleepers = 0;
    std::vector<Share> m_Shares;
    unsigned m_Forks = CountForks();

    alignas(platform::MemoryAlignment) std::atomic<std::size_t> m_Unfinished = 0;
    std::vector<std::thread> m_Workers;
    std::mutex m_Mutex;
    std::condition_variable m_Wake;
};

ThreadPool::ThreadPool(unsigned threads)
{
    if (threads > MaxThreads)
        Throw<InvalidArgumentException>("{} threads are too many: the limit is {}", threads, MaxThreads);
    m_Impl = std::make_unique<Impl>(threads == 0 ? platform::CountCpus() : threads);
}

ThreadPool::~ThreadPool() = default;

unsigned ThreadPool::GetNumThreads() const { return m_Impl->Threads(); }

void ThreadPool::Run(std::size_t tasks, Function function, const void* context)
{
    const FlushDenormals flush;
    if (tasks > 1 && tasks <= 0xFFFFFFFFU && m_Impl->Threads() > 1)
    {
        m_Impl->Run(tasks, function, context);
        return;
    }
    for (std::size_t task = 0; task < tasks; ++task)
        function(context, task, 0);
}

} // namespace ulna
