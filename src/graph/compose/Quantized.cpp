#include "graph/compose/Quantized.hpp"

#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Rearrange.hpp"
#include "graph/layers/Rules.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::compose
{
namespace
{

using rules::Require;

bool IsSingle(const GraphBuilder& builder, ValueId value) { return builder.Shape(value).GetNumElements() == 1; }

/// Whether a tensor that broadcasts to one of `rank` axes has size 1 along all of them but one.
bool VariesOnlyAlong(const SymShape& shape, unsigned rank, unsigned axis)
{
    const unsigned missing = rank - shape.GetNumDimensions();
    return shape.GetNumElements() == (axis < missing ? 1 : shape[axis - missing]);
}

void RequireFits(const GraphBuilder& builder, const Quantization& quantization, const SymShape& shape)
{
    for (const ValueId parameter : {quantization.scale, quantization.offset})
        Require(BroadcastShapes(shape, builder.Shape(parameter)) == shape,
                "a tensor of shape {} cannot have scales or zero points of shape {}", shape, builder.Shape(parameter));
    Require(builder.Type(quantization.scale) == DataType::Float32, "a scale cannot be {}",
            builder.Type(quantization.scale));
}

void RequireFits(const GraphBuilder& builder, const Quantized& value)
{
    RequireFits(builder, value.quantization, builder.Shape(value.stored));
    Require(builder.Type(value.stored) == builder.Type(value.quantization.offset), "{} cannot have a zero point of {}",
            builder.Type(value.stored), builder.Type(value.quantization.offset));
}

/// If the value is an int8 or uint8 constant whose elements are all equal, returns that element.
std::optional<std::int32_t> FindCommonByte(const GraphBuilder& builder, ValueId value)
{
    const ConstantPtr constant = builder.GetConstant(value);
    const DataType type = builder.Type(value);
    const std::uint64_t count = constant ? constant->GetInfo().GetNumElements() : 0;
    if (count == 0 || (type != DataType::Signed8 && type != DataType::Unsigned8))
        return std::nullopt;
    const std::shared_ptr<const void> memory = constant->Read();
    const auto* bytes = static_cast<const std::uint8_t*>(memory.get());
    if (!std::equal(bytes + 1, bytes + count, bytes))
        return std::nullopt;
    return type == DataType::Signed8 ? std::int32_t{static_cast<std::int8_t>(*bytes)} : std::int32_t{*bytes};
}

/// Offsets that are expanded from blocks are as many as the values, which is too many to read while lowering.
bool AreExpanded(const GraphBuilder& builder, ValueId offsets, ValueId values)
{
    return builder.Rank(offsets) > 1 && Same(builder.Shape(offsets), builder.Shape(values));
}

/// Returns the 8-bit quantized type that expresses these parameters, if there is one. Only constants (weights) get a
/// per-channel type, because few layers accept one.
std::optional<SymInfo> FindType(const GraphBuilder& builder, ValueId value, const Quantization& quantization)
{
    const ConstantPtr scales = builder.GetConstant(quantization.scale);
    const SymShape shape = builder.Shape(value);
    const unsigned rank = shape.GetNumDimensions();
    const bool isSingle = IsSingle(builder, quantization.scale);
    unsigned axis = 0;
    while (axis < rank && !VariesOnlyAlong(builder.Shape(quantization.scale), rank, axis))
        ++axis;
    if (!scales || (!isSingle && (axis == rank || !builder.GetConstant(value))))
        return std::nullopt;
    const std::optional<std::int32_t> offset = FindCommonByte(builder, quantization.offset);
    const std::shared_ptr<const void> memory = scales->Read();
    const auto* first = static_cast<const float*>(memory.get());
    const std::vector<float> all(first, first + scales->GetInfo().GetNumElements());
    if (!offset || all.empty() || !std::ranges::all_of(all, [](float s) { return std::isnormal(s) && s > 0; }))
        return std::nullopt;

    const bool isSigned = builder.Type(quantization.offset) == DataType::Signed8;
    SymInfo info(shape, isSigned ? DataType::QAsymmS8 : DataType::QAsymmU8, all.front(), *offset);
    if (!isSingle)
    {
        info.SetQuantizationScales(all);
        info.SetQuantizationDim(axis);
    }
    return info;
}

ValueId ToFloat(GraphBuilder& builder, ValueId value) { return Convert(builder, value, DataType::Float32); }

ValueId RoundAndOffset(GraphBuilder& builder, ValueId centered, ValueId offset)
{
    const ValueId whole = Unary(builder, UnaryFunction::Round, centered);
    return Convert(builder, Binary(builder, BinaryFunction::Add, whole, ToFloat(builder, offset)),
                   builder.Type(offset));
}

bool IsMatMul(const SymOperation& gemm) { return gemm.GetKind() == LayerKind::MatMul; }

unsigned ChannelAxis(const GraphBuilder& builder, const SymOperation& gemm, ValueId weights)
{
    Require(builder.Rank(weights) >= 2, "{} are no weights", builder.Info(weights));
    return IsMatMul(gemm) ? builder.Rank(weights) - 1 : 0;
}

/// A scale or zero point can be factored out of a dot product only if it is the same for all its terms.
void RequireOnePerSum(const GraphBuilder& builder, const SymOperation& gemm, const Quantized& data,
                      const Quantized& weights)
{
    RequireFits(builder, data);
    RequireFits(builder, weights);
    const auto isEvenAlong = [&](ValueId parameter, unsigned fromEnd) {
        return builder.Rank(parameter) < fromEnd || builder.Shape(parameter)[builder.Rank(parameter) - fromEnd] == 1;
    };
    for (const auto part : {&Quantization::scale, &Quantization::offset})
    {
        const ValueId ofData = data.quantization.*part;
        const ValueId ofWeights = weights.quantization.*part;
        const bool suits = IsMatMul(gemm) ? isEvenAlong(ofData, 1) && isEvenAlong(ofWeights, 2)
                                          : IsSingle(builder, ofData) &&
                                                VariesOnlyAlong(builder.Shape(ofWeights), builder.Rank(weights.stored),
                                                                ChannelAxis(builder, gemm, weights.stored));
        Require(suits, "a product cannot have scales or zero points of shapes {} and {}", builder.Shape(ofData),
                builder.Shape(ofWeights));
    }
}

/// The scale of the accumulators, in a shape that broadcasts to them.
ValueId UnitOfSums(GraphBuilder& builder, const SymOperation& gemm, const Quantized& data, const Quantized& weights)
{
    const ValueId scales = weights.quantization.scale;
    return Binary(builder, BinaryFunction::Mul, data.quantization.scale,
                  IsMatMul(gemm) ? scales : Flatten(builder, scales));
}

ValueId SumToFloat(GraphBuilder& builder, const SymOperation& gemm, const Quantized& data, const Quantized& weights,
                   std::optional<ValueId> bias)
{
    const ValueId sums = IntegerGemm(builder, gemm, data, weights);
    if (!bias)
        return ToFloat(builder, sums);
    Require(BroadcastShapes(builder.Shape(sums), builder.Shape(*bias)) == builder.Shape(sums),
            "a result {} cannot have the bias {}", builder.Shape(sums), builder.Info(*bias));
    return ToFloat(builder, Binary(builder, BinaryFunction::Add, sums, *bias));
}

} // namespace

ValueId Dequantize(GraphBuilder& builder, const Quantized& value)
{
    RequireFits(builder, value);
    const auto& [scale, offset] = value.quantization;
    if (const std::optional<SymInfo> type = FindType(builder, value.stored, value.quantization))
        return ToFloat(builder, Bitcast(builder, value.stored, *type));
    ValueId centered = ToFloat(builder, value.stored);
    if (AreExpanded(builder, offset, value.stored) || FindCommonByte(builder, offset) != 0)
        centered = Binary(builder, BinaryFunction::Sub, centered, ToFloat(builder, offset));
    return Binary(builder, BinaryFunction::Mul, centered, scale);
}

ValueId Quantize(GraphBuilder& builder, ValueId value, const Quantization& quantization)
{
    RequireFits(builder, quantization, builder.Shape(value));
    if (const std::optional<SymInfo> type = FindType(builder, value, quantization))
        return Stored(builder, Convert(builder, value, *type));
    const ValueId centered = Binary(builder, BinaryFunction::Div, value, quantization.scale);
    // With no zero point, quantizing by a scale of 1 is a quicker way to saturate. The Round must stay a layer of its
    // own, since that keeps the rewrites from regrouping the division, which would move ties.
    if (builder.Type(centered) == DataType::Float32 && !builder.GetConstant(value) &&
        !AreExpanded(builder, quantization.offset, value) && FindCommonByte(builder, quantization.offset) == 0)
    {
        const bool isSigned = builder.Type(quantization.offset) == DataType::Signed8;
        const SymInfo type(builder.Shape(centered), isSigned ? DataType::QAsymmS8 : DataType::QAsymmU8, 1, 0);
        return Stored(builder, Convert(builder, Unary(builder, UnaryFunction::Round, centered), type));
    }
    return RoundAndOffset(builder, centered, quantization.offset);
}

ValueId ExpandBlocks(GraphBuilder& builder, ValueId value, unsigned axis, std::int64_t block, const Dim& size)
{
    SymShape shape = builder.Shape(value);
    const Dim copies = MinOf(block, MaxOf(size, 1));
    Require(block > 0 && CeilDivide(size, copies) == shape[axis],
            "{} elements in blocks of {} do not match axis {} of {}", size, block, axis, shape);
    SymShape repeats;
    for (unsigned k = 0; k <= shape.GetNumDimensions(); ++k)
        repeats.Append(k == axis + 1 ? copies : shape[k - (k > axis ? 1 : 0)]);
    std::vector<Dim> joined(shape.begin(), shape.end());
    joined[axis] *= copies;
    value = BroadcastTo(builder, InsertAxis(builder, value, axis + 1), repeats);
    return Narrow(builder, Reshape(builder, value, MakeShape(joined)), axis, 0, size);
}

Quantization ExpandBlocks(GraphBuilder& builder, Quantization blocks, unsigned axis, std::int64_t block,
                          const Dim& size)
{
    if (builder.Shape(blocks.offset) == builder.Shape(blocks.scale))
    {
        if (const std::optional<std::int32_t> common = FindCommonByte(builder, blocks.offset))
            blocks.offset = Scalar(builder, builder.Info(blocks.offset), *common);
    }
    for (ValueId* part : {&blocks.scale, &blocks.offset})
    {
        if (builder.Rank(*part) > 0)
            *part = ExpandBlocks(builder, *part, axis, block, size);
    }
    return blocks;
}

ValueId IntegerGemm(GraphBuilder& builder, const SymOperation& gemm, const Quantized& data, const Quantized& weights)
{
    RequireOnePerSum(builder, gemm, data, weights);
    const ValueId ofData = data.quantization.offset;
    const ValueId ofWeights = weights.quantization.offset;
    const unsigned axis = ChannelAxis(builder, gemm, weights.stored);
    const auto scalar = [&](ValueId offset) { return Reshape(builder, offset, {}); };
    if (IsSingle(builder, ofData) && VariesOnlyAlong(builder.Shape(ofWeights), builder.Rank(weights.stored), axis))
    {
        const ValueId offsets = IsSingle(builder, ofWeights) ? scalar(ofWeights) : Flatten(builder, ofWeights);
        return builder.Add(gemm, {data.stored, weights.stored, scalar(ofData), offsets});
    }
    // The primitive has no offsets by row or by batch, which are too rare to be worth a kernel.
    const auto centered = [&](ValueId stored, ValueId offset) {
        return Binary(builder, BinaryFunction::Sub, Convert(builder, stored, DataType::Signed32),
                      Convert(builder, offset, DataType::Signed32));
    };
    return builder.Add(gemm, {centered(data.stored, ofData), centered(weights.stored, ofWeights)});
}

ValueId DequantizedGemm(GraphBuilder& builder, const SymOperation& gemm, const Quantized& data,
                        const Quantized& weights, std::optional<ValueId> bias)
{
    const ValueId sums = SumToFloat(builder, gemm, data, weights, bias);
    return Binary(builder, BinaryFunction::Mul, sums, UnitOfSums(builder, gemm, data, weights));
}

ValueId RequantizedGemm(GraphBuilder& builder, const SymOperation& gemm, const Quantized& data,
                        const Quantized& weights, std::optional<ValueId> bias, const Quantization& result)
{
    RequireOnePerSum(builder, gemm, data, weights);
    const unsigned axis = ChannelAxis(builder, gemm, weights.stored);
    const std::optional<SymInfo> dataType = FindType(builder, data.stored, data.quantization);
    const std::optional<SymInfo> weightType = FindType(builder, weights.stored, weights.quantization);
    const bool isSingle = IsSingle(builder, result.scale) && IsSingle(builder, result.offset);
    if (isSingle && dataType && !dataType->HasPerAxisQuantization() && weightType &&
        weightType->GetQuantizationDim().value_or(axis) == axis &&
        (!bias || builder.Shape(*bias) == SymShape{builder.Shape(weights.stored)[axis]}))
    {
        RequireFits(builder, result, builder.Shape(data.stored));
        if (const std::optional<SymInfo> type = FindType(builder, data.stored, result))
        {
            std::vector inputs = {Bitcast(builder, data.stored, *dataType),
                                  Bitcast(builder, weights.stored, *weightType)};
            if (bias)
                inputs.push_back(*bias);
            return Stored(builder, builder.Add(gemm, inputs, {*type}));
        }
    }
    const ValueId sums = SumToFloat(builder, gemm, data, weights, bias);
    RequireFits(builder, result, builder.Shape(sums));
    const ValueId factor = Binary(builder, BinaryFunction::Div, UnitOfSums(builder, gemm, data, weights), result.scale);
    return RoundAndOffset(builder, Binary(builder, BinaryFunction::Mul, sums, factor), result.offset);
}

} // namespace ulna::compose
