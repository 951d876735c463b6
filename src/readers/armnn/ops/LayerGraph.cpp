#include "readers/armnn/ops/LayerGraph.hpp"

namespace armnn::layers
{

SlotRef LayerGraph::Add(GraphLayer layer)
{
    layers.push_back(std::move(layer));
    return {layers.size() - 1, 0};
}

SlotRef LayerGraph::AddConstant(ulna::ConstantPtr constant, std::string name)
{
    TensorInfo info = constant->GetInfo();
    info.SetConstant();
    GraphLayer layer = {{LayerType::Constant, NullDescriptor(), std::move(name)}, {}, {info}};
    layer.spec.constants = {WithInfo(std::move(constant), info)};
    return Add(std::move(layer));
}

TensorInfo LayerGraph::GetInfo(const Connection& input) const
{
    const GraphLayer& source = layers[input.source.layer];
    if (const std::optional<TensorInfo>& info = input.info ? input.info : source.outputs[input.source.slot])
        return *info;
    if (source.spec.type == LayerType::Constant && source.spec.constants[0])
        return source.spec.constants[0]->GetInfo();
    return {TensorShape(Dimensionality::NotSpecified), DataType::Float32};
}

std::vector<TensorInfo> LayerGraph::GetInputInfos(const GraphLayer& layer) const
{
    std::vector<TensorInfo> infos;
    for (const Connection& input : layer.inputs)
        infos.push_back(GetInfo(input));
    return infos;
}

std::vector<const GraphLayer*> LayerGraph::Find(LayerType type) const
{
    std::vector<const GraphLayer*> found;
    for (const GraphLayer& layer : layers)
    {
        if (layer.spec.type == type)
            found.push_back(&layer);
    }
    return found;
}

void LayerGraph::RequireConnected() const
{
    for (const GraphLayer& layer : layers)
    {
        for (std::size_t slot = 0; slot < layer.inputs.size(); ++slot)
        {
            if (!layer.inputs[slot].source.IsConnected())
                Throw<LayerValidationException>("{}: input slot {} is not connected", layer.spec.Describe(), slot);
        }
    }
}

std::vector<std::size_t> LayerGraph::FindOrder() const
{
    enum class Mark
    {
        None,
        Open,
        Done,
    };
    std::vector<Mark> marks(layers.size());
    std::vector<std::size_t> order;
    // A depth-first search with an explicit stack, because recursing down a long chain of layers could overflow the
    // thread's stack.
    const auto place = [&](std::size_t start) {
        std::vector<std::pair<std::size_t, std::size_t>> path;
        const auto enter = [&](std::size_t layer) {
            if (marks[layer] == Mark::Open)
                Throw<GraphValidationException>("{}: it is part of a cycle", layers[layer].spec.Describe());
            if (marks[layer] == Mark::Done)
                return;
            marks[layer] = Mark::Open;
            path.emplace_back(layer, 0);
        };
        for (enter(start); !path.empty();)
        {
            auto& [layer, next] = path.back();
            if (next == layers[layer].inputs.size())
            {
                marks[layer] = Mark::Done;
                order.push_back(layer);
                path.pop_back();
            }
            else if (const SlotRef source = layers[layer].inputs[next++].source; source.IsConnected())
                enter(source.layer);
        }
    };
    const auto phaseOf = [](LayerType type) {
        return type == LayerType::Input ? 0 : type == LayerType::Output ? 2 : 1;
    };
    for (const int phase : {0, 1, 2})
    {
        for (std::size_t layer = 0; layer < layers.size(); ++layer)
        {
            if (phaseOf(layers[layer].spec.type) == phase)
                place(layer);
        }
    }
    return order;
}

void LayerGraph::Keep(const std::vector<std::size_t>& order)
{
    std::vector<std::size_t> places(layers.size(), SlotRef::NoLayer);
    std::vector<GraphLayer> kept;
    kept.reserve(order.size());
    for (const std::size_t layer : order)
    {
        places[layer] = kept.size();
        for (Connection& input : kept.emplace_back(std::move(layers[layer])).inputs)
        {
            if (input.source.IsConnected())
                input.source.layer = places[input.source.layer];
        }
    }
    layers = std::move(kept);
}

std::vector<bool> LayerGraph::FindNeeded() const
{
    std::vector<bool> needed(layers.size());
    for (std::size_t k = needed.size(); k-- > 0;)
    {
        const LayerType type = layers[k].spec.type;
        needed[k] = needed[k] || type == LayerType::Input || type == LayerType::Output;
        for (const Connection& input : layers[k].inputs)
        {
            if (needed[k] && input.source.IsConnected())
                needed[input.source.layer] = true;
        }
    }
    return needed;
}

void LayerGraph::Prune()
{
    Sort();
    const std::vector<bool> needed = FindNeeded();
    std::vector<std::size_t> order;
    for (std::size_t layer = 0; layer < needed.size(); ++layer)
    {
        if (needed[layer])
            order.push_back(layer);
    }
    Keep(order);
}

void LayerGraph::MoveWeightsToInputs()
{
    using enum LayerType;
    for (std::size_t k = 0, count = layers.size(); k < count; ++k)
    {
        const LayerType type = layers[k].spec.type;
        if (layers[k].spec.constants.empty() ||
            !(type == Convolution2d || type == FullyConnected ||
              (type == DepthwiseConvolution2d && HasChannelsLastWeights(*this, layers[k]))))
            continue;
        const std::vector<ulna::ConstantPtr> weights = std::exchange(layers[k].spec.constants, {});
        // A bias that the descriptor does not enable has no slot.
        for (unsigned slot = 1; slot < CountSlots(layers[k].spec).inputs; ++slot)
        {
            Require(weights[slot - 1] != nullptr, "{}: its weights are missing", layers[k].spec.Describe());
            const SlotRef source =
                AddConstant(weights[slot - 1], layers[k].spec.name + (slot == 1 ? ":weights" : ":bias"));
            layers[k].inputs.push_back({source});
        }
    }
}

bool HasChannelsLastWeights(const LayerGraph& graph, const GraphLayer& layer)
{
    const std::vector<TensorInfo> inputs = graph.GetInputInfos(layer);
    const std::vector<ulna::ConstantPtr>& constants = layer.spec.constants;
    const TensorShape output = layer.outputs[0] ? layer.outputs[0]->GetShape() : TensorShape();
    try
    {
        Require(constants.empty() || constants[0], "its weights are missing");
        return !HasChannelsFirstWeights(layer.spec, inputs[0].GetShape(),
                                        (constants.empty() ? inputs[1] : constants[0]->GetInfo()).GetShape(),
                                        output.AreAllDimensionsSpecified() ? &output : nullptr);
    }
    catch (const LayerValidationException&)
    {
        return false;
    }
}

} // namespace armnn::layers
