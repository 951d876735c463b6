#include "compat/armnn/execution/DeviceSpec.hpp"

#include "base/Format.hpp"
#include "compat/armnn/backends/Registry.hpp"
#include "compat/armnn/execution/BackendOptions.hpp"

#include <armnn/Logging.hpp>

#include <algorithm>

namespace armnn
{
namespace
{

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
        if (!CanUse(backend, *allocator) && std::ranges::count(ListForeignBackends(), backend) == 0)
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
        std::ranges::copy(ListForeignBackends(), std::inserter(m_Backends, m_Backends.end()));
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

void DeviceSpec::OfferAllocator(IBackendInternal& backend) const
{
    const BackendId& id = backend.GetId();
    const auto allocator = m_Options.m_CustomAllocatorMap.find(id);
    if (std::string reason; allocator != m_Options.m_CustomAllocatorMap.end() &&
                            !backend.UseCustomMemoryAllocator(allocator->second, reason))
        ulna::Throw<RuntimeException>("backend {} refuses its custom allocator: {}", id, reason);
}

std::shared_ptr<IBackendContext> DeviceSpec::GetContext(const std::shared_ptr<IBackendInternal>& backend) const
{
    const BackendId& id = backend->GetId();
    const std::scoped_lock lock(m_Mutex);
    if (!m_Contexts.contains(id))
        m_Contexts[id] = {backend->CreateBackendContext(m_Options).release(),
                          [backend](IBackendContext* context) { delete context; }};
    return m_Contexts[id];
}

} // namespace armnn
