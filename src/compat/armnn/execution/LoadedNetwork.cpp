#include "compat/armnn/execution/LoadedNetwork.hpp"

#include "compat/armnn/execution/EventLog.hpp"
#include "internal/Interface.hpp"

namespace armnn
{
namespace
{

/// Locks a network for one call. A fork() waits until the call ends, or else the child would find the mutex locked.
class NetworkLock
{
public:
    explicit NetworkLock(std::mutex& mutex) : m_Mutex(mutex)
    {
        ulna::internal::BeginDelayingForks();
        m_Mutex.lock();
    }
    ~NetworkLock()
    {
        m_Mutex.unlock();
        ulna::internal::EndDelayingForks();
    }
    NetworkLock(const NetworkLock&) = delete;
    NetworkLock& operator=(const NetworkLock&) = delete;

private:
    std::mutex& m_Mutex;
};

} // namespace

LoadedNetwork::LoadedNetwork(std::shared_ptr<OptimizedNetwork> network, const INetworkProperties& properties)
    : m_Network(std::move(network)),
      m_Inputs(m_Network->GetNetwork().inputIds, m_Network->GetNetwork().model.GetInputs(), properties.m_InputSource,
               true),
      m_Outputs(m_Network->GetNetwork().outputIds, m_Network->GetNetwork().model.GetOutputs(),
                properties.m_OutputSource, m_Network->KnowsOutputShapes())
{
    if (properties.m_ProfilingEnabled)
        GetProfiler()->EnableProfiling(true);
    ProfilerManager::GetInstance().RegisterProfiler(GetProfiler().get());
    if (m_Network->ShowsEveryTensor() || !m_Network->GetNetwork().watched.empty())
    {
        m_Debugger.emplace(m_Network->GetNetwork(), m_Network->ShowsEveryTensor());
        m_Network->GetEngine().SetDebugCallback([this](const ulna::DebugEvent& event) { m_Debugger->Show(event); });
    }
}

/// The engine has a callback only while the profiler is enabled, so that other runs pay nothing for it.
void LoadedNetwork::FollowProfiler(EventLog& log)
{
    if (m_IsProfiled == log.IsEnabled())
        return;
    m_IsProfiled = !m_IsProfiled;
    if (m_IsProfiled)
        m_Network->GetEngine().SetProfileCallback([&log](const ulna::ProfileEvent& event) { log.AddWorkload(event); });
    else
        m_Network->GetEngine().SetProfileCallback({});
}

void LoadedNetwork::Run(const InputTensors& inputs, const OutputTensors& outputs,
                        const std::vector<ImportedInputId>& inputIds, const std::vector<ImportedOutputId>& outputIds)
{
    const NetworkLock lock(m_Mutex);
    ProfilerManager::GetInstance().RegisterProfiler(GetProfiler().get());
    EventLog& log = *GetProfiler()->m_Log;
    FollowProfiler(log);
    const auto now = [this] { return m_IsProfiled ? EventLog::Now() : 0; };

    const std::int64_t called = now();
    const std::vector<ConstTensor>& boundInputs = m_Inputs.Bind(inputs, inputIds);
    const std::vector<Tensor>& boundOutputs = m_Outputs.Bind(outputs, outputIds);
    if (m_Debugger)
        m_Debugger->BeginRun(boundInputs);
    const std::int64_t started = now();
    m_Network->GetEngine().Run(boundInputs, boundOutputs);
    const std::int64_t finished = now();
    if (m_IsProfiled)
        log.AddRun({called, finished}, {started, finished});
    m_Outputs.RequireInRange();
}

std::vector<ImportedInputId> LoadedNetwork::ImportInputs(const InputTensors& inputs, MemorySource source)
{
    const NetworkLock lock(m_Mutex);
    return m_Inputs.Import(inputs, source);
}

std::vector<ImportedOutputId> LoadedNetwork::ImportOutputs(const OutputTensors& outputs, MemorySource source)
{
    const NetworkLock lock(m_Mutex);
    return m_Outputs.Import(outputs, source);
}

void LoadedNetwork::ClearImportedInputs(const std::vector<ImportedInputId>& ids)
{
    const NetworkLock lock(m_Mutex);
    m_Inputs.ClearImported(ids);
}

void LoadedNetwork::ClearImportedOutputs(const std::vector<ImportedOutputId>& ids)
{
    const NetworkLock lock(m_Mutex);
    m_Outputs.ClearImported(ids);
}

void LoadedNetwork::SetDebugCallback(const DebugCallbackFunction& callback)
{
    const NetworkLock lock(m_Mutex);
    if (m_Debugger)
        m_Debugger->SetCallback(callback);
}

} // namespace armnn
