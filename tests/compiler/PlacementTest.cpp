// Origins, the choice of backend, and substitutions.
#include "support/Expect.hpp"
#include "support/MockBackend.hpp"
#include "support/Models.hpp"

namespace ulna::test
{
namespace
{

using Names = std::vector<std::string>;
const TensorShape Image = {1, 5, 4, 3};

TEST(Origins, SurviveRewritesAndFusion)
{
    const auto build = [](Net& net, const Values& in) {
        const ValueId padded = net.As("pad").Pad(in[0], {{0, 1, 1}, {0, 1, 1}});
        const ValueId convolved = net.As("conv").Convolve(padded, 4, 3);
        return Values{net.As("relu").Relu(convolved)};
    };
    const PlanReport report = Verify({Image}, build, OnCpuAcc());
    ASSERT_EQ(report.layers.size(), 1U);
    EXPECT_EQ(report.layers[0].name, "conv");
    EXPECT_EQ(report.layers[0].type, "Convolution+Unary");
    EXPECT_EQ(report.layers[0].origins, (Names{"conv", "pad", "relu"}));
}

/// a1 -> a2 -> b1 -> a3, and a2 -> a3.
Values Detour(Net& net, const Values& in)
{
    const ValueId a1 = net.As("a1").Neg(in[0]);
    const ValueId a2 = net.As("a2").Relu(a1);
    const ValueId b1 = net.As("b1").Abs(a2);
    return {net.As("a3").Add(a2, b1)};
}

TEST(Placement, FallsBackInOrderAndKeepsEachReason)
{
    const PlanReport report = Verify(
        {Image}, Detour, On({{.id = "A", .accepts = Named("a")}, {.id = "C", .accepts = Named("c")}}, {"CpuRef"}));
    EXPECT_EQ(FindLayer(report, "a1").backend, "A");
    EXPECT_EQ(FindLayer(report, "a1").reason, "");
    EXPECT_EQ(FindLayer(report, "b1").backend, "CpuRef");
    EXPECT_EQ(FindLayer(report, "b1").reason, "A: not this one; C: not this one");
}

TEST(Placement, ListsEveryLayerThatNoBackendTakes)
{
    const auto run = [] { Verify({Image}, Detour, On({{.accepts = Named("b")}})); };
    EXPECT_REFUSAL(UnimplementedException, "layer 'a1' (Unary): Mock: not this one", run());
    EXPECT_REFUSAL(UnimplementedException, "layer 'a3' (Binary): Mock: not this one", run());
}

TEST(Placement, AFallbackFromCpuAccToCpuRefMovesNothing)
{
    const auto build = [](Net& net, const Values& in) {
        // CpuAcc needs constant filters for this.
        const ValueId x = net.Abs(in[0]);
        const TransposedConvolutionDescriptor layer = {.size = {Image[1], Image[2], 1}};
        return Values{net.Neg(net.As("product").Layer(layer, {x, x}))};
    };
    const PlanReport report = Verify({Image}, build, {.threads = 1});
    EXPECT_EQ(FindLayer(report, "product").backend, "CpuRef");
    EXPECT_CONTAINS(FindLayer(report, "product").reason, "CpuAcc: ");
    EXPECT_EQ(report.layers.size(), 3U);
    EXPECT_EQ(ListCopies(report), "");
}

TEST(Substitution, ASubgraphIsNeverLeftAndEnteredAgain)
{
    const PlanReport report =
        Verify({Image}, Detour, On({{.accepts = Named("a"), .merging = Merging::PreCompile}}, {"CpuRef"}));
    EXPECT_EQ(CountLayers(report, "PreCompiled"), 2U);
    EXPECT_EQ(FindLayer(report, "a1").origins, (Names{"a1", "a2"}));
    EXPECT_EQ(FindLayer(report, "a3").origins, Names{"a3"});
}

TEST(Substitution, ValueIdsSurviveCopiesImportsAndSharedConstants)
{
    const auto build = [](Net& net, const Values& in) {
        const ValueId constant = net.Constant(Image);
        const ValueId first = net.As("a").Add(in[0], constant);
        const ValueId second = net.As("b").Add(first, constant);
        return Values{net.As("b2").Relu(second)};
    };
    for (const Merging merging : {Merging::FusePairs, Merging::PreCompile})
    {
        for (const bool copies : {false, true})
        {
            const Abilities second = {.id = "B", .fallbackImportDisabled = copies, .merging = merging};
            const PlanReport report = Verify({Image}, build, On({{.accepts = Named("a")}, second}));
            EXPECT_EQ(FindLayer(report, "b").origins, (Names{"b", "b2"}));
        }
    }
}

TEST(Substitution, ABackendThatBreaksTheRulesIsRefused)
{
    const auto run = [](std::vector<Substitution> answer) {
        Verify({Image}, Detour, On({{.optimize = [&](const auto&, const auto&) { return answer; }}}));
    };
    EXPECT_REFUSAL(RuntimeException, "Mock substituted its layer 1 twice", run({{{0, 1}}, {{1, 2}}}));
    EXPECT_REFUSAL(RuntimeException, "Mock substituted its layer 9", run({{{9}}}));
    EXPECT_REFUSAL(RuntimeException, "leaves and comes back", run({{{1, 3}}}));
}

TEST(Substitution, ABackendGetsItsOwnOptionsAndTheEnginesResources)
{
    WorkloadContext seen;
    const auto note = [&](const Subgraph& subgraph, const WorkloadContext& context) {
        EXPECT_EQ(subgraph.outputs, Values{subgraph.layers.at(3).GetOutputs()[0].value});
        seen = context;
        return std::vector<Substitution>();
    };
    EngineOptions options = On({{.optimize = note}});
    options.threads = 3;
    options.backendOptions = {{"Mock.speed", "high"}};
    Verify({Image}, Detour, options);
    EXPECT_EQ(seen.options, (std::map<std::string, std::string>{{"speed", "high"}}));
    EXPECT_EQ(seen.threads->GetNumThreads(), 3U);
    EXPECT_EQ(seen.memory->GetMemorySpace(), "host");
}

} // namespace
} // namespace ulna::test
