// The int8 microkernel for AMX, 32 x 32. A tile register has up to 16 rows of 64 bytes, and one tdpbusd multiplies 16
// input rows by 16 columns over 64 steps of the depth. Its sums are exact, as vpdpbusd's are, and it wants the weights
// in the same groups of four, with each segment padded to 64 steps:
//
//     panel  | column sums, int32 x nr | k = 0..3 | k = 4..7 | ...
//     step   | column 0: w0 w1 w2 w3 | column 1: w0 w1 w2 w3 | ...
//
//     registers            tmm6: left weights   tmm7: right weights
//     tmm4: upper rows     tmm0                 tmm1
//     tmm5: lower rows     tmm2                 tmm3
//
// The registers are configured for exactly the tile's rows, so that no other row is read or written.
//
// Build for x86_64 with: -march=x86-64-v4 -mamx-tile -mamx-int8
#include "backends/cpu/kernels/isa/AmxInstructions.hpp"
#include "backends/cpu/kernels/isa/IntegerTile.hpp"

namespace ulna::cpu::ULNA_LEVEL
{
namespace
{

constexpr Size RegisterRows = 16;
constexpr Size RowBytes = 64;

/// The height of tile that this thread's registers are configured for, or 0. Configuring takes as long as several
/// products, and the driver makes a block's tiles even, so it is done only when the height changes.
thread_local Size configuredRows = 0;

void ConfigureFor(Size rows)
{
    const Size upper = rows < RegisterRows ? rows : RegisterRows;
    const Size lower = rows - upper;
    const Size heights[] = {upper, upper, lower, lower, upper, lower, RegisterRows, RegisterRows};
    amx::TileConfig config;
    for (Size k = 0; k < 8; ++k)
    {
        config.rows[k] = static_cast<std::uint8_t>(heights[k]);
        config.rowBytes[k] = heights[k] > 0 ? RowBytes : 0;
    }
    ConfigureTiles(config);
    configuredRows = rows;
}

/// Other libraries may configure the registers before the next block comes.
void Leave()
{
    if (configuredRows > 0)
        ReleaseTiles();
    configuredRows = 0;
}

template <bool IsTall, bool IsWide>
void MultiplyTile(IntegerTile& tile, Size height, const std::int8_t* panel, std::int32_t* results)
{
    constexpr Size width = IsWide ? 32 : 16;
    constexpr Size stepBytes = 4 * width; // Of four steps, which are one row of a register of weights.
    if (configuredRows != height)
        ConfigureFor(height);

    // A stride of 0 gives each row the same start.
    alignas(RowBytes) std::uint32_t starts[width];
    for (Size c = 0; c < width; ++c)
        starts[c] = Read<std::uint32_t>(panel + 4 * c) * static_cast<std::uint32_t>(-tile.zeroPoint);
    panel += sizeof starts;
    LoadTile<0>(starts, 0);
    if constexpr (IsWide)
        LoadTile<1>(starts + 16, 0);
    if constexpr (IsTall)
        LoadTile<2>(starts, 0);
    if constexpr (IsTall && IsWide)
        LoadTile<3>(starts + 16, 0);

    for (Size segment = 0; segment < tile.segments; ++segment)
    {
        const char* rows = static_cast<const char*>(tile.rows) + segment * tile.segmentStride;
        for (const char* end = rows + tile.depth; rows != end; rows += RowBytes, panel += RegisterRows * stepBytes)
        {
            LoadTile<4>(rows, tile.rowStride);
            LoadTile<6>(panel, stepBytes);
            AddTileProducts<0, 4, 6>();
            if constexpr (IsWide)
            {
                LoadTile<7>(panel + RowBytes, stepBytes);
                AddTileProducts<1, 4, 7>();
            }
            if constexpr (IsTall)
            {
                LoadTile<5>(rows + RegisterRows * tile.rowStride, tile.rowStride);
                AddTileProducts<2, 5, 6>();
            }
            if constexpr (IsTall && IsWide)
                AddTileProducts<3, 5, 7>();
            for (Size step = 0; tile.prefetchStep > 0 && step < RowBytes; step += 4)
                tile.Prefetch(4);
        }
    }

    const Size stride = tile.accumulatorStride * Size{sizeof(std::int32_t)};
    StoreTile<0>(results, stride);
    if constexpr (IsWide)
        StoreTile<1>(results + 16, stride);
    if constexpr (IsTall)
        StoreTile<2>(results + RegisterRows * tile.accumulatorStride, stride);
    if constexpr (IsTall && IsWide)
        StoreTile<3>(results + RegisterRows * tile.accumulatorStride + 16, stride);
}

struct AmxTiles
{
    static constexpr Microkernel Shape = {.input = ElementType::Unsigned8,
                                          .weights = ElementType::Signed8,
                                          .mr = 2 * RegisterRows,
                                          .nr = 32,
                                          .kr = 4,
                                          .unit = 16,
                                          .depthStep = RowBytes,
                                          .headerBytes = sizeof(std::int32_t),
                                          .macsPerCycle = 512, // Half of the documented peak.
                                          .leave = Leave};

    template <Size Rows, Size Units>
    static void MultiplyPanel(IntegerTile& tile, const std::int8_t* panel, std::int32_t* results)
    {
        MultiplyTile<(Rows > RegisterRows), Units == 2>(tile, Rows, panel, results);
    }
};

} // namespace

extern const Microkernel AmxInt8;
constinit const Microkernel AmxInt8 = DescribeIntegerKernel<AmxTiles>();

} // namespace ulna::cpu::ULNA_LEVEL
