#include "compiler/Schedule.hpp"

#include "compiler/rewrites/Rewrites.hpp"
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
    std::optional<Graph> written;
    if (options.keepWritten && !options.keepIntermediates)
        written = graph;
    if (!options.keepIntermediates)
        Rewrite(graph, options.folder);
    for (Node& node : graph.nodes)
        node.operation.SetStrict(options.strictMath);
    Place(graph, targets);
    if (!options.keepIntermediates)
        Substitute(graph, targets);
    Schedule schedule = ResolveEdges(std::move(graph), targets);
    schedule.written = std::move(written);
    schedule.strictMath = options.strictMath;
    ChooseViews(schedule, targets, buffers);
    return schedule;
}

} // namespace ulna
