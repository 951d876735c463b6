#include "compiler/Float16Runs.hpp"

#include "compiler/rewrites/Numerics.hpp"
#include "graph/layers/Float16.hpp"
#include "tensor/Half.hpp"

#include <algorithm>

namespace ulna
{
namespace
{

/// Null if float16 cannot hold the constant. One that a fold has computed is rounded, if `mayRound` allows it.
ConstantPtr NarrowConstant(const ConstantPtr& constant, bool mayRound, ConstantFolder folder)
{
    if (ConstantPtr halves = FindStoredFloat16(*constant))
        return halves;
    // Small constants are computed at once, so they no longer show that they were float16.
    constexpr std::uint64_t fewElements = 64;
    bool fits = false;
    if (const std::uint64_t count = constant->GetInfo().GetNumElements(); count <= fewElements)
    {
        const std::shared_ptr<const void> memory = constant->Read();
        fits = std::ranges::all_of(Span<float>(static_cast<const float*>(memory.get()), count),
                                   [](float x) { return HalfToFloat(FloatToHalf(x)) == x; });
    }
    if (!fits && mayRound)
    {
        constexpr double smallestNormal = 0x1p-14;
        constexpr double largestFinite = 65504;
        const double largest = rewrites::SurveyWeights(*constant).largest;
        fits = largest == 0 || (largest >= smallestNormal && largest <= largestFinite);
    }
    return fits ? MakeLazyConstant(ConvertDescriptor{DataType::Float16}, constant, folder) : nullptr;
}

/// Drops the conversions whose results nothing reads.
void DropUnreadConverts(Graph& graph)
{
    std::vector<bool> isRead(graph.values.size());
    for (const ValueId output : graph.outputs)
        isRead[output] = true;
    const auto isUnread = [&](const Node& node) {
        return node.Kind() == LayerKind::Convert && !isRead[node.outputs[0]];
    };
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node)
    {
        if (isUnread(*node))
            continue;
        for (const ValueId input : node->inputs)
            isRead[input] = true;
    }
    std::erase_if(graph.nodes, isUnread);
}

} // namespace

Float16Runs::Float16Runs(Graph& graph, ConstantFolder folder)
    : m_Graph(graph), m_Folder(folder), m_IsReplaced(graph.nodes.size())
{
    for (NodeId id = 0; id < graph.nodes.size(); ++id)
    {
        const Node& node = graph.nodes[id];
        const Value& input = graph.values[node.inputs[0]];
        Value& output = graph.values[node.outputs[0]];
        if (PicksFromOneInput(node.Kind()) && input.standsForFloat16)
            output.standsForFloat16 = true;
        if (node.Kind() != LayerKind::Convert)
            continue;
        if (output.standsForFloat16 && input.info.GetDataType() == DataType::Float16)
            m_Converts.try_emplace(node.outputs[0], id);
        if (input.standsForFloat16 && output.info.GetDataType() == DataType::Float16)
            m_Converts.try_emplace(node.inputs[0], id);
    }
}

std::optional<Layer> Float16Runs::Narrow(const Layer& layer, bool rounds) const
{
    const auto isWide = [](const Port& port) { return port.info.GetDataType() == DataType::Float32; };
    const auto isFlagged = [&](const Port& port) {
        return !port.constant && m_Graph.values[port.value].standsForFloat16;
    };
    const auto mustStayWide = [&](const Port& port) {
        return !rounds && isWide(port) && !port.constant && !isFlagged(port);
    };
    const Operation& operation = layer.GetOperation();
    if (!ComputesFloat16(operation) && !MovesFloat16(operation))
        return std::nullopt;
    std::vector<Port> inputs = layer.GetInputs();
    Port output = layer.GetOutputs()[0];
    if (std::ranges::any_of(inputs, mustStayWide) || mustStayWide(output) || std::ranges::none_of(inputs, isWide))
        return std::nullopt;
    for (Port& input : inputs)
    {
        if (!isWide(input))
            continue;
        // A comparison would turn the rounding of its constant into another answer.
        if (input.constant && !(input.constant = NarrowConstant(input.constant, isWide(output), m_Folder)))
            return std::nullopt;
        input.info.SetDataType(DataType::Float16);
    }
    if (isWide(output))
        output.info.SetDataType(DataType::Float16);
    return Layer(operation, layer.GetName(), std::move(inputs), {output});
}

ValueId Float16Runs::TwinOf(ValueId value, const Node& node)
{
    const auto [twin, isNew] = m_Twins.try_emplace(value);
    if (!isNew)
        return twin->second;
    const Node* origin = &node;
    if (const auto known = m_Converts.find(value); known != m_Converts.end())
    {
        origin = &m_Graph.nodes[known->second];
        m_IsReplaced[known->second] = true;
        twin->second = origin->inputs[0] == value ? origin->outputs[0] : origin->inputs[0];
    }
    else
    {
        const Value& wide = m_Graph.values[value];
        twin->second =
            m_Graph.AddValue({{wide.info.GetShape(), DataType::Float16}, wide.name, nullptr, false, wide.openShape});
    }
    m_Pairs.push_back({value, twin->second, origin->origins});
    return twin->second;
}

void Float16Runs::AddConversions()
{
    if (m_Pairs.empty())
        return;
    std::vector<std::vector<const Pair*>> pairsOf(m_Graph.values.size());
    for (const Pair& pair : m_Pairs)
    {
        pairsOf[pair.wide].push_back(&pair);
        pairsOf[pair.half].push_back(&pair);
    }
    std::vector<Node> nodes;
    std::vector<bool> isMade(m_Graph.values.size());
    // Converts each value to its partners as soon as it is made. A float16 value may have several.
    const auto convert = [&](std::vector<ValueId> made) {
        for (std::size_t next = 0; next < made.size(); ++next)
        {
            const ValueId from = made[next];
            isMade[from] = true;
            for (const Pair* pair : pairsOf[from])
            {
                const ValueId to = pair->wide == from ? pair->half : pair->wide;
                if (isMade[to])
                    continue;
                const ConvertDescriptor conversion = {m_Graph.values[to].info.GetDataType()};
                nodes.push_back({conversion, {from}, {to}, pair->origins});
                made.push_back(to);
            }
        }
    };
    convert(m_Graph.inputs);
    for (NodeId id = 0; id < m_Graph.nodes.size(); ++id)
    {
        if (!m_IsReplaced[id])
            convert(nodes.emplace_back(std::move(m_Graph.nodes[id])).outputs);
    }
    m_Graph.nodes = std::move(nodes);
    DropUnreadConverts(m_Graph);
}

} // namespace ulna
