// Softmax and normalization of rows of floats. The output may be the input.
//
//     softmax:        y[i] = exp(beta * (x[i] - max)) / sum of those terms         passes: max, terms and sum, scale
//     its logarithm:  y[i] = beta * (x[i] - max) - log(that sum)                   passes: max, sum, result
//     normalization:  y[i] = (x[i] - mean) / sqrt(variance + epsilon) * gain[i] + bias[i]
//                                                                                  passes: mean, variance, result
//
// An RMS norm takes the mean to be 0. Each pass runs along a row while it is in L1, with one or two accumulators. The
// statistics of up to eight rows wait on the stack between passes.
#pragma once

#include "backends/cpu/kernels/f32/Reduce.hpp"

ULNA_BEGIN_KERNELS

/// Each pass ends by merging lanes and dividing, and the row's next pass must wait for that. Taking several rows
/// through a pass together gives the core other work meanwhile. They are limited to about 8 KiB, which fits in any L1.
constexpr Size MostRowsTogether = 8;
ULNA_INLINE Size RowsTogether(Size length) { return Least(1 + 2048 / length, MostRowsTogether); }

/// The last vector of rows of one length. It steps back over the one before it, or is partial if it is the only one.
/// A pass that works in place loads it before it stores any other, and stores it last.
class RowEnd
{
public:
    explicit RowEnd(Size length)
        : m_Before((length - 1) / Lanes * Lanes), m_Start(Most(length - Lanes, 0)), m_Count(Least(length, Lanes))
    {
        float isOwn[Lanes];
        for (Size i = 0; i < Lanes; ++i)
            isOwn[i] = m_Start + i >= m_Before && i < m_Count ? 1 : 0;
        m_IsOwn = Load(isOwn);
    }

    /// How many elements the other vectors cover.
    Size Before() const { return m_Before; }
    Size Start() const { return m_Start; }
    ULNA_INLINE Vec Read(const float* row) const { return LoadUpTo(row + m_Start, m_Count); }
    ULNA_INLINE void Write(float* row, Vec x) const { StoreUpTo(row + m_Start, x, m_Count); }
    /// Zeroes the lanes that another vector covers, or that lie past the end.
    ULNA_INLINE Vec Own(Vec x) const { return IfLess(Splat(0), m_IsOwn, x, Splat(0)); }

private:
    Vec m_IsOwn;
    Size m_Before;
    Size m_Start;
    Size m_Count;
};

/// Folds whole vectors into two accumulators in turn, so that a step does not wait for the one just before it.
template <typename Step>
ULNA_INLINE void FoldRow(const float* row, Size length, Vec& even, Vec& odd, const Step& step)
{
    Size i = 0;
    for (; i + Lanes < length; i += 2 * Lanes)
    {
        even = step(even, Load(row + i));
        odd = step(odd, Load(row + i + Lanes));
    }
    if (i < length)
        even = step(even, Load(row + i));
}

/// A longer row is summed in blocks of this many elements, and the blocks in double.
constexpr Size RowBlockLength = 64 * Lanes;

/// Gives the sum of a row's terms in every lane. add(first, count, total) adds those of some whole vectors to `total`.
template <typename Add>
ULNA_INLINE Vec SumRow(Size length, Vec last, const Add& add)
{
    if (length <= RowBlockLength)
        return SumOfLanes(add(0, length, last));
    DoubleSum total;
    total.Add(last);
    for (Size first = 0; first < length; first += RowBlockLength)
        total.Add(add(first, Least(RowBlockLength, length - first), Splat(0)));
    return Splat(static_cast<float>(total.AddLanes()));
}

/// The same for step(total, elements), which adds the terms of one vector of elements.
template <typename Step>
ULNA_INLINE Vec SumSteps(const float* row, Size length, Vec last, const Step& step)
{
    return SumRow(length, last, [&](Size first, Size count, Vec odd) __attribute__((always_inline)) {
        Vec even = Splat(0);
        FoldRow(row + first, count, even, odd, step);
        return even + odd;
    });
}

