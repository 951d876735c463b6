// What /proc and /sys say of the CPUs and the memory that the process may use.
#include "base/Format.hpp"
#include "base/OpenDescriptor.hpp"
#include "base/Quotas.hpp"
#include "base/Topology.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <vector>

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

namespace ulna::platform
{
namespace
{

/// Reads a file of /proc or /sys, which reports no size. Returns an empty string if it cannot be read.
std::string ReadText(const std::string& path)
{
    std::string text;
    const OpenDescriptor file(path);
    if (file.Get() < 0)
        return text;
    std::array<char, 1024> piece = {};
    for (ssize_t count = 0; (count = read(file.Get(), piece.data(), piece.size())) > 0;)
        text.append(piece.data(), static_cast<std::size_t>(count));
    return text;
}

/// Returns the text before the first separator, and removes both from `text`.
std::string_view TakeField(std::string_view& text, char separator)
{
    const std::string_view field = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(field.size() + 1, text.size()));
    return field;
}

/// The number that the text starts with, or 0.
template <typename T = unsigned>
T ParseNumber(std::string_view text)
{
    T number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number);
    return number;
}

/// How many CPUs a list such as "0-3,8" names. It is at least 1.
std::int64_t CountListedCpus(std::string_view list)
{
    std::int64_t count = 0;
    while (!list.empty())
    {
        std::string_view range = TakeField(list, ',');
        const unsigned first = ParseNumber(TakeField(range, '-'));
        count += std::int64_t{std::max(ParseNumber(range), first)} - first + 1;
    }
    return std::max<std::int64_t>(count, 1);
}

std::string ReadOfCpu(const std::string& root, std::size_t cpu, std::string_view file)
{
    return ReadText(Format("{}/sys/devices/system/cpu/cpu{}/{}", root, cpu, file));
}

bool IsLittle(std::uint64_t capacity, std::uint64_t greatest) { return 2 * capacity < greatest; }

struct Group
{
    std::string folder;
    bool isVersion2;
};

/// Lists the process's control groups that may have this controller, together with their ancestors.
std::vector<Group> ListGroups(const std::string& root, std::string_view controller)
{
    std::vector<Group> groups;
    const std::string text = ReadText(root + "/proc/self/cgroup");
    for (std::string_view lines = text; !lines.empty();)
    {
        // A line is "number:controllers:path". Version 2 names no controllers.
        std::string_view path = TakeField(lines, '\n');
        TakeField(path, ':');
        const std::string_view controllers = TakeField(path, ':');
        if (!controllers.empty() && Format(",{},", controllers).find(Format(",{},", controller)) == std::string::npos)
            continue;
        // In a container the path may be the host's, while the container's own group is at the mount point. Walking up
        // to the mount point covers both cases.
        for (std::size_t end = path.size(); end != std::string_view::npos; end = path.rfind('/'))
        {
            path = path.substr(0, end);
            groups.push_back({Format("{}/sys/fs/cgroup/{}{}", root, controllers, path), controllers.empty()});
        }
    }
    return groups;
}

/// Reads the CPU quota of one control group. An unlimited group has "max" or "-1" in its file.
unsigned ReadCpuQuota(const std::string& folder, bool isVersion2)
{
    const std::string text =
        isVersion2 ? ReadText(folder + "/cpu.max")
                   : ReadText(folder + "/cpu.cfs_quota_us") + ' ' + ReadText(folder + "/cpu.cfs_period_us");
    std::string_view rest = text;
    const auto quota = ParseNumber<std::uint64_t>(TakeField(rest, ' '));
    const auto period = ParseNumber<std::uint64_t>(TakeField(rest, ' '));
    return quota == 0 || period == 0 ? NoCpuQuota
                                     : static_cast<unsigned>(std::clamp<std::uint64_t>(quota / period, 1, NoCpuQuota));
}

} // namespace

unsigned FindCpuQuota(const std::string& root)
{
    unsigned least = NoCpuQuota;
    for (const Group& group : ListGroups(root, "cpu"))
        least = std::min(least, ReadCpuQuota(group.folder, group.isVersion2));
    return least;
}

std::uint64_t FindMemoryQuota(const std::string& root)
{
    auto least =
        static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
    if (rlimit addresses = {}; getrlimit(RLIMIT_AS, &addresses) == 0)
        least = std::min<std::uint64_t>(least, addresses.rlim_cur);
    for (const Group& group : ListGroups(root, "memory"))
    {
        const std::string text = ReadText(group.folder + (group.isVersion2 ? "/memory.max" : "/memory.limit_in_bytes"));
        std::uint64_t quota = least;
        std::from_chars(text.data(), text.data() + text.size(), quota);
        least = std::min(least, quota);
    }
    return least;
}

Topology ReadTopology(const std::string& root)
{
    const auto read = [&root](std::size_t cpu, std::string_view file) { return ReadOfCpu(root, cpu, file); };
    std::vector<unsigned> capacities;
    while (const unsigned capacity = ParseNumber(read(capacities.size(), "cpu_capacity")))
        capacities.push_back(capacity);
    // It is CPU 0 if there are no capacities.
    const auto fastest = static_cast<std::size_t>(std::ranges::max_element(capacities) - capacities.begin());

    Topology topology;
    for (const std::uint64_t capacity : capacities)
        ++(IsLittle(capacity, capacities[fastest]) ? topology.littleCpus : topology.bigCpus);
    const std::int64_t threadsPerCore = CountListedCpus(read(fastest, "topology/thread_siblings_list"));
    // Linux lists a CPU's caches from the innermost out.
    for (unsigned index = 0;; ++index)
    {
        const auto cache = [&](const char* file) { return read(fastest, Format("cache/index{}/{}", index, file)); };
        const unsigned level = ParseNumber(cache("level"));
        if (level == 0)
            return topology;
        if (cache("type").starts_with("Instruction"))
            continue;
        const std::int64_t bytes = std::int64_t{ParseNumber(cache("size"))} * 1024; // It is written as "512K".
        const std::int64_t cores =
            std::max<std::int64_t>(CountListedCpus(cache("shared_cpu_list")) / threadsPerCore, 1);
        if (level <= 2)
            (level == 1 ? topology.l1Bytes : topology.l2Bytes) = bytes / cores;
        if (level >= 2)
            topology.lastCacheBytes = bytes;
    }
}

unsigned CountUsefulCpus(Span<unsigned> allowed, const std::string& root)
{
    std::vector<std::uint64_t> capacities;
    for (const unsigned cpu : allowed)
    {
        capacities.push_back(ParseNumber(ReadOfCpu(root, cpu, "cpu_capacity")));
        if (capacities.back() == 0)
            return static_cast<unsigned>(allowed.size());
    }
    const std::uint64_t greatest = capacities.empty() ? 0 : std::ranges::max(capacities);
    unsigned bigCpus = 0;
    std::uint64_t ofBig = 0;
    std::uint64_t ofLittle = 0;
    for (const std::uint64_t capacity : capacities)
    {
        bigCpus += !IsLittle(capacity, greatest);
        (IsLittle(capacity, greatest) ? ofLittle : ofBig) += capacity;
    }
    return ofLittle > ofBig ? static_cast<unsigned>(allowed.size()) : bigCpus;
}

unsigned ChooseThreadCount()
{
    cpu_set_t mask;
    if (sched_getaffinity(0, sizeof mask, &mask) != 0)
        return 1;
    std::vector<unsigned> allowed;
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu)
    {
        if (CPU_ISSET(cpu, &mask))
            allowed.push_back(cpu);
    }
    return std::min(CountUsefulCpus(allowed), FindCpuQuota());
}

} // namespace ulna::platform
