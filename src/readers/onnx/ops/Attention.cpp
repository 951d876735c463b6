// Attention and rotary embeddings, in ONNX's own forms and in ONNX Runtime's.
// Between a node's inputs and outputs, tensors are [batch, length, heads, depth], as the primitive has them.
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Matrices.hpp"
#include "graph/compose/Transformer.hpp"
#include "readers/onnx/ops/Terms.hpp"

#include <cmath>
#include <limits>

namespace ulna::onnx
{
namespace
{

using enum CompareFunction;
using compose::Concatenate;

constexpr double Infinity = std::numeric_limits<double>::infinity();

/// To and from [batch, heads, length, depth].
Term SwapHeads(const Term& x) { return x.Transpose({0, 2, 1, 3}); }

/// From [batch, length, heads * depth], or from [batch, heads, length, depth].
Term SplitHeads(const Term& x, const Dim& heads)
{
    if (x.Rank() == 4)
        return SwapHeads(x);
    Require(x.Rank() == 3 && heads > 0 && x.Size(2) % heads == 0, "{} cannot be split into {} heads", x.Shape(), heads);
    return x.Reshape({x.Size(0), x.Size(1), heads, x.Size(2) / heads});
}

/// Back to the form and the type of the node's first input.
ValueId JoinHeads(const Call& call, const Term& x)
{
    return LikeInput(call, GetTerm(call, 0).Rank() == 4 ? SwapHeads(x) : x.MergeAxesFrom(2));
}

/// Puts a cache, which has its heads first, before new keys or values.
Term AfterPast(const std::optional<Term>& past, const Term& fresh)
{
    return past ? SwapHeads(Concatenate({*past, SwapHeads(fresh)}, 2)) : fresh;
}

struct Attention
{
    Term queries;
    Term keys;
    Term values;
    /// They broadcast to [batch, heads, queries, keys]. Floats are added, and bools say which keys a query sees.
    std::vector<Term> masks = {};
    std::optional<float> scale = {};
    bool mayHideAll = false; ///< Whether a query may be left with no key. Its result is then 0.

    /// The default is as precise as the queries.
    double Scale() const
    {
        if (scale)
            return *scale;
        const std::int64_t depth = queries.Size(3).Pin();
        return queries.Type() == DataType::Float64 ? 1 / std::sqrt(static_cast<double>(depth))
                                                   : 1 / std::sqrt(static_cast<float>(depth));
    }

    /// Combines it with the last mask if that is of the same kind.
    void AddMask(const Term& mask)
    {
        if (masks.empty() || masks.back().Type() != mask.Type())
            masks.push_back(mask);
        else
            masks.back() =
                masks.back().Apply(IsFloatType(mask.Type()) ? BinaryFunction::Add : BinaryFunction::And, mask);
    }

