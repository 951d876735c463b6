// The operators that change a type or a quantization.
#include "graph/ComposeSpatial.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/tflite/Operators.hpp"

namespace ulna::tflite
{
namespace
{

Results Quantize(const Call& call)
{
    const TensorInfo& like = call.declared[0];
    if (!like.IsQuantized())
        Throw<UnimplementedException>("its output is {} with no scale that Ulna can use", like.GetDataType());
    return {compose::Convert(call.builder, call.Input(0), like)};
}

Results Dequantize(const Call& call) { return {compose::Convert(call.builder, call.Input(0), call.declared[0])}; }

/// It sees stored numbers, whatever quantization the file gives to either side.
Results Cast(const Call& call)
{
    const TensorInfo& like = call.declared[0];
    const ValueId stored = compose::Stored(call.builder, call.Input(0));
    const ValueId result = compose::Convert(call.builder, stored, compose::StoredType(like.GetDataType()));
    return {compose::Bitcast(call.builder, result, like)};
}

Results Bitcast(const Call& call) { return {compose::Bitcast(call.builder, call.Input(0), call.declared[0])}; }

Results FakeQuant(const Call& call)
{
    const Table& options = call.options;
    return {compose::FakeQuantize(call.builder, call.Input(0), options.Scalar<float>(0), options.Scalar<float>(1),
                                  options.Int(2), options.Flag(3))};
}

} // namespace

Span<OperatorEntry> ConvertOperators()
{
    using enum Takes;
    static const std::vector<OperatorEntry> entries = {
        {"QUANTIZE", Quantize, 0, Float32 | Quantized},
        {"DEQUANTIZE", Dequantize, 0, Float16 | Quantized | Int4Weights},
        {"CAST", Cast, 0, AnyType | Int4Weights},
        {"BITCAST", Bitcast, 0, Float32 | Float16 | Float64 | Integers | Quantized},
        {"FAKE_QUANT", FakeQuant, 58},
    };
    return entries;
}

} // namespace ulna::tflite
