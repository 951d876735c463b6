// The kernels whose data is int16.
#pragma once

#include "backends/cpu/kernels/Math.hpp"
#include "backends/cpu/kernels/int/ByteReals.hpp"

ULNA_BEGIN_KERNELS

/// Rounds with ties to even, and saturates.
template <typename D>
HWY_INLINE void StoreShorts(D /*d*/, std::int16_t* to, hn::Vec<D> steps, int offset = 0)
{
    const hn::Rebind<std::int16_t, D> shorts;
    hn::StoreU(hn::DemoteTo(shorts, hn::NearestInt(steps) + hn::Set(hn::RebindToSigned<D>(), offset)), shorts, to);
}

/// Calls convert(tag, to, from) on each vector of a QuantizeRows or a DequantizeRows, whose elements have these types.
template <typename Out, typename In, typename Rows, typename Convert>
HWY_INLINE void ConvertWideRows(const Rows block, const Convert& convert)
{
    const bool isOneRow = block.outputStride * sizeof *block.output == block.length * sizeof(Out) &&
                          block.inputStride * sizeof *block.input == block.length * sizeof(In);
    for (Size row = 0; row < (isOneRow ? 1 : block.rows); ++row)
    {
        auto* to = reinterpret_cast<Out*>(block.output + row * block.outputStride);
        const auto* from = reinterpret_cast<const In*>(block.input + row * block.inputStride);
        ForEachVector(block.length * (isOneRow ? block.rows : 1),
                      [&](auto d, Size i) __attribute__((always_inline)) { convert(d, to + i, from + i); });
    }
}

inline void QuantizeShorts(const QuantizeRows& block)
{
    ConvertWideRows<std::int16_t, float>(block, [block](auto d, std::int16_t* to, const float* from) {
        const auto steps = hn::LoadU(d, from) / hn::Set(d, block.scale);
        StoreShorts(
            d, to,
            hn::Clamp(hn::IfThenElseZero(hn::Eq(steps, steps), steps), hn::Set(d, block.low), hn::Set(d, block.high)));
    });
}

template <typename T>
void DequantizeWide(const DequantizeRows& block)
{
    ConvertWideRows<float, T>(block, [=]<typename D>(D d, float* to, const T* from) {
        const auto stored = hn::LoadU(hn::Rebind<T, D>(), from);
        if constexpr (sizeof(T) == 2)
            hn::StoreU(hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<D>(), stored)) * hn::Set(d, block.scale), d,
                       to);
        else
            hn::StoreU(hn::ConvertTo(d, stored), d, to);
    });
}

inline void RequantizeToShorts(const Requantization& argument, int offset)
{
    const Requantization block = argument;
    for (Size row = 0; row < block.rows; ++row)
    {
        const std::int32_t* sums = static_cast<const std::int32_t*>(block.sums) + row * block.sumStride;
        std::int16_t* output = reinterpret_cast<std::int16_t*>(block.output) + row * block.outputStride;
        ForEachVector(block.columns, [&]<typename D>(D d, Size c) {
            const hn::RebindToSigned<D> ints;
            const auto sum = hn::LoadU(ints, sums + c) + hn::LoadU(ints, block.biases + c);
            const auto steps = hn::ConvertTo(d, sum) * hn::LoadU(d, block.factors + c);
            StoreShorts(d, output + c, hn::Clamp(steps, hn::Set(d, -0x1p17F), hn::Set(d, 0x1p17F)), offset);
        });
    }
}

inline void SumWindow(const ShortWindow& argument)
{
    const ShortWindow window = argument;
    ForEachVector(window.channels, [&]<typename D>(D /*d*/, Size c) {
        const hn::RebindToSigned<D> ints;
        auto sum = hn::Zero(ints);
        for (Size y = 0; y < window.rows; ++y)
        {
            const std::int16_t* input = window.input + y * window.rowStride + c;
            const std::int32_t* weights = window.weights + y * window.weightRowStride + c;
            for (Size x = 0; x < window.columns; ++x)
                sum += hn::PromoteTo(ints, hn::LoadU(hn::Rebind<std::int16_t, D>(), input + x * window.columnStride)) *
                       hn::LoadU(ints, weights + x * window.channels);
        }
        hn::StoreU(sum, ints, window.sums + c);
    });
}

inline float QuantizeRow(const float* from, Size length, std::int16_t* to)
{
    // Without their signs, floats are ordered as their bits are, with infinity and NaN last.
    const hn::RebindToSigned<Tag> ints;
    // A floor on the peak keeps its reciprocal finite.
    auto bits = hn::BitCast(ints, Splat(0x1p-100F));
    for (Size i = 0; i < length; i += Lanes)
        bits = hn::Max(bits, hn::BitCast(ints, Magnitude(LoadUpTo(from + i, length - i))));
    const float peak = FirstLane(hn::BitCast(Tag(), hn::MaxOfLanes(ints, bits)));
    if (!(peak < Infinity))
        return __builtin_nanf("");

    constexpr auto mostSteps = static_cast<float>(MaxRowMagnitude);
    float factor = 32767 / peak;
    if (static_cast<float>(length) * 32767 > mostSteps)
    {
        Vec total = Splat(0);
        for (Size i = 0; i < length; i += Lanes)
            total = Fma(Magnitude(LoadUpTo(from + i, length - i)), Splat(factor), total);
        if (const float steps = FirstLane(SumOfLanes(total)); steps > mostSteps)
            factor *= mostSteps / steps;
    }
    Size used = 0;
    Size large = 0;
    for (Size i = 0; i < length; i += Lanes)
    {
        const Vec x = LoadUpTo(from + i, length - i);
        StoreShorts(Tag(), to + i, x * Splat(factor));
        used += static_cast<Size>(hn::CountTrue(Tag(), hn::Gt(Magnitude(x), Splat(0))));
        large += static_cast<Size>(hn::CountTrue(Tag(), hn::Gt(Magnitude(x), Splat(peak / 512))));
    }
    const bool hasOutliers = 16 * large < used && peak > 0x1p-100F;
    return hasOutliers ? __builtin_nanf("") : 1 / factor;
}

inline void DequantizeRow(const AccumulatorRow& argument, const Epilogue& ending)
{
    const AccumulatorRow row = argument;
    const Epilogue epilogue = ending;
    for (Size c = 0; c < row.columns; c += Lanes)
    {
        const Vec sum = hn::ConvertTo(Tag(), hn::LoadU(hn::RebindToSigned<Tag>(), row.sums + c));
        Vec result[1] = {sum * LoadUpTo(row.scales + c, row.columns - c) * Splat(row.rowScale)};
        if (row.biases)
            result[0] += LoadUpTo(row.biases + c, row.columns - c);
        if (row.residual)
            result[0] += LoadUpTo(row.residual + c, row.columns - c);
        Finish(result, epilogue);
        StoreUpTo(row.output + c, result[0], row.columns - c);
    }
}

ULNA_END_KERNELS
