#include "graph/ir/Graph.hpp"

#include "graph/ir/SymGraph.hpp"

#include <algorithm>

namespace ulna
{

void AbsorbOrigins(Origins& origins, const Origins& others)
{
    // Nodes from the same origin are adjacent, so checking only the last few origins finds duplicates in linear time.
    constexpr std::size_t lookBack = 16;
    for (const OriginPtr& origin : others)
    {
        auto* const recent = origins.end() - static_cast<std::ptrdiff_t>(std::min(origins.size(), lookBack));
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
    const auto portsOf = [this](const ValueIds& ids) {
        std::vector<Port> ports;
        ports.reserve(ids.size());
        for (const ValueId id : ids)
            ports.push_back({id, values[id].info, values[id].constant});
        return ports;
    };
    return {node.operation, node.Name(), portsOf(node.inputs), portsOf(node.outputs), node.parts};
}

template <typename AnyGraph>
Uses::Uses(const AnyGraph& graph)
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

template Uses::Uses(const Graph& graph);
template Uses::Uses(const SymGraph& graph);

} // namespace ulna
