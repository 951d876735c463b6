// QuantizeLinear, DequantizeLinear, and the quantized operators that are defined as a float operator between the two.
// Those are lowered exactly that way, and the compiler fuses them as it does any QDQ pattern. Likewise, the compiler
// moves the Gather of GatherBlockQuantized ahead of its dequantization.
#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Term.hpp"
#include "graph/ir/PackedIntegers.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/onnx/ops/Quantization.hpp"
#include "readers/onnx/ops/Windows.hpp"

namespace ulna::onnx
{
namespace
{

using compose::Quantization;
using rules::Require;

/// The first opset in which Softmax works on a single axis. ReduceMean's axes are still an attribute in it.
constexpr int FloatOpset = 13;

bool IsSmallInteger(DataType type)
{
    using enum DataType;
    return type == Signed8 || type == Unsigned8 || type == Signed16 || type == Unsigned16;
}

/// Reads the parameters of QuantizeLinear or DequantizeLinear, which may be per tensor, per axis or per block.
Quantization ReadGranular(const Call& call, DataType type)
{
    GraphBuilder& builder = call.builder;
    const ValueId data = call.Input(0);
    Quantization quantization = ReadQuantization(call, 1, 2, type);
    if (builder.Rank(quantization.scale) == 0 && builder.Rank(quantization.offset) == 0)
        return quantization;
    const unsigned axis = call.Axis(data, 1);
    const std::int64_t block = call.Int("block_size", 0);
    for (const ValueId part : {quantization.scale, quantization.offset})
    {
        const unsigned rank = builder.Rank(part);
        Require(rank == 0 || rank == (block == 0 ? 1 : builder.Rank(data)),
                "{} cannot have scales or zero points {} with a block size of {}", builder.Info(data),
                builder.Shape(part), block);
    }
    return block == 0 ? AlongAxis(builder, quantization, axis, builder.Rank(data))
                      : compose::ExpandBlocks(builder, quantization, axis, block, builder.Shape(data)[axis]);
}

/// Integers of fewer than 8 bits are held in bytes, and only their range tells them apart.
std::optional<UnaryDescriptor> FindNarrowRange(ElementType type)
{
    switch (type)
    {
        case ElementType::Int4: return UnaryDescriptor{UnaryFunction::Clamp, -8, 7};
        case ElementType::Uint4: return UnaryDescriptor{UnaryFunction::Clamp, 0, 15};
        case ElementType::Int2: return UnaryDescriptor{UnaryFunction::Clamp, -2, 1};
        case ElementType::Uint2: return UnaryDescriptor{UnaryFunction::Clamp, 0, 3};
        default: return std::nullopt;
    }
}

Results QuantizeLinear(const Call& call)
{
    GraphBuilder& builder = call.builder;
    if (call.Type("precision", DataType::Float32) != DataType::Float32)
        throw UnimplementedException("it divides in float32 only");
    const auto range =
        FindNarrowRange(call.Has(2) ? call.ConstantType(2) : static_cast<ElementType>(call.Int("output_dtype", 0)));
    const DataType type = range ? (range->alpha < 0 ? DataType::Signed8 : DataType::Unsigned8)
                                : call.Type("output_dtype", DataType::Unsigned8);
    const Quantization quantization = ReadGranular(call, type);
    if (!IsSmallInteger(builder.Type(quantization.offset)))
        Throw<UnimplementedException>("it cannot quantize to {}", builder.Type(quantization.offset));
    const ValueId real = compose::Convert(builder, call.Input(0), DataType::Float32);
    const ValueId stored = compose::Quantize(builder, real, quantization);
    return {range ? builder.Add(*range, {stored}) : stored};
}

Results DequantizeLinear(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const DataType type = builder.Type(call.Input(0));
    Require(IsSmallInteger(type) || type == DataType::Signed32, "it cannot dequantize {}", type);
    const ValueId real = compose::Dequantize(builder, {call.Input(0), ReadGranular(call, type)});
    return {compose::Convert(builder, real, call.Type("output_dtype", builder.Type(call.Input(1))))};
}

/// Unpacks the rows of a uint8 tensor along its last axis, which then has `columns` elements.
ValueId UnpackLastAxis(GraphBuilder& builder, ValueId bytes, unsigned bits, const Dim& columns)
{
    SymShape shape = builder.Shape(bytes);
    const unsigned last = builder.Rank(bytes) - 1;
    Require(CeilDivide(columns, 8 / bits) == shape[last], "{} cannot hold rows of {} numbers of {} bits", shape,
            columns, bits);
    shape[last] = columns;
    if (shape.IsEmpty())
        return compose::Reshape(builder, bytes, shape);
    const std::int64_t rows = compose::Extent(shape, 0, last).Pin();
    return compose::Reshape(builder, Unpack(builder, bytes, bits, rows, columns.Pin()), shape);
}

/// The whole table of GatherBlockQuantized, as float32. Its int4 and uint4 come as a byte for each element. Its uint8
/// is packed along the last axis, as are the zero points, and by default is centred on the middle of its range.
ValueId DequantizeTable(const Call& call)
{
    GraphBuilder& builder = call.builder;
    ValueId table = call.Input(0);
    const ValueId scales = call.Input(2);
    const DataType type = builder.Type(table);
    const auto bits = static_cast<unsigned>(call.Int("bits", 4));
    const bool isPacked = type == DataType::Unsigned8 && !FindNarrowRange(call.ConstantType(0));
    Require(type == DataType::Signed8 || type == DataType::Unsigned8, "its table cannot be {}", type);
    Require(IsFloatType(builder.Type(scales)) && builder.Rank(scales) == builder.Rank(table),
            "a table {} cannot have the scales {}", builder.Info(table), builder.Info(scales));
    const unsigned axis = call.Axis(table, 1, "quantize_axis");
    std::optional<ValueId> offset = call.Optional(3);
    Require(!offset || builder.Rank(*offset) == builder.Rank(table), "its zero points must have the table's rank");
    if (isPacked)
    {
        Require(axis + 1 == builder.Rank(table), "a table of uint8 must be quantized along its last axis, not {}",
                axis);
        table = UnpackLastAxis(builder, table, bits, builder.Shape(table)[axis] * (8 / bits));
        if (offset)
            offset = UnpackLastAxis(builder, *offset, bits, builder.Shape(scales)[axis]);
    }
    if (!offset)
        offset = compose::Scalar(builder, TensorInfo({}, type), isPacked ? 1 << (bits - 1) : 0);
    const Quantization blocks = {compose::Convert(builder, scales, DataType::Float32), *offset};
    const Dim size = builder.Shape(table)[axis];
    return compose::Dequantize(
        builder, {table, compose::ExpandBlocks(builder, blocks, axis, call.Int("block_size", 128), size)});
}

/// Unlike Gather, it gives zeros for an index that is out of range.
Results GatherBlockQuantized(const Call& call)
{
    using compose::Term;
    GraphBuilder& builder = call.builder;
    const Term table(builder, DequantizeTable(call));
    const unsigned axis = call.Axis(table.Id(), 0, "gather_axis");
    const Term given(builder, call.Input(1));
    const Dim count = table.Size(axis);
    const Term indices = given.Apply(BinaryFunction::Max, given.FromSize(Dim(0) - count))
                             .Apply(BinaryFunction::Min, given.FromSize(count - 1));
    const Term rows(
        builder, compose::Take(builder, table.Id(), indices.Id(), {.axis = axis, .negative = NegativeIndex::FromEnd}));
    SymShape perSlice = given.Shape();
    for (unsigned inner = axis + 1; inner < table.Rank(); ++inner)
        perSlice.Append(1);
    const Term isValid = indices.Is(CompareFunction::Equal, given).Reshape(perSlice);
    return {isValid.Select(rows, 0).As(builder.Type(call.Input(2))).Id()};
}

Results DynamicQuantizeLinear(const Call& call)
{
    return call.builder.AddLayer(DynamicQuantizeDescriptor{}, {call.Input(0)});
}

ValueId ReadReal(const Call& call, std::size_t first)
{
    return compose::Dequantize(call.builder, ReadQuantized(call, first));
}

/// With the scale and zero point from `scale` on. It has the type of the input `like` if there is no zero point.
Results Requantize(const Call& call, ValueId real, std::size_t scale, std::size_t like = 0)
{
    const DataType type = call.builder.Type(call.Input(like));
    return {compose::Quantize(call.builder, real, ReadQuantization(call, scale, scale + 1, type))};
}

Results Combine(const Call& call, BinaryFunction function)
{
    const ValueId a = ReadReal(call, 0);
    return Requantize(call, compose::Binary(call.builder, function, a, ReadReal(call, 3)), 6);
}

Results ApplyNamed(const Call& call, const char* name, int opset = FloatOpset)
{
    return Requantize(call, LowerAs(call, name, opset, {ReadReal(call, 0)})[0], 3);
}

Results Pool(const Call& call, const char* name)
{
    if (!call.Flag("channels_last"))
        return ApplyNamed(call, name);
    const ValueId pooled = LowerAs(call, name, FloatOpset, {ChannelsFirst(call.builder, ReadReal(call, 0))})[0];
    return Requantize(call, ChannelsLast(call.builder, pooled), 3);
}

Results QLinearSoftmax(const Call& call)
{
    // Unlike Softmax's own, its default axis is the last in every opset.
    const Attribute last = {"axis", {-1}};
    Call withAxis = call;
    withAxis.attributes.push_back(&last);
    return ApplyNamed(withAxis, "Softmax", call.Int("opset") < FloatOpset ? FloatOpset - 1 : FloatOpset);
}

Results QLinearConcat(const Call& call)
{
    OptionalValues parts = {ReadReal(call, 2)};
    for (std::size_t first = 5; first < call.CountInputs(); first += 3)
        parts.emplace_back(ReadReal(call, first));
    return Requantize(call, LowerAs(call, "Concat", FloatOpset, parts)[0], 0, 2);
}

Results QLinearWhere(const Call& call)
{
    const ValueId ifTrue = ReadReal(call, 1);
    return Requantize(call, compose::Select(call.builder, call.Input(0), ifTrue, ReadReal(call, 4)), 7, 1);
}

} // namespace

Quantization ReadQuantization(const Call& call, std::optional<std::size_t> scale, std::size_t zeroPoint, DataType type)
{
    GraphBuilder& builder = call.builder;
    const auto simplify = [&](ValueId value) {
        return builder.Shape(value).GetNumElements() == 1 ? compose::Reshape(builder, value, {}) : value;
    };
    const TensorInfo real({}, DataType::Float32);
    return {scale ? compose::Convert(builder, simplify(call.Input(*scale)), real) : compose::Scalar(builder, real, 1),
            call.Has(zeroPoint) ? simplify(call.Input(zeroPoint)) : compose::Zero(builder, TensorInfo({}, type))};
}

compose::Quantized ReadQuantized(const Call& call, std::size_t first)
{
    const ValueId stored = call.Input(first);
    return {stored, ReadQuantization(call, first + 1, first + 2, call.builder.Type(stored))};
}

Quantization AlongAxis(GraphBuilder& builder, Quantization quantization, unsigned axis, unsigned rank)
{
    for (ValueId* part : {&quantization.scale, &quantization.offset})
    {
        if (builder.Rank(*part) != 1)
            continue;
        SymShape shape = builder.Shape(*part);
        for (unsigned inner = axis + 1; inner < rank; ++inner)
            shape.Append(1);
        *part = compose::Reshape(builder, *part, shape);
    }
    return quantization;
}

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

std::string CheckPackedBits(const NodeAttributes& attrs)
{
    const std::int64_t bits = attrs.Int("bits", 4);
    return bits == 2 || bits == 4 || bits == 8 ? "" : Format("with {} bits", bits);
}

Results LowerAs(const Call& call, const char* name, int opset, OptionalValues inputs)
{
    Call other = {{name, opset, call.attributes, {}, call.wantedOutputs}, call.builder, std::move(inputs)};
    for (const std::optional<ValueId>& input : other.inputs)
        other.givenInputs.push_back(input.has_value());
    return FindOperator(name)->lower(other);
}

Span<OperatorEntry> QuantizedOperators()
{
    static const std::vector<OperatorEntry> entries = {
        {"DequantizeLinear", DequantizeLinear},
        {"DynamicQuantizeLinear", DynamicQuantizeLinear},
        {.name = "QuantizeLinear", .lower = QuantizeLinear, .limitations = "a precision other than float32"},
        {"com.microsoft.DequantizeLinear", DequantizeLinear},
        {.name = "com.microsoft.GatherBlockQuantized",
         .lower = GatherBlockQuantized,
         .limitations = "bits other than 2, 4 and 8",
         .findUnsupportedReason = CheckPackedBits},
        {"com.microsoft.QLinearAdd", [](const Call& call) { return Combine(call, BinaryFunction::Add); }},
        {"com.microsoft.QLinearAveragePool", [](const Call& call) { return Pool(call, "AveragePool"); }},
        {"com.microsoft.QLinearConcat", QLinearConcat},
        {"com.microsoft.QLinearGlobalAveragePool", [](const Call& call) { return Pool(call, "GlobalAveragePool"); }},
        {"com.microsoft.QLinearLeakyRelu", [](const Call& call) { return ApplyNamed(call, "LeakyRelu"); }},
        {"com.microsoft.QLinearMul", [](const Call& call) { return Combine(call, BinaryFunction::Mul); }},
        {"com.microsoft.QLinearReduceMean", [](const Call& call) { return ApplyNamed(call, "ReduceMean"); }},
        {"com.microsoft.QLinearSigmoid", [](const Call& call) { return ApplyNamed(call, "Sigmoid"); }},
        {"com.microsoft.QLinearSoftmax", QLinearSoftmax},
        {"com.microsoft.QLinearWhere", QLinearWhere},
        {"com.microsoft.QuantizeLinear", QuantizeLinear},
    };
    return entries;
}

} // namespace ulna::onnx
