#include "base/Format.hpp"
#include "compat/armnn/execution/DirectRuns.hpp"
#include "compat/armnn/execution/EventLog.hpp"
#include "compat/armnn/execution/LoadedNetwork.hpp"

#include <armnn/Logging.hpp>

#include <shared_mutex>

namespace armnn
{
namespace
{

std::string DescribeUnknown(NetworkId id) { return ulna::Format("no network is loaded under the id {}", id); }

Status Fail(const std::string& reason)
{
    ARMNN_LOG(error) << reason;
    return Status::Failure;
}

/// Tells each context of an event. Throws RuntimeException if one of them fails.
void Notify(const LoadedNetwork::Contexts& contexts, bool (IBackendContext::*event)(NetworkId), NetworkId id)
{
    for (const std::shared_ptr<IBackendContext>& context : contexts)
    {
        if (!((*context).*event)(id))
            ulna::Throw<RuntimeException>("the context of a backend reports a failure for network {}", id);
    }
}

Status RunAndReport(LoadedNetwork& network, NetworkId id, const InputTensors& inputs, const OutputTensors& outputs,
                    const std::vector<ImportedInputId>& inputIds = {},
                    const std::vector<ImportedOutputId>& outputIds = {})
{
    try
    {
        network.Run(inputs, outputs, inputIds, outputIds);
        Notify(network.GetContexts(), &IBackendContext::AfterEnqueueWorkload, id);
        return Status::Success;
    }
    catch (const RuntimeException& error)
    {
        return Fail(error.what());
    }
}

struct WorkingMemHandle final : IWorkingMemHandle
{
    WorkingMemHandle(NetworkId networkId, const std::shared_ptr<LoadedNetwork>& loaded) : id(networkId), network(loaded)
    {}

    NetworkId GetNetworkId() override { return id; }
    void Allocate() override
    {
        if (const std::shared_ptr<LoadedNetwork> original = network.lock(); original && !clone)
            clone = original->Clone();
    }
    void Free() override { clone = nullptr; }
    bool IsAllocated() override { return clone != nullptr; }

    NetworkId id;
    std::weak_ptr<LoadedNetwork> network;
    std::unique_ptr<LoadedNetwork> clone;
};

class Runtime final : public IRuntime
{
public:
    explicit Runtime(const CreationOptions& options) : m_Device(std::make_shared<DeviceSpec>(options)) {}

    ~Runtime() override
    {
        while (!m_Networks.empty())
            UnloadNetwork(m_Networks.begin()->first);
    }

    const IDeviceSpec& GetDeviceSpec() const override { return *m_Device; }

    Status LoadNetwork(NetworkId& networkIdOut, IOptimizedNetworkPtr network, std::string& errorMessage,
                       const INetworkProperties& properties) override
    {
        try
        {
            const NetworkId id = m_NextId++;
            std::shared_ptr<LoadedNetwork> loaded = Load(id, std::move(network), properties);
            const std::scoped_lock lock(m_Mutex);
            m_Networks[id] = std::move(loaded);
            networkIdOut = id;
            return Status::Success;
        }
        catch (const Exception& error)
        {
            errorMessage = error.what();
            return Fail(errorMessage);
        }
    }

    Status UnloadNetwork(NetworkId networkId) override
    {
        std::unique_lock lock(m_Mutex);
        auto unloaded = m_Networks.extract(networkId);
        lock.unlock();
        if (!unloaded)
            return Fail(DescribeUnknown(networkId));
        try
        {
            const LoadedNetwork::Contexts contexts = unloaded.mapped()->GetContexts();
            Notify(contexts, &IBackendContext::BeforeUnloadNetwork, networkId);
            unloaded = {};
            Notify(contexts, &IBackendContext::AfterUnloadNetwork, networkId);
            return Status::Success;
        }
        catch (const Exception& error)
        {
            return Fail(error.what());
        }
    }

    Status EnqueueWorkload(NetworkId networkId, const InputTensors& inputTensors, const OutputTensors& outputTensors,
                           const std::vector<ImportedInputId>& preImportedInputIds,
                           const std::vector<ImportedOutputId>& preImportedOutputIds) override
    {
        const std::shared_ptr<LoadedNetwork> network = Find(networkId);
        if (!network)
            return Fail(DescribeUnknown(networkId));
        return RunAndReport(*network, networkId, inputTensors, outputTensors, preImportedInputIds,
                            preImportedOutputIds);
    }

    std::unique_ptr<IWorkingMemHandle> CreateWorkingMemHandle(NetworkId networkId) override
    {
        if (const std::shared_ptr<LoadedNetwork> network = Find(networkId))
            return std::make_unique<WorkingMemHandle>(networkId, network);
        Fail(DescribeUnknown(networkId));
        return nullptr;
    }

