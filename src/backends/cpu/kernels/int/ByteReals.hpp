// Kernels between quantized values and floats:
//
//     quantize:    q = clamp(round(x / scale) + zeroPoint)
//     dequantize:  x = (q - zeroPoint) * scale
//     blend:       low + weight * (high - low), the two passes of a quantized linear resize
//
// Each takes one vector of bytes, and so four of floats, at a time. The last vector of a row overlaps the one before.
#pragma once

#include "backends/cpu/kernels/int/Bytes.hpp"

ULNA_BEGIN_KERNELS

/// Calls convert(to, x, y) on each vector of bytes' worth of a QuantizeRows or a DequantizeRows. `x` is in the input,
/// and `y` at the same place from `second` on.
template <typename Out, typename Rows, typename In, typename Convert>
HWY_INLINE void ConvertRows(Rows block, const In* second, const Convert convert)
{
    if (block.outputStride == block.length && block.inputStride == block.length)
    {
        block.length *= block.rows;
        block.rows = 1;
    }
    const Size last = block.length - ByteLanes;
    for (Size row = 0; row < block.rows; ++row)
    {
        Out* output = block.output + row * block.outputStride;
        const In* x = block.input + row * block.inputStride;
        const In* y = second + row * block.inputStride;
        if (last < 0)
        {
            // A row that is shorter than a vector goes through padded copies.
            In paddedX[ByteLanes] = {};
            In paddedY[ByteLanes] = {};
            Out results[ByteLanes];
            __builtin_memcpy(paddedX, x, block.length * sizeof(In));
            __builtin_memcpy(paddedY, y, block.length * sizeof(In));
            convert(results, paddedX, paddedY);
            __builtin_memcpy(output, results, block.length * sizeof(Out));
            continue;
        }
        for (Size i = 0; i < last; i += ByteLanes)
            convert(output + i, x + i, y + i);
        convert(output + last, x + last, y + last);
    }
}

inline void Quantize(const QuantizeRows& block)
{
    ConvertRows<Byte>(
        block, block.input, [block](Byte* to, const float* x, const float*) __attribute__((always_inline)) {
            Store(to, Unscramble(RoundToBytes(Tame(LoadReals(x) / SplatReal(block.scale)), block.result)));
        });
}

inline void Dequantize(const DequantizeRows& block)
{
    ConvertRows<float>(
        block, block.input, [block](float* to, const Byte* x, const Byte*) __attribute__((always_inline)) {
            StoreReals(to, SubtractZeroPoint(Scramble(Load(x)), block.result.coding) * SplatReal(block.scale));
        });
}

inline void BlendRows(const QuantizeRows& block, const float* second, float weight)
{
    ConvertRows<Byte>(block, second, [=](Byte* to, const float* x, const float* y) __attribute__((always_inline)) {
        const Reals low = LoadReals(x);
        Store(to, Unscramble(RoundToBytes(low + SplatReal(weight) * (LoadReals(y) - low), block.result)));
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
