// The AVX2 microkernel for 8-bit data that mostly lies near its zero point, as activations do. isa/IntegerTile.hpp
// gives the formula. It is exact for any data and any weights, and only its speed depends on the data.
//
// vpmaddubsw multiplies twice as many bytes as vpmaddwd does, but saturates when it adds two neighbouring products.
// Here its unsigned operand is the weight plus 128, and its signed one is the input less a *centre*. Two such inputs
// cannot overflow if their sum lies in [-128, 128]. Any other pair is an *outlier*: the packer puts zeros in its place,
// and lists it in int16. Rows with too many outliers are widened to int16 as a whole.
//
// With u = weight + 128, s = input - centre, and e = centre - zeroPoint, over a depth of K:
//
//     sum of (s + e) * (weight - weightZeroPoint)
//         = sum of s * u  +  e * sum of weight  -  (128 + weightZeroPoint) * sum of s  -  K * e * weightZeroPoint
//
// The panel's header has the sum of the weights, and the row's header has the last two terms:
//
//     panel  | column sums, int32 x nr | k = 0..3: column 0: u0 u1 u2 u3 | column 1: ... | k = 4..7: ...
//     row    | the input, as it came | header | s, as int8 | outliers |         or, widened:  ... | header | s, as
//     int16
//
// The tile is 6 x 16: 12 accumulators, 2 of weights, 1 of input and 1 product, of 16 registers.
#pragma once

#include "backends/cpu/kernels/int/Gemm.hpp"

ULNA_BEGIN_KERNELS

#if HWY_ARCH_X86 && defined(ULNA_LANES) && ULNA_LANES == 8

struct CentredTiles
{
    struct Header
    {
        std::int32_t term;
        std::int32_t outliers; ///< Their number, or Widened.
    };
    struct Outlier
    {
        std::int32_t pair; ///< Half its place along the depth.
        std::int32_t values;
    };
    /// All the rows that are packed together are widened, or none is.
    static constexpr std::int32_t Widened = -1;
    /// An outlier costs about as much as 16 pairs gain.
    static constexpr Size PairsPerOutlier = 16;

    /// After a ReLU the zero point is 0, and a pair may then sum to 256.
    static HWY_INLINE int CentreOf(int zeroPoint) { return static_cast<int>(Least(Most(zeroPoint, 64), 191)); }
    static HWY_INLINE Size WholeVectors(Size depth) { return (depth + ByteLanes - 1) & -ByteLanes; }

    static HWY_INLINE __m256i LoadVector(const void* from, Size index = 0)
    {
        return _mm256_loadu_si256(static_cast<const __m256i*>(from) + index);
    }

    static void PackWeights(const Microkernel& kernel, const WeightSource& source, const PanelShape& shape, void* panel)
    {
        PackInterleaved(kernel, source, shape, panel);
        Byte* steps = static_cast<Byte*>(panel) + kernel.headerBytes * shape.width;
        for (Size i = 0; i < shape.paddedDepth * shape.width; i += ByteLanes)
            Store(steps + i, Flip(Load(steps + i), 0x80));
    }

