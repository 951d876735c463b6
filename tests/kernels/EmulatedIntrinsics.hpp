// Stands in for <immintrin.h>, so that the cores for VNNI run on any x86 CPU.
#pragma once

// Clang's header for SSE2 has a type of this name, which SIMDe would declare again as another.
#include <emmintrin.h>
#define __m128bh UnusedBfloats

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512/dpbusd.h>

// AVX-VNNI's instruction is AVX-512's in another encoding. SIMDe knows it only by the older name.
#undef _mm256_dpbusd_avx_epi32
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
