// Float16 is for storage: kernels compute in float32. So a run of float16 layers converts only at its ends, and is both
// quicker and nearer to the true result than if each layer rounded.
#include "compiler/rewrites/Rewriter.hpp"
#include "graph/compose/Compose.hpp"

#include <algorithm>
#include <unordered_set>

namespace ulna::rewrites
{
namespace
{

bool Computes(LayerKind kind)
{
    using enum LayerKind;
    return kind == Unary || kind == Binary || kind == Compare || kind == Select || kind == Reduce ||
           kind == ArgReduce || kind == CumSum;
}

bool Moves(LayerKind kind)
{
    using enum LayerKind;
    return kind == Reshape || kind == Transpose || kind == Slice || kind == Concat || kind == Pad || kind == Gather;
}

/// The results of the model's own casts, whose rounding is what it asks for. Other conversions are part of some layer.
std::unordered_set<ValueId> FindCasts(const Rewriter& graph)
{
    const std::vector<const Node*> nodes = graph.Nodes();
    std::unordered_set<const Origin*> others;
    for (const Node* node : nodes)
    {
        if (node->Kind() != LayerKind::Convert)
            others.insert(node->origins.front().get());
    }
    std::unordered_set<ValueId> casts;
    for (const Node* node : nodes)
    {
        if (!others.contains(node->origins.front().get()))
            casts.insert(node->outputs[0]);
    }
    return casts;
}

/// The float32 that a float16 was rounded from, unless the model asks for that rounding, or a step would show it.
std::optional<ValueId> FindUnrounded(const Rewriter& graph, const std::unordered_set<ValueId>& casts, ValueId value)
{
    const auto convert = graph.Producer<ConvertDescriptor>(value);
    const bool narrows =
        convert && convert->type == DataType::Float16 && graph.Type(convert.Input()) == DataType::Float32;
    return narrows && !casts.contains(value) && !graph.MeetsStep(value) ? std::optional(convert.Input()) : std::nullopt;
}

Patch Widen(Rewriter& graph, const std::unordered_set<ValueId>& casts, const Node& node)
{
    // Moving float16 is quicker than moving float32, so it joins a run but starts none.
    const bool follows = Moves(node.Kind()) || node.Kind() == LayerKind::Convert;
    const auto invites = [&](ValueId input) {
        return follows ? FindUnrounded(graph, casts, input).has_value()
                       : Computes(node.Kind()) && graph.Type(input) == DataType::Float16;
    };
    if (std::ranges::none_of(node.inputs, invites))
        return {};

    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& input : inputs)
    {
        if (const std::optional<ValueId> unrounded = FindUnrounded(graph, casts, input))
            input = *unrounded;
        else if (graph.Type(input) == DataType::Float16)
            input = compose::Convert(graph, input, DataType::Float32);
    }
    const ValueId wide = node.Kind() == LayerKind::Convert ? inputs[0] : graph.Add(node.operation, inputs);
    return compose::Convert(graph, wide, graph.Info(node.outputs[0]));
}

} // namespace

void WidenHalves(Rewriter& graph)
{
    const auto makesHalves = [&](const Node* node) { return graph.Type(node->outputs[0]) == DataType::Float16; };
    if (std::ranges::none_of(graph.Nodes(), makesHalves))
        return;
    const std::unordered_set<ValueId> casts = FindCasts(graph);
    graph.Sweep({}, {[&](const Node& node) { return Widen(graph, casts, node); }, "compute float16 in float32"});
}

} // namespace ulna::rewrites
