#include "base/File.hpp"

#include "base/Fork.hpp"
#include "base/Format.hpp"
#include "base/OpenDescriptor.hpp"
#include "base/Rounding.hpp"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <climits>
#include <cstring>
#include <ctime>
#include <system_error>
#include <thread>
#include <utility>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

namespace ulna::platform
{
namespace
{

using std::chrono::nanoseconds;

std::atomic<std::uint64_t> keptDescriptors = 0;

/// A model may keep each of thousands of tensors in its own file, so we use at most a quarter of the process's file
/// descriptors.
bool MayKeepDescriptor()
{
    rlimit limit = {};
    return getrlimit(RLIMIT_NOFILE, &limit) != 0 || keptDescriptors < limit.rlim_cur / 4;
}

nanoseconds ToDuration(const timespec& time) { return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec); }
bool IsSameTime(const timespec& a, const timespec& b) { return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec; }

/// The clock that files are stamped with, which advances only every few milliseconds.
nanoseconds ReadFileClock()
{
    timespec now = {};
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return ToDuration(now);
}

/// Returns 0 on success, and otherwise errno. Reaching the end of the file early gives ENODATA.
int ReadFully(int descriptor, ByteRange range, void* to)
{
    for (std::uint64_t done = 0; done < range.size;)
    {
        const ssize_t count = pread(descriptor, static_cast<std::byte*>(to) + done, range.size - done,
                                    static_cast<off_t>(range.offset + done));
        if (count > 0)
            done += static_cast<std::uint64_t>(count);
        else if (count == 0 || errno != EINTR)
            return count == 0 ? ENODATA : errno;
    }
    return 0;
}

/// Faults in a long run of pages with one call, which costs far less than one page fault each.
void PopulatePages(std::byte* begin, std::uint64_t bytes)
{
    if (const std::uint64_t skip = -reinterpret_cast<std::uintptr_t>(begin) % HugePageBytes;
        bytes >= skip + HugePageBytes)
        madvise(begin + skip, (bytes - skip) / HugePageBytes * HugePageBytes, MADV_HUGEPAGE);
#ifdef MADV_POPULATE_WRITE
    if (bytes >= 16 * FileImage::PageBytes)
        madvise(begin, bytes, MADV_POPULATE_WRITE);
#endif
}

/// Returns the file's current path, or an empty string if the system does not report it.
std::string FindPresentName(int descriptor)
{
    std::array<char, PATH_MAX> name = {};
    const ssize_t length = readlink(Format("/proc/self/fd/{}", descriptor).c_str(), name.data(), name.size());
    return {name.data(), static_cast<std::size_t>(std::max<ssize_t>(length, 0))};
}

} // namespace

struct File::Status
{
    struct stat fields = {};
    std::string name;
    /// True if the file system has only whole-second timestamps, and a new write could still get the same timestamp as
    /// the last one.
    bool mayHideWrite = false;

    void NoteWhetherWritesShow()
    {
        constexpr std::chrono::seconds coarsestTick(2);
        mayHideWrite = fields.st_ctim.tv_nsec == 0 && ReadFileClock() <= ToDuration(fields.st_ctim) + coarsestTick;
    }
};

File::File(const std::string& path) : m_Status(std::make_unique<Status>())
{
    OpenDescriptor descriptor(path);
    struct stat& fields = m_Status->fields;
    if (descriptor.Get() < 0 || fstat(descriptor.Get(), &fields) != 0)
        Throw<FileNotFoundException>("cannot open it: {}", std::generic_category().message(errno));
    if (!S_ISREG(fields.st_mode))
        Throw<FileNotFoundException>("it is {}, not a file", S_ISDIR(fields.st_mode) ? "a folder" : "a pipe or device");
    m_Size = static_cast<std::uint64_t>(fields.st_size);
    m_Status->name = FindPresentName(descriptor.Get());
    m_Path = m_Status->name.empty() ? ResolvePath(path) : m_Status->name;
    m_Status->NoteWhetherWritesShow();
    if (MayKeepDescriptor())
    {
        m_Descriptor = descriptor.Release();
        ++keptDescriptors;
    }
}

