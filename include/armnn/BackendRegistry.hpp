#pragma once

#include <armnn/Optional.hpp>
#include <armnn/Types.hpp>
#include <ulna/Export.hpp>

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

namespace armnn
{

class IBackendInternal;
class ICustomAllocator;
class IMemoryOptimizerStrategy;
using IBackendInternalUniquePtr = std::unique_ptr<IBackendInternal>;
using MemoryOptimizerStrategiesMapRef = std::unordered_map<BackendId, std::shared_ptr<IMemoryOptimizerStrategy>>;

/// The functions that make backends, by their ids. Any thread may use it.
///
///     armnn::BackendRegistryInstance().Register("Mine", [] { return std::make_unique<MyBackend>(); });
///     auto optimized = armnn::Optimize(*network, {"Mine", "CpuAcc"}, runtime->GetDeviceSpec());
class ULNA_API BackendRegistry
{
public:
    using PointerType = IBackendInternalUniquePtr;
    using FactoryFunction = std::function<PointerType()>;

    /// For a backend that registers itself as its library loads.
    struct StaticRegistryInitializer
    {
        StaticRegistryInitializer(BackendRegistry& registry, const BackendId& id, FactoryFunction factory)
        {
            registry.Register(id, std::move(factory));
        }
    };

    BackendRegistry() = default;
    virtual ~BackendRegistry() = default;

    /// Throws InvalidArgumentException if the id is taken.
    void Register(const BackendId& id, FactoryFunction factory);
    void Deregister(const BackendId& id);
    bool IsBackendRegistered(const BackendId& id) const;
    /// Throws InvalidArgumentException if there is none.
    FactoryFunction GetFactory(const BackendId& id) const;

    BackendIdSet GetBackendIds() const;
    /// "CpuAcc, CpuRef"
    std::string GetBackendIdsAsString() const;
    std::size_t Size() const { return GetBackendIds().size(); }

    /// For backends to keep their allocators in. The first throws InvalidArgumentException if the id has one.
    void RegisterAllocator(const BackendId& id, std::shared_ptr<ICustomAllocator> allocator);
    void DeregisterAllocator(const BackendId& id);
    std::unordered_map<BackendId, std::shared_ptr<ICustomAllocator>> GetAllocators() const;
    /// Likewise. Ulna plans its own arena, and never calls a strategy.
    void RegisterMemoryOptimizerStrategy(const BackendId& id, std::shared_ptr<IMemoryOptimizerStrategy> strategy);
    void DeregisterMemoryOptimizerStrategy(const BackendId& id);
    MemoryOptimizerStrategiesMapRef GetMemoryOptimizerStrategies() const;

protected:
    using FactoryStorage = std::unordered_map<BackendId, FactoryFunction>;
    /// For a test that wants the registry to itself for a while.
    static void Swap(BackendRegistry& registry, FactoryStorage& other);

    /// Registers any backends that take time to find. It is called before a listing, and when an id is not found.
    virtual void Discover() const {}
    /// Calls `edit` under the registry's lock.
    void Edit(const std::function<void(FactoryStorage&)>& edit) const;

private:
    FactoryFunction Find(const BackendId& id) const;

    mutable std::mutex m_Mutex;
    mutable FactoryStorage m_Factories; ///< Discover() adds to it.
    std::unordered_map<BackendId, std::shared_ptr<ICustomAllocator>> m_Allocators;
    MemoryOptimizerStrategiesMapRef m_Strategies;
};

/// It has CpuAcc and CpuRef, the plug-ins beside the library that can run on this machine, and those of Arm NN's kind
/// that a runtime has loaded.
ULNA_API BackendRegistry& BackendRegistryInstance();

} // namespace armnn
