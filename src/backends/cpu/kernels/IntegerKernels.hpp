// CpuAcc's kernels for quantized layers. They have a table of their own, so that a level which adds only integer
// instructions can keep the float kernels of the level below.
//
// The rules of Kernels.hpp hold here too, but strides count bytes. Every level gives the same bits as CpuRef.
#pragma once

#include "backends/cpu/kernels/IntegerGemmKernels.hpp"
#include "backends/cpu/kernels/MaskKernels.hpp"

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

/// Their kernels ignore aIsScalar, alpha and beta.
using ByteRows = ElementRows<Byte>;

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

/// The epilogue of an int8 microkernel: round(float(sum + bias) * factor), and then perhaps the addition of a residual.
struct TileRequantization
{
    /// From the first column of the panels on, in whole units.
    const std::int32_t* biases;
    const float* factors;
    ByteResult result;
    const ByteArithmetic* add; ///< May be null. Its left operand is the result above.
};

/// Rows of floats that become integers, as round(x / scale) + zeroPoint, or integers that become floats, as
/// (q - zeroPoint) * scale. NaN becomes the zero point. Strides count bytes on the integers' side, and floats on the
/// other.
template <typename Out, typename In>
struct ConvertedRows
{
    Size rows;
    Size length;
    Out* output;
    Size outputStride;
    const In* input;
    Size inputStride;
    float scale;
    ByteResult result;  ///< For bytes. Wider integers have no zero point.
    short low = -32768; ///< The bounds of int16 results.
    short high = 32767;
};
using QuantizeRows = ConvertedRows<Byte, float>;
using DequantizeRows = ConvertedRows<float, Byte>;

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

/// All the integer kernels of one level.
struct IntegerKernels
{
    IntegerGemmKernels gemm;

    void (*lookUp)(const ByteRows&, const ByteTable&);
    void (*clamp)(const ByteRows&, const ByteResult&); ///< It ignores the zero point.
    void (*add)(const ByteRows&, const ByteArithmetic&);
    void (*multiply)(const ByteRows&, const ByteArithmetic&);
    void (*rescale)(const ByteRows&, const ByteArithmetic&); ///< round(a * factorA)
    /// The smaller and the larger of bytes that are quantized as the result is.
    void (*extreme[2])(const ByteRows&, const ByteArithmetic&);

    // By half the size of an integer: for bytes, int16 and plain int32.
    void (*quantize[2])(const QuantizeRows&);
    void (*dequantize[3])(const DequantizeRows&);
    /// Widens the bounds to hold all but the NaNs.
    void (*extendRange)(const float* row, Size length, float& low, float& high);

    /// Resizes the row `top` along its width, as low + weight * (high - low). It reads and writes whole vectors, from
    /// the left, so the input and the output both need ResizeSlack spare floats after them.
    void (*blendColumns)(const ResizeRow&);
    /// Stores round(x + weight * (y - x)), where y lies as x does in the input. It ignores the scale.
    void (*blendRows)(const QuantizeRows&, const float* y, float weight);

    void (*sumGrids)(const ByteGrids&); ///< Of at most MaxGridPixels each.
    void (*maxGrids)(const ByteGrids&); ///< Of at least one pixel each.
    // Of `stored ^ flip`.
    long long (*sumRow)(const Byte* row, Size length, Byte flip);
    Byte (*maxRow)(const Byte* row, Size length, Byte flip); ///< Of at least one.
    /// For the largest `stored ^ flip` of contiguous lines, of fewer than 2^31 bytes.
    void (*findPeaks)(const PeakSearch<Byte>&, Byte flip);

    MaskKernels masks;
};

constexpr Size ResizeSlack = 16;

} // namespace ulna::cpu
