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

/// A block of 2 x 2 taps of a triangle filter, for each pixel x of a row. For the block's row r and column k:
///
///     weight = max(1 - |distances[x] + shifts[k]|, 0) * gains[x] * rowWeights[r]
///     planes[c][x] = earlier[c][x] + the sum of weight * pixels[2 * r + k][x][c]
///
/// A plain bilinear resize has one such block.
struct FrameTaps
{
    const unsigned char* pixels; ///< Four lists, with four bytes for each pixel whatever its channels.
    const float* distances;
    const float* gains; ///< 0 past the last pixel, so that the planes get `earlier` there.
    float shifts[2];
    float rowWeights[2];
    const YuvMatrix* yuv; ///< For the kernel that turns each pixel into RGB first.
    const float* earlier; ///< It may be `planes`.
    float* planes;
    Size stride; ///< From one plane to the next, and from one list of pixels to the next, in their elements.
    Size count;
    /// Two rows of the frame that a later block needs, and the bytes along them for each two pixels of this row. They
    /// are prefetched: a resize skips rows, which the CPU does not foresee.
    const unsigned char* ahead[2];
    Size aheadStep;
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
    using AddTaps = void (*)(const FrameTaps&);

    AddTaps addGrey, addColour, addColourAndAlpha, addYuv;
    void (*finish)(const FrameRow&, const PixelScaling&);
};

} // namespace ulna::cpu
