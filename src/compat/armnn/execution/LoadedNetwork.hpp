#pragma once

#include "compat/armnn/execution/Bindings.hpp"
#include "compat/armnn/execution/Debugger.hpp"
#include "compat/armnn/execution/EventLog.hpp"
#include "compat/armnn/execution/OptimizedNetwork.hpp"

#include <mutex>

namespace armnn
{

/// One network of a runtime. Its functions match those of IRuntime, and calls from several threads are serialised.
class LoadedNetwork
{
public:
    using Contexts = std::vector<std::shared_ptr<IBackendContext>>;

    /// It runs on the network's own engine, unless it is given another.
    LoadedNetwork(std::shared_ptr<OptimizedNetwork> network, const INetworkProperties& properties, Contexts contexts,
                  std::optional<ulna::Engine> engine = {});

    /// Another stream of runs of the same network, which shares its weights, its profiler and its debug callback.
    std::unique_ptr<LoadedNetwork> Clone();
    /// Puts the tensors that were imported under those ids in front of the lists, for a clone to run on.
    void AddImported(InputTensors& inputs, OutputTensors& outputs, const std::vector<ImportedInputId>& inputIds,
                     const std::vector<ImportedOutputId>& outputIds);

    void Run(const InputTensors& inputs, const OutputTensors& outputs, const std::vector<ImportedInputId>& inputIds,
             const std::vector<ImportedOutputId>& outputIds);

    /// Has `run` call the engine on these inputs, with the profiler and the debug callback as in any run.
    void RunEngine(const std::vector<ConstTensor>& inputs, const std::function<void()>& run);
    ulna::Engine& GetEngine() { return m_Clone ? *m_Clone : m_Network->GetEngine(); }

    /// Those of its backends that are written for Arm NN, and that have one.
    const Contexts& GetContexts() const { return m_Contexts; }
    const std::shared_ptr<IProfiler>& GetProfiler() const { return m_Network->GetProfiler(); }
    const TensorInfo& GetInputInfo(LayerBindingId id) const { return m_Inputs.GetInfo(id); }
    const TensorInfo& GetOutputInfo(LayerBindingId id) const { return m_Outputs.GetInfo(id); }

    std::vector<ImportedInputId> ImportInputs(const InputTensors& inputs, MemorySource source);
    std::vector<ImportedOutputId> ImportOutputs(const OutputTensors& outputs, MemorySource source);
    void ClearImportedInputs(const std::vector<ImportedInputId>& ids);
    void ClearImportedOutputs(const std::vector<ImportedOutputId>& ids);
    void SetDebugCallback(const DebugCallbackFunction& callback);

private:
    void FollowProfiler();
    /// `called` is when the call began, if it is profiled.
    template <typename Action>
    void Observe(std::int64_t called, const std::vector<ConstTensor>& inputs, EventLog::Transfers transfers,
                 const Action& run);
    std::int64_t ReadClock() const;

    std::mutex m_Mutex;
    Contexts m_Contexts;
    std::shared_ptr<OptimizedNetwork> m_Network;
    INetworkProperties m_Properties;
    std::optional<ulna::Engine> m_Clone;
    Bindings<ConstTensor> m_Inputs;
    Bindings<Tensor> m_Outputs;
    bool m_RepeatsAnOutput;
    std::optional<Debugger> m_Debugger;
    DebugCallbackFunction m_DebugCallback;
    bool m_IsProfiled = false;
};

} // namespace armnn
