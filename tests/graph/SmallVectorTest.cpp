#include "internal/SmallVector.hpp"

#include "support/Allocations.hpp"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace ulna
{
namespace
{

TEST(SmallVector, AgreesWithStdVectorAndReleasesItsItems)
{
    using Item = std::shared_ptr<const int>;
    const std::array<Item, 3> items = {std::make_shared<int>(0), std::make_shared<int>(1), std::make_shared<int>(2)};
    std::mt19937 random(1);
    SmallVector<Item, 2> small;
    std::vector<Item> plain;
    for (int step = 0; step < 2000; ++step)
    {
        const Item& item = items[random() % items.size()];
        const auto at = static_cast<std::ptrdiff_t>(random() % (plain.size() + 1));
        switch (random() % 6)
        {
            case 0:
                // One of its own items must survive the growth.
                small.push_back(small.empty() ? item : small.front());
                plain.push_back(plain.empty() ? item : plain.front());
                break;
            case 1:
            case 2:
                small.insert(small.begin() + at, item);
                plain.insert(plain.begin() + at, item);
                break;
            case 3:
                small.erase(small.begin() + at / 2, small.begin() + at);
                plain.erase(plain.begin() + at / 2, plain.begin() + at);
                break;
            case 4: small = SmallVector<Item, 2>(small); break;
            default:
            {
                SmallVector<Item, 2> moved = std::move(small);
                small = {item, item, item};
                small = std::move(moved);
            }
        }
        ASSERT_TRUE(std::ranges::equal(small, plain));
        ASSERT_EQ(item.use_count(), 1 + 2 * std::ranges::count(plain, item));
    }
}

TEST(SmallVector, ACopyThatRunsOutOfMemoryReleasesItsItems)
{
    const auto item = std::make_shared<int>(0);
    using Items = SmallVector<std::shared_ptr<int>, 1>;
    const Items items = {item, item, item};
    const std::size_t failures = test::ForEachFailedAllocation([&](const test::Attempt& attempt) {
        attempt([&] { EXPECT_TRUE(Items(items) == items); });
        EXPECT_EQ(item.use_count(), 4);
    });
    EXPECT_EQ(failures, 2U);
}

} // namespace
} // namespace ulna
