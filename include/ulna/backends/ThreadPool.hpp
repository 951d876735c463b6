#pragma once

#include <ulna/Export.hpp>

#include <cstddef>
#include <memory>

namespace ulna
{

/// One engine's worker threads. They start at the first call that needs them, spin briefly between calls, and then
/// sleep.
///
///     ulna::ThreadPool pool(4);
///     pool.ParallelFor(rows, [&](std::size_t row, unsigned thread) { ComputeRow(row, scratch[thread]); });
class ULNA_API ThreadPool
{
public:
    /// The caller counts as one thread. 0 means the default of EngineOptions::threads.
    explicit ThreadPool(unsigned threads);
    ~ThreadPool();
    ThreadPool(const ThreadPool&) = delete;
    ThreadPool& operator=(const ThreadPool&) = delete;

    unsigned GetNumThreads() const;

    /// Calls body(task, thread) for each task below `tasks`, and returns when all are done. Each thread starts on its
    /// own share of neighbouring tasks, which keeps a tensor's rows in one core's cache from layer to layer, and then
    /// helps the others. Every thread treats denormals as the caller does. If `body` throws, the tasks that have not
    /// started are dropped, and this throws the same exception. `body` must not call the pool.
    template <typename Body>
    void ParallelFor(std::size_t tasks, const Body& body)
    {
        const Function call = [](const void* context, std::size_t task, unsigned thread) {
            (*static_cast<const Body*>(context))(task, thread);
        };
        Run(tasks, call, &body);
    }

private:
    using Function = void (*)(const void* context, std::size_t task, unsigned thread);
    void Run(std::size_t tasks, Function function, const void* context);

    class ULNA_LOCAL Impl;
    std::unique_ptr<Impl> m_Impl;
};

} // namespace ulna
