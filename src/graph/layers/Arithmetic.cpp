// Validation and shape inference for the elementwise primitives and the reductions.
#include "graph/layers/Rules.hpp"

#include <limits>

namespace ulna::rules
{
namespace
{

/// Which kinds of element a function is defined on, as bits.
enum Domain : unsigned
{
    Floats = 1,
    Quantized = 2,
    Integers = 4,
    Bools = 8,
    Complex = 16,
    Numbers = Floats | Quantized | Integers,
};

void RequireDomain(Inputs inputs, unsigned domain)
{
    for (const SymInfo& input : inputs)
    {
        const DataType type = input.GetDataType();
        Require(type == inputs[0].GetDataType() || (input.IsQuantized() && inputs[0].IsQuantized()),
                "its inputs must have one type, but are {} and {}", inputs[0], input);
        if (input.HasMultipleQuantizationScales() || type == DataType::QSymmS4)
            throw UnimplementedException("it is not supported on per-channel or 4-bit tensors");
        const Domain kind = IsFloatType(type)             ? Floats
                            : IsQuantizedType(type)       ? Quantized
                            : type == DataType::Boolean   ? Bools
                            : type == DataType::Complex64 ? Complex
                                                          : Integers;
        if ((kind & domain) == 0)
            Throw<UnimplementedException>("it is not supported on {}{}", kind == Quantized ? "quantized " : "", type);
    }
}

unsigned DomainOf(UnaryFunction function)
{
    using enum UnaryFunction;
    switch (function)
    {
        case Clamp:
        case Abs:
        case Neg:
        case Sign: return Numbers;
        case Sin:
        case Cos:
        case Tan:
        case Asin:
        case Acos:
        case Atan:
        case Sinh:
        case Cosh:
        case Asinh:
        case Acosh:
        case Atanh:
        case ExpM1:
        case Log1P: return Floats;
        case Not: return Integers | Bools;
        default: return Floats | Quantized;
    }
}

unsigned DomainOf(BinaryFunction function)
{
    using enum BinaryFunction;
    switch (function)
    {
        case Add:
        case Sub:
        case Mul: return Numbers | Complex;
        case Pow:
        case FloorDiv:
        case FloorMod:
        case TruncatedMod: return Floats | Integers;
        case Atan2: return Floats;
        case And:
        case Or:
        case Xor: return Integers | Bools;
        case ShiftLeft:
        case ShiftRight: return Integers;
        default: return Numbers;
    }
}

SymShape BroadcastShape(Inputs inputs)
{
    SymShape shape = inputs[0].GetShape();
    for (const SymInfo& input : inputs)
        shape = Broadcast(shape, input.GetShape(), shape.GetNumDimensions());
    return shape;
}

} // namespace

Outputs Infer(const UnaryDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    RequireDomain(inputs, DomainOf(layer.function));
    Require(layer.function != UnaryFunction::Clamp || layer.alpha <= layer.beta, "cannot clamp to [{}, {}]",
            layer.alpha, layer.beta);
    return {inputs[0]};
}

Outputs Infer(const BinaryDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 2, 2);
    RequireDomain(inputs, DomainOf(layer.function));
    return {WithShape(inputs[0], BroadcastShape(inputs))};
}

Outputs Infer(const CompareDescriptor& /*layer*/, Inputs inputs)
{
    RequireInputs(inputs, 2, 2);
    RequireDomain(inputs, Numbers | Bools);
    return {SymInfo(BroadcastShape(inputs), DataType::Boolean)};
}

Outputs Infer(const SelectDescriptor& /*layer*/, Inputs inputs)
{
    RequireInputs(inputs, 3, 3);
    Require(inputs[0].GetDataType() == DataType::Boolean, "its condition must be bool, not {}", inputs[0]);
    RequireDomain({inputs[1], inputs[2]}, Numbers | Bools | Complex);
    Require(inputs[1].IsTypeSpaceMatch(inputs[2]), "its two choices are quantized differently");
    return {WithShape(inputs[1], BroadcastShape(inputs))};
}

Outputs Infer(const ReduceDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    const bool orders = layer.function == ReduceFunction::Max || layer.function == ReduceFunction::Min;
    RequireDomain(inputs, orders ? Numbers | Bools : unsigned{Numbers});
    SymShape shape = inputs[0].GetShape();
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
    {
        if (layer.axes[axis])
            shape[axis] = 1;
    }
    return {WithShape(inputs[0], shape)};
}

Outputs Infer(const ArgReduceDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    RequireDomain(inputs, Numbers | Bools);
    Require(layer.function == ReduceFunction::Max || layer.function == ReduceFunction::Min,
            "only a maximum or a minimum has an index");
    Require(layer.type == DataType::Signed32 || layer.type == DataType::Signed64,
            "its indices must be int32 or int64, not {}", layer.type);
    SymShape shape = inputs[0].GetShape();
    Require(layer.axis < shape.GetNumDimensions(), "{} has no axis {}", shape, layer.axis);
    const Dim size = std::exchange(shape[layer.axis], 1);
    Require(size > 0 || shape.IsEmpty(), "axis {} of {} is empty", layer.axis, inputs[0]);
    Require(layer.type == DataType::Signed64 || size <= std::numeric_limits<std::int32_t>::max(),
            "an axis of {} elements needs int64 indices", size);
    return {SymInfo(shape, layer.type)};
}

Outputs Infer(const CumSumDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    RequireDomain(inputs, Floats | Integers);
    Require(layer.axis < inputs[0].GetNumDimensions(), "{} has no axis {}", inputs[0], layer.axis);
    return {inputs[0]};
}

} // namespace ulna::rules
