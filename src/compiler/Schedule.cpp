#include "compiler/Schedule.hpp"

#include "tensor/Strides.hpp"

namespace ulna
{

Layer Schedule::MakeLayer(const Node& node) const
{
    const Layer layer = graph.MakeLayer(node);
    std::vector<Port> inputs = layer.GetInputs();
    for (Port& port : inputs)
    {
        if (const auto original = standsFor.find(port.value); original != standsFor.end())
            port.value = original->second;
    }
    return {node.operation, node.Name(), std::move(inputs), layer.GetOutputs(), node.parts};
}

ValueId Schedule::AddValueLike(ValueId original, const HandleSource* source, bool isPadded)
{
    const ValueId value = graph.AddValue(graph.values[original]);
    storage.push_back({.source = source, .isPadded = isPadded, .strides = DenseStrides(graph.values[value].info)});
    return value;
}

void Schedule::RecordCopy(ValueId value, std::string reason)
{
    if (const std::uint64_t bytes = graph.values[value].info.GetNumBytes(); bytes > 0)
        copies.push_back({graph.values[value].name, bytes, std::move(reason)});
}

Schedule Compile(Graph graph, const Targets& targets, const BufferStrides& buffers, const CompileOptions& options)
{
    std::optional<WrittenGraph> written;
    if (options.keepWritten && !options.keepIntermediates)
        written = {graph, options.rewriting};
    if (!options.keepIntermediates)
        Rewrite(graph, options.rewriting);
    MarkStrictLayers(graph, options.rewriting);
    FindWeightOnlyLayers(graph);
    Place(graph, targets, options.rewriting.folder);
    if (!options.keepIntermediates)
        Substitute(graph, targets);
    Schedule schedule = ResolveEdges(std::move(graph), targets);
    schedule.written = std::move(written);
    ChooseViews(schedule, targets, buffers);
    return schedule;
}

} // namespace ulna
