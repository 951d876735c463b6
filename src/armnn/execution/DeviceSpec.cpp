#include "armnn/execution/DeviceSpec.hpp"

#include "tensor/Format.hpp"
#include "tensor/Platform.hpp"

#include <armnn/BackendRegistry.hpp>
#include <armnn/Logging.hpp>
#include <ulna/Backends.hpp>

#include <algorithm>

namespace armnn
{
namespace
{

BackendIdVector FindBackends(const ulna::EngineOptions& options)
{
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
    constexpr std::uint64_t alignment = ulna::platform::MemoryAlignment;
    void* memory = allocator->allocate(std::max(bytes, (bytes + alignment - 1) / alignment * alignment), alignment);
    if (!memory)
        return nullptr;
    return {memory, [allocator](void* block) { allocator->free(block); }};
}

/// 0, which leaves the choice to the engine, for a value outside Arm NN's range.
unsigned ReadThreads(const BackendOptions::Var& value)
{
    constexpr std::int64_t maxThreads = 64;
    std::int64_t count = -1;
    if (value.IsInt())
        count = value.AsInt();
    else if (value.IsUnsignedInt())
        count = value.AsUnsignedInt();
    if (count >= 0 && count <= maxThreads)
        return static_cast<unsigned>(count);
    ARMNN_LOG(warning) << "NumberOfThreads is ignored: " << value.ToString() << " is not from 0 to " << maxThreads;
    return 0;
}

/// Arm NN's names begin with a capital, and GpuAcc's own do not.
void ApplyGpuOption(const std::string& name, const std::string& value, ulna::EngineOptions& options)
{
    const auto set = [&](const std::string& key, const std::string& text) {
        if (!value.empty())
            options.backendOptions.try_emplace("GpuAcc." + key, text);
    };
    if (name == "TuningLevel")
        set("tuning", value);
    else if (name == "TuningFile")
        set("tuning-file", value);
    else if (name == "CachedNetworkFilePath")
        set("cache", value + ".programs");
    else if (name[0] >= 'a' && name[0] <= 'z')
        set(name, value);
    else
        ARMNN_LOG(info) << "the option " << name << " of GpuAcc has no effect in Ulna";
}

} // namespace

void ApplyBackendOptions(const std::vector<BackendOptions>& groups, ulna::EngineOptions& options)
{
    for (const BackendOptions& group : groups)
    {
        const BackendId& backend = group.GetBackendId();
        for (std::size_t k = 0; k < group.GetOptionCount(); ++k)
        {
            const std::string& name = group.GetOption(k).GetName();
            const BackendOptions::Var& value = group.GetOption(k).GetValue();
            if (backend.IsCpuAcc() && name == "NumberOfThreads")
                options.threads = options.threads > 0 ? options.threads : ReadThreads(value);
            else if (backend.IsGpuAcc())
                ApplyGpuOption(name, value.ToString(), options);
            else if (backend.IsCpuAcc() || backend.IsCpuRef())
                ARMNN_LOG(info) << "the option " << name << " of " << backend << " has no effect in Ulna";
            else
                options.backendOptions.try_emplace(ulna::Format("{}.{}", backend, name), value.ToString());
        }
    }
}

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
    // What is wrong with the plug-ins that a program names is told at once.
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
