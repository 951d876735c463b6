// Rewrites each run of float16 layers to float32, with conversions only at its ends. The other rules then need know
// only float32, and a backend without float16 kernels is quicker and nearer to the true result than if each layer
// rounded. The values are flagged, so that placement can offer the layers in float16 again (see Float16Runs.hpp).
#include "compiler/rewrites/Rewriter.hpp"
#include "graph/compose/Compose.hpp"
#include "graph/layers/Float16.hpp"

#include <algorithm>
#include <unordered_set>

namespace ulna::rewrites
{
namespace
{

/// The results of the model's own casts, whose rounding is what it asks for. Other conversions are part of some layer.
std::unordered_set<ValueId> FindCasts(const Rewriter& graph)
{
    const std::vector<const SymNode*> nodes = graph.Nodes();
    std::unordered_set<const Origin*> others;
    for (const SymNode* node : nodes)
    {
        if (node->Kind() != LayerKind::Convert)
            others.insert(node->origins.front().get());
    }
    std::unordered_set<ValueId> casts;
    for (const SymNode* node : nodes)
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

Patch Widen(Rewriter& graph, const std::unordered_set<ValueId>& casts, const SymNode& node)
{
    // Moving float16 is quicker than moving float32, so it joins a run but starts none.
    const bool follows = MovesFloat16(node.operation.Hint()) || node.Kind() == LayerKind::Convert;
    const auto invites = [&](ValueId input) {
        return follows ? FindUnrounded(graph, casts, input).has_value()
                       : ComputesFloat16(node.operation.Hint()) && graph.Type(input) == DataType::Float16;
    };
    if (std::ranges::none_of(node.inputs, invites))
        return {};

    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& input : inputs)
    {
        if (const std::optional<ValueId> unrounded = FindUnrounded(graph, casts, input))
            input = *unrounded;
        else if (graph.Type(input) == DataType::Float16)
            graph.FlagAsFloat16(input = compose::Convert(graph, input, DataType::Float32));
    }
    const ValueId wide = node.Kind() == LayerKind::Convert ? inputs[0] : graph.Add(node.operation, inputs);
    if (graph.Type(node.outputs[0]) == DataType::Float16)
        graph.FlagAsFloat16(wide);
    return compose::Convert(graph, wide, graph.Info(node.outputs[0]));
}

/// Flags the float32 side of the conversions that a front end has put around a layer.
void FlagWidenedValues(Rewriter& graph, const std::unordered_set<ValueId>& casts)
{
    for (const SymNode* node : graph.Nodes())
    {
        if (node->Kind() != LayerKind::Convert)
            continue;
        if (graph.Type(node->inputs[0]) == DataType::Float16)
            graph.FlagAsFloat16(node->outputs[0]);
        else if (graph.Type(node->outputs[0]) == DataType::Float16 && !casts.contains(node->outputs[0]))
            graph.FlagAsFloat16(node->inputs[0]);
    }
}

} // namespace

void WidenHalves(Rewriter& graph)
{
    const auto makesHalves = [&](const SymNode* node) { return graph.Type(node->outputs[0]) == DataType::Float16; };
    if (std::ranges::none_of(graph.Nodes(), makesHalves))
        return;
    const std::unordered_set<ValueId> casts = FindCasts(graph);
    FlagWidenedValues(graph, casts);
    graph.Sweep({}, {[&](const SymNode& node) { return Widen(graph, casts, node); }, "compute float16 in float32"});
}

} // namespace ulna::rewrites
