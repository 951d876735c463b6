#include "readers/armnn/ops/LowerNetwork.hpp"

#include "graph/compose/Arithmetic.hpp"

#include <algorithm>
#include <set>

namespace armnn::layers
{
namespace
{

/// Tracks, for each tensor, whether it lies on the path that the Switch layers choose. Both paths of a Switch are
/// always computed, and the Merge layer that joins them selects one result.
class SwitchPaths
{
public:
    /// A bool scalar that is true if the path is taken. It is empty for a tensor that does not follow any Switch.
    using Taken = std::optional<ValueId>;

    // Sizing the vector in the initializer list draws a false -Wfree-nonheap-object from GCC 12.
    SwitchPaths(GraphBuilder& builder, std::size_t layers) : m_Builder(builder) { m_Taken.resize(layers); }

    Taken Of(const Connection& input) const { return m_Taken[input.source.layer][input.source.slot]; }

    void Follow(std::size_t index, const GraphLayer& layer, const Results& operands)
    {
        Taken taken;
        if (layer.spec.type != LayerType::Merge)
        {
            for (const Connection& input : layer.inputs)
                taken = Both(taken, Of(input));
        }
        else if (Of(layer.inputs[0]) && Of(layer.inputs[1]))
            taken = compose::Binary(m_Builder, ulna::BinaryFunction::Or, *Of(layer.inputs[0]), *Of(layer.inputs[1]));
        m_Taken[index].assign(layer.outputs.size(), taken);
        if (layer.spec.type == LayerType::Switch)
        {
            const ValueId holds = IsTrue(m_Builder, operands[1]);
            m_Taken[index] = {Both(taken, compose::Unary(m_Builder, ulna::UnaryFunction::Not, holds)),
                              Both(taken, holds)};
        }
    }

private:
    Taken Both(Taken a, Taken b) const
    {
        return a && b && a != b ? compose::Binary(m_Builder, ulna::BinaryFunction::And, *a, *b) : (a ? a : b);
    }

