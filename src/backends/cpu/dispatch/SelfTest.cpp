#include "backends/cpu/dispatch/SelfTest.hpp"

#include "backends/cpu/kernels/DotDepthwiseKernels.hpp"
#include "backends/cpu/workloads/gemm/Macrokernel.hpp"
#include "backends/cpu/workloads/gemm/weights/BlockWeights.hpp"

#include <cmath>
#include <limits>
#include <vector>

namespace ulna::cpu
{
namespace
{

/// Two whole vectors and a part at the widest level, with a spare element after them that must not change.
constexpr Size TestLength = 37;
using TestRow = std::array<float, TestLength + 1>;

std::array<TestRow, 3> Exercise(const Kernels& kernels)
{
    TestRow input = {};
    for (std::size_t i = 0; i < input.size(); ++i)
        input[i] = static_cast<float>(i * 7 % 11) * 0.5F - 2;
    input.back() = std::numeric_limits<float>::quiet_NaN(); // Only the maximum reads it, and must pass it on.
    std::array<TestRow, 3> results = {};
    RowBlock block = {1, TestLength, nullptr, 0, input.data(), 0, input.data() + 1, 0, false, false, 0.25F, 2};
    std::size_t next = 0;
    for (const RowKernel kernel : {kernels.binary.max, kernels.unary.leakyRelu, kernels.softmax})
    {
        block.output = results[next++].data();
        kernel(block);
    }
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
    kernels.gemm.requantize({1, length, sums.data(), 0, sums.data(), factors.data(), bytes.data(), 0}, result);
    kernels.add({1, length / 2, bytes.data(), 0, bytes.data(), 0, bytes.data() + length / 2, 0},
                {result.coding, result.coding, 0.5F, 0.75F, result});
    return bytes;
}

template <typename Input, typename Weight, typename Accumulator>
bool IsExact(const Microkernel& kernel, Size columns)
{
    // The depth leaves a remainder after 16 and after 64, and the stride has room for any depthStep.
    constexpr Size depth = 88;
    const Size stride = 128 * kernel.rowGrowth;
    using Range = std::numeric_limits<std::conditional_t<sizeof(Input) == 4, std::int8_t, Input>>;
    const int zeroPoint = sizeof(Input) == 1 ? 3 : 0;
    // Extremes meet in every way in the first half of the depth. In the second, each place has a number of its own.
    const auto input = [](Size r, Size k) {
        return k < depth / 2 && r % 2 == 0 ? Range::max() : Range::min() + (k < depth / 2 ? 0 : (r * depth + k) % 256);
    };
    const auto weight = [](Size c, Size k) { return k < depth / 2 ? (c % 2 ? -128 : 127) : (5 * c - 3 * k) % 128; };

    const Panels panels(kernel, columns, depth);
    const Size width = RoundUp(columns, kernel.unit);
    std::vector<Input> rows(kernel.mr * stride);
    std::vector<Weight> weights(columns * depth);
    std::vector<Accumulator> expected(kernel.mr * width);
    for (Size i = 0; i < kernel.mr * depth; ++i)
        rows[i / depth * stride + i % depth] = static_cast<Input>(input(i / depth, i % depth));
    for (Size i = 0; i < columns * depth; ++i)
    {
        weights[i] = static_cast<Weight>(weight(i / depth, i % depth));
        for (Size r = 0; r < kernel.mr; ++r)
            expected[r * width + i / depth] +=
                (rows[r * stride + i % depth] - static_cast<Accumulator>(zeroPoint)) * weights[i];
    }
    std::vector<std::int32_t> packed(panels.TotalBytes() / 4);
    panels.Pack(packed.data(), {.weights = weights.data(), .columnStride = depth}, 0, panels.Count());
    if (kernel.packInput)
        kernel.packInput({rows.data(), kernel.mr, stride, depth, zeroPoint, 0});
    std::vector<Accumulator> results(expected.size());
    Macrokernel macrokernel(panels);
    macrokernel.Tile().zeroPoint = zeroPoint;
    macrokernel.Multiply({kernel.mr, rows.data(), stride, results.data(), width}, panels.All(packed.data()));
    return results == expected;
}

/// For weights in blocks. `dynamic` is null if the microkernel takes floats. Every block of the rows has a peak of 127,
/// so quantizing them changes nothing.
bool IsExactOnBlocks(const Microkernel& kernel, const DynamicBlockKernel* dynamic)
{
    constexpr Size depth = 64;
    constexpr Size blockDepth = 32;
    constexpr float scale = 0.5F;
    const Size columns = kernel.nr - 1;
    const auto bits = static_cast<unsigned>(BitsOf(kernel.weights));
    const auto middle = static_cast<float>(MiddleOf(bits, false));
    // Extremes meet in the first block. In the second, each place has a number of its own.
    std::vector<float> rows(kernel.mr * depth);
    for (Size i = 0; i < std::ssize(rows); ++i)
        rows[i] = static_cast<float>(i % depth > blockDepth ? i * 7 % 255 - 127 : i / depth % 2 * 254 - 127);
    std::vector<Byte> weights(columns * depth * bits / 8);
    std::vector<float> expected(kernel.mr * columns);
    for (Size i = 0; i < columns * depth; ++i)
    {
        const Size weight = (i % depth < blockDepth ? i / depth % 2 * 255 : i * 5 + i / depth) & ((1 << bits) - 1);
        weights[i * bits / 8] |= static_cast<Byte>(weight << i * bits % 8);
        for (Size r = 0; r < kernel.mr; ++r)
            expected[r * columns + i / depth] +=
                rows[r * depth + i % depth] * (static_cast<float>(weight) - middle) * scale;
    }

    BlockLayout layout = LayBlocks(depth, blockDepth, blockDepth);
    layout.scales = ChooseTermFormat({&scale, 1}, 0, false);
    const BlockSource terms = {bits, false, &scale, &middle, true, 1, 0, 0, 0, columns * depth};
    const Panels panels(kernel, columns, depth, layout);
    std::vector<float> packed(panels.TotalBytes() / FloatSize);
    panels.Pack(packed.data(), {.weights = weights.data(), .columnStride = depth, .blocks = &terms}, 0, 1);
    std::vector<float> quantized(rows.size());
    for (Size r = 0; dynamic && r < kernel.mr; ++r)
        dynamic->quantizeRow(&rows[r * depth], depth, layout, &quantized[r * depth]);
    std::vector<float> results(expected.size());
    Macrokernel(panels).Multiply({kernel.mr, (dynamic ? quantized : rows).data(),
                                  depth * FloatSize / BytesOf(kernel.input), results.data(), columns},
                                 panels.All(packed.data()));
    return results == expected;
}

} // namespace

bool SelfTest(const Kernels& tested, const Kernels& trusted)
{
    // Levels differ in their order of summing and in whether they have FMA, which is far less than this.
    const auto close = [](float a, float b) { return std::abs(a - b) <= 1e-5F || (std::isnan(a) && std::isnan(b)); };
    return std::ranges::equal(Exercise(tested), Exercise(trusted),
                              [&](const TestRow& a, const TestRow& b) { return std::ranges::equal(a, b, close); });
}

bool SelfTest(const Microkernel& kernel)
{
    using enum ElementType;
    if (kernel.packWeights == PackBlocks)
        return IsExactOnBlocks(kernel, nullptr);
    const auto isExact = kernel.input == Float32     ? IsExact<float, float, float>
                         : kernel.input == Unsigned8 ? IsExact<std::uint8_t, std::int8_t, std::int32_t>
                         : kernel.input == Signed8   ? IsExact<std::int8_t, std::int8_t, std::int32_t>
                                                     : IsExact<std::int16_t, std::int8_t, std::int32_t>;
    // A whole panel, and then part of a unit.
    return isExact(kernel, kernel.nr + kernel.unit - 1);
}

bool SelfTest(const DotDepthwiseKernels& kernels)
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
    const bool isSigned = kernels.rowType == ElementType::Signed8;
    const ByteResult result = {{static_cast<Byte>(isSigned ? 0x80 : 0), isSigned ? 128 : 0}};
    DotDepthwiseRun run = {
        {3, 1, 1, 1, kernels.vectorBytes, 0, 0, weights.data(), starts.data(), factors.data(), result, 0},
        scratch.data(),
        output.data()};
    std::fill_n(run.rows, 3, pixel.data());
    kernels.depthwise(run);
    return std::equal(output.begin(), output.begin() + kernels.vectorBytes, pixel.begin());
}

bool SelfTest(const DynamicBlockKernels& kernels)
{
    return std::ranges::all_of(kernels.byBits,
                               [](const auto& each) { return IsExactOnBlocks(each.microkernel, &each); });
}

bool SelfTest(const Level& level, const Level& trusted)
{
    const auto passes = [](const auto* tested, const auto* known) {
        return !tested || tested == known || SelfTest(*tested);
    };
    const IntegerGemmKernels& gemm = level.integers->gemm;
    const IntegerGemmKernels& known = trusted.integers->gemm;
    return SelfTest(*level.kernels, *trusted.kernels) && Exercise(*level.integers) == Exercise(*trusted.integers) &&
           passes(level.kernels->gemm[0], trusted.kernels->gemm[0]) && passes(gemm.int16, known.int16) &&
           passes(gemm.int8, known.int8) && passes(gemm.dotDepthwise, known.dotDepthwise) &&
           passes(gemm.dynamicBlocks, known.dynamicBlocks) &&
           passes(level.kernels->blockGemm[0][0], trusted.kernels->blockGemm[0][0]);
}

} // namespace ulna::cpu
