// The softmax of attention, around the product with the values:
//
//     score[n] = masks(cap(scale * product[n]))                    first pass, which also finds the peak
//     term[n]  = exp(score[n] - peak) / 2^headroom                 second pass, which also sums the terms
//     result   = (sum of term[n] * value[n]) / sum of the terms    after the product, on far fewer numbers
//
// The peak may miss a NaN, but that key's term still carries it to the sum.
#pragma once

#include "backends/cpu/kernels/AttentionKernels.hpp"
#include "backends/cpu/kernels/f32/Normalize.hpp"

ULNA_BEGIN_KERNELS

namespace attention
{

constexpr float LaneIndices[MaxLanes] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

/// The first `count` lanes of `x`, and then minus infinity.
ULNA_INLINE Vec KeepFirst(Vec x, Size count)
{
    return IfLess(Load(LaneIndices), Splat(static_cast<float>(count)), x, Splat(-Infinity));
}

/// Applies one row of the masks to the scores of `count` keys, from `key` on.
ULNA_INLINE Vec ApplyMasks(Vec scores, const ScoreRules& rules, const MaskRows* masks, Size row, Size key, Size count)
{
    for (Size k = 0; k < rules.maskCount; ++k)
    {
        const MaskRows& mask = masks[k];
        const Size at = row * mask.rowStride + (mask.isScalar ? 0 : key);
        if (!mask.isBoolean)
        {
            const float* addends = static_cast<const float*>(mask.elements) + at;
            scores = scores + (mask.isScalar ? Splat(*addends) : LoadUpTo(addends, count));
            continue;
        }
        const unsigned char* conditions = static_cast<const unsigned char*>(mask.elements) + at;
        unsigned char padded[Lanes] = {};
        for (Size i = 0; !mask.isScalar && count < Lanes && i < count; ++i)
            padded[i] = conditions[i];
        const Vec kept = mask.isScalar ? Splat(*conditions) : LoadBytes(count < Lanes ? padded : conditions);
        scores = IfLess(Splat(0), kept, scores, Splat(rules.fill));
    }
    return scores;
}

/// A key is hidden if the masks take a score of 0 below the first bound, as minus infinity and the lowest float do. Its
/// term is then 0 beside that of a key which they leave above the second, unless a score is itself near overflow.
constexpr float HiddenBelow = -1e38F;
constexpr float VisibleAbove = -1e37F;

/// A row with no visible key is left whole, since all its keys then count.
inline KeyRange TrimHidden(const ScoreRules& rules, const MaskRows* masks, KeyRange keys)
{
    const auto masked = [&](Size key, Size count) { return ApplyMasks(Splat(0), rules, masks, 0, key, count); };
    const auto areHidden = [&](Size key) {
        return !AnyLess(Splat(0), IfLess(masked(key, Lanes), Splat(HiddenBelow), Splat(0), Splat(1)));
    };
    const auto at = [&](Size key) { return FirstLane(masked(key, 1)); };
    KeyRange kept = keys;
    while (kept.end - kept.begin >= Lanes && areHidden(kept.end - Lanes))
        kept.end -= Lanes;
    while (kept.end > kept.begin && at(kept.end - 1) < HiddenBelow)
        --kept.end;
    if (kept.end == kept.begin || !(at(kept.end - 1) > VisibleAbove))
        return keys;
    while (kept.end - kept.begin >= Lanes && areHidden(kept.begin))
        kept.begin += Lanes;
    while (at(kept.begin) < HiddenBelow)
        ++kept.begin;
    return kept;
}

/// Returns the largest of score(products, offset, count) along a row, which it fills up to whole vectors with minus
/// infinity. `Changes` says whether the scores differ from the products, and so must be stored.
template <bool Changes, typename Score>
ULNA_INLINE float FindPeak(float* row, Size length, const Score& score)
{
    Vec peak = Splat(-Infinity);
    Vec other = peak;
    Size i = 0;
    for (; i + Lanes < length; i += Lanes)
    {
        const Vec x = score(Load(row + i), i, Lanes);
        if constexpr (Changes)
            Store(row + i, x);
        // The two accumulators take turns, so that a step does not wait for the one just before it.
        const Vec larger = AtLeast(x, other);
        other = peak;
        peak = larger;
    }
    const Vec last = KeepFirst(score(Load(row + i), i, length - i), length - i);
    Store(row + i, last);
    return FirstLane(MaxOfLanes(AtLeast(AtLeast(peak, other), last)));
}

/// The first pass, over the keys `own` of row `r`, which start at `row`.
ULNA_INLINE float ScoreRow(const ScoreRules& rules, const MaskRows* masks, Size r, KeyRange own, float* row)
{
    const Size length = own.end - own.begin;
    if (rules.isPlain)
        return FindPeak<false>(row, length, [](Vec x, Size, Size) { return x; });
    const Vec scale = Splat(rules.scale);
    if (rules.maskCount == 1 && !masks->isBoolean && !masks->isScalar && !(rules.softcap > 0))
    {
        const float* addends = static_cast<const float*>(masks->elements) + r * masks->rowStride + own.begin;
        return FindPeak<true>(row, length,
                              [=](Vec x, Size i, Size count) { return x * scale + LoadUpTo(addends + i, count); });
    }
    const Vec cap = Splat(rules.softcap);
    return FindPeak<true>(row, length, [&](Vec x, Size i, Size count) {
        const Vec score = rules.softcap > 0 ? cap * Tanh(x * scale / cap) : x * scale;
        return ApplyMasks(score, rules, masks, r, own.begin + i, count);
    });
}

/// What turns a distance from the peak into a power of two.
ULNA_INLINE float RateOf(const ScoreRules& rules) { return rules.isPlain ? rules.scale * Log2OfE : Log2OfE; }

ULNA_INLINE void Clear(float* row, Size length)
{
    for (Size i = 0; i < length; i += Lanes)
        StoreUpTo(row + i, Splat(0), length - i);
}

inline void Weigh(const ScoreRules& itsRules, const ScoreRows& argument)
{
    const ScoreRules rules = itsRules;
    const ScoreRows block = argument;
    const Vec rate = Splat(RateOf(rules));
    const Vec headroom = Splat(rules.headroom);
    const Size together = RowsTogether(block.keys.end - block.keys.begin);
    // An empty range may lie anywhere, so it is moved into the block.
    const auto rangeOf = [&](Size r) {
        const KeyRange own = block.ranges ? block.ranges[r] : block.keys;
        return own.begin < own.end ? own : KeyRange{block.keys.begin, block.keys.begin};
    };
    for (Size first = 0; first < block.rows; first += together)
    {
        const Size end = Least(first + together, block.rows);
        for (Size r = first; r < end; ++r)
        {
            const KeyRange own = rangeOf(r);
            float* row = block.scores + r * block.stride + (own.begin - block.keys.begin);
            block.totals[r].peak = own.begin < own.end ? ScoreRow(rules, block.masks, r, own, row) : -Infinity;
        }
        for (Size r = first; r < end; ++r)
        {
            const KeyRange own = rangeOf(r);
            const Size before = own.begin - block.keys.begin;
            const Size length = (own.end - own.begin + Lanes - 1) & -Lanes;
            float* row = block.scores + r * block.stride + before;
            TermTotal& total = block.totals[r];
            // A wholly masked part has terms of 0, since another part of its row may have finite scores.
            const Vec peak = Splat(total.peak == -Infinity ? 0 : total.peak);
            const auto addTerms = [=](Size begin, Size count, Vec sum) __attribute__((always_inline)) {
                for (Size i = begin; i < begin + count; i += Lanes)
                {
                    const Vec term = BoundedExp2((Load(row + i) - peak) * rate, headroom);
                    Store(row + i, term);
                    sum = sum + term;
                }
                return sum;
            };
            const float sum = total.sum = FirstLane(SumRow(length, Splat(0), addTerms));
            Clear(row - before, before);
            Clear(row + length, block.keys.end - own.begin - length);
            if (rules.zeroesNaN && __builtin_isnan(sum))
                Clear(row, length);
        }
    }
}

/// Brings the parts of one row, and its sink, to a common peak. It leaves each part's factor in place of its peak, and
/// returns the sum of all the terms.
ULNA_INLINE double AlignParts(const ScoreRules& rules, TermTotal* totals, Size parts, Size stride, const float* sink)
{
    float peak = sink ? *sink : -Infinity;
    for (Size p = 0; p < parts; ++p)
        peak = totals[p * stride].peak > peak ? totals[p * stride].peak : peak;
    const auto factorOf = [&](float score, float headroom) {
        return FirstLane(BoundedExp2(Splat((score - peak) * RateOf(rules)), Splat(headroom)));
    };
    double sum = sink ? factorOf(*sink, rules.headroom) : 0;
    for (Size p = 0; p < parts; ++p)
    {
        TermTotal& total = totals[p * stride];
        total.peak = factorOf(total.peak, 0);
        sum += double{total.peak} * total.sum;
    }
    return sum;
}

inline bool Divide(const ScoreRules& rules, const RowParts& argument)
{
    const RowParts block = argument;
    // The factor of a row whose terms are all 0, or have a NaN.
    const float undefined = rules.zeroesNaN ? 0 : __builtin_nanf("");
    Vec nanIfNotFinite = Splat(0);
    for (Size r = 0; r < block.rows; ++r)
    {
        const float* sums = block.sums + r * block.sumStride;
        float* output = block.output + r * block.outputStride;
        TermTotal* totals = block.totals + r;
        Vec check = Splat(0);
        const auto store = [&](Size c, Vec result) {
            StoreUpTo(output + c, result, block.width - c);
            check = check + (result - result); // NOLINT(misc-redundant-expression): NaN unless it is finite.
        };
        if (block.parts == 1 && !block.sinks)
        {
            const Vec factor = Splat(totals->sum > 0 ? 1 / totals->sum : undefined);
            for (Size c = 0; c < block.width; c += Lanes)
                store(c, LoadUpTo(sums + c, block.width - c) * factor);
        }
        else
        {
            const float* sink = block.sinks ? block.sinks + r * block.sinkStride : nullptr;
            const double sum = AlignParts(rules, totals, block.parts, block.rows, sink);
            for (Size c = 0; c < block.width; c += Lanes)
            {
                DoubleSum total;
                for (Size p = 0; p < block.parts; ++p)
                    total.Add(LoadUpTo(sums + p * block.rows * block.sumStride + c, block.width - c) *
                              Splat(sum > 0 ? totals[p * block.rows].peak : undefined));
                store(c, total.Round(sum > 0 ? 1 / sum : 1));
            }
        }
        nanIfNotFinite = nanIfNotFinite + check;
    }
    return FirstLane(SumOfLanes(nanIfNotFinite)) == 0;
}

} // namespace attention

ULNA_END_KERNELS
