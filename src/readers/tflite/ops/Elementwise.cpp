// Arithmetic, logic, comparisons and activations.
#include "graph/compose/Arithmetic.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/tflite/ops/Operators.hpp"

#include <limits>

namespace ulna::tflite
{
namespace
{

/// A binary operator. If it has options, their first field is a fused activation.
template <BinaryFunction Function>
Results Binary(const Call& call)
{
    return {call.Activate(compose::Binary(call.builder, Function, call.Input(0), call.Input(1), call.declared), 0)};
}

Results Square(const Call& call)
{
    return {call.Add(BinaryDescriptor{BinaryFunction::Mul}, {call.Input(0), call.Input(0)})};
}

Results AddN(const Call& call)
{
    ValueId sum = call.Input(0);
    for (std::size_t k = 1; k < call.inputs.size(); ++k)
        sum = compose::Binary(call.builder, BinaryFunction::Add, sum, call.Input(k));
    return {sum};
}

/// TFLite clamps the count, so that even an unsigned number keeps its top bit.
Results RightShift(const Call& call)
{
    const auto most = static_cast<float>(8 * GetDataTypeSize(call.builder.Type(call.Input(0))) - 1);
    const ValueId count = call.Add(UnaryDescriptor{UnaryFunction::Clamp, 0, most}, {call.Input(1)});
    return {compose::Binary(call.builder, BinaryFunction::ShiftRight, call.Input(0), count)};
}

template <UnaryFunction Function>
Results Unary(const Call& call)
{
    return {compose::Unary(call.builder, Function, call.Input(0), call.declared)};
}

Results LeakyRelu(const Call& call)
{
    return {call.Add(UnaryDescriptor{UnaryFunction::LeakyRelu, call.options.Scalar<float>(0)}, {call.Input(0)})};
}

Results Elu(const Call& call) { return {call.Add(UnaryDescriptor{UnaryFunction::Elu, 1}, {call.Input(0)})}; }

Results Gelu(const Call& call)
{
    return call.options.Flag(0) ? Unary<UnaryFunction::GeluTanh>(call) : Unary<UnaryFunction::Gelu>(call);
}

constexpr int Unbounded = std::numeric_limits<int>::max();

template <int Low, int High>
Results Clamp(const Call& call)
{
    const float high = High == Unbounded ? std::numeric_limits<float>::infinity() : static_cast<float>(High);
    return {call.Add(UnaryDescriptor{UnaryFunction::Clamp, Low, high}, {call.Input(0)})};
}

template <CompareFunction Function>
Results Compare(const Call& call)
{
    return {compose::Compare(call.builder, Function, call.Input(0), call.Input(1))};
}

Results SelectBy(const Call& call, ValueId condition)
{
    const auto choice = [&](std::size_t index) {
        const ValueId value = call.Input(index);
        return call.declared[0].IsQuantized() ? compose::Convert(call.builder, value, call.declared[0]) : value;
    };
    const ValueId ifTrue = choice(1);
    return {compose::Select(call.builder, condition, ifTrue, choice(2))};
}

/// In the first version, a vector of conditions chooses along the outermost axis.
Results Select(const Call& call)
{
    TensorShape shape = call.builder.Shape(call.Input(0));
    while (shape.GetNumDimensions() < call.builder.Rank(call.Input(1)))
        shape.Append(1);
    return SelectBy(call, compose::Reshape(call.builder, call.Input(0), shape));
}

Results SelectV2(const Call& call) { return SelectBy(call, call.Input(0)); }

} // namespace

Span<OperatorEntry> ElementwiseOperators()
{
    using enum Takes;
    using B = BinaryFunction;
    using C = CompareFunction;
    using U = UnaryFunction;
    constexpr Takes floats = Float32 | Float16;
    constexpr Takes wide = Int32 | Int64;
    constexpr Takes narrow = Int8 | Int16;
    constexpr Takes bits = narrow | Int32 | UInt8 | UInt16 | UInt32;
    constexpr Takes ordered = floats | Int16 | wide | Quantized;
    constexpr Takes selectable = floats | Float64 | Complex64 | Bool | bits | Int64 | Quantized;
    static const std::vector<OperatorEntry> entries = {
        {"ADD", Binary<B::Add>, 11, floats | Int16 | wide | Quantized},
        {"SUB", Binary<B::Sub>, 28, Float32 | wide | Quantized},
        {"MUL", Binary<B::Mul>, 21, floats | Complex64 | Int16 | wide | UInt32 | Quantized},
        {"DIV", Binary<B::Div>, 29, Float32 | Int32 | Quantized},
        {"MAXIMUM", Binary<B::Max>, 0, ordered | Int8 | UInt8},
        {"MINIMUM", Binary<B::Min>, 0, ordered | Int8 | UInt8},
        {"SQUARED_DIFFERENCE", Binary<B::SquaredDifference>, 0, Float32 | Int32 | QInt8},
        {"PRELU", Binary<B::Prelu>, 0, Float32 | Quantized},
        {"POW", Binary<B::Pow>, 0, Float32 | Int32},
        {"ATAN2", Binary<B::Atan2>, 0, floats | Float64},
        {"FLOOR_DIV", Binary<B::FloorDiv>, 0, Float32 | narrow | Int32},
        {"FLOOR_MOD", Binary<B::FloorMod>, 0, Float32 | narrow | wide},
        {"ADD_N", AddN, 0, Float32 | Int32},
        {"BITWISE_XOR", Binary<B::Xor>, 0, bits},
        {"RIGHT_SHIFT", RightShift, 0, bits},
        {"LOGICAL_AND", Binary<B::And>, 0, Bool},
        {"LOGICAL_OR", Binary<B::Or>, 0, Bool},
        {"LOGICAL_NOT", Unary<U::Not>, 0, Bool},
        {"EQUAL", Compare<C::Equal>, 0, ordered | Bool},
        {"NOT_EQUAL", Compare<C::NotEqual>, 0, ordered | Bool},
        {"LESS", Compare<C::Less>, 0, ordered},
        {"LESS_EQUAL", Compare<C::LessEqual>, 0, ordered},
        {"GREATER", Compare<C::Greater>, 0, ordered},
        {"GREATER_EQUAL", Compare<C::GreaterEqual>, 0, ordered},
        {"SELECT", Select, 0, selectable, MainInput{1}},
        {"SELECT_V2", SelectV2, 0, selectable, MainInput{1}},
        {"RELU", Clamp<0, Unbounded>, 0, Float32 | Quantized},
        {"RELU6", Clamp<0, 6>, 0, Float32 | Quantized},
        {"RELU_N1_TO_1", Clamp<-1, 1>, 0, Float32 | QUInt8 | QInt8},
        {"RELU_0_TO_1", Clamp<0, 1>, 0, Float32 | QUInt8 | QInt8},
        {"LEAKY_RELU", LeakyRelu, 75, Float32 | Quantized},
        {"HARD_SWISH", Unary<U::HardSwish>, 0, Float32 | QUInt8 | QInt8},
        {"LOGISTIC", Unary<U::Sigmoid>, 0, floats | Quantized},
        {"TANH", Unary<U::Tanh>, 0, floats | Quantized},
        {"GELU", Gelu, 116, floats | Quantized},
        {"ELU", Elu, 0, Float32 | QInt8},
        {"ABS", Unary<U::Abs>, 0, Float32 | Int16 | Int32 | QInt8 | QInt16},
        {"NEG", Unary<U::Neg>, 0, floats | narrow | wide | QInt8 | QInt16},
        {"SIGN", Unary<U::Sign>, 0, Float32 | Float64 | Int32},
        {"SQUARE", Square},
        {"EXP", Unary<U::Exp>, 0, Float32 | QInt8 | QInt16},
        {"LOG", Unary<U::Log>, 0, Float32 | QInt8 | QInt16},
        {"SQRT", Unary<U::Sqrt>, 0, Float32 | QInt8 | QInt16},
        {"RSQRT", Unary<U::Rsqrt>, 0, Float32 | QInt8 | QInt16},
        {"SIN", Unary<U::Sin>, 0, floats},
        {"COS", Unary<U::Cos>, 0, floats},
        {"FLOOR", Unary<U::Floor>, 0, floats},
        {"CEIL", Unary<U::Ceil>},
        {"ROUND", Unary<U::Round>, 0, floats},
    };
    return entries;
}

} // namespace ulna::tflite
