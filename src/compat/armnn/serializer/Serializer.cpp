// ISerializer. It brings a network into the forms that release 23.08 reads, and Writer.cpp then stores that.
#include <armnnSerializer/ISerializer.hpp>

#include "compat/armnn/Resolve.hpp"
#include "compat/armnn/SingleLayer.hpp"
#include "compat/armnn/raise/RaiseNetwork.hpp"
#include "compat/armnn/serializer/Writer.hpp"

#include <cstring>

namespace armnn
{
namespace
{

using namespace layers;

bool NeedsOtherLayers(const LayerGraph& graph, const GraphLayer& layer)
{
    return !HasTable(layer.spec.type) ||
           (layer.spec.type == LayerType::DepthwiseConvolution2d && !HasChannelsLastWeights(graph, layer));
}

/// Layers that compute the same as one that the format cannot hold, between an Input for each of its input slots and an
/// Output for each of its output slots. They are its primitives, raised.
LayerGraph FindEquivalent(const LayerGraph& graph, const GraphLayer& layer)
{
    if (layer.spec.precompiled)
        return *layer.spec.precompiled;
    LayerGraph ends;
    for (std::size_t k = 0; k < layer.inputs.size() + layer.outputs.size(); ++k)
        ends.Add({{k < layer.inputs.size() ? LayerType::Input : LayerType::Output, NullDescriptor(), ""}});
    const SingleLayer single = {layer.spec, graph.GetInputInfos(layer), layer.outputs};
    return RaiseModel(single.MakeModel(), false, ends, WithoutLayer::Refuse);
}

/// Appends the layers of `graph` to `flat`, with equivalents in place of those that the format cannot hold. If `inputs`
/// is given, those slots take the place of its Input layers, and the slots that its Output layers read are returned.
std::vector<Connection> Flatten(const LayerGraph& graph, const std::vector<Connection>* inputs, LayerGraph& flat)
{
    std::vector<std::vector<Connection>> slots;
    std::vector<Connection> outputs;
    for (const GraphLayer& original : graph.layers)
    {
        GraphLayer layer = original;
        for (Connection& input : layer.inputs)
        {
            const Connection& source = slots[input.source.layer][input.source.slot];
            input = {source.source, input.info ? input.info : source.info};
        }
        std::vector<Connection>& own = slots.emplace_back();
        if (inputs && layer.spec.type == LayerType::Input)
            own = {(*inputs)[slots.size() - 1]};
        else if (inputs && layer.spec.type == LayerType::Output)
            outputs.push_back(layer.inputs[0]);
        else if (NeedsOtherLayers(graph, original))
            own = Flatten(FindEquivalent(graph, original), &layer.inputs, flat);
        else
        {
            const std::size_t index = flat.Add(std::move(layer)).layer;
            for (unsigned slot = 0; slot < original.outputs.size(); ++slot)
                own.push_back({{index, slot}});
        }
    }
    return outputs;
}

/// Arm NN's reader counts on some things that its API leaves optional.
void CompleteLayer(GraphLayer& layer)
{
    std::vector<ulna::ConstantPtr>& constants = layer.spec.constants;
    if (layer.spec.type == LayerType::Constant && !layer.outputs[0] && constants[0])
        layer.outputs[0] = constants[0]->GetInfo();
    // As in LstmTensors::GetAll().
    constexpr std::size_t inputToInput = 0;
    constexpr std::size_t cellToInput = 12;
    constexpr std::size_t projection = 15;
    constexpr std::size_t projectionBias = 16;
    const auto addZeros = [&](std::size_t vector, std::size_t matrix) {
        if (!constants[matrix] || constants[vector])
            return;
        const DataType type = layer.spec.type == LayerType::QLstm ? DataType::Signed32 : DataType::Float32;
        const TensorInfo info({constants[matrix]->GetInfo().GetShape()[0]}, type, 1, 0, true);
        constants[vector] = ulna::internal::GenerateConstant(
            info, "zeros", [info](void* to) { std::memset(to, 0, info.GetNumBytes()); });
    };
    if (constants.size() <= projectionBias)
        return;
    addZeros(projectionBias, projection);
    // It reads this peephole's weights for any Lstm that has an input gate.
    if (layer.spec.type == LayerType::Lstm)
        addZeros(cellToInput, inputToInput);
}

LayerGraph PrepareForFile(const NetworkImpl& network)
{
    LayerGraph graph = network.Describe();
    graph.Sort();
    if (network.parsed)
        return RaiseParsed(*network.parsed, graph, WithoutLayer::Refuse);
    graph.RequireConnected();
    // As in Arm NN, a network need not be valid. But an equivalent can be found only for a layer whose shapes are
    // known.
    if (std::ranges::any_of(graph.layers, [&](const GraphLayer& layer) { return NeedsOtherLayers(graph, layer); }))
    {
        LayerGraph resolved = *Resolve(network, {.inferShapes = true}).graph;
        resolved.Prune();
        graph = {};
        Flatten(resolved, nullptr, graph);
    }
    std::ranges::for_each(graph.layers, CompleteLayer);
    graph.MoveWeightsToInputs();
    graph.Sort();
    return graph;
}

class Serializer final : public armnnSerializer::ISerializer
{
public:
    void Serialize(const INetwork& network) override
    {
        m_File.clear();
        try
        {
            m_File = WriteFile(PrepareForFile(NetworkImpl::Of(network)));
        }
        catch (const UnimplementedException& error)
        {
            Throw<InvalidArgumentException>("cannot serialize the network: {}", error.what());
        }
    }

    bool SaveSerializedToStream(std::ostream& stream) override
    {
        return !m_File.empty() && stream.write(m_File.data(), std::ssize(m_File)).flush().good();
    }

private:
    std::string m_File;
};

} // namespace
} // namespace armnn

namespace armnnSerializer
{
ISerializer* ISerializer::CreateRaw() { return new armnn::Serializer; }
void ISerializer::Destroy(ISerializer* serializer) { delete serializer; }
} // namespace armnnSerializer
