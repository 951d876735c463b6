// Float layers whose weights are stored as bytes or nibbles, in sizes at which CpuAcc keeps them so.
#include "graph/compose/Indexing.hpp"
#include "kernels/Differential.hpp"

#include <bit>
#include <cmath>

namespace ulna::test
{
namespace
{

/// Data of up to 1 that is rounded to 16 bits errs by up to 128 epsilons, and the weights have a norm below 1. So this
/// is some ten standard deviations of one product's error, and seven of two products'.
constexpr double ScaledRoundings = 512;

/// Of any type, with one scale or one for each index of the axis. Their magnitudes are up to about `bound`.
ValueId AnyIntegers(Net& net, Random& random, const TensorShape& shape, unsigned axis, float bound)
{
    constexpr std::array types = {DataType::QSymmS4, DataType::QSymmS8, DataType::QAsymmS8, DataType::QAsymmU8};
    const unsigned kind = random.Between(0, 3);
    const float step = bound / (kind == 0 ? 8.0F : 128.0F);
    const int offset = kind < 2 ? 0 : static_cast<int>(random.Between(0, 60)) + (kind == 2 ? -30 : 100);
    const TensorInfo info = kind >= 2 || random.OneIn(4)
                                ? TensorInfo(shape, types[kind], step, offset)
                                : TensorInfo(shape, types[kind], random.Uniform({shape[axis]}, step / 2, step), axis);
    std::vector<std::uint8_t> bytes(info.GetNumBytes());
    for (std::uint8_t& byte : bytes)
        byte = static_cast<std::uint8_t>(random.Between(0, 255));
    return net.builder.AddConstant(info, bytes.data());
}

/// A matrix with a row for each output channel, which may be stored transposed, or as part of a larger one.
ValueId AnyWeights(Net& net, Random& random, unsigned channels, unsigned depth)
{
    const unsigned spare = random.OneIn(4) ? 3 : 0;
    const bool transposed = random.OneIn(3);
    const TensorShape shape = transposed ? TensorShape{depth, channels + spare} : TensorShape{channels + spare, depth};
    // Now and then the scales vary with the depth, and the weights must be widened.
    const ValueId integers =
        AnyIntegers(net, random, shape, transposed != random.OneIn(8), 1 / std::sqrt(static_cast<float>(depth)));
    ValueId weights = compose::Convert(net.builder, compose::UnpackInt4(net.builder, integers), DataType::Float32);
    if (transposed)
        weights = net.Layer(TransposeDescriptor{{1, 0}}, {weights});
    return spare > 0 ? net.Layer(SliceDescriptor{{channels, depth}, {spare, 0}, {1, 1}}, {weights}) : weights;
}

/// Adds the layer, perhaps with a bias, a residual and an activation.
Values Finish(Net& net, Random& random, const Operation& product, Values inputs, unsigned channels)
{
    if (random.OneIn(2))
        inputs.push_back(net.builder.AddConstant(F32({channels}), random.Uniform({channels}, -1, 1).data()));
    ValueId result = net.builder.Add(product, inputs);
    if (random.OneIn(3))
        result = net.Add(net.Neg(result), net.builder.Add(product, {net.Abs(inputs[0]), inputs[1]}));
    if (random.OneIn(2))
        return {result};
    return {
        net.Layer(UnaryDescriptor{random.OneIn(3) ? UnaryFunction::Silu : UnaryFunction::Clamp, -0.5F, 2}, {result})};
}

} // namespace

/// The depth may be a long sum's, and the rows few enough to widen the weights in registers, or too many.
TEST_P(Differential, MatMulOfFloatsThatAreBfloat16)
{
    Check(16, {"of bfloat16", "matmul"}, [](Random& random) {
        const unsigned matrices = random.OneIn(4) ? 2 : 1;
        const bool isDeep = random.OneIn(6);
        const unsigned columns = random.Between(64, isDeep ? 70 : 300);
        const unsigned depth = isDeep ? random.Between(9000, 9100) : 33000 / columns + random.Between(1, 90);
        const bool transposeB = random.OneIn(2);
        const TensorShape shape =
            transposeB ? TensorShape{matrices, columns, depth} : TensorShape{matrices, depth, columns};
        const float bound = 1 / std::sqrt(static_cast<float>(depth));
        Floats weights = random.Uniform(shape, -bound, bound);
        for (float& weight : weights)
            weight = std::bit_cast<float>(std::bit_cast<std::uint32_t>(weight) & 0xFFFF0000U);
        const auto build = [=, start = Random(random.Between(0, 999))](Net& net, const Values& in) {
            Random draw = start;
            return Finish(net, draw, MatMulDescriptor{transposeB},
                          {in[0], net.builder.AddConstant(F32(shape), weights.data())}, columns);
        };
        return Case{{{matrices, random.Between(1, random.OneIn(3) ? 20 : 7), depth}}, build, 32};
    });
}

TEST_P(Differential, WeightOnlyMatMul)
{
    Check(24, {"of int|of scaled rows", "matmul"}, [](Random& random) {
        const unsigned matrices = random.OneIn(4) ? 2 : 1;
        const unsigned columns = random.Between(32, 300);
        const unsigned depth = 33000 / columns + random.Between(1, 90);
        const auto build = [=, start = Random(random.Between(0, 999))](Net& net, const Values& in) {
            Random draw = start;
            ValueId weights = compose::Reshape(net.builder, AnyWeights(net, draw, matrices * columns, depth),
                                               {matrices, columns, depth});
            const bool transposeB = draw.OneIn(2);
            if (!transposeB)
                weights = net.Layer(TransposeDescriptor{{0, 2, 1}}, {weights});
            return Finish(net, draw, MatMulDescriptor{.transposeB = transposeB}, {in[0], weights}, columns);
        };
        return Case{{{matrices, random.Between(1, random.OneIn(2) ? 4 : 29), depth}}, build, ScaledRoundings};
    });
}

/// Equal data times weights of -128 is the largest sum that there is.
TEST_P(Differential, WeightOnlyMatMulDoesNotOverflow)
{
    Check(6, {"of scaled rows", "matmul"}, [](Random& random) {
        const unsigned depth = random.Between(300, 3000);
        const auto build = [depth](Net& net, const Values& in) {
            const std::vector<std::int8_t> bytes(std::size_t{32} * depth, -128);
            const ValueId integers = net.builder.AddConstant({{32, depth}, DataType::QSymmS8, 0.01F}, bytes.data());
            return Values{net.Layer(MatMulDescriptor{.transposeB = true},
                                    {in[0], compose::Convert(net.builder, integers, DataType::Float32)})};
        };
        return Case{{{2, depth}}, build, ScaledRoundings, 0.9F, 1};
    });
}

TEST_P(Differential, WeightOnlyConvolution)
{
    Check(16, {"of int", "convolution"}, [](Random& random) {
        const unsigned groups = random.OneIn(4) ? 2 : 1;
        const unsigned size = random.Between(1, 3);
        const unsigned channels = groups * random.Between(32, 130);
        const TensorShape filter = {channels, size, size, 33000 / (channels * size * size) + random.Between(1, 20)};
        const unsigned stride = random.Between(1, 2);
        const Window window = {.stride = {stride, stride, 1}, .padBefore = {size / 2, size / 2}};
        const TensorShape image = {1, random.Between(2, 3), random.Between(2, 5), groups * filter[3]};
        const unsigned beyond = size - size / 2;
        const PerSpatialAxis grown = {(image[1] - 1) * stride + beyond, (image[2] - 1) * stride + beyond};
        const auto build = [=, start = Random(random.Between(0, 999))](Net& net, const Values& in) {
            Random draw = start;
            const ValueId weights =
                compose::Reshape(net.builder, AnyWeights(net, draw, channels, size * size * filter[3]), filter);
            const Operation product = draw.OneIn(3) ? Operation(TransposedConvolutionDescriptor{window, groups, grown})
                                                    : ConvolutionDescriptor{window, groups};
            return Finish(net, draw, product, {in[0], weights}, channels);
        };
        return Case{{image}, build, 32};
    });
}

TEST_P(Differential, DequantizingGather)
{
    Check(40, {"gather and dequantize", nullptr}, [](Random& random) {
        const TensorShape shape = random.Shape(random.Between(1, 3));
        const auto build = [=, start = Random(random.Between(0, 999))](Net& net, const Values& in) {
            Random draw = start;
            const unsigned last = shape.GetNumDimensions() - 1;
            const Addressing addressing = {draw.Between(0, last), 0, NegativeIndex::Skip};
            const std::vector<std::int64_t> indices = {shape[addressing.axis] - 1, -1, 0, shape[addressing.axis] / 2};
            // The input is a fraction, and so truncates to 0.
            const ValueId picks = net.Add(compose::Integers(net.builder, indices, {4, 1}, DataType::Signed32),
                                          compose::Convert(net.builder, in[0], DataType::Signed32));
            return Values{net.Layer(GatherDescriptor{addressing, true},
                                    {AnyIntegers(net, draw, shape, draw.Between(0, last), 1), picks})};
        };
        return Case{{{4, 1}}, build};
    });
}

} // namespace ulna::test
