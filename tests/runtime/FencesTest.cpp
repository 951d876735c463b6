#include "runtime/memory/ArenaFences.hpp"
#include "support/Expect.hpp"
#include "support/MockBackend.hpp"
#include "support/Models.hpp"

namespace ulna::test
{
namespace
{

TEST(Fences, PartBlocksThatAreAliveTogetherAndKeepTheirAlignment)
{
    ForEachSeed(50, [](unsigned seed) {
        Random random(seed);
        std::vector<Lifetime> blocks(random.Between(1, 20));
        for (Lifetime& block : blocks)
        {
            const unsigned first = random.Below(10);
            block = {random.Between(1, 8) * 32, 64U << random.Below(3), first, first + random.Below(4)};
        }
        const ArenaPlan plan = ArenaFences(blocks, PlanArena(blocks)).GetPlan();
        for (std::size_t a = 0; a < blocks.size(); ++a)
        {
            const std::uint64_t fenceEnd = plan.offsets[a] + blocks[a].bytes + 64;
            EXPECT_EQ(plan.offsets[a] % blocks[a].alignment, 0U);
            EXPECT_TRUE(plan.offsets[a] >= 64 && fenceEnd <= plan.bytes);
            for (std::size_t b = 0; b < blocks.size(); ++b)
            {
                const bool meet = a != b && blocks[a].first <= blocks[b].last && blocks[b].first <= blocks[a].last;
                EXPECT_TRUE(!meet || plan.offsets[b] < plan.offsets[a] || plan.offsets[b] >= fenceEnd);
            }
        }
    });
}

/// Runs four layers. The second's input and output are neighbours in the arena, with no padding between them.
/// After `layer`, it reads one byte at that distance from the start of the tensor that `owner` gave.
void RunAndTouch(const std::string& owner, const std::string& layer, std::ptrdiff_t distance)
{
    const volatile char* tensor = nullptr;
    Abilities mock;
    mock.afterWorkload = [&](const Layer& current, const QueueDescriptor& queue) {
        if (current.GetName() == owner)
            tensor = static_cast<const char*>(queue.m_Outputs[0]->Map());
        if (current.GetName() == layer)
            static_cast<void>(tensor[distance] + 0);
    };
    const auto build = [](Net& net, const Values& in) {
        return Values{net.Abs(net.Add(net.Neg(net.Abs(in[0])), in[0]))};
    };
    EngineOptions options = On({mock});
    options.keepIntermediates = true;
    Verify({{16}}, build, options);
}

TEST(FencesDeathTest, CatchOneByteOutsideATensorAndAReadAfterItsLife)
{
    if (!ArenaFences::AreWanted)
        GTEST_SKIP() << "it needs AddressSanitizer";
    for (const char* owner : {"n0", "n1"})
    {
        RunAndTouch(owner, "n1", 0);
        RunAndTouch(owner, "n1", 63);
        EXPECT_DEATH(RunAndTouch(owner, "n1", 64), "use-after-poison");
        EXPECT_DEATH(RunAndTouch(owner, "n1", -1), "use-after-poison");
    }
    EXPECT_DEATH(RunAndTouch("n1", "n3", 0), "use-after-poison");
}

} // namespace
} // namespace ulna::test
