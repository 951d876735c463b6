#include "compiler/Rewrites.hpp"

#include <algorithm>
#include <array>

namespace ulna
{
namespace
{

/// A rule looks at a node and at the producer of its first input. It may return one node that does the work of both.
/// The producer stays for as long as anything else reads it.
using Rule = std::optional<Node> (*)(const Graph& graph, const Node& producer, const Node& node);

bool IsZero(const Value& value)
{
    if (!value.constant)
        return false;
    const std::int64_t stored = value.info.IsQuantized() ? value.info.GetQuantizationOffset() : 0;
    const std::shared_ptr<const void> bytes = value.constant->Read();
    const auto* first = static_cast<const std::byte*>(bytes.get());
    return std::equal(first, first + value.info.GetNumBytes(), reinterpret_cast<const std::byte*>(&stored));
}

std::optional<Node> FoldPadIntoConvolution(const Graph& graph, const Node& producer, const Node& node)
{
    const auto* pad = producer.operation.As<PadDescriptor>();
    const auto* convolution = node.operation.As<ConvolutionDescriptor>();
    if (!pad || !convolution || !IsZero(graph.values[producer.inputs[1]]))
        return std::nullopt;
    const TensorInfo& image = graph.values[producer.inputs[0]].info;
    const unsigned last = image.GetNumDimensions() - 1;
    if (image.GetNumElements() == 0 || (pad->before[0] | pad->after[0] | pad->before[last] | pad->after[last]) != 0)
        return std::nullopt;
    ConvolutionDescriptor padded = *convolution;
    for (unsigned axis = 1; axis < last; ++axis)
    {
        unsigned& before = padded.window.padBefore[axis - 1];
        unsigned& after = padded.window.padAfter[axis - 1];
        if (__builtin_add_overflow(before, pad->before[axis], &before) ||
            __builtin_add_overflow(after, pad->after[axis], &after))
            return std::nullopt;
    }
    Node merged = node;
    merged.operation = padded;
    return merged;
}

std::optional<Node> MergeReshapes(const Graph& /*graph*/, const Node& producer, const Node& node)
{
    if (producer.Kind() != LayerKind::Reshape || node.Kind() != LayerKind::Reshape)
        return std::nullopt;
    return node;
}

constexpr std::array<Rule, 2> Rules = {FoldPadIntoConvolution, MergeReshapes};

void RemoveDeadNodes(Graph& graph)
{
    std::vector<bool> needed(graph.values.size());
    for (const ValueId output : graph.outputs)
        needed[output] = true;
    const auto isDead = [&](const Node& node) {
        return std::ranges::none_of(node.outputs, [&](ValueId output) { return needed[output]; });
    };
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node)
    {
        if (isDead(*node))
            continue;
        for (const ValueId input : node->inputs)
            needed[input] = true;
    }
    std::erase_if(graph.nodes, isDead);
}

} // namespace

void Rewrite(Graph& graph)
{
    // A node carries the origins of all that it absorbed: along a long chain, that must not grow without bound.
    constexpr std::size_t maxOrigins = 16;
    const Uses uses(graph);
    for (Node& node : graph.nodes)
    {
        for (const Rule rule : Rules)
        {
            const NodeId before = node.inputs.empty() ? NoNode : uses.Producer(node.inputs[0]);
            if (before == NoNode || graph.nodes[before].origins.size() >= maxOrigins)
                break;
            const Node& producer = graph.nodes[before];
            if (std::optional<Node> merged = rule(graph, producer, node))
            {
                merged->inputs[0] = producer.inputs[0];
                merged->AbsorbOrigins(producer);
                node = std::move(*merged);
            }
        }
    }
    RemoveDeadNodes(graph);
    graph.Check();
}

} // namespace ulna
