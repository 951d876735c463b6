#include "backends/cpu/dispatch/Levels.hpp"

#include "backends/cpu/dispatch/SelfTest.hpp"
#include "backends/cpu/kernels/IntegerKernels.hpp"
#include "base/ArmFeatures.hpp"
#include "base/Format.hpp"

#include <algorithm>
#include <memory>
#include <vector>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace ulna::cpu
{

// clang-format off
namespace portable { extern const Kernels kernels; extern const IntegerKernels integerKernels; }
namespace x86_64_v2 { extern const Kernels kernels; extern const IntegerKernels integerKernels; }
namespace avx2 { extern const Kernels kernels; extern const IntegerKernels integerKernels; }
namespace avx512 { extern const Kernels kernels; extern const IntegerKernels integerKernels; }
namespace neon { extern const Kernels kernels; extern const IntegerKernels integerKernels; }
namespace avx_vnni { extern const DotDepthwiseKernels quads; }
namespace avx512_vnni { extern const DotDepthwiseKernels quads; }
namespace neon_dot { extern const DotDepthwiseKernels quads; }
#ifdef ULNA_MICROKERNELS
namespace isa { extern const Microkernel ULNA_MICROKERNELS; } // The build lists the files of kernels/isa.
#endif
// clang-format on

namespace
{

bool Always() { return true; }

#if defined(__x86_64__)
// The builtin also checks that the system saves the registers. A CPU with these features has the rest of the level too.
bool HasV2() { return __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt"); }
bool HasAvx2()
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
}
bool HasAvx512()
{
    return HasAvx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
}
bool HasAvx512Vnni() { return HasAvx512() && __builtin_cpu_supports("avx512vnni"); }
/// Older releases of Clang's builtin do not know this feature.
bool HasAvxVnni()
{
    unsigned eax = 0;
    unsigned unused = 0;
    return HasAvx2() && __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) != 0 && (eax & bit_AVXVNNI) != 0;
}
#elif defined(__aarch64__)
bool HasDot() { return platform::GetArmFeatures().dotProduct; }
bool HasI8mm() { return HasDot() && platform::GetArmFeatures().int8Matrices; }
#endif

} // namespace

Level Extend(Level level, const Microkernel& kernel, const DotDepthwiseKernels* dotDepthwise)
{
    const auto tables = std::make_shared<std::pair<Kernels, IntegerKernels>>(*level.kernels, *level.integers);
    auto& [kernels, integers] = *tables;
    if (kernel.input == ElementType::Float32)
        std::ranges::fill(kernels.gemm, &kernel);
    else
        (kernel.input == ElementType::Signed16 ? integers.gemm.int16 : integers.gemm.int8) = &kernel;
    integers.gemm.dotDepthwise = dotDepthwise;
    level.kernels = &kernels;
    level.integers = &integers;
    level.tables = tables;
    return level;
}

Span<Level> GetLevels()
{
    // The table is never destroyed, since a static engine may outlive it.
    // clang-format off
    static const auto& levels = *new std::vector<Level>{
        {.name = "portable", .isOnThisCpu = Always, .kernels = &portable::kernels, .integers = &portable::integerKernels},
#if defined(__x86_64__)
        {.name = "x86-64-v2", .isOnThisCpu = HasV2, .kernels = &x86_64_v2::kernels, .integers = &x86_64_v2::integerKernels},
        {.name = "avx2", .isOnThisCpu = HasAvx2, .kernels = &avx2::kernels, .integers = &avx2::integerKernels},
        Extend({.name = "avx-vnni", .isOnThisCpu = HasAvxVnni, .kernels = &avx2::kernels,
                .integers = &avx2::integerKernels, .needsSelfTest = true}, isa::AvxVnni, &avx_vnni::quads),
        {.name = "avx512", .isOnThisCpu = HasAvx512, .kernels = &avx512::kernels,
         .integers = &avx512::integerKernels, .needsSelfTest = true},
        Extend({.name = "avx512-vnni", .isOnThisCpu = HasAvx512Vnni, .kernels = &avx512::kernels,
                .integers = &avx512::integerKernels, .needsSelfTest = true}, isa::Avx512Vnni, &avx512_vnni::quads),
#elif defined(__aarch64__)
        {.name = "neon", .isOnThisCpu = Always, .kernels = &neon::kernels, .integers = &neon::integerKernels},
        Extend({.name = "neon-dot", .isOnThisCpu = HasDot, .kernels = &neon::kernels,
                .integers = &neon::integerKernels}, isa::NeonDot, &neon_dot::quads),
        Extend({.name = "neon-i8mm", .isOnThisCpu = HasI8mm, .kernels = &neon::kernels,
                .integers = &neon::integerKernels}, isa::NeonI8mm, &neon_dot::quads),
#endif
    };
    // clang-format on
    return {levels.data(), levels.size()};
}

const Level& ChooseLevel(const char* cap, Span<Level> levels)
{
    std::size_t top = levels.size() - 1;
    if (cap && *cap != '\0')
    {
        std::vector<std::string_view> names;
        for (const Level& level : levels)
            names.emplace_back(level.name);
        for (top = 0; top < levels.size() && names[top] != cap;)
            ++top;
        if (top == levels.size())
            Throw<InvalidArgumentException>("ULNA_ISA is '{}', but this build's levels are {}", cap, Join(names));
    }
    const Level* best = &levels[0];
    for (std::size_t k = 1; k <= top; ++k)
    {
        if (levels[k].isOnThisCpu() && (!levels[k].needsSelfTest || SelfTest(levels[k], *best)))
            best = &levels[k];
    }
    return *best;
}

} // namespace ulna::cpu
