#include "io/images/Decoders.hpp"

#include "report/Text.hpp"

#include <array>
#include <new>

namespace ulna::cli
{

Bitmap::Bitmap(const char* formatName, const ImageSize& imageSize, bool is16Bit)
    : format(formatName), size(imageSize), has16Bits(is16Bit)
{
    if (size.CountPixels() > MaxPixels)
        Fail("this is {}, but an image may have {} million pixels", Describe(), MaxPixels / 1'000'000);
    // calloc touches no page of a large block, so a short file that claims a large size fails before it costs memory.
    samples.reset(std::calloc(size.height, GetRowBytes()));
    if (!samples)
        throw std::bad_alloc();
}

std::string Bitmap::Describe(bool isSideways) const
{
    return Format("a {}x{} {}{} {}", isSideways ? size.height : size.width, isSideways ? size.width : size.height,
                  has16Bits ? "16-bit " : "", NameChannels(size.channels), format);
}

void FailDecoding(const char* format, std::string_view reason) { Fail("cannot decode this {}: {}", format, reason); }

const char* NameChannels(unsigned channels)
{
    return std::array{"grey", "grey and alpha", "RGB", "RGBA"}.at(channels - 1);
}

} // namespace ulna::cli
