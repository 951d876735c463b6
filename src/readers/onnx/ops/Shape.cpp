// Operators that read or change a tensor's shape or type, or make a tensor from a shape.
#include "base/Format.hpp"
#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Rearrange.hpp"
#include "readers/onnx/ops/Operators.hpp"

#include <algorithm>

namespace ulna::onnx
{
namespace
{

Results LowerShape(const Call& call)
{
    const SymShape shape = call.builder.Shape(call.Input(0));
    const std::int64_t rank = shape.GetNumDimensions();
    const auto resolve = [&](std::int64_t axis) {
        return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    const std::int64_t first = resolve(call.Int("start", 0));
    const std::int64_t end = std::max(first, resolve(call.Int("end", rank)));
    const std::vector<Dim> sizes(shape.begin() + first, shape.begin() + end);
    return {compose::Integers(call.builder, sizes, {end - first}, DataType::Signed64)};
}

Results LowerSize(const Call& call)
{
    const Dim count = call.builder.Info(call.Input(0)).GetNumElements();
    return {compose::Integers(call.builder, {count}, {}, DataType::Signed64)};
}

Results LowerReshape(const Call& call)
{
    const SymShape shape = call.builder.Shape(call.Input(0));
    std::vector<Dim> sizes = call.opset < 5 ? call.SizeList("shape", 1) : call.Sizes(1);
    for (unsigned axis = 0; axis < sizes.size(); ++axis)
    {
        if (sizes[axis] == 0 && !call.Flag("allowzero"))
            sizes[axis] = shape[axis];
    }
    return {compose::Reshape(call.builder, call.Input(0), compose::ResolveShape(sizes, shape.GetNumElements()))};
}

Results LowerFlatten(const Call& call)
{
    const SymShape shape = call.builder.Shape(call.Input(0));
    const unsigned rank = shape.GetNumDimensions();
    const unsigned axis = call.Int("axis", 1) == rank ? rank : call.Axis(call.Input(0), 1);
    const SymShape matrix = {compose::CountElements(shape, 0, axis), compose::CountElements(shape, axis, rank)};
    return {compose::Reshape(call.builder, call.Input(0), matrix)};
}

Results LowerSqueeze(const Call& call)
{
    const SymShape shape = call.builder.Shape(call.Input(0));
    const std::vector<std::int64_t> listed = call.List("axes", 1);
    PerAxis<bool> axes = {};
    for (const std::int64_t axis : listed)
        axes[compose::NormalizeAxis(axis, shape.GetNumDimensions())] = true;
    for (unsigned axis = 0; listed.empty() && axis < shape.GetNumDimensions(); ++axis)
        axes[axis] = shape[axis] == 1;
    return {compose::RemoveAxes(call.builder, call.Input(0), axes)};
}

Results LowerUnsqueeze(const Call& call)
{
    const SymShape shape = call.builder.Shape(call.Input(0));
    const std::vector<std::int64_t> listed = call.List("axes", 1);
    std::vector<bool> isNew(shape.GetNumDimensions() + listed.size());
    for (const std::int64_t given : listed)
    {
        const unsigned axis = compose::NormalizeAxis(given, static_cast<unsigned>(isNew.size()));
        if (isNew[axis])
            Throw<LayerValidationException>("it lists axis {} twice", axis);
        isNew[axis] = true;
    }
    SymShape result;
    const Dim* next = shape.begin();
    for (const bool inserted : isNew)
        result.Append(inserted ? 1 : *next++);
    return {compose::Reshape(call.builder, call.Input(0), result)};
}

Results LowerConstantOfShape(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const ValueId value = call.HasAttribute("value") ? builder.AddConstant(call.Tensor("value"))
                                                     : compose::Zero(builder, SymInfo({}, DataType::Float32));
    return {compose::BroadcastTo(builder, compose::Reshape(builder, value, {}), compose::MakeShape(call.Sizes(0)))};
}

Results LowerEyeLike(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const SymInfo info = builder.Info(call.Input(0));
    if (info.GetNumDimensions() != 2)
        Throw<LayerValidationException>("it needs a matrix, not {}", info);
    const ValueId rows = compose::Iota(builder, {info.GetShape()[0], 1}, DataType::Signed64);
    const ValueId columns = compose::Iota(builder, {1, info.GetShape()[1]}, DataType::Signed64);
    const ValueId diagonals = compose::Binary(builder, BinaryFunction::Sub, columns, rows);
    const ValueId chosen = compose::Integers(builder, {call.Int("k", 0)}, {}, DataType::Signed64);
    const ValueId ones = compose::Compare(builder, CompareFunction::Equal, diagonals, chosen);
    return {compose::Convert(builder, ones, call.Type("dtype", info.GetDataType()))};
}

Results LowerRange(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const DataType type = builder.Type(call.Input(0));
    const bool isHalf = type == DataType::Float16 || type == DataType::BFloat16;
    const DataType wide = isHalf ? call.Type("stash_type", DataType::Float32) : type;
    const auto input = [&](std::size_t k) { return compose::Convert(builder, call.Input(k), wide); };
    const ValueId start = input(0);
    const ValueId limit = input(1);
    return {compose::Convert(builder, compose::Range(builder, start, limit, input(2)), type)};
}

Results LowerDropout(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const ValueId value = call.Input(0);
    if (call.Has(2) && call.Real(2) != 0 && (!call.Has(1) || call.Real(1) != 0))
        throw UnimplementedException("training mode is not supported");
    if (!call.Wants(1))
        return {value};
    const SymInfo mask({}, call.opset < 10 ? builder.Type(value) : DataType::Boolean);
    return {value, compose::BroadcastTo(builder, compose::Scalar(builder, mask, 1), builder.Shape(value))};
}

Results LowerCast(const Call& call) { return {compose::Convert(call.builder, call.Input(0), call.Type("to"))}; }

Results LowerCastLike(const Call& call)
{
    return {compose::Convert(call.builder, call.Input(0), call.builder.Type(call.Input(1)))};
}

Results LowerBitCast(const Call& call)
{
    const DataType from = call.builder.Type(call.Input(0));
    const DataType to = call.Type("to");
    if (GetDataTypeSize(from) != GetDataTypeSize(to))
        Throw<LayerValidationException>("{} and {} differ in width", from, to);
    return {compose::Bitcast(call.builder, call.Input(0), SymInfo({}, to))};
}

std::string FindLackedType(const char* preposition, ElementType type)
{
    return type == ElementType::Undefined || FindDataType(type) ? "" : Format("{} {}", preposition, GetTypeName(type));
}

std::string CheckCastSupport(const NodeAttributes& attrs)
{
    return attrs.opset < 6 ? "before opset 6" : FindLackedType("to", static_cast<ElementType>(attrs.Int("to")));
}

std::string CheckCastLikeSupport(const NodeAttributes& attrs) { return FindLackedType("to", attrs.ConstantType(1)); }

std::string CheckBitCastSupport(const NodeAttributes& attrs)
{
    const std::string source = FindLackedType("from", attrs.ConstantType(0));
    return source.empty() ? CheckCastSupport(attrs) : source;
}

} // namespace

Span<OperatorEntry> ShapeOperators()
{
    static const std::vector<OperatorEntry> entries = {
        {"Shape", LowerShape},
        {"Size", LowerSize},
        {"Reshape", LowerReshape},
        {"Flatten", LowerFlatten},
        {"Squeeze", LowerSqueeze},
        {"Unsqueeze", LowerUnsqueeze},
        {"ConstantOfShape", LowerConstantOfShape},
        {"EyeLike", LowerEyeLike},
        {"Range", LowerRange},
        {.name = "Dropout", .lower = LowerDropout, .limitations = "training mode, unless the ratio is 0"},
        {.name = "Cast",
         .lower = LowerCast,
         .limitations = "opsets before 6",
         .findUnsupportedReason = CheckCastSupport},
        {.name = "CastLike", .lower = LowerCastLike, .findUnsupportedReason = CheckCastLikeSupport},
        {.name = "BitCast", .lower = LowerBitCast, .findUnsupportedReason = CheckBitCastSupport},
    };
    return entries;
}

} // namespace ulna::onnx
