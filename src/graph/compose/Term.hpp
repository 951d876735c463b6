#pragma once

#include "graph/compose/Compose.hpp"

namespace ulna::compose
{

class Operand;

/// A value together with its builder, so that layers can be written as a formula: `x / (x.Apply(Abs) + 1)`. Each
/// operation adds its layer immediately, with NumPy's broadcasting. It does not support quantized types.
class Term
{
public:
    Term(GraphBuilder& builder, ValueId value) : m_Builder(&builder), m_Value(value) {}

    GraphBuilder& Builder() const { return *m_Builder; }
    ValueId Id() const { return m_Value; }
    SymShape Shape() const;
    unsigned Rank() const;
    DataType Type() const;
    /// Counts a negative axis from the end, and throws LayerValidationException if there is no such axis.
    unsigned Axis(std::int64_t axis) const;
    Dim Size(std::int64_t axis) const;

    /// A scalar of this one's type.
    Term Number(double value) const;
    Term FromSize(const Dim& size) const;
    /// The vector 0, 1, 2... in this one's type.
    Term Count(const Dim& size) const;

    Term As(DataType type) const;
    /// Converts a 16-bit float to float32, so that a formula of several operations is rounded only once. Other types
    /// are unchanged.
    Term Widened() const;

    Term Apply(UnaryFunction function, float alpha = 0, float beta = 0) const;
    Term Apply(BinaryFunction function, const Operand& other) const;
    Term Is(CompareFunction function, const Operand& other) const;
    /// This term is the boolean condition. `ifFalse` may be a plain number.
    Term Select(const Term& ifTrue, const Operand& ifFalse) const;
    /// The axes stay, with size 1.
    Term Reduce(ReduceFunction function, Span<std::int64_t> axes) const;
    Term Softmax(std::int64_t axis) const;

    Term Reshape(const SymShape& shape) const;
    /// Reshapes to three axes, by merging the axes before `first`, those in [first, last), and the rest.
    Term Regroup(unsigned first, unsigned last) const;
    /// Merges the axes from `first` on into one. If `first` equals the rank, it appends an axis of size 1.
    Term MergeAxesFrom(unsigned first) const;
    Term Flatten() const;
    Term InsertAxis(unsigned axis) const;
    Term Transpose(Span<unsigned> from) const;
    /// The other axes keep their order.
    Term MoveAxis(std::int64_t from, std::int64_t to) const;
    Term Narrow(std::int64_t axis, const Dim& begin, const Dim& size) const;
    Term BroadcastTo(const SymShape& shape) const;

private:
    GraphBuilder* m_Builder;
    ValueId m_Value;
};

/// The other operand of a Term's operation: a term, or a number that takes on that term's type.
class Operand
{
public:
    Operand(const Term& term) : m_Term(&term) {}
    Operand(double number) : m_Number(number) {}
    Operand(int number) : m_Number(number) {}
    /// Deleted, because a ValueId would silently convert to a number.
    Operand(ValueId) = delete;

    Term Beside(const Term& other) const { return m_Term ? *m_Term : other.Number(m_Number); }
    bool IsNumber(double number) const { return !m_Term && m_Number == number; }

private:
    const Term* m_Term = nullptr;
    double m_Number = 0;
};

/// These add no layer for a number that changes nothing.
Term operator+(const Term& a, const Operand& b);
Term operator-(const Term& a, const Operand& b);
Term operator*(const Term& a, const Operand& b);
Term operator/(const Term& a, const Operand& b);

/// Joins the parts along an axis that they all have.
Term Concatenate(Span<Term> parts, std::int64_t axis);

/// The number of elements that the axes [begin, end) span.
Dim Extent(const SymShape& shape, unsigned begin, unsigned end);

} // namespace ulna::compose
