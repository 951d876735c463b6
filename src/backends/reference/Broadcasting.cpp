// The elementwise primitives that have several inputs.
#include "backends/reference/Integers.hpp"
#include "tensor/Strides.hpp"

#include <ulna/Exceptions.hpp>

#include <complex>
#include <cstring>

namespace ulna::reference
{
namespace
{

using Offsets = LoopNest::Offsets;

/// Calls visit(offset in the output, offsets in the inputs) for each element of the output.
template <typename Visit>
void ForEachElement(Inputs inputs, const Tensor& output, const Visit& visit)
{
    std::array<ByteStrides, LoopNest::MaxOperands> strides = {};
    for (std::size_t k = 0; k < inputs.size(); ++k)
        strides[k] = BroadcastStrides(inputs[k].GetShape(), DenseStrides(inputs[k].GetShape(), 1));
    const LoopNest loops(output.GetShape(), {strides.data(), inputs.size()});
    CancelCheck cancel;
    for (std::int64_t row = 0; row < loops.Rows(); ++row)
    {
        Offsets at = loops.OffsetsOfRow(row);
        for (std::int64_t i = 0; i < loops.RowLength(); ++i)
        {
            cancel.Count();
            visit(row * loops.RowLength() + i, at);
            at = {at[0] + loops.ElementStride(0), at[1] + loops.ElementStride(1), at[2] + loops.ElementStride(2)};
        }
    }
}

double OfReals(BinaryFunction function, double a, double b)
{
    using enum BinaryFunction;
    switch (function)
    {
        case Add: return a + b;
        case Sub: return a - b;
        case Mul: return a * b;
        case Div: return a / b;
        case Max: return Maximum(a, b);
        case Min: return Minimum(a, b);
        case SquaredDifference: return (a - b) * (a - b);
        case Prelu: return a < 0 ? a * b : a;
        case Pow: return std::pow(a, b);
        case Atan2: return std::atan2(a, b);
        case FloorDiv: return std::floor(a / b);
        case TruncatedMod: return std::fmod(a, b);
        case FloorMod:
        {
            const double rest = std::fmod(a, b);
            return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
        }
        default: throw InvalidArgumentException("unknown BinaryFunction");
    }
}

std::uint64_t Power(const IntegerRange& range, std::uint64_t base, std::uint64_t exponent)
{
    if (range.IsNegative(exponent))
        throw RuntimeException("an integer is raised to a negative power");
    std::uint64_t power = 1;
    for (; exponent != 0; exponent /= 2, base *= base)
        power *= exponent % 2 != 0 ? base : 1;
    return power;
}

std::uint64_t DivideDown(const IntegerRange& range, std::uint64_t a, std::uint64_t b)
{
    const std::uint64_t quotient = range.Divide(a, b);
    return quotient * b != a && range.IsNegative(a) != range.IsNegative(b) ? quotient - 1 : quotient;
}

std::uint64_t OfIntegers(BinaryFunction function, const IntegerRange& range, std::uint64_t a, std::uint64_t b)
{
    using enum BinaryFunction;
    switch (function)
    {
        case Add: return a + b;
        case Sub: return a - b;
        case Mul: return a * b;
        case Div: return range.Divide(a, b);
        case Max: return range.Max(a, b);
        case Min: return range.Min(a, b);
        case SquaredDifference: return (a - b) * (a - b);
        case Prelu: return range.IsNegative(a) ? a * b : a;
        case Pow: return Power(range, a, b);
        case FloorDiv: return DivideDown(range, a, b);
        case FloorMod: return a - DivideDown(range, a, b) * b;
        case TruncatedMod: return a - range.Divide(a, b) * b;
        case And: return a & b;
        case Or: return a | b;
        case Xor: return a ^ b;
        case ShiftLeft: return b < 64 ? a << b : 0;
        case ShiftRight:
        {
            const std::uint64_t sign = range.IsNegative(a) ? ~std::uint64_t{0} : 0;
            return b < 64 ? ((a ^ sign) >> b) ^ sign : sign;
        }
        default: throw InvalidArgumentException("unknown BinaryFunction");
    }
}

/// The formulas that BinaryDescriptor gives for Add, Sub and Mul.
void CombineQuantized(BinaryFunction function, Inputs inputs, const Tensor& output)
{
    const float scaleA = inputs[0].GetInfo().GetQuantizationScale();
    const float scaleB = inputs[1].GetInfo().GetQuantizationScale();
    const float scale = output.GetInfo().GetQuantizationScale();
    const float ofA = scaleA / scale;
    const float ofB = (function == BinaryFunction::Sub ? -scaleB : scaleB) / scale;
    const float ofProduct = scaleA * scaleB / scale;
    ForEachElement(inputs, output, [&](std::int64_t i, const Offsets& at) {
        // Both operands are exact in float32, so their float32 product is the exact product, rounded once.
        const auto a = static_cast<float>(LoadCentered(inputs[0], at[0]));
        const auto b = static_cast<float>(LoadCentered(inputs[1], at[1]));
        StoreQuantized(output, i, function == BinaryFunction::Mul ? a * b * ofProduct : a * ofA + b * ofB);
    });
}

/// A fast path for float32 multiplication, because rewrites use it to fold factors into weights. The product of two
/// floats is exact in double, so this rounds exactly as the general path does.
void MultiplyFloats(Inputs inputs, const Tensor& output)
{
    const auto* a = Data<float>(inputs[0]);
    const auto* b = Data<float>(inputs[1]);
    auto* product = Data<float>(output);
    ForEachElement(inputs, output, [=](std::int64_t i, const Offsets& at) { product[i] = a[at[0]] * b[at[1]]; });
}

void CombineComplex(BinaryFunction function, Inputs inputs, const Tensor& output)
{
    ForEachElement(inputs, output, [&](std::int64_t i, const Offsets& at) {
        const std::complex<double> a = Data<std::complex<float>>(inputs[0])[at[0]];
        const std::complex<double> b = Data<std::complex<float>>(inputs[1])[at[1]];
        const auto result = function == BinaryFunction::Mul ? a * b : function == BinaryFunction::Add ? a + b : a - b;
        Data<std::complex<float>>(output)[i] = static_cast<std::complex<float>>(result);
    });
}

template <typename T>
bool Holds(CompareFunction function, T a, T b)
{
    using enum CompareFunction;
    switch (function)
    {
        case Equal: return a == b;
        case NotEqual: return a != b;
        case Less: return a < b;
        case LessEqual: return a <= b;
        case Greater: return a > b;
        case GreaterEqual: return a >= b;
    }
    throw InvalidArgumentException("unknown CompareFunction");
}

} // namespace

void Compute(const BinaryDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const DataType type = inputs[0].GetDataType();
    if (IsQuantizedType(type) && layer.function <= BinaryFunction::Mul)
        CombineQuantized(layer.function, inputs, outputs[0]);
    else if (type == DataType::Float32 && layer.function == BinaryFunction::Mul)
        MultiplyFloats(inputs, outputs[0]);
    else if (type == DataType::Complex64)
        CombineComplex(layer.function, inputs, outputs[0]);
    else if (IsReal(type))
    {
        ForEachElement(inputs, outputs[0], [&](std::int64_t i, const Offsets& at) {
            StoreReal(outputs[0], i, OfReals(layer.function, LoadReal(inputs[0], at[0]), LoadReal(inputs[1], at[1])));
        });
    }
    else
    {
        const IntegerRange range(type);
        ForEachElement(inputs, outputs[0], [&](std::int64_t i, const Offsets& at) {
            const std::uint64_t a = LoadBits(inputs[0], at[0]);
            StoreBits(outputs[0], i, OfIntegers(layer.function, range, a, LoadBits(inputs[1], at[1])));
        });
    }
}

void Compute(const CompareDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const bool isReal = IsReal(inputs[0].GetDataType());
    const std::uint64_t least = IntegerRange(inputs[0].GetDataType()).least;
    ForEachElement(inputs, outputs[0], [&](std::int64_t i, const Offsets& at) {
        Data<std::uint8_t>(outputs[0])[i] =
            isReal ? Holds(layer.function, LoadReal(inputs[0], at[0]), LoadReal(inputs[1], at[1]))
                   : Holds(layer.function, LoadBits(inputs[0], at[0]) - least, LoadBits(inputs[1], at[1]) - least);
    });
}

void Compute(const SelectDescriptor& /*layer*/, Inputs inputs, Outputs outputs)
{
    const std::int64_t size = GetDataTypeSize(outputs[0].GetDataType());
    ForEachElement(inputs, outputs[0], [&](std::int64_t i, const Offsets& at) {
        const std::size_t choice = Data<std::uint8_t>(inputs[0])[at[0]] != 0 ? 1 : 2;
        std::memcpy(Data<std::byte>(outputs[0]) + i * size, Data<std::byte>(inputs[choice]) + at[choice] * size,
                    static_cast<std::size_t>(size));
    });
}

} // namespace ulna::reference
