// Arm NN keeps this header in its source tree, but ExecuteNetwork includes it by name.
//
// A program may be built with Arm NN's copy of it instead. So the data members are in the order of that copy, and the
// functions that it only declares are in the library.
#pragma once

#include <armnn/Threadpool.hpp>

namespace armnn
{
namespace experimental
{

using InferenceId = std::uint64_t;

/// Records how a job ended, and reports its id to a queue.
class ULNA_API AsyncExecutionCallback final : public IAsyncExecutionCallback
{
public:
    AsyncExecutionCallback(std::queue<InferenceId>& ended, std::mutex& mutex, std::condition_variable& condition);

    void Notify(Status status, InferenceTimingPair startAndEnd) override;

    InferenceId GetInferenceId() const { return m_Id; }
    Status GetStatus() const;
    HighResolutionClock GetStartTime() const;
    HighResolutionClock GetEndTime() const;

private:
    std::queue<InferenceId>& m_Ended;
    std::mutex& m_Mutex;
    std::condition_variable& m_Condition;
    HighResolutionClock m_Start;
    HighResolutionClock m_End;
    Status m_Status = Status::Failure;
    InferenceId m_Id;
};

/// Hands out callbacks, and takes them back in the order in which their jobs end.
class ULNA_API AsyncCallbackManager
{
public:
    std::shared_ptr<AsyncExecutionCallback> GetNewCallback();
    /// Waits for a job to end.
    std::shared_ptr<AsyncExecutionCallback> GetNotifiedCallback();

private:
    std::mutex m_Mutex;
    std::condition_variable m_Condition;
    std::unordered_map<InferenceId, std::shared_ptr<AsyncExecutionCallback>> m_Callbacks;
    std::queue<InferenceId> m_Ended;
};

} // namespace experimental
} // namespace armnn
