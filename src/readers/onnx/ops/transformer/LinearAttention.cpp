// Linear attention, in ONNX's form and in ONNX Runtime's. In place of a cache, each head of the values has a state
// [depth, width], which each token updates in turn:
//
//     state = exp(decay) * state                     if the rule is gated
//     value = beta * (value - key * state)           if it is a delta rule
//     state = state + key' * value
//     y     = scale * query * state
//
// That is a scan over the tokens. One token is lowered without a loop.
#include "graph/compose/Matrices.hpp"
#include "readers/onnx/Translator.hpp"
#include "readers/onnx/ops/transformer/Attend.hpp"

#include <cmath>

namespace ulna::onnx
{
namespace
{

struct UpdateRule
{
    bool isGated;
    bool isDelta;
};

/// Repeats each head of [batch, length, heads, depth] until there are at least `heads`.
Term RepeatHeads(const Term& x, const Dim& heads)
{
    const Dim own = x.Size(2);
    Require(own > 0 && (heads % own == 0 || own % heads == 0), "{} heads cannot be shared among {}", own, heads);
    if (own >= heads)
        return x;
    return x.InsertAxis(3)
        .BroadcastTo({x.Size(0), x.Size(1), own, heads / own, x.Size(3)})
        .Reshape({x.Size(0), x.Size(1), heads, x.Size(3)});
}

/// Gives the first state [batch, heads, depth, width], and then what the scan reads, each as [batch, length, heads] and
/// a matrix: the queries that share a state as rows, the key and the value as a row, and any decay and beta as a
/// column.
ValueIds PrepareLinearAttention(const Call& call, const UpdateRule& rule)
{
    for (const std::size_t input : {0U, 1U, 2U})
        Require(GetTerm(call, input).Rank() == 3, "input {} must be [batch, length, heads * depth], not {}", input,
                GetTerm(call, input).Shape());
    const std::int64_t valueHeads = call.Int("v_num_heads", 0);
    const Term values = SplitHeads(GetFloats(call, 2), valueHeads != 0 ? valueHeads : call.Int("kv_num_heads"));
    const Dim batch = values.Size(0);
    const Dim length = values.Size(1);
    const Dim heads = values.Size(2);
    const Term queries = RepeatHeads(SplitHeads(GetFloats(call, 0), call.Int("q_num_heads")), heads);
    const Dim depth = queries.Size(3);
    Require(depth > 0, "its queries have no elements");
    const Term keys = RepeatHeads(SplitHeads(GetFloats(call, 1), GetTerm(call, 1).Size(2) / depth), heads);
    Require(keys.Shape() == SymShape{batch, length, heads, depth} && queries.Size(0) == batch &&
                queries.Size(1) == length,
            "queries {}, keys {} and values {} do not suit each other", GetTerm(call, 0).Shape(),
            GetTerm(call, 1).Shape(), GetTerm(call, 2).Shape());

    const SymShape shape = {batch, heads, depth, values.Size(3)};
    const Term state = call.Has(3) ? GetFloats(call, 3) : values.Number(0).BroadcastTo(shape);
    Require(state.Shape() == shape, "expects a state {}, not {}", shape, state.Shape());
    const float given = call.Float("scale", 0);
    const double scale = given != 0 ? given : 1 / std::sqrt(static_cast<float>(depth.Pin()));
    ValueIds prepared = {state.Id(),
                         (queries * scale).Reshape({batch, length, heads, queries.Size(2) / heads, depth}).Id(),
                         keys.InsertAxis(3).Id(), values.InsertAxis(3).Id()};

    // Each has one number for each head, or else `other` numbers.
    const auto readGate = [&](std::size_t input, const Dim& other) {
        const Term gate = GetFloats(call, input);
        Require(gate.Shape() == SymShape{batch, length, heads} || gate.Shape() == SymShape{batch, length, other},
                "input {} must be [{}, {}, {} or {}], not {}", input, batch, length, heads, other, gate.Shape());
        return SplitHeads(gate, MinOf(gate.Size(2), heads)).InsertAxis(4);
    };
    if (rule.isGated)
        prepared.push_back(readGate(4, heads * depth).Apply(UnaryFunction::Exp).Id());
    if (rule.isDelta)
        prepared.push_back(readGate(5, 1).Id());
    return prepared;
}

/// Takes the state and one token of what PrepareLinearAttention() gives. Gives the next state.
ValueId UpdateLinearState(GraphBuilder& builder, Span<ValueId> inputs, const UpdateRule& rule)
{
    const auto input = [&](std::size_t k) { return Term(builder, inputs[k]); };
    const Term state = rule.isGated ? input(0) * input(4) : input(0);
    const Term key = input(2);
    const Term value =
        rule.isDelta ? (input(3) - compose::MultiplyMatrices(key, state)) * input(inputs.size() - 1) : input(3);
    return (state + key.MoveAxis(2, 3) * value).Id();
}

/// Takes the node's six inputs, and then the scan's results, which have the tokens first.
ValueIds FinishLinearAttention(const Call& call)
{
    const Term queries = GetTerm(call, 0);
    const Term state = GetTerm(call, 6);
    const Dim batch = queries.Size(0);
    const Dim length = queries.Size(1);
    const DataType stateType = GetTerm(call, call.Has(3) ? 3 : 0).Type();
    const Dim width = MaxOf(call.Int("q_num_heads"), state.Size(1)) * state.Size(3);
    const auto batchFirst = [&](std::size_t input, const SymShape& shape) {
        return Term(call.builder, call.Input(input)).Reshape(shape).MoveAxis(0, 1);
    };
    ValueIds results = {LikeInput(call, batchFirst(7, {length, batch, width})), state.As(stateType).Id()};
    if (call.Wants(2))
        results.push_back(
            batchFirst(8, {length, batch, state.Size(1), state.Size(2), state.Size(3)}).As(stateType).Id());
    return results;
}

/// Adds an instruction that reads the node's six inputs and then `more`, and has `count` outputs.
Symbols AddLinearAttentionPart(const Site& site, const Symbols& more, std::size_t count,
                               std::function<ValueIds(const Call&)> lower)
{
    std::vector<LocalId> inputs;
    for (std::size_t k = 0; k < 6; ++k)
        inputs.push_back(site.Has(k) ? site.Input(k).Tensor() : NoLocal);
    for (const Symbol& symbol : more)
        inputs.push_back(symbol.Tensor());
    Symbols outputs;
    while (outputs.size() < count)
        outputs.push_back(site.routine.AddTensor());
    auto compute = [lower = std::move(lower), attrs = static_cast<const NodeAttributes&>(site)](GraphBuilder& builder,
                                                                                                OptionalValues values) {
        return action::Compute::Results{lower({attrs, builder, std::move(values)})};
    };
    site.routine.Add({action::Compute{std::move(compute)}, std::move(inputs), ListLocals(outputs), site.origin});
    return outputs;
}

Symbols TranslateLinearAttention(const Site& site)
{
    const std::size_t choice = site.Choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
    const UpdateRule rule = {.isGated = choice < 2, .isDelta = choice % 2 == 0};
    const bool keepsStates = site.Wants(2);
    const Symbols prepared =
        AddLinearAttentionPart(site, {}, 4U + rule.isGated + rule.isDelta,
                               [rule](const Call& call) { return PrepareLinearAttention(call, rule); });
    const auto step = [&](RoutineMaker& body, const Symbols& token) {
        const Symbol state =
            body.Compute(site.origin, ListLocals(token), [rule](GraphBuilder& builder, Span<ValueId> in) {
                return UpdateLinearState(builder, in, rule);
            });
        const Symbol result =
            body.Compute(site.origin, ListLocals({token[1], state}), [](GraphBuilder& builder, Span<ValueId> in) {
                return compose::MultiplyMatrices({builder, in[0]}, {builder, in[1]}).Id();
            });
        return keepsStates ? Symbols{state, result, state} : Symbols{state, result};
    };
    const Symbols scanned =
        AddScanAlong(site, {prepared[0]}, {prepared.begin() + 1, prepared.end()}, 1, keepsStates ? 2 : 1, step);
    Symbols outputs = AddLinearAttentionPart(site, scanned, scanned.size(), FinishLinearAttention);
    outputs.resize(3);
    return outputs;
}

std::string CheckLinearAttentionSupport(const NodeAttributes& attrs)
{
    return attrs.Int("state_window", 0) != 0 ? "with a window of states" : "";
}

constexpr StructureEntry LinearAttentionEntries[] = {
    {"LinearAttention", TranslateLinearAttention},
    {.name = "com.microsoft.LinearAttention",
     .translate = TranslateLinearAttention,
     .limitations = "a window of states",
     .findUnsupportedReason = CheckLinearAttentionSupport},
};

} // namespace

Span<StructureEntry> LinearAttentionOperators() { return {LinearAttentionEntries, std::size(LinearAttentionEntries)}; }

} // namespace ulna::onnx
