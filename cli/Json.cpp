// The only file that compiles nlohmann-json.
#include "Results.hpp"

#include <nlohmann/json.hpp>

namespace ulna::cli
{
namespace
{

using Json = nlohmann::ordered_json;

std::string Dump(const Json& json) { return json.dump(2, ' ', true, Json::error_handler_t::replace); }

template <typename Item, typename Convert>
Json ListOf(const std::vector<Item>& items, const Convert& convert)
{
    Json list = Json::array();
    for (const Item& item : items)
        list.push_back(convert(item));
    return list;
}

Json FromSpec(const TensorSpec& spec)
{
    const TensorInfo& info = spec.info;
    Json json = {{"name", spec.name},
                 {"type", GetStorageName(info.GetDataType())},
                 {"shape", std::vector<unsigned>(info.GetShape().begin(), info.GetShape().end())}};
    if (!spec.signatureName.empty())
        json["signature_name"] = spec.signatureName;
    if (info.IsQuantized())
    {
        json["scale"] = info.HasMultipleQuantizationScales() ? Json(info.GetQuantizationScales())
                                                             : Json(info.GetQuantizationScale());
        json["zero_point"] = info.GetQuantizationOffset();
    }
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

} // namespace

std::string ToJson(const Timing& timing)
{
    return Dump({
        {"median_ms", timing.medianMs},
        {"min_ms", timing.minMs},
        {"p90_ms", timing.p90Ms},
        {"load_ms", timing.loadMs},
        {"iterations", timing.iterations},
        {"peak_rss_bytes", timing.peakRssBytes},
        {"isa", timing.isa},
        {"threads", timing.threads},
    });
}

std::string ToJson(const Inspection& inspection)
{
    const PlanReport& plan = inspection.plan;
    return Dump({
        {"inputs", ListOf(inspection.inputs, FromSpec)},
        {"outputs", ListOf(inspection.outputs, FromSpec)},
        {"layers", ListOf(plan.layers, FromLayer)},
        {"copies", ListOf(plan.copies, FromCopy)},
        {"unsupported",
         ListOf(inspection.unsupported, [](const UnsupportedOperator& missing) { return missing.name; })},
        {"weight_bytes", plan.weightBytes},
        {"arena_bytes", plan.arenaBytes},
        {"peak_live_bytes", plan.peakLiveBytes},
        {"state_bytes", plan.stateBytes},
        {"signatures", inspection.signatures},
        {"cut", plan.cut.empty() ? Json() : Json(plan.cut)},
    });
}

} // namespace ulna::cli
