// Arithmetic, logic and activations.
#include "readers/onnx/ops/Terms.hpp"

#include <cmath>
#include <limits>

namespace ulna::onnx
{
namespace
{

using enum UnaryFunction;
using enum BinaryFunction;
using enum CompareFunction;

constexpr float Infinity = std::numeric_limits<float>::infinity();

/// An input's one element, if it is a constant that a descriptor's float can hold exactly.
std::optional<float> FindNumber(const Call& call, std::size_t input)
{
    const Term term = GetTerm(call, input);
    if (!call.builder.GetConstant(term.Id()) || term.Shape().GetNumElements() != 1)
        return {};
    const double number = call.Real(input);
    // A larger integer may have been rounded already.
    const double limit = IsFloatType(term.Type()) ? std::numeric_limits<float>::max() : 0x1p52;
    if (!std::isinf(number) && !(std::abs(number) <= limit))
        return {};
    const auto narrow = static_cast<float>(number);
    return narrow == number ? std::optional(narrow) : std::nullopt;
}

/// The same of the second input, if broadcasting it would leave the first's shape.
std::optional<float> FindSecondNumber(const Call& call)
{
    return GetTerm(call, 1).Rank() <= GetTerm(call, 0).Rank() ? FindNumber(call, 1) : std::nullopt;
}

/// Puts axes of size 1 behind, so that the term's own meet those of `other` from `axis` on.
Term AlignAt(Term term, const Term& other, unsigned axis)
{
    while (axis + term.Rank() < other.Rank())
        term = term.InsertAxis(term.Rank());
    return term;
}

/// Before opset 7, a node may say where its second input's axes go.
Term GetSecond(const Call& call)
{
    const bool isPlaced = call.opset < 7 && call.Flag("broadcast") && call.HasAttribute("axis");
    return isPlaced ? AlignAt(GetTerm(call, 1), GetTerm(call, 0), call.Axis(call.Input(0), {})) : GetTerm(call, 1);
}

Results Apply(const Call& call, UnaryFunction function, float alpha = 0, float beta = 0)
{
    return {GetTerm(call, 0).Apply(function, alpha, beta).Id()};
}

Results Apply(const Call& call, BinaryFunction function)
{
    return {GetTerm(call, 0).Apply(function, GetSecond(call)).Id()};
}

Results Apply(const Call& call, CompareFunction function)
{
    return {GetTerm(call, 0).Is(function, GetSecond(call)).Id()};
}

template <auto Function>
Results LowerAs(const Call& call)
{
    return Apply(call, Function);
}

/// Combines all the inputs. 16-bit floats are widened if that takes several operations, so that the result is rounded
/// once.
Term CombineAll(const Call& call, BinaryFunction function, bool isLastStep = true)
{
    const auto operand = [&](std::size_t k) {
        return isLastStep && call.CountInputs() <= 2 ? GetTerm(call, k) : GetTerm(call, k).Widened();
    };
    Term result = operand(0);
    for (std::size_t k = 1; k < call.CountInputs(); ++k)
        result = result.Apply(function, operand(k));
    return result;
}

Results LowerSum(const Call& call) { return {LikeInput(call, CombineAll(call, Add))}; }

Results LowerMean(const Call& call)
{
    return {LikeInput(call, CombineAll(call, Add, false) / static_cast<double>(call.CountInputs()))};
}

/// Max or Min with a scalar becomes a clamp, which backends can fuse.
template <BinaryFunction Function>
Results LowerExtreme(const Call& call)
{
    if (const std::optional<float> bound = call.CountInputs() == 2 ? FindSecondNumber(call) : std::nullopt)
        return Function == Max ? Apply(call, Clamp, *bound, Infinity) : Apply(call, Clamp, -Infinity, *bound);
    return {LikeInput(call, CombineAll(call, Function))};
}

Results LowerClip(const Call& call)
{
    Term x = GetTerm(call, 0);
    const float most = x.Type() == DataType::Float32 ? std::numeric_limits<float>::max() : Infinity;
    const std::optional<float> low = call.Has(1) ? FindNumber(call, 1) : call.Float("min", -most);
    const std::optional<float> high = call.Has(2) ? FindNumber(call, 2) : call.Float("max", most);
    // If the bounds cross, the upper one wins.
    if (low && high)
        return Apply(call, Clamp, std::min(*low, *high), *high);
    if (call.Has(1))
        x = x.Apply(Max, GetTerm(call, 1).Reshape({}));
    if (call.Has(2))
        x = x.Apply(Min, GetTerm(call, 2).Reshape({}));
    return {x.Id()};
}

/// A negative power of an integer is a fraction, which truncates to 0, unless the base is 1 or -1.
Term RaiseInteger(const Term& base, const Term& exponent)
{
    const Term isWhole = exponent.Is(GreaterEqual, 0).Apply(Or, base.Apply(Abs).Is(Equal, 1));
    return isWhole.Select(base.Apply(Pow, exponent.Apply(Abs)), 0);
}

Term Raise(const Call& call)
{
    const Term x = GetTerm(call, 0).Widened();
    const Term exponent = GetSecond(call);
    const std::optional<float> number = FindSecondNumber(call);
    if (number == 1.0F)
        return x;
    if (number == 2.0F)
        return x * x;
    if (number == 3.0F)
        return x * x * x;
    if (!IsFloatType(x.Type()))
    {
        return IsFloatType(exponent.Type()) ? x.As(DataType::Float64).Apply(Pow, exponent.As(DataType::Float64))
                                            : RaiseInteger(x.As(DataType::Signed64), exponent.As(DataType::Signed64));
    }
    if (number == 0.5F || number == -0.5F)
        return x.Apply(*number > 0 ? Sqrt : Rsqrt);
    return number == -1.0F ? x.Number(1) / x : x.Apply(Pow, exponent.As(x.Type()));
}

Results LowerPow(const Call& call) { return {LikeInput(call, Raise(call))}; }
Results LowerMod(const Call& call) { return Apply(call, call.Flag("fmod") ? TruncatedMod : FloorMod); }

Results LowerBitShift(const Call& call)
{
    Require(call.HasAttribute("direction"), "the attribute 'direction' is missing");
    return Apply(call, call.Choice("direction", {"LEFT", "RIGHT"}) == 0 ? ShiftLeft : ShiftRight);
}

Results LowerReciprocal(const Call& call)
{
    const Term x = GetTerm(call, 0);
    return {(x.Number(1) / x).Id()};
}

Results LowerIsNaN(const Call& call) { return {GetTerm(call, 0).Is(NotEqual, GetTerm(call, 0)).Id()}; }

Results LowerIsInf(const Call& call)
{
    const Term x = GetFloats(call, 0);
    const bool positive = call.Flag("detect_positive", true);
    const bool negative = call.Flag("detect_negative", true);
    if (positive == negative)
        return {x.Apply(Abs).Is(positive ? Equal : Greater, Infinity).Id()};
    return {x.Is(Equal, positive ? Infinity : -Infinity).Id()};
}

Results LowerWhere(const Call& call) { return {GetTerm(call, 0).Select(GetTerm(call, 1), GetTerm(call, 2)).Id()}; }

Results LowerRelu(const Call& call) { return Apply(call, Clamp, 0, Infinity); }
Results LowerLeakyRelu(const Call& call) { return Apply(call, LeakyRelu, call.Float("alpha", 0.01F)); }
Results LowerElu(const Call& call) { return Apply(call, Elu, call.Float("alpha", 1)); }

Results LowerHardSigmoid(const Call& call)
{
    return Apply(call, HardSigmoid, call.Float("alpha", 0.2F), call.Float("beta", 0.5F));
}

Results LowerPRelu(const Call& call)
{
    const Term x = GetTerm(call, 0);
    if (const std::optional<float> slope = FindSecondNumber(call); slope && IsFloatType(x.Type()))
        return Apply(call, LeakyRelu, *slope);
    const Term slopes = GetTerm(call, 1);
    const bool isPerChannel = call.opset < 7 && slopes.Rank() == 1;
    return {x.Apply(Prelu, isPerChannel ? AlignAt(slopes, x, 1) : slopes).Id()};
}

Results LowerThresholdedRelu(const Call& call)
{
    const Term x = GetFloats(call, 0);
    return {LikeInput(call, x.Is(Greater, call.Float("alpha", 1)).Select(x, 0))};
}

Results LowerSelu(const Call& call)
{
    const Term elu = GetFloats(call, 0).Apply(Elu, call.Float("alpha", 1.67326319F));
    return {LikeInput(call, elu * call.Float("gamma", 1.05070102F))};
}

Results LowerCelu(const Call& call)
{
    const Term x = GetFloats(call, 0);
    const float alpha = call.Float("alpha", 1);
    if (alpha > 0)
        return {LikeInput(call, (x / alpha).Apply(Elu, 1) * alpha)};
    return {LikeInput(call, x.Is(Less, 0).Select((x / alpha).Apply(ExpM1) * alpha, x))};
}

Results LowerShrink(const Call& call)
{
    const Term given = GetTerm(call, 0);
    const Term x = IsFloatType(given.Type()) ? given.Widened() : given.As(DataType::Float64);
    const float bound = call.Float("lambd", 0.5F);
    const float bias = call.Float("bias", 0);
    const Term upper = x.Is(Greater, bound).Select(x - bias, 0);
    return {LikeInput(call, x.Is(Less, -bound).Select(x + bias, upper))};
}

Results LowerSoftsign(const Call& call)
{
    const Term x = GetFloats(call, 0);
    return {LikeInput(call, x / (x.Apply(Abs) + 1))};
}

Results LowerMish(const Call& call)
{
    const Term x = GetFloats(call, 0);
    return {LikeInput(call, x * x.Apply(Softplus).Apply(Tanh))};
}

UnaryFunction GeluOf(const Call& call) { return call.Choice("approximate", {"none", "tanh"}) == 0 ? Gelu : GeluTanh; }

Term Swish(const Call& call, float defaultAlpha)
{
    const Term x = GetFloats(call, 0);
    const float alpha = call.Float("alpha", defaultAlpha);
    return alpha == 1 ? x.Apply(Silu) : x * (x * alpha).Apply(Sigmoid);
}

Results Gate(const Call& call, const Term& gate)
{
    const Term values = GetFloats(call, 1);
    Require(gate.Shape() == values.Shape(), "its inputs must have one shape, but have {} and {}", gate.Shape(),
            values.Shape());
    return {LikeInput(call, gate * values)};
}

Results LowerGelu(const Call& call) { return Apply(call, GeluOf(call)); }
Results LowerGeGlu(const Call& call) { return Gate(call, GetFloats(call, 0).Apply(GeluOf(call))); }
Results LowerSwish(const Call& call) { return {LikeInput(call, Swish(call, 1))}; }
Results LowerSwiGlu(const Call& call) { return Gate(call, Swish(call, 1)); }
Results LowerQuickGelu(const Call& call) { return {LikeInput(call, Swish(call, 1.702F))}; }

template <UnaryFunction Function>
Results LowerWithBias(const Call& call)
{
    const Term x = GetFloats(call, 0);
    return {LikeInput(call, (call.Has(1) ? x + GetFloats(call, 1) : x).Apply(Function))};
}

constexpr OperatorEntry ElementwiseEntries[] = {
    {"Abs", LowerAs<Abs>},
    {"Acos", LowerAs<Acos>},
    {"Acosh", LowerAs<Acosh>},
    {"Add", LowerAs<Add>},
    {"And", LowerAs<And>},
    {"Asin", LowerAs<Asin>},
    {"Asinh", LowerAs<Asinh>},
    {"Atan", LowerAs<Atan>},
    {"Atanh", LowerAs<Atanh>},
    {"BitShift", LowerBitShift},
    {"BitwiseAnd", LowerAs<And>},
    {"BitwiseNot", LowerAs<Not>},
    {"BitwiseOr", LowerAs<Or>},
    {"BitwiseXor", LowerAs<Xor>},
    {"Ceil", LowerAs<Ceil>},
    {"Celu", LowerCelu},
    {"Clip", LowerClip},
    {"Cos", LowerAs<Cos>},
    {"Cosh", LowerAs<Cosh>},
    {"Div", LowerAs<Div>},
    {"Elu", LowerElu},
    {"Equal", LowerAs<Equal>},
    {"Erf", LowerAs<Erf>},
    {"Exp", LowerAs<Exp>},
    {"Expm1", LowerAs<ExpM1>},
    {"Floor", LowerAs<Floor>},
    {"GeGLU", LowerGeGlu},
    {"Gelu", LowerGelu},
    {"Greater", LowerAs<Greater>},
    {"GreaterOrEqual", LowerAs<GreaterEqual>},
    {"HardSigmoid", LowerHardSigmoid},
    {"HardSwish", LowerAs<HardSwish>},
    {"IsInf", LowerIsInf},
    {"IsNaN", LowerIsNaN},
    {"LeakyRelu", LowerLeakyRelu},
    {"Less", LowerAs<Less>},
    {"LessOrEqual", LowerAs<LessEqual>},
    {"Log", LowerAs<Log>},
    {"Log1p", LowerAs<Log1P>},
    {"Max", LowerExtreme<Max>},
    {"Mean", LowerMean},
    {"Min", LowerExtreme<Min>},
    {"Mish", LowerMish},
    {"Mod", LowerMod},
    {"Mul", LowerAs<Mul>},
    {"Neg", LowerAs<Neg>},
    {"Not", LowerAs<Not>},
    {"Or", LowerAs<Or>},
    {"PRelu", LowerPRelu},
    {"Pow", LowerPow},
    {"Reciprocal", LowerReciprocal},
    {"Relu", LowerRelu},
    {"Round", LowerAs<Round>},
    {"Selu", LowerSelu},
    {"Shrink", LowerShrink},
    {"Sigmoid", LowerAs<Sigmoid>},
    {"Sign", LowerAs<Sign>},
    {"Sin", LowerAs<Sin>},
    {"Sinh", LowerAs<Sinh>},
    {"Softplus", LowerAs<Softplus>},
    {"Softsign", LowerSoftsign},
    {"Sqrt", LowerAs<Sqrt>},
    {"Sub", LowerAs<Sub>},
    {"Sum", LowerSum},
    {"SwiGLU", LowerSwiGlu},
    {"Swish", LowerSwish},
    {"Tan", LowerAs<Tan>},
    {"Tanh", LowerAs<Tanh>},
    {"ThresholdedRelu", LowerThresholdedRelu},
    {"Where", LowerWhere},
    {"Xor", LowerAs<Xor>},
    {"com.microsoft.BiasGelu", LowerWithBias<Gelu>},
    {"com.microsoft.FastGelu", LowerWithBias<GeluTanh>},
    {"com.microsoft.Gelu", LowerAs<Gelu>},
    {"com.microsoft.QuickGelu", LowerQuickGelu},
};

} // namespace

Span<OperatorEntry> ElementwiseOperators() { return {ElementwiseEntries, std::size(ElementwiseEntries)}; }

} // namespace ulna::onnx
