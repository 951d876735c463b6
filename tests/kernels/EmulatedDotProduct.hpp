// Stands in for VNNI's instruction in kernels/int/DotProduct.hpp.
#pragma once

#include "backends/cpu/kernels/int/Bytes.hpp"

ULNA_BEGIN_KERNELS

[[gnu::noinline]] inline Ints AddDotProducts(Ints sums, Bytes inputs, Bytes weights)
{
    std::int32_t totals[Lanes];
    Byte left[ByteLanes];
    Byte right[ByteLanes];
    hn::StoreU(sums, IntTag(), totals);
    Store(left, inputs);
    Store(right, weights);
    for (Size i = 0; i < ByteLanes; ++i)
        totals[i / 4] += left[i] * static_cast<std::int8_t>(right[i]);
    return hn::LoadU(IntTag(), totals);
}

ULNA_END_KERNELS
