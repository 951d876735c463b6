#include "commands/Commands.hpp"
#include "io/Files.hpp"
#include "io/Inputs.hpp"
#include "report/Results.hpp"
#include "report/Text.hpp"

#include <algorithm>
#include <map>

namespace ulna::cli
{
namespace
{

using Rows = std::vector<std::vector<std::string>>;

void SetInfos(std::vector<TensorSpec>& specs, const std::vector<TensorInfo>& infos)
{
    for (std::size_t k = 0; k < infos.size(); ++k)
    {
        // The names of open sizes are kept, unless the file's shape was wrong.
        if (!specs[k].Declares(infos[k].GetShape()))
            specs[k].dimensionNames.clear();
        specs[k].info = infos[k];
        specs[k].hasRank = true;
    }
}

Inspection Examine(const Options& options)
{
    const Model model = LoadModel(options);
    Inputs inputs(model, options);
    Inspection inspection;
    inspection.inputs = model.GetInputs(options.signature);
    inspection.outputs = model.GetOutputs(options.signature);
    inspection.unsupported = model.GetUnsupportedOperators();
    inspection.signatures = model.GetSignatures();
    inspection.metadata = inputs.GetMetadata();
    if (!inspection.unsupported.empty())
        return inspection;
    Engine engine(model, options.engine);
    Warn(engine.GetWarnings());
    inspection.plan = inputs.Inspect(engine);
    inspection.assumedSizes = inputs.GetAssumedSizes();
    inspection.laterStages = engine.InspectLaterStages(inputs.GetInfos(), options.signature);
    SetInfos(inspection.inputs, inputs.GetInfos());
    std::vector<TensorInfo> outputs;
    for (const std::size_t value : inspection.plan.outputs)
        outputs.push_back(inspection.plan.values[value].info);
    SetInfos(inspection.outputs, outputs);
    return inspection;
}

/// `value` is null if the plan does not reach the tensor.
std::string DescribeSpec(const TensorSpec& spec, const PlanReport::Value* value)
{
    const bool isFixed = spec.hasRank && spec.dimensionNames.empty();
    if (!value)
        return isFixed ? DescribeTensor(spec.info) : ToString(spec);
    const std::string text =
        isFixed ? DescribeTensor(spec.info) : Format("{}, declared as {}", ToString(spec.info), ToString(spec));
    return text.ends_with(value->symbolicShape) ? text : Format("{}, compiled as {}", text, value->symbolicShape);
}

/// `indices` has each spec's value in the plan, or is empty.
void PrintSpecs(const char* title, const std::vector<TensorSpec>& specs, const PlanReport& plan,
                const std::vector<std::size_t>& indices)
{
    Rows rows;
    for (const TensorSpec& spec : specs)
    {
        std::vector<std::string> names = spec.signatureAliases;
        if (!spec.signatureName.empty())
            names.insert(names.begin(), spec.signatureName);
        const std::string alias = names.empty() ? "" : Format(" (or {})", Join(names));
        const PlanReport::Value* value = indices.empty() ? nullptr : &plan.values[indices[rows.size()]];
        rows.push_back({std::to_string(rows.size()), spec.name + alias, DescribeSpec(spec, value)});
    }
    PrintLine("{}:", title);
    PrintTable(rows);
}

/// "image; (x - 127.5) / 127.5"
std::string DescribeMetadata(const TensorMetadata& tensor)
{
    std::vector<std::string> parts;
    if (tensor.role != TensorRole::Unknown)
        parts.emplace_back(ToString(tensor.role));
    if (!tensor.mean.empty() || !tensor.deviation.empty())
        parts.push_back(DescribeFormula({tensor.mean, tensor.deviation}, "x"));
    if (!tensor.labels.empty())
        parts.push_back(
            Format("{} in {}: {}", Count(tensor.labels.size(), "label"), tensor.labelFile, JoinFew(tensor.labels, 4)));
    if (tensor.scoreThreshold)
        parts.push_back(Format("threshold {}", *tensor.scoreThreshold));
    return Join(parts, "; ");
}

/// A long text is cut short. The JSON has all of it.
void PrintMetadata(const Metadata& metadata)
{
    Rows rows;
    const auto add = [&](const std::string& key, const std::string& text) {
        const auto shorten = [](const std::string& whole, std::size_t most) {
            // A character of several bytes is not split.
            while (most > 0 && most < whole.size() && (whole[most] & 0xC0) == 0x80)
                --most;
            return whole.size() <= most ? whole : whole.substr(0, most) + "...";
        };
        if (!text.empty())
            rows.push_back({shorten(key, 40), shorten(text, 160)});
    };
    add("name", metadata.name);
    add("description", metadata.description.empty() ? metadata.graphDescription : metadata.description);
    add("version", metadata.version);
    add("author", metadata.author);
    add("license", metadata.license);
    add("producer", metadata.producer);
    add("domain", metadata.domain);
    for (std::size_t k = 0; k < metadata.inputs.size(); ++k)
        add(Format("input {}", k), DescribeMetadata(metadata.inputs[k]));
    for (std::size_t k = 0; k < metadata.outputs.size(); ++k)
        add(Format("output {}", k), DescribeMetadata(metadata.outputs[k]));
    add("packed files", Join(metadata.files));
    for (const auto& [key, text] : metadata.properties)
        add(Format("'{}'", key), text);
    if (!rows.empty())
        PrintLine("Metadata:");
    PrintTable(rows);
}

void PrintUnsupported(const std::vector<UnsupportedOperator>& unsupported)
{
    PrintLine("The model cannot run. Unsupported operators:");
    for (const auto& [name, layers] : unsupported)
        PrintLine("  {}, at '{}'", name, Join(layers, "', '"));
}

void PrintLayers(const PlanReport& plan)
{
    std::map<std::string, std::size_t> perBackend;
    Rows rows = {{"#", "type", "backend", "kernel", "gives", "stands for"}};
    Rows fallbacks;
    for (std::size_t k = 0; k < plan.layers.size(); ++k)
    {
        const PlanReport::Layer& layer = plan.layers[k];
        ++perBackend[layer.backend];
        std::vector<std::string> results;
        for (const std::size_t output : layer.outputs)
            results.push_back(DescribeValue(plan.values[output]));
        rows.push_back({std::to_string(k), AbridgeType(layer.type), layer.backend, AbridgeKernel(layer.kernel),
                        Join(results), layer.origins.empty() ? layer.name : JoinFew(layer.origins, 4)});
        if (!layer.reason.empty())
            fallbacks.push_back(
                {std::to_string(k), Format("'{}' runs on {}, refused by {}", layer.name, layer.backend, layer.reason)});
    }
    std::vector<std::string> counts;
    for (const auto& [backend, count] : perBackend)
        counts.push_back(Format("{} on {}", count, backend));
    const auto views = static_cast<std::uint64_t>(std::ranges::count_if(plan.layers, IsView));
    PrintLine("Layers: {}{}", counts.empty() ? "none" : Join(counts),
              views > 0 ? Format("; {} among them, at no cost", Count(views, "view")) : "");
    if (!plan.layers.empty())
        PrintTable(rows);
    PrintLine("Fallbacks:{}", fallbacks.empty() ? " none, so every layer is on the first backend of the list" : "");
    PrintTable(fallbacks);
}

void PrintGuards(const PlanReport& plan)
{
    const auto isOpen = [](const PlanReport::Value& value) { return !value.symbolicShape.empty(); };
    if (plan.guards.empty() && std::ranges::none_of(plan.values, isOpen))
        return;
    Rows rows;
    for (const PlanReport::Guard& guard : plan.guards)
        rows.push_back({guard.condition, guard.layer.empty()
                                             ? "an open size of 0 or 1 is compiled as a constant"
                                             : Format("from layer '{}' ({})", guard.layer, guard.layerType)});
    PrintLine("Guards: {}", rows.empty() ? "none, so one compile serves all open sizes of 2 or more"
                                         : Format("{}; sizes that fail one are compiled again", rows.size()));
    PrintTable(rows);
}

void PrintCopies(const std::vector<PlanReport::Copy>& copies)
{
    Rows rows;
    std::uint64_t total = 0;
    for (const PlanReport::Copy& copy : copies)
    {
        rows.push_back({copy.value, DescribeBytes(copy.bytes), copy.reason});
        total += copy.bytes;
    }
    PrintLine("Copies: {}", copies.empty() ? "none" : Format("{}, of {} in all", copies.size(), DescribeBytes(total)));
    PrintTable(rows);
}

void PrintMemory(const PlanReport& plan)
{
    PrintLine("Memory:");
    Rows rows = {
        {"weights", DescribeBytes(plan.weightBytes), "before any backend packs them"},
        {"arena", DescribeBytes(plan.arenaBytes), "activations and scratch, without the inputs and outputs"},
        {"peak live", DescribeBytes(plan.peakLiveBytes), "the most in use at one step: no arena could be smaller"},
    };
    if (plan.stateBytes > 0)
        rows.push_back(
            {"state", DescribeBytes(plan.stateBytes), "kept between runs, and held twice if they change it"});
    PrintTable(rows);
}

void PrintStage(const PlanReport& plan)
{
    PrintLayers(plan);
    PrintGuards(plan);
    PrintCopies(plan.copies);
    PrintMemory(plan);
}

void PrintLaterStage(const PlanReport& stage, std::size_t number)
{
    PrintLine("");
    PrintLine("Stage {} follows where {}.", number, stage.assumption);
    PrintStage(stage);
    if (!stage.cut.empty())
    {
        PrintLine("It ends where {}.", stage.cut);
        return;
    }
    Rows rows;
    for (const std::size_t output : stage.outputs)
        rows.push_back({std::to_string(rows.size()), stage.values[output].name, DescribeValue(stage.values[output])});
    PrintLine("Outputs:");
    PrintTable(rows);
}

void PrintWords(const Inspection& inspection)
{
    if (!inspection.signatures.empty())
        PrintLine("Signatures: {}", Join(inspection.signatures));
    if (!inspection.assumedSizes.empty())
        PrintLine("Assumed sizes, which --dim overrides: {}", DescribeSizes(inspection.assumedSizes));
    PrintSpecs("Inputs", inspection.inputs, inspection.plan, inspection.plan.inputs);
    PrintSpecs("Outputs", inspection.outputs, inspection.plan, inspection.plan.outputs);
    PrintMetadata(inspection.metadata);
    if (!inspection.unsupported.empty())
    {
        PrintUnsupported(inspection.unsupported);
        return;
    }
    if (!inspection.plan.cut.empty())
    {
        PrintLine("The plan is partial, since {}.", inspection.plan.cut);
        PrintLine("The outputs above are as the file declares them. Stage 1 has the layers before that one.");
    }
    PrintStage(inspection.plan);
    for (std::size_t k = 0; k < inspection.laterStages.size(); ++k)
        PrintLaterStage(inspection.laterStages[k], k + 2);
    if (!inspection.plan.cut.empty() && inspection.laterStages.empty())
        PrintLine("No later stage is shown: they need values that only a run can tell, or other sizes.");
}

} // namespace

void Inspect(const Options& options)
{
    const Inspection inspection = Examine(options);
    if (!options.dot.empty())
        WriteFile(options.dot, {ToDot(inspection)});
    if (options.json)
        std::puts(ToJson(inspection).c_str());
    else
        PrintWords(inspection);
}

} // namespace ulna::cli
