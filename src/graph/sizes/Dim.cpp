// Dim's arithmetic on expressions. Where a result would be too large or too complex, the operands are pinned.
#include "base/Format.hpp"
#include "base/Rounding.hpp"
#include "graph/sizes/ShapeEnv.hpp"

namespace ulna
{
namespace
{

/// Null if both are constants.
ShapeEnv* FindEnv(const Dim& a, const Dim& b)
{
    const internal::Expression* expression = a.GetExpression() ? a.GetExpression() : b.GetExpression();
    return expression ? expression->env : nullptr;
}

/// Calls a method of the environment on the simplified operands. Returns nothing if they are constants.
template <typename Method, typename... Args>
std::optional<Dim> InEnv(Method method, const Dim& a, const Dim& b, Args... args)
{
    const Dim first = a.Simplified();
    const Dim second = b.Simplified();
    ShapeEnv* env = FindEnv(first, second);
    return env ? (env->*method)(first, second, args...) : std::nullopt;
}

/// Returns a simple expression with the sign of a - b. Bounds alone cannot tell that n * m is above m, but they can
/// that n is above 1.
std::optional<Dim> FindSignOfDifference(const Dim& a, const Dim& b)
{
    const bool isFirstLarger = a.Hint() >= b.Hint();
    const Dim& smaller = isFirstLarger ? b : a;
    const std::optional<Dim> ratio = smaller.Hint() > 0 ? ExactQuotient(isFirstLarger ? a : b, smaller) : std::nullopt;
    if (ratio && smaller > 0)
        return isFirstLarger ? *ratio - 1 : 1 - *ratio;
    const std::optional<Dim> difference = InEnv(&ShapeEnv::Add, a, b, -1);
    return difference ? FindEnv(a, b)->CancelPositiveFactors(*difference) : difference;
}

} // namespace

std::int64_t Dim::PinExpression() const
{
    m_Expression->env->GuardEqual(*this, m_Hint);
    return m_Hint;
}

Dim Dim::SimplifyExpression() const
{
    ShapeEnv& env = *m_Expression->env;
    return env.IsCurrent(*m_Expression) ? m_Expression->simplest : env.Simplify(*this);
}

Dim Dim::Add(const Dim& a, const Dim& b, std::int64_t sign)
{
    if (Same(b, 0))
        return a;
    const std::optional<Dim> sum = InEnv(&ShapeEnv::Add, a, b, sign);
    return sum ? *sum : Dim(a.Pin()) + Dim(b.Pin()) * sign;
}

Dim Dim::Multiply(const Dim& a, const Dim& b)
{
    if (Same(a, 1) || Same(b, 1))
        return Same(a, 1) ? b : a;
    const std::optional<Dim> product = InEnv(&ShapeEnv::Multiply, a, b);
    return product ? *product : Dim(a.Pin()) * Dim(b.Pin());
}

Dim Dim::Truncate(const Dim& a, const Dim& b)
{
    if (const std::optional<Dim> exact = internal::ExactQuotient(a, b))
        return *exact;
    if (AreNumbers(a, b) && b.m_Hint != 0)
        return a.m_Hint / b.m_Hint;
    return (b > 0 ? a >= 0 : a <= 0) ? internal::FloorDivide(a, b) : internal::CeilDivide(a, b);
}

bool Dim::GuardEqual(const Dim& a, const Dim& b)
{
    if (!a.m_Expression || !b.m_Expression)
        return FindEnv(a, b)->GuardEqual(a.m_Expression ? a : b, a.m_Expression ? b.m_Hint : a.m_Hint);
    if (Same(a, b))
        return true;
    const std::optional<Dim> difference = FindSignOfDifference(a, b);
    return difference ? *difference == 0 : a.Pin() == b.Pin();
}

bool Dim::GuardAtMost(const Dim& a, const Dim& b)
{
    if (!b.m_Expression)
        return a.m_Expression->env->GuardAtMost(a, b.m_Hint);
    if (!a.m_Expression)
        return a.m_Hint == std::numeric_limits<std::int64_t>::min() ||
               !b.m_Expression->env->GuardAtMost(b, a.m_Hint - 1);
    const std::optional<Dim> difference = FindSignOfDifference(a, b);
    return difference ? *difference <= 0 : a.Pin() <= b.Pin();
}

std::optional<Dim> internal::ExactQuotient(const Dim& a, const Dim& b)
{
    if (Same(b, 1) || Same(b, -1))
        return a * b;
    if (b.Hint() == 0 || (b.Hint() != -1 && a.Hint() % b.Hint() != 0))
        return std::nullopt;
    if (a.IsConstant() && b.IsConstant())
        return a.Hint() / b.Hint();
    return InEnv(&ShapeEnv::DivideExactly, a, b);
}

Dim internal::FloorDivide(const Dim& a, const Dim& b)
{
    if (b == 0)
        throw LayerValidationException("a size is divided by 0");
    if (const std::optional<Dim> exact = ExactQuotient(a, b))
        return *exact;
    if (b < 0 && !(a.IsConstant() && b.IsConstant()) && b.Hint() != std::numeric_limits<std::int64_t>::min())
        return FloorDivide(-a, -b);
    const std::optional<Dim> quotient = b > 0 ? InEnv(&ShapeEnv::FloorDivide, a, b) : std::nullopt;
    return quotient ? *quotient : DivideDown(a.Pin(), b.Pin());
}

} // namespace ulna
