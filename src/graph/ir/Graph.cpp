#include "graph/ir/Graph.hpp"

#include "base/Format.hpp"

#include <algorithm>

namespace ulna
{

std::string Node::Describe() const { return Format("layer '{}' ({})", Name(), origins.front()->type); }

void Node::AbsorbOrigins(const Node& other)
{
    // Nodes from the same origin are adjacent, so checking only the last few origins finds duplicates in linear time.
    constexpr std::size_t lookBack = 16;
    for (const OriginPtr& origin : other.origins)
    {
        const auto recent = origins.end() - static_cast<std::ptrdiff_t>(std::min(origins.size(), lookBack));
        if (std::find(recent, origins.end(), origin) == origins.end())
            origins.push_back(origin);
    }
}

ValueId Graph::AddValue(Value value)
{
    values.push_back(std::move(value));
    return static_cast<ValueId>(values.size() - 1);
}

Layer Graph::MakeLayer(const Node& node) const
{
    const auto portsOf = [this](const std::vector<ValueId>& ids) {
        std::vector<Port> ports;
        ports.reserve(ids.size());
        for (const ValueId id : ids)
            ports.push_back({id, values[id].info, values[id].constant});
        return ports;
    };
    return {node.operation, node.Name(), portsOf(node.inputs), portsOf(node.outputs), node.parts};
}

void Graph::Check() const
{
    std::vector<bool> made(values.size());
    for (const ValueId input : inputs)
        made[input] = true;
    std::vector<TensorInfo> infos;
    for (const Node& node : nodes)
    {
        infos.clear();
        for (const ValueId input : node.inputs)
        {
            if (!made[input] && !values[input].constant)
                Throw<RuntimeException>("{} reads '{}' before it is made", node.Describe(), values[input].name);
            infos.push_back(values[input].info);
        }
        const std::vector<TensorInfo> expected = node.operation.InferOutputs(infos);
        for (std::size_t k = 0; k < node.outputs.size(); ++k)
        {
            if (k >= expected.size() || expected[k].GetShape() != values[node.outputs[k]].info.GetShape())
                Throw<RuntimeException>("output {} of {} breaks the layer's rule", k, node.Describe());
            made[node.outputs[k]] = true;
        }
    }
    if (!std::ranges::all_of(outputs, [&](ValueId output) { return made[output]; }))
        throw RuntimeException("an output of the graph is never made");
}

Uses::Uses(const Graph& graph)
    : m_Producers(graph.values.size(), NoNode), m_Consumers(graph.values.size()), m_IsOutput(graph.values.size())
{
    for (NodeId id = 0; id < graph.nodes.size(); ++id)
    {
        for (const ValueId input : graph.nodes[id].inputs)
        {
            if (m_Consumers[input].empty() || m_Consumers[input].back() != id)
                m_Consumers[input].push_back(id);
        }
        for (const ValueId output : graph.nodes[id].outputs)
            m_Producers[output] = id;
    }
    for (const ValueId output : graph.outputs)
        m_IsOutput[output] = true;
}

} // namespace ulna
