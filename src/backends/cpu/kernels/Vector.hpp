// The vector operations that the kernels are written in, on Highway. The tests put another header in this one's
// place, to run the widest level's tile shapes on any CPU.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"

#include <hwy/highway.h>

// clang-format off
#define ULNA_BEGIN_KERNELS HWY_BEFORE_NAMESPACE(); namespace ulna::cpu::ULNA_LEVEL {
#define ULNA_END_KERNELS } HWY_AFTER_NAMESPACE();
// clang-format on

ULNA_BEGIN_KERNELS

namespace hn = hwy::HWY_NAMESPACE;
using Real = float;
using Tag = hn::ScalableTag<float>;
using Vec = hn::Vec<Tag>;

constexpr Size Lanes = static_cast<Size>(hn::MaxLanes(Tag()));
#ifdef ULNA_LANES
static_assert(Lanes == ULNA_LANES, "Highway chose another target than this level's");
#endif
constexpr Size Registers = HWY_ARCH_ARM_A64 || Lanes == 16 ? 32 : 16;
constexpr bool HasFma = HWY_NATIVE_FMA;

HWY_INLINE Vec Splat(float x) { return hn::Set(Tag(), x); }
HWY_INLINE Vec Load(const float* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE void Store(float* to, Vec x) { hn::StoreU(x, Tag(), to); }

HWY_INLINE Vec Fma(Vec a, Vec b, Vec c) { return hn::MulAdd(a, b, c); }
HWY_INLINE Vec Magnitude(Vec x) { return hn::Abs(x); }
HWY_INLINE Vec SquareRoot(Vec x) { return hn::Sqrt(x); }
HWY_INLINE Vec Floor(Vec x) { return hn::Floor(x); }
HWY_INLINE Vec Ceiling(Vec x) { return hn::Ceil(x); }
HWY_INLINE Vec RoundToEven(Vec x) { return hn::Round(x); }
HWY_INLINE Vec IfLess(Vec a, Vec b, Vec yes, Vec no) { return hn::IfThenElse(hn::Lt(a, b), yes, no); }
HWY_INLINE Vec IfEqual(Vec a, Vec b, Vec yes, Vec no) { return hn::IfThenElse(hn::Eq(a, b), yes, no); }
HWY_INLINE bool AnyLess(Vec a, Vec b) { return !hn::AllFalse(Tag(), hn::Lt(a, b)); }

/// These two give their result in every lane. The second may lose a NaN.
HWY_INLINE Vec SumOfLanes(Vec x) { return hn::SumOfLanes(Tag(), x); }
HWY_INLINE Vec MaxOfLanes(Vec x) { return hn::MaxOfLanes(Tag(), x); }
HWY_INLINE float FirstLane(Vec x) { return hn::GetLane(x); }

/// The even lanes of `low`, and then the odd lanes of `high`. If `high` was loaded Lanes - 1 floats after `low`, those
/// are every other float, and nothing past the last of them was read.
HWY_INLINE Vec EveryOther(Vec low, Vec high)
{
    std::int32_t order[Lanes];
    for (Size i = 0; i < Lanes; ++i)
        order[i] = static_cast<std::int32_t>(2 * i < Lanes ? 2 * i : 2 * i - Lanes + 1);
    return hn::TableLookupLanes(hn::OddEven(high, low), hn::SetTableIndices(Tag(), order));
}

/// The first lane of each of 3 or 4 vectors, then the second of each, and so on.
template <int Count>
HWY_INLINE void StoreInterleaved(float* to, const Vec (&x)[Count])
{
    if constexpr (Count == 3)
        hn::StoreInterleaved3(x[0], x[1], x[2], Tag(), to);
    else
        hn::StoreInterleaved4(x[0], x[1], x[2], x[3], Tag(), to);
}

/// One byte for each lane, as numbers.
HWY_INLINE Vec LoadBytes(const unsigned char* from)
{
    const auto bytes = hn::LoadU(hn::Rebind<std::uint8_t, Tag>(), from);
    return hn::ConvertTo(Tag(), hn::PromoteTo(hn::RebindToSigned<Tag>(), bytes));
}

/// Each lane has a word of four fields of 4 or 8 bits, the first lowest. Gives one of them as a number. A mask is
/// quicker than a shift, so it keeps its place value, but for a top byte, which would pass for negative.
template <Size Bits>
HWY_INLINE Vec LoadField(const unsigned char* from, int field)
{
    const hn::RebindToSigned<Tag> integers;
    using Word = hwy::SignedFromSize<Bits / 2>;
    const auto stored = hn::LoadU(hn::Rebind<Word, Tag>(), reinterpret_cast<const Word*>(from));
    hn::Vec<decltype(integers)> words;
    if constexpr (Bits == 8)
        words = stored;
    else
        words = hn::PromoteTo(integers, stored);
    if (field * Bits == 24)
        words = hn::BitCast(integers, hn::ShiftRight<24>(hn::BitCast(hn::RebindToUnsigned<Tag>(), words)));
    else
        words = hn::And(words, hn::Set(integers, ((1 << Bits) - 1) << field * Bits));
    return hn::ConvertTo(Tag(), words);
}

/// From the bits of float16 numbers.
template <typename D, typename Bits>
HWY_INLINE hn::Vec<D> WidenFloat16(D d, Bits bits)
{
    return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), bits));
}

