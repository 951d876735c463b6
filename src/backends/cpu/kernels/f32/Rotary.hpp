// Rotary position embeddings. For each pair (i, j):
//
//     y[i] = x[i] * cos[i] - x[j] * sin[i]
//     y[j] = x[j] * cos[j] + x[i] * sin[j]
//
// Each product is rounded, so the bits are those of a model that writes this out. Both elements of a pair are loaded
// before either is stored, so the output may be the input.
#pragma once

#include "backends/cpu/kernels/AttentionKernels.hpp"
#include "backends/cpu/kernels/Math.hpp"

ULNA_BEGIN_KERNELS

namespace rotary
{

/// The pairs are (k, k + pairs). The angles of the second half lie `apart` after those of the first.
ULNA_INLINE void TurnHalves(const float* x, const float* cos, const float* sin, float* y, Size pairs, Size apart)
{
    for (Size k = 0; k < pairs; k += Lanes)
    {
        const auto load = [&](const float* from) { return LoadUpTo(from + k, pairs - k); };
        const Vec a = load(x);
        const Vec b = load(x + pairs);
        StoreUpTo(y + k, a * load(cos) - b * load(sin), pairs - k);
        StoreUpTo(y + pairs + k, b * load(cos + apart) + a * load(sin + apart), pairs - k);
    }
}

/// The pairs are (2k, 2k + 1). Every level takes two at a time, in the compiler's 16-byte vectors.
ULNA_INLINE void TurnNeighbours(const float* x, const float* cos, const float* sin, float* y, Size pairs,
                                bool sharesAngles)
{
    using Four = float __attribute__((vector_size(16)));
    const auto angles = [&](const float* from, Size k) {
        return sharesAngles ? Four{from[k], from[k], from[k + 1], from[k + 1]}
                            : Four{from[2 * k], from[2 * k + 1], from[2 * k + 2], from[2 * k + 3]};
    };
    Size k = 0;
    for (; k + 2 <= pairs; k += 2)
    {
        Four own;
        __builtin_memcpy(&own, x + 2 * k, sizeof own);
        const Four partners = __builtin_shufflevector(own, own, 1, 0, 3, 2) * Four{-1, 1, -1, 1};
        const Four turned = own * angles(cos, k) + partners * angles(sin, k);
        __builtin_memcpy(y + 2 * k, &turned, sizeof turned);
    }
    if (k == pairs)
        return;
    const Size first = sharesAngles ? k : 2 * k;
    const Size second = sharesAngles ? k : 2 * k + 1;
    const float a = x[2 * k];
    const float b = x[2 * k + 1];
    y[2 * k] = a * cos[first] - b * sin[first];
    y[2 * k + 1] = b * cos[second] + a * sin[second];
}

inline void Rotate(const RotaryRows& argument)
{
    const RotaryRows block = argument;
    for (Size r = 0; r < block.rows; ++r)
    {
        const float* x = block.input + r * block.inputStride;
        const float* cos = block.cosines + r * block.angleStride;
        const float* sin = block.sines + r * block.angleStride;
        float* y = block.output + r * block.outputStride;
        if (block.interleaved)
            TurnNeighbours(x, cos, sin, y, block.pairs, block.sharesAngles);
        else
            TurnHalves(x, cos, sin, y, block.pairs, block.sharesAngles ? 0 : block.pairs);
        for (Size i = 2 * block.pairs; y != x && i < block.length; i += Lanes)
            StoreUpTo(y + i, LoadUpTo(x + i, block.length - i), block.length - i);
    }
}

} // namespace rotary

ULNA_END_KERNELS
