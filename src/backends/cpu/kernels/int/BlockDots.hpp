// The part of BlockGemm.cpp that differs between instruction sets: the exact sums of one group of a tile.
//
// `GroupSums<Bits, Rows>` starts from the rows' headers, adds a chunk of the depth at a time, and gives a vector of
// int32 for each row and vector of columns. Most levels share one form of it, over a `Dots` that adds a *quad*: four
// steps of the depth, from a vector with four weights in each lane. A vector of nibbles makes two quads. Its low
// nibbles are the even steps and its high ones the odd steps, so the rows have their elements in that order.
//
//     level          4 bits                              8 bits                              tile
//     SSE to AVX-512 pmaddubsw, summed in int16          pmaddubsw of |weight|, pmaddwd      4 x 2 vectors; 6 x 32
//     VNNI           vpdpbusd                            vpdpbusd                            4 x 16, 6 x 32
//     NEON           smlal, summed in int16              smull, addp, sadalp                 4 x 8
//     dot product    sdot                                sdot                                5 x 8
//     i8mm           smmla                               smmla                               6 x 8
//
// No instruction saturates, since the rows' elements are within 127 of 0.
#pragma once

#include "backends/cpu/kernels/BlockKernels.hpp"
#include "backends/cpu/kernels/Math.hpp"
#include "backends/cpu/kernels/int/Bytes.hpp"

#ifdef ULNA_HAS_DOT_PRODUCT
#include "backends/cpu/kernels/int/DotProduct.hpp"
#endif

ULNA_BEGIN_KERNELS

/// The width of a panel.
constexpr Size BlockVectors = Lanes == 1 ? 8 : 2;
constexpr Size BlockWidth = BlockVectors * Lanes;

/// What a level's sums tell the packers and the driver.
struct BlockTraits
{
    Size rows;
    Size stepBytes = 4; ///< Of one column.
    bool hasUnsignedWeights;
    /// In a group of 512, a sum of 8-bit weights is still exact as a float.
    Size mostGroupDepth = 512;
    Size macsPerCycle;
};

ULNA_INLINE const GroupHeader& HeaderAt(const Byte* group) { return *reinterpret_cast<const GroupHeader*>(group); }

#ifndef ULNA_LANES

template <Size Bits>
constexpr BlockTraits TraitsOf = {.rows = 2, .hasUnsignedWeights = true, .macsPerCycle = 2};

/// It reads the nibbles in their own order.
template <Size Bits, Size Rows>
class GroupSums
{
public:
    ULNA_INLINE GroupSums(const Byte* const (&rows)[Rows], Size group)
    {
        for (Size i = 0; i < Rows * BlockWidth; ++i)
            m_Sums[i] = HeaderAt(rows[i / BlockWidth] + group).start;
    }

    ULNA_INLINE void AddChunk(const Byte* const (&rows)[Rows], Size at, const Byte* weights)
    {
        constexpr Size fields = 32 / Bits;
        for (Size k = at; k < at + ChunkDepth; k += fields)
        {
            for (Size column = 0; column < BlockWidth; ++column, weights += 4)
            {
                ULNA_UNROLL
                for (Size field = 0; field < fields; ++field)
                {
                    const int weight = weights[field * Bits / 8] >> field * Bits % 8 & ((1 << Bits) - 1);
                    ULNA_UNROLL
                    for (Size r = 0; r < Rows; ++r)
                        m_Sums[r * BlockWidth + column] += weight * static_cast<std::int8_t>(rows[r][k + field]);
                }
            }
        }
    }

    ULNA_INLINE auto Total(Size r, Size v, const GroupHeader& /*header*/) const
    {
        return hn::LoadU(hn::RebindToSigned<Tag>(), m_Sums + r * BlockWidth + v * Lanes);
    }

private:
    std::int32_t m_Sums[Rows * BlockWidth];
};

#else

ULNA_INLINE Bytes LowNibbles(Bytes x) { return x & SplatByte(15); }
ULNA_INLINE Bytes HighNibbles(Bytes x) { return hn::ShiftRight<4>(x); }

#if HWY_ARCH_ARM_A64
ULNA_INLINE int8x16_t Signed(Bytes x) { return vreinterpretq_s8_u8(x.raw); }
#endif

