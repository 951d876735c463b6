// ONNX Runtime's attention operators for encoders and for Whisper. They hide padding by adding a large negative number
// to its scores, so a sample that is all padding still attends to it.
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Matrices.hpp"
#include "readers/onnx/ops/Quantization.hpp"
#include "readers/onnx/ops/transformer/Attend.hpp"

namespace ulna::onnx
{
namespace
{

using enum CompareFunction;

/// A padding mask holds flags for the keys of each sample or of each query. Or it is a vector: the lengths [batch], the
/// ends and then the starts [2 * batch], or the lengths and then offsets that only GPUs need [3 * batch + 2].
Term FindUnpadded(const Attention& attention, const Term& mask)
{
    const Dim batch = attention.queries.Size(0);
    if (mask.Rank() == 2 || mask.Rank() == 3)
        return (mask.Rank() == 2 ? mask.InsertAxis(1) : mask).InsertAxis(1).Is(Greater, 0);
    if (mask.Rank() != 1 || (mask.Size(0) != batch && mask.Size(0) != 2 * batch && mask.Size(0) != 3 * batch + 2))
        Throw<UnimplementedException>("a mask {} is not supported", mask.Shape());
    const auto perSample = [&](const Dim& first) { return mask.Narrow(0, first, batch).Reshape({batch, 1, 1, 1}); };
    const Term keys = mask.Count(attention.keys.Size(1));
    const Term beforeEnd = keys.Is(Less, perSample(0));
    if (mask.Size(0) != 2 * batch)
        return beforeEnd;
    return beforeEnd.Apply(BinaryFunction::And, keys.Is(GreaterEqual, perSample(batch)));
}

/// Query k sees the past and the first k + 1 new keys, but ONNX Runtime hides nothing from the last query. That differs
/// from causal attention only where there are more new keys than queries.
void HideLaterKeys(Attention& attention, const Dim& pastLength)
{
    GraphBuilder& builder = attention.queries.Builder();
    const Dim count = attention.queries.Size(1);
    const Term first = SizeAsVector(builder, pastLength);
    const Term all = SizeAsVector(builder, attention.keys.Size(1));
    if (attention.keys.Size(1) <= pastLength + count)
        attention.visible = {first, all};
    else if (count > 1)
    {
        const Term queries = (first + first.Count(count)).InsertAxis(1);
        const Term lastSeen = queries.Is(Less, queries.FromSize(pastLength + count - 1)).Select(queries, all);
        attention.AddMask(first.Count(attention.keys.Size(1)).Is(LessEqual, lastSeen));
    }
}

/// Reads the attributes that these operators share, and applies a padding mask and a bias for the scores.
void ReadMasking(const Call& call, Attention& attention, const std::optional<Term>& padding,
                 const std::optional<Term>& bias, const Dim& pastLength)
{
    if (call.Float("scale", 0) != 0)
        attention.scale = call.Float("scale");
    if (padding)
        attention.AddMask(FindUnpadded(attention, *padding)
                              .Select(attention.queries.Number(0), call.Float("mask_filter_value", -10000)));
    if (bias)
        attention.AddMask(*bias);
    if (call.Flag("unidirectional"))
        HideLaterKeys(attention, pastLength);
}

struct ProjectedInputs
{
    Term all; ///< The queries, keys and values, side by side.
    DataType type;
    std::optional<Term> padding;
    std::optional<Term> past; ///< The keys stacked on the values.
    std::optional<Term> bias;
};

/// The rest of the operators that project their own input.
Results AttendToProjection(const Call& call, const ProjectedInputs& in)
{
    const Dim width = in.all.Size(-1);
    std::vector<std::int64_t> widths = call.Ints("qkv_hidden_sizes");
    if (widths.empty())
        widths.assign(3, width.Pin() / 3);
    const SymShape sizes = compose::MakeShape(widths);
    Require(widths.size() == 3 && sizes[0] + sizes[1] + sizes[2] == width && in.all.Rank() == 3,
            "its projection {} does not hold queries, keys and values {}", in.all.Shape(), sizes);
    std::vector<Term> parts;
    Dim begin = 0;
    for (const Dim& size : sizes)
    {
        parts.push_back(SplitHeads(in.all.Narrow(2, begin, size), call.Int("num_heads")));
        begin += size;
    }
    for (unsigned k = 0; in.past && k < 2; ++k)
    {
        const SymShape shape = {in.past->Size(1), in.past->Size(2), in.past->Size(3), in.past->Size(4)};
        parts[k + 1] = AfterPast(in.past->Narrow(0, k, 1).Reshape(shape), parts[k + 1]);
    }
    Attention attention = {parts[0], parts[1], parts[2]};
    ReadMasking(call, attention, in.padding, in.bias, in.past ? in.past->Size(3) : 0);
    Results results = {Attend(attention).MergeAxesFrom(2).As(in.type).Id()};
    if (call.Wants(1))
    {
        const std::vector both = {SwapHeads(parts[1]).InsertAxis(0), SwapHeads(parts[2]).InsertAxis(0)};
        results.push_back(compose::Concatenate(both, 0).As(in.type).Id());
    }
    return results;
}

Results LowerProjectingAttention(const Call& call)
{
    const Term weights = GetFloats(call, 1);
    Require(weights.Rank() == 2, "weights {} do not hold three matrices", weights.Shape());
    return AttendToProjection(
        call, {.all = compose::MultiplyMatrices(GetFloats(call, 0), weights, false, FindFloats(call, 2)),
               .type = GetTerm(call, 0).Type(),
               .padding = FindTerm(call, 3),
               .past = FindFloats(call, 4),
               .bias = FindFloats(call, 5)});
}

/// Only its projection is quantized.
Results LowerQuantizedAttention(const Call& call)
{
    Require(GetTerm(call, 1).Rank() == 2, "weights {} do not hold three matrices", GetTerm(call, 1).Shape());
    const OptionalValues operands = {call.Input(0),    call.Input(1),    call.Input(3), call.Input(4),
                                     call.Optional(6), call.Optional(7), call.Input(2)};
    const Term all(call.builder, LowerAs(call, "com.microsoft.MatMulIntegerToFloat", 1, operands)[0]);
    return AttendToProjection(call, {.all = all.Widened(),
                                     .type = all.Type(),
                                     .padding = FindTerm(call, 5),
                                     .past = FindFloats(call, 8),
                                     .bias = {}});
}

std::string CheckProjectingSupport(const NodeAttributes& attrs)
{
    if (attrs.Flag("do_rotary"))
        return "with rotary embeddings";
    return attrs.Flag("past_present_share_buffer") ? "with a shared cache" : "";
}

/// Where an operator that is given its queries, keys and values has its other inputs.
struct MultiHeadInputs
{
    std::size_t bias;
    std::size_t padding;
    std::size_t scoreBias;
    std::size_t pastKeys; ///< The past values, and the number of rows of a shared cache that are in use, follow.
    std::size_t beamOrigins = 9;
};

/// The queries, and the keys and values of the new tokens. Their three biases lie side by side.
Attention ReadOperands(const Call& call, std::size_t biasInput)
{
    const std::int64_t heads = call.Int("num_heads");
    // Packed operands are [batch, length, heads, 2 or 3, depth].
    const auto unpack = [&](std::size_t input, unsigned index, unsigned count) {
        const Term x = GetFloats(call, input);
        Require(x.Rank() == 5 && x.Size(2) == heads && x.Size(3) == count && !call.Has(biasInput),
                "expects no bias, and input {} packed as [batch, length, {}, {}, depth], not {}", input, heads, count,
                x.Shape());
        return x.Narrow(3, index, 1).MergeAxesFrom(3);
    };
    Dim begin = 0;
    const auto read = [&](std::size_t input) {
        Term x = GetFloats(call, input);
        // Keys and values that come split into heads have had their biases.
        if (call.Has(biasInput) && x.Rank() == 3)
        {
            x = x + GetFloats(call, biasInput).Narrow(0, begin, x.Size(2));
            begin += x.Size(2);
        }
        return SplitHeads(x, heads);
    };
    if (!call.Has(1))
        return {unpack(0, 0, 3), unpack(0, 1, 3), unpack(0, 2, 3)};
    if (!call.Has(2))
        return {read(0), unpack(1, 0, 2), unpack(1, 1, 2)};
    return {read(0), read(1), read(2)};
}

/// Beam search leaves each row in the cache of the beam that wrote it. `origins` [batch, beams, capacity] names that
/// beam for each row that a beam reads. `past` is [batch * beams, heads, length, depth], and so is the result.
Term FollowBeams(const Term& past, const Term& origins)
{
    Require(origins.Rank() == 3 && origins.Size(0) * origins.Size(1) == past.Size(0),
            "cache_indirection {} does not suit a cache of {} beams", origins.Shape(), past.Size(0));
    if (origins.Size(1) == 1)
        return past;
    GraphBuilder& builder = past.Builder();
    const Term byPlace =
        past.Reshape({origins.Size(0), origins.Size(1), past.Size(1), past.Size(2), past.Size(3)}).MoveAxis(3, 1);
    const Term beams = origins.Narrow(2, 0, past.Size(2)).MoveAxis(2, 1);
    const Term picked(builder, compose::Take(builder, byPlace.Id(), beams.Id(), {.axis = 2, .batchAxes = 2}));
    return picked.MoveAxis(1, 3).Reshape(past.Shape());
}

Results AttendWithCache(const Call& call, const MultiHeadInputs& at)
{
    Require(call.Has(at.pastKeys) == call.Has(at.pastKeys + 1), "it needs both past keys and past values, or neither");
    Attention attention = ReadOperands(call, at.bias);
    const bool hasPast = call.Has(at.pastKeys);
    const bool isShared = hasPast && call.Has(at.pastKeys + 2);
    const Dim pastLength = isShared ? call.Size(at.pastKeys + 2) : hasPast ? GetTerm(call, at.pastKeys).Size(2) : 0;

    Results results(3);
    for (const std::size_t which : {0U, 1U})
    {
        Term& operand = which == 0 ? attention.keys : attention.values;
        const std::optional<Term> past = FindFloats(call, at.pastKeys + which);
        if (!isShared)
        {
            operand = AfterPast(past, operand);
            results[1 + which] = LikeInput(call, SwapHeads(operand));
            continue;
        }
        const Dim length = pastLength + operand.Size(1);
        Require(past->Rank() == 4 && pastLength >= 0 && length <= past->Size(2),
                "a shared cache {} has no room for {} tokens after {}", past->Shape(), operand.Size(1), pastLength);
        const Term cache = WriteRows(*past, SizeAsVector(call.builder, pastLength), SwapHeads(operand));
        results[1 + which] = LikeInput(call, cache);
        operand = call.Has(at.beamOrigins)
                      ? AfterPast(FollowBeams(cache.Narrow(2, 0, pastLength), GetTerm(call, at.beamOrigins)), operand)
                      : SwapHeads(cache.Narrow(2, 0, length));
    }
    ReadMasking(call, attention, FindTerm(call, at.padding), FindFloats(call, at.scoreBias), pastLength);
    results[0] = JoinHeads(call, Attend(attention));
    if (call.Wants(3))
        results.push_back(LikeInput(call, DecomposeAttention(attention).masked));
    return results;
}

Results LowerMultiHeadAttention(const Call& call)
{
    return AttendWithCache(call, {.bias = 3, .padding = 4, .scoreBias = 5, .pastKeys = 6});
}

/// The same for one token, with its inputs in another order.
Results LowerDecoderMaskedAttention(const Call& call)
{
    return AttendWithCache(call, {.bias = 10, .padding = 3, .scoreBias = 4, .pastKeys = 5});
}

std::string CheckDecoderMaskedSupport(const NodeAttributes& attrs)
{
    return attrs.Has(1) && attrs.Has(2) ? "" : "with packed inputs";
}

constexpr OperatorEntry MultiHeadEntries[] = {
    {.name = "com.microsoft.Attention",
     .lower = LowerProjectingAttention,
     .limitations = "rotary embeddings, a shared cache, masks of rank 4",
     .findUnsupportedReason = CheckProjectingSupport},
    {.name = "com.microsoft.DecoderMaskedMultiHeadAttention",
     .lower = LowerDecoderMaskedAttention,
     .limitations = "packed inputs",
     .findUnsupportedReason = CheckDecoderMaskedSupport},
    {"com.microsoft.MultiHeadAttention", LowerMultiHeadAttention},
    {.name = "com.microsoft.QAttention",
     .lower = LowerQuantizedAttention,
     .limitations = "rotary embeddings, a shared cache, masks of rank 4",
     .findUnsupportedReason = CheckProjectingSupport},
};

} // namespace

Span<OperatorEntry> MultiHeadOperators() { return {MultiHeadEntries, std::size(MultiHeadEntries)}; }

} // namespace ulna::onnx
