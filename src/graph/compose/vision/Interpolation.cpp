#include "graph/compose/vision/Interpolation.hpp"

#include "base/Budget.hpp"
#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Rearrange.hpp"
#include "graph/compose/Spatial.hpp"
#include "graph/compose/vision/Strips.hpp"
#include "graph/layers/Rules.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::compose
{
namespace
{

using rules::Require;

Term Clamped(const Term& x, double low, double high)
{
    return x.Apply(UnaryFunction::Clamp, static_cast<float>(low), static_cast<float>(high));
}

Term ClampedToSize(const Term& x, double low, const Dim& high)
{
    return high.IsConstant() ? Clamped(x, low, static_cast<double>(high.Pin()))
                             : Clamped(x, low, HUGE_VAL).Apply(BinaryFunction::Min, x.FromSize(high));
}

/// Adds, subtracts, multiplies or divides, unless that is known to change nothing.
Term ApplySize(const Term& x, BinaryFunction function, const Dim& size)
{
    const bool scales = function == BinaryFunction::Mul || function == BinaryFunction::Div;
    return Same(size, scales ? 1 : 0) ? x : x.Apply(function, x.FromSize(size));
}

/// 1 where a is less, and otherwise 0.
Term Below(const Term& a, const Operand& b) { return a.Is(CompareFunction::Less, b).As(a.Type()); }

/// 0, 1, 2... along one axis of a tensor of `like`'s type, whose other axes have size 1.
Term Count(const Term& like, const Dim& count, unsigned axis, unsigned rank)
{
    std::vector<Dim> sizes(rank, 1);
    sizes[axis] = count;
    return {like.Builder(), Iota(like.Builder(), MakeShape(sizes), like.Type())};
}

/// The weights of pixels at these distances, which are not negative.
Term Weigh(const Filter& filter, const Term& distance)
{
    const Term near = Clamped(distance, 0, 1);
    if (!filter.isCubic)
        return near.Number(1) - near;
    // Each piece of the cubic is 0 at a distance of 1, where the other begins.
    const double a = filter.slope;
    const Term far = Clamped(distance, 1, 2) - 2;
    return (near * (a + 2) - (a + 3)) * near * near + 1 + (far + 1) * far * far * a;
}

/// The pixels (taps) that contribute to some sample points along one axis of an image, as [taps, points...]. Putting
/// the taps outermost gives elementwise kernels long rows.
struct Taps
{
    Dim size;    ///< Of the axis.
    Term places; ///< Integer positions. A position outside the axis reads as zeros.
    std::optional<Term> weights = {};
};

Taps FindTaps(Term position, const Dim& size, Interpolation interpolation)
{
    position = position.InsertAxis(0);
    if (interpolation == Interpolation::Nearest)
        return {size, position.Apply(UnaryFunction::Round)};
    const bool isCubic = interpolation == Interpolation::Cubic;
    const Term steps = Count(position, isCubic ? 4 : 2, 0, position.Rank()) - (isCubic ? 1 : 0);
    const Term places = position.Apply(UnaryFunction::Floor) + steps;
    return {size, places, Weigh({isCubic}, (position - places).Apply(UnaryFunction::Abs))};
}

/// Every pair of a tap of `a` and a tap of `b`.
Term Pair(BinaryFunction function, Term a, Term b)
{
    const Term pairs = a.InsertAxis(1).Apply(function, b.InsertAxis(0));
    const SymShape split = pairs.Shape();
    SymShape joined(split.GetNumDimensions() - 1, split.begin() + 1);
    joined[0] = CountElements(split, 0, 2);
    return pairs.Reshape(joined);
}

/// The weighted pixels [taps, points..., C]. The axes are all of the image's but its channels, the batch included.
ValueId GatherTaps(GraphBuilder& builder, ValueId image, Span<Taps> axes, std::optional<Term> weights = {})
{
    SymShape sizes;
    for (const Taps& axis : axes)
        sizes.Append(axis.size);
    const Dim pixels = CountElements(sizes, 0, sizes.GetNumDimensions());
    Require(pixels > 0, "it cannot sample an empty image");
    // Count in float32, which has vector kernels and is exact up to 2^24, and in float64 beyond that.
    const DataType counting = pixels <= 1U << 24 ? DataType::Float32 : DataType::Float64;
    std::optional<Term> index;
    for (unsigned k = 0; k < axes.size(); ++k)
    {
        const Term places = axes[k].places.As(counting);
        const Term inside = ClampedToSize(places, 0, axes[k].size - 1);
        // If any coordinate is outside the image, the whole index becomes negative, and the Gather skips it.
        const Term penalty = ApplySize((places - inside).Apply(UnaryFunction::Abs), BinaryFunction::Mul, pixels);
        const Term offset =
            ApplySize(inside, BinaryFunction::Mul, Extent(sizes, k + 1, sizes.GetNumDimensions())) - penalty;
        index = index ? Pair(BinaryFunction::Add, *index, offset) : offset;
        if (axes[k].weights)
            weights = weights ? Pair(BinaryFunction::Mul, *weights, *axes[k].weights) : *axes[k].weights;
    }
    const ValueId table = Reshape(builder, image, ResolveShape({pixels, -1}, builder.Shape(image).GetNumElements()));
    const ValueId indices = index->As(counting == DataType::Float32 ? DataType::Signed32 : DataType::Signed64).Id();
    const ValueId taps = Take(builder, table, indices, {.negative = NegativeIndex::Skip});
    return weights ? (Term(builder, taps) * weights->InsertAxis(builder.Rank(indices))).Id() : taps;
}

ValueId SumTaps(GraphBuilder& builder, ValueId taps)
{
    return RemoveAxes(builder, builder.Shape(taps)[0] == 1 ? taps : Reduce(builder, ReduceFunction::Sum, taps, {0}),
                      {true});
}

/// About what GatherTaps() needs for each point: the pixels, and for each of them a few indices and weights.
double CountTapBytes(double taps, const Dim& channels) { return taps * (4 * Estimate(channels) + 32); }

/// Maps integer positions into an axis by reflecting them at its ends.
Term Mirror(Term places, const Dim& size, bool alignsCorners)
{
    const Term last = places.FromSize(2 * size - (alignsCorners ? 2 : 1)) / 2;
    const Term period = places.FromSize(MaxOf(2 * size - (alignsCorners ? 2 : 0), 1));
    const Term phase = places - (places / period).Apply(UnaryFunction::Floor) * period;
    return last - (phase - last).Apply(UnaryFunction::Abs);
}

/// Along one side of the boxes, where their bins begin, how large those are, and how many samples they take.
struct Bins
{
    Bins(Term boxes, unsigned side, unsigned bins, const RegionAlignment& alignment)
        : start(Edge(boxes, side, alignment)), size(start), samples(start)
    {
        const Term length = Edge(boxes, side + 2, alignment) - start;
        size = (alignment.halfPixel ? length : Clamped(length, 1, HUGE_VAL)) / static_cast<double>(bins);
        samples = alignment.samples > 0 ? size.Number(alignment.samples)
                                        : Clamped(size.Apply(UnaryFunction::Ceil), 0, HUGE_VAL);

        const Term largest = samples.Flatten().Reduce(ReduceFunction::Max, {0}).As(DataType::Signed64);
        const std::int64_t needed = boxes.Builder().ReadIntegers(largest.Id())[0];
        if (needed > MaxSamples)
            Throw<UnimplementedException>("a bin needs {} samples along a side, but {} are supported", needed,
                                          MaxSamples);
        most = static_cast<unsigned>(std::max<std::int64_t>(needed, 1));
    }

    /// Of `count` of the boxes.
    Bins Narrow(const Dim& begin, const Dim& count) const
    {
        Bins some = *this;
        for (Term* term : {&some.start, &some.size, &some.samples})
            *term = term->Rank() == 0 ? *term : term->Narrow(0, begin, count);
        return some;
    }

    /// As [R, 1, 1, 1].
    static Term Edge(Term boxes, unsigned column, const RegionAlignment& alignment)
    {
        const Term edge = boxes.Narrow(1, column, 1).InsertAxis(1).InsertAxis(1);
        return edge * alignment.scale - (alignment.halfPixel ? 0.5 : 0);
    }

    /// A box that takes fewer samples repeats its last, which adds nothing to a maximum, and has no weight in a mean.
    Taps FindSamples(Term bin, Term sample, const Dim& pixels, bool takesLargest) const
    {
        const Term count = Clamped(samples, 1, HUGE_VAL);
        const Term position = start + bin * size + (sample.Apply(BinaryFunction::Min, count - 1) + 0.5) * size / count;
        const Term outside = Below(position, -1) + Below(position.FromSize(pixels), position);
        const Term share = takesLargest ? Clamped(samples, 0, 1) : Below(sample, samples) / count;
        Taps taps = FindTaps(ClampedToSize(position, 0, pixels - 1), pixels, Interpolation::Linear);
        taps.weights = *taps.weights * (share - share * outside);
        return taps;
    }

    static constexpr std::int64_t MaxSamples = 1024;
    Term start;
    Term size;
    Term samples;
    unsigned most = 1;
};

/// Along the middle axis of [outer, size, inner]. The tables of places and weights are [taps, points]. They fold to
/// constants unless a size is open.
ValueId ResampleLines(const Term& lines, const Term& positions, const Filter& filter, const Dim& radius,
                      const std::optional<Stretch>& stretch)
{
    const Dim last = lines.Size(1) - 1;
    const Term position = positions.Apply(BinaryFunction::Max, positions.FromSize(-radius))
                              .Apply(BinaryFunction::Min, positions.FromSize(last + radius));
    const Term steps = Count(position, 2 * radius, 0, 2) - position.FromSize(radius - 1);
    const Term places = position.Apply(UnaryFunction::Floor) + steps;
    const Term inside = Clamped(places, 0, HUGE_VAL).Apply(BinaryFunction::Min, places.FromSize(last));
    const Term distance = (places - position).Apply(UnaryFunction::Abs);
    Term weights = Weigh(filter, stretch ? distance / stretch->factor : distance);
    if (filter.skipsOutside)
        weights = places.Is(CompareFunction::Equal, inside).Select(weights, 0);
    if (filter.skipsOutside || stretch)
    {
        const Term total = weights.Reduce(ReduceFunction::Sum, {0});
        weights = weights / total.Is(CompareFunction::NotEqual, 0).Select(total, 1);
    }

    GraphBuilder& builder = lines.Builder();
    const Term taps(builder, Take(builder, lines.Id(), inside.As(DataType::Signed64).Id(), {1}));
    const Term sums = (taps * weights.As(lines.Type()).InsertAxis(2)).Reduce(ReduceFunction::Sum, {1});
    return RemoveAxes(builder, sums.Id(), {false, true});
}

/// From coordinates [N, points, axes] to [N, points, C].
ValueId SamplePoints(GraphBuilder& builder, ValueId image, const Term& grid, const GridSampling& sampling)
{
    const SymShape shape = builder.Shape(image);
    const unsigned last = shape.GetNumDimensions() - 1;
    const Term coordinates = grid.Transpose({2, 0, 1});
    std::vector<Taps> axes = {{shape[0], Count(grid, shape[0], 1, 3)}};
    for (unsigned axis = 1; axis < last; ++axis)
    {
        const Dim size = shape[axis];
        const Term unit = coordinates.Narrow(0, last - 1 - axis, 1).Reshape({shape[0], grid.Size(1)}) + 1;
        Term position =
            unit * (unit.FromSize(sampling.alignsCorners ? size - 1 : size) / 2) - (sampling.alignsCorners ? 0 : 0.5);
        // Beyond these bounds every tap is outside the image anyway, and an infinite position would make the weights
        // NaN.
        if (sampling.outside != Outside::Mirror)
            position = ClampedToSize(position, -2, size + 1);
        Taps taps = FindTaps(position, shape[axis], sampling.interpolation);
        if (sampling.outside == Outside::Mirror)
            taps.places = Mirror(taps.places, shape[axis], sampling.alignsCorners);
        if (sampling.outside != Outside::Zeros)
            taps.places = ClampedToSize(taps.places, 0, size - 1);
        axes.push_back(taps);
    }
    return SumTaps(builder, GatherTaps(builder, image, axes));
}

/// The sample points are [R, height, width, samples along the width]. Rows of samples are processed one after another,
/// to bound the memory.
ValueId AlignSomeRegions(ValueId image, const Term& batch, const Bins& rows, const Bins& columns,
                         const RegionAlignment& alignment)
{
    GraphBuilder& builder = batch.Builder();
    const SymShape shape = builder.Shape(image);
    const Dim count = batch.Size(0);
    const Taps across = columns.FindSamples(Count(batch, alignment.width, 2, 4), Count(batch, columns.most, 3, 4),
                                            shape[2], alignment.takesLargest);
    std::optional<Term> total;
    for (unsigned row = 0; row < rows.most; ++row)
    {
        const Taps down =
            rows.FindSamples(Count(batch, alignment.height, 1, 4), batch.Number(row), shape[1], alignment.takesLargest);
        const ValueId taps = GatherTaps(builder, image, {{shape[0], batch.Reshape({1, count, 1, 1, 1})}, down, across});
        const Term part =
            Term(builder, taps).Reduce(alignment.takesLargest ? ReduceFunction::Max : ReduceFunction::Sum, {0, 4});
        total = total ? total->Apply(alignment.takesLargest ? BinaryFunction::Max : BinaryFunction::Add, part) : part;
    }
    return total->Reshape({count, alignment.height, alignment.width, shape[3]}).Id();
}

} // namespace

ValueId ResampleAxis(ValueId value, unsigned axis, const Term& positions, const Filter& filter,
                     const std::optional<Stretch>& stretch)
{
    GraphBuilder& builder = positions.Builder();
    SymShape shape = builder.Shape(value);
    shape[axis] = positions.Size(0);
    const Dim radius = stretch ? stretch->radius : filter.Radius();
    const TensorInfo table(MakeShape({2 * radius, shape[axis]}).Hint(), DataType::Float64);
    budget::CheckConstant(table);
    budget::CheckMemory(2 * table.GetNumBytes()); // The indices and the weights.

    const Term lines = Term(builder, value).Regroup(axis, axis + 1);
    const auto resample = [&](const Dim& begin, const Dim& count) {
        return std::vector{ResampleLines(lines, positions.Narrow(0, begin, count), filter, radius, stretch)};
    };
    const double bytes = 2 * Estimate(radius) * (4 * Estimate(lines.Size(0)) * Estimate(lines.Size(2)) + 32);
    return Reshape(builder, InStrips(builder, 1, shape[axis], bytes, resample)[0], shape);
}

ValueId SampleGrid(GraphBuilder& builder, ValueId image, ValueId grid, const GridSampling& sampling)
{
    const SymShape shape = builder.Shape(image);
    SymShape result = builder.Shape(grid);
    const unsigned last = shape.GetNumDimensions() - 1;
    Require(shape.GetNumDimensions() >= 3 && result.GetNumDimensions() == last + 1 && result[0] == shape[0] &&
                result[last] == last - 1,
            "a grid {} does not suit an image of {} axes", result, last + 1);
    const SymShape points = {shape[0], CountElements(result, 1, last)};
    result[last] = shape[last];
    if (result.IsEmpty())
        return builder.AddSizes({result, builder.Type(image)}, {});

    const Term coordinates = Term(builder, grid).Reshape({points[0], points[1], last - 1});
    const auto sample = [&](const Dim& begin, const Dim& count) {
        return std::vector{SamplePoints(builder, image, coordinates.Narrow(1, begin, count), sampling)};
    };
    const double side = sampling.interpolation == Interpolation::Cubic ? 4 : 2;
    const double taps = sampling.interpolation == Interpolation::Nearest ? 1 : std::pow(side, last - 1);
    return Reshape(builder,
                   InStrips(builder, 1, points[1], Estimate(shape[0]) * CountTapBytes(taps, shape[last]), sample)[0],
                   result);
}

ValueId AffineGrid(GraphBuilder& builder, ValueId matrices, const SymShape& sizes, bool alignsCorners)
{
    const unsigned axes = sizes.GetNumDimensions();
    const SymShape shape = builder.Shape(matrices);
    Require(axes > 0 && shape.GetNumDimensions() == 3 && shape[1] == axes && shape[2] == axes + 1,
            "expects matrices [batch, {}, {}], not {}", axes, axes + 1, shape);
    std::vector<ValueId> columns;
    for (unsigned axis = axes; axis-- > 0;)
    {
        const Term index = Count({builder, matrices}, sizes[axis], axis, axes);
        const Term unit = ApplySize(index * 2 + (alignsCorners ? 0 : 1), BinaryFunction::Div,
                                    alignsCorners ? MaxOf(sizes[axis] - 1, 1) : sizes[axis]);
        columns.push_back(BroadcastTo(builder, (unit - 1).Id(), sizes));
    }
    columns.push_back(BroadcastTo(builder, Scalar(builder, builder.Info(matrices), 1), sizes));
    const ValueId points =
        Reshape(builder, Stack(builder, columns, axes), {1, CountElements(sizes, 0, axes), axes + 1});
    SymShape result = {shape[0]};
    for (const Dim& size : sizes)
        result.Append(size);
    result.Append(axes);
    return Reshape(builder, builder.Add(MatMulDescriptor{.transposeB = true}, {points, matrices}), result);
}

ValueId AlignRegions(GraphBuilder& builder, ValueId image, ValueId boxes, ValueId batches,
                     const RegionAlignment& alignment)
{
    const SymShape shape = builder.Shape(image);
    Require(shape.GetNumDimensions() == 4 && builder.Rank(batches) == 1,
            "expects an image of 4 axes, and batch indices of 1");
    const Dim count = builder.Shape(batches)[0];
    Require(builder.Shape(boxes) == SymShape{count, 4}, "expects boxes [{},4], not {}", count, builder.Shape(boxes));
    const SymShape result = {count, alignment.height, alignment.width, shape[3]};
    if (result.IsEmpty())
        return builder.AddSizes({result, builder.Type(image)}, {});

    const Bins rows({builder, boxes}, 1, alignment.height, alignment);
    const Bins columns({builder, boxes}, 0, alignment.width, alignment);
    const Term batch(builder, Take(builder, Count({builder, boxes}, shape[0], 0, 1).Id(), batches));
    const auto align = [&](const Dim& begin, const Dim& some) {
        return std::vector{AlignSomeRegions(image, batch.Narrow(0, begin, some), rows.Narrow(begin, some),
                                            columns.Narrow(begin, some), alignment)};
    };
    // Each row of samples has layers of its own in each strip.
    constexpr unsigned mostRows = 4 * MostStrips;
    const double bytes = CountTapBytes(4.0 * alignment.height * alignment.width * columns.most, shape[3]);
    return InStrips(builder, 0, count, bytes, align, std::min(MostStrips, mostRows / rows.most))[0];
}

ValueId DeformableConvolution(GraphBuilder& builder, const SymConvolution& layer, ValueId image, ValueId weights,
                              std::optional<ValueId> bias, const Deformation& deformation)
{
    const SymShape shape = builder.Shape(image);
    const SymShape kernel = builder.Shape(weights);
    const SymShape result = rules::Infer(layer, {builder.Info(image), builder.Info(weights)})[0].GetShape();
    const unsigned last = shape.GetNumDimensions() - 1;
    const Dim places = CountElements(result, 1, last);
    const Dim taps = CountElements(kernel, 1, last);
    const unsigned groups = deformation.groups;
    Require(groups > 0 && shape[last] % groups == 0, "{} channels do not divide into {} groups", shape[last], groups);

    // The sample points are [N, places, taps, groups], so that the gathered pixels form the rows of a matrix product.
    const auto arrange = [&](const char* what, ValueId value, unsigned components) {
        const SymShape split = {shape[0], places, groups, taps, components};
        SymShape expected = result;
        expected[last] = CountElements(split, 2, 5);
        Require(builder.Shape(value) == expected, "expects {} {}, not {}, with the channels last", what, expected,
                builder.Shape(value));
        return Term(builder, value).Reshape(split);
    };
    const Term offsets = arrange("offsets", deformation.offsets, last - 1);
    if (result.IsEmpty())
        return builder.AddSizes({result, builder.Type(image)}, {});
    const auto mask = deformation.mask ? std::optional(arrange("a mask", *deformation.mask, 1)) : std::nullopt;
    const ValueId rows = Reshape(builder, weights, {kernel[0], 1, taps, kernel[last]});

    const auto convolve = [&](const Dim& begin, const Dim& count) {
        const auto ofStrip = [&](const Term& all) { return all.Narrow(1, begin, count).Transpose({4, 0, 1, 3, 2}); };
        const Term moves = ofStrip(offsets);
        std::vector<Taps> axes = {{shape[0], Count(offsets, shape[0], 1, 5)}};
        for (unsigned axis = 0; axis + 1 < last; ++axis)
        {
            // The coordinates along this axis of the points of `grid`, starting at point number `first`.
            const auto coordinates = [&](const SymShape& grid, const Dim& first, const SymShape& as) {
                const Term index =
                    ApplySize({builder, Iota(builder, as, DataType::Signed64)}, BinaryFunction::Add, first);
                const Term line = ApplySize(index, BinaryFunction::Div, Extent(grid, axis + 2, last));
                return line.Apply(BinaryFunction::FloorMod, line.FromSize(grid[axis + 1])).As(offsets.Type());
            };
            const double stride = layer.window.stride[axis];
            const double dilation = layer.window.dilation[axis];
            const Term start = ApplySize(coordinates(result, begin, {count, 1, 1}) * stride, BinaryFunction::Sub,
                                         layer.window.padBefore[axis]);
            const Term regular = start + coordinates(kernel, 0, {taps, 1}) * dilation;
            const Term position = regular + Term(builder, RemoveAxes(builder, moves.Narrow(0, axis, 1).Id(), {true}));
            axes.push_back(
                FindTaps(ClampedToSize(position, -1, shape[axis + 1]), shape[axis + 1], Interpolation::Linear));
        }
        axes.push_back({groups, Count(offsets, groups, 4, 5)});
        const ValueId pixels = GatherTaps(builder, image, axes, mask ? std::optional(ofStrip(*mask)) : std::nullopt);
        const ValueId windows = Reshape(builder, SumTaps(builder, pixels), {shape[0], count, taps, shape[last]});
        return std::vector{MatMulOrConvolution(builder, SymConvolution{.groups = layer.groups}, windows, rows, bias,
                                               builder.Info(image))};
    };
    const double bytes =
        CountTapBytes(std::pow(2, last - 1) * Estimate(shape[0]) * Estimate(taps) * groups, shape[last] / groups);
    return Reshape(builder, InStrips(builder, 1, places, bytes, convolve)[0], result);
}

} // namespace ulna::compose
