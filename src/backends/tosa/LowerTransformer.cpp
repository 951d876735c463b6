// Attention and rotary embeddings, by their formulas.
#include "Lowerings.hpp"

#include <limits>
#include <numeric>

namespace ulna::tosa
{
namespace
{

Value SwapHeads(Value x) { return Transpose(x, {0, 2, 1, 3}); }

/// Gives [batch, heads, length, depth], with each shared head repeated.
Value ByHead(Value operand, unsigned heads)
{
    const Value x = SwapHeads(operand);
    const TensorShape& shape = x.Shape();
    const TensorShape runs = {shape[0], shape[1], heads / shape[1], shape[2], shape[3]};
    return Reshape(Broadcast(Reshape(x, WithSize(runs, 2, 1)), runs), WithSize(shape, 1, heads));
}

/// Scaled, capped and masked, as [batch, heads, queries, keys].
Value MakeScores(const DecoderAttentionDescriptor& layer, Operands inputs, std::size_t firstMask)
{
    const TensorInfo& floats = inputs[0].info;
    const Value keys = Transpose(ByHead(inputs[1].value, floats.GetShape()[2]), {0, 1, 3, 2});
    Value scores = MultiplyMatrices({SwapHeads(inputs[0].value), floats}, {keys, floats}) * layer.layer.scale;
    if (layer.softcap > 0)
        scores = Apply(Op::Tanh, {scores * (1.0 / layer.softcap)}) * layer.softcap;
    for (std::size_t k = firstMask; k < inputs.size(); ++k)
    {
        const Value mask = inputs[k].value;
        scores =
            mask.Type() == DataType::Boolean ? Select(mask, scores, Scalar(scores, layer.layer.fill)) : scores + mask;
    }
    return scores;
}

/// Which keys each query sees, as [batch or 1, 1, queries or 1, keys]. A position may be any int32, so nothing is added
/// to it.
Value FindSeen(const DecoderAttentionDescriptor& layer, Operands inputs)
{
    using At = DecoderAttentionInputs;
    if (layer.window > 1U << 30)
        Refuse("it takes windows of up to 2^30 keys");
    const auto count = [&](unsigned slot, unsigned axis) {
        std::vector<double> indices(inputs[slot].info.GetShape()[1]);
        std::iota(indices.begin(), indices.end(), 0);
        const Value vector = inputs[0].value.graph->AddConstant(DataType::Signed32, indices);
        return Reshape(vector, WithSize({1, 1, 1, 1}, axis, vector.Channels()));
    };
    const auto bySample = [&](unsigned slot) {
        return Reshape(inputs[slot].value, {inputs[slot].value.Channels(), 1, 1, 1});
    };
    const Value keys = count(1, 3);
    Value seen = Apply(Op::Greater, {bySample(At::lengths), keys});
    if (!layer.causal && layer.window == 0)
        return seen;
    const Value ahead = keys - count(0, 2);
    const Value position = bySample(At::positions);
    if (layer.causal)
        seen = Apply(Op::LogicalAnd, {seen, Apply(Op::GreaterEqual, {position, ahead})});
    if (layer.window > 0)
        seen = Apply(Op::LogicalAnd, {seen, Apply(Op::Greater, {ahead + layer.window, position})});
    return seen;
}

} // namespace

Value Lower(const AttentionDescriptor& layer, Operands inputs, const TensorInfo& result)
{
    const Value weights = Softmax(MakeScores({.layer = layer}, inputs, 3));
    return SwapHeads(MultiplyMatrices({layer.zeroesNaN ? ZeroIfNaN(weights) : weights, result},
                                      {ByHead(inputs[2].value, result.GetShape()[2]), result}));
}

Value Lower(const DecoderAttentionDescriptor& layer, Operands inputs, const TensorInfo& result)
{
    using At = DecoderAttentionInputs;
    const unsigned heads = result.GetShape()[2];
    const Value seen = FindSeen(layer, inputs);
    Value scores = MakeScores(layer, inputs, At::FirstMask(layer));
    scores = Select(seen, scores, Scalar(scores, -std::numeric_limits<double>::infinity()));
    if (layer.hasSinks)
    {
        const Value sinks = Reshape(inputs[At::sinks].value, {1, heads, 1, 1});
        scores = Concat({scores, Broadcast(sinks, WithSize(scores.Shape(), 3, 1))}, 3);
    }
    const Value zero = Scalar(scores, 0);
    const Value weights = Select(seen, Slice(Softmax(scores), 3, 0, seen.Channels()), zero);
    // A weight of 0 would not hide a NaN in a spare row.
    const Value isUsed = Transpose(Reduce(Op::ReduceAny, seen, 2), {0, 3, 1, 2});
    return SwapHeads(MultiplyMatrices({layer.layer.zeroesNaN ? ZeroIfNaN(weights) : weights, result},
                                      {ByHead(Select(isUsed, inputs[2].value, zero), heads), result}));
}

Value Lower(const RotaryDescriptor& layer, Operands inputs, const TensorInfo& /*result*/)
{
    const Value x = inputs[0].value;
    const unsigned last = x.Rank() - 1;
    const unsigned pairs = layer.size / 2;
    // The first or the second element of each pair.
    const auto member = [&](Value rows, unsigned which) {
        if (rows.Channels() == pairs)
            return rows;
        if (!layer.interleaved)
            return Slice(rows, last, which * pairs, pairs);
        const Value listed =
            Reshape(rows, {static_cast<unsigned>(rows.Shape().GetNumElements() / layer.size), pairs, 2});
        return Reshape(Slice(listed, 2, which, 1), WithSize(rows.Shape(), last, pairs));
    };
    const Value turned = Slice(x, last, 0, layer.size);
    const Value a = member(turned, 0);
    const Value b = member(turned, 1);
    const Value first = a * member(inputs[1].value, 0) - b * member(inputs[2].value, 0);
    const Value second = b * member(inputs[1].value, 1) + a * member(inputs[2].value, 1);
    const unsigned run = layer.interleaved ? 1 : pairs;
    const TensorShape runs = {static_cast<unsigned>(a.Shape().GetNumElements() / run), run};
    const Value joined = Reshape(Concat({Reshape(first, runs), Reshape(second, runs)}, 1), turned.Shape());
    const unsigned rest = x.Channels() - layer.size;
    return rest == 0 ? joined : Concat({joined, Slice(x, last, layer.size, rest)}, last);
}

} // namespace ulna::tosa
