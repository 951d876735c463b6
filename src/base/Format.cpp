#define FMT_HEADER_ONLY
#include "base/Format.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace ulna
{

std::string detail::FormatArguments(std::string_view pattern, fmt::format_args arguments)
{
    // A name from a model may contain a NUL character, which would truncate the string that what() returns.
    std::string text = fmt::vformat(pattern, arguments);
    std::ranges::replace(text, '\0', '?');
    return text;
}

} // namespace ulna
