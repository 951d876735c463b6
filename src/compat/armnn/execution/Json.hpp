#pragma once

#include "base/Format.hpp"

namespace armnn
{

/// Quotes text as a JSON string. A name may hold any bytes, so a byte outside printable ASCII is escaped as the code
/// point with the same number.
inline std::string Quote(std::string_view name)
{
    std::string text = "\"";
    for (const char letter : name)
    {
        if (letter < ' ' || letter > '~' || letter == '"' || letter == '\\')
            text += ulna::Format("\\u{:04x}", static_cast<unsigned char>(letter));
        else
            text += letter;
    }
    return text + '"';
}

} // namespace armnn
