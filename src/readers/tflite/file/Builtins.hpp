#pragma once

#include <string>
#include <string_view>

namespace ulna::tflite
{

/// The schema's name for a builtin operator's code, or "builtin operator N" for one that is newer than Ulna.
std::string GetBuiltinName(int code);

/// The last version of an operator whose meaning Ulna knows. A later one may have options that change its result.
int GetNewestVersion(std::string_view name);

} // namespace ulna::tflite
