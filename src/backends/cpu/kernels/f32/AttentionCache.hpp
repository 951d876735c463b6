// Attention's two products for a few rows, on keys and values that are read where they lie:
//
//     product[r][n] = sum over d of query[r][d] * key[n][d]      a tile is up to 4 rows by 4 keys
//     sum[r][c]     = sum over n of term[r][n] * value[n][c]     a tile is up to 4 rows by 4 vectors
//
// The vectors lie along each key or value. Either tile of r rows takes 4 r accumulators, r registers of queries or
// terms, and one for the cache. A pass takes a *block* of positions through all its key heads and rows, while it
// prefetches the next block. So a cache in which the heads of a position lie together is read from start to end too.
#pragma once

#include "backends/cpu/kernels/AttentionKernels.hpp"
#include "backends/cpu/kernels/Math.hpp"

ULNA_BEGIN_KERNELS

namespace attention
{

constexpr Size CacheTileRows = Registers == 32 ? 4 : HasFma ? 3 : 2;
constexpr Size BlockPositions = 32;
constexpr Size LineFloats = 16;

/// Stores the sum of each vector's lanes.
ULNA_INLINE void StoreFourSums(float* to, const Vec (&x)[4])
{
#if defined(ULNA_LANES)
    // A transpose within each four lanes, with the additions done as soon as they can be.
    const auto fold = [](auto tag, auto a, auto b) __attribute__((always_inline)) {
        const auto left = hn::BitCast(tag, a);
        const auto right = hn::BitCast(tag, b);
        return hn::BitCast(Tag(), hn::InterleaveLower(tag, left, right)) +
               hn::BitCast(Tag(), hn::InterleaveUpper(tag, left, right));
    };
    const Vec sums = fold(hn::Repartition<double, Tag>(), fold(Tag(), x[0], x[1]), fold(Tag(), x[2], x[3]));
    [[maybe_unused]] const auto addHalves = [](auto whole) __attribute__((always_inline)) {
        const hn::Half<hn::DFromV<decltype(whole)>> half;
        return hn::LowerHalf(half, whole) + hn::UpperHalf(half, whole);
    };
#if ULNA_LANES == 16
    hn::StoreU(addHalves(addHalves(sums)), hn::Full128<float>(), to);
#elif ULNA_LANES == 8
    hn::StoreU(addHalves(sums), hn::Full128<float>(), to);
#else
    Store(to, sums);
#endif
#else
    for (Size k = 0; k < 4; ++k)
        to[k] = FirstLane(SumOfLanes(x[k]));
#endif
}

/// Keys or values to prefetch, one for each that a tile reads. They are addresses, since they may lie past a tensor.
struct Upcoming
{
    std::size_t first;
    Size stride;
    Size count;

    ULNA_INLINE void Prefetch(Size index, Size column) const { PrefetchToL2(first, index * stride + column); }
};

/// One block of one key head, and some of the rows that read it.
struct CacheTile
{
    const float* cache;
    Size positions;
    Size positionStride;
    Size length;
    Size firstPosition; ///< Of the block, within the pass.
    const float* input;
    Size inputStride;
    float* output;
    Size outputStride;
    Upcoming upcoming;
};

struct KeyTiles
{
    template <Size Rows>
    static void Run(const CacheTile& argument)
    {
        const CacheTile tile = argument;
        for (Size n = 0; n < tile.positions; n += 4)
        {
            // The last key stands in for those past the end.
            const float* keys[4];
            Vec sums[Rows][4];
            ULNA_UNROLL
            for (Size k = 0; k < 4; ++k)
                keys[k] = tile.cache + Least(n + k, tile.positions - 1) * tile.positionStride;
            ULNA_UNROLL
            for (Size i = 0; i < Rows * 4; ++i)
                sums[i / 4][i % 4] = Splat(0);
            const bool prefetches = n < tile.upcoming.count;
            const auto step = [&](Size d, Size count) __attribute__((always_inline)) {
                Vec queries[Rows];
                ULNA_UNROLL
                for (Size r = 0; r < Rows; ++r)
                    queries[r] = LoadUpTo(tile.input + r * tile.inputStride + d, count);
                ULNA_UNROLL
                for (Size k = 0; k < 4; ++k)
                {
                    const Vec key = LoadUpTo(keys[k] + d, count);
                    ULNA_UNROLL
                    for (Size r = 0; r < Rows; ++r)
                        AddProduct(sums[r][k], queries[r], key);
                }
                if (prefetches && (Lanes == LineFloats || d % LineFloats == 0))
                {
                    ULNA_UNROLL
                    for (Size k = 0; k < 4; ++k)
                        tile.upcoming.Prefetch(n + k, d);
                }
            };
            Size d = 0;
            for (; d + Lanes <= tile.length; d += Lanes)
                step(d, Lanes);
            if (d < tile.length)
                step(d, (tile.length - d) & (Lanes - 1));
            ULNA_UNROLL
            for (Size r = 0; r < Rows; ++r)
                StoreFourSums(tile.output + r * tile.outputStride + tile.firstPosition + n, sums[r]);
        }
    }
};

struct ValueTiles
{
    /// Adds the block to some columns of the sums. Each vector has `count` elements.
    template <Size Rows, Size Vectors>
    ULNA_INLINE static void AddColumns(const CacheTile& tile, Size column, Size count)
    {
        const auto place = [&](Size i) {
            return tile.output + i / Vectors * tile.outputStride + column + i % Vectors * Lanes;
        };
        Vec sums[Rows * Vectors];
        ULNA_UNROLL
        for (Size i = 0; i < Rows * Vectors; ++i)
            sums[i] = tile.firstPosition == 0 ? Splat(0) : Load(place(i));
        const float* values = tile.cache + column;
        for (Size n = 0; n < tile.positions; ++n)
        {
            Vec terms[Rows];
            ULNA_UNROLL
            for (Size r = 0; r < Rows; ++r)
                terms[r] = Splat(tile.input[r * tile.inputStride + tile.firstPosition + n]);
            ULNA_UNROLL
            for (Size v = 0; v < Vectors; ++v)
            {
                const Vec value = LoadUpTo(values + n * tile.positionStride + v * Lanes, count);
                ULNA_UNROLL
                for (Size r = 0; r < Rows; ++r)
                    AddProduct(sums[r * Vectors + v], terms[r], value);
            }
            if (n < tile.upcoming.count)
            {
                ULNA_UNROLL
                for (Size c = 0; c < Vectors * Lanes; c += LineFloats)
                    tile.upcoming.Prefetch(n, column + c);
            }
        }
        ULNA_UNROLL
        for (Size i = 0; i < Rows * Vectors; ++i)
            Store(place(i), sums[i]);
    }

