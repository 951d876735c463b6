// The contract between the GEMM driver (workloads/gemm) and its microkernels, for every number format:
//
//     output[m][n] = epilogue(bias[n] + sum over k of input[m][k] * weights[k][n])
//
// A microkernel computes a *tile* of up to mr rows by nr columns, with its accumulators in registers. The weights are
// packed into *panels* of nr columns, which it reads from start to end:
//
//     panel   | header | segment 0 | segment 1 | ...       header: biases, column sums or scales, if any
//     segment | k = 0 .. kr-1 | k = kr .. 2kr-1 | ...      padded with zeros to a multiple of depthStep
//     group   | column 0: kr weights | column 1: kr weights | ...
//
// The last panel is only as many *units* wide as it needs to be, where a unit is usually one vector of accumulators.
// The rules of Kernels.hpp hold here too.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"

#include <cstdint>

namespace ulna::cpu
{

/// The driver's pointer tables hold this many rows, which is two AMX tiles.
constexpr Size MaxTileRows = 32;
/// For a microkernel that lists its steps.
constexpr Size MostListedSteps = 65535;

/// The first three index tables of kernels.
enum class ElementType
{
    Unsigned8,
    Signed8,
    Signed16,
    Signed32,
    Float32,
    Nibble, ///< Two to a byte, the first in the low bits.
    SignedNibble,
    Bfloat16,
    Float16,
};

struct BlockLayout;
struct BlockSource;
struct TileRequantization;

/// How a microkernel gets its input rows.
enum class InputPolicy
{
    /// Through a table of pointers, so a convolution reads its windows in place. The microkernel applies the epilogue.
    Indirect,
    /// Evenly spaced and converted to its type, usually in a buffer. It stores raw accumulators, in whole units, unless
    /// it is asked to requantize them.
    Packed,
};

/// One call of a microkernel: a few rows by one or more panels of the same width. Strides count elements, but those of
/// panels count bytes.
struct GemmTile
{
    // For indirect input. Each table has `rowCount` pointers, and `rows` has so many for each segment.
    const void* const* rows = nullptr;
    void* const* outputs = nullptr;
    const void* const* residuals = nullptr; ///< Added before the epilogue, if not null. They may be the outputs.
    Epilogue epilogue = NoEpilogue;

    // For packed input.
    const void* input = nullptr;
    Size inputStride = 0;
    Size segmentStride = 0;
    int zeroPoint = 0; ///< Of 8-bit input. Wider input has had it subtracted.
    void* accumulators = nullptr;
    Size accumulatorStride = 0;
    /// For a microkernel that `requantizes`. With this, the two fields above are of its results, which are bytes.
    const TileRequantization* requantization = nullptr;
    const void* residual = nullptr; ///< Of the same rows and columns, if the requantization adds one.
    Size residualStride = 0;

    Size rowCount = 0;
    /// A row's depth lies in this many pieces of equal length, such as the rows of a convolution's window.
    Size segments = 1;
    Size segmentDepth = 0;
    const void* panels = nullptr;
    Size panelStride = 0;
    const BlockLayout* blocks = nullptr; ///< For weights that are quantized in blocks: see BlockKernels.hpp.
    /// Of the weights' segments, before padding. It divides `segmentDepth` if they have any.
    Size panelSegmentDepth = 0;
    Size firstColumn = 0; ///< Where the first panel's results go in each output row.
    Size columns = 0;     ///< Only the last unit may be partial.

    /// An address to prefetch. It advances by `prefetchStep` bytes for every four steps of the depth.
    std::size_t prefetch = 0;
    Size prefetchStep = 0;
    Size prefetchGap = 0; ///< From there to a second address, for a microkernel that prefetches two streams.
    /// The weights come from memory, and this tile alone reads them. A microkernel may then prefetch its own weights
    /// in place of that address. Results are the same either way.
    bool streamsWeights = false;

    /// The tile is computed `count` more times, each time with its operands further on by these strides.
    struct Repeat
    {
        Size count = 0;
        Size rows = 0;
        Size panels = 0;
        Size outputs = 0;
        Size residuals = 0;
    } repeat = {};

