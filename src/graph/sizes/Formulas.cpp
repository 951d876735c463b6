// Writes sizes and guards for people to read.
#include "base/Format.hpp"
#include "graph/sizes/ShapeEnv.hpp"
#include "internal/SymInfo.hpp"

namespace ulna
{
namespace
{

/// Quotients of quotients can be written at exponential length, so those nested deeper are elided.
constexpr unsigned MaxNesting = 3;

std::string WritePolynomial(const ShapeEnv& env, const Polynomial& terms, unsigned depth);

/// Puts parentheses around all but a name or a number.
std::string Bracket(const std::string& text)
{
    return text.find_first_of(" */+-") == std::string::npos ? text : "(" + text + ")";
}

std::string WriteSize(const Dim& size, unsigned depth)
{
    const internal::Expression* expression = size.GetExpression();
    return expression ? WritePolynomial(*expression->env, *expression->polynomial, depth) : std::to_string(size.Hint());
}

std::string WriteAtom(const ShapeEnv::Atom& atom, unsigned depth)
{
    if (!atom.name.empty() || depth == MaxNesting)
        return atom.name.empty() ? "..." : atom.name;
    return Format("{}//{}", Bracket(WriteSize(atom.numerator, depth + 1)),
                  Bracket(WriteSize(atom.denominator, depth + 1)));
}

std::string WritePolynomial(const ShapeEnv& env, const Polynomial& terms, unsigned depth)
{
    std::string text;
    for (const auto& [monomial, coefficient] : terms)
    {
        std::vector<std::string> factors;
        if (std::abs(coefficient) != 1 || monomial.degree == 0)
            factors.push_back(std::to_string(std::abs(coefficient)));
        const bool standsAlone = terms.size() == 1 && monomial.degree == 1 && coefficient == 1;
        for (unsigned k = monomial.degree; k-- > 0;)
        {
            const std::string atom = WriteAtom(env.GetAtoms()[monomial.atoms[k]], depth);
            factors.push_back(standsAlone ? atom : Bracket(atom));
        }
        text += text.empty() ? (coefficient < 0 ? "-" : "") : (coefficient < 0 ? " - " : " + ");
        text += Join(factors, "*");
    }
    return text.empty() ? "0" : text;
}

} // namespace

std::string internal::ToFormula(const Dim& size) { return WriteSize(size.Simplified(), 0); }

std::string internal::ToFormula(const SymShape& shape)
{
    std::vector<std::string> sizes;
    for (const Dim& size : shape)
        sizes.push_back(ToFormula(size));
    return "[" + Join(sizes, ",") + "]";
}

std::string ToFormula(const ShapeEnv::Guard& guard)
{
    const auto [low, high] = guard.interval;
    const bool isUpper = low == -Interval::Unbounded;
    // Negative terms go to the right, beside the bound.
    const internal::Expression& expression = *guard.size.GetExpression();
    Polynomial left;
    Polynomial right;
    for (const auto& [monomial, coefficient] : *expression.polynomial)
        (coefficient > 0 ? left : right).push_back({monomial, std::abs(coefficient)});
    if (const std::int64_t bound = isUpper ? high : low; bound != 0)
        right.push_back({{}, bound});
    return Format("{} {} {}", WritePolynomial(*expression.env, left, 0),
                  guard.excludes ? "!="
                  : low == high  ? "=="
                  : isUpper      ? "<="
                                 : ">=",
                  WritePolynomial(*expression.env, right, 0));
}

} // namespace ulna
