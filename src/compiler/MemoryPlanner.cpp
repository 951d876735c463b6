#include "compiler/MemoryPlanner.hpp"

#include "base/Format.hpp"
#include "internal/SmallVector.hpp"
#include "tensor/Strides.hpp"

#include <algorithm>
#include <map>
#include <memory_resource>
#include <numeric>
#include <set>

namespace ulna
{
namespace
{

/// How many pairs of simultaneously live blocks the search may examine, over all its rounds.
constexpr std::uint64_t SearchBudget = 2'000'000;
constexpr std::uint64_t MaxRounds = 64;

using Sizes = std::vector<std::uint64_t>;

struct Event
{
    std::size_t step;
    bool isEnd;
    std::size_t block;

    auto operator<=>(const Event&) const = default;
};

/// Best fit in time order: each block gets the smallest free gap that holds it when its life begins. This is fast on
/// any input, but ignores the blocks that come later.
ArenaPlan PlaceInTimeOrder(const std::vector<Event>& events, const Sizes& sizes)
{
    ArenaPlan plan = {Sizes(sizes.size())};
    std::pmr::monotonic_buffer_resource pool(std::pmr::new_delete_resource());
    std::pmr::map<std::uint64_t, std::uint64_t> gapsByOffset(&pool);
    std::pmr::set<std::pair<std::uint64_t, std::uint64_t>> gapsBySize(&pool);
    const auto addGap = [&](std::uint64_t offset, std::uint64_t size) {
        if (size > 0 && gapsByOffset.emplace(offset, size).second)
            gapsBySize.emplace(size, offset);
    };
    const auto takeGap = [&](std::uint64_t offset) {
        const auto gap = gapsByOffset.extract(offset);
        if (gap)
            gapsBySize.erase({gap.mapped(), offset});
        return gap ? gap.mapped() : 0;
    };
    addGap(0, std::accumulate(sizes.begin(), sizes.end(), std::uint64_t{0}));
    for (const Event& event : events)
    {
        std::uint64_t size = sizes[event.block];
        if (!event.isEnd)
        {
            const std::uint64_t offset = gapsBySize.lower_bound({size, 0})->second;
            addGap(offset + size, takeGap(offset) - size);
            plan.offsets[event.block] = offset;
            plan.bytes = std::max(plan.bytes, offset + size);
            continue;
        }
        std::uint64_t offset = plan.offsets[event.block];
        size += takeGap(offset + size);
        if (auto below = gapsByOffset.lower_bound(offset); below != gapsByOffset.begin())
        {
            --below;
            if (below->first + below->second == offset)
            {
                offset = below->first;
                size += takeGap(offset);
            }
        }
        addGap(offset, size);
    }
    return plan;
}

using Neighbours = std::vector<SmallVector<std::size_t, 12>>;

Neighbours FindNeighbours(const std::vector<Event>& events, std::size_t count)
{
    Neighbours neighbours(count);
    std::vector<std::size_t> alive;
    for (const Event& event : events)
    {
        if (event.isEnd)
        {
            std::erase(alive, event.block);
            continue;
        }
        for (const std::size_t other : alive)
            neighbours[other].push_back(event.block);
        neighbours[event.block].Append(alive.begin(), alive.end());
        alive.push_back(event.block);
    }
    return neighbours;
}

/// Gives each block in turn the lowest offset at which it overlaps no placed block that is live at the same time.
ArenaPlan PlaceInOrder(const std::vector<std::size_t>& order, const Sizes& sizes, const Neighbours& neighbours)
{
    ArenaPlan plan = {Sizes(sizes.size())};
    std::vector<bool> placed(sizes.size());
    std::vector<std::pair<std::uint64_t, std::uint64_t>> taken;
    for (const std::size_t block : order)
    {
        taken.clear();
        for (const std::size_t other : neighbours[block])
        {
            if (placed[other])
                taken.emplace_back(plan.offsets[other], plan.offsets[other] + sizes[other]);
        }
        std::ranges::sort(taken);
        std::uint64_t offset = 0;
        for (const auto& [begin, end] : taken)
        {
            if (offset + sizes[block] > begin)
                offset = std::max(offset, end);
        }
        plan.offsets[block] = offset;
        plan.bytes = std::max(plan.bytes, offset + sizes[block]);
        placed[block] = true;
    }
    return plan;
}

} // namespace

ArenaPlan PlanArena(const std::vector<Lifetime>& blocks)
{
    // With every size a multiple of the largest alignment, every offset is one too.
    std::uint64_t alignment = 1;
    for (const Lifetime& block : blocks)
        alignment = std::max(alignment, block.alignment);
    Sizes sizes;
    std::vector<Event> events;
    sizes.reserve(blocks.size());
    events.reserve(2 * blocks.size());
    std::uint64_t total = 0;
    for (const Lifetime& block : blocks)
    {
        events.push_back({block.first, false, sizes.size()});
        events.push_back({block.last, true, sizes.size()});
        sizes.push_back(RoundUp(std::max<std::uint64_t>(block.bytes, 1), alignment));
        if (__builtin_add_overflow(total, sizes.back(), &total))
            throw RuntimeException("out of memory: the tensors take more than 2^64 bytes");
    }
    std::ranges::sort(events);

    std::uint64_t liveBytes = 0;
    std::uint64_t peak = 0;
    std::uint64_t liveBlocks = 0;
    std::uint64_t pairs = blocks.size() + 1;
    for (const Event& event : events)
    {
        liveBytes = event.isEnd ? liveBytes - sizes[event.block] : liveBytes + sizes[event.block];
        pairs += event.isEnd ? 0 : liveBlocks;
        liveBlocks = event.isEnd ? liveBlocks - 1 : liveBlocks + 1;
        peak = std::max(peak, liveBytes);
    }

    ArenaPlan best = PlaceInTimeOrder(events, sizes);
    const std::uint64_t rounds = std::min(MaxRounds, SearchBudget / pairs);
    if (best.bytes > peak && rounds > 0)
    {
        // Placing the largest blocks first is usually best. Blocks that still end above the lower bound move to the
        // front for the next round.
        const Neighbours neighbours = FindNeighbours(events, blocks.size());
        std::vector<std::size_t> order(blocks.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, std::greater(), [&](std::size_t block) { return sizes[block]; });
        for (std::uint64_t round = 0; round < rounds && best.bytes > peak + peak / 100; ++round)
        {
            ArenaPlan plan = PlaceInOrder(order, sizes, neighbours);
            std::ranges::stable_partition(order, [&](std::size_t k) { return plan.offsets[k] + sizes[k] > peak; });
            if (plan.bytes < best.bytes)
                best = std::move(plan);
        }
    }
    best.peakLiveBytes = peak;
    return best;
}

} // namespace ulna
