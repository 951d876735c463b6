// Turns a camera's frame, or a decoded picture, into a model's input.
//
//     const ulna::Model model = ulna::Model::Load("detector.tflite");
//     const ulna::FrameConverter converter(model, {.fit = ulna::Fit::Letterbox});
//     const ulna::OwnedTensor input(converter.GetInfo());
//     const ulna::FrameMapping mapping = converter.Convert({pixels, 1280, 720, ulna::PixelFormat::Nv12}, input);
//     const auto outputs = engine.Run({input});
//     const float left = mapping.ToFrameX(leftInTheInput);
#pragma once

#include <ulna/Export.hpp>
#include <ulna/Model.hpp>
#include <ulna/Tensor.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ulna
{

/// Samples have 8 bits, but for those named 16, which are in the machine's byte order.
enum class PixelFormat
{
    Rgb,
    Bgr,
    Rgba,
    Bgra,
    Grey,
    Nv12, ///< A plane of Y, and one with a U and a V for each 2 x 2 pixels. Both sizes are even.
    Nv21, ///< The same, with V before U.
    Yuyv, ///< Y, U, Y and V for each two pixels of a row, whose width is even.
    Grey16,
    Rgb16,
    Rgba16,
};

/// How Y, U and V stand for a colour. Y runs from 16 to 235, or in the full forms from 0 to 255.
enum class YuvEncoding
{
    Bt601,     ///< Most webcams', and what OpenCV assumes.
    Bt601Full, ///< JPEG's, and that of most phones' cameras.
    Bt709,     ///< HD video's.
    Bt709Full,
};

/// Describes pixels that the caller owns, with the top row first.
struct Frame
{
    const void* data = nullptr;
    unsigned width = 0;
    unsigned height = 0;
    PixelFormat format = PixelFormat::Rgb;
    std::size_t pitch = 0; ///< The bytes from one row to the next. 0 means that there is no gap between them.
    /// The second plane of NV12 or NV21. Null means that it starts `height` rows after the first.
    const void* chroma = nullptr;
    std::size_t chromaPitch = 0; ///< 0 means that it is the first plane's.
    YuvEncoding encoding = YuvEncoding::Bt601;
};

/// What is done with a frame whose proportions are not the input's.
enum class Fit
{
    Stretch,   ///< All of it fills the input, distorted.
    Crop,      ///< Its middle fills the input.
    Letterbox, ///< All of it lies in the middle of the input, between two bars.
};

/// A pixel from 0 to 255 becomes (pixel / unit - mean) / deviation.
struct Normalization
{
    /// Each list is empty, or has one number, or one for each of the input's channels in their order.
    std::vector<float> mean = {};
    std::vector<float> deviation = {};
    float unit = 1; ///< 255 for figures that are meant for pixels from 0 to 1, as torchvision's are.
    /// If set, a quantized input stores the result as it is. Otherwise the result is the real number to be quantized.
    bool skipsQuantization = false;
};

/// The normalization that the metadata asks for, if it has one. There is none either if the input has 8 bits and its
/// quantization shows that it takes plain pixels: that gives the same values, or would clip a quarter of them.
ULNA_API std::optional<Normalization> FindNormalization(const TensorInfo& input, const TensorMetadata& metadata);

/// The usual one for the type: `pixel / 255` for real numbers, `pixel - 128` for int8 and `pixel` for other integers.
/// An input that is quantized to 8 bits counts as an integer, since it was calibrated on pictures.
ULNA_API Normalization AssumeNormalization(const TensorInfo& input);

/// The first of NHWC, NCHW, HWC, CHW, NHW and HW that gives the shape 3 channels, or else 1, or else 4. It is empty if
/// the shape is no image's. A size of 0 stands for one that is open.
ULNA_API std::string_view FindImageLayout(const TensorShape& shape);

struct FrameOptions
{
    Fit fit = Fit::Stretch;
    /// By default it is FindNormalization()'s, or else AssumeNormalization()'s.
    std::optional<Normalization> normalization = {};
    bool isBgr = false; ///< The model takes blue first, whatever the frame has.
    /// Resizing is bilinear, as in OpenCV. With this it also averages where it shrinks, as in Pillow, and so reads
    /// every pixel of the frame.
    bool antialias = false;
    float padding = 114;     ///< The grey level of a letterbox's bars. The default is what YOLO is trained with.
    std::string layout = {}; ///< Such as "NCHW". By default it is FindImageLayout()'s.
};

/// From a place in the model's input to the same place in the frame. Both are in pixels, with (0, 0) at the outer
/// corner of the first. A place in a letterbox's bar lies outside the frame.
struct FrameMapping
{
    float scaleX = 1;
    float scaleY = 1;
    float offsetX = 0;
    float offsetY = 0;

    float ToFrameX(float x) const { return x * scaleX + offsetX; }
    float ToFrameY(float y) const { return y * scaleY + offsetY; }
};

/// Converts colours, resizes, normalizes, quantizes and lays out, in one pass that makes no intermediate image. An
/// input of one channel gets BT.601's luma. Alpha is dropped and not blended, or added as opaque.
///
/// It never changes, so any number of threads may use one. Each call works on its caller's thread alone.
class ULNA_API FrameConverter
{
public:
    /// The input has 1, 3 or 4 channels, and a float type or an integer one of up to 32 bits. Throws
    /// InvalidArgumentException for any other, and for options that do not suit it.
    explicit FrameConverter(const TensorInfo& input, FrameOptions options = {}, const TensorMetadata& metadata = {});
    /// For the model's first input, with its metadata. An open batch size is 1, and no other size may be open.
    explicit FrameConverter(const Model& model, FrameOptions options = {});

    /// Writes one item of the batch in `input`, which is dense and has the type and shape of GetInfo(). Frames may
    /// differ in size and format from call to call. Throws InvalidArgumentException, and then writes nothing.
    FrameMapping Convert(const Frame& frame, const Tensor& input, unsigned item = 0) const;

    const TensorInfo& GetInfo() const { return m_Info; }
    /// With the layout and the normalization that are in use.
    const FrameOptions& GetOptions() const { return m_Options; }
    /// The input's size along 'N', 'H', 'W' or 'C', which is 1 if its layout lacks that axis.
    unsigned GetSize(char axis) const;
    /// How many of the 256 levels of a pixel lie outside the input's range, in the channel that loses most.
    unsigned CountClippedLevels() const;

private:
    TensorInfo m_Info;
    FrameOptions m_Options;
};

} // namespace ulna
