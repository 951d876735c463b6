// Checks on messages, and seeds.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <string>

#define EXPECT_CONTAINS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, std::string(part), std::string(text))

/// Expects the statement, which comes last so that it may hold commas, to throw `Error` with `part` in its message.
#define EXPECT_REFUSAL(Error, part, ...) EXPECT_CONTAINS(ulna::test::MessageOf<Error>([&] { __VA_ARGS__; }), part)

namespace ulna::test
{

template <typename Error, typename Action>
std::string MessageOf(const Action& action)
{
    try
    {
        action();
    }
    catch (const Error& error)
    {
        return error.what();
    }
    ADD_FAILURE() << "nothing was thrown";
    return {};
}

/// Unlike the standard distributions, it gives the same numbers with every library.
class Random
{
public:
    explicit Random(std::uint64_t seed) : m_State(seed) {}

    unsigned Below(std::size_t limit)
    {
        std::uint64_t x = m_State += 0x9E3779B97F4A7C15U;
        x = (x ^ (x >> 32)) * 0xD6E8FEB86659FD93U;
        x = (x ^ (x >> 32)) * 0xD6E8FEB86659FD93U;
        return static_cast<unsigned>((x >> 32) % limit);
    }
    unsigned Between(unsigned least, unsigned most) { return least + Below(most - least + 1); }
    bool OneIn(unsigned count) { return Below(count) == 0; }

private:
    std::uint64_t m_State;
};

/// Calls check(seed) for `count` seeds from --gtest_random_seed on. It stops at the first that fails, and prints it.
template <typename Check>
void ForEachSeed(unsigned count, const Check& check)
{
    const auto first = static_cast<unsigned>(GTEST_FLAG_GET(random_seed));
    for (unsigned seed = first; seed != first + count && !testing::Test::HasFailure(); ++seed)
    {
        SCOPED_TRACE("--gtest_random_seed=" + std::to_string(seed));
        EXPECT_NO_THROW(check(seed));
    }
}

} // namespace ulna::test
