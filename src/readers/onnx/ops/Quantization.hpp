// What ONNX's quantized operators share. Their integers are plain ones, with a scale and a zero point as further
// inputs.
#pragma once

#include "graph/compose/Quantized.hpp"
#include "readers/onnx/ops/Operators.hpp"

namespace ulna::onnx
{

/// Reads a scale and a zero point from the inputs at those indices. An omitted zero point is a 0 of `type`, and without
/// a `scale` index the scale is 1. Either becomes a scalar if it has one element.
compose::Quantization ReadQuantization(const Call& call, std::optional<std::size_t> scale, std::size_t zeroPoint,
                                       DataType type);

/// The input at `first`, whose scale and zero point follow it.
compose::Quantized ReadQuantized(const Call& call, std::size_t first);

/// Makes its vectors broadcast along `axis` of a tensor of that rank.
compose::Quantization AlongAxis(GraphBuilder& builder, compose::Quantization quantization, unsigned axis,
                                unsigned rank);

/// Cuts bytes into numbers of `bits` bits, the low ones first. Gives `rows` rows, each with its first `columns`.
ValueId Unpack(GraphBuilder& builder, ValueId bytes, unsigned bits, std::int64_t rows, std::int64_t columns);

/// An OperatorEntry::findUnsupportedReason for the attribute `bits`, which Unpack() takes only as 2, 4 or 8.
std::string CheckPackedBits(const NodeAttributes& attrs);

/// Lowers the float operator `name`, as of `opset`, with the call's attributes and other inputs.
Results LowerAs(const Call& call, const char* name, int opset, OptionalValues inputs);

} // namespace ulna::onnx
