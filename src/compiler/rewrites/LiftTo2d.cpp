// Backends have their kernels for single channels in two dimensions, so a line becomes an image of one row. A
// volume is pooled or resized in two passes: each plane as an image, and then the line of planes.
#include "compiler/rewrites/Order.hpp"
#include "compiler/rewrites/Rewriter.hpp"
#include "graph/compose/Compose.hpp"

namespace ulna::rewrites
{
namespace
{

/// Calls change(field, idle) for each field that has an entry for each spatial axis. `idle` is the entry of an axis of
/// one element, along which nothing happens.
template <typename Change>
void ForEachSpatialField(Window& window, const Change& change)
{
    change(window.stride, 1U);
    change(window.dilation, 1U);
    change(window.padBefore, 0U);
    change(window.padAfter, 0U);
}

template <typename Change>
void ForEachSpatialField(PoolingDescriptor& layer, const Change& change)
{
    change(layer.size, 1U);
    ForEachSpatialField(layer.window, change);
}

template <typename Change>
void ForEachSpatialField(ResizeDescriptor& layer, const Change& change)
{
    change(layer.size, 1U);
    change(layer.shift, 0.0F);
    change(layer.scale, 1.0F);
    change(layer.offset, 0.0F);
}

constexpr auto InsertHeight = [](auto& field, auto idle) { field = {idle, field[0], idle}; };
constexpr auto DropDepth = [](auto& field, auto idle) { field = {field[1], field[2], idle}; };

/// The image and any weights get the new axis, and a bias stays as it is.
Patch RunAsImage(Rewriter& graph, const Node& node, const Operation& operation)
{
    if (graph.Rank(node.inputs[0]) != 3)
        return std::nullopt;
    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& input : inputs)
        input = graph.Rank(input) == 3 ? compose::InsertAxis(graph, input, 1) : input;
    const TensorInfo result = graph.Info(node.outputs[0]);
    return compose::Reshape(graph, graph.Add(operation, inputs, {result}), result.GetShape());
}

Patch LiftDepthwise(Rewriter& graph, const Node& node)
{
    ConvolutionDescriptor layer = *node.operation.As<ConvolutionDescriptor>();
    const TensorShape weights = graph.Shape(node.inputs[1]);
    if (layer.groups == 1 || layer.groups != weights[0] || weights[2] != 1)
        return std::nullopt;
    ForEachSpatialField(layer.window, InsertHeight);
    return RunAsImage(graph, node, layer);
}

template <typename Descriptor>
Patch LiftOneDimensional(Rewriter& graph, const Node& node)
{
    Descriptor layer = *node.operation.As<Descriptor>();
    ForEachSpatialField(layer, InsertHeight);
    return RunAsImage(graph, node, layer);
}

/// The node's own operation serves for the line, since that has only the first spatial axis.
Patch RunInTwoPasses(Rewriter& graph, const Node& node, const Operation& onPlanes)
{
    const TensorShape from = graph.Shape(node.inputs[0]);
    const TensorShape to = graph.Shape(node.outputs[0]);
    // Integers would be rounded twice.
    if (from.GetNumDimensions() != 5 || graph.Type(node.inputs[0]) != DataType::Float32 || !HasOrders(from) ||
        !HasOrders(to))
        return std::nullopt;
    // So would a mean of means.
    const auto* pooling = node.operation.As<PoolingDescriptor>();
    if (pooling && pooling->function == PoolingFunction::Average && graph.IsStrict(node.outputs[0]))
        return std::nullopt;
    const ValueId planes = compose::Reshape(graph, node.inputs[0], {from[0] * from[1], from[2], from[3], from[4]});
    const ValueId line =
        compose::Reshape(graph, graph.Add(onPlanes, {planes}), {from[0], from[1], to[2] * to[3] * to[4]});
    return compose::Reshape(graph, graph.Add(node.operation, {line}), to);
}

template <typename Descriptor>
Patch SplitVolume(Rewriter& graph, const Node& node)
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
        {LayerKind::Pooling, LiftOneDimensional<PoolingDescriptor>, "lift 1-D to 2-D"},
        {LayerKind::Resize, LiftOneDimensional<ResizeDescriptor>, "lift 1-D to 2-D"},
        {LayerKind::Pooling, SplitVolume<PoolingDescriptor>, "split a volume"},
        {LayerKind::Resize, SplitVolume<ResizeDescriptor>, "split a volume"},
    };
    return rules;
}

} // namespace ulna::rewrites
