// The microkernels of DynamicBlockMatMul, and the quantizer of their rows. The build compiles this file once for each
// level, as ULNA_LEVEL. BlockKernels.hpp draws the panels and the rows, and BlockDots.hpp has each level's inner loop.
//
//     sum[m][n]    = sum over a group's k of element[m][k] * integer[k][n]                         exactly, in int32
//     output[m][n] = epilogue(bias[n] + sum over groups of (sum - zeroPoint * sum of elements) * scale * row's scale)
//
// The totals of a tile lie in L1. The groups are added to them in their order, so a result does not depend on its tile
// or its thread.
#include "backends/cpu/kernels/f32/BlockPanel.hpp"
#include "backends/cpu/kernels/int/BlockDots.hpp"

ULNA_BEGIN_KERNELS

constexpr Size HeaderBytes = sizeof(GroupHeader);

/// It is not finite if any element is not.
ULNA_INLINE float FindPeak(const float* from, Size length)
{
    // Without their signs, floats are ordered as their bits are, with infinity and NaN last.
    const hn::RebindToSigned<Tag> ints;
    auto bits = hn::Zero(ints);
    for (Size i = 0; i < length; i += Lanes)
        bits = hn::Max(bits, hn::BitCast(ints, Magnitude(LoadUpTo(from + i, length - i))));
    return FirstLane(hn::BitCast(Tag(), hn::MaxOfLanes(ints, bits)));
}

/// Rounds `length` floats times the factor, pads them with zeros to `depth`, and returns their sum.
ULNA_INLINE int RoundGroup(const float* from, Size length, float factor, Size depth, Byte* to)
{
    const hn::RebindToSigned<Tag> ints;
    const hn::Rebind<std::int8_t, Tag> bytes;
    auto sums = hn::Zero(ints);
    for (Size i = 0; i < depth; i += Lanes)
    {
        const auto rounded = hn::NearestInt(i < length ? LoadUpTo(from + i, length - i) * Splat(factor) : Splat(0));
        sums = hn::Add(sums, rounded);
        hn::StoreU(hn::DemoteTo(bytes, rounded), bytes, reinterpret_cast<std::int8_t*>(to + i));
    }
    return hn::GetLane(hn::SumOfLanes(ints, sums));
}

#ifdef ULNA_LANES
/// Within the elements of each step, puts the even ones before the odd ones, as a step's nibbles are unpacked.
template <Size StepBytes>
ULNA_INLINE void SeparateEvenFromOdd(Byte* row, const Byte* end, Size groupDepth)
{
    constexpr Byte ofEight[] = {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15};
    constexpr Byte ofSixteen[] = {0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15};
    const hn::FixedTag<Byte, ChunkDepth> d;
    const auto order = hn::LoadU(d, StepBytes == 4 ? ofEight : ofSixteen);
    while (row != end)
    {
        row += HeaderBytes;
        for (const Byte* next = row + groupDepth; row != next; row += ChunkDepth)
            hn::StoreU(hn::TableLookupBytes(hn::LoadU(d, row), order), d, row);
    }
}
#endif

template <Size Bits>
void QuantizeBlocks(const float* from, Size depth, const BlockLayout& blocks, void* row)
{
    constexpr float leastPeak = 0x1p-100F; // As in DynamicBlockMatMulDescriptor.
    constexpr int middle = TraitsOf<Bits>.hasUnsignedWeights ? 1 << (Bits - 1) : 0;
    const BlockLayout layout = blocks;
    auto* to = static_cast<Byte*>(row);
    for (Size first = 0; first < depth; first += layout.depth)
    {
        const Size length = Least(layout.depth, depth - first);
        const float peak = FindPeak(from + first, length);
        // Other blocks get elements of 0. A scale of NaN then makes every result of the row NaN.
        const bool isUsual = peak >= leastPeak && peak < Infinity;
        const float factor = isUsual ? 127 / peak : 0;
        const float scale = isUsual ? peak / 127 : peak < leastPeak ? 0 : __builtin_nanf("");
        for (Size k = 0; k < layout.paddedDepth; k += layout.groupDepth, to += HeaderBytes + layout.groupDepth)
        {
            const int sum = RoundGroup(from + first + Least(k, length), isUsual ? length - k : 0, factor,
                                       layout.groupDepth, to + HeaderBytes);
            *reinterpret_cast<GroupHeader*>(to) = {-middle * sum, scale, static_cast<float>(sum), 0};
        }
    }
#ifdef ULNA_LANES
    if constexpr (Bits == 4)
        SeparateEvenFromOdd<TraitsOf<Bits>.stepBytes>(static_cast<Byte*>(row), to, layout.groupDepth);
#endif
}

template <Size Bits>
struct DynamicBlockTiles
{
    static constexpr Size ChunkBytes = ChunkDepth * BlockWidth * Bits / 8;

