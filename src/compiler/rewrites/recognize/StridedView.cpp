#include "compiler/rewrites/recognize/StridedView.hpp"

#include "compiler/rewrites/Algebra.hpp"
#include "graph/compose/Compose.hpp"

#include <algorithm>
#include <numeric>

namespace ulna::rewrites
{
namespace
{

constexpr std::size_t LongestChain = 10;

/// Concatenates the runs of all the axes, merging those that are contiguous.
StridedView::Axis Join(const std::vector<StridedView::Axis>& axes)
{
    StridedView::Axis joined;
    for (const StridedView::Axis& axis : axes)
    {
        for (const StridedView::Run& run : axis)
        {
            if (!joined.empty() && Same(joined.back().stride, run.size * run.stride))
                joined.back() = {joined.back().size * run.size, run.stride};
            else
                joined.push_back(run);
        }
    }
    return joined;
}

StridedView Whole(const Rewriter& graph, ValueId value)
{
    const SymShape shape = graph.Shape(value);
    StridedView whole = {value, {}};
    whole.axes.reserve(MaxNumOfTensorDimensions);
    whole.axes.push_back({{shape.GetNumElements(), 1}});
    whole.Reshape(shape);
    return whole;
}

bool Slice(StridedView& view, const SymSlice& slice, const SymShape& before)
{
    for (unsigned k = 0; k < view.axes.size(); ++k)
    {
        StridedView::Axis& axis = view.axes[k];
        if (Same(slice.shape[k], before[k]) && slice.step[k] == 1)
            continue;
        if (axis.size() > 1 || (slice.step[k] < 0 && slice.shape[k] > 1))
            return false;
        const Dim stride = axis.empty() ? 0 : axis[0].stride;
        view.offset += slice.begin[k] * stride;
        axis.clear();
        if (slice.shape[k] > 1)
            axis.push_back({slice.shape[k], slice.step[k] * stride});
    }
    return true;
}

/// Applies the layer that produces `value` to the view.
bool Follow(const Rewriter& graph, StridedView& view, ValueId value)
{
    if (const auto slice = graph.Producer<SymSlice>(value))
        return Slice(view, *slice, graph.Shape(slice.Input()));
    if (const auto transpose = graph.Producer<TransposeDescriptor>(value))
    {
        PerAxis<StridedView::Axis> before;
        std::ranges::move(view.axes, before.begin());
        for (std::size_t k = 0; k < view.axes.size(); ++k)
            view.axes[k] = std::move(before[transpose->from[k]]);
        return true;
    }
    view.scale *= ReadAffineStep(graph, value)->scale;
    return view.Reshape(graph.Shape(value));
}

std::optional<ValueId> LinkBefore(const Rewriter& graph, ValueId value, bool scales)
{
    const SymNode* node = graph.Producer(value);
    if (!node)
        return std::nullopt;
    if (node->Kind() == LayerKind::Reshape || node->Kind() == LayerKind::Transpose || node->Kind() == LayerKind::Slice)
        return node->inputs[0];
    const std::optional<Affine> step = scales ? ReadAffineStep(graph, value) : std::nullopt;
    return step && step->shift == 0 ? std::optional(step->value) : std::nullopt;
}

} // namespace

bool StridedView::Reshape(const SymShape& shape)
{
    Axis rest = Join(axes);
    axes.assign(shape.GetNumDimensions(), {});
    for (unsigned k = shape.GetNumDimensions(); k-- > 0;)
    {
        for (Dim wanted = shape[k]; !Same(wanted, 1);)
        {
            if (rest.empty())
                return false;
            Run& inner = rest.back();
            const Dim taken = std::ranges::min(wanted, inner.size, {}, &Dim::Hint);
            const std::optional<Dim> stillWanted = ExactQuotient(wanted, taken);
            const std::optional<Dim> left = ExactQuotient(inner.size, taken);
            if (!stillWanted || !left)
                return false;
            axes[k].insert(axes[k].begin(), {taken, inner.stride});
            wanted = *stillWanted;
            inner = {*left, inner.stride * taken};
            if (Same(inner.size, 1))
                rest.pop_back();
        }
    }
    return true;
}

std::vector<StridedView> TraceStridedViews(const Rewriter& graph, ValueId value, bool scales)
{
    SmallVector<ValueId, LongestChain + 1> chain = {value};
    for (std::optional<ValueId> link; chain.size() <= LongestChain && (link = LinkBefore(graph, chain.back(), scales));)
        chain.push_back(*link);
    std::vector<StridedView> ways;
    ways.reserve(chain.size());
    for (std::size_t start = chain.size(); start-- > 0;)
    {
        StridedView way = Whole(graph, chain[start]);
        std::size_t left = start;
        while (left > 0 && Follow(graph, way, chain[left - 1]))
            --left;
        if (left == 0)
            ways.push_back(std::move(way));
    }
    return ways;
}

Patch AddStridedView(Rewriter& graph, const StridedView& view)
{
    const std::vector<StridedView::Axis>& axes = view.axes;
    const auto isRun = [](const StridedView::Axis& axis) {
        return axis.empty() || (axis.size() == 1 && axis[0].stride > 0);
    };
    if (axes.size() >= MaxNumOfTensorDimensions || !std::ranges::all_of(axes, isRun))
        return {};
    std::vector<unsigned> order(axes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater(),
                      [&](unsigned k) { return axes[k].empty() ? 0 : axes[k][0].stride.Hint(); });

    // Reshape the source so that its axes have the runs' strides. The view is then a plain box within that shape.
    SymShape grid;
    SymSlice box;
    Dim span = graph.Shape(view.source).GetNumElements();
    const auto addAxis = [&](const StridedView::Run& run) {
        const Dim begin = view.offset % span / run.stride;
        const std::optional<Dim> extent = ExactQuotient(span, run.stride);
        if (!extent || begin + run.size > *extent || extent->Hint() > std::numeric_limits<unsigned>::max())
            return false;
        box.begin[grid.GetNumDimensions()] = begin;
        box.shape.Append(run.size);
        grid.Append(*extent);
        span = run.stride;
        return true;
    };
    SymShape sorted;
    std::vector<unsigned> from(axes.size());
    for (const unsigned k : order)
    {
        if (!axes[k].empty() && !addAxis(axes[k][0]))
            return {};
        from[k] = sorted.GetNumDimensions();
        sorted.Append(axes[k].empty() ? 1 : axes[k][0].size);
    }
    if (!Same(span, 1) && !addAxis({1, 1}))
        return {};
    const ValueId part = compose::Slice(graph, compose::Reshape(graph, view.source, grid), box);
    return compose::Transpose(graph, compose::Reshape(graph, part, sorted), from);
}

} // namespace ulna::rewrites
