// Raises convolutions, matrix products, pooling and resizing. Images stay channels-last, and one that has a single
// spatial axis gets a height of 1.
#include "compat/armnn/raise/Raiser.hpp"

#include "graph/compose/Spatial.hpp"

#include <cmath>

namespace armnn::raise
{
namespace
{

using ulna::PerSpatialAxis;
using ulna::rules::WithShape;

unsigned CountSpatialAxes(const Raiser& raiser) { return raiser.Output().GetNumDimensions() - 2; }

TensorShape WithHeight(const TensorShape& shape)
{
    return shape.GetNumDimensions() == 3 ? TensorShape{shape[0], 1, shape[1], shape[2]} : shape;
}

Operand Image(Raiser& raiser, std::size_t input = 0)
{
    const Operand image = raiser.Input(input);
    return raiser.Reshape(image, WithHeight(image.Shape()));
}

TensorInfo OutputImage(const Raiser& raiser)
{
    return WithShape(raiser.Output(), WithHeight(raiser.Output().GetShape()));
}

/// One parameter of each spatial axis, with a neutral value for the axes that the image lacks.
struct Sides
{
    Sides(const Raiser& raiser, const PerSpatialAxis& given, unsigned neutral)
        : depth(CountSpatialAxes(raiser) == 3 ? given[0] : neutral),
          height(CountSpatialAxes(raiser) >= 2 ? given[CountSpatialAxes(raiser) - 2] : neutral),
          width(given[CountSpatialAxes(raiser) - 1])
    {}

