// The namespace `fs`, and a few functions on files.
#pragma once

#include <ulna/Export.hpp>

#include <string>

// Arm NN's `fs` is the "ghc" library, which a program that has that library may count on. With C++14 and without it,
// a program that uses `fs` itself links with -lstdc++fs.
#if __has_include(<ghc/filesystem.hpp>)
#include <ghc/filesystem.hpp>
namespace fs = ghc::filesystem;
#elif __cplusplus >= 201703L
#include <filesystem>
namespace fs = std::filesystem;
#else
#include <experimental/filesystem>
namespace fs = std::experimental::filesystem;
#endif

namespace armnnUtils
{
namespace Filesystem
{

using FileContents = std::string;

/// Makes a folder at `path` within the temporary folder, and returns its whole path with a slash. As in Arm NN, it
/// first removes whatever is there. Throws RuntimeException if it cannot, or if the path leads anywhere else.
ULNA_API std::string CreateDirectory(const std::string& path);
/// Empty if the file cannot be read.
ULNA_API FileContents ReadFileContentsIntoString(const std::string& path);
ULNA_API void RemoveDirectoryAndContents(const std::string& path);

/// A path in the temporary folder. Any file that was there is removed.
static inline fs::path NamedTempFile(const char* name)
{
    const fs::path path = fs::temp_directory_path() / name;
    fs::remove(path);
    return path;
}

} // namespace Filesystem
} // namespace armnnUtils
