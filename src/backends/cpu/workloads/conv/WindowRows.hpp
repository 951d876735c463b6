#pragma once

#include "backends/cpu/kernels/Microkernel.hpp"
#include "backends/cpu/workloads/Image.hpp"

#include <algorithm>
#include <cstddef>
#include <vector>

namespace ulna::cpu
{

/// The windows of a convolution as the indirect input of a GEMM: a table points at them where they lie, so there is no
/// im2col buffer. A window is *clear* along an axis if none of its taps falls in the padding.
class WindowRows
{
public:
    struct Axis
    {
        WindowAxis window;
        Size inputSize = 1;
        Size inputStride = 0; ///< In elements.
        Size outputSize = 1;

        bool IsInside(Size position) const { return position >= 0 && position < inputSize; }
        bool IsClear(Size index) const
        {
            return window.First(index) >= 0 && window.First(index) + window.Extent() <= inputSize;
        }
        /// The first output after those whose windows are clear of the far side.
        Size ClearEnd() const
        {
            const Size room = inputSize + window.padBefore - window.Extent();
            return room < 0 ? 0 : std::min(room / window.stride + 1, outputSize);
        }
    };
    /// Depth, height and width. An image of fewer dimensions leaves the first as they are.
    using Axes = std::array<Axis, 3>;

    /// Of an output pixel.
    struct Position
    {
        Size image;
        std::array<Size, 3> index;
    };

    static Position Locate(const Axes& axes, Size pixel);
    /// Moves on by some pixels, though not past the end of their row.
    static void Advance(const Axes& axes, Position& at, Size pixels)
    {
        at.index[2] += pixels;
        for (std::size_t axis = 3; axis-- > 0 && at.index[axis] == axes[axis].outputSize;)
        {
            at.index[axis] = 0;
            ++(axis > 0 ? at.index[axis - 1] : at.image);
        }
    }

    /// Calls visit(isInside, offset) for each row of a pixel's window.
    template <typename Visit>
    [[gnu::always_inline]] static void ForEachRow(const Axes& axes, const Position& at, const Visit& visit)
    {
        const auto& [z, y, x] = axes;
        for (Size tapZ = 0; tapZ < z.window.size; ++tapZ)
        {
            const Size plane = z.window.First(at.index[0]) + tapZ * z.window.dilation;
            for (Size tapY = 0; tapY < y.window.size; ++tapY)
            {
                const Size row = y.window.First(at.index[1]) + tapY * y.window.dilation;
                visit(z.IsInside(plane) && y.IsInside(row), plane * z.inputStride + row * y.inputStride);
            }
        }
    }

    /// `channels` is of one group. Moving a tile's pointers on by that many gives the next group's.
    void Lay(const Axes& axes, Size batchStride, Size channels, Size groups, ElementType type);

    /// What each thread needs for a window of so many rows.
    static Size ScratchBytes(const Microkernel& kernel, Size rows, Size width, Size channels);

    /// Gives the tile its segments, for `count` output pixels from `first` on, and cuts its repeats to those that
    /// the same segments serve. `scratch` is the thread's.
    void PointAt(GemmTile& tile, const std::byte* source, Size first, Size count, std::byte* scratch) const;

private:
    /// Fills the table for one pixel, or for `count` neighbours whose windows are clear of the sides.
    void PointAtRun(const void** table, Size tileRows, const std::byte* image, const Position& at, Size count,
                    Size across) const;
    /// The same for one pixel at a side, with whole rows of floats that it copies and pads.
    void PointAtCopy(const void** table, Size tileRows, const float* image, const Position& at, float* copy) const;

    Axes m_Axes;
    Size m_ElementBytes = 0;
    Size m_BatchStride = 0;
    Size m_Channels = 0;
    Size m_RowLength = 0; ///< Of the window, in elements.
    Size m_Rows = 0;
    bool m_HasWholeRows = false;
    // The output columns whose windows are clear of the sides.
    Size m_ClearBegin = 0;
    Size m_ClearEnd = 0;
    std::vector<std::byte> m_Zeros; ///< What a tap in the padding reads.
};

} // namespace ulna::cpu
