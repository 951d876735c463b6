// Messages and kernel source. Only Text.cpp compiles fmt's implementation, which keeps the other files quick to build.
#pragma once

#include <ulna/Exceptions.hpp>

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace ulna::opencl
{

std::string FormatList(std::string_view pattern, fmt::format_args arguments);

/// fmt's syntax.
template <typename... Args>
std::string Format(std::string_view pattern, const Args&... args)
{
    return FormatList(pattern, fmt::make_format_args(args...));
}

/// A hash as sixteen hexadecimal digits, the same on every machine. It names cache files, and detects damaged ones.
std::string Digest(std::string_view bytes);

} // namespace ulna::opencl
