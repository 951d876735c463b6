// Winograd's convolution along one axis, against CpuRef's direct one in double.
#include "kernels/Differential.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace ulna::test
{
namespace
{

using ShapeWeights = std::function<void(Floats& weights, unsigned channels)>;

/// A 1-D convolution, or a 2-D one with filters of one row, that is large enough for the method to pay at every level.
Case LineCase(Random& random, const ShapeWeights& shape = {})
{
    const unsigned stride = random.OneIn(3) ? random.Between(2, 3) : 1;
    const unsigned dilation = random.OneIn(2) ? random.Between(2, 5) : 1;
    const unsigned taps = random.Between(3 * stride, 3 * stride + 5);
    const unsigned channels = random.Between(50, 66);
    const unsigned outputs = random.OneIn(4) ? random.Between(260, 270) : random.Between(60, 80);
    const unsigned length = random.Between(130, 160);
    const unsigned before = random.Between(0, taps * dilation + 3);
    const unsigned after = random.Between(0, taps * dilation + 3);
    const unsigned covered = (length - 1) * stride + (taps - 1) * dilation + 1 + random.Between(0, stride - 1);
    const unsigned batch = random.Between(1, 2);
    const unsigned rows = random.OneIn(3) ? random.Between(1, 2) : 0;
    const auto withRows = [&](unsigned first, unsigned height, unsigned width, unsigned depth) {
        return rows > 0 ? TensorShape{first, height, width, depth} : TensorShape{first, width, depth};
    };
    Window window;
    const unsigned axis = rows > 0 ? 1 : 0;
    window.stride[axis] = stride;
    window.dilation[axis] = dilation;
    window.padBefore[axis] = before;
    window.padAfter[axis] = after;

    const TensorShape filter = withRows(outputs, 1, taps, channels);
    const float bound = std::sqrt(3 / static_cast<float>(taps * channels));
    Floats weights = random.Uniform(filter, -bound, bound);
    if (shape)
        shape(weights, channels);
    const bool isBare = shape || random.OneIn(3);
    const auto build = [=](Net& net, const Values& in) {
        Values inputs = {in[0], net.builder.AddConstant(F32(filter), weights.data())};
        if (!isBare)
            inputs.push_back(net.Constant({outputs}));
        const ValueId sums = net.Layer(ConvolutionDescriptor{window}, inputs);
        return Values{isBare ? sums : net.Relu(net.Add(sums, net.Neg(in[1])))};
    };
    return {{withRows(batch, rows, covered - before - after, channels), withRows(batch, rows, length, outputs)},
            build,
            static_cast<double>(taps * channels)};
}

unsigned ChannelsOf(const Case& test) { return test.inputs[0][test.inputs[0].GetNumDimensions() - 1]; }

constexpr KernelNames LineKernels = {"winograd 1x4", "convolution"};

} // namespace

TEST_P(Differential, LineWinograd)
{
    Check(10, LineKernels, [](Random& random) { return LineCase(random); });
}

TEST_P(Differential, LineWinogradKeepsOutliersToTheirWindows)
{
    unsigned drawn = 0;
    Check(6, LineKernels, [&](Random& random) {
        // Channel 0 has the outliers, and its weights are positive, so that their own windows do not cancel. No filter
        // reads channel 1.
        Case test = LineCase(random, [](Floats& weights, unsigned channels) {
            for (std::size_t i = 0; i < weights.size(); i += channels)
            {
                weights[i] = 0.05F + std::abs(weights[i]);
                weights[i + 1] = 0;
            }
        });
        const std::size_t kind = drawn++ % 6;
        const float fill = std::array{1e36F, 1e9F, -9999.0F, INFINITY, NAN, 3e38F}[kind];
        const std::size_t channels = ChannelsOf(test);
        const std::size_t last = test.inputs[0].GetNumElements() / channels - 1;
        test.alter = [=, middle = std::size_t{random.Between(20, 40)}](std::vector<Floats>& inputs) {
            for (const std::size_t pixel : {std::size_t{0}, middle, last - middle, last})
                inputs[0][pixel * channels + (kind == 5 ? 1 : 0)] = fill;
        };
        return test;
    });
}

/// Small integers sum exactly the direct way, and so must give CpuRef's numbers.
TEST_P(Differential, LineWinogradYieldsToFiltersThatCancelALargeMean)
{
    Check(2, LineKernels, [](Random& random) {
        Case test = LineCase(random, [&](Floats& weights, unsigned channels) {
            // Each weight that is drawn is taken off again at the next channel.
            std::ranges::fill(weights, 0.0F);
            for (std::size_t i = 0; i < weights.size(); ++i)
            {
                const auto weight = static_cast<float>(random.Between(1, 5));
                weights[i] += weight;
                weights[i / channels * channels + (i + 1) % channels] -= weight;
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
