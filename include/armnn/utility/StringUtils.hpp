#pragma once

#include <armnn/Exceptions.hpp>
#include <ulna/Export.hpp>

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

namespace armnn
{
namespace stringUtils
{

/// Splits at each delimiter and at each end of a line. Without compression, it keeps the empty token before a
/// delimiter.
ULNA_API std::vector<std::string> StringTokenizer(const std::string& text, const char* delimiters,
                                                  bool tokenCompression = true);

constexpr const char* Whitespace = " \t\n\v\f\r";

/// These three trim in place.
inline std::string& StringStartTrim(std::string& text, const std::string& letters = Whitespace)
{
    return text.erase(0, text.find_first_not_of(letters));
}
inline std::string& StringEndTrim(std::string& text, const std::string& letters = Whitespace)
{
    return text.erase(text.find_last_not_of(letters) + 1);
}
inline std::string& StringTrim(std::string& text, const std::string& letters = Whitespace)
{
    return StringEndTrim(StringStartTrim(text, letters), letters);
}
inline std::string StringTrimCopy(std::string text, const std::string& letters = Whitespace)
{
    return StringTrim(text, letters);
}

/// The separator follows each part, the last one too.
ULNA_API std::string StringConcat(const std::vector<std::string>& parts, const std::string& separator = "");
ULNA_API void StringReplaceAll(std::string& text, const std::string& from, const std::string& to);
/// Takes 0, 1, and false or true in any case. Anything else throws InvalidArgumentException, or is false.
ULNA_API bool StringToBool(const std::string& text, bool throwOnError = true);

} // namespace stringUtils
} // namespace armnn
