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

/// For a run of consecutive windows along one axis, the first and last tap of each that lies within the image.
struct WindowEnds
{
    WindowEnds(const IndexedPooling& pooling, unsigned axis, unsigned size, std::int64_t firstPlace, unsigned places)
        : dilation(pooling.window.dilation[axis]), taps(std::min(pooling.size[axis], size))
    {
        budget::CheckConstant({{places, taps}, DataType::Signed64});
        const std::int64_t extent = (std::int64_t{pooling.size[axis]} - 1) * dilation + 1;
        for (std::int64_t place = firstPlace; place < firstPlace + places; ++place)
        {
            const std::int64_t start = place * pooling.window.stride[axis] - pooling.window.padBefore[axis].Pin();
            const std::int64_t end = std::min<std::int64_t>(start + extent, size);
            const std::int64_t tap = start >= 0 ? start : (start % dilation + dilation) % dilation;
            rules::Require(tap < end, "a window lies wholly in the padding, so it has no largest element");
            first.push_back(tap);
            last.push_back(tap + (end - 1 - tap) / dilation * dilation);
        }
        // With taps counted from the start of the strip, most strips have equal tables and so share one constant.
        origin = std::ranges::min(first);
        for (std::vector<std::int64_t>* ends : {&first, &last})
            std::ranges::for_each(*ends, [&](std::int64_t& tap) { tap -= origin; });
    }

    std::int64_t dilation;
    unsigned taps;
    std::int64_t origin = 0;
    std::vector<std::int64_t> first;
    std::vector<std::int64_t> last;
};

/// The maxima so far, and their offsets within a plane along the axes that are done.
struct Maxima
{
    Term values;
    std::optional<Term> offsets = {};
};

/// Pools one axis. `step` is the axis's stride within a plane. Offsets are computed in the type `counting`, and not at
/// all if that is empty.
Maxima PoolAxis(const Maxima& from, unsigned axis, const WindowEnds& ends, double step,
                std::optional<DataType> counting)
{
    GraphBuilder& builder = from.values.Builder();
    SymShape shape = from.values.Shape();
    const auto places = static_cast<unsigned>(ends.first.size());
    shape[axis] = places;
    const auto column = [&](const std::vector<std::int64_t>& list) {
        return Term(builder, Integers(builder, list, {places, 1}, DataType::Signed64));
    };
    const Term first = column(ends.first);
    // A window with fewer taps than the others repeats its last.
    const Term table = (first + first.Count(ends.taps) * static_cast<double>(ends.dilation))
                           .Apply(BinaryFunction::Min, column(ends.last));
    // As [outer, places, taps, inner].
    const auto gather = [&](const Term& x) {
        const Term lines = x.Narrow(axis, ends.origin, std::ranges::max(ends.last) + 1).Regroup(axis, axis + 1);
        return Term(builder, Take(builder, lines.Id(), table.Id(), {1}));
    };
    const Term windows = gather(from.values);
    const Term values = windows.Reduce(ReduceFunction::Max, {2}).Reshape(shape);
    if (!counting)
        return {values};

    const Term tap =
        Term(builder, builder.Add(ArgReduceDescriptor{ReduceFunction::Max, 2}, {windows.Id()})).As(*counting);
    const Term start = first.As(*counting).InsertAxis(2) + static_cast<double>(ends.origin);
    Term offsets = (tap * static_cast<double>(ends.dilation) + start) * step;
    if (from.offsets)
    {
        // 1 at the tap that won, and 0 at the others.
        const Term distance = (tap - tap.Count(ends.taps).InsertAxis(1)).Apply(UnaryFunction::Abs);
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
    const TensorShape sizes = SymShape(axes, shape.begin() + 2);
    const TensorShape places = SymShape(axes, result.begin() + 2);
    const auto pixels = static_cast<double>(CountElements(sizes, 0, axes).Pin());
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
        const WindowEnds down(pooling, 0, sizes[0], firstRow.Pin(), static_cast<unsigned>(rows.Pin()));
        // The other axes are pooled first, and only for the rows that this block needs.
        Maxima maxima = {planes.Narrow(0, firstPlane, count).Narrow(1, down.origin, std::ranges::max(down.last) + 1)};
        const auto stepOf = [&](unsigned axis) {
            return static_cast<double>(
                (pooling.columnMajor ? Extent(sizes, 0, axis) : Extent(sizes, axis + 1, axes)).Pin());
        };
        for (unsigned axis = axes - 1; axis > 0; --axis)
            maxima = PoolAxis(maxima, axis + 1, {pooling, axis, sizes[axis], 0, places[axis]}, stepOf(axis), counting);
        WindowEnds inBlock = down;
        inBlock.origin = 0;
        maxima = PoolAxis(maxima, 1, inBlock, stepOf(0), counting);
        if (!counting)
            return std::vector{maxima.values.Id()};

        const Term offsets = maxima.offsets->As(DataType::Signed64).MergeAxesFrom(1);
        const Term plane = offsets.Count(count).InsertAxis(1) + offsets.FromSize(firstPlane);
        const Term indices = offsets + (plane * pixels + static_cast<double>(down.origin) * stepOf(0));
        return std::vector{maxima.values.Id(), indices.Reshape(maxima.values.Shape()).Id()};
    };

    // Estimate the temporary memory per tap. The gathered windows, their offsets and a mask take about four bytes each.
    // With a single axis, the int64 tables of taps are as large as the windows, and the first and last strips have
    // tables of their own.
    const double tapBytes = axes == 1 ? 48 : 12;
    const double planeBytes = tapBytes * std::max(pixels, static_cast<double>(CountElements(places, 0, axes).Pin())) *
                              std::min(std::ranges::max(pooling.size), std::ranges::max(sizes));
    const Dim count = planes.Size(0);
    std::vector<ValueId> results = InStrips(builder, 0, count, planeBytes, [&](const Dim& firstPlane, const Dim& some) {
        // A few large planes are also cut into rows.
        return InStrips(
            builder, 1, places[0], planeBytes * static_cast<double>(some.Hint()) / places[0],
            [&](const Dim& firstRow, const Dim& rows) { return poolBlock(firstPlane, some, firstRow, rows); },
            DivideUp(2 * MostStrips, std::min(static_cast<unsigned>(count.Hint()), MostStrips)));
    });
    for (ValueId& value : results)
        value = Reshape(builder, value, result);
    return results;
}

} // namespace ulna::compose
