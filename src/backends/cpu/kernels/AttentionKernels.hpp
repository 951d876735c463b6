// The kernels of attention and of rotary embeddings. The rules of Kernels.hpp hold here too.
//
// A *row* is one query of one head. Its scores become the softmax's *terms*, the terms weigh the values, and only that
// weighted sum is divided by the sum of the terms. A row's keys may be taken in several *parts*, each with its own
// peak.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"

namespace ulna::cpu
{

constexpr Size MaxMasks = 2;

/// The keys [begin, end).
struct KeyRange
{
    Size begin;
    Size end;
};

/// One mask, for some evenly spaced rows.
struct MaskRows
{
    const void* elements; ///< At key 0 of the first row.
    Size rowStride;
    bool isBoolean;
    bool isScalar; ///< A row has one element, for all its keys.
};

/// How a product of a query and a key becomes a term. The first four fields are as in the descriptors.
struct ScoreRules
{
    float scale;
    float softcap;
    float fill;
    bool zeroesNaN;
    /// There is no cap, mask or sink, and the scale is positive. Peaks are then of the products, before the scale.
    bool isPlain;
    /// The largest term is 2^-headroom. With no more than 2^headroom keys, a weighted sum then cannot overflow.
    float headroom;
    Size maskCount;
};

/// What the division needs to know of one part of a row.
struct TermTotal
{
    float peak; ///< The largest score.
    float sum;  ///< Of the terms.
};

/// Products to turn into terms, in place. Each row has room for one more vector after its last key.
struct ScoreRows
{
    Size rows;
    float* scores; ///< At `keys.begin`.
    Size stride;
    KeyRange keys;
    /// If not null, the part of `keys` that each row sees. Its other terms become 0.
    const KeyRange* ranges;
    MaskRows masks[MaxMasks];
    TermTotal* totals; ///< One for each row.
};

/// The weighted sums of some rows, in one or more parts, and where the results go. With one part they may be the same.
struct RowParts
{
    Size rows;
    Size parts;
    Size width;
    TermTotal* totals; ///< [parts, rows]. They are overwritten.
    float* sums;       ///< [parts, rows] of rows of `width`.
    Size sumStride;
    float* output;
    Size outputStride;
    const float* sinks; ///< May be null.
    Size sinkStride;
};

/// The keys or the values of some positions and key heads, where they lie.
struct CacheRows
{
    const float* first;
    Size positions;
    Size positionStride;
    Size headStride;
    Size length; ///< Of one key or value.
};

/// One pass over keys or values, for the `heads * group` rows that read them.
struct CachePass
{
    CacheRows cache;
    CacheRows next; ///< What the caller reads afterwards, to prefetch. It may have no positions.
    Size heads;
    Size group;
    const float* input;
    Size inputStride;
    float* output; ///< Each row has room for whole vectors.
    Size outputStride;
};

/// Evenly spaced rows for a rotary embedding. The output may be the input.
struct RotaryRows
{
    Size rows;
    Size length;
    Size pairs;
    bool interleaved;
    bool sharesAngles; ///< Each pair has one cosine and one sine, and not two.
    const float* input;
    Size inputStride;
    const float* cosines;
    const float* sines;
    Size angleStride;
    float* output;
    Size outputStride;
};

struct AttentionKernels
{
    /// Takes from both ends of a range the keys that the first row of the masks hides.
    KeyRange (*trimHidden)(const ScoreRules&, const MaskRows* masks, KeyRange keys);
    void (*weigh)(const ScoreRules&, const ScoreRows&);
    /// Returns whether all the results are finite.
    bool (*divide)(const ScoreRules&, const RowParts&);

    /// The rows of a pass that share each load of a key or a value.
    Size rowsTogether;
    void (*multiplyKeys)(const CachePass&);   ///< From queries to products.
    void (*multiplyValues)(const CachePass&); ///< From terms to weighted sums.

    void (*rotate)(const RotaryRows&);
};

} // namespace ulna::cpu
