// Chooses an image's layout (such as NHWC) and the normalization of its pixels. A model's file states neither.
#include "io/Elements.hpp"
#include "io/Fitting.hpp"
#include "io/OpenSizes.hpp"
#include "io/images/Image.hpp"
#include "report/Text.hpp"

#include <algorithm>
#include <climits>
#include <cmath>

namespace ulna::cli
{
namespace
{

constexpr unsigned Open = 0;

/// An input's shape, in which a size may still be Open, and a letter for each axis: "NHWC".
struct Layout
{
    std::string_view axes;
    TensorShape shape;

    /// 1 for an axis that it lacks.
    unsigned Get(char axis) const { return Has(axis) ? shape[static_cast<unsigned>(axes.find(axis))] : 1; }
    bool Has(char axis) const { return axes.find(axis) != axes.npos; }

    void Close(char axis, double size)
    {
        if (Get(axis) == Open)
            shape[static_cast<unsigned>(axes.find(axis))] =
                static_cast<unsigned>(std::clamp<double>(std::round(size), 1, UINT_MAX));
    }

    std::size_t GetStride(char axis) const
    {
        std::size_t stride = 1;
        for (const char inner : axes.substr(axes.find(axis) + 1))
            stride *= Get(inner);
        return stride;
    }
};

TensorShape GetDeclaredSizes(const TensorSpec& spec)
{
    TensorShape shape = spec.info.GetShape();
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
    {
        if (spec.IsOpen(axis))
            shape[axis] = NamesChannels(spec.dimensionNames[axis]) ? 3 : Open;
    }
    return shape;
}

/// The first layout that gives the shape 3 channels, or else 1, or else 4.
std::optional<Layout> ChooseLayout(const TensorShape& shape)
{
    for (const unsigned channels : {3U, 1U, 4U})
    {
        for (const std::string_view axes : {"NHWC", "NCHW", "HWC", "CHW", "NHW", "HW"})
        {
            const Layout layout = {axes, shape};
            if (axes.size() != shape.GetNumDimensions() || layout.Get('C') != channels)
                continue;
            // Sequences and spectra have these lower ranks too, as in [batch,length] or [1,1,257].
            const bool isPlane = layout.Get('H') != 1 && layout.Get('W') != 1;
            const bool isSized = layout.Get('H') != Open && layout.Get('W') != Open;
            if (axes.size() == 4 || (isPlane && (isSized || layout.Has('C'))))
                return layout;
        }
    }
    return std::nullopt;
}

/// An open height or width follows the image, and keeps its proportions.
void CloseSizes(Layout& layout, const Image& image)
{
    const double aspect = static_cast<double>(image.GetWidth()) / image.GetHeight();
    layout.Close('N', 1);
    layout.Close('H', layout.Get('W') == Open ? image.GetHeight() : layout.Get('W') / aspect);
    layout.Close('W', layout.Get('H') * aspect);
}

Layout FindLayout(const Target& target, const Image& image, const std::string& source)
{
    const TensorShape shape = target.shape ? *target.shape : GetDeclaredSizes(target.spec);
    std::optional<Layout> layout = ChooseLayout(shape);
    if (!layout || (target.shape && shape.GetNumElements() == 0))
        target.Refuse(source + ", which needs a height, a width and 1, 3 or 4 channels" +
                      (target.spec.hasRank && target.spec.dimensionNames.empty() ? "" : ": give them with --shape"));
    // TFLite's converter writes 1 for a size that it leaves open, and no model wants a picture of one row. If the
    // file does fix that size, Inputs then refuses the picture and names --shape.
    for (const char axis : {'H', 'W'})
    {
        if (!target.shape && layout->Get(axis) == 1)
            layout->shape[static_cast<unsigned>(layout->axes.find(axis))] = Open;
    }
    CloseSizes(*layout, image);
    return *layout;
}

/// A pixel from 0 to 255 becomes (pixel / unit - mean) / deviation.
class Scaling
{
public:
    /// `unit` applies if the user has asked for nothing.
    Scaling(const Normalization& given, float unit) : m_Given(given), m_Unit(unit)
    {
        const auto isFraction = [](float deviation) { return deviation < 1; };
        // A deviation below 1 makes no sense for pixels from 0 to 255, so it must be meant for 0 to 1, as in
        // torchvision.
        if (given.IsGiven())
            m_Unit = !given.deviation.empty() && std::ranges::all_of(given.deviation, isFraction) ? 255 : 1;
    }

    float Apply(float pixel, std::size_t channel) const
    {
        return (pixel / m_Unit - Pick(m_Given.mean, channel, 0)) / Pick(m_Given.deviation, channel, 1);
    }

