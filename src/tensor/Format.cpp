#define FMT_HEADER_ONLY
#include "tensor/Format.hpp"

#include <fmt/format.h>

namespace ulna
{

std::string detail::FormatArguments(std::string_view pattern, fmt::format_args arguments)
{
    return fmt::vformat(pattern, arguments);
}

} // namespace ulna
