#pragma once

#include <ulna/Tensor.hpp>

#include <optional>

namespace ulna
{

/// A caller's tensor after validation, reduced to the location of its elements.
struct Buffer
{
    Buffer() = default;
    /// Throws InvalidArgumentException if the memory is null or the layout describes another tensor.
    explicit Buffer(const ConstTensor& tensor);

    /// Whether writing one could change the other.
    bool MayOverlap(const Buffer& other) const;

    const void* memory = nullptr; ///< An address, or a pointer to a file descriptor, depending on `source`.
    MemorySource source = MemorySource::Malloc;
    std::uint64_t offset = 0;           ///< Of the first element.
    std::uint64_t span = 0;             ///< From there to the end of the last.
    std::optional<ByteStrides> strides; ///< None if dense.
    /// True for state and for tensors between stages, to which `strictImport` does not apply.
    bool isEngines = false;
};

} // namespace ulna
