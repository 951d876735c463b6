// Ulna's own backends behind Arm NN's interfaces, for programs that take them from the BackendRegistry.
#pragma once

#include "compat/armnn/SingleLayer.hpp"

#include <armnn/backends/IBackendInternal.hpp>

namespace armnn
{

/// Adds CpuRef to a list that has CpuAcc or GpuAcc. Ulna's support fewer layers than Arm NN's, so it has to run the
/// rest.
std::vector<BackendId> WithFallback(std::vector<BackendId> backends);

/// Answers by compiling the layer as Optimize() would.
class EngineLayerSupport final : public ILayerSupport
{
public:
    explicit EngineLayerSupport(BackendId backend) : m_Backend(std::move(backend)) {}

    /// Empty if the backend runs the layer.
    std::string FindUnsupportedReason(const SingleLayer& layer) const;

protected:
    bool Ask(LayerType type, const BaseDescriptor& descriptor, const Infos& inputs, const Infos& constants,
             const Infos& outputs, Reason reason) const override;

private:
    BackendId m_Backend;
};

class EngineBackend final : public IBackendInternal
{
public:
    explicit EngineBackend(BackendId id) : m_Id(std::move(id)) {}

    const BackendId& GetId() const override { return m_Id; }
    using IBackendInternal::CreateWorkloadFactory;
    using IBackendInternal::GetLayerSupport;
    using IBackendInternal::RegisterTensorHandleFactories;

    ILayerSupportSharedPtr GetLayerSupport() const override { return std::make_shared<EngineLayerSupport>(m_Id); }
    BackendCapabilities GetCapabilities() const override;

    IMemoryManagerUniquePtr CreateMemoryManager() const override;
    IWorkloadFactoryPtr CreateWorkloadFactory(const IMemoryManagerSharedPtr& memory) const override;
    IWorkloadFactoryPtr CreateWorkloadFactory(TensorHandleFactoryRegistry& registry) const override;
    void RegisterTensorHandleFactories(TensorHandleFactoryRegistry& registry) override;
    std::vector<ITensorHandleFactory::FactoryId> GetHandleFactoryPreferences() const override;

private:
    BackendId m_Id;
};

} // namespace armnn
