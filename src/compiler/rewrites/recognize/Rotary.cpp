// Recognizes rotary position embeddings. With a and b the first and the second elements of the pairs of x, which are
// its two halves or its even and odd elements, models write one of
//
//     x * cos + join(-b, a) * sin
//     join(a * cos - b * sin, b * cos + a * sin)
//
// A Rotary does the same multiplications and additions, so these rules keep every bit.
#include "compiler/rewrites/Algebra.hpp"
#include "compiler/rewrites/recognize/Recognize.hpp"
#include "compiler/rewrites/recognize/StridedView.hpp"
#include "graph/compose/Compose.hpp"

#include <algorithm>

namespace ulna::rewrites
{
namespace
{

Dim RowLength(const SymShape& shape) { return shape[shape.GetNumDimensions() - 1]; }

SymShape WithRowLength(SymShape shape, const Dim& length)
{
    shape[shape.GetNumDimensions() - 1] = length;
    return shape;
}

bool AreSameAxes(Span<StridedView::Axis> a, Span<StridedView::Axis> b)
{
    return std::ranges::equal(a, b, [](const StridedView::Axis& left, const StridedView::Axis& right) {
        return std::ranges::equal(left, right, [](const StridedView::Run& x, const StridedView::Run& y) {
            return Same(x.size, y.size) && Same(x.stride, y.stride);
        });
    });
}

/// The views that give a value in some shape, times a factor. Those of the nearest sources come first.
std::vector<StridedView> ViewsOf(const Rewriter& graph, ValueId value, const SymShape& shape, double factor = 1)
{
    std::vector<StridedView> views;
    for (StridedView& view : TraceStridedViews(graph, value, factor != 1))
    {
        if (view.scale == factor && view.Reshape(shape))
            views.insert(views.begin(), std::move(view));
    }
    return views;
}

/// The view whose rows are those of `a` and `b` end to end, or interleaved, if they lie so in one source.
std::optional<StridedView> JoinRows(StridedView a, const StridedView& b, bool interleaved)
{
    const std::size_t outer = a.axes.size() - 1;
    const StridedView::Axis first = a.axes.back();
    const StridedView::Axis& second = b.axes.back();
    if (a.source != b.source || first.size() > 1 || second.size() > 1 ||
        !AreSameAxes({a.axes.data(), outer}, {b.axes.data(), outer}))
        return std::nullopt;
    const auto sizeOf = [](const StridedView::Axis& row) { return row.empty() ? Dim(1) : row[0].size; };
    const Dim apart = b.offset - a.offset;
    const Dim stride = interleaved || first.empty() ? apart : first[0].stride;
    const auto hasStride = [&](const StridedView::Axis& row) {
        return row.empty() || Same(row[0].stride, interleaved ? 2 * stride : stride);
    };
    if (Same(stride, 0) || !hasStride(first) || !hasStride(second) ||
        (!interleaved && !Same(apart, sizeOf(first) * stride)))
        return std::nullopt;
    a.axes.back() = {{sizeOf(first) + sizeOf(second), stride}};
    return a;
}

std::vector<StridedView> JoinRows(Span<StridedView> as, Span<StridedView> bs, bool interleaved)
{
    std::vector<StridedView> joined;
    for (const StridedView& a : as)
    {
        for (const StridedView& b : bs)
        {
            if (std::optional<StridedView> view = JoinRows(a, b, interleaved))
                joined.push_back(std::move(*view));
        }
    }
    return joined;
}

/// Adds the first of the views that can be added.
Patch AddAnyView(Rewriter& graph, Span<StridedView> views)
{
    for (const StridedView& view : views)
    {
        if (const Patch value = AddStridedView(graph, view))
            return value;
    }
    return {};
}

/// How a concat pairs the elements of its first two parts, if it makes rows of twice `pairs` of them.
std::optional<RotaryDescriptor> ReadPairing(const Rewriter& graph, const Match<ConcatDescriptor>& concat,
                                            const Dim& pairs)
{
    const SymShape part = graph.Shape(concat.Input(0));
    const Dim run = SymShape(part.GetNumDimensions() - concat->axis, part.begin() + concat->axis).GetNumElements();
    if (!pairs.IsConstant() || part.IsEmpty() || !Same(part, graph.Shape(concat.Input(1))) ||
        !(Same(run, pairs) || Same(run, 1)))
        return std::nullopt;
    return RotaryDescriptor{static_cast<unsigned>(2 * pairs.Pin()), !Same(run, pairs)};
}

/// Whether the cosines and the sines have one shape, with an element for each in a row of `data`.
bool SuitAsAngles(const Rewriter& graph, ValueId cos, ValueId sin, const SymShape& data)
{
    const SymShape shape = graph.Shape(cos);
    return Same(shape, graph.Shape(sin)) && Same(RowLength(shape), RowLength(data));
}

/// A product that nothing else reads, as data times an angle's cosine or sine.
struct Weighted
{
    ValueId data;
    ValueId angle;
};

/// Lists the ways to read a value so, in which the data is not broadcast to `shape`.
SmallVector<Weighted, 2> ReadWeighted(const Rewriter& graph, ValueId value, const SymShape& shape)
{
    SmallVector<Weighted, 2> ways;
    const auto product = ProducerOf(graph, value, BinaryFunction::Mul);
    for (unsigned slot = 0; product && graph.CountReads(value) == 1 && slot < 2; ++slot)
    {
        if (Same(graph.Shape(product.Input(slot)), shape))
            ways.push_back({product.Input(slot), product.Input(1 - slot)});
    }
    return ways;
}

/// If `turned` is join(-b, a) for the pairs (a, b) of `x`, says how they lie.
std::optional<RotaryDescriptor> ReadQuarterTurn(const Rewriter& graph, ValueId turned, ValueId x)
{
    const SymShape shape = graph.Shape(x);
    const auto concat = graph.Producer<ConcatDescriptor>(Unshaped(graph, turned));
    const std::optional<Dim> pairs = ExactQuotient(RowLength(shape), 2);
    const std::optional<RotaryDescriptor> layer =
        concat && concat.node->inputs.size() == 2 && pairs ? ReadPairing(graph, concat, *pairs) : std::nullopt;
    if (!layer)
        return std::nullopt;
    const SymShape half = WithRowLength(shape, *pairs);
    const std::vector<StridedView> wholes = ViewsOf(graph, x, shape);
    const auto isX = [&](const StridedView& view) {
        return std::ranges::any_of(wholes, [&](const StridedView& whole) {
            return whole.source == view.source && Same(whole.offset, view.offset) && AreSameAxes(whole.axes, view.axes);
        });
    };
    const std::vector<StridedView> joined =
        JoinRows(ViewsOf(graph, concat.Input(1), half), ViewsOf(graph, concat.Input(0), half, -1), layer->interleaved);
    return std::ranges::any_of(joined, isX) ? layer : std::nullopt;
}

bool AreSameValues(const Rewriter& graph, ValueId a, ValueId b)
{
    const ConstantPtr left = graph.GetConstant(a);
    const ConstantPtr right = graph.GetConstant(b);
    return a == b || (left && right && left->GetIdentity() == right->GetIdentity());
}

/// Whether the sum is b * cos + a * sin.
bool IsSecondOfPair(const Rewriter& graph, const Match<BinaryDescriptor>& sum, const Weighted& aCos,
                    const Weighted& bSin)
{
    const auto is = [&](unsigned slot, ValueId data, ValueId angle) {
        return std::ranges::any_of(ReadWeighted(graph, sum.Input(slot), graph.Shape(data)), [&](const Weighted& term) {
            return term.data == data && AreSameValues(graph, term.angle, angle);
        });
    };
    return (is(0, bSin.data, aCos.angle) && is(1, aCos.data, bSin.angle)) ||
           (is(1, bSin.data, aCos.angle) && is(0, aCos.data, bSin.angle));
}

} // namespace

Patch RecognizeRotaryOfRows(Rewriter& graph, const SymNode& node)
{
    const SymShape shape = graph.Shape(node.outputs[0]);
    if (node.operation.As<BinaryDescriptor>()->function != BinaryFunction::Add || shape.GetNumDimensions() == 0)
        return {};
    for (unsigned slot = 0; slot < 2; ++slot)
    {
        for (const auto& [x, cos] : ReadWeighted(graph, node.inputs[slot], shape))
        {
            for (const auto& [turned, sin] : ReadWeighted(graph, node.inputs[1 - slot], shape))
            {
                const std::optional<RotaryDescriptor> layer =
                    SuitAsAngles(graph, cos, sin, shape) ? ReadQuarterTurn(graph, turned, x) : std::nullopt;
                if (layer)
                    return graph.Add(*layer, {x, cos, sin});
            }
        }
    }
    return {};
}

Patch RecognizeRotaryOfPairs(Rewriter& graph, const SymNode& node)
{
    const Match<ConcatDescriptor> concat(&node);
    const auto partAt = [&](unsigned slot, BinaryFunction function) {
        const ValueId part = Unshaped(graph, concat.Input(slot));
        const bool isSole = graph.CountReads(part) == 1 && graph.CountReads(concat.Input(slot)) == 1;
        return isSole ? ProducerOf(graph, part, function) : Match<BinaryDescriptor>();
    };
    const auto difference = node.inputs.size() > 1 ? partAt(0, BinaryFunction::Sub) : Match<BinaryDescriptor>();
    const auto sum = difference ? partAt(1, BinaryFunction::Add) : Match<BinaryDescriptor>();
    if (!sum || graph.Rank(sum.Output()) == 0)
        return {};
    // A model that stacks the pairs may keep their axis, with one element, all along.
    const SymShape given = graph.Shape(sum.Output());
    const unsigned rank = given.GetNumDimensions() - (given.GetNumDimensions() > 1 && Same(RowLength(given), 1));
    const SymShape half(rank, given.begin());
    const std::optional<RotaryDescriptor> layer = ReadPairing(graph, concat, RowLength(half));
    if (!layer)
        return {};

    for (const Weighted& aCos : ReadWeighted(graph, difference.Input(0), given))
    {
        for (const Weighted& bSin : ReadWeighted(graph, difference.Input(1), given))
        {
            if (!IsSecondOfPair(graph, sum, aCos, bSin))
                continue;
            const auto toRank = [&](ValueId angle) {
                const SymShape own = graph.Shape(angle);
                return compose::Reshape(graph, angle, SymShape(rank, own.begin()));
            };
            const ValueId cos = toRank(aCos.angle);
            const ValueId sin = toRank(bSin.angle);
            const std::vector<StridedView> views =
                JoinRows(ViewsOf(graph, aCos.data, half), ViewsOf(graph, bSin.data, half), layer->interleaved);
            const Patch x = SuitAsAngles(graph, cos, sin, half) ? AddAnyView(graph, views) : Patch();
            if (!x)
                continue;
            SymShape both = graph.Shape(concat.Input(0));
            both[concat->axis] *= 2;
            std::vector<ValueId> parts = {compose::Reshape(graph, graph.Add(*layer, {*x, cos, sin}), both)};
            parts.insert(parts.end(), node.inputs.begin() + 2, node.inputs.end());
            return parts.size() == 1 ? parts[0] : graph.Add(*concat, parts);
        }
    }
    return {};
}

Patch AbsorbUnturnedElements(Rewriter& graph, const SymNode& node)
{
    const auto rotary = graph.SoleProducer<RotaryDescriptor>(node.inputs[0]);
    if (!rotary || node.inputs.size() != 2 || graph.Shape(node.inputs[1]).IsEmpty() ||
        node.operation.As<ConcatDescriptor>()->axis + 1 != graph.Rank(node.inputs[0]))
        return {};
    const auto viewsOf = [&](ValueId value) { return ViewsOf(graph, value, graph.Shape(value)); };
    const Patch x = AddAnyView(graph, JoinRows(viewsOf(rotary.Input()), viewsOf(node.inputs[1]), false));
    return x ? graph.Add(*rotary, {*x, rotary.Input(1), rotary.Input(2)}) : Patch();
}

} // namespace ulna::rewrites
