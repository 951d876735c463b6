#include "runtime/ModelState.hpp"
#include "support/Allocations.hpp"
#include "support/CallerBuffer.hpp"
#include "support/Expect.hpp"
#include "support/MockBackend.hpp"

#include <thread>

namespace ulna::test
{
namespace
{

const TensorShape Image = {1, 8, 8, 4};

Values Network(Net& net, const Values& in)
{
    const ValueId padded = net.As("pad").Pad(in[0], {{0, 1, 1}, {0, 1, 1}});
    const ValueId first = net.As("conv1").Convolve(padded, 16, 3);
    const ValueId skip = net.As("relu").Relu(first);
    const ValueId second = net.As("conv2").Convolve(skip, 16, 3, 5);
    const ValueId sum = net.As("add").Add(second, net.Constant({1, 1, 1, 16}));
    const ValueId joined = net.As("cat").Concat({sum, skip}, 3);
    return {net.As("out").Neg(joined)};
}

TEST(Engine, RefusesTensorsThatDoNotFitAndNamesThem)
{
    Engine engine(MakeModel({Image}, Network), OnCpuAcc());
    const OwnedTensor input(F32(Image));
    EXPECT_REFUSAL(InvalidArgumentException, "test: it has 1 input, but got 2", engine.Run({input, input}));
    EXPECT_REFUSAL(InvalidArgumentException, "it has 1 output, but got 0", engine.Run({input}, {}));
    EXPECT_REFUSAL(InvalidArgumentException, "input 'in0' expects float32 [1,8,8,4], but got int32 [1,8,8,4]",
                   engine.Inspect({{Image, DataType::Signed32}}));
    EXPECT_REFUSAL(InvalidArgumentException, "but got float32 [8,8,4]", engine.Inspect({F32({8, 8, 4})}));
    EXPECT_REFUSAL(InvalidArgumentException, "output 'out' is float32 [1,10,10,32], but its buffer is",
                   engine.Run({input}, {input}));
    Verify(engine);

    const auto fixed = [](Net& net, const Values& in) { return Values{net.Reshape(in[0], {2, 2})}; };
    EXPECT_REFUSAL(LayerValidationException, "input 'in0' is declared as float32 [4] and cannot take float32 [5]",
                   Engine(MakeModel({{4}}, fixed)).Inspect({F32({5})}));
}

TEST(Engine, HoldsInputsToTheirFixedSizesUnlessAskedToResize)
{
    const Model model = MakeModel({{4}}, [](Net& net, const Values& in) { return Values{net.Neg(in[0])}; });
    const Floats five = {1, 2, 3, 4, 5};
    const ConstTensor input(F32({5}), five);
    const OwnedTensor output(F32({5}));
    Engine engine(model);
    EXPECT_REFUSAL(InvalidArgumentException, "input 'in0' expects float32 [4], but got float32 [5]",
                   engine.Run({input}));
    EXPECT_REFUSAL(InvalidArgumentException, "EngineOptions::allowResize", engine.Run({input}, {output}));
    EXPECT_REFUSAL(InvalidArgumentException, "Engine::Inspect()", engine.GetOutputInfos({F32({5})}));
    EXPECT_EQ(ToFloats(Engine(model, {.allowResize = true}).Run({input})[0]), (Floats{-1, -2, -3, -4, -5}));

    engine.Inspect({F32({5})});
    engine.Run({input}, {output});
    const std::size_t warm = CountAllocations();
    engine.Run({input}, {output});
    EXPECT_EQ(CountAllocations(), warm);
    EXPECT_EQ(ToFloats(output), (Floats{-1, -2, -3, -4, -5}));
    EXPECT_REFUSAL(InvalidArgumentException, "allowResize", engine.KnowsOutputInfos({F32({6})}));
}

TEST(Engine, RunsWithEmptyAndUnusedTensors)
{
    const auto build = [](Net& net, const Values& in) { return Values{net.Concat({in[0], net.Neg(in[1])}, 0), in[0]}; };
    for (EngineOptions options : {OnCpuAcc(), OnCpuRef()})
    {
        options.allowResize = true;
        Engine engine(MakeModel({{0, 3}, {2, 3}, {1}}, build), options);
        EXPECT_EQ(ListCopies(Verify(engine)), "") << "a copy of no bytes is no copy";
        EXPECT_EQ(Verify(engine, {{0, 3}, {0, 3}}).arenaBytes, 0U);
    }
}

TEST(Engine, ChoosesBackendsByIdAndSkipsUnavailableOnes)
{
    const Model model = MakeModel({Image}, Network);
    const Abilities absent = {.unavailableReason = "no device"};
    Engine engine(model, On({absent}, {"CpuRef", "CpuRef"}));
    EXPECT_EQ(engine.GetWarnings(), std::vector<std::string>{"backend Mock is unavailable: no device"});
    EXPECT_EQ(Verify(engine).layers[0].backend, "CpuRef");
    EXPECT_REFUSAL(InvalidArgumentException, "no device", Engine(model, On({absent})));
    EXPECT_REFUSAL(InvalidArgumentException, "no backend 'Npu'; there are CpuAcc, CpuRef",
                   Engine(model, On({}, {"Npu"})));
    EXPECT_REFUSAL(InvalidArgumentException, "duplicate id", Engine(model, On({{.id = "CpuRef"}})));
}

TEST(PlanCache, KeepsThePlansThatWereUsedLast)
{
    unsigned lowered = 0;
    const auto build = [&](Net& net, const Values& in) {
        ++lowered;
        net.builder.Shape(in[0])[0].Pin(); // So each size needs a variant of its own.
        return Values{net.Neg(in[0])};
    };
    Engine engine(MakeModel({{1}}, build), {.planCacheSize = 2, .allowResize = true});
    std::string compiled;
    for (const unsigned size : {1U, 2U, 1U, 3U, 1U, 2U})
    {
        lowered = 0;
        EXPECT_EQ(engine.GetOutputInfos({F32({size})})[0], F32({size}));
        compiled += std::to_string(lowered);
    }
    EXPECT_EQ(compiled, "110101");
}

TEST(PlanCache, PlansAreBoundAgainWhenTheArenaGrows)
{
    const Abilities keepsAddresses = {.importFlags = 0, .replacesHandles = false, .scratch = {300, 64}};
    for (EngineOptions options : {OnCpuAcc(), On({keepsAddresses})})
    {
        options.allowResize = true;
        Engine engine(MakeModel({Image}, Network), options);
        const std::uint64_t small = Verify(engine).arenaBytes;
        EXPECT_GT(Verify(engine, {{2, 12, 9, 4}}).arenaBytes, small);
        EXPECT_EQ(Verify(engine).arenaBytes, small);
    }
}

TEST(Weights, ArePackedOnceOverShapesAndClonesAndNotForInspection)
{
    const Model model = MakeModel({Image}, Network);
    const WeightStore& store = *ModelState::Of(model).weights;
    Engine engine(model, {.threads = 1, .planCacheSize = 1, .allowResize = true});
    EXPECT_EQ(engine.Inspect({F32(Image)}).weightBytes, 4U * (16 * 9 * 4 + 16 * 9 * 16 + 3 * 16));
    EXPECT_EQ(store.GetPackCount(), 0U);
    Verify(engine);
    const std::size_t packed = store.GetPackCount();
    EXPECT_GE(packed, 2U);
    Verify(engine, {{2, 8, 8, 4}});
    Engine clone = engine.Clone();
    Verify(clone, {{3, 8, 8, 4}});
    EXPECT_EQ(store.GetPackCount(), packed);
}

TEST(Engine, ASteadyStateRunAllocatesNothing)
{
    const TensorShape large = {1, 24, 24, 4};
    const std::pair<BackendId, unsigned> cases[] = {{"CpuAcc", 1}, {"CpuAcc", 2}, {"CpuRef", 1}};
    for (const auto& [backend, threads] : cases)
    {
        Engine engine(MakeModel({large}, Network), {.threads = threads, .backends = {backend}});
        for (const Arrangement& arrangement : {Arrangement{}, Arrangement{.gap = 4}, Arrangement{.shift = 1}})
        {
            const CallerBuffer in(large, arrangement);
            const CallerBuffer out({1, 26, 26, 32}, arrangement);
            const std::size_t cold = CountAllocations();
            engine.Run({in.Get()}, {out.Get()});
            const std::size_t warm = CountAllocations();
            engine.Run({in.Get()}, {out.Get()});
            EXPECT_EQ(CountAllocations(), warm) << backend.Get();
            EXPECT_GT(warm, cold) << "the counter must see the library's allocations";
        }
    }
}

TEST(Engine, ThreadsTakeTurnsOnOneEngineAndRunAtOnceOnClones)
{
    Engine engine(MakeModel({Image}, Network), {.threads = 2, .allowResize = true});
    EXPECT_EQ(engine.Clone().GetNumThreads(), 2U);
    const auto work = [&](unsigned index) {
        Engine clone = engine.Clone();
        for (unsigned run = 0; run < 6; ++run)
            Verify(run % 3 == 0 ? clone : engine, {{1, 2 + index, 2 + run % 2, 4}});
    };
    std::vector<std::jthread> threads;
    for (unsigned index = 0; index < 4; ++index)
        threads.emplace_back(work, index);
}

TEST(DebugCallback, SeesEveryTensorOfTheModelIfIntermediatesAreKept)
{
    const Floats input = SmallIntegers(Image.GetNumElements(), 1);
    Graph graph = MakeGraph({Image}, Network);
    graph.outputs.clear();
    for (const Node& node : graph.nodes)
        graph.outputs.push_back(node.outputs[0]);

    for (EngineOptions options : {OnCpuAcc(), On({{.accepts = Named("conv"), .pads = true}}, {"CpuAcc"})})
    {
        options.keepIntermediates = true;
        Engine engine(MakeModel({Image}, Network), options);
        std::string names;
        std::vector<Floats> seen;
        engine.SetDebugCallback([&](const DebugEvent& event) {
            names += event.layerName + (event.guid == 0 ? "(view) " : " ");
            EXPECT_EQ(event.tensorName, event.layerName);
            seen.push_back(ToFloats(event.tensor));
        });
        engine.Run({{F32(Image), input}});
        engine.SetDebugCallback({});
        engine.Run({{F32(Image), input}});
        EXPECT_EQ(names, "pad conv1 relu conv2 add cat(view) out ");
        EXPECT_EQ(seen, Interpret(graph, {input}));
    }
}

TEST(DebugCallback, MayAbandonARun)
{
    Engine engine(MakeModel({Image}, Network), OnCpuAcc());
    engine.SetDebugCallback([](const DebugEvent&) { throw std::runtime_error("enough"); });
    EXPECT_REFUSAL(std::runtime_error, "enough", Verify(engine));
    engine.SetDebugCallback({});
    Verify(engine);
}

} // namespace
} // namespace ulna::test
