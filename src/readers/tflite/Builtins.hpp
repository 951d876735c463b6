#pragma once

#include <string>

namespace ulna::tflite
{

/// The schema's name for a builtin operator's code, or "builtin operator N" for one that is newer than Ulna.
std::string GetBuiltinName(int code);

} // namespace ulna::tflite