/// Whether float32 is enough for a row with these statistics. It is not if the squares overflow or underflow, or if
/// the mean is so large that its own rounding would show beside the spread.
ULNA_INLINE bool SuitsFloat(float mean, float variance, float epsilon)
{
    constexpr float mostDeviations = 16;
    return variance + epsilon > 1e-30F && variance + epsilon < Infinity &&
           mean * mean <= mostDeviations * mostDeviations * variance;
}

[[gnu::noinline]] inline void NormalizeInDouble(const float* x, float* y, Size length, double epsilon,
                                                const NormalizationTerms& terms)
{
    const auto count = static_cast<double>(length);
    const double mean = terms.centred ? ReduceRow<Reduction::Sum>(x, length, 0) / count : 0;
    double squares[4] = {};
    Size i = 0;
    for (; i + 4 <= length; i += 4)
    {
        ULNA_UNROLL
        for (Size k = 0; k < 4; ++k)
            squares[k] += (x[i + k] - mean) * (x[i + k] - mean);
    }
    for (; i < length; ++i)
        squares[0] += (x[i] - mean) * (x[i] - mean);
    const double scale = 1 / __builtin_sqrt((squares[0] + squares[1] + squares[2] + squares[3]) / count + epsilon);
    // Rounded here as in the model, so that a quotient that float32 can hold is exact before the gain and the bias.
    for (i = 0; i < length; ++i)
        y[i] = static_cast<float>((x[i] - mean) * scale);
    for (i = 0; terms.gain && i < length; i += Lanes)
    {
        const Size rest = length - i;
        const Vec bias = terms.bias ? LoadUpTo(terms.bias + i, rest) : Splat(0);
        StoreUpTo(y + i, Fma(LoadUpTo(y + i, rest), LoadUpTo(terms.gain + i, rest), bias), rest);
    }
}

/// The variance is taken about the mean, in a pass of its own, since the mean of the squares would cancel.
inline void Normalize(const RowBlock& argument, const NormalizationTerms& itsTerms)
{
    const RowBlock block = argument;
    const NormalizationTerms terms = itsTerms;
    if (terms.isStrict)
    {
        for (Size r = 0; r < block.rows; ++r)
            NormalizeInDouble(block.a + r * block.aStride, block.output + r * block.outputStride, block.length,
                              block.alpha, terms);
        return;
    }
    const RowEnd end(block.length);
    const Vec count = Splat(static_cast<float>(block.length));
    const Vec lastGain = terms.gain ? end.Read(terms.gain) : Splat(1);
    const Vec lastBias = terms.bias ? end.Read(terms.bias) : Splat(0);
    const Size together = RowsTogether(block.length);
    for (Size first = 0; first < block.rows; first += together)
    {
        const Size rows = Least(together, block.rows - first);
        Vec means[MostRowsTogether];
        float variances[MostRowsTogether];
        Vec scales[MostRowsTogether];
        for (Size r = 0; r < rows; ++r)
        {
            means[r] = Splat(0);
            if (!terms.centred)
                continue;
            const float* x = block.a + (first + r) * block.aStride;
            const auto add = [](Vec total, Vec next) { return total + next; };
            means[r] = SumSteps(x, end.Before(), end.Own(end.Read(x)), add) / count;
        }
        for (Size r = 0; r < rows; ++r)
        {
            const float* x = block.a + (first + r) * block.aStride;
            const Vec mean = means[r];
            const Vec last = end.Own(end.Read(x) - mean);
            const auto addSquare = [&](Vec total, Vec next) { return Fma(next - mean, next - mean, total); };
            const Vec variance = SumSteps(x, end.Before(), last * last, addSquare) / count;
            variances[r] = FirstLane(variance);
            scales[r] = Splat(1) / SquareRoot(variance + Splat(block.alpha));
        }
        for (Size r = 0; r < rows; ++r)
        {
            const float* x = block.a + (first + r) * block.aStride;
            float* y = block.output + (first + r) * block.outputStride;
            const Vec mean = means[r];
            if (!SuitsFloat(FirstLane(mean), variances[r], block.alpha))
            {
                NormalizeInDouble(x, y, block.length, block.alpha, terms);
                continue;
            }
            const Vec scale = scales[r];
            const Vec last = Fma((end.Read(x) - mean) * scale, lastGain, lastBias);
            for (Size i = 0; i < end.Before(); i += Lanes)
            {
                const Vec standard = (Load(x + i) - mean) * scale;
                Store(y + i, terms.bias   ? Fma(standard, Load(terms.gain + i), Load(terms.bias + i))
                             : terms.gain ? standard * Load(terms.gain + i)
                                          : standard);
            }
            end.Write(y, last);
        }
    }
}

