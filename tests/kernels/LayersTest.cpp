#include "kernels/Differential.hpp"

#include <array>
#include <cmath>

namespace ulna::test
{
namespace
{

/// A build runs once for each lowering, so it draws its weights from a seed of its own.
ValueId Weights(Net& net, const TensorShape& shape, unsigned seed)
{
    return net.builder.AddConstant(F32(shape), Random(seed).Uniform(shape, -1, 1).data());
}

/// What may follow a layer, and be fused into it.
struct Tail
{
    explicit Tail(Random& random) : residual(random.Between(0, 3)), activation(random.Between(0, 3)) {}

    ValueId Apply(Net& net, ValueId x, ValueId other) const
    {
        // Through a layer of its own, the residual is in the arena, where the result may overwrite it.
        if (residual > 0)
            x = residual == 1 ? net.Add(x, other) : net.Add(residual == 2 ? net.Neg(other) : other, x);
        if (activation == 1)
            x = net.Layer(UnaryDescriptor{UnaryFunction::Clamp, -0.5F, 2}, {x});
        if (activation == 2)
            x = net.Layer(UnaryDescriptor{UnaryFunction::HardSwish}, {x});
        return residual == 2 ? net.Neg(x) : x;
    }

    unsigned residual;
    unsigned activation;
};

/// Adds the tail, with one more input for its residual.
Case WithTail(Case test, Random& random)
{
    const Graph graph = MakeGraph(test.inputs, test.build);
    test.inputs.push_back(graph.values[graph.outputs[0]].info.GetShape());
    test.build = [head = test.build, tail = Tail(random)](Net& net, const Values& in) {
        return Values{tail.Apply(net, head(net, in)[0], in.back())};
    };
    test.usualSum = std::max(1.0F, static_cast<float>(std::sqrt(test.roundings)) / 3); // It has one rounding a term.
    test.roundings += 8;
    return test;
}

Case OneLayer(const Shapes& inputs, const Operation& operation, double roundings)
{
    return {inputs, [=](Net& net, const Values& in) { return Values{net.Layer(operation, in)}; }, roundings};
}

struct Geometry
{
    /// The padding is mostly what SAME or VALID give, and sometimes so wide that a window sees nothing else.
    Geometry(Random& random, unsigned channels, bool usual) : image{random.Between(1, 2), 0, 0, channels}
    {
        for (unsigned axis = 0; axis < 2; ++axis)
        {
            size[axis] = usual ? 1 + 2 * random.Between(0, 2) : random.Between(1, 4);
            window.stride[axis] = random.Between(1, usual ? 2 : 3);
            window.dilation[axis] = usual ? 1 : random.Between(1, 3);
            const unsigned extent = (size[axis] - 1) * window.dilation[axis] + 1;
            window.padBefore[axis] = random.Between(0, usual ? extent / 2 : extent + 1);
            window.padAfter[axis] = random.Between(0, usual ? extent / 2 : extent + 1);
            const unsigned padding = window.padBefore[axis] + window.padAfter[axis];
            image[axis + 1] = (extent > padding ? extent - padding : 1) + random.Between(0, axis == 0 ? 5 : 20);
        }
    }

