#pragma once

#include "compat/armnn/Resolve.hpp"
#include "compat/armnn/backends/AdaptedBackend.hpp"
#include "compat/armnn/execution/DeviceSpec.hpp"

namespace armnn
{

/// A network with the engine that runs it, compiled for its inputs' shapes.
class OptimizedNetwork final : public IOptimizedNetwork
{
public:
    /// `runtime` is null if the program implemented IDeviceSpec itself.
    OptimizedNetwork(ResolvedNetwork network, ulna::EngineOptions options, const OptimizerOptionsOpaque& given,
                     const DeviceSpec* runtime);

    LayerGuid GetGuid() const override { return m_Guid; }
    std::size_t GetNumInputs() const override { return m_Network.inputIds.size(); }
    std::size_t GetNumOutputs() const override { return m_Network.outputIds.size(); }
    const std::shared_ptr<IProfiler>& GetProfiler() const override { return m_Profiler; }
    void ExecuteStrategy(IStrategy& strategy) const override;
    Status PrintGraph() const override;
    Status SerializeToDot(std::ostream& stream) const override;

    /// Compiles again if the network was optimized for another runtime, whose allocator and plug-ins may differ. It
    /// also drops the layers that ExecuteStrategy() has shown.
    void MoveTo(const DeviceSpec& runtime);

    const ResolvedNetwork& GetNetwork() const { return m_Network; }
    ulna::Engine& GetEngine() { return *m_Engine; }
    /// Those of its backends that are written for Arm NN.
    const std::vector<std::shared_ptr<AdaptedBackend>>& GetAdaptedBackends() const { return m_Adapted; }
    bool KnowsOutputShapes() const { return m_KnowsOutputShapes; }
    bool ShowsEveryTensor() const { return m_ShowsEveryTensor; }
    bool DebugsToFiles() const { return m_DebugsToFiles; }

private:
    ulna::EngineOptions CompleteOptions(const DeviceSpec* runtime) const;
    void Compile(const DeviceSpec* runtime);
    std::vector<TensorInfo> GetInputInfos() const;

    LayerGuid m_Guid;
    ResolvedNetwork m_Network;
    ulna::EngineOptions m_Options; ///< The network's own, without the runtime's settings.
    bool m_ShowsEveryTensor;
    bool m_DebugsToFiles;
    std::vector<std::shared_ptr<AdaptedBackend>> m_Adapted;
    mutable std::mutex m_Mutex;                   ///< Guards the next member.
    mutable std::shared_ptr<NetworkImpl> m_Shown; ///< What ExecuteStrategy() shows, once it has been called.
    std::shared_ptr<IProfiler> m_Profiler = std::make_shared<IProfiler>();
    std::weak_ptr<const DeviceSpec> m_Runtime;
    std::unique_ptr<ulna::Engine> m_Engine;
    bool m_KnowsOutputShapes = false;
};

} // namespace armnn
