// JPEG, PNG and WebP files.
#pragma once

#include "io/images/Decoders.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace ulna::cli
{

/// A picture as a viewer shows it: its sizes and pixels are those after the rotation that its EXIF data asks for.
class Image
{
public:
    /// Whether the file starts as one of the three formats does.
    static bool Recognises(std::string_view file);

    /// Decodes a file that Recognises() accepts. Errors name `path`.
    Image(std::string path, std::string_view file);

    unsigned GetWidth() const { return IsSideways() ? m_Stored.size.height : m_Stored.size.width; }
    unsigned GetHeight() const { return IsSideways() ? m_Stored.size.width : m_Stored.size.height; }
    /// 1 for grey, 2 for grey and alpha, 3 for RGB and 4 for RGBA.
    unsigned GetChannels() const { return m_Stored.size.channels; }
    bool IsStoredUpright() const { return m_Orientation == 1; }
    /// "a 640x480 RGB JPEG"
    std::string Describe() const { return m_Stored.Describe(IsSideways()); }

    /// The upright picture at this size and with 1, 3 or 4 channels. Samples run from 0 to 255 whatever the file's bit
    /// depth. Resizing is bilinear, and averages where it shrinks.
    std::vector<float> GetPixels(const ImageSize& size) const;

private:
    bool IsSideways() const { return m_Orientation >= 5; }

    std::string m_Path;
    Bitmap m_Stored;
    unsigned m_Orientation; ///< EXIF's number, from 1 for upright to 8.
};

} // namespace ulna::cli