File::~File()
{
    if (m_Descriptor < 0)
        return;
    close(m_Descriptor);
    --keptDescriptors;
}

std::optional<std::array<std::int64_t, 6>> File::GetStamp()
{
    const DelayForks delay;
    const std::scoped_lock lock(m_Mutex);
    const struct stat& fields = m_Status->fields;
    if (m_Status->mayHideWrite)
        return std::nullopt;
    return std::array<std::int64_t, 6>{static_cast<std::int64_t>(fields.st_ino),
                                       fields.st_size,
                                       fields.st_mtim.tv_sec,
                                       fields.st_mtim.tv_nsec,
                                       fields.st_ctim.tv_sec,
                                       fields.st_ctim.tv_nsec};
}

void File::AwaitNextTick() const
{
    // A time further ahead than one tick comes from another machine's clock, which waiting would not catch up with.
    constexpr std::chrono::milliseconds longestTick(20);
    const nanoseconds stamp = ToDuration(m_Status->fields.st_ctim);
    for (nanoseconds now = ReadFileClock(); now <= stamp && stamp - now < longestTick; now = ReadFileClock())
        std::this_thread::sleep_for(std::chrono::microseconds(100));
}

void File::ReadStrided(ByteRange first, std::uint64_t stride, std::uint64_t count, void* to)
{
    std::optional<OpenDescriptor> reopened;
    const int descriptor = m_Descriptor >= 0 ? m_Descriptor : reopened.emplace(m_Path).Get();
    int error = descriptor < 0 ? errno : 0;
    for (std::uint64_t k = 0; k < count && error == 0; ++k)
        error = ReadFully(descriptor, {first.offset + k * stride, first.size},
                          static_cast<std::byte*>(to) + k * first.size);
    // A write updates the timestamp before it changes any byte, so checking after the copy cannot miss a write.
    if (descriptor >= 0 && !IsUnchanged(descriptor))
        Throw<RuntimeException>("the file {} has changed since it was opened: load the model again. To update a model "
                                "that is in use, write a new file and rename it over the old one",
                                m_Path);
    if (error != 0)
        Throw<RuntimeException>("cannot read the file {}: {}", m_Path, std::generic_category().message(error));
}

void File::Sample(ByteRange range)
{
    SampledBytes sample = {range, {}};
    sample.range.size = std::min<std::uint64_t>(range.size, sample.bytes.size());
    Read(sample.range, sample.bytes.data());
    const DelayForks delay;
    const std::scoped_lock lock(m_Mutex);
    m_Samples.push_back(sample);
}

bool File::HasSameSamples(int descriptor) const
{
    return std::ranges::all_of(m_Samples, [descriptor](const SampledBytes& sample) {
        decltype(sample.bytes) now = {};
        return ReadFully(descriptor, sample.range, now.data()) == 0 && now == sample.bytes;
    });
}

bool File::IsUnchanged(int descriptor)
{
    const DelayForks delay;
    const std::scoped_lock lock(m_Mutex);
    const struct stat& then = m_Status->fields;
    Status present;
    const struct stat& now = present.fields;
    m_HasChanged = m_HasChanged || fstat(descriptor, &present.fields) != 0 || now.st_dev != then.st_dev ||
                   now.st_ino != then.st_ino || now.st_size != then.st_size || !IsSameTime(now.st_mtim, then.st_mtim);
    const bool isTouched = !IsSameTime(now.st_ctim, then.st_ctim);
    if (m_HasChanged || (!isTouched && !m_Status->mayHideWrite))
        return !m_HasChanged;

    // A writer can set the modification time (mtime) back, but not the status change time (ctime). The ctime also moves
    // when the name, links, owner or permissions change. So a new ctime is harmless only if one of those has changed.
    present.name = FindPresentName(descriptor);
    present.NoteWhetherWritesShow();
    const bool isExplained = present.name != m_Status->name || now.st_nlink != then.st_nlink ||
                             now.st_mode != then.st_mode || now.st_uid != then.st_uid || now.st_gid != then.st_gid;
    m_HasChanged = (isTouched && !isExplained) || !HasSameSamples(descriptor);
    *m_Status = std::move(present);
    return !m_HasChanged;
}

