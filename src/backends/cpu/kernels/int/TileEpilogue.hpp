// Requantizes the accumulators of an integer microkernel while they are in registers. At a small depth, storing them
// and reading them back would take longer than the products do.
//
// Four vectors of accumulators make one vector of bytes. They are taken in the order of the tile's rows, so a narrow
// tile fills that vector from several rows:
//
//     two units wide    | row 0, unit 0 | row 0, unit 1 | row 1, unit 0 | row 1, unit 1 |
#pragma once

#include "backends/cpu/kernels/Math.hpp"
#include "backends/cpu/kernels/int/Bytes.hpp"

// Its loop inlines the microkernels, so it must be compiled for the same Highway target.
HWY_BEFORE_NAMESPACE();
#include "backends/cpu/kernels/isa/IntegerTile.hpp"
HWY_AFTER_NAMESPACE();

#if HWY_ARCH_X86 && defined(ULNA_LANES)

ULNA_BEGIN_KERNELS

/// The bytes of one unit of columns.
using UnitTag = hn::Rebind<Byte, IntTag>;

/// With AVX-512 a mask leaves out the columns past the last. Elsewhere, rows that end in a partial unit go through the
/// stack.
constexpr bool MasksColumns = Lanes == 16;

/// Stores piece `Index` of a vector that is cut into `Pieces`. Bit i of `mask` says whether its byte i is wanted.
template <Size Pieces, Size Index, typename V>
HWY_INLINE void StorePiece(Byte* to, V x, std::uint32_t mask)
{
    using D = hn::DFromV<V>;
    if constexpr (Pieces == 1 && MasksColumns)
        hn::BlendedStore(x, hn::Mask<D>::FromBits(mask), D(), to);
    else if constexpr (Pieces == 1)
        hn::StoreU(x, D(), to);
    else if constexpr (Index < Pieces / 2)
        StorePiece<Pieces / 2, Index>(to, hn::LowerHalf(x), mask);
    else
        StorePiece<Pieces / 2, Index - Pieces / 2>(to, hn::UpperHalf(hn::Half<D>(), x), mask);
}

template <typename D = UnitTag>
HWY_INLINE hn::Vec<D> LoadUnit(const Byte* from, std::uint32_t mask)
{
    if constexpr (MasksColumns)
        return hn::MaskedLoad(hn::Mask<D>::FromBits(mask), D(), from);
    else
        return hn::LoadU(D(), from);
}

/// Copies `count` bytes of each of some rows, which are fewer than two pieces. Each row takes its first and its last
/// piece, which may overlap.
template <Size Piece>
HWY_INLINE void CopyRowEnds(Byte* to, Size toStride, const Byte* from, Size fromStride, Size rows, Size count)
{
    if constexpr (Piece > 1)
    {
        if (count < Piece)
            return CopyRowEnds<Piece / 2>(to, toStride, from, fromStride, rows, count);
    }
    for (Size r = 0; r < rows; ++r, to += toStride, from += fromStride)
    {
        __builtin_memcpy(to, from, Piece);
        __builtin_memcpy(to + count - Piece, from + count - Piece, Piece);
    }
}

/// For rows of less than two units. It is not inlined, so that it takes no registers from the tiles.
[[gnu::noinline]] inline void CopyPartialRows(Byte* to, Size toStride, const Byte* from, Size fromStride, Size rows,
                                              Size count)
{
    CopyRowEnds<Lanes>(to, toStride, from, fromStride, rows, count);
}

/// One tile's results, as whole units. `Adds` says whether they have a residual.
template <Size Rows, Size Units, bool Adds>
class TileResults
{
public:
    HWY_INLINE TileResults(const TileRequantization& terms, Size column, Size columns)
        : m_Mask(columns < 32 ? (1U << columns) - 1 : ~0U), m_Own(terms.result),
          m_Add(Adds ? *terms.add : ByteArithmetic{}), m_Result(Adds ? m_Add.result : m_Own)
    {
        ULNA_UNROLL
        for (Size u = 0; u < Units; ++u)
            m_Factors[u] = Load(terms.factors + column + u * Lanes);
    }

