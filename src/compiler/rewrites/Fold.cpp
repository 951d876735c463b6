// Rules that fold constant factors and terms into the product next to them, or into one another.
#include "compiler/rewrites/Dequantize.hpp"
#include "compiler/rewrites/Movable.hpp"
#include "compiler/rewrites/Rewriter.hpp"
#include "graph/Compose.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::rewrites
{
namespace
{

/// The largest factor and the largest term that are folded. Beyond them, the order of the operations decides what
/// overflows and what cancels. The means of pixels are within them.
constexpr float MaxFactor = 1 << 24;
constexpr float MaxTerm = 256;
/// A sum may start from its bias, so a term that would swallow the others, as a mask does, stays after it.
constexpr float MaxBias = 1 << 14;
/// Constants are read anew for each shape of the inputs.
constexpr std::uint64_t MaxChannels = 1 << 20;
/// So few weights take little room as floats, however they are stored, and little time to pack again.
constexpr std::uint64_t FewWeights = std::uint64_t{32} * 1024;
/// Terms go through the weights on CpuRef. With more weights, that delays the first result by more than it saves.
constexpr std::uint64_t MaxWeighed = 1 << 18;

/// x * factors or x + terms in float32, with one constant for each index of some axis, or one for all.
struct Scaling
{
    ValueId input;
    bool multiplies;
    TensorShape shape;
    std::vector<float> numbers;

    bool IsPerChannel() const { return numbers.size() == 1 || numbers.size() == shape[shape.GetNumDimensions() - 1]; }
    bool IsWithin(float bound) const
    {
        return std::ranges::all_of(numbers, [&](float number) { return std::abs(number) <= bound; });
    }
    bool IsModest() const { return IsWithin(multiplies ? MaxFactor : MaxTerm); }
    /// It is identified by its numbers, so equal ones give equal weights, and these recipes stay short.
    ValueId AddTo(GraphBuilder& builder, const TensorShape& as) const
    {
        return builder.AddConstant(TensorInfo(as, DataType::Float32), numbers.data());
    }
    ValueId AddVector(GraphBuilder& builder) const { return AddTo(builder, {static_cast<unsigned>(numbers.size())}); }
};

std::optional<Scaling> AsAffine(const Rewriter& graph, const Node* node)
{
    using enum BinaryFunction;
    const Match<BinaryDescriptor> binary(node);
    if (!binary || binary->function > Div || graph.Type(binary.Output()) != DataType::Float32)
        return std::nullopt;
    const BinaryFunction function = binary->function;
    const std::size_t side = graph.GetConstant(binary.Input(0)) && (function == Add || function == Mul) ? 0 : 1;
    const ConstantPtr constant = graph.GetConstant(binary.Input(side));
    const TensorShape shape = graph.Shape(binary.Input(side));
    const std::uint64_t count = shape.GetNumElements();
    if (!constant || graph.Shape(binary.Input(1 - side)) != graph.Shape(binary.Output()) || count > MaxChannels ||
        (count > 1 && std::ranges::max(shape) != count))
        return std::nullopt;
    const std::shared_ptr<const void> bytes = constant->Read();
    const auto* first = static_cast<const float*>(bytes.get());
    Scaling affine = {binary.Input(1 - side), function == Mul || function == Div, shape, {first, first + count}};
    for (float& number : affine.numbers)
        number = function == Sub ? -number : function == Div ? 1 / number : number;
    return affine;
}

std::optional<Scaling> FindSoleAffine(const Rewriter& graph, ValueId value)
{
    return AsAffine(graph, graph.SoleProducer<BinaryDescriptor>(value).node);
}

/// A product in float32 whose bias, if it has one, is constant.
bool CanTakeBias(const Rewriter& graph, const Node& node)
{
    return IsProduct(&node) && graph.Type(node.outputs[0]) == DataType::Float32 &&
           (node.inputs.size() == 2 || graph.GetConstant(node.inputs[2]));
}

/// One number for all channels may come from an input's shape, as 1 / length does, or count a loop's trips. Each of its
/// values would have the weights packed and kept once more, which among many weights costs more than a layer does.
bool SuitsProduct(const Rewriter& graph, const Scaling& affine, const Node& product)
{
    const ValueId weights = product.inputs[1];
    const bool areMany = graph.GetConstant(weights) && graph.Shape(weights).GetNumElements() > FewWeights;
    return affine.IsPerChannel() && !(areMany && affine.numbers.size() == 1);
}

void AddBias(Rewriter& graph, std::vector<ValueId>& inputs, ValueId terms)
{
    if (inputs.size() == 2)
        inputs.push_back(terms);
    else
        inputs[2] = compose::Binary(graph, BinaryFunction::Add, inputs[2], terms);
}

/// Large weights that are stored as integers are left alone, for a backend to keep them so.
bool CanScale(Rewriter& graph, ValueId weights)
{
    return graph.GetConstant(weights) &&
           (graph.Shape(weights).GetNumElements() <= FewWeights || !FindIntegers(graph, weights));
}

/// Multiplies each index of one axis of the weights by its factor.
ValueId ScaleWeights(Rewriter& graph, ValueId weights, unsigned axis, const Scaling& affine)
{
    TensorShape shape;
    for (unsigned k = 0; k < graph.Rank(weights); ++k)
        shape.Append(k == axis ? static_cast<std::int64_t>(affine.numbers.size()) : 1);
    return compose::Binary(graph, BinaryFunction::Mul, weights, affine.AddTo(graph, shape));
}

Patch FoldIntoProductBefore(Rewriter& graph, const Node& node)
{
    const ValueId result = node.inputs[graph.GetConstant(node.inputs[0]) ? 1 : 0];
    const Node* product = graph.CountReads(result) == 1 ? graph.Producer(result) : nullptr;
    std::optional<Scaling> affine = product && CanTakeBias(graph, *product) ? AsAffine(graph, &node) : std::nullopt;
    if (!affine || !SuitsProduct(graph, *affine, *product))
        return {};
    std::vector<ValueId> inputs = product->inputs;
    if (!affine->multiplies)
    {
        if (!affine->IsWithin(MaxBias))
            return {};
        affine->numbers.resize(graph.Shape(result)[graph.Rank(result) - 1], affine->numbers[0]);
        AddBias(graph, inputs, affine->AddVector(graph));
        return graph.Add(product->operation, inputs);
    }
    if (!affine->IsModest() || !CanScale(graph, inputs[1]))
        return {};
    const auto* matrices = product->operation.As<MatMulDescriptor>();
    inputs[1] =
        ScaleWeights(graph, inputs[1], matrices ? graph.Rank(inputs[1]) - (matrices->transposeB ? 2 : 1) : 0, *affine);
    if (inputs.size() > 2)
        inputs[2] = compose::Binary(graph, BinaryFunction::Mul, inputs[2], affine->AddVector(graph));
    return graph.Add(product->operation, inputs);
}

/// The weights of a convolution, with each input channel multiplied by its factor.
ValueId ScaleFilters(Rewriter& graph, ValueId weights, unsigned groups, const Scaling& affine)
{
    const TensorShape shape = graph.Shape(weights);
    const unsigned last = shape.GetNumDimensions() - 1;
    if (groups == 1 || affine.numbers.size() == 1)
        return ScaleWeights(graph, weights, last, affine);
    const TensorShape grouped = compose::ResolveShape({groups, -1, shape[last]}, shape.GetNumElements());
    const ValueId scaled = compose::Binary(graph, BinaryFunction::Mul, compose::Reshape(graph, weights, grouped),
                                           affine.AddTo(graph, {groups, 1, shape[last]}));
    return compose::Reshape(graph, scaled, shape);
}

/// What the terms add to each output channel, if that is the same everywhere: padding does not get them.
std::optional<ValueId> WeighTerms(Rewriter& graph, const Node& product, const Scaling& affine)
{
    const ValueId weights = product.inputs[1];
    const TensorShape data = graph.Shape(affine.input);
    const unsigned channels = data[data.GetNumDimensions() - 1];
    const auto* convolution = product.operation.As<ConvolutionDescriptor>();
    const bool isPlainMatrix = product.Kind() == LayerKind::MatMul && graph.Rank(weights) == 2;
    const bool isUnpadded = convolution && convolution->window.padBefore == PerSpatialAxis{} &&
                            convolution->window.padAfter == PerSpatialAxis{};
    if ((!isPlainMatrix && !isUnpadded) || graph.Shape(weights).GetNumElements() > MaxWeighed)
        return std::nullopt;
    // One row, or one window, of nothing but the terms.
    SliceDescriptor window = {graph.Shape(weights), {}, {}};
    const unsigned last = graph.Rank(weights) - 1;
    window.shape[0] = 1;
    window.shape[last] = channels;
    window.step[last] = affine.numbers.size() > 1 ? 1 : 0;
    const ValueId terms = graph.Add(window, {compose::RaiseRank(graph, affine.AddVector(graph), last + 1)});
    const Operation once = convolution ? ConvolutionDescriptor{{}, convolution->groups} : product.operation;
    return compose::Flatten(graph, graph.Add(once, {terms, weights}));
}

Patch FoldIntoProductAfter(Rewriter& graph, const Node& node)
{
    if (!CanTakeBias(graph, node) || !graph.GetConstant(node.inputs[1]))
        return {};
    const std::optional<Scaling> affine = FindSoleAffine(graph, node.inputs[0]);
    if (!affine || !SuitsProduct(graph, *affine, node) || !affine->IsModest() ||
        (affine->multiplies && !CanScale(graph, node.inputs[1])))
        return {};
    std::vector<ValueId> inputs = node.inputs;
    inputs[0] = affine->input;
    if (!affine->multiplies)
    {
        const std::optional<ValueId> terms = WeighTerms(graph, node, *affine);
        if (!terms)
            return {};
        AddBias(graph, inputs, *terms);
    }
    else if (const auto* matrices = node.operation.As<MatMulDescriptor>())
        inputs[1] = ScaleWeights(graph, inputs[1], graph.Rank(inputs[1]) - (matrices->transposeB ? 1 : 2), *affine);
    else if (const auto* convolution = node.operation.As<ConvolutionDescriptor>())
        inputs[1] = ScaleFilters(graph, inputs[1], convolution->groups, *affine);
    else
        inputs[1] =
            ScaleFilters(graph, inputs[1], node.operation.As<TransposedConvolutionDescriptor>()->groups, *affine);
    return graph.Add(node.operation, inputs);
}

/// Whether a reader could turn a difference in the last place into a whole step.
bool IsRounded(const Rewriter& graph, ValueId value)
{
    return std::ranges::any_of(graph.Readers(value), [](const Node* reader) {
        using enum UnaryFunction;
        const Match<UnaryDescriptor> unary(reader);
        return reader->Kind() == LayerKind::Convert || reader->Kind() == LayerKind::Compare ||
               (unary && (unary->function == Floor || unary->function == Ceil || unary->function == Round));
    });
}

/// Applies `next` to the numbers of `affine`. False if the two vary along different axes, or grow too large.
bool Absorb(Scaling& affine, const Scaling& next)
{
    if (affine.numbers.size() == 1)
    {
        affine.shape = next.shape;
        affine.numbers.resize(next.numbers.size(), affine.numbers[0]);
    }
    if (next.numbers.size() > 1 && next.shape != affine.shape)
        return false;
    for (std::size_t k = 0; k < affine.numbers.size(); ++k)
    {
        const float number = next.numbers[k % next.numbers.size()];
        const bool wasZero = affine.numbers[k] == 0 || number == 0;
        affine.numbers[k] = next.multiplies ? affine.numbers[k] * number : affine.numbers[k] + number;
        if (next.multiplies && !wasZero && !std::isnormal(affine.numbers[k]))
            return false;
    }
    return affine.IsModest();
}

ValueId Apply(Rewriter& graph, const Scaling& affine, ValueId value)
{
    return compose::Binary(graph, affine.multiplies ? BinaryFunction::Mul : BinaryFunction::Add, value,
                           affine.AddTo(graph, affine.shape));
}

/// Leaves at most a factor and a term of any chain of them.
Patch MergeAffines(Rewriter& graph, const Node& node)
{
    const ValueId input = node.inputs[graph.GetConstant(node.inputs[0]) ? 1 : 0];
    const std::optional<Scaling> last =
        graph.SoleProducer<BinaryDescriptor>(input) ? AsAffine(graph, &node) : std::nullopt;
    std::optional<Scaling> middle = last ? FindSoleAffine(graph, last->input) : std::nullopt;
    if (!middle || !middle->IsModest() || !last->IsModest() || IsRounded(graph, node.outputs[0]))
        return {};
    if (middle->multiplies == last->multiplies)
        return Absorb(*middle, *last) ? Apply(graph, *middle, middle->input) : Patch();
    std::optional<Scaling> first = FindSoleAffine(graph, middle->input);
    if (!first || first->multiplies != last->multiplies || !first->IsModest())
        return {};
    // (x * a + b) * c is x * (a * c) + b * c, and (x + a) * b + c is x * b + (a * b + c).
    if (first->multiplies)
        return Absorb(*first, *last) && Absorb(*middle, *last)
                   ? Apply(graph, *middle, Apply(graph, *first, first->input))
                   : Patch();
    return Absorb(*first, *middle) && Absorb(*first, *last) ? Apply(graph, *first, Apply(graph, *middle, first->input))
                                                            : Patch();
}

Patch SquareByMultiplying(Rewriter& graph, const Node& node)
{
    const bool squares =
        node.operation.As<BinaryDescriptor>()->function == BinaryFunction::Pow && graph.ScalarOf(node.inputs[1]) == 2.0;
    return squares ? compose::Binary(graph, BinaryFunction::Mul, node.inputs[0], node.inputs[0]) : Patch();
}

} // namespace

Span<Rule> FoldingRules()
{
    using enum LayerKind;
    static const std::vector<Rule> rules = {
        {Binary, FoldIntoProductBefore},
        {Binary, MergeAffines},
        {Binary, SquareByMultiplying},
        {Convolution, FoldIntoProductAfter},
        {TransposedConvolution, FoldIntoProductAfter},
        {MatMul, FoldIntoProductAfter},
    };
    return rules;
}

} // namespace ulna::rewrites
