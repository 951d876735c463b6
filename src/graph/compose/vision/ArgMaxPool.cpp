// Max pooling that also gives the index of each maximum.
//
// It pools one axis at a time, innermost first, so that ties go to the first element of the window. To bound its
// memory, it gathers the windows of one strip of the image at a time.
#include "graph/compose/vision/ArgMaxPool.hpp"

#include "base/Budget.hpp"
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Rearrange.hpp"
#include "graph/compose/Term.hpp"
#include "graph/compose/vision/Strips.hpp"
#include "graph/layers/Rules.hpp"
#include "tensor/Strides.hpp"

#include <algorithm>

namespace ulna::compose
{
namespace
{

/// A run of consecutive windows along one axis.
struct WindowRun
{
    WindowRun(const IndexedPooling& pooling, unsigned axis, const Dim& size, const Dim& firstPlace, const Dim& count,
              bool isWholeAxis)
        : places(count), taps(MinOf(pooling.size[axis], size)), stride(pooling.window.stride[axis]),
          dilation(pooling.window.dilation[axis]), extent((std::int64_t{pooling.size[axis]} - 1) * dilation + 1),
          start(firstPlace * stride - pooling.window.padBefore[axis]), span(size)
    {
        budget::CheckConstant({SymShape{places, taps}.Hint(), DataType::Signed64});
        // A window that starts within the image has a tap there, so only those at the two ends can lack one.
        constexpr const char* onlyPadding = "a window lies wholly in the padding, so it has no largest element";
        const Dim lastStart = start + (places - 1) * stride;
        rules::Require(lastStart < size, onlyPadding);
        for (Dim next = start; next < 0 && next <= lastStart; next += stride)
            rules::Require(next + extent > 0 && next + CeilDivide(-next, dilation) * dilation < size, onlyPadding);
        if (isWholeAxis)
            return;
        // With taps counted from the start of the strip, most strips have equal tables and so share one constant.
        origin = MaxOf(start, 0);
        span = MinOf(lastStart + extent, size) - origin;
        start -= origin;
    }

    /// The first and the last tap of each window that lie within the image, counted from `origin`, as int64 columns.
    std::pair<Term, Term> FindEnds(GraphBuilder& builder) const
    {
        const Term place(builder, Iota(builder, {places, 1}, DataType::Signed64));
        const Term starts = place * static_cast<double>(stride) + place.FromSize(start);
        const Term edge = place.FromSize(span - 1);
        // The taps nearest to the two edges, were the window endless.
        Term lowest = place.Number(0);
        Term highest = edge;
        if (dilation > 1)
        {
            lowest = starts.Apply(BinaryFunction::FloorMod, place.FromSize(dilation));
            highest = edge - (edge - starts).Apply(BinaryFunction::FloorMod, place.FromSize(dilation));
        }
        return {starts.Apply(BinaryFunction::Max, lowest),
                (starts + place.FromSize(extent - 1)).Apply(BinaryFunction::Min, highest)};
    }

