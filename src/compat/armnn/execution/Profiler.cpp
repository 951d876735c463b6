#include <armnn/IProfiler.hpp>

#include "compat/armnn/execution/EventLog.hpp"

#include <iostream>

namespace armnn
{
namespace
{

/// The profiler that this thread registered last. Any thread may have destroyed it since.
struct Registration
{
    IProfiler* profiler = nullptr;
    std::weak_ptr<EventLog> life;
};
thread_local Registration registration;

} // namespace

IProfiler::IProfiler() : m_Log(std::make_shared<EventLog>()) {}

IProfiler::~IProfiler()
{
    // Arm NN prints the profile on destruction, and many programs rely on that and never call Print().
    if (IsProfilingEnabled() && !m_Log->IsEmpty())
        Print(std::cout);
}

void IProfiler::EnableProfiling(bool enabled) { m_Log->Enable(enabled); }
bool IProfiler::IsProfilingEnabled() const { return m_Log->IsEnabled(); }
void IProfiler::Print(std::ostream& stream) const { m_Log->WriteJson(stream); }
void IProfiler::AnalyzeEventsAndWriteResults(std::ostream& stream) const { m_Log->WriteTable(stream); }

ProfilerManager& ProfilerManager::GetInstance()
{
    static ProfilerManager manager;
    return manager;
}

void ProfilerManager::RegisterProfiler(IProfiler* profiler)
{
    if (profiler != GetProfiler())
        registration = profiler ? Registration{profiler, profiler->m_Log} : Registration();
}

IProfiler* ProfilerManager::GetProfiler() const
{
    return registration.life.expired() ? nullptr : registration.profiler;
}

} // namespace armnn
