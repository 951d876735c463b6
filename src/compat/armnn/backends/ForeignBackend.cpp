#include "compat/armnn/backends/ForeignBackend.hpp"

#include "compat/armnn/backends/LayerSupport.hpp"
#include "compat/armnn/backends/Rewire.hpp"
#include "compat/armnn/raise/Raiser.hpp"

namespace armnn
{
namespace
{

/// Raises the primitives, with an Input layer for each value that they take from outside.
struct RaisedPrimitives
{
    RaisedPrimitives(ulna::Span<ulna::Layer> primitives, raise::Raiser::Veto veto) : raiser(std::move(veto))
    {
        for (const ulna::Layer& primitive : primitives)
        {
            for (const ulna::Port& input : primitive.GetInputs())
            {
                if (input.constant || !ports.emplace(input.value, &input).second)
                    continue;
                raiser.AddInput(input, "", static_cast<LayerBindingId>(inputs.size()));
                inputs.push_back(input.value);
            }
            raiser.Raise(primitive);
            origins.resize(raiser.GetGraph().layers.size(), &primitive);
            for (const ulna::Port& output : primitive.GetOutputs())
                ports.emplace(output.value, &output);
        }
    }

    raise::Raiser raiser;
    std::vector<ulna::ValueId> inputs;
    std::map<ulna::ValueId, const ulna::Port*> ports;
    std::vector<const ulna::Layer*> origins; ///< For each layer, the primitive that it was added for.
};

} // namespace

ForeignBackend::ForeignBackend(std::shared_ptr<IBackendInternal> given, ForeignOptions chosen)
    : backend(std::move(given)), options(std::move(chosen)), m_Support(backend->GetLayerSupport(options.model))
{
    if (!m_Support)
        ulna::Throw<RuntimeException>("the GetLayerSupport() of backend {} gives null", backend->GetId());
}

ForeignBackend::PrimitiveKey ForeignBackend::KeyOf(const ulna::Layer& primitive)
{
    return {primitive.GetName(), primitive.GetOutputs()[0].value};
}

std::size_t ForeignBackend::CountFailures() const
{
    const std::scoped_lock lock(m_Mutex);
    return m_Failed.size();
}

std::string ForeignBackend::Veto(const layers::GraphLayer& layer, const std::vector<TensorInfo>& inputs) const
{
    return armnn::FindUnsupportedReason(*m_Support, {layer.spec, inputs, layer.outputs});
}

std::string ForeignBackend::FindUnsupportedReason(const ulna::Layer& primitive) const
{
    if (const std::scoped_lock lock(m_Mutex); m_Failed.contains(KeyOf(primitive)))
        return "its OptimizeSubgraphView() reported the layer as failed";
    try
    {
        const RaisedPrimitives raised({&primitive, 1}, std::bind_front(&ForeignBackend::Veto, this));
        return {};
    }
    catch (const UnimplementedException& error)
    {
        return error.what();
    }
}

/// As in Arm NN, a Constant layer is within the view only if the backend supports such layers.
SubgraphView ForeignBackend::MakeView(const NetworkImpl& network) const
{
    std::set<const NetworkLayer*> inside;
    SubgraphView::IConnectableLayers members;
    SubgraphView::IInputSlots inputs;
    SubgraphView::IOutputSlots outputs;
    for (const auto& layer : network.layers)
    {
        const LayerType type = layer->spec.type;
        if (type == LayerType::Output)
            outputs.push_back(layer->inputs[0].source);
        if (type == LayerType::Input || type == LayerType::Output ||
            (type == LayerType::Constant && !Veto({layer->spec, {}, layer->GetDeclared()}, {}).empty()))
            continue;
        inside.insert(layer.get());
        members.push_back(layer.get());
        for (InputSlot& slot : layer->inputs)
        {
            if (!inside.contains(&slot.source->owner))
                inputs.push_back(&slot);
        }
    }
    return {std::move(members), std::move(inputs), std::move(outputs)};
}

std::shared_ptr<const ForeignSubgraph> ForeignBackend::Optimize(ulna::Span<ulna::Layer> primitives,
                                                                ulna::Span<ulna::ValueId> outputs) const
{
    RaisedPrimitives raised(primitives, std::bind_front(&ForeignBackend::Veto, this));
    for (std::size_t k = 0; k < outputs.size(); ++k)
        raised.raiser.AddOutput(*raised.ports.at(outputs[k]), "", static_cast<LayerBindingId>(k));
    NetworkImpl original;
    original.AddLayers(raised.raiser.GetGraph());
    const OptimizationViews views = backend->OptimizeSubgraphView(MakeView(original), options.model);

    std::vector<std::string> failed;
    for (const SubgraphView& view : views.GetFailedSubgraphs())
    {
        for (const IConnectableLayer* member : view)
        {
            const auto& layer = static_cast<const NetworkLayer&>(*member);
            if (&layer.network != &original || layer.spec.type == LayerType::Constant)
                continue;
            const std::scoped_lock lock(m_Mutex);
            m_Failed.insert(KeyOf(*raised.origins.at(layer.index)));
            failed.push_back(layer.spec.Describe());
        }
    }
    if (!failed.empty())
        ulna::Throw<UnimplementedException>("backend {} failed to optimize {}", backend->GetId(), ulna::Join(failed));

    std::vector<const NetworkLayer*> all;
    for (const auto& layer : original.layers)
        all.push_back(layer.get());
    std::set<const IConnectableLayer*> listed(all.begin(), all.end());
    for (const auto& [part, replacement] : views.GetSubstitutions())
    {
        Rewire(part, replacement);
        for (const IConnectableLayer* layer : replacement)
        {
            if (listed.insert(layer).second)
                all.push_back(static_cast<const NetworkLayer*>(layer));
        }
    }
    layers::LayerGraph graph = DescribeLayers(all);
    graph.Prune();
    ulna::WithContext([&] { return ulna::Format("after the substitutions of backend {}", backend->GetId()); },
                      [&] { graph.RequireConnected(); });
    auto subgraph = std::make_shared<ForeignSubgraph>();
    subgraph->network.AddLayers(graph);
    subgraph->inputs = std::move(raised.inputs);
    return subgraph;
}

} // namespace armnn
