// The Unary primitive, for floats, quantized types and plain integers.
#include "backends/reference/Integers.hpp"
#include "backends/reference/PortableMath.hpp"

#include <ulna/Exceptions.hpp>

#include <algorithm>
#include <numbers>

namespace ulna::reference
{
namespace
{

double OfReal(const UnaryDescriptor& layer, double x)
{
    using enum UnaryFunction;
    using std::numbers::inv_sqrtpi;
    using std::numbers::sqrt2;
    switch (layer.function)
    {
        case Clamp: return std::clamp<double>(x, layer.alpha, layer.beta);
        case LeakyRelu: return x < 0 ? layer.alpha * x : x;
        case HardSwish: return x * std::clamp(x + 3, 0.0, 6.0) / 6;
        case Sigmoid: return portable::Sigmoid(x);
        case Tanh: return portable::Tanh(x);
        case Abs: return std::abs(x);
        case Neg: return -x;
        case Exp: return portable::Exp(x);
        case Log: return portable::Log(x);
        case Sqrt: return std::sqrt(x);
        case Rsqrt: return 1 / std::sqrt(x);
        case Gelu: return x * portable::Erfc(-x / sqrt2) / 2;
        case GeluTanh: return x * portable::Sigmoid(2 * sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x));
        case Elu: return x < 0 ? layer.alpha * portable::ExpM1(x) : x;
        case Softplus: return Maximum(x, 0.0) + portable::Log1P(portable::Exp(-std::abs(x)));
        case Erf: return portable::Erf(x);
        case Floor: return std::floor(x);
        case Ceil: return std::ceil(x);
        case Round: return std::rint(x);
        case Sign: return x > 0 ? 1 : x < 0 ? -1 : x;
        case Sin: return std::sin(x);
        case Cos: return std::cos(x);
        case Silu: return x * portable::Sigmoid(x);
        case HardSigmoid: return std::clamp(layer.alpha * x + layer.beta, 0.0, 1.0);
        case Tan: return std::tan(x);
        case Asin: return std::asin(x);
        case Acos: return std::acos(x);
        case Atan: return std::atan(x);
        case Sinh: return std::sinh(x);
        case Cosh: return std::cosh(x);
        case Asinh: return std::asinh(x);
        case Acosh: return std::acosh(x);
        case Atanh: return std::atanh(x);
        case ExpM1: return std::expm1(x);
        case Log1P: return std::log1p(x);
        default: throw InvalidArgumentException("unknown UnaryFunction");
    }
}

/// The integer of the range that is nearest to a whole number.
std::uint64_t Nearest(const IntegerRange& range, double whole)
{
    if (whole <= static_cast<double>(static_cast<std::int64_t>(range.least)))
        return range.least;
    if (whole >= static_cast<double>(range.greatest))
        return range.greatest;
    return whole < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(whole)) : static_cast<std::uint64_t>(whole);
}

std::uint64_t OfInteger(const UnaryDescriptor& layer, const IntegerRange& range, std::uint64_t x)
{
    using enum UnaryFunction;
    switch (layer.function)
    {
        case Clamp:
            return range.Min(range.Max(x, Nearest(range, std::ceil(layer.alpha))),
                             Nearest(range, std::floor(layer.beta)));
        case Abs: return range.IsNegative(x) ? 0 - x : x;
        case Neg: return 0 - x;
        case Sign: return range.IsNegative(x) ? ~std::uint64_t{0} : x != 0;
        case Not: return x ^ (range.least | range.greatest);
        default: throw InvalidArgumentException("unknown UnaryFunction");
    }
}

constexpr std::int64_t ByteValues = 256;

/// Computes the function once for each value of a byte.
void ComputeByTable(const UnaryDescriptor& layer, const ConstTensor& input, const Tensor& output)
{
    std::array<std::uint8_t, ByteValues> table = {};
    const ConstTensor arguments(input.GetInfo(), table.data());
    const Tensor results(output.GetInfo(), table.data());
    for (std::int64_t i = 0; i < ByteValues; ++i)
    {
        table[static_cast<std::size_t>(i)] = static_cast<std::uint8_t>(i);
        StoreReal(results, i, OfReal(layer, LoadReal(arguments, i)));
    }
    std::transform(Data<std::uint8_t>(input), Data<std::uint8_t>(input) + input.GetNumElements(),
                   Data<std::uint8_t>(output), [&](std::uint8_t x) { return table[x]; });
}

} // namespace

void Compute(const UnaryDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const DataType type = inputs[0].GetDataType();
    const auto count = static_cast<std::int64_t>(inputs[0].GetNumElements());
    if (IsQuantizedType(type) && GetDataTypeSize(type) == 1 && GetDataTypeSize(outputs[0].GetDataType()) == 1 &&
        count > ByteValues)
        ComputeByTable(layer, inputs[0], outputs[0]);
    else if (IsReal(type))
    {
        CancelCheck cancel;
        for (std::int64_t i = 0; i < count; ++i)
        {
            cancel.Count();
            StoreReal(outputs[0], i, OfReal(layer, LoadReal(inputs[0], i)));
        }
    }
    else
    {
        const IntegerRange range(type);
        for (std::int64_t i = 0; i < count; ++i)
            StoreBits(outputs[0], i, OfInteger(layer, range, LoadBits(inputs[0], i)));
    }
}

} // namespace ulna::reference
