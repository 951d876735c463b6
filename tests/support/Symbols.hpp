// Open sizes with no model around them.
#pragma once

#include "graph/sizes/SizeValues.hpp"
#include "support/Expect.hpp"

namespace ulna::test
{

using Assignment = std::vector<std::int64_t>;

/// Three open sizes, named "a", "b" and "c".
struct Symbols
{
    explicit Symbols(const Assignment& hints)
        : a(env.AddParameter(hints[0], true, "a")), b(env.AddParameter(hints[1], true, "b")),
          c(env.AddParameter(hints[2], true, "c"))
    {}

    /// Joined by "; ".
    std::string ListGuards() const
    {
        std::string text;
        for (const ShapeEnv::Guard& guard : env.ListGuards())
            text += (text.empty() ? "" : "; ") + ToFormula(guard);
        return text;
    }

    bool Admits(const Assignment& values) const { return SizeValues(env).Bind(values); }

    ShapeEnv env;
    Dim a;
    Dim b;
    Dim c;
};

/// Mostly small, so that sizes are often equal by chance, or are 0 or 1.
inline std::int64_t DrawSize(Random& random)
{
    if (random.OneIn(20))
        return random.OneIn(2) ? random.Below(2) : std::int64_t{1} << random.Between(10, 31);
    return random.Between(2, random.OneIn(3) ? 40 : 8);
}

/// The hints first, and then assignments that keep some of the hints, or keep some sizes equal.
inline std::vector<Assignment> DrawAssignments(Random& random, unsigned count)
{
    std::vector<Assignment> assignments = {{DrawSize(random), DrawSize(random), DrawSize(random)}};
    while (assignments.size() < count)
    {
        Assignment next = assignments.front();
        for (std::size_t k = 0; k < next.size(); ++k)
            next[k] = random.OneIn(4) ? next[k] : k > 0 && random.OneIn(5) ? next[random.Below(k)] : DrawSize(random);
        assignments.push_back(next);
    }
    return assignments;
}

} // namespace ulna::test
