#pragma once

#include "backends/cpu/workloads/conv/Phases.hpp"
#include "backends/cpu/workloads/gemm/Tiling.hpp"
#include "backends/cpu/workloads/gemm/WeightOnlyPanels.hpp"

namespace ulna::cpu
{

/// What convolution and matrix multiplication share: float32 rows times packed panels.
class Product
{
public:
    struct Addresses
    {
        const float* source;
        float* result;
        const float* residual;
        const float* packed;
        /// Finds each row's segments in the source, with the scratch. Without it, a row is one segment.
        const WindowRows* windows = nullptr;
        std::byte* scratch = nullptr;
        Size scratchEach = 0; ///< Of each thread.
    };

    /// A row has `taps` runs of so many channels. It runs on `owner`'s threads. With `narrow`, which must outlive it,
    /// its packed weights are narrow panels.
    Product(const CpuWorkload& owner, const Epilogue& epilogue, Size columns, Size taps, Size channels,
            const std::optional<WeightOnlyWeights>& narrow);

    const Panels& GetPanels() const { return m_Panels; }
    const std::optional<WeightOnlyPanels>& GetNarrowPanels() const { return m_Narrow; }
    std::string GetName() const;
    /// Names the layout of the packed weights.
    std::string Packing() const;
    /// Of one group, in floats.
    Size PackedSize() const { return m_Narrow ? m_Narrow->TotalSize() : m_Panels.TotalSize(); }
    /// The bytes at the end of each thread's scratch that it needs if a group has up to so many rows.
    Size WideningBytes(Size rows) const;

    /// `packed` is the panels, if they are constant.
    void Schedule(RowLayout layout, const float* packed);
    void Run(const Addresses& addresses) const;
    /// Some rows of every group, on the calling thread, with each operand moved by `shift`.
    /// The weights must not be narrow.
    void RunRows(const Addresses& addresses, const LoopNest::Offsets& shift, Size first, Size count) const;

private:
    /// The first panel, counted through the groups, of those that a thread's scratch holds.
    struct alignas(CacheLineBytes) Widened
    {
        Size first;
    };

    Size PanelsWidenedAtOnce() const;
    void WidenAndRun(const Addresses& addresses, const Tiling::Block& block, unsigned thread) const;
    /// `packed` starts with the group's panel `origin`.
    void RunBlock(const Addresses& addresses, const LoopNest::Offsets& start, const Tiling::Block& block,
                  std::byte* scratch, const float* packed, Size origin = 0) const;

    const CpuWorkload& m_Owner;
    const Panels m_Panels;
    std::optional<WeightOnlyPanels> m_Narrow;
    bool m_HasFewRows = false;  ///< So its tiles read the narrow panels.
    bool m_StreamsRows = false; ///< So its tiles prefetch rows, and not weights.
    mutable std::vector<Widened> m_Widened;
    const Epilogue m_Epilogue;
    LoopNest m_Rows;
    std::vector<LoopNest::Offsets> m_Groups;
    /// If it has a count, each tile goes on through all the groups, and only the first is in `m_Groups`.
    GemmTile::Repeat m_AcrossGroups = {};
    Tiling m_Tiling;
};

} // namespace ulna::cpu
