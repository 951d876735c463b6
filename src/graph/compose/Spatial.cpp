#include "graph/compose/Spatial.hpp"

#include "graph/layers/Rules.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::compose
{

using rules::Require;

ValueId MatMulOrConvolution(GraphBuilder& builder, const SymOperation& operation, ValueId data, ValueId weights,
                            std::optional<ValueId> bias, const SymInfo& like)
{
    std::vector<ValueId> inputs = {data, UnpackInt4(builder, weights)};
    if (bias)
        inputs.push_back(Flatten(builder, *bias));
    if (IsFloatType(builder.Type(data)))
    {
        for (ValueId& input : inputs)
        {
            const DataType type = builder.Type(input);
            if (type != DataType::Float64 && (IsFloatType(type) || IsQuantizedType(type)))
                input = Convert(builder, input, DataType::Float32);
        }
    }
    else if (!like.IsQuantized() || like.GetDataType() == DataType::QSymmS4)
        Throw<UnimplementedException>("a product of {} cannot give {}", builder.Type(data), like.GetDataType());
    if (like.HasMultipleQuantizationScales())
        throw UnimplementedException("only its weights can be quantized per channel");
    return Convert(builder, builder.Add(operation, inputs, {like}), like);
}

ValueId Widened(GraphBuilder& builder, const SymOperation& operation, ValueId data, const SymInfo& like)
{
    if (builder.Type(data) != DataType::Float16)
        return builder.Add(operation, {data}, {like});
    return Convert(builder, builder.Add(operation, {Convert(builder, data, DataType::Float32)}), DataType::Float16);
}

ValueId L2Pool(GraphBuilder& builder, ValueId image, SymPooling pooling, const SymInfo& like)
{
    pooling.function = PoolingFunction::Average;
    image = Convert(builder, image, DataType::Float32);
    const ValueId mean = builder.Add(pooling, {builder.Add(BinaryDescriptor{BinaryFunction::Mul}, {image, image})});
    return Convert(builder, builder.Add(UnaryDescriptor{UnaryFunction::Sqrt}, {mean}), like);
}

ValueId PadWithZeros(GraphBuilder& builder, ValueId image, SymWindow& window)
{
    SymPad pad;
    for (unsigned axis = 0; axis < window.padBefore.size() && axis + 2 < builder.Rank(image); ++axis)
    {
        pad.before[axis + 1] = window.padBefore[axis];
        pad.after[axis + 1] = window.padAfter[axis];
    }
    window.padBefore = window.padAfter = {};
    return AddsNothing(pad) ? image : builder.Add(pad, {image, Zero(builder, builder.Info(image))});
}

SymResize DescribeResize(ResizeMethod method, const SymShape& image, const SymShape& size, bool alignCorners,
                         bool halfPixel)
{
    Require(size.GetNumDimensions() == 2 && size.GetNumElements() > 0, "cannot resize an image to {}", size);
    const bool nearest = method == ResizeMethod::Nearest;
    SymResize resize = {method};
    for (unsigned axis = 0; axis < 2; ++axis)
    {
        const unsigned corner = alignCorners && size[axis] > 1 ? 1 : 0;
        resize.size[axis] = size[axis];
        resize.scale[axis] = {.numerator = image[axis + 1] - corner, .denominator = size[axis] - corner};
        resize.shift[axis] = halfPixel ? 0.5F : 0;
        if (nearest && alignCorners)
            resize.offset[axis] = {0.5F};
        if (!nearest && halfPixel)
            resize.offset[axis] = {-0.5F};
    }
    return resize;
}

ValueId FakeQuantize(GraphBuilder& builder, ValueId value, float low, float high, int bits, bool narrowRange)
{
    Require(bits >= 2 && bits <= 16, "it can round to between 2 and 16 bits, not {}", bits);
    const auto steps = static_cast<float>((1 << bits) - (narrowRange ? 2 : 1));
    const float scale = (high - low) / steps;
    Require(std::isfinite(scale) && scale > 0, "it cannot quantize to the range [{}, {}]", low, high);
    const float zero = std::round(std::clamp(-low / scale, 0.0F, steps));
    value = builder.Add(UnaryDescriptor{UnaryFunction::Clamp, -zero * scale, (steps - zero) * scale}, {value});
    const SymInfo levels({}, DataType::QSymmS16, scale, static_cast<std::int32_t>(zero) - 32768);
    return Convert(builder, Convert(builder, value, levels), DataType::Float32);
}

} // namespace ulna::compose
