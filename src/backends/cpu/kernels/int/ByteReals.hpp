// Kernels between quantized elements and floats.
#pragma once

#include "backends/cpu/kernels/int/Bytes.hpp"

ULNA_BEGIN_KERNELS

/// Makes one row of rows that have no gaps between them.
template <typename Rows>
HWY_INLINE Rows Joined(Rows block)
{
    if (block.outputStride == block.length && block.inputStride == block.length)
    {
        block.length *= block.rows;
        block.rows = 1;
    }
    return block;
}

/// A row that is shorter than a vector of bytes, padded.
struct ShortRow
{
    ShortRow(const float* from, Size length) { __builtin_memcpy(reals, from, length * sizeof(float)); }
    float reals[ByteLanes] = {};
};

/// Stores stepsOf(x, y) for each vector of the input's rows, and of rows that lie likewise from `second` on.
template <typename Function>
HWY_INLINE void MapReals(const QuantizeRows& rows, const float* second, const Function stepsOf)
{
    const QuantizeRows block = Joined(rows);
    const auto bytesOf = [&](const float* x, const float* y) __attribute__((always_inline)) {
        return Unscramble(FromSteps(stepsOf(LoadReals(x), LoadReals(y)), block.result));
    };
    const Size last = block.length - ByteLanes;
    for (Size row = 0; row < block.rows; ++row)
    {
        Byte* output = block.output + row * block.outputStride;
        const float* x = block.input + row * block.inputStride;
        const float* y = second + row * block.inputStride;
        if (last < 0)
        {
            Byte bytes[ByteLanes];
            Store(bytes, bytesOf(ShortRow(x, block.length).reals, ShortRow(y, block.length).reals));
            __builtin_memcpy(output, bytes, block.length);
            continue;
        }
        for (Size i = 0; i < block.length; i += ByteLanes)
        {
            const Size at = i < last ? i : last;
            Store(output + at, bytesOf(x + at, y + at));
        }
    }
}

inline void Quantize(const QuantizeRows& block)
{
    MapReals(block, block.input, [scale = block.scale](const Reals& x, const Reals&) __attribute__((always_inline)) {
        return Tame(x / SplatReal(scale));
    });
}

inline void BlendRows(const QuantizeRows& block, const float* second, float weight)
{
    MapReals(block, second, [weight](const Reals& x, const Reals& y) __attribute__((always_inline)) {
        return x + SplatReal(weight) * (y - x);
    });
}

inline void BlendColumns(const ResizeRow& given)
{
    static_assert(Lanes <= ResizeSlack);
    const ResizeRow row = given;
    for (Size x = 0; x < row.outputWidth; ++x)
    {
        const ResizeTap tap = row.taps[x];
        const Vec weight = Splat(tap.weight);
        float* output = row.output + x * row.outputStride;
        for (Size c = 0; c < row.channels; c += Lanes)
        {
            const Vec low = Load(row.top + tap.low + c);
            Store(output + c, low + weight * (Load(row.top + tap.high + c) - low));
        }
    }
}

inline void Dequantize(const DequantizeRows& rows)
{
    const DequantizeRows block = Joined(rows);
    const auto convert = [&](float* to, const Byte* from) __attribute__((always_inline)) {
        StoreReals(to, ToSteps(Scramble(Load(from)), block.coding) * SplatReal(block.scale));
    };
    const Size last = block.length - ByteLanes;
    for (Size row = 0; row < block.rows; ++row)
    {
        float* output = block.output + row * block.outputStride;
        const Byte* input = block.input + row * block.inputStride;
        if (last < 0)
        {
            Byte bytes[ByteLanes] = {};
            float reals[ByteLanes];
            __builtin_memcpy(bytes, input, block.length);
            convert(reals, bytes);
            __builtin_memcpy(output, reals, block.length * sizeof(float));
            continue;
        }
        for (Size i = 0; i < last; i += ByteLanes)
            convert(output + i, input + i);
        convert(output + last, input + last);
    }
}

/// Calls convert(tag, i) on whole vectors of floats, then on single ones.
template <typename Convert>
HWY_INLINE void ForEachVector(Size length, const Convert& convert)
{
    Size i = 0;
    for (; i + Lanes <= length; i += Lanes)
        convert(Tag(), i);
    for (; i < length; ++i)
        convert(hn::CappedTag<float, 1>(), i);
}

inline void IntsToFloats(float* to, const int* from, Size length)
{
    ForEachVector(length, [=]<typename D>(D d, Size i) {
        hn::StoreU(hn::ConvertTo(d, hn::LoadU(hn::RebindToSigned<D>(), from + i)), d, to + i);
    });
}

inline void ExtendRange(const float* row, Size length, float& low, float& high)
{
    Vec least = Splat(low);
    Vec most = Splat(high);
    const auto take = [&](Vec below, Vec above) __attribute__((always_inline)) {
        least = IfLess(below, least, below, least);
        most = IfLess(most, above, above, most);
    };
    Size i = 0;
    for (; i + 4 * Lanes <= length; i += 4 * Lanes)
    {
        // Only the last step depends on the round before.
        Vec below = Splat(low);
        Vec above = Splat(high);
#pragma GCC unroll 4
        for (Size k = 0; k < 4; ++k)
        {
            const Vec x = Load(row + i + k * Lanes);
            below = IfLess(x, below, x, below);
            above = IfLess(above, x, x, above);
        }
        take(below, above);
    }
    for (; i < length; ++i)
        take(Splat(row[i]), Splat(row[i]));
    low = FirstLane(hn::MinOfLanes(Tag(), least));
    high = FirstLane(MaxOfLanes(most));
}

ULNA_END_KERNELS
