// FrameConverter, over NumPy's arrays. ulna/_frames.py has checked a frame's shape against its format.
#include "Arrays.hpp"
#include "Calls.hpp"
#include "Module.hpp"

#include <ulna/Frame.hpp>

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

namespace ulna::python
{
namespace
{

/// The elements of each row are contiguous, and the rows ascend.
using Plane = nb::ndarray<nb::ro, nb::device::cpu>;
using GivenNormalization = std::tuple<std::vector<float>, std::vector<float>, float>;

std::size_t GetPitch(const Plane& plane)
{
    // NumPy may give any stride for an axis of size 1.
    return plane.shape(0) == 1 ? 0 : static_cast<std::size_t>(plane.stride(0)) * plane.itemsize();
}

void MakeConverter(FrameConverter* made, const Model& model, std::size_t entry, std::size_t input,
                   const std::vector<std::int64_t>& sizes, Fit fit, const std::optional<GivenNormalization>& given,
                   bool isBgr, bool antialias, float padding, const std::string& layout)
{
    const std::string key = ListEntryKeys(model).at(entry);
    TensorInfo info = model.GetInputs(key).at(input).info;
    info.SetShape({});
    for (const std::int64_t size : sizes)
        info.GetShape().Append(size);
    FrameOptions options = {.fit = fit, .isBgr = isBgr, .antialias = antialias, .padding = padding, .layout = layout};
    if (given)
        options.normalization = Normalization{std::get<0>(*given), std::get<1>(*given), std::get<2>(*given)};
    new (made) FrameConverter(info, options, given ? TensorMetadata() : model.ReadMetadata(key).inputs.at(input));
}

nb::tuple ConvertFrame(const FrameConverter& converter, const Plane& pixels, unsigned width, unsigned height,
                       PixelFormat format, const std::optional<Plane>& chroma, YuvEncoding encoding, nb::handle output,
                       unsigned item)
{
    const Frame frame = {.data = pixels.data(),
                         .width = width,
                         .height = height,
                         .format = format,
                         .pitch = GetPitch(pixels),
                         .chroma = chroma ? chroma->data() : nullptr,
                         .chromaPitch = chroma ? GetPitch(*chroma) : 0,
                         .encoding = encoding};
    const Tensor tensor = ToBuffer({"", converter.GetInfo()}, output);
    FrameMapping mapping;
    {
        const WithoutGil release;
        mapping = converter.Convert(frame, tensor, item);
    }
    return nb::make_tuple(mapping.scaleX, mapping.scaleY, mapping.offsetX, mapping.offsetY);
}

} // namespace

void BindFrames(nb::module_& module)
{
    nb::enum_<Fit>(module, "Fit")
        .value("stretch", Fit::Stretch)
        .value("crop", Fit::Crop)
        .value("letterbox", Fit::Letterbox);
    nb::enum_<PixelFormat>(module, "PixelFormat")
        .value("rgb", PixelFormat::Rgb)
        .value("bgr", PixelFormat::Bgr)
        .value("rgba", PixelFormat::Rgba)
        .value("bgra", PixelFormat::Bgra)
        .value("grey", PixelFormat::Grey)
        .value("nv12", PixelFormat::Nv12)
        .value("nv21", PixelFormat::Nv21)
        .value("yuyv", PixelFormat::Yuyv)
        .value("grey16", PixelFormat::Grey16)
        .value("rgb16", PixelFormat::Rgb16)
        .value("rgba16", PixelFormat::Rgba16);
    nb::enum_<YuvEncoding>(module, "YuvEncoding")
        .value("bt601", YuvEncoding::Bt601)
        .value("bt601_full", YuvEncoding::Bt601Full)
        .value("bt709", YuvEncoding::Bt709)
        .value("bt709_full", YuvEncoding::Bt709Full);
    nb::class_<FrameConverter>(module, "FrameConverter")
        .def("__init__", MakeConverter)
        .def("layout", [](const FrameConverter& converter) { return converter.GetOptions().layout; })
        .def("convert", ConvertFrame);
}

} // namespace ulna::python
