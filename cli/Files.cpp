#include "Files.hpp"

#include "Text.hpp"

#include <array>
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

void WriteFile(const std::string& path, std::initializer_list<std::string_view> parts)
{
    std::error_code ignored;
    std::error_code error;
    if (const fs::file_status status = fs::symlink_status(path, ignored);
        fs::exists(status) && !is_regular_file(status))
        error = Write(path, parts);
    else
    {
        const std::string partial = Format("{}.{}.partial", path, getpid());
        error = Write(partial, parts);
        if (!error)
            fs::rename(partial, path, error);
        fs::remove(partial, ignored);
    }
    if (error)
        Fail("{}: cannot write it: {}", path, error.message());
}

void CreateFolder(const std::string& path)
{
    std::error_code error;
    fs::create_directories(path, error);
    if (error)
        Fail("{}: cannot create the folder: {}", path, error.message());
}

bool Exists(const std::string& path)
{
    std::error_code ignored;
    return fs::exists(path, ignored);
}

} // namespace ulna::cli
