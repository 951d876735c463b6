// What the microkernels for weights in blocks share: reading a panel of BlockKernels.hpp, and prefetching ahead of it.
#pragma once

#include "backends/cpu/kernels/BlockKernels.hpp"
#include "backends/cpu/kernels/float/LongSumGemm.hpp"

ULNA_BEGIN_KERNELS

/// A block's scales, or its zero points.
template <Size Vectors>
ULNA_INLINE void LoadTerms(Vec (&to)[Vectors], const unsigned char* terms, const TermFormat& format)
{
    ULNA_UNROLL
    for (Size v = 0; v < Vectors; ++v)
        to[v] = format.bytes == 2 ? LoadShortTerms(terms + 2 * v * Lanes) * Splat(format.factor)
                                  : Load(Floats(terms) + v * Lanes);
}

/// Prefetches a tile's own weights into L2, a fixed distance ahead of it. That cache can wait for more lines at once
/// than L1 can, which makes the stream a sixth faster.
///
/// A tile of one row reads each weight once, from memory, and would start every layer by waiting for it. So near the
/// end of its panels the stream runs on into the weights that its thread reads next.
class WeightStream
{
public:
    ULNA_INLINE WeightStream(const GemmTile& tile, Size width)
    {
        if (tile.rowCount > 1 || tile.prefetchStep == 0)
            return;
        const Size bytes = (tile.columns + width - 1) / width * tile.panelStride;
        m_Turn = reinterpret_cast<std::size_t>(tile.panels) + static_cast<std::size_t>(bytes) - Distance;
        m_ToNext = tile.prefetch - m_Turn;
    }

    /// Call this at the start of each block. It prefetches the place of the block's terms.
    ULNA_INLINE void StartBlock(const unsigned char* block, Size termBytes)
    {
        m_Ahead = reinterpret_cast<std::size_t>(block) < m_Turn ? Distance : m_ToNext;
        Prefetch<1>(block);
        for (Size offset = LineBytes; offset < termBytes; offset += LineBytes)
            Prefetch<1>(block + offset);
    }

    /// Call this for each piece of the weights as it is read.
    template <Size Bytes>
    ULNA_INLINE void Prefetch(const unsigned char* piece) const
    {
        ULNA_UNROLL
        for (Size offset = 0; offset < Bytes; offset += LineBytes)
        {
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::size_t>(piece + offset) + m_Ahead),
                               0, 2);
        }
    }

private:
    static constexpr Size LineBytes = 64;
    static constexpr std::size_t Distance = 4096; ///< In bytes.

    std::size_t m_Turn = ~std::size_t{0}; ///< From this address on, the stream is in the next weights.
    std::size_t m_ToNext = 0;
    std::size_t m_Ahead = Distance;
};

ULNA_END_KERNELS
