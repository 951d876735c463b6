#include "base/Platform.hpp"

#include "base/Budget.hpp"
#include "base/Fork.hpp"
#include "base/Format.hpp"
#include "base/PageRecycling.hpp"
#include "base/Rounding.hpp"

#include <ulna/Span.hpp>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <new>
#include <system_error>
#include <utility>
#include <vector>

#include <dlfcn.h>
#include <libgen.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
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

std::string GetBuildId()
{
    std::string id;
    const auto visit = [](dl_phdr_info* object, std::size_t /*size*/, void* result) {
        const Span<ElfW(Phdr)> segments(object->dlpi_phdr, object->dlpi_phnum);
        const auto own = reinterpret_cast<std::uintptr_t>(&LibraryFolder) - object->dlpi_addr;
        if (std::ranges::none_of(segments, [own](const auto& part) { return own - part.p_vaddr < part.p_memsz; }))
            return 0;
        for (const ElfW(Phdr) & segment : segments)
        {
            // A note is its header, its name and its content, each padded to whole words.
            const auto* notes = reinterpret_cast<const char*>( // NOLINT(performance-no-int-to-ptr)
                object->dlpi_addr + segment.p_vaddr);
            ElfW(Nhdr) note = {};
            for (std::size_t at = 0; segment.p_type == PT_NOTE && at + sizeof note <= segment.p_memsz;)
            {
                std::memcpy(&note, notes + at, sizeof note);
                at += sizeof note + RoundUp<std::size_t>(note.n_namesz, 4);
                if (note.n_type == NT_GNU_BUILD_ID && at + note.n_descsz <= segment.p_memsz)
                    static_cast<std::string*>(result)->append(notes + at, note.n_descsz);
                at += RoundUp<std::size_t>(note.n_descsz, 4);
            }
        }
        return 1;
    };
    dl_iterate_phdr(visit, &id);
    return id;
}

} // namespace ulna::platform