    unsigned depth;
    unsigned height;
    unsigned width;
};

template <typename Descriptor>
Descriptor DescribeWindow(const Raiser& raiser, const ulna::Window& window)
{
    const Sides stride(raiser, window.stride, 1);
    const Sides dilation(raiser, window.dilation, 1);
    const Sides before(raiser, window.padBefore, 0);
    const Sides after(raiser, window.padAfter, 0);
    Descriptor d;
    d.m_DataLayout = DataLayout::NHWC;
    std::tie(d.m_StrideY, d.m_PadTop, d.m_PadBottom) = std::tie(stride.height, before.height, after.height);
    std::tie(d.m_StrideX, d.m_PadLeft, d.m_PadRight) = std::tie(stride.width, before.width, after.width);
    if constexpr (requires { d.m_StrideZ; })
    {
        d.m_DataLayout = DataLayout::NDHWC;
        std::tie(d.m_StrideZ, d.m_PadFront, d.m_PadBack) = std::tie(stride.depth, before.depth, after.depth);
    }
    if constexpr (requires { d.m_DilationZ; })
        d.m_DilationZ = dilation.depth;
    if constexpr (requires { d.m_DilationX; })
        std::tie(d.m_DilationY, d.m_DilationX) = std::tie(dilation.height, dilation.width);
    else
        Raiser::Need(dilation.depth == 1 && dilation.height == 1 && dilation.width == 1, "such a dilated window");
    if constexpr (requires { d.m_BiasEnabled; })
        d.m_BiasEnabled = raiser.GetPrimitive().GetInputs().size() > 2;
    return d;
}

/// The data, the weights and any bias. Arm NN reads a quantized bias by its own scale, so that has to be set.
std::vector<Operand> ProductInputs(const Raiser& raiser, const Operand& data, const Operand& weights)
{
    const std::vector<ulna::Port>& ports = raiser.GetPrimitive().GetInputs();
    Raiser::Need(IsFloatOrQuantized(ports[0]), "a product of plain integers");
    if (ports.size() == 2)
        return {data, weights};
    Operand bias = raiser.Input(2);
    if (data.info.IsQuantized())
    {
        Raiser::Need(bias.constant && bias.info.GetDataType() == DataType::Signed32,
                     "a quantized product whose bias is not a constant int32");
        std::vector<float> scales = weights.info.GetQuantizationScales();
        for (float& scale : scales)
            scale *= data.info.GetQuantizationScale();
        bias.info.SetQuantizationScales(scales);
        bias.info.SetQuantizationDim(scales.size() > 1 ? ulna::OptionalAxis(0) : ulna::OptionalAxis());
    }
    return {data, weights, bias};
}

Operand RaiseConvolution(Raiser& raiser, const ulna::ConvolutionDescriptor& convolution)
{
    const ulna::Window& window = convolution.window;
    const Operand image = Image(raiser);
    const Operand weights = Image(raiser, 1);
    const auto add = [&](LayerType type, const BaseDescriptor& layer, const Operand& ordered) {
        return raiser.Add({raiser.Spec(type, layer)}, ProductInputs(raiser, image, ordered), OutputImage(raiser));
    };
    if (CountSpatialAxes(raiser) == 3)
    {
        Raiser::Need(convolution.groups == 1, "a 3-D convolution in groups");
        return add(LayerType::Convolution3d, DescribeWindow<Convolution3dDescriptor>(raiser, window),
                   raiser.Transpose(weights, {1, 2, 3, 4, 0}));
    }
    if (convolution.groups == 1)
        return add(LayerType::Convolution2d, DescribeWindow<Convolution2dDescriptor>(raiser, window), weights);
    Raiser::Need(convolution.groups == image.Shape()[3], "a convolution in groups of several channels");
    return add(LayerType::DepthwiseConvolution2d, DescribeWindow<DepthwiseConvolution2dDescriptor>(raiser, window),
               raiser.Transpose(weights, {3, 1, 2, 0}));
}

Operand RaiseTransposedConvolution(Raiser& raiser, const ulna::TransposedConvolutionDescriptor& convolution)
{
    Raiser::Need(CountSpatialAxes(raiser) < 3 && convolution.groups == 1,
                 "a transposed convolution in 3-D or in groups");
    auto layer = DescribeWindow<TransposeConvolution2dDescriptor>(raiser, convolution.window);
    const std::vector<Operand> inputs = ProductInputs(raiser, Image(raiser), Image(raiser, 1));
    const TensorInfo output = OutputImage(raiser);
    // The padding at the end gives the output its size, unless that is more than the taps reach.
    const auto padEnd = [&](unsigned axis, unsigned stride, unsigned before) {
        const std::int64_t excess = (std::int64_t{inputs[0].Shape()[axis]} - 1) * stride + inputs[1].Shape()[axis] -
                                    before - output.GetShape()[axis];
        layer.m_OutputShapeEnabled = layer.m_OutputShapeEnabled || excess < 0;
        return static_cast<unsigned>(std::max<std::int64_t>(excess, 0));
    };
    layer.m_PadBottom = padEnd(1, layer.m_StrideY, layer.m_PadTop);
    layer.m_PadRight = padEnd(2, layer.m_StrideX, layer.m_PadLeft);
    if (layer.m_OutputShapeEnabled)
        layer.m_OutputShape.assign(output.GetShape().begin(), output.GetShape().end());

    LayerSpec spec = raiser.Spec(LayerType::TransposeConvolution2d, layer);
    spec.constants.resize(2);
    for (std::size_t k = 1; k < inputs.size(); ++k)
    {
        Raiser::Need(inputs[k].constant != nullptr, "a transposed convolution whose weights are not constant");
        TensorInfo info = inputs[k].info;
        info.SetConstant();
        spec.constants[k - 1] = layers::WithInfo(inputs[k].constant, info);
    }
    return raiser.Add({spec}, {inputs[0]}, output);
}

Operand RaiseMatMul(Raiser& raiser, bool transposeB)
{
    const std::vector<Operand> inputs = ProductInputs(raiser, raiser.Input(0), raiser.Input(1));
    const TensorInfo output = raiser.Output();
    const bool hasBias = inputs.size() > 2;
    const LayerSpec batched = raiser.Spec(LayerType::BatchMatMul, BatchMatMulDescriptor(false, transposeB));
    if (inputs[1].info.GetNumDimensions() == 2)
    {
        FullyConnectedDescriptor layer;
        layer.m_BiasEnabled = hasBias;
        layer.m_TransposeWeightMatrix = transposeB;
        layer.m_ConstantWeights = inputs[1].constant != nullptr;
        std::vector<LayerSpec> choices = {raiser.Spec(LayerType::FullyConnected, layer)};
        if (!hasBias)
            choices.push_back(batched);
        const auto asMatrix = [](const TensorShape& shape) -> TensorShape {
            return ulna::compose::ResolveShape({-1, shape.end()[-1]}, shape.GetNumElements());
        };
        std::vector<Operand> matrices = inputs;
        matrices[0] = raiser.Reshape(inputs[0], asMatrix(inputs[0].Shape()));
        return raiser.Add(choices, matrices, WithShape(output, asMatrix(output.GetShape())));
    }
    Raiser::Need(!hasBias || !output.IsQuantized(), "a quantized batch of products with a bias");
    // Arm NN's backends want operands of one rank.
    const auto atFullRank = [&](const Operand& matrices) {
        return raiser.Reshape(matrices, ulna::compose::RaiseRank(matrices.Shape(), output.GetNumDimensions()));
    };
    const Operand product = raiser.Add({batched}, {atFullRank(inputs[0]), atFullRank(inputs[1])}, output);
    if (!hasBias)
        return product;
    return raiser.Binary(BinaryOperation::Add, product, atFullRank(inputs[2]), output);
}

template <typename Descriptor>
Operand RaisePooling(Raiser& raiser, LayerType type, const ulna::PoolingDescriptor& pooling)
{
    auto layer = DescribeWindow<Descriptor>(raiser, pooling.window);
    const Sides size(raiser, pooling.size, 1);
    layer.m_PoolType =
        pooling.function == ulna::PoolingFunction::Max ? PoolingAlgorithm::Max : PoolingAlgorithm::Average;
    std::tie(layer.m_PoolHeight, layer.m_PoolWidth) = std::tie(size.height, size.width);
    if constexpr (requires { layer.m_PoolDepth; })
        layer.m_PoolDepth = size.depth;
    // Arm NN drops a last window that begins in the padding.
    const TensorShape input = raiser.Input(0).Shape();
    for (unsigned axis = 0; axis < CountSpatialAxes(raiser); ++axis)
        Raiser::Need((raiser.Output().GetShape()[axis + 1] - std::uint64_t{1}) * pooling.window.stride[axis] <
                         std::uint64_t{pooling.window.padBefore[axis]} + input[axis + 1],
                     "a window that holds only padding");
    return raiser.Add({raiser.Spec(type, layer)}, {Image(raiser)}, OutputImage(raiser));
}

/// Whether the two take their samples from the same places, but for rounding.
bool SamplesAlike(const ulna::ResizeDescriptor& a, const ulna::ResizeDescriptor& b, const TensorShape& image)
{
    const auto place = [&](const ulna::ResizeDescriptor& resize, unsigned axis, unsigned index) {
        const float exact = (static_cast<float>(index) + resize.shift[axis]) * resize.scale[axis] + resize.offset[axis];
        return std::clamp(resize.method == ulna::ResizeMethod::Nearest ? std::floor(exact) : exact, 0.0F,
                          static_cast<float>(image[axis + 1] - 1));
    };
    for (const unsigned axis : {0U, 1U})
    {
        const float lastPlaces = 0x1p-22F * static_cast<float>(image[axis + 1]);
        for (unsigned index = 0; index < a.size[axis]; ++index)
        {
            if (std::abs(place(a, axis, index) - place(b, axis, index)) > lastPlaces)
                return false;
        }
    }
    return true;
}

Operand RaiseResize(Raiser& raiser, const ulna::ResizeDescriptor& resize)
{
    Raiser::Need(CountSpatialAxes(raiser) == 2, "resizing in 1-D or 3-D");
    const Operand image = raiser.Input(0);
    ResizeDescriptor layer;
    layer.m_DataLayout = DataLayout::NHWC;
    layer.m_Method =
        resize.method == ulna::ResizeMethod::Linear ? ResizeMethod::Bilinear : ResizeMethod::NearestNeighbor;
    std::tie(layer.m_TargetHeight, layer.m_TargetWidth) = std::tie(resize.size[0], resize.size[1]);
    for (const auto& mode : {std::pair(false, false), std::pair(false, true), std::pair(true, false)})
    {
        std::tie(layer.m_AlignCorners, layer.m_HalfPixelCenters) = mode;
        const ulna::SymOperation lowered = ulna::compose::DescribeResize(
            resize.method, image.Shape(), {resize.size[0], resize.size[1]}, mode.first, mode.second);
        if (SamplesAlike(resize, *lowered.Pin().As<ulna::ResizeDescriptor>(), image.Shape()))
            return raiser.Add({raiser.Spec(LayerType::Resize, layer)}, {image}, raiser.Output());
    }
    throw UnimplementedException("Arm NN has no layer for a resize that samples at these places");
}

} // namespace

std::optional<Operand> RaiseSpatial(Raiser& raiser)
{
    using enum ulna::LayerKind;
    const ulna::Layer& layer = raiser.GetPrimitive();
    switch (layer.GetKind())
    {
        case Convolution: return RaiseConvolution(raiser, *layer.As<ulna::ConvolutionDescriptor>());
        case TransposedConvolution:
            return RaiseTransposedConvolution(raiser, *layer.As<ulna::TransposedConvolutionDescriptor>());
        case MatMul: return RaiseMatMul(raiser, layer.As<ulna::MatMulDescriptor>()->transposeB);
        case Pooling:
            if (CountSpatialAxes(raiser) == 3)
                return RaisePooling<Pooling3dDescriptor>(raiser, LayerType::Pooling3d,
                                                         *layer.As<ulna::PoolingDescriptor>());
            return RaisePooling<Pooling2dDescriptor>(raiser, LayerType::Pooling2d,
                                                     *layer.As<ulna::PoolingDescriptor>());
        case Resize: return RaiseResize(raiser, *layer.As<ulna::ResizeDescriptor>());
        default: return std::nullopt;
    }
}

} // namespace armnn::raise
