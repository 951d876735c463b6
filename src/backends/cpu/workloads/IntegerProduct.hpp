#pragma once

#include "backends/cpu/workloads/Matrices.hpp"
#include "backends/cpu/workloads/Requantizer.hpp"
#include "backends/cpu/workloads/Tiling.hpp"

namespace ulna::cpu
{

Stored StoredAs(DataType type);

/// What the integer convolutions and matrix products share: rows or windows, times int8 panels.
class IntegerProduct
{
public:
    /// All that is the same for each phase of a layer.
    struct Terms
    {
        Terms(const IntegerKernels& kernels, const Chain& chain);

        Requantizer requantizer;
        Stored source;
        Size resultSize; ///< Of an element.
        bool unsignedWeights;
        /// For each column, of the weights as int8. It is empty if they are all 0.
        std::vector<std::int32_t> weightOffsets;
        bool groupsShareColumns; ///< As the matrices of a batch do.
    };

    struct Addresses
    {
        const std::byte* source;
        const std::byte* sourceEnd;
        int sourceOffset;
        std::byte* result;
        const Byte* residual;
        const std::int8_t* packed;
        std::byte* scratch;
        Size scratchEach;
    };

    /// A row has `taps` runs of so many channels.
    IntegerProduct(const CpuWorkload& owner, const Terms& terms, Size columns, Size taps, Size channels);

    std::string GetName() const;
    /// Tells apart the layouts of the panels.
    std::string Packing() const;
    Size ScratchEach() const;
    Size PanelCount() const { return DivideUp(m_Columns, Width()); }
    /// Of one group.
    Size PackedBytes() const { return RoundUp(m_Columns, m_Core.unit) * m_ColumnBytes; }

    /// Packs one panel of a group to its place after `packed`.
    void Pack(std::int8_t* packed, Size panel, const Byte* weights, Size columnStride, Size depthStride) const;

    /// `packed` is the panels, if they are constant.
    void Schedule(RowLayout layout, const void* packed);
    void Run(const Addresses& addresses) const;

private:
    /// Some rows of a group that a thread has gathered, and some of their columns.
    struct Piece
    {
        const Byte* gathered;
        Size rows;
        int offset;              ///< What stands for zero in them.
        std::int32_t* rowTotals; ///< Only if the weights have offsets.
        const std::int8_t* panels;
        Size firstColumn; ///< Among those of all groups.
        Size columns;
    };

    Size Width() const { return 2 * m_Core.unit; }
    bool IsOnBytes() const { return m_Core.rowType != Stored::Signed16; }
    /// Of a gathered element.
    Size ElementBytes() const { return IsOnBytes() ? 1 : 2; }
    Size RowBytes() const { return m_RowStride * ElementBytes(); }
    int GatheredOffset(const Addresses& addresses) const;

    /// Calls visit(row, count, offsets) for each evenly spaced run among so many rows from `first`.
    template <typename Visit>
    void ForEachRun(Size group, Size first, Size rows, const Visit& visit) const;
    void Gather(const Addresses& addresses, Size offset, Size stride, Size rows, Size length, Byte* to) const;
    void GatherWindows(const Addresses& addresses, Size group, Size first, Size rows, Byte* to) const;
    void GatherWindowRow(const Addresses& addresses, std::optional<Size> offset, Size x, Size pixels, Byte* to) const;
    void TotalRows(const Piece& piece, Size begin, Size depth) const;
    void Multiply(const Piece& piece, Size begin, Size depth, std::int32_t* sums) const;
    void MultiplyWide(const Piece& piece, std::int32_t* sums, std::int64_t* totals) const;
    void RunBlock(const Addresses& addresses, const Tiling::Block& block, std::byte* scratch) const;

    const CpuWorkload& m_Owner;
    const ProductKernels& m_Kernels;
    const Terms& m_Terms;
    const Size m_Columns;
    const Size m_Channels;
    const Size m_Depth;
    const bool m_IsWide; ///< It sums in 64 bits.
    const IntegerCore& m_Core;
    const Size m_PaddedDepth;
    const Size m_ColumnBytes; ///< In a panel.
    const Size m_RowStride;   ///< Of the gathered rows, in elements.
    const Size m_BlockRows;
    RowLayout m_Layout;
    Tiling m_Tiling;
};

} // namespace ulna::cpu
