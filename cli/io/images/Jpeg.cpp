#include "io/images/Decoders.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <vector>

// jpeglib.h needs <cstdio> before it, and jerror.h needs jpeglib.h.
#include <jpeglib.h>

#include <jerror.h>

namespace ulna::cli
{
namespace
{

/// Each scan of a progressive JPEG is a pass over the whole image, and can take only a few bytes of the file.
/// Encoders write about ten.
constexpr int MaxJpegScans = 500;

/// libjpeg's state, which its callbacks find through `client_data`.
struct JpegReader
{
    JpegReader() = default;
    JpegReader(const JpegReader&) = delete;
    JpegReader& operator=(const JpegReader&) = delete;
    ~JpegReader() { jpeg_destroy_decompress(&decoder); }

    jpeg_decompress_struct decoder = {};
    jpeg_error_mgr errors = {};
    jpeg_progress_mgr progress = {};
    ErrorTrap trap{"JPEG"};
    std::string_view exif;
};

void OnJpegError(j_common_ptr state)
{
    std::array<char, JMSG_LENGTH_MAX> message = {};
    state->err->format_message(state, message.data());
    const bool isTruncated = state->err->msg_code == JWRN_JPEG_EOF;
    static_cast<JpegReader*>(state->client_data)->trap.Jump(isTruncated ? "the file is truncated" : message.data());
}

/// libjpeg only warns of missing or corrupt image data, and fills in grey. So a warning is an error here, except for
/// the flaws that some cameras write and that cost no pixel.
void OnJpegMessage(j_common_ptr state, int level)
{
    constexpr std::array harmless = {JWRN_EXTRANEOUS_DATA, JWRN_JFIF_MAJOR, JWRN_ADOBE_XFORM, JWRN_NOT_SEQUENTIAL};
    const bool isWarning = level < 0;
    if (isWarning && std::ranges::count(harmless, state->err->msg_code) == 0)
        OnJpegError(state);
}

void OnJpegProgress(j_common_ptr state)
{
    JpegReader& reader = *static_cast<JpegReader*>(state->client_data);
    if (reader.decoder.input_scan_number > MaxJpegScans)
        reader.trap.Jump("it has hundreds of progressive scans, where about ten are usual");
}

/// Reads an APP1 segment: two bytes of length, which count themselves, and then EXIF or other metadata.
/// jpeg_save_markers() would copy each one, in a time that grows with the square of their number.
boolean OnJpegMetadata(j_decompress_ptr decoder)
{
    JpegReader& reader = *static_cast<JpegReader*>(decoder->client_data);
    const JOCTET* bytes = decoder->src->next_input_byte;
    const std::size_t left = decoder->src->bytes_in_buffer;
    const int length = left < 2 ? 2 : std::max(bytes[0] * 256 + bytes[1], 2);
    decoder->src->skip_input_data(decoder, length); // It fails if the file ends first.
    const std::string_view content(reinterpret_cast<const char*>(bytes) + 2, static_cast<std::size_t>(length) - 2);
    if (reader.exif.empty() && content.starts_with("Exif"))
        reader.exif = content;
    return TRUE;
}

/// JPEG files store CMYK inverted, as Photoshop does: 255 means no ink.
void ConvertCmykToRgb(const std::vector<JSAMPLE>& cmyk, std::uint8_t* rgb)
{
    for (std::size_t pixel = 0; pixel < cmyk.size(); pixel += 4)
    {
        for (std::size_t channel = 0; channel < 3; ++channel)
            *rgb++ = static_cast<std::uint8_t>((cmyk[pixel + channel] * cmyk[pixel + 3] + 127) / 255);
    }
}

} // namespace

Bitmap DecodeJpeg(std::string_view file)
{
    JpegReader reader;
    jpeg_decompress_struct& decoder = reader.decoder;
    decoder.client_data = &reader;
    decoder.err = jpeg_std_error(&reader.errors);
    reader.errors.error_exit = OnJpegError;
    reader.errors.emit_message = OnJpegMessage;
    reader.progress.progress_monitor = OnJpegProgress;
    reader.trap.Run([&] {
        jpeg_create_decompress(&decoder);
        decoder.progress = &reader.progress;
        jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(file.data()), file.size());
        jpeg_set_marker_processor(&decoder, JPEG_APP0 + 1, OnJpegMetadata);
        jpeg_read_header(&decoder, TRUE);
    });

    const bool isGrey = decoder.out_color_space == JCS_GRAYSCALE;
    const bool isCmyk = decoder.out_color_space == JCS_CMYK;
    if (!isGrey && !isCmyk && decoder.out_color_space != JCS_RGB)
        FailDecoding("JPEG", "its colours are not grey, RGB or CMYK");
    Bitmap bitmap("JPEG", {decoder.image_width, decoder.image_height, isGrey ? 1U : 3U});
    bitmap.exif = reader.exif;
    std::vector<JSAMPLE> cmyk(isCmyk ? std::size_t{4} * decoder.image_width : 0);
    reader.trap.Run([&] {
        jpeg_start_decompress(&decoder);
        for (unsigned row = 0; row < bitmap.size.height; ++row)
        {
            JSAMPROW target = isCmyk ? cmyk.data() : bitmap.GetRow(row);
            jpeg_read_scanlines(&decoder, &target, 1);
            if (isCmyk)
                ConvertCmykToRgb(cmyk, bitmap.GetRow(row));
        }
        jpeg_finish_decompress(&decoder);
    });
    return bitmap;
}

} // namespace ulna::cli
