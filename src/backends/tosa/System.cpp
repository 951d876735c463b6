#include "System.hpp"

#include <ulna/Exceptions.hpp>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace ulna::tosa
{
namespace
{

namespace fs = std::filesystem;

[[noreturn]] void Fail(const std::string& attempt, int error = errno)
{
    throw RuntimeException("cannot " + attempt + ": " + std::generic_category().message(error));
}

std::string GetVariable(const char* name, const char* fallback)
{
    const char* value = std::getenv(name);
    return value && *value ? value : fallback;
}

/// With a null at the end.
std::vector<char*> PointAt(std::vector<std::string>& words)
{
    std::vector<char*> pointers(words.size() + 1);
    std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
    return pointers;
}

std::vector<std::string> ExtendEnvironment(const std::vector<std::string>& settings)
{
    std::vector<std::string> all = settings;
    for (char** entry = environ; entry && *entry; ++entry)
    {
        const std::string_view inherited = *entry;
        const std::string_view name = inherited.substr(0, inherited.find('=') + 1);
        if (std::ranges::none_of(settings, [&](const std::string& setting) { return setting.starts_with(name); }))
            all.emplace_back(inherited);
    }
    return all;
}

pid_t Spawn(std::vector<std::string> command, std::vector<std::string> environment, const std::string& log)
{
    posix_spawn_file_actions_t streams;
    if (const int error = posix_spawn_file_actions_init(&streams))
        Fail("start " + command[0], error);
    pid_t child = 0;
    int error = posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!error)
        error = posix_spawn_file_actions_addopen(&streams, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
    if (!error)
        error = posix_spawn_file_actions_adddup2(&streams, STDOUT_FILENO, STDERR_FILENO);
    if (!error)
        error = posix_spawn(&child, command[0].c_str(), &streams, nullptr, PointAt(command).data(),
                            PointAt(environment).data());
    posix_spawn_file_actions_destroy(&streams);
    if (error)
        Fail("start " + command[0], error);
    return child;
}

} // namespace

std::string ReadFile(const std::string& path)
{
    const std::ifstream file(path, std::ios::binary);
    if (!file)
        Fail("read " + path);
    std::ostringstream bytes;
    bytes << file.rdbuf();
    return std::move(bytes).str();
}

void WriteFile(const std::string& path, std::string_view bytes)
{
    std::ofstream file(path, std::ios::binary);
    file.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
    file.close();
    if (!file)
        Fail("write " + path);
}

void PublishFile(const std::string& folder, const std::string& name, std::string_view bytes)
{
    std::error_code error;
    fs::create_directories(folder, error);
    if (error)
        Fail("make the folder " + folder, error.value());
    const PrivateFolder staging(folder);
    WriteFile(staging / name, bytes);
    fs::rename(staging / name, fs::path(folder) / name, error);
    if (error)
        Fail("write " + folder + "/" + name, error.value());
}

PrivateFolder::PrivateFolder(const std::string& parent)
{
    const std::string place = parent.empty() ? GetVariable("TMPDIR", "/tmp") : parent;
    m_Path = fs::absolute(place) / "ulna-tosa-XXXXXX";
    if (!mkdtemp(m_Path.data()))
        Fail("make a temporary folder in " + place);
}

PrivateFolder::~PrivateFolder()
{
    std::error_code ignored;
    fs::remove_all(m_Path, ignored);
}

bool IsProgram(const std::string& path)
{
    std::error_code ignored;
    return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

std::string FindOnPath(const std::string& name)
{
    std::istringstream folders(GetVariable("PATH", ""));
    for (std::string folder; std::getline(folders, folder, ':');)
    {
        if (const fs::path path = fs::path(folder) / name; path.is_absolute() && IsProgram(path))
            return path;
    }
    return {};
}

std::string RunProgram(const std::vector<std::string>& command, const std::vector<std::string>& settings,
                       const std::string& log)
{
    const pid_t child = Spawn(command, ExtendEnvironment(settings), log);
    int status = 0;
    while (waitpid(child, &status, 0) < 0)
    {
        if (errno != EINTR)
            Fail("learn how " + command[0] + " ended");
    }
    if (WIFSIGNALED(status))
        return "was ended by signal " + std::to_string(WTERMSIG(status));
    return WEXITSTATUS(status) == 0 ? "" : "exited with " + std::to_string(WEXITSTATUS(status));
}

} // namespace ulna::tosa
