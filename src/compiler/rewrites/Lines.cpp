// Backends have their kernels for single channels in two dimensions, so a line becomes an image of one row. A
// volume is pooled or resized in two passes: each plane as an image, and then the line of planes.
#include "compiler/rewrites/Order.hpp"
#include "compiler/rewrites/Rewriter.hpp"
#include "graph/Compose.hpp"

namespace ulna::rewrites
{
namespace
{

template <typename T>
void InsertHeight(std::array<T, 3>& perAxis, T height)
{
    perAxis = {height, perAxis[0], height};
}

void InsertHeight(Window& window)
{
    InsertHeight(window.stride, 1U);
    InsertHeight(window.dilation, 1U);
    InsertHeight(window.padBefore, 0U);
    InsertHeight(window.padAfter, 0U);
}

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
    InsertHeight(layer.window);
    return RunAsImage(graph, node, layer);
}

Patch LiftPooling(Rewriter& graph, const Node& node)
{
    PoolingDescriptor layer = *node.operation.As<PoolingDescriptor>();
    InsertHeight(layer.size, 1U);
    InsertHeight(layer.window);
    return RunAsImage(graph, node, layer);
}

Patch LiftResize(Rewriter& graph, const Node& node)
{
    ResizeDescriptor layer = *node.operation.As<ResizeDescriptor>();
    InsertHeight(layer.size, 1U);
    InsertHeight(layer.shift, 0.0F);
    InsertHeight(layer.scale, 1.0F);
    InsertHeight(layer.offset, 0.0F);
    return RunAsImage(graph, node, layer);
}

template <typename T>
void DropDepth(std::array<T, 3>& perAxis, T unused)
{
    perAxis = {perAxis[1], perAxis[2], unused};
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
    const ValueId planes = compose::Reshape(graph, node.inputs[0], {from[0] * from[1], from[2], from[3], from[4]});
    const ValueId line =
        compose::Reshape(graph, graph.Add(onPlanes, {planes}), {from[0], from[1], to[2] * to[3] * to[4]});
    return compose::Reshape(graph, graph.Add(node.operation, {line}), to);
}

Patch SplitPooling(Rewriter& graph, const Node& node)
{
    PoolingDescriptor layer = *node.operation.As<PoolingDescriptor>();
    DropDepth(layer.size, 1U);
    DropDepth(layer.window.stride, 1U);
    DropDepth(layer.window.dilation, 1U);
    DropDepth(layer.window.padBefore, 0U);
    DropDepth(layer.window.padAfter, 0U);
    return RunInTwoPasses(graph, node, layer);
}

Patch SplitResize(Rewriter& graph, const Node& node)
{
    ResizeDescriptor layer = *node.operation.As<ResizeDescriptor>();
    DropDepth(layer.size, 1U);
    DropDepth(layer.shift, 0.0F);
    DropDepth(layer.scale, 1.0F);
    DropDepth(layer.offset, 0.0F);
    return RunInTwoPasses(graph, node, layer);
}

} // namespace

Span<Rule> LiftingRules()
{
    static const std::vector<Rule> rules = {
        {LayerKind::Convolution, LiftDepthwise}, {LayerKind::Pooling, LiftPooling}, {LayerKind::Resize, LiftResize},
        {LayerKind::Pooling, SplitPooling},      {LayerKind::Resize, SplitResize},
    };
    return rules;
}

} // namespace ulna::rewrites
