#include "io/Elements.hpp"

#include "report/Text.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <type_traits>

namespace ulna::cli
{
namespace
{

struct Half
{
    std::uint16_t bits;

    explicit Half(double value) : bits(std::signbit(value) ? 0x8000 : 0)
    {
        // Subnormals share the lowest exponent. Rounding up carries into the exponent, as far as infinity at 2^16.
        const double magnitude = std::fmin(std::abs(value), 0x1p16);
        const int exponent = std::ilogb(std::max(magnitude, 0x1p-14));
        const auto steps = static_cast<int>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
        bits |= static_cast<std::uint16_t>(std::isnan(value) ? 0x7E00 : ((exponent + 14) << 10) + steps);
    }

    explicit operator double() const
    {
        const int exponent = (bits >> 10) & 0x1F;
        const int fraction = bits & 0x3FF;
        if (exponent == 0x1F && fraction != 0)
            return std::numeric_limits<double>::quiet_NaN();
        const double magnitude = exponent == 0x1F ? std::numeric_limits<double>::infinity()
                                 : exponent == 0  ? std::ldexp(fraction, -24)
                                                  : std::ldexp(fraction | 0x400, exponent - 25);
        return (bits & 0x8000) != 0 ? -magnitude : magnitude;
    }
};

struct BrainHalf
{
    std::uint16_t bits;

    explicit BrainHalf(double value)
    {
        const auto wide = std::bit_cast<std::uint32_t>(static_cast<float>(value));
        bits = static_cast<std::uint16_t>(std::isnan(value) ? 0x7FC0 : (wide + 0x7FFF + (wide >> 16 & 1)) >> 16);
    }

    explicit operator double() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
};

struct Complex
{
    float real;
    float imaginary = 0;

    explicit Complex(double value) : real(static_cast<float>(value)) {}
    explicit operator double() const { return std::hypot(double{real}, double{imaginary}); }
};

/// Calls `action` with a pointer to the elements, of the type that stores them.
template <typename Action>
auto VisitElements(const Tensor& tensor, const Action& action)
{
    void* memory = tensor.GetMemoryArea();
    switch (tensor.GetDataType())
    {
        case DataType::Float16: return action(static_cast<Half*>(memory));
        case DataType::BFloat16: return action(static_cast<BrainHalf*>(memory));
        case DataType::Float32: return action(static_cast<float*>(memory));
        case DataType::Float64: return action(static_cast<double*>(memory));
        case DataType::Complex64: return action(static_cast<Complex*>(memory));
        case DataType::Boolean:
        case DataType::QAsymmU8:
        case DataType::Unsigned8: return action(static_cast<std::uint8_t*>(memory));
        case DataType::QSymmS8:
        case DataType::QAsymmS8:
        case DataType::Signed8: return action(static_cast<std::int8_t*>(memory));
        case DataType::QSymmS16:
        case DataType::Signed16: return action(static_cast<std::int16_t*>(memory));
        case DataType::Unsigned16: return action(static_cast<std::uint16_t*>(memory));
        case DataType::Signed32: return action(static_cast<std::int32_t*>(memory));
        case DataType::Unsigned32: return action(static_cast<std::uint32_t*>(memory));
        case DataType::Signed64: return action(static_cast<std::int64_t*>(memory));
        case DataType::Unsigned64: return action(static_cast<std::uint64_t*>(memory));
        case DataType::QSymmS4: break;
    }
    Fail("{} is a type for weights, not for inputs and outputs", GetStorageName(tensor.GetDataType()));
}

float GetScale(const TensorInfo& info, std::uint64_t index)
{
    if (!info.HasMultipleQuantizationScales())
        return info.GetQuantizationScale();
    const unsigned axis = info.GetQuantizationDim().value_or(0);
    for (unsigned inner = axis + 1; inner < info.GetNumDimensions(); ++inner)
        index /= info.GetShape()[inner];
    return info.GetQuantizationScale(static_cast<unsigned>(index % info.GetShape()[axis]));
}

template <typename Stored>
void QuantizeInto(const Tensor& floats, Stored* stored, Quantized& result)
{
    const TensorInfo& info = result.tensor.GetInfo();
    const std::uint64_t count = info.GetNumElements();
    for (std::uint64_t k = 0; k < count && !result.hasNan; ++k)
    {
        // In float32, so that a value near a tie goes the way that a QUANTIZE layer would send it.
        const double steps = std::nearbyint(static_cast<float>(GetReal(floats, k)) / GetScale(info, k));
        const double wanted = steps + info.GetQuantizationOffset();
        const double kept =
            std::clamp<double>(wanted, std::numeric_limits<Stored>::min(), std::numeric_limits<Stored>::max());
        result.hasNan = std::isnan(wanted);
        result.clipped += kept != wanted ? 1 : 0;
        stored[k] = static_cast<Stored>(result.hasNan ? 0 : kept);
    }
}

} // namespace

double GetReal(const Tensor& tensor, std::uint64_t index)
{
    const double stored = VisitElements(tensor, [&](const auto* all) { return static_cast<double>(all[index]); });
    const TensorInfo& info = tensor.GetInfo();
    return info.IsQuantized() ? (stored - info.GetQuantizationOffset()) * GetScale(info, index) : stored;
}

std::string DescribeElement(const Tensor& tensor, std::uint64_t index)
{
    const auto describe = [&]<typename Stored>(const Stored* all) {
        if constexpr (std::is_same_v<Stored, Complex>)
            return Format("{:.6g}{:+.6g}j", all[index].real, all[index].imaginary);
        else if constexpr (std::is_integral_v<Stored>)
        {
            if (!tensor.GetInfo().IsQuantized())
                return std::to_string(all[index]);
        }
        return Format("{:.6g}", GetReal(tensor, index));
    };
    return VisitElements(tensor, describe);
}

OwnedTensor ToFloat32(const Tensor& tensor)
{
    OwnedTensor result(TensorInfo(tensor.GetShape(), DataType::Float32));
    auto* const values = static_cast<float*>(result.GetMemoryArea());
    const std::uint64_t count = tensor.GetNumElements();
    for (std::uint64_t k = 0; k < count; ++k)
        values[k] = static_cast<float>(GetReal(tensor, k));
    return result;
}

Quantized Quantize(const Tensor& floats, const TensorInfo& info)
{
    Quantized result = {OwnedTensor(info)};
    const auto fill = [&]<typename Stored>(Stored* stored) {
        if constexpr (std::is_integral_v<Stored> && sizeof(Stored) <= 4)
            QuantizeInto(floats, stored, result);
    };
    VisitElements(result.tensor, fill);
    return result;
}

OwnedTensor MakeSeeded(const TensorInfo& info, unsigned seed)
{
    // The standard library's distributions differ between implementations, so only the raw generator is used.
    std::mt19937 random(seed);
    const auto fill = [&]<typename Stored>(Stored* stored) {
        const auto next = [&] {
            if constexpr (std::is_integral_v<Stored>)
                return static_cast<Stored>(info.IsQuantized() ? random() : random() & 1U);
            else
                return static_cast<Stored>(static_cast<double>(random()) * 0x1p-31 - 1);
        };
        std::generate_n(stored, info.GetNumElements(), next);
    };
    OwnedTensor tensor(info);
    VisitElements(tensor, fill);
    return tensor;
}

} // namespace ulna::cli
