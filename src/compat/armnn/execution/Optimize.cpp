#include "base/Format.hpp"
#include "compat/armnn/backends/EngineBackend.hpp"
#include "compat/armnn/backends/Registry.hpp"
#include "compat/armnn/execution/BackendOptions.hpp"
#include "compat/armnn/execution/EventLog.hpp"
#include "compat/armnn/execution/OptimizedNetwork.hpp"

#include <armnn/Logging.hpp>

#include <algorithm>

namespace armnn
{
namespace
{

using Messages = Optional<std::vector<std::string>&>;

void Report(Messages messages, LogSeverity severity, const std::string& text)
{
    Logger::Get(severity).StartNewRecord() << text;
    if (messages)
        messages.value().push_back((severity == LogSeverity::Error ? "ERROR: " : "WARNING: ") + text);
}

std::vector<BackendId> ChooseBackends(const std::vector<BackendId>& preferences, const IDeviceSpec& deviceSpec)
{
    std::vector<BackendId> chosen;
    for (const BackendId& backend : preferences)
    {
        if (backend.IsCpuAcc() || backend.IsCpuRef() || std::ranges::count(ListForeignBackends(), backend) > 0 ||
            deviceSpec.GetSupportedBackends().contains(backend))
            chosen.push_back(backend);
        else
            ARMNN_LOG(info) << "backend " << backend << " is not available, and is passed over";
    }
    if (chosen.empty())
    {
        const BackendIdSet& available = deviceSpec.GetSupportedBackends();
        ulna::Throw<InvalidArgumentException>("none of the preferred backends [{}] is available; there are {}",
                                              ulna::Join(preferences),
                                              ulna::Join(std::set<BackendId>(available.begin(), available.end())));
    }
    return WithFallback(std::move(chosen));
}

bool IsSet(const ModelOptions& options, const char* group, const char* key)
{
    bool isSet = false;
    ParseOptions(options, group, [&](const std::string& name, const BackendOptions::Var& value) {
        isSet = isSet || (name == key && value.IsBool() && value.AsBool());
    });
    return isSet;
}

ResolveOptions GetResolveOptions(const OptimizerOptionsOpaque& options)
{
    const ModelOptions model = options.GetModelOptions();
    return {.inferShapes = options.GetShapeInferenceMethod() == ShapeInferenceMethod::InferAndValidate ||
                           IsSet(model, "ShapeInferenceMethod", "InferAndValidate"),
            .keepEverySlot = options.GetDebugEnabled() || options.GetDebugToFileEnabled()};
}

std::unique_ptr<OptimizedNetwork> Compile(const INetwork& network, const std::vector<BackendId>& preferences,
                                          const IDeviceSpec& deviceSpec, const OptimizerOptionsOpaque& options)
{
    if (options.GetReduceFp32ToBf16())
        ARMNN_LOG(info) << "reducing float32 to bfloat16 has no effect in Ulna";
    ulna::EngineOptions engine = {.backends = ChooseBackends(preferences, deviceSpec)};
    ApplyBackendOptions(options.GetModelOptions(), engine);
    if (options.GetReduceFp32ToFp16())
        engine.precision = ulna::DataType::Float16;
    try
    {
        return std::make_unique<OptimizedNetwork>(Resolve(network, GetResolveOptions(options)), std::move(engine),
                                                  options, dynamic_cast<const DeviceSpec*>(&deviceSpec));
    }
    catch (const UnimplementedException& error)
    {
        // Arm NN's callers catch this one to try again with other backends or options.
        throw InvalidArgumentException(error.what());
    }
}

} // namespace

IOptimizedNetworkPtr Optimize(const INetwork& network, const std::vector<BackendId>& backendPreferences,
                              const IDeviceSpec& deviceSpec, const OptimizerOptionsOpaque& options, Messages messages)
{
    try
    {
        const std::int64_t start = EventLog::Now();
        std::unique_ptr<OptimizedNetwork> optimized = Compile(network, backendPreferences, deviceSpec, options);
        optimized->GetProfiler()->EnableProfiling(options.GetProfilingEnabled());
        EventLog::Of(*optimized->GetProfiler()).AddOptimizing({start, EventLog::Now()});
        for (const std::string& warning : optimized->GetEngine().GetWarnings())
            Report(messages, LogSeverity::Warning, warning);
        return {optimized.release(), IOptimizedNetwork::Destroy};
    }
    catch (const Exception& error)
    {
        Report(messages, LogSeverity::Error, error.what());
        throw;
    }
}

std::string OptimizerOptions::ToString() const
{
    const bool infers = m_shapeInferenceMethod == ShapeInferenceMethod::InferAndValidate;
    std::string text = ulna::Format(
        "OptimizerOptions:\n\tReduceFp32ToFp16: {:d}\n\tReduceFp32ToBf16: {:d}\n\tDebug: {:d}\n\tDebugToFile: {:d}\n"
        "\tShapeInferenceMethod: {}\n\tImportEnabled: {:d}\n\tExportEnabled: {:d}\n\tProfilingEnabled: {:d}\n"
        "\tAllowExpandedDims: {:d}\n",
        m_ReduceFp32ToFp16, m_ReduceFp32ToBf16, m_Debug, m_DebugToFile, infers ? "InferAndValidate" : "ValidateOnly",
        m_ImportEnabled, m_ExportEnabled, m_ProfilingEnabled, m_AllowExpandedDims);
    for (const BackendOptions& group : m_ModelOptions)
    {
        for (std::size_t k = 0; k < group.GetOptionCount(); ++k)
            text += ulna::Format("\t{}.{}: {}\n", group.GetBackendId(), group.GetOption(k).GetName(),
                                 group.GetOption(k).GetValue().ToString());
    }
    return text;
}

} // namespace armnn
