// JPEG, PNG and WebP files.
#pragma once

#include "io/images/Decoders.hpp"

#include <ulna/Frame.hpp>

#include <string>
#include <string_view>

namespace ulna::cli
{

/// A picture as a viewer shows it: its sizes and pixels are those after the rotation that its EXIF data asks for.
class Image
{
public:
    /// Whether the file starts as one of the three formats does.
    static bool Recognises(std::string_view file);

    /// Decodes a file that Recognises() accepts. Errors name `path`.
    Image(const std::string& path, std::string_view file);

    unsigned GetWidth() const { return m_Pixels.size.width; }
    unsigned GetHeight() const { return m_Pixels.size.height; }
    bool HasAlpha() const { return m_Pixels.size.channels == 4; }
    bool IsStoredUpright() const { return m_IsStoredUpright; }
    /// "a 640x480 RGB JPEG"
    const std::string& Describe() const { return m_Description; }

    /// Valid as long as this object is.
    Frame GetFrame() const;

private:
    Bitmap m_Pixels; ///< Upright, and grey, RGB or RGBA.
    std::string m_Description;
    bool m_IsStoredUpright = true;
};

} // namespace ulna::cli
