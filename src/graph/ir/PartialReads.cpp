#include "graph/ir/PartialReads.hpp"

#include "tensor/Strides.hpp"

#include <cstring>

namespace ulna
{
namespace
{

/// Of the elements [first, end) of a dense tensor.
platform::ByteRange RangeOfElements(const TensorInfo& info, std::int64_t first, std::int64_t end)
{
    const auto from = static_cast<std::uint64_t>(first);
    const auto to = static_cast<std::uint64_t>(end);
    if (info.GetDataType() == DataType::QSymmS4)
        return {from / 2, (to + 1) / 2 - from / 2};
    const std::uint64_t width = GetDataTypeSize(info.GetDataType());
    return {from * width, (to - from) * width};
}

template <typename Integer>
std::int64_t ReadStoredIndex(const std::byte* stored)
{
    Integer index = 0;
    std::memcpy(&index, stored, sizeof index);
    return index;
}

} // namespace

void LoadGathered(platform::FileImage& image, const TensorInfo& table, const Addressing& addressing,
                  const TensorInfo& indices, const void* firstIndex, const ByteStrides& indexStrides)
{
    if (image.IsComplete())
        return;
    const TensorShape& shape = table.GetShape();
    TensorShape tuples = indices.GetShape();
    unsigned& depth = tuples[tuples.GetNumDimensions() - 1];
    // With an outer axis, each index picks from all over the table.
    if (depth == 0 || TensorShape(addressing.axis, shape.begin()).GetNumElements() > 1)
        return image.Load({0, image.GetSize()});

    // Only the first index of each tuple matters, because the row that it names contains whatever the others select.
    depth = 1;
    const std::int64_t rows = shape[addressing.axis];
    const std::int64_t rowLength = DenseStrides(shape, 1)[addressing.axis];
    const bool isWide = indices.GetDataType() == DataType::Signed64;
    for (std::uint64_t tuple = 0, count = tuples.GetNumElements(); tuple < count; ++tuple)
    {
        const auto* stored = static_cast<const std::byte*>(firstIndex);
        std::uint64_t rest = tuple;
        for (unsigned axis = tuples.GetNumDimensions(); axis-- > 0; rest /= tuples[axis])
            stored += static_cast<std::int64_t>(rest % tuples[axis]) * indexStrides[axis];
        const std::int64_t given =
            isWide ? ReadStoredIndex<std::int64_t>(stored) : ReadStoredIndex<std::int32_t>(stored);
        const std::int64_t row = given < 0 && addressing.negative == NegativeIndex::FromEnd ? given + rows : given;
        if (row >= 0 && row < rows)
            image.Load(RangeOfElements(table, row * rowLength, (row + 1) * rowLength));
    }
}

platform::ByteRange FindSlicedRange(const TensorInfo& source, const SliceDescriptor& slice)
{
    if (slice.shape.GetNumElements() == 0)
        return {};
    const ByteStrides strides = DenseStrides(source.GetShape(), 1);
    std::int64_t first = 0;
    std::int64_t last = 0;
    for (unsigned axis = 0; axis < slice.shape.GetNumDimensions(); ++axis)
    {
        const std::int64_t begin = slice.begin[axis];
        const std::int64_t end = begin + (std::int64_t{slice.shape[axis]} - 1) * slice.step[axis];
        first += std::min(begin, end) * strides[axis];
        last += std::max(begin, end) * strides[axis];
    }
    return RangeOfElements(source, first, last + 1);
}

} // namespace ulna
