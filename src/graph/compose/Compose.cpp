#include "graph/compose/Compose.hpp"

#include "graph/layers/Rules.hpp"
#include "tensor/Strides.hpp"

#include <algorithm>
#include <limits>

namespace ulna::compose
{

using rules::Require;

unsigned NormalizeAxis(std::int64_t axis, unsigned rank)
{
    const std::int64_t count = rank;
    Require(axis >= -count && axis < count, "a tensor of rank {} has no axis {}", rank, axis);
    return static_cast<unsigned>(axis < 0 ? axis + count : axis);
}

SymShape MakeShape(Span<Dim> sizes)
{
    SymShape shape;
    for (const Dim& size : sizes)
        shape.Append(size);
    return shape;
}

SymShape ResolveShape(Span<Dim> sizes, const Dim& elements)
{
    SmallVector<Dim, MaxNumOfTensorDimensions> resolved(sizes.begin(), sizes.end());
    if (Dim* const open = std::ranges::find(resolved, Dim(-1)); open != resolved.end())
    {
        *open = 1;
        const Dim known = MakeShape(resolved).GetNumElements();
        if (known == 0 ? elements != 0 : elements % known != 0)
            Throw<LayerValidationException>("cannot reshape {} elements to [{}]", elements, Join(sizes, ","));
        *open = known == 0 ? 0 : elements / known;
    }
    return MakeShape(resolved);
}

ValueId Reshape(GraphBuilder& builder, ValueId value, const SymShape& shape)
{
    return Same(builder.Shape(value), shape) ? value : builder.Add(SymReshape{shape}, {value});
}

ValueId Transpose(GraphBuilder& builder, ValueId value, Span<unsigned> from)
{
    const SymInfo info = builder.Info(value);
    Require(from.size() == info.GetNumDimensions(), "{} cannot be transposed by {} axes", info, from.size());
    TransposeDescriptor transpose;
    std::ranges::copy(from, transpose.from.begin());
    const SymShape result = SymOperation(transpose).InferOutputs({info}).front().GetShape();

    // Moving only axes of size 1 moves no data.
    SmallVector<unsigned, MaxNumOfTensorDimensions> moved;
    std::ranges::copy_if(from, std::back_inserter(moved), [&](unsigned axis) { return info.GetShape()[axis] != 1; });
    if (std::ranges::is_sorted(moved))
        return Reshape(builder, value, result);
    return builder.Add(transpose, {value});
}

ValueId Slice(GraphBuilder& builder, ValueId value, const SymSlice& slice)
{
    bool whole = Same(slice.shape, builder.Shape(value));
    for (unsigned axis = 0; whole && axis < slice.shape.GetNumDimensions(); ++axis)
        whole = Same(slice.begin[axis], 0) && (slice.step[axis] == 1 || slice.shape[axis] <= 1);
    return whole ? value : builder.Add(slice, {value});
}

ValueId Flatten(GraphBuilder& builder, ValueId value)
{
    return Reshape(builder, value, ResolveShape({-1}, builder.Shape(value).GetNumElements()));
}

ValueId Narrow(GraphBuilder& builder, ValueId value, unsigned axis, const Dim& begin, const Dim& size)
{
    SymSlice slice = {builder.Shape(value)};
    const Dim extent = slice.shape[axis];
    Require(begin >= 0 && size >= 0 && size <= extent - begin, "axis {} of {} has no {} elements from index {}", axis,
            slice.shape, size, begin);
    slice.begin[axis] = begin;
    slice.shape[axis] = size;
    return Slice(builder, value, slice);
}

ValueId InsertAxis(GraphBuilder& builder, ValueId value, unsigned axis)
{
    const SymShape shape = builder.Shape(value);
    SmallVector<Dim, MaxNumOfTensorDimensions> sizes(shape.begin(), shape.end());
    Require(axis <= sizes.size(), "{} has no place for a new axis {}", shape, axis);
    sizes.insert(sizes.begin() + axis, 1);
    return Reshape(builder, value, MakeShape(sizes));
}

ValueId RemoveAxes(GraphBuilder& builder, ValueId value, const PerAxis<bool>& axes)
{
    const SymShape shape = builder.Shape(value);
    SymShape kept;
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
    {
        Require(!axes[axis] || shape[axis] == 1, "cannot remove axis {} of {}, whose size is not 1", axis, shape);
        if (!axes[axis])
            kept.Append(shape[axis]);
    }
    return Reshape(builder, value, kept);
}

SymShape RaiseRank(const SymShape& shape, unsigned rank)
{
    SymShape raised;
    for (unsigned axis = shape.GetNumDimensions(); axis < rank; ++axis)
        raised.Append(1);
    for (const Dim& size : shape)
        raised.Append(size);
    return raised;
}

ValueId RaiseRank(GraphBuilder& builder, ValueId value, unsigned rank)
{
    return builder.Rank(value) >= rank ? value : Reshape(builder, value, RaiseRank(builder.Shape(value), rank));
}

bool AddsNothing(const SymPad& pad)
{
    const auto isZero = [](const Dim& amount) { return Same(amount, 0); };
    return std::ranges::all_of(pad.before, isZero) && std::ranges::all_of(pad.after, isZero);
}

ValueId Binary(GraphBuilder& builder, BinaryFunction function, ValueId a, ValueId b, Span<SymInfo> like)
{
    const unsigned rank = std::max(builder.Rank(a), builder.Rank(b));
    return builder.Add(BinaryDescriptor{function}, {RaiseRank(builder, a, rank), RaiseRank(builder, b, rank)}, like);
}

ValueId Zero(GraphBuilder& builder, const SymInfo& like)
{
    if (like.IsQuantized())
        rules::RequireStorableOffset(like);
    // Every supported CPU is little-endian, so the first bytes hold the offset at any width.
    const std::int64_t stored = like.IsQuantized() ? like.GetQuantizationOffset() : 0;
    return builder.AddConstant(like.WithShape({}), &stored);
}

ValueId Scalar(GraphBuilder& builder, const SymInfo& like, double value)
{
    return Convert(builder, builder.AddConstant(TensorInfo({}, DataType::Float64), &value), like);
}

ValueId Convert(GraphBuilder& builder, ValueId value, const SymInfo& like)
{
    if (builder.Info(value).IsTypeSpaceMatch(like))
        return value;
    return builder.Add(ConvertDescriptor{like.GetDataType()}, {value}, {like});
}

ValueId Convert(GraphBuilder& builder, ValueId value, DataType type)
{
    return Convert(builder, value, SymInfo({}, type));
}

ValueId Bitcast(GraphBuilder& builder, ValueId value, const SymInfo& like)
{
    if (builder.Info(value).IsTypeSpaceMatch(like))
        return value;
    return builder.Add(BitcastDescriptor{like.GetDataType()}, {value}, {like});
}

ValueId UnpackInt4(GraphBuilder& builder, ValueId value)
{
    SymInfo like = builder.Info(value);
    if (like.GetDataType() == DataType::QSymmS4)
        like.SetDataType(DataType::QAsymmS8);
    return Convert(builder, value, like);
}

DataType StoredType(DataType type)
{
    switch (type)
    {
        case DataType::QAsymmU8: return DataType::Unsigned8;
        case DataType::QAsymmS8:
        case DataType::QSymmS8: return DataType::Signed8;
        case DataType::QSymmS16: return DataType::Signed16;
        default: return type;
    }
}

ValueId Stored(GraphBuilder& builder, ValueId value)
{
    value = UnpackInt4(builder, value);
    return Bitcast(builder, value, SymInfo({}, StoredType(builder.Type(value))));
}

void PadSame(SymWindow& window, unsigned axis, const Dim& size, unsigned kernel)
{
    const unsigned stride = std::max(window.stride[axis], 1U);
    const std::uint64_t extent = std::uint64_t{std::max(kernel, 1U) - 1} * window.dilation[axis] + 1;
    Require(extent / 2 <= std::numeric_limits<unsigned>::max(), "a window of {} elements is too large", extent);
    // The last window starts less than one stride before the end, so a window of one element never sticks out.
    const Dim total = size == 0 || extent == 1 ? 0 : MaxOf(FloorDivide(size - 1, stride) * stride + extent - size, 0);
    Require(total.Hint() <= std::numeric_limits<unsigned>::max(), "a window of {} elements is too large", extent);
    window.padBefore[axis] = FloorDivide(total, 2);
    window.padAfter[axis] = total - window.padBefore[axis];
}

} // namespace ulna::compose
