// The operators that rearrange elements, and compute none.
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Rearrange.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/tflite/ops/Operators.hpp"

#include <algorithm>

namespace ulna::tflite
{
namespace
{

using compose::NormalizeAxis;
using rules::Require;

Results Reshape(const Call& call)
{
    GraphBuilder& builder = call.builder;
    std::vector<Dim> sizes;
    if (call.Has(1) && builder.Rank(call.Input(1)) == 1)
        sizes = call.Sizes(1);
    else if (call.options.Has(0))
    {
        const std::vector<std::int32_t> stored = call.options.Vector<std::int32_t>(0);
        // Old converters wrote a scalar's shape as [0].
        if (stored != std::vector{0})
            sizes.assign(stored.begin(), stored.end());
    }
    else
        sizes.assign(call.declared[0].GetShape().begin(), call.declared[0].GetShape().end());
    const SymShape shape = compose::ResolveShape(sizes, builder.Shape(call.Input(0)).GetNumElements());
    return {compose::Reshape(builder, call.Input(0), shape)};
}

Results Squeeze(const Call& call)
{
    const SymShape shape = call.builder.Shape(call.Input(0));
    const std::vector<std::int32_t> listed = call.options.Vector<std::int32_t>(0);
    PerAxis<bool> axes = {};
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        axes[axis] = listed.empty() && shape[axis] == 1;
    for (const std::int32_t axis : listed)
        axes[NormalizeAxis(axis, shape.GetNumDimensions())] = true;
    return {compose::RemoveAxes(call.builder, call.Input(0), axes)};
}

Results ExpandDims(const Call& call)
{
    const unsigned axis = NormalizeAxis(call.Integer(1), call.builder.Rank(call.Input(0)) + 1);
    return {compose::InsertAxis(call.builder, call.Input(0), axis)};
}

Results Shape(const Call& call)
{
    const SymShape shape = call.builder.Shape(call.Input(0));
    const std::vector<Dim> sizes(shape.begin(), shape.end());
    const bool isWide = call.declared[0].GetDataType() == DataType::Signed64;
    const SymInfo info({shape.GetNumDimensions()}, isWide ? DataType::Signed64 : DataType::Signed32);
    return {call.builder.AddSizes(info, sizes)};
}

Results Rank(const Call& call)
{
    return {compose::Integers(call.builder, {call.builder.Rank(call.Input(0))}, {}, DataType::Signed32)};
}

Results Transpose(const Call& call)
{
    std::vector<unsigned> from;
    for (const std::int64_t axis : call.Integers(1))
        from.push_back(NormalizeAxis(axis, call.builder.Rank(call.Input(0))));
    return {compose::Transpose(call.builder, call.Input(0), from)};
}

Results Concatenation(const Call& call)
{
    const unsigned axis = NormalizeAxis(call.options.Int(0), call.builder.Rank(call.Input(0)));
    std::vector<ValueId> parts = call.AllInputs();
    for (ValueId& part : parts)
        part = call.AsResult(part);
    return {call.Activate(call.builder.Add(ConcatDescriptor{axis}, parts), 1)};
}

Results Pack(const Call& call)
{
    const unsigned axis = NormalizeAxis(call.options.Int(1), call.builder.Rank(call.Input(0)) + 1);
    std::vector<ValueId> parts = call.AllInputs();
    for (ValueId& part : parts)
        part = call.AsResult(part);
    return {compose::Stack(call.builder, parts, axis)};
}

Results SplitInto(const Call& call, ValueId whole, unsigned axis, const std::vector<Dim>& sizes)
{
    Results parts;
    Dim begin = 0;
    for (const Dim& size : sizes)
    {
        parts.push_back(compose::Narrow(call.builder, whole, axis, begin, size));
        begin += size;
    }
    Require(begin == call.builder.Shape(whole)[axis], "axis {} of {} does not split into [{}]", axis,
            call.builder.Shape(whole), Join(sizes, ","));
    return parts;
}

Results Split(const Call& call)
{
    const SymShape shape = call.builder.Shape(call.Input(1));
    const unsigned axis = NormalizeAxis(call.Integer(0), shape.GetNumDimensions());
    const std::size_t count = call.declared.size();
    return SplitInto(call, call.Input(1), axis, std::vector(count, shape[axis] / count));
}

Results SplitV(const Call& call)
{
    const SymShape shape = call.builder.Shape(call.Input(0));
    const unsigned axis = NormalizeAxis(call.Integer(2), shape.GetNumDimensions());
    std::vector<Dim> sizes = call.Sizes(1);
    if (const auto open = std::ranges::find(sizes, Dim(-1)); open != sizes.end())
    {
        Dim rest = shape[axis];
        for (const Dim& size : sizes)
            rest -= ClampTo(size, 0, shape[axis]);
        *open = rest;
    }
    return SplitInto(call, call.Input(0), axis, sizes);
}

Results Unpack(const Call& call)
{
    PerAxis<bool> removed = {};
    const unsigned axis = NormalizeAxis(call.options.Int(1), call.builder.Rank(call.Input(0)));
    removed[axis] = true;
    Results parts = SplitInto(call, call.Input(0), axis, std::vector<Dim>(call.declared.size(), 1));
    for (ValueId& part : parts)
        part = compose::RemoveAxes(call.builder, part, removed);
    return parts;
}

Results Slice(const Call& call)
{
    const SymShape shape = call.builder.Shape(call.Input(0));
    const SymShape begin = call.ReadShape(1);
    const std::vector<Dim> sizes = call.Sizes(2);
    const unsigned rank = shape.GetNumDimensions();
    Require(begin.GetNumDimensions() == rank && sizes.size() == rank, "a slice of {} needs {} starts and sizes", shape,
            rank);
    SymSlice slice;
    for (unsigned axis = 0; axis < rank; ++axis)
    {
        slice.begin[axis] = begin[axis];
        slice.shape.Append(sizes[axis] == -1 ? shape[axis] - begin[axis] : sizes[axis]);
    }
    return {compose::Slice(call.builder, call.Input(0), slice)};
}

Results StridedSlice(const Call& call)
{
    // clang-format off
    enum { BeginMask, EndMask, EllipsisMask, NewAxisMask, ShrinkMask, EndIsOffset };
    // clang-format on
    const auto mask = [&](int field) { return call.options.Scalar<std::uint32_t>(field); };
    const compose::Subscript subscript = {
        .begins = call.Sizes(1),
        .ends = call.Sizes(2),
        .steps = call.Integers(3),
        .fromStart = mask(BeginMask),
        .toEnd = mask(EndMask),
        .ellipsis = mask(EllipsisMask),
        .newAxis = mask(NewAxisMask),
        .single = mask(ShrinkMask),
        .endsAreOffsets = call.options.Flag(EndIsOffset),
    };
    return {compose::StridedSlice(call.builder, call.Input(0), subscript)};
}

} // namespace

Span<OperatorEntry> ShapeOperators()
{
    static const std::vector<OperatorEntry> entries = {
        {.name = "RESHAPE", .lower = Reshape, .optionsType = 17, .takes = Takes::AnyType},
        {.name = "SQUEEZE", .lower = Squeeze, .optionsType = 30, .takes = Takes::AnyType},
        {.name = "EXPAND_DIMS", .lower = ExpandDims, .takes = Takes::AnyType},
        {.name = "SHAPE", .lower = Shape, .takes = Takes::AnyType},
        {.name = "RANK", .lower = Rank, .takes = Takes::AnyType},
        {.name = "TRANSPOSE", .lower = Transpose, .takes = Takes::AnyType},
        {.name = "CONCATENATION", .lower = Concatenation, .optionsType = 10, .takes = Takes::AnyType},
        {.name = "PACK", .lower = Pack, .optionsType = 59, .takes = Takes::AnyType},
        {.name = "UNPACK", .lower = Unpack, .optionsType = 64, .takes = Takes::AnyType},
        {.name = "SPLIT", .lower = Split, .takes = Takes::AnyType, .main = MainInput{1}},
        {.name = "SPLIT_V", .lower = SplitV, .takes = Takes::AnyType},
        {.name = "SLICE", .lower = Slice, .takes = Takes::AnyType},
        {.name = "STRIDED_SLICE", .lower = StridedSlice, .optionsType = 32, .takes = Takes::AnyType},
    };
    return entries;
}

} // namespace ulna::tflite
