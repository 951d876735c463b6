#pragma once

#include <armnn/IProfiler.hpp>
#include <ulna/Profile.hpp>

#include <atomic>
#include <mutex>
#include <ostream>
#include <unordered_map>

namespace armnn
{

/// The events that an IProfiler has recorded. Any thread may use it.
class EventLog
{
public:
    struct Interval
    {
        std::int64_t startNs;
        std::int64_t stopNs;
    };

    /// How a run reached the caller's tensors. By default it uses them in place, which is no event.
    struct Transfers
    {
        bool copiesInputs = false;
        bool copiesOutputs = false;
        bool exports = false; ///< The program asked for its outputs to be written in place.
    };

    static EventLog& Of(IProfiler& profiler) { return *profiler.m_Log; }

    /// On the clock of ulna::ProfileEvent.
    static std::int64_t Now();

    void Enable(bool enabled) { m_Enabled = enabled; }
    bool IsEnabled() const { return m_Enabled; }
    bool IsEmpty() const;

    /// These two count only while it is enabled.
    void AddOptimizing(Interval call) { AddOnce(m_Optimizing, call); }
    void AddLoading(Interval call) { AddOnce(m_Loading, call); }
    void AddWorkload(const ulna::ProfileEvent& event);
    /// A call of EnqueueWorkload, and the part of it in which the engine ran. A transfer's event is the part of that
    /// before the first workload, or after the last.
    void AddRun(Interval call, Interval execution, Transfers transfers);

    void WriteJson(std::ostream& stream) const;
    void WriteTable(std::ostream& stream) const;

private:
    struct Event
    {
        std::string name;
        ulna::LayerGuid guid = 0;
        std::vector<Interval> occurrences = {};
    };

    /// The transfers that have occurred, and the workloads between them.
    std::vector<const Event*> ListSteps() const;
    void AddOnce(Event& event, Interval call);
    static std::string OpenObject(const std::string& key, const Event& event, std::size_t number, std::size_t depth);

    std::atomic<bool> m_Enabled = false;
    mutable std::mutex m_Mutex;
    Event m_Optimizing = {"Optimizer"};
    Event m_Loading = {"LoadedNetwork"};
    Event m_Calls = {"EnqueueWorkload"};
    Event m_Executions = {"Execute"};
    Event m_InputCopies = {"CopyMemGeneric_Execute"};
    Event m_OutputCopies = {"CopyMemGeneric_Execute"};
    Event m_Exports = {"SyncMemGeneric_Execute"};
    std::vector<Event> m_Workloads; ///< In the order in which they first ran.
    std::unordered_map<ulna::LayerGuid, std::size_t> m_Indices;
};

} // namespace armnn
