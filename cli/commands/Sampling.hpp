// Running a model again and again, for the commands that time it.
#pragma once

#include "Options.hpp"

#include <chrono>
#include <functional>
#include <optional>
#include <vector>

namespace ulna::cli
{

class Stopwatch
{
public:
    double GetMs() const { return std::chrono::duration<double, std::milli>(Clock::now() - m_Start).count(); }
    /// In the unit and on the clock that ProfileEvent uses.
    std::int64_t GetStartNs() const { return std::chrono::nanoseconds(m_Start.time_since_epoch()).count(); }

private:
    using Clock = std::chrono::steady_clock;
    Clock::time_point m_Start = Clock::now();
};

/// Interpolates between the two nearest samples.
double Quantile(const std::vector<float>& sorted, double share);

/// A run on the same inputs each time, into buffers that are made once if the outputs are known beforehand.
class RepeatedRun
{
public:
    RepeatedRun(Engine& engine, const Options& options, std::vector<ConstTensor> inputs,
                const std::optional<std::vector<TensorInfo>>& outputs);

    void operator()() const;
    void WarmUp() const;
    /// Runs as often or as long as the options say, and gives the times in milliseconds, shortest first. They are
    /// floats because they count towards the peak memory.
    std::vector<float> Sample(const std::function<void(const Stopwatch& run, double ms)>& afterEach = {}) const;

private:
    Engine& m_Engine;
    const Options& m_Options;
    std::vector<ConstTensor> m_Inputs;
    std::vector<OwnedTensor> m_Buffers;
    std::optional<std::vector<Tensor>> m_Outputs;
};

} // namespace ulna::cli