    std::string Describe() const
    {
        std::string formula = m_Unit == 1 ? "pixel" : "pixel / 255";
        if (!m_Given.mean.empty())
            formula = Format(m_Given.deviation.empty() ? "{} - {}" : "({} - {})", formula, List(m_Given.mean));
        if (!m_Given.deviation.empty())
            formula += " / " + List(m_Given.deviation);
        return formula;
    }

private:
    static float Pick(const std::vector<float>& values, std::size_t channel, float otherwise)
    {
        return values.empty() ? otherwise : values[values.size() == 1 ? 0 : channel];
    }

    static std::string List(const std::vector<float>& values)
    {
        std::vector<std::string> words;
        for (const float value : values)
            words.push_back(Format("{}", value));
        return words.size() == 1 ? words[0] : Format("[{}]", Join(words, ","));
    }

    const Normalization& m_Given;
    float m_Unit;
};

void RequireCounts(const Target& target, unsigned channels)
{
    const auto require = [&](const char* flag, const std::vector<float>& values) {
        if (values.size() > 1 && values.size() != channels)
            target.Refuse(
                Format("{} gives {} for its {}", flag, Count(values.size(), "value"), Count(channels, "channel")));
    };
    require("--mean", target.normalization.mean);
    require("--std", target.normalization.deviation);
}

/// Every item of the batch gets the picture.
OwnedTensor LayOut(const std::vector<float>& pixels, const Layout& layout, const Scaling& scaling)
{
    OwnedTensor tensor(TensorInfo(layout.shape, DataType::Float32));
    auto* const values = static_cast<float*>(tensor.GetMemoryArea());
    const std::size_t channels = layout.Get('C');
    const std::size_t pixelStride = layout.GetStride('W');
    const std::size_t channelStride = layout.GetStride('C');
    for (std::size_t pixel = 0; pixel < pixels.size() / channels; ++pixel)
    {
        for (std::size_t channel = 0; channel < channels; ++channel)
            values[pixel * pixelStride + channel * channelStride] =
                scaling.Apply(pixels[pixel * channels + channel], channel);
    }
    for (std::size_t item = 1; item < layout.Get('N'); ++item)
        std::copy_n(values, pixels.size(), values + item * pixels.size());
    return tensor;
}

std::vector<std::string> DescribeLayingOut(const Image& image, const Layout& layout)
{
    std::vector<std::string> changes;
    if (!image.IsStoredUpright())
        changes.emplace_back("turned it upright by its EXIF data");
    if (layout.Get('W') != image.GetWidth() || layout.Get('H') != image.GetHeight())
        changes.push_back(Format("resized it to {}x{}", layout.Get('W'), layout.Get('H')));
    changes.push_back(Format("laid it out as {}, {}", layout.axes, NameChannels(layout.Get('C'))));
    if (image.GetChannels() % 2 == 0 && layout.Get('C') != 4)
        changes.emplace_back("dropped its alpha");
    if (layout.Get('N') > 1)
        changes.push_back(Format("repeated it for a batch of {}", layout.Get('N')));
    return changes;
}

bool CanHoldPixels(DataType type)
{
    return IsFloatType(type) || (type != DataType::Boolean && GetDataTypeSize(type) <= 4);
}

} // namespace

Fitted FitImage(const Target& target, const Image& image, const std::string& source)
{
    TensorInfo info = target.spec.info;
    const DataType type = info.GetDataType();
    if (!CanHoldPixels(type))
        target.Refuse(source);
    const Layout layout = FindLayout(target, image, source);
    RequireCounts(target, layout.Get('C'));
    info.SetShape(layout.shape);

    // An 8-bit input was calibrated on pictures, so its 256 values match the pixel values, whatever its scale is.
    const bool takesBytes = !target.normalization.IsGiven() && GetDataTypeSize(type) == 1;
    const bool takesReals = IsFloatType(type) || (info.IsQuantized() && !takesBytes);
    const Scaling scaling(target.normalization, takesReals ? 255 : 1);
    const std::vector<float> pixels = image.GetPixels({layout.Get('W'), layout.Get('H'), layout.Get('C')});
    Fitted fitted = {LayOut(pixels, layout, scaling), source, DescribeLayingOut(image, layout), true};

    const int offset = takesBytes && type != DataType::QAsymmU8 && type != DataType::Unsigned8 ? -128 : 0;
    fitted.changes.push_back(Format("gave it {}{} as {}{}", scaling.Describe(), offset != 0 ? " - 128" : "",
                                    takesReals ? DescribeTensor(info) : ToString(info),
                                    takesReals && !target.normalization.IsGiven() ? " (see --mean and --std)" : ""));
    if (IsFloatType(type))
        fitted.tensor = ToFloats(fitted.tensor, type);
    else
        fitted.RoundTo(takesReals ? info : TensorInfo(layout.shape, type, 1, offset), target);
    fitted.tensor.GetInfo() = info;
    return fitted;
}

} // namespace ulna::cli
