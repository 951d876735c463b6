// Rules that run a pool or a resize on channels-first data as it lies. Such a layer takes each channel by itself, so
// each *plane* can count as an image of one channel, and the transpose before the layer can move to its result:
//
//     [N, C, H, W] -> Transpose -> layer      becomes      [N * C, H, W, 1] -> layer -> Transpose
#include "compiler/rewrites/Algebra.hpp"
#include "compiler/rewrites/Rewriter.hpp"
#include "compiler/rewrites/layout/Order.hpp"
#include "graph/compose/Compose.hpp"
#include "graph/compose/Term.hpp"

namespace ulna::rewrites
{
namespace
{

/// The order that makes a channels-last tensor of this shape from its planes.
Order OrderOfPlanes(const SymShape& shape)
{
    const unsigned last = shape.GetNumDimensions() - 1;
    return Order({shape[0], shape[last], compose::Extent(shape, 1, last)}, {{0, 2, 1}});
}

Patch RunOnPlanes(Rewriter& graph, const SymNode& node)
{
    const SymShape from = graph.Shape(node.inputs[0]);
    const SymShape to = graph.Shape(node.outputs[0]);
    const auto transpose = graph.SoleProducer<TransposeDescriptor>(Unshaped(graph, node.inputs[0]));
    if (!transpose || graph.CountReads(node.inputs[0]) != 1 || graph.Type(node.inputs[0]) != DataType::Float32 ||
        !HasOrders(from) || !HasOrders(to) || Order(graph.Shape(transpose.Input()), *transpose) != OrderOfPlanes(from))
        return {};
    const unsigned last = from.GetNumDimensions() - 1;
    SymShape planes = from;
    planes[0] = from[0] * from[last];
    planes[last] = 1;
    const ValueId result = graph.Add(node.operation, {compose::Reshape(graph, transpose.Input(), planes)});
    return Rearrange(graph, result, OrderOfPlanes(to), to);
}

/// With few channels, picking a quarter of the elements one by one costs less than transposing them all.
Patch ShrinkPlanes(Rewriter& graph, const SymNode& node)
{
    const TensorShape from = graph.Shape(node.inputs[0]).Hint();
    const bool pays = node.operation.As<SymResize>()->method == ResizeMethod::Nearest && *(from.end() - 1) <= 4 &&
                      graph.Shape(node.outputs[0]).Hint().GetNumElements() <= from.GetNumElements() / 4;
    return pays ? RunOnPlanes(graph, node) : std::nullopt;
}

/// A backend may fuse the pool of an image with the transposes on both sides. That of a volume becomes two layers, so
/// its transposes must cancel here. Small windows along long rows are as quick with one channel as with many.
Patch PoolPlanesOfVolume(Rewriter& graph, const SymNode& node)
{
    const SymNode* reader = graph.SoleReader(node.outputs[0]);
    const TensorShape to = graph.Shape(node.outputs[0]).Hint();
    if (to.GetNumDimensions() != 5 || !reader || reader->Kind() != LayerKind::Transpose)
        return {};
    const PoolingDescriptor layer = *node.operation.Hint().As<PoolingDescriptor>();
    const bool isSmall = layer.size[1] <= 3 && layer.size[2] <= 3 && layer.window.stride[2] <= 2;
    return isSmall && to[2] >= 4 && to[3] >= 16 ? RunOnPlanes(graph, node) : std::nullopt;
}

} // namespace

Span<Rule> PlaneRules()
{
    static const std::vector<Rule> rules = {
        {LayerKind::Resize, ShrinkPlanes, "run on planes"},
        {LayerKind::Pooling, PoolPlanesOfVolume, "run on planes"},
    };
    return rules;
}

} // namespace ulna::rewrites
