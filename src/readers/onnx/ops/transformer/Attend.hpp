// What the attention operators share.
// Between a node's inputs and outputs, tensors are [batch, length, heads, depth], as the primitives have them.
#pragma once

#include "readers/onnx/ops/Terms.hpp"

namespace ulna::onnx
{

/// To and from [batch, heads, length, depth].
Term SwapHeads(const Term& x);
/// From [batch, length, heads * depth], or from [batch, heads, length, depth].
Term SplitHeads(const Term& x, const Dim& heads);
/// Back to the form and the type of the node's first input.
ValueId JoinHeads(const Call& call, const Term& x);

/// Puts a cache, which has its heads first, before new keys or values.
Term AfterPast(const std::optional<Term>& past, const Term& fresh);
/// The places [batch, count] of `count` rows that follow each sample's start.
Term PlacesFrom(const Term& starts, const Dim& count);
/// Overwrites rows of a cache [batch, heads, capacity, depth] with `rows` [batch, heads, count, depth], from each
/// sample's start on. A run fails if they do not fit. It is one Scatter, which the engine can make in place.
Term WriteRows(const Term& cache, const Term& starts, const Term& rows);

/// A size as int32 [1].
Term SizeAsVector(GraphBuilder& builder, const Dim& size);
/// The same integers. A run fails if one of them is negative, or is not below `limit`.
Term CheckBelow(const Term& integers, const Dim& limit);

/// The keys that each query sees. The fields mean what they do for the DecoderAttention primitive.
struct VisibleKeys
{
    Term positions;
    Term lengths;
    bool causal = true;
    unsigned window = 0;
};

struct Attention
{
    Term queries;
    Term keys;
    Term values;
    /// They broadcast to [batch, heads, queries, keys]. Floats are added, and bools say which keys a query sees.
    std::vector<Term> masks = {};
    std::optional<VisibleKeys> visible = {};
    std::optional<float> scale = {};
    float softcap = 0;
    std::optional<Term> sinks = {}; ///< [heads]
    bool mayHideAll = false;        ///< Whether the masks may leave a query with no key. Its result is then 0.

    /// The default is as precise as the queries.
    double Scale() const;
    /// Combines it with the last mask if that is of the same kind.
    void AddMask(const Term& mask);
};

/// One primitive, unless it is in float64.
Term Attend(const Attention& attention);

/// The steps of attention, for the operators that output one of them. All but `result` are [batch, heads, queries,
/// keys], or broadcast to that.
struct AttentionSteps
{
    Term scaled;
    Term capped;
    Term masked; ///< Minus infinity where a key is hidden.
    Term weights;
    Term result;
};

AttentionSteps DecomposeAttention(const Attention& attention);
/// Bools that broadcast to the scores. The attention must have `visible`.
Term FindVisible(const Attention& attention);

} // namespace ulna::onnx
