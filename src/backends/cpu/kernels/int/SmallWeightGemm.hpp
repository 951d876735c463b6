// The AVX2 microkernel for int8 weights that are mostly small, as those of 7 bits and those with one scale for a whole
// matrix are. isa/IntegerTile.hpp gives the formula. It is exact for any weights, and only its speed depends on them.
//
// vpmaddubsw multiplies twice as many pairs as vpmaddwd does, but its int16 sums saturate. Here a *step* is eight of
// the depth, and each int16 lane sums four products of it. A step is *safe* if the weights of each of its lanes
// keep to MostWeightInInt16. The packer lists a panel's safe steps first, so that no branch depends on a step:
//
//     panel  | column sums, int32 x nr | step 0 | step 1 | ... | count of safe steps | their numbers | the others' |
//     step   | column 0: w0 w1 w2 w3 | column 1: ... | column 0: w4 w5 w6 w7 | column 1: ...
//
// For one vector of accumulators, a safe step takes 3 multiplies and 2 additions. Any other is widened to int16, and
// takes 4 of each. The tile is 4 x 16: 8 accumulators, 4 of weights, 2 of input and 2 of products, of 16 registers.
#pragma once

#include "backends/cpu/kernels/int/Gemm.hpp"

ULNA_BEGIN_KERNELS

#if HWY_ARCH_X86 && defined(ULNA_LANES) && ULNA_LANES == 8

struct SmallWeightTiles
{
    using StepNumber = std::uint16_t;
    static constexpr Size StepDepth = 8;

