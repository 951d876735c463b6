#include "compat/armnn/Resolve.hpp"

#include "compat/armnn/LowerNetwork.hpp"
#include "compat/armnn/Network.hpp"
#include "compat/armnn/SingleLayer.hpp"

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

/// Lowers the network once, which checks every layer, and gives each slot the info that it turns out to have.
void InferInfos(NetworkImpl& network)
{
    GraphBuilder builder = MakeBuilder();
    Results inputs;
    for (const NetworkLayer* input : network.Find(LayerType::Input))
        inputs.push_back(builder.AddInput(*input->outputs[0].info, input->spec.name));
    const std::vector<Results> slots = LowerNetwork(builder, network, inputs).slots;
    for (const auto& layer : network.layers)
    {
        for (std::size_t k = 0; k < slots[layer->index].size(); ++k)
        {
            std::optional<TensorInfo>& info = layer->outputs[k].info;
            const TensorInfo found = builder.Info(slots[layer->index][k]);
            info = ulna::rules::WithShape(info.value_or(found), found.GetShape());
        }
    }
}

/// Layers need not have names, nor distinct ones, but the engine tells tensors apart by theirs.
std::vector<std::vector<std::string>> NameSlots(const NetworkImpl& network, ResolvedNetwork& resolved)
{
    std::vector<std::vector<std::string>> names(network.layers.size());
    for (const auto& layer : network.layers)
    {
        for (const OutputSlot& slot : layer->outputs)
        {
            std::string name = layer->spec.name.empty() ? GetLayerTypeAsCString(layer->spec.type) : layer->spec.name;
            if (layer->outputs.size() > 1)
                name += Format(":{}", slot.index);
            while (!resolved.slots.emplace(name, SlotId{layer->guid, slot.index}).second)
                name += Format("#{}", layer->index);
            if (layer->spec.type == LayerType::Debug)
                resolved.watched.push_back(name);
            names[layer->index].push_back(std::move(name));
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
    return MakeModel("network", std::move(inputs), std::move(outputs), lower);
}

} // namespace

ResolvedNetwork Resolve(const INetwork& network, const ResolveOptions& options)
{
    const std::shared_ptr<NetworkImpl> copy = NetworkImpl::Of(network).Copy();
    ResolvedNetwork resolved = {copy->parsed.value_or(ulna::Model(nullptr)),
                                Bindings(*copy, LayerType::Input),
                                Bindings(*copy, LayerType::Output),
                                copy,
                                {},
                                {}};
    if (copy->parsed)
        return resolved;

    copy->options = {options.inferShapes || copy->options.inferShapes,
                     options.allowExpandedDims || copy->options.allowExpandedDims, options.keepEverySlot};
    for (const auto& layer : copy->layers)
        CheckSlots(*layer, copy->options.inferShapes);
    InferInfos(*copy);
    resolved.model = MakeNetworkModel(copy, NameSlots(*copy, resolved));
    return resolved;
}

INetworkPtr WrapModel(const ulna::Model& model, const std::vector<LayerBindingId>& inputIds,
                      const std::vector<LayerBindingId>& outputIds)
{
    INetworkPtr network = INetwork::Create();
    NetworkImpl& impl = NetworkImpl::Of(*network);
    const PreCompiledDescriptor slots(static_cast<unsigned>(inputIds.size()), static_cast<unsigned>(outputIds.size()));
    NetworkLayer& body = impl.AddLayer({LayerType::PreCompiled, slots, model.GetName()});
    // Not AddTerminal(), since a model may list one tensor twice.
    const auto addTerminal = [&](LayerType type, const ulna::TensorSpec& spec, LayerBindingId id) -> NetworkLayer& {
        NetworkLayer& layer = impl.AddLayer({type, NullDescriptor(), spec.name});
        layer.binding = id;
        return layer;
    };
    for (InputSlot& slot : body.inputs)
    {
        const ulna::TensorSpec& spec = model.GetInputs().at(slot.index);
        OutputSlot& source = addTerminal(LayerType::Input, spec, inputIds[slot.index]).outputs[0];
        source.info = spec.info;
        source.Connect(slot);
    }
    for (OutputSlot& slot : body.outputs)
    {
        const ulna::TensorSpec& spec = model.GetOutputs().at(slot.index);
        slot.info = spec.info;
        slot.Connect(addTerminal(LayerType::Output, spec, outputIds[slot.index]).inputs[0]);
    }
    impl.parsed = model;
    return network;
}

} // namespace armnn
