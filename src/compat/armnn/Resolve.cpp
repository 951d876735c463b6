#include "compat/armnn/Resolve.hpp"

#include "readers/armnn/ops/LowerNetwork.hpp"

namespace armnn
{
namespace
{

using namespace layers;

/// Checks that each slot that is read has its shape, unless that is to be inferred.
void RequireShapes(const LayerGraph& graph, bool inferShapes)
{
    const auto require = [&](SlotRef slot) {
        const LayerSpec& layer = graph.layers[slot.layer].spec;
        if (!graph.GetInfo({slot}).GetShape().AreAllDimensionsSpecified() && layer.type != LayerType::Constant)
            Throw<LayerValidationException>(
                "{}: the TensorInfo of output slot {} is not set, or lacks a size{}", layer.Describe(), slot.slot,
                layer.type == LayerType::Input ? "" : ": set it, or ask for InferAndValidate");
    };
    for (std::size_t k = 0; k < graph.layers.size(); ++k)
    {
        if (graph.layers[k].spec.type == LayerType::Input)
            require({k, 0});
        for (const Connection& input : graph.layers[k].inputs)
        {
            if (!inferShapes)
                require(input.source);
        }
    }
}

/// Lowers the network once. That validates every layer, and gives each output slot its inferred info.
void InferInfos(LayerGraph& graph)
{
    const std::unique_ptr<GraphBuilder> builder = ulna::internal::CreateGraphBuilder();
    Results inputs;
    for (const GraphLayer* input : graph.Find(LayerType::Input))
        inputs.push_back(builder->AddInput(*input->outputs[0], input->spec.name));
    const std::vector<Results> slots = LowerNetwork(*builder, graph, inputs).slots;
    for (std::size_t layer = 0; layer < slots.size(); ++layer)
    {
        for (std::size_t k = 0; k < slots[layer].size(); ++k)
        {
            std::optional<TensorInfo>& info = graph.layers[layer].outputs[k];
            const TensorInfo found = builder->Info(slots[layer][k]);
            if (!info)
                info = found;
            else if (!info->GetShape().AreAllDimensionsSpecified())
                info->SetShape(found.GetShape());
        }
    }
}

std::vector<LayerBindingId> Bindings(const LayerGraph& graph, LayerType type)
{
    std::vector<LayerBindingId> ids;
    for (const GraphLayer* layer : graph.Find(type))
        ids.push_back(layer->binding);
    return ids;
}

} // namespace

ResolvedNetwork Resolve(const INetwork& network, const ResolveOptions& options)
{
    const NetworkImpl& given = NetworkImpl::Of(network);
    const auto graph = std::make_shared<LayerGraph>(given.Describe());
    graph->Sort();
    const std::vector<LayerBindingId> inputIds = Bindings(*graph, LayerType::Input);
    const std::vector<LayerBindingId> outputIds = Bindings(*graph, LayerType::Output);
    if (given.parsed)
        return {given.parsed->model, inputIds, outputIds, graph, given.parsed};

    graph->RequireConnected();
    RequireShapes(*graph, options.inferShapes || given.infersShapes);
    InferInfos(*graph);
    const SlotNames names = NameSlots(*graph);
    auto [inputs, outputs, lower] = MakeProgram(graph, names, options.keepEverySlot);
    ResolvedNetwork resolved = {
        ulna::internal::BuildModel("network", std::move(inputs), std::move(outputs), std::move(lower)), inputIds,
        outputIds, graph};
    for (std::size_t k = 0; k < names.size(); ++k)
    {
        for (unsigned slot = 0; slot < names[k].size(); ++slot)
            resolved.slots[names[k][slot]] = {graph->layers[k].guid, slot};
        if (graph->layers[k].spec.type == LayerType::Debug)
            resolved.watched.push_back(names[k][0]);
    }
    return resolved;
}

} // namespace armnn
