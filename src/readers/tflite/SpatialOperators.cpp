#include "graph/layers/Rules.hpp"
#include "readers/tflite/Operators.hpp"

namespace ulna::tflite
{
namespace
{

using rules::Require;

TensorShape ImageShape(const Call& call, std::size_t input)
{
    const TensorShape shape = call.builder.Shape(call.Input(input));
    Require(shape.GetNumDimensions() == 4, "input {} must have four dimensions, but is {}", input, shape);
    return shape;
}

/// The options give each pair as width, then height.
PerSpatialAxis ReadPair(const Table& options, int field, int otherwise)
{
    const std::int32_t width = options.Int(field, otherwise);
    const std::int32_t height = options.Int(field + 1, otherwise);
    Require(width > 0 && height > 0, "sizes, strides and dilations must be positive, but one is {} x {}", height,
            width);
    return {static_cast<unsigned>(height), static_cast<unsigned>(width), 1};
}

/// Convolutions and poolings all begin their options with the padding and the strides.
Window ReadWindow(const Call& call, const PerSpatialAxis& size, const PerSpatialAxis& dilation)
{
    Window window = {ReadPair(call.options, 1, 0), dilation};
    const TensorShape image = ImageShape(call, 0);
    const bool same = call.options.Enum(0) == 0;
    for (unsigned axis = 0; same && axis < 2; ++axis)
        compose::PadSame(window, axis, image[axis + 1], size[axis]);
    return window;
}

/// `field` is that of the activation, which the dilations follow.
Results Convolve(const Call& call, ValueId weights, unsigned groups, int field)
{
    const TensorShape kernel = call.builder.Shape(weights);
    const Window window = ReadWindow(call, {kernel[1], kernel[2], 1}, ReadPair(call.options, field + 1, 1));
    std::vector<ValueId> inputs = {call.Input(0), weights};
    if (call.Has(2))
        inputs.push_back(compose::Flatten(call.builder, call.Input(2)));
    return {call.Activate(call.Add(ConvolutionDescriptor{window, groups}, inputs), field)};
}

Results Conv2d(const Call& call)
{
    const unsigned channels = ImageShape(call, 0)[3];
    const unsigned depth = ImageShape(call, 1)[3];
    const bool grouped = depth > 0 && channels > depth && channels % depth == 0;
    return Convolve(call, call.Input(1), grouped ? channels / depth : 1, 3);
}

/// The weights are [1, height, width, outChannels]. The options' depth multiplier is often wrong, and is not needed.
Results DepthwiseConv2d(const Call& call)
{
    const unsigned channels = ImageShape(call, 0)[3];
    const TensorShape kernel = ImageShape(call, 1);
    Require(kernel[0] == 1 && channels > 0 && kernel[3] % channels == 0,
            "weights {} do not suit an image of {} channels", kernel, channels);
    return Convolve(call, compose::Transpose(call.builder, call.Input(1), {3, 1, 2, 0}), channels, 4);
}

template <PoolingFunction Function>
Results Pool(const Call& call)
{
    const PerSpatialAxis size = ReadPair(call.options, 3, 0);
    const PoolingDescriptor pooling = {Function, size, ReadWindow(call, size, {1, 1, 1})};
    return {call.Activate(call.Add(pooling, {call.Input(0)}), 5)};
}

template <ResizeMethod Method>
Results Resize(const Call& call)
{
    constexpr bool nearest = Method == ResizeMethod::Nearest;
    const bool alignCorners = call.options.Flag(nearest ? 0 : 2);
    const bool halfPixel = call.options.Flag(nearest ? 1 : 3);
    const TensorShape image = ImageShape(call, 0);
    const TensorShape size = compose::MakeShape(call.Integers(1));
    Require(size.GetNumDimensions() == 2 && size.GetNumElements() > 0, "cannot resize an image to {}", size);
    ResizeDescriptor resize = {Method};
    for (unsigned axis = 0; axis < 2; ++axis)
    {
        const unsigned corner = alignCorners && size[axis] > 1 ? 1 : 0;
        resize.size[axis] = size[axis];
        resize.scale[axis] = static_cast<float>(image[axis + 1] - corner) / static_cast<float>(size[axis] - corner);
        resize.shift[axis] = halfPixel ? 0.5F : 0;
        if (nearest && alignCorners)
            resize.offset[axis] = 0.5F;
        if (!nearest && halfPixel)
            resize.offset[axis] = -0.5F;
    }
    return {call.Add(resize, {call.Input(0)})};
}

} // namespace

Span<OperatorEntry> SpatialOperators()
{
    static const std::vector<OperatorEntry> entries = {
        {"CONV_2D", Conv2d, 1},
        {"DEPTHWISE_CONV_2D", DepthwiseConv2d, 2},
        {"AVERAGE_POOL_2D", Pool<PoolingFunction::Average>, 5},
        {"MAX_POOL_2D", Pool<PoolingFunction::Max>, 5},
        {"RESIZE_BILINEAR", Resize<ResizeMethod::Linear>, 15},
        {"RESIZE_NEAREST_NEIGHBOR", Resize<ResizeMethod::Nearest>, 74},
    };
    return entries;
}

} // namespace ulna::tflite
