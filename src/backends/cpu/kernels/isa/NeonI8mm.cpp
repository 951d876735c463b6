// The int8 microkernel for Arm's matrix products, 6 x 16. One smmla multiplies eight steps of two rows by two columns,
// into the lanes (row 0, column 0), (row 0, column 1), (row 1, column 0) and (row 1, column 1):
//
//     panel  | column sums, int32 x 16 | k = 0..7 | k = 8..15 | ...
//     step   | column 0: w0 .. w7 | column 1: w0 .. w7 | ...
//     row 0  | row 0: k = 0..7  | row 1: k = 0..7  | ...      after PairRows()
//     row 1  | row 0: k = 8..15 | row 1: k = 8..15 | ...
//
// Registers: 24 accumulators, 3 of input and 1 of weights, of 32.
//
// Build for aarch64 with: -march=armv8.2-a+i8mm
#include "backends/cpu/kernels/isa/IntegerTile.hpp"

#include <arm_neon.h>

namespace ulna::cpu::ULNA_LEVEL
{
namespace
{

struct I8mmTiles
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

    /// Interleaves each pair of rows once. Inside the tile, these shuffles would be repeated for every panel, and would
    /// compete with the multiplies.
    static void PairRows(const PackedInput& input)
    {
        const Size rowStride = input.rowStride;
        const Size depth = input.depth;
        for (Size r = 0; r < input.count; r += 2)
        {
            std::int8_t* first = static_cast<std::int8_t*>(input.rows) + r * rowStride;
            for (Size k = 0; k < depth; k += 16)
            {
                const int32x4_t a = Load(first + k);
                const int32x4_t b = Load(first + rowStride + k);
                vst1q_s8(first + k, vreinterpretq_s8_s32(LowHalves(a, b)));
                vst1q_s8(first + rowStride + k, vreinterpretq_s8_s32(HighHalves(a, b)));
            }
        }
    }

    static constexpr Microkernel Shape = {.input = ElementType::Signed8,
                                          .weights = ElementType::Signed8,
                                          .mr = 6,
                                          .nr = 16,
                                          .kr = 8,
                                          .unit = 8,
                                          .rowStep = 2,
                                          .headerBytes = sizeof(std::int32_t),
                                          .macsPerCycle = 96,
                                          .packInput = PairRows};

    template <Size Pairs, Size Vectors>
    [[gnu::always_inline]] static void AddGroup(int32x4_t (&accumulators)[Pairs][Vectors], const std::int8_t* rows,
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
                accumulators[p][v] = vmmlaq_s32(accumulators[p][v], inputs[p], weights);
        }
    }

    template <Size Rows, Size Units>
    [[gnu::always_inline]] static void MultiplyPanel(IntegerTile& tile, const std::int8_t* panel, std::int32_t* results)
    {
        constexpr Size vectors = 4 * Units;
        constexpr Size pairs = (Rows + 1) / 2;
        int32x4_t accumulators[pairs][vectors];
#pragma GCC unroll 4
        for (Size v = 0; v < vectors; v += 2, panel += 16)
        {
            const int32x4_t start = vmulq_n_s32(Load(panel), -tile.zeroPoint);
#pragma GCC unroll 3
            for (Size p = 0; p < pairs; ++p)
            {
                accumulators[p][v] = LowHalves(start, start);
                accumulators[p][v + 1] = HighHalves(start, start);
            }
        }
        const auto* rows = static_cast<const std::int8_t*>(tile.rows);
        // The groups of eight steps lie in a pair's first and second row by turns.
        Size hop = tile.rowStride;
        for (const std::int8_t* end = panel + tile.depth * 2 * vectors; panel != end; panel += 16 * vectors)
        {
            tile.Prefetch(8);
            AddGroup(accumulators, rows, tile.rowStride, panel);
            rows += hop;
            hop = 16 - hop;
        }
#pragma GCC unroll 6
        for (Size r = 0; r < Rows; ++r, results = tile.NextRow(results))
        {
#pragma GCC unroll 4
            for (Size v = 0; v < vectors; v += 2)
            {
                const int32x4_t left = accumulators[r / 2][v];
                const int32x4_t right = accumulators[r / 2][v + 1];
                vst1q_s32(results + 2 * v, r % 2 == 0 ? LowHalves(left, right) : HighHalves(left, right));
            }
        }
    }
};

} // namespace

extern const Microkernel NeonI8mm;
constinit const Microkernel NeonI8mm = DescribeIntegerKernel<I8mmTiles>();

} // namespace ulna::cpu::ULNA_LEVEL
