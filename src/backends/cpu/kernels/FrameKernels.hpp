// The kernels that make a row of a model's input from a camera's frame. The rules of Kernels.hpp hold here too.
//
// A row is summed in *planes*, one of floats for each channel. The planes and all other rows that are given here have
// room for MaxLanes elements past their last, and the kernels work in whole vectors.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"

namespace ulna::cpu
{

/// With y = max(Y - black, 0) * gain, each of red, green and blue is y + first * (C1 - 128) + second * (C2 - 128),
/// clamped to 0..255. C1 and C2 are U and V, in the order in which the frame has them.
struct YuvMatrix
{
    float black;
    float gain;
    float first[3];
    float second[3];
};

/// One tap of a triangle filter, for each pixel x of a row:
///
///     planes[c][x] += max(1 - |distances[x] + shift|, 0) * gains[x] * rowWeight * pixels[x][c]
struct FrameTap
{
    const unsigned char* pixels; ///< Four bytes each, whatever the channels.
    const float* distances;
    const float* gains; ///< 0 past the last pixel, so that the planes keep their values there.
    float shift;
    float rowWeight;
    const YuvMatrix* yuv; ///< For the kernel that turns each pixel into RGB first.
    float* planes;
    Size planeStride;
    Size count;
};

/// A pixel becomes (pixel / unit - mean) / deviation. For an integer type, that value then becomes
/// clamp(round(value / scale) + zeroPoint, low, high).
struct PixelScaling
{
    float unit;
    float mean[4];
    float deviation[4];
    bool isInteger;
    float scale[4];
    float zeroPoint;
    float low;
    float high;
};

/// The end of a row. Unlike the rest, `output` has no room to spare.
struct FrameRow
{
    const float* planes[4]; ///< For each channel of the output.
    Size channels;          ///< 1, 3 or 4.
    bool takesLuma;         ///< The one channel comes from three planes: red, green and blue.
    Size count;
    float* output;
    Size channelStride; ///< 1 if the channels of a pixel lie together. Otherwise the pixels of a channel do.
};

struct FrameKernels
{
    using AddTap = void (*)(const FrameTap&);

    AddTap addGrey, addColour, addColourAndAlpha, addYuv;
    void (*finish)(const FrameRow&, const PixelScaling&);
};

} // namespace ulna::cpu
