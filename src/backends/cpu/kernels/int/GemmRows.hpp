// The steps around an integer microkernel: packing its input rows, and turning its accumulators into 8-bit results.
//
//     row[k]      = input[k] - zeroPoint                            for 16-bit rows; 8-bit rows only change sign type
//     accumulator -= weightZeroPoint[n] * sum over k of row[k]      if the weights have zero points
//     output[n]   = clamp(round(float(accumulator + bias[n]) * factor[n]) + zeroPoint)
//
// Requantizing takes four vectors of accumulators at a time, which make one vector of bytes.
#pragma once

#include "backends/cpu/kernels/int/CentredGemm.hpp"
#include "backends/cpu/kernels/int/PairDepthwise.hpp"
#include "backends/cpu/kernels/int/Shorts.hpp"
#include "backends/cpu/kernels/int/SmallWeightGemm.hpp"
#include "backends/cpu/kernels/int/Winograd.hpp"

ULNA_BEGIN_KERNELS

#ifdef ULNA_LANES
template <Size Count, typename Wide, typename Narrow>
HWY_INLINE void WidenVector(const Narrow* from, Wide* to, int offset)
{
    const hn::FixedTag<Wide, Count> d;
    if constexpr (sizeof(Wide) == sizeof(float))
    {
        const Ints wide = hn::PromoteTo(IntTag(), hn::LoadU(hn::Rebind<Narrow, IntTag>(), from));
        Store(to, hn::ConvertTo(d, wide - hn::Set(IntTag(), offset)));
    }
    else if constexpr (sizeof(Wide) == 1)
        hn::StoreU(hn::LoadU(d, from) ^ hn::Set(d, static_cast<Wide>(offset)), d, to);
    else
        hn::StoreU(LoadShorts(from, d) - hn::Set(d, static_cast<Wide>(offset)), d, to);
}
#endif

/// If the result is a byte too, the offset is a mask that turns int8 into uint8 or back.
template <typename Wide, typename Narrow>
void WidenRows(const Widening<Wide>& argument)
{
    const Widening<Wide> block = argument;
    const auto* input = static_cast<const Narrow*>(block.input);
    for (Size row = 0; row < block.rows; ++row)
    {
        const Narrow* from = input + row * block.inputStride;
        Wide* to = block.output + row * block.outputStride;
        Size i = 0;
#ifdef ULNA_LANES
        // A row may end in half a vector, if a whole one would overrun the slack.
        constexpr Size widest = ByteLanes / Size{sizeof(Wide)};
        constexpr Size slack = sizeof(Wide) == 1 ? CopiedSlack : WidenedSlack;
        constexpr Size lanes = widest < slack ? widest : slack;
        const Size reach = (block.length + lanes - 1) / lanes * lanes;
        const Size whole = reach <= static_cast<const Narrow*>(block.limit) - from ? reach : reach - lanes;
        for (; i + widest <= whole; i += widest)
            WidenVector<widest>(from + i, to + i, block.offset);
        if (lanes < widest && i < whole)
        {
            WidenVector<lanes>(from + i, to + i, block.offset);
            i += lanes;
        }
#endif
        for (; i < block.length; ++i)
            to[i] = static_cast<Wide>(sizeof(Wide) == 1 ? from[i] ^ block.offset : from[i] - block.offset);
    }
}

#ifndef ULNA_LANES

template <typename T>
void TotalRows(const RowTotals& block)
{
    for (Size row = 0; row < block.rows; ++row)
    {
        std::int64_t total = 0;
        for (Size k = 0; k < block.depth; ++k)
            total += static_cast<const T*>(block.input)[row * block.inputStride + k] - block.offset;
        block.totals[row] = static_cast<std::int32_t>(total);
    }
}

template <typename Sum>
void Requantize(const Requantization& block, const ByteResult& result)
{
    for (Size row = 0; row < block.rows; ++row)
    {
        const Sum* sums = static_cast<const Sum*>(block.sums) + row * block.sumStride;
        for (Size c = 0; c < block.columns; ++c)
        {
            const float steps =
                static_cast<float>(static_cast<std::int32_t>(sums[c]) + block.biases[c]) * block.factors[c];
            block.output[row * block.outputStride + c] = RoundToBytes(steps, result);
        }
    }
}

#else

template <typename T>
void TotalRows(const RowTotals& argument)
{
    const RowTotals block = argument;
    const SlackTag shorts;
    const hn::RepartitionToWide<SlackTag> ints;
    constexpr auto lanes = static_cast<Size>(hn::MaxLanes(SlackTag()));
    const Size whole = block.depth / lanes * lanes;
    const auto ones = hn::Set(shorts, 1);
    const auto lastOnes = hn::IfThenElseZero(hn::FirstN(shorts, static_cast<std::size_t>(block.depth - whole)), ones);
    for (Size row = 0; row < block.rows; ++row)
    {
        const T* input = static_cast<const T*>(block.input) + row * block.inputStride;
        auto other = hn::Zero(ints);
        auto total =
            hn::ReorderWidenMulAccumulate(ints, LoadShorts(input + whole, shorts), lastOnes, hn::Zero(ints), other);
        for (Size k = 0; k < whole; k += lanes)
            total = hn::ReorderWidenMulAccumulate(ints, LoadShorts(input + k, shorts), ones, total, other);
        block.totals[row] =
            static_cast<std::int32_t>(hn::GetLane(hn::SumOfLanes(ints, total + other)) - block.depth * block.offset);
    }
}

