// Vectors of quantized bytes, and their conversion to floats and back. The integer kernels are written in these.
//
//     real = (q - zeroPoint) * scale                q = clamp(round(real / scale) + zeroPoint)
//
// An int8 becomes a uint8 by flipping its top bit, so both share kernels. One register of Bytes widens to two of Words
// and four of Reals. Widening and narrowing work within blocks of 128 bits, as x86's quick shuffles do. With 256 bits:
//
//     Bytes   |  0..3   4..7   8..11  12..15 | 16..19  20..23  24..27  28..31 |
//     Reals      v0     v1     v2     v3       v0      v1      v2      v3
//
// So the lanes of Reals are not in memory's order, but narrowing puts them back. A kernel that loads or stores the
// floats themselves calls Scramble() or Unscramble().
#pragma once

#include "backends/cpu/kernels/IntegerKernels.hpp"
#include "backends/cpu/kernels/Vector.hpp"

#ifndef ULNA_LANES
#include "backends/cpu/kernels/int/ScalarBytes.hpp"
#else

ULNA_BEGIN_KERNELS

using ByteTag = hn::Repartition<std::uint8_t, Tag>;
using ShortTag = hn::Repartition<std::int16_t, Tag>;
using IntTag = hn::Repartition<std::int32_t, Tag>;
using Bytes = hn::Vec<ByteTag>;
using Shorts = hn::Vec<ShortTag>;
using Ints = hn::Vec<IntTag>;

constexpr Size ByteLanes = 4 * Lanes;

HWY_INLINE Bytes SplatByte(Byte x) { return hn::Set(ByteTag(), x); }
HWY_INLINE Shorts SplatShort(int x) { return hn::Set(ShortTag(), static_cast<std::int16_t>(x)); }
HWY_INLINE Bytes Load(const Byte* from) { return hn::LoadU(ByteTag(), from); }
HWY_INLINE void Store(Byte* to, Bytes x) { hn::StoreU(x, ByteTag(), to); }

// LoadFew() reads fewer bytes than a vector has, but at least one, and fills the other lanes with copies of them. The
// bytes need not be in their own lanes, so it suits only work on each lane by itself. StoreFew() puts them back.
#if ULNA_LANES == 16
HWY_INLINE __mmask64 FirstBytes(Size count) { return _bzhi_u64(~0ULL, static_cast<unsigned>(count)); }

HWY_INLINE Bytes LoadFew(const Byte* from, Size count)
{
    return {_mm512_mask_loadu_epi8(SplatByte(*from).raw, FirstBytes(count), from)};
}

HWY_INLINE void StoreFew(Byte* to, Bytes x, Size count) { _mm512_mask_storeu_epi8(to, FirstBytes(count), x.raw); }
#else
/// Loads the first and the last bytes as two halves, which may overlap.
template <typename D>
HWY_INLINE hn::Vec<D> LoadEnds(D d, const Byte* from, Size count)
{
    constexpr auto half = static_cast<Size>(hn::MaxLanes(D()) / 2);
    const hn::Half<D> halved;
    if constexpr (half > 1)
    {
        if (count < half)
        {
            const auto ends = LoadEnds(halved, from, count);
            return Combine(d, ends, ends);
        }
    }
    return Combine(d, hn::LoadU(halved, from + count - half), hn::LoadU(halved, from));
}

template <typename V>
HWY_INLINE void StoreEnds(Byte* to, V x, Size count)
{
    constexpr auto half = static_cast<Size>(hn::MaxLanes(hn::DFromV<V>()) / 2);
    const hn::Half<hn::DFromV<V>> halved;
    if constexpr (half > 1)
    {
        if (count < half)
            return StoreEnds(to, LowerHalf(halved, x), count);
    }
    hn::StoreU(LowerHalf(halved, x), halved, to);
    hn::StoreU(UpperHalf(halved, x), halved, to + count - half);
}

HWY_NOINLINE inline Bytes LoadVeryFew(const Byte* from, Size count) { return LoadEnds(ByteTag(), from, count); }
HWY_NOINLINE inline void StoreVeryFew(Byte* to, Bytes x, Size count) { StoreEnds(to, x, count); }

/// Only the commonest case, of half a vector or more, is inline.
HWY_INLINE Bytes LoadFew(const Byte* from, Size count)
{
    return count >= ByteLanes / 2 ? LoadEnds(ByteTag(), from, count) : LoadVeryFew(from, count);
}

HWY_INLINE void StoreFew(Byte* to, Bytes x, Size count)
{
    count >= ByteLanes / 2 ? StoreEnds(to, x, count) : StoreVeryFew(to, x, count);
}
#endif

