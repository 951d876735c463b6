// Whole files in and out. Errors name the file and the system's reason.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace ulna::cli
{

/// Reads to the end, so a pipe will do.
std::string ReadFile(const std::string& path);

/// Files that appear whole and together, or not at all. A link, pipe or device is written through at once instead.
class PendingFiles
{
public:
    PendingFiles() = default;
    PendingFiles(const PendingFiles&) = delete;
    PendingFiles& operator=(const PendingFiles&) = delete;
    ~PendingFiles();

    void Add(const std::string& path, std::initializer_list<std::string_view> parts);
    void Commit();

private:
    std::vector<std::string> m_Paths;
};

/// The same for one file.
void WriteFile(const std::string& path, std::initializer_list<std::string_view> parts);

/// Creates its parents too. It may exist already.
void CreateFolder(const std::string& path);

/// In either case. Each extension is in lower case, with its dot.
bool HasExtension(std::string path, std::initializer_list<std::string_view> extensions);
bool Exists(const std::string& path);
bool IsFolder(const std::string& path);
/// Whether both paths lead to one file or folder, which exists.
bool AreSame(const std::string& a, const std::string& b);

} // namespace ulna::cli
