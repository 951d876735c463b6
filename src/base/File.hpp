// Reading a file that someone may save over at any time. It is never mapped: a mapping would show the new bytes beside
// the old ones, and raise SIGBUS past the end of a file that has shrunk. Bytes are copied out when they are needed, and
// count only if the file is unchanged after the copy.
#pragma once

#include "base/Platform.hpp"

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <vector>

namespace ulna::platform
{

struct ByteRange
{
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
};

/// An open file, as it was when it was opened. Renaming it, removing it, changing its permissions and renaming another
/// over it do no harm. Any thread may use it.
class File
{
public:
    /// Throws FileNotFoundException with the system's reason, and without the path.
    explicit File(const std::string& path);
    ~File();
    File(const File&) = delete;
    File& operator=(const File&) = delete;

    std::uint64_t GetSize() const { return m_Size; }

    /// Throws RuntimeException if the file has been written to, and from then on always.
    void Read(ByteRange range, void* to);
    /// Remembers the first few bytes of a range, to tell a change by where the file's times cannot.
    void Sample(ByteRange range);
    /// Waits, for a few milliseconds at most, until a further write would get another time than the last one did.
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
    int m_Descriptor = -1; ///< -1 if descriptors are scarce. Each read then opens the path again.
    std::uint64_t m_Size = 0;

    std::mutex m_Mutex;
    std::unique_ptr<Status> m_Status;
    std::vector<SampledBytes> m_Samples;
    bool m_HasChanged = false;
};

/// Addresses for a range of a file, which take memory only for the pages that have been loaded. The others read as
/// zeros. A page that is loaded never changes. Offsets count from the range's start. Any thread may use it.
class FileImage
{
public:
    static constexpr std::uint64_t PageBytes = 4096;

    FileImage(std::shared_ptr<File> file, ByteRange range);
    ~FileImage();
    FileImage(const FileImage&) = delete;
    FileImage& operator=(const FileImage&) = delete;

    const std::byte* GetData() const { return m_Memory; }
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
    std::byte* m_Memory = nullptr;
    std::mutex m_Mutex;
};

/// Given a file whose first page is loaded, it loads what it must to list the ranges that can stay in the file.
using FindUnneeded = std::function<std::vector<ByteRange>(FileImage& file)>;

/// Reads all of a file but the pages that lie wholly within those ranges. Throws as File does.
Bytes LoadFile(const std::string& path, const FindUnneeded& findUnneeded);
/// Reads only the first page.
Bytes LoadFileStart(const std::string& path);

/// Whether the range can be read at `bytes.data`.
bool IsInMemory(const Bytes& bytes, ByteRange range);
/// Copies a range, from memory or else from the file.
void CopyBytes(const Bytes& bytes, ByteRange range, void* to);

} // namespace ulna::platform
