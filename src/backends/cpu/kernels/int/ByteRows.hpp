// Elementwise kernels on quantized bytes. With a and b less their zero points:
//
//     add:  round(a * factorA + b * factorB)      multiply:  round(a * b * factorA)      rescale:  round(a * factorA)
//
// Each takes one vector of bytes at a time, which is four registers of floats for each operand. Any other function of
// one byte is a table of 256 entries. NEON holds the table in 16 registers; AVX-512 in 4; others load 16 entries at a
// time.
#pragma once

#include "backends/cpu/kernels/int/Bytes.hpp"

ULNA_BEGIN_KERNELS

/// Stores function(a, b) for each vector of the rows. The function is passed by value, so that the compiler knows
/// that no store changes what it has captured.
template <int Arguments, typename Function>
HWY_INLINE void MapBytes(ByteRows block, const Function function)
{
    const bool readsB = Arguments == 2 && !block.bIsScalar;
    if (block.outputStride == block.length && block.aStride == block.length &&
        (Arguments == 1 || block.bStride == (readsB ? block.length : 0)))
    {
        block.length *= block.rows;
        block.rows = 1;
    }
    const Size last = block.length - ByteLanes;
    for (Size row = 0; row < block.rows; ++row)
    {
        Byte* output = block.output + row * block.outputStride;
        const Byte* a = block.a + row * block.aStride;
        const Byte* b = Arguments == 2 ? block.b + row * block.bStride : a;
        const Bytes scalar = SplatByte(*b);
        if (last < 0)
        {
            const Bytes right = readsB ? LoadFew(b, block.length) : scalar;
            StoreFew(output, function(LoadFew(a, block.length), right), block.length);
            continue;
        }
        // The last vector may overlap the one before, so it is read before that is written.
        const Bytes end = function(Load(a + last), readsB ? Load(b + last) : scalar);
        for (Size i = 0; i < last; i += ByteLanes)
            Store(output + i, function(Load(a + i), readsB ? Load(b + i) : scalar));
        Store(output + last, end);
    }
}

#if ULNA_LANES == 16
/// A permutation of words reaches 64 pairs of entries, so the even and the odd bytes each take two, and a selection.
inline void LookUpRows(const ByteRows& block, const ByteTable& table)
{
    const Bytes quarters[4] = {Load(table.entries), Load(table.entries + 64), Load(table.entries + 128),
                               Load(table.entries + 192)};
    const auto pairsOf = [=](__m512i index) __attribute__((always_inline)) {
        return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(index, _mm512_set1_epi16(64)),
                                       _mm512_permutex2var_epi16(quarters[0].raw, index, quarters[1].raw),
                                       _mm512_permutex2var_epi16(quarters[2].raw, index, quarters[3].raw));
    };
    // The bytes of a word are at 2 k and 2 k + 1 of their block of 16.
    const Bytes places = hn::Iota(ByteTag(), 0) & SplatByte(14);
    MapBytes<1>(block, [=](Bytes x, Bytes) __attribute__((always_inline)) {
        const __m512i within = (places | (x & SplatByte(1))).raw;
        const __m512i even = _mm512_shuffle_epi8(pairsOf(_mm512_srli_epi16(x.raw, 1)), within);
        return Bytes{
            _mm512_mask_shuffle_epi8(even, 0xAAAAAAAAAAAAAAAAULL, pairsOf(_mm512_srli_epi16(x.raw, 9)), within)};
    });
}
#elif HWY_ARCH_X86 && defined(ULNA_LANES)
/// A shuffle reaches only 16 entries, and gives 0 for a negative index. The index falls by 16 in each round, so a byte
/// collects the `changes` of all groups up to its own, and their xor is its entry.
HWY_INLINE Bytes LookUp(Bytes x, const ByteTable& table)
{
    Bytes index = x & SplatByte(0x7F);
    Bytes lower = hn::Zero(ByteTag());
    Bytes upper = lower;
#pragma GCC unroll 8
    for (Size k = 0; k < 128; k += 16)
    {
        lower ^= hn::TableLookupBytesOr0(hn::LoadDup128(ByteTag(), table.changes + k), index);
        upper ^= hn::TableLookupBytesOr0(hn::LoadDup128(ByteTag(), table.changes + 128 + k), index);
        index -= SplatByte(16);
        // Otherwise GCC does all the shuffles first, and spills them.
        asm("" : "+x"(lower.raw), "+x"(upper.raw));
    }
    return hn::IfThenElse(hn::TestBit(x, SplatByte(0x80)), upper, lower);
}

inline void LookUpRows(const ByteRows& block, const ByteTable& table)
{
    MapBytes<1>(block, [&table](Bytes x, Bytes) __attribute__((always_inline)) { return LookUp(x, table); });
}
#elif HWY_ARCH_ARM_A64 && defined(ULNA_LANES)
inline void LookUpRows(const ByteRows& block, const ByteTable& table)
{
    const uint8x16x4_t first = vld1q_u8_x4(table.entries);
    const uint8x16x4_t second = vld1q_u8_x4(table.entries + 64);
    const uint8x16x4_t third = vld1q_u8_x4(table.entries + 128);
    const uint8x16x4_t fourth = vld1q_u8_x4(table.entries + 192);
    MapBytes<1>(block, [=](Bytes x, Bytes) {
        uint8x16_t found = vqtbl4q_u8(first, x.raw);
        found = vqtbx4q_u8(found, second, (x - SplatByte(64)).raw);
        found = vqtbx4q_u8(found, third, (x - SplatByte(128)).raw);
        return Bytes(vqtbx4q_u8(found, fourth, (x - SplatByte(192)).raw));
    });
}
#else
inline void LookUpRows(const ByteRows& block, const ByteTable& table)
{
    MapBytes<1>(block, [&table](Bytes x, Bytes) { return table.entries[x]; });
}
#endif

inline void ClampRows(const ByteRows& block, const ByteResult& result)
{
    MapBytes<1>(block, [result](Bytes x, Bytes) { return Finish(Flip(x, result.coding.flip), result); });
}

/// For operands and a result that are all quantized alike.
template <bool IsMax>
void ExtremeRows(const ByteRows& block, const ByteArithmetic& terms)
{
    MapBytes<2>(block, [result = terms.result](Bytes a, Bytes b) __attribute__((always_inline)) {
        const Bytes left = Flip(a, result.coding.flip);
        const Bytes right = Flip(b, result.coding.flip);
        return Finish(IsMax ? Larger(left, right) : Smaller(left, right), result);
    });
}

inline void AddRows(const ByteRows& block, const ByteArithmetic& terms)
{
    MapBytes<2>(block, [terms](Bytes a, Bytes b) __attribute__((always_inline)) {
        return RoundToBytes(SubtractZeroPoint(a, terms.a) * SplatReal(terms.factorA) +
                                SubtractZeroPoint(b, terms.b) * SplatReal(terms.factorB),
                            terms.result);
    });
}

inline void MultiplyRows(const ByteRows& block, const ByteArithmetic& terms)
{
    MapBytes<2>(block, [terms](Bytes a, Bytes b) __attribute__((always_inline)) {
        return RoundToBytes(SubtractZeroPoint(a, terms.a) * SubtractZeroPoint(b, terms.b) * SplatReal(terms.factorA),
                            terms.result);
    });
}

inline void RescaleRows(const ByteRows& block, const ByteArithmetic& terms)
{
    MapBytes<1>(block, [terms](Bytes a, Bytes) __attribute__((always_inline)) {
        return RoundToBytes(SubtractZeroPoint(a, terms.a) * SplatReal(terms.factorA), terms.result);
    });
}

ULNA_END_KERNELS
