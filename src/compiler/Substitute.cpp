// Offers each backend its subgraphs, and substitutes the fused or precompiled layers that it asks for.
#include "base/Format.hpp"
#include "compiler/Schedule.hpp"

#include <algorithm>
#include <numeric>
#include <queue>

namespace ulna
{
namespace
{

using Group = std::vector<NodeId>; ///< In running order.

/// Splits the graph into subgraphs that can each be replaced by one node without creating a cycle.
///
/// A node's phase is the largest number of backend changes on any path to it. Connected nodes with the same phase and
/// backend form a subgraph. A path that leaves it can reach only later phases, so it never comes back.
std::vector<Group> FindSubgraphs(const Graph& graph, const Uses& uses)
{
    std::vector<std::size_t> phases(graph.nodes.size());
    std::vector<NodeId> leaders(graph.nodes.size());
    std::iota(leaders.begin(), leaders.end(), 0);
    const auto leaderOf = [&](NodeId id) {
        while (leaders[id] != id)
            id = leaders[id] = leaders[leaders[id]];
        return id;
    };
    for (NodeId id = 0; id < graph.nodes.size(); ++id)
    {
        const Node& node = graph.nodes[id];
        for (const ValueId input : node.inputs)
        {
            if (const NodeId from = uses.Producer(input); from != NoNode)
                phases[id] = std::max(phases[id],
                                      phases[from] + (graph.nodes[from].placement.backend != node.placement.backend));
        }
        for (const ValueId input : node.inputs)
        {
            if (const NodeId from = uses.Producer(input); from != NoNode && phases[from] == phases[id])
                leaders[leaderOf(id)] = leaderOf(from);
        }
    }
    std::vector<Group> groups(graph.nodes.size());
    for (NodeId id = 0; id < graph.nodes.size(); ++id)
        groups[leaderOf(id)].push_back(id);
    std::erase_if(groups, [](const Group& group) { return group.empty(); });
    return groups;
}

ValueIds OutputsOf(const Graph& graph, const Uses& uses, const Group& group)
{
    const auto isOutside = [&](NodeId id) { return !std::ranges::binary_search(group, id); };
    ValueIds outputs;
    for (const NodeId id : group)
    {
        for (const ValueId output : graph.nodes[id].outputs)
        {
            if (uses.IsOutput(output) || std::ranges::any_of(uses.Consumers(output), isOutside))
                outputs.push_back(output);
        }
    }
    return outputs;
}

/// Takes the layers of the group's nodes. `seenIn` is working storage, with the last group that had each value.
Node Merge(Graph& graph, const Uses& uses, const Group& group, const Substitution& substitution,
           std::vector<NodeId>& seenIn)
{
    Node merged = graph.nodes[group.front()];
    merged.inputs.clear();
    merged.openOperations.clear();
    merged.outputs = OutputsOf(graph, uses, group);
    merged.parts.reserve(group.size());
    for (const NodeId id : group)
    {
        const Node& node = graph.nodes[id];
        for (const ValueId input : node.inputs)
        {
            if (std::exchange(seenIn[input], group.front()) != group.front())
                merged.inputs.push_back(input);
        }
        for (const ValueId output : node.outputs)
            seenIn[output] = group.front();
        for (const OpenOperation& open : node.openOperations)
            merged.openOperations.push_back({merged.parts.size(), open.operation});
        merged.parts.push_back(std::move(*node.placement.layer));
        if (id != group.front())
            AbsorbOrigins(merged.origins, node.origins);
    }
    std::vector<TensorInfo> infos;
    infos.reserve(merged.outputs.size());
    for (const ValueId output : merged.outputs)
        infos.push_back(graph.values[output].info);
    if (substitution.object)
        merged.operation = PreCompiledDescriptor{std::move(infos), substitution.object};
    else
        merged.operation = FusedDescriptor{std::move(infos)};
    *merged.placement.layer = graph.MakeLayer(merged);
    return merged;
}

bool AreNodesSorted(const Graph& graph)
{
    std::vector<bool> isRead(graph.values.size());
    for (const Node& node : graph.nodes)
    {
        for (const ValueId input : node.inputs)
            isRead[input] = true;
        if (std::ranges::any_of(node.outputs, [&](ValueId output) { return isRead[output]; }))
            return false;
    }
    return true;
}

/// Sorts the nodes topologically. It keeps the existing order wherever it can, because the model's own order usually
/// keeps few tensors alive.
void SortNodes(Graph& graph)
{
    const Uses uses(graph);
    std::vector<std::size_t> waiting(graph.nodes.size());
    const auto forEachReader = [&](const Node& node, const auto& visit) {
        for (const ValueId output : node.outputs)
            std::ranges::for_each(uses.Consumers(output), visit);
    };
    for (const Node& node : graph.nodes)
        forEachReader(node, [&](NodeId reader) { ++waiting[reader]; });
    std::priority_queue<NodeId, std::vector<NodeId>, std::greater<>> ready;
    for (NodeId id = 0; id < graph.nodes.size(); ++id)
    {
        if (waiting[id] == 0)
            ready.push(id);
    }
    std::vector<Node> sorted;
    sorted.reserve(graph.nodes.size());
    const auto release = [&](NodeId reader) {
        if (--waiting[reader] == 0)
            ready.push(reader);
    };
    while (!ready.empty())
    {
        sorted.push_back(std::move(graph.nodes[ready.top()]));
        ready.pop();
        forEachReader(sorted.back(), release);
    }
    if (sorted.size() != graph.nodes.size())
        throw RuntimeException("a backend merged layers that a path leaves and comes back to");
    graph.nodes = std::move(sorted);
}

} // namespace

void Substitute(Graph& graph, const Targets& targets)
{
    const Uses uses(graph);
    std::vector<bool> replaced(graph.nodes.size());
    std::vector<NodeId> seenIn(graph.values.size(), NoNode);
    std::vector<std::pair<NodeId, Node>> merged;
    for (const Group& members : FindSubgraphs(graph, uses))
    {
        const Target& target = targets[graph.nodes[members.front()].placement.backend.value()];
        Subgraph subgraph = {{}, OutputsOf(graph, uses, members)};
        // The subgraph borrows the nodes' layers.
        subgraph.layers.reserve(members.size());
        for (const NodeId id : members)
            subgraph.layers.push_back(std::move(*graph.nodes[id].placement.layer));
        const std::vector<Substitution> substitutions = target.backend->OptimizeSubgraph(subgraph, target.context);
        for (std::size_t k = 0; k < members.size(); ++k)
            *graph.nodes[members[k]].placement.layer = std::move(subgraph.layers[k]);
        for (const Substitution& substitution : substitutions)
        {
            Group group;
            for (const std::size_t index : substitution.layers)
            {
                if (index >= members.size() || replaced[members[index]])
                    Throw<RuntimeException>("backend {} substituted its layer {} twice, or has none", target.Name(),
                                            index);
                replaced[group.emplace_back(members[index])] = true;
            }
            std::ranges::sort(group);
            if (!group.empty())
                merged.emplace_back(group.back(), Merge(graph, uses, group, substitution, seenIn));
        }
    }
    if (merged.empty())
        return;
    for (auto& [place, node] : merged)
    {
        graph.nodes[place] = std::move(node);
        replaced[place] = false;
    }
    std::vector<Node> kept;
    kept.reserve(static_cast<std::size_t>(std::ranges::count(replaced, false)));
    for (NodeId id = 0; id < graph.nodes.size(); ++id)
    {
        if (!replaced[id])
            kept.push_back(std::move(graph.nodes[id]));
    }
    graph.nodes = std::move(kept);
    if (!AreNodesSorted(graph))
        SortNodes(graph);
}

} // namespace ulna
