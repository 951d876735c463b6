// Convolution and transposed convolution, in one to three dimensions.
//
// The outputs of a transposed convolution that lie a stride apart all use the same taps. Each such *phase* is a plain
// convolution of stride 1, so no zero is ever multiplied. A plain convolution is one phase.
#include "backends/cpu/workloads/Product.hpp"
#include "tensor/Format.hpp"

#include <deque>
#include <numeric>

namespace ulna::cpu
{
namespace
{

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

class ConvolutionWorkload final : public CpuWorkload
{
public:
    explicit ConvolutionWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Weights(setup.chain.Constant(1)), m_Bias(setup.chain.Constant(2)),
          m_ResidualSlot(setup.chain.residualSlot), m_Batch(setup.chain.InputShape(0)[0]),
          m_Spatial(setup.chain.InputShape(0).GetNumDimensions() - 2),
          m_Channels(setup.chain.InputShape(1)[m_Spatial + 1])
    {
        const auto* plain = setup.chain.head.As<ConvolutionDescriptor>();
        const auto* transposed = setup.chain.head.As<TransposedConvolutionDescriptor>();
        m_Groups = plain ? plain->groups : transposed->groups;
        m_Columns = setup.chain.InputShape(1)[0] / m_Groups;
        std::array<std::vector<PhaseAxis>, 3> axes = {{{PhaseAxis()}, {PhaseAxis()}, {PhaseAxis()}}};
        for (unsigned axis = 0; axis < m_Spatial; ++axis)
        {
            const WindowAxis window(plain ? plain->window : transposed->window, axis,
                                    setup.chain.InputShape(1)[axis + 1]);
            const Size from = setup.chain.InputShape(0)[axis + 1];
            const Size to = setup.chain.OutputShape()[axis + 1];
            m_Taps[Place(axis)] = window.size;
            axes[Place(axis)] =
                plain ? std::vector{PhaseAxis{{window, from, 0, to}}} : TransposedPhases(window, from, to);
        }
        for (const PhaseAxis& z : axes[0])
        {
            for (const PhaseAxis& y : axes[1])
            {
                for (const PhaseAxis& x : axes[2])
                    AddPhase(setup, {z, y, x});
            }
        }
        PackInputsFrom(setup.chain, 1);
        m_KernelName = (transposed           ? "transposed "
                        : m_ScratchBytes > 0 ? "direct "
                                             : "") +
                       (m_Phases.empty() ? "" : m_Phases.front().product.GetName());
    }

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

    void AddPhase(const Setup& setup, const std::array<PhaseAxis, 3>& axes)
    {
        Size taps = 1;
        bool inside = true;
        for (const PhaseAxis& axis : axes)
        {
            const WindowRows::Axis& rows = axis.rows;
            taps *= rows.window.size;
            inside =
                inside && rows.IsInside(rows.window.First(0)) && rows.IsInside(rows.window.First(rows.outputSize - 1));
            m_Packing += Format(" {}:{}:{}", axis.firstTap, axis.tapStep, rows.window.size);
        }
        const bool isPointwise = taps == 0 || (taps == 1 && inside);
        m_Phases.push_back({axes, Product(*this, setup, m_Columns, taps * m_Channels), m_PackedSize, isPointwise});
        m_PackedSize += m_Groups * m_Phases.back().product.GetPanels().TotalSize();
        if (!isPointwise)
            m_ScratchBytes = std::max(m_ScratchBytes, WindowRows::TableBytes(taps) * Threads());
    }

    /// The phase's taps of each filter, in its own order.
    std::vector<float> SelectTaps(const Phase& phase, const float* weights) const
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

    void PackPhase(const Phase& phase, float* packed, const float* weights, const float* bias) const
    {
        const bool hasAllTaps = phase.axes[2].tapStep == 1;
        const std::vector<float> selected = hasAllTaps ? std::vector<float>() : SelectTaps(phase, weights);
        const Panels& panels = phase.product.GetPanels();
        const auto packPanels = [&](Size begin, Size end, unsigned /*thread*/) {
            for (Size index = begin; index < end; ++index)
            {
                const Size group = index / panels.Count();
                panels.Pack(packed + phase.packedOffset + group * panels.TotalSize(), index % panels.Count(),
                            (hasAllTaps ? weights : selected.data()) + group * m_Columns * panels.Depth(),
                            panels.Depth(), 1, bias ? bias + group * m_Columns : nullptr);
            }
        };
        Split(m_Groups * panels.Count(), static_cast<double>(panels.PanelSize()), packPanels);
    }

    void Schedule(Phase& phase) const
    {
        std::array<ByteStrides, 3> strides = {InputStrides(0, FloatSize), OutputStrides(FloatSize),
                                              m_ResidualSlot ? InputStrides(*m_ResidualSlot, FloatSize)
                                                             : ByteStrides{}};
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
        phase.product.Schedule(LoopNest(rows, {strides.data(), strides.size()}), std::move(groups));
    }

    void Configure() override
    {
        const auto fill = [this](float* packed) {
            const std::shared_ptr<const void> weights = m_Weights->Read();
            const std::shared_ptr<const void> bias = m_Bias ? m_Bias->Read() : nullptr;
            for (const Phase& phase : m_Phases)
                PackPhase(phase, packed, static_cast<const float*>(weights.get()),
                          static_cast<const float*>(bias.get()));
        };
        const Size width = m_Phases.empty() ? 0 : m_Phases.front().product.GetPanels().Width();
        m_Packed = Pack({m_Weights, m_Bias}, Format("panels {} groups {} taps{}", width, m_Groups, m_Packing),
                        m_PackedSize, fill);
        for (Phase& phase : m_Phases)
            Schedule(phase);
    }

    void Run() const override
    {
        for (const Phase& phase : m_Phases)
            phase.product.Run({Input(0), Output(), m_ResidualSlot ? Input(*m_ResidualSlot) : nullptr,
                               static_cast<const float*>(m_Packed.get()) + phase.packedOffset,
                               phase.windows ? &*phase.windows : nullptr, m_Scratch});
    }

    const ConstantPtr m_Weights;
    const ConstantPtr m_Bias;
    const std::optional<unsigned> m_ResidualSlot;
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

} // namespace

Offer OfferConvolution(const Chain& chain)
{
    if (!chain.Constant(1) || (chain.slots.size() > 2 && !chain.Constant(2)))
        return {.refusal = "its weights and bias must be constant"};
    // Each phase costs a pass, so past some thousands of them the reference does as well.
    constexpr double maxPhases = 4096;
    if (const auto* transposed = chain.head.As<TransposedConvolutionDescriptor>())
    {
        const PerSpatialAxis& stride = transposed->window.stride;
        if (static_cast<double>(stride[0]) * stride[1] * stride[2] > maxPhases)
            return {.refusal = "its strides are too large"};
    }
    return IsDepthwise(chain.head) ? OfferDepthwise(chain) : OfferOf<ConvolutionWorkload>;
}

} // namespace ulna::cpu
