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
    explicit Matrices(const FusedOp& op) : m_Transposed(op.head.As<MatMulDescriptor>()->transposeB)
    {
        SetWeights(op.InputShape(1));
        SetOutput(op.OutputShape());
    }

    void SetWeights(const TensorShape& weights)
    {
        m_Weights = weights;
        m_Batch = TensorShape(weights.GetNumDimensions() - 2, weights.begin());
    }

    /// After SetWeights(), if both change.
    void SetOutput(const TensorShape& output)
    {
        m_Rows = TensorShape(output.GetNumDimensions() - 1, output.begin());
        for (unsigned axis = 0; axis < m_Batch.GetNumDimensions(); ++axis)
            m_Rows[axis] = m_Batch[axis] == 1 ? m_Rows[axis] : 1;
    }

    Size Count() const { return static_cast<Size>(m_Batch.GetNumElements()); }
    Size Columns() const { return m_Weights[ColumnAxis()]; }
    Size Depth() const { return m_Weights[DepthAxis()]; }
    const char* Packing() const { return m_Transposed ? "transposed" : "plain"; }
    ByteStrides DenseWeights() const { return DenseStrides(m_Weights, 1); }

    /// Of each GEMM.
    Size Rows() const { return static_cast<Size>(m_Rows.GetNumElements()); }

    /// Points the source at one matrix of weights that have these strides.
    void Locate(WeightSource& source, Size matrix, const ByteStrides& strides) const
    {
        source.offset = OffsetOf(matrix, strides);
        source.columnStride = strides[ColumnAxis()];
        source.depthStride = strides[DepthAxis()];
    }

    void Lay(RowLayout& layout, const OperandStrides& strides) const
    {
        layout.rows = LoopNest(m_Rows, {strides.data(), strides.size()});
        layout.groups.clear();
        for (Size k = 0, count = Count(); k < count; ++k)
            layout.groups.push_back(
                {OffsetOf(k, strides[Source]), OffsetOf(k, strides[Result]), OffsetOf(k, strides[Side])});
    }

private:
    unsigned ColumnAxis() const { return m_Batch.GetNumDimensions() + (m_Transposed ? 0 : 1); }
    unsigned DepthAxis() const { return m_Batch.GetNumDimensions() + (m_Transposed ? 1 : 0); }

    Size OffsetOf(Size matrix, const ByteStrides& strides) const
    {
        Size offset = 0;
        for (unsigned axis = m_Batch.GetNumDimensions(); axis-- > 0; matrix /= m_Batch[axis])
            offset += matrix % m_Batch[axis] * strides[axis];
        return offset;
    }

    const bool m_Transposed;
    TensorShape m_Weights;
    TensorShape m_Batch;
    TensorShape m_Rows; ///< The output's axes, less the columns and with 1 where the weights vary.
};

} // namespace ulna::cpu
