#include "io/Files.hpp"

#include "report/Text.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <filesystem>
#include <memory>

#include <unistd.h>

namespace ulna::cli
{
namespace
{

namespace fs = std::filesystem;

std::error_code LastError() { return {errno, std::generic_category()}; }

std::error_code Write(const std::string& path, std::initializer_list<std::string_view> parts)
{
    std::FILE* file = std::fopen(path.c_str(), "wb");
    if (!file)
        return LastError();
    std::error_code error;
    for (const std::string_view part : parts)
    {
        if (!error && std::fwrite(part.data(), 1, part.size(), file) != part.size())
            error = LastError();
    }
    if (std::fclose(file) != 0 && !error)
        error = LastError();
    return error;
}

std::string NameWhilePending(const std::string& path) { return Format("{}.{}.partial", path, getpid()); }

void RequireWritten(const std::string& path, const std::error_code& error)
{
    if (error)
        Fail("{}: cannot write it: {}", path, error.message());
}

} // namespace

std::string ReadFile(const std::string& path)
{
    const auto closeFile = [](std::FILE* opened) { std::fclose(opened); };
    const std::unique_ptr<std::FILE, decltype(closeFile)> file(std::fopen(path.c_str(), "rb"), closeFile);
    if (!file)
        Fail("{}: cannot open it: {}", path, LastError().message());
    std::string bytes;
    std::array<char, 1 << 16> chunk{};
    while (const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get()))
        bytes.append(chunk.data(), count);
    if (std::ferror(file.get()))
        Fail("{}: cannot read it: {}", path, LastError().message());
    return bytes;
}

PendingFiles::~PendingFiles()
{
    for (const std::string& path : m_Paths)
        std::remove(NameWhilePending(path).c_str());
}

void PendingFiles::Add(const std::string& path, std::initializer_list<std::string_view> parts)
{
    std::error_code ignored;
    const fs::file_status status = fs::symlink_status(path, ignored);
    const bool isReplaced = !fs::exists(status) || is_regular_file(status);
    RequireWritten(path, Write(isReplaced ? NameWhilePending(m_Paths.emplace_back(path)) : path, parts));
}

void PendingFiles::Commit()
{
    for (; !m_Paths.empty(); m_Paths.pop_back())
    {
        std::error_code error;
        fs::rename(NameWhilePending(m_Paths.back()), m_Paths.back(), error);
        RequireWritten(m_Paths.back(), error);
    }
}

void WriteFile(const std::string& path, std::initializer_list<std::string_view> parts)
{
    PendingFiles files;
    files.Add(path, parts);
    files.Commit();
}

void CreateFolder(const std::string& path)
{
    std::error_code error;
    fs::create_directories(path, error);
    if (error)
        Fail("{}: cannot create the folder: {}", path, error.message());
}

bool HasExtension(std::string path, std::initializer_list<std::string_view> extensions)
{
    std::ranges::transform(path, path.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
    return std::ranges::any_of(extensions, [&](std::string_view extension) { return path.ends_with(extension); });
}

bool Exists(const std::string& path)
{
    std::error_code ignored;
    return fs::exists(path, ignored);
}

bool IsFolder(const std::string& path)
{
    std::error_code ignored;
    return fs::is_directory(path, ignored);
}

bool AreSame(const std::string& a, const std::string& b)
{
    std::error_code ignored;
    return fs::equivalent(a, b, ignored);
}

} // namespace ulna::cli
