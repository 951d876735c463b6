#pragma once

#include "backends/cpu/kernels/Kernels.hpp"
#include "base/Rounding.hpp"

#include <ulna/backends/Layer.hpp>

#include <algorithm>

namespace ulna::cpu
{

/// A tensor [batch, height, width, channels], with its strides in whatever unit the caller counts.
struct Image
{
    Image() = default;
    explicit Image(const TensorShape& shape, const ByteStrides& strides = {})
        : batch(shape[0]), height(shape[1]), width(shape[2]), channels(shape[3]), batchStride(strides[0]),
          rowStride(strides[1]), pixelStride(strides[2])
    {}

    Size OffsetOf(Size image, Size y, Size x = 0) const
    {
        return image * batchStride + y * rowStride + x * pixelStride;
    }

    Size batch = 0;
    Size height = 0;
    Size width = 0;
    Size channels = 0;
    Size batchStride = 0;
    Size rowStride = 0;
    Size pixelStride = 0;
};

/// Of a pooling or of any convolution, weight-only or not.
inline const Window& WindowOf(const Layer& layer)
{
    switch (layer.GetKind())
    {
        case LayerKind::Pooling: return layer.As<PoolingDescriptor>()->window;
        case LayerKind::Convolution: return layer.As<ConvolutionDescriptor>()->window;
        case LayerKind::TransposedConvolution: return layer.As<TransposedConvolutionDescriptor>()->window;
        case LayerKind::WeightOnlyConvolution: return layer.As<WeightOnlyConvolutionDescriptor>()->layer.window;
        default: return layer.As<WeightOnlyTransposedConvolutionDescriptor>()->layer.window;
    }
}

/// One axis of a window.
struct WindowAxis
{
    WindowAxis() = default;
    WindowAxis(const Window& window, unsigned axis, Size taps)
        : size(taps), stride(window.stride[axis]), dilation(window.dilation[axis]), padBefore(window.padBefore[axis]),
          padAfter(window.padAfter[axis])
    {}

    /// Follows a resize of a pooling, or of a convolution whose filters are constant.
    void Adapt(const Layer& layer, unsigned axis)
    {
        const auto* pooling = layer.As<PoolingDescriptor>();
        *this = {WindowOf(layer), axis, pooling ? pooling->size[axis] : size};
    }

    /// Where tap 0 lies for an output index.
    Size First(Size index) const { return index * stride - padBefore; }
    Size Extent() const { return (size - 1) * dilation + 1; }

    /// Some neighbouring taps of one window, the first of which lies at `position` in the input.
    struct Taps
    {
        Size skipped; ///< How many come before them.
        Size count;
        Size position;
    };
    /// How many taps lie less than `distance` after tap 0, if the window went on for ever.
    Size TapsWithin(Size distance) const
    {
        // Most windows are not dilated, and a division takes as long as a short row.
        return distance <= 0 ? 0 : dilation == 1 ? distance : DivideUp(distance, dilation);
    }
    /// Those of an output index that lie in the input. If there are none, every field is 0.
    Taps TapsInside(Size index, Size inputSize) const
    {
        const Size skipped = TapsWithin(-First(index));
        const Size count = std::min(TapsWithin(inputSize - First(index)), size) - skipped;
        return count > 0 ? Taps{skipped, count, First(index) + skipped * dilation} : Taps{};
    }

    Size size = 1;
    Size stride = 1;
    Size dilation = 1;
    Size padBefore = 0;
    Size padAfter = 0;
};

/// Of a convolution or a pooling.
inline WindowAxis WindowAlong(const Layer& layer, unsigned axis)
{
    if (const auto* pooling = layer.As<PoolingDescriptor>())
        return {pooling->window, axis, pooling->size[axis]};
    return {layer.As<ConvolutionDescriptor>()->window, axis, layer.GetInputs()[1].info.GetShape()[axis + 1]};
}

} // namespace ulna::cpu
