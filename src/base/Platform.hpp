// Wraps the operating system. This folder holds the library's system calls, so a port changes little else.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace ulna::platform
{

/// The size of a cache line, which is also that of the widest SIMD vector.
constexpr std::uint64_t MemoryAlignment = 64;
constexpr std::size_t HugePageBytes = std::size_t{2} << 20;

/// Returns uninitialised memory that is aligned to MemoryAlignment, and never null. Throws RuntimeException if there is
/// not enough.
std::shared_ptr<void> Allocate(std::uint64_t bytes);
/// Like Allocate(), but a large block gets a memory mapping of its own, which returns to the system as soon as it is
/// freed. On the heap, freed blocks would stay resident. Use it for arenas, weights and the temporaries of packing. It
/// is too slow for memory that every run allocates.
std::shared_ptr<void> AllocatePages(std::uint64_t bytes);

class FileImage;

/// A read-only buffer whose address never changes.
struct Bytes
{
    std::shared_ptr<const std::byte> data;
    std::uint64_t size = 0;
    /// Set if the bytes come from a file. The weights are then not loaded and read as zeros at `data`, so read them
    /// with CopyBytes() from File.hpp.
    std::shared_ptr<FileImage> image = {};
};

/// The absolute path, with no link, `.` or `..` left in it. Throws FileNotFoundException with the system's reason.
std::string ResolvePath(const std::string& path);

/// Returns the size of the file or buffer behind a descriptor, or 0 if that is unknown.
std::uint64_t GetDescriptorSize(int descriptor);
/// Whether two descriptors refer to one file, as duplicates do, or a file that was opened twice.
bool AreSameFile(int descriptor, int other);

/// On failure, returns null and puts the reason in `error`. A library is never unloaded, because objects that it
/// created may still be in use.
void* OpenLibrary(const std::string& path, std::string& error);
/// A null library stands for the program and all that it links to.
void* FindSymbol(void* library, const char* name);
/// The folder that holds the shared libulna. Empty if the library is linked statically.
std::string GetLibraryFolder();
/// The linker's hash of the file that holds Ulna's code, as bytes. Empty if it was linked without one.
std::string GetBuildId();

} // namespace ulna::platform
