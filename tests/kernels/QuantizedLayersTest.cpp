#include "kernels/Differential.hpp"

namespace ulna::test
{
namespace
{

DataType AnyWidth(Random& random) { return random.OneIn(4) ? DataType::QSymmS16 : random.ByteType(); }

/// Now and then long enough for threads to share.
TensorShape AnyShape(Random& random)
{
    return random.OneIn(10) ? TensorShape{random.Between(1, 3), random.Between(20000, 30000)}
                            : random.Shape(random.Between(1, 5));
}

ExactCase OneLayer(const Infos& inputs, const Operation& operation, const TensorInfo& like)
{
    return {inputs, [=](Net& net, const Values& in) { return Values{net.Layer(operation, in, {like})}; }};
}

/// Half of the time, quantized as the input is.
TensorInfo ResultFor(Random& random, const TensorInfo& input, float range = 4)
{
    return random.OneIn(2) ? input : random.Quantized({}, input.GetDataType(), range);
}

TEST_P(Differential, QuantizedUnary)
{
    CheckExactly(40, {"table|int8 clamp", "elementwise"}, [](Random& random) {
        const TensorInfo input = random.Quantized(AnyShape(random), AnyWidth(random), 8);
        const auto function = static_cast<UnaryFunction>(
            random.OneIn(3) ? 0 : random.Between(0, static_cast<unsigned>(UnaryFunction::Sign)));
        return OneLayer({input}, UnaryDescriptor{function, 0.25F, 3}, ResultFor(random, input));
    });
}

TEST_P(Differential, QuantizedBinary)
{
    CheckExactly(150, {"int8 |quantized through floats", "elementwise"}, [](Random& random) {
        const TensorShape shape = AnyShape(random);
        const DataType type = AnyWidth(random);
        const auto operand = [&](bool broadcasts) {
            TensorShape sizes = shape;
            for (unsigned axis = 0; broadcasts && axis < sizes.GetNumDimensions(); ++axis)
                sizes[axis] = random.OneIn(2) ? 1 : sizes[axis];
            return random.Quantized(sizes, random.OneIn(8) ? AnyWidth(random) : type);
        };
        const Infos inputs = {operand(random.OneIn(3)), operand(random.OneIn(3))};
        const BinaryDescriptor layer = {static_cast<BinaryFunction>(random.Between(0, random.OneIn(3) ? 7 : 2))};
        // The narrowest range takes results past int32.
        const TensorInfo result = random.Quantized({}, type, random.OneIn(12) ? 1e-7F : 8);
        const std::optional<TensorInfo> clamped =
            random.OneIn(2) ? std::optional(ResultFor(random, result)) : std::nullopt;
        const unsigned constantSide = random.Between(0, 7);
        const OwnedTensor element = random.Fill(
            random.Quantized(TensorShape(shape.GetNumDimensions(), PerAxis<unsigned>{1, 1, 1, 1, 1}.data()), type));
        const auto build = [=](Net& net, Values in) {
            // Through a layer of its own, an input is in the arena, where the result may overwrite it.
            if (constantSide == 2)
                in[0] = net.Abs(in[0]);
            if (constantSide < 2)
                in[constantSide] = net.builder.AddConstant(element.GetInfo(), element.GetMemoryArea());
            ValueId x = net.Layer(layer, in, {result});
            if (clamped)
                x = net.Layer(UnaryDescriptor{UnaryFunction::Clamp, -0.5F, 2}, {x}, {*clamped});
            return Values{constantSide == 2 ? net.Neg(x) : x};
        };
        return ExactCase{inputs, build};
    });
}

TEST_P(Differential, QuantizedBinaryByChannel)
{
    CheckExactly(16, {"int8 |quantized through floats", "elementwise"}, [](Random& random) {
        const unsigned channels = random.Channels();
        Infos inputs = {random.Quantized({random.Between(16, 400), channels}, random.ByteType()),
                        random.Quantized({1, channels}, random.ByteType())};
        if (random.OneIn(2))
            std::swap(inputs[0], inputs[1]);
        return OneLayer(inputs, BinaryDescriptor{static_cast<BinaryFunction>(random.Between(0, 2))},
                        random.Quantized({}, random.ByteType(), 8));
    });
}

TEST_P(Differential, QuantizedConvert)
{
    CheckExactly(60, {"quantize|int8 ", "elementwise"}, [](Random& random) {
        const TensorShape shape = AnyShape(random);
        const unsigned floatSide = random.Between(0, 2);
        const auto side = [&](unsigned k) {
            return k == floatSide ? F32(shape) : random.Quantized(shape, AnyWidth(random), 64);
        };
        const Infos sides = {side(0), side(1)};
        return OneLayer({sides[0]}, ConvertDescriptor{sides[1].GetDataType()}, sides[1]);
    });
}

TEST_P(Differential, IntegersToFloats)
{
    CheckExactly(12, {"to float|dequantize", "elementwise"}, [](Random& random) {
        constexpr std::array types = {DataType::Unsigned8, DataType::Signed8, DataType::Signed32};
        return OneLayer({{AnyShape(random), types[random.Between(0, 2)]}}, ConvertDescriptor(), F32({}));
    });
}

TEST_P(Differential, TopOne)
{
    CheckExactly(20, {"top one", nullptr}, [](Random& random) {
        const TensorShape shape = random.Shape(random.Between(1, 5));
        return ExactCase{{random.OneIn(3) ? F32(shape) : random.Quantized(shape, AnyWidth(random))},
                         [](Net& net, const Values& in) { return net.builder.AddLayer(TopKDescriptor{1}, in); }};
    });
}

TEST_P(Differential, DynamicQuantize)
{
    CheckExactly(20, {"dynamic quantize", nullptr}, [](Random& random) {
        return ExactCase{{F32(AnyShape(random))}, [](Net& net, const Values& in) {
                             return net.builder.AddLayer(DynamicQuantizeDescriptor(), in);
                         }};
    });
}

TEST_P(Differential, QuantizedPooling)
{
    CheckExactly(80, {"quantized max pool|quantized average pool", "pool|reduce"}, [](Random& random) {
        PoolingDescriptor layer = {static_cast<PoolingFunction>(random.Between(0, 1))};
        TensorShape image = {random.Between(1, 2), 1, 1, random.Channels()};
        // The largest has more pixels than a 16-bit sum can take.
        const unsigned square = random.OneIn(10) ? 17 : random.Between(0, 3);
        for (unsigned axis = 0; axis < 2; ++axis)
        {
            layer.size[axis] = square > 1 ? square : random.Between(1, 5);
            layer.window.stride[axis] = random.Between(1, 3);
            layer.window.dilation[axis] = random.OneIn(4) ? 2 : 1;
            layer.window.padBefore[axis] = random.Between(0, 2);
            layer.window.padAfter[axis] = random.Between(0, 2);
            image[axis + 1] =
                (layer.size[axis] - 1) * layer.window.dilation[axis] + random.Between(1, square > 3 ? 2 : 9);
        }
        const TensorInfo input = random.Quantized(image, AnyWidth(random));
        return OneLayer({input}, layer, ResultFor(random, input));
    });
}

TEST_P(Differential, QuantizedReduce)
{
    CheckExactly(60, {"quantized reduce", "reduce"}, [](Random& random) {
        // Past the pixels whose sum float32 holds.
        const bool isHuge = random.OneIn(20);
        const TensorInfo input =
            random.Quantized(isHuge ? TensorShape{260, 260, 2} : AnyShape(random), AnyWidth(random));
        ReduceDescriptor layer = {static_cast<ReduceFunction>(random.Between(0, 3))};
        for (unsigned axis = 0; axis < input.GetNumDimensions(); ++axis)
            layer.axes[axis] = isHuge ? axis < 2 : random.OneIn(2);
        return OneLayer({input}, layer, ResultFor(random, input, layer.function == ReduceFunction::Sum ? 64 : 4));
    });
}

TEST_P(Differential, QuantizedArgReduce)
{
    CheckExactly(40, {"arg m", "reduce"}, [](Random& random) {
        const TensorInfo input = random.Quantized(AnyShape(random), AnyWidth(random));
        const unsigned last = input.GetNumDimensions() - 1;
        const ArgReduceDescriptor layer = {random.OneIn(2) ? ReduceFunction::Max : ReduceFunction::Min,
                                           random.OneIn(2) ? last : random.Between(0, last),
                                           random.OneIn(2) ? DataType::Signed32 : DataType::Signed64};
        return OneLayer({input}, layer, input);
    });
}

TEST_P(Differential, QuantizedResize)
{
    CheckExactly(50, {"quantized resize", "resize"}, [](Random& random) {
        const TensorInfo input = random.Quantized(random.Shape(4), AnyWidth(random));
        ResizeDescriptor layer = {random.OneIn(3) ? ResizeMethod::Nearest : ResizeMethod::Linear};
        for (unsigned axis = 0; axis < 2; ++axis)
        {
            const unsigned size = input.GetShape()[axis + 1];
            layer.size[axis] = random.OneIn(3) ? 2 * size : random.Between(1, 15);
            layer.scale[axis] = static_cast<float>(size) / static_cast<float>(layer.size[axis]);
            layer.shift[axis] = random.OneIn(2) ? 0.5F : 0;
            layer.offset[axis] = random.OneIn(2) ? -layer.shift[axis] : 0;
        }
        return OneLayer({input}, layer, input);
    });
}

TEST_P(Differential, QuantizedSoftmax)
{
    CheckExactly(40, {"quantized softmax", "softmax_quantized"}, [](Random& random) {
        const TensorInfo input = random.Quantized(AnyShape(random), AnyWidth(random), random.OneIn(2) ? 4 : 64);
        const TensorInfo result = random.Quantized({}, random.OneIn(4) ? AnyWidth(random) : input.GetDataType(), 0.25F);
        return OneLayer({input}, SoftmaxDescriptor{random.OneIn(4) ? -0.5F : 1}, result);
    });
}

TEST_P(Differential, QuantizedLogSoftmax)
{
    CheckExactly(30, {"quantized log softmax", nullptr}, [](Random& random) {
        // Rows of two bytes take their logarithms from a table.
        const TensorShape shape = random.OneIn(3) ? TensorShape{random.Between(1, 700), 2} : AnyShape(random);
        const TensorInfo input = random.Quantized(shape, AnyWidth(random), random.OneIn(2) ? 4 : 64);
        const TensorInfo result = random.Quantized({}, random.OneIn(4) ? AnyWidth(random) : input.GetDataType(), 32);
        return OneLayer({input}, LogSoftmaxDescriptor{random.OneIn(4) ? -0.5F : 1}, result);
    });
}

TEST_P(Differential, IntegerLstm)
{
    CheckExactly(30, {"integer lstm", nullptr}, [](Random& random) {
        using enum DataType;
        RecurrentDescriptor layer = {random.OneIn(3) ? RecurrentCell::CoupledLstm : RecurrentCell::Lstm,
                                     random.OneIn(2)};
        layer.parts.peepholes = random.OneIn(3);
        layer.parts.projection = random.OneIn(3);
        if (random.OneIn(3))
            layer.clips = {{-3, 2}, {-1, 1.5F}, {-0.5F, 0.75F}};
        layer.hiddenScale = random.Uniform(0.005F, 0.01F);
        layer.hiddenOffset = static_cast<int>(random.Between(0, 255)) - 128;
        const unsigned batch = random.Between(1, 3);
        const unsigned cells = random.Channels();
        const unsigned size = layer.parts.projection ? random.Channels() : cells;
        const unsigned sums = (layer.cell == RecurrentCell::Lstm ? 4 : 3) * cells;
        Infos inputs = {random.Quantized({random.Between(1, 4), batch, sums}, QSymmS16, 8),
                        TensorInfo({sums, size}, QAsymmS8, 0.003F), random.Quantized({batch, size}, QAsymmS8, 2),
                        random.Quantized({batch, cells}, QSymmS16, 8)};
        if (layer.parts.peepholes)
            inputs.push_back(random.Quantized({sums - cells}, QSymmS16, 1));
        if (layer.parts.projection)
            inputs.emplace_back(TensorShape{size, cells}, QAsymmS8, 0.002F);
        const auto build = [=](Net& net, Values in) {
            if (layer.parts.projection)
                in.push_back(net.builder.AddConstant({{size}, Signed32}, std::vector<int>(size, 1000).data()));
            return net.builder.AddLayer(layer, in);
        };
        return ExactCase{inputs, build};
    });
}

/// The Binary and the Clamp are fused, and CpuRef's kernels serve for both.
TEST_P(Differential, RareLayers)
{
    CheckExactly(4, {"reference", nullptr}, [](Random& random) {
        const auto build = [](Net& net, const Values& in) {
            const ValueId wide = net.Layer(ConvertDescriptor{DataType::Float64}, in);
            const ValueId clamped = net.Relu(net.Add(wide, wide));
            return net.builder.AddLayer(SymTopK{MinOf(2, net.builder.Shape(wide)[2])},
                                        {net.Layer(ConvertDescriptor{DataType::Float32}, {clamped})});
        };
        return ExactCase{{random.Quantized(random.Shape(3), random.ByteType())}, build};
    });
}

} // namespace
} // namespace ulna::test
