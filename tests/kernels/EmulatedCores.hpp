// The cores for VNNI, built from their own source on EmulatedIntrinsics.hpp.
#pragma once

#include "backends/cpu/IntegerCore.hpp"

#include <array>

namespace ulna::cpu
{

struct EmulatedCore
{
    const char* name;
    const IntegerCore* core;
};

#if defined(__x86_64__)
// clang-format off
namespace emulated_avxvnni { extern const IntegerCore core; }
namespace emulated_avx512vnni { extern const IntegerCore core; }
// clang-format on

constexpr auto EmulatedCores = std::to_array<EmulatedCore>({{"emulated_avx_vnni", &emulated_avxvnni::core},
                                                            {"emulated_avx512_vnni", &emulated_avx512vnni::core}});
#else
constexpr std::array<EmulatedCore, 0> EmulatedCores = {};
#endif

} // namespace ulna::cpu
