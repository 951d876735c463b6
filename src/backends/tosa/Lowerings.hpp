// Lowers each of Ulna's primitives to TOSA operators. A lowering returns the result's elements, in any shape, or calls
// Refuse(). Operands are bool, int32, float32 or 8-bit, and a scalar is held as a vector of one element.
#pragma once

#include "Quantized.hpp"

#include <ulna/backends/Descriptors.hpp>

namespace ulna::tosa
{

// clang-format off
#define ULNA_TOSA_PRIMITIVES(X) \
    X(Convolution) X(TransposedConvolution) X(MatMul) \
    X(Attention) X(DecoderAttention) X(Rotary) \
    X(Pooling) X(Resize) \
    X(Unary) X(Binary) X(Compare) X(Select) X(Convert) X(Bitcast) \
    X(Softmax) X(LogSoftmax) X(Normalization) X(Reduce) X(ArgReduce) \
    X(Reshape) X(Transpose) X(Slice) X(Concat) X(Pad) X(Gather)
// clang-format on

using Operands = Span<Operand>;

#define ULNA_DECLARE(Name) Value Lower(const Name##Descriptor& layer, Operands inputs, const TensorInfo& result);
ULNA_TOSA_PRIMITIVES(ULNA_DECLARE)
#undef ULNA_DECLARE

/// For the quantized layers that have no integer form here: dequantizes, lowers the float32 layer, and quantizes.
template <typename Descriptor>
Value LowerThroughReals(const Descriptor& layer, Operands inputs, const TensorInfo& result)
{
    std::vector<Operand> reals;
    for (const Operand& input : inputs)
        reals.push_back({ToReal(input), {input.info.GetShape(), DataType::Float32}});
    return Quantize(Lower(layer, reals, {result.GetShape(), DataType::Float32}), result);
}

/// [batch..., M, K] by [batch..., K, N], which have one rank and whose batches broadcast.
Value MultiplyMatrices(const Operand& a, const Operand& b);

/// exp(x), normalised along the innermost axis, in float32.
Value Softmax(Value x);

[[noreturn]] inline void RefusePlainIntegers() { Refuse("it does no arithmetic on integers that are not quantized"); }

} // namespace ulna::tosa
