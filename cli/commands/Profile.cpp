#include "commands/Commands.hpp"
#include "commands/Sampling.hpp"
#include "io/Files.hpp"
#include "io/Inputs.hpp"
#include "report/Results.hpp"
#include "report/Text.hpp"

#include <ulna/Backends.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <unordered_map>
#include <utility>

namespace ulna::cli
{
namespace
{

/// Gathers the events of many runs, by workload.
class Recorder
{
public:
    /// It is called within a run, so it does as little as it can.
    void Record(const ProfileEvent& event)
    {
        const auto [entry, isNew] = m_Indices.try_emplace(event.workload.guid, m_Layers.size());
        if (isNew)
            m_Layers.push_back({event.workload});
        m_Calls.push_back({entry->second, event.startNs, event.durationNs});
    }

    void EndRun(const Stopwatch& run, double ms)
    {
        constexpr std::uint64_t maxTracedRuns = 10;
        if (++m_Runs <= maxTracedRuns)
        {
            m_Trace.push_back({std::nullopt, run.GetStartNs(), std::llround(ms * 1e6)});
            m_Trace.insert(m_Trace.end(), m_Calls.begin(), m_Calls.end());
        }
        for (const TraceEvent& call : m_Calls)
        {
            Samples& layer = m_Layers[call.layer.value()];
            if (std::exchange(layer.lastRun, m_Runs) != m_Runs)
                layer.ms.push_back(0);
            layer.ms.back() += static_cast<float>(call.durationNs) / 1e6F;
            ++layer.calls;
        }
        m_Calls.clear();
    }

    /// Fills in the trace and the layers, except for each layer's compute and memory limits.
    void Summarise(ModelProfile& profile) &&
    {
        double total = 0;
        for (Samples& samples : m_Layers)
        {
            std::ranges::sort(samples.ms);
            const auto runs = static_cast<double>(samples.ms.size());
            LayerProfile& layer = profile.layers.emplace_back();
            layer.workload = std::move(samples.workload);
            layer.calls = static_cast<double>(samples.calls) / runs;
            layer.medianMs = Quantile(samples.ms, 0.5);
            layer.minMs = samples.ms.front();
            layer.multiplyAdds = layer.calls * static_cast<double>(layer.workload.multiplyAdds);
            layer.bytes = layer.calls * static_cast<double>(layer.workload.tensorBytes + layer.workload.weightBytes);
            // A branch that depends on the state takes part in only some of the runs.
            layer.share = layer.medianMs * runs;
            total += layer.share;
        }
        for (LayerProfile& layer : profile.layers)
            layer.share = total > 0 ? layer.share / total : 0;
        profile.trace = std::move(m_Trace);
    }

private:
    struct Samples
    {
        WorkloadReport workload;
        std::vector<float> ms = {}; ///< For each run that it took part in.
        std::uint64_t calls = 0;
        std::uint64_t lastRun = 0;
    };

