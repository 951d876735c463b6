// Functions of single elements, comparisons and conversions.
#include "Lowerings.hpp"

#include <ulna/backends/Reference.hpp>

#include <numbers>

namespace ulna::tosa
{
namespace
{

[[noreturn]] void RefuseFunction() { Refuse("TOSA has no such function on that type"); }

Value Sigmoid(Value x) { return Apply(Op::Sigmoid, {x}); }

/// Computes log(1 + x). The direct formula would lose the digits of a small x, so the result is corrected by the ratio
/// of x to the part of it that survived the addition.
Value Log1POfFinite(Value x)
{
    const Value sum = x + 1;
    const Value kept = sum + -1;
    return Select(Apply(Op::Equal, {kept, Scalar(x, 0)}), x, Apply(Op::Log, {sum}) * (x / kept));
}

Value RoundToEven(Value x)
{
    const Value below = Apply(Op::Floor, {x});
    const Value fraction = x - below;
    const Value half = Scalar(x, 0.5);
    const Value nearest = Select(Apply(Op::Greater, {fraction, half}), below + 1, below);
    return Select(Apply(Op::Equal, {fraction, half}), Apply(Op::Ceil, {below * 0.5}) * 2, nearest);
}

Value OfReal(const UnaryDescriptor& layer, Value x)
{
    using Function = UnaryFunction;
    using std::numbers::inv_sqrtpi;
    using std::numbers::sqrt2;
    switch (layer.function)
    {
        case Function::Clamp: return Clamp(x, layer.alpha, layer.beta);
        case Function::LeakyRelu: return Select(IsNegative(x), x * layer.alpha, x);
        case Function::HardSwish: return x * (Clamp(x + 3, 0, 6) * (1.0 / 6));
        case Function::HardSigmoid: return Clamp(x * layer.alpha + layer.beta, 0, 1);
        case Function::Sigmoid: return Sigmoid(x);
        case Function::Silu: return x * Sigmoid(x);
        case Function::Tanh: return Apply(Op::Tanh, {x});
        case Function::Abs: return Apply(Op::Abs, {x});
        case Function::Neg: return Apply(Op::Negate, {x});
        case Function::Exp: return Apply(Op::Exp, {x});
        case Function::Log: return Apply(Op::Log, {x});
        case Function::Sqrt: return Apply(Op::Reciprocal, {Apply(Op::Rsqrt, {x})});
        case Function::Rsqrt: return Apply(Op::Rsqrt, {x});
        case Function::Erf: return Apply(Op::Erf, {x});
        case Function::Gelu: return x * 0.5 * (Apply(Op::Erf, {x * (1 / sqrt2)}) + 1);
        case Function::GeluTanh: return x * Sigmoid((x + x * x * x * 0.044715) * (2 * sqrt2 * inv_sqrtpi));
        case Function::Elu: return Select(IsNegative(x), (Apply(Op::Exp, {x}) + -1) * layer.alpha, x);
        case Function::Softplus:
            return Apply(Op::Maximum, {x, Scalar(x, 0)}) + Log1POfFinite(Apply(Op::Exp, {Apply(Op::Abs, {x}) * -1}));
        case Function::Floor: return Apply(Op::Floor, {x});
        case Function::Ceil: return Apply(Op::Ceil, {x});
        case Function::Round: return RoundToEven(x);
        case Function::Sign:
            return Select(IsNegative(x), Scalar(x, -1), Select(Apply(Op::Greater, {x, Scalar(x, 0)}), Scalar(x, 1), x));
        case Function::Sin: return Apply(Op::Sin, {x});
        case Function::Cos: return Apply(Op::Cos, {x});
        case Function::Tan: return Apply(Op::Sin, {x}) / Apply(Op::Cos, {x});
        default: RefuseFunction();
    }
}

/// What CpuRef gives for each byte, from the least to the greatest, as held in the graph.
std::vector<double> Tabulate(const UnaryDescriptor& layer, TensorInfo from, TensorInfo to)
{
    constexpr unsigned count = 256;
    std::vector<std::uint8_t> arguments;
    for (unsigned k = 0; k < count; ++k)
        arguments.push_back(static_cast<std::uint8_t>(IsUnsigned(from) ? k : k + count / 2));
    from.SetShape({count});
    to.SetShape({count});
    std::vector<std::uint8_t> results(count);
    ComputeReference(layer, {ConstTensor(from, arguments)}, {Tensor(to, results.data())});
    std::vector<double> table;
    for (const std::uint8_t byte : results)
        table.push_back(IsUnsigned(to) ? byte - 128 : static_cast<std::int8_t>(byte));
    return table;
}

/// On float32 or int32.
Value Combine(BinaryFunction function, Value a, Value b)
{
    using enum BinaryFunction;
    switch (function)
    {
        case Add: return a + b;
        case Sub: return a - b;
        case Mul: return a * b;
        case Div: return a / b;
        case Max: return Apply(Op::Maximum, {a, b});
        case Min: return Apply(Op::Minimum, {a, b});
        case SquaredDifference:
        {
            const Value difference = a - b;
            return difference * difference;
        }
        case Prelu: return Select(IsNegative(a), a * b, a);
        case Pow: Refuse("TOSA leaves the powers of negative numbers undefined");
        default: RefuseFunction();
    }
}

Value CombineBools(BinaryFunction function, Value a, Value b)
{
    switch (function)
    {
        case BinaryFunction::And: return Apply(Op::LogicalAnd, {a, b});
        case BinaryFunction::Or: return Apply(Op::LogicalOr, {a, b});
        case BinaryFunction::Xor: return Apply(Op::LogicalXor, {a, b});
        default: RefuseFunction();
    }
}

Value CombineQuantized(const BinaryDescriptor& layer, Operands inputs, const TensorInfo& result)
{
    using enum BinaryFunction;
    const Operand& a = inputs[0];
    const Operand& b = inputs[1];
    const double scale = ScaleOf(result);
    const auto multiply = [&] {
        return Narrow(Widen(a) * Widen(b), MaxByteDistance * MaxByteDistance,
                      {ScaleOf(a.info) * ScaleOf(b.info) / scale}, ZeroPoint(result));
    };
    if (layer.function == Mul)
        return multiply();
    if (layer.function == Prelu)
        return Select(IsNegative(Widen(a)), multiply(), Requantize(a, result));

    // Rescale both operands to one fine common scale, whose rounding errors must stay far below the result's scale.
    constexpr std::int64_t fineness = 1 << 19;
    const double unit = std::max<double>(ScaleOf(a.info), ScaleOf(b.info)) / fineness;
    const bool isLinear =
        layer.function == Add || layer.function == Sub || layer.function == Max || layer.function == Min;
    if (!isLinear || unit > scale / 16)
        return LowerThroughReals(layer, inputs, result);
    const Value fine = Combine(layer.function, Widen(a, ScaleOf(a.info) / unit), Widen(b, ScaleOf(b.info) / unit));
    return Narrow(fine, 2 * MaxByteDistance * fineness, {unit / scale}, ZeroPoint(result));
}

Value Not(Value x) { return Apply(Op::LogicalNot, {x}); }

} // namespace

Value Lower(const UnaryDescriptor& layer, Operands inputs, const TensorInfo& result)
{
    const Value x = inputs[0].value;
    if (x.Type() == DataType::Float32)
        return OfReal(layer, x);
    if (x.Type() == DataType::Boolean && layer.function == UnaryFunction::Not)
        return Not(x);
    if (x.Type() != DataType::Signed8)
        RefusePlainIntegers();
    const std::vector<double> table = Tabulate(layer, inputs[0].info, result);
    if (layer.function == UnaryFunction::Clamp && result.IsTypeSpaceMatch(inputs[0].info))
        return Clamp(x, table.front(), table.back());
    return Emit(Op::Table, x.Type(), x.Shape(), {x, x.graph->AddConstant(x.Type(), table)});
}

Value Lower(const BinaryDescriptor& layer, Operands inputs, const TensorInfo& result)
{
    const Value a = inputs[0].value;
    const Value b = inputs[1].value;
    if (result.IsQuantized())
        return CombineQuantized(layer, inputs, result);
    if (a.Type() == DataType::Boolean)
        return CombineBools(layer.function, a, b);
    if (a.Type() != DataType::Float32)
        RefusePlainIntegers();
    return Combine(layer.function, a, b);
}

Value Lower(const CompareDescriptor& layer, Operands inputs, const TensorInfo& /*result*/)
{
    // TOSA compares only int32 and float32. Integers with the same scale and zero point can be compared directly.
    const bool areAlike =
        inputs[0].value.Type() != DataType::Float32 && inputs[0].info.IsTypeSpaceMatch(inputs[1].info);
    const auto comparable = [&](const Operand& x) { return areAlike ? Cast(x.value, DataType::Signed32) : ToReal(x); };
    const Value a = comparable(inputs[0]);
    const Value b = comparable(inputs[1]);
    switch (layer.function)
    {
        case CompareFunction::Equal: return Apply(Op::Equal, {a, b});
        case CompareFunction::NotEqual: return Not(Apply(Op::Equal, {a, b}));
        case CompareFunction::Less: return Apply(Op::Greater, {b, a});
        case CompareFunction::LessEqual: return Apply(Op::GreaterEqual, {b, a});
        case CompareFunction::Greater: return Apply(Op::Greater, {a, b});
        case CompareFunction::GreaterEqual: return Apply(Op::GreaterEqual, {a, b});
    }
    RefuseFunction();
}

Value Lower(const SelectDescriptor& /*layer*/, Operands inputs, const TensorInfo& /*result*/)
{
    return Select(inputs[0].value, inputs[1].value, inputs[2].value);
}

Value Lower(const ConvertDescriptor& layer, Operands inputs, const TensorInfo& result)
{
    const Operand& x = inputs[0];
    if (x.info.IsTypeSpaceMatch(result))
        return x.value;
    if (x.info.IsQuantized() && result.IsQuantized())
        return Requantize(x, result);
    const Value real = ToReal(x);
    if (result.IsQuantized())
        return Quantize(real, result);
    switch (layer.type)
    {
        case DataType::Float32: return real;
        case DataType::Boolean: return Not(Apply(Op::Equal, {real, Scalar(real, 0)}));
        // TOSA's cast would round to the nearest.
        case DataType::Signed32:
            return Cast(ZeroIfNaN(Select(IsNegative(real), Apply(Op::Ceil, {real}), Apply(Op::Floor, {real}))),
                        layer.type);
        default: Refuse("it does not convert to bytes that are not quantized");
    }
}

Value Lower(const BitcastDescriptor& /*layer*/, Operands inputs, const TensorInfo& result)
{
    const Value x = inputs[0].value;
    if (x.Type() != DataType::Signed8 || HeldType(result) != DataType::Signed8)
        Refuse("TOSA cannot read bytes as another type");
    return IsUnsigned(inputs[0].info) == IsUnsigned(result) ? x : Apply(Op::BitwiseXor, {x, Scalar(x, -128)});
}

} // namespace ulna::tosa
