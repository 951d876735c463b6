#include "backends/cpu/workloads/conv/Phases.hpp"

#include "base/Format.hpp"

#include <numeric>

namespace ulna::cpu
{
namespace
{

/// The phase whose first output is `start`.
PhaseAxis TransposedPhase(const WindowAxis& layer, Size inputSize, Size outputSize, Size start)
{
    const Size common = std::gcd(layer.stride, layer.dilation);
    const Size period = layer.stride / common;
    // Later taps read earlier inputs, so the phase takes them from the last.
    Size last = layer.size - 1;
    while (last >= 0 && (start + layer.padBefore - last * layer.dilation) % layer.stride != 0)
        --last;
    WindowAxis window;
    window.size = last < 0 ? 0 : last / period + 1;
    window.dilation = layer.dilation / common;
    window.padBefore = (last * layer.dilation - start - layer.padBefore) / layer.stride;
    return {{window, inputSize, 0, DivideUp(outputSize - start, layer.stride)}, start, layer.stride, last, -period};
}

/// No memory bounds the window of an empty filter, and each tap would take time.
bool IsEmptyWithLargeWindow(const TensorShape& filter)
{
    constexpr unsigned maxTaps = 16; // Along one axis.
    return filter.GetNumElements() == 0 && *std::max_element(filter.begin() + 1, filter.end() - 1) > maxTaps;
}

} // namespace

const char* Phases::Refusal(const FusedOp& op)
{
    // Each phase costs a pass, so past some thousands of them the reference does as well.
    constexpr double maxPhases = 4096;

    if (IsEmptyWithLargeWindow(op.InputShape(1)))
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
    : m_Spatial(op.InputShape(0).GetNumDimensions() - 2), m_IsTransposed(op.head.GetKind() != LayerKind::Convolution),
      m_Groups(m_IsTransposed ? op.head.As<TransposedConvolutionDescriptor>()->groups
                              : op.head.As<ConvolutionDescriptor>()->groups)
{}

bool Phases::Adapt(const Layer& head, const TensorShape& filter)
{
    const TensorShape& input = head.GetInputs()[0].info.GetShape();
    const TensorShape& output = head.GetOutputs()[0].info.GetShape();
    const Window& window = WindowOf(head);
    std::array<Size, 3> counts = {1, 1, 1};
    for (unsigned axis = 0; m_IsTransposed && axis < m_Spatial; ++axis)
        counts[Place(axis)] = std::min(window.stride[axis], output[axis + 1]);
    const bool isNew = m_Phases.empty();
    if ((!isNew && counts != m_Counts) || IsEmptyWithLargeWindow(filter))
        return false;

    m_Counts = counts;
    m_Batch = input[0];
    m_Channels = filter[m_Spatial + 1];
    m_Columns = filter[0] / m_Groups;
    m_Phases.resize(static_cast<std::size_t>(counts[0] * counts[1] * counts[2]));
    std::array<Size, 3> starts = {};
    for (Phase& phase : m_Phases)
    {
        phase.taps = 1;
        bool isUnpadded = true;
        for (unsigned axis = 0; axis < m_Spatial; ++axis)
        {
            const std::size_t place = Place(axis);
            const WindowAxis whole(window, axis, m_Taps[place] = filter[axis + 1]);
            const PhaseAxis along = m_IsTransposed
                                        ? TransposedPhase(whole, input[axis + 1], output[axis + 1], starts[place])
                                        : PhaseAxis{{whole, input[axis + 1], 0, output[axis + 1]}};
            if (!isNew && along.firstTap != phase.axes[place].firstTap)
                return false;
            phase.axes[place] = along;
            phase.taps *= along.rows.window.size;
            isUnpadded &= along.rows.IsClear(0) && along.rows.IsClear(along.rows.outputSize - 1);
        }
        phase.isPointwise = phase.taps == 0 || (phase.taps == 1 && isUnpadded);
        for (std::size_t place = 3; place-- > 0 && ++starts[place] == counts[place];)
            starts[place] = 0;
    }
    return true;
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

void Phases::Lay(RowLayout& layout, const Phase& phase, OperandStrides strides) const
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
    layout.batchStride = source[0];
    if (!readsRows)
        source = {};
    layout.rows = LoopNest(rows, {strides.data(), strides.size()});
    layout.groups.clear();
    for (Size k = 0; k < m_Groups; ++k)
        layout.groups.push_back(
            {start[Source] + k * m_Channels, start[Result] + k * m_Columns, start[Side] + k * m_Columns});
    layout.windows = phase.isPointwise ? std::nullopt : std::optional(windows);
    layout.channels = m_Channels;
}

} // namespace ulna::cpu
