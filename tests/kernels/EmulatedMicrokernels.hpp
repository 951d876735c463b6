// The microkernels for VNNI, built from their own source on EmulatedIntrinsics.hpp and EmulatedDotProduct.hpp.
#pragma once

#include "backends/cpu/kernels/BlockKernels.hpp"
#include "backends/cpu/kernels/DotDepthwiseKernels.hpp"

#include <array>

namespace ulna::cpu
{

struct EmulatedMicrokernel
{
    const char* name;
    const Microkernel* kernel;
    const DotDepthwiseKernels* dotDepthwise;
    const DynamicBlockKernels* dynamicBlocks;
    const char* below; ///< The level that it extends. The two above run only on a CPU that has that.
};

#if defined(__x86_64__)
// clang-format off
namespace emulated { extern const Microkernel AvxVnni, Avx512Vnni; }
namespace emulated_avxvnni { extern const DotDepthwiseKernels dotDepthwise; extern const DynamicBlockKernels dynamicBlocks; }
namespace emulated_avx512vnni { extern const DotDepthwiseKernels dotDepthwise; extern const DynamicBlockKernels dynamicBlocks; }
// clang-format on

constexpr auto EmulatedMicrokernels = std::to_array<EmulatedMicrokernel>(
    {{"emulated_avx_vnni", &emulated::AvxVnni, &emulated_avxvnni::dotDepthwise, &emulated_avxvnni::dynamicBlocks,
      "avx2"},
     {"emulated_avx512_vnni", &emulated::Avx512Vnni, &emulated_avx512vnni::dotDepthwise,
      &emulated_avx512vnni::dynamicBlocks, "avx512"}});
#else
constexpr std::array<EmulatedMicrokernel, 0> EmulatedMicrokernels = {};
#endif

} // namespace ulna::cpu
