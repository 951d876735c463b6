// Reordering a tensor's axes, by a mapping that says where each axis goes.
#pragma once

#include <armnn/Tensor.hpp>

namespace armnnUtils
{

/// All three throw InvalidArgumentException unless the mapping has an entry for each axis.
ULNA_API armnn::TensorShape Permuted(const armnn::TensorShape& shape, const armnn::PermutationVector& mappings);
ULNA_API armnn::TensorInfo Permuted(const armnn::TensorInfo& info, const armnn::PermutationVector& mappings);
/// The shape is that of the result.
ULNA_API void Permute(const armnn::TensorShape& toShape, const armnn::PermutationVector& mappings, const void* from,
                      void* to, std::size_t elementSize);

} // namespace armnnUtils
