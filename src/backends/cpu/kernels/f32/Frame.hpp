// A frame's pixels become a row of a model's input, with vectors along the row. FrameKernels.hpp has the formulas.
//
// The caller has gathered each tap of each output pixel into a 32-bit word, so a channel is a masked load:
//
//     pixels:  R G B . | R G B . | ...   ->   planes:  R R R ...
//                                                      G G G ...
//                                                      B B B ...
//
// YUV is turned into RGB before it is weighted, since clamping and averaging do not commute.
#pragma once

#include "backends/cpu/kernels/FrameKernels.hpp"
#include "backends/cpu/kernels/float/Lanes.hpp"

ULNA_BEGIN_KERNELS

namespace frame
{

/// LoadField() leaves a byte with its place value, which this factor takes off.
constexpr float Unshift[4] = {1, 0x1p-8F, 0x1p-16F, 1};

/// From Y and two of chroma, each with its place value.
ULNA_INLINE void YuvToRgb(Vec (&values)[3], const YuvMatrix& yuv)
{
    const Vec y = AtLeast(Fma(values[0], Splat(yuv.gain), Splat(-yuv.black * yuv.gain)), Splat(0));
    const Vec first = Fma(values[1], Splat(Unshift[1]), Splat(-128));
    const Vec second = Fma(values[2], Splat(Unshift[2]), Splat(-128));
    ULNA_UNROLL
    for (int c = 0; c < 3; ++c)
        values[c] =
            ClampTo(Fma(first, Splat(yuv.first[c]), Fma(second, Splat(yuv.second[c]), y)), Splat(0), Splat(255));
}

template <int Channels, bool IsYuv = false>
void AddTaps(const FrameTaps& argument)
{
    const FrameTaps taps = argument;
    const YuvMatrix yuv = IsYuv ? *taps.yuv : YuvMatrix();
    for (Size x = 0; x < taps.count; x += Lanes)
    {
        if (x + Lanes <= taps.count)
        {
            ULNA_UNROLL
            for (Size pair = 0; pair < Lanes / 2; ++pair)
            {
                __builtin_prefetch(taps.ahead[0] + (x / 2 + pair) * taps.aheadStep);
                __builtin_prefetch(taps.ahead[1] + (x / 2 + pair) * taps.aheadStep);
            }
        }
        Vec sums[Channels];
        ULNA_UNROLL
        for (int tap = 0; tap < 4; ++tap)
        {
            const Vec nearness = Splat(1) - Magnitude(Load(taps.distances + x) + Splat(taps.shifts[tap % 2]));
            const Vec weight = AtLeast(nearness, Splat(0)) * Load(taps.gains + x) * Splat(taps.rowWeights[tap / 2]);
            Vec values[Channels];
            ULNA_UNROLL
            for (int c = 0; c < Channels; ++c)
                values[c] = LoadField<8>(taps.pixels + 4 * (tap * taps.stride + x), c);
            if constexpr (IsYuv)
                YuvToRgb(values, yuv);
            ULNA_UNROLL
            for (int c = 0; c < Channels; ++c)
                sums[c] = tap == 0 ? weight * values[c] : Fma(weight, values[c], sums[c]);
        }
        ULNA_UNROLL
        for (int c = 0; c < Channels; ++c)
        {
            const Size at = c * taps.stride + x;
            Store(taps.planes + at, Fma(sums[c], Splat(IsYuv ? 1 : Unshift[c]), Load(taps.earlier + at)));
        }
    }
}

/// It divides, and does not multiply by a reciprocal, so that a result has the bits that NumPy's formula gives.
ULNA_INLINE Vec Scale(Vec pixel, const PixelScaling& scaling, int channel, bool hasUnit)
{
    if (hasUnit)
        pixel = pixel / Splat(scaling.unit);
    pixel = (pixel - Splat(scaling.mean[channel])) / Splat(scaling.deviation[channel]);
    if (!scaling.isInteger)
        return pixel;
    const Vec stored = RoundToEven(pixel / Splat(scaling.scale[channel])) + Splat(scaling.zeroPoint);
    return ClampTo(stored, Splat(scaling.low), Splat(scaling.high));
}

template <int Channels>
ULNA_INLINE void FinishChannels(const FrameRow& row, const PixelScaling& scaling)
{
    const bool hasUnit = scaling.unit != 1;
    for (Size x = 0; x < row.count; x += Lanes)
    {
        const Size left = row.count - x;
        Vec values[Channels];
        ULNA_UNROLL
        for (int c = 0; c < Channels; ++c)
        {
            values[c] = Load(row.planes[c] + x);
            // BT.601's weights, as differences from green so that a grey pixel keeps its value exactly.
            if (Channels == 1 && row.takesLuma)
            {
                const Vec green = Load(row.planes[1] + x);
                values[c] =
                    Fma(values[c] - green, Splat(0.299F), Fma(Load(row.planes[2] + x) - green, Splat(0.114F), green));
            }
            values[c] = Scale(values[c], scaling, c, hasUnit);
        }
        if constexpr (Channels > 1)
        {
            if (row.channelStride == 1)
            {
                float last[Channels * Lanes];
                float* const output = row.output + x * Channels;
                StoreInterleaved(left >= Lanes ? output : last, values);
                if (left < Lanes)
                    __builtin_memcpy(output, last, left * Channels * sizeof(float));
                continue;
            }
        }
        ULNA_UNROLL
        for (int c = 0; c < Channels; ++c)
            StoreUpTo(row.output + c * row.channelStride + x, values[c], left);
    }
}

inline void FinishRow(const FrameRow& givenRow, const PixelScaling& givenScaling)
{
    const FrameRow row = givenRow;
    const PixelScaling scaling = givenScaling;
    if (row.channels == 1)
        FinishChannels<1>(row, scaling);
    else if (row.channels == 3)
        FinishChannels<3>(row, scaling);
    else
        FinishChannels<4>(row, scaling);
}

constexpr FrameKernels Table = {AddTaps<1>, AddTaps<3>, AddTaps<4>, AddTaps<3, true>, FinishRow};

} // namespace frame

ULNA_END_KERNELS
