#include "backends/cpu/workloads/WindowRows.hpp"

#include "tensor/Platform.hpp"
#include "tensor/Strides.hpp"

#include <utility>

namespace ulna::cpu
{

WindowRows::WindowRows(const Axes& axes, Size batchStride, Size channels)
    : m_Axes(axes), m_BatchStride(batchStride), m_Channels(channels),
      m_Zeros(static_cast<std::size_t>(axes[2].window.size * channels))
{}

Size WindowRows::TableBytes(Size taps)
{
    return RoundUp<Size>(taps * MaxTileRows * Size{sizeof(const float*)}, platform::MemoryAlignment);
}

inline void WindowRows::GatherRun(const float** table, const float* image, const Position& at, Size count,
                                  Size across) const
{
    const auto& [z, y, x] = m_Axes;
    const Size step = x.window.stride * x.inputStride;
    for (Size tapZ = 0; tapZ < z.window.size; ++tapZ)
    {
        const Size plane = z.window.First(at[0]) + tapZ * z.window.dilation;
        for (Size tapY = 0; tapY < y.window.size; ++tapY)
        {
            const Size row = y.window.First(at[1]) + tapY * y.window.dilation;
            const bool rowInside = z.IsInside(plane) && y.IsInside(row);
            for (Size tapX = 0; tapX < across; ++tapX, table += MaxTileRows)
            {
                const Size column = x.window.First(at[2]) + tapX * x.window.dilation;
                const bool inside = rowInside && x.IsInside(column);
                const float* pixel = inside
                                         ? image + plane * z.inputStride + row * y.inputStride + column * x.inputStride
                                         : m_Zeros.data();
                const Size next = inside ? step : 0;
                for (Size r = 0; r < count; ++r)
                    table[r] = pixel + r * next;
            }
        }
    }
}

/// A segment is one tap or, where the taps of each window's rows lie side by side in the image, a whole row. That
/// spares a layer of few channels, as the first is, most of its loop overhead.
void WindowRows::Gather(GemmTile& tile, const float* source, Size first, Size count, std::byte* scratch) const
{
    Position at = {};
    for (std::size_t axis = 3; axis-- > 0;)
    {
        if (const Size size = m_Axes[axis].outputSize; size > 1)
            at[axis] = std::exchange(first, first / size) % size;
    }
    const float* image = source + first * m_BatchStride;

    const auto& [z, y, x] = m_Axes;
    const bool clearOfSides = at[2] + count <= x.outputSize && x.IsClear(at[2]) && x.IsClear(at[2] + count - 1);
    const bool repeats = clearOfSides && z.IsClear(at[0]) && y.IsClear(at[1]);
    if (repeats && tile.repeat.count > 0)
    {
        const Size room = (x.inputSize - x.window.Extent() - x.window.First(at[2])) / x.window.stride + 1;
        tile.repeat.count = std::min(tile.repeat.count, std::min(room, x.outputSize - at[2]) / count - 1);
        tile.repeat.rows = count * x.window.stride * x.inputStride;
    }
    else
        tile.repeat.count = 0;
    const bool wholeRows = clearOfSides && x.window.dilation * x.inputStride == m_Channels;
    const Size across = wholeRows ? 1 : x.window.size;
    auto** table = reinterpret_cast<const float**>(scratch);
    tile.rows = table;
    tile.segments = z.window.size * y.window.size * across;
    tile.segmentDepth = wholeRows ? x.window.size * m_Channels : m_Channels;
    if (clearOfSides)
        return GatherRun(table, image, at, count, across);

    for (Size r = 0; r < count; ++r)
    {
        GatherRun(table + r, image, at, 1, across);
        std::size_t axis = 3;
        for (; axis > 0 && at[axis - 1] + 1 == m_Axes[axis - 1].outputSize; --axis)
            at[axis - 1] = 0;
        if (axis > 0)
            ++at[axis - 1];
        else if (r + 1 < count)
            image += m_BatchStride;
    }
}

} // namespace ulna::cpu
