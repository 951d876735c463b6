#define FMT_HEADER_ONLY
#define XXH_INLINE_ALL
#include "Text.hpp"

#include <fmt/format.h>
#include <xxhash.h>

namespace ulna::opencl
{

std::string FormatList(std::string_view pattern, fmt::format_args arguments)
{
    return fmt::vformat(pattern, arguments);
}

std::string Digest(std::string_view bytes) { return Format("{:016x}", XXH3_64bits(bytes.data(), bytes.size())); }

} // namespace ulna::opencl
