#pragma once

#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/cpu/workloads/gemm/Macrokernel.hpp"
#include "base/Format.hpp"

#include <ulna/backends/RecurrentLayout.hpp>

namespace ulna::cpu
{

/// What the float and the integer recurrent layers share: their sizes, and their weights as the panels of a
/// microkernel. Constant weights are packed once, and others into scratch on each run.
class RecurrentWorkload : public CpuWorkload
{
protected:
    using CpuWorkload::CpuWorkload;
    using At = RecurrentLayout;

    struct Matrix
    {
        Panels panels;
        Size firstRow; ///< Of the input that holds the weights.
        unsigned slot;
        std::optional<unsigned> biasSlot = {};
        ConstantPtr weights = {};
        ConstantPtr bias = {};
        std::shared_ptr<const void> packed = {};
        Size rowStride = 0;
        Size scratchOffset = 0;
    };

    /// The constructor adds all of them. Those that are not constant come first in the scratch.
    void AddMatrix(const FusedOp& op, Matrix matrix)
    {
        matrix.bias = matrix.biasSlot ? op.Constant(*matrix.biasSlot) : nullptr;
        matrix.weights = !matrix.biasSlot || matrix.bias ? op.Constant(matrix.slot) : nullptr;
        if (matrix.weights)
            PackInput(matrix.slot);
        else
        {
            matrix.scratchOffset = m_MatrixBytes;
            m_MatrixBytes += RoundUp(matrix.panels.TotalBytes(), CacheLineBytes);
        }
        m_Matrices.push_back(std::move(matrix));
    }

    /// The widths of the state and the cell are those of the weights, and do not change in real models.
    bool Adapt(const Layer& /*layer*/) override
    {
        m_Steps = m_OutputInfo.GetShape()[0];
        m_Batch = m_OutputInfo.GetShape()[1];
        m_ScratchBytes = m_MatrixBytes;
        return m_OutputInfo.GetShape()[2] == m_Size && m_InputInfo.GetShape()[2] == m_Sums;
    }

    void PackWeights() override
    {
        for (Matrix& matrix : m_Matrices)
        {
            if (!matrix.weights)
                continue;
            const Panels& panels = matrix.panels;
            matrix.rowStride = panels.Depth();
            const auto fill = [&](void* packed) {
                PackMatrix(matrix, packed, matrix.weights->Read().get(),
                           matrix.bias ? matrix.bias->Read().get() : nullptr);
            };
            matrix.packed =
                Pack({matrix.weights, matrix.bias}, Format("recurrent {} from {}", panels.Layout(), matrix.firstRow),
                     panels.TotalBytes(), fill);
        }
    }

    void Configure() override
    {
        for (Matrix& matrix : m_Matrices)
        {
            if (!matrix.weights)
                matrix.rowStride = InputStrides(matrix.slot, BytesOf(matrix.panels.Kernel().weights))[0];
        }
    }

    /// Each run starts with this.
    void PackVaryingMatrices() const
    {
        for (const Matrix& matrix : m_Matrices)
        {
            if (!matrix.weights)
                PackMatrix(matrix, m_Scratch + matrix.scratchOffset, Input<void>(matrix.slot),
                           matrix.biasSlot ? Input<void>(*matrix.biasSlot) : nullptr);
        }
    }

    const void* PanelsOf(const Matrix& matrix) const
    {
        return matrix.weights ? matrix.packed.get() : m_Scratch + matrix.scratchOffset;
    }

    const RecurrentDescriptor& m_Layer = *m_Operation.As<RecurrentDescriptor>();
    const RecurrentLayout m_At{m_Layer};
    Size m_Steps = 0;
    Size m_Batch = 0;
    const Size m_Size = m_OutputInfo.GetShape()[2]; ///< Of the state.
    const Size m_Sums = m_InputInfo.GetShape()[2];  ///< For all the gates of one row of the batch.
    const Size m_Cells = m_Sums / m_At.gates;
    Size m_MatrixBytes = 0;         ///< Of the scratch.
    std::vector<Matrix> m_Matrices; ///< The recurrent weights, then perhaps the projection or a GRU's candidate.

private:
    static void PackMatrix(const Matrix& matrix, void* packed, const void* weights, const void* bias)
    {
        for (Size panel = 0; panel < matrix.panels.Count(); ++panel)
        {
            CheckCancelled();
            matrix.panels.Pack(static_cast<std::byte*>(packed) + panel * matrix.panels.PanelBytes(),
                               {.weights = weights,
                                .offset = matrix.firstRow * matrix.rowStride,
                                .columnStride = matrix.rowStride,
                                .bias = static_cast<const float*>(bias)},
                               panel, panel + 1);
        }
    }
};

} // namespace ulna::cpu
