#include "backends/cpu/workloads/conv/Phases.hpp"

#include "base/Format.hpp"

#include <numeric>

namespace ulna::cpu
{
namespace
{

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

const char* Phases::Refusal(const FusedOp& op)
{
    // Each phase costs a pass, so past some thousands of them the reference does as well.
    constexpr double maxPhases = 4096;
    // Along one axis. No memory bounds the window of an empty filter, and each tap would take time.
    constexpr unsigned maxEmptyTaps = 16;
    const TensorShape& filter = op.InputShape(1);
    if (filter.GetNumElements() == 0 && *std::max_element(filter.begin() + 1, filter.end() - 1) > maxEmptyTaps)
        return "its filter is empty, with a large window";
    if (const auto* transposed = op.head.As<TransposedConvolutionDescriptor>())
    {
        // Sorting its taps into phases allocates memory, which a run must not.
        if (!op.Constant(1) || (op.slots.size() == 3 && !op.Constant(2)))
            return "its weights and bias must be constant";
        const PerSpatialAxis& stride = transposed->window.stride;
        if (static_cast<double>(stride[0]) * stride[1] * stride[2] > maxPhases)
            return "its strides are too large";
        // No memory bounds the other sizes of an empty image, so offsets into it could overflow.
        const TensorShape& image = op.InputShape(0);
        if (std::count(image.begin(), image.end() - 1, 0U) > 0)
            return "its image has no pixels";
    }
    return nullptr;
}

Phases::Phases(const FusedOp& op)
    : m_Batch(op.InputShape(0)[0]), m_Spatial(op.InputShape(0).GetNumDimensions() - 2),
      m_Channels(op.InputShape(1)[m_Spatial + 1]), m_IsTransposed(op.head.GetKind() != LayerKind::Convolution)
{
    const auto* plain = op.head.As<ConvolutionDescriptor>();
    const auto* transposed = op.head.As<TransposedConvolutionDescriptor>();
    m_Groups = plain ? plain->groups : transposed->groups;
    m_Columns = op.InputShape(1)[0] / m_Groups;
    std::array<std::vector<PhaseAxis>, 3> axes = {{{PhaseAxis()}, {PhaseAxis()}, {PhaseAxis()}}};
    for (unsigned axis = 0; axis < m_Spatial; ++axis)
    {
        const WindowAxis window(plain ? plain->window : transposed->window, axis, op.InputShape(1)[axis + 1]);
        const Size from = op.InputShape(0)[axis + 1];
        const Size to = op.OutputShape()[axis + 1];
        m_Taps[Place(axis)] = window.size;
        axes[Place(axis)] = plain ? std::vector{PhaseAxis{{window, from, 0, to}}} : TransposedPhases(window, from, to);
    }
    const auto isUnpadded = [](const PhaseAxis& axis) {
        return axis.rows.IsClear(0) && axis.rows.IsClear(axis.rows.outputSize - 1);
    };
    for (const PhaseAxis& z : axes[0])
    {
        for (const PhaseAxis& y : axes[1])
        {
            for (const PhaseAxis& x : axes[2])
            {
                const Size taps = z.rows.window.size * y.rows.window.size * x.rows.window.size;
                m_Phases.push_back(
                    {{z, y, x}, taps, taps == 0 || (taps == 1 && isUnpadded(z) && isUnpadded(y) && isUnpadded(x))});
            }
        }
    }
}

std::string Phases::Prefix() const
{
    return m_IsTransposed ? "transposed " : m_Phases.front().isPointwise ? "" : "direct ";
}

std::string Phases::Packing() const
{
    std::string packing = Format("groups {} taps", m_Groups);
    for (const Phase& phase : m_Phases)
    {
        for (const PhaseAxis& axis : phase.axes)
            packing += Format(" {}:{}:{}", axis.firstTap, axis.tapStep, axis.rows.window.size);
    }
    return packing;
}

std::vector<std::byte> Phases::SelectTaps(const Phase& phase, const void* weights, Size elementSize) const
{
    const auto& [z, y, x] = phase.axes;
    const auto tapOf = [](const PhaseAxis& axis, Size tap) { return axis.firstTap + tap * axis.tapStep; };
    const Size tapBytes = m_Channels * elementSize;
    std::vector<std::byte> selected;
    for (Size filter = 0; filter < m_Groups * m_Columns; ++filter)
    {
        for (Size tap = 0; tap < phase.taps; ++tap)
        {
            const Size row = tap / x.rows.window.size;
            const Size plane = filter * m_Taps[0] + tapOf(z, row / y.rows.window.size);
            const Size index = (plane * m_Taps[1] + tapOf(y, row % y.rows.window.size)) * m_Taps[2] +
                               tapOf(x, tap % x.rows.window.size);
            const std::byte* first = static_cast<const std::byte*>(weights) + index * tapBytes;
            selected.insert(selected.end(), first, first + tapBytes);
        }
    }
    return selected;
}

RowLayout Phases::Lay(const Phase& phase, OperandStrides strides) const
{
    ByteStrides& source = strides[Source];
    const bool readsRows = phase.isPointwise && phase.taps * m_Channels > 0;
    TensorShape rows = {m_Batch};
    LoopNest::Offsets start = {};
    WindowRows::Axes windows;
    for (unsigned axis = 0; axis < m_Spatial; ++axis)
    {
        const PhaseAxis& along = phase.axes[Place(axis)];
        rows.Append(along.rows.outputSize);
        windows[Place(axis)] = along.rows;
        windows[Place(axis)].inputStride = source[axis + 1];
        start[Source] += readsRows ? along.rows.window.First(0) * source[axis + 1] : 0;
        source[axis + 1] *= along.rows.window.stride;
        for (const std::size_t operand : {Result, Side})
        {
            start[operand] += along.start * strides[operand][axis + 1];
            strides[operand][axis + 1] *= along.step;
        }
    }
    const Size batchStride = source[0];
    if (!readsRows)
        source = {};
    std::vector<LoopNest::Offsets> groups;
    for (Size k = 0; k < m_Groups; ++k)
        groups.push_back({start[Source] + k * m_Channels, start[Result] + k * m_Columns, start[Side] + k * m_Columns});
    return {LoopNest(rows, {strides.data(), strides.size()}), std::move(groups),
            phase.isPointwise ? std::nullopt : std::optional(windows), batchStride, m_Channels};
}

} // namespace ulna::cpu
