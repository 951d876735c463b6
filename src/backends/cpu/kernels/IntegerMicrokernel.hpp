// The core of the quantized products: a tile of exact sums that stays in registers. It is the one part that each kind
// of CPU has for itself. The rules of Kernels.hpp hold here too.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"

#include <cstdint>

namespace ulna::cpu
{

constexpr Size MaxIntegerTileRows = 8;

enum class Stored
{
    Unsigned8,
    Signed8,
    Signed16,
};

/// A few rows by some panels. A panel has, for each `depthGroup` steps of the depth, each column's weights. Sums wrap
/// around, and never saturate.
///
/// Rows of int16 have had their offset taken off. Bytes have no room for that, so a core on bytes takes off the offset
/// times the sum of each column's weights. Those sums, as int32, come first in each of its panels.
struct IntegerTile
{
    const void* rows;
    Size rowStride; ///< In elements.
    Size depth;     ///< Of each segment, and a multiple of `depthStep`.
    int offset;
    const std::int8_t* panels;
    Size panelCount;
    Size panelStride;
    std::int32_t* sums;
    Size sumStride;
    /// An address to bring into the cache, which advances so many bytes for each four steps of the depth.
    std::size_t prefetch = 0;
    Size prefetchStep = 0;
    /// A row's depth may lie in several pieces, so many elements apart, unless the core arranges its rows.
    Size segments = 1;
    Size segmentStride = 0;

    [[gnu::always_inline]] void Prefetch(Size steps)
    {
        __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2); // NOLINT(performance-no-int-to-ptr)
        prefetch += static_cast<std::size_t>(steps / 4 * prefetchStep);
    }
};

struct IntegerMicrokernel
{
    Stored rowType;
    Size unit; ///< A panel has one or two units of columns. It is a power of two, as are the next two.
    Size depthGroup;
    Size depthStep;
    Size tileRows;
    Size productsPerCycle; ///< Roughly, for sharing out the work.
    /// If not null, puts rows into the core's own layout, in place. It may touch whole tiles of rows, and whole
    /// multiples of 16 bytes in each.
    void (*arrange)(void* rows, Size count, Size rowStride, Size depth) = nullptr;
    /// By the panel's units less one, then the tile's rows less one.
    void (*multiply[2][MaxIntegerTileRows])(const IntegerTile&) = {};
};

/// Completes `Tiles::Shape` with each `Tiles::Multiply<Rows, Units>`.
template <typename Tiles, Size Rows = Tiles::Shape.tileRows>
consteval IntegerMicrokernel ListCore()
{
    if constexpr (Rows == 0)
        return Tiles::Shape;
    else
    {
        IntegerMicrokernel core = ListCore<Tiles, Rows - 1>();
        core.multiply[0][Rows - 1] = Tiles::template Multiply<Rows, 1>;
        core.multiply[1][Rows - 1] = Tiles::template Multiply<Rows, 2>;
        return core;
    }
}

} // namespace ulna::cpu
