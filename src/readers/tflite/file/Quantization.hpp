// What TFLite's kernels make of a tensor's scales and zero points, where its type alone does not say it.
#pragma once

#include "readers/tflite/ops/Operators.hpp"

namespace ulna::tflite
{

/// Quantized weights with no zero point, and as int8 if the file calls them uint8. Any other input stays as it is.
///
/// Most of TFLite's kernels never read the zero points of 8-bit weights. Those for float data also read uint8 weights
/// as int8, which is how converters wrote them before the format had int8.
ValueId SymmetricWeights(const Call& call, std::size_t index);

/// These two are for a tensor with a zero point for each channel, whose value is its plain stored numbers. The first
/// gives float32, and the second takes it.
ValueId DequantizeChannels(GraphBuilder& builder, ValueId stored, const FileTensor& tensor);
ValueId QuantizeChannels(GraphBuilder& builder, ValueId value, const FileTensor& tensor);

/// From one tensor's quantization to the other's, where either is int32. It saturates, and rounds ties up.
ValueId RequantizeWide(GraphBuilder& builder, ValueId value, const FileTensor& from, const FileTensor& to);

} // namespace ulna::tflite
