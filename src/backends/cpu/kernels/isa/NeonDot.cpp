// The int8 microkernel for Arm's dot products, 4 x 16. One sdot multiplies four steps of four columns by one 32-bit
// lane of an input row:
//
//     panel  | column sums, int32 x 16 | k = 0..3 | k = 4..7 | ...
//     step   | column 0: w0 w1 w2 w3 | column 1: w0 w1 w2 w3 | ...
//
// Registers: 16 accumulators, 4 of input and 4 of weights, of 32.
//
// Build for aarch64 with: -march=armv8.2-a+dotprod
#include "backends/cpu/kernels/isa/IntegerTile.hpp"

#include <arm_neon.h>

namespace ulna::cpu::ULNA_LEVEL
{
namespace
{

struct DotTiles
{
    static constexpr Microkernel Shape = {.input = ElementType::Signed8,
                                          .weights = ElementType::Signed8,
                                          .mr = 4,
                                          .nr = 16,
                                          .kr = 4,
                                          .unit = 8,
                                          .headerBytes = sizeof(std::int32_t),
                                          .macsPerCycle = 28};

    template <int Lane, Size Rows, Size Vectors>
    [[gnu::always_inline]] static void AddLane(int32x4_t (&accumulators)[Rows][Vectors],
                                               const int8x16_t (&inputs)[Rows], const std::int8_t* panel)
    {
        // All are loaded before any is used, since a core that runs in order would otherwise wait for each.
        int8x16_t weights[Vectors];
#pragma GCC unroll 4
        for (Size v = 0; v < Vectors; ++v)
        {
            weights[v] = vld1q_s8(panel + (Lane * Vectors + v) * 16);
            asm volatile("" : : "w"(weights[v]));
        }
#pragma GCC unroll 4
        for (Size v = 0; v < Vectors; ++v)
        {
#pragma GCC unroll 4
            for (Size r = 0; r < Rows; ++r)
                accumulators[r][v] = vdotq_laneq_s32(accumulators[r][v], weights[v], inputs[r], Lane);
        }
    }

    template <Size Rows, Size Units>
    [[gnu::always_inline]] static void MultiplyPanel(IntegerTile& tile, const std::int8_t* panel, std::int32_t* results)
    {
        constexpr Size vectors = 2 * Units;
        int32x4_t accumulators[Rows][vectors];
#pragma GCC unroll 4
        for (Size v = 0; v < vectors; ++v, panel += 16)
        {
            const int32x4_t start = vmulq_n_s32(vreinterpretq_s32_s8(vld1q_s8(panel)), -tile.zeroPoint);
#pragma GCC unroll 4
            for (Size r = 0; r < Rows; ++r)
                accumulators[r][v] = start;
        }
        for (Size segment = 0; segment < tile.segments; ++segment)
        {
            const auto* rows = static_cast<const std::int8_t*>(tile.rows) + segment * tile.segmentStride;
            int8x16_t inputs[Rows];
            for (const std::int8_t* end = rows + (tile.depth & -16); rows != end; rows += 16, panel += 64 * vectors)
            {
                tile.Prefetch(16);
#pragma GCC unroll 4
                for (Size r = 0; r < Rows; ++r)
                    inputs[r] = vld1q_s8(rows + r * tile.rowStride);
                AddLane<0>(accumulators, inputs, panel);
                AddLane<1>(accumulators, inputs, panel);
                AddLane<2>(accumulators, inputs, panel);
                AddLane<3>(accumulators, inputs, panel);
            }
            for (const std::int8_t* end = rows + (tile.depth & 15); rows != end; rows += 4, panel += 16 * vectors)
            {
#pragma GCC unroll 4
                for (Size r = 0; r < Rows; ++r)
                    inputs[r] = vreinterpretq_s8_s32(int32x4_t{Read<std::int32_t>(rows + r * tile.rowStride)});
                AddLane<0>(accumulators, inputs, panel);
            }
        }
#pragma GCC unroll 4
        for (Size r = 0; r < Rows; ++r, results = tile.NextRow(results))
        {
#pragma GCC unroll 4
            for (Size v = 0; v < vectors; ++v)
                vst1q_s32(results + 4 * v, accumulators[r][v]);
        }
    }
};

} // namespace

extern const Microkernel NeonDot;
constinit const Microkernel NeonDot = DescribeIntegerKernel<DotTiles>();

} // namespace ulna::cpu::ULNA_LEVEL
