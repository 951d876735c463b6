#include "kernels/TallMicrokernels.hpp"

#include "backends/cpu/CpuBackend.hpp"
#include "backends/cpu/dispatch/SelfTest.hpp"
#include "backends/cpu/workloads/gemm/Panels.hpp"
#include "kernels/Differential.hpp"

#include <atomic>

#define ULNA_LEVEL tall
#include "backends/cpu/kernels/isa/IntegerTile.hpp"

namespace ulna::test
{

namespace
{

using cpu::Size;

std::atomic<std::size_t> tallTiles = 0;
thread_local int tallEntries = 0;

void EnterTall() { ++tallEntries; }
void LeaveTall() { --tallEntries; }

void CountTallTile()
{
    ++tallTiles;
    if (tallEntries != 1)
        ADD_FAILURE() << "a tile ran inside " << tallEntries << " calls of the entering hook";
}

struct TallInt8
{
    static constexpr cpu::Microkernel Shape = {.input = cpu::ElementType::Signed8,
                                               .weights = cpu::ElementType::Signed8,
                                               .mr = 16,
                                               .nr = 32,
                                               .kr = 4,
                                               .unit = 16,
                                               .headerBytes = sizeof(std::int32_t),
                                               .macsPerCycle = 100,
                                               .enter = EnterTall,
                                               .leave = LeaveTall};

    static void Multiply(Size rows, Size width, const cpu::tall::IntegerTile& tile, const std::int8_t* panel,
                         std::int32_t* results)
    {
        CountTallTile();
        for (Size i = 0; i < rows * width; ++i)
        {
            const Size column = i % width;
            const auto* row = static_cast<const std::int8_t*>(tile.rows) + i / width * tile.rowStride;
            const std::int8_t* weights = panel + 4 * (width + column);
            std::int64_t sum = std::int64_t{cpu::tall::Read<std::int32_t>(panel + 4 * column)} * -tile.zeroPoint;
            for (Size segment = 0; segment < tile.segments; ++segment, row += tile.segmentStride)
            {
                for (Size k = 0; k < tile.depth; k += 4, weights += 4 * width)
                    sum += row[k] * weights[0] + row[k + 1] * weights[1] + row[k + 2] * weights[2] +
                           row[k + 3] * weights[3];
            }
            results[i / width * tile.accumulatorStride + column] = static_cast<std::int32_t>(sum);
        }
    }

    template <Size Rows, Size Units>
    static void MultiplyPanel(cpu::tall::IntegerTile& tile, const std::int8_t* panel, std::int32_t* results)
    {
        Multiply(Rows, Units * Shape.unit, tile, panel, results);
    }
};

const cpu::Microkernel& NarrowestFloatKernel()
{
    static const cpu::Microkernel& kernel = *cpu::ChooseLevel(nullptr).kernels->gemm[0];
    return kernel;
}

/// Has the level's own microkernel compute each row.
void MultiplyTallFloats(const cpu::GemmTile& tile)
{
    CountTallTile();
    const cpu::Microkernel& kernel = NarrowestFloatKernel();
    std::vector<const void*> segments(static_cast<std::size_t>(tile.segments));
    for (Size r = 0; r < tile.rowCount; ++r)
    {
        for (Size segment = 0; segment < tile.segments; ++segment)
            segments[segment] = tile.rows[segment * tile.rowCount + r];
        cpu::GemmTile row = tile;
        row.rowCount = 1;
        row.rows = segments.data();
        row.outputs += r;
        row.residuals += row.residuals ? r : 0;
        (tile.segments * tile.segmentDepth > cpu::LongSum ? kernel.longTiles : kernel.tiles)[0](row);
    }
}

const cpu::Level& TallLevel()
{
    static const std::vector<cpu::TileFunction> tiles(cpu::MaxTileRows, MultiplyTallFloats);
    static const cpu::Microkernel floats = [] {
        cpu::Microkernel kernel = NarrowestFloatKernel();
        kernel.mr = cpu::MaxTileRows;
        kernel.tiles = tiles.data();
        kernel.longTiles = nullptr;
        kernel.enter = EnterTall;
        kernel.leave = LeaveTall;
        return kernel;
    }();
    static constexpr cpu::Microkernel bytes = cpu::tall::DescribeIntegerKernel<TallInt8>();
    static const cpu::Level level = cpu::Extend(cpu::Extend(cpu::ChooseLevel(nullptr), floats), bytes);
    return level;
}

} // namespace

std::shared_ptr<IBackend> CreateTallBackend() { return cpu::CreateBackend(TallLevel()); }

TEST(Microkernels, TallOnesPassTheSelfTest) { EXPECT_TRUE(cpu::SelfTest(TallLevel(), cpu::GetLevels()[0])); }

/// The differential suite checks their results.
TEST(Microkernels, ANewOneServesEveryKindOfLayer)
{
    const auto expectTallTiles = [](const std::string& kernel, const Infos& inputs, const Build& build) {
        Engine engine = MakeEngine(MakeTypedModel(inputs, build), {"tall", CreateTallBackend()}, 1);
        Random random(0);
        std::vector<OwnedTensor> values;
        for (const TensorInfo& info : inputs)
            values.push_back(random.Fill(info));
        const std::size_t before = tallTiles;
        engine.Run(std::vector<ConstTensor>(values.begin(), values.end()));
        EXPECT_GT(tallTiles, before) << kernel;
        EXPECT_EQ(FindLayer(engine.Inspect(inputs), "n0").kernel.rfind(kernel, 0), 0U) << kernel;
    };
    const auto layer = [](const Operation& operation, const std::vector<SymInfo>& like = {}) -> Build {
        return [=](Net& net, const Values& in) { return Values{net.Layer(operation, in, like)}; };
    };
    const auto convolve = [](unsigned channels) -> Build {
        return [=](Net& net, const Values& in) { return Values{net.As("n0").Convolve(in[0], channels, 3)}; };
    };
    expectTallTiles("gemm 32x", {F32({40, 8}), F32({8, 20})}, layer(MatMulDescriptor{}));
    expectTallTiles("direct gemm 32x", {F32({1, 6, 6, 2})}, convolve(20));
    expectTallTiles("winograd", {F32({1, 24, 24, 64})}, convolve(64));
    expectTallTiles("packed attention", Infos(3, F32({1, 30, 1, 8})), layer(AttentionDescriptor{}));
    expectTallTiles("recurrent gemm 32x", {F32({2, 1, 32}), F32({32, 8}), F32({1, 8}), F32({1, 8})},
                    layer(RecurrentDescriptor{.cell = RecurrentCell::Lstm}));
    const TensorInfo bytes({20, 20}, DataType::QAsymmS8, 0.5F, 3);
    expectTallTiles("integer gemm 16x32", {bytes, bytes}, layer(MatMulDescriptor{}, {bytes}));
}

} // namespace ulna::test
