// The blocked, threaded GEMM driver behind every convolution and matrix product, in every number format.
//
//     Tiling        cuts the rows and the panels into blocks whose weights stay in L2, and shares them out
//     input policy  Indirect: points the microkernel at the rows, or at a convolution's windows, where they lie
//                   Packed: a RowPacker converts a few rows at a time into a buffer that stays in L1
//     Macrokernel   runs the tiles of a block, and prefetches the next block's weights meanwhile
//     epilogue      in the microkernel's registers for indirect input, and GemmFormat::Store() for packed input.
//                   A longer activation, such as GELU, follows each block or each stored row
//
// A run whose input has many zeros may go to SparseGemm instead.
#pragma once

#include "backends/cpu/workloads/conv/Phases.hpp"
#include "backends/cpu/workloads/gemm/GemmFormat.hpp"
#include "backends/cpu/workloads/gemm/Macrokernel.hpp"
#include "backends/cpu/workloads/gemm/SparseGemm.hpp"
#include "backends/cpu/workloads/gemm/Tiling.hpp"

namespace ulna::cpu
{

/// The sizes of one group.
struct GemmShape
{
    Size rows;
    Size columns;
    /// A row has `taps` runs of so many channels. They are the windows of `phase`, if there is one.
    Size taps;
    Size channels;
    const Phase* phase = nullptr;
    bool mayBeSparse = false; ///< Whether it is the only group, and its weights are constant.

    Size Depth() const { return taps * channels; }
};

class GemmTask;

/// The input policy of a microkernel that takes packed rows.
class RowPacker
{
public:
    static constexpr Size MaxRows = 4 * MaxStoredRows; ///< In one PackedRows that the microkernel does not requantize.

    virtual ~RowPacker() = default;
    /// Sets the two fields below. The arguments and the result are those of Gemm::Adapt().
    virtual bool Adapt(const GemmShape& shape, bool keepsLayout) = 0;
    /// Packs the rows of the task's block, a few at a time, and has the task multiply them.
    virtual void Run(GemmTask& task) const = 0;

    Size bufferBytes = 0; ///< That each thread needs.
    Size segments = 1;    ///< In which each packed row lies.
};

/// With `needsSlack`, each row is one segment in the buffer, and is followed by spare elements. With `requantizes`, the
/// microkernel stores the results itself, so no accumulators limit how many rows go at once.
std::unique_ptr<RowPacker> MakeIntegerRowPacker(const GemmFormat& format, const Microkernel& kernel, bool needsSlack,
                                                bool requantizes);
std::unique_ptr<RowPacker> MakeDynamicRowPacker(const GemmFormat& format);

/// Several GEMMs of one shape, called *groups*: those of a grouped convolution, or the matrices of a batch.
class Gemm
{
public:
    /// It runs on `owner`'s threads. Both that and the format must outlive it.
    Gemm(const CpuWorkload& owner, const GemmFormat& format) : m_Owner(owner), m_Format(format) {}

    /// Chooses the microkernel and the input policy. With `keepsLayout`, the weights are those of the last call and
    /// must keep their packed layout. Returns false if that layout cannot serve the shape.
    bool Adapt(const GemmShape& shape, bool keepsLayout);

    /// The layout of each group's packed weights.
    const Panels& GetPanels() const { return m_Panels; }
    std::string GetName() const;
    Size ScratchEach() const;

    /// Fill this in before each Schedule().
    RowLayout& GetRowLayout() { return m_Layout; }
    /// Plans the blocks. `packed` is null unless the weights are constant.
    void Schedule(const void* packed);
    void Run(const GemmOperands& operands) const;
    /// Some rows of every group, on the calling thread, with the operands moved by `shift`. Only for Kind::Float.
    void RunRows(const GemmOperands& operands, const LoopNest::Offsets& shift, Size first, Size count) const;

private:
    friend GemmTask;

    Size DequantizedBytes() const;
    Size AccumulatorBytes() const;
    void RunIndirect(const GemmOperands& operands, LoopNest::Offsets start, const Tiling::Block& block,
                     const PanelRange& range, std::byte* scratch) const;
    /// The dense way, for some of the rows and the panels that SparseGemm leaves.
    void FinishSparse(const SparseGemm::Work& work, Size begin, Size end, std::byte* scratch) const;
    void Activate(void* output, const LoopNest::Offsets& start, const Tiling::Block& block, Size columns) const;
    void DequantizeAndRun(const GemmOperands& operands, Tiling::Block block, unsigned thread) const;

    const CpuWorkload& m_Owner;
    const GemmFormat& m_Format;
    bool m_SumsIn64Bits = false;
    bool m_TilesRequantize = false;
    bool m_CorrectsSums = false; ///< For zero points of the weights that the microkernel does not take.
    const Microkernel* m_Kernel = nullptr;
    std::unique_ptr<RowPacker> m_Packer; ///< Null for indirect input.
    Panels m_Panels;
    /// If quantized weights meet many rows: the float panels that they are dequantized into, so many at a time.
    std::optional<Panels> m_FloatPanels;
    Size m_DequantizedPanels = 0;
    mutable HeldBlocks m_Dequantized; ///< Counted through the groups.
    Size m_IndirectionBytes = 0;
    RowLayout m_Layout;
    std::optional<WindowRows> m_Windows;
    /// If it has a count, each tile goes on through all the groups, and the layout lists only the first.
    GemmTile::Repeat m_AcrossGroups = {};
    bool m_PrefetchesInput = false;
    bool m_MayStreamWeights = false;
    Tiling m_Tiling;
    std::unique_ptr<SparseGemm> m_Sparse; ///< Null if that could never pay.
    Size m_SparseBytes = 0;
};

} // namespace ulna::cpu
