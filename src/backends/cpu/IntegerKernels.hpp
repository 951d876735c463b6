// CpuAcc's kernels for quantized layers. They have a table of their own, so that a level which adds only integer
// instructions can keep the float kernels of the level below.
//
// The rules of Kernels.hpp hold here too, but strides count bytes. Every level gives the same bits as CpuRef.
#pragma once

#include "backends/cpu/ProductKernels.hpp"

namespace ulna::cpu
{

using Byte = unsigned char;

/// Lets int8 and uint8 share kernels: `stored ^ flip` is a uint8 that rises with the real number.
struct ByteCoding
{
    Byte flip;  ///< 0x80 for int8, and 0 for uint8.
    int offset; ///< The uint8 that stands for zero.
};

/// How a whole number of steps is stored: as clamp(steps + offset, low, high) ^ flip.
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

/// With a and b in steps, a sum is round(a * factorA + b * factorB), and a product round(a * b * factorA).
/// What is rounded must be below 2^31 in magnitude.
struct ByteArithmetic
{
    ByteCoding a;
    ByteCoding b;
    float factorA;
    float factorB;
    ByteResult result;
};

/// All the integer kernels of one level.
struct IntegerKernels
{
    ProductKernels products;

    void (*lookUp)(const ByteRows&, const ByteTable&);
    void (*add)(const ByteRows&, const ByteArithmetic&);
    void (*multiply)(const ByteRows&, const ByteArithmetic&);
};

} // namespace ulna::cpu
