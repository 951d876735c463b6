#include "compiler/Schedule.hpp"

#include "tensor/Strides.hpp"

namespace ulna
{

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
                 bool keepIntermediates)
{
    FindWeightOnlyLayers(graph);
    Place(graph, targets, folder);
    if (!keepIntermediates)
        Substitute(graph, targets);
    Schedule schedule = ResolveEdges(std::move(graph), targets);
    ChooseViews(schedule, targets, buffers);
    return schedule;
}

} // namespace ulna
