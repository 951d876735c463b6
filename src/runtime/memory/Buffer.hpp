#pragma once

#include <ulna/Tensor.hpp>

#include <optional>

namespace ulna
{

/// A caller's tensor, checked, and reduced to where its elements lie.
struct Buffer
{
    Buffer() = default;
    /// Throws InvalidArgumentException if the memory is null or the layout describes another tensor.
    explicit Buffer(const ConstTensor& tensor);

    /// Whether writing one could change the other.
    bool MayOverlap(const Buffer& other) const;

    const void* memory = nullptr; ///< As the source defines it.
    MemorySource source = MemorySource::Malloc;
    std::uint64_t offset = 0;           ///< Of the first element.
    std::uint64_t span = 0;             ///< From there to the end of the last.
    std::optional<ByteStrides> strides; ///< None if dense.
    bool isEngines = false;             ///< State, or a tensor between two stages: `strictImport` is not about these.
};

} // namespace ulna
