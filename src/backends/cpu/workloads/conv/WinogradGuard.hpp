// Winograd's transforms mix all the pixels of a patch, so every result of a tile gets rounding errors in proportion to
// the largest of them, where the direct way's errors follow the result's own window. The guard finds the tiles, and the
// filters, for which that matters:
//
// - A patch whose points are far larger than one of its windows, as beside a fill value, a NaN or an infinity.
// - A pixel with much the same value in every channel, if a filter's weights cancel that value.
// - Filters that cancel any flat image, such as Sobel's, or that all but ignore one of their taps.
//
// It looks at one tile and the weights alone, so its verdict does not depend on the threads or the batch.
#pragma once

#include "backends/cpu/workloads/conv/TileGrid.hpp"

#include <cstdint>

namespace ulna::cpu
{

class WinogradGuard
{
public:
    static constexpr Size MostTiles = 40; ///< In a block.

    struct Verdict
    {
        bool needsDirect = false;
        /// Otherwise, bit (y * tile + x) is set for each result whose window is all zeros, and whose sum must be 0.
        std::uint16_t zeroWindows = 0;
    };

    WinogradGuard(const Kernels& kernels, Size tile, Size channels)
        : m_Kernels(kernels), m_Tile(tile), m_Channels(channels)
    {}

    /// What the guard needs to know of the weights, in floats. It is kept with the packed weights.
    Size ProfileSize() const { return m_Padded + Flags; }
    /// `weights` are [filters, taps, channels].
    void WriteProfile(float* profile, const float* weights, Size filters, Size taps) const;

    /// Whether the weights alone rule the transforms out.
    bool RejectsFilters(const float* profile) const { return profile[m_Padded + RejectsFlag] != 0; }

    /// Returns false if it has found nothing in any tile, as it nearly always does. Only otherwise does it write the
    /// verdicts. `places` are the tiles' first results in `output`.
    bool Judge(const float* profile, const TileBlock& block, const Image& output, const TileGrid::Position* places,
               Verdict* verdicts) const;

    /// One line of the input of a convolution along one axis.
    struct Line
    {
        const float* pixels;
        Size pixelStride;
        const float* energies; ///< Of each pixel: see LineWinogradKernels.
        Size length;
    };
    /// Whether the line's outputs [first, end) must be computed directly. Their tiles read only the windows of the
    /// outputs [first, first + span), which may run past the last output.
    bool RejectsSpan(const float* profile, const Line& line, const WindowAxis& axis, Size first, Size end,
                     Size span) const;

private:
    // The profile has each input channel's importance, in whole vectors, and then these.
    static constexpr Size RejectsFlag = 0;
    static constexpr Size CancelsMeanFlag = 1;
    static constexpr Size Flags = 2;

    bool IsSameInEveryChannel(const float* pixel) const;
    const float* CentreOf(const float* image, const Patch& patch) const;
    /// So many rows and columns of the tile's results lie inside the output.
    Verdict JudgeWindows(const float* profile, const float* image, const Patch& patch, float tileEnergy, Size rows,
                         Size columns) const;

    const Kernels& m_Kernels;
    const Size m_Tile;
    const Size m_Channels;
    const Size m_Padded = RoundUp(m_Channels, m_Kernels.lanes);
};

} // namespace ulna::cpu
