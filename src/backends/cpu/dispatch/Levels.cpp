#include "backends/cpu/dispatch/Levels.hpp"

#include "backends/cpu/kernels/DotDepthwiseKernels.hpp"
#include "backends/cpu/kernels/IntegerKernels.hpp"
#include "base/ArmFeatures.hpp"
#include "base/Format.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace ulna::cpu
{

// clang-format off
namespace portable { extern const Kernels kernels; extern const IntegerKernels integerKernels; }
namespace x86_64_v2 { extern const Kernels kernels; extern const IntegerKernels integerKernels; }
namespace avx2 { extern const Kernels kernels; extern const IntegerKernels integerKernels; }
namespace avx_vnni { extern const IntegerMicrokernel core; extern const DotDepthwiseKernels quads; }
namespace avx512 { extern const Kernels kernels; extern const IntegerKernels integerKernels; }
namespace avx512_vnni { extern const IntegerMicrokernel core; extern const DotDepthwiseKernels quads; }
namespace neon { extern const Kernels kernels; extern const IntegerKernels integerKernels; }
namespace neon_dot { extern const IntegerMicrokernel core; extern const DotDepthwiseKernels quads; }
namespace neon_i8mm { extern const IntegerMicrokernel core; }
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
bool HasAvx512Vnni() { return HasAvx512() && __builtin_cpu_supports("avx512vnni"); }
/// Clang's builtin has known this one only lately.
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

/// The integer kernels of a lower level, with a core on bytes.
template <const IntegerKernels& Below, const IntegerMicrokernel& Core, const DotDepthwiseKernels& Quads>
const IntegerKernels* WithCore()
{
    static const IntegerKernels kernels = [] {
        IntegerKernels list = Below;
        list.products.byteCore = &Core;
        list.products.quads = &Quads;
        return list;
    }();
    return &kernels;
}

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

/// A whole vector of bytes and a part at the widest level, through the kernels that narrow and widen.
std::array<Byte, 83> Exercise(const IntegerKernels& kernels)
{
    std::array<Byte, 83> bytes = {};
    constexpr Size length = std::ssize(bytes) - 1;
    std::array<std::int32_t, 128> sums = {};
    std::array<float, 128> factors = {};
    for (std::size_t i = 0; i < sums.size(); ++i)
    {
        sums[i] = static_cast<std::int32_t>(i * 37 % 301) - 150;
        factors[i] = 0.25F * static_cast<float>(1 + i % 3);
    }
    const ByteResult result = {{0x80, 120}, 3, 250};
    kernels.products.requantize({1, length, sums.data(), 0, sums.data(), factors.data(), bytes.data(), 0}, result);
    kernels.add({1, length / 2, bytes.data(), 0, bytes.data(), 0, bytes.data() + length / 2, 0},
                {result.coding, result.coding, 0.5F, 0.75F, result});
    return bytes;
}

bool IsExact(const IntegerMicrokernel& core, Size units)
{
    // The depth suits every core's step, and leaves a remainder after 16.
    constexpr Size depth = 24;
    constexpr Size stride = 32;
    constexpr Size maxWidth = 32;
    const bool isOnBytes = core.rowType != Stored::Signed16;
    const int low = core.rowType == Stored::Unsigned8 ? 0 : isOnBytes ? -128 : -32768;
    const int high = core.rowType == Stored::Unsigned8 ? 255 : -1 - low;
    const int offset = isOnBytes ? 3 : 0;
    const Size width = units * core.unit;
    // Extremes meet in every way in the first half of the depth. In the second, each place has a number of its own.
    const auto input = [&](Size r, Size k) { return k < depth / 2 ? (r % 2 ? low : high) : low + r * depth + k; };
    const auto weight = [](Size c, Size k) { return k < depth / 2 ? (c % 2 ? -128 : 127) : 5 * c - 3 * k; };

    std::array<std::int16_t, MaxIntegerTileRows * stride> rows = {};
    for (Size i = 0; i < core.tileRows * stride; ++i)
    {
        const Size value = input(i / stride, i % stride);
        if (isOnBytes)
            reinterpret_cast<Byte*>(rows.data())[i] = static_cast<Byte>(value);
        else
            rows[i] = static_cast<std::int16_t>(value);
    }
    std::array<std::int8_t, (4 + depth) * maxWidth> panel = {};
    std::array<std::int32_t, MaxIntegerTileRows * maxWidth> expected = {};
    for (Size c = 0; c < width; ++c)
    {
        std::int32_t columnSum = 0;
        for (Size k = 0; k < depth; ++k)
        {
            const Size within = k % core.depthGroup;
            panel[((isOnBytes ? 4 : 0) + k - within) * width + c * core.depthGroup + within] =
                static_cast<std::int8_t>(weight(c, k));
            columnSum += static_cast<std::int32_t>(weight(c, k));
            for (Size r = 0; r < core.tileRows; ++r)
                expected[r * width + c] += static_cast<std::int32_t>((input(r, k) - offset) * weight(c, k));
        }
        if (isOnBytes)
            std::memcpy(&panel[4 * c], &columnSum, sizeof columnSum);
    }
    if (core.arrange)
        core.arrange(rows.data(), core.tileRows, stride, depth);
    decltype(expected) sums = {};
    core.multiply[units - 1][core.tileRows - 1](
        {rows.data(), stride, depth, offset, panel.data(), 1, 0, sums.data(), width});
    return sums == expected;
}

/// Tests what a level does not share with one that is trusted.
bool PassesSelfTests(const Level& level, const Level& trusted)
{
    const IntegerGemmKernels& products = level.integers->products;
    return (level.kernels == trusted.kernels || SelfTest(*level.kernels, *trusted.kernels)) &&
           (products.wordCore == trusted.integers->products.wordCore || SelfTest(*products.wordCore)) &&
           Exercise(*level.integers) == Exercise(*trusted.integers) &&
           (!products.byteCore || SelfTest(*products.byteCore)) && (!products.quads || SelfTest(*products.quads));
}

} // namespace

