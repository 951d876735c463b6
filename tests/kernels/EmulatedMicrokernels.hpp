// The cores for VNNI, built from their own source on EmulatedIntrinsics.hpp and EmulatedDotProduct.hpp.
#pragma once

#include "backends/cpu/kernels/DotDepthwiseKernels.hpp"

#include <array>

namespace ulna::cpu
{

struct EmulatedCore
{
    const char* name;
    const IntegerMicrokernel* core;
    const DotDepthwiseKernels* quads;
    const char* below; ///< The level that it extends. Its quads run only on a CPU that has that.
};

#if defined(__x86_64__)
// clang-format off
namespace emulated_avxvnni { extern const IntegerMicrokernel core; extern const DotDepthwiseKernels quads; }
namespace emulated_avx512vnni { extern const IntegerMicrokernel core; extern const DotDepthwiseKernels quads; }
// clang-format on

constexpr auto EmulatedCores = std::to_array<EmulatedCore>(
    {{"emulated_avx_vnni", &emulated_avxvnni::core, &emulated_avxvnni::quads, "avx2"},
     {"emulated_avx512_vnni", &emulated_avx512vnni::core, &emulated_avx512vnni::quads, "avx512"}});
#else
constexpr std::array<EmulatedCore, 0> EmulatedCores = {};
#endif

} // namespace ulna::cpu
