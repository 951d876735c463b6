// Bounds on an integer, and arithmetic on them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace ulna
{

/// Both ends are included. An end at Unbounded or -Unbounded stands for no bound.
struct Interval
{
    static constexpr std::int64_t Unbounded = std::numeric_limits<std::int64_t>::max();

    std::int64_t low = -Unbounded;
    std::int64_t high = Unbounded;

    bool Contains(std::int64_t value) const { return low <= value && value <= high; }
    Interval Intersect(const Interval& other) const { return {std::max(low, other.low), std::min(high, other.high)}; }

    friend Interval operator+(const Interval& a, const Interval& b)
    {
        return {AddEnds(a.low, b.low, -Unbounded), AddEnds(a.high, b.high, Unbounded)};
    }

    friend Interval operator*(const Interval& a, const Interval& b)
    {
        const auto [least, most] = std::minmax({MultiplyEnds(a.low, b.low), MultiplyEnds(a.low, b.high),
                                                MultiplyEnds(a.high, b.low), MultiplyEnds(a.high, b.high)});
        return {least, most};
    }

private:
    static std::int64_t AddEnds(std::int64_t a, std::int64_t b, std::int64_t none)
    {
        std::int64_t sum = 0;
        return a == none || b == none || __builtin_add_overflow(a, b, &sum) ? none : std::max(sum, -Unbounded);
    }

    static std::int64_t MultiplyEnds(std::int64_t a, std::int64_t b)
    {
        std::int64_t product = 0;
        if (__builtin_mul_overflow(a, b, &product))
            return (a < 0) == (b < 0) ? Unbounded : -Unbounded;
        return std::max(product, -Unbounded);
    }
};

} // namespace ulna
