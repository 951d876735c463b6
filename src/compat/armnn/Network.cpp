#include "compat/armnn/Network.hpp"

#include "compat/armnn/HostConstants.hpp"
#include "compat/armnn/Precompile.hpp"
#include "compat/armnn/SingleLayer.hpp"
#include "compat/armnn/raise/RaiseNetwork.hpp"

#include <armnn/BackendOptions.hpp>
#include <armnn/Logging.hpp>
#include <ulna/backends/Workload.hpp>

#include <algorithm>
#include <map>

namespace armnn
{

using ulna::Throw;

const IOutputSlot* InputSlot::GetConnection() const { return source; }
IOutputSlot* InputSlot::GetConnection() { return source; }
const IConnectableLayer& InputSlot::GetOwningIConnectableLayer() const { return owner; }
IConnectableLayer& InputSlot::GetOwningIConnectableLayer() { return owner; }
bool InputSlot::IsTensorInfoSet() const { return info || (source && source->info); }

void InputSlot::SetTensorInfo(const TensorInfo& tensor)
{
    owner.network.RequireEditable();
    info = tensor;
}

const TensorInfo& InputSlot::GetTensorInfo() const
{
    if (!info && !source)
        Throw<LayerValidationException>("{}: input slot {} is not connected", owner.spec.Describe(), index);
    return info ? *info : source->GetTensorInfo();
}

void InputSlot::Reconnect(OutputSlot* newSource)
{
    if (source)
        std::erase(source->readers, this);
    source = newSource;
    if (source)
        source->readers.push_back(this);
}

LayerGuid OutputSlot::GetOwningLayerGuid() const { return owner.guid; }
const IConnectableLayer& OutputSlot::GetOwningIConnectableLayer() const { return owner; }
IConnectableLayer& OutputSlot::GetOwningIConnectableLayer() { return owner; }

InputSlot* OutputSlot::Reader(unsigned connection) const
{
    if (connection >= readers.size())
        Throw<InvalidArgumentException>("{}: output slot {} has no connection {}", owner.spec.Describe(), index,
                                        connection);
    return readers[connection];
}

int OutputSlot::Connect(IInputSlot& destination)
{
    owner.network.RequireEditable();
    auto& reader = static_cast<InputSlot&>(destination);
    if (reader.source || &reader.owner.network != &owner.network)
        Throw<InvalidArgumentException>("{}: input slot {} {}", reader.owner.spec.Describe(), reader.index,
                                        reader.source ? "is connected already" : "is of another network");
    reader.Reconnect(this);
    return static_cast<int>(readers.size() - 1);
}

void OutputSlot::Disconnect(IInputSlot& destination)
{
    owner.network.RequireEditable();
    if (std::erase(readers, &destination) > 0)
        static_cast<InputSlot&>(destination).source = nullptr;
}

void OutputSlot::SetTensorInfo(const TensorInfo& tensor)
{
    owner.network.RequireEditable();
    info = tensor;
}

const TensorInfo& OutputSlot::GetTensorInfo() const
{
    static const TensorInfo unset(TensorShape(Dimensionality::NotSpecified), DataType::Float32);
    return info ? *info : unset;
}

NetworkLayer::NetworkLayer(NetworkImpl& owner, std::size_t place, layers::LayerSpec layer)
    : network(owner), index(place), spec(std::move(layer)), guid(ulna::NewLayerGuid())
{
    const layers::SlotCounts counts = layers::CountSlots(spec);
    for (unsigned slot = 0; slot < counts.inputs; ++slot)
        inputs.emplace_back(*this, slot);
    for (unsigned slot = 0; slot < counts.outputs; ++slot)
        outputs.emplace_back(*this, slot);
}

unsigned NetworkLayer::Checked(unsigned slot, bool isInput) const
{
    const std::size_t count = isInput ? inputs.size() : outputs.size();
    if (slot >= count)
        Throw<InvalidArgumentException>("{}: it has {} {} slots, so none has the index {}", spec.Describe(), count,
                                        isInput ? "input" : "output", slot);
    return slot;
}

layers::Declared NetworkLayer::GetDeclared() const
{
    layers::Declared declared;
    for (const OutputSlot& slot : outputs)
        declared.push_back(slot.info);
    return declared;
}

std::vector<TensorShape> NetworkLayer::InferOutputShapes(const std::vector<TensorShape>& inputShapes) const
{
    if (spec.type == LayerType::Input || spec.type == LayerType::Output)
        return inputShapes;
    // Shapes do not depend on types, but lowering checks the types. So a slot that has no type yet gets the most likely
    // one.
    const bool takesIndices = spec.type == LayerType::Gather || spec.type == LayerType::GatherNd ||
                              spec.type == LayerType::ScatterNd || spec.type == LayerType::ReverseV2;
    const bool isQuantized = !spec.constants.empty() && spec.constants[0] && spec.constants[0]->GetInfo().IsQuantized();
    std::vector<TensorInfo> infos;
    for (std::size_t k = 0; k < std::min(inputs.size(), inputShapes.size()); ++k)
    {
        const DataType likely =
            takesIndices && k == 1 ? DataType::Signed32 : (isQuantized ? DataType::QAsymmU8 : DataType::Float32);
        infos.push_back(inputs[k].IsTensorInfoSet() ? inputs[k].GetTensorInfo() : TensorInfo({}, likely));
        infos.back().SetShape(inputShapes[k]);
    }
    if (spec.type == LayerType::Quantize || spec.type == LayerType::Cast)
        return inputShapes;

    std::vector<TensorShape> shapes;
    for (const TensorInfo& info : SingleLayer{spec, infos, layers::Declared(outputs.size())}.Infer())
        shapes.push_back(info.GetShape());
    return shapes;
}

void NetworkLayer::ExecuteStrategy(IStrategy& strategy) const
{
    std::vector<ConstTensor> constants;
    for (const std::shared_ptr<ConstTensorHandle>& tensor : tensors)
    {
        if (tensor)
            constants.emplace_back(tensor->GetTensorInfo(), tensor->Map());
    }
    strategy.ExecuteStrategy(this, GetParameters(), constants, GetName(), binding);
}

NetworkLayer& NetworkImpl::AddLayer(layers::LayerSpec spec)
{
    RequireEditable();
    return *layers.emplace_back(std::make_unique<NetworkLayer>(*this, layers.size(), std::move(spec)));
}

NetworkLayer& NetworkImpl::AddInputOrOutput(LayerType type, LayerBindingId id, const char* name)
{
    layers::LayerSpec spec(type, NullDescriptor(), name ? name : "");
    if (!m_Bindings.emplace(type, id).second)
        Throw<InvalidArgumentException>("{}: another such layer has the binding id {}", spec.Describe(), id);
    NetworkLayer& layer = AddLayer(std::move(spec));
    layer.binding = id;
    return layer;
}

void NetworkImpl::RequireEditable() const
{
    if (parsed)
        Throw<UnimplementedException>("{}: a parsed network cannot be changed", parsed->model.GetName());
}

layers::LayerGraph DescribeLayers(ulna::Span<const NetworkLayer*> list)
{
    std::map<const NetworkLayer*, std::size_t> places;
    for (const NetworkLayer* layer : list)
        places.emplace(layer, places.size());
    layers::LayerGraph graph;
    std::map<const ConstTensorHandle*, ulna::ConstantPtr> constants; // Layers that share a tensor pack it once.
    for (const NetworkLayer* layer : list)
    {
        layers::GraphLayer described = {layer->spec, {}, layer->GetDeclared(), layer->binding, layer->guid};
        // The program may have replaced the constant tensors since it added the layer.
        for (std::size_t slot = 0; slot < layer->tensors.size(); ++slot)
        {
            const auto [known, isNew] = constants.try_emplace(layer->tensors[slot].get());
            if (isNew)
                known->second = ShareConstant(layer->tensors[slot], graph.layers.size(), slot);
            described.spec.constants[slot] = known->second;
        }
        for (const InputSlot& slot : layer->inputs)
        {
            const auto source = slot.source ? places.find(&slot.source->owner) : places.end();
            described.inputs.push_back(
                {source == places.end() ? layers::SlotRef() : layers::SlotRef{source->second, slot.source->index},
                 slot.info});
        }
        graph.Add(std::move(described));
    }
    return graph;
}

layers::LayerGraph NetworkImpl::Describe() const
{
    std::vector<const NetworkLayer*> list;
    for (const auto& layer : layers)
        list.push_back(layer.get());
    return DescribeLayers(list);
}

void NetworkImpl::AddLayers(const layers::LayerGraph& graph)
{
    const std::size_t first = layers.size();
    for (const layers::GraphLayer& given : graph.layers)
    {
        NetworkLayer& layer = AddLayer(given.spec);
        layer.guid = given.guid != 0 ? given.guid : layer.guid;
        layer.binding = given.binding;
        if (given.spec.type == LayerType::Input || given.spec.type == LayerType::Output)
            m_Bindings.emplace(given.spec.type, given.binding);
        for (const ulna::ConstantPtr& constant : given.spec.constants)
            layer.tensors.push_back(HoldConstant(constant));
        for (OutputSlot& slot : layer.outputs)
            slot.info = given.outputs[slot.index];
    }
    for (std::size_t k = 0; k < graph.layers.size(); ++k)
    {
        for (InputSlot& slot : layers[first + k]->inputs)
        {
            const auto& [source, info] = graph.layers[k].inputs[slot.index];
            slot.info = info;
            if (source.IsConnected())
                slot.Reconnect(&layers[first + source.layer]->outputs[source.slot]);
        }
    }
}

std::vector<const NetworkLayer*> NetworkImpl::Sort() const
{
    std::vector<const NetworkLayer*> sorted;
    for (const std::size_t index : Describe().FindOrder())
        sorted.push_back(layers[index].get());
    return sorted;
}

const NetworkImpl& NetworkImpl::GetRaised() const
{
    std::call_once(m_Raising, [this] {
        try
        {
            auto raised = std::make_unique<NetworkImpl>();
            raised->AddLayers(RaiseParsed(*parsed, Describe(), WithoutLayer::StandIn));
            m_Raised = std::move(raised);
        }
        catch (const UnimplementedException& error)
        {
            ARMNN_LOG(info) << parsed->model.GetName() << " is shown as one layer, since " << error.what();
        }
    });
    return m_Raised ? *m_Raised : *this;
}

INetworkPtr INetwork::Create() { return {new NetworkImpl, Destroy}; }

INetworkPtr INetwork::Create(const std::vector<BackendOptions>& options)
{
    INetworkPtr network = Create();
    ParseOptions(options, "ShapeInferenceMethod", [&](const std::string& key, const BackendOptions::Var& value) {
        if (key == "InferAndValidate")
            NetworkImpl::Of(*network).infersShapes = value.AsBool();
    });
    return network;
}

void INetwork::Destroy(INetwork* network) { delete static_cast<NetworkImpl*>(network); }

void INetwork::ExecuteStrategy(IStrategy& strategy) const
{
    const NetworkImpl& network = NetworkImpl::Of(*this);
    for (const NetworkLayer* layer : (network.parsed ? network.GetRaised() : network).Sort())
        layer->ExecuteStrategy(strategy);
}

Status INetwork::PrintGraph() const
{
    for (const NetworkLayer* layer : NetworkImpl::Of(*this).Sort())
    {
        std::vector<TensorInfo> outputs;
        for (const OutputSlot& slot : layer->outputs)
            outputs.push_back(slot.GetTensorInfo());
        ARMNN_LOG(info) << layer->spec.Describe() << ": " << ulna::Join(outputs);
    }
    return Status::Success;
}

IConnectableLayer* INetwork::AddInputLayer(LayerBindingId id, const char* name)
{
    return &NetworkImpl::Of(*this).AddInputOrOutput(LayerType::Input, id, name);
}

IConnectableLayer* INetwork::AddOutputLayer(LayerBindingId id, const char* name)
{
    return &NetworkImpl::Of(*this).AddInputOrOutput(LayerType::Output, id, name);
}

IConnectableLayer* INetwork::AddPrecompiledLayer(const PreCompiledDescriptor& descriptor, CompiledBlobPtr blob,
                                                 const Optional<BackendId>&, const char* name)
{
    layers::LayerSpec spec(LayerType::PreCompiled, descriptor, name ? name : "");
    spec.precompiled = FindPrecompiled(blob.get());
    if (blob)
        spec.object = std::move(blob);
    return &NetworkImpl::Of(*this).AddLayer(std::move(spec));
}

IConnectableLayer* INetwork::Add(LayerType type, const BaseDescriptor& descriptor, const char* name,
                                 const std::vector<const ConstTensor*>& constants)
{
    layers::LayerSpec spec(type, descriptor, name ? name : "");
    std::vector<std::shared_ptr<ConstTensorHandle>> tensors;
    for (const ConstTensor* constant : constants)
    {
        // Programs pass a default-constructed ConstTensor for a tensor that they leave out.
        const bool isGiven = constant && (constant->GetMemoryArea() || constant->GetNumDimensions() > 0);
        tensors.push_back(isGiven ? std::make_shared<ScopedTensorHandle>(*constant) : nullptr);
        spec.constants.push_back(ulna::WithContext(
            [&] { return spec.Describe(); },
            [&] { return ShareConstant(tensors.back(), NetworkImpl::Of(*this).layers.size(), tensors.size() - 1); }));
    }
    NetworkLayer& layer = NetworkImpl::Of(*this).AddLayer(std::move(spec));
    layer.tensors = std::move(tensors);
    return &layer;
}

} // namespace armnn
