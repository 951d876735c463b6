// The results of the commands, before they are formatted as text, JSON or a drawing.
#pragma once

#include "answers/Answer.hpp"

#include <ulna/Model.hpp>
#include <ulna/PlanReport.hpp>
#include <ulna/Profile.hpp>
#include <ulna/Verify.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ulna::cli
{

struct RunResult
{
    std::string file; ///< Empty unless it is one of a folder's.
    std::vector<TensorSpec> outputs;
    Answer answer;
};

struct Timing
{
    double medianMs = 0;
    double minMs = 0;
    double p90Ms = 0;
    double loadMs = 0;
    std::uint64_t iterations = 0;
    std::uint64_t peakRssBytes = 0;
    std::string isa;
    unsigned threads = 0;
    CompileStats compileStats; ///< Since the model was loaded.
};

struct Inspection
{
    std::vector<TensorSpec> inputs;
    std::vector<TensorSpec> outputs;
    std::vector<UnsupportedOperator> unsupported;
    std::vector<std::string> signatures;
    Metadata metadata;
    PlanReport plan; ///< Empty if any operator is unsupported.
    std::vector<PlanReport> laterStages;
    std::map<std::string, unsigned> assumedSizes; ///< The open sizes that the user did not give.
};

/// The profile of one workload. A loop calls it several times in a run, and the figures are sums over those calls.
struct LayerProfile
{
    WorkloadReport workload;
    double calls = 0;
    double medianMs = 0;
    double minMs = 0;
    double share = 0; ///< Its fraction of the time in all workloads.
    double multiplyAdds = 0;
    double bytes = 0;
    double computeMs = 0; ///< What its multiply-adds would take at the machine's best rate.
    double memoryMs = 0;  ///< What its bytes would take at the machine's best bandwidth.

    double GetLimitMs() const { return computeMs > memoryMs ? computeMs : memoryMs; }
    const char* GetBound() const { return computeMs > memoryMs ? "compute" : "memory"; }
    /// A clock may be too coarse to see a workload, so this gives 0 for one that took no time.
    double PerMs(double amount) const { return medianMs > 0 ? amount / medianMs : 0; }
};

/// One call of a workload or, with no layer, one whole run.
struct TraceEvent
{
    std::optional<std::size_t> layer;
    std::int64_t startNs = 0;
    std::int64_t durationNs = 0;
};

struct ModelProfile
{
    std::vector<LayerProfile> layers; ///< In the order in which they first ran.
    std::vector<TraceEvent> trace;    ///< Each run comes before its calls.
    PlanReport plan;                  ///< Filled in only for the HTML page.
    double medianMs = 0;
    double minMs = 0;
    double multiplyAddRate = 0;
    std::map<std::uint64_t, double> readRates; ///< Bytes a second, by the size of the buffer.
    std::uint64_t iterations = 0;
    std::string isa;
    unsigned threads = 0;
    CompileStats compileStats; ///< Since the model was loaded.
};

struct LayerCheck
{
    WorkloadReport workload;
    Verdict verdict;
};

struct Verification
{
    std::vector<LayerCheck> layers;  ///< In the order in which they first ran.
    std::optional<LayerCheck> first; ///< The fault that happened first.
};

inline bool IsView(const PlanReport::Layer& layer) { return layer.kernel == "view"; }

/// ASCII text, in which bytes that are not UTF-8 have become U+FFFD.
std::string ToJson(const RunResult& result);
std::string ToJson(const std::vector<RunResult>& results);
std::string ToJson(const Timing& timing);
std::string ToJson(const Inspection& inspection);
std::string ToJson(const ModelProfile& profile);
std::string ToJson(const Verification& verification);
/// Chrome's trace events, which Perfetto reads.
std::string ToTrace(const ModelProfile& profile);

/// What the page's script draws, with names escaped as on a terminal. It has no '<', so it can stand inside HTML.
std::string ToPageData(const std::string& model, const ModelProfile& profile);
/// The page, with a comment where its data belongs. The build makes it from the folder `page`.
extern const std::string_view PageTemplate;

/// A graph in Graphviz's language.
std::string ToDot(const Inspection& inspection);

} // namespace ulna::cli
