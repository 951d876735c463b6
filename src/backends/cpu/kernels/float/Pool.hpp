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

/// The widest window that AverageByColumns() takes. It keeps the sums of twice as many columns.
constexpr Size MostAveragedColumns = 24;

/// Averages of the pixels [begin, end), in `Vectors` vectors of channels from `c` on.
template <Size Vectors>
ULNA_INLINE void AverageVectorsByColumns(const WindowRow& row, Size begin, Size end, Size c, DoubleSum* columns)
{
    const Size origin = begin * row.stride - row.padLeft;
    const Size last = Least((end - 1) * row.stride - row.padLeft + row.width, row.inputWidth);
    for (Size x = Most(origin, 0); x < last; ++x)
    {
        DoubleSum sums[Vectors];
        for (Size y = 0; y < row.rows; ++y)
        {
            ULNA_UNROLL
            for (Size v = 0; v < Vectors; ++v)
                sums[v].Add(RowOf(row, y) + x * row.pixelStride + c + v * Lanes);
        }
        ULNA_UNROLL
        for (Size v = 0; v < Vectors; ++v)
            columns[(x - origin) * Vectors + v] = sums[v];
    }
    for (Size x = begin; x < end; ++x)
    {
        const TapRange taps = TapsAt(row, x);
        DoubleSum sums[Vectors];
        for (Size tap = taps.begin; tap < taps.end; ++tap)
        {
            ULNA_UNROLL
            for (Size v = 0; v < Vectors; ++v)
                sums[v].Add(columns[(taps.first + tap - origin) * Vectors + v]);
        }
        const double scale = 1 / static_cast<double>(Most(row.rows * (taps.end - taps.begin), 1));
        ULNA_UNROLL
        for (Size v = 0; v < Vectors; ++v)
            Store(row.output + x * row.outputStride + c + v * Lanes, sums[v].Round(scale));
    }
}

/// Large windows that overlap share the sums of their columns. It needs a full vector of channels, and no dilation.
inline void AverageByColumns(const WindowRow& argument)
{
    const WindowRow row = argument;
    constexpr Size most = 4; // An accumulator of doubles takes two registers.
    // In a union, they are not cleared. Only what is written is read.
    union Columns {
        ULNA_INLINE Columns() {} // NOLINT(modernize-use-equals-default)
        DoubleSum sums[2 * MostAveragedColumns * most];
    } columns;
    const Size together = (2 * MostAveragedColumns - row.width) / row.stride + 1;
    for (Size x = 0; x < row.outputWidth; x += together)
    {
        const Size end = Least(x + together, row.outputWidth);
        Size c = 0;
        for (; c + most * Lanes <= row.channels; c += most * Lanes)
            AverageVectorsByColumns<most>(row, x, end, c, columns.sums);
        for (; c < row.channels; c += Lanes)
            AverageVectorsByColumns<1>(row, x, end, VectorStart(c, row.channels), columns.sums);
    }
}

template <Reduction R, bool InDouble = false>
void Pool(const WindowRow& argument)
{
    if constexpr (R == Reduction::Sum && !InDouble)
    {
        const bool isLarge = argument.rows * argument.width > FewTaps;
        if (isLarge && argument.outputWidth > 2 && 2 * argument.stride <= argument.width && argument.dilation == 1 &&
            argument.width <= MostAveragedColumns && argument.channels >= Lanes)
            return AverageByColumns(argument);
        if (IsFloat16 || isLarge)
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
