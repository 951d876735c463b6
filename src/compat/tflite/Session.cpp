#include "compat/tflite/Session.hpp"

#include "base/Format.hpp"
#include "compat/armnn/parsers/Parsing.hpp"

#include <fstream>
#include <numeric>

namespace armnnDelegate
{
namespace
{

using namespace armnn;

/// Of several such options, the first counts.
BackendOptions AskForThreads(unsigned threads) { return {Compute::CpuAcc, {{"NumberOfThreads", threads}}}; }

bool SetsThreads(const std::vector<BackendOptions>& groups)
{
    bool isSet = false;
    ParseOptions(groups, Compute::CpuAcc,
                 [&](const std::string& name, const auto&) { isSet |= name == "NumberOfThreads"; });
    return isSet;
}

} // namespace

Session::Session(DelegateOptions options) : m_Options(std::move(options)), m_Runtime(nullptr, IRuntime::Destroy)
{
    if (m_Options.IsLoggingEnabled())
        ConfigureLogging(true, true, m_Options.GetLoggingSeverity());
    m_Runtime = IRuntime::Create(m_Options.GetRuntimeOptions());
    // A model with no layers shows whether any backend is available.
    Try(ulna::internal::BuildModel("the delegate", {}, {}, [](auto&, auto) { return std::vector<ulna::ValueId>(); }));
}

IOptimizedNetworkPtr Session::Optimize(const ulna::Model& model, const OptimizerOptionsOpaque& options) const
{
    const auto enumerate = [](const std::vector<ulna::TensorSpec>& specs) {
        std::vector<LayerBindingId> ids(specs.size());
        std::iota(ids.begin(), ids.end(), 0);
        return ids;
    };
    const INetworkPtr network = internal::WrapModel(model, internal::FileFormat::TfLite, enumerate(model.GetInputs()),
                                                    enumerate(model.GetOutputs()));
    return armnn::Optimize(*network, m_Options.GetBackends(), m_Runtime->GetDeviceSpec(), options);
}

void Session::Try(const ulna::Model& model) const
{
    OptimizerOptionsOpaque options;
    options.SetReduceFp32ToFp16(m_Options.GetOptimizerOptions().GetReduceFp32ToFp16());
    options.AddModelOption(AskForThreads(1));
    for (const BackendOptions& group : m_Options.GetOptimizerOptions().GetModelOptions())
        options.AddModelOption(group);
    Optimize(model, options);
}

NetworkId Session::Load(const ulna::Model& model, unsigned threads)
{
    OptimizerOptionsOpaque options = m_Options.GetOptimizerOptions();
    if (!SetsThreads(m_Options.GetBackendOptions()))
        options.AddModelOption(AskForThreads(threads));
    IOptimizedNetworkPtr optimized = Optimize(model, options);
    if (const std::string& path = m_Options.GetSerializeToDot(); !path.empty())
    {
        std::ofstream file(path, m_HasDrawn.exchange(true) ? std::ios::app : std::ios::trunc);
        if (optimized->SerializeToDot(file) != Status::Success || !file.flush())
            ulna::Throw<RuntimeException>("cannot write the drawing {}", path);
    }
    NetworkId id = 0;
    std::string error;
    const INetworkProperties properties(MemorySource::Undefined, MemorySource::Undefined,
                                        m_Options.GetInternalProfilingState());
    if (m_Runtime->LoadNetwork(id, std::move(optimized), error, properties) != Status::Success)
        throw RuntimeException(error);
    if (const DelegateOptions::DebugCallback& callback = m_Options.GetDebugCallbackFunction())
        m_Runtime->RegisterDebugCallback(id, *callback);
    return id;
}

void Session::Log(LogSeverity severity, const std::string& text) const
{
    if (m_Options.IsLoggingEnabled())
        Logger::Get(severity).StartNewRecord() << text;
    else if (severity >= LogSeverity::Warning)
        std::cerr << ulna::Format("{}: {}\n", LevelToString(severity), text);
}

} // namespace armnnDelegate
