// Describes a chain of reshapes, transposes and slices as strides into the value at the start of the chain.
#pragma once

#include "compiler/rewrites/Rewriter.hpp"

namespace ulna::rewrites
{

/// A strided view of a value, in which one axis may consist of several runs with different strides.
struct StridedView
{
    /// Strides count elements of the dense source. A stride of 0 repeats an element.
    struct Run
    {
        Dim size;
        Dim stride;
    };
    /// An axis is a list of runs, outermost first. They are merged where possible, and none has size 1.
    using Axis = SmallVector<Run, 2>;

    ValueId source;
    std::vector<Axis> axes;
    Dim offset = 0;
    double scale = 1; ///< The factor by which the chain multiplies each element.

    /// Returns false, and leaves the view unusable, if a new axis would end inside a run whose size it is not known to
    /// divide.
    bool Reshape(const SymShape& shape);
};

/// Lists the views that give `value`, from the longest chain down to the value itself. If `scales` is set, a chain may
/// also pass through multiplications by a scalar.
std::vector<StridedView> TraceStridedViews(const Rewriter& graph, ValueId value, bool scales);

/// Adds a slice and a transpose of the source, where they are needed, and leaves the scale to the caller. Empty unless
/// each axis is at most one run and no element repeats.
Patch AddStridedView(Rewriter& graph, const StridedView& view);

} // namespace ulna::rewrites
