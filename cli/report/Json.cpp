// The results of the commands, as JSON.
#include "report/Results.hpp"
#include "report/Text.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace ulna::cli
{
namespace
{

using Json = nlohmann::ordered_json;

std::string Dump(const Json& json, int indent = 2)
{
    return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

template <typename Item, typename Convert>
Json ListOf(const std::vector<Item>& items, const Convert& convert)
{
    Json list = Json::array();
    for (const Item& item : items)
        list.push_back(convert(item));
    return list;
}

Json FromTextIfAny(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json FromInfo(const TensorInfo& info)
{
    return {{"type", GetStorageName(info.GetDataType())},
            {"shape", std::vector<unsigned>(info.GetShape().begin(), info.GetShape().end())}};
}

Json FromSpec(const TensorSpec& spec)
{
    const TensorInfo& info = spec.info;
    Json json = {{"name", spec.name}};
    json.update(FromInfo(info));
    if (!spec.hasRank)
        json["shape"] = nullptr;
    if (!spec.dimensionNames.empty())
        json["dimension_names"] = spec.dimensionNames;
    if (!spec.signatureName.empty())
        json["signature_name"] = spec.signatureName;
    if (!spec.signatureAliases.empty())
        json["signature_aliases"] = spec.signatureAliases;
    if (info.IsQuantized())
    {
        json["scale"] = info.HasMultipleQuantizationScales() ? Json(info.GetQuantizationScales())
                                                             : Json(info.GetQuantizationScale());
        json["zero_point"] = info.GetQuantizationOffset();
    }
    return json;
}

Json FromClass(const ScoredClass& scored, const char* scoreKey = "score")
{
    return {{"class", scored.index}, {"label", FromTextIfAny(scored.label)}, {scoreKey, scored.score}};
}

Json FromDetection(const Detection& detection)
{
    Json json = FromClass(detection.scored);
    for (const double side : detection.box)
        json["box"].push_back(std::round(side * 100) / 100);
    return json;
}

Json FromRunResult(const RunResult& result)
{
    const Answer& answer = result.answer;
    Json json = Json::object();
    if (!result.file.empty())
        json["file"] = result.file;
    if (answer.scene)
        json.update(Json{{"width", answer.scene->width}, {"height", answer.scene->height}});
    for (const Ranking& ranking : answer.rankings)
    {
        for (const ScoredClass& scored : ranking.best)
        {
            json["classes"].push_back(FromClass(scored));
            json["classes"].back().update(Json{{"output", ranking.output}, {"item", ranking.item}});
        }
    }
    if (answer.detections)
        json["detections"] = ListOf(*answer.detections, FromDetection);
    else if (answer.mask)
        json["segments"] =
            ListOf(answer.segments, [](const ScoredClass& segment) { return FromClass(segment, "share"); });
    json["outputs"] = ListOf(result.outputs, FromSpec);
    return json;
}

/// Leaves out what the file does not say.
Json WithoutEmpty(const Json& all)
{
    Json kept = Json::object();
    for (const auto& [key, value] : all.items())
    {
        if (!value.empty() && value != "")
            kept[key] = value;
    }
    return kept;
}

Json FromTensorMetadata(const TensorMetadata& tensor)
{
    const BoxFormat& box = tensor.boxFormat;
    const Json boxFormat = {{"kind", ToString(box.kind)}, {"order", box.order}, {"in_pixels", box.isInPixels}};
    return WithoutEmpty({{"name", tensor.name},
                         {"description", tensor.description},
                         {"role", tensor.role == TensorRole::Unknown ? "" : ToString(tensor.role)},
                         {"mean", tensor.mean},
                         {"std", tensor.deviation},
                         {"score_threshold", tensor.scoreThreshold ? Json(*tensor.scoreThreshold) : Json()},
                         {"box_format", tensor.role == TensorRole::Boxes ? boxFormat : Json()},
                         {"label_file", tensor.labelFile},
                         {"labels", tensor.labels}});
}

Json FromMetadata(const Metadata& metadata)
{
    Json json = WithoutEmpty({{"name", metadata.name},
                              {"description", metadata.description},
                              {"graph_description", metadata.graphDescription},
                              {"version", metadata.version},
                              {"author", metadata.author},
                              {"license", metadata.license},
                              {"producer", metadata.producer},
                              {"domain", metadata.domain},
                              {"files", metadata.files}});
    // An ordered object searches its keys in turn, so a long list is handed over whole.
    if (!metadata.properties.empty())
        json["properties"] = Json::object_t(metadata.properties.begin(), metadata.properties.end());
    json["inputs"] = ListOf(metadata.inputs, FromTensorMetadata);
    json["outputs"] = ListOf(metadata.outputs, FromTensorMetadata);
    return json;
}

Json FromLayer(const PlanReport::Layer& layer)
{
    Json json = {{"name", layer.name},
                 {"type", layer.type},
                 {"backend", layer.backend},
                 {"kernel", layer.kernel},
                 {"origins", layer.origins}};
    if (!layer.reason.empty())
        json["reason"] = layer.reason;
    return json;
}

Json FromCopy(const PlanReport::Copy& copy)
{
    return {{"tensor", copy.value}, {"bytes", copy.bytes}, {"reason", copy.reason}};
}

Json FromGuard(const PlanReport::Guard& guard)
{
    return {{"condition", guard.condition},
            {"layer", FromTextIfAny(guard.layer)},
            {"layer_type", FromTextIfAny(guard.layerType)}};
}

Json WithSymbols(Json json, const PlanReport::Value& value)
{
    if (!value.symbolicShape.empty())
        json["symbolic_shape"] = value.symbolicShape;
    return json;
}

Json FromValues(const PlanReport& plan, const std::vector<std::size_t>& indices)
{
    return ListOf(indices, [&](std::size_t index) {
        Json json = {{"name", plan.values[index].name}};
        json.update(FromInfo(plan.values[index].info));
        return WithSymbols(std::move(json), plan.values[index]);
    });
}

/// `indices` has each spec's value in the plan, or is empty.
Json FromSpecs(const std::vector<TensorSpec>& specs, const PlanReport& plan, const std::vector<std::size_t>& indices)
{
    Json list = ListOf(specs, FromSpec);
    for (std::size_t k = 0; k < indices.size(); ++k)
        list[k] = WithSymbols(list[k], plan.values[indices[k]]);
    return list;
}

Json FromStage(const PlanReport& plan)
{
    const auto withOutputs = [&](const PlanReport::Layer& layer) {
        Json json = FromLayer(layer);
        json["outputs"] = FromValues(plan, layer.outputs);
        return json;
    };
    return {
        {"layers", ListOf(plan.layers, withOutputs)},
        {"guards", ListOf(plan.guards, FromGuard)},
        {"copies", ListOf(plan.copies, FromCopy)},
        {"weight_bytes", plan.weightBytes},
        {"arena_bytes", plan.arenaBytes},
        {"peak_live_bytes", plan.peakLiveBytes},
        {"state_bytes", plan.stateBytes},
        {"cut", FromTextIfAny(plan.cut)},
    };
}

Json FromLaterStage(const PlanReport& plan)
{
    Json json = {{"assumption", plan.assumption}, {"outputs", FromValues(plan, plan.outputs)}};
    json.update(FromStage(plan));
    return json;
}

Json FromCompileStats(const CompileStats& stats)
{
    return {{"compiles", stats.compiles},
            {"compile_ms", static_cast<double>(stats.compileNs) / 1e6},
            {"resizes", stats.resizes},
            {"resize_ms", static_cast<double>(stats.resizeNs) / 1e6}};
}

Json FromWorkload(const WorkloadReport& workload)
{
    return {{"guid", workload.guid},
            {"name", workload.name},
            {"type", workload.type},
            {"backend", workload.backend},
            {"kernel", workload.kernel},
            {"origins", workload.origins},
            {"inputs", ListOf(workload.inputs, FromInfo)},
            {"outputs", ListOf(workload.outputs, FromInfo)}};
}

Json FromLayerProfile(const LayerProfile& layer)
{
    Json json = FromWorkload(layer.workload);
    json.update(Json{{"calls", layer.calls},
                     {"median_ms", layer.medianMs},
                     {"min_ms", layer.minMs},
                     {"share", layer.share},
                     {"multiply_adds", layer.multiplyAdds},
                     {"multiply_adds_per_second", layer.PerMs(layer.multiplyAdds) * 1000},
                     {"bytes", layer.bytes},
                     {"bytes_per_second", layer.PerMs(layer.bytes) * 1000},
                     {"bound", layer.GetBound()},
                     {"limit_ms", layer.GetLimitMs()},
                     {"efficiency", layer.PerMs(layer.GetLimitMs())}});
    return json;
}

Json FromProfile(const ModelProfile& profile)
{
    Json json = {
        {"median_ms", profile.medianMs},    {"min_ms", profile.minMs},
        {"iterations", profile.iterations}, {"isa", profile.isa},
        {"threads", profile.threads},       {"peak_multiply_adds_per_second", profile.multiplyAddRate},
    };
    json.update(FromCompileStats(profile.compileStats));
    json["layers"] = ListOf(profile.layers, FromLayerProfile);
    return json;
}

Json FromBlock(const PlanReport::Block& block)
{
    return {{"name", block.name},        {"space", block.memorySpace}, {"offset", block.offset},
            {"bytes", block.bytes},      {"first", block.firstLayer},  {"last", block.lastLayer},
            {"scratch", block.isScratch}};
}

/// The traced run whose time is nearest to the median. Each call is [layer, start, duration], in nanoseconds.
Json FromTypicalRun(const ModelProfile& profile)
{
    const auto distance = [&](const TraceEvent& event) {
        return event.layer ? HUGE_VAL : std::abs(static_cast<double>(event.durationNs) / 1e6 - profile.medianMs);
    };
    const auto run = std::ranges::min_element(profile.trace, {}, distance);
    Json calls = Json::array();
    for (auto call = run + 1; call != profile.trace.end() && call->layer; ++call)
        calls.push_back({*call->layer, call->startNs - run->startNs, call->durationNs});
    return {{"ns", run->durationNs}, {"calls", std::move(calls)}};
}

void EscapeStrings(Json& json)
{
    if (json.is_string())
        json = Escape(json.get_ref<const std::string&>());
    else if (json.is_structured())
        std::for_each(json.begin(), json.end(), EscapeStrings);
}

/// JSON has no NaN or infinity, so those become strings.
Json FromNumber(double x) { return std::isfinite(x) ? Json(x) : Json(std::isnan(x) ? "nan" : x > 0 ? "inf" : "-inf"); }

const char* NameOf(Verdict::Finding finding)
{
    switch (finding)
    {
        case Verdict::Finding::Agrees: return "agrees";
        case Verdict::Finding::Differs: return "differs";
        case Verdict::Finding::MakesNaN: return "makes_nan";
        case Verdict::Finding::InputChanged: return "input_changed";
        case Verdict::Finding::RewriteDiffers: return "rewrite_differs";
    }
    return "";
}

Json FromLayerCheck(const LayerCheck& check)
{
    const Verdict& verdict = check.verdict;
    Json json = FromWorkload(check.workload);
    json["finding"] = NameOf(verdict.finding);
    json["layer"] = verdict.layer;
    json["rule"] = FromTextIfAny(verdict.rule);
    json["tensor"] = verdict.tensor;
    json["element"] = verdict.element;
    json["found"] = FromNumber(verdict.found);
    json["expected"] = FromNumber(verdict.expected);
    json["tolerance"] = FromNumber(verdict.tolerance);
    json["share"] = FromNumber(verdict.share);
    json["elements"] = verdict.elements;
    json["elements_at_fault"] = verdict.elementsAtFault;
    return json;
}

} // namespace

std::string ToJson(const RunResult& result) { return Dump(FromRunResult(result)); }

std::string ToJson(const std::vector<RunResult>& results) { return Dump(ListOf(results, FromRunResult)); }

std::string ToJson(const Timing& timing)
{
    Json json = {
        {"median_ms", timing.medianMs},
        {"min_ms", timing.minMs},
        {"p90_ms", timing.p90Ms},
        {"load_ms", timing.loadMs},
        {"iterations", timing.iterations},
        {"peak_rss_bytes", timing.peakRssBytes},
        {"isa", timing.isa},
        {"threads", timing.threads},
    };
    json.update(FromCompileStats(timing.compileStats));
    return Dump(json);
}

std::string ToJson(const Inspection& inspection)
{
    const PlanReport& plan = inspection.plan;
    Json json = {
        {"inputs", FromSpecs(inspection.inputs, plan, plan.inputs)},
        {"outputs", FromSpecs(inspection.outputs, plan, plan.outputs)},
        {"assumed_sizes", inspection.assumedSizes},
        {"signatures", inspection.signatures},
        {"metadata", FromMetadata(inspection.metadata)},
        {"unsupported",
         ListOf(inspection.unsupported, [](const UnsupportedOperator& missing) { return missing.name; })},
    };
    json.update(FromStage(plan));
    json["later_stages"] = ListOf(inspection.laterStages, FromLaterStage);
    return Dump(json);
}

std::string ToJson(const ModelProfile& profile) { return Dump(FromProfile(profile)); }

std::string ToPageData(const std::string& model, const ModelProfile& profile)
{
    const PlanReport& plan = profile.plan;
    Json json = FromProfile(profile);
    json.update(Json{{"model", model},
                     {"run", FromTypicalRun(profile)},
                     {"read_rates", profile.readRates},
                     {"steps", ListOf(plan.layers, FromLayer)},
                     {"blocks", ListOf(plan.blocks, FromBlock)},
                     {"weight_bytes", plan.weightBytes},
                     {"arena_bytes", plan.arenaBytes},
                     {"peak_live_bytes", plan.peakLiveBytes},
                     {"cut", plan.cut}});
    EscapeStrings(json);
    std::string text;
    for (const char c : Dump(json, -1))
        text += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);
    return text;
}

std::string ToJson(const Verification& verification)
{
    return Dump({
        {"passed", !verification.first},
        {"first", verification.first ? FromLayerCheck(*verification.first) : Json()},
        {"layers", ListOf(verification.layers, FromLayerCheck)},
    });
}

std::string ToTrace(const ModelProfile& profile)
{
    const auto fromEvent = [&](const TraceEvent& event) {
        const WorkloadReport* workload = event.layer ? &profile.layers[*event.layer].workload : nullptr;
        return Json{{"name", workload ? workload->name : "run"},
                    {"cat", workload ? workload->type : "run"},
                    {"ph", "X"},
                    {"ts", static_cast<double>(event.startNs - profile.trace.front().startNs) / 1000},
                    {"dur", static_cast<double>(event.durationNs) / 1000},
                    {"pid", 1},
                    {"tid", 1},
                    {"args", workload ? FromWorkload(*workload) : Json::object()}};
    };
    return Dump({{"displayTimeUnit", "ns"}, {"traceEvents", ListOf(profile.trace, fromEvent)}}, -1);
}

} // namespace ulna::cli
