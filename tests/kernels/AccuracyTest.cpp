// Inputs on which float32 arithmetic loses the answer unless a kernel takes care: long sums, outliers, large means and
// the ends of the range. CpuRef computes them in double.
#include "kernels/Differential.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace ulna::test
{
namespace
{

/// Equal terms all round the same way, so 512 of them in a block may err by 128 epsilons. A plain sum of the lengths
/// below errs by thousands.
constexpr double BlockRoundings = 128;

ValueId Fixed(Net& net, const TensorShape& shape, const Floats& values)
{
    return net.builder.AddConstant(F32(shape), values.data());
}

/// Nearly equal, and each its own, so that a misplaced step shows too.
ValueId NearOne(Net& net, const TensorShape& shape) { return Fixed(net, shape, Random(1).Uniform(shape, 1, 1.001F)); }

Case Flat(const Shapes& inputs, const Build& build, double roundings) { return {inputs, build, roundings, 0.7F, 0.7F}; }

Build Only(const Operation& operation)
{
    return [=](Net& net, const Values& in) { return Values{net.Layer(operation, in)}; };
}

Case WinogradWith(Random& random, const std::function<void(Floats& weights, unsigned channels)>& shape = {})
{
    const bool isDeep = random.OneIn(4);
    const TensorShape image = {random.Between(1, 2), random.Between(5, isDeep ? 7 : 19),
                               random.Between(7, isDeep ? 9 : 22),
                               isDeep ? random.Between(60, 70) : random.Between(9, 35)};
    const TensorShape filter = {isDeep ? random.Between(70, 140) : random.Between(17, 50), 3, 3, image[3]};
    const float bound = 1 / std::sqrt(3.0F * static_cast<float>(image[3]));
    Floats weights = random.Uniform(filter, -bound, bound);
    if (shape)
        shape(weights, image[3]);
    const Window window = {.padBefore = {random.Between(0, 2), random.Between(0, 2)},
                           .padAfter = {random.Between(0, 2), random.Between(0, 2)}};
    const auto build = [=](Net& net, const Values& in) {
        return Values{net.Layer(ConvolutionDescriptor{window}, {in[0], Fixed(net, filter, weights)})};
    };
    return {{image}, build, 9.0 * image[3]};
}

} // namespace

TEST_P(Differential, MatMulOfGreatDepth)
{
    Check(8, {"gemm", "matmul"}, [](Random& random) {
        const bool isThin = random.OneIn(3);
        const unsigned depth = isThin ? random.Between(90000, 99000) : random.Between(9000, 19000);
        const TensorShape a = {random.OneIn(2) ? 1 : random.Between(2, 9), depth};
        const TensorShape b = {isThin ? random.Between(1, 2) : random.Between(4, a[0] == 1 ? 110 : 30), depth};
        const auto build = [=](Net& net, const Values& in) {
            const ValueId sums = net.Layer(MatMulDescriptor{true}, {in[0], NearOne(net, b), net.Constant({b[0]})});
            return Values{net.Relu(net.Add(sums, net.Neg(in[1])))};
        };
        return Flat({a, {a[0], b[0]}}, build, BlockRoundings);
    });
}

TEST_P(Differential, WeightOnlyGemmOfGreatDepth)
{
    Check(4, {"of int", "matmul"}, [](Random& random) {
        const TensorShape b = {random.Between(32, 70), random.Between(9000, 12000)};
        std::vector<std::uint8_t> bytes(b.GetNumElements());
        std::ranges::generate(bytes, [&] { return static_cast<std::uint8_t>(random.Between(200, 201)); });
        const auto build = [=](Net& net, const Values& in) {
            const ValueId integers = net.builder.AddConstant({b, DataType::QAsymmU8, 0.01F, 100}, bytes.data());
            const ValueId weights = net.Layer(ConvertDescriptor{DataType::Float32}, {integers});
            return Values{net.Layer(MatMulDescriptor{true}, {in[0], weights})};
        };
        return Flat({{random.Between(1, 6), b[1]}}, build, BlockRoundings);
    });
}

TEST_P(Differential, ScaledRowsKeepTheSignOfAnInfinity)
{
    Check(4, {"of scaled rows", "matmul"}, [](Random& random) {
        const TensorShape b = {random.Between(64, 200), random.Between(64, 99)};
        std::vector<std::int8_t> bytes(b.GetNumElements());
        std::ranges::generate(bytes,
                              [&] { return static_cast<std::int8_t>(static_cast<int>(random.Between(0, 8)) - 4); });
        const auto build = [=](Net& net, const Values& in) {
            const ValueId integers = net.builder.AddConstant({b, DataType::QSymmS8, 0.01F}, bytes.data());
            const ValueId weights = net.Layer(ConvertDescriptor{DataType::Float32}, {integers});
            return Values{net.Relu(net.Add(net.Layer(MatMulDescriptor{true}, {in[0], weights}), net.Neg(in[1])))};
        };
        // The finite rows are rounded to 16 bits.
        return Case{.inputs = {{30, b[1]}, {30, b[0]}}, .build = build, .roundings = 512, .withSpecials = true};
    });
}

TEST_P(Differential, ConvolutionOfGreatDepth)
{
    Check(6, {"gemm|depthwise", "convolution|depthwise"}, [](Random& random) {
        const bool isDepthwise = random.OneIn(3);
        const unsigned channels = random.Between(2, 9);
        const TensorShape filter = {isDepthwise ? channels : 5, random.Between(40, 50),
                                    isDepthwise ? 400 : 300 / channels, isDepthwise ? 1 : channels};
        const ConvolutionDescriptor layer = {{.padBefore = {1, 2}}, isDepthwise ? channels : 1};
        const auto build = [=](Net& net, const Values& in) {
            return Values{net.Layer(layer, {in[0], NearOne(net, filter)})};
        };
        return Flat({{1, filter[1], filter[2] + random.Between(0, 14), channels}}, build, BlockRoundings);
    });
}

TEST_P(Differential, LongReductionsAlongAnyAxes)
{
    Check(12, {"reduce", "reduce"}, [](Random& random) {
        ReduceDescriptor layer = {random.OneIn(2) ? ReduceFunction::Sum : ReduceFunction::Mean};
        TensorShape shape = {2, 2, 2, 2, random.Between(1, 9)};
        for (unsigned axis = 0; axis < 5; ++axis)
            layer.axes[axis] = random.OneIn(2);
        const unsigned longest = random.Between(0, 4);
        layer.axes[longest] = true;
        shape[longest] = random.Between(9000, 12000);
        return Flat({shape}, Only(layer), 2);
    });
}

TEST_P(Differential, LargeAveragePools)
{
    Check(4, {"average pool", "pool"}, [](Random& random) {
        const unsigned size = random.Between(90, 120);
        return Flat({{1, size + 1, size + 2, random.Between(1, 20)}},
                    Only(PoolingDescriptor{PoolingFunction::Average, {size, size, 1}}), 2);
    });
}

TEST_P(Differential, LongSoftmax)
{
    Check(2, {"softmax", "softmax"}, [](Random& random) {
        const unsigned length = random.Between(200000, 300000);
        // Scaled to about 1, where the tolerance is relative.
        const auto build = [length](Net& net, const Values& in) {
            const ValueId factor = Fixed(net, {1}, {static_cast<float>(length)});
            return Values{
                net.Layer(BinaryDescriptor{BinaryFunction::Mul}, {net.Layer(SoftmaxDescriptor{}, in), factor})};
        };
        Case test = Flat({{length}}, build, 16);
        test.alter = [](std::vector<Floats>& inputs) { inputs[0][0] = 1; };
        return test;
    });
}

/// The first class is nearly certain, so its result is about -exp(-20) for each other. Scaled up, it shows whether that
/// has survived. A sum that starts from the peak's term of 1 gives 0.
TEST_P(Differential, LogProbabilityOfANearCertainClass)
{
    Check(8, {"log softmax", "log_softmax"}, [](Random& random) {
        const unsigned length = random.OneIn(2) ? random.Between(2, 7) : random.Between(8, 300);
        const auto build = [length](Net& net, const Values& in) {
            const ValueId first = net.Layer(SliceDescriptor{{1}}, {net.Layer(LogSoftmaxDescriptor{}, in)});
            return Values{net.Layer(BinaryDescriptor{BinaryFunction::Mul},
                                    {first, Fixed(net, {1}, {5e8F / static_cast<float>(length)})})};
        };
        // The exponent's rounding counts for its size.
        Case test = {.inputs = {{length}}, .build = build, .roundings = 40};
        test.alter = [](std::vector<Floats>& inputs) { inputs[0][0] = 20; };
        return test;
    });
}

TEST_P(Differential, AttentionOverManyKeys)
{
    for (const unsigned queries : {1U, 6U})
        Check(1, {queries == 1 ? "streamed attention" : "packed attention", "attention"}, [=](Random& random) {
            const TensorShape keys = {1, random.Between(30000, 40000), 1, queries == 1 ? 16U : 4U};
            Case test = Flat({{1, queries, 1, keys[3]}, keys, keys}, Only(AttentionDescriptor{}), BlockRoundings);
            test.alter = [](std::vector<Floats>& inputs) { inputs[1][0] = 1; };
            return test;
        });
}

TEST_P(Differential, NormalizationOfHarshRows)
{
    constexpr std::array<std::array<float, 3>, 6> rows = {{
        // The least element, the largest, and epsilon.
        {1e6F, 1e6F + 1, 1e-5F},
        {-3e38F / 2, 3e38F / 2, 1e-5F},
        {1e25F, 2e25F, 1e-5F},
        {-1e-25F, 1e-25F, 0},
        {0, 0, 1e-42F},
        {1234.567F, 1234.567F, 1e-12F},
    }};
    unsigned drawn = 0;
    Check(12, {" norm", "normalization"}, [&](Random& random) {
        const auto [low, high, epsilon] = rows[drawn++ % rows.size()];
        const unsigned length = random.OneIn(3) ? random.Between(50000, 60000) : 8 + random.Channels();
        return Case{{{2, length}}, Only(NormalizationDescriptor{epsilon, !random.OneIn(4)}), 8, low, high};
    });
}

TEST_P(Differential, WinogradKeepsOutliersToTheirWindows)
{
    Check(16, {"winograd", "convolution"}, [](Random& random) {
        // One channel has the outliers, and its weights are positive, so that their own windows do not cancel.
        Case test = WinogradWith(random, [](Floats& weights, unsigned channels) {
            for (std::size_t i = 0; i < weights.size(); i += channels)
                weights[i] = 0.05F + std::abs(weights[i]);
        });
        const TensorShape image = test.inputs[0];
        const float fill = std::array{1e36F, 1e9F, -9999.0F, 65535.0F}[random.Between(0, 3)];
        const unsigned top = random.Between(0, image[1] - 1);
        const unsigned left = random.Between(0, image[2] - 1);
        test.alter = [=, size = random.OneIn(2) ? 1 : random.Between(2, 9), inZeros = random.OneIn(4)](auto& inputs) {
            if (inZeros)
                std::ranges::fill(inputs[0], 0.0F);
            for (unsigned y = top; y < std::min(top + size, image[1]); ++y)
            {
                for (unsigned x = left; x < std::min(left + size, image[2]); ++x)
                    inputs[0][std::size_t{y * image[2] + x} * image[3]] = fill;
            }
        };
        return test;
    });
}

/// Small integers sum exactly the direct way, and so must give CpuRef's numbers.
TEST_P(Differential, WinogradYieldsToFiltersThatCancelALargeMean)
{
    Check(6, {"winograd", "convolution"}, [](Random& random) {
        Case test = WinogradWith(random, [&, acrossTaps = random.OneIn(2)](Floats& weights, unsigned channels) {
            // Each weight that is drawn is taken off again, at the next tap or at the next channel.
            const std::size_t length = std::size_t{9} * channels;
            std::ranges::fill(weights, 0.0F);
            for (std::size_t i = 0; i < weights.size(); ++i)
            {
                const auto weight = static_cast<float>(random.Between(1, 5));
                weights[i] += weight;
                weights[i / length * length + (i + (acrossTaps ? channels : 1)) % length] -= weight;
            }
        });
        test.roundings = 0;
        test.alter = [](std::vector<Floats>& inputs) {
            for (float& x : inputs[0])
                x = 4000 + std::round(4 * x);
        };
        return test;
    });
}

} // namespace ulna::test
