// The files of a cache that processes share. One is only ever replaced as a whole, by a rename, so it can be mapped.
#pragma once

#include "base/OpenDescriptor.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

namespace ulna::platform
{

/// Creates the folder and those above it, unless it exists, and returns its absolute path. Throws
/// InvalidArgumentException with the system's reason.
std::string MakeFolder(const std::string& path);

struct MappedFile
{
    std::shared_ptr<const std::byte> data; ///< Read-only.
    std::uint64_t size;
    std::int64_t modifiedNs; ///< Since 1970.
};

/// Nothing if the file is absent, empty or unreadable, or if anyone but this user and root could have written it.
std::optional<MappedFile> MapFile(const std::string& path);
/// Enters some of a mapped file's pages into the page tables, which costs less than a fault for each few.
void Prefault(const void* memory, std::uint64_t bytes);

/// Writes a private file beside `path`, which takes its place in Commit(). Until then, and after any failure, `path`
/// is as it was. Each step throws RuntimeException with the system's reason.
class FileReplacer
{
public:
    explicit FileReplacer(std::string path);
    ~FileReplacer();
    FileReplacer(const FileReplacer&) = delete;
    FileReplacer& operator=(const FileReplacer&) = delete;

    /// False if another writer is replacing the file now. Nothing more may then be called.
    bool HasLock() const { return m_HasLock; }
    void Write(std::uint64_t offset, const void* bytes, std::uint64_t size) const;
    /// Gives the file this time of last modification, in whole seconds.
    void Commit(std::int64_t modifiedSeconds);

private:
    const std::string m_Path;
    /// Always the same name, so that the next writer reuses what a killed one has left.
    const std::string m_PartPath = m_Path + ".part";
    const OpenDescriptor m_Part{m_PartPath, O_WRONLY | O_CREAT | O_NOFOLLOW};
    bool m_HasLock = false;
};

} // namespace ulna::platform
