// The interface of CpuAcc's float kernels. Kernels know pointers, strides and sizes, and nothing of graphs or threads.
//
// They are compiled once for each instruction-set level, so this header must have no code that the linker could
// share between levels: no inline functions and no standard templates. Strides count floats, channels are
// contiguous, and no kernel touches a byte outside the elements that it is given.
#pragma once

#include "backends/cpu/kernels/Functions.hpp"

#include <cstddef>

namespace ulna::cpu
{

using Size = std::ptrdiff_t;

struct Microkernel;
struct SparseKernels;
struct Float16Kernels;

constexpr Size MaxTileVectors = 4;
constexpr Size MaxGemvColumns = 3;
constexpr Size MaxLanes = 16;

/// The error of a float32 sum grows with its length. A dot product of more than `LongSum` terms is therefore summed in
/// blocks of `SumBlock`, whose totals are added in double.
constexpr Size LongSum = 4096;
constexpr Size SumBlock = 512;
/// The same for float16, whose blocks are added in float32.
constexpr Size LongFloat16Sum = 256;
constexpr Size Float16SumBlock = 128;

/// The bits of an IEEE binary16 number.
struct Float16
{
    unsigned short bits;
};

/// An average of up to so many taps is summed in float32, and a larger one in double.
constexpr Size FewTaps = 16;

/// What a kernel does to each result before it stores it.
struct Epilogue
{
    float low;
    float high;
    bool hardSwish; ///< Then there is no clamp: the bounds are infinite.
};
constexpr Epilogue NoEpilogue = {-__builtin_inff(), __builtin_inff(), false};

/// A square of an image, with the rows [top, bottom) and the columns [left, right) inside.
struct Patch
{
    Size corner; ///< The offset that its first pixel would have.
    Size rowStride;
    Size pixelStride;
    Size top;
    Size bottom;
    Size left;
    Size right;
};

/// The end of one tile of Winograd's convolution.
struct WinogradResult
{
    const float* sums; ///< Whole vectors of channels, for each point.
    Size pointStride;
    const float* bias; ///< Whole vectors.
    Size channels;
    float* output;
    Patch outputPatch; ///< Its top and left are 0.
    const float* residual;
    Patch residualPatch;
    Epilogue epilogue;
};

/// Tiles of Winograd's convolution, to screen for outliers. The *energy* of a pixel is the sum over its channels of
/// importance * value^2, and that of a tile is the mean energy that its pixels would need to have, to give points of
/// their size.
struct TileBlock
{
    const float* image;
    const Patch* patches;
    Size count;
    const float* points; ///< As the input transform has written them.
    Size tileStride;
    Size pointStride;
    Size channels;
};

/// How many times a tile's energy may exceed that of one of its windows. The usual error of about 1e-6 of a result
/// grows with the square root of this.
constexpr float MostEnergyRatio = 1024;

/// Winograd's F(m x m, 3 x 3) takes a filter and a patch of the input to (m + 2)^2 *points*, where they are multiplied.
/// Each writes or reads whole vectors at a point.
struct WinogradKernels
{
    void (*filter)(const float* taps, Size tapStride, Size count, float* points, Size pointStride);
    void (*input)(const float* image, const Patch&, Size channels, float* points, Size pointStride);
    void (*output)(const WinogradResult&);
    /// Writes 0 for a tile whose energy is surely within MostEnergyRatio of each of its windows', and otherwise that
    /// energy, which is not finite if any pixel of the patch is not. Returns whether all are 0. `importance` has whole
    /// vectors, with zeros past the last channel.
    bool (*screen)(const TileBlock&, const float* importance, float* energies);
};

/// How many runs of 1, 2 and 3 taps a filter is cut into. The points of the longer runs come first.
struct LineRuns
{
    Size ofTaps[3];
};

/// Winograd's F(4, r) along one axis takes a run of r taps, and r + 3 pixels, to as many points. Patches have one row.
struct LineWinogradKernels
{
    // By the taps, less one.
    void (*filter[3])(const float* taps, Size tapStride, Size count, float* points, Size pointStride);
    void (*input[3])(const float* image, const Patch&, Size channels, float* points, Size pointStride);
    void (*output)(const WinogradResult&, const LineRuns&);
    /// Of evenly spaced pixels: see TileBlock. It writes infinity for one that is not finite.
    void (*energies)(const float* pixels, Size count, Size stride, const float* importance, Size channels,
                     float* energies);
};

/// One output row of a window that slides over an image. Only the window's rows that lie inside are described.
template <typename T>
struct WindowRowOf
{
    const T* input; ///< Column 0 of the first of those rows.
    Size rows;
    Size rowStride;
    Size pixelStride;
    Size inputWidth;
    Size width; ///< Of the window.
    Size stride;
    Size dilation;
    Size padLeft;
    T* output;
    Size outputStride;
    Size outputWidth;
    Size channels;
    /// In a line buffer, the window's rows from `wrapRow` on lie `wrapOffset` earlier.
    Size wrapRow;
    Size wrapOffset;
};
using WindowRow = WindowRowOf<float>;

/// The packed weights of a depthwise convolution. float/Depthwise.hpp draws their layout.
template <typename T>
struct DepthwiseWeightsOf
{
    const T* blocks;
    Size blockStride;
    Size firstTap; ///< Of the window's first row inside the image.
    Epilogue epilogue;
};
using DepthwiseWeights = DepthwiseWeightsOf<float>;

enum class Reduction
{
    Sum,
    Max,
    Min,
};

/// Reduces a grid of pixels to one, channel by channel.
template <typename T>
struct PixelGridOf
{
    const T* input;
    Size rows;
    Size rowStride;
    Size columns;
    Size columnStride;
    T* output;
    Size channels;
    bool resume; ///< Whether to continue the reduction of the call before.
    /// Where a sum is kept from call to call, for whole vectors of channels. Null if one call has all its terms.
    double* carried;
    double divisor; ///< Of a sum.
    /// For a pooling window in a line buffer: the rows from `wrapRow` on lie `wrapOffset` earlier.
    Size wrapRow = 0;
    Size wrapOffset = 0;
};
using PixelGrid = PixelGridOf<float>;

/// Finds where each of some evenly spaced lines has its first extreme, or its first NaN.
template <typename T>
struct PeakSearch
{
    const T* input;
    Size length; ///< From 1. For floats it is at most 2^24, since their indices are counted in floats.
    Size step;
    Size lines;
    Size lineStride;
    int* indices;
};

/// The running sums of some lines that lie side by side, each of which is kept in double.
struct RunningSums
{
    float* output;
    Size outputStep; ///< From one term of a line to its next. Both steps may be negative.
    const float* input;
    Size inputStep;
    Size length;
    Size lines;     ///< At most MaxRunningSums.
    bool exclusive; ///< Whether a sum leaves out its own term.
};
constexpr Size MaxRunningSums = 1024;

/// An output pixel of a resize lies `weight` of the way between two input pixels, given as offsets.
struct ResizeTap
{
    Size low;
    Size high;
    float weight;
};

struct ResizeRow
{
    const float* top;
    const float* bottom;
    float weight; ///< Of the bottom.
    const ResizeTap* taps;
    float* output;
    Size outputStride;
    Size outputWidth;
    Size channels;
};

/// For each of some points, the weighted sum of a few rows of a table. A term's pick and its weight have the same
/// index.
struct WeightedPicks
{
    const float* table;
    const Size* picks; ///< Offsets in the table. A negative one stands for a row of zeros.
    const float* weights;
    const Size* terms; ///< The indices of the first point's terms.
    Size termCount;
    Size points;
    Size pointStep; ///< From one point's indices to the next one's.
    float* output;
    Size outputStride;
    Size channels;
};

/// Runs of `width` bytes at the points of a grid, whose axes are listed innermost first. Here strides count bytes.
struct CopyBlock
{
    unsigned char* to;
    const unsigned char* from;
    Size width;
    Size size[3];
    Size toStride[3];
    Size fromStride[3];
};

/// Evenly spaced rows, for elementwise kernels. The output may be an input.
template <typename T>
struct ElementRows
{
    Size rows;
    Size length;
    T* output;
    Size outputStride;
    const T* a;
    Size aStride;
    const T* b = nullptr; ///< Unused by a function of one argument.
    Size bStride = 0;
    bool aIsScalar = false; ///< Its row is one element, repeated.
    bool bIsScalar = false;
    float alpha = 0; ///< As in UnaryDescriptor. A binary kernel clamps its result to [alpha, beta].
    float beta = 0;
};
using RowBlock = ElementRows<float>;

/// One step of an LSTM or of a late-reset GRU with sigmoid and tanh, for some rows of the batch.
struct GateRows
{
    Size rows;
    Size cells;
    const float* inputProjection;
    Size inputProjectionStride;
    const float* products; ///< Of the state and the weights. The rows have no gaps between them.
    const float* bias;     ///< What a GRU adds to its candidate's products.
    float* memory;         ///< An LSTM's cell or a GRU's state, which is updated.
    Size memoryStride;
    float* output;
    Size outputStride;
    float low; ///< The bounds of an LSTM's cell.
    float high;
};

/// The rest of what a normalization needs, beside a RowBlock whose alpha is epsilon.
struct NormalizationTerms
{
    const float* gain; ///< Either may be null.
    const float* bias;
    bool centred;
    bool isStrict; ///< Then every row is computed in double.
};

using GateKernel = void (*)(const GateRows&);
template <typename T>
using DepthwiseKernelOf = void (*)(const WindowRowOf<T>&, const DepthwiseWeightsOf<T>&);
using DepthwiseKernel = DepthwiseKernelOf<float>;
using RowKernel = void (*)(const RowBlock&);

#define ULNA_MEMBER(Function, member, ...) RowKernel member;
struct UnaryKernels
{
    ULNA_UNARY_KERNELS(ULNA_MEMBER)
    /// It computes in double, so that a ratio of logarithms is a whole number wherever it is one on CpuRef.
    RowKernel strictLog;
};

struct BinaryKernels
{
    ULNA_BINARY_KERNELS(ULNA_MEMBER)
};
#undef ULNA_MEMBER

/// Filters over *planes*, with vectors along a plane:
///
///     output[n][x] = epilogue(bias[n] + sum over k of weights[k][n] * input[offsets[k] + x])
///
/// The terms are added in that order, as a GEMM adds them. A pool has one filter, with neither weights nor a bias.
struct PlaneRun
{
    const float* input;
    const Size* offsets;
    Size depth;
    const float* weights;
    const float* bias; ///< May be null.
    Size filters;
    float* output;
    Size outputStride; ///< From one filter's plane to the next.
    Size pixels;       ///< At least a vector.
    Epilogue epilogue;
    /// A plane that a single filter's sums start from, in place of a bias. It is not the output.
    const float* earlierSums = nullptr;
    const float* divisors = nullptr; ///< A plane that a pool's sums are divided by.
};

/// Some output rows of a pool over one channel whose pixels are contiguous, at a stride of 1 or 2 along them. The
/// windows of all the rows have equally many rows inside the image.
struct PlaneWindows
{
    WindowRow first;
    Size outputRows;
    // From one output row to the next.
    Size inputStep;
    Size outputStep;
    /// The windows [begin, end) of a row lie within the image's width. They fill a vector at least.
    Size begin;
    Size end;
};

/// The discrete Fourier transforms of as many lines as a vector has lanes. Each buffer has length + 1 elements, of
/// which each is a vector of real parts and then one of imaginary parts.
struct FourierRun
{
    float* signal;
    float* spare;
    Size length;
    /// exp(-2 pi i k / n) for each k below n, as pairs. With `isReal` n is twice the length, and otherwise the length.
    const float* roots;
    /// The signal's parts are the even and the odd samples of a real one. The result is its first length + 1
    /// frequencies.
    bool isReal;
};

struct AttentionKernels;
struct FrameKernels;

/// All the kernels of one level.
struct Kernels
{
    using Element = float;

