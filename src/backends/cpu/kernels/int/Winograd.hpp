// The transforms of Winograd's F(2 x 2, 3 x 3) on integers. Along each axis, with the filter's transform doubled so
// that every step is in whole numbers:
//
//     input    x0 - x2,   x1 + x2,        x2 - x1,        x3 - x1
//     filter   2 g0,      g0 + g1 + g2,   g0 - g1 + g2,   2 g2
//     output   p0 + p1 + p2,   p1 - p2 + p3
//
// The points fit in int16, and the outputs are four times too large, which an exact shift undoes. Vectors lie along
// the channels. The input transform holds 16 vectors, and the output transform 8.
#pragma once

#include "backends/cpu/kernels/int/Gemm.hpp"

ULNA_BEGIN_KERNELS

#ifdef ULNA_LANES

template <bool Inside, typename Narrow, typename V>
HWY_INLINE void IntegerInputVector(const Narrow* image, const Patch& patch, V offset, std::int16_t* points,
                                   Size pointStride)
{
    const hn::DFromV<V> d;
    V rows[4][4];
#pragma GCC unroll 4
    for (Size y = 0; y < 4; ++y)
    {
        V x[4];
#pragma GCC unroll 4
        for (Size k = 0; k < 4; ++k)
        {
            const Size at = patch.corner + y * patch.rowStride + k * patch.pixelStride;
            x[k] = Inside || (y >= patch.top && y < patch.bottom && k >= patch.left && k < patch.right)
                       ? LoadShorts(image + at, d)
                       : offset;
        }
        rows[y][0] = x[0] - x[2];
        rows[y][1] = x[1] + x[2];
        rows[y][2] = x[2] - x[1];
        rows[y][3] = x[3] - x[1];
    }
#pragma GCC unroll 4
    for (Size k = 0; k < 4; ++k)
    {
        // The offset cancels in every difference, and so at all points but one.
        const V sum = rows[1][k] + rows[2][k];
        hn::StoreU(rows[0][k] - rows[2][k], d, points + k * pointStride);
        hn::StoreU(k == 1 ? sum - hn::ShiftLeft<2>(offset) : sum, d, points + (4 + k) * pointStride);
        hn::StoreU(rows[2][k] - rows[1][k], d, points + (8 + k) * pointStride);
        hn::StoreU(rows[3][k] - rows[1][k], d, points + (12 + k) * pointStride);
    }
}

template <typename Narrow, typename D = ShortTag>
void IntegerWinogradInput(const void* image, const Patch& argument, Size channels, int offset, std::int16_t* points,
                          Size pointStride)
{
    constexpr auto lanes = static_cast<Size>(hn::MaxLanes(D()));
    if constexpr (lanes > WidenedSlack)
    {
        if (channels < lanes)
            return IntegerWinogradInput<Narrow, SlackTag>(image, argument, channels, offset, points, pointStride);
    }
    const auto offsets = hn::Set(D(), static_cast<std::int16_t>(offset));
    const Patch patch = argument;
    const bool inside = patch.top <= 0 && patch.left <= 0 && patch.bottom >= 4 && patch.right >= 4;
    for (Size next = 0; next < channels; next += lanes)
    {
        const Size c = next + lanes <= channels ? next : channels - lanes;
        const Narrow* from = static_cast<const Narrow*>(image) + c;
        if (inside)
            IntegerInputVector<true>(from, patch, offsets, points + c, pointStride);
        else
            IntegerInputVector<false>(from, patch, offsets, points + c, pointStride);
    }
}

inline void IntegerWinogradOutput(const std::int32_t* sums, Size pointStride, Size tiles, Size width,
                                  std::int32_t* pixels, Size rowSize)
{
    for (Size tile = 0; tile < tiles; ++tile, sums += width, pixels += 2 * width)
    {
        for (Size c = 0; c < width; c += Lanes)
        {
            Ints rows[4][2];
#pragma GCC unroll 4
            for (Size y = 0; y < 4; ++y)
            {
                const auto at = [&](Size x) __attribute__((always_inline)) {
                    return hn::LoadU(IntTag(), sums + (4 * y + x) * pointStride + c);
                };
                rows[y][0] = at(0) + at(1) + at(2);
                rows[y][1] = at(1) - at(2) + at(3);
            }
#pragma GCC unroll 2
            for (Size x = 0; x < 2; ++x)
            {
                std::int32_t* to = pixels + x * width + c;
                hn::StoreU(hn::ShiftRight<2>(rows[0][x] + rows[1][x] + rows[2][x]), IntTag(), to);
                hn::StoreU(hn::ShiftRight<2>(rows[1][x] - rows[2][x] + rows[3][x]), IntTag(), to + rowSize);
            }
        }
    }
}

constexpr IntegerWinogradKernels WinogradOnBytes = {
    .microkernel = &Int16Microkernel<std::int16_t>,
    .input = {IntegerWinogradInput<std::uint8_t>, IntegerWinogradInput<std::int8_t>},
    .output = IntegerWinogradOutput};

#else
constexpr IntegerWinogradKernels WinogradOnBytes = {};
#endif

ULNA_END_KERNELS