/// To those bits. Only where an instruction does it, does it round to nearest even.
template <typename V>
HWY_INLINE auto NarrowToFloat16(V x)
{
    using D = hn::DFromV<V>;
    return hn::BitCast(hn::Rebind<std::uint16_t, D>(), hn::DemoteTo(hn::Rebind<hwy::float16_t, D>(), x));
}

/// Whether instructions convert between float32 and float16. Highway's stand-ins are slow, and lose infinities.
constexpr bool ConvertsFloat16 =
#ifdef ULNA_LANES
    HWY_ARCH_ARM_A64 || Lanes > 4;
#else
    false;
#endif

HWY_INLINE Vec LoadFloat16(const void* from)
{
    return WidenFloat16(Tag(), hn::LoadU(hn::Rebind<std::uint16_t, Tag>(), static_cast<const std::uint16_t*>(from)));
}
HWY_INLINE void StoreFloat16(void* to, Vec x)
{
    hn::StoreU(NarrowToFloat16(x), hn::Rebind<std::uint16_t, Tag>(), static_cast<std::uint16_t*>(to));
}

/// Each lane has a word of two bfloat16, the first lowest. Gives one of them.
HWY_INLINE Vec LoadBfloat16(const unsigned char* from, int field)
{
    const hn::RebindToUnsigned<Tag> bits;
    const auto words = hn::LoadU(bits, reinterpret_cast<const std::uint32_t*>(from));
    return hn::BitCast(Tag(), field == 0 ? hn::ShiftLeft<16>(words) : hn::And(words, hn::Set(bits, 0xFFFF0000U)));
}

/// The reverse, for floats whose low 16 bits are 0.
HWY_INLINE void StoreBfloat16s(unsigned char* to, Vec first, Vec second)
{
    const hn::RebindToUnsigned<Tag> bits;
    hn::StoreU(hn::Or(hn::ShiftRight<16>(hn::BitCast(bits, first)), hn::BitCast(bits, second)), bits,
               reinterpret_cast<std::uint32_t*>(to));
}

/// Each lane has a word of 32 bits, with signed fields of 4 or 8 bits, the first lowest. Gives one of them as a number.
template <Size Bits>
HWY_INLINE Vec LoadSignedField(const unsigned char* from, int field)
{
    const hn::RebindToUnsigned<Tag> bits;
    const auto words = hn::LoadU(bits, reinterpret_cast<const std::uint32_t*>(from));
    const int first = field * static_cast<int>(Bits);
    if constexpr (Lanes == 16)
    {
        // One instruction puts the field into the fraction of a power of two so large that the field's lowest bit
        // is worth 1. That is a quarter faster than the shifts below, but its constants need 32 registers.
        const auto place = static_cast<unsigned>(first % 16);
        const auto middle = hn::Set(bits, (150 - place) << 23 | 1U << (place + Bits - 1));
        const auto alone =
            hn::And(first < 16 ? words : hn::ShiftRight<16>(words), hn::Set(bits, ((1U << Bits) - 1) << place));
        return hn::BitCast(Tag(), hn::Xor(alone, middle)) - hn::BitCast(Tag(), middle);
    }
    constexpr int spare = 32 - Bits;
    const auto onTop = hn::BitCast(hn::RebindToSigned<Tag>(), hn::ShiftLeftSame(words, spare - first));
    return hn::ConvertTo(Tag(), hn::ShiftRight<spare>(onTop));
}

