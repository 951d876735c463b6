#include "backends/cpu/Fusion.hpp"

#include <algorithm>
#include <limits>
#include <unordered_map>

namespace ulna::cpu
{
namespace
{

bool IsProduct(const Layer& layer)
{
    return layer.GetKind() == LayerKind::Convolution || layer.GetKind() == LayerKind::TransposedConvolution ||
           layer.GetKind() == LayerKind::MatMul;
}

bool IsResidualAdd(const Layer& layer)
{
    const auto* binary = layer.As<BinaryDescriptor>();
    return binary && binary->function == BinaryFunction::Add &&
           layer.GetInputs()[0].info.GetShape() == layer.GetInputs()[1].info.GetShape();
}

bool IsActivationOf(const Layer& head, const Layer& layer)
{
    const auto* unary = layer.As<UnaryDescriptor>();
    return unary && (unary->function == UnaryFunction::Clamp ||
                     (unary->function == UnaryFunction::HardSwish && IsProduct(head)));
}

unsigned SlotOf(const Layer& layer, ValueId value)
{
    return static_cast<unsigned>(std::ranges::find(layer.GetInputs(), value, &Port::value) - layer.GetInputs().begin());
}

} // namespace

bool IsDepthwise(const Layer& layer)
{
    const auto* convolution = layer.As<ConvolutionDescriptor>();
    if (!convolution)
        return false;
    const TensorShape& weights = layer.GetInputs()[1].info.GetShape();
    return weights.GetNumDimensions() == 4 && convolution->groups == weights[0] && weights[3] == 1;
}

std::vector<Substitution> FindChains(const Subgraph& subgraph)
{
    const std::vector<Layer>& layers = subgraph.layers;
    const std::size_t none = layers.size();
    // A value can vanish into a chain only if one port, of a layer in this subgraph, is all that reads it.
    std::unordered_map<ValueId, std::size_t> onlyReader;
    for (std::size_t index = 0; index < layers.size(); ++index)
    {
        for (const Port& input : layers[index].GetInputs())
        {
            if (const auto [entry, isNew] = onlyReader.try_emplace(input.value, index); !isNew)
                entry->second = none;
        }
    }
    for (const ValueId output : subgraph.outputs)
        onlyReader[output] = none;

    std::vector<Substitution> chains;
    std::vector<bool> taken(layers.size());
    for (std::size_t index = 0; index < layers.size(); ++index)
    {
        const Layer& head = layers[index];
        if (taken[index] || !(IsProduct(head) || head.GetKind() == LayerKind::Binary))
            continue;
        std::vector<std::size_t> chain = {index};
        const auto extend = [&](const auto& suits) {
            const std::size_t next =
                onlyReader.try_emplace(layers[chain.back()].GetOutputs()[0].value, none).first->second;
            if (next != none && !taken[next] && suits(layers[next]))
                taken[chain.emplace_back(next)] = true;
        };
        if (IsProduct(head) && !IsDepthwise(head))
            extend(IsResidualAdd);
        extend([&](const Layer& layer) { return IsActivationOf(head, layer); });
        if (chain.size() > 1)
            chains.push_back({std::move(chain)});
    }
    return chains;
}

Chain::Chain(const Layer& layer)
    : whole(layer), head(layer.GetParts().empty() ? layer : layer.GetParts().front()),
      epilogue{-std::numeric_limits<float>::infinity(), std::numeric_limits<float>::infinity(), false}
{
    for (const Port& input : head.GetInputs())
        slots.push_back(&head == &layer ? static_cast<unsigned>(slots.size()) : SlotOf(layer, input.value));
    for (std::size_t k = 1; k < layer.GetParts().size(); ++k)
    {
        const Layer& part = layer.GetParts()[k];
        const auto* unary = part.As<UnaryDescriptor>();
        if (!unary)
            residualSlot =
                SlotOf(layer, part.GetInputs()[part.GetInputs()[0].value == head.GetOutputs()[0].value].value);
        else if (unary->function == UnaryFunction::HardSwish)
            epilogue.hardSwish = true;
        else
            epilogue = {unary->alpha, unary->beta, false};
    }
}

} // namespace ulna::cpu
