// The instruction-set levels of this build: the one table behind dispatch and the tests.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"

#include <ulna/Span.hpp>

namespace ulna::cpu
{

struct IntegerMicrokernel;
struct IntegerKernels;
struct DotDepthwiseKernels;

struct Level
{
    const char* name;
    const Kernels* kernels;
    const IntegerKernels* integers;
    bool (*isOnThisCpu)();
    /// Not every machine that tests a change can run it, so it is taken only if it passes the self-tests.
    bool needsSelfTest = false;
};

/// From the plainest up. A CPU may have a level and lack one before it.
Span<Level> GetLevels();

/// The best level that the CPU has, and that is no higher than `cap`, if that is not null or empty.
/// Throws InvalidArgumentException for a cap that names no level.
const Level& ChooseLevel(const char* cap, Span<Level> levels = GetLevels());

/// Whether two levels agree on one small problem for each kind of vector operation. It takes microseconds.
bool SelfTest(const Kernels& tested, const Kernels& trusted);
/// Whether a core's largest tiles give exact sums, on numbers that an instruction which saturates would get wrong.
bool SelfTest(const IntegerMicrokernel& core);
bool SelfTest(const DotDepthwiseKernels& quads);

} // namespace ulna::cpu
