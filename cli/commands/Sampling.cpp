#include "commands/Sampling.hpp"

#include <algorithm>

namespace ulna::cli
{

double Quantile(const std::vector<float>& sorted, double share)
{
    const double position = share * static_cast<double>(sorted.size() - 1);
    const auto below = static_cast<std::size_t>(position);
    const double above = sorted[std::min(below + 1, sorted.size() - 1)];
    return sorted[below] + (above - sorted[below]) * (position - static_cast<double>(below));
}

RepeatedRun::RepeatedRun(Engine& engine, const Options& options, std::vector<ConstTensor> inputs,
                         const std::optional<std::vector<TensorInfo>>& outputs)
    : m_Engine(engine), m_Options(options), m_Inputs(std::move(inputs))
{
    if (!outputs)
        return;
    m_Buffers = std::vector<OwnedTensor>(outputs->begin(), outputs->end());
    m_Outputs.emplace(m_Buffers.begin(), m_Buffers.end());
}

void RepeatedRun::operator()() const
{
    if (m_Outputs)
        m_Engine.RunSignature(m_Options.signature, m_Inputs, *m_Outputs);
    else
        m_Engine.RunSignature(m_Options.signature, m_Inputs);
    // A cache that kept growing would not fit the same inputs again.
    if (!m_Options.carry.empty())
        m_Engine.ResetState();
}

void RepeatedRun::WarmUp() const
{
    constexpr int maxRuns = 10;
    constexpr double maxMs = 100;
    const Stopwatch total;
    for (int k = 0; k < maxRuns && total.GetMs() < maxMs; ++k)
        (*this)();
}

std::vector<float> RepeatedRun::Sample(const std::function<void(const Stopwatch&, double)>& afterEach) const
{
    std::vector<float> samples;
    const Stopwatch total;
    do
    {
        const Stopwatch run;
        (*this)();
        const double ms = run.GetMs();
        samples.push_back(static_cast<float>(ms));
        if (afterEach)
            afterEach(run, ms);
    } while (m_Options.iterations > 0 ? samples.size() < m_Options.iterations
                                      : total.GetMs() < m_Options.seconds * 1000);
    std::ranges::sort(samples);
    return samples;
}

} // namespace ulna::cli
