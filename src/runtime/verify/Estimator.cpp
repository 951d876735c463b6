// The parts of the estimator that all layers share: choosing the rule for a layer, and accounting for the formats in
// which operands and results are stored.
#include "runtime/verify/Estimator.hpp"

#include "backends/reference/Integers.hpp"
#include "backends/reference/RefBackend.hpp"
#include "graph/layers/Float16.hpp"

#include <ulna/backends/WeightOnly.hpp>

namespace ulna::verify
{
namespace
{

struct FloatFormat
{
    double unit;
    double smallest = std::numeric_limits<float>::min(); ///< Anything less may be flushed to zero.
    double largest = Infinity;                           ///< Anything more overflows here, and not on CpuRef.
};

FloatFormat Describe(DataType type)
{
    switch (type)
    {
        case DataType::Float16: return {0x1p-11, 0x1p-14, 65504};
        case DataType::BFloat16: return {0x1p-8};
        case DataType::Float64: return {0x1p-53};
        default: return {0x1p-24};
    }
}

bool IsFloating(DataType type) { return IsFloatType(type) || type == DataType::Complex64; }
bool AreExact(const Estimates& inputs) { return std::ranges::all_of(inputs, &Estimate::IsExact); }

Bounds Unbounded(const Estimate& output)
{
    return Tabulate(output.Shape(), [](std::uint64_t) { return Infinity; });
}

bool MovesBytes(const Operation& operation)
{
    using enum LayerKind;
    if (const auto* resize = operation.As<ResizeDescriptor>())
        return resize->method == ResizeMethod::Nearest;
    if (const auto* scatter = operation.As<ScatterDescriptor>())
        return scatter->function == ScatterFunction::Replace;
    const LayerKind kind = operation.GetKind();
    return kind == Reshape || kind == Transpose || kind == Slice || kind == Concat || kind == Pad || kind == Gather;
}

bool TakesIndices(const Operation& operation)
{
    return operation.GetKind() == LayerKind::Gather || operation.GetKind() == LayerKind::Scatter;
}

/// Whether the layer computes new numbers, as opposed to selecting among its inputs' elements.
bool Rounds(const Operation& operation, const TensorInfo& input, const TensorInfo& output)
{
    using enum LayerKind;
    const bool rescales = !input.IsTypeSpaceMatch(output);
    switch (operation.GetKind())
    {
        case Unary:
        case Binary:
        case Compare:
        case Select:
        case Convert: return RoundsElements(operation, input, output);
        case Pooling: return rescales || operation.As<PoolingDescriptor>()->function != PoolingFunction::Max;
        case Reduce:
        {
            const ReduceFunction function = operation.As<ReduceDescriptor>()->function;
            return rescales || (function != ReduceFunction::Max && function != ReduceFunction::Min);
        }
        case Gather: return rescales;
        case Bitcast:
        case TopK:
        case Unique: return false;
        default: return !MovesBytes(operation);
    }
}

/// Tolerances move with their elements.
Bounds BoundMovement(const Problem& problem)
{
    std::vector<OwnedTensor> tolerances;
    for (const Estimate& input : problem.inputs)
        tolerances.push_back(input.Tolerances());
    std::vector<ConstTensor> operands(tolerances.begin(), tolerances.end());
    if (TakesIndices(problem.operation))
        operands[1] = problem.inputs[1].Value();
    return Compute(problem.operation, operands, {problem.output.Shape(), DataType::Float32});
}

/// The inputs of the float layer that a weight-only one is defined by.
Estimates DequantizeInputs(const WeightQuantization& quantization, const Estimates& inputs)
{
    using Slot = WeightOnlyInputs;
    const OwnedTensor weights({quantization.shape, DataType::Float32});
    DequantizeWeights(quantization, inputs[Slot::packed].Value(), inputs[Slot::scales].Value(),
                      inputs[Slot::zeroPoints].Value(), static_cast<float*>(weights.GetMemoryArea()));
    Estimates widened = {inputs[Slot::data], weights};
    if (inputs.size() > Slot::bias)
        widened.push_back(inputs[Slot::bias]);
    return widened;
}

/// Widens the tolerances of the data for its rounding to int8, block by block. A block that is exact is rounded alike
/// on every backend. In any other, an element may land on the next step, and the steps move with the peak.
Estimate AllowForBlockRounding(const Estimate& data, const WeightQuantization& weights)
{
    const std::uint64_t depth = weights.shape[1];
    double slack = 0;
    return data.Within(Tabulate(data.Shape(), [&](std::uint64_t i) {
        if (const std::uint64_t place = i % depth; place % weights.block[1] == 0)
        {
            double peak = 0;
            double tolerance = 0;
            for (std::uint64_t k = i; k < i + std::min<std::uint64_t>(weights.block[1], depth - place); ++k)
            {
                peak = std::max(peak, data.Size(k));
                tolerance = std::max(tolerance, data.Tolerance(k));
            }
            slack = tolerance > 0 ? (peak + tolerance) / 127 : 0;
        }
        return data.Tolerance(i) + slack;
    }));
}

} // namespace

Estimator Estimator::AsWritten()
{
    Estimator estimator({});
    estimator.m_RoundsArguments = false;
    return estimator;
}

double Estimator::Unit(DataType type) const { return IsFloating(type) ? Describe(FormatOf(type)).unit : 0; }

double Estimator::SumUnit(DataType type) const
{
    return type == DataType::Float32 ? Describe(m_Precision.sums).unit : Unit(type);
}

/// Widens an operand's tolerance for how the workload loads it: perhaps in a narrower format, and with denormals
/// flushed to zero.
Estimate Estimator::Load(const Estimate& input) const
{
    if (input.Type() != DataType::Float32)
        return input;
    const FloatFormat format = Describe(m_Precision.floats);
    const double narrowing = m_Precision.floats == DataType::Float32 ? 0 : Deviations * format.unit;
    return input.Within(Tabulate(input.Shape(), [&](std::uint64_t i) {
        const double size = input.Size(i);
        return input.Tolerance(i) + (size > format.largest    ? Infinity
                                     : size < format.smallest ? size
                                                              : narrowing * size);
    }));
}

/// Adds the error of the final rounding, either to the float format or to a quantized value.
Estimate Estimator::Store(const Estimate& output, const Bounds& bounds, bool rounds) const
{
    const auto boundAt = [&](std::uint64_t i) {
        return std::isnan(At(bounds, i)) ? Infinity : std::abs(At(bounds, i));
    };
    const DataType type = output.Type();
    if (output.Info().IsQuantized())
    {
        return output.Within(Tabulate(output.Shape(), [&](std::uint64_t i) {
            const double step = reference::ScaleAt(output.Info(), i);
            // A bound that is a whole number of quantized units may have been rounded up in float32. That must not add
            // another unit.
            return (std::ceil(boundAt(i) / step * (1 - 0x1p-22)) + (rounds ? m_Precision.steps : 0)) * step;
        }));
    }
    if (!IsFloating(type) || (!rounds && FormatOf(type) == type))
        return output.Within(Tabulate(output.Shape(), boundAt));
    const FloatFormat format = Describe(FormatOf(type));
    return output.Within(Tabulate(output.Shape(), [&](std::uint64_t i) {
        const double size = output.Size(i);
        const double bound = boundAt(i) + Deviations * (format.unit * size + format.smallest);
        return size + bound > format.largest ? Infinity : bound;
    }));
}

Bounds Estimator::Propagate(const Operation& operation, const Estimates& inputs, const Estimate& output) const
{
    const Problem problem = {*this, operation, inputs, output};
    const bool isExact = AreExact(inputs);
    if (TakesIndices(operation) && !inputs[1].IsExact())
        return Unbounded(output);
    if (MovesBytes(operation))
        return isExact ? Bounds() : BoundMovement(problem);
    if (isExact && !IsFloating(output.Type()))
        return {};

    using enum LayerKind;
    const LayerKind kind = operation.GetKind();
    const DataType type = inputs[0].Type();
    if (kind == Fourier)
        return BoundFourier(problem);
    if ((kind == Compare || kind == Select || kind == Convert) && inputs.back().Type() != DataType::Complex64)
        return BoundElementwise(problem);
    // Plain integers wrap around, so near inputs do not give near results.
    if (reference::IsReal(type))
    {
        switch (kind)
        {
            case Unary:
            case Binary: return BoundElementwise(problem);
            case Convolution:
            case TransposedConvolution:
            case MatMul: return BoundGemm(problem);
            case Pooling:
            case Reduce:
            case CumSum:
            case Scatter: return BoundFold(problem);
            case Resize: return BoundBlend(problem);
            case Softmax:
            case LogSoftmax: return BoundSoftmax(problem);
            case Normalization: return BoundNormalization(problem);
            case Attention: return BoundAttention(problem);
            case DecoderAttention:
            {
                using Slot = DecoderAttentionInputs;
                const bool knowsKeys = inputs[Slot::positions].IsExact() && inputs[Slot::lengths].IsExact();
                return knowsKeys ? BoundAttention(problem) : Unbounded(output);
            }
            case Rotary: return BoundRotary(problem);
            default: break;
        }
    }
    // The remaining layers, such as TopK, are discontinuous. If an input has any tolerance at all, the result could be
    // anything.
    return isExact ? Bounds() : Unbounded(output);
}

/// CpuRef's result, with the tolerances of the float product, whose terms have much the same sizes.
Estimate Estimator::MultiplyRoundedBlocks(const Operation& operation, const Estimates& inputs,
                                          const TensorInfo& output) const
{
    const WeightQuantization& weights = *GetWeightQuantization(operation);
    Estimates widened = DequantizeInputs(weights, inputs);
    widened[0] = AllowForBlockRounding(widened[0], weights);
    std::vector<ConstTensor> values;
    for (const Estimate& input : inputs)
        values.push_back(input.Value());
    return Estimate(Compute(operation, values, output))
        .Within(Apply(GetFloatOperation(operation), widened, {output})[0].Tolerances());
}

Estimates Estimator::Apply(const Operation& operation, const Estimates& inputs, Span<TensorInfo> outputs,
                           const Estimate* observed) const
{
    if (operation.GetKind() == LayerKind::DynamicBlockMatMul)
        return {MultiplyRoundedBlocks(operation, inputs, outputs[0])};
    if (const WeightQuantization* quantization = GetWeightQuantization(operation))
        return Apply(GetFloatOperation(operation), DequantizeInputs(*quantization, inputs), outputs);
    if (inputs[0].Type() == DataType::Float16 && IsDefinedThroughFloat32(operation))
    {
        Estimates widened = inputs;
        for (Estimate& input : widened)
            input = input.Type() == DataType::Float16 ? (*this)(ConvertDescriptor{DataType::Float32}, {input}) : input;
        return {(*this)(ConvertDescriptor{DataType::Float16}, {(*this)(operation, widened)})};
    }
    const auto* recurrent = operation.As<RecurrentDescriptor>();
    if (recurrent && inputs[0].Type() == DataType::Float32 && inputs[0].Count() > 0)
        return EstimateRecurrence(*this, *recurrent, inputs, observed);

    std::vector<ConstTensor> values;
    Estimates operands;
    for (const Estimate& input : inputs)
    {
        values.push_back(input.Value());
        operands.push_back(MovesBytes(operation) ? input : Load(input));
    }
    const std::vector<OwnedTensor> results(outputs.begin(), outputs.end());
    reference::Evaluate(operation, values, std::vector<Tensor>(results.begin(), results.end()));

    Estimates estimates;
    for (const Estimate result : results)
    {
        // In an integer LSTM, a difference at one time step feeds into all the later ones.
        const Bounds bounds = result.Count() == 0                  ? Bounds()
                              : recurrent && m_Precision.steps > 0 ? Unbounded(result)
                                                                   : Propagate(operation, operands, result);
        // A rewrite may skip the model's rounding to float16, where a backend may not.
        const bool maySkipRounding = !m_RoundsArguments && result.Type() == DataType::Float16;
        estimates.push_back(
            Store(result, bounds, maySkipRounding || Rounds(operation, inputs[0].Info(), result.Info())));
    }
    return estimates;
}

Estimate Estimator::operator()(const Operation& operation, const Estimates& inputs) const
{
    std::vector<TensorInfo> infos;
    for (const Estimate& input : inputs)
        infos.push_back(input.Info());
    return Apply(operation, inputs, operation.InferOutputs(infos))[0];
}

} // namespace ulna::verify
