// Rules that lift 1-D depthwise convolutions, poolings and resizes to 2-D, because backends have their fast per-channel
// kernels only for images. A 1-D signal becomes an image of one row. A 3-D volume is pooled or resized in two passes:
// first each plane as an image, and then along the depth as a 1-D signal.
#include "compiler/rewrites/Rewriter.hpp"
#include "compiler/rewrites/layout/Order.hpp"
#include "graph/compose/Compose.hpp"

namespace ulna::rewrites
{
namespace
{

/// Calls change(field, idle) for each field that has one entry per spatial axis. `idle` is the entry that does nothing
/// along an axis of size 1.
template <typename Change>
void ForEachSpatialField(SymWindow& window, const Change& change)
{
    change(window.stride, 1U);
    change(window.dilation, 1U);
    change(window.padBefore, 0U);
    change(window.padAfter, 0U);
}

template <typename Change>
void ForEachSpatialField(SymPooling& layer, const Change& change)
{
    change(layer.size, 1U);
    ForEachSpatialField(layer.window, change);
}

template <typename Change>
void ForEachSpatialField(SymResize& layer, const Change& change)
{
    change(layer.size, 1U);
    change(layer.shift, 0.0F);
    change(layer.scale, SymRatio{1});
    change(layer.offset, SymRatio{0});
}

constexpr auto InsertHeight = [](auto& field, auto idle) { field = {idle, field[0], idle}; };
constexpr auto DropDepth = [](auto& field, auto idle) { field = {field[1], field[2], idle}; };

/// The image and any weights get the new axis, and a bias stays as it is.
Patch RunAsImage(Rewriter& graph, const SymNode& node, const SymOperation& operation)
{
    if (graph.Rank(node.inputs[0]) != 3)
        return std::nullopt;
    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& input : inputs)
        input = graph.Rank(input) == 3 ? compose::InsertAxis(graph, input, 1) : input;
    const SymInfo result = graph.Info(node.outputs[0]);
    return compose::Reshape(graph, graph.Add(operation, inputs, {result}), result.GetShape());
}

Patch LiftDepthwise(Rewriter& graph, const SymNode& node)
{
    SymConvolution layer = *node.operation.As<SymConvolution>();
    const SymShape weights = graph.Shape(node.inputs[1]);
    if (layer.groups == 1 || layer.groups != weights[0] || weights[2] != 1)
        return std::nullopt;
    ForEachSpatialField(layer.window, InsertHeight);
    return RunAsImage(graph, node, layer);
}

template <typename Descriptor>
Patch LiftOneDimensional(Rewriter& graph, const SymNode& node)
{
    Descriptor layer = *node.operation.As<Descriptor>();
    ForEachSpatialField(layer, InsertHeight);
    return RunAsImage(graph, node, layer);
}

/// The second pass reuses the node's own operation, because a 1-D tensor uses only its first spatial axis.
Patch RunInTwoPasses(Rewriter& graph, const SymNode& node, const SymOperation& onPlanes)
{
    const SymShape from = graph.Shape(node.inputs[0]);
    const SymShape to = graph.Shape(node.outputs[0]);
    // Integers would be rounded twice.
    if (from.GetNumDimensions() != 5 || graph.Type(node.inputs[0]) != DataType::Float32 || !HasOrders(from) ||
        !HasOrders(to))
        return std::nullopt;
    // An average of averages is rounded twice too, which a strict value does not allow.
    const auto* pooling = node.operation.As<SymPooling>();
    if (pooling && pooling->function == PoolingFunction::Average && graph.IsStrict(node.outputs[0]))
        return std::nullopt;
    const ValueId planes = compose::Reshape(graph, node.inputs[0], {from[0] * from[1], from[2], from[3], from[4]});
    const ValueId line =
        compose::Reshape(graph, graph.Add(onPlanes, {planes}), {from[0], from[1], to[2] * to[3] * to[4]});
    return compose::Reshape(graph, graph.Add(node.operation, {line}), to);
}

template <typename Descriptor>
Patch SplitVolume(Rewriter& graph, const SymNode& node)
{
    Descriptor layer = *node.operation.As<Descriptor>();
    ForEachSpatialField(layer, DropDepth);
    return RunInTwoPasses(graph, node, layer);
}

} // namespace

Span<Rule> LiftingRules()
{
    static const std::vector<Rule> rules = {
        {LayerKind::Convolution, LiftDepthwise, "lift 1-D to 2-D"},
        {LayerKind::Pooling, LiftOneDimensional<SymPooling>, "lift 1-D to 2-D"},
        {LayerKind::Resize, LiftOneDimensional<SymResize>, "lift 1-D to 2-D"},
        {LayerKind::Pooling, SplitVolume<SymPooling>, "split a volume"},
        {LayerKind::Resize, SplitVolume<SymResize>, "split a volume"},
    };
    return rules;
}

} // namespace ulna::rewrites
