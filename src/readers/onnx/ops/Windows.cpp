#include "readers/onnx/ops/Windows.hpp"

#include "graph/layers/Rules.hpp"

#include <algorithm>
#include <numeric>

namespace ulna::onnx
{
namespace
{

using rules::Require;

/// Sizes up to here leave room for any sum of their products in 64 bits.
constexpr std::int64_t MaxSize = std::numeric_limits<std::int32_t>::max();

std::vector<unsigned> ListAxes(const GraphBuilder& builder, ValueId value)
{
    Require(builder.Rank(value) >= 2, "expects a batch and channels, but got {}", builder.Shape(value));
    std::vector<unsigned> axes(builder.Rank(value));
    std::iota(axes.begin(), axes.end(), 0U);
    return axes;
}

std::vector<std::int64_t> ReadList(const NodeAttributes& attrs, std::string_view name, std::size_t count,
                                   std::int64_t least)
{
    std::vector<std::int64_t> list = attrs.Ints(name);
    if (list.empty())
        list.assign(count, least);
    if (list.size() != count || std::ranges::min(list) < least || std::ranges::max(list) > MaxSize)
        Throw<LayerValidationException>("'{}' must have {} entries from {} to {}, but is [{}]", name, count, least,
                                        MaxSize, Join(list, ","));
    return list;
}

/// How far a window can slide within the padded image. It is negative if the window is the larger.
Dim FindSlack(const SymWindow& window, unsigned axis, unsigned kernel, const Dim& size)
{
    return size + window.padBefore[axis] + window.padAfter[axis] - Extent(window, axis, kernel);
}

/// Adds a window that hangs over the padding's end. None may start past the image's end.
void RoundPlacesUp(SymWindow& window, unsigned axis, unsigned kernel, const Dim& size)
{
    const std::int64_t stride = window.stride[axis];
    const Dim end = size + window.padBefore[axis];
    const Dim slack = FindSlack(window, axis, kernel, size);
    if (size == 0 || slack <= -stride)
        return;
    // A window ignores padding that it does not reach, so one amount serves every size, whatever its remainder.
    if (const Dim room = Extent(window, axis, kernel) - 1 - window.padAfter[axis];
        !size.IsConstant() && slack >= 0 && room >= 0)
    {
        window.padAfter[axis] += MinOf(room, stride - 1);
        return;
    }
    Dim last = CeilDivide(slack, stride) * stride;
    if (last >= end)
        last -= stride;
    if (last > slack || last + stride <= slack)
        window.padAfter[axis] = compose::MakeShape({MaxOf(window.padAfter[axis] + last - slack, 0)})[0];
}

} // namespace

ValueId ChannelsLast(GraphBuilder& builder, ValueId value)
{
    std::vector<unsigned> from = ListAxes(builder, value);
    std::rotate(from.begin() + 1, from.begin() + 2, from.end());
    return compose::Transpose(builder, value, from);
}

ValueId ChannelsFirst(GraphBuilder& builder, ValueId value)
{
    std::vector<unsigned> from = ListAxes(builder, value);
    std::rotate(from.begin() + 1, from.end() - 1, from.end());
    return compose::Transpose(builder, value, from);
}

ValueId AsWorkingFloats(const Call& call, ValueId value)
{
    GraphBuilder& builder = call.builder;
    Require(IsFloatType(builder.Type(value)), "expects floating-point numbers, not {}", builder.Type(value));
    const bool isDouble = builder.Type(call.Input(0)) == DataType::Float64;
    return compose::Convert(builder, value, isDouble ? DataType::Float64 : DataType::Float32);
}

ValueId EnterImage(const Call& call, std::size_t input)
{
    return ChannelsLast(call.builder, AsWorkingFloats(call, call.Input(input)));
}

Results LeaveImage(const Call& call, ValueId image)
{
    return {compose::Convert(call.builder, ChannelsFirst(call.builder, image), call.builder.Type(call.Input(0)))};
}

unsigned CountSpatialAxes(const SymShape& image)
{
    const unsigned rank = image.GetNumDimensions();
    Require(rank >= 3, "expects a batch, channels and spatial axes, but got {} axes in all", rank);
    if (rank > 5)
        Throw<UnimplementedException>("it is not supported on {} spatial axes, only on up to 3", rank - 2);
    return rank - 2;
}

PerSpatialAxis ReadSizes(const NodeAttributes& attrs, std::string_view name, unsigned axes, unsigned least)
{
    PerSpatialAxis sizes = {least, least, least};
    std::ranges::copy(ReadList(attrs, name, axes, least), sizes.begin());
    return sizes;
}

AutoPad ReadAutoPad(const NodeAttributes& attrs)
{
    // Some exporters write an empty text for the default.
    if (attrs.Text("auto_pad", "").empty())
        return AutoPad::Explicit;
    return static_cast<AutoPad>(attrs.Choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}));
}

