// The layouts of the GEMMs whose weights are quantized in *blocks* along the depth. The rules of Kernels.hpp hold here
// too.
//
//     weights[k][n] = (integer[k][n] - zeroPoint[k / depth][n]) * scale[k / depth][n]
//
// Packing takes the middle of the integers' range from them and from their zero points, so the usual zero point
// becomes 0 and is not stored. A panel is always nr columns wide, and one pass from its start to its end reads all that
// a product needs:
//
//     panel  | bias: nr floats | block 0 | block 1 | ...
//     block  | scales: nr terms | zero points: nr terms, or none | step 0 | step 1 | ...      padded to whole chunks
//     step   | column 0: kr weights | column 1: kr weights | ...
//
// The kr weights are in their own order, two to a byte if they have 4 bits, so packing copies them whole. A microkernel
// whose type of weights is unsigned gets each with the middle added again.
#pragma once

#include "backends/cpu/kernels/Microkernel.hpp"

namespace ulna::cpu
{

/// How the scales of a matrix, or its zero points, are stored. A *short* term is a float32 with only its sign, the low
/// five bits of its exponent and ten bits of its fraction, and stands for that float times `factor`. So it holds the
/// float16 and bfloat16 numbers that are within 2^30 of the matrix's largest.
struct TermFormat
{
    Size bytes = 0; ///< 2 for short terms, 4 for floats, and 0 if there are none.
    float factor = 1;
};

/// A dynamic microkernel takes so many steps of the depth at a time.
constexpr Size ChunkDepth = 16;

struct BlockLayout
{
    Size count = 0;       ///< Of the blocks in a column. It is 0 for weights that have none.
    Size depth = 0;       ///< Of each block but perhaps the last.
    Size paddedDepth = 0; ///< Of every block: whole chunks.
    /// A dynamic microkernel sums each block in *groups* of so many steps, as integers. It divides `paddedDepth`.
    Size groupDepth = 0;
    TermFormat scales = {};
    TermFormat zeroPoints = {};
};

/// What a WeightSource needs besides, for weights in blocks.
struct BlockSource
{
    unsigned bits; ///< Of each integer: 2, 4 or 8.
    bool isSigned;
    const float* scales;
    const float* zeroPoints;
    bool hasOneZeroPoint;
    /// So many neighbouring columns share their terms.
    Size columnsPerTerm;
    // Between the terms, in elements. Those of a matrix follow those of the one before.
    Size columnStride;
    Size blockStride;
    Size matrixStride;
    Size matrixWeights; ///< How many weights each matrix has.
};

/// Packs the layout above.
void PackBlocks(const Microkernel& kernel, const WeightSource& source, const PanelShape& shape, void* panel);

/// A row that is quantized for a dynamic microkernel has this before the int8 elements of each group:
///
///     row  | header | groupDepth elements | header | groupDepth elements | ...
///
/// For 4-bit weights the elements are in the order in which the microkernel unpacks its nibbles.
struct GroupHeader
{
    std::int32_t start; ///< What cancels the middle that unsigned weights have added: -middle * sum.
    float scale;
    float sum; ///< Of the elements, for the zero points.
    float unused;
};

/// A microkernel for DynamicBlockMatMul. Its input is rows of bytes, to which the driver points it as it does to
/// floats.
struct DynamicBlockKernel
{
    Microkernel microkernel;
    Size mostGroupDepth; ///< A power of two.
    /// Quantizes a row of `depth` floats as the layer's descriptor says.
    void (*quantizeRow)(const float* from, Size depth, const BlockLayout&, void* to);
};

/// For weights of 4 bits and of 8.
struct DynamicBlockKernels
{
    DynamicBlockKernel byBits[2];
};

} // namespace ulna::cpu
