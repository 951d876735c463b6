// Convolutions, poolings and resizes.
#include "graph/compose/Spatial.hpp"
#include "graph/compose/Term.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/tflite/file/Quantization.hpp"
#include "readers/tflite/ops/Operators.hpp"

#include <algorithm>

namespace ulna::tflite
{
namespace
{

using rules::Require;

SymShape ImageShape(const Call& call, std::size_t input, unsigned spatial = 2)
{
    const SymShape shape = call.builder.Shape(call.Input(input));
    Require(shape.GetNumDimensions() == spatial + 2, "input {} must have {} dimensions, but is {}", input, spatial + 2,
            shape);
    return shape;
}

/// It pins the number, which decides how a convolution is grouped.
unsigned CountChannels(const Call& call, std::size_t input)
{
    return static_cast<unsigned>(ImageShape(call, input)[3].Pin());
}

PerSpatialAxis Positive(Span<std::int32_t> sizes)
{
    PerSpatialAxis result = {1, 1, 1};
    for (std::size_t axis = 0; axis < sizes.size(); ++axis)
    {
        if (sizes[axis] <= 0)
            Throw<LayerValidationException>("sizes, strides and dilations must be positive, but one is {}",
                                            Join(sizes, " x "));
        result[axis] = static_cast<unsigned>(sizes[axis]);
    }
    return result;
}

/// The options give the depth if there is one, then the width, then the height.
PerSpatialAxis ReadSizes(const Table& options, int field, int otherwise, unsigned spatial = 2)
{
    const auto read = [&](int k) { return options.Int(field + k, otherwise); };
    return spatial == 2 ? Positive({read(1), read(0)}) : Positive({read(0), read(2), read(1)});
}

PerSpatialAxis KernelSizes(const TensorShape& shape)
{
    PerSpatialAxis sizes = {1, 1, 1};
    std::copy(shape.begin() + 1, shape.end() - 1, sizes.begin());
    return sizes;
}

/// Convolutions and poolings all begin their options with the padding and the strides.
SymWindow ReadWindow(const Table& options, const SymShape& image, const PerSpatialAxis& size,
                     const PerSpatialAxis& dilation)
{
    const unsigned spatial = image.GetNumDimensions() - 2;
    SymWindow window = {ReadSizes(options, 1, 0, spatial), dilation};
    const bool same = options.Enum(0) == 0;
    for (unsigned axis = 0; same && axis < spatial; ++axis)
        compose::PadSame(window, axis, image[axis + 1], size[axis]);
    return window;
}

/// For depthwise and transposed convolutions, whose kernels in TFLite read the zero point of uint8 weights alone.
ValueId Filters(const Call& call)
{
    return GetQuantizedType(call.FileInput(1)) == DataType::QAsymmU8 ? call.Input(1) : SymmetricWeights(call, 1);
}

/// From the file's order of axes to Ulna's.
ValueId Reorder(const Call& call, ValueId weights, Span<unsigned> from)
{
    return compose::Transpose(call.builder, compose::UnpackInt4(call.builder, weights), from);
}

/// `field` is that of the activation, which the dilations follow.
Results Convolve(const Call& call, ValueId weights, unsigned groups, int field)
{
    const unsigned spatial = call.builder.Rank(weights) - 2;
    const SymWindow window =
        ReadWindow(call.options, ImageShape(call, 0, spatial), KernelSizes(call.builder.Shape(weights)),
                   ReadSizes(call.options, field + 1, 1, spatial));
    const ValueId result = compose::MatMulOrConvolution(call.builder, SymConvolution{window, groups}, call.Input(0),
                                                        weights, call.Optional(2), call.declared[0]);
    return {call.Activate(result, field)};
}

Results Conv2d(const Call& call)
{
    const unsigned channels = CountChannels(call, 0);
    const unsigned depth = CountChannels(call, 1);
    const bool grouped = depth > 0 && channels > depth && channels % depth == 0;
    // TFLite's kernels for float data treat all weights as symmetric. Its integer kernels refuse zero points that they
    // cannot handle.
    const bool isFloat = IsFloatType(call.builder.Type(call.Input(0)));
    if (!isFloat && call.FileInput(1).quantization.HasChannelZeroPoints())
        throw UnimplementedException("its weights can have a zero point for each channel only if its data is float");
    return Convolve(call, isFloat ? SymmetricWeights(call, 1) : call.Input(1), grouped ? channels / depth : 1, 3);
}

/// The weights are [1, height, width, outChannels]. The options' depth multiplier is often wrong, and is not needed.
Results DepthwiseConv2d(const Call& call)
{
    const unsigned channels = CountChannels(call, 0);
    const SymShape kernel = ImageShape(call, 1);
    Require(kernel[0] == 1 && channels > 0 && kernel[3] % channels == 0,
            "weights {} do not suit an image of {} channels", kernel, channels);
    return Convolve(call, Reorder(call, Filters(call), {3, 1, 2, 0}), channels, 4);
}

/// The weights are [depth, height, width, inChannels, outChannels].
Results Conv3d(const Call& call) { return Convolve(call, Reorder(call, call.Input(1), {4, 0, 1, 2, 3}), 1, 4); }

/// The inputs are the output's shape, the weights, the image and any bias. The padding is that of the convolution
/// that would lead back from the output.
Results ConvolveTransposed(const Call& call, ValueId weights, const PerSpatialAxis& dilation, int activation)
{
    const SymShape kernel = call.builder.Shape(weights);
    const SymShape output = call.ReadShape(0);
    const unsigned last = kernel.GetNumDimensions() - 1;
    Require(output.GetNumDimensions() == last + 1 && output[last] == kernel[0], "weights {} cannot give an image {}",
            kernel, output);
    SymTransposedConvolution layer = {ReadWindow(call.options, output, KernelSizes(kernel), dilation), 1, {1, 1, 1}};
    std::copy(output.begin() + 1, output.end() - 1, layer.size.begin());
    const ValueId result =
        compose::MatMulOrConvolution(call.builder, layer, call.Input(2), weights, call.Optional(3), call.declared[0]);
    return {call.Activate(result, activation)};
}

Results TransposeConv(const Call& call)
{
    ImageShape(call, 1);
    return ConvolveTransposed(call, Filters(call), {1, 1, 1}, 3);
}

/// The weights are [depth, height, width, outChannels, inChannels].
Results Conv3dTranspose(const Call& call)
{
    return ConvolveTransposed(call, Reorder(call, call.Input(1), {3, 0, 1, 2, 4}), ReadSizes(call.options, 5, 1, 3), 4);
}

/// MediaPipe's. Its options are the bytes of a C struct, and its SAME padding depends on the size of the input.
Results Convolution2dTransposeBias(const Call& call)
{
    struct
    {
        std::int32_t padding, strideWidth, strideHeight;
    } options = {};
    Require(call.op.customOptions.size() >= sizeof options, "its options have {} bytes, but need {}",
            call.op.customOptions.size(), sizeof options);
    std::memcpy(&options, call.op.customOptions.data(), sizeof options);
    Require(options.padding == 1 || options.padding == 2, "its padding must be 1 (SAME) or 2 (VALID), but is {}",
            options.padding);
    const bool same = options.padding == 1;
    const SymShape image = ImageShape(call, 0);
    const SymShape kernel = ImageShape(call, 1);
    SymTransposedConvolution layer = {{Positive({options.strideHeight, options.strideWidth})}};
    for (unsigned axis = 0; axis < 2; ++axis)
    {
        const std::int64_t stride = layer.window.stride[axis];
        const Dim last = image[axis + 1] - 1;
        const Dim cropped = same ? MaxOf(kernel[axis + 1] - 1 - last % stride, 0) : 0;
        layer.window.padBefore[axis] = cropped / 2;
        layer.size[axis] = compose::MakeShape({last * stride + kernel[axis + 1] - cropped})[0];
    }
    return {compose::MatMulOrConvolution(call.builder, layer, call.Input(0), call.Input(1), call.Optional(2),
                                         call.declared[0])};
}

/// Without padding, a window that is larger than the image is clipped to the image.
struct FittedPooling
{
    SymPooling layer;
    PerAxis<bool> isCut = {}; ///< By the image's axes.
    double share = 1;         ///< How much of the window's area is left.
};

FittedPooling ReadPooling(const Call& call, PoolingFunction function)
{
    const SymShape image = ImageShape(call, 0);
    const PerSpatialAxis size = ReadSizes(call.options, 3, 0);
    FittedPooling pooling = {{function, size, ReadWindow(call.options, image, size, {1, 1, 1})}};
    const bool isPadded = call.options.Enum(0) == 0;
    for (unsigned axis = 0; !isPadded && axis < 2; ++axis)
    {
        if (image[axis + 1] == 0 || image[axis + 1] >= size[axis])
            continue;
        const auto extent = static_cast<unsigned>(image[axis + 1].Pin());
        pooling.layer.size[axis] = extent;
        pooling.isCut[axis + 1] = true;
        pooling.share *= static_cast<double>(extent) / size[axis];
    }
    return pooling;
}

/// What TFLite's built-in kernels give for a window that does not fit: no pixels along that axis.
ValueId DropCutWindows(GraphBuilder& builder, ValueId result, const FittedPooling& pooling)
{
    for (const unsigned axis : {1U, 2U})
    {
        if (pooling.isCut[axis])
            result = compose::Narrow(builder, result, axis, 0, 0);
    }
    return result;
}

/// By default, LiteRT delegates float pooling and 8-bit max pooling to XNNPACK. For a window that does not fit, that
/// gives one pixel, and divides the sum by the area of the whole window.
template <PoolingFunction Function>
Results Pool(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const FittedPooling pooling = ReadPooling(call, Function);
    ValueId result = call.Add(pooling.layer, {call.Input(0)});
    const DataType type = builder.Type(result);
    constexpr bool averages = Function == PoolingFunction::Average;
    if (type == DataType::QSymmS16 || (averages && IsQuantizedType(type)))
        result = DropCutWindows(builder, result, pooling);
    else if (averages)
        result = (compose::Term(builder, result) * pooling.share).Id();
    return {call.Activate(result, 5)};
}

Results L2Pool(const Call& call)
{
    const FittedPooling pooling = ReadPooling(call, {});
    const ValueId result = compose::L2Pool(call.builder, call.Input(0), pooling.layer, call.declared[0]);
    return {call.Activate(DropCutWindows(call.builder, result, pooling), 5)};
}

/// It works on stored numbers, whatever quantization the file gives to either side.
template <ResizeMethod Method>
Results Resize(const Call& call)
{
    constexpr bool nearest = Method == ResizeMethod::Nearest;
    const bool alignCorners = call.options.Flag(nearest ? 0 : 2);
    const bool halfPixel = call.options.Flag(nearest ? 1 : 3);
    const SymShape image = ImageShape(call, 0);
    const SymShape size = call.ReadShape(1);
    const SymResize resize = compose::DescribeResize(Method, image, size, alignCorners, halfPixel);
    return {compose::Bitcast(call.builder, call.builder.Add(resize, {call.Input(0)}), call.declared[0])};
}

} // namespace

Span<OperatorEntry> SpatialOperators()
{
    using enum Takes;
    constexpr Takes filtered = Float32 | Quantized | DynamicRange | ChannelZeroPoints;
    static const std::vector<OperatorEntry> entries = {
        {.name = "CONV_2D", .lower = Conv2d, .optionsType = 1, .takes = filtered | Int4Weights},
        {.name = "DEPTHWISE_CONV_2D", .lower = DepthwiseConv2d, .optionsType = 2, .takes = filtered | Int4Weights},
        {.name = "CONV_3D", .lower = Conv3d, .optionsType = 106},
        {.name = "TRANSPOSE_CONV", .lower = TransposeConv, .optionsType = 49, .takes = filtered, .main = MainInput{2}},
        {.name = "CONV_3D_TRANSPOSE",
         .lower = Conv3dTranspose,
         .optionsType = 106,
         .takes = Float32,
         .main = MainInput{2}},
        {.name = "Convolution2DTransposeBias", .lower = Convolution2dTransposeBias, .optionsType = CustomOperator},
        {.name = "AVERAGE_POOL_2D",
         .lower = Pool<PoolingFunction::Average>,
         .optionsType = 5,
         .takes = Float32 | Quantized},
        {.name = "MAX_POOL_2D", .lower = Pool<PoolingFunction::Max>, .optionsType = 5, .takes = Float32 | Quantized},
        {.name = "L2_POOL_2D", .lower = L2Pool, .optionsType = 5},
        {.name = "RESIZE_BILINEAR",
         .lower = Resize<ResizeMethod::Linear>,
         .optionsType = 15,
         .takes = Float32 | Quantized | UInt8},
        {.name = "RESIZE_NEAREST_NEIGHBOR",
         .lower = Resize<ResizeMethod::Nearest>,
         .optionsType = 74,
         .takes = Float32 | Float16 | Quantized | UInt8 | Int8},
    };
    return entries;
}

} // namespace ulna::tflite