SparsePages::SparsePages(std::uint64_t size) : m_Size(size)
{
    if (size == 0)
        return;
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        Throw<RuntimeException>("out of memory: cannot reserve addresses for {} bytes of a file", size);
    // Otherwise touching one page could make a whole huge page resident.
    madvise(memory, size, MADV_NOHUGEPAGE);
    m_Memory = static_cast<std::byte*>(memory);
}

SparsePages::~SparsePages()
{
    if (m_Memory)
        munmap(m_Memory, m_Size);
}

void SparsePages::Clear() const { madvise(m_Memory, m_Size, MADV_DONTNEED); }

FileImage::FileImage(std::shared_ptr<File> file, ByteRange range)
    : m_File(std::move(file)), m_Range(range), m_IsLoaded(DivideUp(range.size, PageBytes)),
      m_MissingPages(m_IsLoaded.size()), m_Memory(range.size)
{}

bool FileImage::IsLoaded(ByteRange range) const
{
    for (std::uint64_t page = range.offset / PageBytes; page * PageBytes < range.offset + range.size; ++page)
    {
        if (!m_IsLoaded[page].load(std::memory_order_acquire))
            return false;
    }
    return true;
}

void FileImage::Load(ByteRange range)
{
    range.offset = std::min(range.offset, m_Range.size);
    range.size = std::min(range.size, m_Range.size - range.offset);
    if (range.size == 0 || IsLoaded(range))
        return;
    const DelayForks delay;
    const std::scoped_lock lock(m_Mutex);
    const std::uint64_t end = DivideUp(range.offset + range.size, PageBytes);
    for (std::uint64_t page = range.offset / PageBytes; page < end; ++page)
    {
        const std::uint64_t first = page;
        while (page < end && !m_IsLoaded[page])
            ++page;
        if (page == first)
            continue;
        const std::uint64_t offset = first * PageBytes;
        const std::uint64_t bytes = std::min(page * PageBytes, m_Range.size) - offset;
        PopulatePages(m_Memory.Get() + offset, bytes);
        m_File->Read({m_Range.offset + offset, bytes}, m_Memory.Get() + offset);
        for (std::uint64_t loaded = first; loaded < page; ++loaded)
            m_IsLoaded[loaded].store(true, std::memory_order_release);
        m_MissingPages -= page - first;
    }
}

Bytes LoadFile(const std::string& path, const FindUnneeded& findUnneeded)
{
    const auto file = std::make_shared<File>(path);
    const std::uint64_t size = file->GetSize();
    const auto image = std::make_shared<FileImage>(file, ByteRange{0, size});
    if (size > FileImage::PageBytes)
        file->AwaitNextTick();
    image->Load({0, FileImage::PageBytes});

    std::vector<ByteRange> unneeded = findUnneeded(*image);
    std::ranges::sort(unneeded, {}, &ByteRange::offset);
    std::uint64_t next = 0;
    for (const ByteRange& range : unneeded)
    {
        if (range.offset >= size)
            break;
        if (range.offset > next)
            image->Load({next, range.offset - next});
        const std::uint64_t length = std::min(range.size, size - range.offset);
        file->Sample({range.offset, length});
        next = std::max(next, range.offset + length);
    }
    image->Load({next, size - next});
    return {{image, image->GetData()}, size, image};
}

Bytes LoadFileStart(const std::string& path)
{
    return LoadFile(path, [](const FileImage& file) { return std::vector<ByteRange>{{0, file.GetSize()}}; });
}

bool IsInMemory(const Bytes& bytes, ByteRange range) { return !bytes.image || bytes.image->IsLoaded(range); }

void CopyBytes(const Bytes& bytes, ByteRange range, void* to)
{
    if (range.size == 0)
        return;
    if (IsInMemory(bytes, range))
        std::memcpy(to, bytes.data.get() + range.offset, range.size);
    else
        bytes.image->GetFile()->Read(range, to);
}

} // namespace ulna::platform
