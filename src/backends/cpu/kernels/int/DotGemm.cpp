// The int8 microkernels for VNNI. The build compiles this file once for each such level, as ULNA_LEVEL.
//
// vpdpbusd adds to each 32-bit lane the four products of its uint8 and int8 bytes. So a step broadcasts four bytes of
// each input row against vectors that hold four weights of each column. isa/IntegerTile.hpp gives the formula.
//
//     panel  | column sums, int32 x nr | k = 0..3 | k = 4..7 | ...
//     step   | column 0: w0 w1 w2 w3 | column 1: w0 w1 w2 w3 | ...
//
//     level          tile     registers
//     AVX-VNNI       6 x 16   12 accumulators, 2 of weights and 1 broadcast, of 16
//     AVX-512 VNNI   8 x 32   16 accumulators, 2 of weights and 1 broadcast, of 32
//
// A tile of 6 x 64 loads less, but reads more weights from L2, and was slower on a Zen 5.
#include "backends/cpu/kernels/int/DotProduct.hpp"
#include "backends/cpu/kernels/int/TileEpilogue.hpp"

ULNA_BEGIN_KERNELS

struct DotGemmTiles
{
    static constexpr Microkernel Shape = {.input = ElementType::Unsigned8,
                                          .weights = ElementType::Signed8,
                                          .mr = Lanes == 16 ? 8 : 6,
                                          .nr = 2 * Lanes,
                                          .kr = 4,
                                          .unit = Lanes,
                                          .headerBytes = sizeof(std::int32_t),
                                          .requantizes = true,
                                          .macsPerCycle = 6 * Lanes};

    template <Size Rows, Size Units>
    static HWY_INLINE void MultiplyPanel(IntegerTile& tile, const std::int8_t* header, std::int32_t* results)
    {
        Ints starts[Units];
        Ints accumulators[Rows * Units];
        Start(tile, header, starts);
        Accumulate<Rows>(tile, header, starts, accumulators);
        StoreAccumulators<Rows, Units>(tile, accumulators, results);
    }

    /// At a small depth, fetching a panel's terms for each tile takes longer than the products do. Here they stay in
    /// registers, which AVX2 has too few of.
    static constexpr bool SweepsDown = Lanes == 16;

    /// All the repeats of a requantizing tile, for one panel. Returns the address that prefetching has reached.
    template <Size Rows, Size Units, bool Adds>
    [[gnu::noinline]] static std::size_t SweepDown(const IntegerTile& first, const std::int8_t* header,
                                                   const GemmTile::Repeat& argument)
    {
        IntegerTile tile = first;
        const GemmTile::Repeat repeat = argument;
        const TileResults<Rows, Units, Adds> results(*tile.requantization, tile.column, tile.endColumn - tile.column);
        Ints starts[Units];
        Start(tile, header, starts);
        for (Size left = repeat.count; left >= 0; --left)
        {
            Ints accumulators[Rows * Units];
            Accumulate<Rows>(tile, header, starts, accumulators);
            results.Store(accumulators, tile.bytes + tile.column, tile.accumulatorStride,
                          tile.residual + (Adds ? tile.column : 0), tile.residualStride);
            tile.rows = static_cast<const char*>(tile.rows) + repeat.rows;
            tile.bytes += repeat.outputs;
            tile.residual += repeat.residuals;
        }
        return tile.prefetch;
    }

private:
    template <Size Units>
    static HWY_INLINE void Start(const IntegerTile& tile, const std::int8_t* header, Ints (&starts)[Units])
    {
        ULNA_UNROLL
        for (Size u = 0; u < Units; ++u)
            starts[u] = StartOfUnit(tile, u) -
                        hn::BitCast(IntTag(), Load(reinterpret_cast<const Byte*>(header) + u * ByteLanes)) *
                            hn::Set(IntTag(), tile.zeroPoint);
    }

    template <Size Rows, Size Units>
    static HWY_INLINE void Accumulate(IntegerTile& tile, const std::int8_t* header, const Ints (&starts)[Units],
                                      Ints (&accumulators)[Rows * Units])
    {
        const Byte* panel = reinterpret_cast<const Byte*>(header) + Units * ByteLanes;
        ULNA_UNROLL
        for (Size i = 0; i < Rows * Units; ++i)
            accumulators[i] = starts[i % Units];
        // Three pointers reach all the rows through x86's scaled indices, so few registers hold addresses.
        const Size stride = tile.rowStride;
        const char* segment = static_cast<const char*>(tile.rows);
        for (Size left = tile.segments; left > 0; --left, segment += tile.segmentStride)
        {
            const char* rows[3] = {segment, segment + 3 * stride, segment + 6 * stride};
            for (const char* end = segment + tile.depth; rows[0] != end; panel += Units * ByteLanes)
            {
                tile.Prefetch(4);
                Bytes weights[Units];
                ULNA_UNROLL
                for (Size u = 0; u < Units; ++u)
                    weights[u] = Load(panel + u * ByteLanes);
                ULNA_UNROLL
                for (Size r = 0; r < Rows; ++r)
                {
                    const Ints inputs = hn::Set(IntTag(), Read<std::int32_t>(rows[r / 3] + r % 3 * stride));
                    ULNA_UNROLL
                    for (Size u = 0; u < Units; ++u)
                        accumulators[r * Units + u] =
                            AddDotProducts(accumulators[r * Units + u], hn::BitCast(ByteTag(), inputs), weights[u]);
                }
                ULNA_UNROLL
                for (Size k = 0; 3 * k < Rows; ++k)
                {
                    rows[k] += 4;
                    asm("" : "+r"(rows[k]));
                }
            }
        }
    }
};

extern const Microkernel dotGemm;
constinit const Microkernel dotGemm = DescribeIntegerKernel<DotGemmTiles>();

ULNA_END_KERNELS
