// ONNX Runtime's fusions of a few elementwise operators, from the gates and residuals of transformer blocks.
#include "graph/compose/Transformer.hpp"
#include "readers/onnx/ops/Terms.hpp"

namespace ulna::onnx
{
namespace
{

/// An input of floats that must have this shape.
Term GetShaped(const Call& call, std::size_t input, const SymShape& shape)
{
    const Term term = GetFloats(call, input);
    Require(term.Shape() == shape, "input {} must be {}, not {}", input, shape, term.Shape());
    return term;
}

Results LowerBiasAdd(const Call& call)
{
    const Term x = GetFloats(call, 0);
    return {LikeInput(call, x + GetShaped(call, 1, {x.Size(-1)}) + GetShaped(call, 2, x.Shape()))};
}

/// The second half of the channels gates the first.
Results LowerBiasSplitGelu(const Call& call)
{
    const Term x = GetFloats(call, 0);
    Require(x.Size(-1) % 2 == 0, "{} has no two halves", x.Shape());
    const Dim half = x.Size(-1) / 2;
    const Term sum = x + GetShaped(call, 1, {x.Size(-1)});
    return {LikeInput(call, sum.Narrow(-1, 0, half) * sum.Narrow(-1, half, half).Apply(UnaryFunction::Gelu))};
}

Results LowerGatedAdd(const Call& call)
{
    const Term x = GetFloats(call, 0);
    SymShape column = x.Shape();
    column[x.Axis(-1)] = 1;
    return {LikeInput(call, x + GetShaped(call, 1, x.Shape()) * GetShaped(call, 2, column))};
}

std::string CheckGatedAddSupport(const NodeAttributes& attrs) { return attrs.Has(3) ? "with gate_weight" : ""; }

/// It normalizes each run of as many elements as the gain has.
Results LowerGatedRmsNorm(const Call& call)
{
    const Term x = GetFloats(call, 0);
    const Term gain = GetFloats(call, 1);
    Require(gain.Rank() == 1 && gain.Size(0) > 0 && x.Size(-1) % gain.Size(0) == 0, "a scale {} does not divide {}",
            gain.Shape(), x.Shape());
    const Term rows = x.Reshape({x.Shape().GetNumElements() / gain.Size(0), gain.Size(0)});
    const NormalizationDescriptor layer = {.epsilon = call.Float("epsilon", 1e-5F), .centred = false};
    const Term normal(call.builder, compose::Normalize(call.builder, layer, rows.Id(), 1, gain.Id()));
    const bool isSigmoid = call.Choice("activation", {"silu", "swish", "sigmoid"}) == 2;
    const Term gate = GetShaped(call, 2, x.Shape()).Apply(isSigmoid ? UnaryFunction::Sigmoid : UnaryFunction::Silu);
    return {LikeInput(call, normal.Reshape(x.Shape()) * gate)};
}

/// The decay and the update rate of a gated delta rule.
Results LowerLinearAttentionGate(const Call& call)
{
    const Term x = GetFloats(call, 0);
    const SymShape heads = {x.Size(-1)};
    const Term decay = (x + GetShaped(call, 1, heads)).Apply(UnaryFunction::Softplus) * GetShaped(call, 2, heads);
    if (!call.Wants(1))
        return {LikeInput(call, decay)};
    return {LikeInput(call, decay), LikeInput(call, GetShaped(call, 3, x.Shape()).Apply(UnaryFunction::Sigmoid))};
}

constexpr OperatorEntry GateEntries[] = {
    {"com.microsoft.BiasAdd", LowerBiasAdd},
    {"com.microsoft.BiasSplitGelu", LowerBiasSplitGelu},
    {.name = "com.microsoft.GatedAdd",
     .lower = LowerGatedAdd,
     .limitations = "gate_weight",
     .findUnsupportedReason = CheckGatedAddSupport},
    {"com.microsoft.GatedRMSNorm", LowerGatedRmsNorm},
    {"com.microsoft.LinearAttentionGate", LowerLinearAttentionGate},
};

} // namespace

Span<OperatorEntry> GateOperators() { return {GateEntries, std::size(GateEntries)}; }

} // namespace ulna::onnx
