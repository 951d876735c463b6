// Reordering a tensor's axes, by a mapping that says where each axis comes from.
#pragma once

#include <armnn/Tensor.hpp>

namespace armnnUtils
{

/// All three throw InvalidArgumentException unless the mapping has an entry for each axis.
ULNA_API armnn::TensorShape TransposeTensorShape(const armnn::TensorShape& shape,
                                                 const armnn::PermutationVector& mappings);
ULNA_API armnn::TensorInfo TransposeTensorShape(const armnn::TensorInfo& info,
                                                const armnn::PermutationVector& mappings);
/// The shape is that of the source.
ULNA_API void Transpose(const armnn::TensorShape& fromShape, const armnn::PermutationVector& mappings, const void* from,
                        void* to, std::size_t elementSize);

} // namespace armnnUtils
