// Basic helpers for building graphs: shapes, reshapes, broadcasting and conversions, each expressed in primitives.
#pragma once

#include "internal/Interface.hpp"

namespace ulna
{
using internal::GraphBuilder;
}

namespace ulna::compose
{

/// Counts a negative axis from the end. Throws LayerValidationException if there is no such axis.
unsigned NormalizeAxis(std::int64_t axis, unsigned rank);

SymShape MakeShape(Span<Dim> sizes);
template <std::integral Integer>
SymShape MakeShape(const std::vector<Integer>& sizes)
{
    return MakeShape(std::vector<Dim>(sizes.begin(), sizes.end()));
}
/// Like MakeShape(), but one size may be -1, and is then chosen so that the shape has `elements` elements.
SymShape ResolveShape(Span<Dim> sizes, const Dim& elements);

/// These three add no layer if they are known to change nothing.
ValueId Reshape(GraphBuilder& builder, ValueId value, const SymShape& shape);
ValueId Transpose(GraphBuilder& builder, ValueId value, Span<unsigned> from);
ValueId Slice(GraphBuilder& builder, ValueId value, const SymSlice& slice);

ValueId Flatten(GraphBuilder& builder, ValueId value);
/// Slices `size` elements along one axis, starting at `begin`.
ValueId Narrow(GraphBuilder& builder, ValueId value, unsigned axis, const Dim& begin, const Dim& size);
ValueId InsertAxis(GraphBuilder& builder, ValueId value, unsigned axis);
/// Removes the marked axes, which have size 1.
ValueId RemoveAxes(GraphBuilder& builder, ValueId value, const PerAxis<bool>& axes);
/// Puts axes of size 1 in front.
SymShape RaiseRank(const SymShape& shape, unsigned rank);
ValueId RaiseRank(GraphBuilder& builder, ValueId value, unsigned rank);

/// Whether the padding is known to be none at all.
bool AddsNothing(const SymPad& pad);

/// With NumPy's broadcasting.
ValueId Binary(GraphBuilder& builder, BinaryFunction function, ValueId a, ValueId b, Span<SymInfo> like = {});

/// A scalar of `like`'s type that stands for 0.
ValueId Zero(GraphBuilder& builder, const SymInfo& like);

/// A scalar of `like`'s type and quantization that holds `value`, rounded as Convert rounds.
ValueId Scalar(GraphBuilder& builder, const SymInfo& like, double value);

/// The same numbers in `like`'s type and quantization. Neither this nor Bitcast adds a layer if those match already.
ValueId Convert(GraphBuilder& builder, ValueId value, const SymInfo& like);
ValueId Convert(GraphBuilder& builder, ValueId value, DataType type);
/// The same bytes in `like`'s type and quantization.
ValueId Bitcast(GraphBuilder& builder, ValueId value, const SymInfo& like);
/// Widens int4 to int8, keeping the stored numbers and the scales. Any other tensor is returned unchanged.
ValueId UnpackInt4(GraphBuilder& builder, ValueId value);
/// The plain integer in which a quantized type of whole bytes is stored. Any other type stays as it is.
DataType StoredType(DataType type);
/// A quantized tensor's stored numbers, as plain integers. Any other tensor stays as it is.
ValueId Stored(GraphBuilder& builder, ValueId value);

/// Sets SAME padding on one spatial axis, so that the output has ceil(size / stride) elements. If the total padding is
/// odd, the extra element goes at the end.
void PadSame(SymWindow& window, unsigned axis, const Dim& size, unsigned kernel);

} // namespace ulna::compose
