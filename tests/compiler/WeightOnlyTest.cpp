// The weight-only layers: their rule and kernel, the pass that finds them, and their placement.
#include "graph/compose/Compose.hpp"
#include "graph/compose/Quantized.hpp"
#include "graph/ir/PackedIntegers.hpp"
#include "support/Expect.hpp"
#include "support/MockBackend.hpp"
#include "support/Models.hpp"

#include <ulna/Verify.hpp>
#include <ulna/backends/DerivedConstant.hpp>
#include <ulna/backends/Reference.hpp>
#include <ulna/backends/WeightOnly.hpp>

#include <numeric>

namespace ulna::test
{
namespace
{

TensorInfo U8(const TensorShape& shape) { return {shape, DataType::Unsigned8}; }

/// The example in docs/backends.md.
const WeightOnlyMatMulDescriptor Documented = {{.transposeB = true}, {{2, 3}, 4, false, {1, 2}}};

TEST(WeightOnly, TheKernelReadsTheDocumentedLayout)
{
    const std::vector<std::uint8_t> packed = {0x21, 0xF3, 0x80};
    const Floats identity = {1, 0, 0, 0, 1, 0, 0, 0, 1};
    const Floats scales = {0.5F, 2, 1, 4};
    const Floats zero = {8};
    const OwnedTensor result(F32({3, 2}));
    const auto compute = [&](const WeightOnlyMatMulDescriptor& layer) {
        ComputeReference(layer, {{F32({3, 3}), identity}, {U8({3}), packed}, {F32({2, 2}), scales}, {F32({}), zero}},
                         {result});
        return ToFloats(result);
    };
    EXPECT_EQ(compute(Documented), (Floats{-3.5F, 7, -3, -8, -10, 0}));
    WeightOnlyMatMulDescriptor ofSigned = Documented;
    ofSigned.weights.isSigned = true;
    EXPECT_EQ(compute(ofSigned), (Floats{-3.5F, -9, -3, -8, -10, -64}));
}

TEST(WeightOnly, TheRuleNamesWhatIsWrong)
{
    const Infos good = {F32({5, 3}), U8({3}), F32({2, 2}), F32({2, 2}), F32({2})};
    EXPECT_EQ(Operation(Documented).InferOutputs(good), (Infos{F32({5, 2})}));
    const auto inferWith = [&](std::size_t slot, const TensorInfo& info) {
        Infos inputs = good;
        inputs[slot] = info;
        Operation(Documented).InferOutputs(inputs);
    };
    EXPECT_REFUSAL(LayerValidationException, "rows of 3", inferWith(0, F32({5, 4})));
    EXPECT_REFUSAL(UnimplementedException, "float32", inferWith(0, U8({5, 3})));
    EXPECT_REFUSAL(LayerValidationException, "packed as uint8 [3]", inferWith(1, U8({6})));
    EXPECT_REFUSAL(LayerValidationException, "expects scales [2,2]", inferWith(2, F32({2, 1})));
    EXPECT_REFUSAL(LayerValidationException, "zero points [2,2] or a scalar", inferWith(3, F32({2})));
    EXPECT_REFUSAL(LayerValidationException, "bias [2]", inferWith(4, F32({3})));
    const auto inferAs = [&](const WeightQuantization& weights) {
        Operation(WeightOnlyMatMulDescriptor{Documented.layer, weights}).InferOutputs(good);
    };
    EXPECT_REFUSAL(LayerValidationException, "2, 4 or 8 bits", inferAs({{2, 3}, 3}));
    EXPECT_REFUSAL(LayerValidationException, "must be positive", inferAs({{2, 3}, 4, false, {1, 0}}));
    EXPECT_REFUSAL(InvalidArgumentException, "needs constant", WidenWeights(Layer(Documented, "fc", {}, {})));
    EXPECT_REFUSAL(InvalidArgumentException, "is a MatMul", WidenWeights(Layer(MatMulDescriptor{}, "fc", {}, {})));
}

ValueId RandomBytes(Net& net, Random& random, const TensorInfo& info)
{
    std::vector<std::uint8_t> bytes(info.GetNumBytes());
    for (std::uint8_t& byte : bytes)
        byte = static_cast<std::uint8_t>(random.Below(256));
    return net.builder.AddConstant(info, bytes.data());
}

/// As ONNX's DequantizeLinear spells it, in blocks along one axis. A block of 0 gives each index of the axis a scale.
ValueId DequantizedInBlocks(Net& net, Random& random, const TensorShape& shape, unsigned bits, unsigned axis,
                            unsigned block)
{
    GraphBuilder& builder = net.builder;
    const DataType type = random.OneIn(2) ? DataType::Signed8 : DataType::Unsigned8;
    ValueId stored = RandomBytes(net, random, {shape, type});
    if (bits < 8)
        stored = builder.AddConstant(MakeUnpackedConstant(builder.GetConstant(stored), {shape, type}, bits));
    TensorShape counts = shape;
    for (unsigned k = 0; k < shape.GetNumDimensions() && block == 0; ++k)
        counts[k] = k == axis ? shape[k] : 1;
    counts[axis] = block == 0 ? shape[axis] : (shape[axis] + block - 1) / block;
    Floats scales(counts.GetNumElements());
    for (float& scale : scales)
        scale = static_cast<float>(random.Between(1, 999)) / 777;
    const auto expand = [&](ValueId value) {
        return block == 0 ? value : compose::ExpandBlocks(builder, value, axis, block, shape[axis]);
    };
    const ValueId zeroPoints = random.OneIn(2) ? expand(RandomBytes(net, random, {counts, type}))
                                               : compose::Scalar(builder, {TensorShape(), type}, random.Between(1, 9));
    return compose::Dequantize(builder,
                               {stored, {expand(builder.AddConstant(F32(counts), scales.data())), zeroPoints}});
}

bool HasFloatWeights(const Layer& layer) { return !GetWeightQuantization(layer.GetOperation()); }

TEST(WeightOnly, EachWidthAndGranularityIsFoundBehindATranspose)
{
    ForEachSeed(40, [](unsigned seed) {
        const unsigned bits = 2U << seed % 3;
        const auto build = [=](Net& net, const Values& in) {
            Random random(seed);
            const unsigned axis = random.Below(2);
            const unsigned block = random.OneIn(3) ? 0 : random.Between(2, 9);
            const ValueId weights = DequantizedInBlocks(net, random, {23, 19}, bits, axis, block);
            return Values{net.As("fc").Layer(
                MatMulDescriptor{}, {in[0], compose::Transpose(net.builder, weights, {1, 0}), net.Constant({23})})};
        };
        const PlanReport report = Verify({{3, 19}}, build, On({{}}));
        const PlanReport::Layer& layer = FindLayer(report, "fc");
        ASSERT_EQ(layer.type, "WeightOnlyMatMul");
        EXPECT_EQ(report.values[layer.inputs[WeightOnlyInputs::packed]].info.GetNumBytes(), (23 * 19 * bits + 7) / 8);
        Verify({{3, 19}}, build, OnCpuRef());
    });
}

ValueId RearrangeAtRandom(Net& net, Random& random, ValueId value)
{
    const TensorShape shape = net.builder.Shape(value);
    const unsigned axis = random.Below(3);
    if (random.OneIn(3))
    {
        std::vector<unsigned> from = {0, 1, 2};
        std::swap(from[axis], from[(axis + 1) % 3]);
        return compose::Transpose(net.builder, value, from);
    }
    if (random.OneIn(2))
    {
        const unsigned size = (shape[axis] + 1) / 2;
        const unsigned kind = random.Below(4);
        return kind == 0   ? net.Narrow(value, axis, shape[axis] - 1, shape[axis], -1)
               : kind == 1 ? net.Narrow(value, axis, 0, size, 2)
                           : net.Narrow(value, axis, random.Between(0, shape[axis] - size), size);
    }
    TensorShape reshaped = shape;
    if (const unsigned factor = random.Between(2, 4); shape[axis] % factor == 0)
    {
        reshaped[axis] /= factor;
        reshaped[(axis + random.Between(1, 2)) % 3] *= factor;
    }
    return net.Reshape(value, reshaped);
}

TEST(WeightOnly, AnyRearrangementKeepsEveryBitOfTheResults)
{
    constexpr unsigned seeds = 300;
    std::size_t found = 0;
    ForEachSeed(seeds, [&](unsigned seed) {
        const auto build = [=](Net& net, const Values& in) {
            Random random(seed);
            const unsigned axis = random.Below(3);
            const unsigned block = random.OneIn(3) ? 0 : random.Between(2, 5);
            ValueId weights = DequantizedInBlocks(net, random, {8, 12, 6}, 2U << seed % 3, axis, block);
            for (unsigned left = random.Between(1, 3); left > 0; --left)
                weights = RearrangeAtRandom(net, random, weights);
            const TensorShape shape = net.builder.Shape(weights);
            const ValueId data = net.Reshape(net.Narrow(in[0], 0, 0, shape[0] * shape[1]), {shape[0], 1, shape[1]});
            return Values{net.Layer(MatMulDescriptor{}, {data, weights})};
        };
        found += CountLayers(Verify({{576}}, build, On({{}})), "WeightOnlyMatMul");
    });
    // Some rearrangements cut across the blocks, and those weights stay float.
    EXPECT_GT(found, seeds / 2);
    EXPECT_LT(found, seeds);
}

/// A convolution "conv", a transposed one "up" and a product "fc", all with int8 weights that count their readings.
Build ThreeProducts(const std::shared_ptr<unsigned>& reads = std::make_shared<unsigned>())
{
    return [reads](Net& net, const Values& in) {
        const auto weights = [&](const TensorShape& shape, const char* name) {
            const TensorInfo info(shape, DataType::QSymmS8, Floats(shape[0], 0.125F), 0);
            const auto fill = [reads, count = info.GetNumElements()](void* to) {
                ++*reads;
                std::ranges::transform(SmallIntegers(count, 3), static_cast<std::int8_t*>(to),
                                       [](float x) { return static_cast<std::int8_t>(x); });
            };
            return compose::Convert(net.builder, net.builder.AddConstant(DeriveConstant({}, name, info, fill)),
                                    DataType::Float32);
        };
        ValueId x = net.As("conv").Layer(ConvolutionDescriptor{}, {in[0], weights({16, 2, 2, 8}, "conv")});
        x = net.As("up").Layer(TransposedConvolutionDescriptor{.size = {3, 3}}, {x, weights({20, 2, 2, 16}, "up")});
        return Values{net.As("fc").Layer(MatMulDescriptor{true}, {x, weights({30, 20}, "fc"), net.Constant({30})})};
    };
}

const TensorShape SmallImage = {1, 3, 3, 8};

TEST(WeightOnly, EachBackendIsOfferedBothFormsBeforeTheNext)
{
    const Abilities floatsOnly = {
        .id = "A", .accepts = [](const Layer& layer) { return HasFloatWeights(layer) && layer.GetName() != "up"; }};
    const PlanReport report = Verify({SmallImage}, ThreeProducts(), On({floatsOnly, {.id = "B"}}));
    const auto describe = [&](const char* name) {
        const PlanReport::Layer& layer = FindLayer(report, name);
        return layer.backend + " " + layer.type + " " + layer.reason;
    };
    EXPECT_EQ(describe("conv"), "A Convolution ");
    EXPECT_EQ(describe("up"), "B WeightOnlyTransposedConvolution A: not this one");
    EXPECT_EQ(describe("fc"), "A MatMul ");
}

/// A DynamicBlockMatMul "fc", whose weights count their readings, and the Add of a bias after it.
Build DynamicProduct(const std::shared_ptr<unsigned>& reads)
{
    return [reads](Net& net, const Values& in) {
        const auto fill = [reads](void* to) {
            ++*reads;
            std::iota(static_cast<std::uint8_t*>(to), static_cast<std::uint8_t*>(to) + 192, std::uint8_t{0});
        };
        const ValueId packed = net.builder.AddConstant(DeriveConstant({}, "packed", U8({192}), fill));
        const ValueId product = net.As("fc").Layer(DynamicBlockMatMulDescriptor{{{6, 64}, 4, false, {1, 32}}},
                                                   {in[0], packed, net.Constant({6, 2}), net.Constant({})});
        return Values{net.As("bias").Layer(BinaryDescriptor{BinaryFunction::Add}, {product, net.Constant({1, 6})})};
    };
}

TEST(WeightOnly, ADynamicProductFallsBackOneFormAtATime)
{
    const auto reads = std::make_shared<unsigned>();
    const auto plan = [&](const EngineOptions& options) {
        return Engine(MakeModel({{3, 64}}, DynamicProduct(reads)), options).Inspect({F32({3, 64})});
    };
    const auto keepsData = [](const Layer& layer) { return layer.GetKind() != LayerKind::DynamicBlockMatMul; };
    EngineOptions strict = On({{}});
    strict.strictMath = true;

    const PlanReport dynamic = plan(On({{}}));
    EXPECT_EQ(FindLayer(dynamic, "fc").type, "DynamicBlockMatMul");
    EXPECT_EQ(CountLayers(dynamic, "Binary"), 0U);
    EXPECT_EQ(FindLayer(plan(On({{.id = "A", .accepts = keepsData}, {.id = "B"}})), "fc").type, "WeightOnlyMatMul");
    EXPECT_EQ(FindLayer(plan(On({{.id = "A", .accepts = HasFloatWeights}, {.id = "B"}})), "fc").type, "MatMul");
    EXPECT_EQ(FindLayer(plan(strict), "fc").type, "WeightOnlyMatMul");
    EXPECT_EQ(*reads, 0U);
}

TEST(WeightOnly, CompilingReadsNoWeightsAndARunReadsThemOnce)
{
    for (const EngineOptions& options : {On({{}}), On({{.accepts = HasFloatWeights}}), OnCpuAcc(), OnCpuRef()})
    {
        const auto reads = std::make_shared<unsigned>();
        Engine engine(MakeModel({SmallImage}, ThreeProducts(reads)), options);
        engine.Inspect({F32(SmallImage)});
        EXPECT_EQ(*reads, 0U);
        const Floats data = SmallIntegers(SmallImage.GetNumElements(), 1);
        engine.Run({ConstTensor(F32(SmallImage), data)});
        engine.Run({ConstTensor(F32(SmallImage), data)});
        EXPECT_EQ(*reads, 3U);
    }
}

TEST(WeightOnly, CpuAccTakesThemUnlessTheBiasComesAtRunTime)
{
    const PlanReport report = Verify({SmallImage}, ThreeProducts(), OnCpuAcc());
    EXPECT_EQ(FindLayer(report, "conv").type, "WeightOnlyConvolution");
    EXPECT_EQ(FindLayer(report, "up").type, "WeightOnlyTransposedConvolution");
    EXPECT_EQ(FindLayer(report, "fc").type, "WeightOnlyMatMul");

    const auto withBias = [](Net& net, const Values& in) {
        Random random(1);
        const ValueId integers = RandomBytes(net, random, {{20, 30}, DataType::QSymmS8, 0.5F});
        const ValueId weights = compose::Convert(net.builder, integers, DataType::Float32);
        return Values{net.As("fc").Layer(MatMulDescriptor{}, {in[0], weights, in[1]})};
    };
    const PlanReport widened = Verify({{2, 20}, {30}}, withBias, OnCpuAcc());
    EXPECT_EQ(FindLayer(widened, "fc").type, "MatMul");
    EXPECT_EQ(FindLayer(widened, "fc").reason, "");
}

TEST(WeightOnly, VerifyCountsTheirWorkAndFindsAFault)
{
    const auto spoil = [](const Layer& layer, Span<ConstTensor>, const Tensor& result) {
        if (layer.GetName() == "up")
            *static_cast<float*>(result.GetMemoryArea()) += 0.25F;
    };
    Engine engine(MakeModel({SmallImage}, ThreeProducts()), On({{.afterPart = spoil}}));
    std::vector<std::string> lines;
    engine.SetVerifyCallback([&](const VerifyEvent& event) {
        lines.push_back(event.workload.name + (event.verdict.finding == Verdict::Finding::Agrees ? " ok " : " bad ") +
                        std::to_string(event.workload.multiplyAdds));
    });
    const Floats data = SmallIntegers(SmallImage.GetNumElements(), 1);
    engine.Run({ConstTensor(F32(SmallImage), data)});
    EXPECT_EQ(lines, (std::vector<std::string>{"conv ok 2048", "up bad 5120", "fc ok 5400"}));
}

} // namespace
} // namespace ulna::test
