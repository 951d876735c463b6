#pragma once

#include "compat/armnn/Resolve.hpp"
#include "compat/armnn/execution/DeviceSpec.hpp"

namespace armnn
{

/// A network with the engine that runs it, compiled for its inputs' shapes.
class OptimizedNetwork final : public IOptimizedNetwork
{
public:
    /// `runtime` is null if the program implemented IDeviceSpec itself.
    OptimizedNetwork(ResolvedNetwork network, ulna::EngineOptions options, bool showsEveryTensor,
                     const DeviceSpec* runtime);

    LayerGuid GetGuid() const override { return m_Guid; }
    std::size_t GetNumInputs() const override { return m_Network.inputIds.size(); }
    std::size_t GetNumOutputs() const override { return m_Network.outputIds.size(); }
    const std::shared_ptr<IProfiler>& GetProfiler() const override { return m_Profiler; }
    void ExecuteStrategy(IStrategy& strategy) const override { m_Network.layers->ExecuteStrategy(strategy); }
    Status PrintGraph() const override;
    Status SerializeToDot(std::ostream& stream) const override;

    /// Compiles again if the network was optimized for another runtime, whose allocator and plug-ins may differ.
    void MoveTo(const DeviceSpec& runtime);

    const ResolvedNetwork& GetNetwork() const { return m_Network; }
    ulna::Engine& GetEngine() { return *m_Engine; }
    bool KnowsOutputShapes() const { return m_KnowsOutputShapes; }
    bool ShowsEveryTensor() const { return m_ShowsEveryTensor; }

private:
    void Compile(const DeviceSpec* runtime);
    std::vector<TensorInfo> GetInputInfos() const;

    LayerGuid m_Guid;
    ResolvedNetwork m_Network;
    ulna::EngineOptions m_Options; ///< The network's own, without the runtime's settings.
    bool m_ShowsEveryTensor;
    std::shared_ptr<IProfiler> m_Profiler = std::make_shared<IProfiler>();
    std::weak_ptr<const DeviceSpec> m_Runtime;
    std::unique_ptr<ulna::Engine> m_Engine;
    bool m_KnowsOutputShapes = false;
};

} // namespace armnn
