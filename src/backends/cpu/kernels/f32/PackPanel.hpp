// Packs float32 weights into the panels that float/Gemm.hpp draws.
#pragma once

#include "backends/cpu/kernels/f32/Transpose.hpp"
#include "backends/cpu/kernels/float/Gemm.hpp"

ULNA_BEGIN_KERNELS

inline void PackFloatPanel(const Microkernel& /*kernel*/, const WeightSource& source, const PanelShape& shape,
                           void* panel)
{
    const Size depth = shape.segments * shape.segmentDepth;
    const Size width = shape.width;
    const Size columns = shape.columns;
    const float* from = Floats(source.weights) + source.offset + shape.firstColumn * source.columnStride;
    float* to = Floats(panel);
    for (Size c = 0; c < width; c += Lanes)
        Store(to + c, source.bias ? LoadUpTo(source.bias + shape.firstColumn + c, columns - c) : Splat(0));
    to += width;
    if (source.columnStride == 1)
    {
        for (Size k = 0, stride = source.depthStride; k < depth; ++k)
        {
            for (Size c = 0; c < width; c += Lanes)
                Store(to + k * width + c, LoadUpTo(from + k * stride + c, columns - c));
        }
        return;
    }
    for (Size k = 0; columns < width && k < depth; ++k)
        Store(to + (k + 1) * width - Lanes, Splat(0));
    constexpr Size size = sizeof(float);
    movement::Copy({.to = reinterpret_cast<unsigned char*>(to),
                    .from = reinterpret_cast<const unsigned char*>(from),
                    .width = size,
                    .size = {columns, depth, 1},
                    .toStride = {size, width * size},
                    .fromStride = {source.columnStride * size, source.depthStride * size}});
}

ULNA_END_KERNELS
