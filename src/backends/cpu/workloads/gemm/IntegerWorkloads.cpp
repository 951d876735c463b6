// The workloads of convolutions and matrix products on integers.
#include "backends/cpu/workloads/conv/Winograd.hpp"
#include "backends/cpu/workloads/gemm/IntegerWorkload.hpp"
#include "base/Format.hpp"

#include <deque>
#include <utility>

namespace ulna::cpu
{
namespace
{

class ConvolutionWorkload final : public IntegerWorkload
{
public:
    ConvolutionWorkload(const Setup& setup, IntegerProduct::Terms terms)
        : IntegerWorkload(setup, std::move(terms)), m_Phases(setup.op)
    {
        for (const Phase& phase : m_Phases.All())
        {
            m_Passes.push_back(
                {phase, {*this, m_Terms, m_Phases.Columns(), phase.taps, m_Phases.Channels(), &phase}, m_PackedBytes});
            m_PackedBytes += m_Phases.Groups() * m_Passes.back().product.GetPanels().TotalBytes();
            m_ScratchEach = std::max(m_ScratchEach, m_Passes.back().product.ScratchEach());
        }
        m_ScratchBytes = m_ScratchEach * Threads();
        m_KernelName = m_Phases.Prefix() + (m_Passes.empty() ? "" : m_Passes.front().product.GetName());
    }

private:
    struct Pass
    {
        Phase phase;
        IntegerProduct product;
        Size packedOffset;
    };

    const void* PanelsOf(const Pass& pass) const
    {
        return static_cast<const Byte*>(m_Packed.get()) + pass.packedOffset;
    }

    void Configure() override
    {
        std::string packing = m_Phases.Packing();
        for (const Pass& pass : m_Passes)
            packing += ", " + pass.product.GetPanels().Packing();
        m_Packed = PackBytes(packing, m_PackedBytes, [this](std::int8_t* packed, const Byte* weights) {
            for (const Pass& pass : m_Passes)
            {
                const bool hasAll = pass.phase.HasAllTaps();
                const std::vector<std::byte> taps =
                    hasAll ? std::vector<std::byte>() : m_Phases.SelectTaps(pass.phase, weights, 1);
                const Size depth = pass.phase.taps * m_Phases.Channels();
                pass.product.GetPanels().Pack(
                    *this, m_Phases.Groups(), packed + pass.packedOffset,
                    hasAll ? weights : reinterpret_cast<const Byte*>(taps.data()), m_Terms.weightFlip,
                    [&](Size group) { return Matrices::Place{group * m_Phases.Columns() * depth, depth, 1}; });
            }
        });
        const OperandStrides strides = ReadStrides();
        for (Pass& pass : m_Passes)
            pass.product.Schedule(m_Phases.Lay(pass.phase, strides), PanelsOf(pass));
    }

    void Run() const override
    {
        for (const Pass& pass : m_Passes)
            pass.product.Run(AddressesWith(PanelsOf(pass)));
    }

    const Phases m_Phases;
    std::deque<Pass> m_Passes;
    Size m_PackedBytes = 0;
    std::shared_ptr<const void> m_Packed;
};

/// Constant weights are packed once, and others into scratch on each run.
class IntegerMatMulWorkload final : public IntegerWorkload
{
public:
    explicit IntegerMatMulWorkload(const Setup& setup)
        : IntegerWorkload(setup, {setup.integers, setup.op}), m_Matrices(setup.op),
          m_Product(*this, m_Terms, m_Matrices.Columns(), 1, m_Matrices.Depth()), m_WeightSlot(setup.op.Slot(1))
    {
        m_ScratchEach = m_Product.ScratchEach();
        m_ScratchBytes = m_ScratchEach * Threads() + (m_Weights ? 0 : PackedBytes());
        m_KernelName = m_Product.GetName();
    }

private:
    Size PackedBytes() const { return m_Matrices.Count() * m_Product.GetPanels().TotalBytes(); }

    void PackAll(std::int8_t* packed, const Byte* weights) const
    {
        m_Product.GetPanels().Pack(*this, m_Matrices.Count(), packed, weights, m_Terms.weightFlip,
                                   [this](Size matrix) { return m_Matrices.WeightsOf(matrix, m_WeightStrides); });
    }

    void Configure() override
    {
        m_WeightStrides = m_Weights ? m_Matrices.DenseWeights() : InputStrides(m_WeightSlot);
        if (m_Weights)
            m_Packed = PackBytes(Format("{}, {}", m_Matrices.Packing(), m_Product.GetPanels().Packing()), PackedBytes(),
                                 [this](std::int8_t* packed, const Byte* weights) { PackAll(packed, weights); });
        m_Product.Schedule(m_Matrices.Lay(ReadStrides()), m_Packed.get());
    }

    void Run() const override
    {
        auto* scratch = reinterpret_cast<std::int8_t*>(m_Scratch + m_ScratchEach * Threads());
        if (!m_Weights)
            PackAll(scratch, Input<Byte>(m_WeightSlot));
        m_Product.Run(AddressesWith(m_Weights ? m_Packed.get() : scratch));
    }

    const Matrices m_Matrices;
    IntegerProduct m_Product;
    const unsigned m_WeightSlot;
    ByteStrides m_WeightStrides = {};
    std::shared_ptr<const void> m_Packed;
};

WorkloadPtr MakeIntegerConvolution(const Setup& setup)
{
    if (WorkloadPtr winograd = TryIntegerWinograd(setup))
        return winograd;
    IntegerProduct::Terms terms(setup.integers, setup.op);
    if (WorkloadPtr depthwise = TryIntegerDepthwise(setup, terms))
        return depthwise;
    return std::make_unique<ConvolutionWorkload>(setup, std::move(terms));
}

/// A front end chooses the result's quantization, and the primitive's rule does not see it.
bool CanRequantizeTo(const TensorInfo& result)
{
    if (result.GetDataType() != DataType::QSymmS16)
        return IsQuantizedByte(result);
    return !result.HasMultipleQuantizationScales() && std::in_range<std::int16_t>(result.GetQuantizationOffset());
}

} // namespace

KernelChoice ChooseIntegerProduct(const FusedOp& op)
{
    const TensorInfo& data = op.Input(0).info;
    const std::size_t inputs = op.slots.size();
    if (!data.IsQuantized() && inputs != 4)
        return {.refusal = "it multiplies float32 and integers of 8 or 16 bits only"};
    if (GetDataTypeSize(op.Input(1).info.GetDataType()) != 1)
        return {.refusal = "its integer weights must have 8 bits"};
    if (data.GetDataType() == DataType::QSymmS16 && data.GetQuantizationOffset() != 0)
        return {.refusal = "its 16-bit data must have no offset"};
    if (data.IsQuantized() && !CanRequantizeTo(op.head.GetOutputs()[0].info))
        return {.refusal = "its result must have one scale, and a zero point that its type can hold"};
    if (inputs > 2 && !op.Constant(inputs - 1))
        return {.refusal = "its bias and its weights' offsets must be constant"};
    if (op.head.GetKind() == LayerKind::MatMul)
        return ChoiceOf<IntegerMatMulWorkload>;
    if (!op.Constant(1))
        return {.refusal = "its integer weights must be constant"};
    if (const char* refusal = Phases::Refusal(op))
        return {.refusal = refusal};
    return {MakeIntegerConvolution};
}

} // namespace ulna::cpu
