#include "io/images/Decoders.hpp"

#include <webp/decode.h>
#include <webp/demux.h>

namespace ulna::cli
{

Bitmap DecodeWebP(std::string_view file)
{
    const WebPData data = {reinterpret_cast<const std::uint8_t*>(file.data()), file.size()};
    const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> container(WebPDemux(&data), WebPDemuxDelete);
    WebPIterator frame = {};
    if (!container || !WebPDemuxGetFrame(container.get(), 1, &frame))
        FailDecoding("WebP", "the file is truncated or damaged");

    // A frame of an animation may cover only a part of the canvas. The rest stays transparent black.
    const bool hasAlpha = frame.has_alpha || (WebPDemuxGetI(container.get(), WEBP_FF_FORMAT_FLAGS) & ALPHA_FLAG) != 0;
    Bitmap bitmap("WebP", {.width = WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_WIDTH),
                           .height = WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_HEIGHT),
                           .channels = hasAlpha ? 4U : 3U});
    std::uint8_t* const corner = bitmap.GetRow(static_cast<std::size_t>(frame.y_offset)) +
                                 static_cast<std::size_t>(frame.x_offset) * bitmap.size.channels;
    const auto room = static_cast<std::size_t>(bitmap.GetRow(bitmap.size.height) - corner);
    const auto decode = hasAlpha ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
    if (!decode(frame.fragment.bytes, frame.fragment.size, corner, room, static_cast<int>(bitmap.GetRowBytes())))
        FailDecoding("WebP", "its image data is damaged");
    WebPDemuxReleaseIterator(&frame);

    if (WebPChunkIterator exif = {}; WebPDemuxGetChunk(container.get(), "EXIF", 1, &exif))
    {
        bitmap.exif.assign(exif.chunk.bytes, exif.chunk.bytes + exif.chunk.size);
        WebPDemuxReleaseChunkIterator(&exif);
    }
    return bitmap;
}

} // namespace ulna::cli
