// Helpers shared by the rules that rewrite quantized tensors.
#pragma once

#include "compiler/rewrites/Rewriter.hpp"

namespace ulna::rewrites
{

/// Whether the tensor is quantized to 8 bits. Only these are worth an integer layer, because no backend computes 16-bit
/// tensors faster than float32.
bool IsQuantizedByte(const SymInfo& info);

/// If a float32 value is a dequantized 8-bit tensor, returns that tensor. It also looks inside lazy constants, and
/// applies to the integers any reshape, transpose or slice that the constant applies to the floats.
std::optional<ValueId> FindIntegers(Rewriter& graph, ValueId value);

using Slots = SmallVector<std::size_t, 4>;

/// If a node only selects elements from some of its inputs, returns those inputs' slots. Such a node commutes with any
/// monotonic elementwise function, such as quantizing or dequantizing.
Slots FindPickedSlots(const Rewriter& graph, const SymNode& node);

} // namespace ulna::rewrites
