// Quantized tensors in TOSA. Its tensors are plain integers: scales become Rescale operators, and zero points become
// operands. It computes only on signed bytes, so inside a graph a uint8 tensor is held as int8, with 128 subtracted
// from its elements and its zero point.
#pragma once

#include "Operators.hpp"

namespace ulna::tosa
{

/// One of Ulna's tensors, and what holds it in the graph.
struct Operand
{
    Value value;
    TensorInfo info;
};

/// The most that a byte can be from its zero point.
constexpr std::int64_t MaxByteDistance = 255;

/// Refuses the types that TOSA's base profiles do not compute on.
DataType HeldType(const TensorInfo& info);
bool IsUnsigned(const TensorInfo& info);
/// As held in the graph. It is 0 for floats.
std::int32_t ZeroPoint(const TensorInfo& info);
Value ZeroPointOf(const Operand& x);
/// 1 unless it is quantized. Refuses one for each channel.
float ScaleOf(const TensorInfo& info);

/// int32 for bytes, and float32 for itself.
DataType TypeOfSums(Value terms);
/// Refuses a layer whose accumulators could exceed int32. Ulna's sums are exact, and TOSA's would be undefined.
std::int64_t RequireInt32Sums(std::int64_t bound);

/// From the bytes of a uint8 tensor to the int8 that holds it, and back.
Value FromUnsigned(Value bytes);
Value ToUnsigned(Value held);

/// The int32 nearest to (x - zero point) * scale.
Value Widen(const Operand& x, double scale = 1);
/// The int8 nearest to x * scale + zeroPoint. There is one scale, or one for each channel. `bound` is the greatest
/// magnitude that the int32 `x` can have.
Value Narrow(Value x, std::int64_t bound, const std::vector<double>& scales, std::int32_t zeroPoint);
Value Requantize(const Operand& x, const TensorInfo& to);

/// The float32 numbers that a tensor of any type stands for.
Value ToReal(const Operand& x);
Value Quantize(Value real, const TensorInfo& to);

} // namespace ulna::tosa
