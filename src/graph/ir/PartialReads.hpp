// Reading only what a Gather or a Slice takes of a constant that is still in its file, such as a few rows of a large
// embedding table. The image comes from OpenImage(), and is then good as that layer's first input.
#pragma once

#include "base/File.hpp"

#include <ulna/backends/Descriptors.hpp>

namespace ulna
{

/// An index that is out of range loads nothing, and is left for the kernel to refuse. It allocates nothing.
void LoadGathered(platform::FileImage& image, const TensorInfo& table, const Addressing& addressing,
                  const TensorInfo& indices, const void* firstIndex, const ByteStrides& indexStrides);

/// The bytes from the slice's first element in memory to its last.
platform::ByteRange FindSlicedRange(const TensorInfo& source, const SliceDescriptor& slice);

} // namespace ulna
