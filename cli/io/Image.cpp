// The only file that compiles stb.
#include "io/Image.hpp"

#include "io/ImageStructure.hpp"
#include "report/Text.hpp"

#include <cstdlib>

// Zeroed, since before version 2.28 stb trusts a JPEG to define every table that it uses.
#define STBI_MALLOC(bytes) std::calloc(bytes, 1)
#define STBI_REALLOC std::realloc
#define STBI_FREE std::free
// It asserts what only a sound file guarantees, so a debug build would abort on a damaged one.
#define STBI_ASSERT(condition) static_cast<void>(0)
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

namespace ulna::cli
{
namespace
{

constexpr std::string_view JpegMagic = "\xFF\xD8\xFF";
constexpr std::string_view PngMagic = "\x89PNG";

/// A small file can claim any size. This admits the largest photos of phones, and keeps stb's `int` sizes in range.
constexpr std::uint64_t MaxPixels = 200'000'000;

struct Raster
{
    unsigned width;
    unsigned height;
    unsigned channels;

    std::size_t CountSamples() const { return std::size_t{width} * height * channels; }
};

/// Alpha is resized like any other channel.
template <typename Sample>
std::vector<float> Resize(const Sample* samples, const Raster& from, const Raster& to)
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

std::vector<float> TurnUpright(const std::vector<float>& pixels, const Raster& stored, unsigned orientation)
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

const stbi_uc* AsBytes(std::string_view file) { return reinterpret_cast<const stbi_uc*>(file.data()); }

} // namespace

const char* NameChannels(unsigned channels)
{
    return std::array{"grey", "grey and alpha", "RGB", "RGBA"}.at(channels - 1);
}

bool Image::Recognises(std::string_view file) { return file.starts_with(JpegMagic) || file.starts_with(PngMagic); }

Image::Image(std::string path, std::string_view file) : m_Path(std::move(path)), m_File(file)
{
    if (file.size() > INT_MAX)
        Fail("{}: the file has {}, but an image may have 2 GiB", m_Path, DescribeBytes(file.size()));
    const auto size = static_cast<int>(file.size());
    int width = 0;
    int height = 0;
    int channels = 0;
    const bool isSound = IsJpeg() ? HasSoundTables(file) : HasSoundChunks(file);
    if (!isSound || !stbi_info_from_memory(AsBytes(file), size, &width, &height, &channels))
        FailDecoding();
    m_StoredWidth = static_cast<unsigned>(width);
    m_StoredHeight = static_cast<unsigned>(height);
    m_Channels = static_cast<unsigned>(channels);
    m_Has16Bits = stbi_is_16_bit_from_memory(AsBytes(file), size) != 0;
    if (IsJpeg())
        m_Orientation = ReadOrientation(file);
    if (std::uint64_t{m_StoredWidth} * m_StoredHeight > MaxPixels)
        Fail("{}: this is {}, but an image may have {} million pixels", m_Path, Describe(), MaxPixels / 1'000'000);
}

std::string Image::Describe() const
{
    return Format("a {}x{} {}{} {}", GetWidth(), GetHeight(), m_Has16Bits ? "16-bit " : "", NameChannels(m_Channels),
                  IsJpeg() ? "JPEG" : "PNG");
}

bool Image::IsJpeg() const { return m_File.starts_with(JpegMagic); }

/// stb's own reason is left out: often it is that of the other format, which it tried first.
void Image::FailDecoding() const
{
    if (IsJpeg())
        Fail("{}: cannot decode this JPEG: it is truncated or damaged, or of a rare kind (12-bit, lossless, "
             "arithmetic-coded, or a video frame without its tables)",
             m_Path);
    Fail("{}: cannot decode this PNG: it is truncated or damaged, or too large", m_Path);
}

std::vector<float> Image::Decode(unsigned width, unsigned height, unsigned channels) const
{
    if (width == 0 || height == 0 || std::uint64_t{width} * height > MaxPixels)
        Fail("{}: cannot resize it to {}x{}: an image may have from one to {} million pixels", m_Path, width, height,
             MaxPixels / 1'000'000);
    // It is turned last, when it is usually far smaller.
    const Raster stored = {m_StoredWidth, m_StoredHeight, channels};
    const Raster resized = {IsSideways() ? height : width, IsSideways() ? width : height, channels};
    const auto decode = [&]<typename Sample>(Sample* (*load)(const stbi_uc*, int, int*, int*, int*, int)) {
        std::array<int, 3> known = {};
        const std::unique_ptr<Sample, void (*)(void*)> samples(load(AsBytes(m_File), static_cast<int>(m_File.size()),
                                                                    &known[0], &known[1], &known[2],
                                                                    static_cast<int>(channels)),
                                                               stbi_image_free);
        if (!samples && stbi_failure_reason() && stbi_failure_reason() == std::string_view("outofmem"))
            throw std::bad_alloc();
        if (!samples)
            FailDecoding();
        return Resize(samples.get(), stored, resized);
    };
    return TurnUpright(m_Has16Bits ? decode(stbi_load_16_from_memory) : decode(stbi_load_from_memory), resized,
                       m_Orientation);
}

} // namespace ulna::cli
