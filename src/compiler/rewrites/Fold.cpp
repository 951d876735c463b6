// Rules that fold constant factors and terms into the adjacent convolution or matrix product, or into one another.
//
// A term is never folded into the layer after it. (x - mean) * W is exactly 0 where x equals the mean, and x * W - mean
// * W is not. The constants cannot tell us how much that matters, because any later layer may scale the error up.
#include "compiler/rewrites/Numerics.hpp"
#include "compiler/rewrites/Rewriter.hpp"
#include "compiler/rewrites/WeightOnly.hpp"
#include "compiler/rewrites/layout/Movable.hpp"
#include "graph/compose/Compose.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::rewrites
{
namespace
{

/// Constants are read again for each variant, so larger ones are not folded.
constexpr std::uint64_t MaxChannels = 1 << 20;
/// Up to this many weights take little memory as floats, however they were stored, and are quick to pack again.
constexpr std::uint64_t FewWeights = std::uint64_t{32} * 1024;

/// x * factors or x + terms in float32, with one constant for each index of some axis, or one for all.
struct Scaling
{
    ValueId input;
    bool multiplies;
    TensorShape shape;
    std::vector<double> numbers; ///< In double, so that a chain of them is rounded once.

    bool IsPerChannel() const { return numbers.size() == 1 || numbers.size() == shape[shape.GetNumDimensions() - 1]; }
    bool IsModest() const
    {
        return std::ranges::all_of(numbers, [&](double number) {
            return multiplies ? number == 0 || IsModestFactor(number) : IsModestTerm(number);
        });
    }
    double Largest() const { return LargestMagnitude(numbers); }
    double At(std::size_t index) const { return numbers[index % numbers.size()]; }
    std::vector<float> Rounded() const { return {numbers.begin(), numbers.end()}; }
    /// Adds the numbers as a plain constant. Its identity comes from its contents, so equal factors give weights with
    /// equal identities, and the lazy constants built on it stay shallow.
    ValueId AddTo(GraphBuilder& builder, const TensorShape& as) const
    {
        return builder.AddConstant(TensorInfo(as, DataType::Float32), Rounded().data());
    }
    ValueId AddVector(GraphBuilder& builder) const { return AddTo(builder, {static_cast<unsigned>(numbers.size())}); }
};

std::optional<Scaling> AsAffine(const Rewriter& graph, const SymNode* node)
{
    using enum BinaryFunction;
    const Match<BinaryDescriptor> binary(node);
    if (!binary || binary->function > Div || graph.Type(binary.Output()) != DataType::Float32)
        return std::nullopt;
    const BinaryFunction function = binary->function;
    const std::size_t side = graph.GetConstant(binary.Input(0)) && (function == Add || function == Mul) ? 0 : 1;
    const ConstantPtr constant = graph.GetConstant(binary.Input(side));
    if (!constant)
        return std::nullopt;
    const TensorShape shape = graph.Shape(binary.Input(side));
    const std::uint64_t count = shape.GetNumElements();
    if (!Same(graph.Shape(binary.Input(1 - side)), graph.Shape(binary.Output())) || count > MaxChannels ||
        (count > 1 && std::ranges::max(shape) != count))
        return std::nullopt;
    const std::shared_ptr<const void> bytes = constant->Read();
    const auto* first = static_cast<const float*>(bytes.get());
    Scaling affine = {binary.Input(1 - side), function == Mul || function == Div, shape, {first, first + count}};
    if (function == Sub || function == Div)
    {
        for (double& number : affine.numbers)
            number = function == Sub ? -number : 1 / number;
    }
    const auto isFinite = [](double number) { return std::abs(number) <= std::numeric_limits<float>::max(); };
    return std::ranges::all_of(affine.numbers, isFinite) ? std::optional(std::move(affine)) : std::nullopt;
}

std::optional<Scaling> FindSoleAffine(const Rewriter& graph, ValueId value)
{
    return AsAffine(graph, graph.SoleProducer<BinaryDescriptor>(value).node);
}

/// Whether the node is a float32 convolution or matrix product whose bias, if it has one, is constant.
bool CanTakeBias(const Rewriter& graph, const SymNode& node)
{
    return IsMatMulOrConvolution(&node) && graph.Type(node.outputs[0]) == DataType::Float32 &&
           (node.inputs.size() == 2 || graph.GetConstant(node.inputs[2]));
}

/// Whether the scaling is per output channel and worth folding. A single scalar is not folded into large weights: it
/// may come from an input's shape, as 1 / length does, or from a loop counter, and each of its values would need
/// another packed copy of the weights. That costs more than the layer that it saves.
bool SuitsGemm(const Rewriter& graph, const Scaling& affine, const SymNode& gemm)
{
    const ValueId weights = gemm.inputs[1];
    const bool areMany = graph.GetConstant(weights) && graph.Shape(weights).GetNumElements() > FewWeights;
    return affine.IsPerChannel() && !(areMany && affine.numbers.size() == 1);
}

/// Whether the weights may be multiplied by a factor. Large weights that are stored as integers may not, so that a
/// backend can keep them quantized.
bool CanScale(const Rewriter& graph, ValueId weights)
{
    const ConstantPtr constant = graph.GetConstant(weights);
    return constant &&
           (constant->GetInfo().GetNumElements() <= FewWeights || !FindDequantization(*SkipRoundingOfBlocks(constant)));
}

/// Multiplies each index of one axis of the weights by its factor.
ValueId ScaleWeights(Rewriter& graph, ValueId weights, unsigned axis, const Scaling& affine)
{
    TensorShape shape;
    for (unsigned k = 0; k < graph.Rank(weights); ++k)
        shape.Append(k == axis ? static_cast<std::int64_t>(affine.numbers.size()) : 1);
    return compose::Binary(graph, BinaryFunction::Mul, weights, affine.AddTo(graph, shape));
}

/// Whether a factor after the layer makes its bias far larger than a normalised result. The accumulated sums must then
/// cancel the bias, as they do before a feature scaler, so it is worth reading even large weights to see whether those
/// sums are exact.
bool AmplifiesBias(const Rewriter& graph, const SymNode& gemm, const Scaling& affine)
{
    if (!affine.multiplies || gemm.inputs.size() < 3)
        return false;
    const std::shared_ptr<const void> bias = graph.GetConstant(gemm.inputs[2])->Read();
    for (std::size_t k = 0; k < graph.Shape(gemm.inputs[2]).GetNumElements(); ++k)
    {
        if (!IsModestTerm(static_cast<const float*>(bias.get())[k] * affine.At(k)))
            return true;
    }
    return false;
}

bool MayFoldBackward(const Rewriter& graph, const SymNode& gemm, const Scaling& affine)
{
    // Weights that arrive at run time cannot be inspected, so we must assume that they are fixed-point.
    const ConstantPtr weights = graph.GetConstant(gemm.inputs[1]);
    if (!weights)
        return false;
    const WeightSurvey survey = SurveyWeights(*weights, AmplifiesBias(graph, gemm, affine));
    return affine.multiplies ? MayScaleWeights(survey, affine.numbers) : MayAddToBias(survey, affine.numbers);
}

/// Adds the product again, with the terms added to its bias. That is input `slot`, which may be missing.
ValueId AddToBias(Rewriter& graph, const SymNode& gemm, std::size_t slot, Scaling affine)
{
    const SymShape result = graph.Shape(gemm.outputs[0]);
    affine.numbers.resize(static_cast<std::size_t>(result[result.GetNumDimensions() - 1].Pin()), affine.At(0));
    const ValueId terms = affine.AddVector(graph);
    std::vector<ValueId> inputs = gemm.inputs;
    if (inputs.size() == slot)
        inputs.push_back(terms);
    else
        inputs[slot] = compose::Binary(graph, BinaryFunction::Add, inputs[slot], terms);
    return graph.Add(gemm.operation, inputs);
}

/// The layer that makes the operand of a Binary that is not constant, if nothing else reads it.
const SymNode* FindSoleSource(const Rewriter& graph, const SymNode& binary)
{
    const ValueId result = binary.inputs[graph.GetConstant(binary.inputs[0]) ? 1 : 0];
    return graph.CountReads(result) == 1 ? graph.Producer(result) : nullptr;
}

/// A front end may add a product whose weights are packed. It takes terms, but no factors. Its weights are assumed to
/// be trained, and its bias is constant.
Patch FoldIntoPackedGemm(Rewriter& graph, const SymNode& node)
{
    const SymNode* gemm = FindSoleSource(graph, node);
    const bool isPacked =
        gemm && (gemm->Kind() == LayerKind::WeightOnlyMatMul || gemm->Kind() == LayerKind::DynamicBlockMatMul);
    std::optional<Scaling> affine = isPacked ? AsAffine(graph, &node) : std::nullopt;
    if (!affine || affine->multiplies || !affine->IsPerChannel() || affine->numbers.size() == 1 ||
        !MayAddToBias({}, affine->numbers))
        return {};
    return AddToBias(graph, *gemm, WeightOnlyInputs::bias, std::move(*affine));
}

Patch FoldIntoGemmBefore(Rewriter& graph, const SymNode& node)
{
    const SymNode* gemm = FindSoleSource(graph, node);
    std::optional<Scaling> affine = gemm && CanTakeBias(graph, *gemm) ? AsAffine(graph, &node) : std::nullopt;
    if (!affine || !SuitsGemm(graph, *affine, *gemm) || (affine->multiplies && !CanScale(graph, gemm->inputs[1])) ||
        !MayFoldBackward(graph, *gemm, *affine))
        return {};
    if (!affine->multiplies)
        return AddToBias(graph, *gemm, 2, std::move(*affine));
    std::vector<ValueId> inputs = gemm->inputs;
    const auto* matrices = gemm->operation.As<MatMulDescriptor>();
    inputs[1] =
        ScaleWeights(graph, inputs[1], matrices ? graph.Rank(inputs[1]) - (matrices->transposeB ? 2 : 1) : 0, *affine);
    if (inputs.size() > 2)
        inputs[2] = compose::Binary(graph, BinaryFunction::Mul, inputs[2], affine->AddVector(graph));
    return graph.Add(gemm->operation, inputs);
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

Patch FoldIntoGemmAfter(Rewriter& graph, const SymNode& node)
{
    if (!CanTakeBias(graph, node) || !graph.GetConstant(node.inputs[1]))
        return {};
    const std::optional<Scaling> affine = FindSoleAffine(graph, node.inputs[0]);
    if (!affine || !affine->multiplies || !SuitsGemm(graph, *affine, node) || !affine->IsModest() ||
        !CanScale(graph, node.inputs[1]))
        return {};
    if (!MayScaleWeights(SurveyWeights(*graph.GetConstant(node.inputs[1])), affine->numbers))
        return {};
    std::vector<ValueId> inputs = node.inputs;
    inputs[0] = affine->input;
    if (const auto* matrices = node.operation.As<MatMulDescriptor>())
        inputs[1] = ScaleWeights(graph, inputs[1], graph.Rank(inputs[1]) - (matrices->transposeB ? 1 : 2), *affine);
    else if (const auto* convolution = node.operation.As<SymConvolution>())
        inputs[1] = ScaleFilters(graph, inputs[1], convolution->groups, *affine);
    else
        inputs[1] = ScaleFilters(graph, inputs[1], node.operation.As<SymTransposedConvolution>()->groups, *affine);
    return graph.Add(node.operation, inputs);
}

/// Applies `next` to the numbers of `affine`. False if the two vary along different axes, or the result is not modest.
bool Absorb(Scaling& affine, const Scaling& next)
{
    if (affine.numbers.size() == 1)
    {
        affine.shape = next.shape;
        affine.numbers.resize(next.numbers.size(), affine.At(0));
    }
    if (next.numbers.size() > 1 && next.shape != affine.shape)
        return false;
    for (std::size_t k = 0; k < affine.numbers.size(); ++k)
    {
        double& number = affine.numbers[k];
        if (!next.multiplies && !MayAddTerms(number, next.At(k)))
            return false;
        number = next.multiplies ? number * next.At(k) : number + next.At(k);
    }
    return affine.IsModest();
}

/// Rewrites (x * a + b) * c as x * (a * c) + b * c. Unless `a` is fixed-point, the model already rounds x * a before b
/// can cancel it, so the new form need only be accurate for a result of magnitude 1.
bool MergeOuterFactors(Scaling& a, Scaling& b, const Scaling& c)
{
    return !AreFixedPoint(a.Rounded()) && Absorb(a, c) && Absorb(b, c) && MayDistribute(b.Largest(), 1);
}

/// Rewrites the batch norm (x + a) * b + c as x * b + (a * b + c), and leaves the new term in `a`. Where x cancels `a`
/// the result is c, so c serves as the size of a typical result. A channel whose own c is near 0 is assumed to be like
/// the others.
bool MergeOuterTerms(Scaling& a, const Scaling& b, Scaling c)
{
    if (!Absorb(a, b) || (a.numbers.size() > 1 && c.numbers.size() > 1 && a.shape != c.shape))
        return false;
    const double usual = std::min(c.Largest(), 1.0);
    const std::size_t count = std::max(a.numbers.size(), c.numbers.size());
    if (a.numbers.size() > 1)
        c.shape = a.shape;
    c.numbers.resize(count, c.At(0));
    for (std::size_t k = 0; k < count; ++k)
    {
        if (!MayDistribute(a.At(k), std::max(std::abs(c.numbers[k]), usual)))
            return false;
        c.numbers[k] += a.At(k);
    }
    c.input = a.input;
    a = std::move(c);
    return true;
}

ValueId Apply(Rewriter& graph, const Scaling& affine, ValueId value)
{
    return compose::Binary(graph, affine.multiplies ? BinaryFunction::Mul : BinaryFunction::Add, value,
                           affine.AddTo(graph, affine.shape));
}

/// Shortens a chain of factors and terms, at best to one of each.
Patch MergeAffines(Rewriter& graph, const SymNode& node)
{
    const ValueId input = node.inputs[graph.GetConstant(node.inputs[0]) ? 1 : 0];
    const std::optional<Scaling> last =
        graph.SoleProducer<BinaryDescriptor>(input) ? AsAffine(graph, &node) : std::nullopt;
    std::optional<Scaling> middle = last ? FindSoleAffine(graph, last->input) : std::nullopt;
    if (!middle || !middle->IsModest() || !last->IsModest())
        return {};
    if (middle->multiplies == last->multiplies)
        return Absorb(*middle, *last) ? Apply(graph, *middle, middle->input) : Patch();
    std::optional<Scaling> first = FindSoleAffine(graph, middle->input);
    if (!first || first->multiplies != last->multiplies || !first->IsModest())
        return {};
    if (first->multiplies)
        return MergeOuterFactors(*first, *middle, *last) ? Apply(graph, *middle, Apply(graph, *first, first->input))
                                                         : Patch();
    return MergeOuterTerms(*first, *middle, *last) ? Apply(graph, *first, Apply(graph, *middle, first->input))
                                                   : Patch();
}

/// A backend packs a matrix in either orientation, so a large constant one need not be transposed first. That spares a
/// pass over weights such as a decoder's output layer, which is often its embedding, transposed.
Patch SkipTransposeOfWeights(Rewriter& graph, const SymNode& node)
{
    const ConstantPtr weights = graph.GetConstant(node.inputs[1]);
    const ConstantPtr source = weights ? FindTransposedMatrix(*weights) : nullptr;
    if (!source || source->GetInfo().GetNumElements() <= FewWeights)
        return {};
    std::vector<ValueId> inputs = node.inputs;
    inputs[1] = graph.AddConstant(source, graph.GetName(inputs[1]));
    return graph.Add(MatMulDescriptor{!node.operation.As<MatMulDescriptor>()->transposeB}, inputs,
                     {graph.Info(node.outputs[0])});
}

Patch SquareByMultiplying(Rewriter& graph, const SymNode& node)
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
        {Binary, FoldIntoGemmBefore, "fold into the product before", Effect::Regroups},
        {Binary, FoldIntoPackedGemm, "fold into the product before", Effect::Regroups},
        {Binary, MergeAffines, "merge factors and terms", Effect::Regroups},
        {Binary, SquareByMultiplying, "square by multiplying"},
        {Convolution, FoldIntoGemmAfter, "fold into the product after", Effect::Regroups},
        {TransposedConvolution, FoldIntoGemmAfter, "fold into the product after", Effect::Regroups},
        {MatMul, SkipTransposeOfWeights, "absorb transposed weights"},
        {MatMul, FoldIntoGemmAfter, "fold into the product after", Effect::Regroups},
    };
    return rules;
}

} // namespace ulna::rewrites
