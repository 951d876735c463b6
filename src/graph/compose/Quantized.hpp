// Quantized arithmetic on plain integers whose scales and zero points (offsets) are separate tensors, which need not be
// constant.
//
// If a quantized data type can express those parameters, the integers are Bitcast to that type and back, and the
// compiler cancels the pairs of Bitcasts. Otherwise the same formulas are decomposed into float32 arithmetic and exact
// integer GEMMs.
#pragma once

#include "graph/compose/Compose.hpp"

#include <optional>

namespace ulna::compose
{

/// A stored integer stands for scale * (stored - offset). Both parameters broadcast to the integers' shape, as in
/// NumPy.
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
ValueId ExpandBlocks(GraphBuilder& builder, ValueId value, unsigned axis, std::int64_t block, const Dim& size);
/// The same for both parameters. A scalar stays one, and constant offsets that are all equal become one.
Quantization ExpandBlocks(GraphBuilder& builder, Quantization blocks, unsigned axis, std::int64_t block,
                          const Dim& size);

// In the functions below, `gemm` is a Convolution or an untransposed MatMul. The data's quantization parameters are
// scalars, or for a MatMul may vary by row and batch. Those of the weights may vary by output channel, and for a MatMul
// also by batch.

/// Returns the exact int32 accumulators. The scales are not used.
ValueId IntegerGemm(GraphBuilder& builder, const SymOperation& gemm, const Quantized& data, const Quantized& weights);

/// Returns the real result as float32. The bias is int32, in units of the product of the two scales, and broadcasts to
/// the result.
ValueId DequantizedGemm(GraphBuilder& builder, const SymOperation& gemm, const Quantized& data,
                        const Quantized& weights, std::optional<ValueId> bias);

/// Returns the same result, quantized with the parameters in `result`.
ValueId RequantizedGemm(GraphBuilder& builder, const SymOperation& gemm, const Quantized& data,
                        const Quantized& weights, std::optional<ValueId> bias, const Quantization& result);

} // namespace ulna::compose
