#include "runtime/frames/Scaling.hpp"

#include "backends/reference/Elements.hpp"
#include "base/Format.hpp"

namespace ulna
{
namespace
{

constexpr unsigned PixelLevels = 256;

/// What an integer input would store for a level, before rounding and clipping.
float ScaleLevel(const cpu::PixelScaling& scaling, unsigned channel, unsigned level)
{
    const float real = (static_cast<float>(level) / scaling.unit - scaling.mean[channel]) / scaling.deviation[channel];
    return real / scaling.scale[channel] + scaling.zeroPoint;
}

void SpreadOverChannels(const char* name, const std::vector<float>& given, float otherwise, unsigned channels,
                        float* to)
{
    if (given.size() > 1 && given.size() != channels)
        Throw<InvalidArgumentException>("the {} has {} values, but the input has {} channel{}", name, given.size(),
                                        channels, channels == 1 ? "" : "s");
    for (unsigned c = 0; c < channels; ++c)
        to[c] = given.empty() ? otherwise : given[given.size() == 1 ? 0 : c];
}

} // namespace

cpu::PixelScaling frames::MakeScaling(const TensorInfo& input, unsigned channels, const Normalization& normalization)
{
    const DataType type = input.GetDataType();
    const bool isInteger = !IsFloatType(type);
    if (isInteger && (type == DataType::Boolean || type == DataType::QSymmS4 || GetDataTypeSize(type) > 4))
        Throw<InvalidArgumentException>("{} cannot hold pixels", input);

    const bool quantizes = input.IsQuantized() && !normalization.skipsQuantization;
    cpu::PixelScaling scaling = {};
    scaling.unit = normalization.unit;
    scaling.isInteger = isInteger;
    scaling.zeroPoint = quantizes ? static_cast<float>(input.GetQuantizationOffset()) : 0;
    SpreadOverChannels("mean", normalization.mean, 0, channels, scaling.mean);
    SpreadOverChannels("deviation", normalization.deviation, 1, channels, scaling.deviation);
    SpreadOverChannels("quantization's scale", quantizes ? input.GetQuantizationScales() : std::vector<float>(), 1,
                       channels, scaling.scale);
    for (unsigned c = 0; c < channels; ++c)
    {
        if (!std::isfinite(scaling.mean[c]) || !std::isnormal(scaling.deviation[c]) || !std::isnormal(scaling.unit) ||
            !std::isnormal(scaling.scale[c]))
            throw InvalidArgumentException(
                "the mean must be finite, and the deviation, unit and scale finite and not 0");
    }
    if (isInteger)
    {
        reference::VisitStorage(type, [&]<typename Stored>(Stored) {
            // No float is the largest integer of 32 bits, so the bound is the float just below.
            const auto highest = static_cast<float>(std::numeric_limits<Stored>::max());
            scaling.low = static_cast<float>(std::numeric_limits<Stored>::lowest());
            scaling.high = sizeof(Stored) < 4 ? highest : std::nextafter(highest, 0.0F);
        });
    }
    return scaling;
}

unsigned frames::CountClippedLevels(const cpu::PixelScaling& scaling, unsigned channels)
{
    unsigned most = 0;
    for (unsigned c = 0; scaling.isInteger && c < channels; ++c)
    {
        unsigned clipped = 0;
        for (unsigned level = 0; level < PixelLevels; ++level)
        {
            const float stored = std::nearbyint(ScaleLevel(scaling, c, level));
            clipped += stored < scaling.low || stored > scaling.high ? 1 : 0;
        }
        most = std::max(most, clipped);
    }
    return most;
}

std::optional<Normalization> FindNormalization(const TensorInfo& input, const TensorMetadata& metadata)
{
    if (metadata.mean.empty() && metadata.deviation.empty())
        return std::nullopt;
    const Normalization stated = {metadata.mean, metadata.deviation};
    if (IsFloatType(input.GetDataType()))
        return stated;
    // Plain integers, as in a model that normalizes by itself, cannot hold normalized pixels.
    if (!input.IsQuantized())
        return std::nullopt;
    const std::size_t count =
        std::max({stated.mean.size(), stated.deviation.size(), input.GetQuantizationScales().size()});
    if (GetDataTypeSize(input.GetDataType()) > 1 || count > 4)
        return stated;

    // TFLite's own libraries give an 8-bit input plain pixels, so its author may never have tried the metadata's
    // figures. Its quantization was measured on real inputs, and is believed where the two disagree.
    const auto channels = static_cast<unsigned>(count);
    const cpu::PixelScaling scaling = frames::MakeScaling(input, channels, stated);
    bool isPlain = true;
    for (unsigned c = 0; c < channels; ++c)
    {
        isPlain = isPlain && std::abs(ScaleLevel(scaling, c, 0) - scaling.low) <= 1.5F &&
                  std::abs(ScaleLevel(scaling, c, PixelLevels - 1) - scaling.high) <= 1.5F;
    }
    if (isPlain || frames::CountClippedLevels(scaling, channels) >= PixelLevels / 4)
        return std::nullopt;
    return stated;
}

Normalization AssumeNormalization(const TensorInfo& input)
{
    using enum DataType;
    const DataType type = input.GetDataType();
    if (IsFloatType(type) || type == QSymmS16)
        return {.unit = 255};
    const bool isInt8 = type == QAsymmS8 || type == QSymmS8 || type == Signed8;
    return {.mean = isInt8 ? std::vector<float>{128} : std::vector<float>(), .skipsQuantization = true};
}

} // namespace ulna