// Nearest() rounds numbers below 2^31, and gives -2^31 for any that is less. Highway's version also handles larger
// ones, which costs three more instructions. Narrow() saturates.
#if ULNA_LANES == 16
HWY_INLINE Ints Nearest(Vec x) { return {_mm512_cvtps_epi32(x.raw)}; }
HWY_INLINE Shorts Narrow(Ints low, Ints high) { return {_mm512_packs_epi32(low.raw, high.raw)}; }
HWY_INLINE Bytes Narrow(Shorts low, Shorts high) { return {_mm512_packus_epi16(low.raw, high.raw)}; }
#elif ULNA_LANES == 8
HWY_INLINE Ints Nearest(Vec x) { return {_mm256_cvtps_epi32(x.raw)}; }
HWY_INLINE Shorts Narrow(Ints low, Ints high) { return {_mm256_packs_epi32(low.raw, high.raw)}; }
HWY_INLINE Bytes Narrow(Shorts low, Shorts high) { return {_mm256_packus_epi16(low.raw, high.raw)}; }
#elif HWY_ARCH_X86
HWY_INLINE Ints Nearest(Vec x) { return {_mm_cvtps_epi32(x.raw)}; }
HWY_INLINE Shorts Narrow(Ints low, Ints high) { return {_mm_packs_epi32(low.raw, high.raw)}; }
HWY_INLINE Bytes Narrow(Shorts low, Shorts high) { return {_mm_packus_epi16(low.raw, high.raw)}; }
#else
HWY_INLINE Ints Nearest(Vec x) { return Ints(vcvtnq_s32_f32(x.raw)); }
HWY_INLINE Shorts Narrow(Ints low, Ints high) { return Shorts(vqmovn_high_s32(vqmovn_s32(low.raw), high.raw)); }
HWY_INLINE Bytes Narrow(Shorts low, Shorts high) { return Bytes(vqmovun_high_s16(vqmovun_s16(low.raw), high.raw)); }
#endif

HWY_INLINE Bytes Flip(Bytes x, Byte bits) { return hn::Xor(x, SplatByte(bits)); }
HWY_INLINE Bytes Larger(Bytes a, Bytes b) { return hn::Max(a, b); }
HWY_INLINE Bytes Smaller(Bytes a, Bytes b) { return hn::Min(a, b); }

template <typename V>
HWY_INLINE auto LargestOfBlocks(V x)
{
    if constexpr (sizeof(V) == 16)
        return x;
    else
        return LargestOfBlocks(hn::Max(hn::LowerHalf(x), hn::UpperHalf(hn::Half<hn::DFromV<V>>(), x)));
}

/// The largest 256 * high + low of any lane.
HWY_INLINE unsigned LargestPair(Bytes high, Bytes low)
{
    const hn::RebindToUnsigned<ShortTag> tag;
    const auto pairs = hn::Max(hn::BitCast(tag, hn::InterleaveLower(ByteTag(), low, high)),
                               hn::BitCast(tag, hn::InterleaveUpper(ByteTag(), low, high)));
#if HWY_ARCH_ARM_A64
    return vmaxvq_u16(pairs.raw);
#else
    return ~static_cast<unsigned>(_mm_cvtsi128_si32(_mm_minpos_epu16(hn::Not(LargestOfBlocks(pairs)).raw))) & 0xFFFF;
#endif
}

/// A vector of bytes, widened to uint16.
struct Words
{
    Shorts low, high;
};

HWY_INLINE Words operator+(const Words& a, const Words& b) { return {a.low + b.low, a.high + b.high}; }

HWY_INLINE Words Widen(Bytes x)
{
    const Bytes zero = hn::Zero(ByteTag());
    return {hn::BitCast(ShortTag(), hn::InterleaveLower(ByteTag(), x, zero)),
            hn::BitCast(ShortTag(), hn::InterleaveUpper(ByteTag(), x, zero))};
}

/// The same, widened to floats.
struct Reals
{
    Vec v0, v1, v2, v3;
};

#define ULNA_LANEWISE(op)                                                                                              \
    HWY_INLINE Reals operator op(const Reals& a, const Reals& b)                                                       \
    {                                                                                                                  \
        return {a.v0 op b.v0, a.v1 op b.v1, a.v2 op b.v2, a.v3 op b.v3};                                               \
    }
ULNA_LANEWISE(+)
ULNA_LANEWISE(-)
ULNA_LANEWISE(*)
ULNA_LANEWISE(/)
#undef ULNA_LANEWISE

HWY_INLINE Reals SplatReal(float x) { return {Splat(x), Splat(x), Splat(x), Splat(x)}; }

