// The kernels of quantized convolutions and matrix products. The rules of Kernels.hpp hold here too.
//
// A block of rows is widened to int16 with the offset taken off, multiplied by int8 panels into int32 sums that stay
// in the cache, and requantized from there. No step saturates.
#pragma once

#include "backends/cpu/Kernels.hpp"

#include <cstdint>

namespace ulna::cpu
{

struct ByteResult;

/// The most that a widened row's memory must reach past its end, in elements.
constexpr Size WidenedSlack = 16;
constexpr Size MaxIntegerTileRows = 6;

enum class Stored
{
    Unsigned8,
    Signed8,
    Signed16,
};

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

/// A few widened rows by some panels. A panel has, for each `depthGroup` steps of the depth, each column's weights.
struct IntegerTile
{
    const std::int16_t* rows;
    Size rowStride;
    Size depth; ///< A multiple of `depthStep`.
    const std::int8_t* panels;
    Size panelCount;
    Size panelStride;
    std::int32_t* sums;
    Size sumStride;
};

/// Takes from each sum its column's weight offset times the total of its row.
struct OffsetCorrection
{
    Size rows;
    const std::int16_t* widened;
    Size rowStride;
    Size depth;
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
    Size outputStride;
};

struct ProductKernels
{
    Size unit; ///< A panel has one or two units of columns.
    Size depthGroup;
    Size depthStep;
    Size tileRows;

    // By Stored.
    void (*widen[3])(const Widening<std::int16_t>&);
    void (*widenToFloats[2])(const Widening<float>&);
    /// By the panel's units less one, then the tile's rows less one.
    void (*multiply[2][MaxIntegerTileRows])(const IntegerTile&);
    void (*correct)(const OffsetCorrection&);
    void (*requantize)(const Requantization&, const ByteResult&);
    void (*requantizeFloats)(const Requantization&, const ByteResult&);
};

} // namespace ulna::cpu
