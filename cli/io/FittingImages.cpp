// Chooses the sizes, the fit and the normalization with which an image becomes an input, and says what it chose.
#include "io/Fitting.hpp"
#include "io/OpenSizes.hpp"
#include "io/images/Image.hpp"
#include "report/Text.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstring>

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

/// An open height or width follows the image, and keeps its proportions. YOLO takes only some sizes, so it gets its
/// own.
void CloseSizes(Layout& layout, const Image& image, const UltralyticsInfo& yolo)
{
    if (yolo.height > 0 && yolo.width > 0)
    {
        layout.Close('H', yolo.height);
        layout.Close('W', yolo.width);
    }
    const double aspect = static_cast<double>(image.GetWidth()) / image.GetHeight();
    layout.Close('N', 1);
    layout.Close('H', layout.Get('W') == Open ? image.GetHeight() : layout.Get('W') / aspect);
    layout.Close('W', layout.Get('H') * aspect);
}

Layout FindLayout(const Target& target, const Image& image, const std::string& source)
{
    const TensorShape shape = target.shape ? *target.shape : GetDeclaredSizes(target.spec);
    Layout layout = {FindImageLayout(shape), shape};
    if (layout.axes.empty() || (target.shape && shape.GetNumElements() == 0))
        target.Refuse(source + ", which needs a height, a width and 1, 3 or 4 channels" +
                      (target.spec.hasRank && target.spec.dimensionNames.empty() ? "" : ": give them with --shape"));
    // TFLite's converter writes 1 for a size that it leaves open, and no model wants a picture of one row. If the
    // file does fix that size, Inputs then refuses the picture and names --shape.
    for (const char axis : {'H', 'W'})
    {
        if (!target.shape && layout.Get(axis) == 1)
            layout.shape[static_cast<unsigned>(layout.axes.find(axis))] = Open;
    }
    CloseSizes(layout, image, target.yolo);
    return layout;
}

Normalization ReadGivenNormalization(const Target& target, unsigned channels)
{
    const ImageOptions& given = target.options;
    const auto require = [&](const char* flag, const std::vector<float>& values) {
        if (values.size() > 1 && values.size() != channels)
            target.Refuse(
                Format("{} gives {} for its {}", flag, Count(values.size(), "value"), Count(channels, "channel")));
    };
    require("--mean", given.mean);
    require("--std", given.deviation);
    // A deviation below 1 makes no sense for pixels from 0 to 255, so it must be meant for 0 to 1, as in torchvision.
    const bool isForFractions = !given.deviation.empty() && std::ranges::max(given.deviation) < 1;
    return {given.mean, given.deviation, isForFractions ? 255.0F : 1.0F};
}

/// Ultralytics' models are fitted as they were trained.
Fit ChooseFit(const Target& target)
{
    const std::string& task = target.yolo.task;
    return target.options.fit.value_or(task.empty() ? Fit::Stretch : task == "classify" ? Fit::Crop : Fit::Letterbox);
}

std::vector<std::string> DescribeLayingOut(const Image& image, const FrameConverter& converter)
{
    const FrameOptions& options = converter.GetOptions();
    const unsigned width = converter.GetSize('W');
    const unsigned height = converter.GetSize('H');
    const unsigned channels = converter.GetSize('C');
    std::vector<std::string> changes;
    if (!image.IsStoredUpright())
        changes.emplace_back("turned it upright by its EXIF data");
    if (width != image.GetWidth() || height != image.GetHeight())
        changes.push_back(Format("{} {}x{}",
                                 options.fit == Fit::Crop        ? "cropped and resized it to"
                                 : options.fit == Fit::Letterbox ? "letterboxed it in"
                                                                 : "resized it to",
                                 width, height));
    const char* const reversed = channels == 3 ? "BGR" : "BGRA";
    changes.push_back(Format("laid it out as {}, {}", options.layout,
                             options.isBgr && channels > 1 ? reversed : NameChannels(channels)));
    if (image.HasAlpha() && channels != 4)
        changes.emplace_back("dropped its alpha");
    if (converter.GetSize('N') > 1)
        changes.push_back(Format("repeated it for a batch of {}", converter.GetSize('N')));
    return changes;
}

/// Every item of the batch gets the picture.
void RepeatFirstItem(const Tensor& tensor, unsigned items)
{
    auto* const first = static_cast<char*>(tensor.GetMemoryArea());
    const std::size_t bytes = tensor.GetNumBytes() / items;
    for (std::size_t item = 1; item < items; ++item)
        std::memcpy(first + item * bytes, first, bytes);
}

} // namespace

Fitted FitImage(const Target& target, const std::shared_ptr<const Image>& image, const std::string& path)
{
    const std::string source = Format("{} is {}", path, image->Describe());
    const Layout layout = FindLayout(target, *image, source);
    if (std::uint64_t{layout.Get('W')} * layout.Get('H') > MaxPixels)
        Fail("{}: cannot resize it to {}x{}: an image may have {} million pixels", path, layout.Get('W'),
             layout.Get('H'), MaxPixels / 1'000'000);
    TensorInfo info = target.spec.info;
    info.SetShape(layout.shape);

    // Ultralytics' detectors are trained on pictures that OpenCV has resized, which does not average.
    FrameOptions options = {.fit = ChooseFit(target),
                            .isBgr = target.options.isBgr,
                            .antialias = target.yolo.task.empty() || target.yolo.task == "classify",
                            .layout = std::string(layout.axes)};
    if (target.options.HasNormalization())
        options.normalization = ReadGivenNormalization(target, layout.Get('C'));
    const FrameConverter converter = [&] {
        try
        {
            return FrameConverter(info, options, target.metadata);
        }
        catch (const InvalidArgumentException& error)
        {
            target.Refuse(Format("{}, and {}", source, error.what()));
        }
    }();
    Fitted fitted = {OwnedTensor(info), source, DescribeLayingOut(*image, converter)};
    fitted.picture = {image, path, options.layout, layout.shape, converter.Convert(image->GetFrame(), fitted.tensor)};
    RepeatFirstItem(fitted.tensor, layout.Get('N'));

    const Normalization used = converter.GetOptions().normalization.value_or(Normalization());
    const char* const origin = options.normalization                                 ? ""
                               : FindNormalization(info, target.metadata)            ? ", as the model's metadata says"
                               : used.skipsQuantization || !target.yolo.task.empty() ? ""
                                                                                     : " (see --mean and --std)";
    fitted.changes.push_back(Format("gave it {} as {}{}", DescribeFormula(used),
                                    used.skipsQuantization ? ToString(info) : DescribeTensor(info), origin));
    if (const unsigned clipped = converter.CountClippedLevels(); clipped > 0)
        fitted.changes.push_back(Format("clipped {} of a pixel's 256 levels", clipped));
    return fitted;
}

} // namespace ulna::cli