    /// Fills a row's header, and what follows it. Inputs past the depth count as the centre. Returns the header.
    template <bool Widens>
    static HWY_INLINE Header PackRow(Byte* row, Size depth, int centre, int weightShift, int constant)
    {
        const Size length = WholeVectors(depth);
        Byte* const to = row + length + ByteLanes;
        Byte* next = to + length;
        const __m256i centres = _mm256_set1_epi8(static_cast<char>(centre));
        const __m256i wideCentres = _mm256_set1_epi16(static_cast<short>(centre));
        const __m256i ones = _mm256_set1_epi8(1);
        __m256i total = _mm256_setzero_si256();
        const auto pack = [&](Size k, __m256i x) __attribute__((always_inline)) {
            const __m256i sums =
                _mm256_sub_epi16(_mm256_maddubs_epi16(x, ones), _mm256_add_epi16(wideCentres, wideCentres));
            total = _mm256_add_epi32(total, _mm256_madd_epi16(sums, _mm256_set1_epi16(1)));
            if constexpr (Widens)
            {
                auto* wide = reinterpret_cast<__m256i*>(to + 2 * k);
                _mm256_storeu_si256(wide,
                                    _mm256_sub_epi16(_mm256_cvtepu8_epi16(_mm256_castsi256_si128(x)), wideCentres));
                _mm256_storeu_si256(
                    wide + 1, _mm256_sub_epi16(_mm256_cvtepu8_epi16(_mm256_extracti128_si256(x, 1)), wideCentres));
                return;
            }
            // A difference that int8 cannot hold wraps around by 256, so its pair's two sums differ too.
            const __m256i wrapped = _mm256_sub_epi8(x, centres);
            const __m256i bounded =
                _mm256_max_epi16(_mm256_min_epi16(sums, _mm256_set1_epi16(128)), _mm256_set1_epi16(-128));
            const __m256i isSafe = _mm256_cmpeq_epi16(_mm256_maddubs_epi16(ones, wrapped), bounded);
            _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + k), _mm256_and_si256(wrapped, isSafe));
            for (unsigned bits = ~static_cast<unsigned>(_mm256_movemask_epi8(isSafe)) & 0x55555555; bits != 0;
                 bits &= bits - 1, next += sizeof(Outlier))
            {
                const Size at = k + __builtin_ctz(bits);
                const int second = at + 1 < depth ? row[at + 1] - centre : 0;
                const Outlier outlier = {static_cast<std::int32_t>(at / 2),
                                         second * 65536 + ((row[at] - centre) & 0xFFFF)};
                __builtin_memcpy(next, &outlier, sizeof outlier);
            }
        };
        Size k = 0;
        for (; k + ByteLanes <= depth; k += ByteLanes)
            pack(k, LoadVector(row + k));
        if (k < depth)
            pack(k, hn::IfThenElse(hn::FirstN(ByteTag(), static_cast<std::size_t>(depth - k)), Load(row + k),
                                   Bytes{centres})
                        .raw);
        // Unsigned, since a plain sum may wrap around.
        const auto sum = static_cast<std::uint32_t>(hn::GetLane(hn::SumOfLanes(IntTag(), Ints{total})));
        const Header header = {static_cast<std::int32_t>(static_cast<std::uint32_t>(constant) -
                                                         static_cast<std::uint32_t>(weightShift) * sum),
                               Widens ? Widened
                                      : static_cast<std::int32_t>((next - to - length) / Size{sizeof(Outlier)})};
        __builtin_memcpy(row + length, &header, sizeof header);
        return header;
    }

    static void PackInput(const PackedInput& argument)
    {
        const PackedInput input = argument;
        const int centre = CentreOf(input.zeroPoint);
        const int shift = 128 + input.weightZeroPoint;
        const auto constant = static_cast<int>(input.depth * (input.zeroPoint - centre) * input.weightZeroPoint);
        Byte* const rows = static_cast<Byte*>(input.rows);
        // It gives up early if the first rows are far past their share.
        bool widens = false;
        for (Size r = 0, outliers = 0; r < input.count && !widens; ++r)
        {
            outliers += PackRow<false>(rows + r * input.rowStride, input.depth, centre, shift, constant).outliers;
            widens = 2 * PairsPerOutlier * outliers > Least(input.count, 2 * r + 3) * input.depth;
        }
        for (Size r = 0; r < input.count && widens; ++r)
            PackRow<true>(rows + r * input.rowStride, input.depth, centre, shift, constant);
    }

    static constexpr Microkernel Shape = {.input = ElementType::Unsigned8,
                                          .weights = ElementType::Signed8,
                                          .mr = 6,
                                          .nr = 2 * Lanes,
                                          .kr = 4,
                                          .unit = Lanes,
                                          .headerBytes = sizeof(std::int32_t),
                                          .requantizes = true,
                                          .centres = true,
                                          .macsPerCycle = 4 * Lanes,
                                          .packInput = PackInput,
                                          .rowGrowth = 2 + sizeof(Outlier) / 2,
                                          .packWeights = PackWeights};

    struct alignas(32) Vectors
    {
        std::int16_t ones[2 * Lanes];
        /// Of a step's four weights in each column, these widen the first two and the last two.
        std::uint32_t pairShuffles[2][Lanes];
    };
    static constexpr Vectors Constants = {
        {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1},
        {{0x80018000, 0x80058004, 0x80098008, 0x800D800C, 0x80018000, 0x80058004, 0x80098008, 0x800D800C},
         {0x80038002, 0x80078006, 0x800B800A, 0x800F800E, 0x80038002, 0x80078006, 0x800B800A, 0x800F800E}}};

    static HWY_INLINE Shorts WidenPair(const std::int8_t* step, Size unit, Size half)
    {
        return {_mm256_shuffle_epi8(LoadVector(step, unit), LoadVector(&Constants.pairShuffles[half]))};
    }

    /// Sets the accumulators to the columns' and the rows' terms plus the products. `rows` is at the first row's s.
    /// The whole loop is in assembly, since the tile takes every register, and GCC would spill some of it.
    template <Size Rows, Size Units, bool IsWidened>
    static HWY_INLINE void MultiplyRows(IntegerTile& tile, const char* rows, const std::int8_t* step, Ints w0, Ints w1,
                                        Ints (&accumulators)[Rows * Units])
    {
        constexpr Size stepBytes = IsWidened ? 8 : 4;
        const char* const end = rows + tile.depth / 4 * stepBytes;
        const char* lowerRows;
        __m256i a[12];
        // clang-format off
#define ULNA_IN_ROW(r, code) ".if %c[shape] / 4 > " #r "\n" code ".endif\n"
#define ULNA_IN_SECOND_UNIT(code) ".if %c[shape] & 2\n" code ".endif\n"
#define ULNA_EACH_ROW(body, offset)                                                                                    \
    ULNA_IN_ROW(0, body(offset "(%[rows])", "%0", "%1"))                                                               \
    ULNA_IN_ROW(1, body(offset "(%[rows],%[stride])", "%2", "%3"))                                                     \
    ULNA_IN_ROW(2, body(offset "(%[rows],%[stride],2)", "%4", "%5"))                                                   \
    ULNA_IN_ROW(3, body(offset "(%[lower])", "%6", "%7"))                                                              \
    ULNA_IN_ROW(4, body(offset "(%[lower],%[stride])", "%8", "%9"))                                                    \
    ULNA_IN_ROW(5, body(offset "(%[lower],%[stride],2)", "%10", "%11"))
#define ULNA_START(input, left, right)                                                                                 \
    "vpbroadcastd " input ", %%ymm14\n vpaddd %[w0], %%ymm14, " left "\n"                                              \
    ULNA_IN_SECOND_UNIT("vpaddd %[w1], %%ymm14, " right "\n")
#define ULNA_MULTIPLY(instruction, input)                                                                              \
    "vpbroadcastd " input ", %%ymm14\n" instruction " %%ymm14, %[w0], %%ymm15\n"                                       \
    ULNA_IN_SECOND_UNIT(instruction " %%ymm14, %[w1], %%ymm14\n")
#define ULNA_ADD(left, right)                                                                                          \
    "vpaddd %%ymm15, " left ", " left "\n" ULNA_IN_SECOND_UNIT("vpaddd %%ymm14, " right ", " right "\n")
#define ULNA_PAIRS(input, left, right) ULNA_MULTIPLY("vpmaddwd", input) ULNA_ADD(left, right)
#define ULNA_QUADS(input, left, right)                                                                                 \
    ULNA_MULTIPLY("vpmaddubsw", input) "vpmaddwd (%[constants]), %%ymm15, %%ymm15\n"                                   \
    ULNA_IN_SECOND_UNIT("vpmaddwd (%[constants]), %%ymm14, %%ymm14\n") ULNA_ADD(left, right)
#define ULNA_LOAD "vmovdqu (%[step]), %[w0]\n" ULNA_IN_SECOND_UNIT("vmovdqu 32(%[step]), %[w1]\n")
#define ULNA_WIDEN(shuffle)                                                                                            \
    ULNA_LOAD "vpshufb " shuffle "(%[constants]), %[w0], %[w0]\n"                                                      \
    ULNA_IN_SECOND_UNIT("vpshufb " shuffle "(%[constants]), %[w1], %[w1]\n")
        asm volatile("lea (%[rows],%[stride],2), %[lower]\n add %[stride], %[lower]\n"
                     ULNA_EACH_ROW(ULNA_START, "-32")
                     "1: prefetcht1 (%[prefetch])\n add %[prefetchStep], %[prefetch]\n"
                     ".if %c[shape] & 1\n"
                     ULNA_WIDEN("32") ULNA_EACH_ROW(ULNA_PAIRS, "") ULNA_WIDEN("64") ULNA_EACH_ROW(ULNA_PAIRS, "4")
                     ".else\n"
                     ULNA_LOAD ULNA_EACH_ROW(ULNA_QUADS, "")
                     ".endif\n"
                     "add $4 + (%c[shape] & 1) * 4, %[rows]\n add $4 + (%c[shape] & 1) * 4, %[lower]\n"
                     "add $32 + (%c[shape] & 2) * 16, %[step]\n cmp %[end], %[rows]\n jne 1b"
                     : "=&x"(a[0]), "=&x"(a[1]), "=&x"(a[2]), "=&x"(a[3]), "=&x"(a[4]), "=&x"(a[5]), "=&x"(a[6]),
                       "=&x"(a[7]), "=&x"(a[8]), "=&x"(a[9]), "=&x"(a[10]), "=&x"(a[11]), [w0] "+&x"(w0.raw),
                       [w1] "+&x"(w1.raw), [rows] "+&r"(rows), [lower] "=&r"(lowerRows), [step] "+&r"(step),
                       [prefetch] "+&r"(tile.prefetch)
                     : [stride] "r"(tile.rowStride), [end] "r"(end), [prefetchStep] "r"(tile.prefetchStep),
                       [constants] "r"(&Constants), [shape] "i"(4 * Rows + 2 * (Units - 1) + (IsWidened ? 1 : 0))
                     : "ymm14", "ymm15", "cc", "memory");
#undef ULNA_IN_ROW
#undef ULNA_IN_SECOND_UNIT
#undef ULNA_EACH_ROW
#undef ULNA_START
#undef ULNA_MULTIPLY
#undef ULNA_ADD
#undef ULNA_PAIRS
#undef ULNA_QUADS
#undef ULNA_LOAD
#undef ULNA_WIDEN
        // clang-format on
        ULNA_UNROLL
        for (Size i = 0; i < Rows * Units; ++i)
            accumulators[i] = {a[i / Units * 2 + i % Units]};
    }

    /// It takes one segment, which must not be empty.
    template <Size Rows, Size Units>
    static HWY_INLINE void MultiplyPanel(IntegerTile& tile, const std::int8_t* panel, std::int32_t* results)
    {
        constexpr Size stepBytes = Units * ByteLanes;
        const Size length = WholeVectors(tile.depth);
        const char* const headers = static_cast<const char*>(tile.rows) + length;
        const std::int8_t* const steps = panel + stepBytes;
        const auto start = [&](Size u) __attribute__((always_inline)) {
            return StartOfUnit(tile, u) +
                   Ints{LoadVector(panel, u)} * hn::Set(IntTag(), CentreOf(tile.zeroPoint) - tile.zeroPoint);
        };
        // One row waits for its own weights, so it prefetches those and not the next layer's.
        if constexpr (Rows == 1)
        {
            tile.prefetch = reinterpret_cast<std::size_t>(steps) + 1024;
            tile.prefetchStep = stepBytes;
        }
        std::int32_t outliers = 0;
        ULNA_UNROLL
        for (Size r = 0; r < Rows; ++r)
            outliers |= Read<Header>(headers + r * tile.rowStride).outliers;
        Ints accumulators[Rows * Units];
        if (outliers == Widened)
            MultiplyRows<Rows, Units, true>(tile, headers + ByteLanes, steps, start(0), start(Units - 1), accumulators);
        else
            MultiplyRows<Rows, Units, false>(tile, headers + ByteLanes, steps, start(0), start(Units - 1),
                                             accumulators);

        ULNA_UNROLL
        for (Size r = 0; r < Rows; ++r)
        {
            if (outliers <= 0)
                break;
            const char* header = headers + r * tile.rowStride;
            const char* next = header + ByteLanes + length;
            for (std::int32_t left = Read<Header>(header).outliers; left > 0; --left, next += sizeof(Outlier))
            {
                const Size pair = Read<std::int32_t>(next);
                Shorts weights[Units];
                ULNA_UNROLL
                for (Size u = 0; u < Units; ++u)
                    weights[u] = WidenPair(steps + (pair >> 1) * stepBytes, u, pair & 1);
                AddPairs(accumulators + r * Units,
                         hn::Set(IntTag(), Read<std::int32_t>(next + offsetof(Outlier, values))), weights);
            }
        }
        StoreAccumulators<Rows, Units>(tile, accumulators, results);
    }
};

constexpr Microkernel CentredKernel = DescribeIntegerKernel<CentredTiles>();
constexpr const Microkernel* CentredMicrokernel() { return &CentredKernel; }

#else

constexpr const Microkernel* CentredMicrokernel() { return nullptr; }

#endif

ULNA_END_KERNELS
