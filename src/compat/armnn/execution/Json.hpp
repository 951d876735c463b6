#pragma once

#include "base/Format.hpp"

namespace armnn
{

/// A JSON string. A name may be any bytes, so each one outside printable ASCII becomes the character of its number.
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
