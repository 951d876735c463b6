// TOSA's elementwise, reducing and moving operators, as functions that work out their results' shapes.
#pragma once

#include "Graph.hpp"

namespace ulna::tosa
{

/// An elementwise operator. The operands broadcast, and one of lower rank gains outer axes.
Value Apply(Op op, Span<Value> operands);
Value Cast(Value x, DataType type);
Value Clamp(Value x, double low, double high);
Value Select(Value condition, Value ifTrue, Value ifFalse);

// On float32 or int32, but for division: TOSA has only the reciprocal of floats.
Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);
Value operator+(Value a, double b);
Value operator*(Value a, double b);
Value IsNegative(Value x);
Value ZeroIfNaN(Value x);

/// One of the Reduce operators. The axis stays, with size 1.
Value Reduce(Op op, Value x, unsigned axis);

// These add no operator if they would change nothing. Reshape, Transpose and Slice fold constants, because NPU
// compilers expect weights to be plain constants.
Value Reshape(Value x, const TensorShape& shape);
/// `from` has the axis of `x` that each axis of the result comes from.
Value Transpose(Value x, const Integers& from);
Value Slice(Value x, unsigned axis, unsigned begin, unsigned size);
/// Repeats along the axes whose size is 1.
Value Broadcast(Value x, const TensorShape& shape);
Value Concat(Span<Value> parts, unsigned axis);

/// Picks along an axis by a vector of int32, which must be in range.
Value Take(Value x, unsigned axis, Value indices);
/// As [the axes before `axis`, it, those after].
Value AroundAxis(Value x, unsigned axis);
TensorShape WithSize(TensorShape shape, unsigned axis, std::int64_t size);

} // namespace ulna::tosa
