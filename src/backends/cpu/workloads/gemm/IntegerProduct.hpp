#pragma once

#include "backends/cpu/workloads/conv/PaddedRows.hpp"
#include "backends/cpu/workloads/gemm/IntegerPanels.hpp"
#include "backends/cpu/workloads/gemm/Requantizer.hpp"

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
        Terms(const IntegerKernels& kernels, const FusedOp& op);

        Requantizer requantizer;
        Stored source;
        Size resultSize; ///< Of an element.
        Byte weightFlip; ///< A stored weight xor this is an int8.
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

    /// A row has `taps` runs of so many channels. They are the windows of the phase, if there is one.
    IntegerProduct(const CpuWorkload& owner, const Terms& terms, Size columns, Size taps, Size channels,
                   const Phase* phase = nullptr);

    std::string GetName() const;
    const IntegerPanels& GetPanels() const { return m_Panels; }
    Size ScratchEach() const;

    /// `packed` is the panels, if they are constant.
    void Schedule(RowLayout layout, const void* packed);
    void Run(const Addresses& addresses) const;

private:
    /// Some rows of a group that a thread has gathered, and some of their columns.
    struct Piece : IntegerPanels::Block
    {
        std::int32_t* rowTotals; ///< Only if the weights have offsets.
        Size firstColumn;        ///< Among those of all groups.
        IntegerPanels::Upcoming& upcoming;
    };

    Size RowBytes() const { return m_RowStride * m_Panels.ElementBytes(); }
    /// The rows follow them in a thread's scratch.
    Size SumBytes() const;
    int GatheredOffset(const Addresses& addresses) const;

    void Gather(const Addresses& addresses, Size offset, Size stride, Size rows, Size length, Byte* to,
                Size toStride) const;
    void GatherWindows(const Addresses& addresses, Size group, Size first, Size rows, Byte* to) const;
    void GatherWindowRow(const Addresses& addresses, std::optional<Size> offset, Size x, Size pixels, Byte* to) const;
    void GatherRows(const Addresses& addresses, Size group, Size first, Piece& piece, Byte* to) const;
    void PadRow(const Addresses& addresses, Size image, Size y, Size begin, Size end, Byte* to) const;
    void TotalRows(const Piece& piece, Size begin, Size depth) const;
    void Multiply(const Piece& piece, Size begin, Size depth, std::int32_t* sums) const;
    void MultiplyWide(const Piece& piece, std::int32_t* sums, std::int64_t* totals) const;
    void RunPiece(const Addresses& addresses, const Tiling::Block& block, Size first, Piece piece,
                  std::byte* scratch) const;
    void RunGathered(const Addresses& addresses, const Tiling::Block& block, std::byte* scratch) const;
    void RunPadded(const Addresses& addresses, const Tiling::Block& block, std::byte* scratch) const;

    const CpuWorkload& m_Owner;
    const IntegerGemmKernels& m_Kernels;
    const Terms& m_Terms;
    const Size m_Channels;
    const Size m_Depth;
    const bool m_IsWide; ///< It sums in 64 bits.
    const IntegerMicrokernel& m_Core;
    const std::optional<PaddedRows> m_Padded;
    const IntegerPanels m_Panels;
    const Size m_RowStride; ///< Of the gathered rows, in elements.
    const Size m_BlockRows;
    RowLayout m_Layout;
    Tiling m_Tiling;
};

} // namespace ulna::cpu
