// The float32 and float16 GEMM microkernels:
//
//     output[m][n] = epilogue(bias[n] + input[m][0] * weights[0][n] + input[m][1] * weights[1][n] + ... +
//     residual[m][n])
//
// The terms are added in that order, so a result does not depend on its tile or its thread. A panel is one to four
// vectors wide:
//
//     | bias: nr floats | k = 0: nr floats | k = 1: nr floats | ...
//
//     level     tiles                             registers, for a tile of mr rows and v vectors
//     SSE       8 x 4, 6 x 8                      mr * v accumulators, v of weights, 1 broadcast and 1 product, of 16
//     AVX2      8 x 8, 6 x 16, 4 x 24             mr * v accumulators, v of weights and 1 broadcast, of 16
//     AVX-512   8 x 16, 8 x 32, 8 x 48, 6 x 64    the same, of 32
//     NEON      8 x 4, 8 x 8, 7 x 12, 5 x 16      mr * v accumulators, v of weights and mr of input, of 32
//     float16   8 x 8, 8 x 16, 7 x 24, 5 x 32      the same
#pragma once

#include "backends/cpu/kernels/float/LongSumGemm.hpp"

ULNA_BEGIN_KERNELS

#if defined(__aarch64__) && defined(ULNA_LANES)
#define ULNA_BY_LANE 1
#else
#define ULNA_BY_LANE 0
#endif
constexpr bool MultipliesByLane = ULNA_BY_LANE;

/// The rows that fit the register budget above. More than 8 would run x86 out of registers for their pointers.
constexpr Size TileRows(Size vectors)
{
    const Size fit =
        MultipliesByLane ? (Registers - vectors) / (vectors + 1) : (Registers - vectors - (HasFma ? 1 : 2)) / vectors;
    return fit < 8 ? fit : 8;
}

template <Size Rows, Size Vectors>
ULNA_INLINE void Accumulate(Vec (&accumulators)[Rows * Vectors], const Real* const (&rows)[Rows], Size k,
                            const Real* panel)
{
    Vec weights[Vectors];
    ULNA_UNROLL
    for (Size v = 0; v < Vectors; ++v)
        weights[v] = Load(panel + v * Lanes);
    ULNA_UNROLL
    for (Size r = 0; r < Rows; ++r)
    {
#if ULNA_LANES == 16 && defined(__x86_64__)
        // A broadcast that only one instruction uses can be part of it.
        if constexpr (Vectors == 1)
        {
            asm volatile("vfmadd231ps %2%{1to16%}, %1, %0"
                         : "+v"(accumulators[r].raw)
                         : "v"(weights[0].raw), "m"(rows[r][k]));
            continue;
        }
#endif
        const Vec input = Splat(rows[r][k]);
        ULNA_UNROLL
        for (Size v = 0; v < Vectors; ++v)
            AddProduct(accumulators[r * Vectors + v], input, weights[v]);
    }
}

#if ULNA_BY_LANE
/// The steps of the depth from `Lane` to the last that `inputs` holds, for one panel. `weights` holds those of the
/// first. An in-order Cortex-A55 stalls on a load that it needs at once, so in float16 each vector is replaced as soon
/// as it has been used. Float32 also serves the Cortex-A53, which is modelled to lose by that.
template <Size Rows, Size Vectors, int Lane = 0>
ULNA_INLINE void AccumulateLanes(Vec (&accumulators)[Rows * Vectors], const Vec (&inputs)[Rows],
                                 Vec (&weights)[Vectors], const Real* panel)
{
    ULNA_UNROLL
    for (Size v = 0; v < Vectors; ++v)
    {
        // With the intrinsic, GCC reorders a full tile until it spills.
        ULNA_UNROLL
        for (Size r = 0; r < Rows; ++r)
        {
            auto& sum = accumulators[r * Vectors + v].raw;
            // The float16 instruction takes its lane from the first 16 registers only.
            if constexpr (IsFloat16)
                asm volatile("fmla %0.8h, %1.8h, %2.h[%3]"
                             : "+w"(sum)
                             : "w"(weights[v].raw), "x"(inputs[r].raw), "i"(Lane));
            else
                asm volatile("fmla %0.4s, %1.4s, %2.s[%3]"
                             : "+w"(sum)
                             : "w"(weights[v].raw), "w"(inputs[r].raw), "i"(Lane));
        }
        if constexpr (IsFloat16 && Lane + 1 < Lanes)
            weights[v] = Load(panel + ((Lane + 1) * Vectors + v) * Lanes);
    }
    if constexpr (Lane + 1 < Lanes)
    {
        ULNA_UNROLL
        for (Size v = 0; v < (IsFloat16 ? 0 : Vectors); ++v)
            weights[v] = Load(panel + ((Lane + 1) * Vectors + v) * Lanes);
        AccumulateLanes<Rows, Vectors, Lane + 1>(accumulators, inputs, weights, panel);
    }
}

