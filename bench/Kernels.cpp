// Times CpuAcc's kernels alone, on data in the cache, at each level that this CPU has.
#include "backends/cpu/dispatch/Levels.hpp"
#include "backends/cpu/kernels/IntegerKernels.hpp"
#include "backends/cpu/workloads/gemm/Macrokernel.hpp"
#include "backends/cpu/workloads/gemm/weights/BlockWeights.hpp"
#include "base/Platform.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <string>

namespace ulna::cpu
{
namespace
{

/// Three operands that every case fits in. They start at different places in a page, as tensors mostly do.
class Buffers
{
public:
    Buffers() { std::fill_n(At(0), 3 * Floats, 0.5F); }
    float* At(Size index) const { return static_cast<float*>(m_Memory.get()) + index * Floats; }

private:
    static constexpr Size Floats = 256 * 1024 + 272;
    std::shared_ptr<void> m_Memory = platform::Allocate(3 * Floats * sizeof(float));
};

constexpr Epilogue Relu6 = {0, 6, false};

/// `items` is what one call does: multiply-adds or elements.
template <typename Call>
void Register(const std::string& name, Size items, const Call& call)
{
    benchmark::RegisterBenchmark(name.c_str(), [=](benchmark::State& state) {
        while (state.KeepRunning())
            call();
        state.SetItemsProcessed(state.iterations() * items);
    });
}

std::string By(Size a, Size b) { return std::to_string(a) + "x" + std::to_string(b); }

/// Sixteen tiles by two panels. The operands' bits are those of 0.5F, whatever their type.
void RegisterGemm(const std::string& name, const Microkernel* kernel, const Buffers& data)
{
    for (const Size depth : {16, 64, 256})
    {
        if (!kernel)
            return;
        const Panels panels(*kernel, 2 * kernel->nr, depth);
        const MatrixBlock block = {16 * kernel->mr, data.At(0), depth, data.At(2), panels.Columns()};
        Register(name + panels.TileName() + "/depth:" + std::to_string(depth), block.rows * panels.Columns() * depth,
                 [panels, block, &data] { Macrokernel(panels, Relu6).Multiply(block, panels.All(data.At(1))); });
    }
}

/// One row, and sixteen tiles, by eight panels in blocks of 32.
void RegisterBlocks(const std::string& name, const Microkernel& kernel, const Buffers& data)
{
    constexpr Size depth = 256;
    BlockLayout layout = LayBlocks(depth, 32, 32);
    layout.scales.bytes = sizeof(float);
    const Panels panels(kernel, 8 * kernel.nr, depth, layout);
    const Size stride = kernel.input == ElementType::Float32 ? depth : QuantizedRowBytes(layout);
    for (const Size rows : {Size{1}, 16 * kernel.mr})
    {
        const MatrixBlock block = {rows, data.At(0), stride, data.At(2), panels.Columns()};
        Register(name + "int" + std::to_string(BitsOf(kernel.weights)) + "/rows:" + std::to_string(rows),
                 rows * panels.Columns() * depth,
                 [panels, block, &data] { Macrokernel(panels).Multiply(block, panels.All(data.At(1))); });
    }
}

void RegisterWindows(const std::string& level, const Kernels& kernels, const Buffers& data)
{
    constexpr Size width = 56;
    constexpr Size channels = 96;
    for (const Size size : {3, 5})
    {
        for (const Size stride : {1, 2})
        {
            const Size outputs = width / stride;
            const WindowRow row = {data.At(0), size,       width * channels, channels, width,    size, stride, 1,
                                   size / 2,   data.At(2), channels,         outputs,  channels, size, 0};
            const DepthwiseWeights weights = {data.At(1), (size * size + 1) * kernels.lanes, 0, Relu6};
            const std::string shape = By(size, size) + "/stride:" + std::to_string(stride);
            const Size items = outputs * channels * size * size;
            Register((level + "/depthwise/").append(shape), items,
                     [=, kernel = kernels.depthwiseSliding[size == 5][stride - 1]] { kernel(row, weights); });
            Register((level + "/max_pool/").append(shape), items, [=, &kernels] { kernels.maxPool(row); });
        }
    }
}

void RegisterWinograd(const std::string& level, const Kernels& kernels, const Buffers& data)
{
    constexpr Size channels = 64;
    constexpr Size pointStride = channels + 16;
    constexpr Patch patch = {0, 9 * channels, channels, 0, 9, 0, 9};
    for (const Size tile : {2, 4})
    {
        const WinogradKernels& transforms = kernels.winograd[tile == 4];
        Register(level + "/winograd/input/" + By(tile, tile), tile * tile * channels, [&transforms, &data, patch] {
            transforms.input(data.At(0), patch, channels, data.At(2), pointStride);
        });
        Register(level + "/winograd/output/" + By(tile, tile), tile * tile * channels, [&transforms, &data, patch] {
            transforms.output(
                {data.At(0), pointStride, data.At(1), channels, data.At(2), patch, nullptr, patch, Relu6});
        });
    }
}

void RegisterRows(const std::string& level, const Kernels& kernels, const Buffers& data)
{
    constexpr Size rows = 8;
    constexpr Size length = 384;
    const RowBlock block = {rows,       length, data.At(2), length, data.At(0), length,
                            data.At(1), length, false,      false,  1,          2};
    const UnaryKernels& unary = kernels.unary;
    const std::initializer_list<std::pair<const char*, RowKernel>> all = {
        {"add", kernels.binary.add}, {"exp", unary.exp},   {"tanh", unary.tanh},        {"erf", unary.erf},
        {"gelu", unary.gelu},        {"silu", unary.silu}, {"softmax", kernels.softmax}};
    for (const auto& [name, kernel] : all)
        Register(level + "/" + name, rows * length, [block, run = kernel] { run(block); });
    Register(level + "/normalize", rows * length,
             [=, &kernels] { kernels.normalize(block, {block.b, block.b, true, false}); });
}

} // namespace
} // namespace ulna::cpu

int main(int count, char** arguments)
{
    using namespace ulna::cpu;
    const Buffers data;
    const Kernels* last = nullptr;
    for (const Level& level : GetLevels())
    {
        if (!level.isOnThisCpu)
            continue;
        const IntegerGemmKernels& integers = level.integers->gemm;
        RegisterGemm(level.name + std::string("/integer_gemm/"), integers.int8 ? integers.int8 : integers.int16, data);
        for (const Microkernel* kernel : level.kernels->gemm)
            RegisterGemm(level.name + std::string("/gemm/"), kernel, data);
        for (const DynamicBlockKernel& dynamic : integers.dynamicBlocks->byBits)
            RegisterBlocks(level.name + std::string("/dynamic_blocks/"), dynamic.microkernel, data);
        // Some levels add only a microkernel.
        if (last && level.kernels->softmax == last->softmax)
            continue;
        last = level.kernels;
        for (const auto& kernels : level.kernels->blockGemm)
            RegisterBlocks(level.name + std::string("/float_blocks/"), *kernels[0], data);
        for (const auto add : {RegisterWindows, RegisterWinograd, RegisterRows})
            add(level.name, *level.kernels, data);
    }
    benchmark::Initialize(&count, arguments);
    if (benchmark::ReportUnrecognizedArguments(count, arguments))
        return 2;
    benchmark::RunSpecifiedBenchmarks();
    return 0;
}