/// Subtracts a whole number, of at most 2^16. A shuffle puts each word below the upper half of the float 2^23, whose
/// last bit is worth 1, so no conversion is needed.
HWY_INLINE Reals ToReals(const Words& x, int less)
{
    const Shorts upper = SplatShort(0x4B00);
    return Reals{hn::BitCast(Tag(), hn::InterleaveLower(ShortTag(), x.low, upper)),
                 hn::BitCast(Tag(), hn::InterleaveUpper(ShortTag(), x.low, upper)),
                 hn::BitCast(Tag(), hn::InterleaveLower(ShortTag(), x.high, upper)),
                 hn::BitCast(Tag(), hn::InterleaveUpper(ShortTag(), x.high, upper))} -
           SplatReal(0x1p23F + static_cast<float>(less));
}

HWY_INLINE Reals LoadReals(const float* from)
{
    return {Load(from), Load(from + Lanes), Load(from + 2 * Lanes), Load(from + 3 * Lanes)};
}

HWY_INLINE void StoreReals(float* to, const Reals& x)
{
    Store(to, x.v0);
    Store(to + Lanes, x.v1);
    Store(to + 2 * Lanes, x.v2);
    Store(to + 3 * Lanes, x.v3);
}

/// Transposes the vector, seen as a matrix of `Rows` rows whose elements are groups of four bytes.
template <Size Rows>
HWY_INLINE Bytes TransposeWords(Bytes x)
{
    if constexpr (Lanes == 4)
        return x;
    struct Order
    {
        std::int32_t sources[Lanes];
    };
    static constexpr Order order = [] {
        Order list = {};
        for (Size i = 0; i < Lanes; ++i)
            list.sources[i] = static_cast<std::int32_t>(i % Rows * (Lanes / Rows) + i / Rows);
        return list;
    }();
    return hn::BitCast(ByteTag(),
                       hn::TableLookupLanes(hn::BitCast(IntTag(), x), hn::SetTableIndices(IntTag(), order.sources)));
}

/// For bytes that were narrowed from floats in memory's order.
HWY_INLINE Bytes Unscramble(Bytes x) { return TransposeWords<Lanes / 4>(x); }
/// For bytes that are to widen to floats in memory's order.
HWY_INLINE Bytes Scramble(Bytes x) { return TransposeWords<4>(x); }

/// Makes any floats safe for RoundToBytes(): it bounds them from above, and NaN becomes 0.
HWY_INLINE Reals Tame(const Reals& x)
{
    const auto tame = [](Vec v) __attribute__((always_inline)) {
        return hn::IfThenElseZero(hn::Eq(v, v), hn::Min(v, Splat(0x1p16F)));
    };
    return {tame(x.v0), tame(x.v1), tame(x.v2), tame(x.v3)};
}

/// Scales the accumulators of a GEMM, and bounds them for RoundToBytes().
HWY_INLINE Vec ScaleAccumulators(Ints sums, Vec factors)
{
    return hn::Min(hn::ConvertTo(Tag(), sums) * factors, Splat(0x1p15F));
}

/// Computes round(x) + offset, saturated to uint8.
HWY_INLINE Bytes RoundAndOffset(const Reals& x, int offset)
{
    return Narrow(hn::SaturatedAdd(Narrow(Nearest(x.v0), Nearest(x.v1)), SplatShort(offset)),
                  hn::SaturatedAdd(Narrow(Nearest(x.v2), Nearest(x.v3)), SplatShort(offset)));
}

/// As RoundToBytes(), for any numbers but NaN. The upper bound, applied first, also keeps them below 2^31.
HWY_INLINE Bytes ClampAndRound(const Reals& x, const ByteResult& result)
{
    const Vec most = Splat(static_cast<float>(result.high - result.coding.offset));
    const Reals bounded = {hn::Min(x.v0, most), hn::Min(x.v1, most), hn::Min(x.v2, most), hn::Min(x.v3, most)};
    return Flip(Larger(RoundAndOffset(bounded, result.coding.offset), SplatByte(result.low)), result.coding.flip);
}

ULNA_END_KERNELS

#endif

ULNA_BEGIN_KERNELS

/// The quantized values less their zero point, as floats.
HWY_INLINE Reals SubtractZeroPoint(Bytes stored, const ByteCoding& coding)
{
    return ToReals(Widen(Flip(stored, coding.flip)), coding.offset);
}

/// Clamps uint8 values, and flips them to the result's type.
HWY_INLINE Bytes Finish(Bytes x, const ByteResult& result)
{
    return Flip(Smaller(Larger(x, SplatByte(result.low)), SplatByte(result.high)), result.coding.flip);
}

/// Rounds with ties to even, adds the zero point, and clamps. The numbers must be below 2^31, and not NaN.
HWY_INLINE Bytes RoundToBytes(const Reals& x, const ByteResult& result)
{
    return Finish(RoundAndOffset(x, result.coding.offset), result);
}

ULNA_END_KERNELS
