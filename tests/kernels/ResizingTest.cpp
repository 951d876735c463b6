#include "kernels/Resizing.hpp"
#include "backends/cpu/dispatch/CpuModel.hpp"

namespace ulna::test
{
namespace
{

/// Float32, or else quantized to span about `range`.
TensorInfo OfType(SizedCase& c, const TensorShape& shape, DataType type, float range = 4)
{
    return type == DataType::Float32 ? F32(shape) : c.fixed.Quantized(shape, type, range);
}

DataType FloatOrQuantized(SizedCase& c)
{
    const unsigned kind = c.Pick(4);
    return kind < 2 ? DataType::Float32 : kind == 2 ? c.fixed.ByteType() : DataType::QSymmS16;
}

TensorShape OpenShape(SizedCase& c, unsigned rank)
{
    TensorShape shape;
    for (unsigned axis = 0; axis < rank; ++axis)
        shape.Append(c.Open(axis + 1 == rank ? 70 : 7));
    return shape;
}

TensorShape SomeAxesOf(SizedCase& c, TensorShape shape)
{
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        shape[axis] = c.fixed.OneIn(3) ? 1 : shape[axis];
    return shape;
}

Window OpenWindow(SizedCase& c, unsigned spatial, unsigned mostPadding)
{
    Window window;
    Random& padding = c.fixed.OneIn(2) ? c.fixed : c.varying;
    for (unsigned axis = 0; axis < spatial; ++axis)
    {
        window.stride[axis] = c.fixed.OneIn(3) ? c.fixed.Between(2, 3) : 1;
        window.dilation[axis] = c.fixed.OneIn(5) ? 2 : 1;
        window.padBefore[axis] = padding.Between(0, mostPadding);
        window.padAfter[axis] = padding.Between(0, mostPadding);
    }
    return window;
}

/// Adds a layer with constant weights and a bias, of the types that go with `x`.
Port AddWithWeights(SizedCase& c, const Operation& operation, const Port& x, const TensorShape& weights,
                    unsigned columns)
{
    if (!x.info.IsQuantized())
        return c.Add(operation, {x, c.Constant(F32(weights)), c.Constant(F32({columns}))});
    const TensorInfo filters = c.fixed.OneIn(3) ? c.fixed.Quantized(weights, DataType::QAsymmS8, 2)
                                                : TensorInfo(weights, DataType::QSymmS8, 0.01F);
    return c.Add(operation, {x, c.Constant(filters), c.Constant({{columns}, DataType::Signed32}, 999)},
                 OfType(c, {}, x.info.GetDataType(), 60));
}

/// A residual add and a clamp, each at times.
void AddEpilogue(SizedCase& c, Port x, bool takesResidual = true)
{
    if (x.info.GetDataType() == DataType::QSymmS16)
        return;
    if (takesResidual && c.fixed.OneIn(3))
        x = c.Add(BinaryDescriptor{}, {x, c.Input(x.info)});
    if (c.fixed.OneIn(3))
        c.Add(UnaryDescriptor{UnaryFunction::Clamp, -1, 6}, {x});
}

Port AddSquareConvolution(SizedCase& c, const Port& x, unsigned columns, unsigned size, unsigned padding,
                          unsigned groups = 1)
{
    const ConvolutionDescriptor layer = {{.padBefore = {padding, padding}, .padAfter = {padding, padding}}, groups};
    return AddWithWeights(c, layer, x, {columns, size, size, x.info.GetShape()[3] / groups}, columns);
}

Port AddWindowLayer(SizedCase& c, const Port& x, bool pools)
{
    const unsigned channels = x.info.GetShape()[3];
    const unsigned height = c.fixed.Between(1, 3);
    const unsigned width = c.fixed.OneIn(2) ? 3 : c.fixed.Between(2, 5);
    const Window window = OpenWindow(c, 2, pools ? 1 : 3);
    if (pools)
        return c.Add(
            PoolingDescriptor{static_cast<PoolingFunction>(c.fixed.Between(0, 1)), {height + 1, width, 1}, window},
            {x});
    return AddWithWeights(c, ConvolutionDescriptor{window, channels}, x, {channels, height, width, 1}, channels);
}

} // namespace

TEST_P(Differential, ResizedMatMul)
{
    CheckResizing(GetParam(), 60, "gemm|integer gemm|to 64 bits", [](SizedCase& c) {
        const DataType type = FloatOrQuantized(c);
        const MatMulDescriptor layer = {c.fixed.OneIn(2)};
        const bool isConstant = c.Pick(2) == 0;
        const unsigned batch = c.Open(3);
        const unsigned depth = isConstant ? c.fixed.Channels() : c.Open(type == DataType::QSymmS16 ? 500 : 90);
        const unsigned columns = isConstant ? c.fixed.Channels() : c.Open(c.fixed.OneIn(2) ? 5 : 90);
        const Port x = c.Input(OfType(c, {batch, c.Open(30), depth}, type));
        TensorShape weights = isConstant ? TensorShape() : TensorShape{c.fixed.OneIn(3) ? 1 : batch};
        weights.Append(layer.transposeB ? columns : depth);
        weights.Append(layer.transposeB ? depth : columns);
        if (isConstant)
            return AddEpilogue(c, AddWithWeights(c, layer, x, weights, columns));
        const Port b = c.Input(OfType(c, weights, type == DataType::Float32 ? type : DataType::QAsymmS8));
        AddEpilogue(c, c.Add(layer, {x, b}, OfType(c, {}, type, 100)));
    });
}

TEST_P(Differential, ResizedMatMulOfPlainBytes)
{
    CheckResizing(GetParam(), 12, "integer gemm", [](SizedCase& c) {
        const bool isConstant = c.Pick(2) == 0;
        const unsigned depth = isConstant ? c.fixed.Channels() : c.Open(90);
        const TensorInfo weights({depth, isConstant ? c.fixed.Channels() : c.Open(90)}, DataType::Signed8);
        c.Add(MatMulDescriptor{},
              {c.Input({{c.Open(3), c.Open(30), depth}, DataType::Unsigned8}),
               isConstant ? c.Constant(weights) : c.Input(weights), c.Input({TensorShape(), DataType::Unsigned8}),
               c.Constant({TensorShape(), DataType::Signed8})});
    });
}

TEST_P(Differential, ResizedWeightOnlyLayers)
{
    CheckResizing(GetParam(), 12, "of int4|of scaled rows|direct", [](SizedCase& c) {
        const bool convolves = c.Pick(3) == 0;
        WeightQuantization weights = {convolves ? TensorShape{176, 3, 64} : TensorShape{176, 192},
                                      c.Pick(2) == 0 ? 4U : 8U};
        std::ranges::copy(weights.shape, weights.block.begin());
        const float scale = 0.01F;
        const float zeroPoint = 0;
        const std::vector<Port> inputs = {
            c.Input(F32({1, c.varying.Between(2, c.varying.OneIn(2) ? 4 : 20), convolves ? 64U : 192U})),
            c.Constant({{176 * 192 / 8 * weights.bits}, DataType::Unsigned8}),
            c.Constant(F32(convolves ? TensorShape{1, 1, 1} : TensorShape{1, 1}), &scale),
            c.Constant(F32({}), &zeroPoint)};
        AddEpilogue(c, convolves ? c.Add(WeightOnlyConvolutionDescriptor{{OpenWindow(c, 1, 2)}, weights}, inputs)
                                 : c.Add(WeightOnlyMatMulDescriptor{{true}, weights}, inputs));
    });
}

TEST_P(Differential, ResizedConvolution)
{
    CheckResizing(GetParam(), 80, "direct gemm|direct integer|transposed gemm|transposed integer", [](SizedCase& c) {
        const DataType type = FloatOrQuantized(c);
        const unsigned spatial = c.fixed.Between(1, 3);
        const bool isTransposed = c.Pick(3) == 0;
        const bool filtersVary = type == DataType::Float32 && !isTransposed && c.fixed.OneIn(3);
        const auto filterSize = [&](unsigned most) { return filtersVary ? c.Open(most) : c.fixed.Between(1, most); };
        const unsigned groups = c.fixed.OneIn(4) ? 2 : 1;
        const Window window = OpenWindow(c, spatial, c.fixed.Between(0, 2));
        TransposedConvolutionDescriptor transposed = {window, groups};
        TensorShape image = {c.Open(2)};
        TensorShape weights = {groups * filterSize(12)};
        for (unsigned axis = 0; axis < spatial; ++axis)
        {
            image.Append(c.Open(axis + 1 == spatial ? 20 : 6));
            weights.Append(filterSize(3));
            transposed.size[axis] = image[axis + 1] * window.stride[axis] + c.varying.Between(0, 1);
        }
        weights.Append(filterSize(12));
        image.Append(groups * weights[spatial + 1]);
        const Port x = c.Input(OfType(c, image, type));
        const Operation layer = isTransposed ? Operation(transposed) : ConvolutionDescriptor{window, groups};
        const bool isDepthwise = spatial == 2 && weights[0] == groups && weights[3] == 1;
        AddEpilogue(c,
                    filtersVary ? c.Add(layer, {x, c.Input(F32(weights))})
                                : AddWithWeights(c, layer, x, weights, weights[0]),
                    !isDepthwise);
        c.mayDiffer = isTransposed || type != DataType::Float32 || (spatial == 2 && weights[1] == 3 && weights[2] == 3);
    });
}

TEST_P(Differential, ResizedWinograd)
{
    CheckResizing(GetParam(), 10, "winograd", [](SizedCase& c) {
        const unsigned height = c.varying.OneIn(4) ? c.varying.Between(2, 4) : c.varying.Between(14, 22);
        const TensorShape image = {c.fixed.OneIn(4) ? 2U : 1U, height, c.varying.Between(14, 22),
                                   c.fixed.Between(24, 33)};
        const Port x = c.Input(OfType(c, image, c.Pick(3) == 0 ? c.fixed.ByteType() : DataType::Float32));
        const ConvolutionDescriptor layer = {
            {.padBefore = {c.varying.Between(0, 2), 1}, .padAfter = {1, c.varying.Between(0, 3)}}};
        // The guard rejects edge filters, so the workload then runs the direct way.
        const Floats edges = {1, 0, -1};
        Floats weights(std::size_t{32} * 9 * image[3]);
        for (std::size_t i = 0; i < weights.size(); ++i)
            weights[i] = edges[i / image[3] % 3];
        AddEpilogue(c, !x.info.IsQuantized() && c.Pick(3) == 0
                           ? c.Add(layer, {x, c.Constant(F32({32, 3, 3, image[3]}), weights.data())})
                           : AddWithWeights(c, layer, x, {32, 3, 3, image[3]}, 32));
        c.mayDiffer = true;
    });
}

TEST_P(Differential, ResizedLineWinograd)
{
    CheckResizing(GetParam(), 4, "winograd 1x4", [](SizedCase& c) {
        const unsigned length = c.varying.OneIn(4) ? c.varying.Between(20, 25) : c.varying.Between(120, 200);
        const TensorShape signal = {c.varying.Between(1, 2), length, c.fixed.Between(48, 55)};
        const ConvolutionDescriptor layer = {{.dilation = {c.fixed.Between(1, 3), 1, 1},
                                              .padBefore = {c.varying.Between(0, 7)},
                                              .padAfter = {c.varying.Between(0, 7)}}};
        AddEpilogue(c, AddWithWeights(c, layer, c.Input(F32(signal)), {64, c.fixed.Between(3, 6), signal[2]}, 64));
        c.mayDiffer = true;
    });
}

TEST_P(Differential, ResizedDepthwiseAndPooling)
{
    CheckResizing(GetParam(), 80, "depthwise sliding|integer depthwise|of 16 bits|max pool|average pool|quantized",
                  [](SizedCase& c) {
                      const bool pools = c.Pick(3) == 0;
                      const TensorShape image = {c.Open(2), c.Open(9), c.Open(20),
                                                 pools ? c.Open(40) : c.fixed.Channels()};
                      const Port y = AddWindowLayer(c, c.Input(OfType(c, image, FloatOrQuantized(c))), pools);
                      if (!pools)
                          AddEpilogue(c, y, false);
                  });
}

TEST_P(Differential, ResizedChains)
{
    CheckResizing(GetParam(), 40, "> gemm|> depthwise|pool >|> mul", [](SizedCase& c) {
        Port x = c.Input(F32({c.Open(2), c.varying.Between(8, 20), c.varying.Between(10, 30), c.fixed.Between(2, 20)}));
        if (c.fixed.OneIn(2))
            x = AddSquareConvolution(c, x, c.fixed.Between(2, 20), 2, c.varying.Between(0, 1));
        for (unsigned count = c.fixed.Between(2, 3); count > 0; --count)
        {
            const unsigned kind = c.fixed.Between(0, 3);
            x = kind < 2 ? AddWindowLayer(c, x, kind == 0)
                : kind == 2
                    ? AddSquareConvolution(c, x, c.fixed.Between(2, 20), 1, 0)
                    : c.Add(BinaryDescriptor{BinaryFunction::Mul}, {x, c.Input(F32(SomeAxesOf(c, x.info.GetShape())))});
        }
    });
}

TEST_P(Differential, ResizedElementwiseLayers)
{
    CheckResizing(
        GetParam(), 120, "tanh|int8 table|int16 table|through floats|dequantize|scalar fallback", [](SizedCase& c) {
            const TensorShape shape = OpenShape(c, c.fixed.Between(1, 4));
            const DataType type = FloatOrQuantized(c);
            const auto input = [&](DataType of) { return c.Input(OfType(c, SomeAxesOf(c, shape), of)); };
            const auto plain = [&](DataType of) { return c.Input({SomeAxesOf(c, shape), of}); };
            switch (c.Pick(7))
            {
                case 0: c.Add(UnaryDescriptor{UnaryFunction::Tanh}, {input(type)}); break;
                case 1:
                    c.Add(ConvertDescriptor{type == DataType::Float32 ? DataType::Boolean : DataType::Float32},
                          {input(type)});
                    break;
                case 2:
                    c.Add(SelectDescriptor{},
                          {plain(DataType::Boolean), plain(DataType::Signed64), plain(DataType::Signed64)});
                    break;
                case 3: c.Add(BinaryDescriptor{}, {plain(DataType::Signed16), plain(DataType::Signed16)}); break;
                default:
                    AddEpilogue(c,
                                c.Add(BinaryDescriptor{static_cast<BinaryFunction>(c.fixed.Between(0, 2))},
                                      {input(type), input(type)}),
                                false);
            }
        });
}

TEST_P(Differential, ResizedReductions)
{
    CheckResizing(GetParam(), 100,
                  "reduce|quantized reduce|arg max|quantized softmax|layer norm|running sum|dynamic quantize|top k",
                  [](SizedCase& c) {
                      const TensorShape shape = OpenShape(c, 3);
                      const Port x = c.Input(OfType(c, shape, FloatOrQuantized(c)));
                      const Port floats = c.Input(F32(shape));
                      const unsigned axis = c.fixed.Between(0, 2);
                      switch (c.Pick(8))
                      {
                          case 0:
                              c.Add(c.fixed.OneIn(3) ? Operation(LogSoftmaxDescriptor{}) : SoftmaxDescriptor{}, {x});
                              break;
                          case 1: c.Add(NormalizationDescriptor{0.1F}, {floats, c.Input(F32({shape[2]}))}); break;
                          case 2: c.Add(ArgReduceDescriptor{.axis = axis}, {x}); break;
                          case 3: c.Add(TopKDescriptor{c.Open(4)}, {x}); break;
                          case 4: c.Add(CumSumDescriptor{axis, false, c.fixed.OneIn(2)}, {floats}); break;
                          case 5: c.Add(DynamicQuantizeDescriptor{}, {floats}); break;
                          default:
                              c.Add(ReduceDescriptor{static_cast<ReduceFunction>(c.fixed.Between(0, 2)),
                                                     {axis == 0, c.fixed.OneIn(2), axis == 2}},
                                    {x});
                      }
                  });
}

TEST_P(Differential, ResizedWeightedGather)
{
    CheckResizing(GetParam(), 12, "weighted gather", [](SizedCase& c) {
        const TensorShape tuples = {c.Open(4), c.Open(20), c.Open(3), 1};
        const Port table = c.Input(F32({2 + c.Open(9), c.Open(40)}));
        const std::vector<std::int32_t> indices(tuples.GetNumElements(), 2);
        const Port rows = c.Add(GatherDescriptor{}, {table, c.Constant({tuples, DataType::Signed32}, indices.data())});
        const Port terms = c.Add(BinaryDescriptor{BinaryFunction::Mul}, {rows, c.Input(F32(tuples))});
        c.Add(ReduceDescriptor{ReduceFunction::Sum, {true, false, c.Pick(2) == 0}}, {terms});
    });
}

TEST_P(Differential, ResizedMovement)
{
    CheckResizing(GetParam(), 144, "copy|gather|scatter|resize linear|quantized resize", [](SizedCase& c) {
        const TensorShape shape = OpenShape(c, 4);
        const Port x = c.Input(OfType(c, shape, FloatOrQuantized(c)));
        const auto like = [&](const TensorShape& sizes) {
            TensorInfo info = x.info;
            info.SetShape(sizes);
            return c.Input(info);
        };
        const unsigned count = c.Open(5);
        const unsigned shift = c.varying.Between(0, 2);
        // Indices are 0 or 1.
        const auto indices = [&](unsigned length) { return TensorInfo({length, 1}, DataType::Signed32); };
        const Port table = like({shape[0], shape[1] + 1, shape[2], shape[3]});
        switch (c.Pick(9))
        {
            case 0: c.Add(TransposeDescriptor{{2, 0, 3, 1}}, {x}); break;
            case 1: c.Add(ReshapeDescriptor{{shape[3], shape[1] * shape[2], shape[0]}}, {x}); break;
            case 2: c.Add(SliceDescriptor{{shape[0], shape[1], shape[2], count}, {0, 0, 0, shift}}, {x}); break;
            case 3: c.Add(ConcatDescriptor{1}, {x, like({shape[0], count, shape[2], shape[3]})}); break;
            case 4: c.Add(PadDescriptor{{0, shift, 0, 1}, {0, 1, count, shift}}, {x, like({})}); break;
            case 5:
                c.Add(GatherDescriptor{{.axis = 1}, x.info.IsQuantized() && c.fixed.OneIn(2)},
                      {table, c.Input(indices(count))});
                break;
            case 6:
                c.Add(ScatterDescriptor{{.axis = 1}},
                      {table, c.fixed.OneIn(2) ? c.Constant(indices(3)) : c.Input(indices(3)),
                       like({shape[0], 3, shape[2], shape[3]})});
                break;
            default:
                c.Add(ResizeDescriptor{.method = static_cast<ResizeMethod>(c.fixed.Between(0, 1)),
                                       .size = {count, 2 * shape[2], 1},
                                       .scale = {static_cast<float>(shape[1]) / static_cast<float>(count), 0.5F, 1}},
                      {x});
        }
    });
}

TEST_P(Differential, ResizedInterpolation)
{
    CheckResizing(GetParam(), 40, "resize linear|resize nearest|quantized resize", [](SizedCase& c) {
        const TensorShape shape = OpenShape(c, 4);
        ResizeDescriptor layer = {static_cast<ResizeMethod>(c.fixed.Between(0, 1))};
        for (unsigned axis = 0; axis < 2; ++axis)
        {
            // Whole ratios come and go, as they do when an image is resized to the size of another.
            const unsigned from = shape[axis + 1];
            const unsigned any = c.Open(12);
            layer.size[axis] = c.varying.OneIn(2) ? any : from * c.varying.Between(1, 2);
            layer.scale[axis] = static_cast<float>(from) / static_cast<float>(layer.size[axis]);
            layer.offset[axis] = layer.scale[axis] / 2 - 0.5F;
        }
        c.Add(layer, {c.Input(OfType(c, shape, FloatOrQuantized(c)))});
    });
}

TEST_P(Differential, ResizedAttention)
{
    CheckResizing(GetParam(), 24, "streamed attention|packed attention", [](SizedCase& c) {
        const bool isDecoder = c.Pick(2) == 0;
        const bool hasFewQueries = c.Pick(2) == 0;
        const unsigned batch = c.Open(2);
        const unsigned queries = c.Open(hasFewQueries ? 3 : 30);
        const unsigned keys = c.Open(hasFewQueries ? 300 : 70);
        const unsigned keyHeads = c.Open(2);
        const unsigned heads = keyHeads * c.fixed.Between(1, 2);
        const unsigned depth = c.Open(40);
        std::vector<Port> inputs = {c.Input(F32({batch, queries, heads, depth})),
                                    c.Input(F32({batch, keys, keyHeads, depth})),
                                    c.Input(F32({batch, keys, keyHeads, c.Open(20)}))};
        const DecoderAttentionDescriptor layer = {
            .layer = {0.5F, -10}, .window = c.fixed.OneIn(2) ? 9U : 0, .hasSinks = c.fixed.OneIn(2)};
        if (isDecoder)
        {
            const auto length = static_cast<std::int32_t>(c.fixed.Between(30, 300));
            inputs.push_back(c.Input({{batch}, DataType::Signed32}));
            inputs.push_back(c.Constant({{1}, DataType::Signed32}, &length));
            if (layer.hasSinks)
                inputs.push_back(c.Input(F32({heads})));
        }
        for (unsigned masks = c.fixed.Between(0, 2); masks > 0; --masks)
            inputs.push_back(c.Input({SomeAxesOf(c, {batch, heads, queries, keys}),
                                      c.fixed.OneIn(2) ? DataType::Boolean : DataType::Float32}));
        c.Add(isDecoder ? Operation(layer) : Operation(layer.layer), inputs);
    });
}

TEST_P(Differential, ResizedRotary)
{
    CheckResizing(GetParam(), 12, "rotary", [](SizedCase& c) {
        const RotaryDescriptor layer = {2 * c.fixed.Between(2, 20), c.Pick(2) == 0};
        const TensorShape shape = {c.Open(3), c.Open(9), c.Open(4), layer.size + c.Open(5) - 1};
        TensorShape angles = SomeAxesOf(c, shape);
        angles[3] = layer.size / (1 + c.Pick(2));
        c.Add(layer, {c.Input(F32(shape)), c.Input(F32(angles)), c.Input(F32(angles))});
    });
}

TEST_P(Differential, ResizedRecurrentLayers)
{
    CheckResizing(GetParam(), 16, "recurrent|integer lstm", [](SizedCase& c) {
        const bool isFloat = c.Pick(3) != 0;
        const DataType wide = isFloat ? DataType::Float32 : DataType::QSymmS16;
        const unsigned batch = c.Open(9);
        const unsigned cells = c.fixed.Between(2, 20);
        const TensorInfo weights =
            isFloat ? F32({4 * cells, cells}) : TensorInfo({4 * cells, cells}, DataType::QAsymmS8, 0.003F);
        const Port state =
            c.Input(isFloat ? F32({batch, cells}) : TensorInfo({batch, cells}, DataType::QAsymmS8, 0.01F));
        c.Add(RecurrentDescriptor{.reverse = c.fixed.OneIn(2), .hiddenScale = 0.01F},
              {c.Input(OfType(c, {c.Open(5), batch, 4 * cells}, wide)),
               c.fixed.OneIn(2) ? c.Constant(weights) : c.Input(weights), state,
               c.Input(OfType(c, {batch, cells}, wide))});
    });
}

TEST_P(Differential, ResizesThatAreRefused)
{
    if (!GetParam().backend)
        GTEST_SKIP() << "GpuAcc does not resize";
    const auto accepts = [](const auto& draw, unsigned from, unsigned to) {
        SizedCase first(0, 0);
        SizedCase second(0, 0);
        draw(first, from);
        draw(second, to);
        return AcceptsResize(GetParam(), first, second);
    };

    // Winograd's method pays only for the larger images.
    const auto convolution = [](SizedCase& c, unsigned side) {
        AddSquareConvolution(c, c.Input(F32({1, side, side, 64})), 64, 3, 1);
    };
    EXPECT_TRUE(accepts(convolution, 2, 7));
    EXPECT_FALSE(accepts(convolution, 2, 64));
    EXPECT_FALSE(accepts(convolution, 64, 2));
    EXPECT_TRUE(accepts(convolution, 100, 1000));

    // A tensor that stayed in L2 now comes from memory, so depth-first fusion would pay.
    const auto depthwise = [](SizedCase& c, unsigned height) {
        AddSquareConvolution(c, c.Input(F32({1, height, 8, 32})), 32, 3, 1, 32);
    };
    const auto rowsInLastCache = static_cast<unsigned>(cpu::GetCpuModel().lastCacheBytes / 1024);
    EXPECT_TRUE(accepts(depthwise, 4, rowsInLastCache));
    EXPECT_FALSE(accepts(depthwise, 4, 2 * rowsInLastCache));
    EXPECT_TRUE(accepts(depthwise, 2 * rowsInLastCache, 4));

    const auto chain = [](SizedCase& c, unsigned padding) {
        AddSquareConvolution(c, AddSquareConvolution(c, c.Input(F32({1, 9, 9, 8})), 8, 3, 1, 8), 8, 1, padding);
    };
    EXPECT_FALSE(accepts(chain, 0, 1));

    // Padding that moves by less than the stride gives each phase other taps.
    const auto transposed = [](SizedCase& c, unsigned padding) {
        AddWithWeights(c, TransposedConvolutionDescriptor{{.stride = {2, 1, 1}, .padBefore = {padding}}, 1, {9}},
                       c.Input(F32({1, 5, 8})), {8, 4, 8}, 8);
    };
    EXPECT_FALSE(accepts(transposed, 0, 1));
    EXPECT_TRUE(accepts(transposed, 0, 2));

    const auto argMax = [](SizedCase& c, unsigned length) { c.Add(ArgReduceDescriptor{}, {c.Input(F32({length}))}); };
    EXPECT_TRUE(accepts(argMax, 2, 1U << 24));
    EXPECT_FALSE(accepts(argMax, 2, (1U << 24) + 1));
}

} // namespace ulna::test
