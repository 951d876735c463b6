#include "compiler/InPlaceUpdates.hpp"

#include <algorithm>

namespace ulna
{
namespace
{

/// Follows the first inputs back from a graph output to a graph input.
std::optional<InPlaceUpdate> TraceUpdate(const SymGraph& graph, const Uses& uses, std::size_t output)
{
    const auto infoOf = [&](ValueId value) -> const SymInfo& { return graph.values[value].info; };
    std::optional<unsigned> axis;
    bool overwrites = false;
    // Spare rows along an axis from this one on would split a Scatter's slices, or a reshape's merged axes.
    unsigned firstWholeAxis = MaxNumOfTensorDimensions;
    ValueId value = graph.outputs[output];
    while (uses.Producer(value) != NoNode)
    {
        const SymNode& node = graph.nodes[uses.Producer(value)];
        const auto* scatter = node.operation.As<ScatterDescriptor>();
        const auto* concat = node.operation.As<ConcatDescriptor>();
        if (axis || !(concat || node.Kind() == LayerKind::Reshape ||
                      (scatter && scatter->function == ScatterFunction::Replace)))
            return std::nullopt;
        const ValueId data = node.inputs[0];
        if (scatter)
        {
            const SymShape& indices = infoOf(node.inputs[1]).GetShape();
            const auto depth = static_cast<unsigned>(indices[indices.GetNumDimensions() - 1].Hint());
            firstWholeAxis = std::min(firstWholeAxis, scatter->addressing.axis + depth);
            overwrites = true;
        }
        else if (concat)
            axis = concat->axis;
        else if (!Same(infoOf(data).GetShape(), infoOf(value).GetShape()))
            firstWholeAxis = 0;
        // Appending leaves the old rows as they are, so other layers may read those. Overwriting does not.
        const bool isShared = uses.Consumers(data).size() > 1 || uses.IsOutput(data);
        if ((overwrites && isShared) || std::ranges::count(node.inputs, data) > 1 ||
            !infoOf(data).IsTypeSpaceMatch(infoOf(value)))
            return std::nullopt;
        value = data;
    }
    const auto input = std::ranges::find(graph.inputs, value);
    if (input == graph.inputs.end() || infoOf(value).GetShape().Hint().GetNumElements() == 0 ||
        (axis ? *axis >= firstWholeAxis : !overwrites))
        return std::nullopt;
    return InPlaceUpdate{static_cast<std::size_t>(input - graph.inputs.begin()), output, axis};
}

} // namespace

std::vector<InPlaceUpdate> FindInPlaceUpdates(const SymGraph& graph, std::vector<bool> mayChange,
                                              std::size_t firstState)
{
    std::vector<InPlaceUpdate> updates;
    if (firstState >= graph.outputs.size())
        return updates;
    const Uses uses(graph);
    for (std::size_t output = firstState; output < graph.outputs.size(); ++output)
    {
        if (const std::optional<InPlaceUpdate> update = TraceUpdate(graph, uses, output);
            update && mayChange[update->input])
        {
            mayChange[update->input] = false;
            updates.push_back(*update);
        }
    }
    return updates;
}

} // namespace ulna