    /// The accumulators include the bias.
    template <Size First = 0>
    HWY_INLINE void Store(const Ints (&sums)[Rows * Units], Byte* output, Size stride, const Byte* residual,
                          Size residualStride) const
    {
        const auto steps = [&](Size k) __attribute__((always_inline)) {
            const Size i = Least(First + k, Rows * Units - 1);
            const Vec scaled = hn::ConvertTo(Tag(), sums[i]) * m_Factors[i % Units];
            return Adds ? Add(scaled, residual + i / Units * residualStride, i % Units) : scaled;
        };
        const Reals reals = {steps(0), steps(1), steps(2), steps(3)};
        const Bytes bytes = Adds ? RoundToBytes(reals, m_Result) : ClampAndRound(reals, m_Result);
        StorePieces<First>(Unscramble(bytes), output, stride);
        if constexpr (First + 4 < Rows * Units)
            Store<First + 4>(sums, output, stride, residual, residualStride);
    }

private:
    /// As AddRows() would, on the bytes that the sums become.
    HWY_INLINE Vec Add(Vec scaled, const Byte* residual, Size unit) const
    {
        const ByteArithmetic& add = m_Add;
        const ByteResult& own = m_Own;
        const Vec bounded = hn::Max(hn::Min(scaled, Splat(static_cast<float>(own.high - own.coding.offset))),
                                    Splat(static_cast<float>(own.low - own.coding.offset)));
        const Vec left = bounded + Splat(0x1.8p23F) - Splat(0x1.8p23F);
        // Each byte goes below the upper bits of the float 2^23, whose last bit is worth 1.
        const Ints right = hn::PromoteTo(IntTag(), LoadUnit(residual + unit * Lanes, m_Mask >> unit * Lanes)) ^
                           hn::Set(IntTag(), 0x4B000000 | add.b.flip);
        return left * Splat(add.factorA) +
               (hn::BitCast(Tag(), right) - Splat(0x1p23F + static_cast<float>(add.b.offset))) * Splat(add.factorB);
    }

    /// A piece is a row of the tile.
    template <Size First, Size Index = 0>
    HWY_INLINE void StorePieces(Bytes bytes, Byte* output, Size stride) const
    {
        constexpr Size row = First / Units + Index;
        if constexpr (Index < 4 / Units && row < Rows)
        {
            StorePiece<4 / Units, Index>(output + row * stride, bytes, m_Mask);
            StorePieces<First, Index + 1>(bytes, output, stride);
        }
    }

    const std::uint32_t m_Mask;
    // Copies, since the compiler must assume that a store of bytes changes anything else.
    const ByteResult m_Own;
    const ByteArithmetic m_Add;
    const ByteResult m_Result;
    Vec m_Factors[Units];
};

/// What the accumulators of a unit start from: its biases, if the tile requantizes.
HWY_INLINE Ints StartOfUnit(const IntegerTile& tile, Size unit)
{
    return tile.requantization ? hn::LoadU(IntTag(), tile.requantization->biases + tile.column + unit * Lanes)
                               : hn::Zero(IntTag());
}

/// Ends a tile that started from StartOfUnit().
template <Size Rows, Size Units>
HWY_INLINE void StoreAccumulators(const IntegerTile& tile, const Ints (&sums)[Rows * Units], std::int32_t* results)
{
    if (!tile.requantization)
    {
        ULNA_UNROLL
        for (Size r = 0; r < Rows; ++r, results = tile.NextRow(results))
        {
            ULNA_UNROLL
            for (Size u = 0; u < Units; ++u)
                hn::StoreU(sums[r * Units + u], IntTag(), results + u * Lanes);
        }
        return;
    }
    constexpr Size width = Units * Lanes;
    const Size columns = tile.endColumn - tile.column;
    const bool isPartial = !MasksColumns && columns < width;
    Byte spare[Rows * width];
    Byte* const output = tile.bytes + tile.column;
    Byte* const to = isPartial ? spare : output;
    const Size stride = isPartial ? width : tile.accumulatorStride;
    if (const TileRequantization& terms = *tile.requantization; terms.add)
    {
        const Byte* residual = tile.residual + tile.column;
        if (isPartial)
            CopyPartialRows(spare, width, residual, tile.residualStride, Rows, columns);
        TileResults<Rows, Units, true>(terms, tile.column, columns)
            .Store(sums, to, stride, isPartial ? spare : residual, isPartial ? width : tile.residualStride);
    }
    else
        TileResults<Rows, Units, false>(terms, tile.column, columns).Store(sums, to, stride, nullptr, 0);
    if (isPartial)
        CopyPartialRows(output, tile.accumulatorStride, spare, width, Rows, columns);
}

ULNA_END_KERNELS

#endif
