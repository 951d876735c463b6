#include "backends/cpu/workloads/conv/WindowRows.hpp"

#include "backends/cpu/workloads/PrefetchChain.hpp"
#include "backends/cpu/workloads/gemm/Panels.hpp"
#include "base/Rounding.hpp"

#include <cstring>
#include <utility>

namespace ulna::cpu
{
namespace
{

/// Up to so many elements, copying a window's row costs less than taking its taps one by one.
constexpr Size ShortRow = 48;

} // namespace

void WindowRows::Lay(const Axes& axes, Size batchStride, Size channels, Size groups, ElementType type)
{
    const Axis& x = axes[2];
    m_Axes = axes;
    m_ElementBytes = BytesOf(type);
    m_BatchStride = batchStride;
    m_Channels = channels;
    m_RowLength = x.window.size * channels;
    m_Rows = axes[0].window.size * axes[1].window.size;
    m_HasWholeRows = groups == 1 && x.window.dilation * x.inputStride == channels;
    m_Zeros.resize(static_cast<std::size_t>(std::max(m_RowLength, groups * channels) * m_ElementBytes));
    m_ClearBegin = DivideUp(std::max<Size>(x.window.padBefore, 0), x.window.stride);
    m_ClearEnd = x.ClearEnd();
}

Size WindowRows::ScratchBytes(const Microkernel& kernel, Size rows, Size width, Size channels)
{
    const Size copy = width * channels <= ShortRow ? width * channels * BytesOf(kernel.input) : 0;
    return RoundUp(rows * kernel.mr * (width * Size{sizeof(const void*)} + copy), CacheLineBytes);
}

WindowRows::Position WindowRows::Locate(const Axes& axes, Size pixel)
{
    Position at = {pixel, {}};
    for (std::size_t axis = 3; axis-- > 0;)
    {
        if (const Size size = axes[axis].outputSize; size > 1)
            at.index[axis] = std::exchange(at.image, at.image / size) % size;
    }
    return at;
}

inline void WindowRows::PointAtRun(const void** table, Size tileRows, const std::byte* image, const Position& at,
                                   Size count, Size across) const
{
    const Axis& x = m_Axes[2];
    const Size first = x.window.First(at.index[2]);
    const Size size = m_ElementBytes;
    const Size step = x.window.stride * x.inputStride * size;
    const std::byte* zeros = m_Zeros.data();
    ForEachRow(m_Axes, at, [&](bool rowInside, Size offset) __attribute__((always_inline)) {
        for (Size tap = 0; tap < across; ++tap, table += tileRows)
        {
            const Size column = first + tap * x.window.dilation;
            const bool inside = rowInside && x.IsInside(column);
            const std::byte* pixel = inside ? image + (offset + column * x.inputStride) * size : zeros;
            const Size next = inside ? step : 0;
            for (Size r = 0; r < count; ++r)
                table[r] = pixel + r * next;
        }
    });
}

inline void WindowRows::PointAtCopy(const void** table, Size tileRows, const float* image, const Position& at,
                                    float* copy) const
{
    const Size first = m_Axes[2].window.First(at.index[2]) * m_Channels;
    const Size begin = std::clamp<Size>(-first, 0, m_RowLength);
    const Size end = std::clamp(m_Axes[2].inputSize * m_Channels - first, begin, m_RowLength);
    const Size count = end - begin;
    std::fill_n(copy, m_Rows * m_RowLength, 0.0F);
    ForEachRow(m_Axes, at, [&](bool inside, Size offset) {
        // A row is often only a few elements, which take less time than a call to memcpy. The last four overlap.
        constexpr Size piece = 4;
        for (Size i = begin; inside && count >= piece && i < end; i += piece)
        {
            const Size from = std::min(i, end - piece);
            std::memcpy(copy + from, image + (offset + first + from), piece * sizeof(float));
        }
        for (Size i = begin; inside && count < piece && i < end; ++i)
            copy[i] = image[offset + first + i];
        *table = copy;
        table += tileRows;
        copy += m_RowLength;
    });
}

/// A segment is one tap or, where the taps of each window's rows lie side by side in the image, a whole row. Whole rows
/// save most of the loop overhead in a layer with few input channels, such as a network's first.
void WindowRows::PointAt(GemmTile& tile, const std::byte* source, Size first, Size count, std::byte* scratch) const
{
    Position at = Locate(m_Axes, first);
    const auto& [z, y, x] = m_Axes;
    const bool clearOfSides = at.index[2] >= m_ClearBegin && at.index[2] + count <= m_ClearEnd;
    const bool repeats = clearOfSides && z.IsClear(at.index[0]) && y.IsClear(at.index[1]);
    tile.repeat.count = repeats ? std::min(tile.repeat.count, (m_ClearEnd - at.index[2]) / count - 1) : 0;
    tile.repeat.rows = count * x.window.stride * x.inputStride;

    const bool wholeRows =
        m_HasWholeRows &&
        (clearOfSides || (m_RowLength <= ShortRow && x.window.dilation == 1 && m_ElementBytes == sizeof(float)));
    const Size across = wholeRows ? 1 : x.window.size;
    auto** table = reinterpret_cast<const void**>(scratch);
    auto* copies = reinterpret_cast<float*>(table + m_Rows * x.window.size * count);
    tile.rows = table;
    tile.segments = m_Rows * across;
    tile.segmentDepth = wholeRows ? m_RowLength : m_Channels;
    for (Size r = 0; r < count;)
    {
        const std::byte* image = source + at.image * m_BatchStride * m_ElementBytes;
        const bool clear = at.index[2] >= m_ClearBegin && at.index[2] < m_ClearEnd;
        const Size run = clear ? std::min(count - r, m_ClearEnd - at.index[2]) : 1;
        if (clear || !wholeRows)
            PointAtRun(table + r, count, image, at, run, across);
        else
            PointAtCopy(table + r, count, reinterpret_cast<const float*>(image), at, copies + r * m_Rows * m_RowLength);
        r += run;
        Advance(m_Axes, at, run);
    }
}

} // namespace ulna::cpu
