// An engine compiles a model once, and resizes that plan for the sizes of each run.
#include "base/Platform.hpp"
#include "graph/compose/Term.hpp"
#include "support/Allocations.hpp"
#include "support/CallerBuffer.hpp"
#include "support/Expect.hpp"
#include "support/MockBackend.hpp"

#include <cmath>

namespace ulna::test
{
namespace
{

using compose::Term;

constexpr unsigned HeadCount = 2;
constexpr unsigned HeadDepth = 8;
constexpr unsigned ModelWidth = HeadCount * HeadDepth;
constexpr unsigned LongestText = 512;

Term Project(Net& net, const Term& x, unsigned seed)
{
    return Term(net.builder, net.Layer(MatMulDescriptor{}, {x.Id(), net.Constant({ModelWidth, ModelWidth}, seed)})) / 4;
}

/// [batch, length, width] to [batch, heads, length, depth].
Term SplitHeads(const Term& x) { return x.Reshape({x.Size(0), x.Size(1), HeadCount, HeadDepth}).MoveAxis(2, 1); }

/// Attention, a residual and a norm, decomposed as an exporter leaves them.
Term AttendAndNormalize(Net& net, const Term& x, const Term& keys, const Term& values, const Term& mask)
{
    const auto multiply = [&](const Term& a, const Term& b) {
        return Term(net.builder, net.Layer(MatMulDescriptor{}, {a.Id(), b.Id()}));
    };
    const Term scores = multiply(SplitHeads(Project(net, x, 1)), keys.MoveAxis(2, 3)) / 16 + mask;
    const Term sum = x + Project(net, multiply(scores.Softmax(-1), values).MoveAxis(1, 2).Reshape(x.Shape()), 2);
    const Term centred = sum - sum.Reduce(ReduceFunction::Mean, {-1});
    return centred / ((centred * centred).Reduce(ReduceFunction::Mean, {-1}) + 1e-5).Apply(UnaryFunction::Sqrt);
}

/// It takes embeddings and a score for each token, and has a table of positions.
Values Encoder(Net& net, const Values& in)
{
    const Term mask = Term(net.builder, in[1]).InsertAxis(1).InsertAxis(1);
    Term x = {net.builder, in[0]};
    x = x + Term(net.builder, net.Constant({1, LongestText, ModelWidth})).Narrow(1, 0, x.Size(1));
    for (const unsigned seed : {3U, 5U})
        x = AttendAndNormalize(net, x, SplitHeads(Project(net, x, seed)), SplitHeads(Project(net, x, seed + 1)), mask);
    return {x.Id()};
}

Shapes EncoderShapes(unsigned length) { return {{1, length, ModelWidth}, {1, length}}; }

Model MakeEncoder() { return MakeOpenModel(EncoderShapes(2), {{"", "length", ""}, {"", "length"}}, Encoder); }

/// It takes embeddings and the cached keys and values, and returns its result and the extended cache.
Values Decoder(Net& net, const Values& in)
{
    const Term x = {net.builder, in[0]};
    const Term keys = compose::Concatenate({{net.builder, in[1]}, SplitHeads(Project(net, x, 3))}, 2);
    const Term values = compose::Concatenate({{net.builder, in[2]}, SplitHeads(Project(net, x, 4))}, 2);
    const Term positions = (x.Count(x.Size(1)) + x.FromSize(net.builder.Shape(in[1])[2])).InsertAxis(1);
    const Term mask = x.Count(keys.Size(2)).Is(CompareFunction::LessEqual, positions).Select(x.Number(0), -1e9);
    return {AttendAndNormalize(net, x, keys, values, mask).Id(), keys.Id(), values.Id()};
}

/// Exact in any order. It has a mask, a size as a number, and views whose origins move.
Values Masker(Net& net, const Values& in)
{
    const Term x = {net.builder, in[0]};
    const Term steps = x.Count(x.Size(0));
    const Term mask = steps.Is(CompareFunction::LessEqual, steps.InsertAxis(1)).As(DataType::Float32);
    const Term sums = {net.builder, net.As("sums").Layer(MatMulDescriptor{}, {mask.Id(), in[0]})};
    const Term joined = compose::Concatenate({sums, x * x.FromSize(x.Size(0))}, 0);
    return {net.As("out").Neg(joined.Narrow(0, x.Size(0) - 1, x.Size(0) + 1).Id())};
}

Model MakeMasker(const Build& build = Masker) { return MakeOpenModel({{2, 4}}, {{"rows", ""}}, build); }

void ExpectOracleResults(const std::vector<OwnedTensor>& found, const Build& build, Span<ConstTensor> inputs)
{
    Shapes shapes;
    std::vector<Floats> data;
    for (const ConstTensor& input : inputs)
    {
        shapes.push_back(input.GetShape());
        data.push_back(ToFloats(input));
    }
    const std::vector<Floats> expected = Interpret(MakeGraph(shapes, build), data);
    const auto isClose = [](float a, float b) { return std::abs(a - b) < 1e-4F; };
    for (std::size_t k = 0; k < expected.size(); ++k)
        EXPECT_TRUE(std::ranges::equal(ToFloats(found[k]), expected[k], isClose)) << ToString(shapes[0]);
}

OwnedTensor DrawTensor(const TensorShape& shape)
{
    OwnedTensor tensor(F32(shape));
    const Floats numbers = SmallIntegers(shape.GetNumElements(), shape[0] + shape[1]);
    std::ranges::copy(numbers, static_cast<float*>(tensor.GetMemoryArea()));
    return tensor;
}

/// Unlike Verify(), it does not inspect, which would take the plan's spare capacity away.
void ExpectMasks(Engine& engine, std::initializer_list<unsigned> sizes)
{
    for (const unsigned rows : sizes)
    {
        const OwnedTensor input = DrawTensor({rows, 4});
        ExpectOracleResults(engine.Run({input}), Masker, {input});
    }
}

/// Records the size of each arena that an engine allocates.
EngineOptions WatchArenas(EngineOptions options, std::vector<std::uint64_t>& arenas)
{
    arenas.reserve(1000);
    options.hostAllocator = [&arenas](std::uint64_t bytes) { return platform::Allocate(arenas.emplace_back(bytes)); };
    return options;
}

TEST(OpenSizes, AnEncoderCompilesAFewTimesAndItsMemoryStaysFlat)
{
    std::vector<std::uint64_t> arenas;
    Engine engine(MakeEncoder(), WatchArenas(OnCpuAcc(), arenas));
    const auto run = [&](unsigned length) {
        const Shapes shapes = EncoderShapes(length);
        const OwnedTensor x = DrawTensor(shapes[0]);
        const OwnedTensor mask = DrawTensor(shapes[1]);
        const std::vector<OwnedTensor> found = engine.Run({x, mask});
        if (length < 20 || length == 65 || length == 200)
            ExpectOracleResults(found, Encoder, {x, mask});
    };
    std::size_t blocks = 0;
    for (unsigned length = 1; length <= LongestText; ++length)
    {
        run(length);
        blocks = length == 256 ? CountLiveAllocations() : blocks;
    }
    EXPECT_LE(engine.GetCompileStats().compiles, 4U);
    EXPECT_LE(CountLiveAllocations(), blocks + 8);
    EXPECT_LT(arenas.size(), 20U);
    EXPECT_LE(arenas.back(), 2 * Engine(MakeEncoder()).Inspect({F32({1, 512, ModelWidth}), F32({1, 512})}).arenaBytes);

    EXPECT_REFUSAL(LayerValidationException, "has no 513 elements", run(LongestText + 1));
    const std::size_t grown = arenas.size();
    for (unsigned length = LongestText; length > 13; length -= 13)
        run(length);
    EXPECT_LE(engine.GetCompileStats().compiles, 4U);
    EXPECT_EQ(arenas.size(), grown);
}

TEST(OpenSizes, ADecoderCompilesAFewTimesAndItsMemoryStaysFlat)
{
    const TensorShape cache = {1, HeadCount, 2, HeadDepth};
    const std::vector<std::string> past = {"", "", "past", ""};
    const Model model = MakeOpenModel({{1, 2, ModelWidth}, cache, cache}, {{"", "length", ""}, past, past}, Decoder);
    std::vector<std::uint64_t> arenas;
    Engine engine(model, WatchArenas(OnCpuAcc(), arenas));
    std::vector<std::size_t> blocks;
    blocks.reserve(3);
    for (const unsigned prompt : {7U, 2U, 30U})
    {
        std::vector<OwnedTensor> last(3, OwnedTensor(F32({1, HeadCount, 0, HeadDepth})));
        for (unsigned total = prompt; total <= LongestText; ++total)
        {
            const std::vector<OwnedTensor> before = last;
            const OwnedTensor x = DrawTensor({1, total == prompt ? prompt : 1, ModelWidth});
            last = engine.Run({x, before[1], before[2]});
            if (total < prompt + 10 || total % 128 == 0)
                ExpectOracleResults(last, Decoder, {x, before[1], before[2]});
        }
        blocks.push_back(CountLiveAllocations());
    }
    EXPECT_LE(engine.GetCompileStats().compiles, 4U);
    EXPECT_LE(blocks[2], blocks[1] + 8);
    EXPECT_LT(arenas.size(), 20U);
}

TEST(OpenSizes, AResizeToSizesSeenBeforeAllocatesNothing)
{
#ifndef NDEBUG
    GTEST_SKIP() << "With assertions on, each resize infers every layer's outputs again, which allocates.";
#endif
    for (const unsigned threads : {1U, 2U})
    {
        Engine engine(MakeEncoder(), {.threads = threads});
        std::vector<std::array<OwnedTensor, 3>> calls;
        for (const unsigned length : {9U, 100U, 2U, 1U, 33U})
        {
            const Shapes shapes = EncoderShapes(length);
            calls.push_back({DrawTensor(shapes[0]), DrawTensor(shapes[1]), DrawTensor(shapes[0])});
        }
        const auto countAllocations = [&] {
            const std::size_t before = CountAllocations();
            for (const auto& [x, mask, y] : calls)
                engine.Run({x, mask}, {y});
            return CountAllocations() - before;
        };
        countAllocations();
        const std::uint64_t resizes = engine.GetCompileStats().resizes;
        EXPECT_EQ(countAllocations(), 0U);
        EXPECT_GT(engine.GetCompileStats().resizes, resizes);
    }
}

TEST(OpenSizes, AResizedPlanTakesNewStrides)
{
    for (const EngineOptions& options : {OnCpuAcc(), OnCpuRef()})
    {
        Engine engine(MakeMasker(), options);
        for (const unsigned rows : {5U, 9U, 3U, 5U})
        {
            CallerBuffer x({rows, 4}, {.gap = 4 * rows, .gapAxis = 0});
            const CallerBuffer y({rows + 1, 4}, {.gap = 40 - 4 * rows, .gapAxis = 0});
            const Floats numbers = SmallIntegers(std::uint64_t{4} * rows, rows);
            x.Write(numbers);
            engine.Run({x.Get()}, {y.Get()});
            EXPECT_EQ(y.Read(), Interpret(MakeGraph({{rows, 4}}, Masker), {numbers})[0]);
            EXPECT_TRUE(y.AreGuardsIntact());
        }
        EXPECT_EQ(engine.GetCompileStats().compiles, 1U);
    }
}

TEST(OpenSizes, ARefusedRequestDoesNotSpoilLaterOnes)
{
    std::vector<std::uint64_t> arenas;
    Engine engine(MakeMasker(), WatchArenas(OnCpuAcc(), arenas));
    ExpectMasks(engine, {5});
    // The mask is too large for the machine, and then too large to count.
    EXPECT_THROW(engine.GetOutputInfos({F32({1 << 22, 4})}), LimitExceededException);
    ExpectMasks(engine, {5, 6});
    for (const unsigned rows : {(1U << 31) - 1, ~0U})
    {
        EXPECT_THROW(engine.GetOutputInfos({F32({rows, 4})}), Exception);
        ExpectMasks(engine, {6, 7});
    }
    EXPECT_GT(engine.Inspect({F32({1 << 14, 4})}).arenaBytes, 1U << 28);
    ExpectMasks(engine, {7, 5});
    EXPECT_LT(arenas.back(), 1U << 20);
}

TEST(OpenSizes, SpareCapacityYieldsToTheMemoryLimit)
{
    const auto admits = [](Engine& engine, unsigned rows) {
        try
        {
            const OwnedTensor input = DrawTensor({rows, 4});
            engine.Run({input});
            return true;
        }
        catch (const LimitExceededException&)
        {
            return false;
        }
    };
    const auto makeEngine = [] {
        return Engine(MakeOpenModel({{2, 4}}, {{"rows", ""}}, Masker, {.maxMemoryBytes = 1 << 20}), OnCpuRef());
    };
    Engine growing = makeEngine();
    unsigned refusals = 0;
    for (unsigned rows = 200; rows < 600; rows += 20)
    {
        Engine fresh = makeEngine();
        const bool fits = admits(fresh, rows);
        EXPECT_EQ(admits(growing, rows), fits) << rows;
        refusals += !fits;
    }
    EXPECT_TRUE(refusals > 0 && refusals < 15) << refusals;
    ExpectMasks(growing, {7});
    EXPECT_EQ(growing.GetCompileStats().compiles, 1U);
}

TEST(OpenSizes, AFailedAllocationInAResizeLeavesTheEngineUsable)
{
    const OwnedTensor large = DrawTensor({40, 4});
    for (const EngineOptions& options : {OnCpuAcc(), OnCpuRef()})
    {
        for (const unsigned next : {40U, 5U, 6U})
        {
            const std::size_t failures = ForEachFailedAllocation([&](const Attempt& attempt) {
                Engine engine(MakeMasker(), options);
                ExpectMasks(engine, {5});
                attempt([&] { engine.Run({large}), engine.Inspect({large.GetInfo()}); });
                ExpectMasks(engine, {next, 40});
            });
            EXPECT_GT(failures, 10U);
        }
    }
}

TEST(OpenSizes, ACancelledRunLeavesTheEngineUsable)
{
    // It is cancelled between the resize and the first layer, and then between two layers.
    bool cancels = false;
    std::optional<Engine> engine;
    EngineOptions options = OnCpuAcc();
    options.hostAllocator = [&](std::uint64_t bytes) {
        if (cancels)
            engine->Cancel();
        return platform::Allocate(bytes);
    };
    engine.emplace(MakeMasker(), options);
    ExpectMasks(*engine, {5});
    cancels = true;
    EXPECT_THROW(ExpectMasks(*engine, {300}), CancelledException);
    cancels = false;
    ExpectMasks(*engine, {300, 5});
    engine->SetProfileCallback([&](const ProfileEvent&) { engine->Cancel(); });
    EXPECT_THROW(ExpectMasks(*engine, {9}), CancelledException);
    engine->SetProfileCallback({});
    ExpectMasks(*engine, {9, 5});
    EXPECT_EQ(engine->GetCompileStats().compiles, 1U);
}

TEST(OpenSizes, CallbacksSeeThePresentSizes)
{
    Engine engine(MakeMasker(), OnCpuAcc());
    Floats shown;
    std::uint64_t multiplyAdds = 0;
    TensorShape profiled;
    engine.SetDebugCallback([&](const DebugEvent& event) { shown = ToFloats(event.tensor); });
    engine.SetProfileCallback([&](const ProfileEvent& event) {
        multiplyAdds += event.workload.multiplyAdds;
        profiled = event.workload.outputs[0].GetShape();
    });
    for (const unsigned rows : {5U, 12U, 3U})
    {
        const OwnedTensor input = DrawTensor({rows, 4});
        const Floats result = ToFloats(engine.Run({input})[0]);
        EXPECT_EQ(shown, result);
        EXPECT_EQ(std::exchange(multiplyAdds, 0), rows * rows * 4);
        EXPECT_EQ(profiled, (TensorShape{rows + 1, 4}));
    }
    EXPECT_EQ(engine.GetCompileStats().compiles, 1U);

    std::uint64_t verified = 0;
    engine.SetVerifyCallback([&](const VerifyEvent& event) {
        EXPECT_EQ(event.verdict.finding, Verdict::Finding::Agrees) << event.verdict.layer;
        verified = event.verdict.elements;
    });
    for (const unsigned rows : {3U, 8U, 3U})
    {
        ExpectMasks(engine, {rows});
        EXPECT_EQ(verified, (rows + 1) * 4);
    }
    engine.SetVerifyCallback({});
    ExpectMasks(engine, {8, 9, 10});
}

TEST(OpenSizes, ThePlanCacheCountsVariants)
{
    const Build byParity = [](Net& net, const Values& in) {
        return Values{net.builder.Shape(in[0])[0] % 2 == 0 ? net.Neg(in[0]) : net.Abs(in[0])};
    };
    for (const auto& [capacity, compiles] : {std::pair(2U, 2U), std::pair(1U, 20U)})
    {
        Engine engine(MakeMasker(byParity), {.planCacheSize = capacity});
        for (unsigned rows = 2; rows < 22; ++rows)
            EXPECT_EQ(Verify(engine, {{rows, 4}}).guards.size(), 1U);
        EXPECT_EQ(engine.GetCompileStats().compiles, compiles);
    }
}

TEST(OpenSizes, ABackendThatDoesNotResizeIsPlacedAgainButLoweredOnce)
{
    unsigned lowerings = 0;
    Engine engine(MakeMasker([&](Net& net, const Values& in) { return ++lowerings, Masker(net, in); }), On({{}}));
    lowerings = 0;
    ExpectMasks(engine, {5, 9, 3, 9, 5});
    const PlanReport report = engine.Inspect({F32({9, 4})});
    EXPECT_TRUE(report.values[FindLayer(report, "sums").inputs[0]].isConstant);
    EXPECT_EQ(lowerings, 1U);
    EXPECT_EQ(engine.GetCompileStats().compiles, 3U);
    EXPECT_EQ(engine.GetCompileStats().resizes, 0U);
}

TEST(OpenSizes, AnyBackendMayResize)
{
    const auto always = [](const Layer&, const Layer&) { return true; };
    const std::vector<Abilities> mocks = {{},
                                          {.importFlags = 0, .exportFlags = 0, .maps = false, .replacesHandles = false},
                                          {.inPlace = true, .scratch = {100, 64}},
                                          {.subTensors = false, .stridedHandles = false, .memorySpace = ""},
                                          {.accepts = Named("sums"), .memorySpace = "device"},
                                          {.merging = Merging::FusePairs}};
    for (Abilities abilities : mocks)
    {
        abilities.resizes = always;
        Engine engine(MakeMasker(), On({abilities}, {Compute::CpuAcc, Compute::CpuRef}));
        ExpectMasks(engine, {4, 9, 3, 40, 4});
        EXPECT_EQ(engine.GetCompileStats().compiles, 1U);
    }
}

TEST(OpenSizes, AWorkloadThatRefusesAResizeGetsASecondPlan)
{
    const auto withinClass = [](const Layer& first, const Layer& next) {
        const auto isLong = [](const Layer& layer) { return layer.GetOutputs()[0].info.GetShape()[0] > 10; };
        return first.GetName() != "sums" || isLong(first) == isLong(next);
    };
    unsigned lowerings = 0;
    Engine engine(MakeMasker([&](Net& net, const Values& in) { return ++lowerings, Masker(net, in); }),
                  On({{.resizes = withinClass}}));
    lowerings = 0;
    ExpectMasks(engine, {5, 20, 5, 6, 21, 20, 3, 30});
    EXPECT_EQ(lowerings, 1U);
    EXPECT_EQ(engine.GetCompileStats().compiles, 2U);
}

TEST(OpenSizes, APlanThatCannotBeResizedStillServesItsOwnSizes)
{
    const auto always = [](const Layer&, const Layer&) { return true; };
    const auto never = [](const Layer&, const Layer&) { return false; };
    for (const Abilities& abilities : {Abilities{.pads = true, .resizes = always}, Abilities{.resizes = never}})
    {
        Engine engine(MakeMasker(), On({abilities}));
        for (int round = 0; round < 10; ++round)
            ExpectMasks(engine, {5, 9});
        EXPECT_LE(engine.GetCompileStats().compiles, 4U);
    }
}

} // namespace
} // namespace ulna::test
