#include "backends/cpu/workloads/conv/DirectConvolution.hpp"

#include "base/Format.hpp"

namespace ulna::cpu
{

DirectConvolution::DirectConvolution(const CpuWorkload& owner, const FusedOp& op,
                                     std::optional<WeightOnlyWeights> narrow)
    : m_Owner(owner), m_Weights(op.Constant(1)), m_Bias(op.Constant(2)), m_IsConstant(!HasVaryingFilters(op.head)),
      m_Narrow(std::move(narrow)), m_Phases(op)
{
    const Size channels = m_Phases.Channels();
    Size wideningBytes = 0;
    for (const Phase& phase : m_Phases.All())
    {
        m_Passes.push_back(
            {phase, Product(owner, op.epilogue, m_Phases.Columns(), phase.taps, channels, m_Narrow), m_PackedSize});
        m_PackedSize += m_Phases.Groups() * m_Passes.back().product.PackedSize();
        const auto& [z, y, x] = phase.axes;
        const Size rows = op.OutputShape()[0] * z.rows.outputSize * y.rows.outputSize * x.rows.outputSize;
        wideningBytes = std::max(wideningBytes, m_Passes.back().product.WideningBytes(rows));
        if (const Size width = x.rows.window.size; !phase.isPointwise)
            m_ScratchEach = std::max(m_ScratchEach, WindowRows::ScratchBytes(phase.taps / width, width, channels));
    }
    m_ScratchEach += wideningBytes;
    m_Name = m_Phases.Prefix() + (m_Passes.empty() ? "" : m_Passes.front().product.GetName());
}

void DirectConvolution::PackPass(const Pass& pass, float* packed, const float* weights, const float* bias) const
{
    std::vector<std::byte> selected;
    if (!pass.phase.HasAllTaps())
    {
        selected = m_Phases.SelectTaps(pass.phase, weights, FloatSize);
        weights = reinterpret_cast<const float*>(selected.data());
    }
    const Panels& panels = pass.product.GetPanels();
    const auto packPanels = [&](Size begin, Size end, unsigned /*thread*/) {
        for (Size index = begin; index < end; ++index)
        {
            const Size group = index / panels.Count();
            const Size column = group * panels.Columns();
            panels.Pack(packed + pass.packedOffset + group * panels.TotalSize(), index % panels.Count(),
                        weights + column * panels.Depth(), panels.Depth(), 1, bias ? bias + column : nullptr);
        }
    };
    m_Owner.Split(m_Phases.Groups() * panels.Count(), static_cast<double>(panels.PanelSize()), packPanels);
}

void DirectConvolution::Pack(float* packed, const float* weights, const float* bias) const
{
    for (const Pass& pass : m_Passes)
        PackPass(pass, packed, weights, bias);
}

void DirectConvolution::PackNarrow(float* packed, const float* bias) const
{
    const bool selects = !std::ranges::all_of(m_Phases.All(), &Phase::HasAllTaps);
    const WeightOnlyWeights::Integers integers = selects ? m_Narrow->ReadBytes() : m_Narrow->Read();
    for (const Pass& pass : m_Passes)
    {
        const std::vector<std::byte> selected =
            selects ? m_Phases.SelectTaps(pass.phase, integers.memory.get(), 1) : std::vector<std::byte>();
        const void* weights = selects ? selected.data() : integers.memory.get();
        const WeightOnlyPanels& panels = *pass.product.GetNarrowPanels();
        const Size depth = pass.product.GetPanels().Depth();
        const auto packPanels = [&](Size begin, Size end, unsigned /*thread*/) {
            for (Size index = begin; index < end; ++index)
            {
                const Size group = index / panels.Count();
                const Size column = group * m_Phases.Columns();
                panels.Pack(packed + pass.packedOffset + group * panels.TotalSize(), index % panels.Count(), weights,
                            integers.areNibbles, {column * depth, depth, 1, column}, bias);
            }
        };
        m_Owner.Split(m_Phases.Groups() * panels.Count(), static_cast<double>(panels.Width() * depth), packPanels);
    }
}

void DirectConvolution::Configure(const OperandStrides& strides)
{
    const auto fill = [this](float* packed) {
        const std::shared_ptr<const void> bias = m_Bias ? m_Bias->Read() : nullptr;
        if (m_Narrow)
            return PackNarrow(packed, static_cast<const float*>(bias.get()));
        Pack(packed, static_cast<const float*>(m_Weights->Read().get()), static_cast<const float*>(bias.get()));
    };
    const std::string packing = m_Passes.empty() ? "" : m_Passes.front().product.Packing();
    if (m_IsConstant)
        m_Packed = m_Owner.Pack({m_Weights, m_Bias}, Format("{} {}", packing, m_Phases.Packing()), m_PackedSize, fill);
    for (Pass& pass : m_Passes)
    {
        RowLayout layout = m_Phases.Lay(pass.phase, strides);
        if (layout.windows)
            pass.windows.emplace(*layout.windows, layout.batchStride, m_Phases.Channels(), m_Phases.Groups());
        pass.product.Schedule(std::move(layout), PanelsOf(pass));
    }
}

Product::Addresses DirectConvolution::AddressesOf(const Pass& pass, const Operands& operands, std::byte* scratch) const
{
    return {operands.source, operands.result, operands.side, PanelsOf(pass), pass.windows ? &*pass.windows : nullptr,
            scratch,         m_ScratchEach};
}

void DirectConvolution::Run(const Operands& operands, std::byte* scratch, const float* packed) const
{
    for (const Pass& pass : m_Passes)
    {
        Product::Addresses addresses = AddressesOf(pass, operands, scratch);
        if (!m_IsConstant)
            addresses.packed = packed + pass.packedOffset;
        pass.product.Run(addresses);
    }
}

void DirectConvolution::Compute(const Band& band) const
{
    const Pass& pass = m_Passes.front();
    const Size width = pass.phase.axes[2].rows.outputSize;
    pass.product.RunRows(AddressesOf(pass, band.operands, band.scratch), {band.sourceShift, band.resultShift, 0},
                         (band.image * pass.phase.axes[1].rows.outputSize + band.begin) * width,
                         (band.end - band.begin) * width);
}

void DirectConvolution::ComputePixels(const Operands& operands, std::byte* scratch, Size first, Size count) const
{
    const Pass& pass = m_Passes.front();
    pass.product.RunRows(AddressesOf(pass, operands, scratch), {}, first, count);
}

} // namespace ulna::cpu
