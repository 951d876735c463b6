// ONNX Runtime's GroupQueryAttention: one step of a decoder's self-attention, with the update of its key-value cache.
//
// A cache is [batch, keyHeads, capacity, depth]. Sample b holds seqlens_k[b] + 1 tokens after the step, and the new
// ones are the last of those. The rows after them are never read.
//
//     0                start          length         capacity
//     | earlier tokens | new tokens   | spare        |
//
// The caller picks one of three kinds of cache:
//
//     growing   total_sequence_length is the past's length plus the new tokens, and the present has that many rows.
//     shared    The past has at least total_sequence_length rows, and the present has the past's shape.
//     sliding   The same shape, but the oldest tokens are dropped to make room (`sliding_window_cache`).
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Rearrange.hpp"
#include "graph/compose/Transformer.hpp"
#include "readers/onnx/ops/transformer/Attend.hpp"
#include "readers/onnx/ops/transformer/Rotary.hpp"

#include <algorithm>

namespace ulna::onnx
{
namespace
{

/// Where the node has each input. Those of the values follow those of the keys.
struct GroupQueryInputs
{
    static constexpr std::size_t queries = 0;
    static constexpr std::size_t keys = 1;
    static constexpr std::size_t pastKeys = 3;
    static constexpr std::size_t lastPlaces = 5; ///< seqlens_k
    static constexpr std::size_t totalLength = 6;
    static constexpr std::size_t cosines = 7;
    static constexpr std::size_t positions = 9;
    static constexpr std::size_t bias = 10;
    static constexpr std::size_t sinks = 11;
    static constexpr std::size_t keyScales = 12;
    static constexpr std::size_t queryGain = 14;
    static constexpr std::size_t keyGain = 15;
    static constexpr std::size_t queryCounts = 16; ///< query_seqlens
};

/// The queries, and the keys and values of the new tokens only.
Attention ReadNewTokens(const Call& call)
{
    using In = GroupQueryInputs;
    const SymShape counts = compose::MakeShape({call.Int("num_heads"), call.Int("kv_num_heads")});
    const Dim heads = counts[0];
    const Dim keyHeads = counts[1];
    Require(heads > 0 && keyHeads > 0 && heads % keyHeads == 0, "{} heads cannot share {} heads of keys", heads,
            keyHeads);
    Require(call.Has(In::keys) == call.Has(In::keys + 1), "it needs both keys and values, or neither");
    const auto split = [&](std::size_t input, const Dim& count) {
        const Term x = GetFloats(call, input);
        Require(x.Rank() == 3, "input {} must be [batch, length, heads * depth], not {}", input, x.Shape());
        return SplitHeads(x, count);
    };
    if (!call.Has(In::keys))
    {
        const Term all = split(In::queries, heads + 2 * keyHeads);
        return {all.Narrow(2, 0, heads), all.Narrow(2, heads, keyHeads), all.Narrow(2, heads + keyHeads, keyHeads)};
    }
    Attention fresh = {split(In::queries, heads), split(In::keys, keyHeads), split(In::keys + 1, keyHeads)};
    // A block that reads another block's cache has no new keys.
    const Dim count = fresh.keys.Size(1) == 0 ? 0 : fresh.queries.Size(1);
    const SymShape expected = {fresh.queries.Size(0), count, keyHeads, fresh.queries.Size(3)};
    Require(fresh.keys.Shape() == expected && fresh.values.Shape() == expected,
            "keys {} and values {} do not suit queries {}", GetTerm(call, In::keys).Shape(),
            GetTerm(call, In::keys + 1).Shape(), GetTerm(call, In::queries).Shape());
    return fresh;
}

/// Where a step's tokens lie in their sequences. No layer behind it depends on a block's own tensors, so the blocks of
/// a model share those layers.
struct DecoderStep
{
    Dim total;    ///< total_sequence_length
    Dim capacity; ///< Of the cache that the queries read.
    bool isFirst; ///< Whether it is a first prompt. Its shorter samples are padded at the end.
    Term starts;  ///< int32 [batch]
    Term lengths; ///< Likewise.
};

Term ReadPerSample(const Call& call, std::size_t input, const char* name, const Dim& batch)
{
    const Term given = GetTerm(call, input);
    Require(given.Type() == DataType::Signed32 && given.Shape().GetNumElements() == batch,
            "{} must be int32 [{}], not {}", name, batch, call.builder.Info(given.Id()));
    return given.Reshape({batch});
}

/// A carried cache starts with no rows. A sliding one cannot grow, so it then gets as many as its window needs.
Dim CountPastRows(const Call& call)
{
    const Dim rows = call.Has(GroupQueryInputs::pastKeys) ? GetTerm(call, GroupQueryInputs::pastKeys).Size(2) : 0;
    const bool slides = call.Has(GroupQueryInputs::pastKeys) && call.Flag("sliding_window_cache");
    return slides && rows == 0 ? Dim(std::clamp<std::int64_t>(call.Int("local_window_size", 0), 0, INT32_MAX)) : rows;
}

/// A past with no rows is replaced by zeros that suit the new rows. Models leave its depth open, so a carried one
/// starts with a depth of 0 too.
std::optional<Term> FindPast(const Call& call, std::size_t which, const Term& rows)
{
    const std::optional<Term> past = FindTerm(call, GroupQueryInputs::pastKeys + which);
    if (!past || past->Size(2) > 0)
        return past;
    return rows.Number(0).BroadcastTo({past->Size(0), past->Size(1), CountPastRows(call), rows.Size(3)});
}

Dim FindCapacity(const Call& call, const Dim& total, const Dim& added)
{
    using In = GroupQueryInputs;
    const Dim past = CountPastRows(call);
    if (call.Flag("sliding_window_cache"))
        return past + added;
    if (call.Has(In::queryCounts))
        return MaxOf(past, total);
    if (total == past + added)
        return past + added;
    Require(total <= past,
            "total_sequence_length is {}, but must be the {} past and {} new tokens together, or for a shared cache at "
            "most its {} rows",
            total, past, added, past);
    return past;
}

DecoderStep ReadStep(const Call& call, const Attention& fresh)
{
    using In = GroupQueryInputs;
    const Dim batch = fresh.queries.Size(0);
    const Dim count = fresh.queries.Size(1);
    const Dim total = call.Size(In::totalLength);
    const bool slides = call.Flag("sliding_window_cache");
    const bool isPadded = call.Has(In::queryCounts);
    Require(total > 0 && (total >= count || (slides && isPadded)),
            "total_sequence_length is {}, but there are {} new tokens", total, count);
    const Dim capacity = FindCapacity(call, total, fresh.keys.Size(1));
    const bool isFirst = !isPadded && total == count;

    // In other steps, the write to the cache is what refuses a seqlens_k that is out of range, at no cost.
    Term last = ReadPerSample(call, In::lastPlaces, "seqlens_k", batch);
    if (isFirst || isPadded || slides || fresh.keys.Size(1) == 0)
        last = CheckBelow(last, total);
    const Term lengths = last + 1;
    if (isPadded)
    {
        const Term counts = CheckBelow(ReadPerSample(call, In::queryCounts, "query_seqlens", batch), count + 1);
        return {total, capacity, isFirst, lengths - counts, lengths};
    }
    const Term starts = Same(count, 1) ? last : lengths - lengths.FromSize(count);
    return {total, capacity, isFirst, isFirst ? starts.Apply(BinaryFunction::Max, 0) : starts, lengths};
}

/// The position of each new token, for its rotation.
Term FindPositions(const Call& call, const DecoderStep& step, const Dim& count)
{
    using In = GroupQueryInputs;
    if (const std::optional<Term> given = FindTerm(call, In::positions))
    {
        Require(given->Rank() == 2, "position_ids must be [batch, length], not {}", given->Shape());
        // ONNX Runtime counts a first prompt's positions from the first that is given.
        return step.isFirst ? PlacesFrom(given->Flatten().Narrow(0, 0, 1), count) : given->Narrow(1, 0, count);
    }
    const Term places = PlacesFrom(step.starts, count);
    // Padding may lie past the end of the tables.
    return call.Has(In::queryCounts) ? places.Apply(BinaryFunction::Min, (step.lengths - 1).InsertAxis(1)) : places;
}

void NormalizeAndRotate(const Call& call, const DecoderStep& step, Attention& fresh)
{
    using In = GroupQueryInputs;
    Require(call.Has(In::queryGain) == call.Has(In::keyGain),
            "it needs both q_norm_weight and k_norm_weight, or neither");
    const auto normalize = [&](const Term& x, std::size_t gain, std::string_view epsilon) {
        const NormalizationDescriptor layer = {call.Float(epsilon, call.Float("qk_norm_epsilon", 1e-6F)), false};
        const Term weights = GetFloats(call, gain).Reshape({x.Size(3)});
        return Term(call.builder, compose::Normalize(call.builder, layer, x.Id(), 3, weights.Id()));
    };
    if (call.Has(In::queryGain))
    {
        fresh.queries = normalize(fresh.queries, In::queryGain, "q_norm_epsilon");
        fresh.keys = normalize(fresh.keys, In::keyGain, "k_norm_epsilon");
    }
    if (call.Int("do_rotary", 0) != 1)
        return;
    const Angles angles = LookUpAngles(call, In::cosines, FindPositions(call, step, fresh.queries.Size(1)));
    const bool interleaved = call.Int("rotary_interleaved", 0) == 1;
    fresh.queries = Rotate(fresh.queries, angles, interleaved);
    if (fresh.keys.Size(1) > 0)
        fresh.keys = Rotate(fresh.keys, angles, interleaved);
}

/// How a cache stores its numbers: as floats, as int8, or as two to a byte with the first in the low bits and 8 added
/// to each. Both functions take tensors with their heads first.
class CacheEncoding
{
public:
    /// `which` is 0 for the keys and 1 for the values.
    CacheEncoding(const Call& call, std::size_t which, const Term& rows) : m_Type(GetTerm(call, 0).Type())
    {
        const std::size_t mode =
            call.Choice(which == 0 ? "k_quant_type" : "v_quant_type", {"NONE", "PER_TENSOR", "PER_CHANNEL"});
        if (mode == 0)
            return;
        const std::int64_t bits = call.Int("kv_cache_bit_width", 0);
        Require(bits == 4 || bits == 8, "kv_cache_bit_width must be 4 or 8, not {}", bits);
        m_Type = bits == 8 ? DataType::Signed8 : DataType::Unsigned8;
        m_Scales = GetFloats(call, GroupQueryInputs::keyScales + which)
                       .Reshape(mode == 1 ? SymShape{} : SymShape{rows.Size(1), 1, rows.Size(3)});
    }

