#pragma once

#include "backends/cpu/workloads/Panels.hpp"
#include "backends/cpu/workloads/Tiling.hpp"
#include "backends/cpu/workloads/WindowRows.hpp"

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

    /// It runs on `owner`'s threads.
    Product(const CpuWorkload& owner, const Epilogue& epilogue, Size columns, Size depth);

    const Panels& GetPanels() const { return m_Panels; }
    std::string GetName() const;

    /// Each element of `rows` is a row of one group's product, from that group's offsets. Strides count floats.
    /// `packed` is the panels, if they are constant.
    void Schedule(const LoopNest& rows, std::vector<LoopNest::Offsets> groups, const float* packed);
    void Run(const Addresses& addresses) const;
    /// Some rows of every group, on the calling thread, with each operand moved by `shift`.
    void RunRows(const Addresses& addresses, const LoopNest::Offsets& shift, Size first, Size count) const;

private:
    void RunBlock(const Addresses& addresses, const LoopNest::Offsets& start, const Tiling::Block& block,
                  std::byte* scratch) const;

    const CpuWorkload& m_Owner;
    const Panels m_Panels;
    const Epilogue m_Epilogue;
    LoopNest m_Rows;
    std::vector<LoopNest::Offsets> m_Groups;
    Tiling m_Tiling;
};

} // namespace ulna::cpu
