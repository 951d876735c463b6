#include "base/Platform.hpp"

#include "base/Budget.hpp"
#include "base/Fork.hpp"
#include "base/Format.hpp"
#include "base/PageRecycling.hpp"
#include "base/Quotas.hpp"
#include "base/Topology.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <new>
#include <system_error>
#include <utility>
#include <vector>

#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

namespace ulna::platform
{
namespace
{

[[noreturn]] void ThrowOutOfMemory(std::uint64_t bytes)
{
    Throw<RuntimeException>("out of memory: cannot allocate {} bytes", bytes);
}

[[noreturn]] void ThrowSystemError(int code)
{
    Throw<FileNotFoundException>("cannot open it: {}", std::generic_category().message(code));
}

/// Reads a file of /proc or /sys, which reports no size. Returns an empty string if it cannot be read.
std::string ReadText(const std::string& path)
{
    std::string text;
    const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return text;
    std::array<char, 1024> piece = {};
    for (ssize_t count = 0; (count = read(file, piece.data(), piece.size())) > 0;)
        text.append(piece.data(), static_cast<std::size_t>(count));
    close(file);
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

/// A large block, within a mapping of its own.
struct MappedBlock
{
    std::byte* mapping = nullptr;
    std::byte* end = nullptr; ///< The end of the mapping.
    std::byte* memory = nullptr;
    bool hasHugePages = false;

    void Unmap() const
    {
        if (mapping)
            munmap(mapping, static_cast<std::size_t>(end - mapping));
    }
};

// See PageRecycling.hpp.
thread_local unsigned recyclingDepth = 0;
thread_local MappedBlock spareBlock;

/// Takes the spare block and trims it to `bytes`. If it does not suit, it is freed and the result has no mapping.
MappedBlock TakeSpareBlock(std::uint64_t bytes)
{
    MappedBlock block = std::exchange(spareBlock, {});
    if (block.hasHugePages != (bytes >= HugePageBytes) || static_cast<std::uint64_t>(block.end - block.memory) < bytes)
    {
        block.Unmap();
        return {};
    }
    static const auto page = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
    std::byte* const end = block.memory + (bytes + page - 1) / page * page;
    if (end < block.end && munmap(end, static_cast<std::size_t>(block.end - end)) == 0)
        block.end = end;
    return block;
}

/// `room` is extra address space that a later, larger block can reuse. Like the slack that aligns huge pages, it is
/// never touched and so takes no memory.
MappedBlock MapBlock(std::uint64_t bytes, std::uint64_t room)
{
    // Huge pages spare a large block most of its TLB misses.
    const std::uint64_t slack = bytes >= HugePageBytes ? HugePageBytes : 0;
    const std::uint64_t size = bytes + room + slack;
    void* mapped =
        size < bytes ? MAP_FAILED : mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        ThrowOutOfMemory(bytes);
    auto* mapping = static_cast<std::byte*>(mapped);
    if (room > 0)
        // Otherwise a huge page at the block's end could make much of the unused room resident.
        madvise(mapping, size, MADV_NOHUGEPAGE);
    return {mapping, mapping + size, mapping + (slack ? -reinterpret_cast<std::uintptr_t>(mapping) % slack : 0),
            slack > 0};
}

std::shared_ptr<void> AllocateBlock(std::uint64_t bytes, bool isRecycled)
{
    constexpr std::uint64_t worthMapping = std::uint64_t{256} * 1024;
    constexpr std::uint64_t roomToGrow = 8 * HugePageBytes;
    if (bytes < worthMapping)
        return Allocate(bytes);
    budget::Charge charge(bytes);
    MappedBlock block = TakeSpareBlock(bytes);
    if (!block.mapping)
        block = MapBlock(bytes, isRecycled ? roomToGrow : 0);
    if (block.hasHugePages)
        madvise(block.memory, bytes / HugePageBytes * HugePageBytes, MADV_HUGEPAGE);
#ifdef MADV_POPULATE_WRITE
    madvise(block.memory, bytes, MADV_POPULATE_WRITE); // One call costs less than a fault for each page.
#endif
    return {block.memory, [block, isRecycled, charge = std::move(charge)](void* /*memory*/) mutable {
                (isRecycled && recyclingDepth > 0 ? std::exchange(spareBlock, block) : block).Unmap();
                charge.Refund();
            }};
}

/// Found as the library loads: the loader's path may be relative, and the program may change its directory later.
const std::string LibraryFolder = [] {
    std::string folder;
#ifdef ULNA_SHARED
    Dl_info library = {};
    std::array<char, PATH_MAX> path = {};
    if (dladdr(&LibraryFolder, &library) != 0 && realpath(library.dli_fname, path.data()))
        folder = dirname(path.data());
#endif
    return folder;
}();

} // namespace

std::shared_ptr<void> Allocate(std::uint64_t bytes)
{
    constexpr std::align_val_t alignment{MemoryAlignment};
    budget::Charge charge(bytes);
    void* memory = ::operator new(std::max<std::uint64_t>(bytes, 1), alignment, std::nothrow);
    if (!memory)
        ThrowOutOfMemory(bytes);
    return {memory, [charge = std::move(charge)](void* block) mutable {
                ::operator delete(block, alignment);
                charge.Refund();
            }};
}

std::shared_ptr<void> AllocatePages(std::uint64_t bytes) { return AllocateBlock(bytes, false); }
std::shared_ptr<void> AllocateTemporaryPages(std::uint64_t bytes) { return AllocateBlock(bytes, recyclingDepth > 0); }

PageRecycling::PageRecycling() { ++recyclingDepth; }

PageRecycling::~PageRecycling()
{
    if (--recyclingDepth == 0)
        std::exchange(spareBlock, {}).Unmap();
}

std::string ResolvePath(const std::string& path)
{
    std::array<char, PATH_MAX> resolved = {};
    if (!realpath(path.c_str(), resolved.data()))
        ThrowSystemError(errno);
    return resolved.data();
}

std::uint64_t GetDescriptorSize(int descriptor)
{
    struct stat status = {};
    return fstat(descriptor, &status) == 0 ? static_cast<std::uint64_t>(status.st_size) : 0;
}

bool AreSameFile(int descriptor, int other)
{
    struct stat first = {};
    struct stat second = {};
    return fstat(descriptor, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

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

unsigned CountCpus()
{
    cpu_set_t cpus;
    const int allowed = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
    return std::min(static_cast<unsigned>(allowed), FindCpuQuota());
}

Topology ReadTopology(const std::string& root)
{
    const auto read = [&root](std::size_t cpu, std::string_view file) {
        return ReadText(Format("{}/sys/devices/system/cpu/cpu{}/{}", root, cpu, file));
    };
    std::vector<unsigned> capacities;
    while (const unsigned capacity = ParseNumber(read(capacities.size(), "cpu_capacity")))
        capacities.push_back(capacity);
    // It is CPU 0 if there are no capacities.
    const auto fastest = static_cast<std::size_t>(std::ranges::max_element(capacities) - capacities.begin());

    Topology topology;
    for (const std::uint64_t capacity : capacities)
        ++(2 * capacity < capacities[fastest] ? topology.littleCpus : topology.bigCpus);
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

void CallAroundForks(void (*before)(), void (*inParent)(), void (*inChild)())
{
    pthread_atfork(before, inParent, inChild);
}

void* OpenLibrary(const std::string& path, std::string& error)
{
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library)
        error = dlerror();
    return library;
}

void* FindSymbol(void* library, const char* name) { return dlsym(library, name); }

std::string GetLibraryFolder() { return LibraryFolder; }

} // namespace ulna::platform
