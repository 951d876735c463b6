#include "graph/layers/Rules.hpp"
#include "readers/tflite/Operators.hpp"

#include <limits>
#include <numeric>

namespace ulna::tflite
{
namespace
{

using rules::Require;

Results FullyConnected(const Call& call)
{
    if (call.options.Enum(1) != 0)
        throw UnimplementedException("its weights are in the shuffled format");
    GraphBuilder& builder = call.builder;
    const TensorShape weights = builder.Shape(call.Input(1));
    Require(weights.GetNumDimensions() == 2, "its weights must have two dimensions, but are {}", weights);
    TensorShape shape = builder.Shape(call.Input(0));
    const std::uint64_t elements = shape.GetNumElements();
    Require(weights[1] > 0 && elements % weights[1] == 0, "expects rows of {} elements, but got {}", weights[1], shape);

    const bool keepDimensions = call.options.Flag(2);
    const TensorShape rows = compose::ResolveShape({-1, weights[1]}, elements);
    std::vector<ValueId> inputs = {keepDimensions ? compose::RaiseRank(builder, call.Input(0), 2)
                                                  : compose::Reshape(builder, call.Input(0), rows),
                                   call.Input(1)};
    if (call.Has(2))
        inputs.push_back(compose::Flatten(builder, call.Input(2)));
    const ValueId result = call.Activate(call.Add(MatMulDescriptor{.transposeB = true}, inputs), 0);
    return {keepDimensions && shape.GetNumDimensions() < 2 ? compose::Flatten(builder, result) : result};
}

Results BatchMatMul(const Call& call)
{
    GraphBuilder& builder = call.builder;
    ValueId a = call.Input(0);
    ValueId b = call.Input(1);
    Require(builder.Rank(a) >= 2 && builder.Rank(b) >= 2, "cannot multiply {} by {}", builder.Shape(a),
            builder.Shape(b));
    const unsigned rank = std::max(builder.Rank(a), builder.Rank(b));
    a = compose::RaiseRank(builder, a, rank);
    if (builder.Rank(b) > 2)
        b = compose::RaiseRank(builder, b, rank);
    if (call.options.Flag(0))
    {
        std::vector<unsigned> from(rank);
        std::iota(from.begin(), from.end(), 0);
        std::swap(from[rank - 2], from[rank - 1]);
        a = compose::Transpose(builder, a, from);
    }
    return {call.Add(MatMulDescriptor{.transposeB = call.options.Flag(1)}, {a, b})};
}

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

Results Softmax(const Call& call)
{
    return {call.Add(SoftmaxDescriptor{call.options.Scalar<float>(0)}, {call.Input(0)})};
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

Results Dequantize(const Call& call) { return {call.Add(ConvertDescriptor{DataType::Float32}, {call.Input(0)})}; }

} // namespace

Span<OperatorEntry> ArithmeticOperators()
{
    static const std::vector<OperatorEntry> entries = {
        {"FULLY_CONNECTED", FullyConnected, 8},
        {"BATCH_MATMUL", BatchMatMul, 101},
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
        {"SOFTMAX", Softmax, 9},
        {"MEAN", Reduce<ReduceFunction::Mean>, 27, Takes::Float32, 1},
        {"SUM", Reduce<ReduceFunction::Sum>, 27, Takes::Float32, 1},
        {"REDUCE_MAX", Reduce<ReduceFunction::Max>, 27, Takes::Float32, 1},
        {"REDUCE_MIN", Reduce<ReduceFunction::Min>, 27, Takes::Float32, 1},
        {"DEQUANTIZE", Dequantize, 0, Takes::Float16ToFloat32},
    };
    return entries;
}

} // namespace ulna::tflite
