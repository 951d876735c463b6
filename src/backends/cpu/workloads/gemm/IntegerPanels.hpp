#pragma once

#include "backends/cpu/kernels/IntegerKernels.hpp"
#include "backends/cpu/workloads/gemm/Matrices.hpp"
#include "backends/cpu/workloads/gemm/Tiling.hpp"

namespace ulna::cpu
{

/// The right side of some integer products of one size, as the int8 panels of a core.
class IntegerPanels
{
public:
    /// Rows in the core's type, by some columns from the start of a panel.
    struct Block
    {
        const Byte* gathered;
        Size rows;
        Size rowStride; ///< In elements.
        int offset;     ///< What stands for zero in the rows.
        const std::int8_t* panels;
        Size columns;
        Size segmentStride = 0;
    };

    /// Weights that the tiles bring into the cache, and use up as they go.
    struct Upcoming
    {
        ByteRange range;
        Size step = 0; ///< As IntegerTile has it.
    };

    /// The depth is cut into so many equal segments.
    IntegerPanels(const IntegerMicrokernel& core, Size columns, Size depth, Size segments = 1);

    const IntegerMicrokernel& Core() const { return m_Core; }
    bool IsOnBytes() const { return m_Core.rowType != Stored::Signed16; }
    /// Of a gathered element.
    Size ElementBytes() const { return IsOnBytes() ? 1 : 2; }
    Size Columns() const { return m_Columns; }
    /// Of each segment.
    Size Depth() const { return m_Depth; }
    Size Width() const { return 2 * m_Core.unit; }
    Size Count() const { return DivideUp(m_Columns, Width()); }
    Size ColumnBytes() const { return m_ColumnBytes; }
    /// Of one product.
    Size TotalBytes() const { return SumStride(m_Columns) * m_ColumnBytes; }
    /// Of the sums that Multiply() gives for so many columns.
    Size SumStride(Size columns) const { return (columns + m_Core.unit - 1) & -m_Core.unit; }
    /// Tells apart the layouts of the panels.
    std::string Packing() const;

    /// Packs so many products on `owner`'s threads. A stored weight xor `flip` is an int8.
    void Pack(const CpuWorkload& owner, Size products, std::int8_t* packed, const Byte* weights, Byte flip,
              const std::function<Matrices::Place(Size product)>& placeOf) const;
    /// Shares out the work. `packed` is the panels, if they are constant.
    Tiling Schedule(const CpuWorkload& owner, const RowLayout& layout, const void* packed) const;
    /// Spreads the block's upcoming weights over its tiles.
    Upcoming UpcomingOf(const Tiling::Block& block) const;
    /// Over `depth` steps from `begin`, in each segment.
    void Multiply(const Block& block, Size begin, Size depth, std::int32_t* sums, Upcoming& upcoming) const;

private:
    void PackPanel(std::int8_t* packed, Size panel, const Byte* weights, Byte flip, const Matrices::Place& place) const;

    const IntegerMicrokernel& m_Core;
    const Size m_Columns;
    const Size m_Segments;
    const Size m_Depth;
    const Size m_PaddedDepth;
    const Size m_ColumnBytes;
};

/// Calls visit(row, count, offsets) for each evenly spaced run among so many rows of a group, from `first`.
template <typename Visit>
void ForEachRun(const RowLayout& layout, Size group, Size first, Size rows, const Visit& visit)
{
    const LoopNest& loops = layout.rows;
    Size run = loops.Rows() == 1 ? 0 : first / loops.RowLength();
    Size within = first - run * loops.RowLength();
    for (Size row = 0; row < rows; ++run, within = 0)
    {
        const Size count = std::min(rows - row, loops.RowLength() - within);
        LoopNest::Offsets offsets = run == 0 ? LoopNest::Offsets{} : loops.OffsetsOfRow(run);
        for (const std::size_t operand : {Source, Result, Side})
            offsets[operand] += layout.groups[group][operand] + within * loops.ElementStride(operand);
        visit(row, count, offsets);
        row += count;
    }
}

} // namespace ulna::cpu
