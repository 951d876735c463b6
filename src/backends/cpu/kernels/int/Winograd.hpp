// The transforms of Winograd's F(m x m, 3 x 3) on integers, for m = 2 and 4. Along each axis, with the filter's
// transform scaled so that every step is in whole numbers:
//
//              m = 2                                      m = 4
//     input    x0 - x2, x1 + x2, x2 - x1, x3 - x1         interpolates at 0, 1, -1, 2, -2 and infinity
//     filter   2 g0, g0 + g1 + g2, g0 - g1 + g2, 2 g2     24 times the usual transform, but 6 times at infinity
//     output   p0 + p1 + p2, p1 - p2 + p3                 the usual one, with the point at infinity times 4
//
// The points fit in int16, and the sums wrap around in int32. So the results are 4 or 576 times too large, modulo 2^32.
// Multiplying by the inverse of 9 and shifting undoes that exactly, if a result fits in the 30 or 26 bits that are
// left. To keep results small, the pixels are taken from the middle of their type and not from their zero point.
//
// Vectors lie along the channels. Between the two passes of a transform they wait on the stack.
#pragma once

#include "backends/cpu/kernels/int/Gemm.hpp"

ULNA_BEGIN_KERNELS

#ifdef ULNA_LANES

template <Size Points, typename V>
HWY_INLINE void IntegerInputLine(const V (&x)[Points], V (&to)[Points])
{
    if constexpr (Points == 4)
    {
        to[0] = x[0] - x[2];
        to[1] = x[1] + x[2];
        to[2] = x[2] - x[1];
        to[3] = x[3] - x[1];
    }
    else
    {
        const V nearEven = x[4] - hn::ShiftLeft<2>(x[2]);
        const V nearOdd = x[3] - hn::ShiftLeft<2>(x[1]);
        const V farEven = x[4] - x[2];
        const V halfFarOdd = x[3] - x[1];
        const V farOdd = halfFarOdd + halfFarOdd;
        to[0] = hn::ShiftLeft<2>(x[0] - x[2]) + farEven;
        to[1] = nearEven + nearOdd;
        to[2] = nearEven - nearOdd;
        to[3] = farEven + farOdd;
        to[4] = farEven - farOdd;
        to[5] = x[5] - x[3] - hn::ShiftLeft<2>(halfFarOdd);
    }
}

template <Size Points>
HWY_INLINE void IntegerOutputLine(const Ints (&x)[Points], Ints (&to)[Points - 2])
{
    const Ints nearSum = x[1] + x[2];
    const Ints nearDifference = x[1] - x[2];
    if constexpr (Points == 4)
    {
        to[0] = x[0] + nearSum;
        to[1] = nearDifference + x[3];
    }
    else
    {
        const Ints farSum = x[3] + x[4];
        const Ints farDifference = hn::ShiftLeft<1>(x[3] - x[4]);
        to[0] = x[0] + nearSum + farSum;
        to[1] = nearDifference + farDifference;
        to[2] = nearSum + hn::ShiftLeft<2>(farSum);
        to[3] = nearDifference + hn::ShiftLeft<2>(farDifference + x[5]);
    }
}

template <Size Tile, bool Inside, typename Narrow, typename V>
HWY_INLINE void IntegerInputVector(const Narrow* image, const Patch& patch, V padding, std::int16_t* points,
                                   Size pointStride)
{
    constexpr Size size = Tile + 2;
    const hn::DFromV<V> d;
    V halfway[size][size];
    for (Size x = 0; x < size; ++x)
    {
        const bool columnInside = x >= patch.left && x < patch.right;
        V column[size];
        ULNA_UNROLL
        for (Size y = 0; y < size; ++y)
        {
            const Size at = patch.corner + y * patch.rowStride + x * patch.pixelStride;
            column[y] =
                Inside || (columnInside && y >= patch.top && y < patch.bottom) ? LoadShorts(image + at, d) : padding;
        }
        V line[size];
        IntegerInputLine(column, line);
        // A constant cancels in every difference, and so at all points of a line but one.
        if constexpr (!hwy::IsSigned<Narrow>())
            line[1] = line[1] - hn::Set(d, Tile == 2 ? 2 * 128 : -6 * 128);
        ULNA_UNROLL
        for (Size y = 0; y < size; ++y)
            halfway[y][x] = line[y];
    }
    for (Size y = 0; y < size; ++y, points += size * pointStride)
    {
        V line[size];
        IntegerInputLine(halfway[y], line);
        ULNA_UNROLL
        for (Size x = 0; x < size; ++x)
            hn::StoreU(line[x], d, points + x * pointStride);
    }
}

