// What only a precision of float16 has. Differential::Check() also runs every other test's cases with it.
#include "kernels/Differential.hpp"

#include <cmath>

namespace ulna::test
{
namespace
{

/// Small whole numbers, whose sums float16 holds exactly in any order.
void MakeWhole(std::vector<Floats>& inputs)
{
    for (Floats& input : inputs)
        std::ranges::transform(input, input.begin(), [](float x) { return std::round(x); });
}

/// A convolution that changes nothing, but makes the layers after it run in float16, and those before it worth it.
ValueId Identity(Net& net, ValueId x)
{
    const auto channels = static_cast<unsigned>(TensorShape(net.builder.Shape(x))[3]);
    Floats weights(std::size_t{channels} * channels);
    for (std::size_t c = 0; c < channels; ++c)
        weights[c * channels + c] = 1;
    return net.Layer(ConvolutionDescriptor{},
                     {x, net.builder.AddConstant(F32({channels, 1, 1, channels}), weights.data())});
}

TensorShape AnyImage(Random& random)
{
    return {random.Between(1, 2), random.Between(3, 9), random.Between(3, 20), random.Between(2, 40)};
}

std::string KernelsInFloat16(const Subject& subject, const TensorShape& input, const Build& build)
{
    std::string kernels;
    for (const PlanReport::Layer& layer :
         MakeEngine(MakeModel({input}, build), subject, 1, DataType::Float16).Inspect({F32(input)}).layers)
        kernels += layer.type == "Convert"                             ? "convert; "
                   : layer.kernel.find("float16") != std::string::npos ? "float16; "
                                                                       : "float32; ";
    return kernels;
}

std::vector<Subject> Float16Subjects()
{
    std::vector<Subject> subjects = Subjects();
    std::erase_if(subjects, [](const Subject& subject) { return !subject.computesInFloat16; });
    return subjects;
}

} // namespace

TEST_P(Float16Layers, ConvolutionsOfWholeNumbersAreExact)
{
    CheckInFloat16(30, "float16 gemm", [](Random& random) {
        const auto build = [channels = random.Channels(), size = 1 + 2 * random.Between(0, 1),
                            adds = random.OneIn(2)](Net& net, const Values& in) {
            const ValueId sums = net.Convolve(in[0], channels, size, 1);
            return Values{adds ? Identity(net, net.Relu(net.Add(net.Convolve(in[0], channels, 1, 2), sums))) : sums};
        };
        return Case{.inputs = {AnyImage(random)}, .build = build, .low = -2, .high = 2, .alter = MakeWhole};
    });
}

/// In float16 alone, a sum of ones stops growing at 2048.
TEST_P(Float16Layers, LongSumsGoOnInFloat32)
{
    constexpr unsigned side = 80;
    const Floats ones(std::size_t{side} * side * 8 * 8, 1);
    const auto run = [&](const Build& build) {
        const TensorInfo input = F32({1, side, side, 8});
        EXPECT_EQ(KernelsInFloat16(GetParam(), input.GetShape(), build).find("float32"), std::string::npos);
        return ToFloats(MakeEngine(MakeModel({input.GetShape()}, build), GetParam(), 1, DataType::Float16)
                            .Run({{input, ones.data()}})[0]);
    };
    const auto convolve = [&](unsigned groups) {
        return [&, groups](Net& net, const Values& in) {
            const ValueId weights = net.builder.AddConstant(F32({8, side - 1, side, 8 / groups}), ones.data());
            return Values{net.Layer(ConvolutionDescriptor{{}, groups}, {in[0], weights})};
        };
    };
    EXPECT_EQ(run(convolve(1)), Floats(16, 8 * side * (side - 1)));
    EXPECT_EQ(run(convolve(8)), Floats(16, side * (side - 1)));
    EXPECT_EQ(run([&](Net& net, const Values& in) {
                  const PoolingDescriptor mean = {PoolingFunction::Average, {side - 1, side, 1}};
                  return Values{Identity(net, net.Layer(mean, {Identity(net, in[0])}))};
              }),
              Floats(16, 1));
}

TEST_P(Float16Layers, Pooling)
{
    CheckInFloat16(20, "float16 max pool|float16 average pool", [](Random& random) {
        const bool averages = random.OneIn(2);
        const PoolingDescriptor pool = {averages ? PoolingFunction::Average : PoolingFunction::Max,
                                        {random.Between(2, 3), random.Between(2, 3), 1},
                                        {.stride = {random.Between(1, 2), random.Between(1, 2), 1},
                                         .padAfter = {random.Between(0, 1), random.Between(0, 1)}}};
        const auto build = [pool](Net& net, const Values& in) {
            return Values{Identity(net, net.Layer(pool, {Identity(net, in[0])}))};
        };
        return Case{.inputs = {AnyImage(random)},
                    .build = build,
                    .roundings = averages ? 0.5 : 0,
                    .low = -9,
                    .high = 9,
                    .alter = MakeWhole};
    });
}

TEST_P(Float16Layers, Elementwise)
{
    using enum BinaryFunction;
    for (const BinaryFunction function : {Sub, Mul, Max, Min, Prelu})
    {
        CheckInFloat16(6, "float16 sub|float16 mul|float16 max|float16 min|float16 prelu", [function](Random& random) {
            const TensorShape image = AnyImage(random);
            const TensorShape other = {1, random.OneIn(2) ? 1 : image[1], random.OneIn(2) ? 1 : image[2], image[3]};
            const auto build = [function](Net& net, const Values& in) {
                return Values{
                    Identity(net, net.Layer(BinaryDescriptor{function}, {Identity(net, in[0]), Identity(net, in[1])}))};
            };
            return Case{.inputs = {image, other}, .build = build, .low = -9, .high = 9, .alter = MakeWhole};
        });
    }
    for (const UnaryFunction function : {UnaryFunction::Sigmoid, UnaryFunction::Gelu})
    {
        CheckInFloat16(4, "float16 sigmoid|float16 gelu", [function](Random& random) {
            const auto build = [function](Net& net, const Values& in) {
                return Values{Identity(net, net.Layer(UnaryDescriptor{function}, {Identity(net, in[0])}))};
            };
            return Case{.inputs = {AnyImage(random)},
                        .build = build,
                        .roundings = 0.51,
                        .low = -4,
                        .high = 4,
                        .alter = MakeWhole};
        });
    }
}

TEST_P(Float16Layers, LayersThatNeedTheRangeStayInFloat32)
{
    const auto between = [&](const Operation& operation, bool isLast = false) {
        return KernelsInFloat16(GetParam(), {1, 2, 2, 16}, [&](Net& net, const Values& in) {
            const ValueId x = net.Layer(operation, {Identity(net, in[0])});
            return Values{isLast ? x : Identity(net, x)};
        });
    };
    const std::string widened = "convert; float16; convert; float32; convert; float16; convert; ";
    EXPECT_EQ(between(SoftmaxDescriptor{}), widened);
    EXPECT_EQ(between(NormalizationDescriptor{}), widened);
    EXPECT_EQ(between(UnaryDescriptor{UnaryFunction::Exp}), widened);
    EXPECT_EQ(between(UnaryDescriptor{UnaryFunction::Tanh}), "convert; float16; float16; float16; convert; ");
    EXPECT_EQ(between(UnaryDescriptor{UnaryFunction::Tanh}, true), "convert; float16; convert; float32; ");
}

TEST_P(Float16Layers, VerificationKnowsTheTolerance)
{
    const TensorShape image = {1, 9, 9, 70};
    const Model model = MakeModel({image}, [](Net& net, const Values& in) {
        const ValueId x = net.Layer(UnaryDescriptor{UnaryFunction::HardSwish}, {net.Convolve(in[0], 24, 3)});
        return Values{net.Convolve(net.Layer(UnaryDescriptor{UnaryFunction::Tanh}, {x}), 9, 1)};
    });
    Engine engine = MakeEngine(model, GetParam(), 1, DataType::Float16);
    unsigned checked = 0;
    engine.SetVerifyCallback([&](const VerifyEvent& event) {
        checked += event.workload.kernel.find("float16") != std::string::npos;
        EXPECT_EQ(event.verdict.finding, Verdict::Finding::Agrees) << event.workload.kernel;
    });
    engine.Run({{F32(image), Random(0).Uniform(image, -1, 1).data()}});
    EXPECT_GE(checked, 2U);
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Float16Layers);
INSTANTIATE_TEST_SUITE_P(Backends, Float16Layers, testing::ValuesIn(Float16Subjects()),
                         [](const testing::TestParamInfo<Subject>& subject) { return subject.param.name; });

} // namespace ulna::test
