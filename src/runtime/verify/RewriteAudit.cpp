#include "runtime/verify/RewriteAudit.hpp"

#include "backends/reference/RefBackend.hpp"
#include "base/Format.hpp"
#include "compiler/rewrites/Rewriter.hpp"
#include "runtime/verify/Estimator.hpp"
#include "runtime/verify/Verdicts.hpp"

#include <algorithm>
#include <cstring>

namespace ulna::verify
{
namespace
{

using rewrites::PatchEvent;
using rewrites::Rewriter;

/// A patch may differ by this many roundings of a typical element, even where the model's own result cancels to 0.
constexpr double TypicalRoundings = 64;
/// How far back from a patch's node the model's own layers are followed. No rule's pattern is longer.
constexpr unsigned LongestPattern = 24;

bool HaveSameBytes(const Estimate& a, const Estimate& b)
{
    const std::uint64_t bytes = a.Info().GetNumBytes();
    return bytes == 0 || std::memcmp(a.Value().GetMemoryArea(), b.Value().GetMemoryArea(), bytes) == 0;
}

/// The 90th percentile of the nonzero magnitudes. Unlike the maximum, it is not affected by outliers.
double FindTypicalSize(const Estimate& tensor)
{
    std::vector<float> sizes;
    for (std::uint64_t i = 0, count = tensor.Count(); i < count; ++i)
    {
        if (const double size = tensor.Size(i); size > 0)
            sizes.push_back(static_cast<float>(size));
    }
    const auto typical = sizes.begin() + static_cast<std::ptrdiff_t>(sizes.size() * 9 / 10);
    std::ranges::nth_element(sizes, typical);
    return sizes.empty() ? 0 : *typical;
}

/// Adds the roundings of a typical element. Where the model's own arithmetic gives an infinity or a NaN, a finite
/// result is no fault: a primitive may well be more robust than its decomposed form.
Estimate AllowRegrouping(const Estimate& expected, const Estimate& found)
{
    if (!IsFloatType(expected.Type()))
        return expected;
    const double allowance = TypicalRoundings * 0x1p-24 * FindTypicalSize(expected);
    return expected.Within(Tabulate(expected.Shape(), [&](std::uint64_t i) {
        const bool isMended = !std::isfinite(expected.Real(i)) && std::isfinite(found.Real(i));
        return isMended ? Infinity : expected.Tolerance(i) + allowance;
    }));
}

bool HasInfinity(const Estimate& tensor)
{
    const std::uint64_t count = IsFloatType(tensor.Type()) ? tensor.Count() : 0;
    for (std::uint64_t i = 0; i < count; ++i)
    {
        if (std::isinf(tensor.Real(i)))
            return true;
    }
    return false;
}

/// For the same reason, anything is allowed downstream of a layer that overflows inside a pattern, as the squares in a
/// norm may.
Estimate AllowOverflow(const Estimate& result, const Estimates& inputs)
{
    if (!HasInfinity(result) || std::ranges::any_of(inputs, HasInfinity))
        return result;
    return result.Within(Tabulate(
        result.Shape(), [&](std::uint64_t i) { return std::isinf(result.Real(i)) ? Infinity : result.Tolerance(i); }));
}

class Auditor final : public rewrites::IPatchObserver
{
public:
    Auditor(const SymGraph& graph, Span<OwnedTensor> inputs, const std::function<void(const VerifyEvent&)>& report)
        : m_Report(report)
    {
        for (std::size_t k = 0; k < inputs.size(); ++k)
            m_Values[graph.inputs[k]] = inputs[k];
    }

    void Begin(const Rewriter& graph) override
    {
        for (const SymNode* node : graph.Nodes())
            Evaluate(graph, *node);
    }

