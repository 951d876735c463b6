#include "compat/armnn/execution/BackendOptions.hpp"

#include "base/Format.hpp"

#include <armnn/Logging.hpp>

#include <algorithm>
#include <set>

namespace armnn
{
namespace
{

/// A value outside Arm NN's range gives 0, which leaves the choice to the engine.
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

/// An option may have Arm NN's name or GpuAcc's own.
void ApplyGpuOption(const std::string& name, const std::string& value, ulna::EngineOptions& options)
{
    static const std::set<std::string> own = {"cache",         "device", "float16", "fusion",
                                              "shared-memory", "tile",   "tuning",  "tuning-file"};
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
    else if (own.contains(name))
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
            else if (backend.IsCpuAcc() || backend.IsCpuRef() ||
                     (backend.Get() == "TosaRef" && name != "executable" && name != "save"))
                ARMNN_LOG(info) << "the option " << name << " of " << backend << " has no effect in Ulna";
            else
                options.backendOptions.try_emplace(ulna::Format("{}.{}", backend, name), value.ToString());
        }
    }
}

void KeepOptionsOf(const std::vector<BackendId>& backends, ulna::EngineOptions& options)
{
    std::erase_if(options.backendOptions, [&](const auto& option) {
        return std::ranges::none_of(backends,
                                    [&](const BackendId& id) { return option.first.starts_with(id.Get() + '.'); });
    });
}

} // namespace armnn
