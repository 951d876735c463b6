// Rules that drop a layer which changes nothing, merge two layers into one, or choose the simpler of two equivalent
// forms.
#include "compiler/rewrites/Rewriter.hpp"
#include "graph/compose/Compose.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::rewrites
{
namespace
{

constexpr float Infinity = std::numeric_limits<float>::infinity();

Patch MergeReshapes(Rewriter& graph, const SymNode& node)
{
    const SymShape shape = graph.Shape(node.outputs[0]);
    if (const auto inner = graph.Producer<SymReshape>(node.inputs[0]))
        return compose::Reshape(graph, inner.Input(), shape);
    return Same(graph.Shape(node.inputs[0]), shape) ? node.inputs[0] : Patch();
}

Patch MergeTransposes(Rewriter& graph, const SymNode& node)
{
    const auto inner = graph.Producer<TransposeDescriptor>(node.inputs[0]);
    if (!inner)
        return {};
    PerAxis<unsigned> from = node.operation.As<TransposeDescriptor>()->from;
    const unsigned rank = graph.Rank(node.inputs[0]);
    for (unsigned axis = 0; axis < rank; ++axis)
        from[axis] = inner->from[from[axis]];
    return compose::Transpose(graph, inner.Input(), {from.data(), rank});
}

Patch MergePads(Rewriter& graph, const SymNode& node)
{
    if (Same(graph.Shape(node.inputs[0]), graph.Shape(node.outputs[0])))
        return node.inputs[0];
    const auto inner = graph.SoleProducer<SymPad>(node.inputs[0]);
    const ConstantPtr filler = graph.GetConstant(node.inputs[1]);
    const ConstantPtr innerFiller = inner ? graph.GetConstant(inner.Input(1)) : nullptr;
    if (!filler || !innerFiller || filler->GetIdentity() != innerFiller->GetIdentity())
        return {};
    SymPad both = *node.operation.As<SymPad>();
    for (unsigned axis = 0; axis < graph.Rank(node.inputs[0]); ++axis)
    {
        both.before[axis] += inner->before[axis];
        both.after[axis] += inner->after[axis];
    }
    return graph.Add(both, {inner.Input(), node.inputs[1]});
}

/// Whether each value of `narrow` comes back unchanged from `wide`.
bool SurvivesIn(DataType narrow, DataType wide)
{
    const auto isInteger = [](DataType type) {
        return !IsFloatType(type) && !IsQuantizedType(type) && type != DataType::Complex64;
    };
    if (narrow == DataType::Boolean)
        return IsFloatType(wide) || isInteger(wide);
    return GetDataTypeSize(wide) > GetDataTypeSize(narrow) &&
           ((IsFloatType(narrow) && IsFloatType(wide)) || (isInteger(narrow) && isInteger(wide)));
}

Patch DropIdleConvert(Rewriter& graph, const SymNode& node)
{
    const SymInfo result = graph.Info(node.outputs[0]);
    if (graph.Info(node.inputs[0]) == result && !result.HasPerAxisQuantization() &&
        result.GetDataType() != DataType::Boolean)
        return node.inputs[0];
    const auto inner = graph.Producer<ConvertDescriptor>(node.inputs[0]);
    const bool returns = inner && graph.Type(inner.Input()) == result.GetDataType();
    return returns && SurvivesIn(result.GetDataType(), inner->type) ? inner.Input() : Patch();
}

Patch MergeBitcasts(Rewriter& graph, const SymNode& node)
{
    const auto inner = graph.Producer<BitcastDescriptor>(node.inputs[0]);
    const ValueId source = inner ? inner.Input() : node.inputs[0];
    const SymInfo result = graph.Info(node.outputs[0]);
    if (graph.Info(source) == result)
        return source;
    return inner && graph.Shape(source) == result.GetShape() ? graph.Add(node.operation, {source}, {result}) : Patch();
}

Patch DropIdleReduce(Rewriter& graph, const SymNode& node)
{
    return graph.Info(node.inputs[0]) == graph.Info(node.outputs[0]) ? node.inputs[0] : Patch();
}

Patch MergeClamps(Rewriter& graph, const SymNode& node)
{
    const auto* outer = node.operation.As<UnaryDescriptor>();
    if (outer->function != UnaryFunction::Clamp || !IsFloatType(graph.Type(node.inputs[0])))
        return {};
    if (outer->alpha == -Infinity && outer->beta == Infinity)
        return node.inputs[0];
    const auto inner = graph.Producer<UnaryDescriptor>(node.inputs[0]);
    if (!inner || inner->function != UnaryFunction::Clamp)
        return {};
    if (outer->alpha <= inner->alpha && inner->beta <= outer->beta)
        return node.inputs[0];
    const UnaryDescriptor both = {UnaryFunction::Clamp, std::clamp(inner->alpha, outer->alpha, outer->beta),
                                  std::clamp(inner->beta, outer->alpha, outer->beta)};
    return graph.CountReads(node.inputs[0]) == 1 ? graph.Add(both, {inner.Input()}) : Patch();
}

/// Drops x + 0, x * 1 and the like, which can change only the sign of a zero. Turns a maximum or minimum with a scalar
/// into a clamp.
Patch SimplifyWithScalar(Rewriter& graph, const SymNode& node)
{
    using enum BinaryFunction;
    const BinaryFunction function = node.operation.As<BinaryDescriptor>()->function;
    const DataType type = graph.Type(node.outputs[0]);
    const bool commutes = function == Add || function == Mul || function == Max || function == Min;
    for (std::size_t side = 0; side < (commutes ? 2U : 1U) && !IsQuantizedType(type); ++side)
    {
        const ValueId other = node.inputs[side];
        const std::optional<double> scalar = graph.ScalarOf(node.inputs[1 - side]);
        if (!scalar || std::isnan(*scalar))
            continue;
        // Adding 0 turns -0 into +0, which a division or an atan2 would show.
        const bool keepsZeros = std::signbit(*scalar) == (function == Add) || !IsFloatType(type);
        if ((*scalar == 0 && (function == Add || function == Sub) &&
             (keepsZeros || !graph.IsStrict(node.outputs[0]))) ||
            (*scalar == 1 && (function == Mul || function == Div || function == Pow)))
            return other;
        if ((function == Max || function == Min) && type == DataType::Float32)
        {
            UnaryDescriptor clamp = {UnaryFunction::Clamp, -Infinity, Infinity};
            (function == Max ? clamp.alpha : clamp.beta) = static_cast<float>(*scalar);
            return graph.Add(clamp, {other});
        }
    }
    return {};
}

} // namespace

Span<Rule> SimplifyingRules()
{
    using enum LayerKind;
    static const std::vector<Rule> rules = {
        {Reshape, MergeReshapes, "merge reshapes"},
        {Transpose, MergeTransposes, "merge transposes"},
        {Pad, MergePads, "merge pads"},
        {Convert, DropIdleConvert, "drop an idle conversion"},
        {Bitcast, MergeBitcasts, "merge bitcasts"},
        {Reduce, DropIdleReduce, "drop an idle reduction"},
        {Unary, MergeClamps, "merge clamps"},
        {Binary, SimplifyWithScalar, "simplify arithmetic with a scalar"},
    };
    return rules;
}

} // namespace ulna::rewrites
