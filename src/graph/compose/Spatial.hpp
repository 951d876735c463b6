// Convolutions, matrix products, poolings and changes of precision that several model formats share, decomposed into
// primitives.
#pragma once

#include "graph/compose/Compose.hpp"

#include <optional>

namespace ulna::compose
{

/// A Convolution, TransposedConvolution or MatMul in any form that a model may have it. Float data is computed in
/// float32 whatever its weights are stored as, and int4 weights are unpacked. The bias may have any shape. The result
/// has the type and quantization of `like`.
ValueId MatMulOrConvolution(GraphBuilder& builder, const SymOperation& operation, ValueId data, ValueId weights,
                            std::optional<ValueId> bias, const SymInfo& like);

/// Adds a one-input primitive that does not support float16, converting to float32 and back if necessary.
ValueId Widened(GraphBuilder& builder, const SymOperation& operation, ValueId data, const SymInfo& like);

/// The root of the mean of the squares. The descriptor's function is ignored.
ValueId L2Pool(GraphBuilder& builder, ValueId image, SymPooling pooling, const SymInfo& like);

/// Pads the image with explicit zeros and clears the window's padding, for poolings that count padded elements.
ValueId PadWithZeros(GraphBuilder& builder, ValueId image, SymWindow& window);

/// TensorFlow's resize of an image to [height, width], with its two flags.
SymResize DescribeResize(ResizeMethod method, const SymShape& image, const SymShape& size, bool alignCorners,
                         bool halfPixel);

/// Rounds float32 to one of 2^bits evenly spaced values, over [low, high] shifted so that 0 is among them. A narrow
/// range has one value fewer.
ValueId FakeQuantize(GraphBuilder& builder, ValueId value, float low, float high, int bits, bool narrowRange);

} // namespace ulna::compose
