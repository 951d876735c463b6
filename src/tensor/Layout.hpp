// Conversions between ulna::TensorInfo, whose axis 0 is the outermost, and compute::ITensorInfo, whose axis 0 is the
// innermost.
#pragma once

#include <ulna/TensorInfo.hpp>
#include <ulna/compute/TensorInfo.hpp>

namespace ulna
{

compute::TensorShape ToLayoutShape(const TensorShape& shape);
compute::Coordinates ToCoordinates(const TensorShape& shape, const unsigned* origin);

compute::TensorInfo MakeDenseLayout(const TensorInfo& info, DataLayout layout);
/// Its padding is locked. Throws InvalidArgumentException if the elements do not fit in `totalSize`.
compute::TensorInfo MakeStridedLayout(const TensorInfo& info, const ByteStrides& strides, std::uint64_t offset,
                                      std::uint64_t totalSize);

/// The strides of a caller's layout, whose channels may be `info`'s innermost dimension. Allocates nothing.
/// Throws InvalidArgumentException if the two describe different tensors.
ByteStrides ReadStrides(const TensorInfo& info, const compute::ITensorInfo& layout);

} // namespace ulna
