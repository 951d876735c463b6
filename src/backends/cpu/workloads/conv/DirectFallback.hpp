#pragma once

#include "backends/cpu/workloads/gemm/GemmLayer.hpp"

namespace ulna::cpu
{

/// The direct convolution that takes over what WinogradGuard rejects. Most layers never need it, so its weights are
/// packed on first use.
class DirectFallback
{
public:
    DirectFallback(const CpuWorkload& owner, const FusedOp& op) : m_Layer(owner, op) {}

    bool Adapt(const Layer& head) { return m_Layer.Adapt(head); }
    Size ScratchEach() const { return m_Layer.ScratchEach(); }

    /// The owner's Configure() calls this.
    void SetStrides(const OperandStrides& strides)
    {
        m_Strides = strides;
        m_IsConfigured = false;
    }

    /// The layer, ready to run. Call it outside the owner's tasks.
    const GemmLayer& Get() const
    {
        if (!m_HasWeights)
            m_Layer.PackWeights();
        m_HasWeights = true;
        if (!m_IsConfigured)
            m_Layer.Configure(m_Strides);
        m_IsConfigured = true;
        return m_Layer;
    }

    void RunAll(const Operands& operands, std::byte* scratch) const
    {
        Get().Run({operands.source, operands.result, operands.side, scratch});
    }

private:
    mutable GemmLayer m_Layer;
    OperandStrides m_Strides = {};
    mutable bool m_HasWeights = false;
    mutable bool m_IsConfigured = false;
};

} // namespace ulna::cpu
