#include "graph/sizes/Polynomial.hpp"

#include <algorithm>
#include <functional>
#include <limits>

namespace ulna
{
namespace
{

/// Real models need a handful. The limit keeps a model that squares a sum again and again from taking long.
constexpr std::size_t MaxTerms = 64;
/// It is left out so that every coefficient can be negated.
constexpr std::int64_t LeastInt64 = std::numeric_limits<std::int64_t>::min();

/// Adds factor * b to the sum. Returns false if the result is past a limit.
bool AddMultiple(Polynomial& sum, const Polynomial& b, const PolynomialTerm& factor)
{
    for (const PolynomialTerm& term : b)
    {
        PolynomialTerm product = {{term.monomial.degree + factor.monomial.degree}, 0};
        if (product.monomial.degree > Monomial::MaxDegree ||
            __builtin_mul_overflow(term.coefficient, factor.coefficient, &product.coefficient))
            return false;
        std::ranges::merge(term.monomial, factor.monomial, product.monomial.atoms.begin(), std::greater());
        auto place = std::ranges::lower_bound(sum, product.monomial, std::greater(), &PolynomialTerm::monomial);
        if (place == sum.end() || place->monomial != product.monomial)
            place = sum.insert(place, {product.monomial, 0});
        if (__builtin_add_overflow(place->coefficient, product.coefficient, &place->coefficient) ||
            place->coefficient == LeastInt64)
            return false;
        if (place->coefficient == 0)
            sum.erase(place);
    }
    return sum.size() <= MaxTerms;
}

} // namespace

std::optional<Polynomial> MakeConstantPolynomial(std::int64_t value)
{
    if (value == LeastInt64)
        return std::nullopt;
    return value == 0 ? Polynomial() : Polynomial{{{}, value}};
}

std::optional<Polynomial> AddPolynomials(const Polynomial& a, const Polynomial& b, std::int64_t factor)
{
    Polynomial sum = a;
    return AddMultiple(sum, b, {{}, factor}) ? std::optional(std::move(sum)) : std::nullopt;
}

std::optional<Polynomial> MultiplyPolynomials(const Polynomial& a, const Polynomial& b)
{
    Polynomial product;
    const bool fits = std::ranges::all_of(a, [&](const PolynomialTerm& term) { return AddMultiple(product, b, term); });
    return fits ? std::optional(std::move(product)) : std::nullopt;
}

// Long division: each step cancels the leading term of what is left.
std::optional<Polynomial> DividePolynomials(const Polynomial& a, const Polynomial& b)
{
    if (b.empty())
        return std::nullopt;
    const PolynomialTerm& divisor = b.front();
    Polynomial quotient;
    for (Polynomial rest = a; !rest.empty();)
    {
        const PolynomialTerm& lead = rest.front();
        if (quotient.size() == MaxTerms || lead.coefficient % divisor.coefficient != 0 ||
            !std::ranges::includes(lead.monomial, divisor.monomial, std::greater()))
            return std::nullopt;
        PolynomialTerm step = {{lead.monomial.degree - divisor.monomial.degree},
                               lead.coefficient / divisor.coefficient};
        std::ranges::set_difference(lead.monomial, divisor.monomial, step.monomial.atoms.begin(), std::greater());
        quotient.push_back(step);
        if (!AddMultiple(rest, b, {step.monomial, -step.coefficient}))
            return std::nullopt;
    }
    return quotient;
}

} // namespace ulna
