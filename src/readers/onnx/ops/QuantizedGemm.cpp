// Convolutions and matrix products of integers, and float ones whose weights are stored as integers.
#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Matrices.hpp"
#include "graph/ir/PackedIntegers.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/onnx/ops/Quantization.hpp"
#include "readers/onnx/ops/Windows.hpp"
#include "tensor/Strides.hpp"

namespace ulna::onnx
{
namespace
{

using compose::Quantization;
using compose::Quantized;
using rules::Require;

/// The input at `index`, with its scale and zero point wherever the operator has them.
Quantized ReadOperand(const Call& call, std::size_t index, std::optional<std::size_t> scale, std::size_t zeroPoint)
{
    return {call.Input(index), ReadQuantization(call, scale, zeroPoint, call.builder.Type(call.Input(index)))};
}

std::optional<ValueId> ReadIntegerBias(const Call& call, std::size_t index)
{
    const std::optional<ValueId> bias = call.Optional(index);
    if (bias)
        Require(call.builder.Type(*bias) == DataType::Signed32, "its bias must be int32, not {}",
                call.builder.Type(*bias));
    return bias;
}

/// The operands of a convolution, with their channels last.
struct Filtering
{
    Filtering(const Call& call, const Quantized& x, const Quantized& w)
        : image{ChannelsLast(call.builder, x.stored), x.quantization},
          weights{ChannelsLast(call.builder, w.stored),
                  AlongAxis(call.builder, w.quantization, 0, call.builder.Rank(w.stored))},
          layer(ReadConvolution(call, call.builder.Shape(image.stored), call.builder.Shape(weights.stored)))
    {}

    Quantized image;
    Quantized weights;
    SymConvolution layer;
};

Results ConvInteger(const Call& call)
{
    const auto [image, weights, layer] = Filtering(call, ReadOperand(call, 0, {}, 2), ReadOperand(call, 1, {}, 3));
    return {ChannelsFirst(call.builder, compose::IntegerGemm(call.builder, layer, image, weights))};
}

Results QLinearConv(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const auto [image, weights, layer] = Filtering(call, ReadQuantized(call, 0), ReadQuantized(call, 3));
    const Quantization result = ReadQuantization(call, 6, 7, builder.Type(image.stored));
    return {ChannelsFirst(builder,
                          compose::RequantizedGemm(builder, layer, image, weights, ReadIntegerBias(call, 8), result))};
}

/// The operands of NumPy's matmul, as the primitive takes them.
struct Matrices
{
    Matrices(GraphBuilder& builder, const Quantized& left, const Quantized& right) : a(left), b(right)
    {
        const unsigned rankA = builder.Rank(a.stored);
        const unsigned rankB = builder.Rank(b.stored);
        Require(rankA > 0 && rankB > 0, "cannot multiply {} by {}", builder.Info(a.stored), builder.Info(b.stored));
        const unsigned rank = std::max({rankA, rankB, 2U});
        added[rank - 2] = rankA == 1;
        added[rank - 1] = rankB == 1;
        a.stored = compose::RaiseRank(builder, a.stored, rank);
        a.quantization = AlongAxis(builder, a.quantization, rank - 2, rank);
        b.stored = rankB == 1 ? compose::InsertAxis(builder, b.stored, 1)
                              : compose::RaiseRank(builder, b.stored, rankB == 2 ? 2 : rank);
    }

