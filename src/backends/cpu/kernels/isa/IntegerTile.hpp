// What the integer microkernels share: the loop over panels, and access to their operands. They compute
//
//     accumulator[m][n] = sum over k of (input[m][k] - zeroPoint) * weights[k][n]
//
// exactly, modulo 2^32: no instruction may saturate. Input of 16 bits comes with its zero point subtracted. Input of 8
// bits has no room for that, so its microkernels start from -zeroPoint times each column's sum, which is in the
// panel's header.
//
// The files of this folder do without Highway, which would take most of their time to compile.
#pragma once

#include "backends/cpu/kernels/IntegerKernels.hpp"

namespace ulna::cpu::ULNA_LEVEL
{

/// The fields of a GemmTile that the inner loops use. As a local copy it stays in registers.
struct IntegerTile
{
    const void* rows;
    Size rowStride;
    Size depth; ///< Of each segment, rounded up to the microkernel's depthStep.
    Size segments;
    Size segmentStride;
    int zeroPoint;
    Size accumulatorStride;
    std::size_t prefetch;
    Size prefetchStep;
    // For a microkernel that requantizes: see GemmTile. The columns count from the rows' starts.
    const TileRequantization* requantization;
    unsigned char* bytes;
    const unsigned char* residual;
    Size residualStride;
    Size column; ///< The panel's first.
    Size endColumn;

    [[gnu::always_inline]] void Prefetch(Size steps)
    {
        __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2); // NOLINT(performance-no-int-to-ptr)
        prefetch += static_cast<std::size_t>(steps / 4 * prefetchStep);
    }

    /// The empty statement hides the stride from the compiler, which would otherwise work out the offset of every
    /// store beforehand and keep most of them on the stack.
    [[gnu::always_inline]] std::int32_t* NextRow(std::int32_t* accumulators) const
    {
        accumulators += accumulatorStride;
        asm volatile("" : "+r"(accumulators));
        return accumulators;
    }
};

template <typename T>
[[gnu::always_inline]] inline T Read(const void* from)
{
    T value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
}

/// `Isa` has a descriptor `Shape` that lacks its tiles, and `MultiplyPanel<Rows, Units>(tile, panel, accumulators)`. It
/// may also have `SweepsDown`: see int/DotGemm.cpp.
template <typename Isa>
struct IntegerTiles
{
    template <Size Rows, Size Units>
    static void Multiply(const GemmTile& call)
    {
        constexpr Microkernel shape = Isa::Shape;
        constexpr Size width = Units * shape.unit;
        constexpr Size inputBytes = shape.input == ElementType::Signed16 ? 2 : 1;
        constexpr Size weightBytes = shape.weights == ElementType::Signed16 ? 2 : 1;
        IntegerTile tile = {.rows = call.input,
                            .rowStride = call.inputStride,
                            .depth = (call.segmentDepth + shape.depthStep - 1) & -shape.depthStep,
                            .segments = call.segments,
                            .segmentStride = call.segmentStride,
                            .zeroPoint = call.zeroPoint,
                            .accumulatorStride = call.accumulatorStride,
                            .prefetch = call.prefetch,
                            .prefetchStep = call.prefetchStep,
                            .requantization = shape.requantizes ? call.requantization : nullptr,
                            .bytes = static_cast<unsigned char*>(call.accumulators),
                            .residual = static_cast<const unsigned char*>(call.residual),
                            .residualStride = call.residualStride,
                            .column = 0,
                            .endColumn = call.firstColumn + call.columns};
        // The addresses advance by additions: at a small depth, multiplying them out would take a tenth of the time.
        const auto* panels = static_cast<const std::int8_t*>(call.panels) + call.stepsBefore * width * weightBytes;
        if constexpr (requires { requires Isa::SweepsDown; })
        {
            if (tile.requantization && call.repeat.panels == 0)
            {
                auto sweep = Isa::template SweepDown<Rows, Units, false>;
                if (tile.requantization->add)
                    sweep = Isa::template SweepDown<Rows, Units, true>;
                for (tile.column = call.firstColumn; tile.column < tile.endColumn;
                     tile.column += width, panels += call.panelStride)
                    tile.prefetch = sweep(tile, panels, call.repeat);
                return;
            }
        }
        const Size resultBytes = tile.requantization ? 1 : sizeof(std::int32_t);
        for (Size left = call.repeat.count; left >= 0; --left, panels += call.repeat.panels)
        {
            const std::int8_t* panel = panels;
            for (tile.column = call.firstColumn; tile.column < tile.endColumn;
                 tile.column += width, panel += call.panelStride)
                Isa::template MultiplyPanel<Rows, Units>(
                    tile, panel, reinterpret_cast<std::int32_t*>(tile.bytes + tile.column * resultBytes));
            tile.rows = static_cast<const char*>(tile.rows) + call.repeat.rows * inputBytes;
            tile.bytes += call.repeat.outputs * resultBytes;
            tile.residual += call.repeat.residuals;
        }
    }

    template <Size Rows, Size Units>
    static constexpr TileFunction Tile = Multiply<Rows, Units>;
};

template <typename Isa>
consteval Microkernel DescribeIntegerKernel()
{
    Microkernel kernel = Isa::Shape;
    kernel.tiles = TilesOf<IntegerTiles<Isa>, Isa::Shape.mr, Isa::Shape.nr / Isa::Shape.unit>.functions;
    return kernel;
}

} // namespace ulna::cpu::ULNA_LEVEL
