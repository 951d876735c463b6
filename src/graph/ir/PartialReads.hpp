// Loads only the part of a constant in a file that a Gather or Slice reads, such as a few rows of a large embedding
// table. The image is of the range that FindInFile() gives, and can then serve as that layer's first input.
#pragma once

#include "base/File.hpp"

#include <ulna/backends/Descriptors.hpp>

#include <cstring>

namespace ulna
{

/// Calls `visit` with the first index of each tuple, as a place along an axis of `rows` elements. The row that it names
/// contains whatever the rest of the tuple selects. An index that is out of range is skipped.
template <typename Visit>
void ForEachGatheredRow(std::int64_t rows, NegativeIndex negative, const TensorInfo& indices, const void* firstIndex,
                        const ByteStrides& indexStrides, const Visit& visit)
{
    const TensorShape tuples(indices.GetNumDimensions() - 1, indices.GetShape().begin());
    const auto read = [](const std::byte* stored, auto index) -> std::int64_t {
        std::memcpy(&index, stored, sizeof index);
        return index;
    };
    const bool isWide = indices.GetDataType() == DataType::Signed64;
    for (std::uint64_t tuple = 0, count = tuples.GetNumElements(); tuple < count; ++tuple)
    {
        const auto* stored = static_cast<const std::byte*>(firstIndex);
        std::uint64_t rest = tuple;
        for (unsigned axis = tuples.GetNumDimensions(); axis-- > 0; rest /= tuples[axis])
            stored += static_cast<std::int64_t>(rest % tuples[axis]) * indexStrides[axis];
        const std::int64_t given = isWide ? read(stored, std::int64_t{}) : read(stored, std::int32_t{});
        const std::int64_t row = given < 0 && negative == NegativeIndex::FromEnd ? given + rows : given;
        if (row >= 0 && row < rows)
            visit(row);
    }
}

/// Loads the rows that the indices select. An index that is out of range loads nothing, and is left for the kernel to
/// report. It allocates nothing.
void LoadGathered(platform::FileImage& image, const TensorInfo& table, const Addressing& addressing,
                  const TensorInfo& indices, const void* firstIndex, const ByteStrides& indexStrides);

/// The bytes from the slice's first element in memory to its last.
platform::ByteRange FindSlicedRange(const TensorInfo& source, const SliceDescriptor& slice);

} // namespace ulna