    Quantized a;
    Quantized b;
    PerAxis<bool> added = {}; ///< The axes that the product has only because an operand was a vector.
};

Results MatMulInteger(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const auto [a, b, added] = Matrices(builder, ReadOperand(call, 0, {}, 2), ReadOperand(call, 1, {}, 3));
    return {compose::RemoveAxes(builder, compose::IntegerGemm(builder, MatMulDescriptor{}, a, b), added)};
}

Results QLinearMatMul(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const auto [a, b, added] = Matrices(builder, ReadQuantized(call, 0), ReadQuantized(call, 3));
    const unsigned rank = builder.Rank(a.stored);
    const Quantization result =
        AlongAxis(builder, ReadQuantization(call, 6, 7, builder.Type(a.stored)), rank - 2, rank);
    return {
        compose::RemoveAxes(builder, compose::RequantizedGemm(builder, MatMulDescriptor{}, a, b, {}, result), added)};
}

Results QGemm(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const auto read = [&](std::size_t first, std::string_view transposed) {
        Quantized matrix = ReadQuantized(call, first);
        const unsigned rows = call.Flag(transposed) ? 1 : 0;
        matrix.stored = compose::Transpose(builder, matrix.stored, {rows, 1 - rows});
        return matrix;
    };
    Quantized a = read(0, "transA");
    const Quantized b = read(3, "transB");
    const ValueId alpha = compose::Scalar(builder, builder.Info(a.quantization.scale), call.Float("alpha", 1));
    a.quantization.scale = compose::Binary(builder, BinaryFunction::Mul, a.quantization.scale, alpha);
    const std::optional<ValueId> bias = ReadIntegerBias(call, 6);
    if (!call.Has(7))
        return {compose::DequantizedGemm(builder, MatMulDescriptor{}, a, b, bias)};
    return {compose::RequantizedGemm(builder, MatMulDescriptor{}, a, b, bias,
                                     ReadQuantization(call, 7, 8, builder.Type(a.stored)))};
}

/// The result has the type of the input at `scale`.
Results MultiplyToFloat(const Call& call, const Quantized& left, std::size_t scale, std::size_t zeroPoint)
{
    GraphBuilder& builder = call.builder;
    const auto [a, b, added] = Matrices(builder, left, ReadOperand(call, 1, scale, zeroPoint));
    ValueId result = compose::DequantizedGemm(builder, MatMulDescriptor{}, a, b, {});
    if (const std::optional<ValueId> bias = call.Optional(zeroPoint + 1))
        result =
            compose::Binary(builder, BinaryFunction::Add, result, compose::Convert(builder, *bias, DataType::Float32));
    return {compose::Convert(builder, compose::RemoveAxes(builder, result, added), builder.Type(call.Input(scale)))};
}

Results MatMulIntegerToFloat(const Call& call) { return MultiplyToFloat(call, ReadOperand(call, 0, 2, 4), 3, 5); }

Results DynamicQuantizeMatMul(const Call& call)
{
    const Results data = call.builder.AddLayer(DynamicQuantizeDescriptor{}, {call.Input(0)});
    return MultiplyToFloat(call, {data[0], {data[1], data[2]}}, 2, 3);
}

/// Cuts bytes into numbers of `bits` bits, the low ones first. Gives `rows` rows, each with its first `columns`.
ValueId Unpack(GraphBuilder& builder, ValueId bytes, unsigned bits, std::int64_t rows, std::int64_t columns)
{
    Require(builder.Type(bytes) == DataType::Unsigned8, "packed numbers must be uint8, not {}", builder.Type(bytes));
    const TensorShape shape = compose::ResolveShape({rows, -1}, builder.Shape(bytes).GetNumElements() * (8 / bits));
    if (const ConstantPtr packed = builder.GetConstant(bytes); packed && bits < 8)
        bytes = builder.AddConstant(MakeUnpackedConstant(packed, {shape, DataType::Unsigned8}, bits));
    else if (bits < 8)
    {
        std::vector<std::uint8_t> shifts;
        for (unsigned shift = 0; shift < 8; shift += bits)
            shifts.push_back(static_cast<std::uint8_t>(shift));
        const TensorInfo type({8 / bits}, DataType::Unsigned8);
        bytes = compose::InsertAxis(builder, compose::Flatten(builder, bytes), 1);
        bytes = compose::Binary(builder, BinaryFunction::ShiftRight, bytes, builder.AddConstant(type, shifts.data()));
        bytes = compose::Binary(builder, BinaryFunction::And, bytes, compose::Scalar(builder, type, (1 << bits) - 1));
    }
    return compose::Narrow(builder, compose::Reshape(builder, bytes, shape), 1, 0, columns);
}

std::string CheckNBitsSupport(const NodeAttributes& attrs)
{
    const std::int64_t bits = attrs.Int("bits", 4);
    if (bits != 2 && bits != 4 && bits != 8)
        return Format("with {} bits", bits);
    return attrs.Has(4) ? "with g_idx" : attrs.Flag("weight_prepacked") ? "with prepacked weights" : "";
}

/// Each column of the weights is a row of blocks in the file, and each block has a scale and a zero point.
Results MatMulNBits(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const auto bits = static_cast<unsigned>(call.Int("bits", 4));
    const TensorShape sizes = compose::MakeShape({call.Int("N"), call.Int("K"), call.Int("block_size")});
    const std::int64_t columns = sizes[0];
    const std::int64_t block = sizes[2];
    Require(block > 0, "its block size must be positive");
    const auto blocks = DivideUp<std::int64_t>(sizes[1], block);
    const auto inBlocks = [&](ValueId value, std::int64_t size) {
        const ValueId shaped = compose::Reshape(builder, value, compose::MakeShape({columns, blocks, size}));
        return compose::Convert(builder, shaped, DataType::Float32);
    };

    ValueId offset = compose::Scalar(builder, TensorInfo({}, DataType::Float32), 1 << (bits - 1));
    if (const std::optional<ValueId> given = call.Optional(3))
        offset =
            inBlocks(IsFloatType(builder.Type(*given)) ? *given : Unpack(builder, *given, bits, columns, blocks), 1);
    const ValueId stored = inBlocks(Unpack(builder, call.Input(1), bits, columns, blocks * block), block);
    ValueId weights = compose::Dequantize(builder, {stored, {inBlocks(call.Input(2), 1), offset}});
    weights = compose::Reshape(builder, weights, compose::MakeShape({columns, blocks * block}));

    const compose::Term data(builder, call.Input(0));
    std::optional<compose::Term> bias;
    if (call.Has(5))
        bias.emplace(builder, call.Input(5));
    const compose::Term matrix = compose::Term(builder, weights).Narrow(1, 0, sizes[1]).As(data.Type());
    return {compose::MultiplyMatrices(data, matrix, true, bias).Id()};
}

/// An LSTM in float, whose weights are [directions, inputs, gates] with a quantization for each direction or gate.
Results DynamicQuantizeLstm(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const auto dequantize = [&](std::size_t index, std::size_t scale) {
        Quantized weights = ReadOperand(call, index, scale, scale + 1);
        for (ValueId* part : {&weights.quantization.scale, &weights.quantization.offset})
        {
            if (builder.Rank(*part) == 2)
                *part = compose::InsertAxis(builder, *part, 1);
        }
        weights.quantization = AlongAxis(builder, weights.quantization, 0, 3);
        return compose::Transpose(builder, compose::Dequantize(builder, weights), {0, 2, 1});
    };
    constexpr int opset = 14;
    OptionalValues inputs = {call.Input(0), dequantize(1, 8), dequantize(2, 10)};
    while (inputs.size() < 8)
        inputs.push_back(call.Optional(inputs.size()));
    return LowerAs(call, "LSTM", opset, inputs);
}

} // namespace

Span<OperatorEntry> QuantizedGemmOperators()
{
    static const std::vector<OperatorEntry> entries = {
        {.name = "ConvInteger", .lower = ConvInteger, .limitations = "more than 3 spatial axes"},
        {"MatMulInteger", MatMulInteger},
        {.name = "QLinearConv", .lower = QLinearConv, .limitations = "more than 3 spatial axes"},
        {"QLinearMatMul", QLinearMatMul},
        {"com.microsoft.DynamicQuantizeLSTM", DynamicQuantizeLstm},
        {"com.microsoft.DynamicQuantizeMatMul", DynamicQuantizeMatMul},
        {"com.microsoft.MatMulIntegerToFloat", MatMulIntegerToFloat},
        {.name = "com.microsoft.MatMulNBits",
         .lower = MatMulNBits,
         .limitations = "bits other than 2, 4 and 8; g_idx; prepacked weights",
         .findUnsupportedReason = CheckNBitsSupport},
        {"com.microsoft.QGemm", QGemm},
    };
    return entries;
}

} // namespace ulna::onnx
