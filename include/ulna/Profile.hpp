// Profiling: where the time of a run goes, and this machine's peak rates for comparison.
//
//     engine.SetProfileCallback([](const ulna::ProfileEvent& event) {
//         std::cout << event.workload.name << ": " << event.durationNs << " ns\n";
//     });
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
    LayerGuid guid = 0; ///< A layer has a different guid in each plan, and in each stage of a loop.
    std::string name;
    std::string type; ///< This and the next three are as in PlanReport::Layer.
    std::string backend;
    std::string kernel;
    std::vector<std::string> origins;
    std::string originType;         ///< The operator type of the first origin, as named in the model's format.
    std::vector<TensorInfo> inputs; ///< IsConstant() tells the weights.
    std::vector<TensorInfo> outputs;

    /// The multiply-adds of the direct algorithm, summed over a fused group. A kernel such as Winograd's may do fewer.
    std::uint64_t multiplyAdds = 0;
    /// The minimum memory traffic for tensors: each non-constant input and each output, counted once.
    std::uint64_t tensorBytes = 0;
    std::uint64_t weightBytes = 0; ///< The constants that it reads, without any padding that a backend gives them.
};

/// One execution of one workload. The report is valid only during the callback.
struct ProfileEvent
{
    const WorkloadReport& workload;
    std::int64_t startNs; ///< On std::chrono::steady_clock.
    std::int64_t durationNs;
};

/// What an engine has spent on adapting to its inputs' sizes, since it was created.
struct CompileStats
{
    /// How many plans it has made. A model with graph breaks has at least one for each stage.
    std::uint64_t compiles = 0;
    std::int64_t compileNs = 0; ///< Without packing weights, which a plan's first run does.
    std::uint64_t resizes = 0;  ///< How often it has given a plan new sizes instead.
    std::int64_t resizeNs = 0;
};

/// Measures the peak float32 multiply-adds per second of that many threads, at the level of GetCpuLevel(). `threads` is
/// as in EngineOptions. This and MeasureReadRate() each take some tens of milliseconds.
ULNA_API double MeasureMultiplyAddRate(unsigned threads);
/// Measures the peak bytes per second that those threads read from a buffer. The buffer's size decides which cache
/// level is measured.
ULNA_API double MeasureReadRate(unsigned threads, std::uint64_t bufferBytes);

} // namespace ulna
