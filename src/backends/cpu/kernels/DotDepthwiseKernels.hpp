// Depthwise convolution for the levels that sum four products of bytes in one instruction. The rules of Kernels.hpp
// hold here too.
//
// A *quad* is one channel's bytes from four rows of a window. The channels go in *blocks* of one vector of bytes, the
// last of which steps back over the one before. A block's quads fill four vectors, in which channel 16 b + 4 v + l is
// lane 4 b + l of vector v. Its weights, starts and factors lie in that order too.
#pragma once

#include "backends/cpu/kernels/IntegerKernels.hpp"

namespace ulna::cpu
{

constexpr Size MaxQuadRows = 12;

/// Some neighbouring output pixels, and the input columns that their windows span.
struct DotDepthwiseRun
{
    /// At the first column that is inside the image. A row outside it is one pixel of zero points, with a stride of 0.
    const Byte* rows[MaxQuadRows];
    Size pixelStrides[MaxQuadRows];
    Size height;
    Size width;
    Size stride;
    Size dilation;
    Size columns;
    Size begin; ///< The columns [begin, end) are inside the image.
    Size end;
    Size channels;
    Byte flip;   ///< A stored byte xor this has the kernel's type.
    Byte offset; ///< Zero, in that type.

    const std::int8_t* weights; ///< For each block, each tap across, and each quad down.
    const std::int32_t* starts; ///< Of the sums.
    const float* factors;
    ByteResult result;

    Byte* quads; ///< Scratch for a block of all the columns.
    Size pixels;
    Byte* output;
    Size outputStride;
};

struct DotDepthwiseKernels
{
    ElementType rowType;
    Size blockChannels;
    Size leastChannels;
    void (*depthwise)(const DotDepthwiseRun&);
};

} // namespace ulna::cpu
