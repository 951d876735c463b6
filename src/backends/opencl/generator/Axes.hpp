// Strides, and the merging of axes that makes a kernel's index arithmetic short.
#pragma once

#include "generator/Kernel.hpp"

#include <optional>

namespace ulna::opencl
{

/// In elements, as Operand::strides.
PerAxis<int> GetDenseStrides(const TensorShape& shape);
/// Nothing unless the strides are whole elements, and every offset fits an int.
std::optional<PerAxis<int>> ToElementStrides(const TensorShape& shape, DataType type, const ByteStrides& strides);

/// Adjacent axes that every tensor traverses with a constant stride, merged into one.
struct MergedAxis
{
    int size;
    std::vector<int> strides; ///< For each tensor.
};

/// Merges the first `rank` axes of a shape that is not empty, and leaves out those of size 1. The result is innermost
/// first, and has one axis at the least.
std::vector<MergedAxis> MergeAxes(const TensorShape& shape, unsigned rank, Span<PerAxis<int>> strides);

} // namespace ulna::opencl
