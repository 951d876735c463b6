// Float16 layers stay float16 on a backend that computes in it, and are widened for the others.
#include "backends/reference/Elements.hpp"
#include "graph/compose/Compose.hpp"
#include "graph/compose/Spatial.hpp"
#include "support/Expect.hpp"
#include "support/MockBackend.hpp"
#include "support/Models.hpp"

#include <ulna/Verify.hpp>

namespace ulna::test
{
namespace
{

TensorInfo F16(const TensorShape& shape) { return {shape, DataType::Float16}; }

/// Adds layers as the readers do, with a model's layer as the origin of its conversions.
struct HalfNet
{
    void Begin(const char* name) const { net.builder.BeginLayer(name, "operator"); }
    ValueId Constant(const TensorShape& shape) const
    {
        return compose::Convert(net.builder, net.Constant(shape, 5), DataType::Float16);
    }
    ValueId Apply(const char* name, const Operation& operation, const Values& inputs) const
    {
        Begin(name);
        return net.builder.Add(operation, inputs);
    }
    /// Of a channels-first image.
    ValueId Convolve(const char* name, ValueId x) const
    {
        Begin(name);
        const ConvolutionDescriptor same = {{.padBefore = {1, 1}, .padAfter = {1, 1}}};
        x = compose::MatMulOrConvolution(net.builder, same, compose::Transpose(net.builder, x, {0, 2, 3, 1}),
                                         Constant({4, 3, 3, 4}), Constant({4}), F16({}));
        return compose::Transpose(net.builder, x, {0, 3, 1, 2});
    }

