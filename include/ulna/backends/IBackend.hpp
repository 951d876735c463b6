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

/// A connected group of layers that are all placed on one backend. No path leaves the group and re-enters it.
struct Subgraph
{
    std::vector<Layer> layers;    ///< In running order.
    std::vector<ValueId> outputs; ///< The values that the caller, or a layer outside, reads.
};

/// Replaces some layers of a subgraph with a single layer. No layer may be in two substitutions, and no path may leave
/// the layers of a substitution and re-enter them.
struct Substitution
{
    std::vector<std::size_t> layers; ///< Indices into Subgraph::layers.
    /// With an object, the new layer is PreCompiled. Without, it is Fused.
    std::shared_ptr<const void> object = {};
};

/// The entry point of a backend. Several engines may use one backend at once, and each gets its own memory manager and
/// factories. docs/backends.md is the guide. A minimal backend is:
///
///     class MyBackend : public ulna::IBackend
///     {
///     public:
///         const ulna::BackendId& GetId() const override { return m_Id; }
///         std::unique_ptr<ulna::IWorkloadFactory> CreateWorkloadFactory(const ulna::WorkloadContext&) const override
///         {
///             return std::make_unique<MyWorkloadFactory>();
///         }
///
///     private:
///         ulna::BackendId m_Id = "Mine";
///     };
class ULNA_API IBackend
{
public:
    virtual ~IBackend() = default;

    virtual const BackendId& GetId() const = 0;
    /// A one-line description of what the backend runs on, for people to read.
    virtual std::string GetDescription() const { return {}; }
    /// Returns why the backend cannot be used on this machine with these options, or an empty string if it can. The
    /// options are as in WorkloadContext::options.
    virtual std::string GetUnavailableReason(const std::map<std::string, std::string>& /*options*/) const { return {}; }

    /// If this returns null, each tensor gets its own memory through Allocate(), and workloads get no scratch.
    virtual std::shared_ptr<IMemoryManager> CreateMemoryManager() const { return nullptr; }

    /// Creates the backend's own handle factories. If there are none, its workload factory makes the handles.
    virtual std::vector<std::unique_ptr<ITensorHandleFactory>>
    CreateTensorHandleFactories(const std::shared_ptr<IMemoryManager>& /*memory*/) const
    {
        return {};
    }
    /// The factories whose handles its workloads accept, best first. The list may include other backends' factories,
    /// and ids that the engine does not have are ignored. An empty list means its own factories, in their order.
    virtual std::vector<ITensorHandleFactory::FactoryId> GetHandleFactoryPreferences() const { return {}; }

    virtual std::unique_ptr<IWorkloadFactory> CreateWorkloadFactory(const WorkloadContext& context) const = 0;

    virtual std::vector<Substitution> OptimizeSubgraph(const Subgraph& /*subgraph*/,
                                                       const WorkloadContext& /*context*/) const
    {
        return {};
    }
};

} // namespace ulna