// A softmax subtracts the row's maximum before it multiplies by beta, since that subtraction is exact for the elements
// near the maximum. The maximum may miss a NaN, but that element's term still carries it to the sum and the whole row.

/// The sum of a softmax's terms, for its logarithm. The peaks' terms of 1 are counted apart, since they would swamp the
/// tiny ones that are all of a near-certain element's result.
ULNA_INLINE Vec PeakTerm(Vec exponent) { return IfEqual(exponent, Splat(0), Splat(1), Splat(0)); }
ULNA_INLINE Vec OtherTerm(Vec exponent) { return IfEqual(exponent, Splat(0), Splat(0), BoundedExp2(exponent)); }
ULNA_INLINE Vec LogOfTerms(Vec peaks, Vec others)
{
    // The rounding error of the sum is put back, to first order.
    const Vec sum = peaks + others;
    return Log(sum) + (others - (sum - peaks)) / sum;
}

/// For rows shorter than a vector. Each lane computes one row.
template <bool IsLog>
void SoftmaxOfShortRows(const RowBlock& block)
{
    const Vec sign = Splat(block.alpha < 0 ? -1 : 1);
    const Vec rate = Splat(block.alpha * Log2OfE) * sign;
    float columns[Lanes][Lanes] = {};
    for (Size first = 0; first < block.rows; first += Lanes)
    {
        const Size rows = Least(Lanes, block.rows - first);
        Vec peak = Splat(-Infinity);
        for (Size i = 0; i < block.length; ++i)
        {
            for (Size r = 0; r < rows; ++r)
                columns[i][r] = block.a[(first + r) * block.aStride + i];
            peak = AtLeast(peak, Load(columns[i]) * sign);
        }
        Vec sum = Splat(0);
        Vec peaks = Splat(0);
        for (Size i = 0; i < block.length; ++i)
        {
            const Vec shifted = Load(columns[i]) * sign - peak;
            const Vec term = IsLog ? OtherTerm(shifted * rate) : BoundedExp2(shifted * rate);
            Store(columns[i], IsLog ? shifted * Splat(block.alpha) * sign : term);
            sum = sum + term;
            peaks = peaks + PeakTerm(shifted * rate);
        }
        if constexpr (IsLog)
            sum = LogOfTerms(peaks, sum);
        for (Size i = 0; i < block.length; ++i)
        {
            Store(columns[i], IsLog ? Load(columns[i]) - sum : Load(columns[i]) / sum);
            for (Size r = 0; r < rows; ++r)
                block.output[(first + r) * block.outputStride + i] = columns[i][r];
        }
    }
}

/// The element that has the largest term, in every lane.
ULNA_INLINE Vec PeakOf(const float* row, const RowEnd& end, bool isSmallest)
{
    Vec even = end.Read(row);
    Vec odd = even;
    if (isSmallest)
    {
        FoldRow(row, end.Before(), even, odd, [](Vec peak, Vec next) { return AtMost(next, peak); });
        return Splat(0) - MaxOfLanes(Splat(0) - AtMost(even, odd));
    }
    FoldRow(row, end.Before(), even, odd, [](Vec peak, Vec next) { return AtLeast(next, peak); });
    return MaxOfLanes(AtLeast(even, odd));
}

