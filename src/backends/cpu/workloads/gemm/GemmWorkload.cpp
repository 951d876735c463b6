// The workload of every matrix product and direct convolution.
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/cpu/workloads/gemm/BlockRowPacker.hpp"
#include "backends/cpu/workloads/gemm/GemmLayer.hpp"

#include <bit>
#include <utility>

namespace ulna::cpu
{
namespace
{

/// Constant weights are packed once. Others, as in attention, are packed into scratch on each run.
class GemmWorkload final : public CpuWorkload
{
public:
    GemmWorkload(const Setup& setup, GemmFormat::Kind kind)
        : CpuWorkload(setup), m_Layer(*this, setup.op, kind), m_Format(m_Layer.GetFormat()), m_Slots(setup.op.slots),
          m_ScaleSlot(setup.op.scaleSlot), m_BiasSlot(setup.op.biasSlot), m_ResidualSlot(setup.op.residualSlot),
          m_WeightBytes(GetDataTypeSize(setup.op.Input(1).info.GetDataType()))
    {
        if (kind == GemmFormat::Kind::DynamicBlocks)
            m_RowPacker.emplace(*this, m_Format.blockWeights.value());
        if (HasZeroPointInput() && m_Layer.IsConstant())
            PackInput(m_Slots[1]);
        else if (!HasZeroPointInput() && (m_Layer.IsConstant() || m_Format.requantizer))
            PackInputsFrom(setup.op, m_Layer.IsConstant() ? 1 : 2);
    }

    std::string GetKernelName() const override { return m_Layer.GetName(); }
    unsigned GetCompression(unsigned slot) const override
    {
        return m_Format.shortWeights && slot == m_Slots[1] ? 2 : 1;
    }

    Precision GetPrecision() const override
    {
        if (m_Format.shortWeights && m_Format.shortWeights->areRounded)
            return {.floats = DataType::Float16};
        if (m_Format.kind != GemmFormat::Kind::Dynamic)
            return CpuWorkload::GetPrecision();
        const Size depth = m_InputInfo.GetShape()[m_InputInfo.GetNumDimensions() - 1];
        const auto levels = static_cast<unsigned>(std::min<Size>(MaxRowMagnitude / depth, 32767));
        return {.dataBits = static_cast<unsigned>(std::bit_width(levels))};
    }

private:
    /// Plain integers come with their zero points, in place of a bias.
    bool HasZeroPointInput() const { return m_Slots.size() == 4; }

    Size Columns() const { return m_OutputInfo.GetShape()[m_OutputInfo.GetNumDimensions() - 1]; }
    Size PackedOffset() const { return m_TermsOffset + 2 * m_TermCount * FloatSize; }

    /// The scale or the bias of each column, or null with no slot. A single one is spread over `room`.
    const float* TermsOf(std::optional<unsigned> slot, float* room) const
    {
        if (!slot)
            return nullptr;
        if (m_Data.m_Inputs[*slot]->GetShape().GetNumElements() > 1)
            return Input(*slot);
        std::fill_n(room, m_TermCount, *Input(*slot));
        return room;
    }

    bool Adapt(const Layer& layer) override
    {
        if (!m_Layer.Adapt(PartsOf(layer)[0]))
            return false;
        // The scratch has each thread's own, then any scales and biases, then any packed weights or rows.
        m_TermsOffset = m_Layer.ScratchEach() * Threads();
        m_TermCount = m_ScaleSlot ? RoundUp(Columns(), CacheLineBytes / FloatSize) : 0;
        m_ScratchBytes = PackedOffset() + (m_Layer.IsConstant() ? 0 : m_Layer.PackedBytes());
        if (m_RowPacker)
        {
            m_RowPacker->Adapt(m_InputInfo.GetShape());
            m_ScratchBytes += m_RowPacker->ScratchBytes();
        }
        return true;
    }

    void PackWeights() override { m_Layer.PackWeights(); }

    void Configure() override
    {
        if (m_Format.kind == GemmFormat::Kind::Integer)
            m_InputBytes = static_cast<Size>(SpanBytes(m_InputInfo, InputStrides(0)));
        if (!m_Layer.IsConstant())
            m_WeightStrides = InputStrides(m_Slots[1], m_WeightBytes);
        const ByteStrides input = InputStrides(0, BytesOf(m_Format.input));
        m_Layer.Configure({m_RowPacker ? m_RowPacker->Configure(input) : input, OutputStrides(m_Format.outputBytes),
                           m_ResidualSlot ? InputStrides(*m_ResidualSlot, m_Format.outputBytes) : ByteStrides{}});
    }

