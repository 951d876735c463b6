// What CpuAcc runs as one workload. A *fused op* is one kernel: a head, then perhaps a residual add, then perhaps an
// activation. The plain sums of an integer GEMM may first be scaled: converted to float, multiplied by scales, and
// perhaps added to biases. Fused ops on images may follow one another in a depth-first chain: see DepthFirst.hpp.
// Elementwise layers that no chain takes may form a group: see Groups.hpp. A gather may take in a weighted sum.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"
#include "internal/SmallVector.hpp"

#include <ulna/backends/IBackend.hpp>

namespace ulna::cpu
{

/// Indices of a subgraph's layers.
using Members = SmallVector<std::size_t, 3>;

std::vector<Substitution> Fuse(const Subgraph& subgraph, const Kernels& kernels, Size threads);

/// A layer as a workload reads it, whether or not it is fused.
///
/// Each weight-only layer appears as the float layer that it equals, so one workload serves both. Its weights are then
/// a lazy DequantizedWeights, in which WeightOnlyWeights::Find() finds the integers. A DynamicBlockMatMul
/// appears so too, and `quantizesBlocks` tells it apart.
struct FusedOp
{
    /// The fused op that starts at one of the layer's parts.
    explicit FusedOp(const Layer& layer, std::size_t begin = 0);

    /// The head, and the layers that are fused after it.
    Span<Layer> Parts() const;
    bool IsLast() const { return end >= whole.GetParts().size(); }

    /// Where the whole layer has the head's input `index`. One that another fused op makes is past the last slot.
    unsigned Slot(std::size_t index) const { return slots[index]; }
    const Port& Input(std::size_t index) const { return head.GetInputs()[index]; }
    const TensorShape& InputShape(std::size_t index) const { return Input(index).info.GetShape(); }
    const TensorShape& OutputShape() const { return head.GetOutputs()[0].info.GetShape(); }
    /// Null if the head has no such input, or it is not constant.
    ConstantPtr Constant(std::size_t index) const { return index < slots.size() ? Input(index).constant : nullptr; }

    std::vector<unsigned> unreadSlots;      ///< Those of scales and zero points, which are read as constants.
    std::shared_ptr<const Layer> floatTwin; ///< Owns `whole` if the given layer has a weight-only part.
    const Layer& whole;
    const Layer& head;
    bool quantizesBlocks; ///< Whether the head stands for a DynamicBlockMatMul.
    SmallVector<unsigned, 4> slots;
    // For scaled sums. Each of these inputs has one element, or one for each column.
    std::optional<unsigned> scaleSlot;
    std::optional<unsigned> biasSlot;
    std::optional<unsigned> residualSlot;
    std::optional<unsigned> weightSlot; ///< Of a weighted gather. `end` then leaves out its last part.
    Epilogue epilogue;
    /// An activation that is too long for a microkernel's registers. It has this kernel, which the GEMM runs on each
    /// piece of its result while that is in the cache.
    RowKernel UnaryKernels::* activation = nullptr;
    std::size_t end; ///< The part at which the next fused op starts.
};

/// A fused layer's parts, or else the layer itself.
inline Span<Layer> PartsOf(const Layer& layer)
{
    return layer.GetParts().empty() ? Span<Layer>(&layer, 1) : layer.GetParts();
}

/// A convolution, a transposed convolution or a matrix product.
bool IsGemm(const Layer& layer);
/// Whether these pick rows of a float table, multiply each by a weight, and sum a few of them for each result.
bool IsWeightedGather(const Layer& gather, const Layer& multiply, const Layer& reduce);
/// A convolution whose weights or bias come at run time. They must be dense, and each run packs them.
bool HasVaryingFilters(const Layer& layer);
/// A convolution in two dimensions with one constant filter for each channel.
bool IsDepthwise(const Layer& layer);
/// The same on plain bytes, whose data has its zero point as an input, if the depthwise kernels suit it.
bool IsPlainDepthwise(const Layer& layer);

} // namespace ulna::cpu
