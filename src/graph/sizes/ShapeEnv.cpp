#include "graph/sizes/ShapeEnv.hpp"

#include "base/Rounding.hpp"

#include <ulna/Exceptions.hpp>

#include <numeric>

namespace ulna
{
namespace
{

/// Past this many, a new quotient is pinned instead. It bounds how deeply they nest, and the work of binding a run.
constexpr std::size_t MaxAtoms = 1024;
/// A model combines the same few hundred pairs of sizes over and over.
constexpr unsigned MemoBits = 10;

std::optional<Polynomial> ToPolynomial(const Dim& size)
{
    return size.GetExpression() ? *size.GetExpression()->polynomial : MakeConstantPolynomial(size.Hint());
}

bool IsLoneAtom(const PolynomialTerm& term) { return term.monomial.degree == 1 && term.coefficient == 1; }

} // namespace

Dim ShapeEnv::AddParameter(std::int64_t hint, bool isOpen, const std::string& name)
{
    Dim size = hint;
    if (isOpen && SymbolBounds.Contains(hint))
    {
        const auto isNamesake = [&](const Atom& atom) { return atom.name == name && atom.self.Hint() == hint; };
        const auto known = std::ranges::find_if(m_Atoms, isNamesake);
        size = known != m_Atoms.end() ? known->self : AddAtom({.self = {}, .name = name}, hint);
    }
    return m_Parameters.emplace_back(Parameter{size, isOpen, name}).size;
}

std::vector<std::int64_t> ShapeEnv::ListHints() const
{
    std::vector<std::int64_t> hints;
    hints.reserve(m_Parameters.size());
    for (const Parameter& parameter : m_Parameters)
        hints.push_back(parameter.size.Hint());
    return hints;
}

Dim ShapeEnv::AddAtom(Atom atom, std::int64_t hint)
{
    const auto id = static_cast<AtomId>(m_Atoms.size());
    atom.self = hint; // Intern() reads the hint from here.
    m_Atoms.push_back(std::move(atom));
    return m_Atoms[id].self = Intern(Polynomial{{{1, {id}}, 1}}).value_or(hint);
}

std::optional<Dim> ShapeEnv::Intern(std::optional<Polynomial> polynomial)
{
    const auto hintOf = [this](AtomId atom) { return m_Atoms[atom].self.Hint(); };
    const std::optional<std::int64_t> hint = polynomial ? EvaluatePolynomial(*polynomial, hintOf) : std::nullopt;
    if (!polynomial || !hint)
        return std::nullopt;
    if (polynomial->empty() || polynomial->front().monomial.degree == 0)
        return *hint;
    const auto [entry, isNew] = m_Ids.try_emplace(std::move(*polynomial), m_Expressions.size());
    if (isNew)
        m_Expressions.push_back({this, entry->second, *hint, &entry->first});
    return Dim(&m_Expressions[entry->second], *hint);
}

template <typename Combine>
std::optional<Dim> ShapeEnv::Calculate(unsigned function, const Dim& a, const Dim& b, std::int64_t factor,
                                       const Combine& combine)
{
    const auto word = [](const Dim& size) {
        return size.GetExpression() ? reinterpret_cast<std::uintptr_t>(size.GetExpression())
                                    : static_cast<std::uint64_t>(size.Hint());
    };
    const unsigned form = function * 4 + (a.GetExpression() ? 2 : 0) + (b.GetExpression() ? 1 : 0);
    const std::array<std::uint64_t, 4> key = {form, word(a), word(b), static_cast<std::uint64_t>(factor)};
    const std::uint64_t hash = (key[1] + form) * 0x9E3779B97F4A7C15 + (key[2] * 3 + key[3]) * 0xC2B2AE3D27D4EB4F;
    if (m_Memos.empty())
        m_Memos.resize(std::size_t{1} << MemoBits);
    Memo& memo = m_Memos[static_cast<std::size_t>(hash >> (64 - MemoBits))];
    if (memo.key[0] != key[0] || memo.key[1] != key[1] || memo.key[2] != key[2] || memo.key[3] != key[3])
    {
        const std::optional<Polynomial> first = ToPolynomial(a);
        const std::optional<Polynomial> second = ToPolynomial(b);
        memo = {key, Intern(first && second ? combine(*first, *second) : std::nullopt)};
    }
    return memo.result;
}

std::optional<Dim> ShapeEnv::Add(const Dim& a, const Dim& b, std::int64_t factor)
{
    return Calculate(1, a, b, factor, [=](const auto& x, const auto& y) { return AddPolynomials(x, y, factor); });
}

std::optional<Dim> ShapeEnv::Multiply(const Dim& a, const Dim& b) { return Calculate(2, a, b, 0, MultiplyPolynomials); }

std::optional<Dim> ShapeEnv::DivideExactly(const Dim& a, const Dim& b)
{
    return Calculate(3, a, b, 0, DividePolynomials);
}

std::optional<Dim> ShapeEnv::MakeQuotient(const Dim& a, const Dim& b)
{
    const auto isIdentical = [](const Dim& x, const Dim& y) {
        return x.GetExpression() == y.GetExpression() && x.Hint() == y.Hint();
    };
    for (const Atom& atom : m_Atoms)
    {
        if (isIdentical(atom.numerator, a) && isIdentical(atom.denominator, b))
            return atom.self;
    }
    if (m_Atoms.size() >= MaxAtoms)
        return std::nullopt;
    return AddAtom({.self = {}, .numerator = a, .denominator = b}, DivideDown(a.Hint(), b.Hint()));
}

// A quotient by a constant is brought to a canonical form, so that the same size reached in two ways is one expression.
std::optional<Dim> ShapeEnv::FloorDivide(const Dim& a, const Dim& b)
{
    if (const std::optional<Dim> exact = DivideExactly(a, b))
        return exact;
    if (b.GetExpression())
    {
        // A batch that both sides share drops out, as in the -1 of a reshape.
        for (const AtomId atom : b.GetExpression()->polynomial->back().monomial)
        {
            const Dim factor = m_Atoms[atom].self;
            const std::optional<Dim> numerator = DivideExactly(a, factor);
            const std::optional<Dim> denominator = DivideExactly(b, factor);
            if (numerator && denominator && BoundsOf(factor).low > 0)
                return FloorDivide(*numerator, *denominator);
        }
        return MakeQuotient(a, b);
    }
    if (!a.GetExpression())
        return DivideDown(a.Hint(), b.Hint());

    // a = divisor * whole + rest, where each coefficient of the rest is below the divisor and not negative.
    std::int64_t divisor = b.Hint();
    Polynomial whole;
    Polynomial rest;
    std::int64_t common = divisor;
    for (const auto& [monomial, coefficient] : *a.GetExpression()->polynomial)
    {
        if (const std::int64_t times = DivideDown(coefficient, divisor); times != 0)
            whole.push_back({monomial, times});
        if (const std::int64_t left = coefficient % divisor; left != 0)
        {
            rest.push_back({monomial, left < 0 ? left + divisor : left});
            common = monomial.degree > 0 ? std::gcd(common, left) : common;
        }
    }
    // (g * x + k) / (g * d) = (x + k / g) / d
    divisor /= common;
    for (PolynomialTerm& term : rest)
        term.coefficient /= common;
    std::erase_if(rest, [](const PolynomialTerm& term) { return term.coefficient == 0; });

    std::optional<Dim> quotient = 0;
    if (!rest.empty() && rest[0].monomial.degree > 0)
    {
        const Atom inner = m_Atoms[rest[0].monomial.atoms[0]];
        const std::int64_t offset = rest.back().monomial.degree == 0 ? rest.back().coefficient : 0;
        std::int64_t both = 0;
        if (IsLoneAtom(rest[0]) && rest.size() == (offset == 0 ? 1U : 2U) && inner.name.empty() &&
            !inner.denominator.GetExpression() && !__builtin_mul_overflow(inner.denominator.Hint(), divisor, &both))
        {
            // (x / c + k) / d = (x + k * c) / (c * d)
            const std::optional<Dim> shifted = Add(inner.numerator, inner.denominator, offset);
            quotient = shifted ? FloorDivide(*shifted, both) : std::nullopt;
        }
        else if (const std::optional<Dim> numerator = Intern(rest))
            quotient = MakeQuotient(*numerator, divisor);
        else
            return std::nullopt;
    }
    const std::optional<Dim> wholePart = Intern(whole);
    return quotient && wholePart ? Add(*wholePart, *quotient, 1) : std::nullopt;
}

ShapeEnv::Factored ShapeEnv::Factor(const Dim& size)
{
    Polynomial core = *size.GetExpression()->polynomial;
    const std::int64_t offset = core.back().monomial.degree == 0 ? core.back().coefficient : 0;
    if (offset != 0)
        core.pop_back();
    std::int64_t scale = 0;
    for (const PolynomialTerm& term : core)
        scale = std::gcd(scale, term.coefficient);
    scale = core[0].coefficient < 0 ? -scale : scale;
    for (PolynomialTerm& term : core)
        term.coefficient /= scale;
    const std::optional<Dim> interned = scale == 1 && offset == 0 ? size : Intern(std::move(core));
    return interned ? Factored{*interned, scale, offset} : Factored{size, 1, 0};
}

Dim ShapeEnv::CancelPositiveFactors(Dim size)
{
    if (!size.GetExpression())
        return size;
    for (const AtomId atom : size.GetExpression()->polynomial->back().monomial)
    {
        if (const Dim factor = m_Atoms[atom].self; BoundsOf(factor).low > 0)
            size = DivideExactly(size, factor).value_or(size);
    }
    return size;
}

Interval ShapeEnv::BoundsOfAtom(AtomId id)
{
    const Dim numerator = m_Atoms[id].numerator;
    const Dim denominator = m_Atoms[id].denominator;
    Interval bounds = SymbolBounds;
    if (m_Atoms[id].name.empty())
    {
        // A run with a divisor below 1 is never bound. The larger the divisor, the nearer the quotient is to 0.
        const Interval divisor = BoundsOf(denominator).Intersect({.low = 1});
        bounds = BoundsOf(numerator);
        if (bounds.low != -Interval::Unbounded)
            bounds.low = DivideDown(bounds.low, bounds.low < 0 ? divisor.low : std::max(divisor.high, divisor.low));
        if (bounds.high != Interval::Unbounded)
            bounds.high = DivideDown(bounds.high, bounds.high < 0 ? std::max(divisor.high, divisor.low) : divisor.low);
    }
    return bounds;
}

/// Bounds that take no work, and may be no bounds at all. They settle most comparisons, which are with 0 or 1.
inline Interval ShapeEnv::KnownBoundsOf(const Dim& size) const
{
    const Expression* expression = size.GetExpression();
    return expression && expression->boundsEpoch == m_Epoch ? expression->bounds : Interval();
}

Interval ShapeEnv::BoundsOf(const Dim& size)
{
    if (!size.GetExpression())
        return {size.Hint(), size.Hint()};
    Expression& expression = Edit(size);
    if (expression.boundsEpoch == m_Epoch)
        return expression.bounds;
    Interval sum = {0, 0};
    const Polynomial& terms = *expression.polynomial;
    if (const Factored factored = Factor(size); factored.core.GetExpression() != &expression)
        sum = BoundsOf(factored.core) * Interval{factored.scale, factored.scale} +
              Interval{factored.offset, factored.offset};
    else if (terms.size() == 1 && IsLoneAtom(terms[0]))
        sum = BoundsOfAtom(terms[0].monomial.atoms[0]);
    else
    {
        for (const auto& [monomial, coefficient] : terms)
        {
            Interval product = {coefficient, coefficient};
            for (const AtomId atom : monomial)
                product = product * BoundsOf(m_Atoms[atom].self);
            sum = sum + product;
        }
    }
    expression.boundsEpoch = m_Epoch;
    return expression.bounds = sum.Intersect(expression.fact);
}

/// Makes the expression again from the simplest forms of its parts.
std::optional<Dim> ShapeEnv::Rebuild(const Dim& size)
{
    const Expression& expression = *size.GetExpression();
    const Polynomial& terms = *expression.polynomial;
    if (expression.replacement)
        return expression.replacement;
    if (terms.size() == 1 && IsLoneAtom(terms[0]))
    {
        const Atom atom = m_Atoms[terms[0].monomial.atoms[0]];
        return atom.name.empty() ? FloorDivide(Simplify(atom.numerator), Simplify(atom.denominator)) : size;
    }
    const auto isSimplest = [this](AtomId atom) {
        const Dim self = m_Atoms[atom].self;
        return Simplify(self).GetExpression() == self.GetExpression();
    };
    if (std::ranges::all_of(terms, [&](const auto& term) { return std::ranges::all_of(term.monomial, isSimplest); }))
        return size;
    std::optional<Dim> sum = 0;
    for (const auto& [monomial, coefficient] : terms)
    {
        std::optional<Dim> product = 1;
        for (const AtomId atom : monomial)
            product = product ? Multiply(*product, Simplify(Dim(m_Atoms[atom].self))) : std::nullopt;
        sum = sum && product ? Add(*sum, *product, coefficient) : std::nullopt;
    }
    return sum;
}

Dim ShapeEnv::Simplify(const Dim& size)
{
    if (!size.GetExpression())
        return size;
    Expression& expression = Edit(size);
    if (IsCurrent(expression))
        return expression.simplest;
    // Replacements may lead back here through a quotient. The expression then stands for itself.
    expression.epoch = m_Epoch;
    expression.simplest = size;
    const Interval bounds = BoundsOf(size);
    return expression.simplest = bounds.low == bounds.high ? Dim(size.Hint()) : Simplify(Rebuild(size).value_or(size));
}

bool ShapeEnv::Mentions(const Dim& size, AtomId atom) const
{
    // Atoms refer only to earlier ones, so one pass downwards reaches them all.
    std::vector<bool> isMentioned(m_Atoms.size());
    const auto mark = [&](const Dim& part) {
        if (!part.GetExpression())
            return;
        for (const PolynomialTerm& term : *part.GetExpression()->polynomial)
            std::ranges::for_each(term.monomial, [&](AtomId id) { isMentioned[id] = true; });
    };
    mark(size);
    for (std::size_t id = m_Atoms.size(); --id > atom;)
    {
        if (!isMentioned[id])
            continue;
        mark(m_Atoms[id].numerator);
        mark(m_Atoms[id].denominator);
    }
    return isMentioned[atom];
}

void ShapeEnv::Record(const Dim& core, const Interval& interval, bool excludes)
{
    if (m_IsFrozen)
        throw RuntimeException("a compiled model depends on a size that it has no guard for: " + ToFormula(core));
    Expression& expression = Edit(core);
    m_Log.push_back({{core, interval, excludes, m_Origin}, expression.fact});
    if (!excludes)
        expression.fact = expression.fact.Intersect(interval);
    ++m_Epoch;
}

/// Given that core == value, replaces one of its atoms. Of total == past + length, that is `total`, because the sum is
/// then still known to be at least 2, where a difference would not be.
void ShapeEnv::SolveForAtom(const Dim& core, std::int64_t value)
{
    std::optional<std::pair<Dim, Dim>> best;
    for (const auto& [monomial, coefficient] : *core.GetExpression()->polynomial)
    {
        if (monomial.degree != 1 || std::abs(coefficient) != 1)
            continue;
        const Dim atom = m_Atoms[monomial.atoms[0]].self;
        const std::optional<Dim> excess = Add(core, value, -1);
        const std::optional<Dim> solution = excess ? Add(atom, *excess, -coefficient) : std::nullopt;
        if (!solution || !solution->GetExpression() || Mentions(*solution, monomial.atoms[0]))
            continue;
        const bool staysPositive = BoundsOf(*solution).low >= SymbolBounds.low;
        if (!best || staysPositive)
            best = {atom, *solution};
        if (staysPositive)
            break;
    }
    if (!best || Edit(best->first).replacement)
        return;
    Edit(best->first).replacement = best->second;
    m_Log.back().replaced = best->first.GetExpression();
    ++m_Epoch;
}

bool ShapeEnv::GuardEqual(const Dim& size, std::int64_t value)
{
    const bool isEqual = size.Hint() == value;
    if (!KnownBoundsOf(size).Contains(value))
        return isEqual;
    const Dim simplest = Simplify(size);
    if (!simplest.GetExpression() || !BoundsOf(simplest).Contains(value))
        return isEqual;
    const auto [core, scale, offset] = Factor(simplest);
    if (isEqual)
    {
        Record(core, {core.Hint(), core.Hint()}, false);
        SolveForAtom(core, core.Hint());
        return true;
    }
    std::int64_t target = 0;
    if (__builtin_sub_overflow(value, offset, &target) || target < -Interval::Unbounded)
    {
        GuardEqual(core, core.Hint());
        return false;
    }
    if (target % scale != 0)
        return false;
    target /= scale;
    const auto isKnown = [&, &subject = core](const Change& change) {
        const Guard& guard = change.guard;
        return guard.excludes && guard.size.GetExpression() == subject.GetExpression() && guard.interval.low == target;
    };
    if (BoundsOf(core).low == target)
        Record(core, {.low = target + 1}, false);
    else if (std::ranges::none_of(m_Log, isKnown))
        Record(core, {target, target}, true);
    return false;
}

bool ShapeEnv::GuardAtMost(const Dim& size, std::int64_t value)
{
    const bool isAtMost = size.Hint() <= value;
    if (const Interval bounds = KnownBoundsOf(size); bounds.high <= value || bounds.low > value)
        return isAtMost;
    const Dim simplest = Simplify(size);
    if (const Interval bounds = BoundsOf(simplest); bounds.high <= value || bounds.low > value)
        return isAtMost;
    const auto [core, scale, offset] = Factor(simplest);
    std::int64_t room = 0;
    if (__builtin_sub_overflow(value, offset, &room) || room <= -Interval::Unbounded || room == Interval::Unbounded)
    {
        GuardEqual(core, core.Hint());
        return isAtMost;
    }
    // scale * core <= room holds on one side of a threshold, and the core keeps to the side that its hint is on.
    const std::int64_t lastBelow = scale > 0 ? DivideDown(room, scale) : -DivideDown(room, -scale) - 1;
    Record(core, core.Hint() <= lastBelow ? Interval{.high = lastBelow} : Interval{.low = lastBelow + 1}, false);
    return isAtMost;
}

void ShapeEnv::Attribute(std::size_t mark, const OriginPtr& origin)
{
    for (; mark < m_Log.size(); ++mark)
        m_Log[mark].guard.origin = origin;
}

void ShapeEnv::RollBack(std::size_t mark)
{
    for (; m_Log.size() > mark; m_Log.pop_back())
    {
        const Change& change = m_Log.back();
        Edit(change.guard.size).fact = change.previous;
        if (change.replaced)
            m_Expressions[change.replaced->id].replacement.reset();
        ++m_Epoch;
    }
}

std::vector<ShapeEnv::Guard> ShapeEnv::ListGuards() const
{
    std::vector<Guard> guards;
    for (const Change& change : m_Log)
    {
        const Guard& guard = change.guard;
        const Interval& fact = guard.size.GetExpression()->fact;
        const auto [low, high] = guard.interval;
        const bool isTightest =
            (low == fact.low && low != -Interval::Unbounded) || (high == fact.high && high != Interval::Unbounded);
        if (guard.excludes ? fact.Contains(low) : isTightest)
            guards.push_back(guard);
    }
    return guards;
}

} // namespace ulna
