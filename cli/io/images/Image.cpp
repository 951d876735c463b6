#include "io/images/Image.hpp"

#include "report/Text.hpp"

#define STB_IMAGE_RESIZE_IMPLEMENTATION
#include <libexif/exif-data.h>
#include <stb/stb_image_resize.h>

#include <algorithm>
#include <cstdint>
#include <limits>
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

/// Gives grey, RGB or RGBA. Grey is the luma of ITU-R BT.601. Alpha is dropped and not blended, or added as opaque.
template <typename Sample>
std::vector<Sample> ConvertChannels(const Sample* pixel, const ImageSize& from, unsigned channels)
{
    const bool isGrey = from.channels < 3;
    const bool hasAlpha = from.channels % 2 == 0;
    std::vector<Sample> converted(from.CountPixels() * channels);
    for (auto to = converted.begin(); to != converted.end(); pixel += from.channels)
    {
        const Sample red = pixel[0];
        const Sample green = pixel[isGrey ? 0 : 1];
        const Sample blue = pixel[isGrey ? 0 : 2];
        if (channels == 1)
        {
            *to++ = static_cast<Sample>((299 * red + 587 * green + 114 * blue + 500) / 1000);
            continue;
        }
        *to++ = red;
        *to++ = green;
        *to++ = blue;
        if (channels == 4)
            *to++ = hasAlpha ? pixel[from.channels - 1] : std::numeric_limits<Sample>::max();
    }
    return converted;
}

/// Alpha is resized like any other channel.
template <typename Sample>
std::vector<float> Resize(const Sample* samples, const ImageSize& from, const ImageSize& to)
{
    std::vector<Sample> resized;
    if (from.width != to.width || from.height != to.height)
    {
        resized.resize(to.CountSamples());
        if (!stbir_resize(samples, static_cast<int>(from.width), static_cast<int>(from.height), 0, resized.data(),
                          static_cast<int>(to.width), static_cast<int>(to.height), 0,
                          sizeof(Sample) == 1 ? STBIR_TYPE_UINT8 : STBIR_TYPE_UINT16, static_cast<int>(to.channels),
                          STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP, STBIR_EDGE_CLAMP, STBIR_FILTER_TRIANGLE,
                          STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, nullptr))
            throw std::bad_alloc();
        samples = resized.data();
    }
    constexpr float step = sizeof(Sample) == 1 ? 1 : 65535.0F / 255;
    std::vector<float> pixels(to.CountSamples());
    std::transform(samples, samples + pixels.size(), pixels.begin(), [](Sample sample) { return sample / step; });
    return pixels;
}

template <typename Sample>
std::vector<float> ConvertAndResize(const Bitmap& stored, const ImageSize& to)
{
    const auto* samples = static_cast<const Sample*>(stored.samples.get());
    const ImageSize from = {stored.size.width, stored.size.height, to.channels};
    if (stored.size.channels == to.channels)
        return Resize(samples, from, to);
    return Resize(ConvertChannels(samples, stored.size, to.channels).data(), from, to);
}

std::vector<float> TurnUpright(const std::vector<float>& pixels, const ImageSize& stored, unsigned orientation)
{
    const bool isSideways = orientation >= 5;
    const bool mirrorsColumns = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    const bool mirrorsRows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    std::vector<float> upright(pixels.size());
    const float* pixel = pixels.data();
    for (std::size_t row = 0; row < stored.height; ++row)
    {
        for (std::size_t column = 0; column < stored.width; ++column, pixel += stored.channels)
        {
            const std::size_t y = mirrorsRows ? stored.height - 1 - row : row;
            const std::size_t x = mirrorsColumns ? stored.width - 1 - column : column;
            const std::size_t place = isSideways ? x * stored.height + y : y * stored.width + x;
            std::copy_n(pixel, stored.channels, &upright[place * stored.channels]);
        }
    }
    return upright;
}

} // namespace

bool Image::Recognises(std::string_view file) { return FindDecoder(file) != nullptr; }

Image::Image(std::string path, std::string_view file)
    : m_Path(std::move(path)), m_Stored(NamingFile(m_Path, [&] { return FindDecoder(file)(file); })),
      m_Orientation(ReadOrientation(m_Stored.exif))
{}

std::vector<float> Image::GetPixels(const ImageSize& size) const
{
    if (size.CountPixels() == 0 || size.CountPixels() > MaxPixels)
        Fail("{}: cannot resize it to {}x{}: an image may have from one to {} million pixels", m_Path, size.width,
             size.height, MaxPixels / 1'000'000);
    // The picture is rotated last, when it is usually far smaller.
    const ImageSize resized = IsSideways() ? ImageSize{size.height, size.width, size.channels} : size;
    const auto convert = m_Stored.has16Bits ? ConvertAndResize<std::uint16_t> : ConvertAndResize<std::uint8_t>;
    return TurnUpright(convert(m_Stored, resized), resized, m_Orientation);
}

} // namespace ulna::cli
