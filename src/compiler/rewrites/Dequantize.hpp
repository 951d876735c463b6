// What the rules about quantized tensors share.
#pragma once

#include "compiler/rewrites/Rewriter.hpp"

namespace ulna::rewrites
{

/// Only these are worth an integer layer: no backend computes 16 bits faster than it does float32.
bool IsQuantizedByte(const TensorInfo& info);

/// The 8-bit quantized tensor that a float32 value is the dequantization of. It sees through a constant's lazy
/// constant, and rearranges the integers as that does the floats.
std::optional<ValueId> FindIntegers(Rewriter& graph, ValueId value);

/// The inputs that a node only picks its elements from, if it does no more. Such a node commutes with any function of
/// the elements that keeps their order, as quantizing and dequantizing do.
std::vector<std::size_t> FindPickedSlots(const Rewriter& graph, const Node& node);

} // namespace ulna::rewrites
