// Convolution and transposed convolution as products, in one to three dimensions.
//
// The outputs of a transposed convolution that lie a stride apart all use the same taps. Each such *phase* is a plain
// convolution of stride 1, so no zero is ever multiplied. A plain convolution is one phase.
#pragma once

#include "backends/cpu/workloads/Bands.hpp"
#include "backends/cpu/workloads/Product.hpp"

#include <deque>

namespace ulna::cpu
{

class DirectConvolution final : public Stage
{
public:
    /// One phase along one axis. It writes the outputs from `start` in steps of `step`, and its tap t is the layer's
    /// tap firstTap + t * tapStep.
    struct PhaseAxis
    {
        WindowRows::Axis rows = {};
        Size start = 0;
        Size step = 1;
        Size firstTap = 0;
        Size tapStep = 1;
    };

    DirectConvolution(const CpuWorkload& owner, const Chain& chain);

    void Configure(const OperandStrides& strides) override;
    /// In floats.
    Size PackedSize() const { return m_PackedSize; }
    /// `bias` may be null. Configure() does this for constant filters.
    void Pack(float* packed, const float* weights, const float* bias) const;
    /// All of it, on the owner's threads, with ScratchEach() for each. `packed` is for filters that are not constant.
    void Run(const Operands& operands, std::byte* scratch, const float* packed = nullptr) const;
    /// For a plain convolution in two dimensions, whose source rows do not wrap.
    void Compute(const Band& band) const override;

private:
    struct Phase
    {
        std::array<PhaseAxis, 3> axes;
        Product product;
        Size packedOffset;
        bool isPointwise; ///< It has no taps, or one that never leaves the image.
        std::optional<WindowRows> windows = {};
    };

    std::size_t Place(unsigned spatialAxis) const { return 3 - m_Spatial + spatialAxis; }
    /// Null unless the filters are constant.
    const float* PanelsOf(const Phase& phase) const
    {
        return m_Packed ? static_cast<const float*>(m_Packed.get()) + phase.packedOffset : nullptr;
    }

    void AddPhase(const Epilogue& epilogue, const std::array<PhaseAxis, 3>& axes);
    std::vector<float> SelectTaps(const Phase& phase, const float* weights) const;
    void PackPhase(const Phase& phase, float* packed, const float* weights, const float* bias) const;
    void Schedule(Phase& phase, OperandStrides strides) const;
    Product::Addresses AddressesOf(const Phase& phase, const Operands& operands, std::byte* scratch) const;

    const CpuWorkload& m_Owner;
    const ConstantPtr m_Weights;
    const ConstantPtr m_Bias;
    const bool m_IsConstant;
    const unsigned m_Batch;
    const unsigned m_Spatial;
    const Size m_Channels; ///< Of one group, as are the columns.
    Size m_Columns = 0;
    Size m_Groups = 1;
    std::array<Size, 3> m_Taps = {1, 1, 1};
    std::deque<Phase> m_Phases;
    std::string m_Packing; ///< Which taps each phase has.
    Size m_PackedSize = 0;
    std::shared_ptr<const void> m_Packed;
};

} // namespace ulna::cpu