#ifdef __ARM_FEATURE_MATMUL_INT8

template <Size Bits>
constexpr BlockTraits TraitsOf = {.rows = 6, .stepBytes = 8, .hasUnsignedWeights = Bits == 4, .macsPerCycle = 64};

/// One smmla multiplies eight steps of two rows by two columns. A row with no partner is paired with itself.
/// Registers: 12 accumulators, 6 of input and 2 of weights, of 32.
template <Size Bits, Size Rows>
class GroupSums
{
public:
    ULNA_INLINE GroupSums(const Byte* const (&rows)[Rows], Size group)
    {
        ULNA_UNROLL
        for (Size p = 0; p < Pairs; ++p)
        {
            const int32x4_t start = vcombine_s32(vdup_n_s32(HeaderAt(rows[2 * p] + group).start),
                                                 vdup_n_s32(HeaderAt(rows[Partner(p)] + group).start));
            ULNA_UNROLL
            for (Size c = 0; c < ColumnPairs; ++c)
                m_Sums[p][c] = start;
        }
    }

    ULNA_INLINE void AddChunk(const Byte* const (&rows)[Rows], Size at, const Byte* weights)
    {
        int8x16_t inputs[Pairs][2];
        ULNA_UNROLL
        for (Size p = 0; p < Pairs; ++p)
        {
            const int64x2_t upper = vreinterpretq_s64_u8(Load(rows[2 * p] + at).raw);
            const int64x2_t lower = vreinterpretq_s64_u8(Load(rows[Partner(p)] + at).raw);
            inputs[p][0] = vreinterpretq_s8_s64(vzip1q_s64(upper, lower));
            inputs[p][1] = vreinterpretq_s8_s64(vzip2q_s64(upper, lower));
        }
        ULNA_UNROLL
        for (Size c = 0; c < ColumnPairs; ++c)
        {
            const Bytes stored = Load(weights + c * ByteLanes);
            const Bytes first = Bits == 4 ? LowNibbles(stored) : stored;
            const Bytes second = Bits == 4 ? HighNibbles(stored) : Load(weights + (ColumnPairs + c) * ByteLanes);
            ULNA_UNROLL
            for (Size p = 0; p < Pairs; ++p)
                m_Sums[p][c] =
                    vmmlaq_s32(vmmlaq_s32(m_Sums[p][c], inputs[p][0], Signed(first)), inputs[p][1], Signed(second));
        }
    }

    ULNA_INLINE Ints Total(Size r, Size v, const GroupHeader& /*header*/) const
    {
        const int64x2_t left = vreinterpretq_s64_s32(m_Sums[r / 2][2 * v]);
        const int64x2_t right = vreinterpretq_s64_s32(m_Sums[r / 2][2 * v + 1]);
        return Ints(vreinterpretq_s32_s64(r % 2 == 0 ? vzip1q_s64(left, right) : vzip2q_s64(left, right)));
    }

private:
    static constexpr Size Pairs = (Rows + 1) / 2;
    static constexpr Size ColumnPairs = BlockWidth / 2;
    static constexpr Size Partner(Size pair) { return 2 * pair + 1 < Rows ? 2 * pair + 1 : 2 * pair; }

    int32x4_t m_Sums[Pairs][ColumnPairs];
};

#else

/// For a `Dots` that sums in int32 from the start.
struct WideSums
{
    using Sum = Ints;
    ULNA_INLINE static Sum Start(const GroupHeader& header) { return hn::Set(IntTag(), header.start); }
    ULNA_INLINE static Ints Total(Sum sum, const GroupHeader& /*header*/) { return sum; }
};

/// Sixteen products of a nibble and an element fit in int16, and a lane gets two from each quad.
constexpr Size NarrowGroupDepth = 32;

#if HWY_ARCH_ARM_A64

/// A chunk of a row.
using Chunk = Bytes;
ULNA_INLINE Chunk LoadChunk(const Byte* from) { return Load(from); }

#ifdef ULNA_HAS_DOT_PRODUCT

template <Size Bits>
constexpr BlockTraits TraitsOf = {.rows = 5, .hasUnsignedWeights = Bits == 4, .macsPerCycle = 20};

