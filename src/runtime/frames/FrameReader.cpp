#include "runtime/frames/FrameReader.hpp"

#include "base/Format.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace ulna::frames
{
namespace
{

static_assert(std::endian::native == std::endian::little, "a pixel's first channel is the low byte of its word");

struct FormatTraits
{
    const char* name;
    unsigned channels;
    unsigned pixelBytes; ///< In the first plane.
};

const FormatTraits& GetTraits(PixelFormat format)
{
    static constexpr std::array<FormatTraits, 11> inOrder = {{{"RGB", 3, 3},
                                                              {"BGR", 3, 3},
                                                              {"RGBA", 4, 4},
                                                              {"BGRA", 4, 4},
                                                              {"grey", 1, 1},
                                                              {"NV12", 3, 1},
                                                              {"NV21", 3, 1},
                                                              {"YUYV", 3, 2},
                                                              {"16-bit grey", 1, 2},
                                                              {"16-bit RGB", 3, 6},
                                                              {"16-bit RGBA", 4, 8}}};
    const auto index = static_cast<std::size_t>(format);
    if (index >= inOrder.size())
        Throw<InvalidArgumentException>("there is no pixel format {}", static_cast<int>(format));
    return inOrder[index];
}

cpu::YuvMatrix MakeYuvMatrix(YuvEncoding encoding, bool isVFirst)
{
    const bool isBt601 = encoding == YuvEncoding::Bt601 || encoding == YuvEncoding::Bt601Full;
    const bool isFull = encoding == YuvEncoding::Bt601Full || encoding == YuvEncoding::Bt709Full;
    // The standard gives the shares of red and blue in Y. U and V are then blue and red less Y, each scaled to its
    // range.
    const float red = isBt601 ? 0.299F : 0.2126F;
    const float blue = isBt601 ? 0.114F : 0.0722F;
    const float green = 1 - red - blue;
    const float range = isFull ? 1 : 255.0F / 224;
    const float u = 2 * (1 - blue) * range;
    const float v = 2 * (1 - red) * range;
    cpu::YuvMatrix matrix = {.black = isFull ? 0.0F : 16.0F,
                             .gain = isFull ? 1 : 255.0F / 219,
                             .first = {0, -u * blue / green, u},
                             .second = {v, -v * red / green, 0}};
    if (isVFirst)
        std::swap(matrix.first, matrix.second);
    return matrix;
}

template <typename Word>
std::uint32_t LoadWord(const std::uint8_t* from)
{
    Word word = 0;
    std::memcpy(&word, from, sizeof word);
    return word;
}

/// Reads the blocks [first, last). makeReader(row, shift) gives the function that reads one tap of each, from its
/// column. These are plain loads, since NEON and SSE have no vector gather.
template <typename MakeReader>
void GatherEach(const TapBlocks& blocks, std::size_t first, std::size_t last, std::uint32_t* words, std::size_t stride,
                const MakeReader& makeReader)
{
    const auto upperLeft = makeReader(blocks.rows[0], blocks.shifts[0]);
    const auto upperRight = makeReader(blocks.rows[0], blocks.shifts[1]);
    const auto lowerLeft = makeReader(blocks.rows[1], blocks.shifts[0]);
    const auto lowerRight = makeReader(blocks.rows[1], blocks.shifts[1]);
    const unsigned* const columns = blocks.columns.begin();
    // Stores bound the speed, so each takes two words. An odd count reads its last column twice.
    for (std::size_t k = first; k < last; k += 2)
    {
        const std::size_t x = columns[k];
        const std::size_t next = columns[std::min(k + 1, last - 1)];
        const auto gather = [&](std::uint32_t* to, const auto& read) {
            const std::uint64_t pair = std::uint64_t{read(x)} | std::uint64_t{read(next)} << 32;
            std::memcpy(to, &pair, sizeof pair);
        };
        gather(words + k, upperLeft);
        gather(words + k + stride, upperRight);
        gather(words + k + 2 * stride, lowerLeft);
        gather(words + k + 3 * stride, lowerRight);
    }
}

} // namespace

FrameReader::FrameReader(const Frame& frame)
    : m_Frame(frame), m_Channels(GetTraits(frame.format).channels), m_PixelBytes(GetTraits(frame.format).pixelBytes)
{
    const FormatTraits& traits = GetTraits(frame.format);
    const auto require = [&](bool holds, const char* need) {
        if (!holds)
            Throw<InvalidArgumentException>("a {}x{} {} frame {}", frame.width, frame.height, traits.name, need);
    };
    const bool hasTwoPlanes = frame.format == PixelFormat::Nv12 || frame.format == PixelFormat::Nv21;
    const bool isYuv = hasTwoPlanes || frame.format == PixelFormat::Yuyv;
    require(frame.width > 0 && frame.height > 0, "has no pixels");
    require(frame.data != nullptr, "has a null pointer for its pixels");
    require(!isYuv || frame.width % 2 == 0, "must have an even width");
    require(!hasTwoPlanes || frame.height % 2 == 0, "must have an even height");

    const std::uint64_t rowBytes = std::uint64_t{frame.width} * traits.pixelBytes;
    const auto settle = [&](std::size_t& pitch, std::uint64_t otherwise) {
        const std::uint64_t wanted = pitch == 0 ? otherwise : pitch;
        if (wanted < rowBytes)
            Throw<InvalidArgumentException>("a row of {} {} pixels takes {} bytes, but the frame's pitch is {}",
                                            frame.width, traits.name, rowBytes, pitch);
        require(wanted <= std::uint64_t{PTRDIFF_MAX} / frame.height, "has a pitch that is negative, or too large");
        pitch = static_cast<std::size_t>(wanted);
    };
    settle(m_Frame.pitch, rowBytes);
    if (hasTwoPlanes)
    {
        settle(m_Frame.chromaPitch, m_Frame.pitch);
        if (!frame.chroma)
            m_Frame.chroma = static_cast<const std::uint8_t*>(frame.data) + m_Frame.pitch * frame.height;
    }
    if (isYuv)
        m_Yuv = MakeYuvMatrix(frame.encoding, frame.format == PixelFormat::Nv21);
}

Span<float> FrameReader::GetPartWeights() const
{
    static constexpr std::array<float, 1> whole = {1};
    static constexpr std::array<float, 2> lowAndHigh = {1.0F / 257, 256.0F / 257};
    return m_PixelBytes == 2 * m_Channels ? Span<float>(lowAndHigh.data(), lowAndHigh.size())
                                          : Span<float>(whole.data(), whole.size());
}

const std::uint8_t* FrameReader::Locate(std::size_t row, std::size_t column) const
{
    return static_cast<const std::uint8_t*>(m_Frame.data) + row * m_Frame.pitch + column * m_PixelBytes;
}

void FrameReader::Gather(const TapBlocks& blocks, std::uint32_t* words, std::size_t stride) const
{
    const std::size_t count = blocks.columns.size();
    const auto gatherAll = [&](const auto& makeReader) { GatherEach(blocks, 0, count, words, stride, makeReader); };
    // For a format whose pixels are each on their own, read(line, column) takes a line that starts at the shift.
    const auto shifting = [this](auto read) {
        return [this, read](std::size_t row, std::size_t shift) {
            return [line = Locate(row, shift), read](std::size_t x) { return read(line, x); };
        };
    };
    using Line = const std::uint8_t*;
    switch (m_Frame.format)
    {
        case PixelFormat::Rgb:
        case PixelFormat::Bgr:
        {
            // One load takes a pixel and the byte after it, which the last pixel of a row does not have.
            std::size_t inner = count;
            while (inner > 0 && blocks.columns[inner - 1] + blocks.shifts[1] == m_Frame.width - 1)
                --inner;
            GatherEach(blocks, 0, inner, words, stride,
                       shifting([](Line line, std::size_t x) { return LoadWord<std::uint32_t>(line + 3 * x); }));
            return GatherEach(blocks, inner, count, words, stride, shifting([](Line line, std::size_t x) {
                                  return LoadWord<std::uint16_t>(line + 3 * x) |
                                         LoadWord<std::uint8_t>(line + 3 * x + 2) << 16;
                              }));
        }
        case PixelFormat::Rgba:
        case PixelFormat::Bgra:
            return gatherAll(shifting([](Line line, std::size_t x) { return LoadWord<std::uint32_t>(line + 4 * x); }));
        case PixelFormat::Grey: return gatherAll(shifting([](Line line, std::size_t x) { return line[x]; }));
        case PixelFormat::Grey16:
        case PixelFormat::Rgb16:
        case PixelFormat::Rgba16:
            return gatherAll(
                shifting([channels = std::size_t{m_Channels}, part = blocks.part](Line line, std::size_t x) {
                    std::uint32_t word = 0;
                    for (std::size_t c = 0; c < channels; ++c)
                        word |= LoadWord<std::uint8_t>(line + 2 * (x * channels + c) + part) << 8 * c;
                    return word;
                }));
        case PixelFormat::Nv12:
        case PixelFormat::Nv21:
            return gatherAll([this](std::size_t row, std::size_t shift) {
                const Line chroma = static_cast<Line>(m_Frame.chroma) + row / 2 * m_Frame.chromaPitch;
                return [=, luma = Locate(row, 0)](std::size_t x) {
                    return luma[x + shift] | LoadWord<std::uint16_t>(chroma + (x + shift) / 2 * 2) << 8;
                };
            });
        case PixelFormat::Yuyv:
            return gatherAll([this](std::size_t row, std::size_t shift) {
                return [=, line = Locate(row, 0)](std::size_t x) {
                    const std::uint32_t pair = LoadWord<std::uint32_t>(line + (x + shift) / 2 * 4);
                    return line[2 * (x + shift)] | (pair & 0xFF00U) | pair >> 24 << 16;
                };
            });
    }
}

} // namespace ulna::frames
