// One decoder for each picture format, and PNG's encoder. Each is a thin layer over that format's library.
#pragma once

#include <csetjmp>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

namespace ulna::cli
{

/// A small file can claim any size. This limit admits the largest photos that phones take.
constexpr std::uint64_t MaxPixels = 200'000'000;

/// The sizes of an image whose samples are stored row by row, with the channels innermost.
struct ImageSize
{
    unsigned width = 0;
    unsigned height = 0;
    unsigned channels = 0; ///< 1 for grey, 2 for grey and alpha, 3 for RGB and 4 for RGBA.

    std::size_t CountPixels() const { return std::size_t{width} * height; }
};

/// A picture as its file stores it, before any EXIF rotation.
struct Bitmap
{
    /// The samples start as zeros. Throws if there are more than MaxPixels, so a decoder makes this from the file's
    /// header, before it lets its library allocate anything. `formatName` is a literal such as "JPEG".
    Bitmap(const char* formatName, const ImageSize& imageSize, bool is16Bit = false);

    /// "a 640x480 RGB JPEG", with the width and height swapped if `isSideways`.
    std::string Describe(bool isSideways = false) const;
    std::size_t GetRowBytes() const { return std::size_t{size.width} * size.channels * (has16Bits ? 2 : 1); }
    std::uint8_t* GetRow(std::size_t row) const
    {
        return static_cast<std::uint8_t*>(samples.get()) + row * GetRowBytes();
    }

    const char* format;
    ImageSize size;
    bool has16Bits;
    std::unique_ptr<void, void (*)(void*)> samples = {nullptr, std::free}; ///< In the machine's byte order.
    std::string exif;                                                      ///< The file's EXIF block, if it has one.
};

// Each throws unless it can decode the whole picture, and prints nothing.
Bitmap DecodeJpeg(std::string_view file);
Bitmap DecodePng(std::string_view file);
/// Gives the first frame of an animation.
Bitmap DecodeWebP(std::string_view file);

/// The file of an 8-bit RGB picture, whose rows have no gaps.
std::string EncodePng(const std::uint8_t* pixels, unsigned width, unsigned height);

[[noreturn]] void FailDecoding(const char* format, std::string_view reason);

/// libjpeg and libpng call an error handler that must not return, and an exception must not pass through their C code.
/// So the handler jumps back to Run(), which throws.
class ErrorTrap
{
public:
    explicit ErrorTrap(const char* format) : m_Format(format) {}

    /// `calls` must have no local with a destructor, since a jump would skip it.
    template <typename Calls>
    void Run(const Calls& calls)
    {
        if (setjmp(m_Target) != 0)
            FailDecoding(m_Format, m_Reason);
        calls();
    }

    [[noreturn]] void Jump(const char* reason)
    {
        m_Reason = reason;
        std::longjmp(m_Target, 1);
    }

private:
    const char* m_Format;
    std::string m_Reason;
    std::jmp_buf m_Target = {};
};

/// "grey", "RGB"
const char* NameChannels(unsigned channels);

} // namespace ulna::cli