    static HWY_INLINE __m256i LoadVector(const std::int8_t* from, Size index)
    {
        return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from) + index);
    }

    static bool IsSafe(const std::int8_t* step, Size units)
    {
        const auto sumPairs = [](__m256i weights) { return _mm256_maddubs_epi16(_mm256_set1_epi8(1), weights); };
        const __m256i zero = _mm256_setzero_si256();
        __m256i largest = zero;
        for (Size u = 0; u < units; ++u)
        {
            const __m256i first = LoadVector(step, u);
            const __m256i second = LoadVector(step, units + u);
            const __m256i positive =
                _mm256_add_epi16(sumPairs(_mm256_max_epi8(first, zero)), sumPairs(_mm256_max_epi8(second, zero)));
            const __m256i negative =
                _mm256_add_epi16(sumPairs(_mm256_min_epi8(first, zero)), sumPairs(_mm256_min_epi8(second, zero)));
            largest = _mm256_max_epi16(largest, _mm256_max_epi16(positive, _mm256_abs_epi16(negative)));
        }
        return _mm256_movemask_epi8(_mm256_cmpgt_epi16(largest, _mm256_set1_epi16(MostWeightInInt16))) == 0;
    }

    static void Pack(const Microkernel& kernel, const WeightSource& source, const PanelShape& shape, void* panel)
    {
        PackInterleaved(kernel, source, shape, panel);
        auto* steps = static_cast<std::int8_t*>(panel) + kernel.headerBytes * shape.width;
        auto* list = reinterpret_cast<StepNumber*>(steps + shape.paddedDepth * shape.width);
        const Size count = shape.paddedDepth / StepDepth;
        Size safe = 0;
        for (Size step = 0; step < count; ++step)
        {
            const bool isSafe = IsSafe(steps + step * StepDepth * shape.width, shape.width / Lanes);
            list[isSafe ? ++safe : count - (step - safe)] = static_cast<StepNumber>(step);
        }
        list[0] = static_cast<StepNumber>(safe);
    }

    template <Size Rows, Size Units>
    static HWY_INLINE void AddSafeStep(Ints (&accumulators)[Rows * Units], const char* rows, Size rowStride,
                                       const std::int8_t* step)
    {
        static constexpr __m256i ones = {0x1000100010001, 0x1000100010001, 0x1000100010001, 0x1000100010001};
        __m256i weights[2 * Units];
        ULNA_UNROLL
        for (Size i = 0; i < 2 * Units; ++i)
            weights[i] = LoadVector(step, i);
        ULNA_UNROLL
        for (Size r = 0; r < Rows; ++r, rows += rowStride)
        {
            asm("" : "+r"(rows)); // Otherwise GCC keeps an offset for each load, and some of them on the stack.
            const __m256i first = _mm256_set1_epi32(Read<std::int32_t>(rows));
            const __m256i second = _mm256_set1_epi32(Read<std::int32_t>(rows + 4));
            ULNA_UNROLL
            for (Size u = 0; u < Units; ++u)
            {
                __m256i sum;
                __m256i other;
                // In assembly, since the tile takes every register, and GCC would spill some of it.
                asm volatile("vpmaddubsw %4, %3, %1\n vpmaddubsw %6, %5, %2\n vpaddw %2, %1, %1\n"
                             "vpmaddwd %7, %1, %1\n vpaddd %1, %0, %0"
                             : "+x"(accumulators[r * Units + u].raw), "=&x"(sum), "=&x"(other)
                             : "x"(first), "x"(weights[u]), "x"(second), "x"(weights[Units + u]), "m"(ones));
            }
        }
    }

    /// Half of a step, with the even and the odd bytes widened apart.
    template <Size Rows, Size Units>
    static HWY_INLINE void AddWidened(Ints (&accumulators)[Rows * Units], const char* rows, Size rowStride,
                                      const std::int8_t* half)
    {
        static constexpr __m256i lowBytes = {0xFF00FF00FF00FF, 0xFF00FF00FF00FF, 0xFF00FF00FF00FF, 0xFF00FF00FF00FF};
        Shorts even[Units];
        Shorts odd[Units];
        ULNA_UNROLL
        for (Size u = 0; u < Units; ++u)
        {
            even[u] = {_mm256_srai_epi16(_mm256_slli_epi16(LoadVector(half, u), 8), 8)};
            odd[u] = {_mm256_srai_epi16(LoadVector(half, u), 8)};
        }
        ULNA_UNROLL
        for (Size r = 0; r < Rows; ++r)
        {
            const __m256i inputs = _mm256_set1_epi32(Read<std::int32_t>(rows + r * rowStride));
            Ints evenInputs;
            // GCC would keep the mask in a register, through the loop of safe steps too, and spill an accumulator.
            asm("vpand %2, %1, %0" : "=x"(evenInputs.raw) : "x"(inputs), "m"(lowBytes));
            ULNA_UNROLL
            for (Size u = 0; u < Units; ++u)
                AddPairs(accumulators[r * Units + u], evenInputs, even[u]);
            ULNA_UNROLL
            for (Size u = 0; u < Units; ++u)
                AddPairs(accumulators[r * Units + u], {_mm256_srli_epi16(inputs, 8)}, odd[u]);
        }
    }

    static constexpr Microkernel Shape = {.input = ElementType::Unsigned8,
                                          .weights = ElementType::Signed8,
                                          .mr = 4,
                                          .nr = 2 * Lanes,
                                          .kr = 4,
                                          .unit = Lanes,
                                          .depthStep = StepDepth,
                                          .headerBytes = sizeof(std::int32_t),
                                          .listsSteps = true,
                                          .macsPerCycle = 4 * Lanes,
                                          .packWeights = Pack};

    /// It takes one segment.
    template <Size Rows, Size Units>
    static HWY_INLINE void MultiplyPanel(IntegerTile& tile, const std::int8_t* panel, std::int32_t* results)
    {
        constexpr Size width = Units * Lanes;
        Ints accumulators[Rows * Units];
        ULNA_UNROLL
        for (Size i = 0; i < Rows * Units; ++i)
            accumulators[i] = Ints{LoadVector(panel, i % Units)} * hn::Set(IntTag(), -tile.zeroPoint);
        const std::int8_t* steps = panel + Shape.headerBytes * width;
        const auto* rows = static_cast<const char*>(tile.rows);
        const auto* list = reinterpret_cast<const StepNumber*>(steps + tile.depth * width);
        const StepNumber* next = list + 1;
        for (const StepNumber* end = next + list[0]; next != end; ++next)
        {
            const Size k = *next * StepDepth;
            tile.Prefetch(4);
            tile.Prefetch(4);
            AddSafeStep<Rows, Units>(accumulators, rows + k, tile.rowStride, steps + k * width);
        }
        for (const StepNumber* end = list + 1 + tile.depth / StepDepth; next != end; ++next)
        {
            for (Size k = *next * StepDepth, half = 0; half < 2; ++half, k += 4)
            {
                tile.Prefetch(4);
                AddWidened<Rows, Units>(accumulators, rows + k, tile.rowStride, steps + k * width);
            }
        }
        StoreAccumulators<Rows, Units>(tile, accumulators, results);
    }
};

constexpr Microkernel SmallWeightKernel = DescribeIntegerKernel<SmallWeightTiles>();
constexpr const Microkernel* SmallWeightMicrokernel() { return &SmallWeightKernel; }

#else

constexpr const Microkernel* SmallWeightMicrokernel() { return nullptr; }

#endif

ULNA_END_KERNELS
