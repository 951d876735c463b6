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
    const Model model = Model::Load(options.model, options.limits);
    const Inputs inputs(model, options);
    Inspection inspection = {model.GetInputs(options.signature),
                             model.GetOutputs(options.signature),
                             model.GetUnsupportedOperators(),
                             model.GetSignatures(),
                             {}};
    if (!inspection.unsupported.empty())
        return inspection;
    Engine engine(model, options.engine);
    Warn(engine.GetWarnings());
    SetInfos(inspection.inputs, inputs.GetInfos());
    inspection.plan = inputs.Inspect(engine);
    std::vector<TensorInfo> outputs;
    for (const std::size_t value : inspection.plan.outputs)
        outputs.push_back(inspection.plan.values[value].info);
    SetInfos(inspection.outputs, outputs);
    return inspection;
}

std::string DescribeSpec(const TensorSpec& spec, bool isSized)
{
    if (spec.hasRank && spec.dimensionNames.empty())
        return DescribeTensor(spec.info);
    return isSized ? Format("{}, declared as {}", ToString(spec.info), ToString(spec)) : ToString(spec);
}

void PrintSpecs(const char* title, const std::vector<TensorSpec>& specs, bool areSized)
{
    Rows rows;
    for (const TensorSpec& spec : specs)
    {
        std::vector<std::string> names = spec.signatureAliases;
        if (!spec.signatureName.empty())
            names.insert(names.begin(), spec.signatureName);
        const std::string alias = names.empty() ? "" : Format(" (or {})", Join(names));
        rows.push_back({std::to_string(rows.size()), spec.name + alias, DescribeSpec(spec, areSized)});
    }
    PrintLine("{}:", title);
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
            results.push_back(ToString(plan.values[output].info));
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

void PrintWords(const Inspection& inspection)
{
    if (!inspection.signatures.empty())
        PrintLine("Signatures: {}", Join(inspection.signatures));
    PrintSpecs("Inputs", inspection.inputs, inspection.unsupported.empty());
    PrintSpecs("Outputs", inspection.outputs, inspection.unsupported.empty() && inspection.plan.cut.empty());
    if (!inspection.unsupported.empty())
    {
        PrintUnsupported(inspection.unsupported);
        return;
    }
    if (!inspection.plan.cut.empty())
    {
        PrintLine("The plan is partial, since {}.", inspection.plan.cut);
        PrintLine(
            "What follows is only for the layers before that one, and the outputs are as the file declares them.");
    }
    PrintLayers(inspection.plan);
    PrintCopies(inspection.plan.copies);
    PrintMemory(inspection.plan);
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
