// Rules that fold a layer into the convolution, product or pool next to it.
#include "compiler/rewrites/Rewriter.hpp"

namespace ulna::rewrites
{
namespace
{

Patch FoldPadIntoConvolution(Rewriter& graph, const Node& node)
{
    const auto pad = graph.Producer<PadDescriptor>(node.inputs[0]);
    if (!pad || graph.ScalarOf(pad.Input(1)) != 0.0)
        return {};
    const TensorShape image = graph.Shape(pad.Input());
    const unsigned last = image.GetNumDimensions() - 1;
    if (image.GetNumElements() == 0 || (pad->before[0] | pad->after[0] | pad->before[last] | pad->after[last]) != 0)
        return {};
    ConvolutionDescriptor padded = *node.operation.As<ConvolutionDescriptor>();
    for (unsigned axis = 1; axis < last; ++axis)
    {
        unsigned& before = padded.window.padBefore[axis - 1];
        unsigned& after = padded.window.padAfter[axis - 1];
        if (__builtin_add_overflow(before, pad->before[axis], &before) ||
            __builtin_add_overflow(after, pad->after[axis], &after))
            return {};
    }
    std::vector<ValueId> inputs = node.inputs;
    inputs[0] = pad.Input();
    return graph.Add(padded, inputs, {graph.Info(node.outputs[0])});
}

} // namespace

Span<Rule> FoldingRules()
{
    static const std::vector<Rule> rules = {{LayerKind::Convolution, FoldPadIntoConvolution}};
    return rules;
}

} // namespace ulna::rewrites
