#pragma once

#include "backends/cpu/kernels/IntegerMicrokernel.hpp"
#include "backends/cpu/workloads/conv/Phases.hpp"

namespace ulna::cpu
{

/// The shape of a thread's copy of some rows of an image, with their padding. A core reads each row of a window from
/// there as one segment, so an element is copied about once, and not once for each window that it is in.
struct PaddedRows
{
    /// Empty if gathering whole windows would be quicker, or if the core cannot do without.
    static std::optional<PaddedRows> For(const Phase& phase, Size channels, const IntegerMicrokernel& core);

    Size segments;
    Size windowStride; ///< From one output pixel's window to the next, in elements.
    Size rowStride;    ///< In elements.
    Size outputRows;   ///< The most that one copy serves.
    Size elements;
};

} // namespace ulna::cpu
