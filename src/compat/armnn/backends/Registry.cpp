#include "compat/armnn/backends/Registry.hpp"

#include "compat/armnn/backends/EngineBackend.hpp"
#include "compat/armnn/execution/BackendOptions.hpp"

#include <ulna/Backends.hpp>

#include <set>

namespace armnn
{
namespace
{

/// Makes an EngineBackend. Its type tells Ulna's own backends from the others.
struct EngineFactory
{
    BackendId id;
    IBackendInternalUniquePtr operator()() const { return std::make_unique<EngineBackend>(id); }
};

struct PluginFactory
{
    BackendRegistry::FactoryFunction make;
    IBackendInternalUniquePtr operator()() const { return make(); }
};

class GlobalRegistry final : public BackendRegistry
{
public:
    GlobalRegistry()
    {
        for (const BackendId id : {Compute::CpuAcc, Compute::CpuRef})
            Register(id, EngineFactory{id});
    }

    using BackendRegistry::Edit;

protected:
    void Discover() const override
    {
        // A plug-in may ask the registry while it loads.
        const std::scoped_lock lock(m_Discovery);
        if (std::exchange(m_HasDiscovered, true))
            return;
        for (const BackendId& id : FindBackends({}))
            Edit([&](FactoryStorage& factories) { factories.try_emplace(id, EngineFactory{id}); });
    }

private:
    mutable std::recursive_mutex m_Discovery;
    mutable bool m_HasDiscovered = false;
};

GlobalRegistry& GetGlobalRegistry()
{
    static GlobalRegistry registry;
    return registry;
}

template <typename Map, typename Entry>
void AddOnce(Map& map, const BackendId& id, Entry entry, const char* what)
{
    if (!entry || !map.try_emplace(id, std::move(entry)).second)
        ulna::Throw<InvalidArgumentException>("the {} of backend {} is null, or is registered already", what, id);
}

} // namespace

BackendIdVector FindBackends(ulna::EngineOptions options)
{
    // Options can decide whether a backend is available, but ListBackends() refuses options for an unknown backend. So
    // we first find out which backends exist.
    if (!options.backendOptions.empty())
    {
        BackendIdVector existing;
        for (const ulna::BackendStatus& backend : ulna::ListBackends(options.backendPath).backends)
            existing.push_back(backend.id);
        KeepOptionsOf(existing, options);
    }
    const ulna::BackendList list = ulna::ListBackends(options.backendPath, options.backendOptions);
    for (const std::string& warning : list.warnings)
        ARMNN_LOG(warning) << warning;
    BackendIdVector ids;
    for (const ulna::BackendStatus& backend : list.backends)
    {
        if (backend.unavailableReason.empty())
            ids.push_back(backend.id);
        else
            ARMNN_LOG(info) << "backend " << backend.id << " is unavailable: " << backend.unavailableReason;
    }
    return ids;
}

void RegisterPlugin(const BackendId& id, BackendRegistry::FactoryFunction factory)
{
    GetGlobalRegistry().Edit([&](auto& factories) {
        BackendRegistry::FactoryFunction& entry = factories[id];
        if (!entry || entry.target<PluginFactory>())
            entry = PluginFactory{std::move(factory)};
    });
}

IBackendInternalUniquePtr CreateForeignBackend(const BackendId& id)
{
    if (std::ranges::count(ListForeignBackends(), id) == 0)
        return nullptr;
    IBackendInternalUniquePtr backend = GetGlobalRegistry().GetFactory(id)();
    if (!backend)
        ulna::Throw<BackendUnavailableException>("the factory of backend {} gives null", id);
    return backend;
}

BackendIdVector ListForeignBackends()
{
    BackendIdVector ids;
    GetGlobalRegistry().Edit([&](const auto& factories) {
        for (const auto& [id, factory] : factories)
        {
            if (!factory.template target<EngineFactory>())
                ids.push_back(id);
        }
    });
    return ids;
}

void BackendRegistry::Edit(const std::function<void(FactoryStorage&)>& edit) const
{
    const std::scoped_lock lock(m_Mutex);
    edit(m_Factories);
}

void BackendRegistry::Register(const BackendId& id, FactoryFunction factory)
{
    Edit([&](FactoryStorage& factories) { AddOnce(factories, id, std::move(factory), "factory"); });
}

void BackendRegistry::Deregister(const BackendId& id)
{
    Edit([&](FactoryStorage& factories) { factories.erase(id); });
    DeregisterAllocator(id);
}

void BackendRegistry::Swap(BackendRegistry& registry, FactoryStorage& other)
{
    registry.Discover();
    registry.Edit([&](FactoryStorage& factories) { factories.swap(other); });
}

BackendRegistry::FactoryFunction BackendRegistry::Find(const BackendId& id) const
{
    FactoryFunction factory;
    const auto find = [&](const FactoryStorage& factories) {
        factory = factories.contains(id) ? factories.at(id) : nullptr;
    };
    if (Edit(find); !factory)
    {
        Discover();
        Edit(find);
    }
    return factory;
}

bool BackendRegistry::IsBackendRegistered(const BackendId& id) const { return Find(id) != nullptr; }

BackendRegistry::FactoryFunction BackendRegistry::GetFactory(const BackendId& id) const
{
    if (FactoryFunction factory = Find(id))
        return factory;
    ulna::Throw<InvalidArgumentException>("there is no backend {}; there are {}", id, GetBackendIdsAsString());
}

BackendIdSet BackendRegistry::GetBackendIds() const
{
    Discover();
    BackendIdSet ids;
    Edit([&](const FactoryStorage& factories) {
        for (const auto& [id, factory] : factories)
            ids.insert(id);
    });
    return ids;
}

std::string BackendRegistry::GetBackendIdsAsString() const
{
    const BackendIdSet ids = GetBackendIds();
    return ulna::Join(std::set(ids.begin(), ids.end()));
}

void BackendRegistry::RegisterAllocator(const BackendId& id, std::shared_ptr<ICustomAllocator> allocator)
{
    const std::scoped_lock lock(m_Mutex);
    AddOnce(m_Allocators, id, std::move(allocator), "allocator");
}

void BackendRegistry::DeregisterAllocator(const BackendId& id)
{
    const std::scoped_lock lock(m_Mutex);
    m_Allocators.erase(id);
}

std::unordered_map<BackendId, std::shared_ptr<ICustomAllocator>> BackendRegistry::GetAllocators() const
{
    const std::scoped_lock lock(m_Mutex);
    return m_Allocators;
}

void BackendRegistry::RegisterMemoryOptimizerStrategy(const BackendId& id,
                                                      std::shared_ptr<IMemoryOptimizerStrategy> strategy)
{
    const std::scoped_lock lock(m_Mutex);
    AddOnce(m_Strategies, id, std::move(strategy), "memory optimizer strategy");
}

void BackendRegistry::DeregisterMemoryOptimizerStrategy(const BackendId& id)
{
    const std::scoped_lock lock(m_Mutex);
    m_Strategies.erase(id);
}

MemoryOptimizerStrategiesMapRef BackendRegistry::GetMemoryOptimizerStrategies() const
{
    const std::scoped_lock lock(m_Mutex);
    return m_Strategies;
}

BackendRegistry& BackendRegistryInstance() { return GetGlobalRegistry(); }

} // namespace armnn
