// JPEG and PNG files.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ulna::cli
{

/// A picture as a viewer shows it: its sizes and pixels are those after the turn that a JPEG's EXIF data asks for.
class Image
{
public:
    static bool Recognises(std::string_view file);

    /// Reads only the header. `file` must outlive the image. Errors name `path`.
    Image(std::string path, std::string_view file);

    unsigned GetWidth() const { return IsSideways() ? m_StoredHeight : m_StoredWidth; }
    unsigned GetHeight() const { return IsSideways() ? m_StoredWidth : m_StoredHeight; }
    /// 1 for grey, 2 for grey and alpha, 3 for RGB and 4 for RGBA.
    unsigned GetChannels() const { return m_Channels; }
    bool IsStoredUpright() const { return m_Orientation == 1; }
    /// "a 640x480 RGB JPEG"
    std::string Describe() const;

    /// Rows of pixels, with their channels innermost, from 0 to 255 whatever the file's depth. Resizing is bilinear,
    /// and averages where it shrinks.
    std::vector<float> Decode(unsigned width, unsigned height, unsigned channels) const;

private:
    bool IsJpeg() const;
    bool IsSideways() const { return m_Orientation >= 5; }
    [[noreturn]] void FailDecoding() const;

    std::string m_Path;
    std::string_view m_File;
    unsigned m_StoredWidth = 0;
    unsigned m_StoredHeight = 0;
    unsigned m_Channels = 0;
    unsigned m_Orientation = 1; ///< EXIF's number, from 1 to 8.
    bool m_Has16Bits = false;
};

/// "grey", "RGB"
const char* NameChannels(unsigned channels);

} // namespace ulna::cli
