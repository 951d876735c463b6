#define FMT_HEADER_ONLY
#include "Text.hpp"

#include <fmt/format.h>

#include <cstdint>

namespace ulna::opencl
{

std::string FormatList(std::string_view pattern, fmt::format_args arguments)
{
    return fmt::vformat(pattern, arguments);
}

std::string Digest(std::string_view bytes)
{
    // FNV-1a.
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const char byte : bytes)
        hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
    return Format("{:016x}", hash);
}

} // namespace ulna::opencl
