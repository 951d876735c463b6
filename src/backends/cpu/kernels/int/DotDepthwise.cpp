// The kernel of DotDepthwiseKernels.hpp. The build compiles this file once for each level that has one, as ULNA_LEVEL.
#include "backends/cpu/kernels/int/DepthwiseLines.hpp"
#include "backends/cpu/kernels/int/DotProduct.hpp"

ULNA_BEGIN_KERNELS

/// A partial slot needs a masked load, since LoadFew() otherwise moves channels out of their lanes.
constexpr bool TakesParts = Lanes == 16;

/// Interleaves the four rows from `top` on, in each column. With `Short`, the window has three of them or fewer. The
/// missing rows have weights of 0, so they may hold anything. Without `Whole`, the layer has fewer channels than a
/// slot.
template <bool Short, Size Lines, bool Whole>
HWY_INLINE void Interleave(const DotDepthwiseRun& run, Size top, Size channel, Byte* to, Size step)
{
    constexpr Size count = Short ? 3 : 4;
    const Byte* rows[count];
    Size strides[count];
    ULNA_UNROLL
    for (Size r = 0; r < count; ++r)
    {
        rows[r] = run.rows[Least(top + r, run.height - 1)] + channel;
        strides[r] = run.pixelStrides[Least(top + r, run.height - 1)];
    }
    const LineOffsets<Lines> offsets(run.inputOffsets);
    const Bytes flip = SplatByte(run.flip);
    const Size channels = run.channels;
    for (Size left = run.end - run.begin, x = 0; x < left; ++x, to += step)
    {
        Bytes bytes[count];
        ULNA_UNROLL
        for (Size r = 0; r < count; ++r)
            bytes[r] = LoadLines<Lines, Whole>(rows[r] + x * strides[r], offsets.of, channels) ^ flip;
        const auto store = [](Byte* at, Bytes upper, Bytes lower) __attribute__((always_inline)) {
            const Shorts a = hn::BitCast(ShortTag(), upper);
            const Shorts b = hn::BitCast(ShortTag(), lower);
            Store(at, hn::BitCast(ByteTag(), hn::InterleaveLower(ShortTag(), a, b)));
            Store(at + ByteLanes, hn::BitCast(ByteTag(), hn::InterleaveUpper(ShortTag(), a, b)));
        };
        const ByteTag d;
        store(to, hn::InterleaveLower(d, bytes[0], bytes[1]), hn::InterleaveLower(d, bytes[2], bytes[count - 1]));
        store(to + 2 * ByteLanes, hn::InterleaveUpper(d, bytes[0], bytes[1]),
              hn::InterleaveUpper(d, bytes[2], bytes[count - 1]));
    }
}

/// With a `Width`, the window is that wide and at most four rows high, and its weights stay in registers as far as they
/// fit.
template <Size Width, Size Lines, bool Whole>
HWY_INLINE void SumWindows(const DotDepthwiseRun& run, Size block, Byte* output)
{
    const Size height = Width > 0 ? 1 : (run.height + 3) / 4;
    const Size width = Width > 0 ? Width : run.width;
    const auto* weights = static_cast<const Byte*>(run.weights) + block * width * height * BlockBytes;
    Ints starts[4];
    Vec factors[4];
    Bytes held[4 * Width + 1];
    ULNA_UNROLL
    for (Size v = 0; v < 4; ++v)
    {
        starts[v] = hn::LoadU(IntTag(), run.starts + block * ByteLanes + v * Lanes);
        factors[v] = Load(run.factors + block * ByteLanes + v * Lanes);
    }
    ULNA_UNROLL
    for (Size i = 0; i < 4 * Width; ++i)
        held[i] = Load(weights + i * ByteLanes);
    // Locals, since a store of a byte could change anything else.
    const LineOffsets<Lines> offsets(run.outputOffsets);
    const ByteResult result = run.result;
    const Size tapStep = run.dilation * height * BlockBytes;
    const Size pixelStep = run.stride * height * BlockBytes;
    const Size outputStride = run.outputStride;
    const Size channels = run.channels;
    const Byte* groups = run.interleaved;
    for (Size x = 0, pixels = run.pixels; x < pixels; ++x, groups += pixelStep)
    {
        Ints sums[4] = {starts[0], starts[1], starts[2], starts[3]};
        ULNA_UNROLL
        for (Size i = 0; i < 4 * Width; ++i)
            sums[i % 4] = AddDotProducts(sums[i % 4], Load(groups + i / 4 * tapStep + i % 4 * ByteLanes), held[i]);
        const Byte* weight = weights;
        for (Size tap = 0; Width == 0 && tap < width; ++tap)
        {
            const Byte* group = groups + tap * tapStep;
            for (Size y = 0; y < height; ++y, group += BlockBytes, weight += BlockBytes)
            {
                ULNA_UNROLL
                for (Size v = 0; v < 4; ++v)
                    sums[v] = AddDotProducts(sums[v], Load(group + v * ByteLanes), Load(weight + v * ByteLanes));
            }
        }
        const auto scaled = [&](Size v)
                                __attribute__((always_inline)) { return hn::ConvertTo(Tag(), sums[v]) * factors[v]; };
        StoreLines<Lines, Whole>(output + x * outputStride, offsets.of,
                                 ClampAndRound({scaled(0), scaled(1), scaled(2), scaled(3)}, result), channels);
    }
}

template <Size Lines, bool Whole>
void DepthwiseOfBlocks(const DotDepthwiseRun& run)
{
    constexpr Size slot = ByteLanes / Lines;
    const Size step = (run.height + 3) / 4 * BlockBytes;
    const auto pad = [&](Size begin, Size end) {
        for (Size i = begin * step; i < end * step; i += ByteLanes)
            Store(run.interleaved + i, SplatByte(run.offset));
    };
    pad(0, run.begin);
    pad(run.end, run.columns);
    for (Size block = 0; block * slot < run.channels; ++block)
    {
        const Size channel = Whole ? Least(block * slot, run.channels - slot) : 0;
        for (Size top = 0; top < run.height; top += 4)
        {
            Byte* to = run.interleaved + run.begin * step + top * ByteLanes;
            if (top + 4 > run.height)
                Interleave<true, Lines, Whole>(run, top, channel, to, step);
            else
                Interleave<false, Lines, Whole>(run, top, channel, to, step);
        }
        if (run.width == 3 && run.height <= 4)
            SumWindows<3, Lines, Whole>(run, block, run.output + channel);
        else
            SumWindows<0, Lines, Whole>(run, block, run.output + channel);
    }
}

template <Size Lines>
void Depthwise(const DotDepthwiseRun& run)
{
    if constexpr (ByteLanes / Lines > LeastSlotBytes)
    {
        if (run.lines > Lines)
            return Depthwise<2 * Lines>(run);
    }
    else if constexpr (TakesParts)
    {
        if (run.channels < LeastSlotBytes)
            return DepthwiseOfBlocks<Lines, false>(run);
    }
    DepthwiseOfBlocks<Lines, true>(run);
}

extern const DotDepthwiseKernels dotDepthwise;
constinit const DotDepthwiseKernels dotDepthwise = {HWY_ARCH_ARM_A64 ? ElementType::Signed8 : ElementType::Unsigned8, 4,
                                                    ByteLanes, TakesParts ? 1 : LeastSlotBytes, Depthwise<1>};

ULNA_END_KERNELS
