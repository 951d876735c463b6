// Convolution and transposed convolution as GEMMs, in one to three dimensions and in any type.
//
// The outputs of a transposed convolution that lie a stride apart all use the same taps. Each such *phase* is a plain
// convolution of stride 1, so no zero is ever multiplied. A plain convolution is one phase.
#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"
#include "backends/cpu/workloads/conv/WindowRows.hpp"

namespace ulna::cpu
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

struct Phase
{
    std::array<PhaseAxis, 3> axes;
    Size taps;
    bool isPointwise; ///< It has no taps, or one that never leaves the image.

    /// Whether its taps are all the layer's, in their order.
    bool HasAllTaps() const { return axes[2].tapStep == 1; }
};

/// Where the rows of a GEMM lie, in elements.
struct RowLayout
{
    /// Adds a row's offsets to `offsets`, and returns how many rows from that one on are evenly spaced.
    Size Locate(Size row, LoopNest::Offsets& offsets) const
    {
        const Size run = row < rows.RowLength() ? 0 : row / rows.RowLength();
        const Size within = row - run * rows.RowLength();
        const LoopNest::Offsets start = run == 0 ? LoopNest::Offsets{} : rows.OffsetsOfRow(run);
        for (const Operand operand : {Source, Result, Side})
            offsets[operand] += start[operand] + within * rows.ElementStride(operand);
        return rows.RowLength() - within;
    }

    LoopNest rows;
    std::vector<LoopNest::Offsets> groups;
    /// Of a phase that is not pointwise, whose rows then have no source strides of their own.
    std::optional<WindowRows::Axes> windows = {};
    Size batchStride = 0;
    Size channels = 0; ///< Of one group.
};

class Phases
{
public:
    /// Why a layer cannot be run this way, or null.
    static const char* Refusal(const FusedOp& op);

    explicit Phases(const FusedOp& op);

    /// Finds the phases, which keep their addresses from then on. It returns false if new sizes or padding would give a
    /// transposed convolution other phases or taps than its weights were packed for.
    bool Adapt(const Layer& head, const TensorShape& filter);

    const std::vector<Phase>& All() const { return m_Phases; }
    Size Groups() const { return m_Groups; }
    /// Of one group, as are the columns.
    Size Channels() const { return m_Channels; }
    Size Columns() const { return m_Columns; }
    /// "transposed ", "direct " or nothing, for a kernel's name.
    std::string Prefix() const;
    /// Which taps each phase has, for the name of a packing.
    std::string Packing() const;

    /// The phase's taps of each filter, in its own order.
    std::vector<std::byte> SelectTaps(const Phase& phase, const void* weights, Size elementSize) const;
    void Lay(RowLayout& layout, const Phase& phase, OperandStrides strides) const;

private:
    std::size_t Place(unsigned spatialAxis) const { return 3 - m_Spatial + spatialAxis; }

    const unsigned m_Spatial;
    const bool m_IsTransposed;
    unsigned m_Batch = 0;
    Size m_Channels = 0;
    Size m_Columns = 0;
    Size m_Groups = 1;
    std::array<Size, 3> m_Taps = {1, 1, 1};
    std::array<Size, 3> m_Counts = {}; ///< Of the phases along each axis.
    std::vector<Phase> m_Phases;
};

} // namespace ulna::cpu