    void Run() const override
    {
        std::byte* packed = m_Layer.IsConstant() ? nullptr : m_Scratch + PackedOffset();
        if (!m_Layer.IsConstant())
            m_Layer.Pack(packed,
                         {.weights = Input<void>(m_Slots[1]),
                          .flip = m_Format.weightFlip,
                          .bias = m_Slots.size() > 2 && !m_Format.requantizer ? Input(m_Slots[2]) : nullptr},
                         m_WeightStrides);
        auto* terms = reinterpret_cast<float*>(m_Scratch + m_TermsOffset);
        const auto* input = Input<std::byte>(0);
        if (m_RowPacker)
        {
            m_RowPacker->Run(Input(0), m_Scratch + PackedOffset());
            input = m_Scratch + PackedOffset();
        }
        m_Layer.Run({.input = input,
                     .output = Output<void>(),
                     .residual = m_ResidualSlot ? Input<void>(*m_ResidualSlot) : nullptr,
                     .scratch = m_Scratch,
                     .packed = packed,
                     .inputEnd = input + m_InputBytes,
                     .zeroPoint = !HasZeroPointInput()                     ? m_InputInfo.GetQuantizationOffset()
                                  : m_Format.input == ElementType::Signed8 ? int{*Input<std::int8_t>(m_Slots[2])}
                                                                           : *Input<Byte>(m_Slots[2]),
                     .scales = TermsOf(m_ScaleSlot, terms),
                     .biases = TermsOf(m_BiasSlot, terms + m_TermCount)});
    }

    GemmLayer m_Layer;
    const GemmFormat& m_Format;
    std::optional<BlockRowPacker> m_RowPacker;
    const SmallVector<unsigned, 4> m_Slots;
    const std::optional<unsigned> m_ScaleSlot;
    const std::optional<unsigned> m_BiasSlot;
    const std::optional<unsigned> m_ResidualSlot;
    const Size m_WeightBytes; ///< Of an element.
    Size m_InputBytes = 0;
    Size m_TermsOffset = 0;
    Size m_TermCount = 0; ///< Of the scales, and of the biases.
    ByteStrides m_WeightStrides = {};
};

/// A front end chooses the result's quantization, and the primitive's rule does not see it.
bool CanRequantizeTo(const TensorInfo& result)
{
    if (result.GetDataType() != DataType::QSymmS16)
        return IsQuantizedByte(result);
    return !result.HasMultipleQuantizationScales() && std::in_range<std::int16_t>(result.GetQuantizationOffset());
}

bool HasConstantWeights(const FusedOp& op) { return op.Constant(1) && (op.slots.size() == 2 || op.Constant(2)); }

const char* CheckFloatGemm(const Query& query)
{
    return query.op.head.GetKind() == LayerKind::MatMul ? nullptr : Phases::Refusal(query.op);
}

WorkloadPtr MakeFloatGemm(const Setup& setup)
{
    return std::make_unique<GemmWorkload>(setup, HasConstantWeights(setup.op) ? GemmFormat::Kind::WeightOnly
                                                                              : GemmFormat::Kind::Float);
}

const char* CheckFloat16Gemm(const Query& query)
{
    return HasConstantWeights(query.op) ? CheckFloatGemm(query) : "its float16 weights must be constant";
}

const char* CheckDynamicGemm(const Query& query)
{
    // With a greater depth, the rows would be rounded as coarsely as to int8.
    constexpr Size mostDepth = 1 << 15;
    const FusedOp& op = query.op;
    if (op.head.GetOperation().IsStrict() || !HasConstantWeights(op) || Matrices(op).Depth() > mostDepth)
        return "its rows cannot be quantized";
    const std::optional<WeightOnlyWeights> weights = WeightOnlyWeights::Find(op.head, GemmFormat::LeastDynamicWeights);
    return weights && weights->Bits() == 8 && weights->Offset() == 0 ? nullptr : "its weights are not symmetric int8";
}

const char* CheckIntegerGemm(const Query& query)
{
    const FusedOp& op = query.op;
    const TensorInfo& data = op.Input(0).info;
    const std::size_t inputs = op.slots.size();
    if (!data.IsQuantized() && inputs != 4)
        return "it multiplies float32 and integers of 8 or 16 bits only";
    if (GetDataTypeSize(op.Input(1).info.GetDataType()) != 1)
        return "its integer weights must have 8 bits";
    if (data.GetDataType() == DataType::QSymmS16 && data.GetQuantizationOffset() != 0)
        return "its 16-bit data must have no offset";
    if (data.IsQuantized() && !CanRequantizeTo(op.head.GetOutputs()[0].info))
        return "its result must have one scale, and a zero point that its type can hold";
    if (inputs > 2 && !op.Constant(inputs - 1))
        return "its bias and its weights' offsets must be constant";
    if (op.head.GetKind() == LayerKind::MatMul)
        return nullptr;
    return op.Constant(1) ? Phases::Refusal(op) : "its integer weights must be constant";
}

} // namespace

const WorkloadType workload::floatGemm = {.check = CheckFloatGemm, .make = MakeFloatGemm};
const WorkloadType workload::float16Gemm = {.check = CheckFloat16Gemm,
                                            .make = Make<GemmWorkload, GemmFormat::Kind::Float>};
const WorkloadType workload::dynamicGemm = {.check = CheckDynamicGemm,
                                            .make = Make<GemmWorkload, GemmFormat::Kind::Dynamic>};
const WorkloadType workload::dynamicBlockGemm = {.make = Make<GemmWorkload, GemmFormat::Kind::DynamicBlocks>};
const WorkloadType workload::integerGemm = {.check = CheckIntegerGemm,
                                            .make = Make<GemmWorkload, GemmFormat::Kind::Integer>};

} // namespace ulna::cpu
