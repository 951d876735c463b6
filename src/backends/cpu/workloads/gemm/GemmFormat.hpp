// The number formats of a GEMM, and the epilogue that goes with each.
#pragma once

#include "backends/cpu/workloads/gemm/Requantizer.hpp"
#include "backends/cpu/workloads/gemm/weights/BlockWeights.hpp"
#include "backends/cpu/workloads/gemm/weights/ShortWeights.hpp"
#include "backends/cpu/workloads/gemm/weights/WeightOnlyWeights.hpp"

namespace ulna::cpu
{

/// The addresses for one run.
struct GemmOperands
{
    const void* input;
    void* output;
    const void* residual; ///< May be null.
    std::byte* scratch;
    const void* packed = nullptr; ///< The panels of the first group. Those of the others follow.
    Size scratchEach = 0;         ///< For each thread.
    // For integer input: the end of its memory, and its zero point.
    const void* inputEnd = nullptr;
    int zeroPoint = 0;
    // For dynamically quantized input, and for scaled sums: one of each for every column. The biases may be null.
    const float* scales = nullptr;
    const float* biases = nullptr;
};

/// Some rows of one group, evenly spaced and in the microkernel's type.
struct PackedRows
{
    const void* data;
    Size first; ///< Among the rows of the group.
    Size count;
    Size stride; ///< In elements, as is the next.
    Size segmentStride = 0;
    int zeroPoint = 0;
    /// For dynamically quantized rows alone: the scale of each. A row whose scale is NaN is not stored.
    const float* scales = nullptr;
    /// For such a row that is multiplied in several parts: the totals so far, by column. Only the last part is stored.
    float* totals = nullptr;
    bool isLastPart = true;
};

ElementType ElementTypeOf(DataType type);

/// What all the GEMMs of one layer share.
struct GemmFormat
{
    enum class Kind
    {
        Float,         ///< One float type throughout. Quantized weights are dequantized when they are packed.
        WeightOnly,    ///< Float32 input. Narrow weights stay so, if they are large enough to gain by it.
        Dynamic,       ///< Float32 input that is quantized row by row, int8 weights, and float32 output.
        DynamicBlocks, ///< Float32 input that is quantized block by block, as its weights are, and float32 output.
        Integer,       ///< Integer input and weights, with exact sums.
    };

    /// Below this many weights, quantizing the rows costs what the integer microkernel saves.
    static constexpr std::uint64_t LeastDynamicWeights = 4096;

    GemmFormat(const CpuWorkload& owner, const FusedOp& op, Kind wanted);

    /// For a resize of weights that are not constant. Their columns are then all quantized alike.
    void ExtendColumns(std::size_t columns);

    /// The epilogue for packed input. The accumulators are those of `rows`, from its row `row` on.
    void Store(const GemmOperands& operands, const PackedRows& rows, Size row, std::int32_t* accumulators, Size stride,
               const Requantizer::Target& target) const;

    const IntegerGemmKernels& integers;
    std::optional<WeightOnlyWeights> quantizedWeights; ///< For Dynamic, and for WeightOnly unless it has the next.
    std::optional<BlockWeights> blockWeights;          ///< For DynamicBlocks, and for WeightOnly.
    std::optional<ShortWeights> shortWeights;          ///< For WeightOnly without either.
    Kind kind;
    ElementType input;
    Size outputBytes; ///< Of an element.
    Epilogue epilogue;
    RowKernel activation; ///< See FusedOp. It may be null.
    /// The groups of a convolution each have their own output channels, but the matrices of a batch share theirs.
    bool groupsShareColumns;

    // For Integer.
    std::optional<Requantizer> requantizer;
    bool scalesSums;                          ///< Whether the sums become floats, in place of being requantized.
    Byte weightFlip;                          ///< A stored weight xor this is an int8.
    std::shared_ptr<const void> smallWeights; ///< May be null: see SmallWeights.hpp.
    /// For each column, of the weights as int8. It is empty if they are all 0.
    std::vector<std::int32_t> weightZeroPoints;
    bool hasOneWeightZeroPoint = true;
};

} // namespace ulna::cpu
