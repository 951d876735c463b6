#include <ulna/Frame.hpp>

#include "base/Format.hpp"
#include "runtime/frames/Resample.hpp"
#include "runtime/frames/Scaling.hpp"
#include "tensor/Storage.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace ulna
{
namespace
{

constexpr std::array<std::string_view, 6> ImageLayouts = {"NHWC", "NCHW", "HWC", "CHW", "NHW", "HW"};

unsigned GetSizeAlong(char axis, std::string_view layout, const TensorShape& shape)
{
    const std::size_t index = layout.find(axis);
    return index == layout.npos ? 1 : shape[static_cast<unsigned>(index)];
}

FrameConverter ConverterForModel(const Model& model, FrameOptions options)
{
    if (model.GetInputs().empty())
        Throw<InvalidArgumentException>("{}: it has no input", model.GetName());
    const TensorSpec& spec = model.GetInputs().front();
    const TensorMetadata metadata = options.normalization ? TensorMetadata() : model.ReadMetadata().inputs.front();
    const auto make = [&] {
        TensorShape sizes = spec.info.GetShape();
        for (unsigned axis = 0; axis < sizes.GetNumDimensions(); ++axis)
        {
            // TFLite's converter writes 1 for a size that it leaves open.
            if (spec.IsOpen(axis) || ((spec.resizableAxes >> axis & 1) != 0 && sizes[axis] == 1))
                sizes[axis] = 0;
        }
        const bool hasOpenBatch =
            (options.layout.empty() ? FindImageLayout(sizes) : std::string_view(options.layout)).starts_with('N') &&
            sizes.GetNumDimensions() > 0 && sizes[0] == 0;
        if (std::ranges::count(sizes, 0U) > (hasOpenBatch ? 1 : 0))
            throw InvalidArgumentException("its sizes are open, so make the converter from a TensorInfo that has them");
        return FrameConverter(spec.info, std::move(options), metadata);
    };
    return WithContext([&] { return Format("{}: input '{}' is {}", model.GetName(), spec.name, ToString(spec)); },
                       make);
}

} // namespace

std::string_view FindImageLayout(const TensorShape& shape)
{
    for (const unsigned channels : {3U, 1U, 4U})
    {
        for (const std::string_view layout : ImageLayouts)
        {
            if (layout.size() != shape.GetNumDimensions() || GetSizeAlong('C', layout, shape) != channels)
                continue;
            // Sequences and spectra have the lower ranks too, as in [batch,length] or [1,1,257].
            const unsigned height = GetSizeAlong('H', layout, shape);
            const unsigned width = GetSizeAlong('W', layout, shape);
            const bool isSized = height != 0 && width != 0;
            if (layout.size() == 4 || (height != 1 && width != 1 && (isSized || layout.find('C') != layout.npos)))
                return layout;
        }
    }
    return {};
}

FrameConverter::FrameConverter(const TensorInfo& input, FrameOptions options, const TensorMetadata& metadata)
    : m_Info(input), m_Options(std::move(options))
{
    std::string& layout = m_Options.layout;
    if (layout.empty())
        layout = FindImageLayout(input.GetShape());
    else if (std::ranges::count(ImageLayouts, layout) == 0 || layout.size() != input.GetNumDimensions())
        Throw<InvalidArgumentException>("the layout '{}' is not one of {} with the rank of {}", layout,
                                        Join(ImageLayouts), input);
    const unsigned channels = GetSize('C');
    if (layout.empty() || input.GetNumElements() == 0 || channels == 2 || channels > 4)
        Throw<InvalidArgumentException>(
            "an image needs a height, a width and 1, 3 or 4 channels, which {} does not have", input);
    if (input.HasMultipleQuantizationScales() && input.GetQuantizationDim().value_or(0) != layout.find('C'))
        throw InvalidArgumentException("an image may have a scale for each channel, but not along another axis");
    if (!(m_Options.padding >= 0 && m_Options.padding <= 255))
        Throw<InvalidArgumentException>("the padding is a grey level from 0 to 255, and not {}", m_Options.padding);

    if (!m_Options.normalization)
        m_Options.normalization = FindNormalization(input, metadata).value_or(AssumeNormalization(input));
    frames::MakeScaling(input, channels, *m_Options.normalization);
}

FrameConverter::FrameConverter(const Model& model, FrameOptions options)
    : FrameConverter(ConverterForModel(model, std::move(options)))
{}

FrameMapping FrameConverter::Convert(const Frame& frame, const Tensor& input, unsigned item) const
{
    if (!HaveSameStorage(input.GetInfo(), m_Info) || input.GetShape() != m_Info.GetShape())
        Throw<InvalidArgumentException>("frames become {}, but the tensor is {}", m_Info, input.GetInfo());
    const auto address = reinterpret_cast<std::uintptr_t>(input.GetMemoryArea());
    if (address == 0 || address % GetDataTypeSize(m_Info.GetDataType()) != 0 || input.GetLayout() ||
        input.GetMemorySource() != MemorySource::Malloc)
        throw InvalidArgumentException("a frame's tensor must be dense host memory, aligned for its type");
    if (item >= GetSize('N'))
        Throw<InvalidArgumentException>("there is no item {} in a batch of {}", item, GetSize('N'));
    std::byte* const output =
        static_cast<std::byte*>(input.GetMemoryArea()) + m_Info.GetNumBytes() / GetSize('N') * item;
    return frames::Resample(*this, frame, output, cpu::GetDefaultLevel());
}

unsigned FrameConverter::GetSize(char axis) const { return GetSizeAlong(axis, m_Options.layout, m_Info.GetShape()); }

unsigned FrameConverter::CountClippedLevels() const
{
    const unsigned channels = GetSize('C');
    return frames::CountClippedLevels(
        frames::MakeScaling(m_Info, channels, m_Options.normalization.value_or(Normalization())), channels);
}

} // namespace ulna
