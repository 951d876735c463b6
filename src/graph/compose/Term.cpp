#include "graph/compose/Term.hpp"

#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Rearrange.hpp"
#include "graph/layers/Rules.hpp"

#include <numeric>

namespace ulna::compose
{

SymShape Term::Shape() const { return m_Builder->Shape(m_Value); }
unsigned Term::Rank() const { return m_Builder->Rank(m_Value); }
DataType Term::Type() const { return m_Builder->Type(m_Value); }
unsigned Term::Axis(std::int64_t axis) const { return NormalizeAxis(axis, Rank()); }
Dim Term::Size(std::int64_t axis) const { return Shape()[Axis(axis)]; }

Term Term::Number(double value) const { return {*m_Builder, Scalar(*m_Builder, SymInfo({}, Type()), value)}; }
Term Term::FromSize(const Dim& size) const
{
    return Term(*m_Builder, m_Builder->AddSizes({{}, DataType::Signed64}, {size})).As(Type());
}
Term Term::Count(const Dim& size) const { return {*m_Builder, Iota(*m_Builder, {size}, Type())}; }

Term Term::As(DataType type) const { return {*m_Builder, Convert(*m_Builder, m_Value, type)}; }

Term Term::Widened() const
{
    return Type() == DataType::Float16 || Type() == DataType::BFloat16 ? As(DataType::Float32) : *this;
}

Term Term::Apply(UnaryFunction function, float alpha, float beta) const
{
    return {*m_Builder, m_Builder->Add(UnaryDescriptor{function, alpha, beta}, {m_Value})};
}

Term Term::Apply(BinaryFunction function, const Operand& other) const
{
    return {*m_Builder, Binary(*m_Builder, function, m_Value, other.Beside(*this).Id())};
}

Term Term::Is(CompareFunction function, const Operand& other) const
{
    return {*m_Builder, Compare(*m_Builder, function, m_Value, other.Beside(*this).Id())};
}

Term Term::Select(const Term& ifTrue, const Operand& ifFalse) const
{
    return {*m_Builder, compose::Select(*m_Builder, m_Value, ifTrue.Id(), ifFalse.Beside(ifTrue).Id())};
}

Term Term::Reduce(ReduceFunction function, Span<std::int64_t> axes) const
{
    return axes.empty() ? *this : Term(*m_Builder, compose::Reduce(*m_Builder, function, m_Value, axes));
}

Term Term::Softmax(std::int64_t axis) const
{
    // The primitive has no float64.
    if (Type() == DataType::Float64)
    {
        const Term powers = (*this - Reduce(ReduceFunction::Max, {axis})).Apply(UnaryFunction::Exp);
        return powers / powers.Reduce(ReduceFunction::Sum, {axis});
    }
    const ValueId rows = m_Builder->Add(SoftmaxDescriptor{}, {Widened().MoveAxis(axis, -1).Id()});
    return Term(*m_Builder, rows).MoveAxis(-1, axis).As(Type());
}

Term Term::Reshape(const SymShape& shape) const { return {*m_Builder, compose::Reshape(*m_Builder, m_Value, shape)}; }

Term Term::Regroup(unsigned first, unsigned last) const
{
    const SymShape shape = Shape();
    return Reshape(MakeShape({Extent(shape, 0, first), Extent(shape, first, last), Extent(shape, last, Rank())}));
}

Term Term::MergeAxesFrom(unsigned first) const
{
    const SymShape shape = Shape();
    rules::Require(first <= Rank(), "{} has no axis {}", shape, first);
    SymShape merged(first, shape.begin());
    merged.Append(Extent(shape, first, Rank()));
    return Reshape(merged);
}

Term Term::Flatten() const { return {*m_Builder, compose::Flatten(*m_Builder, m_Value)}; }
Term Term::InsertAxis(unsigned axis) const { return {*m_Builder, compose::InsertAxis(*m_Builder, m_Value, axis)}; }
Term Term::Transpose(Span<unsigned> from) const { return {*m_Builder, compose::Transpose(*m_Builder, m_Value, from)}; }

Term Term::MoveAxis(std::int64_t from, std::int64_t to) const
{
    std::vector<unsigned> order(Rank());
    std::iota(order.begin(), order.end(), 0U);
    order.erase(order.begin() + Axis(from));
    order.insert(order.begin() + Axis(to), Axis(from));
    return Transpose(order);
}

Term Term::Narrow(std::int64_t axis, const Dim& begin, const Dim& size) const
{
    return {*m_Builder, compose::Narrow(*m_Builder, m_Value, Axis(axis), begin, size)};
}

Term Term::BroadcastTo(const SymShape& shape) const
{
    return {*m_Builder, compose::BroadcastTo(*m_Builder, m_Value, shape)};
}

Term operator+(const Term& a, const Operand& b) { return b.IsNumber(0) ? a : a.Apply(BinaryFunction::Add, b); }
Term operator-(const Term& a, const Operand& b) { return b.IsNumber(0) ? a : a.Apply(BinaryFunction::Sub, b); }
Term operator*(const Term& a, const Operand& b) { return b.IsNumber(1) ? a : a.Apply(BinaryFunction::Mul, b); }
Term operator/(const Term& a, const Operand& b) { return b.IsNumber(1) ? a : a.Apply(BinaryFunction::Div, b); }

Term Concatenate(Span<Term> parts, std::int64_t axis)
{
    std::vector<ValueId> values;
    for (const Term& part : parts)
        values.push_back(part.Id());
    GraphBuilder& builder = parts[0].Builder();
    return parts.size() == 1 ? parts[0] : Term(builder, builder.Add(ConcatDescriptor{parts[0].Axis(axis)}, values));
}

Dim Extent(const SymShape& shape, unsigned begin, unsigned end)
{
    return SymShape(end - begin, shape.begin() + begin).GetNumElements();
}

} // namespace ulna::compose
