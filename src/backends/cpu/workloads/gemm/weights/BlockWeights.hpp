#pragma once

#include "backends/cpu/kernels/BlockKernels.hpp"
#include "backends/cpu/workloads/CpuWorkload.hpp"

#include <ulna/backends/WeightOnly.hpp>

namespace ulna::cpu
{

/// The weights of a matrix product that stay packed in blocks along the depth, with the microkernel that takes them.
/// They have 2, 4 or 8 bits, and any scales and zero points. Those of 2 bits are held as nibbles.
class BlockWeights
{
public:
    /// Whether a DynamicBlockMatMul with such weights has a kernel.
    static bool SuitsDynamic(const WeightQuantization& quantization);
    /// Whether the op is a WeightOnlyMatMul that has a kernel, and enough weights to gain by it.
    static bool SuitsFloat(const FusedOp& op);

    /// For an op that passes one of those. The first plan of a model reads the scales and zero points here.
    BlockWeights(const CpuWorkload& owner, const FusedOp& op);

    const Microkernel& Kernel() const { return *m_Kernel; }
    /// Null if the microkernel takes floats.
    const DynamicBlockKernel* Dynamic() const { return m_Dynamic; }
    const BlockLayout& Layout() const { return m_Layout; }

    /// Reads the weights, and calls `pack` with `source` pointing at them.
    void Read(WeightSource source, const std::function<void(const WeightSource&)>& pack) const;

private:
    std::shared_ptr<const DequantizedWeights> m_Weights;
    unsigned m_DepthAxis;
    unsigned m_ColumnAxis;
    const Microkernel* m_Kernel;
    const DynamicBlockKernel* m_Dynamic = nullptr;
    BlockLayout m_Layout;
    std::shared_ptr<const void> m_Formats; ///< Keeps the terms' formats in the weight store, for other plans.
};

/// The narrowest format that holds each of the terms less `middle` exactly. With `mayOmit`, zeros take no bytes.
TermFormat ChooseTermFormat(Span<float> terms, float middle, bool mayOmit);

/// The middle of the range of such integers.
constexpr int MiddleOf(unsigned bits, bool isSigned) { return isSigned ? 0 : 1 << (bits - 1); }

/// The blocks of a column of `depth` weights, with no terms yet.
BlockLayout LayBlocks(Size depth, Size blockDepth, Size mostGroupDepth);

/// Of a row that is quantized for a dynamic microkernel.
constexpr Size QuantizedRowBytes(const BlockLayout& layout)
{
    return layout.count * (layout.paddedDepth + layout.paddedDepth / layout.groupDepth * Size{sizeof(GroupHeader)});
}

} // namespace ulna::cpu
