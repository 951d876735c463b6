// The machine's peak rates, against which a profile is read.
#include <ulna/Profile.hpp>

#include "backends/cpu/dispatch/Levels.hpp"
#include "base/Platform.hpp"

#include <ulna/backends/ThreadPool.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>

namespace ulna
{
namespace
{

using cpu::Size;

/// A vector of any level.
using Sink = std::array<float, platform::MemoryAlignment / sizeof(float)>;

const cpu::Kernels& GetKernels() { return *cpu::GetDefaultLevel().kernels; }

/// The seconds of the quickest of many short rounds, since whatever else the machine does can only slow one down.
template <typename Task>
double TimeBestRound(ThreadPool& pool, const Task& task)
{
    using Clock = std::chrono::steady_clock;
    constexpr int minRounds = 3;
    const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(20);
    Clock::duration best = Clock::duration::max();
    for (int round = 0; round < minRounds || Clock::now() < deadline; ++round)
    {
        const Clock::time_point start = Clock::now();
        pool.ParallelFor(pool.GetNumThreads(), [&](std::size_t index, unsigned /*thread*/) { task(index); });
        best = std::min(best, Clock::now() - start);
    }
    return std::chrono::duration<double>(best).count();
}

} // namespace

double MeasureMultiplyAddRate(unsigned threads)
{
    constexpr Size rounds = 1 << 16;
    const cpu::Kernels& kernels = GetKernels();
    ThreadPool pool(threads);
    const auto spin = [&](std::size_t /*index*/) {
        Sink sink;
        sink.fill(0.5F);
        return kernels.probeArithmetic(rounds, sink.data());
    };
    return static_cast<double>(spin(0)) * pool.GetNumThreads() / TimeBestRound(pool, spin);
}

double MeasureReadRate(unsigned threads, std::uint64_t bufferBytes)
{
    constexpr std::uint64_t page = 4096;
    constexpr std::uint64_t minBytesPerRound = 8 << 20;
    const cpu::Kernels& kernels = GetKernels();
    ThreadPool pool(threads);
    const std::uint64_t share = std::max(bufferBytes / pool.GetNumThreads() / page * page, page);
    const std::uint64_t passes = std::max<std::uint64_t>(minBytesPerRound / share, 1);
    // As weights are allocated: on huge pages, from which a core reads up to twice as fast as from the heap.
    const std::shared_ptr<void> buffer = platform::AllocatePages(share * pool.GetNumThreads());
    std::memset(buffer.get(), 0, share * pool.GetNumThreads());

    const std::uint64_t floats = share / sizeof(float);
    const auto read = [&](std::size_t index) {
        const float* from = static_cast<const float*>(buffer.get()) + index * floats;
        Sink sink = {};
        for (std::uint64_t pass = 0; pass < passes; ++pass)
            kernels.probeReading(from, static_cast<Size>(floats), sink.data());
    };
    return static_cast<double>(share * passes) * pool.GetNumThreads() / TimeBestRound(pool, read);
}

} // namespace ulna
