// The kernel of DotDepthwiseKernels.hpp on pairs of int16, for SSE and AVX2. It takes windows of 3 x 3, with a stride
// of 1 across or with one of 2 and no dilation.
//
// It slides along the row. Each column's groups are made in registers, and added to the sums of all the windows that
// it is in. The third row is paired across, so a window takes five pmaddwd:
//
//     (w00, w10)   (w01, w11)   (w02, w12)   (w20, 0)   (w21, w22)
//
// The sums are requantized in a second pass, since that step's latency would stall the first.
#pragma once

#include "backends/cpu/kernels/int/Gemm.hpp"

#if HWY_ARCH_X86 && defined(ULNA_LANES) && ULNA_LANES <= 8

#include "backends/cpu/kernels/int/DepthwiseLines.hpp"

ULNA_BEGIN_KERNELS

HWY_INLINE Ints AddPairProducts(Ints sums, Bytes weights, Shorts inputs)
{
#if ULNA_LANES == 8
    Ints products;
    // In assembly, so that GCC neither regroups the sums nor keeps the weights in registers that it then lacks.
    asm volatile("vpmaddwd %2, %3, %1\n vpaddd %1, %0, %0"
                 : "+x"(sums.raw), "=&x"(products.raw)
                 : "xm"(weights.raw), "x"(inputs.raw));
    return sums;
#else
    return sums + Ints{_mm_madd_epi16(weights.raw, inputs.raw)};
#endif
}

/// Vector v of the groups that two rows of a block make.
HWY_INLINE Shorts PairUp(Bytes a, Bytes b, Size v)
{
    const Words words = Widen(v < 2 ? hn::InterleaveLower(ByteTag(), a, b) : hn::InterleaveUpper(ByteTag(), a, b));
    return v % 2 == 0 ? words.low : words.high;
}

/// Leaves in the scratch the sums of one block, for the pixels from `first` on that are a dilation apart.
template <Size Stride, Size Lines>
HWY_INLINE void SlideWindow(const DotDepthwiseRun& run, Size block, Size channel, Size first)
{
    // As they are packed, the groups are (w00, w10), (w20, 0), (w01, w11), (w21, 0), (w02, w12) and (w22, 0).
    const Byte* weights = static_cast<const Byte*>(run.weights) + block * 6 * BlockBytes;
    const auto weight = [&](Size group, Size v) __attribute__((always_inline)) {
        return Load(weights + group * BlockBytes + v * ByteLanes);
    };
    // The next window begins in the first column of this pair with a stride of 1, and in the second with one of 2. That
    // column goes first.
    Bytes lastTwo[4];
    ULNA_UNROLL
    for (Size v = 0; v < 4; ++v)
        lastTwo[v] = weight(Stride == 1 ? 3 : 5, v) |
                     hn::BitCast(ByteTag(), hn::ShiftLeft<16>(hn::BitCast(IntTag(), weight(Stride == 1 ? 5 : 3, v))));
    const std::int32_t* starts = run.starts + block * ByteLanes;
    const auto start = [&](Size v) __attribute__((always_inline)) { return hn::LoadU(IntTag(), starts + v * Lanes); };

    const LineOffsets<Lines> offsets(run.inputOffsets);
    const Bytes flip = SplatByte(run.flip);
    const Bytes padding = SplatByte(run.offset);
    const Byte* const rows[3] = {run.rows[0] + channel, run.rows[1] + channel, run.rows[2] + channel};
    const Size strides[3] = {run.pixelStrides[0], run.pixelStrides[1], run.pixelStrides[2]};
    const Size dilation = run.dilation;
    const auto inside = static_cast<std::size_t>(run.end - run.begin);
    Size x = first - run.begin;
    const auto loadNext = [&](Bytes(&to)[3]) __attribute__((always_inline)) {
        to[0] = to[1] = to[2] = padding;
        if (static_cast<std::size_t>(x) < inside) [[likely]]
        {
            ULNA_UNROLL
            for (Size r = 0; r < 3; ++r)
                to[r] = LoadLines<Lines, true>(rows[r] + x * strides[r], offsets.of, 0) ^ flip;
        }
        x += dilation;
    };

    Ints afterOne[4]; // The sums of the window that has had one column.
    Ints afterTwo[4]; // With a stride of 1, those of the window before it.
    Bytes column[3];
    Bytes before[3];
    loadNext(column);
    ULNA_UNROLL
    for (Size v = 0; v < 4; ++v)
        afterOne[v] = AddPairProducts(AddPairProducts(start(v), weight(0, v), PairUp(column[0], column[1], v)),
                                      weight(1, v), PairUp(column[2], column[2], v));
    if constexpr (Stride == 1)
    {
        loadNext(column);
        ULNA_UNROLL
        for (Size v = 0; v < 4; ++v)
        {
            const Shorts upper = PairUp(column[0], column[1], v);
            afterTwo[v] = AddPairProducts(afterOne[v], weight(2, v), upper);
            afterOne[v] = AddPairProducts(start(v), weight(0, v), upper);
        }
    }
    auto* const sums = reinterpret_cast<std::int32_t*>(run.interleaved);
    for (Size pixel = first, end = run.pixels; pixel < end; pixel += dilation)
    {
        if constexpr (Stride == 1)
            before[2] = column[2];
        else
            loadNext(before);
        loadNext(column);
        ULNA_UNROLL
        for (Size v = 0; v < 4; ++v)
        {
            if constexpr (Stride == 2)
                afterTwo[v] = AddPairProducts(afterOne[v], weight(2, v), PairUp(before[0], before[1], v));
            const Shorts upper = PairUp(column[0], column[1], v);
            const Shorts lower = Stride == 1 ? PairUp(before[2], column[2], v) : PairUp(column[2], before[2], v);
            hn::StoreU(AddPairProducts(AddPairProducts(afterTwo[v], weight(4, v), upper), lastTwo[v], lower), IntTag(),
                       sums + pixel * ByteLanes + v * Lanes);
            if constexpr (Stride == 1)
                afterTwo[v] = AddPairProducts(AddPairProducts(afterOne[v], weight(2, v), upper), weight(1, v), lower);
            afterOne[v] = AddPairProducts(start(v), weight(0, v), upper);
            if constexpr (Stride == 2)
                afterOne[v] = AddPairProducts(afterOne[v], weight(1, v), lower);
        }
    }
}

