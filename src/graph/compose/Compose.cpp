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

TensorShape MakeShape(Span<std::int64_t> sizes)
{
    TensorShape shape;
    for (const std::int64_t size : sizes)
        shape.Append(size);
    return shape;
}

TensorShape ResolveShape(Span<std::int64_t> sizes, std::uint64_t elements)
{
    std::vector<std::int64_t> resolved(sizes.begin(), sizes.end());
    if (const auto open = std::ranges::find(resolved, -1); open != resolved.end())
    {
        *open = 1;
        const std::uint64_t known = MakeShape(resolved).GetNumElements();
        if (known == 0 ? elements != 0 : elements % known != 0)
            Throw<LayerValidationException>("cannot reshape {} elements to [{}]", elements, Join(sizes, ","));
        *open = known == 0 ? 0 : static_cast<std::int64_t>(elements / known);
    }
    return MakeShape(resolved);
}

ValueId Reshape(GraphBuilder& builder, ValueId value, const TensorShape& shape)
{
    return builder.Shape(value) == shape ? value : builder.Add(ReshapeDescriptor{shape}, {value});
}

ValueId Transpose(GraphBuilder& builder, ValueId value, Span<unsigned> from)
{
    const TensorInfo info = builder.Info(value);
    Require(from.size() == info.GetNumDimensions(), "{} cannot be transposed by {} axes", info, from.size());
    TransposeDescriptor transpose;
    std::ranges::copy(from, transpose.from.begin());
    const TensorShape result = Operation(transpose).InferOutputs({info}).front().GetShape();

    // Moving only axes of size 1 moves no data.
    std::vector<unsigned> moved(from.begin(), from.end());
    std::erase_if(moved, [&](unsigned axis) { return info.GetShape()[axis] == 1; });
    if (std::ranges::is_sorted(moved))
        return Reshape(builder, value, result);
    return builder.Add(transpose, {value});
}

ValueId Slice(GraphBuilder& builder, ValueId value, const SliceDescriptor& slice)
{
    bool whole = slice.shape == builder.Shape(value);
    for (unsigned axis = 0; whole && axis < slice.shape.GetNumDimensions(); ++axis)
        whole = slice.begin[axis] == 0 && (slice.step[axis] == 1 || slice.shape[axis] <= 1);
    return whole ? value : builder.Add(slice, {value});
}

ValueId Flatten(GraphBuilder& builder, ValueId value)
{
    return Reshape(builder, value, ResolveShape({-1}, builder.Shape(value).GetNumElements()));
}

ValueId Narrow(GraphBuilder& builder, ValueId value, unsigned axis, std::int64_t begin, std::int64_t size)
{
    SliceDescriptor slice = {builder.Shape(value)};
    const std::int64_t extent = slice.shape[axis];
    Require(begin >= 0 && size >= 0 && size <= extent - begin, "axis {} of {} has no {} elements from index {}", axis,
            slice.shape, size, begin);
    slice.begin[axis] = static_cast<unsigned>(begin);
    slice.shape[axis] = static_cast<unsigned>(size);
    return Slice(builder, value, slice);
}

ValueId InsertAxis(GraphBuilder& builder, ValueId value, unsigned axis)
{
    const TensorShape shape = builder.Shape(value);
    std::vector<std::int64_t> sizes(shape.begin(), shape.end());
    Require(axis <= sizes.size(), "{} has no place for a new axis {}", shape, axis);
    sizes.insert(sizes.begin() + axis, 1);
    return Reshape(builder, value, MakeShape(sizes));
}

ValueId RemoveAxes(GraphBuilder& builder, ValueId value, const PerAxis<bool>& axes)
{
    const TensorShape shape = builder.Shape(value);
    TensorShape kept;
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
    {
        Require(!axes[axis] || shape[axis] == 1, "cannot remove axis {} of {}, whose size is not 1", axis, shape);
        if (!axes[axis])
            kept.Append(shape[axis]);
    }
    return Reshape(builder, value, kept);
}

ValueId RaiseRank(GraphBuilder& builder, ValueId value, unsigned rank)
{
    const TensorShape shape = builder.Shape(value);
    TensorShape raised;
    for (unsigned axis = shape.GetNumDimensions(); axis < rank; ++axis)
        raised.Append(1);
    for (const unsigned size : shape)
        raised.Append(size);
    return Reshape(builder, value, raised);
}

ValueId Binary(GraphBuilder& builder, BinaryFunction function, ValueId a, ValueId b, Span<TensorInfo> like)
{
    const unsigned rank = std::max(builder.Rank(a), builder.Rank(b));
    return builder.Add(BinaryDescriptor{function}, {RaiseRank(builder, a, rank), RaiseRank(builder, b, rank)}, like);
}

ValueId Zero(GraphBuilder& builder, const TensorInfo& like)
{
    // Every supported CPU is little-endian, so the first bytes hold the offset at any width.
    const std::int64_t stored = like.IsQuantized() ? like.GetQuantizationOffset() : 0;
    return builder.AddConstant(rules::WithShape(like, {}), &stored);
}

ValueId Scalar(GraphBuilder& builder, const TensorInfo& like, double value)
{
    return Convert(builder, builder.AddConstant(TensorInfo({}, DataType::Float64), &value), like);
}

ValueId Convert(GraphBuilder& builder, ValueId value, const TensorInfo& like)
{
    if (builder.Info(value).IsTypeSpaceMatch(like))
        return value;
    return builder.Add(ConvertDescriptor{like.GetDataType()}, {value}, {like});
}

ValueId Convert(GraphBuilder& builder, ValueId value, DataType type)
{
    return Convert(builder, value, TensorInfo({}, type));
}

ValueId Bitcast(GraphBuilder& builder, ValueId value, const TensorInfo& like)
{
    if (builder.Info(value).IsTypeSpaceMatch(like))
        return value;
    return builder.Add(BitcastDescriptor{like.GetDataType()}, {value}, {like});
}

ValueId UnpackInt4(GraphBuilder& builder, ValueId value)
{
    TensorInfo like = builder.Info(value);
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
    return Bitcast(builder, value, TensorInfo({}, StoredType(builder.Type(value))));
}

void PadSame(Window& window, unsigned axis, unsigned size, unsigned kernel)
{
    const std::uint64_t stride = std::max(window.stride[axis], 1U);
    const std::uint64_t extent = std::uint64_t{std::max(kernel, 1U) - 1} * window.dilation[axis] + 1;
    const std::uint64_t needed = (DivideUp<std::uint64_t>(std::max(size, 1U), stride) - 1) * stride + extent;
    const std::uint64_t total = size > 0 && needed > size ? needed - size : 0;
    Require(total <= std::numeric_limits<unsigned>::max(), "a window of {} elements is too large", extent);
    window.padBefore[axis] = static_cast<unsigned>(total / 2);
    window.padAfter[axis] = static_cast<unsigned>(total - total / 2);
}

} // namespace ulna::compose
