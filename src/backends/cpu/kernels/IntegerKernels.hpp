// CpuAcc's kernels for quantized layers. They have a table of their own, so that a level which adds only integer
// instructions can keep the float kernels of the level below.
//
// The rules of Kernels.hpp hold here too, but strides count bytes. Every level gives the same bits as CpuRef.
#pragma once

#include "backends/cpu/kernels/IntegerGemmKernels.hpp"

namespace ulna::cpu
{

using Byte = unsigned char;

/// Lets int8 and uint8 share kernels: `stored ^ flip` is a uint8 that rises with the real number.
struct ByteCoding
{
    Byte flip;  ///< 0x80 for int8, and 0 for uint8.
    int offset; ///< The zero point, as a uint8.
};

/// How a rounded result n is stored: as clamp(n + offset, low, high) ^ flip.
struct ByteResult
{
    ByteCoding coding;
    Byte low = 0;
    Byte high = 255;
};

/// Evenly spaced rows, for elementwise kernels. The output may be an input.
struct ByteRows
{
    Size rows;
    Size length;
    Byte* output;
    Size outputStride;
    const Byte* a;
    Size aStride;
    const Byte* b = nullptr; ///< Unused by a function of one argument.
    Size bStride = 0;
    bool bIsScalar = false; ///< Its row is one element, repeated.
};

/// Any function from stored bytes to stored bytes.
struct ByteTable
{
    Byte entries[256];
    /// For shuffles that reach only 16 bytes: each entry xor the one 16 before it in the same half of the table.
    Byte changes[256];
};

/// With the zero points taken off a and b, a sum is round(a * factorA + b * factorB), and a product round(a * b *
/// factorA). What is rounded must be below 2^31 in magnitude.
struct ByteArithmetic
{
    ByteCoding a;
    ByteCoding b;
    float factorA;
    float factorB;
    ByteResult result;
};

/// Rows of floats that become bytes, as round(x / scale). NaN becomes the zero point.
struct QuantizeRows
{
    Size rows;
    Size length;
    Byte* output;
    Size outputStride;
    const float* input;
    Size inputStride; ///< In floats.
    float scale;
    ByteResult result;
};

/// Rows of bytes that become floats, as (q - zeroPoint) * scale.
struct DequantizeRows
{
    Size rows;
    Size length;
    float* output;
    Size outputStride; ///< In floats.
    const Byte* input;
    Size inputStride;
    float scale;
    ByteCoding coding;
};

/// Evenly spaced grids of pixels, each of which is reduced to one pixel, channel by channel. The result is
/// round(n * factor), where n is the sum or the maximum of the values less their zero point.
struct ByteGrids
{
    const Byte* input;
    Size rows;
    Size rowStride;
    Size columns;
    Size columnStride;
    Size channels;
    Byte* output;
    Size count;
    Size inputStep; ///< From one grid to the next.
    Size outputStep;
    float factor;
    ByteCoding coding = {};
    ByteResult result = {};
};
/// Sums of that many bytes are exact in float32.
constexpr Size MaxGridPixels = 1 << 16;

/// Finds where each of some evenly spaced, contiguous lines first has its largest `stored ^ flip`.
struct BytePeaks
{
    const Byte* input;
    Size length; ///< Below 2^31.
    Size lines;
    Size lineStride;
    Byte flip;
    int* indices;
};

/// All the integer kernels of one level.
struct IntegerKernels
{
    IntegerGemmKernels gemm;

    void (*lookUp)(const ByteRows&, const ByteTable&);
    void (*clamp)(const ByteRows&, const ByteResult&); ///< It ignores the zero point.
    void (*add)(const ByteRows&, const ByteArithmetic&);
    void (*multiply)(const ByteRows&, const ByteArithmetic&);
    void (*rescale)(const ByteRows&, const ByteArithmetic&); ///< round(a * factorA)

    void (*quantize)(const QuantizeRows&);
    void (*dequantize)(const DequantizeRows&);
    // The same for one row of int16, which has no offset.
    void (*quantizeShorts)(short* to, const float* from, Size length, float scale, short low, short high);
    void (*dequantizeShorts)(float* to, const short* from, Size length, float scale);
    void (*intsToFloats)(float* to, const int* from, Size length);
    /// Widens the bounds to hold all but the NaNs.
    void (*extendRange)(const float* row, Size length, float& low, float& high);

    /// Resizes the row `top` along its width, as low + weight * (high - low). It reads and writes whole vectors, from
    /// the left, so the input and the output both need ResizeSlack spare floats after them.
    void (*blendColumns)(const ResizeRow&);
    /// Stores round(x + weight * (y - x)), where y lies as x does in the input. It ignores the scale.
    void (*blendRows)(const QuantizeRows&, const float* y, float weight);

    void (*sumGrids)(const ByteGrids&);                           ///< Of at most MaxGridPixels each.
    void (*maxGrids)(const ByteGrids&);                           ///< Of at least one pixel each.
    long long (*sumRow)(const Byte* row, Size length, Byte flip); ///< Of `stored ^ flip`.
    void (*findPeaks)(const BytePeaks&);
};

constexpr Size ResizeSlack = 16;

} // namespace ulna::cpu
