// The kernels of quantized convolutions and matrix products. The rules of Kernels.hpp hold here too.
//
// A block of rows is gathered in the type that the core takes, multiplied by int8 panels into int32 sums that stay in
// the cache, and requantized from there. No step saturates.
#pragma once

#include "backends/cpu/kernels/IntegerMicrokernel.hpp"

namespace ulna::cpu
{

struct ByteResult;
struct DotDepthwiseKernels;

/// The most that a widened row's memory must reach past its end, in elements.
constexpr Size WidenedSlack = 16;
/// The same for a row that stays bytes.
constexpr Size CopiedSlack = 32;
/// Bounds the magnitudes of a scaled row, added up. Weights reach 2^7, which leaves 2^24, less a quarter for rounding.
constexpr Size MostScaledSteps = Size{3} << 22;

/// Evenly spaced rows to widen. Strides count elements. The kernel may read past a row's end, though not past
/// `limit`, and may write anything into a row's slack.
template <typename Wide>
struct Widening
{
    Size rows;
    Size length;
    const void* input;
    Size inputStride;
    const void* limit;
    int offset;
    Wide* output;
    Size outputStride;
};

/// Gives each gathered row's total, modulo 2^32. Rows must be readable through their slack.
struct RowTotals
{
    Size rows;
    const void* input;
    Size inputStride; ///< In elements.
    Size depth;
    int offset; ///< To take from each element.
    std::int32_t* totals;
};

/// Takes from each sum its column's weight offset times the total of its row.
struct OffsetCorrection
{
    Size rows;
    const std::int32_t* totals;
    const std::int32_t* offsets; ///< Whole units of columns, as are the sums.
    Size columns;
    std::int32_t* sums;
    Size sumStride;
};

/// Stores round(float(sum + bias) * factor). The sums are int32, or floats that hold whole numbers. They, the biases
/// and the factors must be readable for at least a unit of columns.
struct Requantization
{
    Size rows;
    Size columns;
    const void* sums;
    Size sumStride;
    const std::int32_t* biases;
    const float* factors;
    unsigned char* output;
    Size outputStride; ///< In elements.
};

/// The part of a depthwise window that lies in an image of int16, summed for each channel. Strides count elements.
struct ShortWindow
{
    const std::int16_t* input;
    Size rows;
    Size rowStride;
    Size columns;
    Size columnStride;
    Size channels;
    const std::int32_t* weights; ///< A tap's are together, and follow those of the tap on its left.
    Size weightRowStride;
    std::int32_t* sums;
};

/// Stores sum * step * scale + bias + residual as floats, through the epilogue. The sums, scales and biases must be
/// readable through WidenedSlack.
struct ScaledRow
{
    Size columns;
    const std::int32_t* sums;
    float step;
    const float* scales;
    const float* biases;
    const float* residual; ///< May be null.
    float* output;
};

/// F(2 x 2, 3 x 3) in whole numbers. Strides count elements.
struct IntegerWinogradKernels
{
    const IntegerMicrokernel* core; ///< Its panels hold int16. Null if the level has none of these.
    /// By Stored. It needs WidenedSlack channels or more.
    void (*input[2])(const void* image, const Patch&, Size channels, int offset, std::int16_t* points,
                     Size pointStride);
    /// Makes two rows of pixels from neighbouring tiles. Each tile and each pixel has `width` sums, in whole units.
    void (*output)(const std::int32_t* sums, Size pointStride, Size tiles, Size width, std::int32_t* pixels,
                   Size rowSize);
};

struct IntegerGemmKernels
{
    const IntegerMicrokernel* wordCore; ///< On int16, which serves for any data.
    const IntegerMicrokernel* byteCore; ///< Null unless the level multiplies bytes without saturating.
    const DotDepthwiseKernels* quads;   ///< Likewise.

    // By Stored.
    void (*widen[3])(const Widening<std::int16_t>&);
    void (*widenToFloats[2])(const Widening<float>&);
    void (*total[3])(const RowTotals&);
    /// Widens nothing, but xors each byte with the offset.
    void (*copy)(const Widening<std::uint8_t>&);
    void (*correct)(const OffsetCorrection&);
    void (*requantize)(const Requantization&, const ByteResult&);
    void (*requantizeFloats)(const Requantization&, const ByteResult&);
    void (*requantizeToShorts)(const Requantization&, int offset);
    void (*sumWindow)(const ShortWindow&);
    /// Rounds a row to int16 as finely as its sum with any int8 weights still fits in 32 bits, and gives the size of
    /// a step. That is NaN if no one step suits the row: an element is not finite, or under a sixteenth of those
    /// other than 0 are above 1/512 of the largest. It may write into the row's slack.
    float (*scaleRow)(const float* from, Size length, std::int16_t* to);
    void (*unscaleRow)(const ScaledRow&, const Epilogue&);
    IntegerWinogradKernels winograd;
};

} // namespace ulna::cpu
