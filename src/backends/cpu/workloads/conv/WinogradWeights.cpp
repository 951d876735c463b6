#include "backends/cpu/workloads/conv/WinogradWeights.hpp"

namespace ulna::cpu
{

void WinogradWeights::Pack(const CpuWorkload& owner, const WinogradGemm& gemm, const WinogradGuard& guard,
                           const ConstantPtr& filters, const ConstantPtr& bias, const std::string& method,
                           const Transform& transform)
{
    const Size outputs = gemm.panels.Columns();
    const Size channels = gemm.panels.Depth();
    const Size taps = static_cast<Size>(filters->GetInfo().GetNumElements()) / (outputs * channels);
    m_BiasOffset = gemm.weightBytes / FloatSize;
    m_ProfileOffset = m_BiasOffset + RoundUp(outputs, owner.GetKernels().lanes);
    const auto fill = [&](void* memory) {
        auto* packed = static_cast<float*>(memory);
        const std::shared_ptr<const void> read = filters->Read();
        const auto* weights = static_cast<const float*>(read.get());
        const Size floatsEach = taps * gemm.PointBytes(0) / FloatSize;
        std::vector<float> scratch(static_cast<std::size_t>(floatsEach * owner.Threads()));
        const auto packStrips = [&](Size begin, Size end, unsigned thread) {
            float* packedTaps = scratch.data() + thread * floatsEach;
            for (Size strip = begin; strip < end; ++strip)
            {
                const Size size = gemm.PointBytes(strip) / FloatSize;
                for (Size tap = 0; tap < taps; ++tap)
                    gemm.Pack(packedTaps + tap * size, strip,
                              {.weights = weights, .offset = tap * channels, .columnStride = taps * channels});
                transform(packedTaps, size, packed + gemm.StripOffset(strip) / FloatSize);
            }
        };
        owner.Split(gemm.strips, static_cast<double>(m_BiasOffset) / static_cast<double>(gemm.strips), packStrips);
        guard.WriteProfile(packed + m_ProfileOffset, weights, outputs, taps);
        std::fill(packed + m_BiasOffset, packed + m_ProfileOffset, 0.0F);
        if (bias)
            std::copy_n(static_cast<const float*>(bias->Read().get()), outputs, packed + m_BiasOffset);
    };
    m_Packed = owner.Pack({filters, bias}, method + " " + gemm.panels.Layout(),
                          (m_ProfileOffset + guard.ProfileSize()) * FloatSize, fill);
}

} // namespace ulna::cpu
