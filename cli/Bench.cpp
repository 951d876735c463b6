#include "Commands.hpp"
#include "Files.hpp"
#include "Inputs.hpp"
#include "Results.hpp"
#include "Text.hpp"

#include <ulna/Backends.hpp>

#include <algorithm>
#include <chrono>
#include <cstdlib>

namespace ulna::cli
{
namespace
{

class Stopwatch
{
public:
    double GetMs() const { return std::chrono::duration<double, std::milli>(Clock::now() - m_Start).count(); }

private:
    using Clock = std::chrono::steady_clock;
    Clock::time_point m_Start = Clock::now();
};

/// VmHWM, or 0 where there is no /proc. getrusage will not do: its figure survives exec, so it may be the parent's.
std::uint64_t GetPeakRss()
{
    const std::string path = "/proc/self/status";
    const std::string status = Exists(path) ? ReadFile(path) : "";
    constexpr std::string_view key = "VmHWM:";
    const std::size_t at = status.find(key);
    return at == status.npos ? 0 : std::strtoull(status.c_str() + at + key.size(), nullptr, 10) * 1024;
}

/// Interpolates between the two nearest samples.
double Quantile(const std::vector<float>& sorted, double share)
{
    const double position = share * static_cast<double>(sorted.size() - 1);
    const auto below = static_cast<std::size_t>(position);
    const double above = sorted[std::min(below + 1, sorted.size() - 1)];
    return sorted[below] + (above - sorted[below]) * (position - static_cast<double>(below));
}

/// The time of each call in milliseconds, shortest first. They are floats because they count towards the peak memory.
template <typename Action>
std::vector<float> Sample(const Options& options, const Action& action)
{
    constexpr int maxWarmUps = 10;
    constexpr double maxWarmUpMs = 100;
    const Stopwatch warmUp;
    for (int k = 0; k < maxWarmUps && warmUp.GetMs() < maxWarmUpMs; ++k)
        action();

    std::vector<float> samples;
    const Stopwatch total;
    do
    {
        const Stopwatch call;
        action();
        samples.push_back(static_cast<float>(call.GetMs()));
    } while (options.iterations > 0 ? samples.size() < options.iterations : total.GetMs() < options.seconds * 1000);
    std::ranges::sort(samples);
    return samples;
}

Timing Measure(const Options& options)
{
    // The load time leaves out the reading or seeding of inputs, which is the tool's work and not the engine's.
    const Stopwatch opening;
    const Model model = Model::Load(options.model);
    Engine engine(model, options.engine);
    double loadMs = opening.GetMs();
    Warn(engine.GetWarnings());
    Inputs given(model, options);

    const Stopwatch compiling;
    const std::optional<std::vector<TensorInfo>> infos = given.Compile(engine);
    loadMs += compiling.GetMs();
    const std::vector<ConstTensor> inputs = given.GetTensors();

    const Stopwatch firstRun;
    std::vector<OwnedTensor> buffers;
    if (infos)
        buffers = std::vector<OwnedTensor>(infos->begin(), infos->end());
    const std::vector<Tensor> outputs(buffers.begin(), buffers.end());
    const auto run = [&] {
        if (infos)
            engine.RunSignature(options.signature, inputs, outputs);
        else
            engine.RunSignature(options.signature, inputs);
    };
    run();
    loadMs += firstRun.GetMs();

    const std::vector<float> samples = Sample(options, run);
    return {.medianMs = Quantile(samples, 0.5),
            .minMs = samples.front(),
            .p90Ms = Quantile(samples, 0.9),
            .loadMs = loadMs,
            .iterations = samples.size(),
            .peakRssBytes = GetPeakRss(),
            .isa = GetCpuLevel(),
            .threads = engine.GetNumThreads()};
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
        {"peak memory", DescribeBytes(timing.peakRssBytes)},
    });
}

} // namespace ulna::cli
