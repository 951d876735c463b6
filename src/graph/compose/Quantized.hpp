// Arithmetic on plain integers whose scales and offsets are tensors of their own, which need not be constant.
//
// Where a quantized type can hold those, the integers take that type on with a Bitcast and drop it with another, and
// the compiler cancels the pairs. Otherwise the same formulas are spelled in float32 and exact integer products.
#pragma once

#include "graph/compose/Compose.hpp"

#include <optional>

namespace ulna::compose
{

/// Integers stand for scale * (stored - offset). Both tensors broadcast to them, as in NumPy.
struct Quantization
{
    ValueId scale;  ///< Float32.
    ValueId offset; ///< In the integers' type.
};

struct Quantized
{
    ValueId stored;
    Quantization quantization;
};

/// Gives float32.
ValueId Dequantize(GraphBuilder& builder, const Quantized& value);
/// Takes float32 and gives the offset's type, rounding to even and saturating.
ValueId Quantize(GraphBuilder& builder, ValueId value, const Quantization& quantization);

/// Repeats each element `block` times along the axis, and keeps the first `size`: one scale for each block of elements
/// becomes one for each element.
ValueId ExpandBlocks(GraphBuilder& builder, ValueId value, unsigned axis, std::int64_t block, unsigned size);

// In these, `product` is a Convolution, or a MatMul with no transposition. The data's quantization is scalar, or for a
// MatMul may vary by row and batch. That of the weights may vary by output channel, and for a MatMul by batch.

/// The exact sums, as int32. The scales are not used.
ValueId IntegerGemm(GraphBuilder& builder, const Operation& gemm, const Quantized& data, const Quantized& weights);

/// The real numbers, as float32. The bias is int32 in units of the two scales' product, and broadcasts to the result.
ValueId DequantizedGemm(GraphBuilder& builder, const Operation& gemm, const Quantized& data, const Quantized& weights,
                        std::optional<ValueId> bias);

/// The same numbers, quantized as `result` says.
ValueId RequantizedGemm(GraphBuilder& builder, const Operation& gemm, const Quantized& data, const Quantized& weights,
                        std::optional<ValueId> bias, const Quantization& result);

} // namespace ulna::compose
