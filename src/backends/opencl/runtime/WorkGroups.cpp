#include "runtime/WorkGroups.hpp"

#include "Text.hpp"
#include "runtime/Cache.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <sstream>

namespace ulna::opencl
{
namespace
{

/// A whole number of warps on every GPU that has them, and few enough for any to keep several groups going.
constexpr std::size_t UsualItems = 64;

/// Powers of two whose product is at most `total`, with at most `widest` along axis 0.
Range Spread(std::size_t total, std::size_t widest, const Range& items, const DeviceLimits& limits)
{
    Range size = {};
    total = std::bit_floor(std::min(total, limits.groupItems));
    for (std::size_t axis = 0; axis < size.size(); ++axis)
    {
        size[axis] = std::min(
            {axis == 0 ? widest : total, total, std::bit_ceil(items[axis]), std::bit_floor(limits.groupSize[axis])});
        total /= size[axis];
    }
    return size;
}

std::vector<Range> ListCandidates(unsigned level, const Range& items, const DeviceLimits& limits)
{
    std::vector<Range> sizes = {WorkGroups::Guess(items, limits)};
    const std::size_t reach = std::size_t{1} << level;
    for (std::size_t total = UsualItems / reach; total <= UsualItems * reach; total *= 2)
    {
        for (std::size_t widest = total; widest > 0; widest /= 16 / reach)
        {
            if (const Range size = Spread(total, widest, items, limits); std::ranges::count(sizes, size) == 0)
                sizes.push_back(size);
        }
    }
    return sizes;
}

} // namespace

bool Fits(const Range& groupSize, const DeviceLimits& limits)
{
    const auto within = [](std::size_t size, std::size_t limit) { return size > 0 && size <= limit; };
    return std::ranges::equal(groupSize, limits.groupSize, within) &&
           groupSize[0] * groupSize[1] * groupSize[2] <= limits.groupItems;
}

std::string WorkGroups::MakeKey(const std::string& source, const Range& items) const
{
    return Digest(Format("{}{} {} {}\n{}", m_Device.GetIdentity(), items[0], items[1], items[2], source));
}

std::optional<Range> WorkGroups::FindTuned(const std::string& key, const DeviceLimits& limits)
{
    if (!std::exchange(m_IsLoaded, true))
        Load();
    const auto found = m_Tuned.find(key);
    return found != m_Tuned.end() && Fits(found->second, limits) ? std::optional(found->second) : std::nullopt;
}

Range WorkGroups::Guess(const Range& items, const DeviceLimits& limits)
{
    // A CPU driver recompiles a kernel for each work-group size, so only two sizes are ever used there.
    if (limits.isCpu)
        return Spread(UsualItems, items[1] > 1 ? 8 : UsualItems, {UsualItems, UsualItems, 1}, limits);
    return Spread(UsualItems, UsualItems, items, limits);
}

Range WorkGroups::Tune(const std::string& key, const Range& items, const DeviceLimits& limits,
                       const std::function<std::int64_t(const Range&)>& time)
{
    Range best = {};
    std::int64_t least = std::numeric_limits<std::int64_t>::max();
    for (const Range& size : ListCandidates(m_Options.tuning, items, limits))
    {
        // The first launch at a size may find cold caches.
        for (unsigned attempt = 0; attempt <= m_Options.tuning; ++attempt)
        {
            if (const std::int64_t taken = time(size); taken < least)
                std::tie(best, least) = std::pair(size, taken);
        }
    }
    m_IsSaved = false;
    return m_Tuned[key] = best;
}

void WorkGroups::Load()
{
    std::istringstream file(ReadCacheFile(m_Options.tuningFile));
    for (std::string line; std::getline(file, line);)
    {
        std::string key;
        Range size = {};
        if (std::istringstream(line) >> key >> size[0] >> size[1] >> size[2])
            m_Tuned.try_emplace(key, size);
    }
}

void WorkGroups::Save()
{
    if (std::exchange(m_IsSaved, true) || m_Options.tuningFile.empty())
        return;
    // Another engine may have added to the file since it was read.
    Load();
    std::string text;
    for (const auto& [key, size] : m_Tuned)
        text += Format("{} {} {} {}\n", key, size[0], size[1], size[2]);
    WriteCacheFile(m_Options.tuningFile, text);
}

} // namespace ulna::opencl
