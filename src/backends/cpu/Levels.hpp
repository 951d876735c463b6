// The instruction-set levels of this build: the one table behind dispatch and the tests.
#pragma once

#include "backends/cpu/Kernels.hpp"

#include <ulna/Span.hpp>

namespace ulna::cpu
{

struct IntegerKernels;

struct Level
{
    const char* name;
    const Kernels* kernels;
    const IntegerKernels* integers;
    bool (*isOnThisCpu)();
    /// The project's own machines cannot run it, so it is taken only if it agrees with the level below.
    bool needsSelfTest = false;
};

/// From the plainest up.
Span<Level> GetLevels();

/// The best level that the CPU has, and that is no higher than `cap`, if that is not null or empty.
/// Throws InvalidArgumentException for a cap that names no level.
const Level& ChooseLevel(const char* cap);

/// Whether two levels agree on one small problem for each kind of vector operation. It takes microseconds.
bool SelfTest(const Kernels& tested, const Kernels& trusted);

} // namespace ulna::cpu
