#include "commands/Commands.hpp"
#include "commands/Sampling.hpp"
#include "io/Files.hpp"
#include "io/Inputs.hpp"
#include "report/Results.hpp"
#include "report/Text.hpp"

#include <ulna/Backends.hpp>

#include <cstdlib>

namespace ulna::cli
{
namespace
{

/// VmHWM, or 0 where there is no /proc. getrusage will not do: its figure survives exec, so it may be the parent's.
std::uint64_t GetPeakRss()
{
    const std::string path = "/proc/self/status";
    const std::string status = Exists(path) ? ReadFile(path) : "";
    constexpr std::string_view key = "VmHWM:";
    const std::size_t at = status.find(key);
    return at == status.npos ? 0 : std::strtoull(status.c_str() + at + key.size(), nullptr, 10) * 1024;
}

Timing Measure(const Options& options)
{
    // The load time leaves out the reading or seeding of inputs, which is the tool's work and not the engine's.
    const Stopwatch opening;
    const Model model = LoadModel(options);
    Engine engine(model, options.engine);
    double loadMs = opening.GetMs();
    Warn(engine.GetWarnings());
    Inputs given(model, options);

    const Stopwatch compiling;
    const std::optional<std::vector<TensorInfo>> infos = given.Compile(engine);
    loadMs += compiling.GetMs();
    std::vector<ConstTensor> inputs = given.GetTensors();

    const Stopwatch firstRun;
    const RepeatedRun run(engine, options, std::move(inputs), infos);
    run();
    loadMs += firstRun.GetMs();

    run.WarmUp();
    const std::vector<float> samples = run.Sample();
    return {.medianMs = Quantile(samples, 0.5),
            .minMs = samples.front(),
            .p90Ms = Quantile(samples, 0.9),
            .loadMs = loadMs,
            .iterations = samples.size(),
            .peakRssBytes = GetPeakRss(),
            .isa = GetCpuLevel(),
            .threads = engine.GetNumThreads(),
            .compileStats = engine.GetCompileStats()};
}

} // namespace

void Bench(const Options& options)
{
    const Timing timing = Measure(options);
    if (options.json)
    {
        std::puts(ToJson(timing).c_str());
        return;
    }
    PrintLine("{}: {} on {}, {}", options.model, Count(timing.iterations, "run"), Count(timing.threads, "thread"),
              timing.isa);
    PrintTable({
        {"median", Format("{:.4f} ms", timing.medianMs)},
        {"fastest", Format("{:.4f} ms", timing.minMs)},
        {"90th percentile", Format("{:.4f} ms", timing.p90Ms)},
        {"file to first result", Format("{:.2f} ms", timing.loadMs)},
        {"compiles", DescribeCost(timing.compileStats.compiles, timing.compileStats.compileNs)},
        {"resizes", DescribeCost(timing.compileStats.resizes, timing.compileStats.resizeNs)},
        {"peak memory", DescribeBytes(timing.peakRssBytes)},
    });
}

} // namespace ulna::cli