inline void Softmax(const RowBlock& argument)
{
    const RowBlock block = argument;
    if (block.length < Lanes)
        return SoftmaxOfShortRows<false>(block);
    const RowEnd end(block.length);
    const Vec rate = Splat(block.alpha * Log2OfE);
    const Size together = RowsTogether(block.length);
    for (Size first = 0; first < block.rows; first += together)
    {
        const Size rows = Least(together, block.rows - first);
        Vec peaks[MostRowsTogether];
        Vec lasts[MostRowsTogether];
        Vec scales[MostRowsTogether];
        for (Size r = 0; r < rows; ++r)
            peaks[r] = PeakOf(block.a + (first + r) * block.aStride, end, block.alpha < 0);
        for (Size r = 0; r < rows; ++r)
        {
            const float* x = block.a + (first + r) * block.aStride;
            float* y = block.output + (first + r) * block.outputStride;
            const Vec peak = peaks[r];
            lasts[r] = BoundedExp2((Load(x + end.Start()) - peak) * rate);
            const auto addTerms = [=](Size begin, Size count, Vec sum) __attribute__((always_inline)) {
                for (Size i = begin; i < begin + count; i += Lanes)
                {
                    const Vec term = BoundedExp2((Load(x + i) - peak) * rate);
                    Store(y + i, term);
                    sum = sum + term;
                }
                return sum;
            };
            scales[r] = Splat(1) / SumRow(end.Before(), end.Own(lasts[r]), addTerms);
        }
        for (Size r = 0; r < rows; ++r)
        {
            float* y = block.output + (first + r) * block.outputStride;
            const Vec scale = scales[r];
            for (Size i = 0; i < end.Before(); i += Lanes)
                Store(y + i, Load(y + i) * scale);
            Store(y + end.Start(), lasts[r] * scale);
        }
    }
}

inline void LogSoftmax(const RowBlock& argument)
{
    const RowBlock block = argument;
    if (block.length < Lanes)
        return SoftmaxOfShortRows<true>(block);
    const RowEnd end(block.length);
    const Vec beta = Splat(block.alpha);
    const Vec rate = Splat(block.alpha * Log2OfE);
    const Size together = Least(RowsTogether(block.length), Lanes);
    for (Size first = 0; first < block.rows; first += together)
    {
        const Size rows = Least(together, block.rows - first);
        Vec peaks[MostRowsTogether];
        // A lane for each row, so that one logarithm serves them all.
        float counts[Lanes] = {};
        float sums[Lanes] = {};
        for (Size r = 0; r < rows; ++r)
            peaks[r] = PeakOf(block.a + (first + r) * block.aStride, end, block.alpha < 0);
        for (Size r = 0; r < rows; ++r)
        {
            const float* x = block.a + (first + r) * block.aStride;
            const Vec peak = peaks[r];
            const Vec last = (end.Read(x) - peak) * rate;
            Vec count = end.Own(PeakTerm(last));
            const auto addTerm = [&](Vec sum, Vec next) __attribute__((always_inline)) {
                const Vec exponent = (next - peak) * rate;
                count = count + PeakTerm(exponent);
                return sum + OtherTerm(exponent);
            };
            sums[r] = FirstLane(SumSteps(x, end.Before(), end.Own(OtherTerm(last)), addTerm));
            counts[r] = FirstLane(SumOfLanes(count));
        }
        Store(sums, LogOfTerms(Load(counts), Load(sums)));
        for (Size r = 0; r < rows; ++r)
        {
            const float* x = block.a + (first + r) * block.aStride;
            float* y = block.output + (first + r) * block.outputStride;
            const Vec peak = peaks[r];
            const Vec logarithm = Splat(sums[r]);
            const Vec last = (end.Read(x) - peak) * beta - logarithm;
            for (Size i = 0; i < end.Before(); i += Lanes)
                Store(y + i, (Load(x + i) - peak) * beta - logarithm);
            end.Write(y, last);
        }
    }
}

ULNA_END_KERNELS
