// Stands in for the instructions of kernels/isa/AmxInstructions.hpp, as Intel's manual defines them. Where the CPU
// would fault, it traps.
#pragma once

namespace ulna::cpu::ULNA_LEVEL
{

struct TileState
{
    amx::TileConfig config = {.palette = 0};
    unsigned char data[8][16][64] = {};
};
inline thread_local TileState tileState;

inline void FaultUnless(bool holds)
{
    if (!holds)
        __builtin_trap();
}

inline void ReleaseTiles() { tileState = {}; }

inline void ConfigureTiles(const amx::TileConfig& config)
{
    FaultUnless(config.palette == 1);
    for (const std::uint8_t byte : config.reserved)
        FaultUnless(byte == 0);
    for (int k = 0; k < 16; ++k)
        FaultUnless(config.rows[k] <= (k < 8 ? 16 : 0) && config.rowBytes[k] <= 64 &&
                    (config.rows[k] == 0) == (config.rowBytes[k] == 0));
    tileState = {config};
}

inline Size RowsOfTile(int tile)
{
    const amx::TileConfig& config = tileState.config;
    FaultUnless(config.palette == 1 && config.rows[tile] > 0 && config.rowBytes[tile] % 4 == 0);
    return config.rows[tile];
}

template <int Tile>
void LoadTile(const void* first, Size stride)
{
    for (Size r = 0; r < RowsOfTile(Tile); ++r)
        __builtin_memcpy(tileState.data[Tile][r], static_cast<const char*>(first) + r * stride,
                         tileState.config.rowBytes[Tile]);
}

template <int Tile>
void StoreTile(void* first, Size stride)
{
    for (Size r = 0; r < RowsOfTile(Tile); ++r)
        __builtin_memcpy(static_cast<char*>(first) + r * stride, tileState.data[Tile][r],
                         tileState.config.rowBytes[Tile]);
}

inline void AddProductsOfTiles(int sums, int inputs, int weights)
{
    auto& [config, data] = tileState;
    const Size rows = RowsOfTile(sums);
    const Size depth = 4 * RowsOfTile(weights);
    FaultUnless(sums != inputs && sums != weights && inputs != weights && RowsOfTile(inputs) == rows &&
                config.rowBytes[inputs] == depth && config.rowBytes[weights] == config.rowBytes[sums]);
    for (Size m = 0; m < rows; ++m)
    {
        for (Size column = 0; column < config.rowBytes[sums]; column += 4)
        {
            std::uint32_t sum = 0;
            __builtin_memcpy(&sum, &data[sums][m][column], sizeof sum);
            for (Size k = 0; k < depth; ++k)
                sum += static_cast<std::uint32_t>(data[inputs][m][k] *
                                                  static_cast<std::int8_t>(data[weights][k >> 2][column + (k & 3)]));
            __builtin_memcpy(&data[sums][m][column], &sum, sizeof sum);
        }
    }
}

template <int Sums, int Inputs, int Weights>
void AddTileProducts()
{
    AddProductsOfTiles(Sums, Inputs, Weights);
}

} // namespace ulna::cpu::ULNA_LEVEL
