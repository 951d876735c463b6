// Float GEMMs on inputs with many zeros, which AVX2 skips.
#include "kernels/Differential.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ulna::test
{
namespace
{

const char* SparseKernel(const Subject& subject) { return subject.name == "avx2" ? "or sparse" : "gemm|winograd"; }

/// Zeroes the first input's elements below a bound, and at times a long run of them too.
auto Thin(Random& random)
{
    return [bound = random.Uniform(0.1F, 1), clears = random.OneIn(3)](std::vector<Floats>& inputs) {
        Floats& x = inputs[0];
        std::ranges::replace_if(x, [bound](float value) { return value < bound; }, 0);
        std::fill_n(x.begin(), clears ? x.size() / 5 : 0, 0);
    };
}

} // namespace

TEST_P(Differential, ConvolutionOfSparseInput)
{
    Check(16, {SparseKernel(GetParam()), "convolution|matmul"}, [](Random& random) {
        const unsigned size = random.OneIn(3) ? 3 : 1;
        const unsigned channels = 8 * (size == 3 ? random.Between(1, 3) : random.Between(8, 26));
        const unsigned stride = size == 3 || random.OneIn(4) ? 2 : 1;
        const Window window = {.stride = {stride, stride}, .padBefore = {size / 2, size / 2}, .padAfter = {size / 2}};
        const TensorShape image = {random.Between(1, 2), stride * random.Between(4, 12), stride * random.Between(6, 9),
                                   channels};
        const TensorShape filter = {random.Between(64, 210), size, size, channels};
        const auto build = [=, start = Random(random.Between(0, 9999))](Net& net, const Values& in) {
            Random draw = start;
            ValueId x =
                net.Layer(ConvolutionDescriptor{window}, {in[0], net.Constant(filter), net.Constant({filter[0]})});
            if (draw.OneIn(2))
                x = net.Add(x, net.Constant(net.builder.Shape(x)));
            if (draw.OneIn(2))
                x = net.Layer(UnaryDescriptor{draw.OneIn(2) ? UnaryFunction::Clamp : UnaryFunction::HardSwish, 0, 6},
                              {x});
            return Values{x};
        };
        return Case{.inputs = {image},
                    .build = build,
                    .roundings = 2.0 * size * std::sqrt(channels),
                    .withSpecials = random.OneIn(4),
                    .alter = Thin(random),
                    .usualSum = 8};
    });
}

/// The image is too large for the cache, so the second layer reads the first one's rows from a line buffer.
TEST_P(Differential, ChainOfSparseLayers)
{
    Check(2, {SparseKernel(GetParam()), "convolution|matmul"}, [](Random& random) {
        const auto build = [](Net& net, const Values& in) {
            const ValueId wide = net.Layer(ConvolutionDescriptor{}, {in[0], net.Constant({72, 1, 1, 2})});
            const ValueId sparse = net.Layer(UnaryDescriptor{UnaryFunction::Clamp, 0, 0.25F}, {wide});
            return Values{net.Layer(ConvolutionDescriptor{}, {sparse, net.Constant({128, 1, 1, 72})})};
        };
        return Case{.inputs = {{1, 32, random.Between(30, 60), 2}}, .build = build, .roundings = 16, .usualSum = 2};
    });
}

TEST_P(Differential, ZeroTimesAnInfiniteWeightIsNaN)
{
    Check(4, {SparseKernel(GetParam()), "matmul"}, [](Random& random) {
        const TensorShape shape = {64, 128};
        Floats weights = random.Uniform(shape, -1, 1);
        weights[random.Between(0, 64 * 128 - 1)] = std::numeric_limits<float>::infinity();
        const auto build = [=](Net& net, const Values& in) {
            return Values{net.Layer(MatMulDescriptor{}, {in[0], net.builder.AddConstant(F32(shape), weights.data())})};
        };
        return Case{.inputs = {{40, 64}}, .build = build, .roundings = 16, .alter = Thin(random), .usualSum = 4};
    });
}

/// The same rows go through one product among their like, and through another among many dense ones.
TEST_P(Differential, SkippingZerosChangesNoResult)
{
    if (!GetParam().backend)
        GTEST_SKIP() << "only CpuAcc promises a row the same sums in any batch";
    Check(4, {SparseKernel(GetParam()), "matmul"}, [](Random& random) {
        const TensorShape shape = {8 * random.Between(8, 30), 128};
        const auto build = [shape](Net& net, const Values& in) {
            const ValueId weights = net.Constant(shape);
            const ValueId mixed = net.Layer(MatMulDescriptor{}, {net.Layer(ConcatDescriptor{0}, in), weights});
            const ValueId alone = net.Layer(MatMulDescriptor{}, {in[0], weights});
            const ValueId differs = net.Layer(CompareDescriptor{CompareFunction::NotEqual},
                                              {alone, net.Layer(SliceDescriptor{{30, 128}}, {mixed})});
            return Values{net.Layer(ConvertDescriptor{DataType::Float32}, {differs})};
        };
        return Case{.inputs = {{30, shape[0]}, {200, shape[0]}}, .build = build, .alter = Thin(random)};
    });
}

} // namespace ulna::test
