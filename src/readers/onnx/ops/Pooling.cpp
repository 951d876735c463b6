// Pooling operators, and the two that scatter windows back: MaxUnpool and Col2Im.
#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Rearrange.hpp"
#include "graph/compose/Spatial.hpp"
#include "graph/compose/vision/ArgMaxPool.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/onnx/ops/Windows.hpp"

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
SymShape WithSpatial(const SymShape& leading, Span<Dim> spatial)
{
    SymShape shape = {leading[0], leading[1]};
    for (const Dim& size : spatial)
        shape.Append(size);
    return shape;
}

/// Lowers a pool, unless its result is empty.
template <Results (*Lower)(const Call&)>
Results Pool(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const SymShape image = builder.Shape(ChannelsLast(builder, call.Input(0)));
    const SymShape result = FindPooledShape(ReadPooling(call, {}, image), image);
    if (!result.IsEmpty())
        return Lower(call);
    Results results = {builder.AddSizes({result, builder.Type(call.Input(0))}, {})};
    if (call.type == "MaxPool")
        results.push_back(builder.AddSizes({result, Int64}, {}));
    return results;
}

Results MaxPool(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const ValueId image = ChannelsLast(builder, call.Input(0));
    const DataType type = builder.Type(image);
    const SymPooling pooling = ReadPooling(call, PoolingFunction::Max, builder.Shape(image));
    if (call.Wants(1) || type == DataType::Float64)
        return ArgMaxPool(builder, call.Input(0), FindPooledShape(pooling, builder.Shape(image)),
                          {pooling.size, pooling.window, call.Wants(1), call.Flag("storage_order")});
    if (type != DataType::Unsigned8 && type != DataType::Signed8)
        return LeaveImage(call, builder.Add(pooling, {AsWorkingFloats(call, image)}));
    const SymInfo quantized({}, type == DataType::Unsigned8 ? DataType::QAsymmU8 : DataType::QAsymmS8);
    return LeaveImage(call, Stored(builder, builder.Add(pooling, {Bitcast(builder, image, quantized)})));
}

