// The products on integers, which must give CpuRef's bits.
#include "backends/cpu/CpuBackend.hpp"
#include "backends/cpu/dispatch/Levels.hpp"
#include "backends/cpu/kernels/IntegerKernels.hpp"
#include "kernels/Differential.hpp"
#include "kernels/EmulatedLevels.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

namespace ulna::test
{
namespace
{

struct Shape
{
    Operation operation;
    TensorShape data;
    TensorShape weights;
    unsigned columnAxis = 0;
};

Shape AnyConvolution(Random& random, bool depthwise)
{
    const bool transposed = !depthwise && random.OneIn(4);
    const bool pointwise = !depthwise && random.OneIn(3);
    const unsigned groups = depthwise ? random.Channels() : random.OneIn(5) ? 2 : 1;
    const unsigned depth = depthwise ? 1 : random.Between(1, pointwise ? 70 : 19);
    TransposedConvolutionDescriptor layer = {.groups = groups};
    Shape shape = {layer, {random.Between(1, 2)}, {groups * (depthwise ? 1 : random.Between(1, pointwise ? 150 : 36))}};
    for (unsigned axis = 0, spatial = depthwise || !random.OneIn(4) ? 2 : random.Between(1, 3); axis < spatial; ++axis)
    {
        const unsigned size = pointwise ? 1 : random.OneIn(2) ? 3 : random.Between(1, spatial == 3 ? 2 : 5);
        layer.window.stride[axis] = random.Between(1, 2);
        layer.window.dilation[axis] = random.OneIn(5) ? 2 : 1;
        const unsigned extent = (size - 1) * layer.window.dilation[axis] + 1;
        layer.window.padBefore[axis] = random.Between(0, extent - 1);
        layer.window.padAfter[axis] = extent - 1 - layer.window.padBefore[axis];
        shape.data.Append(random.Between(1, depthwise || axis + 1 == spatial ? 17 : 4));
        shape.weights.Append(size);
        layer.size[axis] = shape.data[axis + 1] * layer.window.stride[axis];
    }
    shape.data.Append(std::int64_t{groups} * depth);
    shape.weights.Append(depth);
    shape.operation = transposed ? Operation(layer) : ConvolutionDescriptor{layer.window, groups};
    return shape;
}

Shape AnyMatMul(Random& random)
{
    const unsigned batch = random.Between(1, 3);
    const unsigned depth = random.OneIn(5) ? random.Between(250, 600) : random.Channels();
    const unsigned columns = random.Channels();
    const MatMulDescriptor layer = {random.OneIn(2)};
    TensorShape weights = random.OneIn(2) ? TensorShape{batch} : TensorShape();
    const unsigned columnAxis = weights.GetNumDimensions() + (layer.transposeB ? 0 : 1);
    weights.Append(layer.transposeB ? columns : depth);
    weights.Append(layer.transposeB ? depth : columns);
    return {layer, {batch, random.Between(1, 30), depth}, weights, columnAxis};
}

int AnyOffset(Random& random, DataType type)
{
    const int offset = random.OneIn(3) ? 255 * random.OneIn(2) : static_cast<int>(random.Between(0, 255));
    return type == DataType::QSymmS16 ? 0 : type == DataType::QAsymmU8 ? offset : offset - 128;
}

ValueId ConvertTo(Net& net, ValueId x, const TensorInfo& like)
{
    return net.builder.Add(ConvertDescriptor{like.GetDataType()}, {x}, {like});
}

/// Half of them are the extremes, which an instruction that saturates would get wrong.
ValueId AnyBytes(Net& net, const TensorInfo& info, Random& random)
{
    constexpr std::array<std::uint8_t, 4> extremes = {0, 127, 128, 255};
    const std::uint8_t extreme = extremes[random.Between(0, 3)];
    std::vector<std::uint8_t> bytes(info.GetNumBytes());
    for (std::uint8_t& byte : bytes)
        byte = random.OneIn(2) ? extreme : static_cast<std::uint8_t>(random.Between(0, 255));
    return net.builder.AddConstant(info, bytes.data());
}

/// Quantizes the input, which saturates often. A slice of it has gaps between its rows.
ValueId AnyData(Net& net, ValueId input, const TensorInfo& info)
{
    return net.Layer(SliceDescriptor{info.GetShape()}, {ConvertTo(net, input, info)});
}

Case QuantizedCase(Random& random, const Shape& shape)
{
    TensorShape input = shape.data;
    input[input.GetNumDimensions() - 1] += random.OneIn(2) ? 0 : 3;
    const auto build = [shape, start = Random(random.Between(0, 9999))](Net& net, const Values& in) {
        using enum DataType;
        Random draw = start;
        const DataType type = draw.OneIn(6) ? QSymmS16 : draw.OneIn(2) ? QAsymmU8 : QAsymmS8;
        const unsigned columns = shape.weights[shape.columnAxis];
        const DataType weightType = draw.OneIn(2) ? QAsymmU8 : QAsymmS8;
        // Scales that are powers of two make exact ties, of both signs.
        const TensorInfo weights =
            draw.OneIn(2)
                ? TensorInfo(shape.weights, weightType, 0x1p-7F, AnyOffset(draw, weightType))
                : TensorInfo(shape.weights, QSymmS8, draw.Uniform({columns}, 0.004F, 0.01F), shape.columnAxis);
        const float step = type == QSymmS16 ? 0x1p-16F : 0x1p-8F;
        std::vector<std::int32_t> biases(columns);
        for (std::int32_t& bias : biases)
            bias = static_cast<std::int32_t>(draw.Between(0, 60000)) - 30000;
        if (draw.OneIn(4))
            biases[draw.Between(0, columns - 1)] = std::numeric_limits<std::int32_t>::max() >> draw.Between(0, 1);
        const auto resultLike = [&] {
            return TensorInfo({}, type, std::ldexp(step, static_cast<int>(draw.Between(0, 6)) - 1),
                              AnyOffset(draw, type));
        };
        const Values inputs = {AnyData(net, in[0], {shape.data, type, step, AnyOffset(draw, type)}),
                               AnyBytes(net, weights, draw),
                               net.builder.AddConstant({{columns}, Signed32}, biases.data())};
        ValueId x = net.builder.Add(shape.operation, inputs, {resultLike()});
        if (type != QSymmS16 && draw.OneIn(2))
        {
            const ValueId other = AnyBytes(net, {net.builder.Shape(x), type, 8 * step, AnyOffset(draw, type)}, draw);
            const Values terms = draw.OneIn(2) ? Values{x, other} : Values{other, x};
            x = net.builder.Add(BinaryDescriptor{BinaryFunction::Add}, terms, {resultLike()});
        }
        if (draw.OneIn(3))
            x = net.Layer(UnaryDescriptor{UnaryFunction::Clamp, -0.25F, 1}, {x});
        else if (draw.OneIn(2))
            x = net.builder.Add(UnaryDescriptor{UnaryFunction::HardSwish}, {x}, {resultLike()});
        return Values{ConvertTo(net, x, F32({}))};
    };
    return {.inputs = {input}, .build = build};
}

/// Adds the microkernels that this CPU may lack.
std::vector<Subject> GemmSubjects()
{
    std::vector<Subject> subjects = Subjects();
    if (!subjects[0].backend)
        return subjects;
    std::erase_if(subjects, [](const Subject& subject) { return subject.name == "wide"; });
    for (const cpu::Level& level : cpu::GetEmulatedLevels())
        subjects.push_back({level.name, cpu::CreateBackend(level)});
    return subjects;
}

} // namespace

INSTANTIATE_TEST_SUITE_P(Backends, IntegerGemm, testing::ValuesIn(GemmSubjects()),
                         [](const testing::TestParamInfo<Subject>& subject) { return subject.param.name; });

TEST_P(IntegerGemm, QuantizedConvolution)
{
    Check(70, {"integer gemm|integer winograd", "convolution|depthwise"},
          [](Random& random) { return QuantizedCase(random, AnyConvolution(random, false)); });
}

/// At the levels that have no int8 microkernel, these use Winograd.
TEST_P(IntegerGemm, QuantizedConvolutionThreeByThree)
{
    const char* kernels = GetParam().name == "portable" ? "integer gemm" : "integer winograd|on bytes";
    Check(16, {kernels, "convolution"}, [](Random& random) {
        const unsigned channels = random.Between(16, 41);
        const Window window = {.padBefore = {random.Between(0, 2), random.Between(0, 2)},
                               .padAfter = {random.Between(0, 2), random.Between(0, 2)}};
        const bool isWide = random.OneIn(3);
        const TensorShape image = {random.Between(1, 2), random.Between(5, 7), random.Between(7, isWide ? 30 : 10),
                                   channels};
        const TensorShape filter = {random.Between(1, isWide ? 20 : 80), 3, 3, channels};
        return QuantizedCase(random, {ConvolutionDescriptor{window}, image, filter});
    });
}

bool HasIntegerWinograd(const Subject& subject)
{
    return subject.name == "x86_64_v2" || subject.name == "avx2" || subject.name == "avx512" || subject.name == "neon";
}

TEST_P(IntegerGemm, QuantizedConvolutionInLargeTiles)
{
    Check(10, {HasIntegerWinograd(GetParam()) ? "integer winograd 4x4" : "integer ", "convolution"},
          [](Random& random) {
              const unsigned channels = random.Between(16, 35);
              const Window window = {.padBefore = {random.Between(0, 2), random.Between(0, 2)},
                                     .padAfter = {random.Between(0, 2), random.Between(0, 2)}};
              const bool isWide = random.OneIn(2);
              const TensorShape image = {random.Between(1, 2), isWide ? random.Between(4, 8) : random.Between(14, 18),
                                         isWide ? random.Between(45, 60) : random.Between(14, 18), channels};
              const TensorShape filter = {random.OneIn(4) ? 67 : random.Between(1, 20), 3, 3, channels};
              return QuantizedCase(random, {ConvolutionDescriptor{window}, image, filter});
          });
}

/// Every weight and every pixel is as far as it can be, with channels and zero points on both sides of where the sums
/// of F(4 x 4) outgrow 26 bits, or its filters 16.
TEST_P(IntegerGemm, LargeTilesNeverOverflow)
{
    unsigned drawn = 0;
    Check(4, {"integer ", "convolution"}, [&drawn](Random&) {
        constexpr std::array<std::pair<unsigned, int>, 4> limits = {{{227, 0}, {228, 0}, {16, 99}, {16, 100}}};
        const auto [channels, zeroPoint] = limits[drawn++ % limits.size()];
        const TensorShape image = {1, 6, 50, channels};
        const TensorInfo filter({2, 3, 3, channels}, DataType::QAsymmS8, 1, zeroPoint);
        const auto build = [filter](Net& net, const Values& in) {
            const std::vector<std::int8_t> weights(filter.GetNumElements(), -128);
            const Values inputs = {ConvertTo(net, in[0], {{}, DataType::QAsymmS8, 1, 0}),
                                   net.builder.AddConstant(filter, weights.data())};
            const TensorInfo result({}, DataType::QAsymmS8, 128.0F * static_cast<float>(weights.size()), 0);
            return Values{ConvertTo(net, net.builder.Add(ConvolutionDescriptor{}, inputs, {result}), F32({}))};
        };
        return Case{.inputs = {image}, .build = build, .low = -130, .high = -129};
    });
}

TEST_P(IntegerGemm, QuantizedDepthwiseThreeByThree)
{
    const bool hasPairs = GetParam().name == "x86_64_v2" || GetParam().name == "avx2";
    Check(40, {hasPairs ? "on pairs" : "integer depthwise", "depthwise"}, [](Random& random) {
        const unsigned channels = random.Between(8, 70);
        const unsigned stride = random.Between(1, 2);
        const Window window = {.stride = {random.Between(1, 2), stride},
                               .dilation = {random.Between(1, 2), stride == 1 ? random.Between(1, 4) : 1},
                               .padBefore = {random.Between(0, 2), random.Between(0, 4)},
                               .padAfter = {random.Between(0, 2), random.Between(0, 4)}};
        const TensorShape image = {random.Between(1, 2), random.Between(5, 9),
                                   random.OneIn(8) ? random.Between(60, 140) : random.Between(9, 14), channels};
        return QuantizedCase(random, {ConvolutionDescriptor{window, channels}, image, {channels, 3, 3, 1}});
    });
}

TEST_P(IntegerGemm, QuantizedDepthwiseConvolution)
{
    Check(40, {"integer depthwise", "depthwise"},
          [](Random& random) { return QuantizedCase(random, AnyConvolution(random, true)); });
}

/// Rows that fill the tiles are padded once and read in segments. Tall images take several copies.
TEST_P(IntegerGemm, QuantizedConvolutionOfLongRows)
{
    Check(30, {"integer gemm|integer winograd", "convolution|depthwise"}, [](Random& random) {
        const unsigned groups = random.OneIn(4) ? 2 : 1;
        const bool isTall = random.OneIn(6);
        const unsigned depth = isTall ? 70 : random.Between(1, 15);
        const TensorShape filter = {groups * random.Between(1, isTall ? 3 : 20), random.Between(1, 4),
                                    random.Between(2, 5), depth};
        const Window window = {.stride = {random.Between(1, 2), random.Between(1, 2)},
                               .padBefore = {random.Between(0, 4), random.Between(0, 4)},
                               .padAfter = {random.Between(0, 4), random.Between(0, 4)}};
        const TensorShape image = {random.Between(1, 2), isTall ? 14U : 4U, random.Between(40, 110), groups * depth};
        return QuantizedCase(random, {ConvolutionDescriptor{window, groups}, image, filter});
    });
}

/// Their tiles go down the image, and not along its rows.
TEST_P(IntegerGemm, QuantizedConvolutionOfNarrowImages)
{
    Check(20, {"integer gemm|integer winograd", "convolution|depthwise"}, [](Random& random) {
        const unsigned width = random.OneIn(2) ? 1 : random.Between(4, 17);
        const unsigned depth = 4 * random.Between(1, 9);
        const TensorShape filter = {random.Between(2, 40), random.Between(3, 5), std::min(width, 3U), depth};
        const Window window = {.stride = {random.Between(1, 2), 1},
                               .padBefore = {random.Between(0, 2)},
                               .padAfter = {random.Between(0, 2)}};
        const TensorShape image = {random.Between(1, 2), random.Between(5, width == 1 ? 300 : 20), width, depth};
        return QuantizedCase(random, {ConvolutionDescriptor{window}, image, filter});
    });
}

/// At the levels that have a dot-product depthwise kernel, these fill a block or more, and the wider ones take several
/// runs.
TEST_P(IntegerGemm, QuantizedDepthwiseOfManyChannels)
{
    Check(40, {"integer depthwise", "depthwise"}, [](Random& random) {
        const unsigned channels = random.Between(32, 150);
        const bool isSquare = random.OneIn(2);
        const TensorShape filter = {channels, isSquare ? 3 : random.Between(1, 9), isSquare ? 3 : random.Between(1, 5),
                                    1};
        const Window window = {.stride = {random.Between(1, 3), random.Between(1, 3)},
                               .dilation = {1, random.Between(1, 2)},
                               .padBefore = {random.Between(3, 4), random.Between(0, 3)},
                               .padAfter = {random.Between(3, 4), random.Between(0, 3)}};
        const TensorShape image = {random.Between(1, 2), 3, random.Between(9, random.OneIn(4) ? 80 : 12), channels};
        return QuantizedCase(random, {ConvolutionDescriptor{window, channels}, image, filter});
    });
}

TEST_P(IntegerGemm, QuantizedMatMul)
{
    Check(40, {"integer gemm", "matmul"}, [](Random& random) { return QuantizedCase(random, AnyMatMul(random)); });
}

TEST_P(IntegerGemm, QuantizedMatMulOfTwoInputs)
{
    Check(10, {"integer gemm", "matmul"}, [](Random& random) {
        const Shape shape = AnyMatMul(random);
        const auto build = [shape](Net& net, const Values& in) {
            const Values inputs = {AnyData(net, in[0], {shape.data, DataType::QAsymmS8, 0.005F, -7}),
                                   AnyData(net, in[1], {shape.weights, DataType::QAsymmU8, 0.005F, 99})};
            const TensorInfo result({}, DataType::QAsymmS8, 0.05F, 3);
            return Values{ConvertTo(net, net.builder.Add(shape.operation, inputs, {result}), F32({}))};
        };
        return Case{.inputs = {shape.data, shape.weights}, .build = build};
    });
}

/// Plain sums show every bit. Each column has one weight, against data that is often all at its largest.
TEST_P(IntegerGemm, ExtremesNeverSaturate)
{
    CheckExactly(40, {"integer ", "matmul|convolution|depthwise"}, [](Random& random) {
        const unsigned depth = random.Between(1, 300);
        const DataType type = random.OneIn(2) ? DataType::Signed8 : DataType::Unsigned8;
        const auto build = [depth, type](Net& net, const Values& in) {
            std::vector<std::int8_t> weights(2 * depth, 127);
            std::fill_n(weights.begin(), depth, -128);
            const std::int8_t zero = 0;
            const Values inputs = {in[0], net.builder.AddConstant({{2, depth}, DataType::Signed8}, weights.data()),
                                   net.builder.AddConstant({{}, type}, &zero),
                                   net.builder.AddConstant({{}, DataType::Signed8}, &zero)};
            return Values{net.Layer(MatMulDescriptor{true}, inputs)};
        };
        return ExactCase{{TensorInfo({random.Between(1, 9), depth}, type)}, build};
    });
}

/// Most weights are small enough for AVX2's microkernel to be chosen. Among them are runs of large ones, and fours that
/// are just within or just past what int16 holds of data at its largest.
TEST_P(IntegerGemm, SmallWeightsNeverSaturate)
{
    const char* kernel = GetParam().name == "avx2" ? "of small weights" : "integer gemm";
    CheckExactly(40, {kernel, "matmul"}, [](Random& random) {
        const unsigned depth = random.Between(32, 400);
        const unsigned columns = 4096 / depth + random.Between(1, 40);
        const unsigned matrices = random.OneIn(4) ? 2 : 1;
        const bool transposeB = random.OneIn(2);
        std::vector<int> weights(std::size_t{matrices} * columns * depth);
        for (int& weight : weights)
            weight = static_cast<int>(random.Between(0, 60)) - 30;
        for (unsigned left = 8; left > 0; --left)
        {
            const unsigned column = random.Between(0, columns - 1);
            const unsigned first = 8 * random.Between(0, depth / 8 - 1) + 2 * random.Between(0, 1);
            const int sign = random.OneIn(2) ? 1 : -1;
            const int each = left == 1 ? (sign > 0 ? 127 : 128) : 32;
            for (const unsigned k : {first, first + 1, first + 4, first + 5})
                weights[transposeB ? column * depth + k : k * columns + column] =
                    sign * (each + (k == first && left % 2 == 0 ? 1 : 0));
        }
        const auto anyType = [&] { return random.OneIn(2) ? DataType::Signed8 : DataType::Unsigned8; };
        const TensorInfo data({matrices, random.Between(1, 30), depth}, anyType());
        const TensorInfo stored(
            transposeB ? TensorShape{matrices, columns, depth} : TensorShape{matrices, depth, columns}, anyType());
        const int middle = stored.GetDataType() == DataType::Unsigned8 ? 128 : 0;
        const auto zeroPoint = static_cast<std::uint8_t>(middle + (random.OneIn(2) ? 0 : 5));
        std::vector<std::uint8_t> bytes(weights.size());
        std::ranges::transform(weights, bytes.begin(),
                               [&](int weight) { return static_cast<std::uint8_t>(middle + weight); });
        const auto build = [=](Net& net, const Values& in) {
            const Values inputs = {in[0], net.builder.AddConstant(stored, bytes.data()), in[1],
                                   net.builder.AddConstant({{}, stored.GetDataType()}, &zeroPoint)};
            return Values{net.Layer(MatMulDescriptor{transposeB}, inputs)};
        };
        return ExactCase{{data, {{}, data.GetDataType()}}, build};
    });
}

/// The data lies near its zero point, but for pairs that are just within or just past what AVX2's centred microkernel
/// multiplies as bytes. Some cases have so many of those that it widens the rows.
TEST_P(IntegerGemm, OutliersNeverSaturate)
{
    Check(40, {GetParam().name == "avx2" ? "centred" : "integer gemm", "matmul"}, [](Random& random) {
        const unsigned depth = random.Between(48, 200);
        const TensorInfo weights({random.Between(48, 75), depth}, DataType::Signed8);
        const int zeroPoint = AnyOffset(random, DataType::QAsymmU8);
        const Random start(random.Between(0, 9999));
        const auto build = [=](Net& net, const Values& in) {
            Random draw = start;
            const TensorInfo byte({}, DataType::Unsigned8);
            const auto stored = static_cast<std::uint8_t>(zeroPoint);
            const TensorShape offsets = draw.OneIn(2) ? TensorShape() : TensorShape{weights.GetShape()[0]};
            const Values inputs = {ConvertTo(net, in[0], byte), AnyBytes(net, weights, draw),
                                   net.builder.AddConstant(byte, &stored),
                                   AnyBytes(net, {offsets, DataType::Signed8}, draw)};
            return Values{ConvertTo(net, net.Layer(MatMulDescriptor{true}, inputs), F32({}))};
        };
        const auto alter = [=, rarity = random.OneIn(4) ? 3U : 25U](std::vector<Floats>& inputs) {
            Random draw = start;
            const int centre = std::clamp(zeroPoint, 64, 191);
            Floats& data = inputs[0];
            for (std::size_t i = 0; i < data.size(); ++i)
            {
                int value = centre + static_cast<int>(draw.Between(0, 120)) - 60;
                if (i % depth % 2 == 1 && draw.OneIn(rarity))
                    value = 2 * centre + (draw.OneIn(2) ? 1 : -1) * static_cast<int>(draw.Between(127, 130)) -
                            static_cast<int>(data[i - 1]);
                else if (draw.OneIn(4 * rarity))
                    value = draw.OneIn(2)
                                ? 255 * draw.OneIn(2)
                                : centre + (draw.OneIn(2) ? 1 : -1) * static_cast<int>(draw.Between(127, 129));
                data[i] = static_cast<float>(std::clamp(value, 0, 255));
            }
        };
        return Case{.inputs = {{random.Between(1, 30), depth}}, .build = build, .alter = alter};
    });
}

/// The same microkernel with its epilogue, on data that is mostly small, as activations are.
TEST_P(IntegerGemm, QuantizedConvolutionOfActivations)
{
    Check(20, {GetParam().name == "avx2" ? "centred" : "integer gemm", "convolution|matmul"}, [](Random& random) {
        const unsigned channels = random.Between(48, 100);
        const unsigned size = random.OneIn(3) ? 2 : 1;
        const Window window = {.stride = {random.Between(1, 2), 1}, .padBefore = {size - 1, size - 1}};
        Case test = QuantizedCase(random, {ConvolutionDescriptor{window},
                                           {1, random.Between(1, 5), random.Between(1, 9), channels},
                                           {random.Between(64, 90), size, size, channels}});
        test.alter = [](std::vector<Floats>& inputs) {
            for (float& x : inputs[0])
                x = std::abs(x) > 0.98F ? x : x / 5;
        };
        return test;
    });
}

/// As a dynamically quantized model has them. Fusing the layers must not change a bit.
TEST_P(IntegerGemm, ScaledSums)
{
    CheckExactly(60, {"integer ", "matmul|convolution|depthwise"}, [](Random& random) {
        const Shape shape = random.OneIn(3) ? AnyConvolution(random, random.OneIn(4)) : AnyMatMul(random);
        const TensorInfo zeroPoint({}, DataType::Unsigned8);
        const TensorInfo weights(shape.weights, DataType::Signed8);
        const Infos operands = {{shape.data, DataType::Unsigned8}, weights, zeroPoint, {{}, DataType::Signed8}};
        const TensorShape sums = shape.operation.InferOutputs(operands)[0].GetShape();
        const auto anyTerms = [&] {
            TensorShape terms = sums;
            for (unsigned axis = random.OneIn(3) ? 0 : 1; axis < sums.GetNumDimensions(); ++axis)
                terms[sums.GetNumDimensions() - 1 - axis] = 1;
            return F32(terms);
        };
        const auto build = [shape, weights, start = Random(random.Between(0, 9999))](Net& net, const Values& in) {
            Random draw = start;
            const auto apply = [&](BinaryFunction function, ValueId x, ValueId other) {
                return net.Layer(BinaryDescriptor{function}, draw.OneIn(2) ? Values{x, other} : Values{other, x});
            };
            const Values inputs = {in[0], AnyBytes(net, weights, draw), in[1],
                                   AnyBytes(net, {{}, DataType::Signed8}, draw)};
            ValueId x = apply(BinaryFunction::Mul, ConvertTo(net, net.Layer(shape.operation, inputs), F32({})), in[2]);
            for (const ValueId addend : {in[3], in[4]})
                x = draw.OneIn(3) ? x : apply(BinaryFunction::Add, x, addend);
            return Values{draw.OneIn(3) ? net.Layer(UnaryDescriptor{UnaryFunction::Clamp, -1e4F, 2e5F}, {x}) : x};
        };
        return ExactCase{{operands[0], zeroPoint, anyTerms(), anyTerms(), F32(sums)}, build};
    });
}

/// The whole of it is one layer. The sums are up to a few units once they are scaled.
TEST_P(IntegerGemm, ScaledSumsWithLongActivations)
{
    Check(12, {"integer gemm", "matmul"}, [](Random& random) {
        using enum UnaryFunction;
        const TensorShape weights = {random.Between(1, 60), random.Between(1, 300)};
        const UnaryFunction function = std::array{Silu, Gelu, GeluTanh}[random.Between(0, 2)];
        const auto build = [=, start = Random(random.Between(0, 9999))](Net& net, const Values& in) {
            Random draw = start;
            const TensorInfo byte({}, DataType::Signed8);
            const ValueId sums = net.Layer(MatMulDescriptor{}, {ConvertTo(net, in[0], byte),
                                                                AnyBytes(net, {weights, DataType::Signed8}, draw),
                                                                AnyBytes(net, byte, draw), AnyBytes(net, byte, draw)});
            const TensorShape terms = {1, weights[1]};
            const ValueId scales = net.builder.AddConstant(F32(terms), draw.Uniform(terms, 0, 1e-5F).data());
            const ValueId x = net.Layer(BinaryDescriptor{BinaryFunction::Mul}, {ConvertTo(net, sums, F32({})), scales});
            return Values{net.Layer(UnaryDescriptor{function}, {net.Add(x, net.Constant(terms))})};
        };
        const Shapes inputs = {{random.Between(2, 30), weights[0]}};
        if (GetParam().backend)
        {
            const PlanReport plan = MakeEngine(MakeModel(inputs, build), GetParam(), 1).Inspect(Infos{F32(inputs[0])});
            EXPECT_EQ(std::ranges::count_if(
                          plan.layers,
                          [](const auto& layer) { return layer.kernel.starts_with("gelu") || layer.kernel == "silu"; }),
                      0);
        }
        // The roundings are those of the activation's exponential.
        return Case{.inputs = inputs, .build = build, .roundings = 8, .low = -128, .high = 127};
    });
}

TEST_P(IntegerGemm, ProductsWithOffsetsAtRunTime)
{
    Check(20, {"integer ", "matmul|convolution|depthwise"}, [](Random& random) {
        const Shape shape = random.OneIn(2) ? AnyMatMul(random) : AnyConvolution(random, random.OneIn(4));
        const auto build = [shape, start = Random(random.Between(0, 9999))](Net& net, const Values& in) {
            Random draw = start;
            const auto anyType = [&] { return draw.OneIn(2) ? DataType::Signed8 : DataType::Unsigned8; };
            const TensorInfo data({}, anyType());
            const TensorInfo weights(shape.weights, anyType());
            const TensorShape offsets = draw.OneIn(2) ? TensorShape() : TensorShape{shape.weights[shape.columnAxis]};
            const Values inputs = {ConvertTo(net, in[0], data), AnyBytes(net, weights, draw),
                                   ConvertTo(net, in[1], data), AnyBytes(net, {offsets, weights.GetDataType()}, draw)};
            return Values{ConvertTo(net, net.Layer(shape.operation, inputs), F32({}))};
        };
        return Case{.inputs = {shape.data, TensorShape()}, .build = build, .low = -150, .high = 280};
    });
}

} // namespace ulna::test
