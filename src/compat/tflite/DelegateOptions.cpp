// Reads the options of an external delegate, which are text.
#include <armnnDelegate/DelegateOptions.hpp>

#include "base/Format.hpp"

#include <armnn/utility/StringUtils.hpp>

#include <charconv>
#include <map>

namespace armnnDelegate
{
namespace
{

unsigned ToNumber(const std::string& text)
{
    unsigned number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || end != text.data() + text.size())
        ulna::Throw<armnn::InvalidArgumentException>("'{}' is not a whole number", text);
    return number;
}

} // namespace

DelegateOptions::DelegateOptions(const char* const* keys, const char* const* values, std::size_t count,
                                 void (* /*reportError*/)(const char*))
{
    for (std::size_t k = 0; k < count; ++k)
        ulna::WithContext([&] { return ulna::Format("the delegate's option '{}'", keys[k]); },
                          [&] { Set(keys[k], values[k]); });
}

void DelegateOptions::Set(const std::string& key, const std::string& value)
{
    using namespace armnn;
    const auto flag = [&] { return stringUtils::StringToBool(value); };
    const auto forModel = [&](const char* group, const char* name, const auto& setting) {
        m_Optimizer.AddModelOption({group, {{name, setting}}});
    };
    const auto forGpu = [&](const char* name, const auto& setting) { AddBackendOption({"GpuAcc", {{name, setting}}}); };
    const auto setBackends = [&] {
        m_Backends.clear();
        for (const std::string& id : stringUtils::StringTokenizer(value, ", "))
            m_Backends.emplace_back(id);
    };
    const auto setDetail = [&] {
        const unsigned level = ToNumber(value);
        m_ProfileDetail = level <= 2 ? static_cast<ProfilingDetailsMethod>(level) : ProfilingDetailsMethod::Undefined;
    };
    const auto setFastMath = [&] {
        forModel("CpuAcc", "FastMathEnabled", flag());
        forModel("GpuAcc", "FastMathEnabled", flag());
    };
    auto& external = m_Runtime.m_ProfilingOptions;
    const std::map<std::string_view, std::function<void()>> setters = {
        {"allow-expanded-dims", [&] { forModel("AllowExpandedDims", "AllowExpandedDims", flag()); }},
        {"backends", setBackends},
        {"cached-network-filepath", [&] { forModel("GpuAcc", "CachedNetworkFilePath", value); }},
        {"counter-capture-period", [&] { external.m_CapturePeriod = ToNumber(value); }},
        {"debug-data", [&] { m_Optimizer.SetDebugEnabled(flag()); }},
        {"disable-tflite-runtime-fallback", [&] { m_IsFallbackDisabled = flag(); }},
        {"dynamic-backends-path", [&] { SetDynamicBackendsPath(value); }},
        {"enable-external-profiling", [&] { external.m_EnableProfiling = flag(); }},
        {"enable-fast-math", setFastMath},
        {"enable-internal-profiling", [&] { m_Optimizer.SetProfilingEnabled(m_IsProfiled = flag()); }},
        {"file-only-external-profiling", [&] { external.m_FileOnly = flag(); }},
        {"gpu-enable-profiling", [&] { SetGpuProfilingState(flag()); }},
        {"gpu-kernel-profiling-enabled", [&] { forGpu("KernelProfilingEnabled", flag()); }},
        {"gpu-mlgo-tuning-file", [&] { forModel("GpuAcc", "MLGOTuningFilePath", value); }},
        {"gpu-tuning-file", [&] { forGpu("TuningFile", value); }},
        {"gpu-tuning-level", [&] { forGpu("TuningLevel", static_cast<int>(ToNumber(value))); }},
        {"incoming-capture-file", [&] { external.m_IncomingCaptureFile = value; }},
        {"infer-output-shape", [&] { forModel("ShapeInferenceMethod", "InferAndValidate", flag()); }},
        {"internal-profiling-detail", setDetail},
        {"logging-severity", [&] { SetLoggingSeverity(value); }},
        {"memory-import", [&] { m_Optimizer.SetImportEnabled(flag()); }},
        {"number-of-threads", [&] { forModel("CpuAcc", "NumberOfThreads", ToNumber(value)); }},
        {"outgoing-capture-file", [&] { external.m_OutgoingCaptureFile = value; }},
        {"profiling-file-format", [&] { external.m_FileFormat = value; }},
        {"reduce-fp32-to-bf16", [&] { flag(); }},
        {"reduce-fp32-to-fp16", [&] { m_Optimizer.SetReduceFp32ToFp16(flag()); }},
        {"save-cached-network", [&] { forModel("GpuAcc", "SaveCachedNetwork", flag()); }},
        {"serialize-to-dot", [&] { m_DotFile = value; }},
        {"timeline-profiling", [&] { external.m_TimelineEnabled = flag(); }},
    };
    const auto found = setters.find(key);
    if (found == setters.end())
    {
        std::vector<std::string_view> known;
        for (const auto& [name, set] : setters)
            known.push_back(name);
        ulna::Throw<InvalidArgumentException>("there is no such option; there are {}", ulna::Join(known));
    }
    found->second();
}

} // namespace armnnDelegate
