#include "kernels/EmulatedLevels.hpp"

#include <string_view>

namespace ulna::cpu
{

// clang-format off
namespace emulated { extern const Microkernel AmxInt8; }
namespace emulated_avxvnni { extern const Microkernel dotGemm; extern const DotDepthwiseKernels dotDepthwise; extern const DynamicBlockKernels dynamicBlocks; }
namespace emulated_avx512vnni { extern const Microkernel dotGemm; extern const DotDepthwiseKernels dotDepthwise; extern const DynamicBlockKernels dynamicBlocks; }
// clang-format on

const std::vector<Level>& GetEmulatedLevels()
{
    static const std::vector<Level> levels = [] {
        std::vector<Level> list;
#if defined(__x86_64__)
        const auto add = [&](const char* name, const Level& lower, const Microkernel& kernel, auto... others) {
            list.push_back(Extend(lower, kernel, others...));
            list.back().name = name;
        };
        add("emulated_amx", ChooseLevel(nullptr), emulated::AmxInt8);
        const auto has = [](const char* level) { return ChooseLevel(level).name == std::string_view(level); };
        if (has("avx2"))
            add("emulated_avx_vnni", ChooseLevel("avx2"), emulated_avxvnni::dotGemm, &emulated_avxvnni::dotDepthwise,
                &emulated_avxvnni::dynamicBlocks);
        if (has("avx512"))
            add("emulated_avx512_vnni", ChooseLevel("avx512"), emulated_avx512vnni::dotGemm,
                &emulated_avx512vnni::dotDepthwise, &emulated_avx512vnni::dynamicBlocks);
#endif
        return list;
    }();
    return levels;
}

} // namespace ulna::cpu
