// Arm NN's pool of threads that run networks, and the callbacks that ExecuteNetwork uses with it.
#include <AsyncExecutionCallback.hpp>

#include "base/Format.hpp"

#include <atomic>

namespace armnn::experimental
{

class Threadpool::Impl
{
public:
    struct Job
    {
        std::shared_ptr<const Handles> handles;
        InputTensors inputs;
        OutputTensors outputs;
        std::shared_ptr<IAsyncExecutionCallback> callback;
    };

    Impl(std::size_t threads, IRuntime& runtime) : m_Runtime(runtime), m_Count(threads) {}
    ~Impl() { Terminate(); }

    void Start()
    {
        while (m_Threads.size() < m_Count)
            m_Threads.emplace_back(&Impl::Serve, this, m_Threads.size());
    }

    void Load(Handles handles)
    {
        const auto isOfFirst = [&](const auto& handle) {
            return handle && handle->GetNetworkId() == handles[0]->GetNetworkId();
        };
        if (handles.empty() || handles.size() != m_Count || !std::ranges::all_of(handles, isOfFirst))
            ulna::Throw<RuntimeException>("the pool needs {} working memory handles, all of one network", m_Count);
        const NetworkId id = handles[0]->GetNetworkId();
        const std::scoped_lock lock(m_Mutex);
        if (!m_Handles.try_emplace(id, std::make_shared<Handles>(std::move(handles))).second)
            ulna::Throw<RuntimeException>("the pool has handles of network {} already", id);
    }

    void Unload(NetworkId id)
    {
        const std::scoped_lock lock(m_Mutex);
        m_Handles.erase(Find(id));
    }

    void Schedule(NetworkId id, QosExecPriority priority, Job job)
    {
        const std::scoped_lock lock(m_Mutex);
        ConditionalThrow<RuntimeException>(!m_IsEnding, "the pool has been terminated");
        job.handles = Find(id)->second;
        m_Queues.at(static_cast<std::size_t>(priority)).jobs.push(std::move(job));
        m_Changed.notify_one();
    }

    void Terminate()
    {
        std::unique_lock lock(m_Mutex);
        m_IsEnding = true;
        std::vector<std::thread> threads = std::exchange(m_Threads, {});
        lock.unlock();
        m_Changed.notify_all();
        std::ranges::for_each(threads, &std::thread::join);
    }

private:
    struct Queue
    {
        std::queue<Job> jobs;
        unsigned streak = 0; ///< Its jobs that have run since one of a lower priority did.
    };
    using HandleMap = std::map<NetworkId, std::shared_ptr<const Handles>>;

    HandleMap::iterator Find(NetworkId id)
    {
        const auto found = m_Handles.find(id);
        if (found == m_Handles.end())
            ulna::Throw<RuntimeException>("the pool has no handles of network {}", id);
        return found;
    }

    /// The highest queue with a job, unless it has had its turn and a lower one has a job too. Null if all are empty.
    Queue* Choose()
    {
        Queue* chosen = nullptr;
        for (auto queue = m_Queues.rbegin(); queue != m_Queues.rend(); ++queue)
        {
            if (queue->jobs.empty() || (chosen && chosen->streak < EXPIRE_RATE))
                continue;
            if (chosen)
                chosen->streak = 0;
            chosen = &*queue;
        }
        return chosen;
    }

    void Serve(std::size_t thread)
    {
        for (std::unique_lock lock(m_Mutex);; lock.lock())
        {
            Queue* queue = nullptr;
            m_Changed.wait(lock, [&] { return (queue = Choose()) != nullptr || m_IsEnding; });
            if (!queue)
                return;
            const Job job = std::move(queue->jobs.front());
            queue->jobs.pop();
            queue->streak = std::min(queue->streak + 1, EXPIRE_RATE);
            lock.unlock();
            Run(job, *(*job.handles)[thread]);
        }
    }

    void Run(const Job& job, IWorkingMemHandle& handle) const
    {
        const HighResolutionClock start = std::chrono::high_resolution_clock::now();
        Status status = Status::Failure;
        try
        {
            status = m_Runtime.Execute(handle, job.inputs, job.outputs);
        }
        catch (const std::exception& error)
        {
            ARMNN_LOG(error) << error.what();
        }
        if (job.callback)
            job.callback->Notify(status, {start, std::chrono::high_resolution_clock::now()});
    }

    IRuntime& m_Runtime;
    const std::size_t m_Count;
    std::mutex m_Mutex; ///< Guards all that follows.
    std::condition_variable m_Changed;
    HandleMap m_Handles;
    std::array<Queue, 3> m_Queues; ///< By QosExecPriority.
    bool m_IsEnding = false;
    std::vector<std::thread> m_Threads;
};

Threadpool::Threadpool(std::size_t numThreads, IRuntime* runtime, Handles handles)
{
    ConditionalThrow<InvalidArgumentException>(runtime != nullptr, "the pool's runtime is null");
    m_Impl = std::make_unique<Impl>(numThreads, *runtime);
    m_Impl->Load(std::move(handles));
    m_Impl->Start();
}

Threadpool::~Threadpool() = default;
void Threadpool::LoadMemHandles(Handles handles) { m_Impl->Load(std::move(handles)); }
void Threadpool::UnloadMemHandles(NetworkId networkId) { m_Impl->Unload(networkId); }
void Threadpool::TerminateThreadPool() noexcept { m_Impl->Terminate(); }

void Threadpool::Schedule(NetworkId networkId, const InputTensors& inputTensors, const OutputTensors& outputTensors,
                          QosExecPriority priority, std::shared_ptr<IAsyncExecutionCallback> callback)
{
    m_Impl->Schedule(networkId, priority, {nullptr, inputTensors, outputTensors, std::move(callback)});
}

AsyncExecutionCallback::AsyncExecutionCallback(std::queue<InferenceId>& ended, std::mutex& mutex,
                                               std::condition_variable& condition)
    : m_Ended(ended), m_Mutex(mutex), m_Condition(condition)
{
    static std::atomic<InferenceId> count = 0;
    m_Id = ++count;
}

void AsyncExecutionCallback::Notify(Status status, InferenceTimingPair startAndEnd)
{
    const std::scoped_lock lock(m_Mutex);
    m_Status = status;
    std::tie(m_Start, m_End) = startAndEnd;
    m_Ended.push(m_Id);
    m_Condition.notify_all();
}

Status AsyncExecutionCallback::GetStatus() const
{
    const std::scoped_lock lock(m_Mutex);
    return m_Status;
}

HighResolutionClock AsyncExecutionCallback::GetStartTime() const
{
    const std::scoped_lock lock(m_Mutex);
    return m_Start;
}

HighResolutionClock AsyncExecutionCallback::GetEndTime() const
{
    const std::scoped_lock lock(m_Mutex);
    return m_End;
}

std::shared_ptr<AsyncExecutionCallback> AsyncCallbackManager::GetNewCallback()
{
    auto callback = std::make_shared<AsyncExecutionCallback>(m_Ended, m_Mutex, m_Condition);
    const std::scoped_lock lock(m_Mutex);
    m_Callbacks[callback->GetInferenceId()] = callback;
    return callback;
}

std::shared_ptr<AsyncExecutionCallback> AsyncCallbackManager::GetNotifiedCallback()
{
    std::unique_lock lock(m_Mutex);
    m_Condition.wait(lock, [this] { return !m_Ended.empty(); });
    std::shared_ptr<AsyncExecutionCallback> callback = m_Callbacks.at(m_Ended.front());
    m_Callbacks.erase(m_Ended.front());
    m_Ended.pop();
    return callback;
}

} // namespace armnn::experimental