    Term Encode(const Term& rows) const
    {
        if (!m_Scales)
            return rows.As(m_Type);
        const Term whole = (rows / *m_Scales).Apply(UnaryFunction::Round);
        if (m_Type == DataType::Signed8)
            return whole.As(m_Type);
        const Dim bytes = rows.Size(3) / 2;
        const Term pairs = (whole.Apply(UnaryFunction::Clamp, -8, 7) + 8)
                               .Reshape({rows.Size(0), rows.Size(1), rows.Size(2), bytes, 2});
        return (pairs.Narrow(4, 0, 1) + pairs.Narrow(4, 1, 1) * 16).MergeAxesFrom(3).As(m_Type);
    }

    Term Decode(const Term& cache) const
    {
        const Term stored = cache.As(DataType::Float32);
        if (!m_Scales)
            return stored;
        if (m_Type == DataType::Signed8)
            return stored * *m_Scales;
        const Term bytes = stored.InsertAxis(4);
        const Term high = (bytes / 16).Apply(UnaryFunction::Floor);
        return (compose::Concatenate({bytes - high * 16, high}, 4).MergeAxesFrom(3) - 8) * *m_Scales;
    }

private:
    DataType m_Type;
    std::optional<Term> m_Scales;
};

/// The past with the new rows written from `starts` on, after it has been extended to `capacity` rows.
Term ExtendCache(const std::optional<Term>& past, const Term& rows, const Term& starts, const Dim& capacity)
{
    GraphBuilder& builder = rows.Builder();
    const Dim kept = past ? past->Size(2) : 0;
    SymShape shape = rows.Shape();
    shape[2] = kept;
    if (past)
        Require(past->Shape() == shape && past->Type() == rows.Type(), "expects a past {}, but has {}",
                SymInfo(shape, rows.Type()), builder.Info(past->Id()));
    shape[2] = capacity - kept;
    const auto filler = [&] { return rows.Number(0).BroadcastTo(shape); };
    const Term room = !past ? filler() : shape[2] == 0 ? *past : compose::Concatenate({*past, filler()}, 2);
    return rows.Size(2) == 0 ? room : WriteRows(room, starts, rows);
}

/// How many of the first tokens a sliding cache has dropped, once it has been given `tokens`. When it is full, it drops
/// all that the next token's window does not need.
Term CountDropped(const Term& tokens, const Dim& rows, std::int64_t window)
{
    const Term batchSize = tokens.FromSize(rows - window + 1);
    const Term beyond = (tokens - tokens.FromSize(window)).Apply(BinaryFunction::Max, 0);
    return beyond.Apply(BinaryFunction::FloorDiv, batchSize) * batchSize;
}

/// For each sample, `count` indices of an axis from `starts` on. Any beyond its end repeat the last.
Term TakeRun(const Term& x, unsigned axis, const Term& starts, const Dim& count)
{
    const Term places = PlacesFrom(starts, count).Apply(BinaryFunction::Min, starts.FromSize(x.Size(axis) - 1));
    return {x.Builder(), compose::Take(x.Builder(), x.Id(), places.Id(), {.axis = axis, .batchAxes = 1})};
}

/// The bias has a column for each token of the sequence. This gives it one for each row of the cache.
Term ReadScoreBias(const Call& call, const DecoderStep& step, const std::optional<Term>& dropped)
{
    const Term bias = GetFloats(call, GroupQueryInputs::bias);
    Require(bias.Rank() == 4 && bias.Size(3) == step.total, "attention_bias must be [batch, heads, length, {}], not {}",
            step.total, bias.Shape());
    if (!dropped)
        return {call.builder, compose::CropOrPad(call.builder, bias.Id(), {step.capacity})};
    return TakeRun(bias.BroadcastTo({dropped->Size(0), bias.Size(1), bias.Size(2), step.total}), 3, *dropped,
                   step.capacity);
}

void ReadSoftmaxOptions(const Call& call, Attention& attention)
{
    if (call.Float("scale", 0) != 0)
        attention.scale = call.Float("scale");
    attention.softcap = call.Float("softcap", 0);
    attention.sinks = FindFloats(call, GroupQueryInputs::sinks);
    if (!attention.sinks && call.Int("smooth_softmax", 0) == 1)
        attention.sinks = attention.queries.Number(0).BroadcastTo({attention.queries.Size(2)});
}

/// The scores before or after the softmax. Either way those of hidden keys are 0.
Term ShowScores(const Call& call, const Attention& attention, const Dim& total)
{
    const std::int64_t shown = call.Int("qk_output", 0);
    Require(shown == 1 || shown == 2, "qk_output must be 1 or 2 for it to give its scores, not {}", shown);
    const AttentionSteps steps = DecomposeAttention(attention);
    return (shown == 1 ? FindVisible(attention).Select(steps.masked, 0) : steps.weights).Narrow(3, 0, total);
}

Results LowerGroupQueryAttention(const Call& call)
{
    using In = GroupQueryInputs;
    Require(call.Has(In::pastKeys) == call.Has(In::pastKeys + 1),
            "it needs both past keys and past values, or neither");
    const std::int64_t window = std::min<std::int64_t>(call.Int("local_window_size", -1), INT32_MAX);
    const bool causal = call.Flag("causal", true);
    Require(causal || window == -1, "it cannot have a local window unless it is causal");
    Attention attention = ReadNewTokens(call);
    const DecoderStep step = ReadStep(call, attention);
    NormalizeAndRotate(call, step, attention);

    // A sliding cache first takes the new tokens, which the queries read together with the old ones, and then drops
    // some.
    std::optional<Term> dropped;
    std::optional<Term> shift;
    if (call.Flag("sliding_window_cache"))
    {
        const Dim rows = CountPastRows(call);
        Require(window > 0 && rows >= window, "a sliding cache of {} rows cannot hold a local window of {}", rows,
                window);
        dropped = CountDropped(step.starts, rows, window);
        shift = CountDropped(step.lengths, rows, window) - *dropped;
    }
    const Term starts = dropped ? step.starts - *dropped : step.starts;
    const Term lengths = dropped ? step.lengths - *dropped : step.lengths;

    Results results(3);
    for (const std::size_t which : {0U, 1U})
    {
        Term& operand = which == 0 ? attention.keys : attention.values;
        const Term rows = SwapHeads(operand);
        const CacheEncoding encoding(call, which, rows);
        const Term encoded = encoding.Encode(rows);
        const std::optional<Term> past = FindPast(call, which, encoded);
        const Term cache = ExtendCache(past, encoded, starts, step.capacity);
        operand = SwapHeads(encoding.Decode(cache));
        results[1 + which] = (shift && past ? TakeRun(cache, 2, *shift, past->Size(2)) : cache).Id();
    }

    // A window of 0 hides every key, whereas to the primitive it means no window.
    attention.visible = {starts, window == 0 ? lengths * 0 : lengths, causal,
                         static_cast<unsigned>(std::max<std::int64_t>(window, 0))};
    ReadSoftmaxOptions(call, attention);
    if (call.Has(In::bias))
    {
        attention.AddMask(ReadScoreBias(call, step, dropped));
        attention.mayHideAll = true;
    }
    results[0] = JoinHeads(call, Attend(attention));
    if (call.Wants(3))
        results.push_back(LikeInput(call, ShowScores(call, attention, step.total)));
    return results;
}

std::string CheckGroupQuerySupport(const NodeAttributes& attrs)
{
    return attrs.Flag("sliding_window_cache") && attrs.Wants(3) ? "with the scores of a sliding cache" : "";
}

constexpr OperatorEntry GroupQueryEntries[] = {
    {.name = "com.microsoft.GroupQueryAttention",
     .lower = LowerGroupQueryAttention,
     .limitations = "the scores of a sliding cache",
     .findUnsupportedReason = CheckGroupQuerySupport},
};

} // namespace

Span<OperatorEntry> GroupQueryOperators() { return {GroupQueryEntries, std::size(GroupQueryEntries)}; }

} // namespace ulna::onnx
