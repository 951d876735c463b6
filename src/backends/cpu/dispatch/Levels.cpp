#include "backends/cpu/dispatch/Levels.hpp"

#include "backends/cpu/dispatch/SelfTest.hpp"
#include "backends/cpu/kernels/Float16Kernels.hpp"
#include "backends/cpu/kernels/IntegerKernels.hpp"
#include "base/CpuFeatures.hpp"
#include "base/Format.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace ulna::cpu
{

// clang-format off
namespace portable { extern const Kernels kernels; extern const IntegerKernels integerKernels; }
namespace x86_64_v2 { extern const Kernels kernels; extern const IntegerKernels integerKernels; }
namespace avx2 { extern const Kernels kernels; extern const IntegerKernels integerKernels; }
namespace avx512 { extern const Kernels kernels; extern const IntegerKernels integerKernels; }
namespace neon { extern const Kernels kernels; extern const IntegerKernels integerKernels; }
namespace avx_vnni { extern const Microkernel dotGemm; extern const DotDepthwiseKernels dotDepthwise; extern const DynamicBlockKernels dynamicBlocks; }
namespace avx512_vnni { extern const Microkernel dotGemm; extern const DotDepthwiseKernels dotDepthwise; extern const DynamicBlockKernels dynamicBlocks; }
namespace neon_dot { extern const DotDepthwiseKernels dotDepthwise; extern const DynamicBlockKernels dynamicBlocks; }
namespace neon_fp16 { extern const Float16Kernels kernels; }
namespace neon_i8mm { extern const DynamicBlockKernels dynamicBlocks; }
#ifdef ULNA_MICROKERNELS
namespace isa { extern const Microkernel ULNA_MICROKERNELS; } // The build lists the files of kernels/isa.
#endif
// clang-format on

namespace
{

/// Asking for AMX changes the whole process, so it is not done where ULNA_ISA names another level.
[[maybe_unused]] bool MayUseAmx()
{
    const char* cap = std::getenv("ULNA_ISA");
    return (!cap || *cap == '\0' || cap == std::string_view("amx")) && platform::RequestAmx();
}

} // namespace

Level Extend(Level level, const Microkernel& kernel, const DotDepthwiseKernels* dotDepthwise,
             const DynamicBlockKernels* dynamicBlocks)
{
    const auto tables = std::make_shared<std::pair<Kernels, IntegerKernels>>(*level.kernels, *level.integers);
    auto& [kernels, integers] = *tables;
    if (kernel.input == ElementType::Float32)
        std::ranges::fill(kernels.gemm, &kernel);
    else
        (kernel.input == ElementType::Signed16 ? integers.gemm.int16 : integers.gemm.int8) = &kernel;
    integers.gemm.dotDepthwise = dotDepthwise;
    if (dynamicBlocks)
        integers.gemm.dynamicBlocks = dynamicBlocks;
    level.kernels = &kernels;
    level.integers = &integers;
    level.tables = tables;
    return level;
}

const Kernels& KernelsForFloat16(const Level& level)
{
    static std::mutex mutex;
    static auto& tables = *new std::map<std::pair<const Kernels*, const Float16Kernels*>, Kernels>;
    const std::scoped_lock lock(mutex);
    const auto [entry, isNew] = tables.try_emplace({level.kernels, level.float16}, *level.kernels);
    Kernels& kernels = entry->second;
    if (isNew)
    {
        kernels.float16 = level.float16;
        kernels.roundsWeights = !level.float16 && kernels.float16Gemm;
    }
    return kernels;
}

Span<Level> GetLevels()
{
    [[maybe_unused]] static const platform::CpuFeatures cpu = platform::ReadCpuFeatures();
#if defined(__aarch64__)
    const Float16Kernels* float16 = cpu.neonFloat16 ? &neon_fp16::kernels : nullptr;
#endif
    // The table is never destroyed, since a static engine may outlive it.
    // clang-format off
    static const auto& levels = *new std::vector<Level>{
        {.name = "portable", .isOnThisCpu = true, .kernels = &portable::kernels, .integers = &portable::integerKernels},
#if defined(__x86_64__)
        {.name = "x86-64-v2", .isOnThisCpu = cpu.x86V2, .kernels = &x86_64_v2::kernels, .integers = &x86_64_v2::integerKernels},
        {.name = "avx2", .isOnThisCpu = cpu.avx2, .kernels = &avx2::kernels, .integers = &avx2::integerKernels},
        Extend({.name = "avx-vnni", .isOnThisCpu = cpu.avxVnni, .kernels = &avx2::kernels,
                .integers = &avx2::integerKernels, .needsSelfTest = true},
               avx_vnni::dotGemm, &avx_vnni::dotDepthwise, &avx_vnni::dynamicBlocks),
        {.name = "avx512", .isOnThisCpu = cpu.avx512, .kernels = &avx512::kernels,
         .integers = &avx512::integerKernels, .needsSelfTest = true},
        Extend({.name = "avx512-vnni", .isOnThisCpu = cpu.avx512Vnni, .kernels = &avx512::kernels,
                .integers = &avx512::integerKernels, .needsSelfTest = true},
               avx512_vnni::dotGemm, &avx512_vnni::dotDepthwise, &avx512_vnni::dynamicBlocks),
        Extend({.name = "amx", .isOnThisCpu = cpu.amxInt8 && MayUseAmx(), .kernels = &avx512::kernels,
                .integers = &avx512::integerKernels, .needsSelfTest = true},
               isa::AmxInt8, &avx512_vnni::dotDepthwise, &avx512_vnni::dynamicBlocks),
#elif defined(__aarch64__)
        {.name = "neon", .isOnThisCpu = true, .kernels = &neon::kernels, .integers = &neon::integerKernels,
         .float16 = float16},
        Extend({.name = "neon-dot", .isOnThisCpu = cpu.neonDot, .kernels = &neon::kernels,
                .integers = &neon::integerKernels, .float16 = float16},
               isa::NeonDot, &neon_dot::dotDepthwise, &neon_dot::dynamicBlocks),
        Extend({.name = "neon-i8mm", .isOnThisCpu = cpu.neonI8mm, .kernels = &neon::kernels,
                .integers = &neon::integerKernels, .float16 = float16},
               isa::NeonI8mm, &neon_dot::dotDepthwise, &neon_i8mm::dynamicBlocks),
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
        top = static_cast<std::size_t>(std::ranges::find(names, cap) - names.begin());
        if (top == levels.size())
            Throw<InvalidArgumentException>("ULNA_ISA is '{}', but this build's levels are {}", cap, Join(names));
    }
    const Level* best = &levels[0];
    for (std::size_t k = 1; k <= top; ++k)
    {
        if (levels[k].isOnThisCpu && (!levels[k].needsSelfTest || SelfTest(levels[k], *best)))
            best = &levels[k];
    }
    return *best;
}

const Level& GetDefaultLevel()
{
    static const Level& level = ChooseLevel(std::getenv("ULNA_ISA"));
    return level;
}

} // namespace ulna::cpu
