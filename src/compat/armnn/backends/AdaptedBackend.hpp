#pragma once

#include "compat/armnn/backends/ForeignBackend.hpp"

#include <ulna/backends/IBackend.hpp>

namespace armnn
{

/// A backend that is written for Arm NN, as one of Ulna's.
///
/// It takes the primitives that can be raised to layers which the backend supports. Each subgraph of those becomes one
/// PreCompiled layer, whose workload is a LoadedSubgraph. So the engine sees only tensors in host memory, and the
/// backend sees only its own handles.
class AdaptedBackend final : public ulna::IBackend
{
public:
    AdaptedBackend(std::shared_ptr<IBackendInternal> backend, ForeignOptions options);

    const BackendId& GetId() const override { return m_Given->backend->GetId(); }
    std::string GetDescription() const override { return "a backend that is written for Arm NN"; }

    std::shared_ptr<ulna::IMemoryManager> CreateMemoryManager() const override;
    std::vector<std::unique_ptr<ulna::ITensorHandleFactory>>
    CreateTensorHandleFactories(const std::shared_ptr<ulna::IMemoryManager>& memory) const override;
    std::vector<ulna::ITensorHandleFactory::FactoryId> GetHandleFactoryPreferences() const override;
    std::unique_ptr<ulna::IWorkloadFactory> CreateWorkloadFactory(const ulna::WorkloadContext& context) const override;
    std::vector<ulna::Substitution> OptimizeSubgraph(const ulna::Subgraph& subgraph,
                                                     const ulna::WorkloadContext& context) const override;

    const std::shared_ptr<IBackendInternal>& GetBackend() const { return m_Given->backend; }
    /// See ForeignBackend::Optimize().
    std::size_t CountFailures() const { return m_Given->CountFailures(); }
    /// Makes the backend's own workloads now, for the plans that exist. Otherwise a plan's first run does.
    void LoadWorkloads() const;

    class Workload;
    /// The workloads that exist.
    struct Workloads
    {
        std::mutex mutex;
        std::set<Workload*> all;
    };

private:
    /// With an engine's own options too, which are text.
    std::shared_ptr<const ForeignBackend> WithOptions(const ulna::WorkloadContext& context) const;

    std::shared_ptr<const ForeignBackend> m_Given;
    std::shared_ptr<Workloads> m_Workloads = std::make_shared<Workloads>();
};

} // namespace armnn