    Size lanes;
    /// May be null. A level with half the lanes and the same rounding, for channels that fill only half a vector.
    const Kernels* narrower;
    // These measure peak rates. `sink` is one vector. The first returns the number of multiply-adds that it did.
    Size (*probeArithmetic)(Size rounds, float* sink);
    void (*probeReading)(const float* from, Size count, float* sink);

    /// By the vectors in a panel, less one. Null where the registers would hold too few rows.
    const Microkernel* gemm[MaxTileVectors];
    const SparseKernels* sparseGemm;         ///< May be null.
    const Microkernel* gemv[MaxGemvColumns]; ///< By the columns, less one.
    /// For weight-only quantized weights: symmetric int4, symmetric int8, and 8 bits with a zero point.
    const Microkernel *int4Gemm, *int8Gemm, *asymmetricInt8Gemm;
    const Microkernel* bfloat16Gemm; ///< For float32 weights whose low 16 bits are all 0.
    const Microkernel* float16Gemm;  ///< For float32 input and float16 weights. It may be null.
    /// For weights that are quantized in blocks: of 4 bits and of 8, each without zero points and with them.
    const Microkernel* blockGemm[2][2];
    bool multipliesByLane; ///< Then one load of an input row serves as many steps of the depth as there are lanes.
    WinogradKernels winograd[2]; ///< For m = 2 and 4.
    LineWinogradKernels lineWinograd;
    float (*pixelEnergy)(const float* pixel, const float* importance, Size channels); ///< See TileBlock.

