#include "tensor/Strides.hpp"

#include <ulna/backends/ITensorHandle.hpp>

#include <cstring>

namespace ulna
{
namespace
{

template <std::size_t Size>
void CopyElements(std::byte* to, std::int64_t toStride, const std::byte* from, std::int64_t fromStride,
                  std::int64_t count)
{
    for (std::int64_t i = 0; i < count; ++i)
        std::memcpy(to + i * toStride, from + i * fromStride, Size);
}

/// Copies 4-byte elements, where the target's rows and the source's columns are contiguous.
void TransposeWords(std::byte* to, std::int64_t toStride, const std::byte* from, std::int64_t fromStride,
                    std::int64_t rows, std::int64_t columns)
{
    // Every supported CPU has 16-byte vectors, so this 4 x 4 transpose needs no separate kernel for each instruction
    // set.
    using Quad [[gnu::vector_size(16)]] = std::uint32_t;
    const auto low = [](Quad a, Quad b) { return Quad{a[0], b[0], a[1], b[1]}; };
    const auto high = [](Quad a, Quad b) { return Quad{a[2], b[2], a[3], b[3]}; };
    const auto copySquare = [&](std::byte* target, const std::byte* source) {
        const auto load = [&](std::int64_t k) {
            Quad quad;
            std::memcpy(&quad, source + k * fromStride, sizeof quad);
            return quad;
        };
        const auto store = [&](std::int64_t k, Quad quad) { std::memcpy(target + k * toStride, &quad, sizeof quad); };
        const Quad a = load(0), b = load(1), c = load(2), d = load(3);
        store(0, low(low(a, c), low(b, d)));
        store(1, high(low(a, c), low(b, d)));
        store(2, low(high(a, c), high(b, d)));
        store(3, high(high(a, c), high(b, d)));
    };
    // Work in bands that are one cache line of the source wide, so that each line is fetched once. The last 4 x 4 block
    // in each direction overlaps the one before it.
    constexpr std::int64_t band = 16;
    for (std::int64_t top = 0; top < rows; top += band)
    {
        for (std::int64_t left = 0; left < columns; left += 4)
        {
            const std::int64_t column = std::min(left, columns - 4);
            for (std::int64_t next = top; next < std::min(top + band, rows); next += 4)
            {
                const std::int64_t row = std::min(next, rows - 4);
                copySquare(to + row * toStride + column * 4, from + column * fromStride + row * 4);
            }
        }
    }
}

} // namespace

ByteStrides StridesOf(const ITensorHandle& handle)
{
    ByteStrides strides = {};
    std::ranges::copy(handle.GetStrides(), strides.begin());
    return strides;
}

ByteStrides DenseStrides(const TensorShape& shape, std::int64_t elementSize)
{
    ByteStrides strides = {};
    for (unsigned axis = shape.GetNumDimensions(); axis-- > 0;)
    {
        strides[axis] = elementSize;
        elementSize *= std::max(shape[axis], 1U);
    }
    return strides;
}

ByteStrides DenseStrides(const TensorInfo& info)
{
    return DenseStrides(info.GetShape(), GetDataTypeSize(info.GetDataType()));
}

ByteStrides BroadcastStrides(const TensorShape& shape, ByteStrides strides)
{
    for (unsigned axis = 0; axis < MaxNumOfTensorDimensions; ++axis)
    {
        if (axis >= shape.GetNumDimensions() || shape[axis] == 1)
            strides[axis] = 0;
    }
    return strides;
}

bool IsDense(const TensorInfo& info, const ByteStrides& strides)
{
    const TensorShape& shape = info.GetShape();
    std::uint64_t dense = GetDataTypeSize(info.GetDataType());
    for (unsigned axis = shape.GetNumDimensions(); axis-- > 0; dense *= shape[axis])
    {
        if (shape[axis] != 1 && static_cast<std::uint64_t>(strides[axis]) != dense)
            return shape.GetNumElements() == 0;
    }
    return true;
}

std::uint64_t SpanBytes(const TensorInfo& info, const ByteStrides& strides)
{
    if (IsDense(info, strides))
        return info.GetNumBytes();
    std::uint64_t bytes = GetDataTypeSize(info.GetDataType());
    for (unsigned axis = 0; axis < info.GetNumDimensions(); ++axis)
        bytes += (info.GetShape()[axis] - 1) * static_cast<std::uint64_t>(strides[axis]);
    return bytes;
}

std::optional<ByteStrides> ReshapeStrides(const TensorInfo& from, const ByteStrides& strides, const TensorShape& to)
{
    const std::int64_t elementSize = GetDataTypeSize(from.GetDataType());
    if (IsDense(from, strides))
        return DenseStrides(to, elementSize);

    // Working from the innermost axis outwards, each new axis is carved from a run of evenly spaced elements, which may
    // span several old axes.
    ByteStrides result = {};
    unsigned unread = from.GetNumDimensions();
    std::int64_t runLength = 1;
    std::int64_t runStride = elementSize;
    for (unsigned axis = to.GetNumDimensions(); axis-- > 0;)
    {
        const std::int64_t size = to[axis];
        while (runLength % size != 0)
        {
            const std::int64_t next = from.GetShape()[--unread];
            if (runLength == 1 && next != 1)
                runStride = strides[unread];
            else if (next != 1 && strides[unread] != runStride * runLength)
                return std::nullopt;
            runLength *= next;
        }
        result[axis] = runStride;
        runStride *= size;
        runLength /= size;
    }
    return result;
}

LoopNest::LoopNest(const TensorShape& shape, Span<ByteStrides> operands)
{
    if (shape.GetNumElements() == 0)
        return;
    for (unsigned axis = shape.GetNumDimensions(); axis-- > 0;)
    {
        if (shape[axis] == 1)
            continue;
        bool continues = m_Depth > 0;
        for (std::size_t k = 0; continues && k < operands.size(); ++k)
            continues = operands[k][axis] == m_Strides[m_Depth - 1][k] * m_Sizes[m_Depth - 1];
        if (continues)
        {
            m_Sizes[m_Depth - 1] *= shape[axis];
            continue;
        }
        for (std::size_t k = 0; k < operands.size(); ++k)
            m_Strides[m_Depth][k] = operands[k][axis];
        m_Sizes[m_Depth++] = shape[axis];
    }
    m_Rows = static_cast<std::int64_t>(shape.GetNumElements()) / m_Sizes[0];
}

LoopNest::Offsets LoopNest::OffsetsOfRow(std::int64_t row) const
{
    Offsets offsets = {};
    for (unsigned level = 1; row > 0; ++level)
    {
        for (std::size_t k = 0; k < MaxOperands; ++k)
            offsets[k] += row % m_Sizes[level] * m_Strides[level][k];
        row /= m_Sizes[level];
    }
    return offsets;
}

void LoopNest::SplitRows()
{
    m_Rows *= m_Sizes[0];
    std::shift_right(m_Sizes.begin(), m_Sizes.end(), 1);
    std::shift_right(m_Strides.begin(), m_Strides.end(), 1);
    m_Sizes[0] = 1;
    m_Strides[0] = {};
    ++m_Depth;
}

void CopyRows(const LoopNest& loops, std::int64_t elementSize, void* to, const void* from, std::int64_t begin,
              std::int64_t end, std::int64_t first, std::int64_t count)
{
    const std::int64_t toStride = loops.ElementStride(0);
    const std::int64_t fromStride = loops.ElementStride(1);
    const bool contiguous = toStride == elementSize && fromStride == elementSize;
    const auto copyElements = elementSize == 1   ? CopyElements<1>
                              : elementSize == 2 ? CopyElements<2>
                              : elementSize == 4 ? CopyElements<4>
                                                 : CopyElements<8>;
    const bool transposes = elementSize == 4 && toStride == 4 && loops.RowStride(1) == 4 && !contiguous && count >= 4;
    const auto copyBlock = [&](const LoopNest::Offsets& offsets, std::int64_t rows) {
        auto* target = static_cast<std::byte*>(to) + (offsets[0] + first * toStride);
        const auto* source = static_cast<const std::byte*>(from) + (offsets[1] + first * fromStride);
        if (transposes && rows >= 4)
            return TransposeWords(target, loops.RowStride(0), source, fromStride, rows, count);
        for (std::int64_t row = 0; row < rows; ++row)
        {
            if (contiguous)
                std::memcpy(target + row * loops.RowStride(0), source + row * loops.RowStride(1),
                            static_cast<std::size_t>(count * elementSize));
            else
                copyElements(target + row * loops.RowStride(0), toStride, source + row * loops.RowStride(1), fromStride,
                             count);
        }
    };
    loops.ForEachBlock(begin, end, copyBlock);
}

void CopyStrided(const TensorInfo& info, void* to, const ByteStrides& toStrides, const void* from,
                 const ByteStrides& fromStrides)
{
    if (info.GetNumElements() == 0)
        return;
    if (IsDense(info, toStrides) && IsDense(info, fromStrides))
    {
        std::memcpy(to, from, info.GetNumBytes());
        return;
    }
    const LoopNest loops(info.GetShape(), {toStrides, fromStrides});
    CopyRows(loops, GetDataTypeSize(info.GetDataType()), to, from, 0, loops.Rows(), 0, loops.RowLength());
}

} // namespace ulna
