// Rules that drop a layer which changes nothing, or make one of two.
#include "compiler/rewrites/Rewriter.hpp"
#include "graph/Compose.hpp"

namespace ulna::rewrites
{
namespace
{

Patch MergeReshapes(Rewriter& graph, const Node& node)
{
    const auto inner = graph.Producer<ReshapeDescriptor>(node.inputs[0]);
    return inner ? compose::Reshape(graph, inner.Input(), graph.Shape(node.outputs[0])) : Patch();
}

} // namespace

Span<Rule> SimplifyingRules()
{
    static const std::vector<Rule> rules = {{LayerKind::Reshape, MergeReshapes}};
    return rules;
}

} // namespace ulna::rewrites
