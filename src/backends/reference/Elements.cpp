#include "backends/reference/Elements.hpp"

#include "backends/reference/Kernels.hpp"
#include "tensor/Half.hpp"

namespace ulna::reference
{
namespace
{

/// Rounds to nearest, ties to even. A bfloat16 is the upper half of a float32.
std::uint16_t FloatToBFloat(float value)
{
    const auto bits = std::bit_cast<std::uint32_t>(value);
    return static_cast<std::uint16_t>(std::isnan(value) ? bits >> 16 | 0x40U
                                                        : (bits + 0x7FFFU + (bits >> 16 & 1)) >> 16);
}

void StoreSaturated(const Tensor& tensor, std::uint64_t offset, double whole)
{
    VisitStorage(tensor.GetDataType(), [&]<typename T>(T) { Data<T>(tensor)[offset] = Saturate<T>(whole); });
}

} // namespace

float ScaleAt(const TensorInfo& info, std::uint64_t offset)
{
    if (!info.HasMultipleQuantizationScales())
        return info.GetQuantizationScale();
    const unsigned along = info.GetQuantizationDim().value_or(0);
    for (unsigned axis = along + 1; axis < info.GetNumDimensions(); ++axis)
        offset /= info.GetShape()[axis];
    return info.GetQuantizationScale(static_cast<unsigned>(offset % info.GetShape()[along]));
}

std::int64_t LoadInteger(const TensorInfo& info, const void* data, std::uint64_t offset)
{
    if (info.GetDataType() == DataType::QSymmS4)
    {
        const int nibble = static_cast<const std::uint8_t*>(data)[offset / 2] >> (offset % 2 * 4) & 15;
        return (nibble ^ 8) - 8;
    }
    const auto load = [&]<typename T>(T) { return static_cast<std::int64_t>(static_cast<const T*>(data)[offset]); };
    const std::int64_t stored = VisitStorage(info.GetDataType(), load);
    return info.GetDataType() == DataType::Boolean ? stored != 0 : stored;
}

void StoreInteger(const Tensor& tensor, std::uint64_t offset, std::int64_t stored)
{
    if (tensor.GetInfo().IsQuantized())
        StoreSaturated(tensor, offset, static_cast<double>(stored));
    else if (tensor.GetDataType() == DataType::Boolean)
        Data<std::uint8_t>(tensor)[offset] = stored != 0;
    else
        VisitStorage(tensor.GetDataType(), [&]<typename T>(T) { Data<T>(tensor)[offset] = static_cast<T>(stored); });
}

double LoadReal(const TensorInfo& info, const void* data, std::uint64_t offset)
{
    const auto* halves = static_cast<const std::uint16_t*>(data);
    switch (info.GetDataType())
    {
        case DataType::Float32: return static_cast<const float*>(data)[offset];
        case DataType::Float64: return static_cast<const double*>(data)[offset];
        case DataType::Float16: return HalfToFloat(halves[offset]);
        case DataType::BFloat16: return std::bit_cast<float>(std::uint32_t{halves[offset]} << 16);
        case DataType::Unsigned64: return static_cast<double>(static_cast<const std::uint64_t*>(data)[offset]);
        default: break;
    }
    const auto stored = static_cast<double>(LoadInteger(info, data, offset));
    return info.IsQuantized() ? (stored - info.GetQuantizationOffset()) * ScaleAt(info, offset) : stored;
}

void StoreQuantized(const Tensor& tensor, std::uint64_t offset, double scaled)
{
    StoreSaturated(tensor, offset,
                   (std::isnan(scaled) ? 0 : std::rint(scaled)) + tensor.GetInfo().GetQuantizationOffset());
}

void StoreReal(const Tensor& tensor, std::uint64_t offset, double value)
{
    const auto single = static_cast<float>(value);
    switch (tensor.GetDataType())
    {
        case DataType::Float32: Data<float>(tensor)[offset] = single; break;
        case DataType::Float64: Data<double>(tensor)[offset] = value; break;
        case DataType::Float16: Data<std::uint16_t>(tensor)[offset] = FloatToHalf(single); break;
        case DataType::BFloat16: Data<std::uint16_t>(tensor)[offset] = FloatToBFloat(single); break;
        case DataType::Boolean: Data<std::uint8_t>(tensor)[offset] = value != 0; break;
        default:
            if (tensor.GetInfo().IsQuantized())
                StoreQuantized(tensor, offset, value / ScaleAt(tensor.GetInfo(), offset));
            else
                StoreSaturated(tensor, offset, std::rint(value));
    }
}

} // namespace ulna::reference
