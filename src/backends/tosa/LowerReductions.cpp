// The layers that combine the elements along axes.
#include "Lowerings.hpp"

#include <cmath>
#include <limits>

namespace ulna::tosa
{
namespace
{

// An integer softmax rounds each term to 1 / 2^31 of the largest possible sum, and each probability down to a multiple
// of 1 / 2^ShareBits. Within these limits, each rounding costs at most a quarter of a quantized unit.
constexpr int ShareBits = 18;
constexpr unsigned MaxIntegerSoftmaxLength = 2048;
constexpr double MinIntegerSoftmaxScale = 4.0 / (1 << ShareBits);

Value IntegerSoftmax(Value bytes, double rate, const TensorInfo& result)
{
    const unsigned last = bytes.Rank() - 1;
    const double peakTerm = std::floor(1.0 * std::numeric_limits<std::int32_t>::max() / bytes.Channels());
    std::vector<double> table;
    for (int below = 0; below <= MaxByteDistance; ++below)
        table.push_back(std::round(peakTerm * std::exp(-rate * below)));

    const Value x = Cast(bytes, DataType::Signed32);
    const Value below =
        Reshape(Reduce(Op::ReduceMax, x, last) - x, {static_cast<unsigned>(x.Shape().GetNumElements())});
    const Value terms = Reshape(Take(x.graph->AddConstant(DataType::Signed32, table), 0, below), x.Shape());
    const Value sum = Reduce(Op::ReduceSum, terms, last);
    // Shift the dividend and the divisor left until the sum fills 31 bits, so that its top bits make a precise divisor.
    const Value room = Apply(Op::Clz, {sum}) + -1;
    const auto grow = [&](Value number) { return Apply(Op::LogicalLeftShift, {number, room}); };
    const Value divisor = Apply(Op::ArithmeticRightShift, {grow(sum), Scalar(sum, ShareBits)});
    const Value shares = Apply(Op::IntDiv, {grow(terms), divisor});
    return Narrow(shares, 2 << ShareBits, {std::ldexp(1.0 / ScaleOf(result), -ShareBits)}, ZeroPoint(result));
}

Value MeanOfRows(Value x) { return Reduce(Op::ReduceSum, x, x.Rank() - 1) * (1.0 / x.Channels()); }

} // namespace

Value Softmax(Value x)
{
    const unsigned last = x.Rank() - 1;
    const Value terms = Apply(Op::Exp, {x - Reduce(Op::ReduceMax, x, last)});
    return terms / Reduce(Op::ReduceSum, terms, last);
}

Value Lower(const SoftmaxDescriptor& layer, Operands inputs, const TensorInfo& result)
{
    const Value x = inputs[0].value;
    if (!result.IsQuantized())
    {
        // Scaling first would round large numbers, and lose their small differences.
        const Op peak = layer.beta < 0 ? Op::ReduceMin : Op::ReduceMax;
        return Softmax(layer.beta == 1 ? x : (x - Reduce(peak, x, x.Rank() - 1)) * layer.beta);
    }
    const double rate = double{layer.beta} * ScaleOf(inputs[0].info);
    if (rate >= 0 && x.Channels() <= MaxIntegerSoftmaxLength && ScaleOf(result) >= MinIntegerSoftmaxScale)
        return IntegerSoftmax(x, rate, result);
    return LowerThroughReals(layer, inputs, result);
}

Value Lower(const LogSoftmaxDescriptor& layer, Operands inputs, const TensorInfo& result)
{
    if (result.IsQuantized())
        return LowerThroughReals(layer, inputs, result);
    const Value x = inputs[0].value;
    const unsigned last = x.Rank() - 1;
    const Value shifted = (x - Reduce(layer.beta < 0 ? Op::ReduceMin : Op::ReduceMax, x, last)) * layer.beta;
    const Value terms = Apply(Op::Exp, {shifted});
    // The peaks' terms of 1 are summed apart, and the rounding error of adding them is put back to first order.
    const Value ones = Apply(Op::Floor, {terms});
    const Value peaks = Reduce(Op::ReduceSum, ones, last);
    const Value others = Reduce(Op::ReduceSum, terms - ones, last);
    const Value sum = peaks + others;
    return shifted - (Apply(Op::Log, {sum}) + (others - (sum - peaks)) / sum);
}

Value Lower(const NormalizationDescriptor& layer, Operands inputs, const TensorInfo& /*result*/)
{
    Value x = inputs[0].value;
    if (layer.centred)
        x = x - MeanOfRows(x);
    x = x * Apply(Op::Rsqrt, {MeanOfRows(x * x) + layer.epsilon});
    if (inputs.size() > 1)
        x = x * inputs[1].value;
    return inputs.size() > 2 ? x + inputs[2].value : x;
}

Value Lower(const ReduceDescriptor& layer, Operands inputs, const TensorInfo& result)
{
    const Operand& x = inputs[0];
    const auto along = [&](Op op, Value value) {
        for (unsigned axis = 0; axis < x.info.GetNumDimensions(); ++axis)
            value = layer.axes[axis] && value.Shape()[axis] > 1 ? Reduce(op, value, axis) : value;
        return value;
    };
    const bool isBool = x.value.Type() == DataType::Boolean;
    if (layer.function == ReduceFunction::Max)
        return Requantize({along(isBool ? Op::ReduceAny : Op::ReduceMax, x.value), x.info}, result);
    if (layer.function == ReduceFunction::Min)
        return Requantize({along(isBool ? Op::ReduceAll : Op::ReduceMin, x.value), x.info}, result);
    if (!result.IsQuantized() && x.value.Type() != DataType::Float32)
        RefusePlainIntegers();
    if (layer.function == ReduceFunction::Product)
        return result.IsQuantized() ? LowerThroughReals(layer, inputs, result) : along(Op::ReduceProduct, x.value);
    if (layer.function != ReduceFunction::Sum && layer.function != ReduceFunction::Mean)
        Refuse("TOSA has no such reduction");

    const auto count = static_cast<std::int64_t>(x.info.GetNumElements() / result.GetNumElements());
    const double factor = layer.function == ReduceFunction::Mean ? 1.0 / static_cast<double>(count) : 1;
    if (!result.IsQuantized())
        return along(Op::ReduceSum, x.value) * factor;
    return Narrow(along(Op::ReduceSum, Widen(x)), RequireInt32Sums(MaxByteDistance * count),
                  {factor * ScaleOf(x.info) / ScaleOf(result)}, ZeroPoint(result));
}

Value Lower(const ArgReduceDescriptor& layer, Operands inputs, const TensorInfo& /*result*/)
{
    Value x = AroundAxis(inputs[0].value, layer.axis);
    if (x.Type() != DataType::Float32 && x.Type() != DataType::Signed8)
        Refuse("TOSA finds the index of an extreme only in floats and bytes");
    if (layer.function == ReduceFunction::Min)
        x = Apply(x.Type() == DataType::Float32 ? Op::Negate : Op::BitwiseNot, {x});
    return Emit(Op::ArgMax, DataType::Signed32, {x.Shape()[0], x.Shape()[2]}, {x}, {/*axis*/ 1, PropagateNaN});
}

} // namespace ulna::tosa
