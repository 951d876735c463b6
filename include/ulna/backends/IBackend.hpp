#pragma once

#include <ulna/Export.hpp>
#include <ulna/backends/IMemoryManager.hpp>
#include <ulna/backends/ITensorHandleFactory.hpp>
#include <ulna/backends/IWorkloadFactory.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace ulna
{

/// The version of these headers. A plug-in loads if its major equals the library's and its minor is no greater.
constexpr std::uint32_t BackendApiMajor = 2;
constexpr std::uint32_t BackendApiMinor = 0;

/// Connected layers that are placed on one backend. No path leaves them and comes back.
struct Subgraph
{
    std::vector<Layer> layers;    ///< In running order.
    std::vector<ValueId> outputs; ///< The values that the caller, or a layer outside, reads.
};

/// Replaces some layers of a subgraph by one. No layer may be in two substitutions, and no path may leave the
/// layers of one and come back.
struct Substitution
{
    std::vector<std::size_t> layers; ///< Indices into Subgraph::layers.
    /// With an object, the new layer is PreCompiled. Without, it is Fused.
    std::shared_ptr<const void> object = {};
};

/// Several engines may use one backend at once; each has its own memory manager and factories.
class ULNA_API IBackend
{
public:
    virtual ~IBackend() = default;

    virtual const BackendId& GetId() const = 0;
    /// One line for people: what it runs on.
    virtual std::string GetDescription() const { return {}; }
    /// Empty if the backend can be used on this machine, with these settings. They are as in WorkloadContext::options.
    virtual std::string GetUnavailableReason(const std::map<std::string, std::string>& /*options*/) const { return {}; }

    /// With none, each tensor gets memory of its own through Allocate(), and workloads get no scratch.
    virtual std::shared_ptr<IMemoryManager> CreateMemoryManager() const { return nullptr; }

    /// The backend's own handle factories. With none, its workload factory makes the handles.
    virtual std::vector<std::unique_ptr<ITensorHandleFactory>>
    CreateTensorHandleFactories(const std::shared_ptr<IMemoryManager>& /*memory*/) const
    {
        return {};
    }
    /// The factories whose handles its workloads take, best first, other backends' among them. Ids that the engine
    /// lacks are passed over. Empty means its own, in their order.
    virtual std::vector<ITensorHandleFactory::FactoryId> GetHandleFactoryPreferences() const { return {}; }

    virtual std::unique_ptr<IWorkloadFactory> CreateWorkloadFactory(const WorkloadContext& context) const = 0;

    virtual std::vector<Substitution> OptimizeSubgraph(const Subgraph& /*subgraph*/,
                                                       const WorkloadContext& /*context*/) const
    {
        return {};
    }
};

} // namespace ulna
