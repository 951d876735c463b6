#include "io/images/Decoders.hpp"

#include "report/Text.hpp"

#include <png.h>

#include <bit>
#include <cstring>
#include <new>

namespace ulna::cli
{
namespace
{

struct PngReader
{
    explicit PngReader(std::string_view file) : unread(file) {}
    PngReader(const PngReader&) = delete;
    PngReader& operator=(const PngReader&) = delete;
    ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

    std::string_view unread;
    png_structp png = nullptr;
    png_infop info = nullptr;
    ErrorTrap trap{"PNG"};
};

void OnPngError(png_structp png, png_const_charp message)
{
    static_cast<ErrorTrap*>(png_get_error_ptr(png))->Jump(message);
}

/// libpng warns only of flaws that cost no pixel.
void OnPngWarning(png_structp /*png*/, png_const_charp /*message*/) {}

void OnPngRead(png_structp png, png_bytep target, std::size_t count)
{
    std::string_view& unread = *static_cast<std::string_view*>(png_get_io_ptr(png));
    if (count > unread.size())
        png_error(png, "the file is truncated");
    std::memcpy(target, unread.data(), count);
    unread.remove_prefix(count);
}

/// Asks for 8 or 16 bits of grey or RGB, with an alpha channel if the file has any transparency.
ImageSize ReadPngHeader(png_structp png, png_infop info)
{
    // libpng's own limits would refuse sound files, such as a very wide one or one with much metadata.
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_chunk_malloc_max(png, PNG_UINT_31_MAX);
    // Skips text, colour profiles and all the other chunks that do not make up the pixels, except EXIF.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, reinterpret_cast<png_const_bytep>("eXIf"), 1);
    png_read_info(png, info);
    png_set_expand(png);
    if constexpr (std::endian::native == std::endian::little)
        png_set_swap(png);

    const unsigned kind = png_get_color_type(png, info);
    const bool hasAlpha = (kind & PNG_COLOR_MASK_ALPHA) != 0 || png_get_valid(png, info, PNG_INFO_tRNS) != 0;
    return {.width = png_get_image_width(png, info),
            .height = png_get_image_height(png, info),
            .channels = ((kind & PNG_COLOR_MASK_COLOR) != 0 ? 3U : 1U) + (hasAlpha ? 1U : 0U)};
}

void ReadPngRows(png_structp png, png_infop info, const Bitmap& bitmap)
{
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (png_get_rowbytes(png, info) != bitmap.GetRowBytes())
        png_error(png, "its header and its transparency chunk do not agree");
    for (int pass = 0; pass < passes; ++pass)
    {
        for (unsigned row = 0; row < bitmap.size.height; ++row)
            png_read_row(png, bitmap.GetRow(row), nullptr);
    }
    // This checks the last checksums, and finds an EXIF chunk that follows the image data.
    png_read_end(png, info);
}

} // namespace

Bitmap DecodePng(std::string_view file)
{
    PngReader reader(file);
    reader.trap.Run([&] {
        reader.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &reader.trap, OnPngError, OnPngWarning);
        reader.info = png_create_info_struct(reader.png);
    });
    if (!reader.info)
        throw std::bad_alloc();
    png_set_read_fn(reader.png, &reader.unread, OnPngRead);

    ImageSize size;
    reader.trap.Run([&] { size = ReadPngHeader(reader.png, reader.info); });
    Bitmap bitmap("PNG", size, png_get_bit_depth(reader.png, reader.info) == 16);
    reader.trap.Run([&] { ReadPngRows(reader.png, reader.info, bitmap); });

    png_uint_32 exifBytes = 0;
    png_bytep exif = nullptr;
    if (png_get_eXIf_1(reader.png, reader.info, &exifBytes, &exif) != 0)
        bitmap.exif.assign(exif, exif + exifBytes);
    return bitmap;
}

std::string EncodePng(const std::uint8_t* pixels, unsigned width, unsigned height)
{
    png_image image = {};
    image.version = PNG_IMAGE_VERSION;
    image.width = width;
    image.height = height;
    image.format = PNG_FORMAT_RGB;
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
    std::string file(size, '\0');
    if (png_image_write_to_memory(&image, file.data(), &size, 0, pixels, 0, nullptr) == 0)
        Fail("cannot encode a {}x{} PNG: {}", width, height, static_cast<const char*>(image.message));
    file.resize(size);
    return file;
}

} // namespace ulna::cli