SymWindow ReadExplicitWindow(const NodeAttributes& attrs, unsigned axes)
{
    SymWindow window = {ReadSizes(attrs, "strides", axes, 1), ReadSizes(attrs, "dilations", axes, 1)};
    if (ReadAutoPad(attrs) == AutoPad::Explicit)
    {
        const std::vector<std::int64_t> pads = ReadList(attrs, "pads", std::size_t{2} * axes, 0);
        std::copy_n(pads.begin(), axes, window.padBefore.begin());
        std::copy_n(pads.begin() + axes, axes, window.padAfter.begin());
    }
    return window;
}

SymWindow ReadWindow(const NodeAttributes& attrs, const SymShape& image, const PerSpatialAxis& kernel)
{
    const unsigned axes = CountSpatialAxes(image);
    const AutoPad mode = ReadAutoPad(attrs);
    SymWindow window = ReadExplicitWindow(attrs, axes);
    for (unsigned axis = 0; axis < axes && (mode == AutoPad::SameUpper || mode == AutoPad::SameLower); ++axis)
        compose::PadSame(window, axis, image[axis + 1], kernel[axis]);
    if (mode == AutoPad::SameLower)
        std::swap(window.padBefore, window.padAfter);
    return window;
}

std::int64_t Extent(const SymWindow& window, unsigned axis, const Dim& kernel)
{
    const std::int64_t extent = (kernel.Pin() - 1) * window.dilation[axis] + 1;
    Require(kernel > 0 && extent <= MaxSize, "a window cannot have {} taps that are {} apart", kernel,
            window.dilation[axis]);
    return extent;
}

Dim CountPlaces(const SymWindow& window, unsigned axis, const Dim& kernel, const Dim& size)
{
    const Dim padded = size + window.padBefore[axis] + window.padAfter[axis];
    const std::int64_t extent = Extent(window, axis, kernel);
    Require(extent <= padded, "a window of {} does not fit into {} elements", extent, padded);
    return (padded - extent) / window.stride[axis] + 1;
}

SymConvolution ReadConvolution(const NodeAttributes& attrs, const SymShape& image, const SymShape& weights)
{
    const unsigned axes = CountSpatialAxes(image);
    Require(weights.GetNumDimensions() == axes + 2, "expects weights of {} axes, not {}", axes + 2,
            weights.GetNumDimensions());
    PerSpatialAxis kernel = {1, 1, 1};
    std::ranges::copy(TensorShape(SymShape(axes, weights.begin() + 1)), kernel.begin());
    Require(attrs.Ints("kernel_shape").empty() || ReadSizes(attrs, "kernel_shape", axes, 1) == kernel,
            "'kernel_shape' differs from the shape of the weights");
    const std::int64_t groups = attrs.Int("group", 1);
    Require(groups > 0 && groups <= MaxSize, "it cannot have {} groups", groups);
    return {ReadWindow(attrs, image, kernel), static_cast<unsigned>(groups)};
}

SymPooling ReadPooling(const NodeAttributes& attrs, PoolingFunction function, const SymShape& image)
{
    const unsigned axes = CountSpatialAxes(image);
    Require(!attrs.Ints("kernel_shape").empty(), "the attribute 'kernel_shape' is missing");
    const PerSpatialAxis size = ReadSizes(attrs, "kernel_shape", axes, 1);
    SymWindow window = ReadWindow(attrs, image, size);
    for (unsigned axis = 0; axis < axes; ++axis)
    {
        if (attrs.Flag("ceil_mode") || FindSlack(window, axis, size[axis], image[axis + 1]) < 0)
            RoundPlacesUp(window, axis, size[axis], image[axis + 1]);
    }
    return {function, size, window};
}

SymShape FindPooledShape(const SymPooling& pooling, const SymShape& image)
{
    const unsigned axes = CountSpatialAxes(image);
    SymShape shape = {image[0], image[axes + 1]};
    for (unsigned axis = 0; axis < axes; ++axis)
    {
        const Dim size = image[axis + 1];
        const Dim slack = FindSlack(pooling.window, axis, pooling.size[axis], size);
        const bool hasNoPlace = size == 0 || (slack < 0 && slack > -2 * std::int64_t{pooling.window.stride[axis]});
        shape.Append(hasNoPlace ? 0 : CountPlaces(pooling.window, axis, pooling.size[axis], size));
    }
    return shape;
}

} // namespace ulna::onnx
