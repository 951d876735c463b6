#include "base/Format.hpp"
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

class Runtime final : public IRuntime
{
public:
    explicit Runtime(const CreationOptions& options) : m_Device(std::make_shared<DeviceSpec>(options)) {}

    const IDeviceSpec& GetDeviceSpec() const override { return *m_Device; }

    Status LoadNetwork(NetworkId& networkIdOut, IOptimizedNetworkPtr network, std::string& errorMessage,
                       const INetworkProperties& properties) override
    {
        try
        {
            std::shared_ptr<LoadedNetwork> loaded = Load(std::move(network), properties);
            const std::scoped_lock lock(m_Mutex);
            networkIdOut = m_NextId++;
            m_Networks[networkIdOut] = std::move(loaded);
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
        const auto unloaded = m_Networks.extract(networkId);
        lock.unlock();
        return unloaded ? Status::Success : Fail(DescribeUnknown(networkId));
    }

    Status EnqueueWorkload(NetworkId networkId, const InputTensors& inputTensors, const OutputTensors& outputTensors,
                           const std::vector<ImportedInputId>& preImportedInputIds,
                           const std::vector<ImportedOutputId>& preImportedOutputIds) override
    {
        const std::shared_ptr<LoadedNetwork> network = Find(networkId);
        if (!network)
            return Fail(DescribeUnknown(networkId));
        try
        {
            network->Run(inputTensors, outputTensors, preImportedInputIds, preImportedOutputIds);
            return Status::Success;
        }
        catch (const RuntimeException& error)
        {
            return Fail(error.what());
        }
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

private:
    std::shared_ptr<LoadedNetwork> Load(IOptimizedNetworkPtr network, const INetworkProperties& properties) const
    {
        auto optimized =
            std::dynamic_pointer_cast<OptimizedNetwork>(std::shared_ptr<IOptimizedNetwork>(std::move(network)));
        if (!optimized)
            throw InvalidArgumentException("the network is null, or did not come from Optimize()");
        optimized->MoveTo(*m_Device);
        return std::make_shared<LoadedNetwork>(std::move(optimized), properties);
    }

    /// The returned pointer keeps the network alive even if another thread unloads it.
    std::shared_ptr<LoadedNetwork> Find(NetworkId id) const
    {
        const std::shared_lock lock(m_Mutex);
        const auto found = m_Networks.find(id);
        return found == m_Networks.end() ? nullptr : found->second;
    }

    std::shared_ptr<LoadedNetwork> Get(NetworkId id) const
    {
        if (std::shared_ptr<LoadedNetwork> network = Find(id))
            return network;
        throw InvalidArgumentException(DescribeUnknown(id));
    }

    std::shared_ptr<const DeviceSpec> m_Device;
    mutable std::shared_mutex m_Mutex; ///< Guards the next two members. It is never held during a run.
    std::map<NetworkId, std::shared_ptr<LoadedNetwork>> m_Networks;
    NetworkId m_NextId = 0;
};

} // namespace

IRuntime* IRuntime::CreateRaw(const CreationOptions& options) { return new Runtime(options); }
void IRuntime::Destroy(IRuntime* runtime) { delete runtime; }

} // namespace armnn