    Net& net;
};

/// Its numbers are small integers throughout, so that float16 and float32 give the same.
Model ResidualBlock()
{
    return MakeTypedModel({F16({1, 4, 5, 5})}, [](Net& net, const Values& in) {
        const HalfNet half = {net};
        ValueId x = half.Convolve("c1", in[0]);
        x = half.Apply("relu", UnaryDescriptor{UnaryFunction::Clamp, 0, 6}, {x});
        x = half.Apply("add", BinaryDescriptor{}, {half.Convolve("c2", x), in[0]});
        x = half.Apply("sum", ReduceDescriptor{ReduceFunction::Sum, {false, false, true, false}}, {x});
        return Values{half.Apply("abs", UnaryDescriptor{UnaryFunction::Abs}, {x})};
    });
}

struct Float16Outcome
{
    std::vector<double> results;
    std::string layers; ///< "name:backend:type" of each that is not a copy or a rearrangement.
    std::size_t converts = 0;
};

/// Also holds each workload to CpuRef.
Float16Outcome RunHalves(const Model& model, const EngineOptions& options)
{
    Engine engine(model, options);
    engine.SetVerifyCallback([](const VerifyEvent& event) {
        EXPECT_EQ(event.verdict.finding, Verdict::Finding::Agrees) << event.workload.name;
    });
    const OwnedTensor input(model.GetInputs()[0].info);
    const Floats numbers = SmallIntegers(input.GetNumElements(), 1, 2);
    for (std::size_t k = 0; k < numbers.size(); ++k)
        reference::StoreReal(input, k, numbers[k]);
    Float16Outcome outcome;
    for (const OwnedTensor& output : engine.Run({input}))
    {
        for (std::uint64_t k = 0; k < output.GetNumElements(); ++k)
            outcome.results.push_back(reference::LoadReal(output, k));
    }
    const PlanReport report = engine.Inspect({input.GetInfo()});
    outcome.converts = CountLayers(report, "Convert");
    for (const PlanReport::Layer& layer : report.layers)
    {
        if (layer.type == "Convert" || layer.type == "Transpose" || layer.type == "Reshape" ||
            layer.type.starts_with("Mem"))
            continue;
        const DataType type = report.values[layer.inputs[0]].info.GetDataType();
        outcome.layers += layer.name + ":" + layer.backend + (type == DataType::Float16 ? ":16 " : ":32 ");
    }
    return outcome;
}

bool IsInFloat16(const Layer& layer)
{
    const auto isWide = [](const Port& port) { return port.info.GetDataType() == DataType::Float32; };
    return std::ranges::none_of(layer.GetInputs(), isWide) && std::ranges::none_of(layer.GetOutputs(), isWide);
}

TEST(Float16, ABackendThatComputesInItGetsNoConversion)
{
    const Float16Outcome outcome =
        RunHalves(ResidualBlock(), On({{.id = "H", .accepts = IsInFloat16, .computesInFloat16 = true}}));
    EXPECT_EQ(outcome.layers, "c1:H:16 relu:H:16 c2:H:16 add:H:16 sum:H:16 abs:H:16 ");
    EXPECT_EQ(outcome.converts, 0U);
    EXPECT_EQ(outcome.results, RunHalves(ResidualBlock(), OnCpuRef()).results);
}

TEST(Float16, AnyOtherBackendGetsFloat32WithConversionsAtTheEnds)
{
    const Float16Outcome outcome =
        RunHalves(ResidualBlock(), On({{.id = "W"}, {.id = "H", .computesInFloat16 = true}}));
    EXPECT_EQ(outcome.layers, "c1:W:32 relu:W:32 c2:W:32 add:W:32 sum:W:32 abs:W:32 ");
    // One is of the output, and one of the input in each of its two layouts.
    EXPECT_EQ(outcome.converts, 3U);
    EXPECT_EQ(outcome.results, RunHalves(ResidualBlock(), OnCpuRef()).results);
}

TEST(Float16, ARefusedLayerIsOfferedInFloat32BeforeTheNextBackendIsAsked)
{
    const auto accepts = [](const Layer& layer) {
        return layer.GetName() != "sum" && (layer.GetName() != "c2" || !IsInFloat16(layer));
    };
    const Float16Outcome outcome =
        RunHalves(ResidualBlock(), On({{.id = "H", .accepts = accepts, .computesInFloat16 = true}}, {"CpuRef"}));
    EXPECT_EQ(outcome.layers, "c1:H:16 relu:H:16 c2:H:32 add:H:16 sum:CpuRef:32 abs:H:16 ");
    EXPECT_EQ(outcome.converts, 4U);
    EXPECT_EQ(outcome.results, RunHalves(ResidualBlock(), OnCpuRef()).results);
}

TEST(Float16, AnySplitBetweenTheTwoTypesGivesTheSameResults)
{
    const std::vector<double> expected = RunHalves(ResidualBlock(), OnCpuRef()).results;
    ForEachSeed(40, [&](unsigned seed) {
        const auto accepts = [seed](const Layer& layer) {
            const auto kind = static_cast<unsigned>(layer.GetKind());
            return Random(seed * 65536 + kind * 256 + static_cast<unsigned char>(layer.GetName().back())).OneIn(2);
        };
        EngineOptions options = On({{.accepts = accepts, .computesInFloat16 = true}}, {"CpuAcc", "CpuRef"});
        options.strictMath = seed % 2 == 1;
        EXPECT_EQ(RunHalves(ResidualBlock(), options).results, expected);
    });
}

TEST(Float16, WhatTheModelHasInFloat32StaysSo)
{
    const Model model = MakeTypedModel({F16({8})}, [](Net& net, const Values& in) {
        const HalfNet half = {net};
        const ValueId wide =
            half.Apply("cast", ConvertDescriptor{}, {half.Apply("half", BinaryDescriptor{}, {in[0], in[0]})});
        // In float16 this threshold would be 2, which some elements equal.
        const ValueId threshold = compose::Scalar(net.builder, F32({}), 2.0001);
        const ValueId less =
            half.Apply("less", CompareDescriptor{CompareFunction::Less}, {wide, net.Reshape(threshold, {1})});
        const ValueId negated = half.Apply("single", UnaryDescriptor{UnaryFunction::Neg}, {wide});
        return Values{less, half.Apply("back", ConvertDescriptor{DataType::Float16}, {negated})};
    });
    const Float16Outcome outcome = RunHalves(model, On({{.id = "H", .computesInFloat16 = true}}));
    EXPECT_EQ(outcome.layers, "half:H:16 less:H:32 single:H:32 ");
    EXPECT_EQ(outcome.results, RunHalves(model, OnCpuRef()).results);
}

} // namespace
} // namespace ulna::test
