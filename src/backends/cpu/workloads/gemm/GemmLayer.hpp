#pragma once

#include "backends/cpu/fusion/DepthFirst.hpp"
#include "backends/cpu/workloads/gemm/Gemm.hpp"
#include "backends/cpu/workloads/gemm/Matrices.hpp"

#include <vector>

namespace ulna::cpu
{

/// A matrix product, a convolution or a transposed convolution as GEMMs, with its packed weights. There is one GEMM
/// for each phase of a transposed convolution, and otherwise just one.
class GemmLayer final : public RowLayer
{
public:
    GemmLayer(const CpuWorkload& owner, const FusedOp& op, GemmFormat::Kind kind = GemmFormat::Kind::Float);

    const GemmFormat& GetFormat() const { return m_Format; }
    /// If the weights and the bias are constant, PackWeights() packs them. Otherwise each run must call Pack().
    bool IsConstant() const { return m_IsConstant; }
    Size PackedBytes() const { return m_PackedBytes; }

    std::string GetName() const override;
    bool Adapt(const Layer& head) override;
    void PackWeights() override;
    void Configure(const OperandStrides& strides) override;
    /// The strides of the weights count elements, and only a matrix product reads them.
    void Pack(std::byte* packed, WeightSource weights, const ByteStrides& strides) const;

    /// All of it, on the owner's threads, with ScratchEach() for each. Constant weights need no `operands.packed`.
    void Run(GemmOperands operands) const;
    /// For a plain float convolution in two dimensions, whose source rows do not wrap.
    void Compute(const RowRange& range) const override;
    /// For the same: some output pixels, counted through the batch, on the calling thread.
    void ComputePixels(const OperandsOf<void>& operands, std::byte* scratch, Size first, Size count,
                       const LoopNest::Offsets& shift = {}) const;

private:
    struct Pass
    {
        const Phase* phase; ///< Null for a matrix product.
        Gemm gemm;
        Size offset = 0; ///< Of its weights among the packed ones.
    };

    void PackConstants(std::byte* packed) const;

    const CpuWorkload& m_Owner;
    const ConstantPtr m_Weights;
    const bool m_IsConstant;
    TensorShape m_WeightShape;
    const DataType m_WeightType;
    Size m_Groups = 0;
    Size m_Columns = 0; ///< Of one group.
    std::vector<Pass> m_Passes;
    /// Dynamic quantization has so many scales, and then as many biases, before its panels.
    Size m_TermCount = 0;
    Size m_PackedBytes = 0;
    std::shared_ptr<const void> m_Packed;
    // It has one of these two.
    std::optional<Matrices> m_Matrices;
    std::optional<Phases> m_Phases;
    GemmFormat m_Format;
    const ConstantPtr m_Bias; ///< Null for Kind::Integer, whose requantizer has it.
};

} // namespace ulna::cpu
