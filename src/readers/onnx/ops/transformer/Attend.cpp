#include "readers/onnx/ops/transformer/Attend.hpp"

#include "graph/compose/Indexing.hpp"
#include "graph/compose/Matrices.hpp"
#include "graph/compose/Transformer.hpp"

#include <cmath>
#include <limits>

namespace ulna::onnx
{
namespace
{

/// Multiplies a [batch, heads, rows, depth] by the matrix of each head's group, in b.
Term MultiplyByGroups(const Term& a, const Term& b, bool transposeB)
{
    const Dim groups = b.Size(1);
    Require(groups > 0 && a.Size(1) % groups == 0, "{} heads cannot share {} heads of keys", a.Size(1), groups);
    const Term rows = a.Reshape({a.Size(0), groups, compose::Extent(a.Shape(), 1, 3) / groups, a.Size(3)});
    const Term product = compose::MultiplyMatrices(rows, b, transposeB);
    return product.Reshape({a.Size(0), a.Size(1), a.Size(2), product.Size(3)});
}

/// A sink takes part in the softmax as one more key, and its weight is dropped.
Term WeighScores(const Term& scores, const std::optional<Term>& sinks)
{
    if (!sinks)
        return scores.Softmax(-1);
    const Term column = sinks->Reshape({scores.Size(1), 1, 1}).As(scores.Type());
    const SymShape shape = {scores.Size(0), scores.Size(1), scores.Size(2), 1};
    return compose::Concatenate({scores, column.BroadcastTo(shape)}, 3).Softmax(-1).Narrow(3, 0, scores.Size(3));
}

} // namespace

Term SwapHeads(const Term& x) { return x.Transpose({0, 2, 1, 3}); }

Term SplitHeads(const Term& x, const Dim& heads)
{
    if (x.Rank() == 4)
        return SwapHeads(x);
    Require(x.Rank() == 3 && heads > 0 && x.Size(2) % heads == 0, "{} cannot be split into {} heads", x.Shape(), heads);
    return x.Reshape({x.Size(0), x.Size(1), heads, x.Size(2) / heads});
}

ValueId JoinHeads(const Call& call, const Term& x)
{
    return LikeInput(call, GetTerm(call, 0).Rank() == 4 ? SwapHeads(x) : x.MergeAxesFrom(2));
}

Term AfterPast(const std::optional<Term>& past, const Term& fresh)
{
    return past ? SwapHeads(compose::Concatenate({*past, SwapHeads(fresh)}, 2)) : fresh;
}

Term PlacesFrom(const Term& starts, const Dim& count)
{
    return Same(count, 1) ? starts.InsertAxis(1) : starts.InsertAxis(1) + starts.Count(count);
}

Term WriteRows(const Term& cache, const Term& starts, const Term& rows)
{
    GraphBuilder& builder = cache.Builder();
    const Term places = PlacesFrom(starts, rows.Size(2)).BroadcastTo({cache.Size(0), rows.Size(2)});
    return {builder, compose::Put(builder, cache.Id(), places.Id(), rows.Id(), {{.axis = 2, .batchAxes = 1}})};
}

Term SizeAsVector(GraphBuilder& builder, const Dim& size)
{
    return {builder, compose::Integers(builder, {size}, {1}, DataType::Signed32)};
}

Term CheckBelow(const Term& integers, const Dim& limit)
{
    // Gather checks its indices, and element k of this table is k.
    GraphBuilder& builder = integers.Builder();
    return {builder, compose::Take(builder, integers.Count(limit).Id(), integers.Id())};
}

double Attention::Scale() const
{
    if (scale)
        return *scale;
    const std::int64_t depth = queries.Size(3).Pin();
    return queries.Type() == DataType::Float64 ? 1 / std::sqrt(static_cast<double>(depth))
                                               : 1 / std::sqrt(static_cast<float>(depth));
}

void Attention::AddMask(const Term& mask)
{
    if (masks.empty() || masks.back().Type() != mask.Type())
        masks.push_back(mask);
    else
        masks.back() = masks.back().Apply(IsFloatType(mask.Type()) ? BinaryFunction::Add : BinaryFunction::And, mask);
}

Term Attend(const Attention& attention)
{
    if (attention.queries.Type() == DataType::Float64)
        return DecomposeAttention(attention).result;
    GraphBuilder& builder = attention.queries.Builder();
    const AttentionDescriptor layer = {.scale = static_cast<float>(attention.Scale()),
                                       .zeroesNaN = attention.mayHideAll};
    std::vector<ValueId> masks;
    for (const Term& mask : attention.masks)
        masks.push_back(compose::RaiseRank(builder, mask.Id(), 4));
    std::vector inputs = {attention.queries.Id(), attention.keys.Id(), attention.values.Id()};
    if (!attention.visible && attention.softcap <= 0 && !attention.sinks)
        return {builder, compose::Attend(builder, layer, inputs[0], inputs[1], inputs[2], masks)};

    const VisibleKeys visible = attention.visible.value_or(
        VisibleKeys{SizeAsVector(builder, 0), SizeAsVector(builder, attention.keys.Size(1)), false});
    inputs.insert(inputs.end(), {visible.positions.Id(), visible.lengths.Id()});
    if (attention.sinks)
        inputs.push_back(attention.sinks->Id());
    inputs.insert(inputs.end(), masks.begin(), masks.end());
    const DecoderAttentionDescriptor decoder = {.layer = layer,
                                                .causal = visible.causal,
                                                .window = visible.window,
                                                .softcap = attention.softcap,
                                                .hasSinks = attention.sinks.has_value()};
    return {builder, builder.Add(decoder, inputs)};
}

Term FindVisible(const Attention& attention)
{
    using enum CompareFunction;
    const VisibleKeys& visible = attention.visible.value();
    const auto perSample = [](const Term& vector) {
        return vector.As(DataType::Signed64).Reshape({vector.Size(0), 1, 1, 1});
    };
    const Term positions = perSample(visible.positions);
    const Term keys = positions.Count(attention.keys.Size(1));
    const Term queries = positions + positions.Count(attention.queries.Size(1)).InsertAxis(1);
    Term seen = keys.Is(Less, perSample(visible.lengths));
    if (visible.causal)
        seen = seen.Apply(BinaryFunction::And, keys.Is(LessEqual, queries));
    if (visible.window > 0)
        seen = seen.Apply(BinaryFunction::And, keys.Is(Greater, queries - static_cast<double>(visible.window)));
    return seen;
}

AttentionSteps DecomposeAttention(const Attention& attention)
{
    constexpr double hidden = -std::numeric_limits<double>::infinity();
    const Term scaled =
        MultiplyByGroups(SwapHeads(attention.queries), SwapHeads(attention.keys), true) * attention.Scale();
    const float cap = attention.softcap;
    const Term capped = cap > 0 ? (scaled / cap).Apply(UnaryFunction::Tanh) * cap : scaled;
    Term masked = capped;
    for (const Term& mask : attention.masks)
        masked = IsFloatType(mask.Type()) ? masked + mask.As(masked.Type()) : mask.Select(masked, hidden);
    if (attention.visible)
        masked = FindVisible(attention).Select(masked, hidden);
    Require(masked.Shape() == scaled.Shape(), "its mask does not broadcast to scores {}", scaled.Shape());
    Term weights = WeighScores(masked, attention.sinks);
    if (attention.mayHideAll || attention.visible)
        weights = masked.Reduce(ReduceFunction::Max, {-1}).Is(CompareFunction::NotEqual, hidden).Select(weights, 0);
    return {scaled, capped, masked, weights, SwapHeads(MultiplyByGroups(weights, SwapHeads(attention.values), false))};
}

} // namespace ulna::onnx