/// As many steps of the depth as there are lanes, from one load of each row. A broadcast would take a multiplier's turn
/// on most Arm cores.
template <Size Rows, Size Vectors, Size Count>
ULNA_INLINE void AccumulateVector(Vec (&accumulators)[Count][Rows * Vectors], const Real* const (&rows)[Rows], Size k,
                                  const Real* panel, Size apart)
{
    Vec inputs[Rows];
    ULNA_UNROLL
    for (Size r = 0; r < Rows; ++r)
        inputs[r] = Load(rows[r] + k);
    ULNA_UNROLL
    for (Size p = 0; p < Count; ++p)
    {
        Vec weights[Vectors];
        ULNA_UNROLL
        for (Size v = 0; v < Vectors; ++v)
            weights[v] = Load(panel + p * apart + v * Lanes);
        AccumulateLanes<Rows, Vectors>(accumulators[p], inputs, weights, panel + p * apart);
    }
}
#endif

/// The offsets of one repeat of a tile from the tile's own pointers.
struct TilePlace
{
    Size rows;
    Size outputs;
    Size residuals;
};

/// If the last vector of each row is partial, `tails` stands in for it: it holds the residuals, and gets the results.
template <Size Rows, Size Vectors, bool HasTails = false>
ULNA_INLINE void StoreTile(Vec (&accumulators)[Rows * Vectors], const GemmTile& tile, const TilePlace& place,
                           Size column, Real* tails = nullptr)
{
    const auto pick = [&](auto* row, Size r, Size v) {
        return HasTails && v == Vectors - 1 ? tails + r * Lanes : row + v * Lanes;
    };
    if (const void* const* residuals = tile.residuals)
    {
        const Size offset = place.residuals + column;
        ULNA_UNROLL
        for (Size i = 0; i < Rows * Vectors; ++i)
            accumulators[i] = AddResidual(
                accumulators[i], Load(pick(Floats(residuals[i / Vectors]) + offset, i / Vectors, i % Vectors)));
    }
    Finish(accumulators, tile.epilogue);
    void* const* outputs = tile.outputs;
    const Size offset = place.outputs + column;
    ULNA_UNROLL
    for (Size r = 0; r < Rows; ++r)
    {
        Real* output = Floats(outputs[r]) + offset;
        ULNA_UNROLL
        for (Size v = 0; v < Vectors; ++v)
            Store(pick(output, r, v), accumulators[r * Vectors + v]);
    }
}

/// Moves the first `count` floats of each row's tail to its output, or from its residual. It copies one piece for each
/// bit of the count, so each branch serves all the rows.
template <Size Piece = Lanes / 2, typename Void>
ULNA_INLINE void MoveTails(Real* tails, Void* const* rows, Size rowCount, Size offset, Size count)
{
    if (count & Piece)
    {
        for (Size r = 0; r < rowCount; ++r)
        {
            if constexpr (__is_same(Void, void))
                __builtin_memcpy(Floats(rows[r]) + offset, tails + r * Lanes, Piece * sizeof(Real));
            else
                __builtin_memcpy(tails + r * Lanes, Floats(rows[r]) + offset, Piece * sizeof(Real));
        }
        tails += Piece;
        offset += Piece;
    }
    if constexpr (Piece > 1)
        MoveTails<Piece / 2>(tails, rows, rowCount, offset, count);
}

constexpr bool HasMasks = Lanes == 16;

// These two are not inlined, so that they take no registers from the tiles.
[[gnu::noinline]] inline void ReadTails(Real* tails, const void* const* rows, Size rowCount, Size offset, Size count)
{
    for (Size r = 0; r < rowCount; ++r)
        Store(tails + r * Lanes, HasMasks ? LoadPart(Floats(rows[r]) + offset, count) : Splat(0));
    if constexpr (!HasMasks)
        MoveTails(tails, rows, rowCount, offset, count);
}

[[gnu::noinline]] inline void WriteTails(Real* tails, void* const* rows, Size rowCount, Size offset, Size count)
{
    for (Size r = 0; HasMasks && r < rowCount; ++r)
        StorePart(Floats(rows[r]) + offset, Load(tails + r * Lanes), count);
    if constexpr (!HasMasks)
        MoveTails(tails, rows, rowCount, offset, count);
}

ULNA_INLINE void Prefetch(std::size_t address)
{
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2); // NOLINT(performance-no-int-to-ptr)
}

constexpr Size PrefetchLineBytes = 64;

/// The most cache lines of each stream that a tile prefetches in four steps of the depth. Two tiles then fetch as many
/// weights as they read, so a GEMM of few rows computes while its next block comes from memory.
constexpr Size PrefetchLines(Size width) { return width > 16 && !MultipliesByLane ? width / 16 : 1; }

