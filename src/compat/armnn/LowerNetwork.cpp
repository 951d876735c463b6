#include "compat/armnn/LowerNetwork.hpp"

#include "compat/armnn/Network.hpp"
#include "graph/compose/Arithmetic.hpp"

#include <algorithm>

namespace armnn
{
namespace
{

using namespace layers;

/// Tracks, for each tensor, whether it lies on the path that the Switch layers choose. Both paths of a Switch are
/// always computed, and the Merge layer that joins them selects one result.
class SwitchPaths
{
public:
    /// A bool scalar that is true if the path is taken. It is empty for a tensor that does not follow any Switch.
    using Taken = std::optional<ValueId>;

    // Sizing the vector in the initializer list draws a false -Wfree-nonheap-object from GCC 12.
    SwitchPaths(GraphBuilder& builder, std::size_t layers) : m_Builder(builder) { m_Taken.resize(layers); }

    Taken Of(const InputSlot& slot) const { return m_Taken[slot.source->owner.index][slot.source->index]; }

    void Follow(const NetworkLayer& layer, const Results& operands)
    {
        Taken taken;
        if (layer.spec.type != LayerType::Merge)
        {
            for (const InputSlot& slot : layer.inputs)
                taken = Both(taken, Of(slot));
        }
        else if (Of(layer.inputs[0]) && Of(layer.inputs[1]))
            taken = compose::Binary(m_Builder, ulna::BinaryFunction::Or, *Of(layer.inputs[0]), *Of(layer.inputs[1]));
        m_Taken[layer.index].assign(layer.outputs.size(), taken);
        if (layer.spec.type == LayerType::Switch)
        {
            const ValueId holds = IsTrue(m_Builder, operands[1]);
            m_Taken[layer.index] = {Both(taken, compose::Unary(m_Builder, ulna::UnaryFunction::Not, holds)),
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

std::vector<bool> FindNeeded(const NetworkImpl& network)
{
    std::vector<bool> needed(network.layers.size());
    for (std::size_t k = needed.size(); k-- > 0;)
    {
        const NetworkLayer& layer = *network.layers[k];
        needed[k] = needed[k] || layer.spec.type == LayerType::Input || layer.spec.type == LayerType::Output;
        for (const InputSlot& slot : layer.inputs)
            needed[slot.source->owner.index] = needed[slot.source->owner.index] || needed[k];
    }
    return needed;
}

ValueId Read(GraphBuilder& builder, const InputSlot& slot, const std::vector<Results>& made)
{
    const auto read = [&] {
        const Results& results = made[slot.source->owner.index];
        Require(slot.source->index < results.size(), "the slot that it reads has no TensorInfo");
        const ValueId value = results[slot.source->index];
        return slot.info ? Reinterpret(builder, value, *slot.info) : value;
    };
    return ulna::WithContext([&] { return Format("{}: input slot {}", slot.owner.spec.Describe(), slot.index); }, read);
}

} // namespace

LoweredNetwork LowerNetwork(GraphBuilder& builder, const NetworkImpl& network, Span<ValueId> inputs)
{
    const std::size_t expected = network.Find(LayerType::Input).size();
    Require(inputs.size() == expected, "the network has {} inputs, not {}", expected, inputs.size());
    const std::vector<bool> needed = FindNeeded(network);
    LoweredNetwork lowered = {{}, std::vector<Results>(network.layers.size())};
    SwitchPaths paths(builder, network.layers.size());
    for (const auto& layer : network.layers)
    {
        if (!needed[layer->index])
            continue;
        const LayerType type = layer->spec.type;
        Results operands;
        for (const InputSlot& slot : layer->inputs)
            operands.push_back(Read(builder, slot, lowered.slots));
        if (type == LayerType::Output)
        {
            lowered.outputs.push_back(operands[0]);
            continue;
        }
        if (type == LayerType::Input)
            operands.push_back(inputs[layer->index]);
        if (type == LayerType::Merge && paths.Of(layer->inputs[0]))
            operands.push_back(*paths.Of(layer->inputs[0]));

        Results& results = lowered.slots[layer->index];
        results = Lower(builder, layer->spec, operands, layer->GetDeclared(), network.options.allowExpandedDims);
        paths.Follow(*layer, operands);
        const bool isObserved = type == LayerType::Debug || (network.options.keepEverySlot && type != LayerType::Input);
        for (std::size_t k = 0; isObserved && k < results.size(); ++k)
        {
            if (std::ranges::find(operands, results[k]) != operands.end() ||
                std::ranges::count(results, results[k]) > 1)
                results[k] = builder.Add(ulna::ReshapeDescriptor{builder.Shape(results[k])}, {results[k]});
        }
    }
    return lowered;
}

} // namespace armnn
