// What the int8 microkernels for VNNI share. vpdpbusd adds to each 32-bit lane the four products of its uint8 and int8
// bytes. So a step broadcasts four bytes of each input row against vectors that hold four weights of each column:
//
//     panel  | column sums, int32 x nr | k = 0..3 | k = 4..7 | ...
//     step   | column 0: w0 w1 w2 w3 | column 1: w0 w1 w2 w3 | ...
#pragma once

#include "backends/cpu/kernels/isa/IntegerTile.hpp"

// The tests put an emulation in its place, to run these microkernels on any x86 CPU.
#ifdef ULNA_INTRINSICS_HEADER
#include ULNA_INTRINSICS_HEADER
#else
#include <immintrin.h>
#endif

namespace ulna::cpu::ULNA_LEVEL
{

// Accumulators of the intrinsics' own types, whose lanes have 64 bits, would make GCC copy each one at every step.
using Vector256 [[gnu::vector_size(32)]] = std::uint32_t;
using Vector512 [[gnu::vector_size(64)]] = std::uint32_t;

/// `Isa` has the type Vector, TileRows, MacsPerCycle and AddProducts(). A tile is two vectors wide.
template <typename Isa>
struct Vnni
{
    using Vector = typename Isa::Vector;
    static constexpr Microkernel Shape = {.input = ElementType::Unsigned8,
                                          .weights = ElementType::Signed8,
                                          .mr = Isa::TileRows,
                                          .nr = 2 * sizeof(Vector) / 4,
                                          .kr = 4,
                                          .unit = sizeof(Vector) / 4,
                                          .headerBytes = sizeof(std::int32_t),
                                          .macsPerCycle = Isa::MacsPerCycle};

    template <Size Rows, Size Units>
    [[gnu::always_inline]] static void AddStep(Vector (&accumulators)[Rows * Units], const char* rows, Size rowStride,
                                               const std::int8_t*& panel)
    {
        Vector weights[Units];
#pragma GCC unroll 2
        for (Size u = 0; u < Units; ++u, panel += sizeof(Vector))
            weights[u] = Read<Vector>(panel);
#pragma GCC unroll 8
        for (Size r = 0; r < Rows; ++r)
        {
            const Vector inputs = Vector{} + Read<std::uint32_t>(rows + r * rowStride);
#pragma GCC unroll 2
            for (Size u = 0; u < Units; ++u)
                accumulators[r * Units + u] = Isa::AddProducts(accumulators[r * Units + u], inputs, weights[u]);
        }
    }

    template <Size Rows, Size Units>
    [[gnu::always_inline]] static void MultiplyPanel(IntegerTile& tile, const std::int8_t* panel, std::int32_t* results)
    {
        Vector accumulators[Rows * Units];
#pragma GCC unroll 16
        for (Size i = 0; i < Rows * Units; ++i)
            accumulators[i] =
                Read<Vector>(panel + i % Units * sizeof(Vector)) * static_cast<std::uint32_t>(-tile.zeroPoint);
        panel += Units * sizeof(Vector);
        for (Size segment = 0; segment < tile.segments; ++segment)
        {
            const char* rows = static_cast<const char*>(tile.rows) + segment * tile.segmentStride;
            for (const char* end = rows + tile.depth; rows != end; rows += 4)
            {
                tile.Prefetch(4);
                AddStep<Rows, Units>(accumulators, rows, tile.rowStride, panel);
            }
        }
#pragma GCC unroll 8
        for (Size r = 0; r < Rows; ++r, results = tile.NextRow(results))
        {
#pragma GCC unroll 2
            for (Size u = 0; u < Units; ++u)
            {
                const Vector accumulator = accumulators[r * Units + u];
                __builtin_memcpy(results + u * Shape.unit, &accumulator, sizeof accumulator);
            }
        }
    }
};

} // namespace ulna::cpu::ULNA_LEVEL
