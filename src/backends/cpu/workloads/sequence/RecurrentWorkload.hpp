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

    /// Adds to the scratch if it needs any.
    void AddMatrix(const FusedOp& op, Matrix matrix)
    {
        matrix.bias = matrix.biasSlot ? op.Constant(*matrix.biasSlot) : nullptr;
        matrix.weights = !matrix.biasSlot || matrix.bias ? op.Constant(matrix.slot) : nullptr;
        if (matrix.weights)
            PackInput(matrix.slot);
        else
        {
            matrix.scratchOffset = RoundUp(m_ScratchBytes, CacheLineBytes);
            m_ScratchBytes = matrix.scratchOffset + matrix.panels.TotalBytes();
        }
        m_Matrices.push_back(std::move(matrix));
    }

    void Configure() override
    {
        for (Matrix& matrix : m_Matrices)
        {
            const Panels& panels = matrix.panels;
            matrix.rowStride =
                matrix.weights ? panels.Depth() : InputStrides(matrix.slot, BytesOf(panels.Kernel().weights))[0];
            const auto fill = [&](void* packed) {
                PackMatrix(matrix, packed, matrix.weights->Read().get(),
                           matrix.bias ? matrix.bias->Read().get() : nullptr);
            };
            if (matrix.weights)
                matrix.packed =
                    Pack({matrix.weights, matrix.bias},
                         Format("recurrent {} from {}", panels.Layout(), matrix.firstRow), panels.TotalBytes(), fill);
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
    const Size m_Steps = m_OutputInfo.GetShape()[0];
    const Size m_Batch = m_OutputInfo.GetShape()[1];
    const Size m_Size = m_OutputInfo.GetShape()[2]; ///< Of the state.
    const Size m_Sums = m_InputInfo.GetShape()[2];  ///< For all the gates of one row of the batch.
    const Size m_Cells = m_Sums / m_At.gates;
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
