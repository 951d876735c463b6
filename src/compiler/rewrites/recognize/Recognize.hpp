// Rules that find a primitive in its spelled-out form. They take float32 only.
#pragma once

#include "compiler/rewrites/Rewriter.hpp"

namespace ulna::rewrites
{

/// At a Binary that multiplies or divides.
Patch RecognizeNormalization(Rewriter& graph, const Node& node);
Patch RecognizeSoftmax(Rewriter& graph, const Node& node);
/// At a Binary that adds or subtracts: x * scale + (bias - mean * scale), as TensorFlow has it.
Patch RecognizeExpandedNormalization(Rewriter& graph, const Node& node);
/// At a Binary that follows a Normalization.
Patch AbsorbGainOrBias(Rewriter& graph, const Node& node);

/// At the MatMul of the weights and the values.
Patch RecognizeAttention(Rewriter& graph, const Node& node);

} // namespace ulna::rewrites
