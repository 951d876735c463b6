#include "compat/tflite/c_api/FixedPointWorkload.hpp"

#include "base/Rounding.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::c_api
{
namespace
{

/// The compiler vectorizes a loop of this fixed length.
constexpr std::size_t DotBlock = 16;

std::int64_t Dot(const std::int16_t* a, const std::int16_t* b, std::size_t depth)
{
    std::int64_t sum = 0;
    for (std::size_t start = 0; start < depth; start += DotBlock)
    {
        std::int32_t part = 0;
        for (std::size_t k = 0; k < DotBlock; ++k)
            part += a[start + k] * b[start + k];
        sum += part;
    }
    return sum;
}

std::int64_t SaturateToInt32(std::int64_t value) { return std::clamp<std::int64_t>(value, INT32_MIN, INT32_MAX); }

/// value / 2^shift, with halves rounded up.
std::int64_t ShiftAndRound(std::int64_t value, int shift) { return (value + (std::int64_t{1} << shift >> 1)) >> shift; }

double GetChannelScale(const Layer& layer, unsigned channel)
{
    const TensorInfo& weights = layer.GetInputs()[1].info;
    const float input = layer.GetInputs()[0].info.GetQuantizationScale();
    const float weight = weights.GetQuantizationScale(channel);
    // For a fully connected layer with one scale, TensorFlow Lite rounds this product to float32.
    const bool isRounded = layer.GetKind() == LayerKind::MatMul && !weights.HasMultipleQuantizationScales();
    return (isRounded ? double{input * weight} : double{input} * weight) /
           layer.GetOutputs()[0].info.GetQuantizationScale();
}

} // namespace

bool FixedPointWorkload::Takes(const Layer& layer)
{
    const bool isMatrix = layer.GetKind() == LayerKind::MatMul;
    if (!isMatrix && layer.GetKind() != LayerKind::Convolution)
        return false;
    const std::vector<Port>& inputs = layer.GetInputs();
    const TensorInfo& output = layer.GetOutputs()[0].info;
    const auto isInt8 = [](const TensorInfo& info) {
        const bool hasType = info.GetDataType() == DataType::QAsymmS8 || info.GetDataType() == DataType::QSymmS8;
        return hasType && info.GetNumElements() > 0 && std::in_range<std::int8_t>(info.GetQuantizationOffset());
    };
    if (!isInt8(inputs[0].info) || !isInt8(inputs[1].info) || !isInt8(output) || !inputs[1].constant ||
        inputs[1].info.GetNumDimensions() != (isMatrix ? 2 : 4))
        return false;
    const auto* convolution = layer.As<ConvolutionDescriptor>();
    if (convolution && convolution->groups > 1 && convolution->groups != inputs[0].info.GetShape()[3])
        return false;
    if (inputs.size() > 2 && (!inputs[2].constant || inputs[2].info.GetDataType() != DataType::Signed32))
        return false;
    for (unsigned channel = 0; channel < AsImage(output, isMatrix).channels; ++channel)
    {
        if (const double scale = GetChannelScale(layer, channel); !(scale >= 0 && scale < 0x1p30))
            return false;
    }
    return true;
}

FixedPointWorkload::Image FixedPointWorkload::AsImage(const TensorInfo& info, bool isMatrix)
{
    const TensorShape& shape = info.GetShape();
    if (!isMatrix)
        return {shape[0], shape[1], shape[2], shape[3]};
    const unsigned columns = shape[shape.GetNumDimensions() - 1];
    return {static_cast<unsigned>(shape.GetNumElements() / columns), 1, 1, columns};
}

FixedPointWorkload::FixedPointWorkload(const Layer& layer, const QueueDescriptor& handles, const WorkloadInfo& info)
    : ReplaceableWorkload({handles, layer.GetOperation()}, info), m_Layer(layer),
      m_Input(AsImage(layer.GetInputs()[0].info, layer.GetKind() == LayerKind::MatMul)),
      m_Output(AsImage(layer.GetOutputs()[0].info, layer.GetKind() == LayerKind::MatMul)),
      m_Depth(RoundUp<std::size_t>(layer.GetInputs()[1].info.GetNumElements() / m_Output.channels, DotBlock))
{
    if (const auto* convolution = layer.As<ConvolutionDescriptor>())
    {
        m_Convolution = *convolution;
        m_KernelHeight = layer.GetInputs()[1].info.GetShape()[1];
        m_KernelWidth = layer.GetInputs()[1].info.GetShape()[2];
    }
}

void FixedPointWorkload::PostAllocationConfigure()
{
    if (!m_Channels.empty())
        return;
    const std::vector<Port>& inputs = m_Layer.GetInputs();
    const std::shared_ptr<const void> weights = inputs[1].constant->Read();
    const std::shared_ptr<const void> bias = inputs.size() > 2 ? inputs[2].constant->Read() : nullptr;
    const std::size_t terms = inputs[1].info.GetNumElements() / m_Output.channels;
    const auto* product = m_Layer.As<MatMulDescriptor>();
    const bool areChannelsLast = product && !product->transposeB;

    m_Patch.resize(m_Convolution.groups * m_Depth);
    m_Weights.resize(m_Output.channels * m_Depth);
    m_Channels.resize(m_Output.channels);
    for (unsigned channel = 0; channel < m_Output.channels; ++channel)
    {
        for (std::size_t k = 0; k < terms; ++k)
        {
            const std::size_t from = areChannelsLast ? k * m_Output.channels + channel : channel * terms + k;
            m_Weights[channel * m_Depth + k] = static_cast<std::int16_t>(
                static_cast<const std::int8_t*>(weights.get())[from] - inputs[1].info.GetQuantizationOffset());
        }
        int exponent = 0;
        std::int64_t multiplier = std::llround(std::frexp(GetChannelScale(m_Layer, channel), &exponent) * 0x1p31);
        if (multiplier > INT32_MAX)
        {
            multiplier /= 2;
            ++exponent;
        }
        // After a shift of 32, any sum rounds to 0.
        m_Channels[channel] = {bias ? static_cast<const std::int32_t*>(bias.get())[channel] : 0, multiplier,
                               std::min(-exponent, 32)};
    }
}

void FixedPointWorkload::GatherPatch(const std::int8_t* image, unsigned y, unsigned x) const
{
    const Window& window = m_Convolution.window;
    const auto locate = [&](unsigned axis, unsigned output, unsigned tap) {
        return std::int64_t{output} * window.stride[axis] + std::int64_t{tap} * window.dilation[axis] -
               window.padBefore[axis];
    };
    const int offset = m_Layer.GetInputs()[0].info.GetQuantizationOffset();
    const std::size_t groups = m_Convolution.groups;
    const std::size_t perGroup = m_Input.channels / groups;
    for (unsigned tap = 0; tap < m_KernelHeight * m_KernelWidth; ++tap)
    {
        const std::int64_t row = locate(0, y, tap / m_KernelWidth);
        const std::int64_t column = locate(1, x, tap % m_KernelWidth);
        const bool isPadding = row < 0 || row >= m_Input.height || column < 0 || column >= m_Input.width;
        const std::int8_t* pixel = isPadding ? nullptr : image + (row * m_Input.width + column) * m_Input.channels;
        for (std::size_t k = 0; k < perGroup; ++k)
        {
            std::int16_t* to = &m_Patch[tap * perGroup + k];
            for (std::size_t group = 0; group < groups; ++group)
                to[group * m_Depth] = static_cast<std::int16_t>(pixel ? pixel[group * perGroup + k] - offset : 0);
        }
    }
}

void FixedPointWorkload::ComputePixel(std::int8_t* output) const
{
    const int offset = m_Layer.GetOutputs()[0].info.GetQuantizationOffset();
    const unsigned perGroup = m_Output.channels / m_Convolution.groups;
    const unsigned firstScalar = m_Convolution.groups > 1 ? m_Output.channels / 8 * 8 : m_Output.channels;
    for (unsigned k = 0; k < m_Output.channels; ++k)
    {
        const auto [bias, multiplier, shift] = m_Channels[k];
        std::int64_t sum =
            SaturateToInt32(bias + Dot(&m_Patch[k / perGroup * m_Depth], &m_Weights[k * m_Depth], m_Depth));
        if (shift < 0)
            sum = SaturateToInt32(sum << -shift);
        const std::int64_t scaled = ShiftAndRound(sum * multiplier, 31);
        const int sign = k >= firstScalar && scaled < 0 ? -1 : 1;
        const std::int64_t result = sign * ShiftAndRound(sign * scaled, std::max(shift, 0)) + offset;
        output[k] = static_cast<std::int8_t>(std::clamp<std::int64_t>(result, INT8_MIN, INT8_MAX));
    }
}

void FixedPointWorkload::Execute() const
{
    const auto* image = static_cast<const std::int8_t*>(m_Data.m_Inputs[0]->Map());
    auto* output = static_cast<std::int8_t*>(m_Data.m_Outputs[0]->Map());
    for (unsigned batch = 0; batch < m_Output.batch; ++batch)
    {
        for (unsigned pixel = 0; pixel < m_Output.height * m_Output.width; ++pixel, output += m_Output.channels)
        {
            GatherPatch(image, pixel / m_Output.width, pixel % m_Output.width);
            ComputePixel(output);
        }
        image += std::size_t{m_Input.height} * m_Input.width * m_Input.channels;
    }
    m_Data.m_Outputs[0]->Unmap();
    m_Data.m_Inputs[0]->Unmap();
}

} // namespace ulna::c_api
