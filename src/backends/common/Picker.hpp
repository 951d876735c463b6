#pragma once

#include "base/Format.hpp"

#include <ulna/backends/Descriptors.hpp>

#include <algorithm>
#include <array>
#include <cstring>

namespace ulna
{

/// Resolves the indices of a Gather or Scatter whose tensors have already been validated. It gives the sizes of the
/// four groups of axes in Addressing, and is the one place where indices from tensor data are bounds-checked.
class Picker
{
public:
    static constexpr std::int64_t Skipped = -1;

    Picker(const Addressing& addressing, const TensorShape& data, const TensorInfo& indices)
        : m_Addressing(addressing), m_Data(data), m_IsWide(indices.GetDataType() == DataType::Signed64),
          m_Depth(indices.GetShape()[indices.GetNumDimensions() - 1]),
          m_Batches(Product(data, 0, addressing.batchAxes)),
          m_Outer(Product(data, addressing.batchAxes, addressing.axis)),
          m_Positions(Product(indices.GetShape(), addressing.batchAxes, indices.GetNumDimensions() - 1)),
          m_Inner(Product(data, addressing.axis + m_Depth, data.GetNumDimensions()))
    {}

    unsigned Depth() const { return m_Depth; }
    std::int64_t Batches() const { return m_Batches; }
    std::int64_t Outer() const { return m_Outer; }
    std::int64_t Positions() const { return m_Positions; }
    std::int64_t Inner() const { return m_Inner; }

    /// Returns the offset, in units of `strides`, of the slice that one index tuple selects, or Skipped. The tuple's
    /// indices are `step` bytes apart. Inlined, it would take registers from the loops of ForEachTuple().
    [[gnu::noinline]] std::int64_t Locate(const std::byte* tuple, std::int64_t step, const ByteStrides& strides) const
    {
        std::int64_t offset = 0;
        for (unsigned k = 0; k < m_Depth; ++k)
        {
            const unsigned axis = m_Addressing.axis + k;
            const std::int64_t size = m_Data[axis];
            const std::byte* stored = tuple + k * step;
            const std::int64_t given = m_IsWide ? Load<std::int64_t>(stored) : Load<std::int32_t>(stored);
            if (given < 0 && m_Addressing.negative == NegativeIndex::Skip)
                return Skipped;
            const bool fromEnd = given < 0 && m_Addressing.negative == NegativeIndex::FromEnd;
            const std::int64_t index = fromEnd ? given + size : given;
            if (index < 0 || index >= size)
                Throw<RuntimeException>("index {} is out of range for axis {} of {}", given, axis, m_Data);
            offset += index * strides[axis];
        }
        return offset;
    }

    /// Calls visit(k, Locate(tuple k)) for so many tuples, which lie `apart` bytes from each other.
    template <typename Visit>
    void ForEachTuple(const std::byte* tuples, std::int64_t count, std::int64_t apart, std::int64_t step,
                      const ByteStrides& strides, Visit visit) const
    {
        // Nearly every tuple is one or two indices in range, which need none of the rest.
        const auto locate = [&]<typename Index, unsigned Depth>() {
            std::array<std::uint64_t, Depth> sizes = {};
            std::array<std::uint64_t, Depth> units = {};
            std::copy_n(m_Data.begin() + m_Addressing.axis, Depth, sizes.begin());
            std::copy_n(strides.begin() + m_Addressing.axis, Depth, units.begin());
            const std::byte* tuple = tuples;
            for (std::int64_t k = 0, end = count, gap = apart, next = step; k < end; ++k, tuple += gap)
            {
                const auto first = static_cast<std::uint64_t>(Load<Index>(tuple));
                const auto last = static_cast<std::uint64_t>(Load<Index>(tuple + (Depth - 1) * next));
                if (first < sizes.front() && last < sizes.back()) [[likely]]
                    visit(k, static_cast<std::int64_t>(first * units.front() + (Depth - 1) * last * units.back()));
                else
                    visit(k, Locate(tuple, next, strides));
            }
        };
        const auto locateAs = [&]<typename Index>(Index) {
            m_Depth == 1 ? locate.template operator()<Index, 1>() : locate.template operator()<Index, 2>();
        };
        if (m_Depth == 1 || m_Depth == 2)
            return m_IsWide ? locateAs(std::int64_t{}) : locateAs(std::int32_t{});
        for (std::int64_t k = 0; k < count; ++k)
            visit(k, Locate(tuples + k * apart, step, strides));
    }

    /// The same into an array.
    void LocateAll(const std::byte* tuples, std::int64_t count, std::int64_t apart, std::int64_t step,
                   const ByteStrides& strides, std::int64_t* offsets) const
    {
        ForEachTuple(tuples, count, apart, step, strides,
                     [offsets](std::int64_t k, std::int64_t offset) { offsets[k] = offset; });
    }

    /// Calls visit(offset, n) for the nth of the picked slices, in order, unless it is skipped. The indices are dense,
    /// and the offset is in units of the data's `strides`.
    template <typename Visit>
    void ForEachSlice(const void* indices, const ByteStrides& strides, const Visit& visit) const
    {
        const std::int64_t step = m_IsWide ? sizeof(std::int64_t) : sizeof(std::int32_t);
        for (std::int64_t block = 0; block < m_Batches * m_Outer; ++block)
        {
            std::int64_t start = 0;
            std::int64_t rest = block;
            for (unsigned axis = m_Addressing.axis; axis-- > 0; rest /= m_Data[axis])
                start += rest % m_Data[axis] * strides[axis];
            const auto* tuple = static_cast<const std::byte*>(indices) + block / m_Outer * m_Positions * m_Depth * step;
            std::array<std::int64_t, 64> offsets; // Only what is written is read.
            for (std::int64_t first = 0; first < m_Positions; first += std::ssize(offsets))
            {
                const std::int64_t count = std::min<std::int64_t>(std::ssize(offsets), m_Positions - first);
                LocateAll(tuple + first * m_Depth * step, count, m_Depth * step, step, strides, offsets.data());
                for (std::int64_t k = 0; k < count; ++k)
                {
                    if (offsets[k] != Skipped)
                        visit(start + offsets[k], block * m_Positions + first + k);
                }
            }
        }
    }

private:
    static std::int64_t Product(const TensorShape& shape, unsigned begin, unsigned end)
    {
        return static_cast<std::int64_t>(TensorShape(end - begin, shape.begin() + begin).GetNumElements());
    }

    template <typename T>
    static T Load(const std::byte* from)
    {
        T value;
        std::memcpy(&value, from, sizeof value);
        return value;
    }

    Addressing m_Addressing;
    TensorShape m_Data;
    bool m_IsWide;
    unsigned m_Depth;
    std::int64_t m_Batches;
    std::int64_t m_Outer;
    std::int64_t m_Positions;
    std::int64_t m_Inner;
};

} // namespace ulna
