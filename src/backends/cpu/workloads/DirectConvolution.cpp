#include "backends/cpu/workloads/DirectConvolution.hpp"

#include "tensor/Format.hpp"

#include <numeric>

namespace ulna::cpu
{
namespace
{

using PhaseAxis = DirectConvolution::PhaseAxis;

std::vector<PhaseAxis> TransposedPhases(const WindowAxis& layer, Size inputSize, Size outputSize)
{
    const Size common = std::gcd(layer.stride, layer.dilation);
    const Size period = layer.stride / common;
    std::vector<PhaseAxis> phases;
    for (Size start = 0; start < std::min(layer.stride, outputSize); ++start)
    {
        // Later taps read earlier inputs, so the phase takes them from the last.
        Size last = layer.size - 1;
        while (last >= 0 && (start + layer.padBefore - last * layer.dilation) % layer.stride != 0)
            --last;
        WindowAxis window;
        window.size = last < 0 ? 0 : last / period + 1;
        window.dilation = layer.dilation / common;
        window.padBefore = (last * layer.dilation - start - layer.padBefore) / layer.stride;
        phases.push_back(
            {{window, inputSize, 0, DivideUp(outputSize - start, layer.stride)}, start, layer.stride, last, -period});
    }
    return phases;
}

} // namespace

DirectConvolution::DirectConvolution(const CpuWorkload& owner, const Chain& chain)
    : m_Owner(owner), m_Weights(chain.Constant(1)), m_Bias(chain.Constant(2)),
      m_IsConstant(!HasVaryingFilters(chain.head)), m_Batch(chain.InputShape(0)[0]),
      m_Spatial(chain.InputShape(0).GetNumDimensions() - 2), m_Channels(chain.InputShape(1)[m_Spatial + 1])
{
    const auto* plain = chain.head.As<ConvolutionDescriptor>();
    const auto* transposed = chain.head.As<TransposedConvolutionDescriptor>();
    m_Groups = plain ? plain->groups : transposed->groups;
    m_Columns = chain.InputShape(1)[0] / m_Groups;
    std::array<std::vector<PhaseAxis>, 3> axes = {{{PhaseAxis()}, {PhaseAxis()}, {PhaseAxis()}}};
    for (unsigned axis = 0; axis < m_Spatial; ++axis)
    {
        const WindowAxis window(plain ? plain->window : transposed->window, axis, chain.InputShape(1)[axis + 1]);
        const Size from = chain.InputShape(0)[axis + 1];
        const Size to = chain.OutputShape()[axis + 1];
        m_Taps[Place(axis)] = window.size;
        axes[Place(axis)] = plain ? std::vector{PhaseAxis{{window, from, 0, to}}} : TransposedPhases(window, from, to);
    }
    for (const PhaseAxis& z : axes[0])
    {
        for (const PhaseAxis& y : axes[1])
        {
            for (const PhaseAxis& x : axes[2])
                AddPhase(chain.epilogue, {z, y, x});
        }
    }
    m_Name = (transposed          ? "transposed "
              : m_ScratchEach > 0 ? "direct "
                                  : "") +
             (m_Phases.empty() ? "" : m_Phases.front().product.GetName());
}

void DirectConvolution::AddPhase(const Epilogue& epilogue, const std::array<PhaseAxis, 3>& axes)
{
    Size taps = 1;
    bool inside = true;
    for (const PhaseAxis& axis : axes)
    {
        const WindowRows::Axis& rows = axis.rows;
        taps *= rows.window.size;
        inside = inside && rows.IsInside(rows.window.First(0)) && rows.IsInside(rows.window.First(rows.outputSize - 1));
        m_Packing += Format(" {}:{}:{}", axis.firstTap, axis.tapStep, rows.window.size);
    }
    const bool isPointwise = taps == 0 || (taps == 1 && inside);
    m_Phases.push_back({axes, Product(m_Owner, epilogue, m_Columns, taps * m_Channels), m_PackedSize, isPointwise});
    m_PackedSize += m_Groups * m_Phases.back().product.GetPanels().TotalSize();
    if (const Size width = axes[2].rows.window.size; !isPointwise)
        m_ScratchEach = std::max(m_ScratchEach, WindowRows::ScratchBytes(taps / width, width, m_Channels));
}

/// The phase's taps of each filter, in its own order.
std::vector<float> DirectConvolution::SelectTaps(const Phase& phase, const float* weights) const
{
    const auto& [z, y, x] = phase.axes;
    const auto tapOf = [](const PhaseAxis& axis, Size tap) { return axis.firstTap + tap * axis.tapStep; };
    std::vector<float> selected;
    for (Size filter = 0; filter < m_Groups * m_Columns; ++filter)
    {
        for (Size tap = 0; tap < z.rows.window.size * y.rows.window.size * x.rows.window.size; ++tap)
        {
            const Size row = tap / x.rows.window.size;
            const Size plane = filter * m_Taps[0] + tapOf(z, row / y.rows.window.size);
            const Size index = (plane * m_Taps[1] + tapOf(y, row % y.rows.window.size)) * m_Taps[2] +
                               tapOf(x, tap % x.rows.window.size);
            selected.insert(selected.end(), weights + index * m_Channels, weights + (index + 1) * m_Channels);
        }
    }
    return selected;
}

void DirectConvolution::PackPhase(const Phase& phase, float* packed, const float* weights, const float* bias) const
{
    const bool hasAllTaps = phase.axes[2].tapStep == 1;
    const std::vector<float> selected = hasAllTaps ? std::vector<float>() : SelectTaps(phase, weights);
    const Panels& panels = phase.product.GetPanels();
    const auto packPanels = [&](Size begin, Size end, unsigned /*thread*/) {
        for (Size index = begin; index < end; ++index)
        {
            const Size group = index / panels.Count();
            panels.Pack(packed + phase.packedOffset + group * panels.TotalSize(), index % panels.Count(),
                        (hasAllTaps ? weights : selected.data()) + group * m_Columns * panels.Depth(), panels.Depth(),
                        1, bias ? bias + group * m_Columns : nullptr);
        }
    };
    m_Owner.Split(m_Groups * panels.Count(), static_cast<double>(panels.PanelSize()), packPanels);
}

void DirectConvolution::Pack(float* packed, const float* weights, const float* bias) const
{
    for (const Phase& phase : m_Phases)
        PackPhase(phase, packed, weights, bias);
}

void DirectConvolution::Schedule(Phase& phase, OperandStrides strides) const
{
    ByteStrides& source = strides[Product::Source];
    const bool readsRows = phase.isPointwise && phase.product.GetPanels().Depth() > 0;
    TensorShape rows = {m_Batch};
    LoopNest::Offsets start = {};
    WindowRows::Axes windows;
    for (unsigned axis = 0; axis < m_Spatial; ++axis)
    {
        const PhaseAxis& along = phase.axes[Place(axis)];
        rows.Append(along.rows.outputSize);
        windows[Place(axis)] = along.rows;
        windows[Place(axis)].inputStride = source[axis + 1];
        start[Product::Source] += readsRows ? along.rows.window.First(0) * source[axis + 1] : 0;
        source[axis + 1] *= along.rows.window.stride;
        for (const std::size_t operand : {Product::Result, Product::Residual})
        {
            start[operand] += along.start * strides[operand][axis + 1];
            strides[operand][axis + 1] *= along.step;
        }
    }
    if (!phase.isPointwise)
        phase.windows.emplace(windows, source[0], m_Channels);
    if (!readsRows)
        source = {};
    std::vector<Product::Group> groups;
    for (Size k = 0; k < m_Groups; ++k)
        groups.push_back({{start[0] + k * m_Channels, start[1] + k * m_Columns, start[2] + k * m_Columns}, k});
    phase.product.Schedule(LoopNest(rows, {strides.data(), strides.size()}), std::move(groups), PanelsOf(phase));
}

void DirectConvolution::Configure(const OperandStrides& strides)
{
    const auto fill = [this](float* packed) {
        const std::shared_ptr<const void> weights = m_Weights->Read();
        const std::shared_ptr<const void> bias = m_Bias ? m_Bias->Read() : nullptr;
        Pack(packed, static_cast<const float*>(weights.get()), static_cast<const float*>(bias.get()));
    };
    const Size width = m_Phases.empty() ? 0 : m_Phases.front().product.GetPanels().Width();
    if (m_IsConstant)
        m_Packed = m_Owner.Pack({m_Weights, m_Bias}, Format("panels {} groups {} taps{}", width, m_Groups, m_Packing),
                                m_PackedSize, fill);
    for (Phase& phase : m_Phases)
        Schedule(phase, strides);
}

Product::Addresses DirectConvolution::AddressesOf(const Phase& phase, const Operands& operands,
                                                  std::byte* scratch) const
{
    return {operands.source, operands.result, operands.side, PanelsOf(phase), phase.windows ? &*phase.windows : nullptr,
            scratch,         m_ScratchEach};
}

void DirectConvolution::Run(const Operands& operands, std::byte* scratch, const float* packed) const
{
    for (const Phase& phase : m_Phases)
    {
        Product::Addresses addresses = AddressesOf(phase, operands, scratch);
        if (!m_IsConstant)
            addresses.packed = packed + phase.packedOffset;
        phase.product.Run(addresses);
    }
}

void DirectConvolution::Compute(const Band& band) const
{
    const Phase& phase = m_Phases.front();
    const Size width = phase.axes[2].rows.outputSize;
    phase.product.RunRows(AddressesOf(phase, band.operands, band.scratch), {band.sourceShift, band.resultShift, 0},
                          (band.image * phase.axes[1].rows.outputSize + band.begin) * width,
                          (band.end - band.begin) * width);
}

} // namespace ulna::cpu