HWY_INLINE Ints LoadSums(const std::int32_t* sums) { return hn::LoadU(IntTag(), sums); }
HWY_INLINE Ints LoadSums(const float* sums) { return Nearest(Load(sums)); }

/// Four vectors of sums, each with its columns, as their bytes in that order.
template <typename Sum>
HWY_INLINE Bytes RequantizeVectors(const Requantization& block, const ByteResult& result, const Sum* const (&sums)[4],
                                   Size column, Size columnStep)
{
    const auto steps = [&](Size k) __attribute__((always_inline)) {
        const Size c = column + k * columnStep;
        return ScaleAccumulators(LoadSums(sums[k] + c) + hn::LoadU(IntTag(), block.biases + c),
                                 Load(block.factors + c));
    };
    return Unscramble(RoundToBytes({steps(0), steps(1), steps(2), steps(3)}, result));
}

/// One vector of columns from each of four rows, which may all be the same one. So narrow layers fill the vectors too.
template <typename Sum>
HWY_INLINE void RequantizeDown(const Requantization& block, const ByteResult& result, Size column, Size row, Size apart)
{
    const Sum* first = static_cast<const Sum*>(block.sums) + row * block.sumStride;
    const Size down = apart * block.sumStride;
    Byte stored[ByteLanes];
    Store(stored,
          RequantizeVectors<Sum>(block, result, {first, first + down, first + 2 * down, first + 3 * down}, column, 0));
    Byte* output = block.output + row * block.outputStride + column;
#pragma GCC unroll 4
    for (Size r = 0; r < 4; ++r, output += apart * block.outputStride)
    {
        if (block.columns >= Lanes)
            __builtin_memcpy(output, stored + r * Lanes, Lanes);
#if ULNA_LANES == 16
        else
            _mm_mask_storeu_epi8(output, static_cast<__mmask16>(FirstBytes(block.columns)),
                                 hn::LoadU(hn::FixedTag<Byte, Lanes>(), stored + r * Lanes).raw);
#else
        for (Size i = 0; block.columns < Lanes && i < block.columns; ++i)
            output[i] = stored[r * Lanes + i];
#endif
    }
}

template <typename Sum>
void Requantize(const Requantization& argument, const ByteResult& coding)
{
    const Requantization block = argument;
    const ByteResult result = coding;
    const Size whole = block.columns / ByteLanes * ByteLanes;
    for (Size row = 0; whole > 0 && row < block.rows; ++row)
    {
        const Sum* sums = static_cast<const Sum*>(block.sums) + row * block.sumStride;
        Byte* output = block.output + row * block.outputStride;
        for (Size c = 0; c < whole; c += ByteLanes)
            Store(output + c, RequantizeVectors<Sum>(block, result, {sums, sums, sums, sums}, c, Lanes));
    }
    for (Size next = whole; next < block.columns; next += Lanes)
    {
        const Size column = next + Lanes <= block.columns || next == 0 ? next : block.columns - Lanes;
        Size row = 0;
        for (; row + 4 <= block.rows; row += 4)
            RequantizeDown<Sum>(block, result, column, row, 1);
        for (; row < block.rows; ++row)
            RequantizeDown<Sum>(block, result, column, row, 0);
    }
}

#endif

/// Unsigned, since an accumulator may wrap around before it is corrected.
inline void CorrectSums(const OffsetCorrection& argument)
{
    const OffsetCorrection block = argument;
    const hn::RebindToUnsigned<Tag> d;
    const auto* offsets = reinterpret_cast<const std::uint32_t*>(block.offsets);
    for (Size row = 0; row < block.rows; ++row)
    {
        const auto total = hn::Set(d, static_cast<std::uint32_t>(block.totals[row]));
        auto* sums = reinterpret_cast<std::uint32_t*>(block.sums) + row * block.sumStride;
        for (Size c = 0; c < block.columns; c += Lanes)
            hn::StoreU(hn::LoadU(d, sums + c) - total * hn::LoadU(d, offsets + c), d, sums + c);
    }
}

extern const DynamicBlockKernels dynamicBlocks; // In BlockGemm.cpp.

constexpr IntegerGemmKernels ListGemmKernels()
{
    return {.int16 = &Int16Microkernel<std::int8_t>,
            .int8 = nullptr,
            .dotDepthwise = nullptr,
            .dynamicBlocks = &dynamicBlocks,
            .smallWeights = SmallWeightMicrokernel(),
            .centred = CentredMicrokernel(),
            .pairDepthwise = PairDepthwise,
            .widen = {WidenRows<std::int16_t, std::uint8_t>, WidenRows<std::int16_t, std::int8_t>,
                      WidenRows<std::int16_t, std::int16_t>},
            .widenToFloats = {WidenRows<float, std::uint8_t>, WidenRows<float, std::int8_t>},
            .total = {TotalRows<std::uint8_t>, TotalRows<std::int8_t>, TotalRows<std::int16_t>},
            .copy = WidenRows<Byte, Byte>,
            .correct = CorrectSums,
            .requantize = Requantize<std::int32_t>,
            .requantizeFloats = Requantize<float>,
            .requantizeToShorts = RequantizeToShorts,
            .sumWindow = SumWindow,
            .quantizeRow = QuantizeRow,
            .dequantizeRow = DequantizeRow,
            .winograd = WinogradOnBytes};
}

ULNA_END_KERNELS
