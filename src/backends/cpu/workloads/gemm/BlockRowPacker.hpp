#pragma once

#include "backends/cpu/workloads/gemm/weights/BlockWeights.hpp"

namespace ulna::cpu
{

/// Quantizes the rows of a DynamicBlockMatMul into scratch, where its GEMM then reads them in place.
///
/// It is not a RowPacker, which packs its rows again for each block of panels. A deep layer has few columns in such a
/// block, and would spend a fifth of its time on that.
class BlockRowPacker
{
public:
    /// Both must outlive it.
    BlockRowPacker(const CpuWorkload& owner, const BlockWeights& weights)
        : m_Owner(owner), m_Weights(weights), m_RowBytes(QuantizedRowBytes(weights.Layout()))
    {}

    void Adapt(const TensorShape& data)
    {
        m_Rows = data;
        m_Depth = data[data.GetNumDimensions() - 1];
        m_Rows[data.GetNumDimensions() - 1] = 1;
    }

    Size ScratchBytes() const { return static_cast<Size>(m_Rows.GetNumElements()) * m_RowBytes; }

    /// Takes the data's strides in floats, and returns those of the quantized rows in bytes.
    ByteStrides Configure(const ByteStrides& dataStrides)
    {
        ByteStrides strides = DenseStrides(m_Rows, m_RowBytes);
        for (unsigned axis = 0; axis < m_Rows.GetNumDimensions(); ++axis)
            strides[axis] = m_Rows[axis] == 1 ? 0 : strides[axis];
        m_Loops = LoopNest(m_Rows, {dataStrides, strides});
        m_Loops.SplitRows();
        return strides;
    }

    void Run(const float* data, std::byte* scratch) const
    {
        constexpr KernelCost cost = {.startCycles = 40, .cyclesPerStep = 1};
        m_Owner.SplitBlocks(m_Loops, cost.Of(m_Depth), [&](const LoopNest::Offsets& at, Size rows, unsigned) {
            for (Size row = 0; row < rows; ++row)
                m_Weights.Dynamic()->quantizeRow(data + at[Source] + row * m_Loops.RowStride(Source), m_Depth,
                                                 m_Weights.Layout(),
                                                 scratch + at[Result] + row * m_Loops.RowStride(Result));
        });
    }

private:
    const CpuWorkload& m_Owner;
    const BlockWeights& m_Weights;
    const Size m_RowBytes;
    TensorShape m_Rows; ///< The data's shape, with 1 for its depth.
    Size m_Depth = 0;
    LoopNest m_Loops;
};

} // namespace ulna::cpu
