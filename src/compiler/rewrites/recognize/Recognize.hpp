// Rules that recognize a primitive which the model has decomposed into simpler layers. They match float32 only.
#pragma once

#include "compiler/rewrites/Rewriter.hpp"

namespace ulna::rewrites
{

/// These two start from a Binary that multiplies or divides.
Patch RecognizeNormalization(Rewriter& graph, const SymNode& node);
Patch RecognizeSoftmax(Rewriter& graph, const SymNode& node);
/// Starts from a Binary that adds or subtracts, and matches TensorFlow's x * scale + (bias - mean * scale).
Patch RecognizeExpandedNormalization(Rewriter& graph, const SymNode& node);
/// Starts from a Binary that follows a Normalization.
Patch AbsorbGainOrBias(Rewriter& graph, const SymNode& node);

/// Starts from the MatMul of the attention weights and the values.
Patch RecognizeAttention(Rewriter& graph, const SymNode& node);

/// Starts from the Binary that adds x * cos and its quarter turn times sin.
Patch RecognizeRotaryOfRows(Rewriter& graph, const SymNode& node);
/// Starts from the Concat of the pairs' first and second elements, each turned by itself.
Patch RecognizeRotaryOfPairs(Rewriter& graph, const SymNode& node);
/// Starts from the Concat of a Rotary with the rest of the rows that it turns a part of.
Patch AbsorbUnturnedElements(Rewriter& graph, const SymNode& node);

} // namespace ulna::rewrites
