#include "backends/cpu/dispatch/Levels.hpp"

#include "backends/cpu/dispatch/SelfTest.hpp"
#include "backends/cpu/kernels/IntegerKernels.hpp"
#include "kernels/EmulatedLevels.hpp"

#include <ulna/Ulna.hpp>

#include <gtest/gtest.h>

#include <cmath>

namespace ulna::cpu
{
namespace wide
{
extern const Kernels kernels;
}

TEST(Levels, TheBestThatTheCpuHasIsChosen)
{
    const Level* best = nullptr;
    for (const Level& level : GetLevels())
        best = level.isOnThisCpu ? &level : best;
    EXPECT_EQ(&ChooseLevel(nullptr), best);
    EXPECT_EQ(&ChooseLevel(""), best);
    // Runs under emulation say which level their CPU should get.
    if (const char* expected = std::getenv("ULNA_EXPECTED_LEVEL"))
    {
        EXPECT_EQ(GetCpuLevel(), expected);
    }
}

TEST(Levels, ACapLowersTheLevelAndNeverRaisesIt)
{
    const Level* best = nullptr;
    for (const Level& level : GetLevels())
    {
        best = level.isOnThisCpu ? &level : best;
        EXPECT_EQ(&ChooseLevel(level.name), best);
    }
    EXPECT_THROW(ChooseLevel("avx3"), InvalidArgumentException);
}

TEST(Levels, TheSelfTestPassesSoundKernelsAndCatchesAWrongOne)
{
    const Kernels& trusted = *GetLevels()[0].kernels;
    EXPECT_TRUE(SelfTest(wide::kernels, trusted));
    EXPECT_TRUE(SelfTest(*ChooseLevel(nullptr).kernels, trusted));
    Kernels wrong = wide::kernels;
    wrong.binary.max = wrong.binary.min;
    EXPECT_FALSE(SelfTest(wrong, trusted));
}

TEST(Levels, TheSelfTestPassesEveryMicrokernel)
{
    for (const Level& level : GetEmulatedLevels())
        EXPECT_TRUE(SelfTest(level, GetLevels()[0])) << level.name;
    for (const Level& level : GetLevels())
    {
        std::vector<const Microkernel*> all(std::begin(level.kernels->gemm), std::end(level.kernels->gemm));
        all.insert(all.end(),
                   {level.integers->gemm.int16, level.integers->gemm.int8, level.integers->gemm.smallWeights,
                    level.integers->gemm.centred, level.kernels->blockGemm[0][0], level.kernels->blockGemm[1][0]});
        for (const Microkernel* kernel : all)
            EXPECT_TRUE(!kernel || !level.isOnThisCpu || SelfTest(*kernel)) << level.name;
        const DotDepthwiseKernels* dotDepthwise = level.integers->gemm.dotDepthwise;
        EXPECT_TRUE(!dotDepthwise || !level.isOnThisCpu || SelfTest(*dotDepthwise)) << level.name;
        EXPECT_TRUE(!level.isOnThisCpu || SelfTest(*level.integers->gemm.dynamicBlocks)) << level.name;
    }
}

TEST(Levels, OneThatIsMissingOrWrongIsPassedOver)
{
    const Level& plain = GetLevels()[0];
    Microkernel kernel = *plain.integers->gemm.int16;
    const std::vector<TileFunction> oneRow(2 * kernel.mr, kernel.tiles[0]);
    kernel.tiles = oneRow.data();
    IntegerKernels multiplying = *plain.integers;
    multiplying.add = multiplying.multiply;
    const std::array<Level, 5> levels = {
        plain, Level{"missing", false, plain.kernels, plain.integers},
        Level{"multiplying", plain.isOnThisCpu, plain.kernels, &multiplying, true},
        Extend({"wrong", plain.isOnThisCpu, plain.kernels, plain.integers, true}, kernel),
        Level{"sound", plain.isOnThisCpu, &wide::kernels, plain.integers, true}};
    EXPECT_EQ(&ChooseLevel("wrong", {levels.data(), levels.size()}), &levels[0]);
    EXPECT_EQ(&ChooseLevel(nullptr, {levels.data(), levels.size()}), &levels[4]);
}

/// The differential suite's tolerance is absolute below 1, which would hide a tanh that is useless near 0.
TEST(Levels, SmallResultsKeepTheirRelativeAccuracy)
{
    const UnaryKernels& unary = ChooseLevel(nullptr).kernels->unary;
    const auto apply = [](RowKernel kernel, float x) {
        float result = 0;
        kernel({1, 1, &result, 0, &x, 0, nullptr, 0, false, false, 0, 0});
        return static_cast<double>(result);
    };
    // Four ulp: the series errs by 1.5, and the steps around it round.
    constexpr double tolerance = 4 * 0x1p-23;
    for (int step = 0; step < 200; ++step)
    {
        const float x = 80 * std::pow(0.9F, static_cast<float>(step));
        const double exact = x;
        EXPECT_NEAR(apply(unary.tanh, x) / std::tanh(exact), 1, tolerance) << x;
        EXPECT_NEAR(apply(unary.exp, -x) / std::exp(-exact), 1, tolerance) << x;
        EXPECT_NEAR(apply(unary.sigmoid, -x) * (1 + std::exp(exact)), 1, tolerance) << x;
    }
}

} // namespace ulna::cpu
