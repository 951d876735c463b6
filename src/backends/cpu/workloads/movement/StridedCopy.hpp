#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"

namespace ulna::cpu
{

/// A copy of a tensor that is not empty. It is cut into blocks whose source and result both fit in L1.
class StridedCopy
{
public:
    /// The source's strides may be negative or 0.
    StridedCopy(const TensorShape& shape, Size elementSize, const ByteStrides& to, const ByteStrides& from);

    void Run(const CpuWorkload& workload, std::byte* to, const std::byte* from) const;

private:
    struct Loop
    {
        Size size = 1;
        Size to = 0;
        Size from = 0;
        Size pieces = 1;
    };

    CopyBlock BlockAt(Size index, std::byte* to, const std::byte* from) const;

    std::size_t m_Depth = 1; ///< How many of the loops are in use.
    Size m_Blocks = 1;
    double m_CyclesPerBlock = 0;
    bool m_Prefetches = false;
    /// Innermost first: the bytes that are contiguous on both sides, the three other loops of a block, and the rest.
    std::array<Loop, MaxNumOfTensorDimensions + 1> m_Loops;
};

} // namespace ulna::cpu
