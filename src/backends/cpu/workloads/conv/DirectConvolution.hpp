#pragma once

#include "backends/cpu/fusion/DepthFirst.hpp"
#include "backends/cpu/workloads/conv/Phases.hpp"
#include "backends/cpu/workloads/gemm/Product.hpp"

#include <deque>

namespace ulna::cpu
{

/// Convolution and transposed convolution in float32, as one product for each phase.
class DirectConvolution final : public RowLayer
{
public:
    /// With `narrow` its packed weights stay bytes or nibbles, and it cannot Compute() bands.
    DirectConvolution(const CpuWorkload& owner, const FusedOp& op, std::optional<WeightOnlyWeights> narrow = {});

    void Configure(const OperandStrides& strides) override;
    /// In floats.
    Size PackedSize() const { return m_PackedSize; }
    /// `bias` may be null. Configure() does this for constant filters.
    void Pack(float* packed, const float* weights, const float* bias) const;
    /// All of it, on the owner's threads, with ScratchEach() for each. `packed` is for filters that are not constant.
    void Run(const Operands& operands, std::byte* scratch, const float* packed = nullptr) const;
    /// For a plain convolution in two dimensions, whose source rows do not wrap.
    void Compute(const Band& band) const override;
    /// For the same: some output pixels, counted through the batch, on the calling thread.
    void ComputePixels(const Operands& operands, std::byte* scratch, Size first, Size count) const;

private:
    struct Pass
    {
        Phase phase;
        Product product;
        Size packedOffset;
        std::optional<WindowRows> windows = {};
    };

    /// Null unless the filters are constant.
    const float* PanelsOf(const Pass& pass) const
    {
        return m_Packed ? static_cast<const float*>(m_Packed.get()) + pass.packedOffset : nullptr;
    }
    void PackPass(const Pass& pass, float* packed, const float* weights, const float* bias) const;
    void PackNarrow(float* packed, const float* bias) const;
    Product::Addresses AddressesOf(const Pass& pass, const Operands& operands, std::byte* scratch) const;

    const CpuWorkload& m_Owner;
    const ConstantPtr m_Weights;
    const ConstantPtr m_Bias;
    const bool m_IsConstant;
    const std::optional<WeightOnlyWeights> m_Narrow;
    const Phases m_Phases;
    std::deque<Pass> m_Passes;
    Size m_PackedSize = 0;
    std::shared_ptr<const void> m_Packed;
};

} // namespace ulna::cpu
