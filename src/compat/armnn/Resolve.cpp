#include "compat/armnn/Resolve.hpp"

#include "compat/armnn/LowerNetwork.hpp"
#include "compat/armnn/Network.hpp"

namespace armnn
{
namespace
{

using namespace layers;

void CheckSlots(const NetworkLayer& layer, bool inferShapes)
{
    for (const InputSlot& slot : layer.inputs)
        Require(slot.source, "{}: input slot {} is not connected", layer.spec.Describe(), slot.index);
    const bool isInput = layer.spec.type == LayerType::Input;
    if (layer.spec.type == LayerType::Constant || (inferShapes && !isInput))
        return;
    for (const OutputSlot& slot : layer.outputs)
    {
        if ((isInput || !slot.readers.empty()) && !slot.GetTensorInfo().GetShape().AreAllDimensionsSpecified())
            Throw<LayerValidationException>("{}: the TensorInfo of output slot {} is not set, or lacks a size{}",
                                            layer.spec.Describe(), slot.index,
                                            isInput ? "" : ": set it, or ask for InferAndValidate");
    }
}

/// Lowers the network once. That validates every layer, and gives each output slot its inferred info.
void InferInfos(NetworkImpl& network)
{
    const std::unique_ptr<GraphBuilder> builder = ulna::internal::CreateGraphBuilder();
    Results inputs;
    for (const NetworkLayer* input : network.Find(LayerType::Input))
        inputs.push_back(builder->AddInput(*input->outputs[0].info, input->spec.name));
    const std::vector<Results> slots = LowerNetwork(*builder, network, inputs).slots;
    for (const auto& layer : network.layers)
    {
        for (std::size_t k = 0; k < slots[layer->index].size(); ++k)
        {
            std::optional<TensorInfo>& info = layer->outputs[k].info;
            const TensorInfo found = builder->Info(slots[layer->index][k]);
            info = ulna::rules::WithShape(info.value_or(found), found.GetShape());
        }
    }
}

struct SlotNames
{
    std::vector<std::vector<std::string>> byLayer;
    std::map<std::string, SlotId> slots = {}; ///< This and the next are as in ResolvedNetwork.
    std::vector<std::string> watched = {};
};

/// Gives each output slot a unique name. The engine identifies tensors by name, but layer names may be empty or repeat.
SlotNames NameSlots(const NetworkImpl& network)
{
    SlotNames names = {std::vector<std::vector<std::string>>(network.layers.size())};
    for (const auto& layer : network.layers)
    {
        for (const OutputSlot& slot : layer->outputs)
        {
            std::string name = layer->spec.name.empty() ? GetLayerTypeAsCString(layer->spec.type) : layer->spec.name;
            if (layer->outputs.size() > 1)
                name += Format(":{}", slot.index);
            while (!names.slots.emplace(name, SlotId{layer->guid, slot.index}).second)
                name += Format("#{}", layer->index);
            if (layer->spec.type == LayerType::Debug)
                names.watched.push_back(name);
            names.byLayer[layer->index].push_back(std::move(name));
        }
    }
    return names;
}

std::vector<LayerBindingId> Bindings(const NetworkImpl& network, LayerType type)
{
    std::vector<LayerBindingId> ids;
    for (const NetworkLayer* layer : network.Find(type))
        ids.push_back(layer->binding);
    return ids;
}

ulna::Model MakeNetworkModel(std::shared_ptr<const NetworkImpl> network, std::vector<std::vector<std::string>> names)
{
    std::vector<ulna::TensorSpec> inputs;
    std::vector<ulna::TensorSpec> outputs;
    for (const NetworkLayer* input : network->Find(LayerType::Input))
        inputs.push_back({names[input->index][0], input->outputs[0].GetTensorInfo()});
    for (const NetworkLayer* output : network->Find(LayerType::Output))
        outputs.push_back({output->spec.name, output->inputs[0].GetTensorInfo()});
    const auto lower = [network = std::move(network), names = std::move(names)](GraphBuilder& builder,
                                                                                Span<ValueId> values) {
        LoweredNetwork lowered = LowerNetwork(builder, *network, values);
        for (std::size_t layer = 0; layer < names.size(); ++layer)
        {
            for (std::size_t k = 0; k < lowered.slots[layer].size(); ++k)
                builder.Name(lowered.slots[layer][k], names[layer][k]);
        }
        return std::move(lowered.outputs);
    };
    return ulna::internal::BuildModel("network", std::move(inputs), std::move(outputs), lower);
}

} // namespace

ResolvedNetwork Resolve(const INetwork& network, const ResolveOptions& options)
{
    const std::shared_ptr<NetworkImpl> copy = NetworkImpl::Of(network).Copy();
    const std::vector<LayerBindingId> inputIds = Bindings(*copy, LayerType::Input);
    const std::vector<LayerBindingId> outputIds = Bindings(*copy, LayerType::Output);
    if (const std::optional<ulna::Model>& parsed = copy->parsed)
        return {*parsed, inputIds, outputIds, copy, {}, {}};

    copy->options = {options.inferShapes || copy->options.inferShapes,
                     options.allowExpandedDims || copy->options.allowExpandedDims, options.keepEverySlot};
    for (const auto& layer : copy->layers)
        CheckSlots(*layer, copy->options.inferShapes);
    InferInfos(*copy);
    SlotNames names = NameSlots(*copy);
    return {MakeNetworkModel(copy, std::move(names.byLayer)),
            inputIds,
            outputIds,
            copy,
            std::move(names.slots),
            std::move(names.watched)};
}

} // namespace armnn
