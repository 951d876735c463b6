// Convolutions and matrix products of integers, and float ones whose weights are stored as integers.
#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Indexing.hpp"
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

std::string CheckNBitsSupport(const NodeAttributes& attrs)
{
    return attrs.Flag("weight_prepacked") ? "with prepacked weights" : CheckPackedBits(attrs);
}

/// The weights of MatMulNBits. The file has a row of whole blocks for each column of the result, and a scale and a zero
/// point for each block.
class BlockRows
{
public:
    explicit BlockRows(const Call& call)
        : m_Builder(call.builder), m_Bits(static_cast<unsigned>(call.Int("bits", 4))),
          m_Sizes(compose::MakeShape({call.Int("N"), call.Int("K"), call.Int("block_size")})), m_Bytes(call.Input(1))
    {
        Require(Block() > 0, "its block size must be positive");
        const SymShape counts = compose::MakeShape({Rows(), Blocks()});
        const SymInfo bytes = m_Builder.Info(m_Bytes);
        const std::int64_t rowBytes = DivideUp<std::int64_t>(Blocks() * Block(), 8 / m_Bits);
        Require(bytes.GetDataType() == DataType::Unsigned8 && bytes.GetNumElements() == Dim(Rows()) * rowBytes,
                "expects its weights as uint8 [{}, {}], not {}", Rows(), rowBytes, bytes);
        m_Bytes = compose::Reshape(m_Builder, m_Bytes, compose::MakeShape({Rows(), rowBytes}));
        const auto perBlock = [&](ValueId value) {
            return compose::Convert(m_Builder, compose::Reshape(m_Builder, value, counts), DataType::Float32);
        };
        m_Scales = perBlock(call.Input(2));
        if (const std::optional<ValueId> given = call.Optional(3))
            m_ZeroPoints = perBlock(
                IsFloatType(m_Builder.Type(*given)) ? *given : Unpack(m_Builder, *given, m_Bits, Rows(), Blocks()));
        else
            m_ZeroPoints = compose::Scalar(m_Builder, TensorInfo({}, DataType::Float32), 1 << (m_Bits - 1));
    }

    bool AreConstant() const
    {
        return m_Builder.GetConstant(m_Bytes) && m_Builder.GetConstant(m_Scales) && m_Builder.GetConstant(m_ZeroPoints);
    }

    /// Multiplies float32 rows by the constant weights, which stay packed.
    ValueId Multiply(ValueId rows, std::optional<ValueId> bias, bool mayQuantizeRows) const
    {
        WeightQuantization weights = {.shape = {m_Sizes[0], m_Sizes[1]}, .bits = m_Bits, .isSigned = false};
        weights.block[1] = m_Sizes[2];
        std::vector inputs = {rows, Pack(), m_Scales, m_ZeroPoints};
        if (bias)
            inputs.push_back(*bias);
        if (mayQuantizeRows)
            return m_Builder.Add(DynamicBlockMatMulDescriptor{weights}, inputs);
        return m_Builder.Add(WeightOnlyMatMulDescriptor{{.transposeB = true}, weights}, inputs);
    }

    /// Gives float32 [N, K]. `groups` names the block that each of the K elements belongs to.
    ValueId Dequantize(std::optional<ValueId> groups) const
    {
        if (groups)
            groups = compose::Narrow(m_Builder, compose::Flatten(m_Builder, *groups), 0, 0, Depth());
        const auto perElement = [&](ValueId value) {
            if (m_Builder.Rank(value) == 0)
                return value;
            return groups ? compose::Take(m_Builder, value, *groups, {.axis = 1})
                          : compose::ExpandBlocks(m_Builder, value, 1, Block(), Depth());
        };
        const ValueId stored = Unpack(m_Builder, m_Bytes, m_Bits, Rows(), Depth());
        return compose::Dequantize(m_Builder, {compose::Convert(m_Builder, stored, DataType::Float32),
                                               {perElement(m_Scales), perElement(m_ZeroPoints)}});
    }

private:
    std::int64_t Rows() const { return m_Sizes[0]; }
    std::int64_t Depth() const { return m_Sizes[1]; }
    std::int64_t Block() const { return m_Sizes[2]; }
    std::int64_t Blocks() const { return DivideUp(Depth(), Block()); }

    /// A weight-only layer has no padding between rows, so this is the file's own bytes if K is whole blocks.
    ValueId Pack() const
    {
        if (const std::int64_t perByte = 8 / m_Bits; Depth() % perByte == 0)
            return compose::Flatten(m_Builder, compose::Narrow(m_Builder, m_Bytes, 1, 0, Depth() / perByte));
        const ValueId integers = Unpack(m_Builder, m_Bytes, m_Bits, Rows(), Depth());
        return m_Builder.AddConstant(MakePackedConstant(m_Builder.GetConstant(integers), m_Bits));
    }

    GraphBuilder& m_Builder;
    unsigned m_Bits;
    TensorShape m_Sizes;
    ValueId m_Bytes;
    ValueId m_Scales = 0;
    ValueId m_ZeroPoints = 0;
};

/// It computes in float32 whatever the data's type, as ONNX Runtime does on a CPU.
Results MatMulNBits(const Call& call)
{
    using compose::Term;
    constexpr std::int64_t int8Level = 4;
    GraphBuilder& builder = call.builder;
    const Term given(builder, call.Input(0));
    Require(IsFloatType(given.Type()) && given.Rank() > 0 && given.Size(-1) == call.Int("K"),
            "expects floats in rows of {} elements, not {}", call.Int("K"), builder.Info(given.Id()));
    const Term data = given.As(DataType::Float32);
    SymShape shape = data.Shape();
    shape[data.Rank() - 1] = compose::MakeShape({call.Int("N")})[0];
    std::optional<Term> bias;
    if (call.Has(5))
        bias = Term(builder, call.Input(5)).Reshape({shape[data.Rank() - 1]}).As(DataType::Float32);
    // Empty weights stand for a projection that the model leaves out.
    if (builder.Shape(call.Input(1)).IsEmpty())
        return {bias.value_or(data.Number(0)).BroadcastTo(shape).As(given.Type()).Id()};

    const BlockRows weights(call);
    if (!weights.AreConstant() || call.Has(4))
    {
        const Term matrix(builder, weights.Dequantize(call.Optional(4)));
        return {compose::MultiplyMatrices(data, matrix, true, bias).As(given.Type()).Id()};
    }
    // Constant data is folded here and now, before the compiler can know whether the user wants strict math.
    const bool mayQuantize = call.Int("accuracy_level", 0) == int8Level && !builder.GetConstant(data.Id());
    // Backends pack a bias together with the weights, so one that is not constant is added afterwards.
    const bool packsBias = bias && builder.GetConstant(bias->Id());
    Term product(builder, weights.Multiply(compose::RaiseRank(builder, data.Id(), std::max(data.Rank(), 2U)),
                                           packsBias ? std::optional(bias->Id()) : std::nullopt, mayQuantize));
    if (bias && !packsBias)
        product = product + *bias;
    return {product.Reshape(shape).As(given.Type()).Id()};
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
         .limitations = "bits other than 2, 4 and 8; prepacked weights",
         .findUnsupportedReason = CheckNBitsSupport},
        {"com.microsoft.QGemm", QGemm},
    };
    return entries;
}

} // namespace ulna::onnx
