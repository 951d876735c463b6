// Max and average pooling of floats, one output row at a time:
//
//     y[x][c] = max or mean, over the taps (i, j) inside the image, of input[i][x * stride - padLeft + j * dilation][c]
//
// Each window is a grid for ReduceGrid.hpp, with vectors across the channels and 8 registers of accumulators.
#pragma once

#include "backends/cpu/kernels/float/Depthwise.hpp"
#include "backends/cpu/kernels/float/ReduceGrid.hpp"

ULNA_BEGIN_KERNELS

/// The commonest pool has so few taps that the general loops would cost more than its loads. This takes the 2 x 2
/// windows at the start of the row that lie inside the image, and returns how many those are.
inline Size MaxPoolTwoByTwo(const WindowRow& argument)
{
    const WindowRow row = argument;
    if (row.rows != 2 || row.width != 2 || row.padLeft != 0 ||
        (row.channels < Lanes && row.outputStride != row.channels))
        return 0;
    // Few channels take whole vectors too, which run on into the next pixels, so they stop short of the rows' ends.
    const Size margin = row.channels < Lanes ? Lanes : 0;
    const Real* top = RowOf(row, 0);
    const Real* bottom = RowOf(row, 1);
    Size x = 0;
    for (; x + margin < row.outputWidth && x * row.stride + row.dilation + margin < row.inputWidth; ++x)
    {
        const Size left = x * row.stride * row.pixelStride;
        const Size right = left + row.dilation * row.pixelStride;
        for (Size next = 0; next < row.channels; next += Lanes)
        {
            const Size c = VectorStart(next, row.channels);
            const Vec upper = Merge<Reduction::Max>(Load(top + left + c), Load(top + right + c));
            const Vec lower = Merge<Reduction::Max>(Load(bottom + left + c), Load(bottom + right + c));
            Store(row.output + x * row.outputStride + c, Merge<Reduction::Max>(upper, lower));
        }
    }
    return x;
}

/// The next commonest is 3 x 3 at a stride of 2, where each window's last column is the next one's first. This takes
/// the windows from `first` on that lie inside the image, which `first` must, and returns where those end.
inline Size MaxPoolThreeByThree(const WindowRow& argument, Size first)
{
    const WindowRow row = argument;
    const Size end = Least(row.outputWidth, (row.inputWidth + row.padLeft - 1) / 2);
    const Real* const rows[3] = {RowOf(row, 0), RowOf(row, 1), RowOf(row, 2)};
    // A few pixels go through all the channels together, so that the row is read nearly in order.
    constexpr Size together = 8;
    for (Size begin = first; begin < end; begin += together)
    {
        for (Size next = 0; next < row.channels; next += Lanes)
        {
            const Size c = Least(next, row.channels - Lanes);
            Size offset = (2 * begin - row.padLeft) * row.pixelStride + c;
            const auto column = [&]() __attribute__((always_inline)) {
                const Vec most = Larger(Larger(Load(rows[0] + offset), Load(rows[1] + offset)), Load(rows[2] + offset));
                offset += row.pixelStride;
                return most;
            };
            Vec shared = column();
            for (Size x = begin; x < Least(begin + together, end); ++x)
            {
                const Vec two = Larger(shared, column());
                shared = column();
                Store(row.output + x * row.outputStride + c, Larger(two, shared));
            }
        }
    }
    return end;
}

template <Reduction R, bool InDouble = false>
void Pool(const WindowRow& argument)
{
    if constexpr (R == Reduction::Sum && !InDouble)
    {
        if (IsFloat16 || argument.rows * argument.width > FewTaps)
            return Pool<R, true>(argument);
    }
    const WindowRow row = argument; // A copy, since the compiler must assume that any store may change the argument.
    const bool isThreeByThree = R == Reduction::Max && row.rows == 3 && row.width == 3 && row.stride == 2 &&
                                row.dilation == 1 && row.channels >= Lanes;
    for (Size x = R == Reduction::Max ? MaxPoolTwoByTwo(row) : 0; x < row.outputWidth; ++x)
    {
        const TapRange taps = TapsAt(row, x);
        const Size columns = taps.end - taps.begin;
        if (isThreeByThree && columns == 3)
        {
            x = MaxPoolThreeByThree(row, x) - 1;
            continue;
        }
        ReduceGrid<R, InDouble, true>({row.input + (taps.first + taps.begin * row.dilation) * row.pixelStride, row.rows,
                                       row.rowStride, columns, row.dilation * row.pixelStride,
                                       row.output + x * row.outputStride, row.channels, false, nullptr,
                                       static_cast<double>(Most(row.rows * columns, 1)), row.wrapRow, row.wrapOffset});
    }
}

ULNA_END_KERNELS
