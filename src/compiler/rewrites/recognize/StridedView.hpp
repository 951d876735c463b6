// What a chain of reshapes, transposes and slices does, as strides into the value that it starts from.
#pragma once

#include "compiler/rewrites/Rewriter.hpp"

namespace ulna::rewrites
{

/// Some elements of a value, in some order and shape.
struct StridedView
{
    /// Strides count the elements of the dense source, and are 0 where one repeats.
    struct Run
    {
        std::int64_t size;
        std::int64_t stride;
    };
    /// Outermost first, as few as can be, and none of size 1.
    using Axis = std::vector<Run>;

    ValueId source;
    std::vector<Axis> axes;
    std::int64_t offset = 0;
    double scale = 1; ///< By which the chain multiplies each element.

    /// False if an axis would end within a run that it does not divide. The selection is then of no use.
    bool Reshape(const TensorShape& shape);
};

/// Each way to make a value, from the longest chain to the value itself. Scalar factors count as links if `scales`.
std::vector<StridedView> TraceStridedViews(const Rewriter& graph, ValueId value, bool scales);

/// Adds a slice and a transpose of the source, where they are needed, and leaves the scale to the caller. Empty unless
/// each axis is at most one run and no element repeats.
Patch AddStridedView(Rewriter& graph, const StridedView& view);

} // namespace ulna::rewrites
