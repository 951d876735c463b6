// Whole files in and out. Errors name the file and the system's reason.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace ulna::cli
{

/// Reads to the end, so a pipe will do.
std::string ReadFile(const std::string& path);

/// The file appears whole or not at all. A link, pipe or device is written through, not replaced.
void WriteFile(const std::string& path, std::initializer_list<std::string_view> parts);

/// Creates its parents too. It may exist already.
void CreateFolder(const std::string& path);

bool Exists(const std::string& path);

} // namespace ulna::cli
