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
    Size ScratchEach() const;
    Size PanelCount() const { return DivideUp(m_Columns, Width()); }
    /// Of one group.
    Size PackedBytes() const { return RoundUp(m_Columns, m_Kernels.unit) * m_PaddedDepth; }

    /// Packs one panel of a group to its place after `packed`.
    void Pack(std::int8_t* packed, Size panel, const Byte* weights, Size columnStride, Size depthStride) const;

    /// `packed` is the panels, if they are constant.
    void Schedule(RowLayout layout, const void* packed);
    void Run(const Addresses& addresses) const;

private:
    /// Some rows of a group that a thread has widened, and some of their columns.
    struct Piece
    {
        const std::int16_t* widened;
        Size rows;
        const std::int8_t* panels;
        Size firstColumn; ///< Among those of all groups.
        Size columns;
    };

    Size Width() const { return 2 * m_Kernels.unit; }

    /// Calls visit(row, count, offsets) for each evenly spaced run among so many rows from `first`.
    template <typename Visit>
    void ForEachRun(Size group, Size first, Size rows, const Visit& visit) const;
    void Widen(const Addresses& addresses, Size offset, Size stride, Size rows, Size length, std::int16_t* to) const;
    void WidenWindows(const Addresses& addresses, Size group, Size first, Size rows, std::int16_t* to) const;
    void WidenWindowRow(const Addresses& addresses, std::optional<Size> offset, Size x, Size pixels,
                        std::int16_t* to) const;
    void Multiply(const Piece& piece, Size begin, Size depth, std::int32_t* sums) const;
    void MultiplyWide(const Piece& piece, std::int32_t* sums, std::int64_t* totals) const;
    void RunBlock(const Addresses& addresses, const Tiling::Block& block, std::byte* scratch) const;

    const CpuWorkload& m_Owner;
    const ProductKernels& m_Kernels;
    const Terms& m_Terms;
    const Size m_Columns;
    const Size m_Channels;
    const Size m_Depth;
    const Size m_PaddedDepth;
    const Size m_RowStride; ///< Of the widened rows.
    const Size m_BlockRows;
    const bool m_IsWide; ///< It sums in 64 bits.
    RowLayout m_Layout;
    Tiling m_Tiling;
};

} // namespace ulna::cpu
