// Convolutions, matrix multiplications, pooling, resizing and detection.
#include "graph/compose/Spatial.hpp"
#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Rearrange.hpp"
#include "graph/compose/vision/Detection.hpp"
#include "readers/armnn/ops/Layers.hpp"

#include <algorithm>
#include <numeric>

namespace armnn::layers
{
namespace
{

using ulna::PerSpatialAxis;
using ulna::Window;

/// Reads a descriptor's strides, padding and any dilation. For a 3-D layer, the depth axis comes first.
template <typename Descriptor>
Window ReadWindow(const Descriptor& d)
{
    Window window = {
        {d.m_StrideY, d.m_StrideX, 1}, {1, 1, 1}, {d.m_PadTop, d.m_PadLeft}, {d.m_PadBottom, d.m_PadRight}};
    if constexpr (requires { d.m_StrideZ; })
        window = {{d.m_StrideZ, d.m_StrideY, d.m_StrideX},
                  {1, 1, 1},
                  {d.m_PadFront, d.m_PadTop, d.m_PadLeft},
                  {d.m_PadBack, d.m_PadBottom, d.m_PadRight}};
    if constexpr (requires { d.m_DilationZ; })
        window.dilation = {d.m_DilationZ, d.m_DilationY, d.m_DilationX};
    else if constexpr (requires { d.m_DilationX; })
        window.dilation = {d.m_DilationY, d.m_DilationX, 1};
    return window;
}

ulna::SymWindow ToSymbolic(const Window& window)
{
    ulna::SymWindow symbolic = {window.stride, window.dilation};
    std::ranges::copy(window.padBefore, symbolic.padBefore.begin());
    std::ranges::copy(window.padAfter, symbolic.padAfter.begin());
    return symbolic;
}

ValueId Image(const Call& call, DataLayout layout, unsigned rank = 4, std::size_t input = 0)
{
    ShapeOfRank(call, call.Input(input), rank);
    return call.ToChannelsLast(call.Input(input), layout);
}

ValueId Multiply(const Call& call, const ulna::SymOperation& product, ValueId data, ValueId weights, bool hasBias)
{
    return compose::MatMulOrConvolution(call.builder, product, data, weights, hasBias ? call.Optional(2) : std::nullopt,
                                        call.Like());
}

Results Convolution2d(const Call& call)
{
    const auto& layer = call.layer.Get<Convolution2dDescriptor>();
    const DataLayout layout = layer.m_DataLayout;
    const ValueId result = Multiply(call, ulna::ConvolutionDescriptor{ReadWindow(layer)}, Image(call, layout),
                                    Image(call, layout, 4, 1), layer.m_BiasEnabled);
    return {call.FromChannelsLast(result, layout)};
}

Results Convolution3d(const Call& call)
{
    const auto& layer = call.layer.Get<Convolution3dDescriptor>();
    const ValueId weights = compose::Transpose(call.builder, call.Input(1), {4, 0, 1, 2, 3});
    const ValueId result = Multiply(call, ulna::ConvolutionDescriptor{ReadWindow(layer)},
                                    Image(call, layer.m_DataLayout, 5), weights, layer.m_BiasEnabled);
    return {call.FromChannelsLast(result, layer.m_DataLayout)};
}

/// From [M, I, H, W] or [1, I * M, H, W] to [I * M, H, W, 1]. Per-channel weights have either one scale for each output
/// channel, or M scales.
ValueId ReorderChannelsFirst(GraphBuilder& builder, ValueId weights)
{
    TensorInfo info = builder.Info(weights);
    const TensorShape shape = info.GetShape();
    const TensorShape filters = compose::MakeShape({std::int64_t{shape[0]} * shape[1], shape[2], shape[3], 1});
    if (info.HasMultipleQuantizationScales())
    {
        std::vector<float> scales = info.GetQuantizationScales();
        Require(scales.size() == filters[0] || scales.size() == shape[0], "weights {} cannot have {} scales", shape,
                scales.size());
        while (scales.size() < filters[0])
            scales.push_back(scales[scales.size() - shape[0]]);
        info.SetQuantizationScales(scales);
        info.SetQuantizationDim(0);
        weights = compose::Stored(builder, weights);
    }
    return compose::Bitcast(
        builder, compose::Reshape(builder, compose::Transpose(builder, weights, {1, 0, 2, 3}), filters), info);
}

Results DepthwiseConvolution2d(const Call& call)
{
    const auto& layer = call.layer.Get<DepthwiseConvolution2dDescriptor>();
    const ValueId image = Image(call, layer.m_DataLayout);
    const TensorShape shape = call.builder.Shape(image);
    const ValueId weights = HasChannelsFirstWeights(call.layer, call.builder.Shape(call.Input(0)),
                                                    call.builder.Shape(call.Input(1)), call.DeclaredShape())
                                ? ReorderChannelsFirst(call.builder, call.Input(1))
                                : compose::Transpose(call.builder, call.Input(1), {3, 1, 2, 0});
    const ValueId result =
        Multiply(call, ulna::ConvolutionDescriptor{ReadWindow(layer), shape[3]}, image, weights, layer.m_BiasEnabled);
    return {call.FromChannelsLast(result, layer.m_DataLayout)};
}

Results TransposeConvolution2d(const Call& call)
{
    const auto& layer = call.layer.Get<TransposeConvolution2dDescriptor>();
    const ValueId image = Image(call, layer.m_DataLayout);
    const ValueId weights = Image(call, layer.m_DataLayout, 4, 1);
    Require(!layer.m_OutputShapeEnabled || layer.m_OutputShape.size() == 4, "its output shape must have 4 sizes");
    const Window window = ReadWindow(layer);
    ulna::SymTransposedConvolution product = {ToSymbolic(window)};
    for (const unsigned axis : {0U, 1U})
    {
        const ulna::Dim size = (call.builder.Shape(image)[axis + 1] - 1) * window.stride[axis] +
                               call.builder.Shape(weights)[axis + 1] - window.padBefore[axis] - window.padAfter[axis];
        product.size[axis] = layer.m_OutputShapeEnabled
                                 ? layer.m_OutputShape[axis + (IsChannelsFirst(layer.m_DataLayout) ? 2 : 1)]
                                 : compose::MakeShape({size})[0];
    }
    return {call.FromChannelsLast(Multiply(call, product, image, weights, layer.m_BiasEnabled), layer.m_DataLayout)};
}

Results FullyConnected(const Call& call)
{
    const auto& layer = call.layer.Get<FullyConnectedDescriptor>();
    const unsigned depth = ShapeOfRank(call, call.Input(1), 2)[layer.m_TransposeWeightMatrix ? 1 : 0];
    const TensorShape rows = compose::ResolveShape({-1, depth}, call.builder.Shape(call.Input(0)).GetNumElements());
    return {Multiply(call, ulna::MatMulDescriptor{layer.m_TransposeWeightMatrix},
                     compose::Reshape(call.builder, call.Input(0), rows), call.Input(1), layer.m_BiasEnabled)};
}

/// Computes the adjugate (the transposed matrix of cofactors) by the Faddeev-LeVerrier recurrence. That needs no
/// inverse, so it also works for a singular matrix, but it loses precision for large matrices.
ValueId Adjugate(GraphBuilder& builder, ValueId matrices)
{
    using enum ulna::BinaryFunction;
    constexpr unsigned maxOrder = 16;
    const TensorShape shape = builder.Shape(matrices);
    const unsigned order = shape.end()[-1];
    Require(order == shape.end()[-2], "only square matrices have an adjoint, not {}", shape);
    if (order > maxOrder)
        Throw<UnimplementedException>("the adjoint is supported up to order {}, not {}", maxOrder, order);

    const TensorInfo wide({}, DataType::Float64);
    const auto iota = [&](const TensorShape& along) { return compose::Iota(builder, along, DataType::Signed32); };
    const ValueId identity = compose::Convert(
        builder, compose::Compare(builder, ulna::CompareFunction::Equal, iota({order, 1}), iota({1, order})), wide);
    const ValueId a = compose::Convert(builder, matrices, wide);
    ValueId result = identity;
    for (unsigned k = 1; k < order; ++k)
    {
        const ValueId product = builder.Add(ulna::MatMulDescriptor{}, {a, result});
        const ValueId trace = compose::Reduce(builder, ulna::ReduceFunction::Sum,
                                              compose::Binary(builder, Mul, product, identity), {-2, -1});
        const ValueId coefficient = compose::Binary(builder, Div, trace, compose::Scalar(builder, wide, k));
        result = compose::Binary(builder, Sub, compose::Binary(builder, Mul, coefficient, identity), product);
    }
    return compose::Convert(builder, compose::BroadcastTo(builder, result, shape), DataType::Float32);
}

/// Moves the channels of a channels-last operand before its matrices, or back.
ValueId MoveChannels(GraphBuilder& builder, ValueId value, DataLayout layout, bool back)
{
    const auto [rows, columns] = BatchMatMulDescriptor::GetAxesToMul(layout, builder.Shape(value));
    std::vector<unsigned> from(builder.Rank(value));
    std::iota(from.begin(), from.end(), 0U);
    if (columns + 1 < from.size())
        std::rotate(from.begin() + rows, from.begin() + (back ? columns : columns + 1), from.end());
    return compose::Transpose(builder, value, from);
}

Results BatchMatMul(const Call& call)
{
    const auto& [transposeX, transposeY, adjointX, adjointY, layoutX, layoutY] =
        call.layer.Get<BatchMatMulDescriptor>();
    Require(!(transposeX && adjointX) && !(transposeY && adjointY), "an input cannot be both transposed and adjoint");
    GraphBuilder& builder = call.builder;
    const auto operand = [&](std::size_t input, DataLayout layout, bool adjoint) {
        const ValueId value = MoveChannels(builder, call.Input(input), layout, false);
        return adjoint ? Adjugate(builder, value) : (adjointX || adjointY ? call.Dequantized(value) : value);
    };
    ValueId x = operand(0, layoutX, adjointX);
    ValueId y = operand(1, layoutY, adjointY);
    x = compose::RaiseRank(builder, x, builder.Rank(y));
    if (builder.Rank(y) > 2)
        y = compose::RaiseRank(builder, y, builder.Rank(x));
    if (transposeX)
    {
        const PermutationVector from = BatchMatMulDescriptor::GetPermuteVec(DataLayout::NCHW, builder.Shape(x));
        x = compose::Transpose(builder, x, {from.begin(), from.GetSize()});
    }
    return {MoveChannels(builder, Multiply(call, ulna::MatMulDescriptor{transposeY}, x, y, false), layoutX, true)};
}

struct PoolingRequest
{
    PoolingAlgorithm algorithm;
    PerSpatialAxis size;
    Window window;
    bool roundsUp;
    bool countsPadding;
};

/// A window may extend past the padding, and that part of it is ignored. A window that lies wholly outside the image
/// gives 0.
ValueId Pool(const Call& call, ValueId image, PoolingRequest request)
{
    GraphBuilder& builder = call.builder;
    const TensorShape shape = builder.Shape(image);
    const unsigned spatial = shape.GetNumDimensions() - 2;
    Window& given = request.window;
    const bool isGlobal = given.stride[0] == 0 && given.stride[1] == 0;
    ulna::SymPooling pooling = {request.algorithm == PoolingAlgorithm::Max ? ulna::PoolingFunction::Max
                                                                           : ulna::PoolingFunction::Average,
                                request.size, ToSymbolic(given)};
    ulna::SymSlice filled = {shape};
    ulna::SymPad empty;
    for (unsigned axis = 0; axis < spatial; ++axis)
    {
        const std::int64_t size = request.size[axis];
        const std::int64_t end = std::int64_t{given.padBefore[axis]} + shape[axis + 1];
        const std::int64_t room = end + given.padAfter[axis] - size;
        const std::int64_t stride = isGlobal ? std::max<std::int64_t>(room, 0) + 1 : given.stride[axis];
        Require(size > 0 && stride > 0, "its sizes and strides must be positive");
        const std::int64_t reach = isGlobal ? 0 : room + (request.roundsUp ? stride - 1 : 0);
        Require(reach >= 0, "a window of {} does not fit in {}", size, builder.Shape(call.Input(0)));
        std::int64_t count = reach / stride + 1;
        if (count > 1 && (count - 1) * stride >= end)
            --count;

        const std::int64_t first = std::min(count, (given.padBefore[axis] - size + stride) / stride);
        const std::int64_t last = std::min(count, (end + stride - 1) / stride);
        const TensorShape sizes =
            compose::MakeShape({stride, std::max<std::int64_t>((count - 1) * stride + size - end, 0),
                                std::max<std::int64_t>(first, 0), last, count});
        pooling.window.stride[axis] = sizes[0];
        pooling.window.padAfter[axis] = sizes[1];
        given.padAfter[axis] = std::min(given.padAfter[axis], sizes[1]);
        filled.begin[axis + 1] = empty.before[axis + 1] = sizes[2];
        filled.shape[axis + 1] = sizes[3] - std::min(sizes[2], sizes[3]);
        empty.after[axis + 1] = sizes[4] - sizes[2] - filled.shape[axis + 1];
    }
    if (request.countsPadding && request.algorithm != PoolingAlgorithm::Max)
    {
        for (unsigned axis = 0; axis < spatial; ++axis)
            pooling.window.padAfter[axis] -= given.padAfter[axis];
        pooling.window.padBefore = {};
        ulna::SymWindow counted = ToSymbolic(given);
        image = compose::PadWithZeros(builder, image, counted);
    }
    const ValueId result = request.algorithm == PoolingAlgorithm::L2
                               ? compose::L2Pool(builder, image, pooling, call.Like())
                               : builder.Add(pooling, {image}, {call.Like()});
    if (filled.shape == builder.Shape(result))
        return result;
    return builder.Add(empty, {compose::Slice(builder, result, filled), compose::Zero(builder, builder.Info(result))});
}

template <typename Descriptor>
Results Pooling(const Call& call)
{
    const auto& layer = call.layer.Get<Descriptor>();
    PoolingRequest request = {layer.m_PoolType,
                              {layer.m_PoolHeight, layer.m_PoolWidth, 1},
                              ReadWindow(layer),
                              layer.m_OutputShapeRounding == OutputShapeRounding::Ceiling,
                              layer.m_PaddingMethod == PaddingMethod::IgnoreValue};
    constexpr bool hasDepth = std::is_same_v<Descriptor, Pooling3dDescriptor>;
    if constexpr (hasDepth)
        request.size = {layer.m_PoolDepth, layer.m_PoolHeight, layer.m_PoolWidth};
    const ValueId image = Image(call, layer.m_DataLayout, hasDepth ? 5 : 4);
    return {call.FromChannelsLast(Pool(call, image, request), layer.m_DataLayout)};
}

Results Resize(const Call& call)
{
    const auto& [width, height, method, layout, alignCorners, halfPixel] = call.layer.Get<ResizeDescriptor>();
    ValueId image = Image(call, layout);
    const ulna::SymResize resize =
        compose::DescribeResize(Pick(method, {ulna::ResizeMethod::Linear, ulna::ResizeMethod::Nearest}),
                                call.builder.Shape(image), {height, width}, alignCorners, halfPixel);
    // Interpolating the stored integers and then requantizing them would round twice.
    if (!call.builder.Info(image).IsTypeSpaceMatch(call.Like()))
        image = call.Dequantized(image);
    return {call.FromChannelsLast(call.Requantize(call.builder.Add(resize, {image})), layout)};
}

Results DetectionPostProcess(const Call& call)
{
    const auto& layer = call.layer.Get<DetectionPostProcessDescriptor>();
    const compose::DetectionOptions options = {
        .classes = layer.m_NumClasses,
        .detections = layer.m_MaxDetections,
        .classesPerDetection = layer.m_MaxClassesPerDetection,
        .perClass = layer.m_UseRegularNms,
        .detectionsPerClass = layer.m_DetectionsPerClass,
        .leastScore = layer.m_NmsScoreThreshold,
        .mostOverlap = layer.m_NmsIouThreshold,
        .scales = {layer.m_ScaleY, layer.m_ScaleX, layer.m_ScaleH, layer.m_ScaleW},
    };
    const auto [boxes, classes, scores, count] =
        compose::Detect(call.builder, call.Input(0), call.Input(1), call.Input(2), options);
    return {boxes, classes, scores, count};
}

} // namespace

/// The shapes usually decide, but they can fit both orders, as for a 3 x 3 filter on 3 channels. We then assume
/// [M, I, H, W] if the weights were passed as an argument and lack the constant flag, which Arm NN introduced with the
/// newer order.
bool HasChannelsFirstWeights(const LayerSpec& layer, const TensorShape& input, const TensorShape& weights,
                             const TensorShape* output)
{
    Require(input.GetNumDimensions() == 4 && weights.GetNumDimensions() == 4,
            "its input and its weights need 4 dimensions, but are {} and {}", input, weights);
    const auto& descriptor = layer.Get<DepthwiseConvolution2dDescriptor>();
    const unsigned heightAxis = IsChannelsFirst(descriptor.m_DataLayout) ? 2 : 1;
    const unsigned channelAxis = heightAxis == 2 ? 1 : 3;
    const unsigned channels = input[channelAxis];
    const auto holdsChannels = [&](unsigned axis) {
        return weights[0] == 1 && channels > 0 && weights[axis] % channels == 0;
    };
    const bool isOldOrder = weights[1] == channels;
    const bool mayBeFirst = isOldOrder || holdsChannels(1);
    Require(mayBeFirst || holdsChannels(3), "weights {} do not suit an image of {} channels", weights, channels);
    if (mayBeFirst != holdsChannels(3))
        return mayBeFirst;
    if (output && output->GetNumDimensions() == 4)
    {
        const Window window = ReadWindow(descriptor);
        const auto gives = [&](unsigned height, unsigned width, unsigned outChannels) {
            bool fits = (*output)[channelAxis] == outChannels;
            for (const unsigned axis : {0U, 1U})
            {
                const std::int64_t room = std::int64_t{input[heightAxis + axis]} + window.padBefore[axis] +
                                          window.padAfter[axis] - 1 -
                                          (std::int64_t{axis == 0 ? height : width} - 1) * window.dilation[axis];
                fits =
                    fits && room >= 0 && room / std::max(window.stride[axis], 1U) + 1 == (*output)[heightAxis + axis];
            }
            return fits;
        };
        const bool fitsFirst = gives(weights[2], weights[3], weights[1]);
        if (fitsFirst != gives(weights[1], weights[2], weights[3]))
            return fitsFirst;
    }
    return isOldOrder && !layer.constants.empty() && !layer.constants[0]->GetInfo().IsConstant();
}

std::vector<Rule> SpatialRules()
{
    using enum Work;
    using T = LayerType;
    return {
        MakeRule<Convolution2dDescriptor>(T::Convolution2d, Convolution2d, Computes),
        MakeRule<Convolution3dDescriptor>(T::Convolution3d, Convolution3d, Computes),
        MakeRule<DepthwiseConvolution2dDescriptor>(T::DepthwiseConvolution2d, DepthwiseConvolution2d, Computes),
        MakeRule<TransposeConvolution2dDescriptor>(T::TransposeConvolution2d, TransposeConvolution2d, Computes),
        MakeRule<FullyConnectedDescriptor>(T::FullyConnected, FullyConnected, Computes),
        MakeRule<BatchMatMulDescriptor>(T::BatchMatMul, BatchMatMul, Computes, {2, 1}),
        MakeRule<Pooling2dDescriptor>(T::Pooling2d, Pooling<Pooling2dDescriptor>, Computes),
        MakeRule<Pooling3dDescriptor>(T::Pooling3d, Pooling<Pooling3dDescriptor>, Computes),
        MakeRule<ResizeDescriptor>(T::Resize, Resize, Computes),
        MakeRule<DetectionPostProcessDescriptor>(T::DetectionPostProcess, DetectionPostProcess, Computes, {2, 4}),
    };
}

} // namespace armnn::layers
