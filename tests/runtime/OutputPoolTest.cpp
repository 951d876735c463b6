// The memory of outputs, and of tensors between stages, as their sizes change.
#include "base/Budget.hpp"
#include "runtime/memory/TensorPool.hpp"
#include "support/Allocations.hpp"
#include "support/Models.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>
#include <thread>
#include <utility>

namespace ulna::test
{
namespace
{

constexpr std::uint64_t CacheTensors = 60;
constexpr std::uint64_t BytesPerToken = 768;

/// A pool whose blocks are charged to an account, which tells how much memory they take.
class ChargedPool
{
public:
    explicit ChargedPool(TensorPool::Use use, const Limits& limits = {})
        : m_Account(std::make_shared<budget::Account>(limits)), m_Pool(use)
    {}

    /// Takes so many blocks, as one run.
    std::vector<TensorPool::Block> Run(std::uint64_t count, std::uint64_t bytes)
    {
        const budget::Scope scope(&m_Account);
        std::vector<TensorPool::Block> blocks(count);
        const std::size_t before = CountAllocations();
        for (TensorPool::Block& block : blocks)
            block = m_Pool.TakeBlock(bytes);
        m_Pool.EndRun();
        m_AllocatingRuns += CountAllocations() != before ? 1 : 0;
        return blocks;
    }

    std::uint64_t CountBytes() const { return m_Account->heldBytes; }
    unsigned CountAllocatingRuns() const { return m_AllocatingRuns; }

private:
    std::shared_ptr<budget::Account> m_Account;
    TensorPool m_Pool;
    unsigned m_AllocatingRuns = 0;
};

Engine MakeNegatingEngine()
{
    const auto build = [](Net& net, const Values& in) { return Values{net.Neg(in[0])}; };
    return Engine(MakeModel({{4}}, build), {.threads = 1, .allowResize = true});
}

OwnedTensor NegateCopies(Engine& engine, unsigned count, float value)
{
    const Floats input(count, value);
    return engine.Run({{F32({count}), input}})[0];
}

TEST(TensorPool, AGrowingCacheSeldomAllocatesAndLeavesNothingBehind)
{
    for (const TensorPool::Use use : {TensorPool::Use::Internal, TensorPool::Use::Outputs})
    {
        ChargedPool pool(use);
        std::vector<TensorPool::Block> past;
        for (std::uint64_t length = 1; length <= 512; ++length)
        {
            past = pool.Run(CacheTensors, length * BytesPerToken);
            std::set<void*> distinct;
            for (const TensorPool::Block& block : past)
                distinct.insert(block.memory.get());
            ASSERT_EQ(distinct.size(), CacheTensors);
            ASSERT_GE(past[0].bytes, length * BytesPerToken);
            // The past and the present, each rounded up by at most a quarter.
            ASSERT_LE(pool.CountBytes(), CacheTensors * (length + 2) * BytesPerToken * 5 / 2) << length;
        }
        // Both sets of blocks move through four classes in each of nine doublings.
        EXPECT_LE(pool.CountAllocatingRuns(), 2U * 4 * 9);
    }
}

TEST(TensorPool, SizesAtRandomMostlyReuseAFewBlocks)
{
    ChargedPool pool(TensorPool::Use::Outputs);
    std::mt19937 random(1);
    for (int run = 0; run < 1000; ++run)
    {
        const std::uint64_t bytes = (random() % 512 + 1) * BytesPerToken;
        ASSERT_LE(pool.Run(1, bytes)[0].bytes / 2, bytes);
        ASSERT_LE(pool.CountBytes(), BytesPerToken * 512 * 4);
    }
    EXPECT_LT(pool.CountAllocatingRuns(), 250U);
}

TEST(TensorPool, GivesMemoryBackWhenSizesShrink)
{
    for (const TensorPool::Use use : {TensorPool::Use::Internal, TensorPool::Use::Outputs})
    {
        ChargedPool pool(use);
        pool.Run(3, 2 << 20);
        for (int run = 0; run < 16; ++run)
            pool.Run(3, 1000);
        EXPECT_EQ(pool.CountBytes(), 3000U);
    }
}

TEST(TensorPool, DoesNotHoardOutputsThatTheCallerCollected)
{
    ChargedPool pool(TensorPool::Use::Outputs);
    std::vector<TensorPool::Block> collected(100);
    for (TensorPool::Block& block : collected)
        block = pool.Run(1, 1000)[0];
    collected.clear();
    EXPECT_EQ(pool.CountBytes(), 16 * 1000U);
}

TEST(TensorPool, ServesSeveralSequencesThatTakeTurns)
{
    ChargedPool pool(TensorPool::Use::Outputs);
    std::vector<std::vector<TensorPool::Block>> sequences(8);
    for (std::size_t run = 0; run < 200; ++run)
        sequences[run % sequences.size()] = pool.Run(CacheTensors, 1000);
    EXPECT_EQ(pool.CountAllocatingRuns(), sequences.size() + 1);
}

TEST(TensorPool, LeavesOutTheRoomToGrowNearTheMemoryLimit)
{
    ChargedPool pool(TensorPool::Use::Internal, {.maxMemoryBytes = 4200});
    pool.Run(1, 4096);
    EXPECT_EQ(pool.Run(1, 4100)[0].bytes, 4100U);
}

TEST(Outputs, ReuseTheMemoryOfDroppedOnesAlone)
{
    Engine engine = MakeNegatingEngine();
    const OwnedTensor kept = NegateCopies(engine, 1000, 1);
    NegateCopies(engine, 1025, 2);
    const void* const grown = NegateCopies(engine, 1026, 3).GetMemoryArea();
    for (unsigned count = 1027; count < 1060; ++count)
        EXPECT_EQ(NegateCopies(engine, count, 4).GetMemoryArea(), grown);
    EXPECT_EQ(ToFloats(kept), Floats(1000, -1));
}

TEST(Outputs, MayBeDroppedOnAnyThreadAndAfterTheirEngine)
{
    std::optional<Engine> engine = MakeNegatingEngine();
    std::vector<std::jthread> readers;
    for (unsigned run = 0; run < 20; ++run)
    {
        const auto value = static_cast<float>(run);
        readers.emplace_back([value, output = NegateCopies(*engine, 100, value)]() mutable {
            EXPECT_EQ(ToFloats(std::exchange(output, {})), Floats(100, -value));
        });
    }
    const OwnedTensor last = NegateCopies(*engine, 100'000, 1);
    engine.reset();
    EXPECT_EQ(ToFloats(last), Floats(100'000, -1));
}

} // namespace
} // namespace ulna::test
