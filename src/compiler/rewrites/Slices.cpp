// Rules for layers that select and join parts of tensors. They aim for slices and concats, because those can become
// views.
#include "compiler/rewrites/Rewriter.hpp"
#include "graph/compose/Compose.hpp"

#include <algorithm>
#include <utility>

namespace ulna::rewrites
{
namespace
{

/// Each slice of a concat searches its parts, so this keeps a sweep linear.
constexpr std::size_t MaxSearchedParts = 512;
/// Indices are read again for each variant, so longer lists are left alone.
constexpr std::uint64_t MaxReadIndices = 1 << 18;

/// Normalizes the step: along an axis of size 1 it has no effect, and may hold any number.
std::int64_t StepOf(const SymSlice& slice, unsigned axis) { return slice.shape[axis] > 1 ? slice.step[axis] : 1; }

Patch DropWholeSlice(Rewriter& graph, const SymNode& node)
{
    if (!Same(graph.Shape(node.inputs[0]), graph.Shape(node.outputs[0])))
        return {};
    const ValueId result = compose::Slice(graph, node.inputs[0], *node.operation.As<SymSlice>());
    return result == node.inputs[0] ? result : Patch();
}

Patch MergeSlices(Rewriter& graph, const SymNode& node)
{
    const auto inner = graph.Producer<SymSlice>(node.inputs[0]);
    if (!inner)
        return {};
    SymSlice both = *node.operation.As<SymSlice>();
    for (unsigned axis = 0; axis < both.shape.GetNumDimensions(); ++axis)
    {
        both.begin[axis] = inner->begin[axis] + both.begin[axis] * StepOf(*inner, axis);
        both.step[axis] = StepOf(both, axis) * StepOf(*inner, axis);
    }
    return compose::Slice(graph, inner.Input(), both);
}

Patch SliceOnePart(Rewriter& graph, const SymNode& node)
{
    const auto concat = graph.Producer<ConcatDescriptor>(node.inputs[0]);
    if (!concat || concat.node->inputs.size() > MaxSearchedParts)
        return {};
    const unsigned axis = concat->axis;
    SymSlice slice = *node.operation.As<SymSlice>();
    const Dim travel = StepOf(slice, axis) * (slice.shape[axis] - 1);
    for (const ValueId part : concat.node->inputs)
    {
        const Dim size = graph.Shape(part)[axis];
        if (const Dim last = slice.begin[axis] + travel; slice.begin[axis] < size)
            return last >= 0 && last < size ? compose::Slice(graph, part, slice) : Patch();
        slice.begin[axis] -= size;
    }
    return {};
}

Patch DropEmptyParts(Rewriter& graph, const SymNode& node)
{
    std::vector<ValueId> parts = node.inputs;
    std::erase_if(parts, [&](ValueId part) { return graph.Shape(part).IsEmpty(); });
    if (parts.size() == 1)
        return parts[0];
    return parts.size() < node.inputs.size() ? graph.Add(node.operation, parts) : Patch();
}

/// A concat of neighbouring slices of one tensor is a slice of it.
Patch JoinSlices(Rewriter& graph, const SymNode& node)
{
    const unsigned along = node.operation.As<ConcatDescriptor>()->axis;
    const auto first = graph.Producer<SymSlice>(node.inputs[0]);
    if (!first)
        return {};
    SymSlice joined = *first;
    joined.shape[along] = 0;
    joined.step[along] = 1;
    for (const ValueId part : node.inputs)
    {
        const auto slice = graph.Producer<SymSlice>(part);
        if (!slice || slice.Input() != first.Input())
            return {};
        for (unsigned axis = 0; axis < joined.shape.GetNumDimensions(); ++axis)
        {
            if (!Same(slice->begin[axis], joined.begin[axis] + (axis == along ? joined.shape[axis] : 0)) ||
                StepOf(*slice, axis) != (axis == along ? 1 : StepOf(joined, axis)))
                return {};
        }
        joined.shape[along] += slice->shape[along];
    }
    return compose::Slice(graph, first.Input(), joined);
}

/// Returns the indices of a gather or scatter, tuple after tuple. The result is empty unless they are constant and all
/// in range.
std::vector<std::int64_t> ReadPlaces(const Rewriter& graph, const SymNode& node, const Addressing& addressing)
{
    const SymShape data = graph.Shape(node.inputs[0]);
    const SymShape indices = graph.Shape(node.inputs[1]);
    if (!graph.GetConstant(node.inputs[1]) || addressing.batchAxes != 0 || indices.GetNumElements() > MaxReadIndices)
        return {};
    const auto depth = static_cast<unsigned>(indices[indices.GetNumDimensions() - 1].Pin());
    std::vector<std::int64_t> places = graph.ReadIntegers(node.inputs[1]);
    for (std::size_t k = 0; k < places.size(); ++k)
    {
        const Dim& size = data[addressing.axis + static_cast<unsigned>(k % depth)];
        if (places[k] < 0 && addressing.negative == NegativeIndex::FromEnd && size.IsConstant())
            places[k] += size.Pin();
        if (places[k] < 0 || places[k] >= size)
            return {};
    }
    return places;
}

/// Returns the slice that selects the same elements as the indices, in the same order, if there is one.
std::optional<SymSlice> FindPickedSlice(const Rewriter& graph, const SymNode& node, const Addressing& addressing)
{
    const std::vector<std::int64_t> places = ReadPlaces(graph, node, addressing);
    if (places.empty())
        return std::nullopt;
    const auto depth = static_cast<unsigned>(graph.Shape(node.inputs[1])[graph.Rank(node.inputs[1]) - 1].Pin());
    const std::size_t tuples = places.size() / depth;
    SymSlice slice = {graph.Shape(node.inputs[0])};
    // Works outwards from the innermost indexed axis. Each axis must advance once every `period` tuples, by a constant
    // step.
    std::size_t period = 1;
    for (unsigned k = depth; k-- > 0;)
    {
        const auto at = [&](std::size_t tuple) { return places[tuple * depth + k]; };
        const auto keepsOuter = [&](std::size_t tuple) {
            return std::equal(places.data(), &places[k], &places[tuple * depth]);
        };
        const std::int64_t step = period < tuples ? at(period) - at(0) : 1;
        std::size_t size = 1;
        while (size * period < tuples && keepsOuter(size * period))
            ++size;
        for (std::size_t tuple = 0; tuple < tuples; ++tuple)
        {
            if (at(tuple) != at(0) + static_cast<std::int64_t>(tuple / period % size) * step)
                return std::nullopt;
        }
        slice.begin[addressing.axis + k] = at(0);
        slice.shape[addressing.axis + k] = size;
        slice.step[addressing.axis + k] = size > 1 ? step : 1;
        period *= size;
    }
    return period == tuples ? slice : std::optional<SymSlice>();
}

Patch GatherAsSlice(Rewriter& graph, const SymNode& node)
{
    const auto* gather = node.operation.As<GatherDescriptor>();
    const auto slice = gather->dequantize ? std::nullopt : FindPickedSlice(graph, node, gather->addressing);
    if (!slice)
        return {};
    return compose::Reshape(graph, compose::Slice(graph, node.inputs[0], *slice), graph.Shape(node.outputs[0]));
}

/// With a plain list of indices the result has the data's axes, so the layer can take another layout.
Patch FlattenIndices(Rewriter& graph, const SymNode& node)
{
    const SymShape indices = graph.Shape(node.inputs[1]);
    const unsigned rank = indices.GetNumDimensions();
    if (rank <= 2 || indices[rank - 1] != 1 || !graph.GetConstant(node.inputs[1]) ||
        indices.GetNumElements() > MaxReadIndices || node.operation.As<GatherDescriptor>()->addressing.batchAxes != 0)
        return {};
    const ValueId list = compose::Reshape(graph, node.inputs[1], {indices.GetNumElements(), 1});
    return compose::Reshape(graph, graph.Add(node.operation, {node.inputs[0], list}), graph.Shape(node.outputs[0]));
}

/// Rewrites an assignment to a slice, which streaming models use for their caches, as a concat of the update with the
/// parts that are kept.
Patch ScatterAsConcat(Rewriter& graph, const SymNode& node)
{
    const auto* scatter = node.operation.As<ScatterDescriptor>();
    if (scatter->function != ScatterFunction::Replace || graph.Shape(node.inputs[2]).IsEmpty())
        return {};
    const std::optional<SymSlice> box = FindPickedSlice(graph, node, scatter->addressing);
    if (!box || box->step != SymSlice().step)
        return {};
    const SymShape whole = graph.Shape(node.inputs[0]);
    ValueId result = compose::Reshape(graph, node.inputs[2], box->shape);
    SymSlice grown = *box;
    for (unsigned axis = whole.GetNumDimensions(); axis-- > 0;)
    {
        if (Same(grown.shape[axis], whole[axis]))
            continue;
        if (!whole[axis].IsConstant())
            return {}; // What is kept might have 0, 1 or more elements, and each would be compiled by itself.
        SymSlice after = grown;
        after.begin[axis] += grown.shape[axis];
        after.shape[axis] = whole[axis] - after.begin[axis];
        SymSlice before = grown;
        before.shape[axis] = std::exchange(before.begin[axis], 0);
        result = graph.Add(ConcatDescriptor{axis},
                           {graph.Add(before, {node.inputs[0]}), result, graph.Add(after, {node.inputs[0]})});
        grown.begin[axis] = 0;
        grown.shape[axis] = whole[axis];
    }
    return result;
}

} // namespace

Span<Rule> SlicingRules()
{
    using enum LayerKind;
    static const std::vector<Rule> rules = {
        {Slice, DropWholeSlice, "drop a whole slice"},
        {Slice, MergeSlices, "merge slices"},
        {Slice, SliceOnePart, "slice one part of a concat"},
        {Concat, DropEmptyParts, "drop empty parts"},
        {Concat, JoinSlices, "join slices"},
        {Gather, GatherAsSlice, "gather as a slice"},
        {Gather, FlattenIndices, "flatten indices"},
        {Scatter, ScatterAsConcat, "scatter as a concat"},
    };
    return rules;
}

} // namespace ulna::rewrites
