#pragma once

#include "backends/cpu/Kernels.hpp"

#include <ulna/backends/Layer.hpp>

namespace ulna::cpu
{

/// A tensor [batch, height, width, channels], with its strides in floats. One of rank 3 has a height of 1.
struct Image
{
    Image() = default;
    explicit Image(const TensorShape& shape, const ByteStrides& strides = {}) : batch(shape[0]), batchStride(strides[0])
    {
        const unsigned across = shape.GetNumDimensions() - 2;
        height = across > 1 ? shape[1] : 1;
        rowStride = across > 1 ? strides[1] : 0;
        width = shape[across];
        pixelStride = strides[across];
        channels = shape[across + 1];
    }

    Size batch = 0;
    Size height = 0;
    Size width = 0;
    Size channels = 0;
    Size batchStride = 0;
    Size rowStride = 0;
    Size pixelStride = 0;
};

/// One axis of a window.
struct WindowAxis
{
    WindowAxis() = default;
    WindowAxis(const Window& window, unsigned axis, Size taps)
        : size(taps), stride(window.stride[axis]), dilation(window.dilation[axis]), padBefore(window.padBefore[axis]),
          padAfter(window.padAfter[axis])
    {}

    /// Where tap 0 lies for an output index.
    Size First(Size index) const { return index * stride - padBefore; }
    Size Extent() const { return (size - 1) * dilation + 1; }

    Size size = 1;
    Size stride = 1;
    Size dilation = 1;
    Size padBefore = 0;
    Size padAfter = 0;
};

/// A window in one or two dimensions, to go with an Image.
struct PlaneWindow
{
    /// Of a convolution or a pooling.
    explicit PlaneWindow(const Layer& layer)
    {
        const auto* pooling = layer.As<PoolingDescriptor>();
        const auto along = [&](unsigned axis) {
            return pooling ? WindowAxis(pooling->window, axis, pooling->size[axis])
                           : WindowAxis(layer.As<ConvolutionDescriptor>()->window, axis,
                                        layer.GetInputs()[1].info.GetShape()[axis + 1]);
        };
        const bool isLine = layer.GetInputs()[0].info.GetNumDimensions() == 3;
        y = isLine ? WindowAxis() : along(0);
        x = along(isLine ? 0 : 1);
    }

    WindowAxis y;
    WindowAxis x;
};

} // namespace ulna::cpu
