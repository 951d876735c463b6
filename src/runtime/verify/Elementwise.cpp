// Tolerances for elementwise layers.
//
// The tolerance is how far CpuRef's result moves when the inputs go to the ends of their own tolerances. This needs no
// derivatives, and is also right for a discontinuous function: only an element near the discontinuity may land on
// either side of it.
#include "backends/reference/Elements.hpp"
#include "runtime/verify/Estimator.hpp"

namespace ulna::verify
{
namespace
{

/// What the approximation error of a function is proportional to, apart from the rounding of its argument and result.
enum class Scale
{
    Picks,   ///< There is no error: the function only selects a value, or is exact.
    Nothing, ///< There is no approximation, only a few rounded operations.
    Result,
    One,      ///< The constant 1, because the usual formulas add to 1 or subtract from it.
    Argument, ///< The argument, because the function is its argument times a function of the previous kind.
    Power,    ///< The result times its logarithm, because a power is computed through exp and log.
};

Scale ScaleOf(UnaryFunction function)
{
    using enum UnaryFunction;
    switch (function)
    {
        case Clamp:
        case Abs:
        case Neg:
        case Floor:
        case Ceil:
        case Round:
        case Sign: return Scale::Picks;
        case LeakyRelu:
        case HardSwish:
        case HardSigmoid:
        case Sqrt:
        case Rsqrt: return Scale::Nothing;
        case Sigmoid:
        case Tanh:
        case Erf:
        case Elu:
        case Softplus: return Scale::One;
        case Gelu:
        case GeluTanh:
        case Silu: return Scale::Argument;
        default: return Scale::Result;
    }
}

Scale ScaleOf(const Operation& operation)
{
    using enum BinaryFunction;
    if (const auto* unary = operation.As<UnaryDescriptor>())
        return ScaleOf(unary->function);
    const auto* binary = operation.As<BinaryDescriptor>();
    if (!binary || binary->function == Max || binary->function == Min)
        return Scale::Picks;
    return binary->function == Pow ? Scale::Power : binary->function == Atan2 ? Scale::Result : Scale::Nothing;
}

double Measure(Scale scale, double argument, double result)
{
    switch (scale)
    {
        case Scale::Result: return result;
        case Scale::One: return std::max(result, 1.0);
        case Scale::Argument: return std::max(result, argument);
        case Scale::Power: return result > 0 ? result * (1 + std::abs(std::log(result))) : 0;
        default: return 0;
    }
}

/// Returns the extreme values that an input may take within its tolerance. Zero is included if it is in range, because
/// poles and kinks lie there.
Estimates FindExtremes(const Estimate& input, double share)
{
    if (input.IsExact() && share == 0)
        return {input};
    const OwnedTensor low(input.Info());
    const OwnedTensor high(input.Info());
    const OwnedTensor inner(input.Info());
    bool spansZero = false;
    for (std::uint64_t i = 0, count = input.Count(); i < count; ++i)
    {
        const double reach = input.Tolerance(i) + share * input.Size(i);
        const double middle = std::isinf(reach) ? 0 : input.Real(i);
        const bool spans = std::abs(middle) < reach;
        reference::StoreReal(low, i, middle - reach);
        reference::StoreReal(high, i, middle + reach);
        reference::StoreReal(inner, i, spans ? 0 : middle);
        spansZero = spansZero || spans;
    }
    return spansZero ? Estimates{low, high, inner} : Estimates{low, high};
}

/// Raises `spread` to the furthest that the result moves over all combinations of the inputs' extremes.
void Sweep(const Operation& operation, const std::vector<Estimates>& extremes, const Estimate& middle,
           const Bounds& spread)
{
    std::size_t combinations = 1;
    for (const Estimates& choices : extremes)
        combinations *= choices.size();
    auto* furthest = static_cast<float*>(spread.GetMemoryArea());
    for (std::size_t combination = 0; combination < combinations && combinations > 1; ++combination)
    {
        std::vector<ConstTensor> operands;
        for (std::size_t rest = combination; const Estimates& choices : extremes)
        {
            operands.push_back(choices[rest % choices.size()].Value());
            rest /= choices.size();
        }
        const Estimate moved = Compute(operation, operands, middle.Info());
        for (std::uint64_t i = 0, count = middle.Count(); i < count; ++i)
            furthest[i] = std::max(furthest[i], static_cast<float>(Distance(moved, middle, i)));
    }
}

} // namespace

bool RoundsElements(const Operation& operation, const TensorInfo& input, const TensorInfo& output)
{
    if (operation.GetKind() == LayerKind::Select)
        return false;
    if (operation.GetKind() == LayerKind::Convert)
        return input.IsQuantized() || output.IsQuantized();
    return ScaleOf(operation) != Scale::Picks || !input.IsTypeSpaceMatch(output);
}

Bounds BoundElementwise(const Problem& problem)
{
    const auto& [estimator, operation, inputs, output] = problem;
    const Scale scale = ScaleOf(operation);
    const double unit = estimator.Unit(output.Type());
    // Rounding inside a formula, or adding in another order, has the same effect as perturbing the arguments. A power's
    // arguments are not perturbed, because a negative base with a fractional exponent would give NaN.
    const bool isOneOperation = scale == Scale::Nothing && !estimator.RoundsArguments();
    const double share = scale == Scale::Picks || scale == Scale::Power || isOneOperation ? 0 : Deviations * unit;
    std::vector<Estimates> extremes;
    for (const Estimate& input : inputs)
        extremes.push_back(FindExtremes(input, share));

    const Bounds spread = Tabulate(output.Shape(), [](std::uint64_t) { return 0; });
    if (operation.GetKind() != LayerKind::Compare)
        Sweep(operation, extremes, output, spread);
    else
    {
        // Two inputs may be equal somewhere between their extremes but at none of them. Their order then changes, so
        // test that.
        for (const CompareDescriptor order : {CompareDescriptor{CompareFunction::Less}, {CompareFunction::Greater}})
            Sweep(order, extremes, Compute(order, {inputs[0].Value(), inputs[1].Value()}, output.Info()), spread);
    }
    return Tabulate(output.Shape(), [&](std::uint64_t i) {
        const double argument = scale == Scale::Argument ? problem.inputs[0].Size(i) : 0;
        return At(spread, i) + FunctionRoundings * unit * Measure(scale, argument, problem.output.Size(i));
    });
}

} // namespace ulna::verify
