// Rewrites keep the model's numbers under harsh constants, and the two checks that say so can fail.
#include "backends/reference/RefBackend.hpp"
#include "compiler/HarshGraphs.hpp"
#include "compiler/rewrites/Rewriter.hpp"
#include "graph/compose/Arithmetic.hpp"
#include "runtime/Plan.hpp"

#include <gtest/gtest.h>

namespace ulna::test
{
namespace
{

using rewrites::Effect;
using rewrites::Match;
using rewrites::Patch;
using rewrites::Rewriter;
using rewrites::Rule;

constexpr unsigned HarshSeeds = 1500;

Floats RunRewritten(const HarshCase& drawn, const RewriteOptions& options)
{
    SymGraph graph = drawn.graph;
    Rewrite(graph, options);
    return Interpret(Concrete(graph), {drawn.input})[0];
}

/// Runs the case on CpuRef as `ulna verify` does, and gives the faults that it finds in rewrites.
std::vector<Verdict> AuditCase(const HarshCase& drawn, const RewriteOptions& options)
{
    const Targets targets({reference::CreateBackend()}, {});
    const verify::WrittenGraph written = {drawn.graph, options};
    SymGraph graph = drawn.graph;
    Rewrite(graph, options);
    MarkStrictLayers(graph, options);
    Plan plan(Compile(Concrete(graph), targets, {}, options.folder), targets, {}, &written);
    std::vector<Verdict> faults;
    Observers observers;
    observers.verify = [&](const VerifyEvent& event) {
        if (event.verdict.finding == Verdict::Finding::RewriteDiffers)
            faults.push_back(event.verdict);
    };
    const OwnedTensor output(plan.GetOutputInfo(0));
    const ConstTensor input(drawn.graph.values[drawn.graph.inputs[0]].info, drawn.input.data());
    UndoLog log;
    plan.Run({Buffer(input)}, {Buffer(output)}, false, observers, log);
    return faults;
}

TEST(Numerics, RewrittenGraphsAgreeWithTheWrittenOnesInFloat64)
{
    unsigned shortened = 0;
    for (unsigned seed = 0; seed < HarshSeeds; ++seed)
    {
        const HarshCase drawn = MakeHarshCase(seed);
        SymGraph graph = drawn.graph;
        Rewrite(graph, {reference::Evaluate});
        shortened += graph.nodes.size() < drawn.graph.nodes.size();
        EXPECT_EQ(drawn.FindFault(Interpret(Concrete(graph), {drawn.input})[0]), "") << "seed " << seed;
        for (const Verdict& fault : AuditCase(drawn, {reference::Evaluate}))
            ADD_FAILURE() << "seed " << seed << ": " << drawn.description << fault.rule << " gives " << fault.found
                          << " for " << fault.expected << " within " << fault.tolerance;
    }
    // Rules that never applied would pass too.
    EXPECT_GT(shortened, HarshSeeds / 5);
}

TEST(Numerics, StrictMathKeepsEveryBit)
{
    for (unsigned seed = 0; seed < HarshSeeds / 5; ++seed)
    {
        HarshCase drawn = MakeHarshCase(seed);
        const Floats written = Interpret(Concrete(drawn.graph), {drawn.input})[0];
        drawn.expected.assign(written.begin(), written.end());
        drawn.tolerances.assign(written.size(), 0);
        EXPECT_EQ(drawn.FindFault(RunRewritten(drawn, {.folder = reference::Evaluate, .strictMath = true})), "")
            << "seed " << seed;
    }
}

/// (x - a) / b as x / b - a / b, whatever the constants are.
Patch DistributeAlways(Rewriter& graph, const SymNode& node)
{
    using enum BinaryFunction;
    const Match<BinaryDescriptor> quotient(&node);
    const auto difference = graph.Producer<BinaryDescriptor>(quotient.Input(0));
    if (quotient->function != Div || !difference || difference->function != Sub ||
        !graph.GetConstant(difference.Input(1)))
        return {};
    const auto divided = [&](ValueId x) { return compose::Binary(graph, Div, x, quotient.Input(1)); };
    return compose::Binary(graph, Sub, divided(difference.Input(0)), divided(difference.Input(1)));
}

/// x / b as x * (1 / b). That is off by one rounding at most, which only a step shows.
Patch MultiplyByReciprocal(Rewriter& graph, const SymNode& node)
{
    using enum BinaryFunction;
    if (node.operation.As<BinaryDescriptor>()->function != Div || !graph.GetConstant(node.inputs[1]) ||
        !graph.IsStrict(node.outputs[0]))
        return {};
    const ValueId one = compose::Scalar(graph, F32({}), 1);
    return compose::Binary(graph, Mul, node.inputs[0], compose::Binary(graph, Div, one, node.inputs[1]));
}

TEST(Numerics, APlantedRuleFailsThePropertyAndIsNamedByVerification)
{
    for (const Rule& rule : {Rule{LayerKind::Binary, DistributeAlways, "distribute", Effect::Regroups},
                             Rule{LayerKind::Binary, MultiplyByReciprocal, "reciprocal", Effect::Keeps}})
    {
        const RewriteOptions options = {.folder = reference::Evaluate, .extraRules = {&rule, 1}};
        unsigned failures = 0;
        unsigned found = 0;
        for (unsigned seed = 0; seed < HarshSeeds && failures < 20; ++seed)
        {
            const HarshCase drawn = MakeHarshCase(seed);
            if (drawn.FindFault(RunRewritten(drawn, options)).empty())
                continue;
            ++failures;
            const std::vector<Verdict> faults = AuditCase(drawn, options);
            found += !faults.empty();
            for (const Verdict& fault : faults)
            {
                EXPECT_EQ(fault.rule, rule.name);
                EXPECT_TRUE(fault.layer.starts_with("link")) << fault.layer;
            }
        }
        EXPECT_EQ(failures, 20) << rule.name;
        // Verification judges one patch at a time, so it lets pass an error of a few roundings that the property sees.
        EXPECT_GT(found, failures / 2) << rule.name;
    }
}

/// For each convolution of the graph in turn, whether backends are told that it is strict.
std::vector<bool> FindStrictConvolutions(const std::function<ValueId(Net&, ValueId)>& build,
                                         std::size_t firstCarriedOutput = 1)
{
    SymGraph graph =
        MakeSymGraph({{1, 4, 4, 2}}, [&](Net& net, const Values& in) { return Values{build(net, in[0])}; });
    MarkStrictLayers(graph, {.folder = reference::Evaluate, .firstCarriedOutput = firstCarriedOutput});
    std::vector<bool> marks;
    for (const SymNode& node : graph.nodes)
    {
        if (node.Kind() == LayerKind::Convolution)
            marks.push_back(node.isStrict);
    }
    return marks;
}

TEST(Numerics, AStepMakesStrictAllThatCouldBeExactBeforeIt)
{
    using Marks = std::vector<bool>;
    using enum UnaryFunction;
    const auto then = [](UnaryFunction function) {
        return [function](Net& net, ValueId x) { return compose::Unary(net.builder, function, net.Convolve(x, 2, 3)); };
    };
    for (const UnaryFunction function : {Floor, Ceil, Round, Sign, Sqrt, Log})
        EXPECT_EQ(FindStrictConvolutions(then(function)), Marks{true});
    EXPECT_EQ(FindStrictConvolutions(then(Tanh)), Marks{false});
    EXPECT_EQ(FindStrictConvolutions(then(Tanh), 0), Marks{true});

    const auto twice = [&](Net& net, ValueId x) { return then(Floor)(net, net.Relu(net.Convolve(x, 2, 3))); };
    EXPECT_EQ(FindStrictConvolutions(twice), (Marks{true, true}));
    const auto thenTrained = [](Net& net, ValueId x) {
        const Floats trained = {0.3F, -0.7F, 0.11F, 1.9F};
        const ValueId weights = net.builder.AddConstant(F32({2, 1, 1, 2}), trained.data());
        return compose::Unary(net.builder, Floor, net.Layer(ConvolutionDescriptor{}, {net.Convolve(x, 2, 3), weights}));
    };
    EXPECT_EQ(FindStrictConvolutions(thenTrained), (Marks{false, true}));

    const auto absorbed = [](const Operation& operation, const TensorInfo& like = {}) {
        return FindStrictConvolutions(
            [&](Net& net, ValueId x) { return net.Layer(operation, {net.Convolve(x, 2, 3)}, {like}); });
    };
    EXPECT_EQ(absorbed(ArgReduceDescriptor{.axis = 3}), Marks{false});
    EXPECT_EQ(absorbed(ConvertDescriptor{DataType::QAsymmS8}, TensorInfo({}, DataType::QAsymmS8, 0.5F, 0)),
              Marks{false});
    EXPECT_EQ(absorbed(ConvertDescriptor{DataType::Signed32}), Marks{true});
    const auto testsForNaN = [](Net& net, ValueId x) {
        x = net.Convolve(x, 2, 3);
        return compose::Compare(net.builder, CompareFunction::NotEqual, x, x);
    };
    EXPECT_EQ(FindStrictConvolutions(testsForNaN), Marks{false});
}

} // namespace
} // namespace ulna::test
