// The table of one level's kernels for attention and rotary embeddings.
#pragma once

#include "backends/cpu/kernels/f32/AttentionCache.hpp"
#include "backends/cpu/kernels/f32/AttentionSoftmax.hpp"
#include "backends/cpu/kernels/f32/Rotary.hpp"

ULNA_BEGIN_KERNELS

constexpr AttentionKernels ListAttentionKernels()
{
    return {
        .trimHidden = attention::TrimHidden,
        .weigh = attention::Weigh,
        .divide = attention::Divide,
        .rowsTogether = attention::CacheTileRows,
        .multiplyKeys = attention::PassOver<attention::KeyTiles>,
        .multiplyValues = attention::PassOver<attention::ValueTiles>,
        .rotate = rotary::Rotate,
    };
}

constexpr AttentionKernels AttentionTable = ListAttentionKernels();

ULNA_END_KERNELS
