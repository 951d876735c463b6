// Rotary position embeddings, for the attention operators that apply them themselves.
#pragma once

#include "readers/onnx/ops/Terms.hpp"

namespace ulna::onnx
{

/// Of each token's pairs: [batch or 1, length, pairs].
struct Angles
{
    Term cosines;
    Term sines;
};

/// The rows at `positions` [batch or 1, length] of the table of cosines, which is input `first`, and of the table of
/// sines after it.
Angles LookUpAngles(const Call& call, std::size_t first, const Term& positions);

/// Turns as many pairs of each head's first elements as there are angles. `x` is [batch, length, heads, depth].
Term Rotate(const Term& x, const Angles& angles, bool interleaved);

} // namespace ulna::onnx