    /// For a tile that covers only part of its panels' depth: how many steps come before and after its own.
    Size stepsBefore = 0;
    Size stepsAfter = 0;
    /// A float microkernel then starts from what its outputs hold, in whole panels, and not from the bias.
    bool accumulates = false;
};

using TileFunction = void (*)(const GemmTile&);

/// A matrix of weights to pack. Strides count elements.
struct WeightSource
{
    const void* weights = nullptr;
    Size offset = 0; ///< Of the first weight.
    Size columnStride = 0;
    Size depthStride = 1;
    unsigned char flip = 0;  ///< A stored byte xor this is an int8.
    bool hasNibbles = false; ///< The weights are stored two to a byte.
    int zeroPoint = 0;       ///< Of weight-only quantized weights, as int8.
    // One for each column, if the panels' header has them. The bias may be null.
    const float* bias = nullptr;
    const float* scales = nullptr;
    const BlockSource* blocks =
        nullptr; ///< For weights in blocks, in place of the flip, the zero point and the scales.
};

/// The part of a WeightSource that makes one panel.
struct PanelShape
{
    Size firstColumn;
    Size columns;
    Size width; ///< The columns, rounded up to whole units.
    Size segments;
    Size segmentDepth;
    Size paddedDepth; ///< Of a segment.
    const BlockLayout* blocks = nullptr;
};

/// Where one vector of columns lies in a float panel: at its bias, with a stride from each step to the next.
struct PanelColumns
{
    float* first;
    Size stride;
};

/// Rows for Microkernel::packInput.
struct PackedInput
{
    void* rows;
    Size count;
    Size rowStride;
    Size depth;
    int zeroPoint;
    int weightZeroPoint; ///< Of all the columns, for a microkernel that `centres`.
};

struct Microkernel;
/// Packs integer or float16 weights, or float32 ones with kr above 1, in the layout above. It fills a header with each
/// column's sum as int32, or with its bias.
void PackInterleaved(const Microkernel& kernel, const WeightSource& source, const PanelShape& shape, void* panel);
/// Packs the layout of kernels/f32/WeightOnlyGemm.hpp.
void PackWeightOnly(const Microkernel& kernel, const WeightSource& source, const PanelShape& shape, void* panel);

/// All that the driver knows of a microkernel.
struct Microkernel
{
    ElementType input = ElementType::Float32;
    ElementType weights = input;
    ElementType accumulator =
        input == ElementType::Float32 || input == ElementType::Float16 ? input : ElementType::Signed32;
    InputPolicy policy = accumulator == input ? InputPolicy::Indirect : InputPolicy::Packed;

    Size mr;
    Size nr;
    Size kr = 1;
    Size unit;                ///< In columns. It divides nr. For packed input, it and the next are powers of two.
    Size depthStep = kr;      ///< A multiple of kr. Packed input must be readable to the next multiple of it.
    Size rowStep = 1;         ///< Tiles start at multiples of this many rows. It is 1 or 2.
    Size headerBytes = 0;     ///< For each column.
    bool listsSteps = false;  ///< A panel ends with a uint16 for each depthStep, and one more. It has one segment.
    bool requantizes = false; ///< Whether it takes GemmTile::requantization.
    bool centres = false;     ///< Whether it is the one of int/CentredGemm.hpp, which takes weights' zero points.
    Size macsPerCycle;        ///< Roughly, for dividing the work among threads. `make bench-kernels` measures it.
    Size prefetchStreams = 1; ///< 1 or 2.
    Size prefetchLines = 1;   ///< The most cache lines by which each stream can advance in four steps of the depth.

    /// If not null, rearranges packed rows in place. It may touch whole tiles of rows, and whole multiples of 16 bytes
    /// in each. Such a microkernel gets one segment.
    void (*packInput)(const PackedInput&) = nullptr;
    Size rowGrowth = 1; ///< packInput needs so many times the room of a row and its slack.
    void (*packWeights)(const Microkernel&, const WeightSource&, const PanelShape&, void* panel) = PackInterleaved;
    /// For weight-only quantized weights: dequantizes one panel into float panels, with a target for each vector.
    void (*dequantize)(const void* panel, Size depth, const BlockLayout&, const PanelColumns* targets) = nullptr;

    /// The function for a tile of r rows and u units is at (u - 1) * mr + r - 1. See TilesOf.
    const TileFunction* tiles = nullptr;
    /// If not null, these serve a depth of more than `longSum`.
    const TileFunction* longTiles = nullptr;
    Size longSum = LongSum;

    /// If not null, a thread calls these before and after a run of tiles, as for AMX's tile configuration.
    void (*enter)() = nullptr;
    void (*leave)() = nullptr;
};

template <Size Count>
struct TileTable
{
    TileFunction functions[Count];
};

template <typename Family, Size Rows, Size Units, Size Left = Rows * Units>
consteval TileTable<Rows * Units> ListTiles()
{
    if constexpr (Left == 0)
        return {};
    else
    {
        TileTable<Rows * Units> table = ListTiles<Family, Rows, Units, Left - 1>();
        table.functions[Left - 1] = Family::template Tile<(Left - 1) % Rows + 1, (Left - 1) / Rows + 1>;
        return table;
    }
}

/// `Family::Tile<r, u>` for every tile of up to so many rows and units.
template <typename Family, Size Rows, Size Units>
constexpr TileTable<Rows * Units> TilesOf = ListTiles<Family, Rows, Units>();

} // namespace ulna::cpu