template <Size Tile, typename Narrow, typename D = ShortTag>
void IntegerWinogradInput(const void* image, const Patch& argument, Size channels, int zeroPoint, std::int16_t* points,
                          Size pointStride)
{
    constexpr auto lanes = static_cast<Size>(hn::MaxLanes(D()));
    if constexpr (lanes > WidenedSlack)
    {
        if (channels < lanes)
            return IntegerWinogradInput<Tile, Narrow, SlackTag>(image, argument, channels, zeroPoint, points,
                                                                pointStride);
    }
    const auto padding = hn::Set(D(), static_cast<std::int16_t>(zeroPoint));
    const Patch patch = argument;
    const bool inside = patch.top <= 0 && patch.left <= 0 && Least(patch.bottom, patch.right) >= Tile + 2;
    for (Size next = 0; next < channels; next += lanes)
    {
        const Size c = next + lanes <= channels ? next : channels - lanes;
        const Narrow* from = static_cast<const Narrow*>(image) + c;
        if (inside)
            IntegerInputVector<Tile, true>(from, patch, padding, points + c, pointStride);
        else
            IntegerInputVector<Tile, false>(from, patch, padding, points + c, pointStride);
    }
}

template <Size Tile>
void IntegerWinogradOutput(const IntegerWinogradResult& argument)
{
    constexpr Size size = Tile + 2;
    constexpr std::int32_t inverseOfNine = 0x38E38E39;
    const IntegerWinogradResult result = argument;
    for (Size tile = 0; tile < result.tiles; ++tile)
    {
        for (Size c = 0; c < result.width; c += Lanes)
        {
            const std::int32_t* sums = result.sums + tile * result.width + c;
            Ints halfway[Tile][size];
            for (Size y = 0; y < size; ++y, sums += size * result.pointStride)
            {
                Ints row[size];
                ULNA_UNROLL
                for (Size x = 0; x < size; ++x)
                    row[x] = hn::LoadU(IntTag(), sums + x * result.pointStride);
                Ints line[Tile];
                IntegerOutputLine(row, line);
                ULNA_UNROLL
                for (Size x = 0; x < Tile; ++x)
                    halfway[x][y] = line[x];
            }
            const Ints offsets = hn::LoadU(IntTag(), result.offsets + c);
            std::int32_t* pixels = result.pixels + tile * Tile * result.width + c;
            for (Size x = 0; x < Tile; ++x, pixels += result.width)
            {
                Ints line[Tile];
                IntegerOutputLine(halfway[x], line);
                ULNA_UNROLL
                for (Size y = 0; y < Tile; ++y)
                {
                    const Ints exact = Tile == 2 ? hn::ShiftRight<2>(line[y])
                                                 : hn::ShiftRight<6>(line[y] * hn::Set(IntTag(), inverseOfNine));
                    hn::StoreU(exact + offsets, IntTag(), pixels + y * result.rowStride);
                }
            }
        }
    }
}

template <Size Tile>
constexpr IntegerWinogradTransforms IntegerTransforms = {
    .input = {IntegerWinogradInput<Tile, std::uint8_t>, IntegerWinogradInput<Tile, std::int8_t>},
    .output = IntegerWinogradOutput<Tile>};

constexpr IntegerWinogradKernels WinogradOnBytes = {.microkernel = &Int16Microkernel<std::int16_t>,
                                                    .transforms = {IntegerTransforms<2>, IntegerTransforms<4>}};

#else
constexpr IntegerWinogradKernels WinogradOnBytes = {};
#endif

ULNA_END_KERNELS
