#pragma once

#include "backends/cpu/workloads/gemm/Gemm.hpp"

namespace ulna::cpu
{

/// The accumulators of packed rows that one thread holds at a time.
constexpr Size AccumulatorCount = MaxStoredRows * MaxStoredColumns + WidenedSlack;

/// One block of a Gemm with packed input, on one thread.
class GemmTask
{
public:
    GemmTask(const Gemm& gemm, const GemmOperands& addresses, const Tiling::Block& part, std::byte* scratch);

    /// Multiplies the rows by the block's panels, and stores the results.
    void Multiply(const PackedRows& rows);
    /// The same for several whole lines of one image, of which `rows` is the first. They lie `lineStride` elements
    /// apart. Only for a microkernel that requantizes. Each tile then goes down through all the lines in one call.
    void MultiplyLines(const PackedRows& rows, Size lines, Size lineStride);

    /// Calls visit(row, count, offsets) for each evenly spaced run among so many rows of the group, from `first` on.
    template <typename Visit>
    void ForEachRun(Size first, Size rows, const Visit& visit) const
    {
        for (Size row = 0, count = 0; row < rows; row += count)
        {
            LoopNest::Offsets offsets = layout.groups[block.group];
            count = std::min(rows - row, layout.Locate(first + row, offsets));
            visit(row, count, offsets);
        }
    }

    const GemmOperands& operands;
    const RowLayout& layout;
    const Tiling::Block& block;
    const Size beginColumn;
    const Size endColumn;
    std::byte* const buffer; ///< For the RowPacker.

private:
    void SumRows(const PackedRows& rows, Size begin, Size depth);
    Requantizer::Target TargetOf(Size rows, const LoopNest::Offsets& at, Size column, Size columns) const;
    void MultiplyAndRequantize(const PackedRows& rows, const std::byte* packed);
    void Accumulate(const PackedRows& rows, const PanelRange& range, Size channel, Size stride);

    const Gemm& m_Gemm;
    Macrokernel m_Macrokernel;
    std::int32_t* const m_Accumulators;
    TileRequantization m_Terms = {};
    std::array<std::int32_t, RowPacker::MaxRows> m_RowSums; ///< Written only if the weights have zero points.
};

} // namespace ulna::cpu
