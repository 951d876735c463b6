// How the float and the quantized elementwise workloads cut their tensors into blocks of rows for a kernel.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"
#include "tensor/Strides.hpp"

#include <algorithm>
#include <array>

namespace ulna::cpu
{

constexpr Size MaxJoinedLength = 1024;

/// Calls visit(block) on the elements [first, first + count) of the rows [begin, end) of `loops`, whose operands are
/// the output and the two inputs, with strides that count T.
template <typename T, typename Visit>
void ForEachRowBlock(const LoopNest& loops, T* output, const T* a, const T* b, Size begin, Size end, Size first,
                     Size count, const Visit& visit)
{
    loops.ForEachBlock(begin, end, [&](const LoopNest::Offsets& at, Size rows) {
        const auto start = [&](std::size_t k) { return at[k] + first * loops.ElementStride(k); };
        visit(ElementRows<T>{rows, count, output + start(0), loops.RowStride(0), a + start(1), loops.RowStride(1),
                             b + start(2), loops.RowStride(2), loops.ElementStride(1) == 0,
                             loops.ElementStride(2) == 0});
    });
}

/// Runs a binary kernel. Adding a vector of a few channels to each pixel would give the kernel many rows that are too
/// short to fill its vectors. So where one operand is the same row throughout and the others are dense, this writes
/// that row out `copies` times, and runs the kernel on rows that many times as long.
template <typename T, typename Kernel>
void RunWithRowsJoined(ElementRows<T> block, Size copies, const Kernel& kernel)
{
    const Size length = block.length;
    const bool repeatsA = block.aStride == 0 && block.bStride == length;
    const bool repeatsB = block.bStride == 0 && block.aStride == length;
    if (copies * length > MaxJoinedLength || block.bIsScalar || block.outputStride != length ||
        (!repeatsA && !repeatsB))
        return kernel(block);

    std::array<T, MaxJoinedLength> repeated; // Only what is written is read.
    auto& same = repeatsA ? block.a : block.b;
    std::copy_n(same, length, repeated.begin());
    for (Size done = length; done < copies * length; done *= 2)
        std::copy_n(repeated.begin(), std::min(done, copies * length - done), repeated.begin() + done);
    same = repeated.data();
    const auto run = [&](Size first, Size rows, Size each) {
        ElementRows<T> joined = block;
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
