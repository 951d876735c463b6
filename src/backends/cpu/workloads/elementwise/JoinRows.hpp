#pragma once

#include "backends/cpu/kernels/Kernels.hpp"

#include <algorithm>
#include <array>
#include <type_traits>

namespace ulna::cpu
{

constexpr Size MaxJoinedLength = 1024;

/// Runs a binary kernel on a RowBlock or on ByteRows. Adding a vector of a few channels to each pixel would give the
/// kernel many rows that are too short to fill its vectors. So where one operand is the same row throughout and the
/// others are dense, this writes that row out `copies` times, and runs the kernel on rows that many times as long.
template <typename Block, typename Kernel>
void RunWithRowsJoined(Block block, Size copies, const Kernel& kernel)
{
    const Size length = block.length;
    const bool repeatsA = block.aStride == 0 && block.bStride == length;
    const bool repeatsB = block.bStride == 0 && block.aStride == length;
    if (copies * length > MaxJoinedLength || block.bIsScalar || block.outputStride != length ||
        (!repeatsA && !repeatsB))
        return kernel(block);

    std::array<std::remove_pointer_t<decltype(block.output)>, MaxJoinedLength>
        repeated; // Only what is written is read.
    auto& same = repeatsA ? block.a : block.b;
    for (Size k = 0; k < copies; ++k)
        std::copy_n(same, length, repeated.begin() + k * length);
    same = repeated.data();
    const auto run = [&](Size first, Size rows, Size each) {
        Block joined = block;
        joined.rows = rows;
        joined.output += first * length;
        joined.a += first * block.aStride;
        joined.b += first * block.bStride;
        for (Size* size : {&joined.length, &joined.outputStride, &joined.aStride, &joined.bStride})
            *size *= each;
        kernel(joined);
    };
    run(0, block.rows / copies, copies);
    if (const Size rest = block.rows % copies; rest > 0)
        run(block.rows - rest, 1, rest);
}

} // namespace ulna::cpu