    std::unordered_map<LayerGuid, std::size_t> m_Indices;
    std::vector<Samples> m_Layers;
    std::vector<TraceEvent> m_Calls; ///< Those of the current run.
    std::vector<TraceEvent> m_Trace;
    std::uint64_t m_Runs = 0;
};

/// A layer's activations were written just before it, so they are read from the smallest cache that fits them. Its
/// weights were last read a whole run ago, so they come from the smallest cache that fits all the model's weights.
void SetLimits(ModelProfile& profile)
{
    std::map<std::uint64_t, double>& readRates = profile.readRates;
    const auto readMs = [&](std::uint64_t bytes, std::uint64_t among) {
        constexpr std::uint64_t withinAnyCache = 16 << 10;
        constexpr std::uint64_t beyondAnyCache = 256 << 20;
        const std::uint64_t size = std::bit_floor(std::clamp(among, withinAnyCache, beyondAnyCache));
        if (!readRates.contains(size))
            readRates[size] = MeasureReadRate(profile.threads, size);
        return static_cast<double>(bytes) / readRates[size] * 1000;
    };
    std::uint64_t allWeights = 0;
    for (const LayerProfile& layer : profile.layers)
        allWeights += layer.workload.weightBytes;
    profile.multiplyAddRate = MeasureMultiplyAddRate(profile.threads);
    for (LayerProfile& layer : profile.layers)
    {
        const WorkloadReport& workload = layer.workload;
        layer.computeMs = layer.multiplyAdds / profile.multiplyAddRate * 1000;
        layer.memoryMs =
            layer.calls * readMs(workload.tensorBytes, workload.tensorBytes) + readMs(workload.weightBytes, allWeights);
    }
}

/// Destroys its engine before it returns, since the engine's threads would disturb the measurement of the limits.
ModelProfile TimeLayers(const Options& options)
{
    const Model model = LoadModel(options);
    Recorder recorder;
    Engine engine(model, options.engine);
    Warn(engine.GetWarnings());
    Inputs given(model, options);
    const std::optional<std::vector<TensorInfo>> outputs = given.Compile(engine);
    const RepeatedRun run(engine, options, given.GetTensors(), outputs);

    // The first profiled run also builds the descriptions of the workloads, so it is not timed.
    engine.SetProfileCallback([](const ProfileEvent& /*event*/) {});
    run();
    run.WarmUp();
    engine.SetProfileCallback([&](const ProfileEvent& event) { recorder.Record(event); });
    const std::vector<float> samples = run.Sample([&](const Stopwatch& one, double ms) { recorder.EndRun(one, ms); });

    ModelProfile profile;
    profile.medianMs = Quantile(samples, 0.5);
    profile.minMs = samples.front();
    profile.iterations = samples.size();
    profile.isa = GetCpuLevel();
    profile.threads = engine.GetNumThreads();
    profile.compileStats = engine.GetCompileStats();
    std::move(recorder).Summarise(profile);
    if (!options.html.empty())
        profile.plan = engine.Inspect(given.GetInfos(), options.signature);
    return profile;
}

std::string DescribeShapes(const WorkloadReport& workload)
{
    const auto list = [](const std::vector<TensorInfo>& infos) {
        std::vector<std::string> shapes;
        for (const TensorInfo& info : infos)
        {
            if (!info.IsConstant())
                shapes.push_back(ToString(info.GetShape()));
        }
        return Join(shapes, " ");
    };
    return Format("{} -> {}", list(workload.inputs), list(workload.outputs));
}

void PrintWords(const std::string& model, const ModelProfile& profile)
{
    std::vector<std::vector<std::string>> rows = {{"#", "       ms", " share", " GMAC/s", "moves", "   GB/s",
                                                   "of limit", "type", "kernel", "shape", "stands for"}};
    double layersMs = 0;
    double limitMs = 0;
    for (const LayerProfile& layer : profile.layers)
    {
        const WorkloadReport& workload = layer.workload;
        const std::string type = AbridgeType(workload.type);
        layersMs += layer.medianMs;
        limitMs += layer.GetLimitMs();
        rows.push_back(
            {std::to_string(rows.size() - 1), Format("{:9.4f}", layer.medianMs), Format("{:5.1f}%", layer.share * 100),
             layer.multiplyAdds > 0 ? Format("{:7.1f}", layer.PerMs(layer.multiplyAdds) / 1e6) : "",
             DescribeBytes(static_cast<std::uint64_t>(layer.bytes)), Format("{:7.1f}", layer.PerMs(layer.bytes) / 1e6),
             Format("{:3.0f}% {}", layer.PerMs(layer.GetLimitMs()) * 100, layer.GetBound()),
             layer.calls > 1 ? Format("{} x{:g}", type, layer.calls) : type,
             Format("{} {}", workload.backend, AbridgeKernel(workload.kernel)), DescribeShapes(workload),
             JoinFew(workload.origins, 4)});
    }
    PrintLine("{}: {} on {}, {}, which can do {:.1f} G multiply-adds a second", model, Count(profile.iterations, "run"),
              Count(profile.threads, "thread"), profile.isa, profile.multiplyAddRate / 1e9);
    PrintTable(std::move(rows));
    PrintLine("A run takes {:.4f} ms and its layers {:.4f} ms. At their limits they would take {:.4f} ms.",
              profile.medianMs, layersMs, limitMs);
    const CompileStats& stats = profile.compileStats;
    PrintLine("Compiles since loading: {}. Resizes: {}.", DescribeCost(stats.compiles, stats.compileNs),
              DescribeCost(stats.resizes, stats.resizeNs));
}

void AddPage(PendingFiles& files, const Options& options, const ModelProfile& profile)
{
    constexpr std::string_view slot = "<!-- data -->";
    const std::size_t at = PageTemplate.find(slot);
    files.Add(options.html,
              {PageTemplate.substr(0, at), ToPageData(options.model, profile), PageTemplate.substr(at + slot.size())});
}

} // namespace

void Profile(const Options& options)
{
    ModelProfile profile = TimeLayers(options);
    SetLimits(profile);
    PendingFiles files;
    if (!options.trace.empty())
        files.Add(options.trace, {ToTrace(profile)});
    if (!options.html.empty())
        AddPage(files, options, profile);
    files.Commit();
    if (options.json)
        std::puts(ToJson(profile).c_str());
    else
        PrintWords(options.model, profile);
}

} // namespace ulna::cli