/// Prefetches the cache line `line` past `address`, and the matching line of the second stream.
ULNA_INLINE void PrefetchLine(const GemmTile& tile, std::size_t address, Size line)
{
    Prefetch(address + static_cast<std::size_t>(line * PrefetchLineBytes));
    Prefetch(address + static_cast<std::size_t>(line * PrefetchLineBytes + tile.prefetchGap));
}

/// Whether the tile follows GemmTile::streamsWeights, by reading one panel at a time and prefetching all of it. One
/// stream comes from memory about a tenth faster than the several that PanelsTogether() reads, but the prefetches slow
/// down weights that are already cached. The narrower panels of AVX2 gain nothing.
template <Size Rows, Size Width>
ULNA_INLINE bool Streams(const GemmTile& tile)
{
    return Rows == 1 && Width * sizeof(Real) >= 128 && tile.streamsWeights;
}

/// Prefetches the weights of four steps of the depth, far enough ahead to hide the latency of memory.
template <Size Width>
ULNA_INLINE void PrefetchAhead(const Real* weights)
{
    constexpr Size distanceBytes = 2048;
    ULNA_UNROLL
    for (Size offset = 0; offset < 4 * Width * Size{sizeof(Real)}; offset += PrefetchLineBytes)
        Prefetch(reinterpret_cast<std::size_t>(weights) + static_cast<std::size_t>(distanceBytes + offset));
}

/// Keeps the compiler from precomputing a loop's trip count, which at small depths costs more than it saves.
ULNA_INLINE void Obscure(Size& counter) { asm("" : "+r"(counter)); }

/// Multiplies the tile's rows by `Count` panels, and moves `panel` past them. A partial tile adds to the accumulators
/// that it is given, and any other starts from the bias.
template <Size Rows, Size Vectors, bool IsPartial = false, Size Count>
ULNA_INLINE void MultiplyPanels(Vec (&accumulators)[Count][Rows * Vectors], const GemmTile& tile, Size rowOffset,
                                const Real*& panel, std::size_t& prefetch)
{
    constexpr Size width = Vectors * Lanes;
    constexpr Size unroll = MultipliesByLane ? Lanes : Count > 1 ? 1 : 4;
    const Size depth = tile.segmentDepth;
    const Size before = IsPartial ? tile.stepsBefore : 0;
    const Size after = IsPartial ? tile.stepsAfter : 0;
    const Size apart = (before + tile.segments * depth + after + 1) * width;
    if constexpr (!IsPartial)
    {
        ULNA_UNROLL
        for (Size i = 0; i < Count * Rows * Vectors; ++i)
            accumulators[i / (Rows * Vectors)][i % (Rows * Vectors)] =
                Load(panel + i / (Rows * Vectors) * apart + i % Vectors * Lanes);
    }
    panel += (before + 1) * width;
    for (Size segment = 0; segment < tile.segments; ++segment)
    {
        const Real* rows[Rows];
        ULNA_UNROLL
        for (Size r = 0; r < Rows; ++r)
            rows[r] = Floats(tile.rows[segment * Rows + r]);
        Size k = rowOffset;
        const Size end = k + depth;
        for (; unroll > 1 && k + unroll <= end; k += unroll, panel += unroll * width)
        {
            Obscure(k);
            if (Streams<Rows, width>(tile))
                PrefetchAhead<width>(panel);
            else
                PrefetchLine(tile, prefetch, 0);
#if ULNA_BY_LANE
            AccumulateVector<Rows, Vectors>(accumulators, rows, k, panel, apart);
#else
            ULNA_UNROLL
            for (Size step = 0; step < unroll; ++step)
            {
                if constexpr (PrefetchLines(width) > 1)
                {
                    if (step > 0 && step < PrefetchLines(width) && tile.prefetchStep > PrefetchLineBytes)
                        PrefetchLine(tile, prefetch, step);
                }
                Accumulate<Rows, Vectors>(accumulators[0], rows, k + step, panel + step * width);
            }
#endif
            prefetch += static_cast<std::size_t>(tile.prefetchStep * (unroll / 4));
        }
        for (; k < end; ++k, panel += width)
        {
            Obscure(k);
            ULNA_UNROLL
            for (Size p = 0; p < Count; ++p)
                Accumulate<Rows, Vectors>(accumulators[p], rows, k, panel + p * apart);
        }
    }
    panel += after * width + (Count - 1) * apart;
}

/// A tile of one row takes several panels at once, for more independent accumulators and more streams from memory.
constexpr Size PanelsTogether(Size rows, Size vectors) { return rows > 1 ? 1 : vectors > 2 ? 3 : 4; }

