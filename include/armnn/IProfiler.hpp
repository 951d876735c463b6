#pragma once

#include <armnn/Types.hpp>
#include <ulna/Export.hpp>

#include <iostream>
#include <memory>
#include <vector>

namespace armnn
{

class EventLog;

/// The times of one network's runs and of their workloads. Any thread may use it.
class ULNA_API IProfiler
{
public:
    IProfiler();
    /// Prints to standard output if it is still enabled and has recorded anything.
    ~IProfiler();
    IProfiler(const IProfiler&) = delete;
    IProfiler& operator=(const IProfiler&) = delete;

    /// It counts from the next run.
    void EnableProfiling(bool enabled);
    bool IsProfilingEnabled() const;
    /// It has no effect.
    void EnableNetworkDetailsToStdOut(ProfilingDetailsMethod /*method*/) {}

    /// Arm NN's JSON, with one entry in each list for each time that the event occurred.
    void Print(std::ostream& stream) const;
    /// A table of each event's average, least, most and total time.
    void AnalyzeEventsAndWriteResults(std::ostream& stream) const;

private:
    friend class EventLog;
    friend class ProfilerManager;
    std::shared_ptr<EventLog> m_Log;
};

/// Knows, for each thread, the profiler of the network that it loaded or ran last.
class ULNA_API ProfilerManager
{
public:
    static ProfilerManager& GetInstance();

    void RegisterProfiler(IProfiler* profiler);
    /// Null if there is none, or it has been destroyed.
    IProfiler* GetProfiler() const;

private:
    ProfilerManager() = default;
};

} // namespace armnn
