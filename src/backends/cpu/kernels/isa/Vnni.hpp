// What the cores for VNNI share. Its instruction sums the products within each 32 bits, so a tile broadcasts four bytes
// of each row against vectors that have as much of the depth for each column.
#pragma once

#include "backends/cpu/kernels/isa/Operands.hpp"

// The tests put an emulation in its place, to run these cores on any x86 CPU.
#ifdef ULNA_INTRINSICS_HEADER
#include ULNA_INTRINSICS_HEADER
#else
#include <immintrin.h>
#endif

namespace ulna::cpu::ULNA_LEVEL
{

// Sums of the intrinsics' own types, whose lanes have 64 bits, would make GCC copy each one at every step.
using Sums256 [[gnu::vector_size(32)]] = std::uint32_t;
using Sums512 [[gnu::vector_size(64)]] = std::uint32_t;

/// `Isa` has the core's Shape, the type of its Sums, and AddProducts().
template <typename Isa>
struct Broadcast
{
    using Sums = typename Isa::Sums;
    static constexpr IntegerMicrokernel Shape = Isa::Shape;

    template <Size Rows, Size Units>
    [[gnu::always_inline]] static void AddStep(Sums (&sums)[Rows * Units], const char* rows, Size rowStride,
                                               const std::int8_t*& panel)
    {
        Sums weights[Units];
#pragma GCC unroll 2
        for (Size u = 0; u < Units; ++u, panel += sizeof(Sums))
            weights[u] = Read<Sums>(panel);
#pragma GCC unroll 8
        for (Size r = 0; r < Rows; ++r)
        {
            const Sums inputs = Sums{} + Read<std::uint32_t>(rows + r * rowStride);
#pragma GCC unroll 2
            for (Size u = 0; u < Units; ++u)
                sums[r * Units + u] = Isa::AddProducts(sums[r * Units + u], inputs, weights[u]);
        }
    }

    template <Size Rows, Size Units>
    [[gnu::always_inline]] static void MultiplyPanel(IntegerTile& tile, const std::int8_t* panel, std::int32_t* results)
    {
        Sums sums[Rows * Units];
#pragma GCC unroll 16
        for (Size i = 0; i < Rows * Units; ++i)
            sums[i] = Read<Sums>(panel + i % Units * sizeof(Sums)) * static_cast<std::uint32_t>(-tile.offset);
        panel += Units * sizeof(Sums);
        for (Size segment = 0; segment < tile.segments; ++segment)
        {
            const char* rows = static_cast<const char*>(tile.rows) + segment * tile.segmentStride;
            for (const char* end = rows + tile.depth; rows != end; rows += 4)
            {
                tile.Prefetch(4);
                AddStep<Rows, Units>(sums, rows, tile.rowStride, panel);
            }
        }
#pragma GCC unroll 8
        for (Size r = 0; r < Rows; ++r, results = NextRow(results, tile))
        {
#pragma GCC unroll 2
            for (Size u = 0; u < Units; ++u)
            {
                const Sums sum = sums[r * Units + u];
                __builtin_memcpy(results + u * Shape.unit, &sum, sizeof sum);
            }
        }
    }
};

template <typename Isa>
using BroadcastTiles = TilesOf<Broadcast<Isa>>;

} // namespace ulna::cpu::ULNA_LEVEL
