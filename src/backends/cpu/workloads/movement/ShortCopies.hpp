// Copies of slices so short that a call of memcpy() would take longer than the copy. One of a constant size is inlined.
#pragma once

#include "backends/common/Picker.hpp"
#include "backends/cpu/kernels/Kernels.hpp"

#include <cstring>

namespace ulna::cpu
{

/// Copies `count` slices from these offsets, to places `step` bytes apart. One that is Picker::Skipped gives zeros.
using ShortCopy = void (*)(std::byte* to, Size step, const std::byte* from, const Size* offsets, Size count);

template <std::size_t Bytes>
void CopyShortSlices(std::byte* to, Size step, const std::byte* from, const Size* offsets, Size count)
{
    static constexpr std::array<std::byte, Bytes> zeros = {};
    for (Size k = 0; k < count; ++k, to += step)
        std::memcpy(to, offsets[k] == Picker::Skipped ? zeros.data() : from + offsets[k], Bytes);
}

/// Null for any but the usual sizes.
inline ShortCopy FindShortCopy(Size bytes)
{
    switch (bytes)
    {
        case 1: return CopyShortSlices<1>;
        case 2: return CopyShortSlices<2>;
        case 3: return CopyShortSlices<3>;
        case 4: return CopyShortSlices<4>;
        case 8: return CopyShortSlices<8>;
        case 12: return CopyShortSlices<12>;
        case 16: return CopyShortSlices<16>;
        case 32: return CopyShortSlices<32>;
        case 64: return CopyShortSlices<64>;
        case 128: return CopyShortSlices<128>;
        default: return nullptr;
    }
}

} // namespace ulna::cpu