    void Observe(const Rewriter& graph, const PatchEvent& patch) override
    {
        for (const SymNode& layer : patch.layers)
            Evaluate(graph, layer);
        const ValueId output = patch.node.outputs[0];
        const Estimate found = Get(graph, patch.result);
        if (patch.effect != rewrites::Effect::Repairs && !HaveSameBytes(found, m_Values.at(output)))
            Judge(graph, patch, found);
        // Keep the old value for the new result. The readers' values were computed from it, so their own patches will
        // usually give identical bytes and need no further check.
        const auto makesResult = [&](const SymNode& layer) { return layer.outputs[0] == patch.result; };
        if (std::ranges::any_of(patch.layers, makesResult))
            m_Values[patch.result] = m_Values.at(output);
        m_Values.erase(output);
    }

private:
    using Values = std::unordered_map<ValueId, Estimate>;

    Estimate Get(const Rewriter& graph, ValueId value) const
    {
        const ConstantPtr constant = graph.GetConstantAtHints(value);
        return constant ? Estimate(*constant) : m_Values.at(value);
    }

    void Evaluate(const Rewriter& graph, const SymNode& node)
    {
        Estimates operands;
        std::vector<ConstTensor> inputs;
        for (const ValueId input : node.inputs)
            inputs.push_back(operands.emplace_back(Get(graph, input)).Value());
        std::vector<Tensor> outputs;
        for (const ValueId output : node.outputs)
        {
            const OwnedTensor result(graph.Info(output).Hint());
            outputs.emplace_back(result);
            m_Values[output] = result;
        }
        WithContext([&] { return node.Describe(); },
                    [&] { reference::Evaluate(node.operation.Hint(), inputs, outputs); });
    }

    /// A value as the graph computes it before the patch, with the tolerance of the roundings on the way. `known`
    /// starts with the tensors that the patch reads, which are exact.
    Estimate Recompute(const Rewriter& graph, ValueId value, Values& known, unsigned depth) const
    {
        if (const auto found = known.find(value); found != known.end())
            return found->second;
        const SymNode* node = graph.Producer(value);
        if (!node || node->outputs.size() > 1 || depth == LongestPattern)
            return Get(graph, value);
        Estimates inputs;
        for (const ValueId input : node->inputs)
            inputs.push_back(Recompute(graph, input, known, depth + 1));
        return known[value] = AllowOverflow(
                   m_Estimator.Apply(node->operation.Hint(), inputs, {graph.Info(value).Hint()})[0], inputs);
    }

    void Judge(const Rewriter& graph, const PatchEvent& patch, const Estimate& found) const
    {
        Values known = {{patch.result, found}};
        for (const SymNode& layer : patch.layers)
        {
            for (const ValueId input : layer.inputs)
            {
                if (!graph.GetConstantAtHints(input))
                    known[input] = m_Values.at(input);
            }
        }
        const ValueId output = patch.node.outputs[0];
        const Estimate written = Recompute(graph, output, known, 0);
        // If the value reaches a discontinuous function, it must match exactly.
        Verdict verdict =
            Compare(found, graph.MeetsStep(output) ? written.Within({}) : AllowRegrouping(written, found));
        if (verdict.finding == Verdict::Finding::Agrees)
            return;
        verdict.finding = Verdict::Finding::RewriteDiffers;
        verdict.layer = patch.node.Name();
        verdict.tensor = graph.GetName(output);
        verdict.rule = patch.rule;

        WorkloadReport workload;
        workload.name = verdict.layer;
        workload.type = GetLayerKindName(patch.node.Kind());
        workload.backend = "engine";
        workload.kernel = "rewrite";
        workload.originType = patch.node.origins.front()->type;
        for (const OriginPtr& origin : patch.node.origins)
            workload.origins.push_back(origin->name);
        m_Report({workload, verdict});
    }

    const std::function<void(const VerifyEvent&)>& m_Report;
    const Estimator m_Estimator = Estimator::AsWritten();
    Values m_Values; ///< Of every node in the graph, and of the patch under way.
};

} // namespace

void AuditRewrites(const WrittenGraph& written, Span<OwnedTensor> inputs,
                   const std::function<void(const VerifyEvent&)>& report)
{
    Auditor auditor(written.graph, inputs, report);
    SymGraph graph = written.graph;
    // The plan serves only the hints, so it does not matter if rewriting again adds a guard.
    graph.env->SetFrozen(false);
    Rewrite(graph, written.options, &auditor);
}

} // namespace ulna::verify
