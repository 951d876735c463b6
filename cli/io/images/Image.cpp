#include "io/images/Image.hpp"

#include "report/Text.hpp"

#include <libexif/exif-data.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

namespace ulna::cli
{
namespace
{

using Decoder = Bitmap (*)(std::string_view file);

/// Null if the file is in none of the formats.
Decoder FindDecoder(std::string_view file)
{
    if (file.starts_with("\xFF\xD8\xFF"))
        return DecodeJpeg;
    if (file.starts_with("\x89PNG"))
        return DecodePng;
    // "RIFF" is followed by four bytes of length, and then by the kind of content.
    if (file.starts_with("RIFF") && file.size() >= 12 && file.substr(8, 4) == "WEBP")
        return DecodeWebP;
    return nullptr;
}

/// Viewers show a picture with damaged EXIF data as it is stored, so that counts as upright.
unsigned ReadOrientation(std::string exif)
{
    // libexif wants the prefix that a JPEG has. A PNG lacks it, and so do most WebP files.
    if (constexpr std::string_view prefix("Exif\0\0", 6); !exif.starts_with(prefix))
        exif.insert(0, prefix);
    const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
        exif_data_new_from_data(reinterpret_cast<const unsigned char*>(exif.data()),
                                static_cast<unsigned>(exif.size())),
        exif_data_unref);
    if (!data)
        throw std::bad_alloc();
    const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    if (!entry || entry->format != EXIF_FORMAT_SHORT || entry->size < sizeof(ExifShort))
        return 1;
    const unsigned orientation = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
    return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

/// `orientation` is EXIF's number, from 1 for upright to 8. Grey and alpha become RGBA, which a Frame can describe.
Bitmap TurnUpright(const Bitmap& stored, unsigned orientation)
{
    const bool isSideways = orientation >= 5;
    const bool mirrorsColumns = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    const bool mirrorsRows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    const auto [width, height, channels] = stored.size;
    const unsigned repeats = channels == 2 ? 2 : 0;
    Bitmap upright(stored.format, {isSideways ? height : width, isSideways ? width : height, channels + repeats},
                   stored.has16Bits);
    const std::size_t sampleBytes = stored.has16Bits ? 2 : 1;
    const std::size_t pixelBytes = channels * sampleBytes;
    for (std::size_t row = 0; row < height; ++row)
    {
        const std::uint8_t* pixel = stored.GetRow(row);
        for (std::size_t column = 0; column < width; ++column, pixel += pixelBytes)
        {
            const std::size_t y = mirrorsRows ? height - 1 - row : row;
            const std::size_t x = mirrorsColumns ? width - 1 - column : column;
            std::uint8_t* to =
                upright.GetRow(isSideways ? x : y) + (isSideways ? y : x) * (channels + repeats) * sampleBytes;
            for (unsigned k = 0; k < repeats; ++k)
                to = std::copy_n(pixel, sampleBytes, to);
            std::copy_n(pixel, pixelBytes, to);
        }
    }
    return upright;
}

} // namespace

bool Image::Recognises(std::string_view file) { return FindDecoder(file) != nullptr; }

Image::Image(const std::string& path, std::string_view file)
    : m_Pixels(NamingFile(path, [&] { return FindDecoder(file)(file); }))
{
    const unsigned orientation = ReadOrientation(m_Pixels.exif);
    m_Description = m_Pixels.Describe(orientation >= 5);
    m_IsStoredUpright = orientation == 1;
    if (!m_IsStoredUpright || m_Pixels.size.channels == 2)
        m_Pixels = TurnUpright(m_Pixels, orientation);
}

Frame Image::GetFrame() const
{
    using enum PixelFormat;
    const unsigned channels = m_Pixels.size.channels;
    const PixelFormat narrow = channels == 1 ? Grey : channels == 3 ? Rgb : Rgba;
    const PixelFormat wide = channels == 1 ? Grey16 : channels == 3 ? Rgb16 : Rgba16;
    return {m_Pixels.samples.get(), GetWidth(), GetHeight(), m_Pixels.has16Bits ? wide : narrow};
}

} // namespace ulna::cli
