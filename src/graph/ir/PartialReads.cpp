#include "graph/ir/PartialReads.hpp"

#include "tensor/Strides.hpp"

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

} // namespace

void LoadGathered(platform::FileImage& image, const TensorInfo& table, const Addressing& addressing,
                  const TensorInfo& indices, const void* firstIndex, const ByteStrides& indexStrides)
{
    if (image.IsComplete())
        return;
    const TensorShape& shape = table.GetShape();
    const unsigned depth = indices.GetShape()[indices.GetNumDimensions() - 1];
    // With an outer axis, each index picks from all over the table.
    if (depth == 0 || TensorShape(addressing.axis, shape.begin()).GetNumElements() > 1)
        return image.Load({0, image.GetSize()});

    const std::int64_t rowLength = DenseStrides(shape, 1)[addressing.axis];
    ForEachGatheredRow(
        shape[addressing.axis], addressing.negative, indices, firstIndex, indexStrides,
        [&](std::int64_t row) { image.Load(RangeOfElements(table, row * rowLength, (row + 1) * rowLength)); });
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
