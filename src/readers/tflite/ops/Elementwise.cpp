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
    SymShape shape = call.builder.Shape(call.Input(0));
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
        {.name = "ADD", .lower = Binary<B::Add>, .optionsType = 11, .takes = floats | Int16 | wide | Quantized},
        {.name = "SUB", .lower = Binary<B::Sub>, .optionsType = 28, .takes = Float32 | wide | Quantized},
        {.name = "MUL",
         .lower = Binary<B::Mul>,
         .optionsType = 21,
         .takes = floats | Complex64 | Int16 | wide | UInt32 | Quantized},
        {.name = "DIV", .lower = Binary<B::Div>, .optionsType = 29, .takes = Float32 | Int32 | Quantized},
        {.name = "MAXIMUM", .lower = Binary<B::Max>, .takes = ordered | Int8 | UInt8},
        {.name = "MINIMUM", .lower = Binary<B::Min>, .takes = ordered | Int8 | UInt8},
        {.name = "SQUARED_DIFFERENCE", .lower = Binary<B::SquaredDifference>, .takes = Float32 | Int32 | QInt8},
        {.name = "PRELU", .lower = Binary<B::Prelu>, .takes = Float32 | Quantized},
        {.name = "POW", .lower = Binary<B::Pow>, .takes = Float32 | Int32},
        {.name = "ATAN2", .lower = Binary<B::Atan2>, .takes = floats | Float64},
        {.name = "FLOOR_DIV", .lower = Binary<B::FloorDiv>, .takes = Float32 | narrow | Int32},
        {.name = "FLOOR_MOD", .lower = Binary<B::FloorMod>, .takes = Float32 | narrow | wide},
        {.name = "ADD_N", .lower = AddN, .takes = Float32 | Int32},
        {.name = "BITWISE_XOR", .lower = Binary<B::Xor>, .takes = bits},
        {.name = "RIGHT_SHIFT", .lower = RightShift, .takes = bits},
        {.name = "LOGICAL_AND", .lower = Binary<B::And>, .takes = Bool},
        {.name = "LOGICAL_OR", .lower = Binary<B::Or>, .takes = Bool},
        {.name = "LOGICAL_NOT", .lower = Unary<U::Not>, .takes = Bool},
        {.name = "EQUAL", .lower = Compare<C::Equal>, .takes = ordered | Bool},
        {.name = "NOT_EQUAL", .lower = Compare<C::NotEqual>, .takes = ordered | Bool},
        {.name = "LESS", .lower = Compare<C::Less>, .takes = ordered},
        {.name = "LESS_EQUAL", .lower = Compare<C::LessEqual>, .takes = ordered},
        {.name = "GREATER", .lower = Compare<C::Greater>, .takes = ordered},
        {.name = "GREATER_EQUAL", .lower = Compare<C::GreaterEqual>, .takes = ordered},
        {.name = "SELECT", .lower = Select, .takes = selectable, .main = MainInput{1}},
        {.name = "SELECT_V2", .lower = SelectV2, .takes = selectable, .main = MainInput{1}},
        {.name = "RELU", .lower = Clamp<0, Unbounded>, .takes = Float32 | Quantized},
        {.name = "RELU6", .lower = Clamp<0, 6>, .takes = Float32 | Quantized},
        {.name = "RELU_N1_TO_1", .lower = Clamp<-1, 1>, .takes = Float32 | QUInt8 | QInt8},
        {.name = "RELU_0_TO_1", .lower = Clamp<0, 1>, .takes = Float32 | QUInt8 | QInt8},
        {.name = "LEAKY_RELU", .lower = LeakyRelu, .optionsType = 75, .takes = Float32 | Quantized},
        {.name = "HARD_SWISH", .lower = Unary<U::HardSwish>, .takes = Float32 | QUInt8 | QInt8},
        {.name = "LOGISTIC", .lower = Unary<U::Sigmoid>, .takes = floats | Quantized},
        {.name = "TANH", .lower = Unary<U::Tanh>, .takes = floats | Quantized},
        {.name = "GELU", .lower = Gelu, .optionsType = 116, .takes = floats | Quantized},
        {.name = "ELU", .lower = Elu, .takes = Float32 | QInt8},
        {.name = "ABS", .lower = Unary<U::Abs>, .takes = Float32 | Int16 | Int32 | QInt8 | QInt16},
        {.name = "NEG", .lower = Unary<U::Neg>, .takes = floats | narrow | wide | QInt8 | QInt16},
        {.name = "SIGN", .lower = Unary<U::Sign>, .takes = Float32 | Float64 | Int32},
        {.name = "SQUARE", .lower = Square},
        {.name = "EXP", .lower = Unary<U::Exp>, .takes = Float32 | QInt8 | QInt16},
        {.name = "LOG", .lower = Unary<U::Log>, .takes = Float32 | QInt8 | QInt16},
        {.name = "SQRT", .lower = Unary<U::Sqrt>, .takes = Float32 | QInt8 | QInt16},
        {.name = "RSQRT", .lower = Unary<U::Rsqrt>, .takes = Float32 | QInt8 | QInt16},
        {.name = "SIN", .lower = Unary<U::Sin>, .takes = floats},
        {.name = "COS", .lower = Unary<U::Cos>, .takes = floats},
        {.name = "FLOOR", .lower = Unary<U::Floor>, .takes = floats},
        {.name = "CEIL", .lower = Unary<U::Ceil>},
        {.name = "ROUND", .lower = Unary<U::Round>, .takes = floats},
    };
    return entries;
}

} // namespace ulna::tflite
