// The kernels of quantized convolutions and matrix products. The rules of Kernels.hpp hold here too.
//
// A block of input rows is packed in the microkernel's type and multiplied by int8 panels. The int32 accumulators stay
// in the cache, and are requantized from there. No step saturates.
#pragma once

#include "backends/cpu/kernels/Microkernel.hpp"

namespace ulna::cpu
{

struct ByteResult;
struct DotDepthwiseKernels;
struct DynamicBlockKernels;

/// Packing writes whole vectors, so a widened row needs this many spare elements after its end.
constexpr Size WidenedSlack = 16;
/// The same for a row that stays bytes.
constexpr Size CopiedSlack = 32;
/// The most that the magnitudes of a dynamically quantized row may add up to. With weights up to 2^7, an int32
/// accumulator allows 2^24, of which a quarter is kept for rounding.
constexpr Size MaxRowMagnitude = Size{3} << 22;
/// A sum of uint8 times weights fits in int16 if the positive weights add up to no more than this, and the negative
/// ones to no less than its negative.
constexpr int MostWeightInInt16 = 32767 / 255;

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

/// Computes each packed row's sum, modulo 2^32. Rows must be readable through their slack.
struct RowTotals
{
    Size rows;
    const void* input;
    Size inputStride; ///< In elements.
    Size depth;
    int offset; ///< To take from each element.
    std::int32_t* totals;
};

/// Subtracts from each accumulator its column's weight zero point times the sum of its input row.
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

/// Dequantizes a row of accumulators: output = epilogue(sum * scale of the column * scale of the row + bias +
/// residual). The sums must be readable through WidenedSlack.
struct AccumulatorRow
{
    Size columns;
    const std::int32_t* sums;
    float rowScale;
    const float* scales;
    const float* biases; ///< May be null, as may the next.
    const float* residual;
    float* output;
};

/// The results of some neighbouring tiles. Each tile and each pixel has `width` sums, in whole units.
struct IntegerWinogradResult
{
    const std::int32_t* sums;
    Size pointStride;
    Size tiles;
    Size width;
    const std::int32_t* offsets; ///< Added to each pixel.
    std::int32_t* pixels;
    Size rowStride;
};

/// The transforms of F(m x m, 3 x 3) in whole numbers, for one m. Strides count elements.
struct IntegerWinogradTransforms
{
    /// By ElementType. It needs WidenedSlack channels or more. It subtracts the middle of the type from the pixels,
    /// and from the padding, which is the zero point.
    void (*input[2])(const void* image, const Patch&, Size channels, int zeroPoint, std::int16_t* points,
                     Size pointStride);
    void (*output)(const IntegerWinogradResult&);
};

struct IntegerWinogradKernels
{
    const Microkernel* microkernel;          ///< For int16 weights. Null if the level has no integer Winograd.
    IntegerWinogradTransforms transforms[2]; ///< For m = 2 and 4.
};

struct IntegerGemmKernels
{
    const Microkernel* int16; ///< Takes its input as int16, and so serves for any data.
    // These two are null unless the level multiplies bytes without saturating.
    const Microkernel* int8;
    const DotDepthwiseKernels* dotDepthwise;
    const DynamicBlockKernels* dynamicBlocks;
    const Microkernel* smallWeights;          ///< May be null. It is quicker than `int16` if most weights are small.
    const Microkernel* centred;               ///< The same, if most of the data is near its zero point.
    const DotDepthwiseKernels* pairDepthwise; ///< May be null. Its weights are int16, and may have had a zero point.

    // By ElementType.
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
    /// Quantizes a row to int16, as finely as its dot product with any int8 weights still fits in 32 bits, and returns
    /// the scale. It returns NaN if no single scale suits the row: an element is not finite, or fewer than one in 16 of
    /// the nonzero elements exceed 1/512 of the largest. It may write into the row's slack.
    float (*quantizeRow)(const float* from, Size length, std::int16_t* to);
    void (*dequantizeRow)(const AccumulatorRow&, const Epilogue&);
    IntegerWinogradKernels winograd;
};

} // namespace ulna::cpu
