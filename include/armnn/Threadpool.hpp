#pragma once

#include <armnn/IRuntime.hpp>

// Programs count on this header for these.
#include <condition_variable>
#include <mutex>
#include <queue>
#include <thread>
#include <tuple>
#include <unordered_map>

namespace armnn
{
namespace experimental
{

/// Runs networks on threads of its own. Each thread has one working memory handle for each network.
class ULNA_API Threadpool
{
public:
    using Handles = std::vector<std::shared_ptr<IWorkingMemHandle>>;

    /// The runtime must outlive the pool.
    Threadpool(std::size_t numThreads, IRuntime* runtime, Handles handles);
    ~Threadpool();

    /// Throws RuntimeException unless there is one handle for each thread, all of one network that is new to the pool.
    void LoadMemHandles(Handles handles);
    /// This and Schedule() throw RuntimeException for a network that has no handles here.
    void UnloadMemHandles(NetworkId networkId);

    /// The tensors' memory must stay valid until the callback is notified. A job that throws is logged, and fails.
    void Schedule(NetworkId networkId, const InputTensors& inputTensors, const OutputTensors& outputTensors,
                  QosExecPriority priority, std::shared_ptr<IAsyncExecutionCallback> callback);
    /// Returns when the jobs that were scheduled have ended.
    void TerminateThreadPool() noexcept;

private:
    class ULNA_LOCAL Impl;
    std::unique_ptr<Impl> m_Impl;
};

} // namespace experimental
} // namespace armnn
