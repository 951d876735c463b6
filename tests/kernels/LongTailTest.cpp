// CpuAcc's kernels for the layers that are off the main road of image models.
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Spatial.hpp"
#include "graph/compose/Spectral.hpp"
#include "kernels/Differential.hpp"

#include <cmath>

namespace ulna::test
{
namespace
{

class LongTail : public Differential
{};

std::vector<Subject> CpuSubjects()
{
    std::vector<Subject> subjects = Subjects();
    std::erase_if(subjects, [](const Subject& subject) { return !subject.backend || subject.name == "tall"; });
    return subjects;
}

ValueId UniformConstant(Net& net, const TensorShape& shape, Random& random, float bound = 1)
{
    return net.builder.AddConstant(F32(shape), random.Uniform(shape, -bound, bound).data());
}

/// Between [batch, channels, ...] and [batch, ..., channels].
ValueId MoveChannels(Net& net, ValueId x, unsigned rank, bool toLast)
{
    TransposeDescriptor transpose;
    for (unsigned axis = 1; axis < rank; ++axis)
        transpose.from[axis] = toLast ? axis % (rank - 1) + 1 : axis == 1 ? rank - 1 : axis - 1;
    return net.Layer(transpose, {x});
}

/// A window over few channels, in one to three dimensions, at times with its channels first as ONNX has them.
Case FewChannelsCase(Random& random, LayerKind kind)
{
    const unsigned spatial = kind == LayerKind::Pooling ? 2 : random.Between(1, 3);
    const unsigned groups = random.OneIn(3) ? random.Between(2, 5) : 1;
    const bool startsPlanar = random.OneIn(2);
    const bool endsPlanar = random.OneIn(2);
    TensorShape filter = {groups * random.Between(1, 3)};
    TensorShape image = {random.Between(1, 2)};
    const unsigned channels = groups * random.Between(1, 2);
    Window window;
    PerSpatialAxis sizes = {1, 1, 1};
    if (startsPlanar)
        image.Append(channels);
    for (unsigned axis = 0; axis < spatial; ++axis)
    {
        const unsigned taps = random.Between(1, spatial == 1 ? 40 : 4);
        window.stride[axis] = random.OneIn(3) ? random.Between(2, 3) : 1;
        window.dilation[axis] = random.OneIn(5) ? 2 : 1;
        window.padBefore[axis] = random.Between(0, taps / 2);
        window.padAfter[axis] = random.Between(0, taps / 2);
        const unsigned extent = (taps - 1) * window.dilation[axis] + 1;
        const unsigned length =
            extent + (axis + 1 < spatial ? random.Between(2, 7) : random.Between(30, spatial == 1 ? 1500 : 60));
        sizes[axis] =
            kind == LayerKind::Pooling ? taps : (length - 1) * window.stride[axis] + extent - window.padBefore[axis];
        filter.Append(taps);
        image.Append(length);
    }
    if (!startsPlanar)
        image.Append(channels);
    filter.Append(channels / groups);
    const auto build = [=, start = Random(random.Between(0, 999))](Net& net, const Values& in) {
        Random draw = start;
        ValueId x = startsPlanar ? MoveChannels(net, in[0], spatial + 2, true) : in[0];
        const float bound = 1 / std::sqrt(static_cast<float>(filter.GetNumElements()) / static_cast<float>(filter[0]));
        const Values operands = {x, UniformConstant(net, filter, draw, bound), UniformConstant(net, {filter[0]}, draw)};
        if (kind == LayerKind::Pooling)
            x = net.Layer(
                PoolingDescriptor{draw.OneIn(2) ? PoolingFunction::Max : PoolingFunction::Average, sizes, window}, {x});
        else if (kind == LayerKind::Convolution)
            x = net.Layer(ConvolutionDescriptor{window, groups}, operands);
        else
            x = net.Layer(TransposedConvolutionDescriptor{window, groups, sizes}, operands);
        x = draw.OneIn(2) ? net.Relu(x) : x;
        return Values{endsPlanar ? MoveChannels(net, x, spatial + 2, false) : x};
    };
    return {{image}, build, 16, -1, 1, random.OneIn(4)};
}

Build AllOutputs(const Operation& operation)
{
    return [operation](Net& net, const Values& in) { return net.builder.AddLayer(operation, in); };
}

} // namespace

TEST_P(LongTail, WindowsOverFewChannels)
{
    // With vectors of a few lanes, a few channels fill them.
    const bool isNarrow = GetParam().name == "portable";
    for (const LayerKind kind : {LayerKind::Convolution, LayerKind::TransposedConvolution, LayerKind::Pooling})
        Check(16, {isNarrow ? "planar|gemm|pool" : "planar", nullptr},
              [kind](Random& random) { return FewChannelsCase(random, kind); });
}

TEST_P(LongTail, TransposedConvolutionToFewChannels)
{
    Check(8, {GetParam().name == "portable" ? "gemm|overlap add" : "overlap add", nullptr}, [](Random& random) {
        const unsigned stride = random.Between(2, 40);
        const TensorShape filter = {1, stride * random.Between(1, 3) + random.Between(0, 3), random.Between(30, 90)};
        const TensorShape line = {random.Between(1, 2), random.Between(3, 40), filter[2]};
        const Window window = {.stride = {stride, 1, 1}, .padBefore = {random.Between(0, stride - 1)}};
        const TransposedConvolutionDescriptor layer = {
            window, 1, {(line[1] - 1) * stride + random.Between(1, filter[1]), 1, 1}};
        const auto build = [=](Net& net, const Values& in) {
            Random draw(stride);
            return Values{net.Relu(
                net.Layer(layer, {in[0], UniformConstant(net, filter, draw, 0.1F), UniformConstant(net, {1}, draw)}))};
        };
        return Case{{line}, build, 16};
    });
}

/// Their phases share one copy of the planes, but for those that an output of another size leaves shorter.
TEST_P(LongTail, TransposedFiltersAsLargeAsTheirStride)
{
    Check(8, {GetParam().name == "portable" ? "planar|gemm|overlap add" : "planar", nullptr}, [](Random& random) {
        const unsigned stride = random.Between(2, 3);
        const TensorShape planes = {random.Between(1, 2), random.Between(2, 6), random.Between(6, 40), 50};
        const TransposedConvolutionDescriptor layer = {
            {.stride = {stride, stride, 1}},
            1,
            {planes[2] * stride - random.Between(0, 1), 50 * stride - random.Between(0, 1), 1}};
        const auto build = [=](Net& net, const Values& in) {
            Random draw(stride);
            const ValueId weights = UniformConstant(net, {1, stride, stride, planes[1]}, draw);
            return Values{net.Layer(layer, {MoveChannels(net, in[0], 4, true), weights})};
        };
        return Case{{planes}, build, 8};
    });
}

/// As ONNX Runtime's dynamic quantizer writes them.
TEST_P(LongTail, DepthwiseConvolutionOfPlainBytes)
{
    CheckExactly(16, {"integer depthwise", nullptr}, [](Random& random) {
        const auto anyType = [&] { return random.OneIn(2) ? DataType::Unsigned8 : DataType::Signed8; };
        const TensorInfo image(
            {random.Between(1, 2), random.Between(5, 12), random.Between(5, 20), 1 + random.Channels()}, anyType());
        const unsigned channels = image.GetShape()[3];
        const unsigned size = random.Between(1, 5);
        const OwnedTensor weights = random.Fill({{channels, size, size, 1}, anyType()});
        const OwnedTensor zeros =
            random.Fill({random.OneIn(2) ? TensorShape{channels} : TensorShape{}, weights.GetDataType()});
        const Window window = {.stride = {random.Between(1, 2), random.Between(1, 2), 1},
                               .padBefore = {size / 2, size / 2},
                               .padAfter = {size / 2, random.Between(0, size / 2)}};
        const auto build = [=](Net& net, const Values& in) {
            const auto constant = [&](const OwnedTensor& tensor) {
                return net.builder.AddConstant(tensor.GetInfo(), tensor.GetMemoryArea());
            };
            return Values{
                net.Layer(ConvolutionDescriptor{window, channels}, {in[0], constant(weights), in[1], constant(zeros)})};
        };
        return ExactCase{{image, {TensorShape{}, image.GetDataType()}}, build};
    });
}

TEST_P(LongTail, MaxPoolOfThreeByThreeAtEveryOtherPixel)
{
    Check(12, {"max pool", nullptr}, [](Random& random) {
        const Window window = {.stride = {2, 2, 1},
                               .padBefore = {random.Between(0, 2), random.Between(0, 2)},
                               .padAfter = {random.Between(0, 2), random.Between(0, 2)}};
        const TensorShape image = {1, random.Between(3, 7), random.Between(3, 40), random.Between(16, 70)};
        return Case{{image}, AllOutputs(PoolingDescriptor{PoolingFunction::Max, {3, 3, 1}, window}), 0, -1, 1, true};
    });
}

/// Rows so long that they are pooled where they lie, with no copy.
TEST_P(LongTail, PoolsOfWidePlanes)
{
    // With vectors of a few lanes, a few channels fill them.
    Check(24, {GetParam().name == "portable" ? "pool" : "pool, direct", nullptr}, [](Random& random) {
        const PerSpatialAxis size = {random.Between(1, 4), random.Between(1, 4), 1};
        const Window window = {.stride = {random.Between(1, 2), random.Between(1, 2), 1},
                               .dilation = {random.Between(1, 2), random.Between(1, 2), 1},
                               .padBefore = {random.Between(0, size[0] - 1), random.Between(0, size[1] / 2)},
                               .padAfter = {random.Between(0, size[0] - 1), random.Between(0, size[1] / 2)}};
        const TensorShape planes = {random.Between(1, 2), random.Between(1, 3), random.Between(7, 12),
                                    random.Between(270, 340)};
        const PoolingDescriptor layer = {random.OneIn(2) ? PoolingFunction::Max : PoolingFunction::Average, size,
                                         window};
        const auto build = [=](Net& net, const Values& in) {
            return Values{MoveChannels(net, net.Layer(layer, {MoveChannels(net, in[0], 4, true)}), 4, false)};
        };
        return Case{{planes}, build, layer.function == PoolingFunction::Max ? 0.0F : 4, -1, 1, random.OneIn(3)};
    });
}

TEST_P(LongTail, LargeAveragesThatOverlap)
{
    Check(12, {"average pool", nullptr}, [](Random& random) {
        const PerSpatialAxis size = {random.Between(4, 6), random.Between(5, 26), 1};
        const Window window = {.stride = {random.Between(1, 2), random.Between(1, 3), 1},
                               .padBefore = {random.Between(0, 3), random.Between(0, size[1] - 1)},
                               .padAfter = {random.Between(0, 3), random.Between(0, size[1] - 1)}};
        const TensorShape image = {1, random.Between(6, 8), size[1] + random.Between(4, 60), random.Between(16, 90)};
        return Case{{image},        AllOutputs(PoolingDescriptor{PoolingFunction::Average, size, window}), 4, -1, 1,
                    random.OneIn(4)};
    });
}

TEST_P(LongTail, EnlargedPixelsOfFewChannels)
{
    Check(12, {"resize linear", nullptr}, [](Random& random) {
        const TensorShape image = {random.Between(1, 2), random.Between(1, 9), random.Between(1, 20),
                                   random.Between(1, 3)};
        const auto build = [=, height = image[1] + random.Between(1, 30), width = random.Between(1, 70),
                            halfPixel = random.OneIn(2)](Net& net, const Values& in) {
            return Values{net.builder.Add(
                compose::DescribeResize(ResizeMethod::Linear, image, {height, width}, false, halfPixel), {in[0]})};
        };
        return Case{{image}, build, 8, -1, 1, random.OneIn(4)};
    });
}

/// Rows of 2 KiB or a multiple of that, and elements of 8 bytes, are transposed a square of cache lines at a time.
TEST_P(LongTail, TransposesOfWholeLines)
{
    CheckExactly(10, {"copy", nullptr}, [](Random& random) {
        const bool isWide = random.OneIn(3);
        TensorShape shape = {random.Between(1, 2), random.Between(16, 70), isWide ? random.Between(8, 70) : 512};
        if (random.OneIn(2))
            std::swap(shape[1], shape[2]);
        return ExactCase{{{shape, isWide ? DataType::Signed64 : DataType::Signed32}},
                         AllOutputs(TransposeDescriptor{{0, 2, 1}})};
    });
}

TEST_P(LongTail, EveryOtherElement)
{
    CheckExactly(16, {"copy", nullptr}, [](Random& random) {
        const TensorInfo rows({random.Between(1, 3), random.Between(3, 90)},
                              random.OneIn(2) ? DataType::Unsigned8 : DataType::Signed32);
        const auto build = [length = rows.GetShape()[1]](Net& net, const Values& in) {
            return Values{net.Narrow(in[0], 1, 0, (length + 1) / 2, 2)};
        };
        return ExactCase{{rows}, build};
    });
}

TEST_P(LongTail, OneRowByAMatrixThatVaries)
{
    Check(16, {"unpacked gemm", nullptr}, [](Random& random) {
        const unsigned matrices = random.Between(1, 3);
        const unsigned depth = random.Between(1, 90);
        const unsigned columns = random.OneIn(2) ? random.Between(16, 200) : random.Between(500, 2300);
        const auto build = [](Net& net, const Values& in) {
            return Values{net.Relu(net.Layer(MatMulDescriptor{}, in))};
        };
        return Case{{{matrices, 1, depth}, {matrices, depth, columns}}, build, 16};
    });
}

TEST_P(LongTail, Fourier)
{
    Check(30, {"fft", nullptr}, [](Random& random) {
        unsigned length = 1U << random.Between(1, 5);
        for (const unsigned factor : {3U, 5U, 7U})
            length *= random.OneIn(3) ? factor : 1;
        length >>= random.OneIn(4) && length > 2 ? 1 : 0;
        TensorShape shape = {random.Between(1, 20), random.Between(1, 3)};
        const FourierDescriptor first = {random.Between(0, 1), random.OneIn(2)};
        shape[first.axis] = length;
        // A second transform takes complex input.
        const auto build = [first, twice = !first.oneSided && random.OneIn(2)](Net& net, const Values& in) {
            ValueId x = net.Layer(first, in);
            x = twice ? net.Layer(first, {x}) : x;
            return Values{net.Concat({compose::RealPart(net.builder, x), compose::ImaginaryPart(net.builder, x)}, 0)};
        };
        return Case{{shape}, build, 4.0 * length};
    });
}

/// Any graph of elementwise layers and row reductions, in which values are read several times and operands broadcast.
TEST_P(LongTail, Groups)
{
    Check(40, {"group of", nullptr}, [](Random& random) {
        const TensorShape shape = random.OneIn(6) ? TensorShape{3, 5, 3000} : random.Shape(random.Between(1, 4));
        TensorShape other = shape;
        for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
            other[axis] = random.OneIn(2) ? 1 : shape[axis];
        const auto build = [rank = shape.GetNumDimensions(), start = Random(random.Between(0, 999))](Net& net,
                                                                                                     Values values) {
            using enum BinaryFunction;
            Random draw = start;
            const auto any = [&] { return values[draw.Between(0, static_cast<unsigned>(values.size()) - 1)]; };
            ValueId x = values[0];
            for (unsigned left = draw.Between(2, 9); left > 0; --left)
            {
                ReduceDescriptor reduce = {static_cast<ReduceFunction>(draw.Between(1, 3))};
                reduce.axes[rank - 1] = true;
                const BinaryDescriptor binary = {std::array{Add, Sub, Mul, Max}[draw.Between(0, 3)]};
                const ValueId operand = draw.OneIn(4) ? net.Layer(reduce, {any()}) : any();
                x = draw.OneIn(2) ? net.Layer(binary, {x, operand}) : net.Layer(binary, {operand, x});
                values.push_back(x = net.Layer(UnaryDescriptor{UnaryFunction::Tanh}, {x}));
            }
            return Values{x};
        };
        return Case{{shape, other}, build, 32, -1, 1, random.OneIn(4)};
    });
}

TEST_P(LongTail, GroupsOfBytesWithSeveralResults)
{
    CheckExactly(20, {"group of", nullptr}, [](Random& random) {
        const TensorShape shape = random.OneIn(6) ? TensorShape{2, 20000} : random.Shape(2);
        const DataType type = random.ByteType();
        const Infos infos = {random.Quantized(shape, type), random.Quantized(shape, type),
                             random.Quantized(shape, type)};
        const auto build = [infos](Net& net, const Values& in) {
            const ValueId gate = net.Layer(UnaryDescriptor{UnaryFunction::Tanh}, {in[0]}, {infos[2]});
            const ValueId product = net.Layer(BinaryDescriptor{BinaryFunction::Mul}, {gate, in[1]}, {infos[0]});
            return Values{product, net.Layer(BinaryDescriptor{}, {product, gate}, {infos[1]})};
        };
        return ExactCase{{infos[0], infos[1]}, build};
    });
}

/// The steps between the conversions are exact, so the bytes must be CpuRef's.
TEST_P(LongTail, GroupsBetweenBytes)
{
    CheckExactly(30, {"group of", nullptr}, [](Random& random) {
        const TensorShape shape = random.OneIn(6) ? TensorShape{3, 2, 5000} : random.Shape(3);
        const auto anyBytes = [&] {
            return random.OneIn(2) ? random.Quantized(shape, random.ByteType(), 100)
                                   : TensorInfo(shape, random.OneIn(2) ? DataType::Unsigned8 : DataType::Signed8);
        };
        TensorShape other = shape;
        other[random.Between(0, 2)] = 1;
        const Infos bytes = {anyBytes(), anyBytes(), anyBytes()};
        const auto build = [bytes, returnsToFloats = random.OneIn(2)](Net& net, const Values& in) {
            const auto toFloats = [&](ValueId x) { return compose::Convert(net.builder, x, DataType::Float32); };
            const ValueId sum = net.Layer(BinaryDescriptor{}, {toFloats(in[0]), in[1]});
            const ValueId first = compose::Convert(net.builder, sum, bytes[1]);
            const ValueId product =
                net.Layer(BinaryDescriptor{BinaryFunction::Mul}, {returnsToFloats ? toFloats(first) : sum, in[1]});
            return Values{first, compose::Convert(net.builder, product, bytes[2])};
        };
        return ExactCase{{bytes[0], F32(other)}, build};
    });
}

/// Random::Fill() gives many ties, and at times NaNs.
TEST_P(LongTail, Ranking)
{
    const auto anyLine = [](Random& random, TensorShape shape) {
        shape.Append(random.Between(2, random.OneIn(3) ? 3000 : 70));
        constexpr std::array types = {DataType::Float32, DataType::Float32, DataType::Signed32, DataType::Signed64,
                                      DataType::Unsigned8};
        return TensorInfo(shape, types[random.Between(0, 4)]);
    };
    CheckExactly(30, {"top k", nullptr}, [&](Random& random) {
        const TensorInfo input = anyLine(random, {random.Between(1, 3)});
        return ExactCase{{input},
                         AllOutputs(TopKDescriptor{random.Between(
                             2, random.OneIn(2) ? input.GetShape()[1] : std::min(input.GetShape()[1], 9U))})};
    });
    CheckExactly(10, {"unique", nullptr},
                 [&](Random& random) { return ExactCase{{anyLine(random, {})}, AllOutputs(UniqueDescriptor{})}; });
    CheckExactly(10, {"non-zero", nullptr}, [&](Random& random) {
        return ExactCase{{anyLine(random, {random.Between(1, 3), random.Between(1, 3)})},
                         AllOutputs(NonZeroDescriptor{})};
    });
}

TEST_P(LongTail, ScatterWithAFunction)
{
    CheckExactly(24, {"scatter", nullptr}, [](Random& random) {
        const DataType type = random.OneIn(2) ? DataType::Float32 : DataType::Signed32;
        const TensorShape data = {random.Between(1, 9), random.OneIn(2) ? 1 : random.Channels()};
        std::vector<std::int64_t> indices(random.Between(1, 30));
        std::ranges::generate(indices, [&] { return random.Between(0, data[0] - 1); });
        const auto count = static_cast<unsigned>(indices.size());
        const ScatterDescriptor scatter = {
            {}, std::array{ScatterFunction::Add, ScatterFunction::Max, ScatterFunction::Min}[random.Between(0, 2)]};
        const auto build = [=](Net& net, const Values& in) {
            const ValueId result = net.Layer(
                scatter, {in[0], compose::Integers(net.builder, indices, {count, 1}, DataType::Signed64), in[1]});
            // Which NaN a sum gives is not defined.
            return Values{type == DataType::Float32 ? net.Layer(ConvertDescriptor{DataType::Signed32}, {result})
                                                    : result};
        };
        return ExactCase{{{data, type}, {{count, data[1]}, type}}, build};
    });
}

TEST_P(LongTail, IntegerFunctions)
{
    using enum BinaryFunction;
    for (const BinaryFunction function : {Div, FloorDiv, FloorMod, TruncatedMod, Max, Min, And, Or, Xor})
    {
        CheckExactly(4, {"vector integers|scalar fallback", nullptr}, [function](Random& random) {
            const TensorInfo info(random.Shape(2), random.OneIn(2) ? DataType::Signed32 : DataType::Signed64);
            const auto build = [=, shift = random.Between(0, 30)](Net& net, const Values& in) {
                const auto number = [&](std::int64_t value) {
                    return compose::Integers(net.builder, {value}, {1, 1}, info.GetDataType());
                };
                // Divisors of any size and either sign, but never 0.
                const ValueId divisor = net.Layer(
                    BinaryDescriptor{Or}, {net.Layer(BinaryDescriptor{ShiftRight}, {in[1], number(shift)}), number(1)});
                return Values{net.Layer(BinaryDescriptor{function}, {in[0], divisor})};
            };
            return ExactCase{{info, info}, build};
        });
    }
}

TEST_P(LongTail, ReductionsOfIntegers)
{
    CheckExactly(20, {"scalar reduce|running sum", nullptr}, [](Random& random) {
        const TensorInfo info(random.Shape(3), random.OneIn(2) ? DataType::Signed32 : DataType::Signed64);
        const unsigned axis = random.Between(0, 2);
        if (random.OneIn(3))
            return ExactCase{{info}, AllOutputs(CumSumDescriptor{axis, random.OneIn(2), random.OneIn(2)})};
        if (random.OneIn(3))
            return ExactCase{{info}, AllOutputs(ArgReduceDescriptor{ReduceFunction::Min, axis})};
        constexpr std::array functions = {ReduceFunction::Sum, ReduceFunction::Max, ReduceFunction::Min,
                                          ReduceFunction::Product};
        return ExactCase{
            {info},
            AllOutputs(ReduceDescriptor{functions[random.Between(0, 3)], {axis == 0, random.OneIn(2), axis == 2}})};
    });
}

TEST_P(LongTail, ReductionsOfLongRowsOfInt32)
{
    for (const ReduceFunction function : {ReduceFunction::Sum, ReduceFunction::Max, ReduceFunction::Min})
        CheckExactly(4, {"scalar reduce", nullptr}, [function](Random& random) {
            return ExactCase{{{{random.Between(1, 70), random.Between(32, 150)}, DataType::Signed32}},
                             AllOutputs(ReduceDescriptor{function, {false, true}})};
        });
}

TEST_P(LongTail, RunningSumsSideBySide)
{
    Check(12, {"running sum", nullptr}, [](Random& random) {
        const TensorShape shape = {random.Between(1, 2), random.Between(2, 19), random.Between(16, 2400)};
        return Case{{shape},        AllOutputs(CumSumDescriptor{1, random.OneIn(2), random.OneIn(2)}), 0, -1, 1,
                    random.OneIn(4)};
    });
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(LongTail);
INSTANTIATE_TEST_SUITE_P(Backends, LongTail, testing::ValuesIn(CpuSubjects()),
                         [](const testing::TestParamInfo<Subject>& subject) { return subject.param.name; });

} // namespace ulna::test
