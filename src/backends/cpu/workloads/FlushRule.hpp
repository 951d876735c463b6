#pragma once

#include "backends/cpu/fusion/Fusion.hpp"

#include <ulna/backends/WeightStore.hpp>

namespace ulna::cpu
{

/// Decides whether a fused op's kernel runs with denormals flushed. Only float GEMMs, attention and recurrent layers
/// do, since fading weights and states would slow them a hundredfold on some CPUs. Even they keep denormals if they are
/// strict, or if the model has put one in their bias or their clamp, where it serves as an epsilon.
class FlushRule
{
public:
    explicit FlushRule(const FusedOp& op);

    /// Looks at the bias, once for each model.
    void Configure(WeightStore& store);
    bool Flushes() const { return m_Flushes; }

private:
    bool m_Flushes = false;
    std::vector<ConstantPtr> m_Addends; ///< The bias, and a constant residual.
    std::shared_ptr<const void> m_Finding;
};

} // namespace ulna::cpu
