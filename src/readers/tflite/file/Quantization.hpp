// Reproduces how TFLite's kernels interpret a tensor's scales and zero points, in the cases that its type does not
// settle.
#pragma once

#include "readers/tflite/ops/Operators.hpp"

namespace ulna::tflite
{

/// Returns quantized weights with their zero point dropped, and as int8 if the file declares uint8. Any other input is
/// unchanged.
///
/// Most of TFLite's kernels never read the zero points of 8-bit weights. Its kernels for float data also read uint8
/// weights as int8, which is how converters wrote them before the format had int8.
ValueId SymmetricWeights(const Call& call, std::size_t index);

/// These two convert between float32 and a tensor with per-channel zero points, which is held as plain integers.
ValueId DequantizeChannels(GraphBuilder& builder, ValueId stored, const FileTensor& tensor);
ValueId QuantizeChannels(GraphBuilder& builder, ValueId value, const FileTensor& tensor);

/// Gives the float32 weights of a tensor that has `blocks`, lazily, so that the compiler can keep them packed.
ValueId DequantizeBlocks(GraphBuilder& builder, ValueId stored, const FileTensor& tensor, const FileSubgraph& graph);

/// From one tensor's quantization to the other's, where either is int32. It saturates, and rounds ties up.
ValueId RequantizeWide(GraphBuilder& builder, ValueId value, const FileTensor& from, const FileTensor& to);

} // namespace ulna::tflite
