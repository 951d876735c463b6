// Reads a model file that someone may overwrite at any time.
//
// The file is never memory-mapped: a mapping would show new bytes beside old ones, and would raise SIGBUS past the end
// of a file that has shrunk. Instead, bytes are copied out when they are needed, and are accepted only if the file is
// still unchanged after the copy.
#pragma once

#include "base/Platform.hpp"

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

namespace ulna::platform
{

struct ByteRange
{
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
};

/// An open file whose reads give the contents that it had when it was opened, or else fail. Renaming it, removing it,
/// changing its permissions and renaming another file over it are all harmless. It is thread-safe.
class File
{
public:
    /// Throws FileNotFoundException with the system's reason. The caller adds the path to the message.
    explicit File(const std::string& path);
    ~File();
    File(const File&) = delete;
    File& operator=(const File&) = delete;

    std::uint64_t GetSize() const { return m_Size; }
    /// The absolute path that it had when it was opened.
    const std::string& GetPath() const { return m_Path; }
    /// Its inode, size and two timestamps, of which any write changes one that no program can set. There is none if
    /// the file system's clock is so coarse that a write could still go unseen.
    std::optional<std::array<std::int64_t, 6>> GetStamp();

    /// Throws RuntimeException if the file has been modified since it was opened. Every later read then throws too.
    void Read(ByteRange range, void* to) { ReadStrided(range, 0, 1, to); }
    /// The same for `count` ranges that start `stride` bytes apart. They arrive one after another.
    void ReadStrided(ByteRange first, std::uint64_t stride, std::uint64_t count, void* to);
    /// Remembers the first few bytes of a range, so that a change can be detected even where timestamps do not show it.
    void Sample(ByteRange range);
    /// Waits a few milliseconds at most, until any further write would get a later timestamp than the last write did.
    void AwaitNextTick() const;

private:
    struct Status;
    struct SampledBytes
    {
        ByteRange range;
        std::array<std::byte, 32> bytes;
    };

    bool IsUnchanged(int descriptor);
    bool HasSameSamples(int descriptor) const;

    std::string m_Path;
    int m_Descriptor = -1; ///< -1 if the process is short of descriptors. Each read then opens the path again.
    std::uint64_t m_Size = 0;

    std::mutex m_Mutex;
    std::unique_ptr<Status> m_Status;
    std::vector<SampledBytes> m_Samples;
    bool m_HasChanged = false;
};

/// Address space that reads as zeros, and takes memory only for the pages that are written.
class SparsePages
{
public:
    explicit SparsePages(std::uint64_t size);
    ~SparsePages();
    SparsePages(const SparsePages&) = delete;
    SparsePages& operator=(const SparsePages&) = delete;

    std::byte* Get() const { return m_Memory; }
    /// Gives all of the memory back. The addresses stay.
    void Clear() const;

private:
    std::byte* m_Memory = nullptr;
    std::uint64_t m_Size;
};

/// A range of a file that is loaded on demand. Address space is reserved for all of it, but only loaded pages take
/// memory, and the others read as zeros. A loaded page never changes. Offsets count from the start of the range. It is
/// thread-safe.
class FileImage
{
public:
    static constexpr std::uint64_t PageBytes = 4096;

    FileImage(std::shared_ptr<File> file, ByteRange range);

    const std::byte* GetData() const { return m_Memory.Get(); }
    std::uint64_t GetSize() const { return m_Range.size; }
    const std::shared_ptr<File>& GetFile() const { return m_File; }

    /// Loads as much of the range as lies within the image. It allocates nothing, and throws as File::Read() does.
    void Load(ByteRange range);
    bool IsLoaded(ByteRange range) const;
    bool IsComplete() const { return m_MissingPages == 0; }

private:
    std::shared_ptr<File> m_File;
    ByteRange m_Range;
    std::vector<std::atomic<bool>> m_IsLoaded;
    std::atomic<std::uint64_t> m_MissingPages;
    SparsePages m_Memory;
    std::mutex m_Mutex;
};

/// Lists the ranges of a file that need not be loaded yet, such as its weights. It is given an image with only the
/// first page loaded, and loads whatever else it needs to find them.
using FindUnneeded = std::function<std::vector<ByteRange>(FileImage& file)>;

/// Loads a file, except for the pages that lie wholly within the ranges that `findUnneeded` lists. Throws as File does.
Bytes LoadFile(const std::string& path, const FindUnneeded& findUnneeded);
/// Reads only the first page.
Bytes LoadFileStart(const std::string& path);

/// Whether the range has been loaded, and so can be read directly from `bytes.data`.
bool IsInMemory(const Bytes& bytes, ByteRange range);
/// Copies a range, from memory or else from the file.
void CopyBytes(const Bytes& bytes, ByteRange range, void* to);

} // namespace ulna::platform
