// How the cores reach their operands. They do without Highway, which would take most of their time to compile.
#pragma once

#include "backends/cpu/kernels/IntegerMicrokernel.hpp"

namespace ulna::cpu::ULNA_LEVEL
{

template <typename T>
[[gnu::always_inline]] inline T Read(const void* from)
{
    T value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
}

/// It hides the step from the compiler, which would otherwise keep the offset of each store, most of them on the stack.
[[gnu::always_inline]] inline std::int32_t* NextRow(std::int32_t* sums, const IntegerTile& tile)
{
    sums += tile.sumStride;
    asm("" : "+r"(sums));
    return sums;
}

/// The core whose tiles go from panel to panel with `Core::MultiplyPanel<Rows, Units>`.
template <typename Core>
struct TilesOf
{
    static constexpr IntegerMicrokernel Shape = Core::Shape;

    template <Size Rows, Size Units>
    static void Multiply(const IntegerTile& argument)
    {
        IntegerTile tile = argument;
        for (Size p = 0; p < tile.panelCount; ++p)
            Core::template MultiplyPanel<Rows, Units>(tile, tile.panels + p * tile.panelStride,
                                                      tile.sums + p * Units * Shape.unit);
    }
};

} // namespace ulna::cpu::ULNA_LEVEL
