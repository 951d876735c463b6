#include "graph/compose/Spectral.hpp"

#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Rearrange.hpp"
#include "graph/layers/Rules.hpp"

namespace ulna::compose
{
namespace
{

/// As float32 [elements, 2].
ValueId Pairs(GraphBuilder& builder, ValueId value)
{
    rules::Require(builder.Type(value) == DataType::Complex64, "expects complex64, not {}", builder.Type(value));
    return builder.Add(BitcastDescriptor{DataType::Float32}, {Flatten(builder, value)});
}

ValueId ComplexPart(GraphBuilder& builder, ValueId value, unsigned part)
{
    return Reshape(builder, Narrow(builder, Pairs(builder, value), 1, part, 1), builder.Shape(value));
}

} // namespace

ValueId RealFourier(GraphBuilder& builder, ValueId value, const SymShape& lengths)
{
    value = CropOrPad(builder, value, lengths);
    for (unsigned k = 0; k < lengths.GetNumDimensions(); ++k)
    {
        const unsigned axis = builder.Rank(value) - 1 - k;
        // One element is its own transform.
        if (k == 0 || builder.Shape(value)[axis] != 1)
            value = builder.Add(FourierDescriptor{axis, k == 0}, {value});
    }
    return value;
}

ValueId RealPart(GraphBuilder& builder, ValueId value) { return ComplexPart(builder, value, 0); }

ValueId ImaginaryPart(GraphBuilder& builder, ValueId value) { return ComplexPart(builder, value, 1); }

ValueId Magnitude(GraphBuilder& builder, ValueId value)
{
    // In float64, the square of no float32 overflows or vanishes.
    const ValueId pairs = Convert(builder, Pairs(builder, value), DataType::Float64);
    const ValueId sums = Reduce(builder, ReduceFunction::Sum, Binary(builder, BinaryFunction::Mul, pairs, pairs), {1});
    const ValueId roots = Convert(builder, Unary(builder, UnaryFunction::Sqrt, sums), DataType::Float32);
    return Reshape(builder, roots, builder.Shape(value));
}

} // namespace ulna::compose
