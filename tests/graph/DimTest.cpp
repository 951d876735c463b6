// Dims behave as plain integers do, at every size that passes their guards, and need few guards to do so.
#include "support/Symbols.hpp"

#include <ulna/Exceptions.hpp>

namespace ulna::test
{
namespace
{

constexpr std::int64_t Greatest = std::numeric_limits<std::int64_t>::max();

/// Random arithmetic and questions on Dims, recorded so that they can be repeated on plain integers.
class Trace
{
public:
    Trace(const Assignment& hints, Random& random) : m_Symbols(hints), m_Random(random)
    {
        m_Steps = {{Given, 0, 0, m_Symbols.a}, {Given, 1, 0, m_Symbols.b}, {Given, 2, 0, m_Symbols.c}};
        for (unsigned k = random.Between(4, 14); k > 0; --k)
        {
            // Steps that are taken back must leave nothing behind that misleads the later ones.
            const std::size_t mark = m_Symbols.env.Mark();
            const std::size_t kept = m_Steps.size();
            for (unsigned tries = random.OneIn(4) ? 4 : 0; tries > 0; --tries)
                Extend(2);
            m_Symbols.env.RollBack(mark);
            m_Steps.resize(kept);
            Extend(4);
        }
        for (Step& step : m_Steps)
            step.simplest = step.result.Simplified();
        m_Symbols.env.SetFrozen(true);
    }

    const Symbols& GetSymbols() const { return m_Symbols; }

    /// It stops at an overflow, where integers wrap and expressions do not.
    void ExpectPlainResults(const Assignment& assignment, const SizeValues& sizes) const
    {
        std::vector<std::int64_t> plain;
        for (const Step& step : m_Steps)
        {
            const std::optional<std::int64_t> value = step.kind == Given    ? assignment[step.left]
                                                      : step.kind == Number ? step.result.Hint()
                                                                            : Apply(step, plain);
            if (!value)
                return;
            for (const Dim& form : {step.result, step.simplest})
            {
                // A term of a polynomial may overflow where the whole does not. Such a run is compiled again.
                ASSERT_EQ(sizes.Evaluate(form).value_or(*value), *value)
                    << "step " << plain.size() << " of kind " << step.kind << ", " << ToFormula(form) << ", at "
                    << testing::PrintToString(assignment) << " with " << m_Symbols.ListGuards();
            }
            plain.push_back(*value);
        }
    }

private:
    enum Kind
    {
        Given,
        Number,
        Sum,
        Difference,
        Product,
        Quotient,
        Remainder,
        Floor,
        Ceiling,
        Exact,
        // The rest are questions. Those that compare give 0 or 1.
        Least,
        Most,
        Equal,
        AtMost,
        Below,
        EqualShapes,
        AreSame,
        Pinned,
        Count,
    };

    struct Step
    {
        Kind kind = Given;
        std::size_t left = 0;
        std::size_t right = 0;
        Dim result = {};
        Dim simplest = {};
    };

    std::size_t Operand()
    {
        if (!m_Random.OneIn(3))
            return m_Random.OneIn(3) ? m_Steps.size() - 1 : m_Random.Below(m_Steps.size());
        const std::int64_t magnitude = m_Random.OneIn(30) ? Greatest >> m_Random.Below(40) : m_Random.Below(9);
        // A number that equals a hint is the one that a missing guard would confuse with it.
        m_Steps.push_back({Number, 0, 0,
                           m_Random.OneIn(4)   ? m_Steps[m_Random.Below(m_Steps.size())].result.Hint()
                           : m_Random.OneIn(5) ? -magnitude
                                               : magnitude});
        return m_Steps.size() - 1;
    }

    /// One step in `rarity` is a question.
    void Extend(unsigned rarity)
    {
        const auto kind = static_cast<Kind>(m_Random.OneIn(rarity) ? m_Random.Between(Least, Count - 1)
                                                                   : m_Random.Between(Sum, Exact));
        const std::size_t left = Operand();
        const std::size_t right = Operand();
        const Dim x = m_Steps[left].result;
        const Dim y = m_Steps[right].result;
        if (kind >= Quotient && kind <= Exact)
        {
            m_Steps.push_back({Number, 0, 0, 0});
            m_Steps.push_back({Equal, right, m_Steps.size() - 1, y == 0});
            if (y.Hint() == 0)
                return;
        }
        if (const std::optional<Dim> result = Apply(kind, x, y))
            m_Steps.push_back({kind, left, right, *result});
    }

    std::optional<Dim> Apply(Kind kind, const Dim& x, const Dim& y) const
    {
        switch (kind)
        {
            case Sum: return x + y;
            case Difference: return x - y;
            case Product: return x * y;
            case Quotient: return x / y;
            case Remainder: return x % y;
            case Floor: return FloorDivide(x, y);
            case Ceiling: return CeilDivide(x, y);
            case Exact: return ExactQuotient(x, y);
            case Least: return MinOf(x, y);
            case Most: return MaxOf(x, y);
            case Equal: return x == y;
            case AtMost: return x <= y;
            case Below: return x < y;
            case EqualShapes:
            {
                SymShape first = {0, m_Symbols.a};
                SymShape second = {0, m_Symbols.b};
                first[0] = x;
                second[0] = y;
                return first == second;
            }
            case AreSame: return Same(x, y) ? std::optional(Dim(1)) : std::nullopt;
            default: return x.IsConstant() ? x.Hint() : x.Pin();
        }
    }

