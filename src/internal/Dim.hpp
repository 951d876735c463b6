// A size that may differ from run to run, so that a model can be lowered and rewritten once for many input shapes.
#pragma once

#include <ulna/Export.hpp>

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>

namespace ulna::internal
{

struct Expression;

/// An integer: either a constant, or an expression over the open sizes of the inputs. An expression also has a *hint*,
/// which is its value in the run that is being compiled for.
///
/// Arithmetic builds expressions. A comparison is answered from the hints, and unless the answer holds for all sizes it
/// records a *guard*: a condition that a later run must meet to reuse the compiled model. So code that is written as if
/// for plain integers is right, and at worst is compiled again more often than it need be.
///
///     const Dim rows = shape[0] * shape[1];  // batch * length
///     if (rows % 8 == 0)                     // Records a guard, whichever way it goes.
///         for (int k = 0; k < rows.Pin(); ++k) // The result serves this number of rows alone.
///
/// Every open size is at least 2, because 0 and 1 are compiled as constants. Comparing with those records nothing.
class ULNA_API Dim
{
public:
    Dim() = default;
    template <std::integral Integer>
    Dim(Integer value) : m_Hint(static_cast<std::int64_t>(value))
    {}
    Dim(const Expression* expression, std::int64_t hint) : m_Expression(expression), m_Hint(hint) {}

    /// Returns the value, and guards that it stays the same.
    std::int64_t Pin() const { return m_Expression ? PinExpression() : m_Hint; }
    /// Returns the value with no guard. Use it only for messages, and to choose between forms that are both right at
    /// every size.
    std::int64_t Hint() const { return m_Hint; }

    /// Whether it has one value in all the runs that pass the guards so far.
    bool IsConstant() const { return !Simplified().m_Expression; }
    /// The same value, in the simplest form that the guards so far allow.
    Dim Simplified() const { return m_Expression ? SimplifyExpression() : *this; }
    /// Null for a constant.
    const Expression* GetExpression() const { return m_Expression; }

    // Constants wrap around. Division truncates as it does on integers, and the divisor must not be 0.
    friend Dim operator+(const Dim& a, const Dim& b) { return AreNumbers(a, b) ? a.Bits() + b.Bits() : Add(a, b, 1); }
    friend Dim operator-(const Dim& a, const Dim& b) { return AreNumbers(a, b) ? a.Bits() - b.Bits() : Add(a, b, -1); }
    friend Dim operator*(const Dim& a, const Dim& b) { return AreNumbers(a, b) ? a.Bits() * b.Bits() : Multiply(a, b); }
    friend Dim operator/(const Dim& a, const Dim& b) { return Truncate(a, b); }
    friend Dim operator%(const Dim& a, const Dim& b) { return a - a / b * b; }
    Dim operator-() const { return 0 - *this; }
    Dim& operator+=(const Dim& other) { return *this = *this + other; }
    Dim& operator-=(const Dim& other) { return *this = *this - other; }
    Dim& operator*=(const Dim& other) { return *this = *this * other; }
    Dim& operator/=(const Dim& other) { return *this = *this / other; }

    friend bool operator==(const Dim& a, const Dim& b)
    {
        return AreNumbers(a, b) ? a.m_Hint == b.m_Hint : GuardEqual(a, b);
    }
    friend bool operator<=(const Dim& a, const Dim& b)
    {
        return AreNumbers(a, b) ? a.m_Hint <= b.m_Hint : GuardAtMost(a, b);
    }
    friend bool operator>=(const Dim& a, const Dim& b) { return b <= a; }
    friend bool operator<(const Dim& a, const Dim& b) { return !(b <= a); }
    friend bool operator>(const Dim& a, const Dim& b) { return !(a <= b); }

private:
    static bool AreNumbers(const Dim& a, const Dim& b) { return !a.m_Expression && !b.m_Expression; }
    std::uint64_t Bits() const { return static_cast<std::uint64_t>(m_Hint); }

    std::int64_t PinExpression() const;
    Dim SimplifyExpression() const;
    static Dim Add(const Dim& a, const Dim& b, std::int64_t sign);
    static Dim Multiply(const Dim& a, const Dim& b);
    static Dim Truncate(const Dim& a, const Dim& b);
    static bool GuardEqual(const Dim& a, const Dim& b);
    static bool GuardAtMost(const Dim& a, const Dim& b);

    const Expression* m_Expression = nullptr;
    std::int64_t m_Hint = 0;
};

/// Whether the two are known to be equal at every size. Unlike ==, it records no guard, so false means only "perhaps
/// not". Prefer it wherever equality merely allows a shortcut.
inline bool Same(const Dim& a, const Dim& b)
{
    return a.Hint() == b.Hint() &&
           (a.GetExpression() == b.GetExpression() || a.Simplified().GetExpression() == b.Simplified().GetExpression());
}

/// Returns a / b if b is known to divide a at every size. It records no guard.
ULNA_API std::optional<Dim> ExactQuotient(const Dim& a, const Dim& b);
/// Rounds towards minus infinity. The divisor must not be 0.
ULNA_API Dim FloorDivide(const Dim& a, const Dim& b);
inline Dim CeilDivide(const Dim& a, const Dim& b) { return -FloorDivide(-a, b); }

/// Like std::min(), std::max() and std::clamp(), but a tie goes to the operand that is not constant, whose guard then
/// admits the most sizes.
inline Dim MinOf(const Dim& a, const Dim& b) { return a.IsConstant() ? (b <= a ? b : a) : (a <= b ? a : b); }
inline Dim MaxOf(const Dim& a, const Dim& b) { return a.IsConstant() ? (a <= b ? b : a) : (b <= a ? a : b); }
inline Dim ClampTo(const Dim& value, const Dim& low, const Dim& high) { return MinOf(MaxOf(value, low), high); }

/// In the model's own symbols: "2*length + 1".
ULNA_API std::string ToFormula(const Dim& size);

} // namespace ulna::internal

namespace ulna
{
using internal::Dim;
}
