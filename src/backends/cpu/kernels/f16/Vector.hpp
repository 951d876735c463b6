// What kernels/Vector.hpp is to float32, for the float16 arithmetic of Armv8.2. It has only what the kernels in
// kernels/float use. The tests put another header in its place, to run those on any CPU.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"

#include <arm_neon.h>

// clang-format off
#define ULNA_BEGIN_KERNELS namespace ulna::cpu::ULNA_LEVEL {
#define ULNA_END_KERNELS }
// clang-format on
#define ULNA_VECTOR_INLINE [[gnu::always_inline]] inline

ULNA_BEGIN_KERNELS

using Real = Float16;

constexpr Size Lanes = 8;
constexpr Size Registers = 32;
constexpr bool HasFma = true;

struct Vec
{
    float16x8_t raw;
};

/// Half of a vector's lanes, as float32.
using WideHalf = float32x4_t;

ULNA_VECTOR_INLINE Vec Splat(Real x) { return {vreinterpretq_f16_u16(vdupq_n_u16(x.bits))}; }
ULNA_VECTOR_INLINE Vec Splat(float x) { return {vdupq_n_f16(static_cast<float16_t>(x))}; }

ULNA_VECTOR_INLINE Vec Load(const Real* from) { return {vreinterpretq_f16_u16(vld1q_u16(&from->bits))}; }
ULNA_VECTOR_INLINE void Store(Real* to, Vec x) { vst1q_u16(&to->bits, vreinterpretq_u16_f16(x.raw)); }

/// Copies fewer lanes than a vector has, one piece for each bit of the count.
ULNA_VECTOR_INLINE void CopyPart(Real* to, const Real* from, Size count)
{
    if (count & 4)
        __builtin_memcpy(to, from, 8);
    if (count & 2)
        __builtin_memcpy(to + (count & 4), from + (count & 4), 4);
    if (count & 1)
        to[count - 1] = from[count - 1];
}
ULNA_VECTOR_INLINE Vec LoadPart(const Real* from, Size count)
{
    Real lanes[Lanes] = {};
    CopyPart(lanes, from, count);
    return Load(lanes);
}
ULNA_VECTOR_INLINE void StorePart(Real* to, Vec x, Size count)
{
    Real lanes[Lanes];
    Store(lanes, x);
    CopyPart(to, lanes, count);
}

ULNA_VECTOR_INLINE Vec operator+(Vec a, Vec b) { return {vaddq_f16(a.raw, b.raw)}; }
ULNA_VECTOR_INLINE Vec operator-(Vec a, Vec b) { return {vsubq_f16(a.raw, b.raw)}; }
ULNA_VECTOR_INLINE Vec operator*(Vec a, Vec b) { return {vmulq_f16(a.raw, b.raw)}; }
ULNA_VECTOR_INLINE Vec operator/(Vec a, Vec b) { return {vdivq_f16(a.raw, b.raw)}; }
ULNA_VECTOR_INLINE Vec Fma(Vec a, Vec b, Vec c) { return {vfmaq_f16(c.raw, a.raw, b.raw)}; }
ULNA_VECTOR_INLINE Vec IfEqual(Vec a, Vec b, Vec yes, Vec no)
{
    return {vbslq_f16(vceqq_f16(a.raw, b.raw), yes.raw, no.raw)};
}

// All four keep a NaN on either side.
ULNA_VECTOR_INLINE Vec Larger(Vec a, Vec b) { return {vmaxq_f16(a.raw, b.raw)}; }
ULNA_VECTOR_INLINE Vec Smaller(Vec a, Vec b) { return {vminq_f16(a.raw, b.raw)}; }
ULNA_VECTOR_INLINE Vec AtLeast(Vec x, Vec bound) { return Larger(x, bound); }
ULNA_VECTOR_INLINE Vec AtMost(Vec x, Vec bound) { return Smaller(x, bound); }

ULNA_VECTOR_INLINE WideHalf WidenLow(Vec x) { return vcvt_f32_f16(vget_low_f16(x.raw)); }
ULNA_VECTOR_INLINE WideHalf WidenHigh(Vec x) { return vcvt_high_f32_f16(x.raw); }
ULNA_VECTOR_INLINE Vec Narrow(WideHalf low, WideHalf high) { return {vcvt_high_f16_f32(vcvt_f16_f32(low), high)}; }

ULNA_END_KERNELS
