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
    if (row.rows != 2 || row.width != 2 || row.padLeft != 0 || row.channels < Lanes)
        return 0;
    const Real* top = RowOf(row, 0);
    const Real* bottom = RowOf(row, 1);
    Size x = 0;
    for (; x < row.outputWidth && x * row.stride + row.dilation < row.inputWidth; ++x)
    {
        const Size left = x * row.stride * row.pixelStride;
        const Size right = left + row.dilation * row.pixelStride;
        for (Size next = 0; next < row.channels; next += Lanes)
        {
            const Size c = Least(next, row.channels - Lanes);
            const Vec upper = Merge<Reduction::Max>(Load(top + left + c), Load(top + right + c));
            const Vec lower = Merge<Reduction::Max>(Load(bottom + left + c), Load(bottom + right + c));
            Store(row.output + x * row.outputStride + c, Merge<Reduction::Max>(upper, lower));
        }
    }
    return x;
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
    for (Size x = R == Reduction::Max ? MaxPoolTwoByTwo(row) : 0; x < row.outputWidth; ++x)
    {
        const TapRange taps = TapsAt(row, x);
        const Size columns = taps.end - taps.begin;
        ReduceGrid<R, InDouble, true>({row.input + (taps.first + taps.begin * row.dilation) * row.pixelStride, row.rows,
                                       row.rowStride, columns, row.dilation * row.pixelStride,
                                       row.output + x * row.outputStride, row.channels, false, nullptr,
                                       static_cast<double>(Most(row.rows * columns, 1)), row.wrapRow, row.wrapOffset});
    }
}

ULNA_END_KERNELS
