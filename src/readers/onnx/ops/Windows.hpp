// What ONNX's convolutions and poolings share, in float and in quantized form. Shapes and images are channels-last.
#pragma once

#include "readers/onnx/ops/Operators.hpp"

namespace ulna::onnx
{

/// From [N, C, spatial...] to [N, spatial..., C], and back. They suit a convolution's weights too.
ValueId ChannelsLast(GraphBuilder& builder, ValueId value);
ValueId ChannelsFirst(GraphBuilder& builder, ValueId value);

/// Floats in the type in which the node computes: float64 if its first input is that, and otherwise float32, since the
/// 16-bit types have no kernels. Anything but floats is invalid.
ValueId AsWorkingFloats(const Call& call, ValueId value);

/// An input as working floats, with its channels last.
ValueId EnterImage(const Call& call, std::size_t input);
/// The way back, to the layout and the type of the first input.
Results LeaveImage(const Call& call, ValueId image);

/// The number of spatial axes, which is 1 to 3.
unsigned CountSpatialAxes(const SymShape& image);

/// A list with an entry for each spatial axis, none of them below `least`. If it is absent, they all are `least`.
PerSpatialAxis ReadSizes(const NodeAttributes& attrs, std::string_view name, unsigned axes, unsigned least);

enum class AutoPad
{
    Explicit,
    SameUpper,
    SameLower,
    Valid,
};

AutoPad ReadAutoPad(const NodeAttributes& attrs);

/// From `strides`, `dilations` and `pads` alone.
SymWindow ReadExplicitWindow(const NodeAttributes& attrs, unsigned axes);
/// The same, with `auto_pad` resolved.
SymWindow ReadWindow(const NodeAttributes& attrs, const SymShape& image, const PerSpatialAxis& kernel);
/// How many elements a dilated window spans along an axis. It pins the size of the kernel.
std::int64_t Extent(const SymWindow& window, unsigned axis, const Dim& kernel);
/// How many places a window has along an axis.
Dim CountPlaces(const SymWindow& window, unsigned axis, const Dim& kernel, const Dim& size);

SymConvolution ReadConvolution(const NodeAttributes& attrs, const SymShape& image, const SymShape& weights);

/// The shape of a pooling's result, channels first. As in ONNX Runtime, a window that overhangs the padded image by
/// less than one stride still gives one output, and one that overhangs by less than two strides gives none.
SymShape FindPooledShape(const SymPooling& pooling, const SymShape& image);

/// Reads a pooling's attributes. The extra windows of `ceil_mode` become extra padding, and so does the overhang of a
/// window that is larger than the image.
SymPooling ReadPooling(const NodeAttributes& attrs, PoolingFunction function, const SymShape& image);

} // namespace ulna::onnx
