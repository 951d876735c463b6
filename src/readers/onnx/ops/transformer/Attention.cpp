// ONNX's own Attention.
#include "readers/onnx/ops/transformer/Attend.hpp"

#include <limits>

namespace ulna::onnx
{
namespace
{

/// From opset 24, a mask may stop short of the last keys, which it then hides.
Term ExtendMask(const Term& mask, const Dim& keys)
{
    if (mask.Rank() == 0 || mask.Size(-1) >= keys)
        return mask;
    SymShape missing = mask.Shape();
    missing[mask.Axis(-1)] = keys - mask.Size(-1);
    const double hidden = IsFloatType(mask.Type()) ? -std::numeric_limits<double>::infinity() : 0;
    return compose::Concatenate({mask, mask.Number(hidden).BroadcastTo(missing)}, -1);
}

/// Hides the keys that are padding, and those outside each query's window. Nothing if it hides none.
std::optional<VisibleKeys> ReadVisibleKeys(const Call& call, const Attention& attention)
{
    // Places are int32. A window that reaches this far is taken to have no end, so that their sums cannot overflow.
    constexpr std::int64_t farthest = 1 << 29;
    const std::int64_t left = call.Int("left_window_size", -1);
    const std::int64_t givenRight = call.Int("right_window_size", -1);
    Require(left >= -1 && givenRight >= -1, "its window cannot reach {} to the left and {} to the right", left,
            givenRight);
    const std::int64_t right = call.Flag("is_causal") ? 0 : givenRight;
    const bool endsLeft = left >= 0 && left < farthest;
    const bool endsRight = right >= 0 && right < farthest;
    if (!endsLeft && !endsRight && !call.Has(6))
        return std::nullopt;

    // The primitive's window ends at the query, so a query that looks ahead is placed that much later.
    const std::int64_t ahead = endsRight ? right : 0;
    const Dim pastLength = call.Has(4) ? GetTerm(call, 4).Size(2) : 0;
    VisibleKeys visible = {.positions = SizeAsVector(call.builder, pastLength + ahead),
                           .lengths = SizeAsVector(call.builder, attention.keys.Size(1)),
                           .causal = endsRight,
                           .window = endsLeft ? static_cast<unsigned>(left + 1 + ahead) : 0};
    if (call.Has(6))
    {
        Require(!call.Has(4), "it cannot have both a past and the lengths of its keys");
        const Term lengths = GetTerm(call, 6).Reshape({attention.queries.Size(0)});
        visible.lengths = lengths.Apply(UnaryFunction::Clamp, 0, 2 * farthest).As(DataType::Signed32);
        visible.positions = visible.lengths + SizeAsVector(call.builder, ahead - attention.queries.Size(1));
    }
    return visible;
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
    attention.softcap = call.Float("softcap", 0);
    attention.visible = ReadVisibleKeys(call, attention);
    if (const std::optional<Term> mask = FindTerm(call, 3))
    {
        const Term given = mask->Type() == DataType::Boolean ? *mask : mask->As(queries.Type());
        attention.AddMask(call.opset < 24 ? given : ExtendMask(given, keys.Size(1)));
        attention.mayHideAll = true;
    }

    const ValueId presentKeys = LikeInput(call, SwapHeads(keys));
    const ValueId presentValues = SwapHeads(values).As(GetTerm(call, 2).Type()).Id();
    if (!call.Wants(3))
        return {JoinHeads(call, Attend(attention)), presentKeys, presentValues};
    const AttentionSteps steps = DecomposeAttention(attention);
    const std::array scores = {steps.scaled, steps.capped, steps.masked, steps.weights};
    const std::int64_t shown = call.Int("qk_matmul_output_mode", 0);
    Require(shown >= 0 && shown < std::ssize(scores), "qk_matmul_output_mode cannot be {}", shown);
    return {JoinHeads(call, steps.result), presentKeys, presentValues,
            LikeInput(call, scores[static_cast<std::size_t>(shown)])};
}

constexpr OperatorEntry AttentionEntries[] = {{"Attention", LowerAttention}};

} // namespace

Span<OperatorEntry> AttentionOperators() { return {AttentionEntries, std::size(AttentionEntries)}; }

} // namespace ulna::onnx
