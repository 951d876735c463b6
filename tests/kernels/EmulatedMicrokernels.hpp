// The microkernels for VNNI, built from their own source on EmulatedIntrinsics.hpp and EmulatedDotProduct.hpp.
#pragma once

#include "backends/cpu/kernels/DotDepthwiseKernels.hpp"

#include <array>

namespace ulna::cpu
{

struct EmulatedMicrokernel
{
    const char* name;
    const Microkernel* kernel;
    const DotDepthwiseKernels* dotDepthwise;
    const char* below; ///< The level that it extends. Its depthwise kernel runs only on a CPU that has that.
};

#if defined(__x86_64__)
// clang-format off
namespace emulated { extern const Microkernel AvxVnni, Avx512Vnni; }
namespace emulated_avxvnni { extern const DotDepthwiseKernels dotDepthwise; }
namespace emulated_avx512vnni { extern const DotDepthwiseKernels dotDepthwise; }
// clang-format on

constexpr auto EmulatedMicrokernels = std::to_array<EmulatedMicrokernel>(
    {{"emulated_avx_vnni", &emulated::AvxVnni, &emulated_avxvnni::dotDepthwise, "avx2"},
     {"emulated_avx512_vnni", &emulated::Avx512Vnni, &emulated_avx512vnni::dotDepthwise, "avx512"}});
#else
constexpr std::array<EmulatedMicrokernel, 0> EmulatedMicrokernels = {};
#endif

} // namespace ulna::cpu
