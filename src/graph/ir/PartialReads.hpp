// Loads only the part of a constant in a file that a Gather or Slice reads, such as a few rows of a large embedding
// table. The image comes from OpenImage(), and can then serve as that layer's first input.
#pragma once

#include "base/File.hpp"

#include <ulna/backends/Descriptors.hpp>

namespace ulna
{

/// Loads the rows that the indices select. An index that is out of range loads nothing, and is left for the kernel to
/// report. It allocates nothing.
void LoadGathered(platform::FileImage& image, const TensorInfo& table, const Addressing& addressing,
                  const TensorInfo& indices, const void* firstIndex, const ByteStrides& indexStrides);

/// The bytes from the slice's first element in memory to its last.
platform::ByteRange FindSlicedRange(const TensorInfo& source, const SliceDescriptor& slice);

} // namespace ulna