    DepthwiseKernel depthwise;
    /// Indexed by width (3, 5, 7) and then stride (1, 2). Width 7 has only stride 1. They need a full vector of
    /// channels, no dilation, and padding of at most half the width.
    DepthwiseKernel depthwiseSliding[3][2];
    void (*maxPool)(const WindowRow&);
    void (*averagePool)(const WindowRow&);
    void (*convolvePlanes)(const PlaneRun&);
    void (*maxOfPlanes)(const PlaneRun&);
    void (*sumOfPlanes)(const PlaneRun&);
    void (*maxPoolOfPlane)(const PlaneWindows&);
    void (*averagePoolOfPlane)(const PlaneWindows&);
    void (*resizeNearest)(const ResizeRow&);
    void (*resizeLinear)(const ResizeRow&);
    void (*copy)(const CopyBlock&);

    float* (*fourier)(const FourierRun&); ///< Returns the buffer that has the result.

    GateKernel lstmGates;
    GateKernel gruGates;

    // By Reduction. Sums are kept in double.
    void (*reducePixels[3])(const PixelGrid&);
    double (*reduceRow[3])(const float* row, Size length, double start);
    RowKernel reduceRows[3]; ///< Reduces each row to one element.
    RowKernel averageRows;
    void (*runningSums)(const RunningSums&);
    void (*argMax)(const PeakSearch<float>&);
    void (*argMin)(const PeakSearch<float>&);

    UnaryKernels unary;
    BinaryKernels binary;
    RowKernel softmax; ///< Of alpha times each row.
    RowKernel logSoftmax;
    void (*sumPicks)(const WeightedPicks&);
    void (*normalize)(const RowBlock&, const NormalizationTerms&);
    const AttentionKernels* attention;
    const FrameKernels* frames;

    // Only the copy of this table that serves a precision of float16 has one of these two. See KernelsForFloat16().
    const Float16Kernels* float16 = nullptr;
    bool roundsWeights = false; ///< Large weights are rounded to float16, for `float16Gemm`.
};

} // namespace ulna::cpu
