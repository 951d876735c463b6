// Runs of elements of any plain type, widened to one of two. A layer on such types is then two loops, not one for each
// type or pair of types.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"

#include <ulna/Types.hpp>

#include <cstdint>

namespace ulna::cpu
{

/// Booleans and the plain integers that int64 holds.
bool IsWhole(DataType type);
/// Those, float32 and float64.
bool IsNumber(DataType type);

/// `stride` counts bytes, and may be 0. Integers come from whole types only.
void Widen(DataType type, const std::byte* from, Size stride, Size count, double* to);
void Widen(DataType type, const std::byte* from, Size stride, Size count, std::int64_t* to);

/// Rounds, saturates or wraps as ConvertDescriptor says.
void Narrow(const double* from, Size count, DataType type, std::byte* to, Size stride);
void Narrow(const std::int64_t* from, Size count, DataType type, std::byte* to, Size stride);

} // namespace ulna::cpu
