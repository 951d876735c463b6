// Quick checks of a level at start-up, for the levels that not every machine which tests a change can run. Together
// they take microseconds.
#pragma once

#include "backends/cpu/dispatch/Levels.hpp"

namespace ulna::cpu
{

/// Whether two levels agree on one small problem for each kind of vector operation.
bool SelfTest(const Kernels& tested, const Kernels& trusted);
/// Whether a microkernel's tallest tiles give exact sums, on numbers that a saturating instruction would get wrong.
bool SelfTest(const Microkernel& kernel);
bool SelfTest(const DotDepthwiseKernels& kernels);
bool SelfTest(const DynamicBlockKernels& kernels);

/// All of those, but for the microkernels that the level shares with the trusted one.
bool SelfTest(const Level& level, const Level& trusted);

} // namespace ulna::cpu
