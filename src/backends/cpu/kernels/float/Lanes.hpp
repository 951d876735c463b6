// What all float kernels share: unrolling, walks over channels, and the epilogue.
//
// The headers of this folder serve two types. Their elements are `Real`, which is float in f32/Level.cpp and Float16 in
// f16/Level.cpp. The vector header defines it.
#pragma once

#ifdef ULNA_VECTOR_HEADER
#include ULNA_VECTOR_HEADER
#else
#include "backends/cpu/kernels/Vector.hpp"
#endif

#define ULNA_INLINE [[gnu::always_inline]] inline
/// An array of vectors stays in registers only if every loop over it is unrolled in full.
#define ULNA_UNROLL _Pragma("GCC unroll 32")

ULNA_BEGIN_KERNELS

using WindowRow = WindowRowOf<Real>;
using DepthwiseWeights = DepthwiseWeightsOf<Real>;
using PixelGrid = PixelGridOf<Real>;
using RowBlock = ElementRows<Real>;

constexpr bool IsFloat16 = sizeof(Real) == 2;
constexpr Size LongSum = IsFloat16 ? LongFloat16Sum : cpu::LongSum;
constexpr Size SumBlock = IsFloat16 ? Float16SumBlock : cpu::SumBlock;

constexpr float Infinity = __builtin_inff();

ULNA_INLINE Size Least(Size a, Size b) { return a < b ? a : b; }
ULNA_INLINE Size Most(Size a, Size b) { return a > b ? a : b; }

/// For `count` from 1 up.
ULNA_INLINE Vec LoadUpTo(const Real* from, Size count) { return count >= Lanes ? Load(from) : LoadPart(from, count); }

ULNA_INLINE void StoreUpTo(Real* to, Vec x, Size count)
{
    if (count >= Lanes)
        Store(to, x);
    else
        StorePart(to, x, count);
}

/// Where the vector that covers channel `c` starts. The last one steps back over the one before, which is quicker
/// than a partial access, and harmless where the output is not an input.
ULNA_INLINE Size VectorStart(Size c, Size channels) { return Most(Least(c, channels - Lanes), 0); }

/// On x86 the result may replace any operand. Given that choice, GCC shuffles the accumulators of an unrolled tile
/// between registers and the stack, which costs a quarter of the speed.
ULNA_INLINE void AddProduct(Vec& sum, Vec a, Vec b)
{
#if defined(ULNA_LANES) && defined(__FMA__)
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#elif defined(ULNA_LANES) && defined(__x86_64__)
    asm volatile("addps %1, %0" : "+x"(sum.raw) : "x"((a * b).raw));
#else
    sum = Fma(a, b, sum);
#endif
}

ULNA_INLINE Vec ClampTo(Vec x, Vec low, Vec high) { return AtMost(AtLeast(x, low), high); }

ULNA_INLINE Vec HardSwish(Vec x) { return x * ClampTo(Fma(x, Splat(1.0F / 6), Splat(0.5F)), Splat(0), Splat(1)); }

/// A GEMM runs with denormals flushed, where 0 + epsilon would lose a denormal epsilon. A selection keeps its bits.
ULNA_INLINE Vec AddResidual(Vec sum, Vec residual) { return IfEqual(sum, Splat(0), residual, sum + residual); }

template <Size Count>
ULNA_INLINE void Finish(Vec (&results)[Count], const Epilogue& epilogue)
{
    if (epilogue.hardSwish)
    {
        ULNA_UNROLL
        for (Size i = 0; i < Count; ++i)
            results[i] = HardSwish(results[i]);
    }
    // A bound takes the same ports as a multiply-add, so one that does nothing is worth a branch.
    if (epilogue.low > -Infinity)
    {
        const Vec low = Splat(epilogue.low);
        ULNA_UNROLL
        for (Size i = 0; i < Count; ++i)
            results[i] = AtLeast(results[i], low);
    }
    if (epilogue.high < Infinity)
    {
        const Vec high = Splat(epilogue.high);
        ULNA_UNROLL
        for (Size i = 0; i < Count; ++i)
            results[i] = AtMost(results[i], high);
    }
}

/// The element at `offset` may lie outside any array. Prefetching into L1 has fewer lines under way at once, and was
/// half as fast on a Zen 4.
ULNA_INLINE void PrefetchToL2(std::size_t base, Size offset)
{
    const std::size_t address = base + static_cast<std::size_t>(offset) * sizeof(Real);
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2); // NOLINT(performance-no-int-to-ptr)
}

ULNA_END_KERNELS