    template <Size Rows>
    static void Run(const CacheTile& argument)
    {
        const CacheTile tile = argument;
        Size column = 0;
        for (; column + 4 * Lanes <= tile.length; column += 4 * Lanes)
            AddColumns<Rows, 4>(tile, column, Lanes);
        for (; column + 2 * Lanes <= tile.length; column += 2 * Lanes)
            AddColumns<Rows, 2>(tile, column, Lanes);
        for (; column < tile.length; column += Lanes)
            AddColumns<Rows, 1>(tile, column, tile.length - column);
    }
};

template <typename Tiles, Size Rows = CacheTileRows>
ULNA_INLINE void RunCacheTile(const CacheTile& tile, Size rows)
{
    if (rows >= Rows)
        Tiles::template Run<Rows>(tile);
    else if constexpr (Rows > 1)
        RunCacheTile<Tiles, Rows - 1>(tile, rows);
}

/// One key head's share of the block that starts at `position`. A block without gaps is shared out in the order of its
/// addresses, which memory serves best.
ULNA_INLINE Upcoming ShareOf(const CacheRows& cache, Size position, Size head, Size heads)
{
    const Size count = Least(BlockPositions, cache.positions - position);
    const bool isDense = cache.headStride == cache.length && cache.positionStride == heads * cache.length;
    const Size offset = position * cache.positionStride + head * (isDense ? count * cache.length : cache.headStride);
    return {reinterpret_cast<std::size_t>(cache.first) + static_cast<std::size_t>(offset) * sizeof(float),
            isDense ? cache.length : cache.positionStride, count};
}

template <typename Tiles>
void PassOver(const CachePass& pass)
{
    const CacheRows& cache = pass.cache;
    const Size tiles = (pass.group + CacheTileRows - 1) / CacheTileRows;
    for (Size position = 0; position < cache.positions; position += BlockPositions)
    {
        const bool isLast = position + BlockPositions >= cache.positions;
        const CacheRows& next = isLast ? pass.next : cache;
        for (Size head = 0; head < pass.heads; ++head)
        {
            CacheTile tile = {.cache = cache.first + position * cache.positionStride + head * cache.headStride,
                              .positions = Least(BlockPositions, cache.positions - position),
                              .positionStride = cache.positionStride,
                              .length = cache.length,
                              .firstPosition = position,
                              .input = nullptr,
                              .inputStride = pass.inputStride,
                              .output = nullptr,
                              .outputStride = pass.outputStride,
                              .upcoming = ShareOf(next, isLast ? 0 : position + BlockPositions, head, pass.heads)};
            // Each tile of rows prefetches its share. One of a short block has too few steps for that.
            Upcoming& upcoming = tile.upcoming;
            Size left = upcoming.count;
            const Size share = tiles == 1 ? left : (left + tiles - 1) / tiles;
            for (Size done = 0; done < pass.group; done += CacheTileRows)
            {
                tile.input = pass.input + (head * pass.group + done) * pass.inputStride;
                tile.output = pass.output + (head * pass.group + done) * pass.outputStride;
                upcoming.count = Least(share, left);
                for (Size n = tile.positions; n < upcoming.count; ++n)
                {
                    for (Size c = 0; c < next.length; c += LineFloats)
                        upcoming.Prefetch(n, c);
                }
                RunCacheTile<Tiles>(tile, pass.group - done);
                upcoming.first += static_cast<std::size_t>(share * upcoming.stride) * sizeof(float);
                left -= share;
            }
        }
    }
}

} // namespace attention

ULNA_END_KERNELS
