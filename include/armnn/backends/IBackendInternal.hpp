// The entry point of a backend that is written for Arm NN. docs/armnn-backends.md says how Ulna drives one.
#pragma once

#include <armnn/BackendRegistry.hpp>
#include <armnn/IRuntime.hpp>
#include <armnn/backends/IBackendContext.hpp>
#include <armnn/backends/ILayerSupport.hpp>
#include <armnn/backends/OptimizationViews.hpp>
#include <armnn/backends/TensorHandleFactoryRegistry.hpp>
#include <armnn/backends/WorkloadFactory.hpp>

#include <cstdint>
#include <memory>
#include <ostream>
#include <tuple>

namespace arm
{
namespace pipe
{
// For Arm's Streamline, which Ulna does not talk to.
class IBackendProfiling
{};
class IBackendProfilingContext
{};
} // namespace pipe
} // namespace arm

namespace armnn
{

struct BackendVersion
{
    constexpr BackendVersion() = default;
    constexpr BackendVersion(std::uint32_t major, std::uint32_t minor) : m_Major(major), m_Minor(minor) {}

    bool operator==(const BackendVersion& other) const { return m_Major == other.m_Major && m_Minor == other.m_Minor; }
    bool operator<=(const BackendVersion& other) const
    {
        return std::tie(m_Major, m_Minor) <= std::tie(other.m_Major, other.m_Minor);
    }
    bool operator>=(const BackendVersion& other) const { return other <= *this; }
    friend std::ostream& operator<<(std::ostream& stream, const BackendVersion& version)
    {
        return stream << '[' << version.m_Major << '.' << version.m_Minor << ']';
    }

    std::uint32_t m_Major = 0;
    std::uint32_t m_Minor = 0;
};

/// Where a function has several forms, each longer one calls the shorter by default.
class ULNA_API IBackendInternal : public IBackend
{
public:
    using IWorkloadFactoryPtr = std::unique_ptr<IWorkloadFactory>;
    using IBackendContextPtr = std::unique_ptr<IBackendContext>;
    using IBackendProfilingContextPtr = std::shared_ptr<arm::pipe::IBackendProfilingContext>;
    using IBackendProfilingPtr = std::unique_ptr<arm::pipe::IBackendProfiling>;
    using ILayerSupportSharedPtr = std::shared_ptr<ILayerSupport>;
    using IBackendSpecificModelContextPtr = std::shared_ptr<IBackendModelContext>;
    using IMemoryManagerUniquePtr = std::unique_ptr<IMemoryManager>;
    using IMemoryManagerSharedPtr = std::shared_ptr<IMemoryManager>;

    ~IBackendInternal() override = default;

    /// What a plug-in's GetVersion gives.
    static constexpr BackendVersion GetApiVersion() { return {1, 0}; }

    virtual ILayerSupportSharedPtr GetLayerSupport() const = 0;
    virtual ILayerSupportSharedPtr GetLayerSupport(const ModelOptions& /*options*/) const { return GetLayerSupport(); }
    virtual BackendCapabilities GetCapabilities() const { return BackendCapabilities(GetId()); }

    virtual OptimizationViews OptimizeSubgraphView(const SubgraphView& subgraph) const
    {
        OptimizationViews views;
        views.AddUntouchedSubgraph(SubgraphView(subgraph));
        return views;
    }
    virtual OptimizationViews OptimizeSubgraphView(const SubgraphView& subgraph, const ModelOptions& /*options*/) const
    {
        return OptimizeSubgraphView(subgraph);
    }

    // For a backend whose workload factory makes the tensor handles.
    virtual IMemoryManagerUniquePtr CreateMemoryManager() const { return nullptr; }
    virtual IWorkloadFactoryPtr CreateWorkloadFactory(const IMemoryManagerSharedPtr& memory = nullptr) const = 0;
    virtual IWorkloadFactoryPtr CreateWorkloadFactory(const IMemoryManagerSharedPtr& memory,
                                                      const ModelOptions& /*options*/) const
    {
        return CreateWorkloadFactory(memory);
    }

    // For one that has tensor handle factories. It registers them, and their memory managers, in each of these calls.
    virtual IWorkloadFactoryPtr CreateWorkloadFactory(TensorHandleFactoryRegistry& /*registry*/) const
    {
        return nullptr;
    }
    virtual IWorkloadFactoryPtr CreateWorkloadFactory(TensorHandleFactoryRegistry& registry,
                                                      const ModelOptions& /*options*/) const
    {
        return CreateWorkloadFactory(registry);
    }
    virtual IWorkloadFactoryPtr CreateWorkloadFactory(TensorHandleFactoryRegistry& registry,
                                                      const ModelOptions& options, MemorySourceFlags /*inputFlags*/,
                                                      MemorySourceFlags /*outputFlags*/) const
    {
        return CreateWorkloadFactory(registry, options);
    }
    virtual void RegisterTensorHandleFactories(TensorHandleFactoryRegistry& /*registry*/) {}
    virtual void RegisterTensorHandleFactories(TensorHandleFactoryRegistry& registry, MemorySourceFlags /*inputFlags*/,
                                               MemorySourceFlags /*outputFlags*/)
    {
        RegisterTensorHandleFactories(registry);
    }

    /// Best first. Empty for a backend of the first kind.
    virtual std::vector<ITensorHandleFactory::FactoryId> GetHandleFactoryPreferences() const { return {}; }
    bool SupportsTensorAllocatorAPI() const { return !GetHandleFactoryPreferences().empty(); }
    ITensorHandleFactory::FactoryId GetBackwardCompatibleFavoriteHandleFactory() const
    {
        return SupportsTensorAllocatorAPI() ? GetHandleFactoryPreferences()[0] : ITensorHandleFactory::LegacyFactoryId;
    }

    virtual IBackendContextPtr CreateBackendContext(const IRuntime::CreationOptions& /*options*/) const
    {
        return nullptr;
    }
    /// It is offered the runtime's custom allocator for its id.
    // NOLINTNEXTLINE(performance-unnecessary-value-param): backends override it with this signature.
    virtual bool UseCustomMemoryAllocator(std::shared_ptr<ICustomAllocator> /*allocator*/,
                                          Optional<std::string&> reason)
    {
        if (reason)
            reason.value() = "backend " + GetId().Get() + " takes no custom allocator";
        return false;
    }
    virtual unsigned GetNumberOfCacheFiles() const { return 0; }

    // Ulna calls none of the rest.
    virtual IBackendSpecificModelContextPtr CreateBackendSpecificModelContext(const ModelOptions& /*options*/) const
    {
        return nullptr;
    }
    virtual IBackendProfilingContextPtr CreateBackendProfilingContext(const IRuntime::CreationOptions& /*options*/,
                                                                      IBackendProfilingPtr& /*profiling*/)
    {
        return nullptr;
    }
    virtual std::unique_ptr<ICustomAllocator> GetDefaultAllocator() const
    {
        throw UnimplementedException("backend " + GetId().Get() + " has no default allocator");
    }
    virtual ExecutionData CreateExecutionData(WorkingMemDescriptor& handles) const { return {&handles}; }
    virtual void UpdateExecutionData(ExecutionData& data, WorkingMemDescriptor& handles) const
    {
        data.m_Data = &handles;
    }

protected:
    IBackendInternal();
};

} // namespace armnn
