// Every call to the operating system, so that a port changes one file.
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

/// Read-only bytes that stay where they are.
struct Bytes
{
    std::shared_ptr<const std::byte> data;
    std::uint64_t size = 0;
    bool isMapped = false;
};

/// Throws FileNotFoundException with the system's reason, and without the path.
Bytes MapFile(const std::string& path);
/// The absolute path, with no link, `.` or `..` left in it. Throws as MapFile() does.
std::string ResolvePath(const std::string& path);
/// Gives back the resident pages that lie wholly within a stretch of a mapped file. They stay readable.
void DropPages(const void* begin, std::uint64_t bytes);

/// The size of what a descriptor refers to, or 0.
std::uint64_t GetDescriptorSize(int descriptor);
/// Also true for duplicates, and for one file opened twice.
bool AreSameFile(int descriptor, int other);
/// A shared mapping, writable if the descriptor is. Null on failure, as when `mustWrite` and it is not.
std::byte* MapDescriptor(int descriptor, std::uint64_t bytes, bool mustWrite);
void Unmap(void* memory, std::uint64_t bytes);

/// The CPUs that this process may run on.
unsigned CountCpus();

/// Null, with the reason in `error`, on failure. A library is never unloaded, since its objects may be anywhere.
void* OpenLibrary(const std::string& path, std::string& error);
void* FindSymbol(void* library, const char* name);
/// The folder of the shared libulna. Empty in a static build.
std::string GetLibraryFolder();

} // namespace ulna::platform
