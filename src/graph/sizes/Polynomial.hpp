// Polynomials with integer coefficients, in a canonical form: equal polynomials have equal terms.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace ulna
{

/// A variable of a polynomial. See ShapeEnv for what it stands for.
using AtomId = std::uint32_t;

/// A product of atoms. The comparison is the graded lexicographic order, which multiplication preserves.
struct Monomial
{
    static constexpr unsigned MaxDegree = 8;

    unsigned degree = 0;
    std::array<AtomId, MaxDegree> atoms = {}; ///< From the highest down, with repeats, and then zeros.

    const AtomId* begin() const { return atoms.data(); }
    const AtomId* end() const { return atoms.data() + degree; }
    auto operator<=>(const Monomial&) const = default;
};

struct PolynomialTerm
{
    Monomial monomial;
    std::int64_t coefficient;

    auto operator<=>(const PolynomialTerm&) const = default;
};

/// From the highest monomial down, so a constant term comes last. No coefficient is 0 or the least int64.
using Polynomial = std::vector<PolynomialTerm>;

// These return nothing if a coefficient would overflow, or the result would have too high a degree or too many terms.

std::optional<Polynomial> MakeConstantPolynomial(std::int64_t value);
/// a + factor * b
std::optional<Polynomial> AddPolynomials(const Polynomial& a, const Polynomial& b, std::int64_t factor);
std::optional<Polynomial> MultiplyPolynomials(const Polynomial& a, const Polynomial& b);
/// Also returns nothing if there is a remainder.
std::optional<Polynomial> DividePolynomials(const Polynomial& a, const Polynomial& b);

} // namespace ulna
