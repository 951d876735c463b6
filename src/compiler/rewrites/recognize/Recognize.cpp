// The table of the recognizing rules, and those among them that find activations.
#include "compiler/rewrites/recognize/Recognize.hpp"

#include "compiler/rewrites/Algebra.hpp"
#include "graph/compose/Arithmetic.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ulna::rewrites
{
namespace
{

using enum UnaryFunction;

bool AreNear(const Cubic& given, const Cubic& expected) { return std::ranges::equal(given, expected, IsNear); }

/// height * clamp(slope * x + offset, 0, 1)
struct Ramp
{
    double height;
    double slope;
    double offset;
};

/// `outer` is applied to the layer's result, and the layer to slope * x + offset.
std::optional<Ramp> ReadRamp(const Affine& outer, const UnaryDescriptor& layer, double slope, double offset)
{
    if (layer.function == HardSigmoid && outer.shift == 0)
        return Ramp{outer.scale, layer.alpha * slope, layer.alpha * offset + layer.beta};
    const double range = double{layer.beta} - layer.alpha;
    if (layer.function != Clamp || !std::isfinite(range) || range <= 0 || outer.scale * layer.alpha + outer.shift != 0)
        return std::nullopt;
    return Ramp{outer.scale * range, slope / range, (offset - layer.alpha) / range};
}

/// constant * x * gate, where the gate is a function of x that rises from 0.
Patch RecognizeGate(Rewriter& graph, double constant, ValueId x, ValueId gate)
{
    const Affine outer = ReadAffine(graph, gate);
    const auto layer = graph.SoleProducer<UnaryDescriptor>(outer.value);
    const std::optional<Cubic> inner = layer ? ReadCubic(graph, layer.Input(), x) : std::nullopt;
    if (!inner)
        return {};
    const auto apply = [&](UnaryFunction function, ValueId input, double height) {
        return Scaled(graph, compose::Unary(graph, function, input), constant * height);
    };

    constexpr double tanhSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    const bool addsOne = IsOne(outer.shift / outer.scale);
    if (layer->function == Erf && addsOne && AreNear(*inner, {0, 1 / std::numbers::sqrt2}))
        return apply(Gelu, x, 2 * outer.scale);
    if (layer->function == Tanh && addsOne && AreNear(*inner, {0, tanhSlope, 0, tanhSlope * 0.044715}))
        return apply(GeluTanh, x, 2 * outer.scale);

    const auto [offset, slope, square, cube] = *inner;
    if (square != 0 || cube != 0 || slope == 0)
        return {};
    // With a slope, as in CLIP's quick GELU, the two factors that remain can go into the neighbours' weights.
    if (layer->function == Sigmoid && outer.shift == 0 && offset == 0 && IsModestFactor(slope))
        return apply(Silu, Scaled(graph, x, slope), outer.scale / slope);
    const std::optional<Ramp> ramp = ReadRamp(outer, *layer, slope, offset);
    if (ramp && AreNear({ramp->offset, ramp->slope}, {0.5, 1.0 / 6}))
        return apply(HardSwish, x, ramp->height);
    return {};
}

/// Whether a scalar factor follows. It may belong to the pattern, so the match is put off until that layer is visited.
bool IsScaledNext(const Rewriter& graph, ValueId value)
{
    const SymNode* reader = graph.SoleReader(value);
    const auto next = Match<BinaryDescriptor>(reader);
    if (!next || (next->function != BinaryFunction::Mul && next->function != BinaryFunction::Div))
        return false;
    return ReadAffineStep(graph, next.Output()).has_value();
}

/// GELU, SiLU and hard-swish.
Patch RecognizeSelfGating(Rewriter& graph, const SymNode& node)
{
    const ValueId output = node.outputs[0];
    const auto [constant, factors] = ReadProduct(graph, output);
    const auto isWhole = [&](const Factor& f) { return !f.divides && graph.Shape(f.value) == graph.Shape(output); };
    if (factors.size() != 2 || !std::ranges::all_of(factors, isWhole) || IsScaledNext(graph, output))
        return {};
    const Patch patch = RecognizeGate(graph, constant, factors[0].value, factors[1].value);
    return patch ? patch : RecognizeGate(graph, constant, factors[1].value, factors[0].value);
}

/// Starts from the clamp, or from the layer that scales the clamp's range to [0, 1].
Patch RecognizeHardSigmoid(Rewriter& graph, const SymNode& node)
{
    const ValueId output = node.outputs[0];
    const Affine outer = ReadSharedAffine(graph, output);
    const auto clamp = ProducerOf(graph, outer.value, Clamp);
    if (!clamp || (outer.value != output && graph.CountReads(outer.value) != 1))
        return {};
    const Affine inner = ReadAffine(graph, clamp.Input());
    const std::optional<Ramp> ramp = ReadRamp(outer, *clamp, inner.scale, inner.shift);
    // A sigmoid is 1/2 at 0. Any other ramp is a plain clamp, or a min-max scaler whose exact subtraction must stay.
    if (!ramp || !IsOne(ramp->height) || !IsNear(ramp->offset, 0.5))
        return {};
    const UnaryDescriptor layer = {HardSigmoid, ToFloat(ramp->slope), ToFloat(ramp->offset)};
    return compose::Reshape(graph, graph.Add(layer, {inner.value}), graph.Shape(output));
}

template <Patch (*Apply)(Rewriter&, const SymNode&)>
Patch OnFloat32(Rewriter& graph, const SymNode& node)
{
    return graph.Type(node.outputs[0]) == DataType::Float32 ? Apply(graph, node) : Patch();
}

} // namespace

Span<Rule> RecognizingRules()
{
    static const std::vector<Rule> rules = {
        {LayerKind::Binary, OnFloat32<RecognizeSelfGating>, "recognize a gated activation", Effect::Regroups},
        {LayerKind::Binary, OnFloat32<RecognizeHardSigmoid>, "recognize hard-sigmoid", Effect::Regroups},
        {LayerKind::Unary, OnFloat32<RecognizeHardSigmoid>, "recognize hard-sigmoid", Effect::Regroups},
        {LayerKind::Binary, OnFloat32<RecognizeNormalization>, "recognize normalization", Effect::Regroups},
        {LayerKind::Binary, OnFloat32<RecognizeExpandedNormalization>, "recognize normalization", Effect::Regroups},
        {LayerKind::Binary, OnFloat32<AbsorbGainOrBias>, "absorb a gain or a bias", Effect::Regroups},
        {LayerKind::Binary, OnFloat32<RecognizeSoftmax>, "recognize softmax", Effect::Regroups},
        {LayerKind::MatMul, OnFloat32<RecognizeAttention>, "recognize attention", Effect::Regroups},
        {LayerKind::Binary, OnFloat32<RecognizeRotaryOfRows>, "recognize a rotary embedding"},
        {LayerKind::Concat, OnFloat32<RecognizeRotaryOfPairs>, "recognize a rotary embedding"},
        {LayerKind::Concat, OnFloat32<AbsorbUnturnedElements>, "recognize a partial rotary embedding"},
    };
    return rules;
}

} // namespace ulna::rewrites