    /// Adds the sums of the group that each row has at offset `group` to the totals. The block starts at `terms`.
    template <Size Rows>
    ULNA_INLINE static void AddGroup(float* totals, const GroupSums<Bits, Rows>& integers,
                                     const Byte* const (&rows)[Rows], Size group, const Byte* terms,
                                     const BlockLayout& layout)
    {
        const auto header = [&](Size i) -> const GroupHeader& { return HeaderAt(rows[i / BlockVectors] + group); };
        Vec sums[Rows * BlockVectors];
        ULNA_UNROLL
        for (Size i = 0; i < Rows * BlockVectors; ++i)
            sums[i] = hn::ConvertTo(Tag(), integers.Total(i / BlockVectors, i % BlockVectors, header(i)));
        Vec factors[BlockVectors];
        if (layout.zeroPoints.bytes > 0) [[unlikely]]
        {
            LoadTerms(factors, terms + layout.scales.bytes * BlockWidth, layout.zeroPoints);
            ULNA_UNROLL
            for (Size i = 0; i < Rows * BlockVectors; ++i)
                sums[i] = hn::NegMulAdd(factors[i % BlockVectors], Splat(header(i).sum), sums[i]);
        }
        LoadTerms(factors, terms, layout.scales);
        ULNA_UNROLL
        for (Size i = 0; i < Rows * BlockVectors; ++i)
            Store(totals + i * Lanes,
                  Fma(sums[i] * factors[i % BlockVectors], Splat(header(i).scale), Load(totals + i * Lanes)));
    }

    /// `upcoming` is the address that prefetching has reached in the next weights.
    template <Size Rows>
    ULNA_INLINE static void MultiplyPanel(const Byte* const (&rows)[Rows], const Byte* panel, const BlockLayout& layout,
                                          WeightStream& stream, std::size_t& upcoming, Size upcomingStep, float* totals)
    {
        ULNA_UNROLL
        for (Size i = 0; i < Rows * BlockVectors; ++i)
            Store(totals + i * Lanes, Load(Floats(panel) + i % BlockVectors * Lanes));
        panel += BlockWidth * Size{sizeof(float)};
        const Size termBytes = (layout.scales.bytes + layout.zeroPoints.bytes) * BlockWidth;
        for (Size left = layout.count, at = 0; left > 0; --left)
        {
            const Byte* terms = panel;
            stream.StartBlock(terms, termBytes);
            panel += termBytes;
            const Byte* blockEnd = panel + layout.paddedDepth * (ChunkBytes / ChunkDepth);
            do
            {
                const Size group = at;
                GroupSums<Bits, Rows> sums(rows, group);
                at += HeaderBytes;
                const Size groupEnd = at + layout.groupDepth;
                do
                {
                    stream.Prefetch<ChunkBytes>(panel);
                    if constexpr (Rows > 1)
                    {
                        // NOLINTNEXTLINE(performance-no-int-to-ptr)
                        __builtin_prefetch(reinterpret_cast<const void*>(upcoming), 0, 2);
                        upcoming += static_cast<std::size_t>(upcomingStep);
                    }
                    sums.AddChunk(rows, at, panel);
                    panel += ChunkBytes;
                    at += ChunkDepth;
                    // Otherwise the compiler gives each row a pointer of its own to advance.
                    asm("" : "+r"(at));
                } while (at != groupEnd);
                AddGroup(totals, sums, rows, group, terms, layout);
            } while (panel != blockEnd);
        }
    }

    template <Size Rows>
    static void Multiply(const GemmTile& tile)
    {
        const BlockLayout layout = *tile.blocks;
        WeightStream stream(tile, BlockWidth);
        // A chunk prefetches one line of the next weights. If they need more, the stream fetches the rest in its time.
        std::size_t upcoming = tile.prefetch;
        const Size upcomingStep = Least(tile.prefetchStep * (ChunkDepth / 4), 64);
        for (Size again = 0; again <= tile.repeat.count; ++again)
        {
            const Byte* rows[Rows];
            ULNA_UNROLL
            for (Size r = 0; r < Rows; ++r)
                rows[r] = static_cast<const Byte*>(tile.rows[r]) + again * tile.repeat.rows;
            const auto* panel = reinterpret_cast<const Byte*>(PanelsOf(tile, again));
            for (Size done = 0; done < tile.columns; done += BlockWidth, panel += tile.panelStride)
            {
                float totals[Rows * BlockWidth];
                MultiplyPanel(rows, panel, layout, stream, upcoming, upcomingStep, totals);
                StoreRows(totals, BlockWidth, tile, again, tile.firstColumn + done,
                          Least(tile.columns - done, BlockWidth));
            }
        }
    }

    template <Size Rows, Size Units>
    static constexpr TileFunction Tile = Multiply<Rows>;
};

template <Size Bits>
consteval DynamicBlockKernel DescribeBlockKernel()
{
    using enum ElementType;
    constexpr BlockTraits traits = TraitsOf<Bits>;
    return {.microkernel = {.input = Signed8,
                            .weights = Bits == 4                   ? Nibble
                                       : traits.hasUnsignedWeights ? Unsigned8
                                                                   : Signed8,
                            .accumulator = Float32,
                            .policy = InputPolicy::Indirect,
                            .mr = traits.rows,
                            .nr = BlockWidth,
                            .kr = traits.stepBytes * 8 / Bits,
                            .unit = BlockWidth,
                            .headerBytes = sizeof(float),
                            .macsPerCycle = traits.macsPerCycle,
                            .packWeights = PackBlocks,
                            .tiles = TilesOf<DynamicBlockTiles<Bits>, traits.rows, 1>.functions},
            .mostGroupDepth = traits.mostGroupDepth,
            .quantizeRow = QuantizeBlocks<Bits>};
}

extern const DynamicBlockKernels dynamicBlocks;
constinit const DynamicBlockKernels dynamicBlocks = {{DescribeBlockKernel<4>(), DescribeBlockKernel<8>()}};

ULNA_END_KERNELS
