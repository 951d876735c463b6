#pragma once

#include "backends/cpu/kernels/Microkernel.hpp"
#include "backends/cpu/workloads/conv/Phases.hpp"

namespace ulna::cpu
{

/// A MatMul, in any type, as one GEMM for each matrix of weights. Along a batch axis on which the weights do not
/// vary, the other matrices are just more rows.
class Matrices
{
public:
    explicit Matrices(const FusedOp& op)
        : m_Transposed(op.head.As<MatMulDescriptor>()->transposeB), m_Weights(op.InputShape(1)),
          m_Output(op.OutputShape()), m_Batch(m_Weights.GetNumDimensions() - 2, m_Weights.begin())
    {}

    Size Count() const { return static_cast<Size>(m_Batch.GetNumElements()); }
    Size Columns() const { return m_Weights[ColumnAxis()]; }
    Size Depth() const { return m_Weights[DepthAxis()]; }
    const char* Packing() const { return m_Transposed ? "transposed" : "plain"; }
    ByteStrides DenseWeights() const { return DenseStrides(m_Weights, 1); }

    /// Of each GEMM.
    Size Rows() const { return static_cast<Size>(RowShape().GetNumElements()); }

    /// Points the source at one matrix of weights that have these strides.
    void Locate(WeightSource& source, Size matrix, const ByteStrides& strides) const
    {
        source.offset = OffsetOf(matrix, strides);
        source.columnStride = strides[ColumnAxis()];
        source.depthStride = strides[DepthAxis()];
    }

    RowLayout Lay(const OperandStrides& strides) const
    {
        std::vector<LoopNest::Offsets> groups;
        for (Size k = 0; k < Count(); ++k)
            groups.push_back({OffsetOf(k, strides[Source]), OffsetOf(k, strides[Result]), OffsetOf(k, strides[Side])});
        return {LoopNest(RowShape(), {strides.data(), strides.size()}), std::move(groups)};
    }

private:
    unsigned ColumnAxis() const { return m_Batch.GetNumDimensions() + (m_Transposed ? 0 : 1); }
    unsigned DepthAxis() const { return m_Batch.GetNumDimensions() + (m_Transposed ? 1 : 0); }

    TensorShape RowShape() const
    {
        TensorShape rows(m_Output.GetNumDimensions() - 1, m_Output.begin());
        for (unsigned axis = 0; axis < m_Batch.GetNumDimensions(); ++axis)
            rows[axis] = m_Batch[axis] == 1 ? rows[axis] : 1;
        return rows;
    }

    Size OffsetOf(Size matrix, const ByteStrides& strides) const
    {
        Size offset = 0;
        for (unsigned axis = m_Batch.GetNumDimensions(); axis-- > 0; matrix /= m_Batch[axis])
            offset += matrix % m_Batch[axis] * strides[axis];
        return offset;
    }

    const bool m_Transposed;
    const TensorShape m_Weights;
    const TensorShape m_Output;
    const TensorShape m_Batch;
};

} // namespace ulna::cpu
