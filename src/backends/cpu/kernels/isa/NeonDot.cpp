// The core on bytes for Arm's dot products. Each instruction takes four steps of the depth for four columns, from one
// lane of a row's vector.
#include "backends/cpu/kernels/isa/Operands.hpp"

#include <arm_neon.h>

namespace ulna::cpu::ULNA_LEVEL
{

struct NeonDot
{
    static constexpr IntegerMicrokernel Shape = {
        .rowType = Stored::Signed8, .unit = 8, .depthGroup = 4, .depthStep = 4, .tileRows = 4, .productsPerCycle = 28};

    template <int Lane, Size Rows, Size Vectors>
    [[gnu::always_inline]] static void AddLane(int32x4_t (&sums)[Rows][Vectors], const int8x16_t (&inputs)[Rows],
                                               const std::int8_t* panel)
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
                sums[r][v] = vdotq_laneq_s32(sums[r][v], weights[v], inputs[r], Lane);
        }
    }

    template <Size Rows, Size Units>
    [[gnu::always_inline]] static void MultiplyPanel(IntegerTile& tile, const std::int8_t* panel, std::int32_t* results)
    {
        constexpr Size vectors = 2 * Units;
        int32x4_t sums[Rows][vectors];
#pragma GCC unroll 4
        for (Size v = 0; v < vectors; ++v, panel += 16)
        {
            const int32x4_t start = vmulq_n_s32(vreinterpretq_s32_s8(vld1q_s8(panel)), -tile.offset);
#pragma GCC unroll 4
            for (Size r = 0; r < Rows; ++r)
                sums[r][v] = start;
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
                AddLane<0>(sums, inputs, panel);
                AddLane<1>(sums, inputs, panel);
                AddLane<2>(sums, inputs, panel);
                AddLane<3>(sums, inputs, panel);
            }
            for (const std::int8_t* end = rows + (tile.depth & 15); rows != end; rows += 4, panel += 16 * vectors)
            {
#pragma GCC unroll 4
                for (Size r = 0; r < Rows; ++r)
                    inputs[r] = vreinterpretq_s8_s32(int32x4_t{Read<std::int32_t>(rows + r * tile.rowStride)});
                AddLane<0>(sums, inputs, panel);
            }
        }
#pragma GCC unroll 4
        for (Size r = 0; r < Rows; ++r, results = NextRow(results, tile))
        {
#pragma GCC unroll 4
            for (Size v = 0; v < vectors; ++v)
                vst1q_s32(results + 4 * v, sums[r][v]);
        }
    }
};

extern const IntegerMicrokernel core;
constinit const IntegerMicrokernel core = ListCore<TilesOf<NeonDot>>();

} // namespace ulna::cpu::ULNA_LEVEL
