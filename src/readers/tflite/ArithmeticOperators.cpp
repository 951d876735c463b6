#include "graph/layers/Rules.hpp"
#include "readers/tflite/Operators.hpp"

#include <limits>

namespace ulna::tflite
{
namespace
{

/// Those that have options have a fused activation in them.
template <BinaryFunction Function>
Results Binary(const Call& call)
{
    return {call.Activate(compose::Binary(call.builder, Function, call.Input(0), call.Input(1), call.declared), 0)};
}

Results Square(const Call& call)
{
    return {call.Add(BinaryDescriptor{BinaryFunction::Mul}, {call.Input(0), call.Input(0)})};
}

template <UnaryFunction Function>
Results Unary(const Call& call)
{
    return {call.Add(UnaryDescriptor{Function, call.options.Scalar<float>(0)}, {call.Input(0)})};
}

constexpr int Unbounded = std::numeric_limits<int>::max();

template <int Low, int High>
Results Clamp(const Call& call)
{
    const float high = High == Unbounded ? std::numeric_limits<float>::infinity() : static_cast<float>(High);
    return {call.Add(UnaryDescriptor{UnaryFunction::Clamp, Low, high}, {call.Input(0)})};
}

template <ReduceFunction Function>
Results Reduce(const Call& call)
{
    ReduceDescriptor reduce = {Function};
    const unsigned rank = call.builder.Rank(call.Input(0));
    for (const std::int64_t axis : call.Integers(1))
    {
        if (rank > 0)
            reduce.axes[compose::NormalizeAxis(axis, rank)] = true;
    }
    const ValueId result = call.Add(reduce, {call.Input(0)});
    return {call.options.Flag(0) ? result : compose::RemoveAxes(call.builder, result, reduce.axes)};
}

} // namespace

Span<OperatorEntry> ArithmeticOperators()
{
    static const std::vector<OperatorEntry> entries = {
        {"ADD", Binary<BinaryFunction::Add>, 11},
        {"SUB", Binary<BinaryFunction::Sub>, 28},
        {"MUL", Binary<BinaryFunction::Mul>, 21},
        {"DIV", Binary<BinaryFunction::Div>, 29},
        {"MAXIMUM", Binary<BinaryFunction::Max>},
        {"MINIMUM", Binary<BinaryFunction::Min>},
        {"SQUARED_DIFFERENCE", Binary<BinaryFunction::SquaredDifference>},
        {"PRELU", Binary<BinaryFunction::Prelu>},
        {"POW", Binary<BinaryFunction::Pow>},
        {"SQUARE", Square},
        {"RELU", Clamp<0, Unbounded>},
        {"RELU6", Clamp<0, 6>},
        {"RELU_N1_TO_1", Clamp<-1, 1>},
        {"RELU_0_TO_1", Clamp<0, 1>},
        {"LEAKY_RELU", Unary<UnaryFunction::LeakyRelu>, 75},
        {"HARD_SWISH", Unary<UnaryFunction::HardSwish>},
        {"LOGISTIC", Unary<UnaryFunction::Sigmoid>},
        {"TANH", Unary<UnaryFunction::Tanh>},
        {"ABS", Unary<UnaryFunction::Abs>},
        {"NEG", Unary<UnaryFunction::Neg>},
        {"EXP", Unary<UnaryFunction::Exp>},
        {"LOG", Unary<UnaryFunction::Log>},
        {"SQRT", Unary<UnaryFunction::Sqrt>},
        {"RSQRT", Unary<UnaryFunction::Rsqrt>},
        {"MEAN", Reduce<ReduceFunction::Mean>, 27},
        {"SUM", Reduce<ReduceFunction::Sum>, 27},
        {"REDUCE_MAX", Reduce<ReduceFunction::Max>, 27},
        {"REDUCE_MIN", Reduce<ReduceFunction::Min>, 27},
    };
    return entries;
}

} // namespace ulna::tflite
