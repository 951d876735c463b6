// The ways to convolve that only larger layers take: Winograd's, and depth-first chains.
#include "kernels/Differential.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::test
{
namespace
{

/// With weights that keep the results about as large as the inputs.
ValueId Convolve(Net& net, ValueId x, Random& random, unsigned channels, unsigned size, const Window& window,
                 unsigned groups = 1)
{
    const TensorShape filter = SymShape{channels, size, size, net.builder.Shape(x)[3] / groups};
    const float bound = std::sqrt(3.0F / static_cast<float>(size * size * filter[3]));
    return net.Layer(ConvolutionDescriptor{window, groups},
                     {x, net.builder.AddConstant(F32(filter), random.Uniform(filter, -bound, bound).data()),
                      net.builder.AddConstant(F32({channels}), random.Uniform({channels}, -1, 1).data())});
}

Window AnyPadding(Random& random, unsigned most)
{
    return {.padBefore = {random.Between(0, most), random.Between(0, most)},
            .padAfter = {random.Between(0, most), random.Between(0, most)}};
}

ValueId Activate(Net& net, ValueId x, Random& random)
{
    if (random.OneIn(3))
        return x;
    return net.Layer(random.OneIn(2) ? UnaryDescriptor{UnaryFunction::Clamp, -1, 2}
                                     : UnaryDescriptor{UnaryFunction::HardSwish},
                     {x});
}

ValueId Constant(Net& net, const TensorShape& shape, Random& random)
{
    return net.builder.AddConstant(F32(shape), random.Uniform(shape, -1, 1).data());
}

/// A layer that no product takes in, with the other operand broadcast in any way, on either side.
ValueId Elementwise(Net& net, ValueId x, Random& random)
{
    if (random.OneIn(3))
        return net.Layer(UnaryDescriptor{UnaryFunction::Tanh}, {x});
    TensorShape shape = net.builder.Shape(x);
    for (unsigned axis = 0; axis < 4; ++axis)
        shape[axis] = random.OneIn(2) ? 1 : shape[axis];
    const ValueId other = net.Layer(UnaryDescriptor{UnaryFunction::Abs}, {Constant(net, shape, random)});
    const BinaryDescriptor prelu = {BinaryFunction::Prelu};
    return random.OneIn(2) ? net.Layer(prelu, {x, other}) : net.Layer(prelu, {net.Neg(other), x});
}

Case WinogradCase(Random& random)
{
    // Few pixels with many channels take the smaller tile, or weights that come in rounds.
    const bool deep = random.OneIn(4);
    const TensorShape image = {random.Between(1, 2), random.Between(5, deep ? 7 : 19), random.Between(7, deep ? 9 : 22),
                               deep ? random.Between(60, 70) : random.Between(5, 35)};
    const unsigned channels = deep ? random.Between(70, 140) : random.Between(17, 50);
    const Window window = AnyPadding(random, 2);
    const TensorShape result = {image[0], image[1] + window.padBefore[0] + window.padAfter[0] - 2,
                                image[2] + window.padBefore[1] + window.padAfter[1] - 2, channels};
    const auto build = [=, start = Random(random.Between(0, 999))](Net& net, const Values& in) {
        Random draw = start;
        const ValueId sums = Convolve(net, in[0], draw, channels, 3, window);
        return Values{Activate(net, draw.OneIn(2) ? net.Add(sums, net.Neg(in[1])) : sums, draw)};
    };
    return {{image, result}, build, 9.0 * image[3]};
}

Case GemvCase(Random& random)
{
    const unsigned size = random.Between(1, 3);
    const TensorShape image = {random.Between(1, 2), random.Between(3, 6), random.Between(3, 30),
                               random.Between(8, size == 1 ? 130 : 40)};
    const auto build = [size, start = Random(random.Between(0, 999))](Net& net, const Values& in) {
        Random draw = start;
        const ValueId sums = Convolve(net, in[0], draw, draw.Between(1, 3), size, AnyPadding(draw, size / 2));
        return Values{
            Activate(net, draw.OneIn(2) ? net.Add(sums, Constant(net, net.builder.Shape(sums), draw)) : sums, draw)};
    };
    return {{image}, build, 32};
}

Case DilatedDepthwiseCase(Random& random)
{
    const unsigned size = 1 + 2 * random.Between(1, 3);
    const unsigned dilation = random.Between(1, 4);
    Window window = AnyPadding(random, size / 2 * dilation);
    window.dilation = {dilation, dilation, 1};
    const auto least = [&](unsigned axis) {
        return (size - 1) * dilation + 1 - window.padBefore[axis] - window.padAfter[axis];
    };
    const TensorShape image = {1, least(0) + random.Between(0, 3), least(1) + random.Between(0, 30),
                               random.Between(8, 40)};
    const auto build = [=, start = Random(random.Between(0, 999))](Net& net, const Values& in) {
        Random draw = start;
        return Values{Activate(net, Convolve(net, in[0], draw, image[3], size, window, image[3]), draw)};
    };
    return {{image}, build, 16};
}

Case ChainCase(Random& random)
{
    const TensorShape image = {random.Between(1, 2), random.Between(40, 56), random.Between(36, 50),
                               random.Between(1, 5)};
    const auto build = [start = Random(random.Between(0, 999))](Net& net, const Values& in) {
        Random draw = start;
        const unsigned channels = draw.OneIn(4) ? 128 : draw.Between(40, 50);
        const unsigned first = draw.Between(1, 2);
        ValueId x = Activate(net, Convolve(net, in[0], draw, channels, first, AnyPadding(draw, first - 1)), draw);
        for (unsigned layers = draw.Between(1, 2); layers-- > 0;)
        {
            if (draw.OneIn(2))
                x = Elementwise(net, x, draw);
            const unsigned size = draw.Between(1, 5);
            Window window = AnyPadding(draw, size - 1);
            window.stride = {draw.Between(1, 3), draw.Between(1, 2), 1};
            window.dilation[0] = draw.OneIn(4) ? 2 : 1;
            const auto function = draw.OneIn(2) ? PoolingFunction::Max : PoolingFunction::Average;
            x = draw.OneIn(3) ? net.Layer(PoolingDescriptor{function, {size, size, 1}, window}, {x})
                              : Activate(net, Convolve(net, x, draw, channels, size, window, channels), draw);
        }
        x = Convolve(net, x, draw, draw.Between(3, 20), 1, {});
        return Values{net.Add(x, Constant(net, net.builder.Shape(x), draw))};
    };
    return {{image}, build, 128};
}

/// The kernels that CpuAcc gives the first cases, one to a line.
std::string KernelsOf(unsigned cases, Case (*make)(Random&))
{
    std::string kernels;
    for (unsigned seed = 0; seed < cases; ++seed)
    {
        Random random(seed);
        const Case test = make(random);
        std::vector<TensorInfo> infos(test.inputs.size());
        std::ranges::transform(test.inputs, infos.begin(), [](const TensorShape& shape) { return F32(shape); });
        for (const auto& layer : Engine(MakeModel(test.inputs, test.build), {.threads = 1}).Inspect(infos).layers)
            kernels += layer.kernel + "\n";
    }
    return kernels;
}

} // namespace

TEST_P(Differential, ConvolutionOfFewColumns)
{
    // The portable level may have vectors of one lane, which no product leaves empty.
    Check(30, {GetParam().name == "portable" ? "gemm" : "gemv", "convolution"}, GemvCase);
}

TEST_P(Differential, DilatedDepthwiseConvolution) { Check(30, {"depthwise", "depthwise"}, DilatedDepthwiseCase); }

TEST_P(Differential, Winograd) { Check(10, {"winograd", "convolution"}, WinogradCase); }

TEST_P(Differential, WinogradKeepsNanAndInfinityToTheirWindows)
{
    Check(3, {"winograd", "convolution"}, [](Random& random) {
        Case test = WinogradCase(random);
        // A lone infinity, where the transforms would put NaN all over its tile.
        test.build = [head = test.build, shape = test.inputs[0], place = random.Between(0, 400)](Net& net, Values in) {
            Floats spike(shape.GetNumElements());
            spike[place] = INFINITY;
            in[0] = net.Add(in[0], net.builder.AddConstant(F32(shape), spike.data()));
            return head(net, in);
        };
        return test;
    });
}

TEST_P(Differential, DepthFirstChains) { Check(12, {" > ", "convolution|depthwise"}, ChainCase); }

TEST_P(Differential, WindowsAlongALine)
{
    Check(20, {"pool|depthwise", "pool|reduce|depthwise"}, [](Random& random) {
        const unsigned size = random.Between(1, 7);
        const TensorShape line = {random.Between(1, 2), size + random.Between(0, 30), random.Channels()};
        const Window window = {.stride = {random.Between(1, 2), 1, 1},
                               .padBefore = {random.Between(0, size / 2)},
                               .padAfter = {random.Between(0, size / 2)}};
        const auto build = [=, pools = random.OneIn(2)](Net& net, const Values& in) {
            Random draw(size);
            return Values{pools ? net.Layer(PoolingDescriptor{PoolingFunction::Average, {size, 1, 1}, window}, in)
                                : net.Layer(ConvolutionDescriptor{window, line[2]},
                                            {in[0], Constant(net, {line[2], size, 1}, draw)})};
        };
        return Case{{line}, build, static_cast<double>(size)};
    });
}

TEST(Convolution, TheCasesTakeTheWaysThatTheyAreFor)
{
    const std::string winograd = KernelsOf(10, WinogradCase);
    EXPECT_NE(winograd.find("winograd 2x2"), std::string::npos) << winograd;
    EXPECT_NE(winograd.find("winograd 4x4"), std::string::npos) << winograd;
    const std::string chains = KernelsOf(12, ChainCase);
    for (const char* link : {"> depthwise", "pool >", "> gemm", "> prelu"})
        EXPECT_NE(chains.find(link), std::string::npos) << chains;
}

} // namespace ulna::test
