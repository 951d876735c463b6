// What convolution and matrix multiplication share: rows times packed panels, cut into tiles, blocks and tasks.
#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"
#include "backends/cpu/workloads/Panels.hpp"

namespace ulna::cpu
{

class ProductWorkload : public CpuWorkload
{
protected:
    // The operands of m_Rows.
    static constexpr std::size_t Source = 0;
    static constexpr std::size_t Result = 1;
    static constexpr std::size_t Residual = 2;

    /// One of several products of one size: a group of a convolution, or a matrix of a batch.
    struct Group
    {
        LoopNest::Offsets offsets;
        Size weights; ///< Which set of panels it uses.
    };

    ProductWorkload(const Setup& setup, Size columns, Size depth);

    /// `rows` is the shape of one group's rows, and `source` their strides in the input, in floats.
    void SetRows(const TensorShape& rows, const ByteStrides& source);
    /// Runs every group with `packed`.
    void Multiply(const float* packed) const;

    /// Gives the tile its segments, for `count` rows from `first` on. By default there is one, of `rows` themselves.
    virtual void Gather(GemmTile& /*tile*/, const float* /*source*/, Size /*first*/, Size /*count*/,
                        unsigned /*thread*/) const
    {}

    ByteStrides ResidualStrides() const
    {
        return m_ResidualSlot ? InputStrides(*m_ResidualSlot, FloatSize) : ByteStrides{};
    }

    const Panels m_Panels;
    const unsigned m_SourceSlot;
    std::vector<Group> m_Groups;

private:
    struct Addresses
    {
        const float* source;
        float* result;
        const float* residual;
        const float* packed;
    };
    void RunTask(const Addresses& addresses, Size task, unsigned thread) const;

    const std::optional<unsigned> m_ResidualSlot;
    const Epilogue m_Epilogue;
    LoopNest m_Rows; ///< Each of its elements is a row of the product.
    Size m_RowCount = 0;
    Size m_Tiles = 0;
    // The tasks of a group, from the outermost loop in.
    Size m_Bands = 0;  ///< Of tiles.
    Size m_Blocks = 0; ///< Of panels.
    Size m_Chunks = 0; ///< Of a band's tiles.
    double m_CyclesPerTask = 0;
};

} // namespace ulna::cpu