template <Size Bits>
struct Dots : WideSums
{
    template <int Quad>
    ULNA_INLINE static void Add(Sum& sum, Bytes weights, Chunk inputs)
    {
        sum.raw = vdotq_laneq_s32(sum.raw, Signed(weights), Signed(inputs), Quad);
    }
};

#else

template <Size Bits>
constexpr BlockTraits TraitsOf = {.rows = 4,
                                  .hasUnsignedWeights = Bits == 4,
                                  .mostGroupDepth = Bits == 4 ? NarrowGroupDepth : BlockTraits{}.mostGroupDepth,
                                  .macsPerCycle = 6};

template <int Quad>
ULNA_INLINE int8x16_t SpreadQuad(Chunk inputs)
{
    return vreinterpretq_s8_u32(vdupq_laneq_u32(vreinterpretq_u32_u8(inputs.raw), Quad));
}

template <Size Bits>
struct Dots : WideSums
{
    template <int Quad>
    ULNA_INLINE static void Add(Sum& sum, Bytes weights, Chunk inputs)
    {
        const int8x16_t quad = SpreadQuad<Quad>(inputs);
        sum.raw = vpadalq_s16(sum.raw, vpaddq_s16(vmull_s8(vget_low_s8(Signed(weights)), vget_low_s8(quad)),
                                                  vmull_high_s8(Signed(weights), quad)));
    }
};

template <>
struct Dots<4>
{
    /// Each has four lanes for each of two columns.
    struct Sum
    {
        int16x8_t low;
        int16x8_t high;
    };

    ULNA_INLINE static Sum Start(const GroupHeader& /*header*/) { return {vdupq_n_s16(0), vdupq_n_s16(0)}; }
    ULNA_INLINE static Ints Total(Sum sum, const GroupHeader& header)
    {
        return Ints(vpadalq_s16(vdupq_n_s32(header.start), vpaddq_s16(sum.low, sum.high)));
    }

    template <int Quad>
    ULNA_INLINE static void Add(Sum& sum, Bytes weights, Chunk inputs)
    {
        const int8x16_t quad = SpreadQuad<Quad>(inputs);
        sum = {vmlal_s8(sum.low, vget_low_s8(Signed(weights)), vget_low_s8(quad)),
               vmlal_high_s8(sum.high, Signed(weights), quad)};
    }
};

#endif
#else

/// A chunk of a row. Its quads are broadcast from memory.
using Chunk = const Byte*;
ULNA_INLINE Chunk LoadChunk(const Byte* from) { return from; }

template <int Quad>
ULNA_INLINE Bytes SpreadQuad(Chunk inputs)
{
    std::int32_t quad = 0;
    __builtin_memcpy(&quad, inputs + Size{4} * Quad, sizeof quad);
    return hn::BitCast(ByteTag(), hn::Set(IntTag(), quad));
}

/// Registers: 12 accumulators of 32, or 8 of 16, with 2 of weights, a broadcast, a product and a mask.
constexpr Size BlockRows = Registers == 32 ? 6 : 4;

#ifdef ULNA_HAS_DOT_PRODUCT

template <Size Bits>
constexpr BlockTraits TraitsOf = {.rows = BlockRows, .hasUnsignedWeights = true, .macsPerCycle = 3 * Lanes};

template <Size Bits>
struct Dots : WideSums
{
    template <int Quad>
    ULNA_INLINE static void Add(Sum& sum, Bytes weights, Chunk inputs)
    {
        sum = AddDotProducts(sum, weights, SpreadQuad<Quad>(inputs));
    }
};

#else

template <Size Bits>
constexpr BlockTraits TraitsOf = {.rows = BlockRows,
                                  .hasUnsignedWeights = Bits == 4,
                                  .mostGroupDepth = Bits == 4 ? NarrowGroupDepth : BlockTraits{}.mostGroupDepth,
                                  .macsPerCycle = (Bits == 4 ? 3 : 2) * Lanes};

#if ULNA_LANES == 16
#define ULNA_INTRINSIC(name) _mm512_##name
#elif ULNA_LANES == 8
#define ULNA_INTRINSIC(name) _mm256_##name
#else
#define ULNA_INTRINSIC(name) _mm_##name
#endif

ULNA_INLINE Ints WidenPairs(Shorts pairs) { return {ULNA_INTRINSIC(madd_epi16)(pairs.raw, SplatShort(1).raw)}; }

