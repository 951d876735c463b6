#pragma once

#include "compat/armnn/execution/Bindings.hpp"
#include "compat/armnn/execution/Debugger.hpp"
#include "compat/armnn/execution/OptimizedNetwork.hpp"

#include <mutex>

namespace armnn
{

/// One network of a runtime. Its functions match those of IRuntime, and calls from several threads are serialised.
class LoadedNetwork
{
public:
    LoadedNetwork(std::shared_ptr<OptimizedNetwork> network, const INetworkProperties& properties);

    void Run(const InputTensors& inputs, const OutputTensors& outputs, const std::vector<ImportedInputId>& inputIds,
             const std::vector<ImportedOutputId>& outputIds);

    const std::shared_ptr<IProfiler>& GetProfiler() const { return m_Network->GetProfiler(); }
    const TensorInfo& GetInputInfo(LayerBindingId id) const { return m_Inputs.GetInfo(id); }
    const TensorInfo& GetOutputInfo(LayerBindingId id) const { return m_Outputs.GetInfo(id); }

    std::vector<ImportedInputId> ImportInputs(const InputTensors& inputs, MemorySource source);
    std::vector<ImportedOutputId> ImportOutputs(const OutputTensors& outputs, MemorySource source);
    void ClearImportedInputs(const std::vector<ImportedInputId>& ids);
    void ClearImportedOutputs(const std::vector<ImportedOutputId>& ids);
    void SetDebugCallback(const DebugCallbackFunction& callback);

private:
    void FollowProfiler(EventLog& log);

    std::mutex m_Mutex;
    std::shared_ptr<OptimizedNetwork> m_Network;
    Bindings<ConstTensor> m_Inputs;
    Bindings<Tensor> m_Outputs;
    std::optional<Debugger> m_Debugger;
    bool m_IsProfiled = false;
};

} // namespace armnn
