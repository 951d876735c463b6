#include "Quantized.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ulna::tosa
{
namespace
{

constexpr std::int32_t SignBit = 128;

/// Scales as multiplier / 2^shift.
struct FixedPoint
{
    explicit FixedPoint(const std::vector<double>& scales)
    {
        constexpr int multiplierBits = 31;
        constexpr int maxShift = 62;
        for (const double scale : scales)
        {
            // With this limit, any byte minus its zero point stays within MaxMagnitudes().
            if (!(scale >= 0 && scale < 0x1p21))
                Refuse("TOSA cannot rescale by " + std::to_string(scale));
            int exponent = 0;
            std::frexp(scale, &exponent);
            const int shift = std::min(multiplierBits - exponent, maxShift);
            shifts.push_back(shift);
            multipliers.push_back(std::min(std::round(std::ldexp(scale, shift)), 0x1p31 - 1));
        }
    }

    /// The greatest magnitudes for which TOSA defines a result. These already saturate a byte.
    std::vector<double> MaxMagnitudes() const
    {
        std::vector<double> limits;
        for (const double shift : shifts)
            limits.push_back(std::min(std::ldexp(0.5, static_cast<int>(shift)), 0x1p31) - 1);
        return limits;
    }

    std::vector<double> multipliers;
    std::vector<double> shifts;
};

struct Side
{
    DataType type;
    std::int32_t zeroPoint = 0;
    bool isUnsigned = false;
};

Value Rescale(Value x, const FixedPoint& scale, const Side& from, const Side& to)
{
    Graph& graph = *x.graph;
    const auto zeroPointOf = [&](const Side& side) { return graph.AddConstant(side.type, {1.0 * side.zeroPoint}); };
    const bool perChannel = scale.shifts.size() > 1;
    return Emit(Op::Rescale, to.type, x.Shape(),
                {x, graph.AddConstant(DataType::Signed32, scale.multipliers),
                 graph.AddConstant(DataType::Signed8, scale.shifts), zeroPointOf(from), zeroPointOf(to)},
                {/*scale32*/ true, SingleRound, perChannel, from.isUnsigned, to.isUnsigned});
}

Side HeldBytes(const TensorInfo& info) { return {DataType::Signed8, ZeroPoint(info)}; }

/// Its zero point is 128, in a byte that is read as unsigned.
constexpr Side UnsignedBytes = {DataType::Signed8, -SignBit, true};

} // namespace

DataType HeldType(const TensorInfo& info)
{
    using enum DataType;
    switch (const DataType type = info.GetDataType())
    {
        case Boolean:
        case Signed32:
        case Float32: return type;
        case QAsymmS8:
        case QAsymmU8:
        case QSymmS8:
        case Signed8:
        case Unsigned8: return Signed8;
        default: Refuse(std::string("it takes float32, 8-bit, int32 and bool tensors, not ") + GetStorageName(type));
    }
}

bool IsUnsigned(const TensorInfo& info)
{
    return info.GetDataType() == DataType::QAsymmU8 || info.GetDataType() == DataType::Unsigned8;
}

std::int32_t ZeroPoint(const TensorInfo& info)
{
    const std::int64_t offset = info.IsQuantized() ? info.GetQuantizationOffset() : 0;
    const std::int64_t held = IsUnsigned(info) ? offset - SignBit : offset;
    if (held < -SignBit || held >= SignBit)
        Refuse("TOSA's zero points must fit their type, which " + std::to_string(offset) + " does not");
    return static_cast<std::int32_t>(held);
}

Value ZeroPointOf(const Operand& x) { return Scalar(x.value, ZeroPoint(x.info)); }

float ScaleOf(const TensorInfo& info)
{
    if (info.HasMultipleQuantizationScales())
        Refuse("it takes a scale for each channel only on weights");
    return info.IsQuantized() ? info.GetQuantizationScale() : 1;
}

DataType TypeOfSums(Value terms) { return terms.Type() == DataType::Signed8 ? DataType::Signed32 : terms.Type(); }

std::int64_t RequireInt32Sums(std::int64_t bound)
{
    if (bound > std::numeric_limits<std::int32_t>::max())
        Refuse("its sums might overflow TOSA's int32");
    return bound;
}

Value FromUnsigned(Value bytes) { return Rescale(bytes, FixedPoint({1}), UnsignedBytes, {DataType::Signed8}); }
Value ToUnsigned(Value held) { return Rescale(held, FixedPoint({1}), {DataType::Signed8}, UnsignedBytes); }

Value Widen(const Operand& x, double scale)
{
    return Rescale(x.value, FixedPoint({scale}), HeldBytes(x.info), {DataType::Signed32});
}

Value Narrow(Value x, std::int64_t bound, const std::vector<double>& scales, std::int32_t zeroPoint)
{
    const FixedPoint scale(scales);
    if (std::vector<double> limits = scale.MaxMagnitudes(); std::ranges::min(limits) < static_cast<double>(bound))
    {
        x = Apply(Op::Minimum, {x, x.graph->AddConstant(DataType::Signed32, limits)});
        std::ranges::transform(limits, limits.begin(), std::negate());
        x = Apply(Op::Maximum, {x, x.graph->AddConstant(DataType::Signed32, limits)});
    }
    return Rescale(x, scale, {DataType::Signed32}, {DataType::Signed8, zeroPoint});
}

Value Requantize(const Operand& x, const TensorInfo& to)
{
    const float ratio = ScaleOf(x.info) / ScaleOf(to);
    if (ratio == 1 && ZeroPoint(x.info) == ZeroPoint(to))
        return x.value;
    return Rescale(x.value, FixedPoint({ratio}), HeldBytes(x.info), HeldBytes(to));
}

Value ToReal(const Operand& x)
{
    // TOSA casts bools to integers only.
    const Value number = x.value.Type() == DataType::Boolean ? Cast(x.value, DataType::Signed8) : x.value;
    return (Cast(number, DataType::Float32) + -ZeroPoint(x.info)) * ScaleOf(x.info);
}

Value Quantize(Value real, const TensorInfo& to)
{
    // Add the zero point after rounding, because an odd one would make ties round the other way.
    const Value scaled = Cast(ZeroIfNaN(real * (1.0 / ScaleOf(to))), DataType::Signed16);
    return Rescale(scaled, FixedPoint({1}), {DataType::Signed16}, HeldBytes(to));
}

} // namespace ulna::tosa
