// Where the time of a run goes, and how fast this machine could be.
#pragma once

#include <ulna/Export.hpp>
#include <ulna/TensorInfo.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace ulna
{

/// What stays the same from one execution of a workload to the next.
struct WorkloadReport
{
    LayerGuid guid = 0; ///< A layer has another in each plan, and in each stage of a loop, that it is part of.
    std::string name;
    std::string type; ///< This and the next three are as in PlanReport::Layer.
    std::string backend;
    std::string kernel;
    std::vector<std::string> origins;
    std::string originType;         ///< The first origin's, as its format spells it.
    std::vector<TensorInfo> inputs; ///< IsConstant() tells the weights.
    std::vector<TensorInfo> outputs;

    /// Those of the plain algorithm, in all the products of a fused group. A kernel may get by with fewer.
    std::uint64_t multiplyAdds = 0;
    /// The least that it must read and write: each input that is not constant and each output, once.
    std::uint64_t tensorBytes = 0;
    std::uint64_t weightBytes = 0; ///< The constants that it reads, before any backend packs them.
};

/// One execution of one workload. The report is valid only during the callback.
struct ProfileEvent
{
    const WorkloadReport& workload;
    std::int64_t startNs; ///< On std::chrono::steady_clock.
    std::int64_t durationNs;
};

/// The most float32 multiply-adds a second that so many threads do, at the level of GetCpuLevel(). This and the next
/// take some tens of milliseconds, and `threads` is as in EngineOptions.
ULNA_API double MeasureMultiplyAddRate(unsigned threads);
/// The most bytes a second that they read from a buffer of that size, which decides the cache that holds it.
ULNA_API double MeasureReadRate(unsigned threads, std::uint64_t bufferBytes);

} // namespace ulna
