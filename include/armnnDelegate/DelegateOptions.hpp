#pragma once

#include <armnn/ArmNN.hpp>
#include <ulna/Export.hpp>

#include <string>
#include <utility>
#include <vector>

namespace armnnDelegate
{

/// The settings of a TFLite delegate. Unlike Arm NN's, which starts with CpuRef, it runs on CpuAcc by default.
class ULNA_API DelegateOptions
{
public:
    using Severity = armnn::Optional<armnn::LogSeverity>;
    using DebugCallback = armnn::Optional<armnn::DebugCallbackFunction>;

    DelegateOptions() = default;
    DelegateOptions(const std::vector<armnn::BackendId>& backends,
                    const std::vector<armnn::BackendOptions>& backendOptions = {}, const Severity& severity = {})
        : m_Backends(backends), m_Severity(severity)
    {
        m_Runtime.m_BackendOptions = backendOptions;
    }
    DelegateOptions(const std::vector<armnn::BackendId>& backends, const armnn::OptimizerOptionsOpaque& optimizer,
                    const Severity& severity = {}, const DebugCallback& callback = {})
        : m_Backends(backends), m_Optimizer(optimizer), m_Severity(severity), m_DebugCallback(callback)
    {}
    DelegateOptions(armnn::Compute device, const std::vector<armnn::BackendOptions>& backendOptions = {},
                    const Severity& severity = {})
        : DelegateOptions(std::vector<armnn::BackendId>(1, device), backendOptions, severity)
    {}
    DelegateOptions(armnn::Compute device, const armnn::OptimizerOptionsOpaque& optimizer,
                    const Severity& severity = {}, const DebugCallback& callback = {})
        : DelegateOptions(std::vector<armnn::BackendId>(1, device), optimizer, severity, callback)
    {}
    /// From the text that TFLite gives an external delegate: see docs/delegate.md. Throws InvalidArgumentException for
    /// an unknown key, or a value that does not suit its key.
    DelegateOptions(const char* const* keys, const char* const* values, std::size_t count,
                    void (*reportError)(const char*));

    const std::vector<armnn::BackendId>& GetBackends() const { return m_Backends; }
    void SetBackends(const std::vector<armnn::BackendId>& backends) { m_Backends = backends; }

    const armnn::IRuntime::CreationOptions& GetRuntimeOptions() const { return m_Runtime; }
    void SetRuntimeOptions(const armnn::IRuntime::CreationOptions& options) { m_Runtime = options; }
    const std::string& GetDynamicBackendsPath() const { return m_Runtime.m_DynamicBackendsPath; }
    void SetDynamicBackendsPath(const std::string& path) { m_Runtime.m_DynamicBackendsPath = path; }
    bool GetGpuProfilingState() const { return m_Runtime.m_EnableGpuProfiling; }
    void SetGpuProfilingState(bool enabled) { m_Runtime.m_EnableGpuProfiling = enabled; }
    const std::vector<armnn::BackendOptions>& GetBackendOptions() const { return m_Runtime.m_BackendOptions; }
    void AddBackendOption(const armnn::BackendOptions& options) { m_Runtime.m_BackendOptions.push_back(options); }

    const armnn::OptimizerOptionsOpaque& GetOptimizerOptions() const { return m_Optimizer; }
    void SetOptimizerOptions(const armnn::OptimizerOptionsOpaque& options) { m_Optimizer = options; }

    /// With a severity, the delegate calls ConfigureLogging(). Without, its warnings go to standard error.
    bool IsLoggingEnabled() const { return m_Severity.has_value(); }
    armnn::LogSeverity GetLoggingSeverity() const { return m_Severity.value(); }
    void SetLoggingSeverity(armnn::LogSeverity severity) { m_Severity = severity; }
    void SetLoggingSeverity(const std::string& severity) { m_Severity = armnn::StringToLogLevel(severity); }

    const DebugCallback& GetDebugCallbackFunction() const { return m_DebugCallback; }

    /// Each partition then prints its profile when the interpreter is destroyed.
    void SetInternalProfilingParams(bool enabled, armnn::ProfilingDetailsMethod detail)
    {
        m_IsProfiled = enabled;
        m_ProfileDetail = detail;
    }
    bool GetInternalProfilingState() const { return m_IsProfiled; }
    const armnn::ProfilingDetailsMethod& GetInternalProfilingDetail() const { return m_ProfileDetail; }

    /// A file that gets a Graphviz drawing of each partition.
    const std::string& GetSerializeToDot() const { return m_DotFile; }
    void SetSerializeToDot(const std::string& file) { m_DotFile = file; }

    /// Makes it an error to leave any node to the interpreter.
    void DisableTfLiteRuntimeFallback(bool disabled) { m_IsFallbackDisabled = disabled; }
    bool TfLiteRuntimeFallbackDisabled() const { return m_IsFallbackDisabled; }

private:
    void Set(const std::string& key, const std::string& value);

    std::vector<armnn::BackendId> m_Backends = {armnn::Compute::CpuAcc};
    armnn::IRuntime::CreationOptions m_Runtime;
    armnn::OptimizerOptionsOpaque m_Optimizer;
    Severity m_Severity;
    DebugCallback m_DebugCallback;
    bool m_IsProfiled = false;
    armnn::ProfilingDetailsMethod m_ProfileDetail = armnn::ProfilingDetailsMethod::DetailsWithEvents;
    std::string m_DotFile;
    bool m_IsFallbackDisabled = false;
};

} // namespace armnnDelegate
