// Loads and stores of the vectors of DotDepthwiseKernels.hpp, which may hold slots of several lines.
#pragma once

#include "backends/cpu/kernels/DotDepthwiseKernels.hpp"
#include "backends/cpu/kernels/Math.hpp"
#include "backends/cpu/kernels/int/Bytes.hpp"

ULNA_BEGIN_KERNELS

/// The groups of one block, in one column.
constexpr Size BlockBytes = 4 * ByteLanes;

/// One slot of each of `Lines` lines. Without `Whole`, only the first `count` bytes of each are touched.
template <Size Lines, bool Whole, typename D = ByteTag>
HWY_INLINE hn::Vec<D> LoadLines(const Byte* from, const Size* offsets, Size count, D d = D())
{
    if constexpr (Lines > 1)
        return hn::Combine(d, LoadLines<Lines / 2, Whole>(from, offsets + Lines / 2, count, hn::Half<D>()),
                           LoadLines<Lines / 2, Whole>(from, offsets, count, hn::Half<D>()));
    else if constexpr (Whole)
        return hn::LoadU(d, from + *offsets);
    else
        return hn::MaskedLoad(hn::FirstN(d, static_cast<std::size_t>(count)), d, from + *offsets);
}

template <Size Lines, bool Whole, typename V>
HWY_INLINE void StoreLines(Byte* to, const Size* offsets, V x, Size count)
{
    const hn::DFromV<V> d;
    if constexpr (Lines > 1)
    {
        StoreLines<Lines / 2, Whole>(to, offsets, hn::LowerHalf(x), count);
        StoreLines<Lines / 2, Whole>(to, offsets + Lines / 2, hn::UpperHalf(hn::Half<hn::DFromV<V>>(), x), count);
    }
    else if constexpr (Whole)
        hn::StoreU(x, d, to + *offsets);
    else
        hn::BlendedStore(x, hn::FirstN(d, static_cast<std::size_t>(count)), d, to + *offsets);
}

/// A local copy, which stays in registers.
template <Size Lines>
struct LineOffsets
{
    HWY_INLINE explicit LineOffsets(const Size* from)
    {
        ULNA_UNROLL
        for (Size k = 0; k < Lines; ++k)
            of[k] = k == 0 ? 0 : from[k];
    }

    Size of[Lines];
};

ULNA_END_KERNELS
