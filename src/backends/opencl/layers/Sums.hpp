// What the GEMM and depthwise kernels share: their accumulation for each data type, and their packed weights.
#pragma once

#include "layers/Windows.hpp"

namespace ulna::opencl
{

/// Gives the kernel its input as `data`, the epilogue, COLUMNS for the number of neighbouring output channels that a
/// work-item computes, and:
///
///     SUM, Sums                       the type of a sum of up to `terms` products, and a vector of COLUMNS of them
///     BEGIN_SUMS(channel, count)      declares `Sums sums[ROWS]`, all 0, and the offsets `dataZero` and `weightZero`.
///                                     Only `count` channels exist from that one on.
///     MULTIPLY_ADD(a, b, sums)        of Sums
///     END_STEP, END_SUMS              come after each step of the depth, and after the last. A long float sum is
///                                     kept in blocks, and is whole in `sums` only after END_SUMS.
///     EMIT_RUN(channel, count)        adds the bias, requantizes, and stores the run's pixels that exist
///
/// It needs AddGeometry().
void AddSums(Kernel& kernel, const Site& site, int columns, std::int64_t terms);

/// How a layer's weights are arranged, and how a kernel wants them. Packed, each group's columns are filled up with
/// zeros to whole tiles, and the columns of a tile lie side by side.
struct WeightLayout
{
    int matrices = 1;
    int groups = 1;
    int columns = 1;             ///< In each group.
    int depth = 1;               ///< Over all the taps.
    bool areColumnsOuter = true; ///< The layer has them as [columns, depth], and not as [depth, columns].
    int tileColumns = 1;
    /// If set, all the depth steps of one tile are contiguous (a panel), which suits a CPU's caches. Otherwise all the
    /// tiles of one step are, so that adjacent work-items read adjacent weights.
    bool isInPanels = false;

    int CountTilesPerGroup() const { return static_cast<int>(DivideUp(columns, tileColumns)); }
    int CountTiles() const { return groups * CountTilesPerGroup(); }
    int GetTileStride() const { return isInPanels ? depth * tileColumns : tileColumns; }
    int GetDepthStride() const { return isInPanels ? tileColumns : CountTiles() * tileColumns; }
    int GetMatrixStride() const { return CountTiles() * tileColumns * depth; }
};

/// Gives the kernel the site's second input as packed weights, the arguments `tileStride` and `depthStride`, and the
/// macro WEIGHTS(at), which loads one depth step of a tile with the zero point subtracted. Returns the kernels to
/// launch. If the weights arrive at run time, a packing kernel comes first.
std::vector<Kernel> WithWeights(Kernel kernel, const Site& site, const WeightLayout& layout);

/// For a convolution, plain or transposed, in which each group has one input channel.
std::vector<Kernel> DescribeDepthwise(const Site& site);

} // namespace ulna::opencl
