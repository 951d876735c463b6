// The AMX instructions that AmxInt8.cpp uses. A template argument numbers one of the eight tile registers.
//
// They are written in assembly because GCC 12's intrinsics do not tell the compiler which memory they read.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"

#include <cstdint>

namespace ulna::cpu::amx
{

/// The operand of ldtilecfg. A register with 0 rows may not be used.
struct alignas(64) TileConfig
{
    std::uint8_t palette = 1;
    std::uint8_t reserved[15] = {};
    std::uint16_t rowBytes[16] = {};
    std::uint8_t rows[16] = {};
};

} // namespace ulna::cpu::amx

// The tests put an emulation in their place, to run the microkernel on any CPU.
#ifdef ULNA_AMX_HEADER
#include ULNA_AMX_HEADER
#else

namespace ulna::cpu::ULNA_LEVEL
{

inline void ConfigureTiles(const amx::TileConfig& config) { asm volatile("ldtilecfg %0" : : "m"(config)); }

/// Spares each context switch the registers' 8 KiB, and lets the core sleep deeply.
inline void ReleaseTiles() { asm volatile("tilerelease"); }

template <int Tile>
void LoadTile(const void* first, Size stride)
{
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(first), "r"(stride), "i"(Tile) : "memory");
}

template <int Tile>
void StoreTile(void* first, Size stride)
{
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(first), "r"(stride), "i"(Tile) : "memory");
}

/// sums[m][n] += sum over k and j of inputs[m][4 k + j] * weights[k][4 n + j], with uint8 inputs and int8 weights.
template <int Sums, int Inputs, int Weights>
void AddTileProducts()
{
    asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Inputs), "i"(Weights));
}

} // namespace ulna::cpu::ULNA_LEVEL

#endif
