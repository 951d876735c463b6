// The compositions that TFLite has no operator for, and the corners of arithmetic that LiteRT cannot judge.
#include "graph/compose/Arithmetic.hpp"

#include "backends/reference/PortableMath.hpp"
#include "support/Expect.hpp"
#include "support/Folding.hpp"
#include "support/Models.hpp"

#include <cmath>
#include <limits>

namespace ulna::test
{
namespace
{

using Longs = std::vector<std::int64_t>;

class Arithmetic : public Folding
{
protected:
    ValueId Vector(const Floats& values) { return Constant(F32({static_cast<unsigned>(values.size())}), values); }

    Longs Combine(BinaryFunction function, const Longs& a, const Longs& b, DataType type = DataType::Signed64)
    {
        const TensorInfo info({static_cast<unsigned>(a.size())}, type);
        return Read<std::int64_t>(compose::Binary(builder, function, Constant(info, a), Constant(info, b)));
    }

    /// To a few float32 roundings of numbers below 10.
    void ExpectNear(ValueId value, const std::vector<double>& expected) const
    {
        const Floats got = Read<float>(value);
        ASSERT_EQ(got.size(), expected.size());
        for (std::size_t i = 0; i < got.size(); ++i)
            EXPECT_NEAR(got[i], expected[i], 4e-6) << "element " << i;
    }

    const TensorInfo real = F32({});
};

TEST(PortableMath, AgreesWithTheCLibrary)
{
    namespace portable = reference::portable;
    const auto expectNear = [](double got, double expected) { EXPECT_NEAR(got, expected, 1e-13 * std::abs(expected)); };
    for (int step = -400; step <= 60; ++step)
    {
        const double size = std::exp(step / 20.0);
        for (const double x : {size, -size})
        {
            SCOPED_TRACE(x);
            expectNear(portable::Exp(30 * x), std::exp(30 * x));
            expectNear(portable::ExpM1(x), std::expm1(x));
            expectNear(portable::Log(std::exp(30 * x)), std::log(std::exp(30 * x)));
            expectNear(portable::Log1P(size), std::log1p(size));
            expectNear(portable::Tanh(x), std::tanh(x));
            expectNear(portable::Erf(x), std::erf(x));
            expectNear(portable::Erfc(x), std::erfc(x));
        }
    }
}

TEST_F(Arithmetic, IntegersWrapAroundAndNeverTrap)
{
    using enum BinaryFunction;
    constexpr std::int64_t least = std::numeric_limits<std::int64_t>::min();
    constexpr std::int64_t greatest = std::numeric_limits<std::int64_t>::max();
    EXPECT_EQ(Combine(Add, {greatest}, {1}), Longs{least});
    EXPECT_EQ(Combine(Div, {least, -7}, {-1, 2}), (Longs{least, -3}));
    EXPECT_EQ(Combine(FloorDiv, {least, -7}, {-1, 2}), (Longs{least, -4}));
    EXPECT_EQ(Combine(FloorMod, {least, -7}, {-1, 2}), (Longs{0, 1}));
    EXPECT_EQ(Combine(ShiftRight, {-8, -8, 8}, {1, 64, -1}), (Longs{-4, -1, 0}));
    EXPECT_EQ(Combine(Div, {-1}, {2}, DataType::Unsigned64), Longs{greatest});
    EXPECT_EQ(Combine(Max, {-1}, {2}, DataType::Unsigned64), Longs{-1});
    EXPECT_REFUSAL(RuntimeException, "divided by zero", Combine(FloorMod, {1}, {0}));
    EXPECT_REFUSAL(RuntimeException, "negative power", Combine(Pow, {2}, {-1}));
}

TEST_F(Arithmetic, QuantizedResultsRoundTiesToEvenAndSaturate)
{
    using Bytes = std::vector<std::int8_t>;
    const ValueId x = Constant(TensorInfo({2, 2}, DataType::QAsymmS8, 1, 10), Bytes{11, 13, 5, 127});
    const TensorInfo coarse({}, DataType::QAsymmS8, 4, 100);
    EXPECT_EQ(Read<std::int8_t>(compose::Binary(builder, BinaryFunction::Add, x, x, {coarse})),
              (Bytes{100, 102, 98, 127}));
    EXPECT_EQ(Read<std::int8_t>(compose::Reduce(builder, ReduceFunction::Mean, x, {1}, {coarse})), (Bytes{100, 114}));
}

TEST_F(Arithmetic, Activations)
{
    const ValueId x = Vector({-2, 0.5F});
    ExpectNear(compose::Linear(builder, x, 3, 1, real), {-5, 2.5});
    ExpectNear(compose::ScaledTanh(builder, x, 3, 0.5F, real), {3 * std::tanh(-1), 3 * std::tanh(0.25)});
    ExpectNear(compose::Unary(builder, UnaryFunction::Softplus, Vector({-2, 0.5F, 1000})),
               {std::log(1 + std::exp(-2)), std::log(1 + std::exp(0.5)), 1000});
}

TEST_F(Arithmetic, LogSoftmaxTakesAnyAxisAndBeta)
{
    const double logSum = std::log(1 + std::exp(-4));
    ExpectNear(compose::LogSoftmax(builder, Constant(F32({2, 2}), Floats{1, 500, 3, 500}), 0, -2, real),
               {-logSum, -std::log(2), -4 - logSum, -std::log(2)});
}

TEST_F(Arithmetic, BatchNormalizationTakesChannelsFirstAndQuantizedData)
{
    const compose::ChannelStatistics statistics = {Vector({1, 2}), Vector({3, 15}), Vector({4, -2}), Vector({0, 1})};
    ExpectNear(compose::BatchNormalize(builder, Constant(F32({1, 2, 2}), Floats{1, 2, 4, 6}), 1, statistics, 1, real),
               {0, 2, 0, -1});

    using Bytes = std::vector<std::uint8_t>;
    const TensorInfo info({2, 2}, DataType::QAsymmU8, 0.5F, 10);
    const ValueId result =
        compose::BatchNormalize(builder, Constant(info, Bytes{12, 18, 14, 22}), 1, statistics, 1, info);
    EXPECT_EQ(Read<std::uint8_t>(result), (Bytes{10, 10, 14, 8}));
}

TEST_F(Arithmetic, InstanceNormalizationKeepsChannelsApart)
{
    const ValueId x = Constant(F32({1, 2, 1, 2}), Floats{1001, 0, 1007, 0});
    ExpectNear(compose::Standardize(builder, x, {1, 2}, Vector({2}), Vector({1, -1}), 16, real), {-0.2, -1, 2.2, -1});
}

TEST_F(Arithmetic, LocalResponseWithinAChannelSumsASquare)
{
    constexpr int size = 6;
    const Floats pixels = SmallIntegers(std::uint64_t{size} * size, 1);
    std::vector<double> expected;
    for (int at = 0; at < size * size; ++at)
    {
        const auto isNear = [](int distance) { return distance >= -2 && distance <= 3; };
        double sum = 0;
        for (int other = 0; other < size * size; ++other)
            sum += isNear(other / size - at / size) && isNear(other % size - at % size) ? pixels[other] * pixels[other]
                                                                                        : 0;
        expected.push_back(pixels[at] * std::pow(2 + 0.25 * sum, -0.75));
    }
    const ValueId image = Constant(F32({1, size, size, 1}), pixels);
    ExpectNear(compose::NormalizeLocally(builder, image, {1, 2}, {2, 3, 2, 0.25F, 0.75F}, real), expected);
}

} // namespace
} // namespace ulna::test