Span<Level> GetLevels()
{
    static const auto levels = std::to_array<Level>({
        {"portable", &portable::kernels, &portable::integerKernels, Always},
#if defined(__x86_64__)
        {"x86-64-v2", &x86_64_v2::kernels, &x86_64_v2::integerKernels, HasV2},
        {"avx2", &avx2::kernels, &avx2::integerKernels, HasAvx2},
        {"avx-vnni", &avx2::kernels, WithCore<avx2::integerKernels, avx_vnni::core, avx_vnni::quads>(), HasAvxVnni,
         true},
        {"avx512", &avx512::kernels, &avx512::integerKernels, HasAvx512, true},
        {"avx512-vnni", &avx512::kernels, WithCore<avx512::integerKernels, avx512_vnni::core, avx512_vnni::quads>(),
         HasAvx512Vnni, true},
#elif defined(__aarch64__)
        {"neon", &neon::kernels, &neon::integerKernels, Always},
        {"neon-dot", &neon::kernels, WithCore<neon::integerKernels, neon_dot::core, neon_dot::quads>(), HasDot},
        {"neon-i8mm", &neon::kernels, WithCore<neon::integerKernels, neon_i8mm::core, neon_dot::quads>(), HasI8mm},
#endif
    });
    return {levels.data(), levels.size()};
}

bool SelfTest(const Kernels& tested, const Kernels& trusted)
{
    // Levels differ in their order of summing and in whether they have FMA, which is far less than this.
    const auto close = [](float a, float b) { return std::abs(a - b) <= 1e-5F || (std::isnan(a) && std::isnan(b)); };
    return std::ranges::equal(Exercise(tested), Exercise(trusted),
                              [&](const TestRow& a, const TestRow& b) { return std::ranges::equal(a, b, close); });
}

bool SelfTest(const IntegerMicrokernel& core) { return IsExact(core, 1) && IsExact(core, 2); }

bool SelfTest(const DotDepthwiseKernels& quads)
{
    // One window of 3 x 1, whose rows are all the same pixel. The factor undoes the weights, so that comes out again.
    std::array<Byte, 64> pixel = {};
    std::array<std::int8_t, 4 * pixel.size()> weights = {};
    std::array<Byte, 4 * pixel.size()> scratch = {};
    std::array<float, pixel.size()> factors = {};
    std::array<Byte, pixel.size()> output = {};
    for (std::size_t i = 0; i < pixel.size(); ++i)
    {
        pixel[i] = static_cast<Byte>(255 - 4 * i);
        std::fill_n(&weights[4 * i], 3, -128);
    }
    factors.fill(-1.0F / (3 * 128));
    const std::array<std::int32_t, pixel.size()> starts = {};
    const bool isSigned = quads.rowType == Stored::Signed8;
    const ByteResult result = {{static_cast<Byte>(isSigned ? 0x80 : 0), isSigned ? 128 : 0}};
    quads.depthwise({{pixel.data(), pixel.data(), pixel.data()},
                     {},
                     3,
                     1,
                     1,
                     1,
                     1,
                     0,
                     1,
                     quads.blockChannels,
                     0,
                     0,
                     weights.data(),
                     starts.data(),
                     factors.data(),
                     result,
                     scratch.data(),
                     1,
                     output.data(),
                     0});
    return std::equal(output.begin(), output.begin() + quads.blockChannels, pixel.begin());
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
        if (levels[k].isOnThisCpu() && (!levels[k].needsSelfTest || PassesSelfTests(levels[k], *best)))
            best = &levels[k];
    }
    return *best;
}

} // namespace ulna::cpu
