// Recognizes attention: two matrix products with a softmax between them, and the layers that split and join their
// heads.
#include "compiler/rewrites/Algebra.hpp"
#include "compiler/rewrites/recognize/Recognize.hpp"
#include "compiler/rewrites/recognize/StridedView.hpp"
#include "graph/compose/Arithmetic.hpp"

#include <algorithm>
#include <span>

namespace ulna::rewrites
{
namespace
{

/// How many layers may lie between the first product and the softmax.
constexpr unsigned LongestWay = 12;

Dim FromEnd(const SymShape& shape, unsigned place) { return shape[shape.GetNumDimensions() - place]; }

Dim CountMatrices(const SymShape& shape)
{
    return SymShape(shape.GetNumDimensions() - 2, shape.begin()).GetNumElements();
}

struct Mask
{
    ValueId value;
    SymShape scores;      ///< The shape of the scores at the point where the mask is applied.
    double scale = 1;     ///< The factor by which later layers multiply the masked scores.
    bool negated = false; ///< The mask replaces the scores where it is true, and not where it is false.
};

/// What happens to the scores, Q * K^T, between that matrix product and the softmax.
struct Scores
{
    Match<MatMulDescriptor> product;
    double scale = 1;
    std::vector<Mask> masks = {};
    std::optional<float> fill = {};
    double softcap = 0; ///< If there is one, `scale` is the factor before it.
    /// How many heads of queries are stacked in the rows of each matrix. A model can stack the heads that share their
    /// keys, instead of repeating the keys. It then parts them again for a mask, which is how we learn of it.
    Dim stacked = 1;
};

std::optional<Scores> WithMask(std::optional<Scores> scores, const Rewriter& graph, const Mask& mask)
{
    if (!scores || scores->masks.size() == AttentionDescriptor::maxMasks || mask.scores.GetNumDimensions() < 2)
        return std::nullopt;
    const SymShape made = graph.Shape(scores->product.Output());
    if (FromEnd(mask.scores, 1) != FromEnd(made, 1) || mask.scores.IsEmpty())
        return std::nullopt;
    const std::optional<Dim> stacked =
        FromEnd(mask.scores, 2) == FromEnd(made, 2) ? Dim(1) : ExactQuotient(FromEnd(made, 2), FromEnd(mask.scores, 2));
    if (!stacked || (!scores->masks.empty() && *stacked != scores->stacked))
        return std::nullopt;
    scores->stacked = *stacked;
    scores->masks.push_back(mask);
    return scores;
}

/// `scale` is what the layers after `value` multiply it by.
std::optional<Scores> ReadScores(const Rewriter& graph, ValueId value, double scale, unsigned layersLeft)
{
    if (layersLeft == 0 || graph.CountReads(value) != 1)
        return std::nullopt;
    if (const auto product = graph.Producer<MatMulDescriptor>(value))
        return product.node->inputs.size() == 2 ? std::optional(Scores{product, scale}) : std::nullopt;
    if (const std::optional<Affine> step = ReadAffineStep(graph, value); step && step->shift == 0)
        return ReadScores(graph, step->value, scale * step->scale, layersLeft - 1);

    if (const auto cap = ProducerOf(graph, value, UnaryFunction::Tanh))
    {
        // scale * tanh(s) is the cap `scale` on the score scale * s.
        std::optional<Scores> scores = ReadScores(graph, cap.Input(), scale, layersLeft - 1);
        if (!scores || !scores->masks.empty() || scores->softcap > 0 || scale <= 0 || !IsModestFactor(scale))
            return std::nullopt;
        scores->softcap = scale;
        return scores;
    }

    const SymShape shape = graph.Shape(value);
    const auto readOn = [&](ValueId input, const Mask& mask) {
        return graph.Shape(input) == shape ? WithMask(ReadScores(graph, input, scale, layersLeft - 1), graph, mask)
                                           : std::nullopt;
    };
    if (const auto sum = ProducerOf(graph, value, BinaryFunction::Add))
    {
        const std::optional<Scores> scores = readOn(sum.Input(0), {sum.Input(1), shape, scale});
        return scores ? scores : readOn(sum.Input(1), {sum.Input(0), shape, scale});
    }
    const auto select = graph.Producer<SelectDescriptor>(value);
    if (!select)
        return std::nullopt;
    const bool negated = graph.ScalarOf(select.Input(1)).has_value();
    const std::optional<double> fill = graph.ScalarOf(select.Input(negated ? 1 : 2));
    std::optional<Scores> scores =
        fill ? readOn(select.Input(negated ? 2 : 1), {select.Input(0), shape, 1, negated}) : std::nullopt;
    if (!scores)
        return std::nullopt;
    const float scaledFill = static_cast<float>(*fill) * static_cast<float>(scale);
    if (scores->fill.value_or(scaledFill) != scaledFill)
        return std::nullopt;
    scores->fill = scaledFill;
    return scores;
}

/// If the value is `where(isnan(weights), 0, weights)`, returns `weights`.
std::optional<ValueId> ReadGuarded(const Rewriter& graph, ValueId value)
{
    const auto select = graph.Producer<SelectDescriptor>(value);
    if (!select || graph.ScalarOf(select.Input(1)) != 0)
        return std::nullopt;
    const ValueId weights = select.Input(2);
    const auto test = graph.SoleProducer<CompareDescriptor>(select.Input(0));
    const bool isGuard = test && test->function == CompareFunction::NotEqual && test.Input(0) == weights &&
                         test.Input(1) == weights && graph.CountReads(weights) == 3;
    return isGuard ? std::optional(weights) : std::nullopt;
}

/// Lists the strided views that give one operand of a matrix product as [matrices, length, depth], with the matrices
/// broadcast as the product broadcasts them.
std::vector<StridedView> TraceOperand(const Rewriter& graph, const Match<MatMulDescriptor>& product, unsigned slot,
                                      bool isDepthFirst, bool scales)
{
    const SymShape result = graph.Shape(product.Output());
    const unsigned batchAxes = result.GetNumDimensions() - 2;
    const SymShape own = graph.Shape(product.Input(slot));
    const SymShape shape = compose::MakeShape(
        {CountMatrices(result), FromEnd(own, isDepthFirst ? 1 : 2), FromEnd(own, isDepthFirst ? 2 : 1)});
    std::vector<StridedView> ways;
    for (StridedView& way : TraceStridedViews(graph, product.Input(slot), scales))
    {
        way.axes.insert(way.axes.begin(), batchAxes + 2 - way.axes.size(), {});
        for (unsigned axis = 0; axis < batchAxes; ++axis)
        {
            if (way.axes[axis].empty() && result[axis] > 1)
                way.axes[axis] = {{result[axis], 0}};
        }
        if (isDepthFirst)
            std::swap(way.axes[batchAxes], way.axes[batchAxes + 1]);
        if (way.Reshape(shape))
            ways.push_back(std::move(way));
    }
    return ways;
}

Dim SizeOf(const StridedView::Axis& axis)
{
    Dim size = 1;
    for (const StridedView::Run& run : axis)
        size *= run.size;
    return size;
}

/// Gives each of the `count` heads that are stacked in a matrix of queries a matrix of its own, and repeats the keys
/// and values to match. `shape` is that of the scores, which it changes likewise.
void Unstack(std::array<std::vector<StridedView>, 3>& operands, SymShape& shape, const Dim& count)
{
    const Dim matrices = CountMatrices(shape);
    const Dim length = FromEnd(shape, 2) / count;
    const Dim heads = shape.GetNumDimensions() > 3 ? FromEnd(shape, 3) : matrices;
    shape = compose::MakeShape({matrices / heads, heads * count, length, FromEnd(shape, 1)});
    std::vector<StridedView> queries;
    for (StridedView& way : operands[0])
    {
        if (way.Reshape(compose::MakeShape({matrices * count, length, SizeOf(way.axes[2])})))
            queries.push_back(std::move(way));
    }
    operands[0] = std::move(queries);
    for (std::vector<StridedView>& ways : std::span(operands).subspan(1))
    {
        for (StridedView& way : ways)
            way.axes[0].push_back({count, 0});
    }
}

/// Counts the heads: the matrices that are interleaved in the source within one position of the sequence.
Dim CountHeads(const StridedView& operand)
{
    const StridedView::Axis& matrices = operand.axes[0];
    const StridedView::Axis& length = operand.axes[1];
    Dim heads = 1;
    for (std::size_t k = matrices.size();
         k-- > 0 && !length.empty() && matrices[k].stride.Hint() < length.back().stride.Hint();)
        heads *= matrices[k].size;
    return heads;
}

/// If the keys come from a tensor of [batch, keyHeads, length, depth], counts the heads of each of its samples.
std::optional<Dim> CountHeadsOfCache(const Rewriter& graph, const StridedView& keys, const SymShape& scores)
{
    const SymShape source = graph.Shape(keys.source);
    const StridedView::Axis& length = keys.axes[1];
    if (source.GetNumDimensions() != 4 || !Same(source[2], FromEnd(scores, 1)) || length.size() != 1 ||
        !Same(length[0].stride, source[3]))
        return std::nullopt;
    return ExactQuotient(CountMatrices(scores), source[0]);
}

/// Adds the operand as [batch, length, heads, depth], taken from as early in the graph as possible. Any scalar factors
/// that this skips are multiplied into `scale`. `share` is set for keys and values, so that a head that the model
/// repeats (grouped-query attention) is taken only once.
Patch AddOperand(Rewriter& graph, std::vector<StridedView> ways, const SymShape& scores, bool share, double& scale)
{
    for (StridedView& way : ways)
    {
        if (!way.Reshape(compose::MakeShape({scores[0], scores[1], SizeOf(way.axes[1]), SizeOf(way.axes[2])})))
            continue;
        if (share && !way.axes[1].empty() && Same(way.axes[1].back().stride, 0))
            way.axes[1].pop_back();
        std::swap(way.axes[1], way.axes[2]);
        if (const Patch operand = AddStridedView(graph, way))
        {
            scale *= way.scale;
            return operand;
        }
    }
    return {};
}

/// Looks through a broadcast that the model performs explicitly.
ValueId Unexpanded(const Rewriter& graph, ValueId value)
{
    const auto slice = graph.Producer<SymSlice>(value);
    for (unsigned axis = 0; slice && axis < graph.Rank(value); ++axis)
    {
        const Dim size = graph.Shape(slice.Input())[axis];
        if (size != 1 && (!Same(size, slice->shape[axis]) || slice->step[axis] != 1))
            return value;
    }
    return slice ? slice.Input() : value;
}

/// Gives the mask a shape that broadcasts to `scores`, which is [batch, heads, queries, keys].
ValueId AddMask(Rewriter& graph, const Mask& mask, const SymShape& scores)
{
    ValueId value = Unexpanded(graph, mask.value);
    value = mask.negated ? compose::Unary(graph, UnaryFunction::Not, value) : Scaled(graph, value, mask.scale);

    // The model's leading axes form the batch and the remaining ones form the heads, unless one axis holds part of
    // each. Within each of these groups, the mask must vary along all the axes or along none.
    const unsigned batchAxes = mask.scores.GetNumDimensions() - 2;
    unsigned split = 0;
    Dim leading = 1;
    while (leading.Hint() < scores[0].Hint())
        leading *= mask.scores[split++];
    const SymShape own = graph.Shape(value);
    SymSlice expansion = {own};
    const auto expand = [&](unsigned begin, unsigned end) {
        const bool varies = SymShape(end - begin, own.begin() + begin).GetNumElements() > 1;
        for (unsigned axis = begin; varies && axis < end; ++axis)
        {
            expansion.shape[axis] = mask.scores[axis];
            expansion.step[axis] = own[axis] > 1 ? 1 : 0;
        }
        return varies;
    };
    const bool byBatch = expand(0, Same(leading, scores[0]) ? split : batchAxes);
    const bool byHead = Same(leading, scores[0]) ? expand(split, batchAxes) : byBatch;
    return compose::Reshape(graph, compose::Slice(graph, value, expansion),
                            {byBatch ? scores[0] : 1, byHead ? scores[1] : 1, own[batchAxes], own[batchAxes + 1]});
}

/// Only DecoderAttention has a soft cap. Here each of its queries sees all the keys.
ValueId AddCapped(Rewriter& graph, const AttentionDescriptor& layer, double softcap, std::vector<ValueId> inputs)
{
    const std::int32_t most = std::numeric_limits<std::int32_t>::max();
    const ValueId unlimited = graph.AddConstant(TensorInfo({1}, DataType::Signed32), &most);
    inputs.insert(inputs.begin() + DecoderAttentionInputs::positions, 2, unlimited);
    return graph.Add(DecoderAttentionDescriptor{.layer = layer, .causal = false, .softcap = ToFloat(softcap)}, inputs);
}

Patch AddAttention(Rewriter& graph, const Scores& scores, const Match<MatMulDescriptor>& mix, bool zeroesNaN)
{
    std::array operands = {TraceOperand(graph, scores.product, 0, false, true),
                           TraceOperand(graph, scores.product, 1, !scores.product->transposeB, true),
                           TraceOperand(graph, mix, 1, mix->transposeB, false)};
    SymShape made = graph.Shape(scores.product.Output());
    if (scores.stacked > 1)
        Unstack(operands, made, scores.stacked);
    // Any split of the matrices into batch and heads gives the right result. We choose the one that the sources already
    // have, because it moves no data.
    Dim heads = 1;
    for (const std::vector<StridedView>& ways : operands)
        heads = std::ranges::max(heads, ways.empty() ? Dim(1) : CountHeads(ways.front()), {}, &Dim::Hint);
    if (heads == 1 && !scores.masks.empty() && made.GetNumDimensions() > 3)
        heads = FromEnd(made, 3);
    // A cache keeps its axes, since its heads may lie together in memory. With one query, any split is free.
    if (!operands[1].empty() && (heads > 1 || FromEnd(made, 2) == 1))
        heads = CountHeadsOfCache(graph, operands[1].front(), made).value_or(heads);
    const SymShape shape = compose::MakeShape({CountMatrices(made) / heads, heads, FromEnd(made, 2), FromEnd(made, 1)});

    double scale = scores.scale;
    std::vector<ValueId> inputs;
    for (const std::vector<StridedView>& ways : operands)
    {
        const Patch operand = AddOperand(graph, ways, shape, !inputs.empty(), scale);
        if (!operand)
            return {};
        inputs.push_back(*operand);
    }
    if (graph.Shape(inputs[1])[2] != graph.Shape(inputs[2])[2])
        return {};
    // The primitive applies the scale after the matrix product. With an extreme scale, that could overflow or underflow
    // where the model's scaled operands do not.
    if (!IsModestFactor(scale))
        return {};
    for (const Mask& mask : scores.masks)
        inputs.push_back(AddMask(graph, mask, shape));
    AttentionDescriptor layer = {.scale = static_cast<float>(scale), .zeroesNaN = zeroesNaN};
    layer.fill = scores.fill.value_or(layer.fill);
    const ValueId result =
        scores.softcap > 0 ? AddCapped(graph, layer, scores.softcap, inputs) : graph.Add(layer, inputs);
    return compose::Reshape(graph, compose::Transpose(graph, result, {0, 2, 1, 3}), graph.Shape(mix.Output()));
}

} // namespace

Patch RecognizeAttention(Rewriter& graph, const SymNode& node)
{
    const Match<MatMulDescriptor> mix(&node);
    const ValueId weights = Unshaped(graph, mix.Input(0));
    if (node.inputs.size() != 2 || graph.CountReads(mix.Input(0)) != 1 || graph.CountReads(weights) != 1)
        return {};
    const std::optional<ValueId> guarded = ReadGuarded(graph, weights);
    const auto softmax = graph.Producer<SoftmaxDescriptor>(guarded.value_or(weights));
    const std::optional<Scores> scores =
        softmax ? ReadScores(graph, softmax.Input(), softmax->beta, LongestWay) : std::nullopt;
    if (!scores)
        return {};

    const SymShape made = graph.Shape(scores->product.Output());
    const SymShape used = graph.Shape(mix.Input(0));
    const bool keepsMatrices = FromEnd(graph.Shape(softmax.Input()), 1) == FromEnd(made, 1) &&
                               FromEnd(used, 1) == FromEnd(made, 1) && FromEnd(used, 2) == FromEnd(made, 2) &&
                               CountMatrices(graph.Shape(mix.Output())) == CountMatrices(made);
    // Constant keys or values are better off as weights, which are packed only once.
    const auto isWeight = [&](ValueId value) { return graph.GetConstant(value) != nullptr; };
    if (!keepsMatrices || isWeight(scores->product.Input(1)) || isWeight(mix.Input(1)) ||
        graph.Shape(scores->product.Input(0)).IsEmpty())
        return {};
    return AddAttention(graph, *scores, mix, guarded.has_value());
}

} // namespace ulna::rewrites
