// The instruction that adds four products of bytes to each lane, for the levels that have one.
#pragma once

#include "backends/cpu/kernels/int/Bytes.hpp"

// The tests put an emulation in its place, to run its users on any x86 CPU with vectors as wide.
#ifdef ULNA_DOT_PRODUCT_HEADER
#include ULNA_DOT_PRODUCT_HEADER
#else

ULNA_BEGIN_KERNELS

/// On x86 the left bytes are unsigned. All others are signed.
HWY_INLINE Ints AddDotProducts(Ints sums, Bytes left, Bytes right)
{
#if HWY_ARCH_ARM_A64
    return Ints(vdotq_s32(sums.raw, vreinterpretq_s8_u8(left.raw), vreinterpretq_s8_u8(right.raw)));
#elif ULNA_LANES == 16
    // Around the intrinsics, GCC copies each sum twice.
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(left.raw), "v"(right.raw));
    return sums;
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(left.raw), "x"(right.raw));
    return sums;
#endif
}

ULNA_END_KERNELS

#endif
