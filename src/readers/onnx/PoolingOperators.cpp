// Poolings, and the two operators that put windows back.
#include "graph/Arithmetic.hpp"
#include "graph/ComposeSpatial.hpp"
#include "graph/Indexing.hpp"
#include "graph/Rearrange.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/onnx/Windows.hpp"
#include "tensor/Budget.hpp"

#include <algorithm>

namespace ulna::onnx
{
namespace
{

using namespace compose;
using rules::Require;

constexpr DataType Int64 = DataType::Signed64;

ValueId Times(GraphBuilder& builder, ValueId value, double factor)
{
    return Binary(builder, BinaryFunction::Mul, value, Scalar(builder, builder.Info(value), factor));
}

/// The first two axes of `leading`, then `spatial`.
TensorShape WithSpatial(const TensorShape& leading, Span<std::int64_t> spatial)
{
    TensorShape shape = {leading[0], leading[1]};
    for (const std::int64_t size : spatial)
        shape.Append(size);
    return shape;
}

/// [N, C, spatial...] as [N * C, pixels].
ValueId Planes(GraphBuilder& builder, ValueId image)
{
    const TensorShape shape = builder.Shape(image);
    return Reshape(builder, image, {CountElements(shape, 0, 2), CountElements(shape, 2, shape.GetNumDimensions())});
}

/// From a table [places, taps] for each axis, with the index along that axis, to one such table of offsets.
ValueId JoinTaps(GraphBuilder& builder, Span<ValueId> tables, const TensorShape& sizes, bool columnMajor = false)
{
    const auto axes = static_cast<unsigned>(tables.size());
    ValueId joined = Integers(builder, {0}, {1, 1}, Int64);
    for (unsigned axis = 0; axis < axes; ++axis)
    {
        const unsigned stride = columnMajor ? CountElements(sizes, 0, axis) : CountElements(sizes, axis + 1, axes);
        const TensorShape a = builder.Shape(joined);
        const TensorShape b = builder.Shape(tables[axis]);
        const ValueId offsets = Times(builder, tables[axis], stride);
        joined = Binary(builder, BinaryFunction::Add, Reshape(builder, joined, {a[0], 1, a[1], 1}),
                        Reshape(builder, offsets, {1, b[0], 1, b[1]}));
        joined = Planes(builder, joined);
    }
    return joined;
}

/// The taps of each window that lie in the image. A window with fewer than the others repeats its last.
ValueId ListTapsInside(GraphBuilder& builder, const PoolingDescriptor& pooling, unsigned axis, unsigned size)
{
    const Window& window = pooling.window;
    const std::int64_t dilation = window.dilation[axis];
    const TensorShape shape =
        MakeShape({CountPlaces(window, axis, pooling.size[axis], size), std::min(pooling.size[axis], size)});
    budget::CheckConstant({shape, Int64});
    std::vector<std::int64_t> taps;
    for (std::int64_t place = 0; place < shape[0]; ++place)
    {
        const std::int64_t start = place * window.stride[axis] - window.padBefore[axis];
        const std::int64_t end = std::min<std::int64_t>(start + Extent(window, axis, pooling.size[axis]), size);
        std::int64_t tap = start >= 0 ? start : (start % dilation + dilation) % dilation;
        Require(tap < end, "a window lies wholly in the padding, so it has no largest element");
        for (unsigned k = 0; k < shape[1]; ++k, tap += tap + dilation < end ? dilation : 0)
            taps.push_back(tap);
    }
    return Integers(builder, taps, shape, Int64);
}

/// Gathers each window, which serves every type, and tells where the largest element was.
Results MaxPoolByGathering(const Call& call, const PoolingDescriptor& pooling)
{
    GraphBuilder& builder = call.builder;
    const TensorShape shape = builder.Shape(call.Input(0));
    const TensorShape sizes(shape.GetNumDimensions() - 2, shape.begin() + 2);
    std::vector<ValueId> tables;
    TensorShape result = {shape[0], shape[1]};
    for (unsigned axis = 0; axis < sizes.GetNumDimensions(); ++axis)
    {
        tables.push_back(ListTapsInside(builder, pooling, axis, sizes[axis]));
        result.Append(builder.Shape(tables.back())[0]);
    }
    const ValueId planes = Planes(builder, call.Input(0));
    const ValueId windows = Take(builder, planes, JoinTaps(builder, tables, sizes), {1});
    const ValueId largest = Reshape(builder, Reduce(builder, ReduceFunction::Max, windows, {2}), result);
    if (!call.Wants(1))
        return {largest};

    const TensorShape counts = builder.Shape(windows);
    const ValueId offsets = Flatten(builder, JoinTaps(builder, tables, sizes, call.Flag("storage_order")));
    const ValueId tap = builder.Add(ArgReduceDescriptor{ReduceFunction::Max, 2, Int64}, {windows});
    const ValueId firstTap = Times(builder, Iota(builder, {counts[1], 1}, Int64), counts[2]);
    const ValueId firstPixel = Times(builder, Iota(builder, {counts[0], 1, 1}, Int64), builder.Shape(planes)[1]);
    const ValueId pixel = Take(builder, offsets, Binary(builder, BinaryFunction::Add, tap, firstTap));
    return {largest, Reshape(builder, Binary(builder, BinaryFunction::Add, pixel, firstPixel), result)};
}

Results MaxPool(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const ValueId image = ChannelsLast(builder, call.Input(0));
    const DataType type = builder.Type(image);
    const PoolingDescriptor pooling = ReadPooling(call, PoolingFunction::Max, builder.Shape(image));
    if (call.Wants(1) || type == DataType::Float64)
        return MaxPoolByGathering(call, pooling);
    if (type != DataType::Unsigned8 && type != DataType::Signed8)
        return LeaveImage(call, builder.Add(pooling, {AsFloat32(builder, image)}));
    const TensorInfo steps({}, type == DataType::Unsigned8 ? DataType::QAsymmU8 : DataType::QAsymmS8);
    return LeaveImage(call, Stored(builder, builder.Add(pooling, {Bitcast(builder, image, steps)})));
}

Results AveragePool(const Call& call)
{
    ValueId image = EnterImage(call, 0);
    const TensorShape shape = call.builder.Shape(image);
    PoolingDescriptor pooling = ReadPooling(call, PoolingFunction::Average, shape);
    if (call.Flag("count_include_pad"))
    {
        // What `ceil_mode` adds to the padding does not count.
        Window counted = ReadWindow(call, shape, pooling.size);
        for (unsigned axis = 0; axis < counted.padAfter.size(); ++axis)
        {
            counted.padAfter[axis] = std::min(counted.padAfter[axis], pooling.window.padAfter[axis]);
            pooling.window.padAfter[axis] -= counted.padAfter[axis];
        }
        pooling.window.padBefore = {};
        image = PadWithZeros(call.builder, image, counted);
    }
    return LeaveImage(call, call.builder.Add(pooling, {image}));
}

/// Over all the spatial axes, which stay.
ValueId GlobalPool(GraphBuilder& builder, ReduceFunction function, ValueId image)
{
    ReduceDescriptor reduce = {function};
    for (unsigned axis = 1; axis + 1 < builder.Rank(image); ++axis)
        reduce.axes[axis] = true;
    return builder.Add(reduce, {image});
}

double ReadExponent(const Form& form)
{
    const std::int64_t p = form.Int("p", 2);
    Require(p > 0, "a norm cannot have the exponent {}", p);
    return static_cast<double>(p);
}

ValueId Power(GraphBuilder& builder, ValueId value, double exponent)
{
    return Binary(builder, BinaryFunction::Pow, value, Scalar(builder, builder.Info(value), exponent));
}

ValueId PowersOfMagnitudes(const Call& call)
{
    return Power(call.builder, Unary(call.builder, UnaryFunction::Abs, EnterImage(call, 0)), ReadExponent(call));
}

Results LpPool(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const ValueId powers = PowersOfMagnitudes(call);
    PoolingDescriptor pooling = ReadPooling(call, PoolingFunction::Average, builder.Shape(powers));
    const ValueId padded = PadWithZeros(builder, powers, pooling.window);
    const double taps = static_cast<double>(pooling.size[0]) * pooling.size[1] * pooling.size[2];
    return LeaveImage(call,
                      Power(builder, Times(builder, builder.Add(pooling, {padded}), taps), 1 / ReadExponent(call)));
}

Results GlobalLpPool(const Call& call)
{
    const ValueId powers = PowersOfMagnitudes(call);
    const ValueId sums = GlobalPool(call.builder, ReduceFunction::Sum, powers);
    return LeaveImage(call, Power(call.builder, sums, 1 / ReadExponent(call)));
}

template <ReduceFunction Function>
Results Global(const Call& call)
{
    const bool isDouble = call.builder.Type(call.Input(0)) == DataType::Float64;
    const ValueId image = isDouble ? ChannelsLast(call.builder, call.Input(0)) : EnterImage(call, 0);
    return LeaveImage(call, GlobalPool(call.builder, Function, image));
}

ValueId Zeros(GraphBuilder& builder, ValueId like, const TensorShape& shape)
{
    return BroadcastTo(builder, Zero(builder, builder.Info(like)), shape);
}

Results MaxUnpool(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const ValueId values = call.Input(0);
    const TensorShape shape = builder.Shape(values);
    const unsigned axes = CountSpatialAxes(shape);
    Require(builder.Shape(call.Input(1)) == shape, "expects indices {}, not {}", shape, builder.Shape(call.Input(1)));
    const PerSpatialAxis kernel = ReadSizes(call, "kernel_shape", axes, 1);
    const Window window = ReadExplicitWindow(call, axes);
    std::vector<std::int64_t> sizes;
    for (unsigned axis = 0; axis < axes; ++axis)
        sizes.push_back((std::int64_t{shape[axis + 2]} - 1) * window.stride[axis] + kernel[axis] -
                        window.padBefore[axis] - window.padAfter[axis]);
    const TensorShape result = call.Has(2) ? MakeShape(call.Integers(2)) : WithSpatial(shape, sizes);
    return {Reshape(builder, Put(builder, Flatten(builder, Zeros(builder, values, result)), call.Input(1), values, {}),
                    result)};
}

/// Adds the blocks into the padded image, and then cuts the padding off.
Results Col2Im(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const TensorShape columns = builder.Shape(call.Input(0));
    const TensorShape image = MakeShape(call.Integers(1));
    const TensorShape block = MakeShape(call.Integers(2));
    Require(columns.GetNumDimensions() == 3, "expects columns [batch, channels * block, places], not {}", columns);
    Require(block.GetNumDimensions() == image.GetNumDimensions() && block.GetNumElements() > 0 &&
                columns[1] % block.GetNumElements() == 0,
            "columns {} do not hold blocks {} of an image {}", columns, block, image);
    const TensorShape leading = {columns[0], static_cast<unsigned>(columns[1] / block.GetNumElements())};
    SliceDescriptor crop = {WithSpatial(leading, call.Integers(1))};
    const unsigned axes = CountSpatialAxes(crop.shape);
    const Window window = ReadExplicitWindow(call, axes);

    std::vector<ValueId> tables;
    std::vector<std::int64_t> padded;
    for (unsigned axis = 0; axis < axes; ++axis)
    {
        const ValueId places =
            Iota(builder, MakeShape({CountPlaces(window, axis, block[axis], image[axis]), 1}), Int64);
        tables.push_back(Binary(builder, BinaryFunction::Add, Times(builder, places, window.stride[axis]),
                                Times(builder, Iota(builder, {block[axis]}, Int64), window.dilation[axis])));
        padded.push_back(std::int64_t{image[axis]} + window.padBefore[axis] + window.padAfter[axis]);
        crop.begin[axis + 2] = window.padBefore[axis];
    }
    const ValueId offsets = Transpose(builder, JoinTaps(builder, tables, MakeShape(padded)), {1, 0});
    const TensorShape taps = builder.Shape(offsets);
    Require(taps[1] == columns[2], "an image {} has {} blocks, but there are {}", image, taps[1], columns[2]);
    const ValueId blank = Planes(builder, Zeros(builder, call.Input(0), WithSpatial(leading, padded)));
    const ValueId blocks = Reshape(builder, call.Input(0), {builder.Shape(blank)[0], taps[0], taps[1]});
    const ValueId sums = Put(builder, blank, offsets, blocks, {{1}, ScatterFunction::Add});
    return {Slice(builder, Reshape(builder, sums, WithSpatial(leading, padded)), crop)};
}

} // namespace

Span<OperatorEntry> PoolingOperators()
{
    constexpr const char* axes = "more than 3 spatial axes";
    static const std::vector<OperatorEntry> entries = {
        {"MaxPool", MaxPool, axes},
        {"AveragePool", AveragePool, axes},
        {"LpPool", LpPool, axes},
        {"GlobalAveragePool", Global<ReduceFunction::Mean>},
        {"GlobalMaxPool", Global<ReduceFunction::Max>},
        {"GlobalLpPool", GlobalLpPool},
        {"MaxUnpool", MaxUnpool, axes},
        {"Col2Im", Col2Im, axes},
    };
    return entries;
}

} // namespace ulna::onnx
