#pragma once

#include "backends/cpu/kernels/Kernels.hpp"

#include <algorithm>
#include <array>

namespace ulna::cpu
{

/// One axis of a grid of floats, with its strides in floats on both sides.
struct GridAxis
{
    Size size;
    Size to;
    Size from;
};

/// Copies a small grid, such as a block of pixels to planes. It orders the axes as the copy kernel wants them for a
/// run or a transpose: first the result's contiguous one, and then the source's.
inline void CopyGrid(const Kernels& kernels, float* to, const float* from, std::array<GridAxis, 3> axes)
{
    constexpr Size bytes = sizeof(float);
    const auto bringForward = [&](std::size_t place, Size GridAxis::* side) {
        auto* found = std::find_if(axes.begin() + place, axes.end(),
                                   [side](const GridAxis& axis) { return axis.size > 1 && axis.*side == 1; });
        if (found != axes.end())
            std::rotate(axes.begin() + place, found, found + 1);
    };
    bringForward(0, &GridAxis::to);
    Size width = bytes;
    while (axes[0].size > 1 && axes[0].to * bytes == width && axes[0].from * bytes == width)
    {
        width *= axes[0].size;
        axes = {axes[1], axes[2], {1, 0, 0}};
    }
    bringForward(1, &GridAxis::from);
    kernels.copy({.to = reinterpret_cast<unsigned char*>(to),
                  .from = reinterpret_cast<const unsigned char*>(from),
                  .width = width,
                  .size = {axes[0].size, axes[1].size, axes[2].size},
                  .toStride = {axes[0].to * bytes, axes[1].to * bytes, axes[2].to * bytes},
                  .fromStride = {axes[0].from * bytes, axes[1].from * bytes, axes[2].from * bytes}});
}

} // namespace ulna::cpu