    Dim places;
    Dim taps;
    std::int64_t stride;
    std::int64_t dilation;
    std::int64_t extent;
    Dim start; ///< Of the first window, counted from `origin`.
    // The windows read `span` elements of the axis, from `origin`.
    Dim origin = 0;
    Dim span;
};

/// The maxima so far, and their offsets within a plane along the axes that are done.
struct Maxima
{
    Term values;
    std::optional<Term> offsets = {};
};

/// Pools one axis, of which `from` has only the run's span. `step` is the axis's stride within a plane. Offsets are
/// computed in the type `counting`, and not at all if that is empty.
Maxima PoolAxis(const Maxima& from, unsigned axis, const WindowRun& run, const Dim& step,
                std::optional<DataType> counting)
{
    GraphBuilder& builder = from.values.Builder();
    SymShape shape = from.values.Shape();
    shape[axis] = run.places;
    const auto [first, last] = run.FindEnds(builder);
    // A window with fewer taps than the others repeats its last.
    const Term table =
        (first + first.Count(run.taps) * static_cast<double>(run.dilation)).Apply(BinaryFunction::Min, last);
    // As [outer, places, taps, inner].
    const auto gather = [&](const Term& x) {
        return Term(builder, Take(builder, x.Regroup(axis, axis + 1).Id(), table.Id(), {1}));
    };
    const Term windows = gather(from.values);
    const Term values = windows.Reduce(ReduceFunction::Max, {2}).Reshape(shape);
    if (!counting)
        return {values};

    const Term tap =
        Term(builder, builder.Add(ArgReduceDescriptor{ReduceFunction::Max, 2}, {windows.Id()})).As(*counting);
    Term offsets = tap * static_cast<double>(run.dilation) + first.As(*counting).InsertAxis(2);
    if (!Same(step, 1))
        offsets = offsets * offsets.FromSize(step);
    if (from.offsets)
    {
        // 1 at the tap that won, and 0 at the others.
        const Term distance = (tap - tap.Count(run.taps).InsertAxis(1)).Apply(UnaryFunction::Abs);
        const Term won = (tap.Number(1) - distance).Apply(UnaryFunction::Clamp, 0, 1);
        offsets = offsets + (gather(*from.offsets) * won).Reduce(ReduceFunction::Max, {2});
    }
    return {values, offsets.Reshape(shape)};
}

} // namespace

std::vector<ValueId> ArgMaxPool(GraphBuilder& builder, ValueId image, const SymShape& result,
                                const IndexedPooling& pooling)
{
    const SymShape shape = builder.Shape(image);
    const unsigned axes = shape.GetNumDimensions() - 2;
    const SymShape sizes(axes, shape.begin() + 2);
    const SymShape places(axes, result.begin() + 2);
    const Dim pixels = CountElements(sizes, 0, axes);
    const Term planes = Term(builder, image).Reshape([&] {
        SymShape merged(axes + 1, shape.begin() + 1);
        merged[0] = CountElements(shape, 0, 2);
        return merged;
    }());
    // Count in float32, which has vector kernels and is exact up to 2^24, and in float64 beyond that.
    std::optional<DataType> counting;
    if (pooling.wantsIndices)
        counting = pixels <= 1U << 24 ? DataType::Float32 : DataType::Float64;

    const auto poolBlock = [&](const Dim& firstPlane, const Dim& count, const Dim& firstRow, const Dim& rows) {
        const WindowRun down(pooling, 0, sizes[0], firstRow, rows, Same(rows, places[0]));
        // The other axes are pooled first, and only for the rows that this block needs.
        Maxima maxima = {planes.Narrow(0, firstPlane, count).Narrow(1, down.origin, down.span)};
        const auto stepOf = [&](unsigned axis) {
            return pooling.columnMajor ? Extent(sizes, 0, axis) : Extent(sizes, axis + 1, axes);
        };
        for (unsigned axis = axes - 1; axis > 0; --axis)
            maxima =
                PoolAxis(maxima, axis + 1, {pooling, axis, sizes[axis], 0, places[axis], true}, stepOf(axis), counting);
        maxima = PoolAxis(maxima, 1, down, stepOf(0), counting);
        if (!counting)
            return std::vector{maxima.values.Id()};

        const Term offsets = maxima.offsets->As(DataType::Signed64).MergeAxesFrom(1);
        const Term plane = offsets.Count(count).InsertAxis(1) + offsets.FromSize(firstPlane);
        const Term indices = offsets + (plane * plane.FromSize(pixels) + plane.FromSize(down.origin * stepOf(0)));
        return std::vector{maxima.values.Id(), indices.Reshape(maxima.values.Shape()).Id()};
    };

    // Estimate the temporary memory per tap. The gathered windows, their offsets and a mask take about four bytes each.
    // With a single axis, the int64 tables of taps are as large as the windows, and the first and last strips have
    // tables of their own.
    const double tapBytes = axes == 1 ? 48 : 12;
    const double planeBytes = tapBytes * std::max(Estimate(pixels), Estimate(CountElements(places, 0, axes))) *
                              std::min(std::ranges::max(pooling.size), std::ranges::max(sizes.Hint()));
    const Dim count = planes.Size(0);
    std::vector<ValueId> results = InStrips(builder, 0, count, planeBytes, [&](const Dim& firstPlane, const Dim& some) {
        // A few large planes are also cut into rows.
        return InStrips(
            builder, 1, places[0], planeBytes * Estimate(some) / Estimate(places[0]),
            [&](const Dim& firstRow, const Dim& rows) { return poolBlock(firstPlane, some, firstRow, rows); },
            DivideUp(2 * MostStrips, std::min(static_cast<unsigned>(count.Hint()), MostStrips)));
    });
    for (ValueId& value : results)
        value = Reshape(builder, value, result);
    return results;
}

} // namespace ulna::compose