/// Each lane has 16 bits: a float's sign, the low five bits of its exponent and the top ten of its fraction.
HWY_INLINE Vec LoadShortTerms(const unsigned char* from)
{
    const hn::RebindToUnsigned<Tag> bits;
    const auto stored = hn::LoadU(hn::Rebind<std::int16_t, Tag>(), reinterpret_cast<const std::int16_t*>(from));
    const auto extended = hn::BitCast(bits, hn::PromoteTo(hn::RebindToSigned<Tag>(), stored));
    return hn::BitCast(Tag(), hn::And(hn::ShiftLeft<13>(extended), hn::Set(bits, 0x8FFFE000U)));
}

/// Moves the low nine bits of the representation into the sign and the exponent.
HWY_INLINE Vec ShiftIntoExponent(Vec x)
{
    return hn::BitCast(Tag(), hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Tag>(), x)));
}

/// For a positive, normal `x`: gives n, and leaves x / 2^n in `x`, which is then in [sqrt(1/2), sqrt(2)).
HWY_INLINE Vec TakeExponent(Vec& x)
{
    const hn::RebindToSigned<Tag> integers;
    const auto bits = hn::BitCast(integers, x);
    const auto n = hn::ShiftRight<23>(hn::Sub(bits, hn::Set(integers, 0x3F3504F3)));
    x = hn::BitCast(Tag(), hn::Sub(bits, hn::ShiftLeft<23>(n)));
    return hn::ConvertTo(Tag(), n);
}

// AtLeast and AtMost keep a NaN in `x`. Larger and Smaller keep one on either side. Highway promises neither.
#if HWY_ARCH_ARM_A64 && defined(ULNA_LANES)
HWY_INLINE Vec AtLeast(Vec x, Vec bound) { return Vec(vmaxq_f32(x.raw, bound.raw)); }
HWY_INLINE Vec AtMost(Vec x, Vec bound) { return Vec(vminq_f32(x.raw, bound.raw)); }
HWY_INLINE Vec Larger(Vec a, Vec b) { return AtLeast(a, b); }
HWY_INLINE Vec Smaller(Vec a, Vec b) { return AtMost(a, b); }
#else
#if HWY_ARCH_X86 && defined(ULNA_LANES)
// These instructions give their second operand if either is NaN.
HWY_INLINE Vec AtLeast(Vec x, Vec bound) { return hn::Max(bound, x); }
HWY_INLINE Vec AtMost(Vec x, Vec bound) { return hn::Min(bound, x); }
#else
HWY_INLINE Vec AtLeast(Vec x, Vec bound) { return IfLess(x, bound, bound, x); }
HWY_INLINE Vec AtMost(Vec x, Vec bound) { return IfLess(bound, x, bound, x); }
#endif
HWY_INLINE Vec AllOnesIfNan(Vec x) { return hn::VecFromMask(Tag(), hn::IsNaN(x)); }
HWY_INLINE Vec Larger(Vec a, Vec b) { return hn::Or(AtLeast(a, b), AllOnesIfNan(b)); }
HWY_INLINE Vec Smaller(Vec a, Vec b) { return hn::Or(AtMost(a, b), AllOnesIfNan(b)); }
#endif

/// The first `count` lanes, from 1 to fewer than all; the rest are 0. Below AVX-512 it goes by halves, since masked
/// accesses there may fault, and are slow on AMD's cores.
template <typename D = Tag>
HWY_INLINE hn::Vec<D> LoadPart(const float* from, Size count, D d = D())
{
    constexpr auto half = static_cast<Size>(hn::MaxLanes(D()) / 2);
    if constexpr (half == 0)
        return hn::Zero(d);
    else if constexpr (Lanes == 16)
        return hn::MaskedLoad(hn::FirstN(d, static_cast<std::size_t>(count)), d, from);
    else
    {
        const hn::Half<D> halved;
        if (count < half)
            return ZeroExtendVector(d, LoadPart(from, count, halved));
        return Combine(d, LoadPart(from + half, count - half, halved), hn::LoadU(halved, from));
    }
}

template <typename V>
HWY_INLINE void StorePart(float* to, V x, Size count)
{
    using D = hn::DFromV<V>;
    constexpr auto half = static_cast<Size>(hn::MaxLanes(D()) / 2);
    if constexpr (Lanes == 16)
        hn::BlendedStore(x, hn::FirstN(D(), static_cast<std::size_t>(count)), D(), to);
    else if constexpr (half > 0)
    {
        const hn::Half<D> halved;
        auto rest = LowerHalf(halved, x);
        if (count >= half)
        {
            hn::StoreU(rest, halved, to);
            rest = UpperHalf(halved, x);
            to += half;
            count -= half;
        }
        StorePart(to, rest, count);
    }
}

ULNA_END_KERNELS
