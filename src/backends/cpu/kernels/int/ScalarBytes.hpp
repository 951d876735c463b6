// The operations of Bytes.hpp on one byte at a time, for the portable level. Highway's vectors there may have one lane
// of any type, so that none can be widened or narrowed.
#pragma once

#include "backends/cpu/kernels/IntegerKernels.hpp"
#include "backends/cpu/kernels/Vector.hpp"

ULNA_BEGIN_KERNELS

using Bytes = Byte;
using Words = int;
using Reals = float;

constexpr Size ByteLanes = 1;

HWY_INLINE Bytes SplatByte(Byte x) { return x; }
HWY_INLINE Bytes Load(const Byte* from) { return *from; }
HWY_INLINE void Store(Byte* to, Bytes x) { *to = x; }
HWY_INLINE Bytes LoadFew(const Byte* from, Size /*count*/) { return *from; }
HWY_INLINE void StoreFew(Byte* to, Bytes x, Size /*count*/) { *to = x; }

HWY_INLINE Bytes Flip(Bytes x, Byte bits) { return x ^ bits; }
HWY_INLINE Bytes Larger(Bytes a, Bytes b) { return a < b ? b : a; }
HWY_INLINE Bytes Smaller(Bytes a, Bytes b) { return a < b ? a : b; }
HWY_INLINE unsigned LargestPair(Bytes high, Bytes low) { return 256U * high + low; }

HWY_INLINE Words Widen(Bytes x) { return x; }
HWY_INLINE Reals ToReals(Words x, int less) { return static_cast<float>(x - less); }

HWY_INLINE Reals SplatReal(float x) { return x; }
HWY_INLINE Reals LoadReals(const float* from) { return *from; }
HWY_INLINE void StoreReals(float* to, Reals x) { *to = x; }
HWY_INLINE Bytes Unscramble(Bytes x) { return x; }
HWY_INLINE Bytes Scramble(Bytes x) { return x; }
HWY_INLINE Reals Tame(Reals x) { return __builtin_isnan(x) ? 0 : x; }

HWY_INLINE Bytes RoundAndOffset(Reals x, int offset)
{
    const float sum = __builtin_rintf(x) + static_cast<float>(offset);
    return static_cast<Byte>(sum < 0 ? 0 : sum > 255 ? 255 : sum);
}

ULNA_END_KERNELS
