#include "commands/Commands.hpp"
#include "io/Inputs.hpp"
#include "report/Results.hpp"
#include "report/Text.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

namespace ulna::cli
{
namespace
{

using Finding = Verdict::Finding;

bool IsFault(const LayerCheck& check) { return check.verdict.finding != Finding::Agrees; }

/// Keeps one result for each workload, though a loop calls it many times: its first fault, or else the call that came
/// nearest to the tolerance.
class Collector
{
public:
    explicit Collector(Verification& verification) : m_Verification(verification) {}

    void operator()(const VerifyEvent& event)
    {
        const LayerCheck check = {event.workload, event.verdict};
        if (IsFault(check) && !m_Verification.first)
            m_Verification.first = check;
        std::vector<LayerCheck>& layers = m_Verification.layers;
        // A view or a rewrite is not a workload, and is listed only if it is at fault.
        if (event.workload.guid == 0)
        {
            if (IsFault(check) && m_Blamed.emplace(check.verdict.layer, check.verdict.rule).second)
                layers.push_back(check);
            return;
        }
        const auto [entry, isNew] = m_Places.try_emplace(event.workload.guid, layers.size());
        if (isNew)
            layers.push_back(check);
        else if (LayerCheck& kept = layers[entry->second];
                 !IsFault(kept) && (IsFault(check) || check.verdict.share > kept.verdict.share))
            kept = check;
    }

private:
    Verification& m_Verification;
    std::unordered_map<LayerGuid, std::size_t> m_Places;
    std::set<std::pair<std::string, std::string>> m_Blamed; ///< The layer and the rule.
};

Verification CheckLayers(const Options& options)
{
    const Model model = LoadModel(options);
    Engine engine(model, options.engine);
    Warn(engine.GetWarnings());
    Inputs inputs(model, options);
    Verification verification;
    engine.SetVerifyCallback(Collector(verification));
    inputs.Compile(engine);
    try
    {
        engine.RunSignature(options.signature, inputs.GetTensors());
    }
    catch (const Exception& error)
    {
        // A wrong result, such as an index, may well be what stopped the run.
        if (!verification.first)
            throw;
        Tell("warning", Format("the run stopped early: {}", error.what()));
    }
    return verification;
}

std::string Blame(const Verdict& verdict)
{
    if (verdict.finding == Finding::RewriteDiffers)
        return Format("layer '{}' differs from the model as written, after the rewrite '{}'", verdict.layer,
                      verdict.rule);
    const char* charge = "differs from CpuRef";
    if (verdict.finding == Finding::MakesNaN)
        charge = std::isnan(verdict.expected) ? "makes a NaN, as CpuRef does" : "makes a NaN, where CpuRef does not";
    else if (verdict.finding == Finding::InputChanged)
        charge = "reads a tensor that has changed since it was written";
    return Format("layer '{}' {}", verdict.layer, charge);
}

std::string DescribeWorkload(const WorkloadReport& workload)
{
    return Format("{} on {}, kernel '{}'", workload.type, workload.backend, workload.kernel);
}

/// Whole numbers in full, and the rest with the nine digits that tell any two floats apart.
std::string DescribeNumber(double x)
{
    return std::isnan(x) ? "NaN" : Format(x == std::trunc(x) && std::abs(x) < 0x1p64 ? "{:.0f}" : "{:.9g}", x);
}

void PrintElement(const LayerCheck& check)
{
    const auto& [workload, verdict] = check;
    std::vector<std::string> index;
    for (const unsigned place : verdict.element)
        index.push_back(std::to_string(place));
    std::vector<std::vector<std::string>> rows = {
        {"runs as", DescribeWorkload(workload)},
        {"element", Format("[{}] of '{}'", Join(index, ","), verdict.tensor)},
        {"found", DescribeNumber(verdict.found)},
        {"expected", DescribeNumber(verdict.expected)},
        {"tolerance", Format("{:.3g}", verdict.tolerance)},
    };
    if (verdict.finding == Finding::RewriteDiffers)
        rows.front() = {"rule", verdict.rule};
    if (workload.origins.size() > 1)
        rows.insert(rows.begin() + 1, {"in the group", JoinFew(workload.origins, 8)});
    if (IsFault(check))
        rows.push_back({"at fault", Format("{} of {}", verdict.elementsAtFault, Count(verdict.elements, "element"))});
    PrintTable(std::move(rows));
}

void PrintWords(const std::string& model, const Verification& verification)
{
    const std::vector<LayerCheck>& layers = verification.layers;
    if (verification.first)
    {
        PrintLine("{}: {}", model, Blame(verification.first->verdict));
        PrintElement(*verification.first);
        PrintLine("{} of {} at fault; --json lists them all", std::ranges::count_if(layers, IsFault),
                  Count(layers.size(), "workload"));
        return;
    }
    PrintLine("{}: passed; {} compared with CpuRef, and the rewrites with the model as written", model,
              Count(layers.size(), "workload"));
    const auto nearest =
        std::ranges::max_element(layers, {}, [](const LayerCheck& check) { return check.verdict.share; });
    if (nearest == layers.end() || nearest->verdict.share == 0)
        return;
    PrintLine("layer '{}' comes nearest to its tolerance, at {:.2g} of it", nearest->verdict.layer,
              nearest->verdict.share);
    PrintElement(*nearest);
}

} // namespace

void Verify(const Options& options)
{
    const Verification verification = CheckLayers(options);
    if (options.json)
        std::puts(ToJson(verification).c_str());
    else
        PrintWords(options.model, verification);
    if (!verification.first)
        return;
    std::fflush(stdout);
    const Verdict& verdict = verification.first->verdict;
    if (options.inputs.empty() && verdict.finding == Finding::MakesNaN && std::isnan(verdict.expected))
        Tell("note", "the inputs were seeded, and may lie outside the model's domain; give real ones with -i");
    Fail("{}: {}", options.model, Blame(verdict));
}

} // namespace ulna::cli
