#include "runtime/StageReports.hpp"

#include "base/Format.hpp"

#include <deque>
#include <set>

namespace ulna
{
namespace
{

/// Each condition doubles the ways through a model, so the list must end somewhere.
constexpr std::size_t MaxReportedStages = 64;

struct Assumption
{
    std::vector<std::byte> bytes;
    std::string text;
};

std::vector<Assumption> ListAssumptions(const GraphBreak& graphBreak)
{
    if (!graphBreak.needed)
        return {{{}, graphBreak.reason}};
    const TensorInfo& info = graphBreak.neededInfo;
    if (info.GetDataType() == DataType::Boolean && info.GetNumElements() == 1)
        return {{{std::byte{1}}, graphBreak.reason + ", taken to be true"},
                {{std::byte{0}}, graphBreak.reason + ", taken to be false"}};
    if (!graphBreak.needsSizes)
        return {};
    // This is the least value that is compiled as a symbol.
    constexpr std::int64_t size = ShapeEnv::SymbolBounds.low;
    std::vector<std::byte> bytes(static_cast<std::size_t>(info.GetNumBytes()));
    for (std::size_t k = 0; k < info.GetNumElements(); ++k)
        StoreSize(bytes.data(), info.GetDataType(), k, size);
    return {{std::move(bytes), Format("{}, with each size that it reads taken to be {}", graphBreak.reason, size)}};
}

std::vector<PlanReport::Guard> ListGuards(const Variant& variant)
{
    std::vector<PlanReport::Guard> guards;
    std::set<std::string> fixed;
    for (const ShapeEnv::Parameter& parameter : variant.stage.graph.env->GetParameters())
    {
        std::string condition = Format("{} == {}", parameter.name, parameter.size);
        if (parameter.isOpen && !parameter.size.GetExpression() && fixed.insert(condition).second)
            guards.push_back({std::move(condition), {}, {}});
    }
    for (const ShapeEnv::Guard& guard : variant.values.GetGuards())
        guards.push_back(
            {ToFormula(guard), guard.origin ? guard.origin->name : "", guard.origin ? guard.origin->type : ""});
    return guards;
}

} // namespace

PlanReport ReportStage(const PlannedStage& stage, const Request& request)
{
    const Handover& handover = stage.GetHandover();
    PlanReport report = stage.plan->Report();
    report.inputs.resize(stage.variant->stage.callersInputs.size());
    report.outputs.resize(handover.graphBreak ? 0 : request.entry->outputs.size());
    report.guards = ListGuards(*stage.variant);
    if (handover.graphBreak)
    {
        report.cut = handover.graphBreak->reason;
        for (const std::optional<TensorInfo>& info : *request.state)
            report.stateBytes += info ? info->GetNumBytes() : 0;
    }
    for (const std::optional<SymInfo>& info : handover.state)
        report.stateBytes += info ? stage.GetValues()(*info).GetNumBytes() : 0;
    return report;
}

std::vector<PlanReport> ReportLaterStages(StageCompiler& compiler, const PlannedStage& first, const Request& request)
{
    std::vector<PlanReport> reports;
    std::deque<PlannedStage> pending;
    std::set<ConstantId> seen;
    const auto follow = [&](const PlannedStage& before) {
        const std::optional<GraphBreak>& graphBreak = before.GetHandover().graphBreak;
        if (!graphBreak || !seen.insert(graphBreak->identity).second)
            return;
        for (Assumption& assumption : ListAssumptions(*graphBreak))
        {
            try
            {
                pending.push_back(compiler.CompileAssuming(request, before, assumption.bytes));
            }
            catch (const CancelledException&)
            {
                throw;
            }
            catch (const Exception&)
            {
                continue; // No run that succeeds gets here with that value.
            }
            reports.push_back(ReportStage(pending.back(), request));
            reports.back().assumption = std::move(assumption.text);
        }
    };
    for (follow(first); !pending.empty() && reports.size() < MaxReportedStages; pending.pop_front())
        follow(pending.front());
    return reports;
}

} // namespace ulna
