// The kernels of a float32 GEMM that skips the zeros of its input, of which a ReLU leaves many. The rules of
// Kernels.hpp hold here too.
//
// The depth is cut into *slices*. For some rows, each slice lists the elements that are not zero, row after row:
//
//     values   | row 0's | row 1's | ...
//     places   | their k within the slice, as bytes
//     ends     | 0 | where row 0's end | where row 1's end | ...
//
// A tile is then one row by a *strip* of the dense microkernel's panels. It loads a weight for each product, so a
// slice of the strip's weights must stay in L1 while all the rows go through it. The terms are added in the dense
// order, and give the same sums if the weights are finite.
#pragma once

#include "backends/cpu/kernels/Microkernel.hpp"

namespace ulna::cpu
{

constexpr Size SliceDepth = 64;
/// Fewer panels have too few accumulators to hide the latency, and more have too many for the registers.
constexpr Size LeastStripPanels = 4;
constexpr Size MostStripPanels = 6;

/// The first slice's lists. Each slice's lie `stride` bytes after those of the one before. The values and the places
/// need room for one more vector.
struct SparseLists
{
    float* values;
    std::uint8_t* places;
    std::uint16_t* ends;
    Size stride;
};

/// Some listed rows by one strip, over the whole depth.
struct SparseStrip
{
    SparseLists lists;
    Size rows;
    Size depth;
    const std::byte* panels;
    Size panelStride; ///< In bytes.
    float* sums;      ///< Scratch for all the rows' accumulators.
    /// For each row, at column 0. A row's residual may be null, or its output.
    float* const* outputs;
    const float* const* residuals;
    Size firstColumn;
    Epilogue epilogue;
    /// Memory to prefetch meanwhile, as far as there is time.
    std::size_t upcoming;
    Size upcomingBytes;
};

struct SparseKernels
{
    const Microkernel* dense; ///< The one whose panels these read.
    /// Lists the part [begin, end) of the depth of a row, from `from` on, and returns how many elements that adds. The
    /// rows and their parts must come in order, and a part is whole vectors.
    Size (*list)(const float* from, Size begin, Size end, Size row, const SparseLists&);
    /// By the strip's panels, less LeastStripPanels.
    void (*multiply[MostStripPanels - LeastStripPanels + 1])(const SparseStrip&);
};

} // namespace ulna::cpu
