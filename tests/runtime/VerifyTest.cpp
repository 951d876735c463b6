// Faults are planted in one layer of a mock backend, and the verdicts must lead to them.
#include "backends/reference/Elements.hpp"
#include "backends/reference/RefBackend.hpp"
#include "support/MockBackend.hpp"
#include "support/Models.hpp"
#include "tensor/Half.hpp"

#include <ulna/Verify.hpp>

#include <gtest/gtest.h>

#include <random>

namespace ulna::test
{
namespace
{

using enum Verdict::Finding;
using Operands = Span<ConstTensor>;
using Fault = std::function<void(const Layer&, Operands, const Tensor&)>;

OwnedTensor Noise(const TensorInfo& info, float range, unsigned seed)
{
    std::mt19937 random(seed);
    OwnedTensor tensor(info);
    for (std::uint64_t i = 0; i < info.GetNumElements(); ++i)
        reference::StoreReal(tensor, i, range * (static_cast<double>(random()) * 0x1p-31 - 1));
    return tensor;
}

ValueId Weights(Net& net, const TensorInfo& info, float range)
{
    return net.builder.AddConstant(info, Noise(info, range, info.GetNumElements()).GetMemoryArea());
}

/// Four convolutions, "c0" to "c3", each with a Relu, and a Floor of their result.
Model Stack(DataType type = DataType::Float32)
{
    const TensorInfo image({1, 6, 6, 16}, type, 1.0F / 64);
    return MakeTypedModel({image}, [=](Net& net, Values x) {
        const DataType biasType = image.IsQuantized() ? DataType::Signed32 : type;
        for (unsigned k = 0; k < 4; ++k)
        {
            const ValueId filters = Weights(net, {{16, 3, 3, 16}, type, 1.0F / 512}, 0.2F);
            const ValueId bias = Weights(net, {{16}, biasType}, image.IsQuantized() ? 3000 : 0.1F);
            const ConvolutionDescriptor same = {{.padBefore = {1, 1}, .padAfter = {1, 1}}};
            x[0] = net.Relu(net.As("c" + std::to_string(k)).Layer(same, {x[0], filters, bias}, {image}));
        }
        return Values{x[0], net.Layer(UnaryDescriptor{UnaryFunction::Floor}, {x[0]})};
    });
}

std::vector<Verdict> FindFaults(const Model& model, const Abilities& mock)
{
    Engine engine(model, On({mock}));
    std::vector<Verdict> faults;
    unsigned checked = 0;
    engine.SetVerifyCallback([&](const VerifyEvent& event) {
        ++checked;
        if (event.verdict.finding != Agrees)
            faults.push_back(event.verdict);
    });
    std::vector<OwnedTensor> inputs;
    for (const TensorSpec& input : model.GetInputs())
        inputs.push_back(Noise(input.info, 1, 7));
    engine.Run(std::vector<ConstTensor>(inputs.begin(), inputs.end()));
    EXPECT_GT(checked, 0U);
    return faults;
}

/// "c1 differs", for each fault.
std::string Summarize(const Model& model, const Abilities& mock)
{
    std::string text;
    for (const Verdict& fault : FindFaults(model, mock))
        text += fault.layer + (fault.finding == Differs ? " differs" : fault.finding == MakesNaN ? " NaN" : " changed");
    return text;
}

Fault In(const std::string& name, const Fault& fault)
{
    return [=](const Layer& layer, Operands operands, const Tensor& result) {
        if (layer.GetName() == name)
            fault(layer, operands, result);
    };
}

/// To the largest element, which no Relu hides.
Fault Add(double amount)
{
    return [=](const Layer&, Operands, const Tensor& result) {
        std::uint64_t peak = 0;
        for (std::uint64_t i = 0; i < result.GetNumElements(); ++i)
            peak = reference::LoadReal(result, i) > reference::LoadReal(result, peak) ? i : peak;
        reference::StoreReal(result, peak, reference::LoadReal(result, peak) + amount);
    };
}

void DropBias(const Layer& layer, Operands operands, const Tensor& result)
{
    reference::Evaluate(layer.GetOperation(), {operands[0], operands[1]}, {result});
}

/// Takes the image's last pixel for padding.
void MissEdge(const Layer& layer, Operands operands, const Tensor& result)
{
    const OwnedTensor image(operands[0].GetInfo());
    for (std::uint64_t i = 0, count = image.GetNumElements(); i < count; ++i)
        reference::StoreReal(image, i, i + 16 < count ? reference::LoadReal(operands[0], i) : 0);
    reference::Evaluate(layer.GetOperation(), {image, operands[1], operands[2]}, {result});
}

void RoundToHalves(const Layer&, Operands, const Tensor& result)
{
    auto* first = static_cast<float*>(result.GetMemoryArea());
    std::transform(first, first + result.GetNumElements(), first, [](float x) { return HalfToFloat(FloatToHalf(x)); });
}

/// As a product whose data has been rounded to so many bits.
Fault RoundData(unsigned bits)
{
    return [=](const Layer& layer, Operands operands, const Tensor& result) {
        const auto* data = static_cast<const float*>(operands[0].GetMemoryArea());
        Floats rounded(data, data + operands[0].GetNumElements());
        const float step = std::ranges::max(rounded) / static_cast<float>((1 << (bits - 1)) - 1);
        std::ranges::transform(rounded, rounded.begin(), [&](float x) { return std::rint(x / step) * step; });
        reference::Evaluate(layer.GetOperation(),
                            {ConstTensor(operands[0].GetInfo(), rounded), operands[1], operands[2]}, {result});
    };
}

TEST(Verify, NamesTheOneLayerAtFaultAloneFusedOrCompiled)
{
    for (const Merging merging : {Merging::None, Merging::FusePairs, Merging::PreCompile})
    {
        for (const DataType type : {DataType::Float32, DataType::QAsymmS8})
        {
            const Model model = Stack(type);
            Abilities mock = {.maps = false, .inPlace = true, .merging = merging};
            EXPECT_EQ(Summarize(model, mock), "");
            // A thousandth of a typical result, or one step.
            for (const Fault& fault :
                 {Add(type == DataType::Float32 ? 1e-3 : -1.0 / 64), Fault(DropBias), Fault(MissEdge)})
            {
                mock.afterPart = In("c2", fault);
                EXPECT_EQ(Summarize(model, mock), "c2 differs");
            }
        }
    }
}

TEST(Verify, GivesTheElementBothValuesAndTheTolerance)
{
    const Fault fault = [](const Layer&, Operands, const Tensor& result) {
        static_cast<float*>(result.GetMemoryArea())[(2 * 6 + 5) * 16 + 3] += 0.5F;
    };
    const std::vector<Verdict> faults = FindFaults(Stack(), {.afterPart = In("c1", fault)});
    ASSERT_EQ(faults.size(), 1U);
    EXPECT_EQ(faults[0].element, (std::vector<unsigned>{0, 2, 5, 3}));
    EXPECT_NEAR(faults[0].found - faults[0].expected, 0.5, 1e-6);
    EXPECT_GT(faults[0].tolerance, 0);
    EXPECT_LT(faults[0].tolerance, 1e-4);
    EXPECT_EQ(faults[0].elementsAtFault, 1U);
}

TEST(Verify, FindsAFaultThatOnlyTheFusedKernelHas)
{
    const auto spoil = [](const Layer& layer, const QueueDescriptor& queue) {
        if (layer.GetName() == "c1" && !layer.GetParts().empty())
            *static_cast<float*>(queue.m_Outputs[0]->Map()) += 1e-3F;
    };
    EXPECT_EQ(Summarize(Stack(), {.merging = Merging::FusePairs, .afterWorkload = spoil}), "c1 differs");
}

TEST(Verify, BlamesANaNOnItsMakerAndNotOnThoseThatPassItOn)
{
    EXPECT_EQ(Summarize(Stack(), {.afterPart = In("c1", Add(std::nan("")))}), "c1 NaN");
    const Model model = MakeModel({{9}}, [](Net& net, const Values& x) {
        const ValueId shifted = net.Add(x[0], net.Constant({9}));
        return Values{net.Neg(net.As("root").Layer(UnaryDescriptor{UnaryFunction::Sqrt}, {shifted}))};
    });
    for (const Merging merging : {Merging::None, Merging::PreCompile})
        EXPECT_EQ(Summarize(model, {.merging = merging}), "root NaN");
}

TEST(Verify, FindsAWriteIntoATensorThatIsStillNeeded)
{
    const Model model = MakeModel({{9}}, [](Net& net, const Values& x) {
        const ValueId shared = net.Neg(x[0]);
        const ValueId size = net.As("careless").Abs(shared);
        return Values{net.As("victim").Add(shared, size)};
    });
    const auto spoil = [](const Layer& layer, const QueueDescriptor& queue) {
        if (layer.GetName() == "careless")
            *static_cast<float*>(queue.m_Inputs[0]->Map()) = 5;
    };
    EXPECT_EQ(Summarize(model, {.afterWorkload = spoil}), "victim changed");
}

TEST(Verify, AllowsWhatAWorkloadStatesAndNoMore)
{
    struct Liberty
    {
        DataType type;
        Precision precision;
        Fault taken;
        Fault exceeded;
    };
    for (const auto& [type, precision, taken, exceeded] :
         {Liberty{DataType::QAsymmS8, {.steps = 1}, Add(-1.0 / 64), Add(-2.0 / 64)},
          Liberty{DataType::Float32, {.floats = DataType::Float16}, RoundToHalves, DropBias},
          Liberty{DataType::Float32, {.dataBits = 8}, RoundData(8), RoundData(4)}})
    {
        for (const Merging merging : {Merging::None, Merging::PreCompile})
        {
            const Model model = Stack(type);
            EXPECT_EQ(Summarize(model, {.merging = merging, .afterPart = In("c2", taken)}), "c2 differs");
            EXPECT_EQ(Summarize(model, {.merging = merging, .precision = precision, .afterPart = In("c2", taken)}), "");
            EXPECT_EQ(Summarize(model, {.merging = merging, .precision = precision, .afterPart = In("c2", exceeded)}),
                      "c2 differs");
        }
    }
}

/// Whole weights on whole numbers put every sum right on a jump of Floor, and a rounding decides the side.
TEST(Verify, LetsARoundingInAGroupCrossAJump)
{
    const Model model = MakeModel({{1, 4, 4, 8}}, [](Net& net, const Values& x) {
        const ValueId whole = net.Layer(UnaryDescriptor{UnaryFunction::Sign}, {x[0]});
        return Values{net.Layer(UnaryDescriptor{UnaryFunction::Floor}, {net.As("sums").Convolve(whole, 8, 3)})};
    });
    EXPECT_EQ(Summarize(model, {.merging = Merging::PreCompile, .afterPart = In("sums", Add(-2e-6))}), "");
    EXPECT_EQ(Summarize(model, {.merging = Merging::PreCompile, .afterPart = In("sums", Add(-0.01))}), "sums differs");
}

TEST(Verify, HoldsTheLayersOfATransformerTightly)
{
    const Model model = MakeModel({{1, 12, 4, 16}}, [](Net& net, const Values& x) {
        const ValueId normal = net.As("norm").Layer(NormalizationDescriptor{1e-5F}, {x[0]});
        const ValueId mixed = net.As("attention").Layer(AttentionDescriptor{0.25F}, {normal, normal, x[0]});
        const ValueId bent = net.As("gelu").Layer(UnaryDescriptor{UnaryFunction::Gelu}, {mixed});
        const ValueId shares = net.As("softmax").Layer(SoftmaxDescriptor{}, {bent});
        return Values{net.As("mean").Layer(ReduceDescriptor{ReduceFunction::Mean, {false, true}}, {shares}),
                      net.As("logarithm").Layer(LogSoftmaxDescriptor{}, {bent})};
    });
    for (const std::string name : {"norm", "attention", "gelu", "softmax", "logarithm", "mean"})
        EXPECT_EQ(Summarize(model, {.afterPart = In(name, Add(2e-4))}), name + " differs");
}

TEST(Verify, HoldsTheLayersOfADecoderTightly)
{
    const Model model = MakeModel({{2, 5, 4, 16}, {2, 12, 2, 16}, {1, 5, 1, 6}, {4}}, [](Net& net, const Values& x) {
        const auto count = [&](std::int32_t n) { return net.builder.AddConstant({{1}, DataType::Signed32}, &n); };
        const ValueId queries = net.As("rotary").Layer(RotaryDescriptor{12}, {x[0], x[2], net.Neg(x[2])});
        // The last rows of the cache are spare, and the first query sees no key.
        const ValueId cache = net.Pad(x[1], {.after = {0, 3}}, 1e30F);
        const DecoderAttentionDescriptor layer = {.layer = {0.25F}, .window = 3, .softcap = 2, .hasSinks = true};
        return Values{net.As("attention").Layer(layer, {queries, cache, cache, count(-1), count(12), x[3]})};
    });
    EXPECT_EQ(Summarize(model, {.afterPart = In("attention", Add(1e-7))}), "");
    for (const std::string name : {"rotary", "attention"})
        EXPECT_EQ(Summarize(model, {.afterPart = In(name, Add(2e-4))}), name + " differs");
}

/// The data's rounding to int8 moves each result by about 0.01, but is the same on every backend.
TEST(Verify, HoldsAProductOfRoundedBlocksTightly)
{
    const Model model = MakeModel({{3, 40}}, [](Net& net, const Values& x) {
        const DynamicBlockMatMulDescriptor layer = {{.shape = {6, 40}, .bits = 8, .isSigned = false, .block = {1, 32}}};
        const Values inputs = {x[0], Weights(net, {{240}, DataType::Unsigned8}, 127), Weights(net, F32({6, 2}), 0.01F),
                               Weights(net, F32({6, 2}), 0)};
        return Values{net.As("product").Layer(layer, inputs)};
    });
    EXPECT_EQ(Summarize(model, {.afterPart = In("product", Add(1e-7))}), "");
    EXPECT_EQ(Summarize(model, {.afterPart = In("product", Add(5e-4))}), "product differs");
}

} // namespace
} // namespace ulna::test