    Status Execute(IWorkingMemHandle& handle, const InputTensors& inputTensors, const OutputTensors& outputTensors,
                   const std::vector<ImportedInputId>& preImportedInputIds,
                   const std::vector<ImportedOutputId>& preImportedOutputIds) override
    {
        auto* own = dynamic_cast<WorkingMemHandle*>(&handle);
        const std::shared_ptr<LoadedNetwork> network = Find(handle.GetNetworkId());
        if (!own || !network || own->network.lock() != network)
            return Fail("the working memory handle is not that of a network which this runtime has loaded");
        own->Allocate();
        if (preImportedInputIds.empty() && preImportedOutputIds.empty())
            return RunAndReport(*own->clone, own->id, inputTensors, outputTensors);
        InputTensors inputs = inputTensors;
        OutputTensors outputs = outputTensors;
        network->AddImported(inputs, outputs, preImportedInputIds, preImportedOutputIds);
        return RunAndReport(*own->clone, own->id, inputs, outputs);
    }

    std::shared_ptr<IProfiler> GetProfiler(NetworkId networkId) const override
    {
        const std::shared_ptr<LoadedNetwork> network = Find(networkId);
        return network ? network->GetProfiler() : nullptr;
    }

    TensorInfo GetInputTensorInfo(NetworkId networkId, LayerBindingId layerId) const override
    {
        return Get(networkId)->GetInputInfo(layerId);
    }
    TensorInfo GetOutputTensorInfo(NetworkId networkId, LayerBindingId layerId) const override
    {
        return Get(networkId)->GetOutputInfo(layerId);
    }
    std::vector<ImportedInputId> ImportInputs(NetworkId networkId, const InputTensors& inputTensors,
                                              MemorySource source) override
    {
        return Get(networkId)->ImportInputs(inputTensors, source);
    }
    std::vector<ImportedOutputId> ImportOutputs(NetworkId networkId, const OutputTensors& outputTensors,
                                                MemorySource source) override
    {
        return Get(networkId)->ImportOutputs(outputTensors, source);
    }
    void ClearImportedInputs(NetworkId networkId, const std::vector<ImportedInputId>& inputIds) override
    {
        Get(networkId)->ClearImportedInputs(inputIds);
    }
    void ClearImportedOutputs(NetworkId networkId, const std::vector<ImportedOutputId>& outputIds) override
    {
        Get(networkId)->ClearImportedOutputs(outputIds);
    }
    void RegisterDebugCallback(NetworkId networkId, const DebugCallbackFunction& callback) override
    {
        Get(networkId)->SetDebugCallback(callback);
    }

    std::shared_ptr<LoadedNetwork> Get(NetworkId id) const
    {
        if (std::shared_ptr<LoadedNetwork> network = Find(id))
            return network;
        throw InvalidArgumentException(DescribeUnknown(id));
    }

private:
    std::shared_ptr<LoadedNetwork> Load(NetworkId id, IOptimizedNetworkPtr network,
                                        const INetworkProperties& properties) const
    {
        const std::int64_t start = EventLog::Now();
        auto optimized =
            std::dynamic_pointer_cast<OptimizedNetwork>(std::shared_ptr<IOptimizedNetwork>(std::move(network)));
        if (!optimized)
            throw InvalidArgumentException("the network is null, or did not come from Optimize()");
        optimized->MoveTo(*m_Device);
        LoadedNetwork::Contexts contexts;
        for (const auto& adapted : optimized->GetAdaptedBackends())
        {
            if (std::shared_ptr<IBackendContext> context = m_Device->GetContext(adapted->GetBackend()))
                contexts.push_back(std::move(context));
        }
        Notify(contexts, &IBackendContext::BeforeLoadNetwork, id);
        std::ranges::for_each(optimized->GetAdaptedBackends(), &AdaptedBackend::LoadWorkloads);
        auto loaded = std::make_shared<LoadedNetwork>(std::move(optimized), properties, contexts);
        Notify(contexts, &IBackendContext::AfterLoadNetwork, id);
        EventLog::Of(*loaded->GetProfiler()).AddLoading({start, EventLog::Now()});
        return loaded;
    }

    /// The returned pointer keeps the network alive even if another thread unloads it.
    std::shared_ptr<LoadedNetwork> Find(NetworkId id) const
    {
        const std::shared_lock lock(m_Mutex);
        const auto found = m_Networks.find(id);
        return found == m_Networks.end() ? nullptr : found->second;
    }

    std::shared_ptr<const DeviceSpec> m_Device;
    mutable std::shared_mutex m_Mutex; ///< Guards the next member. It is never held during a run.
    std::map<NetworkId, std::shared_ptr<LoadedNetwork>> m_Networks;
    std::atomic<NetworkId> m_NextId = 0;
};

} // namespace

IRuntime* IRuntime::CreateRaw(const CreationOptions& options) { return new Runtime(options); }
void IRuntime::Destroy(IRuntime* runtime) { delete runtime; }

ulna::Engine& internal::GetEngine(IRuntime& runtime, NetworkId id)
{
    return static_cast<Runtime&>(runtime).Get(id)->GetEngine();
}

void internal::RunEngine(IRuntime& runtime, NetworkId id, const std::vector<ConstTensor>& inputs,
                         const std::function<void()>& run)
{
    const std::shared_ptr<LoadedNetwork> network = static_cast<Runtime&>(runtime).Get(id);
    network->RunEngine(inputs, run);
    Notify(network->GetContexts(), &IBackendContext::AfterEnqueueWorkload, id);
}

} // namespace armnn
