// Rules that fold a Pad layer into the padding of the convolution or pooling that reads it.
#include "compiler/rewrites/Rewriter.hpp"
#include "graph/compose/Compose.hpp"

#include <algorithm>

namespace ulna::rewrites
{
namespace
{

/// The padding of an image along its spatial axes alone.
struct Margins
{
    ValueId image; ///< The image before it is padded.
    double filler;
    SymWindow window; ///< The reader's window, with these margins added to its padding.
};

/// Looks through a reshape that only moves axes of size 1, which is how an image of one channel changes its layout.
std::optional<Margins> FindMargins(Rewriter& graph, ValueId padded, SymWindow window)
{
    const auto reshape = graph.Producer<SymReshape>(padded);
    const auto pad = graph.Producer<SymPad>(reshape ? reshape.Input() : padded);
    const std::optional<double> filler = pad ? graph.ScalarOf(pad.Input(1)) : std::nullopt;
    if (!filler || graph.Shape(pad.Input()).IsEmpty())
        return std::nullopt;
    const SymShape own = graph.Shape(pad.Output());
    SymShape shape = graph.Shape(padded);
    const unsigned last = shape.GetNumDimensions() - 1;
    unsigned from = 0;
    for (unsigned axis = 0; axis <= last; ++axis)
    {
        if (shape[axis] == 1)
            continue;
        while (own[from] == 1)
            ++from;
        const Dim before = pad->before[from];
        const Dim after = pad->after[from];
        if (own[from++] != shape[axis])
            return std::nullopt;
        if (Same(before, 0) && Same(after, 0))
            continue;
        if (axis == 0 || axis == last)
            return std::nullopt;
        window.padBefore[axis - 1] += before;
        window.padAfter[axis - 1] += after;
        if (std::max(window.padBefore[axis - 1].Hint(), window.padAfter[axis - 1].Hint()) >
            std::numeric_limits<unsigned>::max())
            return std::nullopt;
        shape[axis] -= before + after;
    }
    return Margins{compose::Reshape(graph, pad.Input(), shape), *filler, window};
}

Patch FoldPadIntoConvolution(Rewriter& graph, const SymNode& node)
{
    SymConvolution convolution = *node.operation.As<SymConvolution>();
    const std::optional<Margins> margins = FindMargins(graph, node.inputs[0], convolution.window);
    // A convolution with run-time zero points among its inputs pads with the zero point, and not with a stored 0.
    if (!margins || margins->filler != 0 || node.inputs.size() > 3)
        return {};
    convolution.window = margins->window;
    std::vector<ValueId> inputs = node.inputs;
    inputs[0] = margins->image;
    return graph.Add(convolution, inputs, {graph.Info(node.outputs[0])});
}

/// A max pool can ignore padding whose value is not above any element, such as 0 after a ReLU, provided that every
/// window contains at least one real element.
Patch FoldPadIntoMaximum(Rewriter& graph, const SymNode& node)
{
    SymPooling pooling = *node.operation.As<SymPooling>();
    const std::optional<Margins> margins = FindMargins(graph, node.inputs[0], pooling.window);
    if (!margins || pooling.function != PoolingFunction::Max || graph.Type(margins->image) != DataType::Float32)
        return {};
    const auto clamp = graph.Producer<UnaryDescriptor>(margins->image);
    const bool isBounded = clamp && clamp->function == UnaryFunction::Clamp;
    pooling.window = margins->window;
    bool ignores = margins->filler <= (isBounded ? clamp->alpha : -std::numeric_limits<float>::infinity());
    for (unsigned axis = 0; axis + 2 < graph.Rank(margins->image); ++axis)
        ignores = ignores && pooling.window.dilation[axis] == 1 &&
                  pooling.window.padBefore[axis] < pooling.size[axis] &&
                  pooling.window.padAfter[axis] < pooling.size[axis];
    return ignores ? graph.Add(pooling, {margins->image}) : Patch();
}

} // namespace

Span<Rule> PaddingRules()
{
    static const std::vector<Rule> rules = {
        {LayerKind::Convolution, FoldPadIntoConvolution, "fold a pad into a convolution"},
        {LayerKind::Pooling, FoldPadIntoMaximum, "fold a pad into a max pool"},
    };
    return rules;
}

} // namespace ulna::rewrites
