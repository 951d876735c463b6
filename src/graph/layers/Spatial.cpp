// Validation and shape inference for convolutions, pooling and resizing.
#include "graph/layers/Gemm.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::rules
{
namespace
{

unsigned SpatialRank(const SymInfo& image)
{
    const unsigned rank = image.GetNumDimensions();
    Require(rank >= 3 && rank <= 5, "expects an image of rank 3 to 5, with its channels last, but got {}", image);
    return rank - 2;
}

bool IsDouble(const SymInfo& info) { return info.GetDataType() == DataType::Float64; }

void CheckWindow(const SymWindow& window, unsigned axis, const Dim& size)
{
    Require(size > 0 && window.stride[axis] > 0 && window.dilation[axis] > 0,
            "a window's size, stride and dilation must be positive, but are {}, {} and {}", size, window.stride[axis],
            window.dilation[axis]);
    Require(window.padBefore[axis] >= 0 && window.padAfter[axis] >= 0, "padding cannot be negative");
}

/// Checks a convolution's weights and bias against its image. Returns the number of spatial axes.
unsigned CheckFilters(Inputs inputs, unsigned groups)
{
    const unsigned spatial = SpatialRank(inputs[0]);
    const SymShape& weights = inputs[1].GetShape();
    Require(weights.GetNumDimensions() == spatial + 2, "weights {} do not suit the image {}", weights, inputs[0]);
    const Dim channels = weights[spatial + 1] * groups;
    Require(channels == inputs[0].GetShape()[spatial + 1], "the weights expect {} input channels, but the image is {}",
            channels, inputs[0]);
    Require(groups > 0 && weights[0] % groups == 0, "{} output channels do not divide into {} groups", weights[0],
            groups);
    if (inputs.size() == 3)
        Require(inputs[2].GetShape() == SymShape{weights[0]}, "expects a bias [{}], not {}", weights[0], inputs[2]);
    if (inputs.size() == 4 || !std::ranges::all_of(inputs, IsDouble))
        RequireGemmTypes(inputs, 0);
    return spatial;
}

/// The image's shape, with the number of window positions along each spatial axis.
SymShape Slide(const SymInfo& image, const SymWindow& window, const std::array<Dim, 3>& size, const Dim& channels)
{
    const SymShape& shape = image.GetShape();
    SymShape result = {shape[0]};
    for (unsigned axis = 0; axis < SpatialRank(image); ++axis)
    {
        CheckWindow(window, axis, size[axis]);
        const Dim extent = (size[axis] - 1) * window.dilation[axis] + 1; // Negative if it has wrapped around.
        const Dim padded = shape[axis + 1] + window.padBefore[axis] + window.padAfter[axis];
        Require(shape[axis + 1] == 0 || (extent > 0 && extent <= padded),
                "a window of {} does not fit along axis {} of {}", extent, axis + 1, image);
        result.Append(shape[axis + 1] == 0 ? 0 : FloorDivide(padded - extent, window.stride[axis]) + 1);
    }
    result.Append(channels);
    return result;
}

} // namespace

Outputs Infer(const SymConvolution& layer, Inputs inputs)
{
    RequireInputs(inputs, 2, 4);
    const unsigned spatial = CheckFilters(inputs, layer.groups);
    const SymShape& weights = inputs[1].GetShape();
    std::array<Dim, 3> size = {};
    for (unsigned axis = 0; axis < spatial; ++axis)
        size[axis] = weights[axis + 1];
    return {GemmResult(inputs[0], Slide(inputs[0], layer.window, size, weights[0]))};
}

Outputs Infer(const SymTransposedConvolution& layer, Inputs inputs)
{
    RequireInputs(inputs, 2, 4);
    const unsigned spatial = CheckFilters(inputs, layer.groups);
    SymShape shape = inputs[0].GetShape();
    for (unsigned axis = 0; axis < spatial; ++axis)
    {
        CheckWindow(layer.window, axis, inputs[1].GetShape()[axis + 1]);
        shape[axis + 1] = layer.size[axis];
    }
    shape[spatial + 1] = inputs[1].GetShape()[0];
    return {GemmResult(inputs[0], shape)};
}

Outputs Infer(const SymPooling& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    if (!IsDouble(inputs[0]))
        RequireFloatOrQuantized(inputs[0]);
    const Dim channels = inputs[0].GetShape()[SpatialRank(inputs[0]) + 1];
    return {
        WithShape(inputs[0], Slide(inputs[0], layer.window, {layer.size[0], layer.size[1], layer.size[2]}, channels))};
}

Outputs Infer(const SymResize& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    const DataType type = inputs[0].GetDataType();
    const bool blends =
        type == DataType::Float32 || (GetDataTypeSize(type) <= 2 && !IsFloatType(type) && type != DataType::Boolean);
    if (type == DataType::QSymmS4 || inputs[0].HasMultipleQuantizationScales() ||
        (layer.method != ResizeMethod::Nearest && !blends))
        Throw<UnimplementedException>("it cannot resize {} by that method", inputs[0]);
    const auto isFinite = [](const SymRatio& ratio) {
        return std::isfinite(ratio.factor + ratio.addend) && (ratio.divides ? ratio.numerator : ratio.denominator) > 0;
    };
    SymShape shape = inputs[0].GetShape();
    for (unsigned axis = 0; axis < SpatialRank(inputs[0]); ++axis)
    {
        Require(shape[axis + 1] > 0 || layer.size[axis] == 0, "cannot enlarge the empty image {}", inputs[0]);
        Require(layer.size[axis] == 0 ||
                    (std::isfinite(layer.shift[axis]) && isFinite(layer.scale[axis]) && isFinite(layer.offset[axis])),
                "the scale of a resize must be finite");
        shape[axis + 1] = layer.size[axis];
    }
    return {WithShape(inputs[0], shape)};
}

} // namespace ulna::rules
