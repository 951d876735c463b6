#include "compiler/Schedule.hpp"

#include "tensor/Strides.hpp"

namespace ulna
{

ByteStrides PermuteStrides(const ByteStrides& strides, const PerAxis<unsigned>& from)
{
    // The entries past the rank may hold anything.
    ByteStrides result = {};
    std::ranges::transform(from, result.begin(), [&](unsigned axis) { return strides[axis % strides.size()]; });
    return result;
}

Layer Schedule::MakeLayer(const Node& node) const
{
    Layer layer = graph.MakeLayer(node);
    for (Port& port : layer.GetInputs())
    {
        if (const auto original = standsFor.find(port.value); original != standsFor.end())
            port.value = original->second;
    }
    return layer;
}

ValueId Schedule::AddValueLike(ValueId original, const HandleSource* source, bool isPadded)
{
    const ValueId value = graph.AddValue(graph.values[original]);
    storage.push_back({.source = source, .isPadded = isPadded, .strides = DenseStrides(graph.values[value].info)});
    return value;
}

void Schedule::RecordCopy(ValueId value, std::string reason)
{
    if (graph.values[value].info.GetNumElements() > 0)
        copies.push_back({value, std::move(reason)});
}

Schedule Compile(Graph graph, const Targets& targets, const BufferStrides& buffers, ConstantFolder folder,
                 bool keepIntermediates, Span<InPlaceUpdate> updates)
{
    FindWeightOnlyLayers(graph);
    Place(graph, targets, folder);
    if (!keepIntermediates)
        Substitute(graph, targets);
    Schedule schedule = ResolveEdges(std::move(graph), targets);
    ChooseViews(schedule, targets, buffers, updates);
    return schedule;
}

} // namespace ulna
