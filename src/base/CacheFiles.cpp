#include "base/CacheFiles.hpp"

#include "base/Format.hpp"

#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>

namespace ulna::platform
{
namespace
{

void RequireSuccess(bool succeeded)
{
    if (!succeeded)
        throw RuntimeException(std::generic_category().message(errno));
}

bool IsPrivateFile(const struct stat& status)
{
    return S_ISREG(status.st_mode) && (status.st_uid == geteuid() || status.st_uid == 0) &&
           (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

} // namespace

std::string MakeFolder(const std::string& path)
{
    std::error_code error;
    std::filesystem::create_directories(path, error);
    const std::filesystem::path absolute = error ? "" : std::filesystem::canonical(path, error);
    if (error)
        throw InvalidArgumentException(error.message());
    return absolute;
}

std::optional<MappedFile> MapFile(const std::string& path)
{
    const OpenDescriptor file(path);
    struct stat status = {};
    if (file.Get() < 0 || fstat(file.Get(), &status) != 0 || !IsPrivateFile(status))
        return std::nullopt;
    const auto size = static_cast<std::size_t>(status.st_size);
    void* memory = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.Get(), 0);
    if (memory == MAP_FAILED)
        return std::nullopt;
    madvise(memory, size, MADV_HUGEPAGE);
    return MappedFile{
        {static_cast<const std::byte*>(memory), [memory, size](const std::byte*) { munmap(memory, size); }},
        size,
        status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

void Prefault([[maybe_unused]] const void* memory, [[maybe_unused]] std::uint64_t bytes)
{
#ifdef MADV_POPULATE_READ
    static const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
    const std::uintptr_t before = reinterpret_cast<std::uintptr_t>(memory) % page;
    madvise(const_cast<std::byte*>(static_cast<const std::byte*>(memory)) - before, before + bytes, MADV_POPULATE_READ);
#endif
}

FileReplacer::FileReplacer(std::string path) : m_Path(std::move(path))
{
    struct stat opened = {};
    RequireSuccess(m_Part.Get() >= 0 && fstat(m_Part.Get(), &opened) == 0);
    if (!IsPrivateFile(opened))
        Throw<RuntimeException>("{} is not this user's own file", m_PartPath);
    if (flock(m_Part.Get(), LOCK_EX | LOCK_NB) != 0)
    {
        RequireSuccess(errno == EWOULDBLOCK);
        return;
    }
    // The writer that had the lock may have renamed this very file since we opened it, and others may have mapped it.
    struct stat named = {};
    if (lstat(m_PartPath.c_str(), &named) != 0 || named.st_ino != opened.st_ino)
        return;
    RequireSuccess(ftruncate(m_Part.Get(), 0) == 0);
    m_HasLock = true;
}

FileReplacer::~FileReplacer()
{
    if (m_HasLock)
        unlink(m_PartPath.c_str());
}

void FileReplacer::Write(std::uint64_t offset, const void* bytes, std::uint64_t size) const
{
    // A write past this limit would kill the process with SIGXFSZ.
    if (rlimit limit = {}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + size > limit.rlim_cur)
        throw RuntimeException(std::generic_category().message(EFBIG));
    for (std::uint64_t done = 0; done < size;)
    {
        const ssize_t count = pwrite(m_Part.Get(), static_cast<const std::byte*>(bytes) + done, size - done,
                                     static_cast<off_t>(offset + done));
        RequireSuccess(count > 0 || errno == EINTR);
        done += static_cast<std::uint64_t>(std::max<ssize_t>(count, 0));
    }
}

void FileReplacer::Commit(std::int64_t modifiedSeconds)
{
    const std::array<timespec, 2> times = {{{0, UTIME_OMIT}, {modifiedSeconds, 0}}};
    // Without the sync, a power cut could leave the new name on a file whose pages were never written.
    RequireSuccess(futimens(m_Part.Get(), times.data()) == 0 && fsync(m_Part.Get()) == 0 &&
                   rename(m_PartPath.c_str(), m_Path.c_str()) == 0);
    m_HasLock = false;
}

} // namespace ulna::platform
