// Reductions, and the normalizations that are made of them.
#include "graph/compose/Arithmetic.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/tflite/ops/Operators.hpp"

namespace ulna::tflite
{
namespace
{

unsigned AxisOf(const Call& call, std::int64_t axis)
{
    return compose::NormalizeAxis(axis, call.builder.Rank(call.Input(0)));
}

template <ReduceFunction Function>
Results Reduce(const Call& call)
{
    ReduceDescriptor reduce = {Function};
    for (const std::int64_t axis : call.Integers(1))
    {
        // TFLite lets a scalar have any axes.
        if (call.builder.Rank(call.Input(0)) > 0)
            reduce.axes[AxisOf(call, axis)] = true;
    }
    const ValueId result = call.Add(reduce, {call.Input(0)});
    return {call.options.Flag(0) ? result : compose::RemoveAxes(call.builder, result, reduce.axes)};
}

template <ReduceFunction Function>
Results ArgReduce(const Call& call)
{
    const ArgReduceDescriptor layer = {Function, AxisOf(call, call.Integer(1)), call.declared[0].GetDataType()};
    PerAxis<bool> axes = {};
    axes[layer.axis] = true;
    return {compose::RemoveAxes(call.builder, call.Add(layer, {call.Input(0)}), axes)};
}

Results CumSum(const Call& call)
{
    const CumSumDescriptor layer = {AxisOf(call, call.Integer(1)), call.options.Flag(0), call.options.Flag(1)};
    return {call.Add(layer, {call.Input(0)})};
}

Results LogSoftmax(const Call& call)
{
    return {compose::LogSoftmax(call.builder, call.Input(0), AxisOf(call, -1), 1, call.declared[0])};
}

Results L2Normalization(const Call& call)
{
    constexpr float leastNorm = 1e-6F;
    const unsigned axis = AxisOf(call, -1);
    return {call.Activate(compose::L2Normalize(call.builder, call.Input(0), axis, leastNorm, call.declared[0]), 0)};
}

Results LocalResponseNormalization(const Call& call)
{
    rules::Require(call.options.Int(0) >= 0, "its radius is {}", call.options.Int(0));
    const auto radius = static_cast<unsigned>(call.options.Int(0));
    const compose::LocalResponse response = {radius, radius, call.options.Scalar<float>(1),
                                             call.options.Scalar<float>(2), call.options.Scalar<float>(3)};
    return {compose::NormalizeLocally(call.builder, call.Input(0), {AxisOf(call, -1)}, response, call.declared[0])};
}

} // namespace

Span<OperatorEntry> ReductionOperators()
{
    using enum Takes;
    using enum ReduceFunction;
    constexpr Takes numbers = Float32 | Int32 | Int64;
    constexpr Takes ordered = numbers | Bool | Int8 | UInt8 | Int16 | Quantized;
    constexpr Takes indexed = Float32 | Bool | Int8 | UInt8 | Int32 | QUInt8 | QInt8;
    static const std::vector<OperatorEntry> entries = {
        {.name = "MEAN", .lower = Reduce<Mean>, .optionsType = 27, .takes = numbers | Quantized},
        {.name = "SUM", .lower = Reduce<Sum>, .optionsType = 27, .takes = numbers | Quantized},
        {.name = "REDUCE_PROD", .lower = Reduce<Product>, .optionsType = 27, .takes = numbers | QInt8 | QInt16},
        {.name = "REDUCE_MAX", .lower = Reduce<Max>, .optionsType = 27, .takes = ordered},
        {.name = "REDUCE_MIN", .lower = Reduce<Min>, .optionsType = 27, .takes = ordered},
        {.name = "REDUCE_ANY", .lower = Reduce<Max>, .optionsType = 27, .takes = Bool},
        {.name = "REDUCE_ALL", .lower = Reduce<Min>, .optionsType = 27, .takes = Bool},
        {.name = "ARG_MAX", .lower = ArgReduce<Max>, .takes = indexed},
        {.name = "ARG_MIN", .lower = ArgReduce<Min>, .takes = indexed},
        {.name = "CUMSUM", .lower = CumSum, .optionsType = 102, .takes = numbers},
        {.name = "LOG_SOFTMAX", .lower = LogSoftmax, .takes = Float32 | QUInt8 | QInt8},
        {.name = "L2_NORMALIZATION", .lower = L2Normalization, .optionsType = 12, .takes = Float32 | QUInt8 | QInt8},
        {.name = "LOCAL_RESPONSE_NORMALIZATION", .lower = LocalResponseNormalization, .optionsType = 13},
    };
    return entries;
}

} // namespace ulna::tflite