    static std::optional<std::int64_t> Apply(const Step& step, const std::vector<std::int64_t>& plain)
    {
        __extension__ using Wide = __int128;
        const Wide x = plain[step.left];
        const Wide y = plain[step.right];
        const auto compute = [&]() -> Wide {
            switch (step.kind)
            {
                case Sum: return x + y;
                case Difference: return x - y;
                case Product: return x * y;
                case Quotient: return x / y;
                case Remainder: return x % y;
                case Floor: return x / y - (x % y != 0 && (x < 0) != (y < 0));
                case Ceiling: return x / y + (x % y != 0 && (x < 0) == (y < 0));
                case Exact: EXPECT_TRUE(x % y == 0); return x / y;
                case Least: return x < y ? x : y;
                case Most: return x < y ? y : x;
                case Equal:
                case AreSame: return x == y;
                case AtMost: return x <= y;
                case Below: return x < y;
                case EqualShapes: return x == y && plain[0] == plain[1];
                default: return x;
            }
        };
        const Wide result = compute();
        return result < -Greatest || result > Greatest ? std::nullopt
                                                       : std::optional(static_cast<std::int64_t>(result));
    }

    Symbols m_Symbols;
    Random& m_Random;
    std::vector<Step> m_Steps;
};

TEST(Dims, AgreeWithPlainIntegersWhereverTheirGuardsPass)
{
    constexpr unsigned seeds = 6000;
    constexpr unsigned tries = 60;
    unsigned admitted = 0;
    ForEachSeed(seeds, [&](unsigned seed) {
        Random random(seed);
        const std::vector<Assignment> assignments = DrawAssignments(random, tries);
        const Trace trace(assignments[0], random);
        SizeValues sizes(trace.GetSymbols().env);
        EXPECT_TRUE(sizes.Bind(assignments[0])) << trace.GetSymbols().ListGuards();
        for (const Assignment& assignment : assignments)
        {
            if (HasFailure() || !sizes.Bind(assignment))
                continue;
            trace.ExpectPlainResults(assignment, sizes);
            admitted += assignment != assignments[0];
        }
    });
    // Pinning everything would pass too.
    EXPECT_GT(admitted, seeds * tries / 3);
}

TEST(Dims, NeedNoGuardForCommonIdentities)
{
    Symbols symbols({4, 4, 8});
    const auto& [env, a, b, c] = symbols;
    EXPECT_TRUE(Same(a + b - a, b));
    EXPECT_TRUE(Same((a + b) * (a - b), a * a - b * b));
    EXPECT_TRUE(Same(a * b * 384 / (a * 12) / b, 32));
    EXPECT_TRUE(Same((a * b + a) / (b + 1), a));
    EXPECT_TRUE(Same(a * 6 % 3, 0));
    EXPECT_TRUE(Same((2 * a + 1) / 2, a));
    EXPECT_TRUE(Same((a - 1) / 2 + 1, (a + 1) / 2));
    EXPECT_TRUE(Same(((a + 1) / 2 + 1) / 2, (a + 3) / 4));
    EXPECT_TRUE(Same(MinOf(a, Greatest), a) && Same(MaxOf(a - 1, 0), a - 1) && Same(ClampTo(a, 0, a + b), a));
    EXPECT_TRUE(a > 1 && a != 0 && a * b > a && a + b > b && a / 2 >= 1 && 2 * a != 7);
    EXPECT_TRUE(SymShape({a, b, 3}) != SymShape({b, c, 4}));
    EXPECT_TRUE(SymShape({a, b}) != SymShape({c, 1}));
    EXPECT_TRUE(SymShape({a, b, 3}).GetNumElements() == SymShape({3 * b, a}).GetNumElements());
    EXPECT_FALSE(Same(a, b) || Same(a, 4) || Same(2 * a, c) || ExactQuotient(c, a) || ExactQuotient(a, 2));
    EXPECT_EQ(symbols.ListGuards(), "");
}

TEST(Dims, GuardEachComparisonWhicheverWayItGoes)
{
    const auto guardsOf = [](const auto& compare) {
        Symbols symbols({4, 4, 8});
        compare(symbols.a, symbols.b, symbols.c);
        return symbols.ListGuards();
    };
#define EXPECT_GUARDS(guards, test)                                                                                    \
    EXPECT_EQ(guardsOf([]([[maybe_unused]] Dim a, [[maybe_unused]] Dim b, [[maybe_unused]] Dim c) { return test; }),   \
              guards)
    EXPECT_GUARDS("a <= 512", a <= 512);
    EXPECT_GUARDS("a >= 4", 2 * a + 1 <= 8);
    EXPECT_GUARDS("a <= 5", 10 - 2 * a >= 0);
    EXPECT_GUARDS("a == 4", a.Pin());
    EXPECT_GUARDS("a != 5", a == 5 || a == 5);
    EXPECT_GUARDS("a >= 3", a == 2);
    EXPECT_GUARDS("b == a", a == b);
    EXPECT_GUARDS("b == a", a * c == b * c);
    EXPECT_GUARDS("c == b + a", c == a + b);
    EXPECT_GUARDS("a <= 9", a < 100 && a < 10 && a < 50);
#undef EXPECT_GUARDS
}

TEST(Dims, LearnFromTheirGuardsUntilThoseAreTakenBack)
{
    Symbols symbols({3, 5, 8});
    const auto& [env, a, b, c] = symbols;
    EXPECT_TRUE(a <= 100);
    const std::size_t mark = env.Mark();
    EXPECT_TRUE(c == a + b && a.Pin() == 3);
    EXPECT_TRUE(Same(c - b, 3) && a.IsConstant());
    EXPECT_TRUE(symbols.Admits({3, 6, 9}));
    EXPECT_FALSE(symbols.Admits({3, 6, 8}) || symbols.Admits({4, 5, 9}));

    symbols.env.RollBack(mark);
    EXPECT_FALSE(Same(c, a + b) || a.IsConstant());
    EXPECT_EQ(symbols.ListGuards(), "a <= 100");
    EXPECT_TRUE(symbols.Admits({100, 2, 2}));
}

TEST(Dims, AreConstantsAtZeroAndOne)
{
    const Symbols symbols({0, 1, 2});
    EXPECT_TRUE(symbols.a.IsConstant() && symbols.b.IsConstant() && !symbols.c.IsConstant());
    EXPECT_TRUE(symbols.Admits({0, 1, ShapeEnv::SymbolBounds.high}));
    for (const Assignment& other :
         std::vector<Assignment>{{2, 1, 2}, {0, 2, 2}, {0, 1, 1}, {0, 1, 0}, {0, 1, ShapeEnv::SymbolBounds.high + 1}})
        EXPECT_FALSE(symbols.Admits(other));
}

TEST(Dims, ShareASymbolOnlyIfNamesAndHintsAgree)
{
    ShapeEnv env;
    const Dim first = env.AddParameter(5, true, "n");
    EXPECT_TRUE(Same(env.AddParameter(5, true, "n"), first));
    EXPECT_FALSE(Same(env.AddParameter(6, true, "n"), first + 1));
    EXPECT_TRUE(env.AddParameter(7, false, "").IsConstant());
    SizeValues sizes(env);
    EXPECT_TRUE(sizes.Bind({9, 9, 2, 7}));
    EXPECT_FALSE(sizes.Bind({9, 8, 2, 7}) || sizes.Bind({9, 9, 2, 8}));
}

TEST(Dims, RefuseANewGuardOnceFrozen)
{
    Symbols symbols({3, 5, 8});
    EXPECT_TRUE(symbols.a <= 10);
    symbols.env.SetFrozen(true);
    EXPECT_TRUE(symbols.a <= 20);
    EXPECT_REFUSAL(RuntimeException, "has no guard for: b", symbols.b.Pin());
}

TEST(Dims, NeverWrapUnnoticed)
{
    Symbols symbols({3, 5, 8});
    const Dim cube = symbols.a * symbols.a * symbols.a;
    const Dim area = symbols.a * symbols.b;
    SizeValues sizes(symbols.env);
    ASSERT_TRUE(sizes.Bind({1 << 30, 8, 2}));
    EXPECT_EQ(sizes.Evaluate(cube), std::nullopt);
    EXPECT_REFUSAL(InvalidArgumentException, "the size a*a*a is too large", sizes(cube));
    EXPECT_EQ(sizes(area), std::int64_t{1} << 33);
    EXPECT_THROW(sizes(SymShape{area}), Exception);

    // What overflows at the hints, or grows too complex, is pinned.
    EXPECT_EQ((symbols.b * Greatest).Hint(), (Dim(5) * Greatest).Hint());
    Dim power = 1;
    for (int k = 0; k < 12; ++k)
        power *= symbols.c;
    EXPECT_EQ(power.Hint(), std::int64_t{1} << 36);
    EXPECT_TRUE(symbols.Admits({4, 5, 8}));
    EXPECT_FALSE(symbols.Admits({3, 6, 8}) || symbols.Admits({3, 5, 9}));
    EXPECT_REFUSAL(LayerValidationException, "divided by 0", symbols.a / (symbols.b - 5));
}

TEST(Dims, AreWrittenInTheModelsSymbols)
{
    const Symbols symbols({3, 5, 8});
    const auto& [env, a, b, c] = symbols;
    EXPECT_EQ(ToFormula(2 * a + 1), "2*a + 1");
    EXPECT_EQ(ToFormula(4 - a * b), "-a*b + 4");
    EXPECT_EQ(ToFormula((a + 1) / 2), "(a + 1)//2");
    EXPECT_EQ(ToFormula(c / b * 3), "3*(c//b)");
    EXPECT_EQ(ToFormula(SymShape{1, a, 384}), "[1,a,384]");
}

} // namespace
} // namespace ulna::test
