// Raises elementwise primitives, conversions, reductions and normalizations.
#include "compat/armnn/raise/Raiser.hpp"

#include <cmath>

namespace armnn::raise
{
namespace
{

Operand Activate(Raiser& raiser, const Operand& x, ActivationFunction function, float a = 0, float b = 0)
{
    return raiser.Add({raiser.Spec(LayerType::Activation, ActivationDescriptor(function, a, b))}, {x}, raiser.Output());
}

Operand RaiseUnary(Raiser& raiser, const ulna::UnaryDescriptor& unary)
{
    using enum ulna::UnaryFunction;
    using A = ActivationFunction;
    const Operand x = raiser.Input(0);
    const auto elementwise = [&](UnaryOperation operation, std::optional<A> same = {}) {
        std::vector<LayerSpec> choices = {
            raiser.Spec(LayerType::ElementwiseUnary, ElementwiseUnaryDescriptor(operation))};
        if (same)
            choices.push_back(raiser.Spec(LayerType::Activation, ActivationDescriptor(*same)));
        return raiser.Add(choices, {x}, raiser.Output());
    };
    if (unary.function == Not && x.info.GetDataType() == DataType::Boolean)
        return elementwise(UnaryOperation::LogicalNot);
    Raiser::Need(IsFloatOrQuantized(raiser.GetPrimitive().GetInputs()[0]), "a function of plain integers");
    // Two layers would round a quantized result twice.
    const bool mayDecompose = !x.info.IsQuantized();
    switch (unary.function)
    {
        case Clamp:
            if (unary.alpha == 0 && unary.beta == INFINITY)
                return Activate(raiser, x, A::ReLu);
            return Activate(raiser, x, A::BoundedReLu, unary.beta, unary.alpha);
        case LeakyRelu: return Activate(raiser, x, A::LeakyReLu, unary.alpha);
        case HardSwish: return Activate(raiser, x, A::HardSwish);
        case Sigmoid: return Activate(raiser, x, A::Sigmoid);
        case Tanh: return Activate(raiser, x, A::TanH, 1, 1);
        case Gelu: return Activate(raiser, x, A::Gelu);
        case Elu: return Activate(raiser, x, A::Elu, unary.alpha);
        case Softplus: return Activate(raiser, x, A::SoftReLu);
        case Abs: return elementwise(UnaryOperation::Abs, A::Abs);
        case Sqrt: return elementwise(UnaryOperation::Sqrt, A::Sqrt);
        case Neg: return elementwise(UnaryOperation::Neg);
        case Exp: return elementwise(UnaryOperation::Exp);
        case Log: return elementwise(UnaryOperation::Log);
        case Rsqrt: return elementwise(UnaryOperation::Rsqrt);
        case Ceil: return elementwise(UnaryOperation::Ceil);
        case Sin: return elementwise(UnaryOperation::Sin);
        case Floor: return raiser.Add({raiser.Spec(LayerType::Floor)}, {x}, raiser.Output());
        case Silu:
            Raiser::Need(mayDecompose, "a quantized SiLU");
            return raiser.Binary(BinaryOperation::Mul, x, Activate(raiser, x, A::Sigmoid), raiser.Output());
        case HardSigmoid:
            Raiser::Need(mayDecompose, "a quantized hard sigmoid");
            return Activate(raiser, Activate(raiser, x, A::Linear, unary.alpha, unary.beta), A::BoundedReLu, 1, 0);
        default: throw UnimplementedException("Arm NN has no layer for this function");
    }
}

Operand RaiseBinary(Raiser& raiser, ulna::BinaryFunction function)
{
    using enum ulna::BinaryFunction;
    using B = BinaryOperation;
    const Operand a = raiser.Input(0);
    const Operand b = raiser.Input(1);
    const auto add = [&](const LayerSpec& layer) { return raiser.Add({layer}, {a, b}, raiser.Output()); };
    if (a.info.GetDataType() == DataType::Boolean && (function == And || function == Or))
        return add(raiser.Spec(LayerType::LogicalBinary,
                               LogicalBinaryDescriptor(function == And ? LogicalBinaryOperation::LogicalAnd
                                                                       : LogicalBinaryOperation::LogicalOr)));
    Raiser::Need(IsFloatOrQuantized(raiser.GetPrimitive().GetInputs()[0]) || a.info.GetDataType() == DataType::Signed32,
                 "arithmetic on plain integers other than int32");
    if (function == Prelu)
        return add(raiser.Spec(LayerType::Prelu));
    static const std::map<ulna::BinaryFunction, B> operations = {
        {Add, B::Add},     {Sub, B::Sub},     {Mul, B::Mul},   {Div, B::Div},           {SquaredDifference, B::SqDiff},
        {Max, B::Maximum}, {Min, B::Minimum}, {Pow, B::Power}, {FloorDiv, B::FloorDiv},
    };
    Raiser::Need(operations.contains(function), "this function");
    return raiser.Binary(operations.at(function), a, b, raiser.Output());
}

Operand RaiseCompare(Raiser& raiser, ulna::CompareFunction function)
{
    using enum ComparisonOperation;
    const ComparisonDescriptor layer =
        layers::Pick(function, {Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual});
    return raiser.Add({raiser.Spec(LayerType::Comparison, layer)}, {raiser.Input(0), raiser.Input(1)}, raiser.Output());
}

Operand RaiseConvert(Raiser& raiser)
{
    const TensorInfo& from = raiser.GetPrimitive().GetInputs()[0].info;
    const TensorInfo& to = raiser.GetPrimitive().GetOutputs()[0].info;
    const bool isFromFloat = ulna::IsFloatType(from.GetDataType());
    const bool isToFloat = ulna::IsFloatType(to.GetDataType());
    std::vector<LayerSpec> choices;
    if (to.IsQuantized() && (isFromFloat || from.IsQuantized()))
        choices = {raiser.Spec(LayerType::Quantize)};
    else if (from.IsQuantized() && isToFloat)
        choices = {raiser.Spec(LayerType::Dequantize)};
    else
    {
        // Cast saturates where it gives one of the quantized types, which stand for the narrow integers.
        const bool mayWrap = !isFromFloat && raiser.Output().IsQuantized() && from.GetDataType() != DataType::Boolean;
        Raiser::Need(!from.IsQuantized() && !to.IsQuantized() && to.GetDataType() != DataType::Boolean && !mayWrap,
                     ulna::Format("a conversion from {} to {}", from.GetDataType(), to.GetDataType()));
        choices = {raiser.Spec(LayerType::Cast)};
    }
    if (from.GetDataType() == DataType::Float16 && to.GetDataType() == DataType::Float32)
        choices.push_back(raiser.Spec(LayerType::ConvertFp16ToFp32));
    if (from.GetDataType() == DataType::Float32 && to.GetDataType() == DataType::Float16)
        choices.push_back(raiser.Spec(LayerType::ConvertFp32ToFp16));
    return raiser.Add(choices, {raiser.Input(0)}, raiser.Output());
}

Operand RaiseSoftmax(Raiser& raiser, LayerType type, float beta)
{
    SoftmaxDescriptor layer;
    layer.m_Beta = beta;
    return raiser.Add({raiser.Spec(type, layer)}, {raiser.Input(0)}, raiser.Output());
}

Operand ReduceAxes(Raiser& raiser, const Operand& x, ulna::ReduceFunction function, const std::vector<unsigned>& axes,
                   const TensorInfo& output)
{
    using R = ReduceOperation;
    ReduceDescriptor layer;
    layer.m_KeepDims = true;
    layer.m_vAxis = axes;
    layer.m_ReduceOperation = layers::Pick(function, {R::Sum, R::Mean, R::Max, R::Min, R::Prod});
    std::vector<LayerSpec> choices = {raiser.Spec(LayerType::Reduce, layer)};
    if (function == ulna::ReduceFunction::Mean)
        choices.insert(choices.begin(), raiser.Spec(LayerType::Mean, MeanDescriptor(axes, true)));
    return raiser.Add(choices, {x}, output);
}

Operand RaiseReduce(Raiser& raiser, const ulna::ReduceDescriptor& reduce)
{
    const ulna::Port& input = raiser.GetPrimitive().GetInputs()[0];
    Raiser::Need(IsFloatOrQuantized(input) || input.info.GetDataType() == DataType::Signed32,
                 ulna::Format("a reduction of {}", input.info.GetDataType()));
    std::vector<unsigned> axes;
    for (unsigned axis = 0; axis < input.info.GetNumDimensions(); ++axis)
    {
        if (reduce.axes[axis])
            axes.push_back(axis);
    }
    // To Arm NN an empty list means all the axes.
    Raiser::Need(!axes.empty() || input.info.GetNumElements() == 1, "a reduction over no axis");
    return ReduceAxes(raiser, raiser.Input(0), reduce.function, axes, raiser.Output());
}

Operand RaiseArgReduce(Raiser& raiser, const ulna::ArgReduceDescriptor& search)
{
    ArgMinMaxDescriptor layer;
    layer.m_Function = search.function == ulna::ReduceFunction::Max ? ArgMinMaxFunction::Max : ArgMinMaxFunction::Min;
    layer.m_Axis = static_cast<int>(search.axis);
    layer.m_Output_Type = search.type;
    const Operand x = raiser.Input(0);
    TensorShape shape;
    for (unsigned axis = 0; axis < x.info.GetNumDimensions(); ++axis)
    {
        if (axis != search.axis)
            shape.Append(x.Shape()[axis]);
    }
    return raiser.Add({raiser.Spec(LayerType::ArgMinMax, layer)}, {x},
                      {shape.GetNumDimensions() > 0 ? shape : TensorShape{1}, search.type});
}

Operand RaiseNormalization(Raiser& raiser, const ulna::NormalizationDescriptor& norm)
{
    using enum BinaryOperation;
    const TensorInfo whole = raiser.Output();
    const unsigned last = whole.GetNumDimensions() - 1;
    TensorInfo perRow = whole;
    perRow.GetShape()[last] = 1;
    const auto mean = [&](const Operand& x) {
        return ReduceAxes(raiser, x, ulna::ReduceFunction::Mean, {last}, perRow);
    };

    Operand x = raiser.Input(0);
    if (norm.centred)
        x = raiser.Binary(Sub, x, mean(x), whole);
    const ActivationDescriptor addEpsilon(ActivationFunction::Linear, 1, norm.epsilon);
    const Operand variance =
        raiser.Add({raiser.Spec(LayerType::Activation, addEpsilon)}, {mean(raiser.Binary(Mul, x, x, whole))}, perRow);
    const ElementwiseUnaryDescriptor invertRoot(UnaryOperation::Rsqrt);
    x = raiser.Binary(Mul, x, raiser.Add({raiser.Spec(LayerType::ElementwiseUnary, invertRoot)}, {variance}, perRow),
                      whole);
    for (std::size_t k = 1; k < raiser.GetPrimitive().GetInputs().size(); ++k)
    {
        const Operand row = raiser.Input(k);
        x = raiser.Binary(k == 1 ? Mul : Add, x, raiser.Reshape(row, ulna::compose::RaiseRank(row.Shape(), last + 1)),
                          whole);
    }
    return x;
}

} // namespace

std::optional<Operand> RaiseArithmetic(Raiser& raiser)
{
    using enum ulna::LayerKind;
    const ulna::Layer& layer = raiser.GetPrimitive();
    switch (layer.GetKind())
    {
        case Unary: return RaiseUnary(raiser, *layer.As<ulna::UnaryDescriptor>());
        case Binary: return RaiseBinary(raiser, layer.As<ulna::BinaryDescriptor>()->function);
        case Compare: return RaiseCompare(raiser, layer.As<ulna::CompareDescriptor>()->function);
        case Convert: return RaiseConvert(raiser);
        case Softmax: return RaiseSoftmax(raiser, LayerType::Softmax, layer.As<ulna::SoftmaxDescriptor>()->beta);
        case LogSoftmax:
            return RaiseSoftmax(raiser, LayerType::LogSoftmax, layer.As<ulna::LogSoftmaxDescriptor>()->beta);
        case Reduce: return RaiseReduce(raiser, *layer.As<ulna::ReduceDescriptor>());
        case ArgReduce: return RaiseArgReduce(raiser, *layer.As<ulna::ArgReduceDescriptor>());
        case Normalization: return RaiseNormalization(raiser, *layer.As<ulna::NormalizationDescriptor>());
        default: return std::nullopt;
    }
}

} // namespace armnn::raise
