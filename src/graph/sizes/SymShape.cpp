#include "base/Format.hpp"
#include "internal/SymInfo.hpp"

namespace ulna::internal
{

SymShape::SymShape(unsigned numDimensions, const Dim* sizes)
{
    for (unsigned axis = 0; axis < numDimensions; ++axis)
        Append(sizes[axis]);
}

SymShape::operator TensorShape() const
{
    TensorShape shape;
    for (const Dim& size : *this)
        shape.Append(size.Pin());
    return shape;
}

TensorShape SymShape::Hint() const
{
    TensorShape shape;
    for (const Dim& size : *this)
        shape.Append(size.Hint());
    return shape;
}

// The upper limits here need no guard, because a plan checks each of its shapes again when it is resized.

std::uint64_t SymShape::CountAtHints() const
{
    // TensorShape knows the limits. Any count that fits one axis is within them, and needs no such shape to be made.
    std::uint64_t count = 1;
    for (const Dim& size : *this)
    {
        const auto hint = static_cast<std::uint64_t>(size.Hint());
        if (hint == 0 || (hint | count) > std::numeric_limits<unsigned>::max())
            return Hint().GetNumElements();
        count *= hint;
    }
    return count <= std::numeric_limits<unsigned>::max() ? count : Hint().GetNumElements();
}

Dim SymShape::GetNumElements() const
{
    // Multiplying the constants first keeps the number of intermediate expressions down.
    const std::uint64_t atHints = CountAtHints();
    std::uint64_t factor = 1;
    Dim count = 1;
    for (const Dim& size : *this)
    {
        if (size.GetExpression())
            count *= size;
        else
            factor *= static_cast<std::uint64_t>(size.Hint());
    }
    return count.GetExpression() ? count * factor : Dim(atHints);
}

void SymShape::Append(const Dim& size)
{
    if (m_Rank == MaxNumOfTensorDimensions || size < 0 || size.Hint() > std::numeric_limits<unsigned>::max())
        Hint().Append(size.Hint()); // Throws.
    m_Sizes[m_Rank++] = size;
}

bool SymShape::operator==(const SymShape& other) const
{
    if (m_Rank != other.m_Rank)
        return false;
    std::optional<unsigned> differing;
    for (unsigned axis = 0; axis < m_Rank; ++axis)
    {
        const Dim& a = m_Sizes[axis];
        const Dim& b = other.m_Sizes[axis];
        if (a.Hint() == b.Hint())
            continue;
        // Against 0 or 1, the comparison usually needs no guard either.
        if ((a.IsConstant() && b.IsConstant()) || Same(a, 0) || Same(a, 1) || Same(b, 0) || Same(b, 1))
            return a == b;
        differing = axis;
    }
    return differing ? m_Sizes[*differing] == other.m_Sizes[*differing] : std::ranges::equal(*this, other);
}

void SymShape::ThrowNoSuchAxis(unsigned axis) const
{
    Throw<InvalidArgumentException>("shape {} has no axis {}", *this, axis);
}

} // namespace ulna::internal
