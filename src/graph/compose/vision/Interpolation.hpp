// Operators that sample an image between its pixels, decomposed into a Gather of the neighbouring pixels and a weighted
// sum. Images are channels-last, and pixel centres lie at integer positions.
#pragma once

#include "graph/compose/Term.hpp"

#include <optional>

namespace ulna::compose
{

enum class Interpolation
{
    Nearest,
    Linear,
    Cubic,
};

/// The kernel of a resampling.
struct Filter
{
    bool isCubic = false;      ///< Keys' cubic, or else a triangle.
    double slope = -0.75;      ///< The cubic's slope at a distance of 1.
    bool skipsOutside = false; ///< Otherwise the edge repeats.

    /// The distance from which its weights are 0, unless it is stretched.
    int Radius() const { return isCubic ? 2 : 1; }
};

/// Widens a filter so that it blurs, against aliasing.
struct Stretch
{
    Term factor; ///< A float64 scalar above 1.
    Dim radius;  ///< The filter's, times the factor, rounded up.
};

/// Resamples one axis of a float32 or float64 tensor, giving one element for each of the finite float64 `positions`.
ValueId ResampleAxis(ValueId value, unsigned axis, const Term& positions, const Filter& filter,
                     const std::optional<Stretch>& stretch);

/// What lies beyond an image's edge.
enum class Outside
{
    Zeros,
    Edge,
    Mirror,
};

struct GridSampling
{
    Interpolation interpolation = Interpolation::Linear; ///< Nearest rounds ties to even.
    Outside outside = Outside::Zeros;
    /// If set, -1 and 1 are the centres of the outermost pixels instead of their outer edges. Mirroring then reflects
    /// about those centres too.
    bool alignsCorners = false;
};

/// Reads the image at each point of a float32 or float64 grid [N, points..., axes], whose coordinates run from -1 to 1,
/// the innermost axis first. The image has the grid's type, or any type for Nearest.
ValueId SampleGrid(GraphBuilder& builder, ValueId image, ValueId grid, const GridSampling& sampling);

/// The grid that matrices [N, axes, axes + 1] make of the pixels of an image with these spatial sizes.
ValueId AffineGrid(GraphBuilder& builder, ValueId matrices, const SymShape& sizes, bool alignsCorners);

struct RegionAlignment
{
    unsigned height = 1; ///< In bins.
    unsigned width = 1;
    unsigned samples = 0; ///< Along each side of a bin. With 0, as many as the side has pixels.
    float scale = 1;      ///< From the boxes' units to pixels.
    /// If set, box coordinates are measured from the image's corner instead of its first pixel's centre, and a box may
    /// be smaller than a pixel.
    bool halfPixel = true;
    bool takesLargest = false; ///< The largest term of any sample's weighted sum, not the samples' mean.
};

/// ROI align. From boxes [R, 4] as (x0, y0, x1, y1) and the batch index of each, it gives [R, height, width, C]. If the
/// number of samples is adaptive, it reads the largest number that any box needs, which causes a graph break.
ValueId AlignRegions(GraphBuilder& builder, ValueId image, ValueId boxes, ValueId batches,
                     const RegionAlignment& alignment);

struct Deformation
{
    ValueId offsets;             ///< [N, places..., groups * taps * axes], in pixels, the outermost axis first.
    std::optional<ValueId> mask; ///< [N, places..., groups * taps]
    unsigned groups;             ///< Of input channels that move together.
};

/// A convolution in which each tap of each window is moved, and perhaps scaled.
ValueId DeformableConvolution(GraphBuilder& builder, const SymConvolution& layer, ValueId image, ValueId weights,
                              std::optional<ValueId> bias, const Deformation& deformation);

} // namespace ulna::compose
