#include "compiler/MemoryPlanner.hpp"

#include "support/Expect.hpp"

#include <ulna/Exceptions.hpp>

namespace ulna::test
{
namespace
{

TEST(MemoryPlanner, KeepsLiveBlocksApartAndAligned)
{
    std::uint64_t arenas = 0;
    std::uint64_t peaks = 0;
    const auto check = [&](unsigned seed) {
        Random random(seed);
        std::vector<Lifetime> blocks(random.Below(60));
        for (Lifetime& block : blocks)
        {
            const std::size_t first = random.Below(40);
            block = {random.Below(1U << random.Below(16)), 1U << random.Below(7), first,
                     first + random.Below(random.OneIn(5) ? 30 : 3)};
        }
        const ArenaPlan plan = PlanArena(blocks);
        for (std::size_t i = 0; i < blocks.size(); ++i)
        {
            const std::uint64_t end = plan.offsets[i] + blocks[i].bytes;
            ASSERT_TRUE(plan.offsets[i] % blocks[i].alignment == 0 && end <= plan.bytes) << i;
            std::uint64_t live = 0;
            for (std::size_t j = 0; j < blocks.size(); ++j)
            {
                if (blocks[j].first > blocks[i].first || blocks[j].last < blocks[i].first)
                    continue;
                live += blocks[j].bytes;
                ASSERT_TRUE(i == j || end <= plan.offsets[j] || plan.offsets[j] + blocks[j].bytes <= plan.offsets[i]);
            }
            ASSERT_LE(live, plan.peakLiveBytes);
        }
        ASSERT_GE(plan.bytes, plan.peakLiveBytes);
        arenas += plan.bytes;
        peaks += plan.peakLiveBytes;
    };
    ForEachSeed(300, check);
    EXPECT_LE(arenas, peaks + peaks / 10);
}

TEST(MemoryPlanner, LooksAheadWhereTimeOrderWouldFragment)
{
    const ArenaPlan plan = PlanArena({{100, 1, 0, 1}, {100, 1, 1, 2}, {200, 1, 2, 3}});
    EXPECT_EQ(plan.peakLiveBytes, 300U);
    EXPECT_EQ(plan.bytes, 300U);
}

TEST(MemoryPlanner, PlansTwentyThousandBlocksThatAreAllAlive)
{
    std::vector<Lifetime> blocks;
    for (std::size_t k = 0; k < 20000; ++k)
        blocks.push_back({64 * (1 + k % 7), 64, k, 40000 - k});
    const ArenaPlan plan = PlanArena(blocks);
    EXPECT_EQ(plan.bytes, plan.peakLiveBytes);
    EXPECT_GT(plan.bytes, 64U * 20000);
}

TEST(MemoryPlanner, RefusesSizesThatOverflow)
{
    EXPECT_REFUSAL(RuntimeException, "out of memory", PlanArena(std::vector<Lifetime>(32, {std::uint64_t{1} << 59})));
}

} // namespace
} // namespace ulna::test