/// The weights' signs move to the inputs. A pair of products is then at most 2 * 128 * 127, which int16 holds.
template <Size Bits>
struct Dots : WideSums
{
    template <int Quad>
    ULNA_INLINE static void Add(Sum& sum, Bytes weights, Chunk inputs)
    {
        const auto quad = SpreadQuad<Quad>(inputs).raw;
#if ULNA_LANES == 16
        const auto withSigns = _mm512_mask_sub_epi8(quad, _mm512_movepi8_mask(weights.raw), __m512i{}, quad);
#else
        const auto withSigns = ULNA_INTRINSIC(sign_epi8)(quad, weights.raw);
#endif
        sum += WidenPairs({ULNA_INTRINSIC(maddubs_epi16)(ULNA_INTRINSIC(abs_epi8)(weights.raw), withSigns)});
        asm volatile("" : "+v"(sum.raw)); // GCC would otherwise compute all the products first, and spill them.
    }
};

template <>
struct Dots<4>
{
    using Sum = Shorts;
    ULNA_INLINE static Sum Start(const GroupHeader& /*header*/) { return SplatShort(0); }
    ULNA_INLINE static Ints Total(Sum sum, const GroupHeader& header)
    {
        return WidenPairs(sum) + hn::Set(IntTag(), header.start);
    }

    template <int Quad>
    ULNA_INLINE static void Add(Sum& sum, Bytes weights, Chunk inputs)
    {
        Shorts pairs;
        // In assembly, for the same reason.
#if ULNA_LANES >= 8
        asm volatile("vpmaddubsw %3, %2, %1\n vpaddw %1, %0, %0"
                     : "+v"(sum.raw), "=&v"(pairs.raw)
                     : "v"(weights.raw), "v"(SpreadQuad<Quad>(inputs).raw));
#else
        asm volatile("movdqa %2, %1\n pmaddubsw %3, %1\n paddw %1, %0"
                     : "+x"(sum.raw), "=&x"(pairs.raw)
                     : "x"(weights.raw), "x"(SpreadQuad<Quad>(inputs).raw));
#endif
    }
};

#undef ULNA_INTRINSIC
#endif
#endif

template <Size Bits, Size Rows>
class GroupSums
{
public:
    ULNA_INLINE GroupSums(const Byte* const (&rows)[Rows], Size group)
    {
        ULNA_UNROLL
        for (Size i = 0; i < Rows * BlockVectors; ++i)
            m_Sums[i] = Dots<Bits>::Start(HeaderAt(rows[i / BlockVectors] + group));
    }

    ULNA_INLINE void AddChunk(const Byte* const (&rows)[Rows], Size at, const Byte* weights)
    {
        Chunk inputs[Rows];
        ULNA_UNROLL
        for (Size r = 0; r < Rows; ++r)
            inputs[r] = LoadChunk(rows[r] + at);
        AddQuads<0>(inputs, weights);
    }

    ULNA_INLINE Ints Total(Size r, Size v, const GroupHeader& header) const
    {
        return Dots<Bits>::Total(m_Sums[r * BlockVectors + v], header);
    }

private:
    template <int Quad>
    ULNA_INLINE void AddQuads(const Chunk (&inputs)[Rows], const Byte* chunk)
    {
        Bytes weights[BlockVectors];
        ULNA_UNROLL
        for (Size v = 0; v < BlockVectors; ++v)
        {
            const Bytes stored = Load(chunk + (Quad * Bits / 8 * BlockVectors + v) * ByteLanes);
            weights[v] = Bits == 8 ? stored : Quad % 2 == 0 ? LowNibbles(stored) : HighNibbles(stored);
        }
        ULNA_UNROLL
        for (Size i = 0; i < Rows * BlockVectors; ++i)
            Dots<Bits>::template Add<Quad>(m_Sums[i], weights[i % BlockVectors], inputs[i / BlockVectors]);
        if constexpr (Quad + 1 < ChunkDepth / 4)
            AddQuads<Quad + 1>(inputs, chunk);
    }

    typename Dots<Bits>::Sum m_Sums[Rows * BlockVectors];
};

#endif
#endif

ULNA_END_KERNELS
