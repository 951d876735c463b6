#pragma once

#include <ulna/backends/Descriptors.hpp>

#include <algorithm>

namespace ulna
{

/// An output element of a resize is low + weight * (high - low), along each axis.
struct Sample
{
    unsigned low;
    unsigned high;
    float weight;
};

/// Finds the input elements for one output index. All backends use this, because a position that was rounded
/// differently would pick another neighbour.
inline Sample FindSample(const ResizeDescriptor& resize, unsigned axis, unsigned index, unsigned inputSize)
{
    // `volatile` keeps the compiler from contracting the multiplication and the addition into an FMA.
    const volatile float scaled = (static_cast<float>(index) + resize.shift[axis]) * resize.scale[axis];
    const double position = std::clamp<double>(scaled + resize.offset[axis], 0, inputSize - 1);
    const auto low = static_cast<unsigned>(position);
    if (resize.method == ResizeMethod::Nearest || position == low)
        return {low, low, 0};
    return {low, low + 1, static_cast<float>(position - low)};
}

} // namespace ulna
