#include "answers/Drawing.hpp"

#include "io/images/Decoders.hpp"
#include "report/Text.hpp"

#include <stb/stb_easy_font.h>

#include <algorithm>
#include <cmath>

namespace ulna::cli
{
namespace
{

using Colour = std::array<std::uint8_t, 3>;

/// Light enough for black text, and unlike their neighbours in the list.
Colour GetColour(std::size_t index)
{
    constexpr std::array<Colour, 10> colours = {{{0, 220, 255},
                                                 {255, 90, 90},
                                                 {90, 230, 90},
                                                 {255, 150, 40},
                                                 {200, 140, 255},
                                                 {255, 130, 200},
                                                 {120, 170, 255},
                                                 {190, 220, 60},
                                                 {70, 225, 190},
                                                 {225, 190, 140}}};
    // Without the second term, classes ten apart would share a colour.
    return colours[(index + index / colours.size()) % colours.size()];
}

/// The font has only ASCII, so each other character becomes a question mark. A long name is cut short.
std::string ToPrintable(const std::string& name)
{
    constexpr std::size_t mostLetters = 40;
    std::string text;
    for (const char letter : name)
    {
        const bool continuesCharacter = (letter & 0xC0) == 0x80;
        if (!continuesCharacter && text.size() <= mostLetters)
            text += letter >= ' ' && letter <= '~' ? letter : '?';
    }
    return text.size() > mostLetters ? text.substr(0, mostLetters - 3) + "..." : text;
}

class Canvas
{
public:
    explicit Canvas(const Frame& picture)
        : m_Width(picture.width), m_Height(picture.height),
          m_Pixels(TensorInfo({picture.height, picture.width, 3}, DataType::Unsigned8)),
          m_Unit(std::max(1.0F, std::round(static_cast<float>(std::min(picture.width, picture.height)) / 300)))
    {
        FrameConverter(m_Pixels.GetInfo(), {.layout = "HWC"}).Convert(picture, m_Pixels);
    }

    /// Tints each pixel by its cell's class. `background` is left as it is.
    void Overlay(const Mask& mask, const Scene& scene, std::int32_t background)
    {
        const auto findCell = [](std::size_t pixel, float offset, float scale, unsigned cells, unsigned input) {
            return std::floor((static_cast<double>(pixel) + 0.5 - offset) / scale * cells / input);
        };
        const FrameMapping& mapping = scene.mapping;
        for (std::size_t y = 0; y < m_Height; ++y)
        {
            const double row = findCell(y, mapping.offsetY, mapping.scaleY, mask.height, scene.inputHeight);
            for (std::size_t x = 0; row >= 0 && row < mask.height && x < m_Width; ++x)
            {
                const double column = findCell(x, mapping.offsetX, mapping.scaleX, mask.width, scene.inputWidth);
                if (column < 0 || column >= mask.width)
                    continue;
                const std::int32_t index = mask.classes[static_cast<std::size_t>(row * mask.width + column)];
                const Colour colour = GetColour(static_cast<std::size_t>(index));
                for (std::size_t c = 0; index != background && c < colour.size(); ++c)
                    At(x, y)[c] = static_cast<std::uint8_t>((At(x, y)[c] + colour[c]) / 2);
            }
        }
    }

    void Outline(const Box& box, const Colour& colour)
    {
        const auto [left, top, right, bottom] = box;
        for (const Box& side : {Box{left, top, right, top + m_Unit}, Box{left, bottom - m_Unit, right, bottom},
                                Box{left, top, left + m_Unit, bottom}, Box{right - m_Unit, top, right, bottom}})
            Fill(side, colour);
    }

    float GetCaptionHeight() const { return 12 * m_Unit; }

    /// Black text on a coloured plate, which is moved as far as it must be to lie in the picture.
    void Caption(float left, float top, std::string text, const Colour& colour)
    {
        const float width = static_cast<float>(stb_easy_font_width(text.data()) + 3) * m_Unit;
        left = std::round(std::max(std::min(left, static_cast<float>(m_Width) - width), 0.0F));
        top = std::round(std::max(top, 0.0F));
        Fill({left, top, left + width, top + GetCaptionHeight()}, colour);

        // The font gives each stroke as the four corners of a rectangle, clockwise from its upper left.
        struct Corner
        {
            float x, y, z;
            std::uint32_t colour;
        };
        constexpr std::size_t mostStrokesInLetter = 16;
        std::vector<std::array<Corner, 4>> strokes(text.size() * mostStrokesInLetter);
        const auto bytes = static_cast<int>(strokes.size() * sizeof strokes[0]);
        strokes.resize(
            static_cast<std::size_t>(stb_easy_font_print(2, 2, text.data(), nullptr, strokes.data(), bytes)));
        for (const auto& corners : strokes)
            Fill({left + corners[0].x * m_Unit, top + corners[0].y * m_Unit, left + corners[2].x * m_Unit,
                  top + corners[2].y * m_Unit},
                 {});
    }

    std::string Encode() const { return EncodePng(At(0, 0), m_Width, m_Height); }

private:
    std::uint8_t* At(std::size_t x, std::size_t y) const
    {
        return static_cast<std::uint8_t*>(m_Pixels.GetMemoryArea()) + 3 * (y * m_Width + x);
    }

    void Fill(const Box& box, const Colour& colour)
    {
        const auto toPixel = [](float at, unsigned size) {
            return static_cast<std::size_t>(std::clamp<double>(std::round(at), 0, size));
        };
        for (std::size_t y = toPixel(box[1], m_Height); y < toPixel(box[3], m_Height); ++y)
        {
            for (std::size_t x = toPixel(box[0], m_Width), end = toPixel(box[2], m_Width); x < end; ++x)
                std::ranges::copy(colour, At(x, y));
        }
    }

    unsigned m_Width;
    unsigned m_Height;
    OwnedTensor m_Pixels;
    float m_Unit; ///< The pixels across a line, and across a stroke of the font.
};

} // namespace

std::string Draw(const Frame& picture, const Scene& scene, const Answer& answer)
{
    Canvas canvas(picture);
    if (answer.mask)
        canvas.Overlay(*answer.mask, scene, answer.detections ? Mask::NoClass : 0);

    float top = 0;
    for (const ScoredClass& segment : answer.segments)
    {
        if (segment.index == 0 || top >= static_cast<float>(picture.height) / 2)
            continue;
        canvas.Caption(0, top, Format("{} {:.1f}%", ToPrintable(segment.GetName()), segment.score * 100),
                       GetColour(segment.index));
        top += canvas.GetCaptionHeight();
    }

    // The best are drawn last, so that they lie on top, and all captions after all boxes.
    std::vector<Detection> detections = answer.detections.value_or(std::vector<Detection>());
    std::ranges::reverse(detections);
    for (const auto& [scored, box] : detections)
        canvas.Outline(box, GetColour(scored.index));
    for (const auto& [scored, box] : detections)
        canvas.Caption(box[0], box[1] - canvas.GetCaptionHeight(),
                       Format("{} {:.2f}", ToPrintable(scored.GetName()), scored.score), GetColour(scored.index));
    return canvas.Encode();
}

} // namespace ulna::cli
