#include "compat/armnn/execution/DeviceSpec.hpp"

#include "base/Format.hpp"
#include "compat/armnn/execution/BackendOptions.hpp"

#include <armnn/BackendRegistry.hpp>
#include <armnn/Logging.hpp>
#include <ulna/Backends.hpp>

#include <algorithm>

namespace armnn
{
namespace
{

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

bool CanUse(const BackendId& backend, ICustomAllocator& allocator)
{
    return (backend.IsCpuAcc() || backend.IsCpuRef()) && allocator.GetMemorySourceType() == MemorySource::Malloc;
}

std::shared_ptr<void> Allocate(const std::shared_ptr<ICustomAllocator>& allocator, std::uint64_t bytes)
{
    // aligned_alloc, on which such allocators are often built, takes only multiples of the alignment.
    constexpr std::uint64_t alignment = 64; // A cache line, and the widest vector.
    void* memory = allocator->allocate(std::max(bytes, (bytes + alignment - 1) / alignment * alignment), alignment);
    if (!memory)
        return nullptr;
    return {memory, [allocator](void* block) { allocator->free(block); }};
}

} // namespace

DeviceSpec::DeviceSpec(IRuntime::CreationOptions options) : m_Options(std::move(options))
{
    if (m_Options.m_ProtectedMode)
        throw UnimplementedException("Ulna has no protected mode");
    if (m_Options.m_ProfilingOptions.m_EnableProfiling)
        ARMNN_LOG(info) << "external profiling has no effect in Ulna: use IRuntime::GetProfiler()";
    for (const auto& [backend, allocator] : m_Options.m_CustomAllocatorMap)
    {
        if (!allocator)
            ulna::Throw<InvalidArgumentException>("the custom allocator of {} is null", backend);
        if (!CanUse(backend, *allocator))
            ARMNN_LOG(warning) << "the custom allocator of " << backend << " is not used: only CpuAcc and CpuRef "
                               << "take one, and its source must be Malloc";
    }
    // If the program names a folder of plug-ins, load them now, so that any problem is reported at once.
    if (!m_Options.m_DynamicBackendsPath.empty())
        GetSupportedBackends();
}

const BackendIdSet& DeviceSpec::GetSupportedBackends() const
{
    std::call_once(m_Search, [this] {
        const BackendIdVector ids = FindBackends(Complete({}));
        m_Backends = {ids.begin(), ids.end()};
    });
    return m_Backends;
}

ulna::EngineOptions DeviceSpec::Complete(ulna::EngineOptions options) const
{
    options.backendPath = m_Options.m_DynamicBackendsPath;
    ApplyBackendOptions(m_Options.m_BackendOptions, options);
    if (const IGpuAccTunedParametersPtr& tuned = m_Options.m_GpuAccTunedParameters;
        tuned && tuned->m_Mode == IGpuAccTunedParameters::Mode::UpdateTunedParameters)
        options.backendOptions.try_emplace("GpuAcc.tuning", std::to_string(static_cast<int>(tuned->m_TuningLevel)));
    for (const BackendId& backend : options.backends)
    {
        const auto found = m_Options.m_CustomAllocatorMap.find(backend);
        if (found == m_Options.m_CustomAllocatorMap.end() || !CanUse(backend, *found->second))
            continue;
        options.hostAllocator = [allocator = found->second](std::uint64_t bytes) { return Allocate(allocator, bytes); };
        break;
    }
    return options;
}

BackendRegistry::BackendRegistry() : m_Ids(FindBackends({})) {}

std::string BackendRegistry::GetBackendIdsAsString() const { return ulna::Join(m_Ids); }

BackendRegistry& BackendRegistryInstance()
{
    static BackendRegistry registry;
    return registry;
}

} // namespace armnn
