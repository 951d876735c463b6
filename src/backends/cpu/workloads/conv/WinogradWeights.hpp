#pragma once

#include "backends/cpu/workloads/conv/WinogradGemm.hpp"
#include "backends/cpu/workloads/conv/WinogradGuard.hpp"

#include <functional>

namespace ulna::cpu
{

/// The packed constants of a float Winograd convolution:
///
///     | the strips of WinogradGemm | the bias, in whole vectors | the guard's profile |
class WinogradWeights
{
public:
    /// Writes a strip's points at `to`. The filter transform is linear and elementwise, so it is applied to the taps
    /// after they have been packed: tap k has `size` floats, at `taps + k * size`.
    using Transform = std::function<void(const float* taps, Size size, float* to)>;

    /// `filters` are [outputs, taps, channels], where the taps may have several axes. `bias` may be null.
    void Pack(const CpuWorkload& owner, const WinogradGemm& gemm, const WinogradGuard& guard,
              const ConstantPtr& filters, const ConstantPtr& bias, const std::string& method,
              const Transform& transform);

    const float* Points() const { return static_cast<const float*>(m_Packed.get()); }
    const float* Bias() const { return Points() + m_BiasOffset; }
    const float* Profile() const { return Points() + m_ProfileOffset; }

private:
    std::shared_ptr<const void> m_Packed;
    Size m_BiasOffset = 0;
    Size m_ProfileOffset = 0;
};

} // namespace ulna::cpu
