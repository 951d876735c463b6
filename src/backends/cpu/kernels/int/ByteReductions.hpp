// Kernels that reduce many quantized bytes to one result. For pools and reductions, each lane is one channel:
//
//     y[c] = round((sum or max over a grid of (q[row][column][c] - zeroPoint)) * factor)
//
// A sum has two registers of 16-bit accumulators, which are emptied into four of floats every 256 pixels, before they
// can overflow. A maximum needs one register.
#pragma once

#include "backends/cpu/kernels/int/Bytes.hpp"

ULNA_BEGIN_KERNELS

/// Stores reduce(corner, load) for each vector of channels of each grid, where load(from) reads that vector of a pixel.
template <typename Reduce>
HWY_INLINE void ForEachGrid(const ByteGrids& grids, const Reduce& reduce)
{
    const Size last = grids.channels - ByteLanes;
    const auto loadFew = [&](const Byte* from) __attribute__((always_inline)) { return LoadFew(from, grids.channels); };
    const auto loadAll = [](const Byte* from) __attribute__((always_inline)) { return Load(from); };
    // Few channels take whole vectors too, which run on into the next grids and results, but for the last few.
    const bool runsOn = last < 0 && grids.outputStep == grids.channels && grids.inputStep >= grids.channels;
    const Size whole = runsOn ? grids.count - ByteLanes / grids.channels : 0;
    Size first = 0;
    for (; first < whole; ++first)
        Store(grids.output + first * grids.outputStep, reduce(grids.input + first * grids.inputStep, loadAll));
    for (Size k = first; last < 0 && k < grids.count; ++k)
        StoreFew(grids.output + k * grids.outputStep, reduce(grids.input + k * grids.inputStep, loadFew),
                 grids.channels);
    for (Size k = 0; last >= 0 && k < grids.count; ++k)
    {
        for (Size c = 0; c < grids.channels; c += ByteLanes)
        {
            const Size at = c < last ? c : last;
            Store(grids.output + k * grids.outputStep + at, reduce(grids.input + k * grids.inputStep + at, loadAll));
        }
    }
}

inline void SumGrids(const ByteGrids& given)
{
    const ByteGrids grids = given;
    const float start = -static_cast<float>(grids.rows * grids.columns * grids.coding.offset);
    ForEachGrid(grids, [&](const Byte* corner, const auto& load) __attribute__((always_inline)) {
        constexpr Size wordHolds = 256;
        const Words zero = Widen(SplatByte(0));
        Reals total = SplatReal(start);
        Words sum = zero;
        Size room = wordHolds;
        for (Size y = 0; y < grids.rows; ++y)
        {
            const Byte* pixel = corner + y * grids.rowStride;
            for (Size x = 0; x < grids.columns; ++x, pixel += grids.columnStride)
            {
                sum = sum + Widen(Flip(load(pixel), grids.coding.flip));
                if (HWY_UNLIKELY(--room == 0))
                {
                    total = total + ToReals(sum, 0);
                    sum = zero;
                    room = wordHolds;
                }
            }
        }
        return RoundToBytes(Tame((total + ToReals(sum, 0)) * SplatReal(grids.factor)), grids.result);
    });
}

/// With a `Side`, the grids are squares of that side, and the loop is unrolled. With 0, they may have any shape.
template <Size Side, bool Rescales>
HWY_NOINLINE void MaxOfGrids(const ByteGrids grids)
{
    ForEachGrid(grids, [&](const Byte* corner, const auto& load) __attribute__((always_inline)) {
        Bytes most = SplatByte(0);
        if constexpr (Side > 0)
        {
#pragma GCC unroll 9
            for (Size k = 0; k < Side * Side; ++k)
                most = Larger(most, Flip(load(corner + k / Side * grids.rowStride + k % Side * grids.columnStride),
                                         grids.coding.flip));
        }
        for (Size y = 0; Side == 0 && y < grids.rows; ++y)
        {
            for (Size x = 0; x < grids.columns; ++x)
                most =
                    Larger(most, Flip(load(corner + y * grids.rowStride + x * grids.columnStride), grids.coding.flip));
        }
        if constexpr (Rescales)
            return RoundToBytes(Tame(ToReals(Widen(most), grids.coding.offset) * SplatReal(grids.factor)),
                                grids.result);
        else
            return Finish(most, grids.result);
    });
}

inline void MaxGrids(const ByteGrids& grids)
{
    if (grids.factor != 1 || grids.coding.offset != grids.result.coding.offset)
        MaxOfGrids<0, true>(grids);
    else if (grids.rows == 2 && grids.columns == 2)
        MaxOfGrids<2, false>(grids);
    else if (grids.rows == 3 && grids.columns == 3)
        MaxOfGrids<3, false>(grids);
    else
        MaxOfGrids<0, false>(grids);
}

inline long long SumBytes(const Byte* row, Size length, Byte flip)
{
    long long sum = 0;
    Size i = 0;
#ifdef ULNA_LANES
    const hn::Repartition<std::uint64_t, Tag> tag;
    if (length >= 2 * ByteLanes)
    {
        auto sums = hn::Zero(tag);
        for (; i + ByteLanes <= length; i += ByteLanes)
            sums += hn::SumsOf8(Flip(Load(row + i), flip));
        sum = static_cast<long long>(hn::GetLane(hn::SumOfLanes(tag, sums)));
    }
    const hn::FixedTag<Byte, 16> narrow;
    const hn::FixedTag<std::uint64_t, 2> pair;
    auto rest = hn::Zero(pair);
    for (; i + 16 <= length; i += 16)
        rest += hn::SumsOf8(hn::LoadU(narrow, row + i) ^ hn::Set(narrow, flip));
    sum += static_cast<long long>(hn::GetLane(hn::SumOfLanes(pair, rest)));
#endif
    for (; i < length; ++i)
        sum += row[i] ^ flip;
    return sum;
}

inline Byte MaxOfBytes(const Byte* row, Size length, Byte flip)
{
    const Size last = length - ByteLanes;
    Bytes most = Flip(last < 0 ? LoadFew(row, length) : Load(row + last), flip);
    for (Size i = 0; i < last; i += ByteLanes)
        most = Larger(most, Flip(Load(row + i), flip));
    return static_cast<Byte>(LargestPair(most, most));
}

/// Each byte becomes the high half of a word whose low half is 255 less its lane. The largest word then gives both the
/// largest byte and its first lane.
inline void FindBytePeaks(const PeakSearch<Byte>& given, Byte flip)
{
    const PeakSearch<Byte> search = given;
    Byte countdown[ByteLanes];
    for (Size i = 0; i < ByteLanes; ++i)
        countdown[i] = static_cast<Byte>(255 - i);
    const Size last = search.length - ByteLanes;
    const Bytes places = last < 0 ? LoadFew(countdown, search.length) : Load(countdown);
    for (Size line = 0; line < search.lines; ++line)
    {
        const Byte* input = search.input + line * search.lineStride;
        unsigned best = LargestPair(Flip(last < 0 ? LoadFew(input, search.length) : Load(input), flip), places);
        Size start = 0;
        for (Size i = ByteLanes; i < search.length; i += ByteLanes)
        {
            const Size at = i < last ? i : last;
            const unsigned pair = LargestPair(Flip(Load(input + at), flip), places);
            const bool wins = pair > (best | 255);
            best = wins ? pair : best;
            start = wins ? at : start;
        }
        search.indices[line] = static_cast<int>(start + (~best & 255));
    }
}

ULNA_END_KERNELS
