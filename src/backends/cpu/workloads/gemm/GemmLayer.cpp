#include "backends/cpu/workloads/gemm/GemmLayer.hpp"

namespace ulna::cpu
{

GemmLayer::GemmLayer(const CpuWorkload& owner, const FusedOp& op, GemmFormat::Kind kind)
    : m_Owner(owner), m_Weights(op.Constant(1)),
      m_IsConstant(m_Weights && (kind == GemmFormat::Kind::Integer || op.slots.size() == 2 || op.Constant(2))),
      m_WeightShape(op.InputShape(1)), m_WeightType(op.Input(1).info.GetDataType()), m_Format(owner, op, kind),
      m_Bias(m_Format.requantizer ? nullptr : op.Constant(2))
{
    if (op.head.GetKind() == LayerKind::MatMul)
        m_Matrices.emplace(op);
    else
        m_Phases.emplace(op);
}

std::string GemmLayer::GetName() const
{
    return (m_Phases ? m_Phases->Prefix() : "") + (m_Passes.empty() ? "" : m_Passes.front().gemm.GetName());
}

bool GemmLayer::Adapt(const Layer& head)
{
    // They are seldom in the cache, and this way their misses overlap.
    ByteRange::Of(m_Passes.data(), std::ssize(m_Passes) * Size{sizeof(Pass)}).Prefetch();
    const TensorShape& output = head.GetOutputs()[0].info.GetShape();
    if (!m_Weights)
        m_WeightShape = head.GetInputs()[1].info.GetShape();

    const bool keepsLayout = m_IsConstant && !m_Passes.empty();
    std::size_t passes = 0;
    const auto adaptPass = [&](GemmShape shape) {
        shape.mayBeSparse = m_IsConstant && m_Groups == 1;
        if (passes == m_Passes.size())
            m_Passes.push_back({shape.phase, Gemm(m_Owner, m_Format)});
        Pass& pass = m_Passes[passes++];
        if (!pass.gemm.Adapt(shape, keepsLayout))
            return false;
        pass.offset = m_PackedBytes;
        m_PackedBytes += m_Groups * pass.gemm.GetPanels().TotalBytes();
        m_ScratchEach = std::max(m_ScratchEach, pass.gemm.ScratchEach());
        return true;
    };
    m_ScratchEach = m_PackedBytes = 0;

    if (m_Matrices)
    {
        Matrices& matrices = *m_Matrices;
        if (!m_Weights)
        {
            matrices.SetWeights(m_WeightShape);
            m_Format.ExtendColumns(static_cast<std::size_t>(matrices.Columns()));
        }
        matrices.SetOutput(output);
        m_Groups = matrices.Count();
        m_Columns = matrices.Columns();
        m_TermCount = m_Format.kind == GemmFormat::Kind::Dynamic ? RoundUp(m_Columns, WidenedSlack) : 0;
        m_PackedBytes = 2 * m_TermCount * FloatSize;
        return adaptPass({.rows = matrices.Rows(), .columns = m_Columns, .taps = 1, .channels = matrices.Depth()});
    }

    Phases& phases = m_Phases.value();
    if (!phases.Adapt(head, m_WeightShape))
        return false;
    m_Groups = phases.Groups();
    m_Columns = phases.Columns();
    m_Passes.reserve(phases.All().size());
    return std::ranges::all_of(phases.All(), [&](const Phase& phase) {
        const auto& [z, y, x] = phase.axes;
        return adaptPass({.rows = output[0] * z.rows.outputSize * y.rows.outputSize * x.rows.outputSize,
                          .columns = m_Columns,
                          .taps = phase.taps,
                          .channels = phases.Channels(),
                          .phase = &phase});
    });
}

void GemmLayer::Pack(std::byte* packed, WeightSource weights, const ByteStrides& strides) const
{
    const void* all = weights.weights;
    for (const Pass& pass : m_Passes)
    {
        const Panels& panels = pass.gemm.GetPanels();
        std::vector<std::byte> taps;
        if (pass.phase && !pass.phase->HasAllTaps())
            taps = m_Phases.value().SelectTaps(*pass.phase, all,
                                               m_Format.quantizedWeights ? 1 : GetDataTypeSize(m_WeightType));
        weights.weights = taps.empty() ? all : taps.data();
        const auto packPanels = [&](Size begin, Size end, unsigned /*thread*/) {
            for (Size index = begin; index < end; ++index)
            {
                const Size group = index / panels.Count();
                const Size panel = index % panels.Count();
                const Size channel = m_Matrices ? 0 : group * m_Columns;
                WeightSource source = weights;
                source.offset = channel * panels.Depth();
                source.columnStride = panels.Depth();
                source.bias += source.bias ? channel : 0;
                source.scales += source.scales ? channel : 0;
                if (m_Matrices)
                    m_Matrices->Locate(source, group, strides);
                panels.Pack(packed + pass.offset + group * panels.TotalBytes() + panel * panels.PanelBytes(), source,
                            panel, panel + 1);
            }
        };
        m_Owner.Split(m_Groups * panels.Count(), static_cast<double>(panels.Kernel().nr * (panels.Depth() + 1)),
                      packPanels);
    }
}

void GemmLayer::PackConstants(std::byte* packed) const
{
    const std::vector<float> bias = ReadBias(m_Bias);
    WeightSource source = {.flip = m_Format.weightFlip, .bias = m_Bias ? bias.data() : nullptr};
    if (m_Format.blockWeights)
        return m_Format.blockWeights->Read(
            source, [&](const WeightSource& read) { Pack(packed, read, m_Matrices.value().DenseWeights()); });
    std::shared_ptr<const void> weights;
    std::vector<float> scales;
    if (const std::optional<WeightOnlyWeights>& quantized = m_Format.quantizedWeights)
    {
        // Taps are selected by whole bytes.
        source.hasNibbles =
            quantized->Bits() == 4 && (!m_Phases || std::ranges::all_of(m_Phases->All(), &Phase::HasAllTaps));
        for (Size channel = 0; channel < (m_Matrices ? 1 : m_Groups) * m_Columns; ++channel)
            scales.push_back(quantized->Scale(channel));
        weights = quantized->Read(source.hasNibbles);
        source.flip = quantized->Flip();
        source.zeroPoint = quantized->Offset();
        source.scales = scales.data();
    }
    else
        weights = m_Weights->Read();
    if (auto* terms = reinterpret_cast<float*>(packed); m_TermCount > 0)
    {
        std::fill_n(terms, 2 * m_TermCount, 0.0F);
        std::ranges::copy(scales, terms);
        if (source.bias)
            std::copy_n(std::exchange(source.bias, nullptr), m_Columns, terms + m_TermCount);
    }
    source.weights = weights.get();
    Pack(packed, source, m_Matrices ? m_Matrices->DenseWeights() : ByteStrides{});
}

void GemmLayer::PackWeights()
{
    if (!m_IsConstant)
        return;
    std::string layout = m_Matrices ? m_Matrices->Packing() : m_Phases.value().Packing();
    for (const Pass& pass : m_Passes)
        layout += ", " + pass.gemm.GetPanels().Layout();
    m_Packed = m_Owner.Pack({m_Weights, m_Bias}, layout, m_PackedBytes,
                            [this](void* packed) { PackConstants(static_cast<std::byte*>(packed)); });
}

void GemmLayer::Configure(const OperandStrides& strides)
{
    for (Pass& pass : m_Passes)
    {
        if (pass.phase)
            m_Phases.value().Lay(pass.gemm.GetRowLayout(), *pass.phase, strides);
        else
            m_Matrices.value().Lay(pass.gemm.GetRowLayout(), strides);
        pass.gemm.Schedule(m_Packed ? static_cast<const std::byte*>(m_Packed.get()) + pass.offset : nullptr);
    }
}

void GemmLayer::Run(GemmOperands operands) const
{
    const void* packed = m_IsConstant ? m_Packed.get() : operands.packed;
    operands.scratchEach = m_ScratchEach;
    if (m_Format.kind == GemmFormat::Kind::Dynamic)
    {
        operands.scales = static_cast<const float*>(packed);
        operands.biases = operands.scales + m_TermCount;
    }
    for (const Pass& pass : m_Passes)
    {
        operands.packed = static_cast<const std::byte*>(packed) + pass.offset;
        pass.gemm.Run(operands);
    }
}

void GemmLayer::Compute(const RowRange& range) const
{
    const auto& [z, y, x] = m_Passes.front().phase->axes;
    ComputePixels(range.operands, range.scratch, (range.image * y.rows.outputSize + range.begin) * x.rows.outputSize,
                  (range.end - range.begin) * x.rows.outputSize, {range.sourceShift, range.resultShift, 0});
}

void GemmLayer::ComputePixels(const OperandsOf<void>& operands, std::byte* scratch, Size first, Size count,
                              const LoopNest::Offsets& shift) const
{
    m_Passes.front().gemm.RunRows({operands.source, operands.result, operands.side, scratch, m_Packed.get()}, shift,
                                  first, count);
}

} // namespace ulna::cpu
