#include "backends/cpu/Levels.hpp"

#include "tensor/Format.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ulna::cpu
{

// clang-format off
namespace portable { extern const Kernels kernels; extern const IntegerKernels integerKernels; }
namespace x86_64_v2 { extern const Kernels kernels; extern const IntegerKernels integerKernels; }
namespace avx2 { extern const Kernels kernels; extern const IntegerKernels integerKernels; }
namespace avx512 { extern const Kernels kernels; }
namespace neon { extern const Kernels kernels; extern const IntegerKernels integerKernels; }
// clang-format on

namespace
{

bool Always() { return true; }

#if defined(__x86_64__)
// These also check that the system saves the registers. No CPU has the features named without the rest of its level.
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
#endif

constexpr auto Levels = std::to_array<Level>({
    {"portable", &portable::kernels, &portable::integerKernels, Always},
#if defined(__x86_64__)
    {"x86-64-v2", &x86_64_v2::kernels, &x86_64_v2::integerKernels, HasV2},
    {"avx2", &avx2::kernels, &avx2::integerKernels, HasAvx2},
    {"avx512", &avx512::kernels, &avx2::integerKernels, HasAvx512, true},
#elif defined(__aarch64__)
    {"neon", &neon::kernels, &neon::integerKernels, Always},
#endif
});

/// Two whole vectors and a part at the widest level, with a spare element after them that must not change.
constexpr Size TestLength = 37;
using TestRow = std::array<float, TestLength + 1>;

std::array<TestRow, 4> Exercise(const Kernels& kernels)
{
    TestRow input = {};
    for (std::size_t i = 0; i < input.size(); ++i)
        input[i] = static_cast<float>(i * 7 % 11) * 0.5F - 2;
    input.back() = std::numeric_limits<float>::quiet_NaN(); // Only the maximum reads it, and must pass it on.
    std::array<TestRow, 4> results = {};
    RowBlock block = {1, TestLength, nullptr, 0, input.data(), 0, input.data() + 1, 0, false, false, 0.25F, 2};
    std::size_t next = 0;
    for (const RowKernel kernel : {kernels.binary.max, kernels.unary.leakyRelu, kernels.softmax})
    {
        block.output = results[next++].data();
        kernel(block);
    }
    // Panels of one vector and a depth of one, in which every bias and weight is 3.
    std::array<float, 2 * 48> panels = {};
    panels.fill(3);
    const float* row = input.data();
    float* output = results[next].data();
    kernels.gemm[1][1]({&row, 1, 1, panels.data(), 0, TestLength, &output, &row, {-9, 9, false}, 0, 0});
    return results;
}

} // namespace

Span<Level> GetLevels() { return {Levels.data(), Levels.size()}; }

bool SelfTest(const Kernels& tested, const Kernels& trusted)
{
    // Levels differ in their order of summing and in whether they have FMA, which is far less than this.
    const auto close = [](float a, float b) { return std::abs(a - b) <= 1e-5F || (std::isnan(a) && std::isnan(b)); };
    return std::ranges::equal(Exercise(tested), Exercise(trusted),
                              [&](const TestRow& a, const TestRow& b) { return std::ranges::equal(a, b, close); });
}

const Level& ChooseLevel(const char* cap)
{
    std::size_t top = Levels.size() - 1;
    if (cap && *cap != '\0')
    {
        std::vector<std::string_view> names(Levels.size());
        std::ranges::transform(Levels, names.begin(), &Level::name);
        top = static_cast<std::size_t>(std::ranges::find(names, cap) - names.begin());
        if (top == names.size())
            Throw<InvalidArgumentException>("ULNA_ISA is '{}', but this build's levels are {}", cap, Join(names));
    }
    std::size_t best = 0;
    while (best < top && Levels[best + 1].isOnThisCpu() &&
           (!Levels[best + 1].needsSelfTest || SelfTest(*Levels[best + 1].kernels, *Levels[best].kernels)))
        ++best;
    return Levels[best];
}

} // namespace ulna::cpu
