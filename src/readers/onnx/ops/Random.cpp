// Random numbers, which speech synthesizers draw during inference.
//
// The generator is counter-based: each number is a hash of its position in its node's stream, and a variable of the
// program counts the positions used. So lowering has no side effects, and ResetState() replays the stream.
#include "base/Format.hpp"
#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Term.hpp"
#include "readers/onnx/Translator.hpp"

#include <bit>
#include <numbers>

namespace ulna::onnx
{
namespace
{

using BinaryFunction::Add, BinaryFunction::And, BinaryFunction::Mul, BinaryFunction::ShiftRight, BinaryFunction::Xor;

TensorInfo Word() { return {TensorShape(), DataType::Unsigned64}; }
TensorInfo Real() { return {TensorShape(), DataType::Float32}; }

ValueId WithWord(GraphBuilder& builder, BinaryFunction function, ValueId value, std::uint64_t word)
{
    return compose::Binary(builder, function, value, builder.AddConstant(Word(), &word));
}

/// The output function of SplitMix64.
ValueId Hash(GraphBuilder& builder, ValueId places)
{
    const auto fold = [&](ValueId words, std::uint64_t shift) {
        return compose::Binary(builder, Xor, words, WithWord(builder, ShiftRight, words, shift));
    };
    ValueId words = WithWord(builder, Mul, places, 0x9E3779B97F4A7C15);
    words = WithWord(builder, Mul, fold(words, 30), 0xBF58476D1CE4E5B9);
    words = WithWord(builder, Mul, fold(words, 27), 0x94D049BB133111EB);
    return fold(words, 31);
}

/// From the words' bits that start at `first`, a float32 strictly between 0 and 1.
ValueId ToFraction(GraphBuilder& builder, ValueId words, std::uint64_t first)
{
    constexpr std::uint64_t steps = 1 << 23;
    const ValueId step = WithWord(builder, And, WithWord(builder, ShiftRight, words, first), steps - 1);
    // Backends have quicker conversions from a signed type.
    const ValueId asSigned = compose::Bitcast(builder, step, TensorInfo({}, DataType::Signed64));
    return compose::Linear(builder, compose::Convert(builder, asSigned, Real()), 1.0F / steps, 0.5F / steps, Real());
}

ValueId DrawUniform(GraphBuilder& builder, const NodeAttributes& attrs, ValueId words)
{
    const float low = attrs.Float("low", 0);
    return compose::Linear(builder, ToFraction(builder, words, 0), attrs.Float("high", 1) - low, low, Real());
}

/// By the Box-Muller transform.
ValueId DrawNormal(GraphBuilder& builder, const NodeAttributes& attrs, ValueId words)
{
    const ValueId log = compose::Unary(builder, UnaryFunction::Log, ToFraction(builder, words, 0));
    const ValueId radius = compose::Unary(builder, UnaryFunction::Sqrt, compose::Linear(builder, log, -2, 0, Real()));
    const ValueId angle =
        compose::Linear(builder, ToFraction(builder, words, 32), 2 * std::numbers::pi_v<float>, 0, Real());
    const ValueId normal = compose::Binary(builder, Mul, radius, compose::Unary(builder, UnaryFunction::Cos, angle));
    return compose::Linear(builder, normal, attrs.Float("scale", 1), attrs.Float("mean", 0), Real());
}

/// From random words in the result's shape, and the node's input if it has one.
using Draw = ValueId (*)(GraphBuilder& builder, const NodeAttributes& attrs, ValueId words,
                         std::optional<ValueId> input);

template <auto Distribution>
ValueId DrawFloats(GraphBuilder& builder, const NodeAttributes& attrs, ValueId words, std::optional<ValueId> like)
{
    const DataType type = attrs.Type("dtype", like ? builder.Type(*like) : DataType::Float32);
    if (!IsFloatType(type))
        Throw<LayerValidationException>("it gives floats, not {}", type);
    return compose::Convert(builder, Distribution(builder, attrs, words), type);
}

ValueId DrawBernoulli(GraphBuilder& builder, const NodeAttributes& attrs, ValueId words, std::optional<ValueId> input)
{
    const ValueId chances = compose::Convert(builder, input.value(), Real());
    const ValueId hits = compose::Compare(builder, CompareFunction::Less, ToFraction(builder, words, 0), chances);
    return compose::Convert(builder, hits, attrs.Type("dtype", builder.Type(*input)));
}

enum class ShapeFrom
{
    Attribute,
    Input,
};

Symbols AddRandom(const Site& site, Draw draw, ShapeFrom source)
{
    std::vector<Variable>& variables = site.routine.GetTranslation().program.variables;
    // Each node has its own stream, and streams start far apart. A node without a seed uses its own number instead,
    // which never equals the bits of a normal float.
    const std::uint64_t stream =
        site.HasAttribute("seed") ? std::bit_cast<std::uint32_t>(site.Float("seed")) : variables.size() + 1;
    const std::string name = site.origin->name + ":drawn";
    const LocalId drawn = site.routine.AddLocal({.name = name, .info = Word(), .variable = variables.size()});
    variables.push_back({name, Word()});

    auto lower = [attrs = static_cast<const NodeAttributes&>(site), draw,
                  start = stream * 0xD1342543DE82EF95](GraphBuilder& builder, const OptionalValues& inputs) {
        const std::optional<ValueId> like = inputs[1];
        const SymShape shape = like ? builder.Shape(*like) : compose::MakeShape(attrs.Ints("shape"));
        const ValueId count = inputs[0].value();
        const ValueId places = compose::Binary(builder, Add, compose::Iota(builder, shape, DataType::Unsigned64),
                                               WithWord(builder, Add, count, start));
        const ValueId result = draw(builder, attrs, Hash(builder, places), like);
        const compose::Term before(builder, count);
        return action::Compute::Results{{result}, {{0, (before + before.FromSize(shape.GetNumElements())).Id()}}};
    };
    const LocalId like = source == ShapeFrom::Input ? site.Input(0).Tensor() : NoLocal;
    const Symbol result = site.routine.AddTensor(site.OutputName(0));
    site.routine.Add({action::Compute{std::move(lower)}, {drawn, like}, result.locals, site.origin});
    return {result};
}

template <Draw Function, ShapeFrom Source>
Symbols TranslateDraw(const Site& site)
{
    return AddRandom(site, Function, Source);
}

} // namespace

Span<StructureEntry> RandomOperators()
{
    static const std::vector<StructureEntry> entries = {
        {"Bernoulli", TranslateDraw<DrawBernoulli, ShapeFrom::Input>},
        {"RandomNormal", TranslateDraw<DrawFloats<DrawNormal>, ShapeFrom::Attribute>},
        {"RandomNormalLike", TranslateDraw<DrawFloats<DrawNormal>, ShapeFrom::Input>},
        {"RandomUniform", TranslateDraw<DrawFloats<DrawUniform>, ShapeFrom::Attribute>},
        {"RandomUniformLike", TranslateDraw<DrawFloats<DrawUniform>, ShapeFrom::Input>},
    };
    return entries;
}

} // namespace ulna::onnx
