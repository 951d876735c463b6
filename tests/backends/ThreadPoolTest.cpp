#include "backends/common/Denormals.hpp"
#include <ulna/backends/ThreadPool.hpp>

#include "support/Expect.hpp"

#include <ulna/Exceptions.hpp>

#include <atomic>
#include <bit>
#include <limits>
#include <thread>

namespace ulna::test
{
namespace
{

TEST(ThreadPool, RunsEachTaskOnceOnAThreadThatIsFree)
{
    for (const unsigned threads : {1U, 2U, 5U})
    {
        ThreadPool pool(threads);
        std::vector<std::atomic<bool>> busy(threads);
        const auto check = [&](unsigned seed) {
            std::vector<int> runs(Random(seed).Below(40));
            const auto body = [&](std::size_t task, unsigned thread) {
                runs[task] += busy.at(thread).exchange(true) ? 100 : 1;
                busy[thread] = false;
            };
            pool.ParallelFor(runs.size(), body);
            EXPECT_EQ(runs, std::vector<int>(runs.size(), 1));
        };
        ForEachSeed(300, check);
    }
}

TEST(ThreadPool, WakesWorkersThatHaveGoneToSleep)
{
    ThreadPool pool(2);
    for (int round = 0; round < 3; ++round)
    {
        // Each task waits for the other, so both threads must take part.
        std::atomic<int> arrived = 0;
        std::atomic<int> met = 0;
        const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
        const auto meet = [&](std::size_t, unsigned) {
            ++arrived;
            while (arrived < 2 && std::chrono::steady_clock::now() < deadline)
                std::this_thread::yield();
            met += arrived == 2;
        };
        pool.ParallelFor(2, meet);
        EXPECT_EQ(met, 2);
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
}

/// Runs `body` once on each of two threads.
template <typename Body>
void OnBothThreads(ThreadPool& pool, const Body& body)
{
    std::atomic<int> arrived = 0;
    pool.ParallelFor(2, [&](std::size_t, unsigned thread) {
        for (++arrived; arrived < 2;)
            std::this_thread::yield();
        body(thread);
    });
}

#if defined(__x86_64__) || defined(__aarch64__)
TEST(ThreadPool, WorkersTreatDenormalsAsTheCallerDoes)
{
    const auto flushes = [] {
        const volatile float least = std::numeric_limits<float>::min();
        return std::bit_cast<std::uint32_t>(least / 2) == 0;
    };
    ThreadPool pool(2);
    for (const bool wanted : {true, false, true})
    {
        const DenormalMode mode(wanted);
        std::atomic<int> flushed = 0;
        OnBothThreads(pool, [&](unsigned) { flushed += flushes(); });
        EXPECT_EQ(flushed, wanted ? 2 : 0);
    }
    EXPECT_FALSE(flushes());
}
#endif

TEST(ThreadPool, PassesOnWhatAWorkerThrowsAndGoesOnWorking)
{
    ThreadPool pool(2);
    const auto failOnTheWorker = [](unsigned thread) {
        if (thread == 1)
            throw RuntimeException("from the worker");
    };
    EXPECT_REFUSAL(RuntimeException, "from the worker", OnBothThreads(pool, failOnTheWorker));
    std::atomic<int> done = 0;
    pool.ParallelFor(50, [&](std::size_t, unsigned) { ++done; });
    EXPECT_EQ(done, 50);
}

TEST(ThreadPool, HasASaneNumberOfThreads)
{
    EXPECT_GE(ThreadPool(0).GetNumThreads(), 1U);
    EXPECT_EQ(ThreadPool(3).GetNumThreads(), 3U);
    EXPECT_REFUSAL(InvalidArgumentException, "too many", ThreadPool(~0U).GetNumThreads());
}

} // namespace
} // namespace ulna::test
