// A rule that splits the instance normalization of a 1-D signal into reductions and elementwise layers. The primitive
// needs each channel's samples side by side, so after a convolution it would cost a transpose on each side.
#include "compiler/rewrites/Rewriter.hpp"
#include "graph/compose/Compose.hpp"

namespace ulna::rewrites
{
namespace
{

/// Fewer channels would not fill the vectors of the separate layers.
constexpr std::int64_t LeastChannels = 16;

Patch SplitInstanceNorm(Rewriter& graph, const SymNode& node)
{
    using enum BinaryFunction;
    const auto transpose = graph.SoleProducer<TransposeDescriptor>(node.inputs[0]);
    if (!transpose || node.inputs.size() > 1 || graph.Rank(node.inputs[0]) != 3 || transpose->from[0] != 0 ||
        transpose->from[2] != 1)
        return {};
    const ValueId x = transpose.Input();
    if (!(graph.Producer<SymConvolution>(x) || graph.Producer<SymTransposedConvolution>(x)) ||
        graph.Shape(x)[2] < LeastChannels || graph.Shape(x)[1] == 0)
        return {};
    const auto& layer = *node.operation.As<NormalizationDescriptor>();
    const auto mean = [&](ValueId value) {
        return graph.Add(ReduceDescriptor{ReduceFunction::Mean, {false, true}}, {value});
    };
    const ValueId deviations = layer.centred ? compose::Binary(graph, Sub, x, mean(x)) : x;
    const ValueId variance = mean(compose::Binary(graph, Mul, deviations, deviations));
    const ValueId inverse =
        graph.Add(UnaryDescriptor{UnaryFunction::Rsqrt},
                  {compose::Binary(graph, Add, variance, compose::Scalar(graph, graph.Info(x), layer.epsilon))});
    return graph.Add(*transpose, {compose::Binary(graph, Mul, deviations, inverse)});
}

} // namespace

Span<Rule> SplittingRules()
{
    static const std::vector<Rule> rules = {
        {LayerKind::Normalization, SplitInstanceNorm, "split an instance normalization", Effect::Regroups}};
    return rules;
}

} // namespace ulna::rewrites
