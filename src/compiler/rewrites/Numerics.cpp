#include "compiler/rewrites/Numerics.hpp"

#include "graph/ir/Constants.hpp"

#include <ulna/Exceptions.hpp>

#include <algorithm>
#include <cmath>

namespace ulna::rewrites
{
namespace
{

/// The error that a rewrite may add, in units in the last place of a typical result.
constexpr double MaxLostUnits = 8;
/// The most weights that are read by default. It is enough for a 3 x 3 filter with 64 input and 64 output channels.
constexpr std::uint64_t MaxSurveyedWeights = std::uint64_t{48} * 1024;
/// The most significant bits that a fixed-point number may have. The product of two of them is still exact in float32.
constexpr int FixedPointBits = 12;

template <typename T>
T FindLargest(Span<T> numbers)
{
    // Several running maxima let the compiler use vectors.
    std::array<T, 8> largest = {};
    std::size_t k = 0;
    for (; k + largest.size() <= numbers.size(); k += largest.size())
    {
        for (std::size_t lane = 0; lane < largest.size(); ++lane)
            largest[lane] = std::max(largest[lane], std::abs(numbers[k + lane]));
    }
    for (; k < numbers.size(); ++k)
        largest[0] = std::max(largest[0], std::abs(numbers[k]));
    return std::ranges::max(largest);
}

bool IsPowerOfTwo(double number)
{
    int exponent = 0;
    return std::abs(std::frexp(number, &exponent)) == 0.5;
}

} // namespace

std::optional<float> FloatScalarOf(const SymValue& value)
{
    if (!value.constant || value.info.GetDataType() != DataType::Float32 || value.info.GetShape().CountAtHints() != 1)
        return std::nullopt;
    return *static_cast<const float*>(value.constant->Read().get());
}

bool IsNear(double given, double expected) { return std::abs(given - expected) <= 4e-6 * std::abs(expected); }

bool IsOne(double factor) { return std::abs(factor - 1) <= 0x1p-22; }

float ToFloat(double constant)
{
    const double size = std::abs(constant);
    const bool fits = size >= std::numeric_limits<float>::min() && size <= std::numeric_limits<float>::max();
    if (!fits && constant != 0)
        throw UnimplementedException("a derived constant is outside the normal range of float32");
    return static_cast<float>(constant);
}

bool IsModestFactor(double factor) { return std::abs(factor) >= 0x1p-24 && std::abs(factor) <= 0x1p24; }

bool IsModestTerm(double term) { return std::abs(term) <= 1024; }

bool MayAddTerms(double first, double second)
{
    if (!IsModestTerm(first) || !IsModestTerm(second))
        return false;
    // Subtracting in this order keeps an epsilon that is too small even for a sum in double.
    const double lost = (static_cast<float>(first + second) - first) - second;
    return second == 0 || std::abs(lost) <= MaxLostUnits * 0x1p-24 * std::abs(second);
}

bool MayDistribute(double shift, double typical) { return std::abs(shift) <= MaxLostUnits * typical; }

bool AreFixedPoint(Span<float> numbers)
{
    const float largest = FindLargest(numbers);
    if (largest == 0 || !std::isfinite(largest))
        return largest == 0;
    const double perUnit = std::max(1.0, std::ldexp(1.0, FixedPointBits - 1 - std::ilogb(largest)));
    return std::ranges::all_of(numbers,
                               [&](double number) { return std::trunc(number * perUnit) == number * perUnit; });
}

WeightSurvey SurveyWeights(const Constant& weights, bool insists)
{
    if (const LazyOp* lazyOp = GetLazyOp(weights))
    {
        // Their order does not matter here, and the source is much quicker to read.
        const LayerKind kind = lazyOp->operation.GetKind();
        if (kind == LayerKind::Reshape || kind == LayerKind::Transpose)
            return SurveyWeights(*lazyOp->operands[0], insists);
        // An earlier fold leaves a lazy multiplication. We survey its operands, because reading it would compute it.
        if (const auto* binary = lazyOp->operation.As<BinaryDescriptor>();
            binary && binary->function == BinaryFunction::Mul)
        {
            const WeightSurvey a = SurveyWeights(*lazyOp->operands[0], insists);
            const WeightSurvey b = SurveyWeights(*lazyOp->operands[1], insists);
            return {.areFixedPoint = a.areFixedPoint && b.areFixedPoint, .largest = a.largest * b.largest};
        }
        if (kind == LayerKind::Convert && lazyOp->operands[0]->GetInfo().IsQuantized())
            return {};
    }
    const std::uint64_t count = weights.GetInfo().GetNumElements();
    if (weights.GetInfo().GetDataType() != DataType::Float32 || (count > MaxSurveyedWeights && !insists))
        return {};
    const std::shared_ptr<const void> bytes = weights.Read();
    const Span<float> numbers(static_cast<const float*>(bytes.get()), count);
    return {.areFixedPoint = AreFixedPoint(numbers), .largest = FindLargest(numbers)};
}

bool MayScaleWeights(const WeightSurvey& weights, Span<double> factors)
{
    // A modest factor cannot turn such weights into infinities or denormals. Only the largest factor is checked: the
    // dead channels of a batch norm have factors near 0, but their results are negligible beside the other channels'.
    return weights.largest >= 0x1p-64 && weights.largest <= 0x1p64 && IsModestFactor(LargestMagnitude(factors)) &&
           (!weights.areFixedPoint || std::ranges::all_of(factors, IsPowerOfTwo));
}

bool MayAddToBias(const WeightSurvey& weights, Span<double> terms)
{
    // A huge bias would swallow the low bits of each product as it is accumulated, and a tiny one would be flushed to
    // zero.
    const double largest = LargestMagnitude(terms);
    return largest == 0 || (!weights.areFixedPoint && IsModestTerm(largest) && largest >= 0x1p-64);
}

double LargestMagnitude(Span<double> numbers) { return FindLargest(numbers); }

} // namespace ulna::rewrites
