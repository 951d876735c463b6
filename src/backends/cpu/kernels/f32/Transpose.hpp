// Strided copies, transposes among them:
//
//     to[i * toStride[0] + j * toStride[1] + k * toStride[2] + b] = from[the same with fromStride],  b < width
//
// FindCopy() picks a fill, a transpose or a copy of runs, by the strides and the width. A transpose goes through
// registers in tiles: 4 x 4 words in 4 registers, 16 x 16 bytes in 16, or a few channels by one or two vectors of
// pixels.
//
//     a0 a1 a2 a3      a0 c0 a1 c1      a0 b0 c0 d0
//     b0 b1 b2 b3  ->  a2 c2 a3 c3  ->  a1 b1 c1 d1      Each round zips the upper half of the
//     c0 c1 c2 c3      b0 d0 b1 d1      a2 b2 c2 d2      registers with the lower half.
//     d0 d1 d2 d3      b2 d2 b3 d3      a3 b3 c3 d3
//
// Transposes are bound by memory, and gain nothing from more than the compiler's 16-byte vectors. Runs, fills and every
// other element take 32 bytes at a time, where the level's vectors are that wide.
#pragma once

#include "backends/cpu/kernels/Math.hpp"

ULNA_BEGIN_KERNELS

namespace movement
{

using Byte = unsigned char;
using Bytes = Byte __attribute__((vector_size(16)));
using Words = unsigned __attribute__((vector_size(16)));
using Longs = unsigned long long __attribute__((vector_size(16)));
using WideWords = unsigned __attribute__((vector_size(32)));

constexpr Size LineBytes = 64; ///< Of a cache.

template <typename V>
constexpr Size Width = sizeof(V{}[0]);
template <typename V>
constexpr Size Count = sizeof(V) / Width<V>;

template <typename V>
ULNA_INLINE V Read(const Byte* from)
{
    V value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
}

template <typename V>
ULNA_INLINE void Write(Byte* to, V value)
{
    __builtin_memcpy(to, &value, sizeof value);
}

ULNA_INLINE void Zip(Words a, Words b, Words& low, Words& high)
{
    low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
    high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
}

ULNA_INLINE void Zip(Longs a, Longs b, Longs& low, Longs& high)
{
    low = __builtin_shufflevector(a, b, 0, 2);
    high = __builtin_shufflevector(a, b, 1, 3);
}

ULNA_INLINE void Zip(Bytes a, Bytes b, Bytes& low, Bytes& high)
{
    low = __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    high = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
}

ULNA_INLINE void Unzip(Words low, Words high, Words& a, Words& b)
{
    a = __builtin_shufflevector(low, high, 0, 2, 4, 6);
    b = __builtin_shufflevector(low, high, 1, 3, 5, 7);
}

ULNA_INLINE void Unzip(WideWords low, WideWords high, WideWords& a, WideWords& b)
{
    a = __builtin_shufflevector(low, high, 0, 2, 4, 6, 8, 10, 12, 14);
    b = __builtin_shufflevector(low, high, 1, 3, 5, 7, 9, 11, 13, 15);
}

ULNA_INLINE void Unzip(Bytes low, Bytes high, Bytes& a, Bytes& b)
{
    a = __builtin_shufflevector(low, high, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    b = __builtin_shufflevector(low, high, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
}

/// Transposes a row-major matrix that fills an even number of vectors. With n elements, a transpose moves element i to
/// i * Rows mod (n - 1), and one round of zips moves it to 2 i mod (n - 1). So if Rows is a power of two, log2(Rows)
/// rounds of zips transpose it. If Columns is a power of two, log2(Columns) rounds of unzips do.
template <Size Rows, Size Columns, typename V, Size N>
ULNA_INLINE void Flip(V (&matrix)[N])
{
    constexpr bool zips = (Rows & (Rows - 1)) == 0 && (Rows <= Columns || (Columns & (Columns - 1)) != 0);
#pragma GCC unroll 8
    for (int round = 0; round < __builtin_ctzll(zips ? Rows : Columns); ++round)
    {
        V next[N];
#pragma GCC unroll 16
        for (Size k = 0; k < N / 2; ++k)
        {
            if constexpr (zips)
                Zip(matrix[k], matrix[k + N / 2], next[2 * k], next[2 * k + 1]);
            else
                Unzip(matrix[2 * k], matrix[2 * k + 1], next[k], next[k + N / 2]);
        }
#pragma GCC unroll 16
        for (Size k = 0; k < N; ++k)
            matrix[k] = next[k];
    }
}

/// Where a tile's k'th vector lies. Rows that are shorter than a vector have no gaps between them.
template <typename V, Size Columns>
ULNA_INLINE Size OffsetInTile(Size k, Size rowStride)
{
    constexpr Size perRow = Columns / Count<V>;
    if constexpr (perRow == 0)
        return k * Size{sizeof(V)};
    else
        return k / perRow * rowStride + k % perRow * Size{sizeof(V)};
}

/// The block's first axis counts the source's rows, and its second their elements. The last tile along each overlaps
/// the one before.
template <typename V, Size Rows, Size Columns>
void TransposeByTiles(const CopyBlock& argument)
{
    const CopyBlock block = argument;
    constexpr Size vectors = Rows * Columns / Count<V>;
    // Rows are taken a strip at a time, which fills each line of the result before it moves on.
    constexpr Size strip = Rows < Count<V> ? Rows : LineBytes / Width<V>;
    const Size rows = block.size[0];
    const Size columns = block.size[1];
    for (Size matrix = 0; matrix < block.size[2]; ++matrix)
    {
        for (Size top = 0; top < rows; top += strip)
        {
            for (Size left = 0; left < columns; left += Columns)
            {
                const Size column = left + Columns <= columns ? left : columns - Columns;
                const Byte* source = block.from + matrix * block.fromStride[2] + column * Width<V>;
                Byte* target = block.to + matrix * block.toStride[2] + column * block.toStride[1];
                for (Size next = top; next < top + strip && next < rows; next += Rows)
                {
                    const Size row = next + Rows <= rows ? next : rows - Rows;
                    V tile[vectors];
#pragma GCC unroll 16
                    for (Size k = 0; k < vectors; ++k)
                        tile[k] = Read<V>(source + row * block.fromStride[0] +
                                          OffsetInTile<V, Columns>(k, block.fromStride[0]));
                    Flip<Rows, Columns>(tile);
#pragma GCC unroll 16
                    for (Size k = 0; k < vectors; ++k)
                        Write(target + row * Width<V> + OffsetInTile<V, Rows>(k, block.toStride[1]), tile[k]);
                }
            }
        }
    }
}

/// For rows that lie a large power of two apart. Those share a set of the cache, which would evict each line before
/// the tiles above came back for the rest of it. So a square of whole lines is read, transposed on the stack, and
/// written as whole lines.
template <typename V>
void TransposeByLines(const CopyBlock& argument)
{
    const CopyBlock block = argument;
    constexpr Size side = LineBytes / Width<V>;
    constexpr Size across = side / Count<V>;
    for (Size matrix = 0; matrix < block.size[2]; ++matrix)
    {
        for (Size top = 0; top < block.size[0]; top += side)
        {
            for (Size left = 0; left < block.size[1]; left += side)
            {
                const Size row = Least(top, block.size[0] - side);
                const Size column = Least(left, block.size[1] - side);
                const Byte* source =
                    block.from + matrix * block.fromStride[2] + row * block.fromStride[0] + column * Width<V>;
                V lines[side][across];
                for (Size down = 0; down < across; ++down, source += Count<V> * block.fromStride[0])
                {
                    ULNA_UNROLL
                    for (Size part = 0; part < across; ++part)
                    {
                        V tile[Count<V>];
                        ULNA_UNROLL
                        for (Size k = 0; k < Count<V>; ++k)
                            tile[k] = Read<V>(source + k * block.fromStride[0] + part * Size{sizeof(V)});
                        Flip<Count<V>, Count<V>>(tile);
                        ULNA_UNROLL
                        for (Size k = 0; k < Count<V>; ++k)
                            lines[part * Count<V> + k][down] = tile[k];
                    }
                }
                Byte* target = block.to + matrix * block.toStride[2] + column * block.toStride[1] + row * Width<V>;
                for (Size k = 0; k < side; ++k, target += block.toStride[1])
                    __builtin_memcpy(target, lines[k], LineBytes);
            }
        }
    }
}

/// Elements of 8 bytes have no other tiles, so they always go by lines.
template <typename V>
ULNA_INLINE bool SuitsLines(const CopyBlock& block)
{
    constexpr Size setsApart = 2048; // A first cache has 4 KiB in each way, so such rows share two of its sets at most.
    return Least(block.size[0], block.size[1]) * Width<V> >= LineBytes &&
           (Width<V> == 8 || block.fromStride[0] % setsApart == 0 || block.toStride[1] % setsApart == 0);
}

using CopyKernel = void (*)(const CopyBlock&);

/// Between planes and pixels of a few channels. Null if the block is not that.
template <typename V, Size Channels>
CopyKernel FindInterleaving(const CopyBlock& block)
{
    constexpr Size pixels = Count<V> * (1 + Channels % 2);
    if (block.size[0] == Channels && block.toStride[1] == Channels * Width<V> && block.size[1] >= pixels)
        return TransposeByTiles<V, Channels, pixels>;
    if (block.size[1] == Channels && block.fromStride[0] == Channels * Width<V> && block.size[0] >= pixels)
        return TransposeByTiles<V, pixels, Channels>;
    return nullptr;
}

template <typename V>
CopyKernel FindTranspose(const CopyBlock& block)
{
    if (block.size[0] >= Count<V> && block.size[1] >= Count<V>)
        return TransposeByTiles<V, Count<V>, Count<V>>;
    const Size channels = block.size[0] < block.size[1] ? block.size[0] : block.size[1];
    return channels == 2   ? FindInterleaving<V, 2>(block)
           : channels == 3 ? FindInterleaving<V, 3>(block)
           : channels == 4 ? FindInterleaving<V, 4>(block)
                           : nullptr;
}

/// Calls copy(to, from) for each run, with the longer of the two inner loops innermost if the other is very short.
template <typename Copy>
ULNA_INLINE void ForEachRun(const CopyBlock block, const Copy& copy)
{
    const int inner = block.size[0] < 8 && block.size[1] > block.size[0];
    const Size runs = block.size[inner];
    const Size toStep = block.toStride[inner];
    const Size fromStep = block.fromStride[inner];
    for (Size outer = 0; outer < block.size[2]; ++outer)
    {
        for (Size middle = 0; middle < block.size[1 - inner]; ++middle)
        {
            Byte* to = block.to + outer * block.toStride[2] + middle * block.toStride[1 - inner];
            const Byte* from = block.from + outer * block.fromStride[2] + middle * block.fromStride[1 - inner];
            for (Size run = 0; run < runs; ++run)
                copy(to + run * toStep, from + run * fromStep);
        }
    }
}

/// For runs of exactly one T.
template <typename T>
void CopyElements(const CopyBlock& block)
{
    ForEachRun(block, [](Byte* to, const Byte* from) { Write(to, Read<T>(from)); });
}

/// For runs that are longer than one T. The last one overlaps the one before.
template <typename T>
void CopyShortRuns(const CopyBlock& block)
{
    const Size last = block.width - Size{sizeof(T)};
    ForEachRun(block, [last](Byte* to, const Byte* from) {
        Size done = 0;
        do
            Write(to + done, Read<T>(from + done));
        while (sizeof(T) >= sizeof(Bytes) && (done += sizeof(T)) < last);
        Write(to + last, Read<T>(from + last));
    });
}

inline void CopyLongRuns(const CopyBlock& block)
{
    const auto width = static_cast<std::size_t>(block.width);
    ForEachRun(block, [width](Byte* to, const Byte* from) { __builtin_memcpy(to, from, width); });
}

/// The block without its first axis, for a copy that walks that axis itself.
inline CopyBlock RowsOf(const CopyBlock& block)
{
    return {block.to,
            block.from,
            0,
            {block.size[1], block.size[2], 1},
            {block.toStride[1], block.toStride[2]},
            {block.fromStride[1], block.fromStride[2]}};
}

/// Repeats one T along the first axis, for at least a vector.
template <typename T, typename V = Words>
void Fill(const CopyBlock& block)
{
    const Size last = block.size[0] * block.width - Size{sizeof(V)};
    ForEachRun(RowsOf(block), [last](Byte* to, const Byte* from) {
        const V pattern = V{} + ~0U / static_cast<T>(~0U) * Read<T>(from);
        for (Size done = 0; done < last; done += sizeof pattern)
            Write(to + done, pattern);
        Write(to + last, pattern);
    });
}

/// Takes every other element of a row that has more than a vector of them. The last is taken alone, since nothing
/// need follow it.
template <typename V>
void CopyEveryOther(const CopyBlock& block)
{
    constexpr Size bytes = sizeof(V);
    const Size last = (block.size[0] - 1) * Width<V>;
    ForEachRun(RowsOf(block), [last](Byte* to, const Byte* from) {
        const auto copy = [&](Size done) {
            V even;
            V odd;
            Unzip(Read<V>(from + 2 * done), Read<V>(from + 2 * done + bytes), even, odd);
            Write(to + done, even);
        };
        for (Size done = 0; done + bytes < last; done += bytes)
            copy(done);
        copy(last - bytes);
        __builtin_memcpy(to + last, from + 2 * last, Width<V>);
    });
}

inline CopyKernel FindCopy(const CopyBlock& block)
{
    const Size width = block.width;
    const auto holdsWide = [](Size bytes) { return Lanes >= Count<WideWords> && bytes > Size{sizeof(WideWords)}; };
    if (block.toStride[0] == width && block.fromStride[0] != 0 && block.fromStride[1] == width &&
        (width == 4 ? SuitsLines<Words>(block) : width == 8 && SuitsLines<Longs>(block)))
        return width == 4 ? TransposeByLines<Words> : TransposeByLines<Longs>;
    if (block.toStride[0] == width && (width == 1 || width == 4))
    {
        if (block.fromStride[0] == 0 && block.size[0] * width >= Size{sizeof(Bytes)})
            return width == 1                         ? Fill<Byte>
                   : holdsWide(block.size[0] * width) ? Fill<unsigned, WideWords>
                                                      : Fill<unsigned>;
        if (const CopyKernel kernel = width == 1 ? FindTranspose<Bytes>(block) : FindTranspose<Words>(block);
            kernel && block.fromStride[1] == width)
            return kernel;
        if (block.fromStride[0] == 2 * width && block.size[0] * width > Size{sizeof(Bytes)})
            return width == 1                         ? CopyEveryOther<Bytes>
                   : holdsWide(block.size[0] * width) ? CopyEveryOther<WideWords>
                                                      : CopyEveryOther<Words>;
    }
    if (width >= 8)
        return width == 8         ? CopyElements<unsigned long long>
               : width <= 16      ? CopyShortRuns<unsigned long long>
               : width > 256      ? CopyLongRuns
               : holdsWide(width) ? CopyShortRuns<WideWords>
                                  : CopyShortRuns<Bytes>;
    return width == 1   ? CopyElements<Byte>
           : width == 4 ? CopyElements<unsigned>
           : width < 4  ? CopyShortRuns<unsigned short>
                        : CopyShortRuns<unsigned>;
}

inline void Copy(const CopyBlock& block) { FindCopy(block)(block); }

} // namespace movement

ULNA_END_KERNELS
