// The symbols, expressions and guards of one compilation. Code that lowers or rewrites sees them only through Dim.
//
// An expression is a polynomial in *atoms*. An atom is a symbol, which stands for one of the compilation's parameters,
// or the floor of a quotient that does not come out exactly. Expressions are interned, so equal ones are one object.
//
// Each guard also teaches the environment a fact, which spares later guards: it narrows the bounds of an expression,
// and an equality may replace one atom by an expression of the others. Dim::Simplified() applies those facts.
#pragma once

#include "graph/ir/Origin.hpp"
#include "graph/sizes/Interval.hpp"
#include "graph/sizes/Polynomial.hpp"
#include "internal/Dim.hpp"

#include <deque>
#include <map>

namespace ulna
{

class ShapeEnv;

struct internal::Expression
{
    ShapeEnv* env;
    std::uint32_t id;
    std::int64_t hint;
    const Polynomial* polynomial;

    // What the guards say.
    Interval fact = {};
    std::optional<Dim> replacement = {}; ///< Only of an expression that is one atom.

    // What follows from that, cached until the guards change.
    std::uint64_t epoch = 0;
    Dim simplest = {};
    std::uint64_t boundsEpoch = 0;
    Interval bounds = {};
};

class ShapeEnv
{
public:
    /// A symbol is within these bounds. Any other value of a parameter is compiled as a constant.
    static constexpr Interval SymbolBounds = {2, std::numeric_limits<std::int32_t>::max()};

    struct Atom
    {
        Dim self;
        std::string name = {}; ///< Only a symbol has one.
        Dim numerator = {};
        Dim denominator = {};
    };

    /// One of the integers that a run binds: the size of an input's axis, or an element that was read from data.
    struct Parameter
    {
        /// A constant, or a symbol. Parameters with the same symbol must be equal.
        Dim size;
        bool isOpen;      ///< Whether it was meant to be a symbol.
        std::string name; ///< Only if it was.
    };

    /// Requires `size` to lie within the interval or, if `excludes` is set, outside it.
    struct Guard
    {
        Dim size;
        Interval interval;
        bool excludes;
        OriginPtr origin; ///< The layer that caused it, if any.
    };

    ShapeEnv() = default;
    ShapeEnv(const ShapeEnv&) = delete;
    ShapeEnv& operator=(const ShapeEnv&) = delete;
    ~ShapeEnv() = default;

    /// Adds the next parameter, and returns a symbol for it if it is open and within SymbolBounds. Parameters with
    /// equal names and hints share a symbol.
    Dim AddParameter(std::int64_t hint, bool isOpen, const std::string& name);

    /// Names the layer that later guards are due to.
    void SetOrigin(const OriginPtr& origin) { m_Origin = origin; }
    /// Names it afterwards, for the guards since a Mark().
    void Attribute(std::size_t mark, const OriginPtr& origin);
    /// Guards can be taken back, by a caller that discards all that it has made since the mark.
    std::size_t Mark() const { return m_Log.size(); }
    void RollBack(std::size_t mark);
    /// Once compiling is over, a guard would not be checked. While this is set, recording one throws RuntimeException.
    void SetFrozen(bool isFrozen) { m_IsFrozen = isFrozen; }

    const std::vector<Parameter>& GetParameters() const { return m_Parameters; }
    /// The parameters' values in the run that is compiled for.
    std::vector<std::int64_t> ListHints() const;
    /// Each refers only to earlier ones.
    const std::vector<Atom>& GetAtoms() const { return m_Atoms; }
    std::size_t CountExpressions() const { return m_Expressions.size(); }
    /// Leaves out the guards that later ones imply.
    std::vector<Guard> ListGuards() const;

    // The implementation of Dim. At least one operand is an expression of this environment.
    Dim Simplify(const Dim& size);
    /// Whether Expression::simplest takes in all the guards.
    bool IsCurrent(const internal::Expression& expression) const { return expression.epoch == m_Epoch; }
    /// These three return nothing for a result that is too large or too complex.
    std::optional<Dim> Add(const Dim& a, const Dim& b, std::int64_t factor);
    std::optional<Dim> Multiply(const Dim& a, const Dim& b);
    std::optional<Dim> DivideExactly(const Dim& a, const Dim& b);
    /// The divisor must have been guarded to be positive.
    std::optional<Dim> FloorDivide(const Dim& a, const Dim& b);
    /// Divides by the positive atoms that all terms share, which keeps the sign.
    Dim CancelPositiveFactors(Dim size);
    bool GuardEqual(const Dim& size, std::int64_t value);
    bool GuardAtMost(const Dim& size, std::int64_t value);

private:
    using Expression = internal::Expression;

    /// An expression as scale * core + offset. The core has no constant term and no common factor, and its first
    /// coefficient is positive. Facts are kept about cores, so that 2n + 1 profits from what is known of n.
    struct Factored
    {
        Dim core;
        std::int64_t scale;
        std::int64_t offset;
    };

    /// A guard, and what to restore if it is taken back.
    struct Change
    {
        Guard guard;
        Interval previous;
        const Expression* replaced = nullptr;
    };

    /// An earlier result of Add(), Multiply() or DivideExactly(). Guards have no bearing on those.
    struct Memo
    {
        std::array<std::uint64_t, 4> key = {};
        std::optional<Dim> result;
    };

    template <typename Combine>
    std::optional<Dim> Calculate(unsigned function, const Dim& a, const Dim& b, std::int64_t factor,
                                 const Combine& combine);
    Expression& Edit(const Dim& size) { return m_Expressions[size.GetExpression()->id]; }
    std::optional<Dim> Intern(std::optional<Polynomial> polynomial);
    Dim AddAtom(Atom atom, std::int64_t hint);
    std::optional<Dim> MakeQuotient(const Dim& a, const Dim& b);
    std::optional<Dim> Rebuild(const Dim& size);
    Factored Factor(const Dim& size);
    Interval KnownBoundsOf(const Dim& size) const;
    Interval BoundsOf(const Dim& size);
    Interval BoundsOfAtom(AtomId id);
    bool Mentions(const Dim& size, AtomId atom) const;
    void Record(const Dim& core, const Interval& interval, bool excludes);
    void SolveForAtom(const Dim& core, std::int64_t value);

    std::vector<Parameter> m_Parameters;
    std::vector<Atom> m_Atoms;
    std::deque<Expression> m_Expressions;
    std::map<Polynomial, std::uint32_t> m_Ids;
    std::vector<Memo> m_Memos; ///< A direct-mapped cache.
    std::vector<Change> m_Log;
    std::uint64_t m_Epoch = 1; ///< Changes whenever the facts do.
    OriginPtr m_Origin;
    bool m_IsFrozen = false;
};

/// "length <= 512"
std::string ToFormula(const ShapeEnv::Guard& guard);

/// The value of a polynomial, given those of its atoms. Returns nothing if it overflows.
template <typename ValueOfAtom>
std::optional<std::int64_t> EvaluatePolynomial(const Polynomial& polynomial, const ValueOfAtom& valueOf)
{
    std::int64_t sum = 0;
    for (const PolynomialTerm& term : polynomial)
    {
        std::int64_t product = term.coefficient;
        for (const AtomId atom : term.monomial)
        {
            if (__builtin_mul_overflow(product, valueOf(atom), &product))
                return std::nullopt;
        }
        if (__builtin_add_overflow(sum, product, &sum))
            return std::nullopt;
    }
    return sum;
}

} // namespace ulna