Results AveragePool(const Call& call)
{
    ValueId image = EnterImage(call, 0);
    const SymShape shape = call.builder.Shape(image);
    SymPooling pooling = ReadPooling(call, PoolingFunction::Average, shape);
    if (call.Flag("count_include_pad"))
    {
        // What `ceil_mode` adds to the padding does not count.
        SymWindow counted = ReadWindow(call, shape, pooling.size);
        // Before opset 19, ONNX Runtime does count the part of a window that is larger than the padded image.
        if (call.opset < 19 && !call.Flag("ceil_mode"))
            counted = pooling.window;
        for (unsigned axis = 0; axis < counted.padAfter.size(); ++axis)
        {
            counted.padAfter[axis] = MinOf(counted.padAfter[axis], pooling.window.padAfter[axis]);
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

double ReadExponent(const NodeAttributes& attrs)
{
    const std::int64_t p = attrs.Int("p", 2);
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
    SymPooling pooling = ReadPooling(call, PoolingFunction::Average, builder.Shape(powers));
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
    return LeaveImage(call, GlobalPool(call.builder, Function, EnterImage(call, 0)));
}

ValueId Zeros(GraphBuilder& builder, ValueId like, const SymShape& shape)
{
    return BroadcastTo(builder, Zero(builder, builder.Info(like)), shape);
}

Results MaxUnpool(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const ValueId values = call.Input(0);
    const SymShape shape = builder.Shape(values);
    const unsigned axes = CountSpatialAxes(shape);
    Require(builder.Shape(call.Input(1)) == shape, "expects indices {}, not {}", shape, builder.Shape(call.Input(1)));
    const PerSpatialAxis kernel = ReadSizes(call, "kernel_shape", axes, 1);
    const SymWindow window = ReadExplicitWindow(call, axes);
    std::vector<Dim> sizes;
    for (unsigned axis = 0; axis < axes; ++axis)
        sizes.push_back((shape[axis + 2] - 1) * window.stride[axis] + kernel[axis] - window.padBefore[axis] -
                        window.padAfter[axis]);
    const SymShape result = call.Has(2) ? MakeShape(call.Sizes(2)) : WithSpatial(shape, sizes);
    return {Reshape(builder, Put(builder, Flatten(builder, Zeros(builder, values, result)), call.Input(1), values, {}),
                    result)};
}

/// Adds the blocks into the padded image one axis at a time, which keeps the tables of offsets small, and then cuts the
/// padding off.
Results Col2Im(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const SymShape columns = builder.Shape(call.Input(0));
    const SymShape image = MakeShape(call.Sizes(1));
    const SymShape block = MakeShape(call.Sizes(2));
    Require(columns.GetNumDimensions() == 3, "expects columns [batch, channels * block, places], not {}", columns);
    Require(block.GetNumDimensions() == image.GetNumDimensions() && block.GetNumElements() > 0 &&
                columns[1] % block.GetNumElements() == 0,
            "columns {} do not hold blocks {} of an image {}", columns, block, image);
    const SymShape leading = {columns[0], columns[1] / block.GetNumElements()};
    SymSlice crop = {WithSpatial(leading, call.Sizes(1))};
    const unsigned axes = CountSpatialAxes(crop.shape);
    const SymWindow window = ReadExplicitWindow(call, axes);

    std::vector<Dim> places;
    std::vector<Dim> padded;
    SymShape split = {CountElements(leading, 0, 2)};
    std::vector<unsigned> paired = {0};
    for (unsigned axis = 0; axis < axes; ++axis)
    {
        places.push_back(CountPlaces(window, axis, block[axis], image[axis]));
        padded.push_back(image[axis] + window.padBefore[axis] + window.padAfter[axis]);
        crop.begin[axis + 2] = window.padBefore[axis];
        split.Append(block[axis]);
        paired.insert(paired.end(), {1 + axis, 1 + axes + axis});
    }
    const Dim blocks = MakeShape(places).GetNumElements();
    Require(blocks == columns[2], "an image {} has {} blocks, but there are {}", image, blocks, columns[2]);
    for (const Dim& count : places)
        split.Append(count);

    // [planes, taps, places, taps, places...], of which each pair in turn becomes an axis of the image.
    ValueId sums = Transpose(builder, Reshape(builder, call.Input(0), split), paired);
    for (unsigned axis = axes; axis-- > 0;)
    {
        const SymShape shape = builder.Shape(sums);
        const unsigned taps = 1 + 2 * axis;
        const ValueId offsets = Binary(builder, BinaryFunction::Add,
                                       Times(builder, Iota(builder, {shape[taps], 1}, Int64), window.dilation[axis]),
                                       Times(builder, Iota(builder, {shape[taps + 1]}, Int64), window.stride[axis]));
        std::vector<Dim> sizes(shape.begin(), shape.begin() + taps);
        sizes.insert(sizes.end(), padded.begin() + axis, padded.end());
        sums = Put(builder, Zeros(builder, sums, MakeShape(sizes)), offsets, sums, {{taps}, ScatterFunction::Add});
    }
    return {Slice(builder, Reshape(builder, sums, WithSpatial(leading, padded)), crop)};
}

} // namespace

Span<OperatorEntry> PoolingOperators()
{
    constexpr const char* axes = "more than 3 spatial axes";
    static const std::vector<OperatorEntry> entries = {
        {.name = "MaxPool", .lower = Pool<MaxPool>, .limitations = axes},
        {.name = "AveragePool", .lower = Pool<AveragePool>, .limitations = axes},
        {.name = "LpPool", .lower = Pool<LpPool>, .limitations = axes},
        {"GlobalAveragePool", Global<ReduceFunction::Mean>},
        {"GlobalMaxPool", Global<ReduceFunction::Max>},
        {"GlobalLpPool", GlobalLpPool},
        {.name = "MaxUnpool", .lower = MaxUnpool, .limitations = axes},
        {.name = "Col2Im", .lower = Col2Im, .limitations = axes},
    };
    return entries;
}

} // namespace ulna::onnx
