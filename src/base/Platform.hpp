// With File and DmaBuf, every call to the operating system, so that a port changes little else.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace ulna::platform
{

/// A cache line, and the widest vector.
constexpr std::uint64_t MemoryAlignment = 64;

/// Uninitialised, never null, and aligned to MemoryAlignment. Throws RuntimeException if there is not enough.
std::shared_ptr<void> Allocate(std::uint64_t bytes);
/// The same, for arenas, and for weights and the temporaries that they are made from. A large block is a mapping of its
/// own, since the heap would keep the holes that those leave resident. That is too slow for what each run allocates.
std::shared_ptr<void> AllocatePages(std::uint64_t bytes);

class FileImage;

/// Read-only bytes that stay where they are.
struct Bytes
{
    std::shared_ptr<const std::byte> data;
    std::uint64_t size = 0;
    /// Set if they come from a file. Its weights then read as zeros at `data`: see CopyBytes() in File.hpp.
    std::shared_ptr<FileImage> image = {};
};

/// The absolute path, with no link, `.` or `..` left in it. Throws FileNotFoundException with the system's reason.
std::string ResolvePath(const std::string& path);

/// The size of what a descriptor refers to, or 0.
std::uint64_t GetDescriptorSize(int descriptor);
/// Also true for duplicates, and for one file opened twice.
bool AreSameFile(int descriptor, int other);

/// The CPUs that this process may run on.
unsigned CountCpus();

/// Null, with the reason in `error`, on failure. A library is never unloaded, since its objects may be anywhere.
void* OpenLibrary(const std::string& path, std::string& error);
void* FindSymbol(void* library, const char* name);
/// The folder of the shared libulna. Empty in a static build.
std::string GetLibraryFolder();

} // namespace ulna::platform
