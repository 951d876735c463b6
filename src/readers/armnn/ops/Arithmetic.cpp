// Elementwise layers, conversions, reductions and normalizations.
#include "graph/compose/Arithmetic.hpp"
#include "readers/armnn/ops/Layers.hpp"

#include <cmath>
#include <limits>
#include <numeric>

namespace armnn::layers
{
namespace
{

using ulna::BinaryFunction;
using ulna::ReduceFunction;
using ulna::UnaryFunction;

/// For the activation functions that map to a single Unary primitive.
ulna::UnaryDescriptor DescribeActivation(const ActivationDescriptor& activation)
{
    using enum ActivationFunction;
    switch (activation.m_Function)
    {
        case Sigmoid: return {UnaryFunction::Sigmoid};
        case ReLu: return {UnaryFunction::Clamp, 0, std::numeric_limits<float>::infinity()};
        case BoundedReLu: return {UnaryFunction::Clamp, std::min(activation.m_A, activation.m_B), activation.m_A};
        case SoftReLu: return {UnaryFunction::Softplus};
        case LeakyReLu: return {UnaryFunction::LeakyRelu, activation.m_A};
        case Abs: return {UnaryFunction::Abs};
        case Sqrt: return {UnaryFunction::Sqrt};
        case Elu: return {UnaryFunction::Elu, activation.m_A};
        case HardSwish: return {UnaryFunction::HardSwish};
        case Gelu: return {UnaryFunction::Gelu};
        default: Throw<LayerValidationException>("{} is not an activation", static_cast<int>(activation.m_Function));
    }
}

Results Activation(const Call& call)
{
    const auto& activation = call.layer.Get<ActivationDescriptor>();
    GraphBuilder& builder = call.builder;
    const ValueId x = call.Input(0);
    switch (activation.m_Function)
    {
        case ActivationFunction::Linear:
            return {compose::Linear(builder, x, activation.m_A, activation.m_B, call.Like())};
        case ActivationFunction::TanH:
            return {compose::ScaledTanh(builder, x, activation.m_A, activation.m_B, call.Like())};
        case ActivationFunction::Square: return {compose::Binary(builder, BinaryFunction::Mul, x, x, {call.Like()})};
        default: return {builder.Add(DescribeActivation(activation), {x}, {call.Like()})};
    }
}

Results Unary(const Call& call)
{
    using enum UnaryFunction;
    const UnaryFunction function = Pick(call.layer.Get<ElementwiseUnaryDescriptor>().m_Operation,
                                        {Abs, Exp, Sqrt, Rsqrt, Neg, Not, Log, Sin, Ceil});
    Require(function != Not || call.builder.Type(call.Input(0)) == DataType::Boolean, "LogicalNot takes only bools");
    const ValueId x = function == Sin ? call.Dequantized(call.Input(0)) : call.Input(0);
    return {call.Requantize(compose::Unary(call.builder, function, x, {call.Like()}))};
}

Results Floor(const Call& call)
{
    return {compose::Unary(call.builder, UnaryFunction::Floor, call.Input(0), {call.Like()})};
}

Results Combine(const Call& call, BinaryFunction function)
{
    if (function != BinaryFunction::Pow && function != BinaryFunction::FloorDiv)
        return {compose::Binary(call.builder, function, call.Input(0), call.Input(1), {call.Like()})};
    return {call.Requantize(
        compose::Binary(call.builder, function, call.Dequantized(call.Input(0)), call.Dequantized(call.Input(1))))};
}

template <BinaryFunction Function>
Results Fixed(const Call& call)
{
    return Combine(call, Function);
}

Results Binary(const Call& call)
{
    using enum BinaryFunction;
    return Combine(call, Pick(call.layer.Get<ElementwiseBinaryDescriptor>().m_Operation,
                              {Add, Div, Max, Min, Mul, Sub, SquaredDifference, Pow, FloorDiv}));
}

Results Logical(const Call& call)
{
    Require(call.builder.Type(call.Input(0)) == DataType::Boolean, "it takes only bools");
    return Combine(
        call, Pick(call.layer.Get<LogicalBinaryDescriptor>().m_Operation, {BinaryFunction::And, BinaryFunction::Or}));
}

Results Comparison(const Call& call)
{
    using enum ulna::CompareFunction;
    const auto function = Pick(call.layer.Get<ComparisonDescriptor>().m_Operation,
                               {Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual});
    return {compose::Compare(call.builder, function, call.Input(0), call.Input(1))};
}

Results AddMulAdd(const Call& call)
{
    Require(call.inputs.size() == 4 && !call.declared.empty(), "it needs 4 inputs, and 1 or 2 outputs");
    const auto apply = [&](BinaryFunction function, ValueId a, std::size_t input) {
        return compose::Binary(call.builder, function, a, call.Dequantized(call.Input(input)));
    };
    const ValueId sum = apply(BinaryFunction::Add, call.Dequantized(call.Input(0)), 1);
    const ValueId result = apply(BinaryFunction::Add, apply(BinaryFunction::Mul, sum, 2), 3);
    if (call.declared.size() == 1)
        return {call.Requantize(result)};
    return {call.Requantize(sum), compose::Convert(call.builder, result, call.Like(1))};
}

Results Quantize(const Call& call)
{
    Require(call.Output().IsQuantized(), "its output must be quantized, not {}", call.Output());
    return {compose::Convert(call.builder, call.Input(0), Canonical(call.Output()))};
}

Results Dequantize(const Call& call)
{
    const TensorInfo input = call.builder.Info(call.Input(0));
    Require(input.IsQuantized() || ulna::IsFloatType(input.GetDataType()), "it cannot dequantize {}", input);
    return {call.Dequantized(call.Input(0))};
}

template <DataType From, DataType To>
Results ConvertFloats(const Call& call)
{
    Require(call.builder.Type(call.Input(0)) == From, "expects {}, not {}", From, call.builder.Type(call.Input(0)));
    return {compose::Convert(call.builder, call.Input(0), To)};
}

/// Casts the stored numbers, and ignores the quantization of both the input and the output.
Results Cast(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const TensorInfo output = Canonical(call.Output());
    ValueId value = compose::Stored(builder, call.Input(0));
    // A float that is out of the output's range saturates.
    if (output.IsQuantized())
        value = compose::Convert(builder, value, DataType::Float32);
    return {
        compose::Bitcast(builder, compose::Convert(builder, value, compose::StoredType(output.GetDataType())), output)};
}

/// Unlike TensorFlow's operator, this outputs the quantization levels 0 to 255, and does not dequantize them.
Results FakeQuantization(const Call& call)
{
    const auto& [low, high] = call.layer.Get<FakeQuantizationDescriptor>();
    const float offset = -low * 255 / (high - low);
    Require(low < high && std::isfinite(high - low) && std::abs(offset) < 0x1p24F,
            "it cannot quantize to the range [{}, {}]", low, high);
    const TensorInfo levels({}, DataType::QAsymmU8, (high - low) / 255, static_cast<std::int32_t>(offset));
    const ValueId stored = compose::Stored(call.builder, compose::Convert(call.builder, call.Input(0), levels));
    return {compose::Convert(call.builder, stored, DataType::Float32)};
}

Results ReduceAxes(const Call& call, ReduceFunction function, const std::vector<unsigned>& axes, bool keepDims)
{
    ulna::ReduceDescriptor reduce = {function};
    reduce.axes.fill(axes.empty());
    // Programs pass -1 for the last axis, although the field is unsigned.
    for (const unsigned axis : axes)
        reduce.axes[compose::NormalizeAxis(static_cast<int>(axis), call.builder.Rank(call.Input(0)))] = true;
    const ValueId result = call.builder.Add(reduce, {call.Input(0)}, {call.Like()});
    return {keepDims ? result : compose::RemoveAxes(call.builder, result, reduce.axes)};
}

Results Mean(const Call& call)
{
    const auto& mean = call.layer.Get<MeanDescriptor>();
    return ReduceAxes(call, ReduceFunction::Mean, mean.m_Axis, mean.m_KeepDims);
}

Results Reduce(const Call& call)
{
    const auto& reduce = call.layer.Get<ReduceDescriptor>();
    using F = ReduceFunction;
    return ReduceAxes(call, Pick(reduce.m_ReduceOperation, {F::Sum, F::Max, F::Mean, F::Min, F::Product}),
                      reduce.m_vAxis, reduce.m_KeepDims);
}

Results ArgMinMax(const Call& call)
{
    const auto& search = call.layer.Get<ArgMinMaxDescriptor>();
    const ulna::ArgReduceDescriptor layer = {Pick(search.m_Function, {ReduceFunction::Min, ReduceFunction::Max}),
                                             compose::NormalizeAxis(search.m_Axis, call.builder.Rank(call.Input(0))),
                                             call.declared[0] ? call.declared[0]->GetDataType() : search.m_Output_Type};
    ulna::PerAxis<bool> removed = {};
    removed[layer.axis] = true;
    return {compose::RemoveAxes(call.builder, call.builder.Add(layer, {call.Input(0)}), removed)};
}

Results Softmax(const Call& call)
{
    const auto& softmax = call.layer.Get<SoftmaxDescriptor>();
    GraphBuilder& builder = call.builder;
    std::vector<unsigned> swapped(builder.Rank(call.Input(0)));
    const unsigned axis = compose::NormalizeAxis(softmax.m_Axis, builder.Rank(call.Input(0)));
    std::iota(swapped.begin(), swapped.end(), 0U);
    std::swap(swapped[axis], swapped.back());
    const ValueId rows = compose::Transpose(builder, call.Input(0), swapped);
    return {compose::Transpose(builder, builder.Add(ulna::SoftmaxDescriptor{softmax.m_Beta}, {rows}, {call.Like()}),
                               swapped)};
}

Results LogSoftmax(const Call& call)
{
    const auto& softmax = call.layer.Get<LogSoftmaxDescriptor>();
    const unsigned axis = compose::NormalizeAxis(softmax.m_Axis, call.builder.Rank(call.Input(0)));
    return {compose::LogSoftmax(call.builder, call.Input(0), axis, softmax.m_Beta, call.Like())};
}

unsigned ChannelAxis(DataLayout layout, unsigned rank = 4) { return IsChannelsFirst(layout) ? 1 : rank - 1; }

Results BatchNormalization(const Call& call)
{
    const auto& [epsilon, layout] = call.layer.Get<BatchNormalizationDescriptor>();
    const compose::ChannelStatistics statistics = {
        .mean = call.Input(1), .variance = call.Input(2), .gamma = call.Input(4), .beta = call.Input(3)};
    const unsigned axis = ChannelAxis(layout, call.builder.Rank(call.Input(0)));
    return {compose::BatchNormalize(call.builder, call.Input(0), axis, statistics, epsilon, call.Like())};
}

Results InstanceNormalization(const Call& call)
{
    const auto& [gamma, beta, epsilon, layout] = call.layer.Get<InstanceNormalizationDescriptor>();
    ShapeOfRank(call, call.Input(0), 4);
    const auto scalar = [&](float value) { return compose::Scalar(call.builder, TensorInfo(), value); };
    return {compose::Standardize(call.builder, call.Input(0), {2, IsChannelsFirst(layout) ? 3 : 1}, scalar(gamma),
                                 scalar(beta), epsilon, call.Like())};
}

/// A tensor of rank below 4 is treated as having outer dimensions of size 1.
Results L2Normalization(const Call& call)
{
    const auto& [epsilon, layout] = call.layer.Get<L2NormalizationDescriptor>();
    GraphBuilder& builder = call.builder;
    const ValueId image = compose::RaiseRank(builder, call.Input(0), 4);
    const ValueId result =
        compose::L2Normalize(builder, image, ChannelAxis(layout, builder.Rank(image)), std::sqrt(epsilon), call.Like());
    return {compose::Reshape(builder, result, builder.Shape(call.Input(0)))};
}

Results Normalization(const Call& call)
{
    const auto& [reach, method, size, alpha, beta, bias, layout] = call.layer.Get<NormalizationDescriptor>();
    if (method != NormalizationAlgorithmMethod::LocalBrightness)
        throw UnimplementedException("only the method LocalBrightness is supported");
    ShapeOfRank(call, call.Input(0), 4);
    const std::vector<unsigned> axes = reach == NormalizationAlgorithmChannel::Across
                                           ? std::vector{ChannelAxis(layout)}
                                           : std::vector{2U, IsChannelsFirst(layout) ? 3U : 1U};
    return {compose::NormalizeLocally(call.builder, call.Input(0), axes, {size / 2, size / 2, bias, alpha, beta},
                                      call.Like())};
}

} // namespace

std::vector<Rule> ArithmeticRules()
{
    using enum Work;
    using T = LayerType;
    return {
        MakeRule<ActivationDescriptor>(T::Activation, Activation, Computes),
        MakeRule<ElementwiseUnaryDescriptor>(T::ElementwiseUnary, Unary, Computes),
        MakeRule(T::Floor, Floor, Computes),
        MakeRule(T::Addition, Fixed<BinaryFunction::Add>, Computes, {2, 1}),
        MakeRule(T::Subtraction, Fixed<BinaryFunction::Sub>, Computes, {2, 1}),
        MakeRule(T::Multiplication, Fixed<BinaryFunction::Mul>, Computes, {2, 1}),
        MakeRule(T::Division, Fixed<BinaryFunction::Div>, Computes, {2, 1}),
        MakeRule(T::Maximum, Fixed<BinaryFunction::Max>, Computes, {2, 1}),
        MakeRule(T::Minimum, Fixed<BinaryFunction::Min>, Computes, {2, 1}),
        MakeRule(T::Prelu, Fixed<BinaryFunction::Prelu>, Computes, {2, 1}),
        MakeRule<ElementwiseBinaryDescriptor>(T::ElementwiseBinary, Binary, Computes, {2, 1}),
        MakeRule<LogicalBinaryDescriptor>(T::LogicalBinary, Logical, Computes, {2, 1}),
        MakeRule<ComparisonDescriptor>(T::Comparison, Comparison, Computes, {2, 1}),
        MakeRule<FusedDescriptor>(T::Fused, AddMulAdd, Computes),
        MakeRule(T::Quantize, Quantize, Computes),
        MakeRule(T::Dequantize, Dequantize, Computes),
        MakeRule(T::ConvertFp16ToFp32, ConvertFloats<DataType::Float16, DataType::Float32>, Moves),
        MakeRule(T::ConvertFp32ToFp16, ConvertFloats<DataType::Float32, DataType::Float16>, Moves),
        MakeRule(T::Cast, Cast, Moves),
        MakeRule<FakeQuantizationDescriptor>(T::FakeQuantization, FakeQuantization, Computes),
        MakeRule<MeanDescriptor>(T::Mean, Mean, Computes),
        MakeRule<ReduceDescriptor>(T::Reduce, Reduce, Computes),
        MakeRule<ArgMinMaxDescriptor>(T::ArgMinMax, ArgMinMax, Computes),
        MakeRule<SoftmaxDescriptor>(T::Softmax, Softmax, Computes),
        MakeRule<LogSoftmaxDescriptor>(T::LogSoftmax, LogSoftmax, Computes),
        MakeRule<BatchNormalizationDescriptor>(T::BatchNormalization, BatchNormalization, Computes),
        MakeRule<InstanceNormalizationDescriptor>(T::InstanceNormalization, InstanceNormalization, Computes),
        MakeRule<L2NormalizationDescriptor>(T::L2Normalization, L2Normalization, Computes),
        MakeRule<NormalizationDescriptor>(T::Normalization, Normalization, Computes),
    };
}

} // namespace armnn::layers
