#include "compat/armnn/execution/LoadedNetwork.hpp"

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

/// Whether two Output layers read one slot, so that the second needs a copy.
bool RepeatsAnOutput(const layers::LayerGraph& graph)
{
    std::set<std::pair<std::size_t, unsigned>> sources;
    return !std::ranges::all_of(graph.Find(LayerType::Output), [&](const layers::GraphLayer* output) {
        return sources.emplace(output->inputs[0].source.layer, output->inputs[0].source.slot).second;
    });
}

} // namespace

LoadedNetwork::LoadedNetwork(std::shared_ptr<OptimizedNetwork> network, const INetworkProperties& properties,
                             Contexts contexts, std::optional<ulna::Engine> engine)
    : m_Contexts(std::move(contexts)), m_Network(std::move(network)), m_Properties(properties),
      m_Clone(std::move(engine)), m_Inputs(m_Network->GetNetwork().inputIds, m_Network->GetNetwork().model.GetInputs(),
                                           properties.m_InputSource, true),
      m_Outputs(m_Network->GetNetwork().outputIds, m_Network->GetNetwork().model.GetOutputs(),
                properties.m_OutputSource, m_Network->KnowsOutputShapes()),
      m_RepeatsAnOutput(RepeatsAnOutput(*m_Network->GetNetwork().graph))
{
    if (properties.m_ProfilingEnabled && !m_Clone)
        GetProfiler()->EnableProfiling(true);
    ProfilerManager::GetInstance().RegisterProfiler(GetProfiler().get());
    if (m_Network->ShowsEveryTensor() || !m_Network->GetNetwork().watched.empty())
    {
        m_Debugger.emplace(m_Network->GetNetwork(), m_Network->ShowsEveryTensor(), m_Network->DebugsToFiles());
        GetEngine().SetDebugCallback([this](const ulna::DebugEvent& event) { m_Debugger->Show(event); });
    }
}

std::unique_ptr<LoadedNetwork> LoadedNetwork::Clone()
{
    const NetworkLock lock(m_Mutex);
    auto clone = std::make_unique<LoadedNetwork>(m_Network, m_Properties, m_Contexts, GetEngine().Clone());
    clone->SetDebugCallback(m_DebugCallback);
    return clone;
}

void LoadedNetwork::AddImported(InputTensors& inputs, OutputTensors& outputs,
                                const std::vector<ImportedInputId>& inputIds,
                                const std::vector<ImportedOutputId>& outputIds)
{
    const NetworkLock lock(m_Mutex);
    inputs = m_Inputs.WithImported(inputs, inputIds);
    outputs = m_Outputs.WithImported(outputs, outputIds);
}

/// The engine has a callback only while the profiler is enabled, so that other runs pay nothing for it.
void LoadedNetwork::FollowProfiler()
{
    ProfilerManager::GetInstance().RegisterProfiler(GetProfiler().get());
    EventLog& log = EventLog::Of(*GetProfiler());
    if (m_IsProfiled == log.IsEnabled())
        return;
    m_IsProfiled = !m_IsProfiled;
    if (m_IsProfiled)
        GetEngine().SetProfileCallback([&log](const ulna::ProfileEvent& event) { log.AddWorkload(event); });
    else
        GetEngine().SetProfileCallback({});
}

std::int64_t LoadedNetwork::ReadClock() const { return m_IsProfiled ? EventLog::Now() : 0; }

template <typename Action>
void LoadedNetwork::Observe(std::int64_t called, const std::vector<ConstTensor>& inputs, EventLog::Transfers transfers,
                            const Action& run)
{
    if (m_Debugger)
        m_Debugger->BeginRun(inputs);
    const std::int64_t started = ReadClock();
    run();
    const std::int64_t finished = ReadClock();
    if (m_IsProfiled)
        EventLog::Of(*GetProfiler()).AddRun({called, finished}, {started, finished}, transfers);
}

void LoadedNetwork::Run(const InputTensors& inputs, const OutputTensors& outputs,
                        const std::vector<ImportedInputId>& inputIds, const std::vector<ImportedOutputId>& outputIds)
{
    const NetworkLock lock(m_Mutex);
    FollowProfiler();
    const std::int64_t called = ReadClock();
    const std::vector<ConstTensor>& boundInputs = m_Inputs.Bind(inputs, inputIds);
    const std::vector<Tensor>& boundOutputs = m_Outputs.Bind(outputs, outputIds);
    const EventLog::Transfers transfers = {
        .copiesInputs = m_IsProfiled && m_Inputs.HasMisaligned(),
        .copiesOutputs = m_IsProfiled && (m_Outputs.HasMisaligned() || m_RepeatsAnOutput),
        .exports = m_Properties.m_OutputSource != MemorySource::Undefined || !outputIds.empty()};
    Observe(called, boundInputs, transfers, [&] { GetEngine().Run(boundInputs, boundOutputs); });
    m_Outputs.RequireInRange();
}

void LoadedNetwork::RunEngine(const std::vector<ConstTensor>& inputs, const std::function<void()>& run)
{
    const NetworkLock lock(m_Mutex);
    FollowProfiler();
    Observe(ReadClock(), inputs, {}, run);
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
    m_DebugCallback = callback;
    if (m_Debugger)
        m_Debugger->SetCallback(callback);
}

} // namespace armnn
