// Dot-product depthwise convolution, for the levels that sum four products of bytes in one instruction (vpdpbusd,
// sdot), or two of int16 (pmaddwd). The rules of Kernels.hpp hold here too.
//
//     y[x][c] = requantize(starts[c] + sum over (i, j) of input[i][x * stride + j * dilation][c] * weight[i][j][c])
//
// The instruction wants its four bytes side by side, so the kernel first interleaves four rows of the window. A *group*
// is one channel's bytes from those four rows, and fills one 32-bit lane:
//
//     row 0   a0 a1 a2 ...
//     row 1   b0 b1 b2 ...      ->      | a0 b0 c0 d0 | a1 b1 c1 d1 | a2 b2 c2 d2 | ...
//     row 2   c0 c1 c2 ...
//     row 3   d0 d1 d2 ...
//
// For int16, a group has two rows, and the weights are int16 too: see int/PairDepthwise.hpp.
//
// The channels go in *blocks* of one vector of bytes, and the last block overlaps the one before. A block's groups fill
// four vectors, in which channel 16 b + 4 v + l is lane 4 b + l of vector v. The weights, starts and factors are packed
// in that order too.
//
// A layer whose channels would leave much of a vector empty takes several output rows, called *lines*, at once. The
// vector is then cut into one slot for each line, and a block has as many channels as a slot:
//
//     two lines   | line 0: channels c .. c + 31 | line 1: channels c .. c + 31 |
//
// Registers: 4 accumulators, 4 starts and 4 factors. A window that is 3 wide and up to 4 high also holds its 12
// vectors of weights, which fit only where there are 32 registers.
#pragma once

#include "backends/cpu/kernels/IntegerKernels.hpp"

namespace ulna::cpu
{

constexpr Size MaxDotDepthwiseRows = 12;
constexpr Size LeastSlotBytes = 8;
constexpr Size MaxDotDepthwiseLines = 8;

/// What is the same for all the pixels of a layer.
struct DotDepthwiseLayer
{
    Size height; ///< Of the window, as is the width.
    Size width;
    Size stride;
    Size dilation;
    Size channels;
    Byte flip;   ///< A stored byte xor this has the kernel's type.
    Byte offset; ///< The zero point, in that type.

    const void* weights;        ///< For each block, each tap across, and each group down.
    const std::int32_t* starts; ///< The first value of each accumulator.
    const float* factors;
    ByteResult result;
    Size outputStride;
    Size lines = 1; ///< A power of two.
};

/// Some neighbouring output pixels, and the input columns that their windows span.
struct DotDepthwiseRun : DotDepthwiseLayer
{
    Byte* interleaved; ///< Scratch, with room for the groups of one block in all the columns.
    Byte* output = nullptr;
    Size pixels = 1;
    Size columns = 1;
    Size begin = 0; ///< The columns [begin, end) are inside the image.
    Size end = 1;
    /// At the first column that is inside the image. A row outside it is one pixel of zero points, with a stride of 0.
    const Byte* rows[MaxDotDepthwiseRows] = {};
    Size pixelStrides[MaxDotDepthwiseRows] = {};
    /// From the first line's rows, and from its output, to each line's. A line may repeat another.
    Size inputOffsets[MaxDotDepthwiseLines] = {};
    Size outputOffsets[MaxDotDepthwiseLines] = {};
};

struct DotDepthwiseKernels
{
    ElementType rowType;
    Size groupRows; ///< 4 or 2.
    Size vectorBytes;
    Size leastChannels; ///< A layer may have fewer channels than a slot only if that is the smallest.
    void (*depthwise)(const DotDepthwiseRun&);
};

} // namespace ulna::cpu
