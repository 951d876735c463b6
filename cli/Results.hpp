// What `bench` and `inspect` find out, before it is put into words, JSON or a drawing.
#pragma once

#include <ulna/Model.hpp>
#include <ulna/PlanReport.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace ulna::cli
{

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
};

struct Inspection
{
    std::vector<TensorSpec> inputs;
    std::vector<TensorSpec> outputs;
    std::vector<UnsupportedOperator> unsupported;
    std::vector<std::string> signatures;
    PlanReport plan; ///< Empty if any operator is unsupported.
};

inline bool IsView(const PlanReport::Layer& layer) { return layer.kernel == "view"; }

/// ASCII text, in which bytes that are not UTF-8 have become U+FFFD.
std::string ToJson(const Timing& timing);
std::string ToJson(const Inspection& inspection);

/// A graph in Graphviz's language.
std::string ToDot(const Inspection& inspection);

} // namespace ulna::cli
