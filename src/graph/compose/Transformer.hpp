// Layer normalization and attention as model formats define them, built on the Normalization and Attention primitives.
// They accept float32, float16 or bfloat16, compute in float32, and return the type of their first tensor.
#pragma once

#include "graph/compose/Compose.hpp"

namespace ulna::compose
{

/// Normalizes over all the axes from `firstAxis` on. The gain and the bias broadcast with the tensor.
ValueId Normalize(GraphBuilder& builder, const NormalizationDescriptor& layer, ValueId value, unsigned firstAxis,
                  std::optional<ValueId> gain = {}, std::optional<ValueId> bias = {});

/// The operands and the result are [batch, length, heads, depth]. For a format that has the heads before the length,
/// transpose them by {0, 2, 1, 3}: the compiler cancels that against the model's own transposes.
/// The masks have NumPy's broadcasting to [batch, heads, queries, keys].
ValueId Attend(GraphBuilder& builder, const AttentionDescriptor& layer, ValueId queries, ValueId keys, ValueId values,
               Span<ValueId> masks = {});

} // namespace ulna::compose
