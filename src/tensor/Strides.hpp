// Arithmetic on strides, and loops over tensors that have them.
#pragma once

#include "base/Rounding.hpp"

#include <ulna/Span.hpp>
#include <ulna/TensorInfo.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>

namespace ulna
{

class ITensorHandle;

ByteStrides StridesOf(const ITensorHandle& handle);
ByteStrides DenseStrides(const TensorShape& shape, std::int64_t elementSize);
ByteStrides DenseStrides(const TensorInfo& info);
/// The stride of an axis of size 1 does not matter.
bool IsDense(const TensorInfo& info, const ByteStrides& strides);
/// From the first element to the end of the last. No stride may be negative.
std::uint64_t SpanBytes(const TensorInfo& info, const ByteStrides& strides);
/// Returns the strides that let the same memory be viewed with another shape, or nothing if the reshape needs a copy.
std::optional<ByteStrides> ReshapeStrides(const TensorInfo& from, const ByteStrides& strides, const TensorShape& to);
/// The same strides, with 0 on each axis of size 1, so that the tensor broadcasts.
ByteStrides BroadcastStrides(const TensorShape& shape, ByteStrides strides);

/// The fewest nested loops that walk up to three tensors together. One pass of the innermost loop is called a *row*.
class LoopNest
{
public:
    static constexpr std::size_t MaxOperands = 3;
    using Offsets = std::array<std::int64_t, MaxOperands>;

    LoopNest() = default;
    LoopNest(const TensorShape& shape, Span<ByteStrides> operands);

    std::int64_t RowLength() const { return m_Sizes[0]; }
    std::int64_t Rows() const { return m_Rows; }
    /// Within a row. It is 0 if the row has one element.
    std::int64_t ElementStride(std::size_t operand) const { return m_Strides[0][operand]; }
    /// Between the rows of one block.
    std::int64_t RowStride(std::size_t operand) const { return m_Strides[1][operand]; }

    /// Calls visit(offsets, rows) for each block of evenly spaced rows within [begin, end).
    template <typename Visit>
    void ForEachBlock(std::int64_t begin, std::int64_t end, const Visit& visit) const
    {
        while (begin < end)
        {
            const std::int64_t rows = std::min(end - begin, m_Sizes[1] - begin % m_Sizes[1]);
            visit(OffsetsOfRow(begin), rows);
            begin += rows;
        }
    }

    Offsets OffsetsOfRow(std::int64_t row) const;

    /// Makes each element a row of its own, for kernels that need contiguous rows. This adds a loop, so the shape must
    /// have an axis of size 1 or a rank below the limit.
    void SplitRows();

private:
    // Innermost first.
    std::array<std::int64_t, MaxNumOfTensorDimensions> m_Sizes = {1, 1};
    std::array<Offsets, MaxNumOfTensorDimensions> m_Strides = {};
    unsigned m_Depth = 0;
    std::int64_t m_Rows = 0;
};

/// Copies the elements [first, first + count) of the rows [begin, end) from operand 1 to operand 0.
void CopyRows(const LoopNest& loops, std::int64_t elementSize, void* to, const void* from, std::int64_t begin,
              std::int64_t end, std::int64_t first, std::int64_t count);

/// Needs no alignment. The source's strides may be negative or 0.
void CopyStrided(const TensorInfo& info, void* to, const ByteStrides& toStrides, const void* from,
                 const ByteStrides& fromStrides);

} // namespace ulna
