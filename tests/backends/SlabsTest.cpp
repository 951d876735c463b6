#include "base/Slabs.hpp"

#include "base/Budget.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <vector>

namespace ulna
{
namespace
{

constexpr std::size_t BlockBytes = 700'001;

/// Enough blocks to fill more than one slab. Block k is filled with the byte k.
std::vector<std::shared_ptr<void>> FillBlocks(platform::Slabs& slabs)
{
    std::vector<std::shared_ptr<void>> blocks;
    for (int k = 0; k < 110; ++k)
        std::memset(blocks.emplace_back(slabs.Allocate(BlockBytes)).get(), k, BlockBytes);
    return blocks;
}

bool Holds(const std::shared_ptr<void>& block, std::size_t byte)
{
    const auto* first = static_cast<const unsigned char*>(block.get());
    return *first == byte && std::memcmp(first, first + 1, BlockBytes - 1) == 0;
}

TEST(Slabs, AFreedBlockGivesItsPagesBackAndLeavesItsNeighboursAlone)
{
    std::vector<std::shared_ptr<void>> blocks;
    {
        platform::Slabs slabs;
        blocks = FillBlocks(slabs);
    }
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    auto* freed = static_cast<std::byte*>(blocks[51].get());
    ASSERT_LT(static_cast<std::size_t>(freed - static_cast<std::byte*>(blocks[50].get())), BlockBytes + page);
    for (std::size_t k = 1; k < blocks.size(); k += 2)
        blocks[k].reset();

    std::vector<unsigned char> resident(BlockBytes / page);
    ASSERT_EQ(mincore(freed, resident.size() * page, resident.data()), 0);
    EXPECT_TRUE(std::ranges::none_of(resident, [](unsigned char flags) { return flags & 1; }));
    for (std::size_t k = 0; k < blocks.size(); k += 2)
        EXPECT_TRUE(Holds(blocks[k], k)) << k;
}

TEST(Slabs, BlocksAreChargedUntilTheyAreFreed)
{
    const auto account = std::make_shared<budget::Account>();
    const budget::Scope scope(&account);
    platform::Slabs slabs;
    std::vector<std::shared_ptr<void>> blocks = FillBlocks(slabs);
    EXPECT_EQ(account->heldBytes, blocks.size() * BlockBytes);
    const std::weak_ptr<void> watcher = blocks.back();
    blocks.clear();
    EXPECT_EQ(account->heldBytes, 0U);
    EXPECT_TRUE(Holds(FillBlocks(slabs)[20], 20));
}

} // namespace
} // namespace ulna