template <Size Lines>
HWY_INLINE void RequantizeBlock(const DotDepthwiseRun& run, Size block, Byte* output)
{
    const Reals factors = LoadReals(run.factors + block * ByteLanes);
    const LineOffsets<Lines> offsets(run.outputOffsets);
    const ByteResult result = run.result;
    const auto* sums = reinterpret_cast<const std::int32_t*>(run.interleaved);
    for (Size left = run.pixels, stride = run.outputStride; left > 0; --left, output += stride, sums += ByteLanes)
    {
        const auto real = [&](Size v) __attribute__((always_inline)) {
            return hn::ConvertTo(Tag(), hn::LoadU(IntTag(), sums + v * Lanes));
        };
        StoreLines<Lines, true>(output, offsets.of,
                                ClampAndRound(Reals{real(0), real(1), real(2), real(3)} * factors, result), 0);
    }
}

template <Size Lines>
void DepthwiseOfPairs(const DotDepthwiseRun& run)
{
    constexpr Size slot = ByteLanes / Lines;
    if constexpr (slot > LeastSlotBytes)
    {
        if (run.lines > Lines)
            return DepthwiseOfPairs<2 * Lines>(run);
    }
    for (Size block = 0; block * slot < run.channels; ++block)
    {
        const Size channel = Least(block * slot, run.channels - slot);
        for (Size first = 0; first < Least(run.dilation, run.pixels); ++first)
        {
            if (run.stride == 1)
                SlideWindow<1, Lines>(run, block, channel, first);
            else
                SlideWindow<2, Lines>(run, block, channel, first);
        }
        RequantizeBlock<Lines>(run, block, run.output + channel);
    }
}

constexpr DotDepthwiseKernels PairKernels = {ElementType::Unsigned8, 2, ByteLanes, LeastSlotBytes, DepthwiseOfPairs<1>};
constexpr const DotDepthwiseKernels* PairDepthwise = &PairKernels;

ULNA_END_KERNELS

#else

namespace ulna::cpu::ULNA_LEVEL
{
constexpr const DotDepthwiseKernels* PairDepthwise = nullptr;
}

#endif
