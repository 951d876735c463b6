#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"
#include "backends/cpu/workloads/Panels.hpp"
#include "backends/cpu/workloads/WindowRows.hpp"

namespace ulna::cpu
{

/// What convolution and matrix multiplication share: rows times packed panels, cut into tiles, blocks and tasks.
class Product
{
public:
    // The operands of the rows' loops.
    static constexpr std::size_t Source = 0;
    static constexpr std::size_t Result = 1;
    static constexpr std::size_t Residual = 2;

    /// One of several products of one size: a group of a convolution, or a matrix of a batch.
    struct Group
    {
        LoopNest::Offsets offsets;
        Size weights; ///< Which set of panels it uses.
    };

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

    /// Each element of `rows` is a row of one group's product. Strides count floats. `packed` is the panels, if they
    /// are constant.
    void Schedule(const LoopNest& rows, std::vector<Group> all, const float* packed);
    void Run(const Addresses& addresses) const;
    /// Some rows of every group, on the calling thread, with each operand moved by `shift`.
    void RunRows(const Addresses& addresses, const LoopNest::Offsets& shift, Size first, Size count) const;

private:
    /// Rows by panels, and the weights to bring into the cache meanwhile.
    struct Block
    {
        Size firstRow;
        Size rows;
        Size beginPanel;
        Size endPanel;
        Stretch upcoming = {};
    };

    void RunTask(const Addresses& addresses, Size task, unsigned thread) const;
    void RunBlock(const Addresses& addresses, const Group& group, const Block& block, std::byte* scratch) const;

    const CpuWorkload& m_Owner;
    const Panels m_Panels;
    const Epilogue m_Epilogue;
    std::shared_ptr<const WeightTrail::Link> m_Next;
    LoopNest m_Rows;
    std::vector<Group> m_Groups;
    Size m_RowCount = 0;
    Size m_Tiles = 0;
    // The tasks of a group, from the outermost loop in.
    Size m_Bands = 0;      ///< Of tiles.
    Size m_Blocks = 0;     ///< Of panels.
    Size m_Chunks = 0;     ///< Of a band's tiles.
    Size m_BlocksEach = 0; ///< How many blocks in a row one thread starts with.
    double m_CyclesPerTask = 0;
};

} // namespace ulna::cpu
