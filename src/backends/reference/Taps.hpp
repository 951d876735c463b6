// Walks over the pixels of an image, and over the taps of a window.
#pragma once

#include "backends/reference/Kernels.hpp"

namespace ulna::reference
{

/// Calls visit(index) for each index of all axes but the last, which stays 0.
template <typename Visit>
void ForEachRow(const TensorShape& shape, const Visit& visit)
{
    ForEachIndex(TensorShape(shape.GetNumDimensions() - 1, shape.begin()), visit);
}

/// Calls visit(tap, pixel) for each tap of a window that falls inside the image. `tap` counts through the window in
/// memory order, and `pixel` is the offset of channel 0. locate(axis, k) is where tap k falls along a spatial axis.
template <typename Locate, typename Visit>
void ForEachTap(const TensorShape& image, std::int64_t batch, const TensorShape& window, const Locate& locate,
                const Visit& visit)
{
    const unsigned spatial = window.GetNumDimensions();
    std::int64_t tap = 0;
    const auto visitIfInside = [&](const Index& within) {
        std::int64_t pixel = batch;
        bool inside = true;
        for (unsigned axis = 0; axis < spatial && inside; ++axis)
        {
            const std::int64_t position = locate(axis, within[axis]);
            inside = position >= 0 && position < image[axis + 1];
            pixel = pixel * image[axis + 1] + (inside ? position : 0);
        }
        if (inside)
            visit(tap, pixel * image[spatial + 1]);
        ++tap;
    };
    ForEachIndex(window, visitIfInside);
}

/// The `locate` function for a window that is positioned at the output pixel `at`.
inline auto SlidTo(const Window& window, const Index& at)
{
    return [&window, &at](unsigned axis, std::int64_t k) {
        return at[axis + 1] * window.stride[axis] + k * window.dilation[axis] - window.padBefore[axis];
    };
}

} // namespace ulna::reference