    GraphBuilder& m_Builder;
    std::vector<std::vector<Taken>> m_Taken;
};

ValueId Read(GraphBuilder& builder, const GraphLayer& layer, std::size_t slot, const std::vector<Results>& made)
{
    const auto read = [&] {
        const auto& [source, info] = layer.inputs[slot];
        Require(source.slot < made[source.layer].size(), "the slot that it reads has no TensorInfo");
        const ValueId value = made[source.layer][source.slot];
        return info ? Reinterpret(builder, value, *info) : value;
    };
    return ulna::WithContext([&] { return Format("{}: input slot {}", layer.spec.Describe(), slot); }, read);
}

ulna::TensorSpec MakeSpec(std::string name, const TensorInfo& declared)
{
    const TensorShape& shape = declared.GetShape();
    ulna::TensorSpec spec = {std::move(name), declared};
    spec.hasRank = shape.GetDimensionality() != Dimensionality::NotSpecified;
    if (shape.AreAllDimensionsSpecified())
        return spec;
    spec.info.SetShape({});
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
    {
        const bool isOpen = !shape.GetDimensionSpecificity(axis);
        spec.info.GetShape().Append(isOpen ? 1 : shape[axis]);
        spec.dimensionNames.emplace_back(isOpen ? "?" : "");
    }
    return spec;
}

/// Whether some input has a shape that the declared shapes of the other slots were not meant for.
bool IsResized(const GraphBuilder& builder, const LayerGraph& graph, Span<ValueId> inputs)
{
    bool isResized = false;
    for (std::size_t k = 0; k < inputs.size(); ++k)
        isResized = isResized || graph.GetInfo({{k, 0}}).GetShape() != TensorShape(builder.Shape(inputs[k]));
    return isResized;
}

LayerGraph WithoutDeclaredShapes(LayerGraph graph)
{
    for (GraphLayer& layer : graph.layers)
    {
        // These layers have nothing else to tell them their shapes.
        const LayerType type = layer.spec.type;
        if (type == LayerType::Constant || type == LayerType::Fill)
            continue;
        for (std::optional<TensorInfo>& output : layer.outputs)
        {
            if (output)
                output->SetShape(TensorShape(Dimensionality::NotSpecified));
        }
    }
    return graph;
}

} // namespace

LoweredNetwork LowerNetwork(GraphBuilder& builder, const LayerGraph& graph, Span<ValueId> inputs, bool keepEverySlot)
{
    const std::size_t expected = graph.Find(LayerType::Input).size();
    Require(inputs.size() == expected, "the network has {} inputs, not {}", expected, inputs.size());
    const std::vector<bool> needed = graph.FindNeeded();
    LoweredNetwork lowered = {{}, std::vector<Results>(graph.layers.size())};
    SwitchPaths paths(builder, graph.layers.size());
    for (std::size_t index = 0; index < graph.layers.size(); ++index)
    {
        if (!needed[index])
            continue;
        const GraphLayer& layer = graph.layers[index];
        const LayerType type = layer.spec.type;
        Results operands;
        for (std::size_t slot = 0; slot < layer.inputs.size(); ++slot)
            operands.push_back(Read(builder, layer, slot, lowered.slots));
        if (type == LayerType::Output)
        {
            lowered.outputs.push_back(operands[0]);
            continue;
        }
        if (type == LayerType::Input)
            operands.push_back(inputs[index]);
        if (type == LayerType::Merge && paths.Of(layer.inputs[0]))
            operands.push_back(*paths.Of(layer.inputs[0]));

        Results& results = lowered.slots[index];
        results = Lower(builder, layer.spec, operands, layer.outputs);
        paths.Follow(index, layer, operands);
        const bool isObserved = type == LayerType::Debug || (keepEverySlot && type != LayerType::Input);
        for (std::size_t k = 0; isObserved && k < results.size(); ++k)
        {
            if (std::ranges::find(operands, results[k]) != operands.end() ||
                std::ranges::count(results, results[k]) > 1)
                results[k] = builder.Add(ulna::ReshapeDescriptor{builder.Shape(results[k])}, {results[k]});
        }
    }
    return lowered;
}

SlotNames NameSlots(const LayerGraph& graph)
{
    SlotNames names(graph.layers.size());
    std::set<std::string> taken;
    for (std::size_t index = 0; index < names.size(); ++index)
    {
        const GraphLayer& layer = graph.layers[index];
        for (std::size_t slot = 0; slot < layer.outputs.size(); ++slot)
        {
            std::string name = layer.spec.name.empty() ? GetLayerTypeAsCString(layer.spec.type) : layer.spec.name;
            if (layer.outputs.size() > 1)
                name += Format(":{}", slot);
            while (!taken.insert(name).second)
                name += Format("#{}", index);
            names[index].push_back(std::move(name));
        }
    }
    return names;
}

NetworkProgram MakeProgram(std::shared_ptr<const LayerGraph> graph, SlotNames names, bool keepEverySlot)
{
    NetworkProgram program;
    for (std::size_t k = 0, count = graph->Find(LayerType::Input).size(); k < count; ++k)
        program.inputs.push_back(MakeSpec(names[k][0], graph->GetInfo({{k, 0}})));
    for (const GraphLayer* output : graph->Find(LayerType::Output))
        program.outputs.push_back(MakeSpec(output->spec.name, graph->GetInfo(output->inputs[0])));
    program.lower = [graph = std::move(graph), names = std::move(names), keepEverySlot](GraphBuilder& builder,
                                                                                        Span<ValueId> inputs) {
        LoweredNetwork lowered = IsResized(builder, *graph, inputs)
                                     ? LowerNetwork(builder, WithoutDeclaredShapes(*graph), inputs, keepEverySlot)
                                     : LowerNetwork(builder, *graph, inputs, keepEverySlot);
        for (std::size_t layer = 0; layer < names.size(); ++layer)
        {
            for (std::size_t k = 0; k < lowered.slots[layer].size(); ++k)
                builder.Name(lowered.slots[layer][k], names[layer][k]);
        }
        return std::move(lowered.outputs);
    };
    return program;
}

} // namespace armnn::layers
