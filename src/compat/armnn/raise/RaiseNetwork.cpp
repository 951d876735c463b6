#include "compat/armnn/raise/RaiseNetwork.hpp"

#include "compat/armnn/raise/Raiser.hpp"

namespace armnn
{

layers::LayerGraph RaiseModel(const ulna::Model& model, bool rewritten, const layers::LayerGraph& ends,
                              WithoutLayer policy)
{
    const ulna::internal::Primitives primitives = ulna::internal::ListPrimitives(model, rewritten);
    raise::Raiser raiser;
    const std::vector<const layers::GraphLayer*> inputs = ends.Find(LayerType::Input);
    for (std::size_t k = 0; k < inputs.size(); ++k)
        raiser.AddInput(primitives.inputs[k], inputs[k]->spec.name, inputs[k]->binding);
    // A primitive counts against the model only if an output needs it, which we know at the end.
    std::vector<std::string> reasons;
    for (const ulna::Layer& primitive : primitives.layers)
    {
        try
        {
            raiser.Raise(primitive);
        }
        catch (const UnimplementedException& error)
        {
            raiser.AddStandIn(primitive);
            reasons.resize(raiser.GetGraph().layers.size());
            reasons.back() = ulna::Format("layer '{}' needs the primitive {}, and {}", primitive.GetName(),
                                          ulna::GetLayerKindName(primitive.GetKind()), error.what());
        }
    }
    const std::vector<const layers::GraphLayer*> outputs = ends.Find(LayerType::Output);
    for (std::size_t k = 0; k < outputs.size(); ++k)
        raiser.AddOutput(primitives.outputs[k], outputs[k]->spec.name, outputs[k]->binding);

    layers::LayerGraph& graph = raiser.GetGraph();
    const std::vector<bool> needed = graph.FindNeeded();
    for (std::size_t k = 0; k < reasons.size() && policy == WithoutLayer::Refuse; ++k)
    {
        if (needed[k] && !reasons[k].empty())
            throw UnimplementedException(reasons[k]);
    }
    graph.Prune();
    return std::move(graph);
}

layers::LayerGraph RaiseParsed(const ParsedModel& parsed, const layers::LayerGraph& ends, WithoutLayer policy)
{
    // The rewrites cancel transposes and find integer layers, but they also make primitives that Arm NN lacks.
    for (const bool rewritten : {parsed.isChannelsFirst, !parsed.isChannelsFirst})
    {
        layers::LayerGraph graph = RaiseModel(parsed.model, rewritten, ends, WithoutLayer::StandIn);
        if (graph.Find(LayerType::StandIn).empty())
            return graph;
    }
    return RaiseModel(parsed.model, parsed.isChannelsFirst && policy == WithoutLayer::StandIn, ends, policy);
}

} // namespace armnn