template <Size Rows, Size Vectors>
void Gemm(const GemmTile& tile)
{
    constexpr Size width = Vectors * Lanes;
    constexpr Size together = PanelsTogether(Rows, Vectors);
    std::size_t prefetch = tile.prefetch;
    for (Size again = 0; again <= tile.repeat.count; ++again)
    {
        const TilePlace place = {again * tile.repeat.rows, again * tile.repeat.outputs, again * tile.repeat.residuals};
        const Real* panel = PanelsOf(tile, again);
        Size done = 0;
        if constexpr (together > 1)
        {
            for (; !Streams<Rows, width>(tile) && done + together * width <= tile.columns; done += together * width)
            {
                Vec accumulators[together][Vectors];
                MultiplyPanels<1, Vectors>(accumulators, tile, place.rows, panel, prefetch);
                ULNA_UNROLL
                for (Size p = 0; p < together; ++p)
                    StoreTile<1, Vectors>(accumulators[p], tile, place, tile.firstColumn + done + p * width);
            }
        }
        for (; done < tile.columns; done += width)
        {
            const Size column = tile.firstColumn + done;
            const Size tail = tile.columns - done - (width - Lanes);
            Real tails[Rows * Lanes];
            if (tail < Lanes && tile.residuals)
                ReadTails(tails, tile.residuals, Rows, place.residuals + column + width - Lanes, tail);
            Vec accumulators[1][Rows * Vectors];
            MultiplyPanels<Rows, Vectors>(accumulators, tile, place.rows, panel, prefetch);
            if (tail >= Lanes)
                StoreTile<Rows, Vectors>(accumulators[0], tile, place, column);
            else
            {
                StoreTile<Rows, Vectors, true>(accumulators[0], tile, place, column, tails);
                WriteTails(tails, tile.outputs, Rows, place.outputs + column + width - Lanes, tail);
            }
        }
    }
}

/// For a partial tile, whose columns are whole panels. It takes `Count` of them at a time, and then single ones.
template <Size Rows, Size Vectors, Size Count = PanelsTogether(Rows, Vectors)>
ULNA_INLINE void AddToPanels(const GemmTile& tile, const Real* panel, Size column, std::size_t prefetch)
{
    constexpr Size width = Vectors * Lanes;
    const bool isSkipped = Count > 1 && Streams<Rows, width>(tile);
    for (; !isSkipped && column + Count * width <= tile.columns; column += Count * width)
    {
        const auto place = [&](Size p, Size i) {
            return Floats(tile.outputs[i / Vectors]) + column + p * width + i % Vectors * Lanes;
        };
        constexpr Size each = Rows * Vectors;
        Vec accumulators[Count][each];
        ULNA_UNROLL
        for (Size i = 0; i < Count * each; ++i)
            accumulators[i / each][i % each] = Load(place(i / each, i % each));
        MultiplyPanels<Rows, Vectors, true>(accumulators, tile, 0, panel, prefetch);
        ULNA_UNROLL
        for (Size i = 0; i < Count * each; ++i)
            Store(place(i / each, i % each), accumulators[i / each][i % each]);
    }
    if constexpr (Count > 1)
        AddToPanels<Rows, Vectors, 1>(tile, panel, column, prefetch);
}

/// This is separate from Gemm(), where even one more branch makes the compiler spill.
template <Size Rows, Size Vectors>
void PartialGemm(const GemmTile& tile)
{
    AddToPanels<Rows, Vectors>(tile, PanelsOf(tile), 0, tile.prefetch);
}

template <bool IsLong>
struct FloatTiles
{
    template <Size Rows, Size Vectors>
    static constexpr TileFunction Tile =
        IsLong ? LongSumTile<PartialGemm<Rows, Vectors>, Vectors * Lanes> : Gemm<Rows, Vectors>;
};

template <Size Vectors, auto Pack, Size Rows = TileRows(Vectors)>
constexpr Microkernel FloatMicrokernel = {.input = IsFloat16 ? ElementType::Float16 : ElementType::Float32,
                                          .mr = Rows,
                                          .nr = Vectors * Lanes,
                                          .unit = Lanes,
                                          .headerBytes = sizeof(Real),
                                          .macsPerCycle = 2 * Lanes,
                                          .prefetchStreams = 2,
                                          .prefetchLines = PrefetchLines(Vectors * Lanes),
                                          .packWeights = Pack,
                                          .tiles = TilesOf<FloatTiles<false>, Rows, Vectors>.functions,
                                          .longTiles = TilesOf<FloatTiles<true>, Rows, Vectors>.functions,
                                          .longSum = LongSum};

/// Null if fewer than four rows fit, since such a tile would load more than it computes.
template <Size Vectors, auto Pack>
consteval const Microkernel* FindGemm()
{
    if constexpr (TileRows(Vectors) >= 4)
        return &FloatMicrokernel<Vectors, Pack>;
    else
        return nullptr;
}

ULNA_END_KERNELS
