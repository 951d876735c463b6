// The core on bytes for Arm's matrix products. Each instruction takes eight steps of the depth for two rows and two
// columns, and keeps the first row's two sums before the second's.
#include "backends/cpu/kernels/isa/Operands.hpp"

#include <arm_neon.h>

namespace ulna::cpu::ULNA_LEVEL
{

struct NeonI8mm
{
    [[gnu::always_inline]] static int32x4_t Load(const std::int8_t* from)
    {
        return vreinterpretq_s32_s8(vld1q_s8(from));
    }
    [[gnu::always_inline]] static int32x4_t LowHalves(int32x4_t a, int32x4_t b)
    {
        return vreinterpretq_s32_s64(vzip1q_s64(vreinterpretq_s64_s32(a), vreinterpretq_s64_s32(b)));
    }
    [[gnu::always_inline]] static int32x4_t HighHalves(int32x4_t a, int32x4_t b)
    {
        return vreinterpretq_s32_s64(vzip2q_s64(vreinterpretq_s64_s32(a), vreinterpretq_s64_s32(b)));
    }

    /// Of each 16 steps of a pair of rows, the first row gets the first eight of both, and the second the rest. In
    /// the tile, these shuffles would take turns from the multiplies, and for every panel.
    static void PairRows(void* rows, Size count, Size rowStride, Size depth)
    {
        for (Size r = 0; r < count; r += 2)
        {
            std::int8_t* first = static_cast<std::int8_t*>(rows) + r * rowStride;
            for (Size k = 0; k < depth; k += 16)
            {
                const int32x4_t a = Load(first + k);
                const int32x4_t b = Load(first + rowStride + k);
                vst1q_s8(first + k, vreinterpretq_s8_s32(LowHalves(a, b)));
                vst1q_s8(first + rowStride + k, vreinterpretq_s8_s32(HighHalves(a, b)));
            }
        }
    }

    static constexpr IntegerMicrokernel Shape = {.rowType = Stored::Signed8,
                                                 .unit = 8,
                                                 .depthGroup = 8,
                                                 .depthStep = 8,
                                                 .tileRows = 6,
                                                 .productsPerCycle = 96,
                                                 .arrange = PairRows};

    template <Size Pairs, Size Vectors>
    [[gnu::always_inline]] static void AddGroup(int32x4_t (&sums)[Pairs][Vectors], const std::int8_t* rows,
                                                Size rowStride, const std::int8_t* panel)
    {
        int8x16_t inputs[Pairs];
#pragma GCC unroll 3
        for (Size p = 0; p < Pairs; ++p)
            inputs[p] = vld1q_s8(rows + 2 * p * rowStride);
#pragma GCC unroll 8
        for (Size v = 0; v < Vectors; ++v)
        {
            const int8x16_t weights = vld1q_s8(panel + v * 16);
#pragma GCC unroll 3
            for (Size p = 0; p < Pairs; ++p)
                sums[p][v] = vmmlaq_s32(sums[p][v], inputs[p], weights);
        }
    }

    template <Size Rows, Size Units>
    [[gnu::always_inline]] static void MultiplyPanel(IntegerTile& tile, const std::int8_t* panel, std::int32_t* results)
    {
        constexpr Size vectors = 4 * Units;
        constexpr Size pairs = (Rows + 1) / 2;
        int32x4_t sums[pairs][vectors];
#pragma GCC unroll 4
        for (Size v = 0; v < vectors; v += 2, panel += 16)
        {
            const int32x4_t start = vmulq_n_s32(Load(panel), -tile.offset);
#pragma GCC unroll 3
            for (Size p = 0; p < pairs; ++p)
            {
                sums[p][v] = LowHalves(start, start);
                sums[p][v + 1] = HighHalves(start, start);
            }
        }
        const auto* rows = static_cast<const std::int8_t*>(tile.rows);
        // The groups of eight steps lie in a pair's first and second row by turns.
        Size hop = tile.rowStride;
        for (const std::int8_t* end = panel + tile.depth * 2 * vectors; panel != end; panel += 16 * vectors)
        {
            tile.Prefetch(8);
            AddGroup(sums, rows, tile.rowStride, panel);
            rows += hop;
            hop = 16 - hop;
        }
#pragma GCC unroll 6
        for (Size r = 0; r < Rows; ++r, results = NextRow(results, tile))
        {
#pragma GCC unroll 4
            for (Size v = 0; v < vectors; v += 2)
            {
                const int32x4_t left = sums[r / 2][v];
                const int32x4_t right = sums[r / 2][v + 1];
                vst1q_s32(results + 2 * v, r % 2 == 0 ? LowHalves(left, right) : HighHalves(left, right));
            }
        }
    }
};

extern const IntegerMicrokernel core;
constinit const IntegerMicrokernel core = ListCore<TilesOf<NeonI8mm>>();

} // namespace ulna::cpu::ULNA_LEVEL
