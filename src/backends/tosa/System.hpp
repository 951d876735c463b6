// Files and processes. Each failure is a RuntimeException that names the path and the cause.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ulna::tosa
{

std::string ReadFile(const std::string& path);
void WriteFile(const std::string& path, std::string_view bytes);
/// Makes the folder if need be. The file appears whole or not at all.
void PublishFile(const std::string& folder, const std::string& name, std::string_view bytes);

/// A new folder that only this user can enter, which goes with all its files when this does.
class PrivateFolder
{
public:
    /// Within `parent`, or else the one that TMPDIR names, or else /tmp.
    explicit PrivateFolder(const std::string& parent = {});
    PrivateFolder(const PrivateFolder&) = delete;
    PrivateFolder& operator=(const PrivateFolder&) = delete;
    ~PrivateFolder();

    std::string operator/(const std::string& name) const { return m_Path + "/" + name; }

private:
    std::string m_Path;
};

bool IsProgram(const std::string& path);
/// Returns an empty string if the program is not found. Relative entries of PATH are ignored, so that the working
/// directory cannot affect the result.
std::string FindOnPath(const std::string& name);

/// Runs a program, with no shell, until it ends. It has this process's environment and each `NAME=value` of `settings`,
/// and both its streams go to the file `log`. Gives an empty string for success, or else words such as "exited with 1".
std::string RunProgram(const std::vector<std::string>& command, const std::vector<std::string>& settings,
                       const std::string& log);

} // namespace ulna::tosa