    TensorShape image;
    PerSpatialAxis size = {1, 1, 1};
    Window window;
};

Case Convolution(Random& random, const Geometry& geometry, unsigned groups, unsigned outChannels)
{
    const TensorShape kernel = {outChannels, geometry.size[0], geometry.size[1], geometry.image[3] / groups};
    const auto build = [=, biased = !random.OneIn(4)](Net& net, const Values& in) {
        Values inputs = {in[0], Weights(net, kernel, 1)};
        if (biased)
            inputs.push_back(Weights(net, {outChannels}, 2));
        return Values{net.Layer(ConvolutionDescriptor{geometry.window, groups}, inputs)};
    };
    return WithTail({{geometry.image}, build, static_cast<double>(kernel[1] * kernel[2] * kernel[3])}, random);
}

} // namespace

TEST_P(Differential, Convolution)
{
    Check(40, {"gemm|winograd", "convolution|depthwise"}, [](Random& random) {
        const unsigned groups = random.OneIn(4) ? random.Between(2, 3) : 1;
        const Geometry geometry(random, groups * random.Between(1, 9), !random.OneIn(3));
        return Convolution(random, geometry, groups, groups * random.Between(1, groups > 1 ? 12 : 70));
    });
}

TEST_P(Differential, ConvolutionOfAnyRankPlainOrTransposed)
{
    Check(80, {"gemm|winograd", "convolution|depthwise"}, [](Random& random) {
        const bool transposed = !random.OneIn(3);
        const unsigned groups = random.OneIn(4) ? random.Between(2, 3) : 1;
        const unsigned depth = random.Between(1, 6);
        TensorShape image = {random.Between(1, 2)};
        TensorShape kernel = {groups * random.Between(1, 20)};
        TransposedConvolutionDescriptor layer = {.groups = groups};
        for (unsigned axis = 0, spatial = random.Between(1, 3); axis < spatial; ++axis)
        {
            kernel.Append(random.Between(1, spatial == 3 ? 3 : 5));
            layer.window.stride[axis] = random.Between(1, 3);
            layer.window.dilation[axis] = random.OneIn(3) ? random.Between(2, 3) : 1;
            const unsigned extent = (kernel[axis + 1] - 1) * layer.window.dilation[axis] + 1;
            layer.window.padBefore[axis] = random.Between(0, extent - 1);
            layer.window.padAfter[axis] = extent - 1 - layer.window.padBefore[axis];
            image.Append(random.Between(1, axis + 1 == spatial ? 14 : 4));
            layer.size[axis] = random.Between(1, image[axis + 1] * layer.window.stride[axis] + extent);
        }
        image.Append(std::int64_t{groups} * depth);
        kernel.Append(depth);
        const Operation operation = transposed ? Operation(layer) : ConvolutionDescriptor{layer.window, groups};
        const bool varies = !transposed && random.OneIn(2);
        const auto build = [=](Net& net, const Values& in) {
            const ValueId weights = varies ? in[1] : Weights(net, kernel, 1);
            return Values{net.Layer(operation, {in[0], weights, Weights(net, {kernel[0]}, 2)})};
        };
        const Shapes inputs = varies ? Shapes{image, kernel} : Shapes{image};
        return WithTail({inputs, build, static_cast<double>(kernel.GetNumElements()) / kernel[0]}, random);
    });
}

TEST_P(Differential, PointwiseConvolution)
{
    Check(30, {"gemm", "convolution"}, [](Random& random) {
        Geometry geometry(random, random.Channels(), true);
        geometry.size = {1, 1, 1};
        geometry.window.padBefore = geometry.window.padAfter = {};
        return Convolution(random, geometry, 1, random.Between(1, 140));
    });
}

TEST_P(Differential, DepthwiseConvolution)
{
    Check(60, {"depthwise", "depthwise"}, [](Random& random) {
        const unsigned channels = random.Channels();
        const Geometry geometry(random, channels, !random.OneIn(4));
        return Convolution(random, geometry, channels, channels * (random.OneIn(10) ? 2 : 1));
    });
}

TEST_P(Differential, MatMul)
{
    Check(60, {"gemm", "matmul"}, [](Random& random) {
        TensorShape a = random.Shape(random.Between(2, 4));
        const unsigned rank = a.GetNumDimensions();
        const unsigned depth = a[rank - 1];
        const unsigned columns = random.Channels();
        const MatMulDescriptor layer = {random.OneIn(2)};
        TensorShape b;
        for (unsigned axis = random.OneIn(2) ? rank : 0; axis + 2 < rank; ++axis)
            b.Append(a[axis] == 1 ? random.Between(1, 3) : random.OneIn(3) ? 1 : a[axis]);
        b.Append(layer.transposeB ? columns : depth);
        b.Append(layer.transposeB ? depth : columns);
        const auto build = [=, constant = random.OneIn(2), bias = random.Between(0, 2)](Net& net, const Values& in) {
            Values inputs = {in[0], constant ? Weights(net, b, 1) : in[1]};
            if (bias > 0)
                inputs.push_back(bias == 1 ? Weights(net, {columns}, 2) : in[2]);
            return Values{net.Layer(layer, inputs)};
        };
        return WithTail({{a, b, {columns}}, build, static_cast<double>(depth)}, random);
    });
}

/// The weights are more than twice the pinned last-level cache, so they are streamed. One depth is a long sum.
TEST_P(Differential, OneRowByWeightsBeyondTheCaches)
{
    if (GetParam().name != "wide" && GetParam().name != "avx512")
        GTEST_SKIP() << "only panels of 16-lane vectors are streamed, and so many weights take long to check";
    for (const unsigned depth : {577U, 4099U})
        Check(1, {"gemm", "matmul"}, [depth](Random& random) {
            const unsigned columns = 2'200'000 / depth + random.Between(0, 63);
            const auto build = [=](Net& net, const Values& in) {
                const Values inputs = {in[0], Weights(net, {depth, columns}, 1), Weights(net, {columns}, 2)};
                return Values{net.Layer(MatMulDescriptor{}, inputs)};
            };
            return WithTail({{{1, depth}}, build, static_cast<double>(depth)}, random);
        });
}

TEST_P(Differential, WeightsOfSeveralCacheBlocks)
{
    Check(3, {"gemm", "matmul"}, [](Random& random) {
        const TensorShape a = {random.OneIn(3) ? 1 : random.Between(20, 40), random.Between(300, 400)};
        const TensorShape b = {random.Between(200, 300), a[1]};
        const auto build = [=](Net& net, const Values& in) {
            return Values{net.Layer(MatMulDescriptor{true}, {in[0], Weights(net, b, 1)})};
        };
        return WithTail({{a}, build, static_cast<double>(a[1])}, random);
    });
}

TEST_P(Differential, Pooling)
{
    Check(40, {"pool", "pool|reduce"}, [](Random& random) {
        const Geometry geometry(random, random.OneIn(8) ? 150 : random.Channels(), random.OneIn(2));
        const auto function = static_cast<PoolingFunction>(random.Between(0, 1));
        Case test = OneLayer({geometry.image}, PoolingDescriptor{function, geometry.size, geometry.window},
                             function == PoolingFunction::Max ? 0 : 4);
        test.withSpecials = random.OneIn(2);
        return test;
    });
}

TEST_P(Differential, Resize)
{
    Check(30, {"resize", "resize"}, [](Random& random) {
        const TensorShape image = random.Shape(4);
        ResizeDescriptor layer = {static_cast<ResizeMethod>(random.Between(0, 1))};
        for (unsigned axis = 0; axis < 2; ++axis)
        {
            layer.size[axis] = random.Between(1, 11);
            layer.scale[axis] = static_cast<float>(image[axis + 1]) / static_cast<float>(layer.size[axis]);
            layer.shift[axis] = random.OneIn(2) ? 0.5F : 0;
            layer.offset[axis] = random.OneIn(2) ? -layer.shift[axis] : 0;
        }
        Case test = OneLayer({image}, layer, layer.method == ResizeMethod::Nearest ? 0 : 4);
        test.withSpecials = random.OneIn(2);
        return test;
    });
}

TEST_P(Differential, Unary)
{
    Check(170,
          {"clamp|relu|swish|sigmoid|tanh|abs|neg|exp|log|sqrt|elu|softplus|erf|floor|ceil|round|sign|silu|sin|cos",
           "elementwise"},
          [](Random& random) {
              auto function = UnaryFunction::Not;
              while (function == UnaryFunction::Not)
                  function =
                      static_cast<UnaryFunction>(random.Between(0, static_cast<unsigned>(UnaryFunction::HardSigmoid)));
              const TensorShape shape =
                  random.OneIn(10) ? TensorShape{random.Between(20000, 30000)} : random.Shape(random.Between(0, 5));
              // The series for exp errs by 1.5 ulp, and the steps around it round.
              Case test = OneLayer({shape}, UnaryDescriptor{function, 0.25F, 3}, 4);
              test.high = random.OneIn(3) ? 120 : 5;
              test.low = -test.high;
              test.withSpecials = true;
              return test;
          });
}

TEST_P(Differential, RoundingAtTiesAndPastTheLastFraction)
{
    Check(20, {"floor|ceil|round", "elementwise"}, [](Random& random) {
        const auto function =
            std::array{UnaryFunction::Floor, UnaryFunction::Ceil, UnaryFunction::Round}[random.Between(0, 2)];
        Case test = OneLayer({{100}}, UnaryDescriptor{function}, 0);
        // From 2^22 to 2^23, every other float is a tie.
        test.high = std::array{1.0F, 0x1p23F, 0x1p25F, 0x1p33F}[random.Between(0, 3)];
        test.low = -test.high;
        return test;
    });
}

TEST_P(Differential, WavesFarFromZero)
{
    Check(10, {"sin|cos", "elementwise"}, [](Random& random) {
        Case test = OneLayer({{200}}, UnaryDescriptor{random.OneIn(2) ? UnaryFunction::Sin : UnaryFunction::Cos}, 4);
        test.high = random.OneIn(3) ? 1e9F : 9000;
        test.low = -test.high;
        return test;
    });
}

TEST_P(Differential, BinaryWithAVectorForManyShortRows)
{
    Check(20, {"prelu", "elementwise"}, [](Random& random) {
        const unsigned channels = random.Channels();
        Shapes inputs = {{random.Between(100, 600), channels}, {1, channels}};
        std::swap(inputs[0], inputs[random.Between(0, 1)]);
        return OneLayer(inputs, BinaryDescriptor{BinaryFunction::Prelu}, 1);
    });
}

TEST_P(Differential, LogarithmsOfEveryMagnitude)
{
    Check(20, {"log", "elementwise"}, [](Random& random) {
        Case test = OneLayer({{100}}, UnaryDescriptor{UnaryFunction::Log}, 2);
        test.low = std::ldexp(1.0F, static_cast<int>(random.Between(0, 250)) - 126);
        test.high = 4 * test.low;
        return test;
    });
}

TEST_P(Differential, PowersWithOneExponentInEachRow)
{
    Check(10, {"pow", "elementwise"}, [](Random& random) {
        const auto build = [](Net& net, const Values& in) {
            const Floats exponents = {2, 3, 4, 1, 0.5F, -0.5F, -0.75F, -1, -2, 0, 5, 1.5F};
            const ValueId column = net.builder.AddConstant(F32({12, 1}), exponents.data());
            return Values{net.Layer(BinaryDescriptor{BinaryFunction::Pow}, {in[0], column})};
        };
        return Case{{{12, random.Channels()}}, build, 2, -3, 3, true};
    });
}

TEST_P(Differential, ArgReduce)
{
    Check(60, {"arg m", "reduce"}, [](Random& random) {
        const TensorShape shape = random.OneIn(10) ? TensorShape{30, 9, 300} : random.Shape(random.Between(1, 5));
        const ArgReduceDescriptor layer = {random.OneIn(2) ? ReduceFunction::Max : ReduceFunction::Min,
                                           random.Between(0, shape.GetNumDimensions() - 1),
                                           random.OneIn(2) ? DataType::Signed32 : DataType::Signed64};
        const auto build = [layer, withTies = random.OneIn(2)](Net& net, const Values& in) {
            const ValueId x = withTies ? net.Layer(UnaryDescriptor{UnaryFunction::Round}, in) : in[0];
            return Values{net.Layer(ConvertDescriptor{DataType::Float32}, {net.Layer(layer, {x})})};
        };
        return Case{.inputs = {shape}, .build = build, .withSpecials = random.OneIn(2)};
    });
}

TEST_P(Differential, Binary)
{
    Check(120, {"add|sub|mul|div|max|min|squared difference|prelu|pow", "elementwise"}, [](Random& random) {
        const auto function =
            static_cast<BinaryFunction>(random.Between(0, static_cast<unsigned>(BinaryFunction::Pow)));
        TensorShape a =
            random.OneIn(10) ? TensorShape{2, random.Between(10000, 20000)} : random.Shape(random.Between(0, 5));
        TensorShape b = a;
        for (unsigned axis = 0; axis < a.GetNumDimensions(); ++axis)
        {
            if (random.OneIn(3))
                (random.OneIn(2) ? a : b)[axis] = 1;
        }
        const auto build = [function, clamped = random.OneIn(3)](Net& net, const Values& in) {
            const ValueId result = net.Layer(BinaryDescriptor{function}, in);
            return Values{clamped ? net.Relu(result) : result};
        };
        return Case{.inputs = {a, b}, .build = build, .roundings = 2, .withSpecials = true};
    });
}

TEST_P(Differential, Softmax)
{
    Check(50, {"softmax", "softmax"}, [](Random& random) {
        Case test = OneLayer({random.Shape(random.Between(1, 4))}, SoftmaxDescriptor{random.Uniform(-2, 2)}, 8);
        // Far from 0, exp overflows unless the largest is taken off first.
        test.low = random.OneIn(3) ? 500 : -5;
        test.high = test.low + 10;
        test.withSpecials = random.OneIn(3);
        return test;
    });
}

TEST_P(Differential, LogSoftmax)
{
    Check(40, {"log softmax", "log_softmax"}, [](Random& random) {
        const TensorShape shape = random.OneIn(10) ? TensorShape{3, 2000} : random.Shape(random.Between(1, 4));
        Case test = OneLayer({shape}, LogSoftmaxDescriptor{random.Uniform(-2, 2)}, 8);
        test.low = random.OneIn(3) ? 500 : -5;
        test.high = test.low + 10;
        test.withSpecials = random.OneIn(3);
        return test;
    });
}

TEST_P(Differential, Reduce)
{
    Check(100, {"reduce", "reduce"}, [](Random& random) {
        const TensorShape shape = random.OneIn(10) ? TensorShape{30, 9, 300} : random.Shape(random.Between(1, 6));
        ReduceDescriptor layer = {static_cast<ReduceFunction>(random.Between(0, 3))};
        double terms = 1;
        for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        {
            layer.axes[axis] = random.OneIn(2);
            terms *= layer.axes[axis] ? shape[axis] : 1;
        }
        const bool sums = layer.function <= ReduceFunction::Mean;
        Case test = OneLayer({shape}, layer, !sums ? 0 : layer.function == ReduceFunction::Sum ? terms : 4);
        test.withSpecials = random.OneIn(3);
        return test;
    });
}

TEST_P(Differential, PlanesToPixels)
{
    Check(20, {"copy", "copy"}, [](Random& random) {
        return OneLayer({{random.Between(1, 2), random.Between(2, 6), random.Channels()}},
                        TransposeDescriptor{{0, 2, 1}}, 0);
    });
}

TEST_P(Differential, Transposes)
{
    Check(50, {"copy", "copy"}, [](Random& random) {
        const auto side = [&] { return random.OneIn(2) ? random.Between(2, 5) : random.Between(6, 150); };
        const TensorShape shape = {random.Between(1, 2), side(), side(), random.OneIn(4) ? random.Between(2, 9) : 1};
        const DataType type = random.OneIn(2) ? DataType::Float32 : DataType::Unsigned8;
        const bool isBatched = random.OneIn(2);
        Case test = {{shape}, [=](Net& net, const Values& in) {
                         const ValueId source = net.Layer(ConvertDescriptor{type}, {in[0]});
                         const ValueId turned =
                             net.Layer(TransposeDescriptor{{isBatched ? 0U : 2U, isBatched ? 2U : 0U, 1, 3}}, {source});
                         return Values{net.Layer(ConvertDescriptor{}, {turned})};
                     }};
        test.high = 255;
        return test;
    });
}

TEST_P(Differential, DataMovement)
{
    Check(100, {"copy", "copy"}, [](Random& random) {
        const TensorShape shape = random.Shape(random.Between(1, 6));
        const unsigned rank = shape.GetNumDimensions();
        TransposeDescriptor transpose;
        SliceDescriptor slice = {shape};
        PadDescriptor pad;
        for (unsigned axis = 0; axis < rank; ++axis)
        {
            transpose.from[axis] = axis;
            std::swap(transpose.from[axis], transpose.from[random.Between(0, axis)]);
            const int step = static_cast<int>(random.Between(0, 4)) - 2;
            slice.step[axis] = step;
            slice.begin[axis] = random.Between(0, shape[axis] - 1);
            const unsigned room = step > 0 ? shape[axis] - 1 - slice.begin[axis] : slice.begin[axis];
            slice.shape[axis] = random.Between(1, step == 0 ? 3 : 1 + room / static_cast<unsigned>(std::abs(step)));
            pad.before[axis] = random.Between(0, 1);
            pad.after[axis] = random.Between(0, 2);
        }
        TensorShape other = shape;
        const unsigned axis = random.Between(0, rank - 1);
        other[axis] = random.Between(1, 9);
        TensorShape reversed = shape;
        std::swap(reversed[0], reversed[rank - 1]);
        switch (random.Between(0, 4))
        {
            case 0: return OneLayer({shape}, transpose, 0);
            case 1: return OneLayer({shape}, slice, 0);
            case 2: return OneLayer({shape, {}}, pad, 0);
            case 3: return OneLayer({shape, other, shape}, ConcatDescriptor{axis}, 0);
            default: return OneLayer({shape}, ReshapeDescriptor{reversed}, 0);
        }
    });
}

} // namespace ulna::test