    /// The int64 vector 0, 1, 2...
    Term Count(const Dim& size) const { return queries.Number(0).As(DataType::Signed64).Count(size); }
    Term KeyPlaces() const { return Count(keys.Size(1)); }
    Term QueryPlaces() const { return Count(queries.Size(1)).InsertAxis(1); }
    /// The queries' places among the keys, of which the first `pastLength` come from a cache.
    Term QueryPlacesAfter(const Dim& pastLength) const
    {
        const Term places = QueryPlaces();
        return Same(pastLength, 0) ? places : places + places.FromSize(pastLength);
    }
    /// A number for each sample, as int64 in the shape of a mask.
    Term PerSample(const Term& vector) const
    {
        return vector.As(DataType::Signed64).Reshape({queries.Size(0), 1, 1, 1});
    }
};

Term Attend(const Attention& attention)
{
    GraphBuilder& builder = attention.queries.Builder();
    std::vector<ValueId> masks;
    for (const Term& mask : attention.masks)
        masks.push_back(mask.Id());
    const AttentionDescriptor layer = {.scale = static_cast<float>(attention.Scale()),
                                       .zeroesNaN = attention.mayHideAll};
    return {builder,
            compose::Attend(builder, layer, attention.queries.Id(), attention.keys.Id(), attention.values.Id(), masks)};
}

/// Multiplies a [batch, heads, rows, depth] by the matrix of each head's group, in b.
Term MultiplyByGroups(const Term& a, const Term& b, bool transposeB)
{
    const Dim groups = b.Size(1);
    Require(groups > 0 && a.Size(1) % groups == 0, "{} heads cannot share {} heads of keys", a.Size(1), groups);
    const Term rows = a.Reshape({a.Size(0), groups, compose::Extent(a.Shape(), 1, 3) / groups, a.Size(3)});
    const Term product = compose::MultiplyMatrices(rows, b, transposeB);
    return product.Reshape({a.Size(0), a.Size(1), a.Size(2), product.Size(3)});
}

struct AttentionParts
{
    std::array<Term, 4> scores; ///< The scores at each stage: raw, capped, masked and normalized.
    Term result;
};

/// Decomposes attention, for what the primitive lacks: float64, a soft cap on the scores, and the scores as an output.
AttentionParts DecomposeAttention(const Attention& attention, float cap)
{
    const Term raw =
        MultiplyByGroups(SwapHeads(attention.queries), SwapHeads(attention.keys), true) * attention.Scale();
    const Term capped = cap > 0 ? (raw / cap).Apply(UnaryFunction::Tanh) * cap : raw;
    Term masked = capped;
    for (const Term& mask : attention.masks)
        masked = IsFloatType(mask.Type()) ? masked + mask.As(masked.Type()) : mask.Select(masked, -Infinity);
    Require(masked.Shape() == raw.Shape(), "its mask does not broadcast to scores {}", raw.Shape());
    Term weights = masked.Softmax(-1);
    if (attention.mayHideAll)
        weights = masked.Reduce(ReduceFunction::Max, {-1}).Is(NotEqual, -Infinity).Select(weights, 0);
    return {{raw, capped, masked, weights}, SwapHeads(MultiplyByGroups(weights, SwapHeads(attention.values), false))};
}

/// From opset 24, a mask may stop short of the last keys, which it then hides.
Term ExtendMask(const Term& mask, const Dim& keys)
{
    if (mask.Rank() == 0 || mask.Size(-1) >= keys)
        return mask;
    SymShape missing = mask.Shape();
    missing[mask.Axis(-1)] = keys - mask.Size(-1);
    return Concatenate({mask, mask.Number(IsFloatType(mask.Type()) ? -Infinity : 0).BroadcastTo(missing)}, -1);
}

/// Hides the keys that are padding, and those outside each query's window.
void MaskByPlace(const Call& call, Attention& attention, const Dim& pastLength)
{
    const std::int64_t left = call.Int("left_window_size", -1);
    const std::int64_t givenRight = call.Int("right_window_size", -1);
    Require(left >= -1 && givenRight >= -1, "its window cannot reach {} to the left and {} to the right", left,
            givenRight);
    const std::int64_t right = call.Flag("is_causal") ? 0 : givenRight;

    const Term keys = attention.KeyPlaces();
    Term queries = attention.QueryPlacesAfter(pastLength);
    std::optional<Term> lengths;
    if (call.Has(6))
    {
        Require(!call.Has(4), "it cannot have both a past and the lengths of its keys");
        lengths = attention.PerSample(GetTerm(call, 6));
        queries = queries + (*lengths - lengths->FromSize(attention.queries.Size(1)));
    }
    // No axis is longer than this, so a wider window means the same.
    const auto reach = [](std::int64_t size) { return std::min(static_cast<double>(size), 0x1p33); };
    if (left >= 0)
        attention.AddMask(keys.Is(GreaterEqual, queries - reach(left)));
    if (right >= 0)
        attention.AddMask(keys.Is(LessEqual, queries + reach(right)));
    if (lengths)
        attention.AddMask(keys.Is(Less, *lengths));
    attention.mayHideAll |= lengths || left >= 0;
}

Results LowerAttention(const Call& call)
{
    Require(call.Has(4) == call.Has(5), "it needs both past keys and past values, or neither");
    const std::int64_t keyHeads = call.Int("kv_num_heads", 0);
    const Term queries = SplitHeads(GetFloats(call, 0), call.Int("q_num_heads", 0));
    const Term keys = AfterPast(FindFloats(call, 4), SplitHeads(GetFloats(call, 1), keyHeads));
    const Term values = AfterPast(FindFloats(call, 5), SplitHeads(GetFloats(call, 2), keyHeads));
    Attention attention = {queries, keys, values.As(queries.Type())};
    if (call.HasAttribute("scale"))
        attention.scale = call.Float("scale");
    MaskByPlace(call, attention, call.Has(4) ? GetTerm(call, 4).Size(2) : 0);
    if (const std::optional<Term> mask = FindTerm(call, 3))
    {
        const Term given = mask->Type() == DataType::Boolean ? *mask : mask->As(queries.Type());
        attention.AddMask(call.opset < 24 ? given : ExtendMask(given, keys.Size(1)));
        attention.mayHideAll = true;
    }

    const ValueId presentKeys = LikeInput(call, SwapHeads(keys));
    const ValueId presentValues = SwapHeads(values).As(GetTerm(call, 2).Type()).Id();
    const float cap = call.Float("softcap", 0);
    if (cap <= 0 && !call.Wants(3) && queries.Type() == DataType::Float32)
        return {JoinHeads(call, Attend(attention)), presentKeys, presentValues};
    const AttentionParts decomposed = DecomposeAttention(attention, cap);
    const std::int64_t shown = call.Int("qk_matmul_output_mode", 0);
    Require(shown >= 0 && shown < std::ssize(decomposed.scores), "qk_matmul_output_mode cannot be {}", shown);
    return {JoinHeads(call, decomposed.result), presentKeys, presentValues,
            LikeInput(call, decomposed.scores[static_cast<std::size_t>(shown)])};
}

/// ONNX Runtime's padding masks hold lengths [batch], ends and then starts [2 * batch], or flags for the keys of each
/// sample or of each query.
Term FindUnpadded(const Attention& attention, const Term& mask)
{
    const Dim batch = attention.queries.Size(0);
    if (mask.Rank() == 2 || mask.Rank() == 3)
        return (mask.Rank() == 2 ? mask.InsertAxis(1) : mask).InsertAxis(1).Is(Greater, 0);
    if (mask.Rank() != 1 || (mask.Size(0) != batch && mask.Size(0) != 2 * batch))
        Throw<UnimplementedException>("a mask {} is not supported", mask.Shape());
    const Term keys = attention.KeyPlaces();
    const Term beforeEnd = keys.Is(Less, attention.PerSample(mask.Narrow(0, 0, batch)));
    if (mask.Size(0) == batch)
        return beforeEnd;
    return beforeEnd.Apply(BinaryFunction::And,
                           keys.Is(GreaterEqual, attention.PerSample(mask.Narrow(0, batch, batch))));
}

/// What ONNX Runtime's two operators share. The padding mask is at `maskInput`, and a bias for the scores is input 5.
Term AttendAsMicrosoft(const Call& call, Attention attention, std::size_t maskInput, const Dim& pastLength)
{
    if (call.Float("scale", 0) != 0)
        attention.scale = call.Float("scale");
    if (call.Has(maskInput))
    {
        const Term unpadded = FindUnpadded(attention, GetTerm(call, maskInput));
        attention.AddMask(unpadded.Select(attention.queries.Number(0), call.Float("mask_filter_value", -10000)));
    }
    if (call.Has(5))
        attention.AddMask(GetFloats(call, 5));
    if (call.Flag("unidirectional"))
    {
        // Query k sees the past and the first k + 1 new keys, but ONNX Runtime hides nothing from the last query. That
        // matters only where there are more new keys than queries.
        const Term queries = attention.QueryPlacesAfter(pastLength);
        const Term lastSeen = queries.Is(Less, queries.FromSize(pastLength + attention.queries.Size(1) - 1))
                                  .Select(queries, queries.FromSize(attention.keys.Size(1)));
        attention.AddMask(attention.KeyPlaces().Is(LessEqual, lastSeen));
    }
    return Attend(attention);
}

/// It projects its own input, with the three matrices side by side. Its past is the keys stacked on the values.
Results LowerProjectingAttention(const Call& call)
{
    const Term weights = GetFloats(call, 1);
    std::vector<std::int64_t> widths = call.Ints("qkv_hidden_sizes");
    if (widths.empty())
        widths.assign(3, weights.Size(-1).Pin() / 3);
    Require(widths.size() == 3 && weights.Rank() == 2, "weights {} do not hold three matrices", weights.Shape());
    const Term all = compose::MultiplyMatrices(GetFloats(call, 0), weights, false, FindFloats(call, 2));
    std::vector<Term> parts;
    std::int64_t begin = 0;
    for (const std::int64_t width : widths)
    {
        parts.push_back(SplitHeads(all.Narrow(2, begin, width), call.Int("num_heads")));
        begin += width;
    }

    const std::optional<Term> past = FindFloats(call, 4);
    for (unsigned k = 0; past && k < 2; ++k)
    {
        const SymShape shape = {past->Size(1), past->Size(2), past->Size(3), past->Size(4)};
        parts[k + 1] = AfterPast(past->Narrow(0, k, 1).Reshape(shape), parts[k + 1]);
    }
    Results results = {
        JoinHeads(call, AttendAsMicrosoft(call, {parts[0], parts[1], parts[2]}, 3, past ? past->Size(3) : 0))};
    if (call.Wants(1))
        results.push_back(
            LikeInput(call, Concatenate({SwapHeads(parts[1]).InsertAxis(0), SwapHeads(parts[2]).InsertAxis(0)}, 0)));
    return results;
}

std::string CheckProjectingSupport(const NodeAttributes& attrs)
{
    if (attrs.Flag("do_rotary"))
        return "with rotary embeddings";
    return attrs.Flag("past_present_share_buffer") ? "with a shared cache" : "";
}

Results LowerMultiHeadAttention(const Call& call)
{
    // The three biases lie side by side. Keys and values that come split into heads have had theirs.
    Dim begin = 0;
    const auto operand = [&](std::size_t input) {
        Term x = GetFloats(call, input);
        if (call.Has(3) && x.Rank() == 3)
        {
            x = x + GetFloats(call, 3).Narrow(0, begin, x.Size(2));
            begin += x.Size(2);
        }
        return SplitHeads(x, call.Int("num_heads"));
    };
    const Term queries = operand(0);
    const Term keys = AfterPast(FindFloats(call, 6), operand(1));
    const Term values = AfterPast(FindFloats(call, 7), operand(2));
    const Term result = AttendAsMicrosoft(call, {queries, keys, values}, 4, call.Has(6) ? GetTerm(call, 6).Size(2) : 0);
    return {JoinHeads(call, result), LikeInput(call, SwapHeads(keys)), LikeInput(call, SwapHeads(values))};
}

std::string CheckMultiHeadSupport(const NodeAttributes& attrs)
{
    if (!attrs.Has(1) || !attrs.Has(2))
        return "with packed inputs";
    if (attrs.Has(8) || attrs.Has(9))
        return "with a shared cache";
    return attrs.Wants(3) ? "with its scores" : "";
}

/// Turns pairs of each head's first elements by angles whose cosines and sines are [batch, length, pairs].
Results Rotate(const Call& call, const Term& x, const Term& cosines, const Term& sines)
{
    const std::int64_t given = call.Int("rotary_embedding_dim", 0);
    const Dim turned = given == 0 ? x.Size(3) : given;
    Require(cosines.Rank() == 3 && sines.Shape() == cosines.Shape() && turned == 2 * cosines.Size(2),
            "cosines {} and sines {} cannot turn {} elements", cosines.Shape(), sines.Shape(), turned);

    // With an axis for the two of each pair, (a, b) becomes (a, b) * (cos, cos) + (b, a) * (-sin, sin).
    const unsigned pair = call.Flag("interleaved") ? 4 : 3;
    const auto join = [&](const Term& a, const Term& b) { return Concatenate({a, b}, pair).MergeAxesFrom(3); };
    SymShape shape = {x.Size(0), x.Size(1), x.Size(2), cosines.Size(2), cosines.Size(2)};
    shape[pair] = 2;
    const Term front = x.Narrow(3, 0, turned);
    const Term pairs = front.Reshape(shape);
    const Term cos = cosines.InsertAxis(2).InsertAxis(pair);
    const Term sin = sines.InsertAxis(2).InsertAxis(pair);
    const Term swapped = join(pairs.Narrow(pair, 1, 1), pairs.Narrow(pair, 0, 1));
    const Term result =
        (front * join(cos, cos) + swapped * join(sin.Apply(UnaryFunction::Neg), sin)).Reshape(front.Shape());
    if (turned == x.Size(3))
        return {JoinHeads(call, result)};
    return {JoinHeads(call, Concatenate({result, x.Narrow(3, turned, x.Size(3) - turned)}, 3))};
}

/// The rows of a table of cosines or sines. Without positions, it has one for each token already.
Term LookUp(const Call& call, std::size_t table, const std::optional<Term>& positions)
{
    const ValueId all = call.Input(table);
    return Term(call.builder, positions ? compose::Take(call.builder, all, positions->Id()) : all).Widened();
}

Results LowerRotaryEmbedding(const Call& call)
{
    const Term x = SplitHeads(GetFloats(call, 0), call.Int("num_heads", 0));
    return Rotate(call, x, LookUp(call, 1, FindTerm(call, 3)), LookUp(call, 2, FindTerm(call, 3)));
}

/// It may leave the number of heads to the tables' width, and give only the first position.
Results LowerMicrosoftRotaryEmbedding(const Call& call)
{
    const Term given = GetFloats(call, 0);
    const std::int64_t heads = call.Int("num_heads", 0);
    const Term x = SplitHeads(given, heads > 0 ? heads : given.Size(2) / 2 / MaxOf(GetTerm(call, 2).Size(1), 1));
    Term positions = GetTerm(call, 1);
    if (positions.Rank() < 2)
        positions = positions.Reshape({1, 1}) + positions.Count(x.Size(1));
    return Rotate(call, x, LookUp(call, 2, positions), LookUp(call, 3, positions));
}

std::string CheckRotarySupport(const NodeAttributes& attrs)
{
    return attrs.Flag("is_packed_batching") ? "with packed batches" : "";
}

constexpr OperatorEntry AttentionEntries[] = {
    {"Attention", LowerAttention},
    {"RotaryEmbedding", LowerRotaryEmbedding},
    {.name = "com.microsoft.Attention",
     .lower = LowerProjectingAttention,
     .limitations = "rotary embeddings, a shared cache, masks of rank 4",
     .findUnsupportedReason = CheckProjectingSupport},
    {.name = "com.microsoft.MultiHeadAttention",
     .lower = LowerMultiHeadAttention,
     .limitations = "packed inputs, a shared cache, the scores",
     .findUnsupportedReason = CheckMultiHeadSupport},
    {.name = "com.microsoft.RotaryEmbedding",
     .lower = LowerMicrosoftRotaryEmbedding,
     .limitations = "packed batches",
     .findUnsupportedReason = CheckRotarySupport},
};

} // namespace

Span<OperatorEntry> AttentionOperators() { return {AttentionEntries, std::size(AttentionEntries)}; }

} // namespace ulna::onnx
