// Where a frame lies in the input, and which of its pixels make up each pixel there.
#pragma once

#include <ulna/Frame.hpp>

#include <algorithm>
#include <array>
#include <cmath>

namespace ulna::frames
{

/// Along one axis, a run of the frame's pixels is resized to a run of the input's.
struct Placement
{
    unsigned frameStart;
    unsigned frameCount;
    unsigned inputStart;
    unsigned inputCount;

    /// The frame's pixels for each of the input's.
    double GetScale() const { return static_cast<double>(frameCount) / inputCount; }
    double GetOffset() const { return frameStart - inputStart * GetScale(); }
};

/// Along the width, and then along the height. A crop and a letterbox are centred, to whole pixels.
std::array<Placement, 2> Place(const Frame& frame, unsigned width, unsigned height, Fit fit);

/// A triangle filter along one axis. Each output pixel has the same number of *taps*, which are consecutive pixels of
/// the frame, within the placement. At its ends the triangle is cut off, and the weights that remain add up to 1.
///
/// The weights are not stored, since a filter that shrinks a long row to a few pixels has very many.
struct AxisFilter
{
    AxisFilter(const Placement& placement, bool antialias);

    float GetWeight(std::size_t pixel, unsigned tap) const
    {
        return std::max(1 - std::abs(distances[pixel] + GetShift(tap)), 0.0F) * gains[pixel];
    }
    float GetShift(unsigned tap) const { return static_cast<float>(tap) * step; }

    unsigned taps;
    float step;                   ///< From one tap to the next, in half-widths of the triangle.
    std::vector<unsigned> firsts; ///< Each output pixel's first tap.
    // These two go on for cpu::MaxLanes zeros.
    std::vector<float> distances; ///< Of the first tap from the triangle's peak, in half-widths.
    std::vector<float> gains;
};

} // namespace ulna::frames
