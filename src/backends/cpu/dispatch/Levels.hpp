// The instruction-set levels of this build: the one table behind dispatch and the tests.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"

#include <ulna/Span.hpp>

#include <memory>

namespace ulna::cpu
{

struct IntegerKernels;
struct DotDepthwiseKernels;
struct DynamicBlockKernels;

struct Level
{
    const char* name;
    bool isOnThisCpu;
    const Kernels* kernels;
    const IntegerKernels* integers;
    /// Not every machine that tests a change can run it, so it is taken only if it passes the self-tests.
    bool needsSelfTest = false;
    std::shared_ptr<const void> tables = nullptr; ///< Owns the two above, if Extend() has made them.
    const Float16Kernels* float16 = nullptr;      ///< Null unless the CPU has float16 arithmetic.
};

/// The level's kernels for a precision of float16: with its arithmetic if it has that, and otherwise with weights that
/// are rounded if it can widen those quickly. Like the level's own table, it is never destroyed.
const Kernels& KernelsForFloat16(const Level& level);

/// The level with a microkernel of its own, which takes the place of those that have the same type of input. It
/// keeps its own `dynamicBlocks` if it is given none.
Level Extend(Level level, const Microkernel& kernel, const DotDepthwiseKernels* dotDepthwise = nullptr,
             const DynamicBlockKernels* dynamicBlocks = nullptr);

/// From the plainest up. A CPU may have a level and lack one before it.
Span<Level> GetLevels();

/// The best level that the CPU has, and that is no higher than `cap`, if that is not null or empty.
/// Throws InvalidArgumentException for a cap that names no level.
const Level& ChooseLevel(const char* cap, Span<Level> levels = GetLevels());

/// The best level that the CPU and ULNA_ISA allow. It is chosen once.
const Level& GetDefaultLevel();

} // namespace ulna::cpu
