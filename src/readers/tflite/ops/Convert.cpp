// The operators that change a type or a quantization.
#include "graph/compose/Spatial.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/tflite/file/Quantization.hpp"
#include "readers/tflite/ops/Operators.hpp"

namespace ulna::tflite
{
namespace
{

/// The input, in a type that says what its elements stand for.
ValueId GetNumbers(const Call& call)
{
    const FileTensor& tensor = call.FileInput(0);
    return tensor.quantization.HasChannelZeroPoints() ? DequantizeChannels(call.builder, call.Input(0), tensor)
                                                      : call.Input(0);
}

Results Quantize(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const FileTensor& from = call.FileInput(0);
    const FileTensor& to = call.graph.TensorAt(call.op.outputs[0]);
    const TensorInfo& like = to.info;
    const bool isWide = from.info.GetDataType() == DataType::Signed32 || like.GetDataType() == DataType::Signed32;
    if (isWide && IsFloatType(from.info.GetDataType()))
        throw UnimplementedException("it can give int32 only from quantized integers, and not from floats");
    if (isWide)
        return {RequantizeWide(builder, call.Input(0), from, to)};
    const ValueId value = GetNumbers(call);
    if (to.quantization.HasChannelZeroPoints())
        return {QuantizeChannels(builder, compose::Convert(builder, value, DataType::Float32), to)};
    if (!like.IsQuantized())
        Throw<UnimplementedException>("its output is {} with no scale that Ulna can use", like.GetDataType());
    return {compose::Convert(builder, value, like)};
}

Results Dequantize(const Call& call) { return {compose::Convert(call.builder, GetNumbers(call), call.declared[0])}; }

/// It sees stored numbers, whatever quantization the file gives to either side.
Results Cast(const Call& call)
{
    const SymInfo& like = call.declared[0];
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
        {.name = "QUANTIZE", .lower = Quantize, .takes = Float32 | Int32 | Quantized | ChannelZeroPoints},
        {.name = "DEQUANTIZE",
         .lower = Dequantize,
         .takes = Float16 | Quantized | Int4Weights | ChannelZeroPoints | BlockWeights},
        {.name = "CAST", .lower = Cast, .takes = AnyType | Int4Weights},
        {.name = "BITCAST", .lower = Bitcast, .takes = Float32 | Float16 | Float64 | Integers | Quantized},
        {.name = "FAKE_QUANT", .lower = FakeQuant, .optionsType = 58},
    };
    return entries;
}

} // namespace ulna::tflite
