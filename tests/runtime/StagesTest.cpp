// State, cuts and loops, as the API shows them. The Python tests hold their results to LiteRT's.
#include "runtime/ModelState.hpp"
#include "support/Allocations.hpp"
#include "support/CallerBuffer.hpp"
#include "support/Expect.hpp"
#include "support/MockBackend.hpp"

namespace ulna::test
{
namespace
{

const TensorInfo Pair = F32({2});
const TensorInfo Count({1}, DataType::Signed32);

Model ModelOf(Program program)
{
    struct Given final : FrontEnd
    {
        explicit Given(Program given) { m_Program = std::move(given); }
    };
    return ModelState::Wrap({"test", std::make_unique<Given>(std::move(program))});
}

Instruction Step(std::vector<LocalId> inputs, std::vector<LocalId> outputs, const Build& build)
{
    const auto lower = [build](GraphBuilder& builder, const OptionalValues& given) {
        Values values;
        for (const std::optional<ValueId>& value : given)
            values.push_back(value.value());
        Net net(builder);
        return action::Compute::Results{build(net, values)};
    };
    return {action::Compute{lower}, std::move(inputs), std::move(outputs), nullptr};
}

ValueId Integer(Net& net, std::int32_t value) { return net.builder.AddConstant(Count, &value); }

/// Adds its input to a variable, and gives the sum.
Model Accumulator()
{
    const Build add = [](Net& net, const Values& in) { return Values(2, net.Add(in[0], in[1])); };
    const Routine main = {
        {{"x", Pair}, {"total", Pair, nullptr, 0}, {"y", Pair}}, {Step({0, 1}, {1, 2}, add)}, {0}, {2}};
    return ModelOf({{main}, {{"total", Pair}}, {{"", 0, {{"x", Pair}}, {{"y", Pair}}}}});
}

Floats Feed(Engine& engine, const Floats& x) { return ToFloats(engine.Run({ConstTensor(Pair, x)})[0]); }

TEST(State, BelongsToOneEngineUntilItIsReset)
{
    for (const EngineOptions& options : {OnCpuAcc(), On({{.importFlags = 0, .exportFlags = 0, .maps = false}})})
    {
        Engine engine(Accumulator(), options);
        EXPECT_EQ(engine.Inspect({Pair}).stateBytes, 8U);
        EXPECT_EQ(Feed(engine, {1, 2}), (Floats{1, 2}));
        Engine clone = engine.Clone();
        EXPECT_EQ(Feed(clone, {5, 5}), (Floats{5, 5}));
        EXPECT_EQ(Feed(engine, {1, 2}), (Floats{2, 4}));
        engine.ResetState();
        EXPECT_EQ(Feed(engine, {1, 1}), (Floats{1, 1}));
        EXPECT_EQ(Feed(clone, {1, 1}), (Floats{6, 6}));
    }
}

TEST(State, OutlivesAFailedRun)
{
    Engine engine(Accumulator(), OnCpuAcc());
    Feed(engine, {1, 2});
    int layers = 0;
    engine.SetDebugCallback([&](const DebugEvent&) {
        if (++layers == 2)
            throw RuntimeException("after the last layer");
    });
    EXPECT_REFUSAL(RuntimeException, "after the last layer", Feed(engine, {100, 100}));
    EXPECT_EQ(Feed(engine, {1, 2}), (Floats{2, 4}));
}

TEST(State, OutlivesAFailedAllocation)
{
    const Floats x = {1, 2};
    const std::size_t failures = ForEachFailedAllocation([&](const Attempt& attempt) {
        Engine engine(Accumulator(), OnCpuAcc());
        float runs = 1;
        attempt([&] {
            for (; runs < 3; ++runs)
                engine.Run({{Pair, x}});
        });
        EXPECT_EQ(Feed(engine, x), (Floats{runs, 2 * runs}));
    });
    EXPECT_GT(failures, 10U);
}

TEST(State, NeverKeepsTheCallersBuffer)
{
    const Build delay = [](Net&, const Values& in) { return in; };
    const Routine main = {
        {{"x", Pair}, {"last", Pair, nullptr, 0}, {"y", Pair}}, {Step({0, 1}, {1, 2}, delay)}, {0}, {2}};
    Engine engine(ModelOf({{main}, {{"last", Pair}}, {{"", 0, {{"x", Pair}}, {{"y", Pair}}}}}));
    CallerBuffer both({2});
    for (const float k : {1.0F, 2.0F, 3.0F})
    {
        both.Write({k, k});
        engine.Run({both.Get()}, {both.Get()});
        EXPECT_EQ(both.Read(), (Floats{k - 1, k - 1}));
    }
}

TEST(State, CostsNoAllocationAfterTheFirstRun)
{
    Engine engine(Accumulator(), OnCpuAcc());
    CallerBuffer x({2});
    const CallerBuffer y({2});
    x.Write({1, 2});
    const std::vector<ConstTensor> inputs = {x.Get()};
    const std::vector<Tensor> outputs = {y.Get()};
    engine.Run(inputs, outputs);
    const std::size_t before = CountAllocations();
    for (int k = 1; k < 10; ++k)
        engine.Run(inputs, outputs);
    EXPECT_EQ(CountAllocations(), before);
    EXPECT_EQ(y.Read(), (Floats{10, 20}));
}

/// The first n + 1 rows of -x. It reads a value of its own making, and not one of its inputs.
Model Head(unsigned& lowered)
{
    const auto lower = [&lowered](GraphBuilder& builder, Span<ValueId> in) {
        ++lowered;
        Net net(builder);
        const std::int64_t rows = builder.ReadIntegers(net.As("rows").Add(in[1], Integer(net, 1)))[0];
        return Values{net.Narrow(net.Neg(in[0]), 0, 0, static_cast<unsigned>(rows))};
    };
    return ModelOf(MakeSimpleProgram({{"x", F32({40, 2})}, {"n", Count}}, {{"y", F32({1, 2})}}, lower));
}

TEST(GraphBreaks, AreCachedUnderTheValueInABoundedCache)
{
    unsigned lowered = 0;
    Engine engine(Head(lowered), {.planCacheSize = 1});
    const Floats x = SmallIntegers(80, 1);
    const auto run = [&](std::int32_t n) {
        lowered = 0;
        const std::vector<OwnedTensor> y = engine.Run({ConstTensor(F32({40, 2}), x), ConstTensor(Count, &n)});
        EXPECT_EQ(y[0].GetShape(), (TensorShape{static_cast<unsigned>(n + 1), 2}));
        return lowered;
    };
    EXPECT_EQ(run(3), 2U);
    EXPECT_EQ(run(-1), 1U);
    EXPECT_EQ(run(3), 0U);
    for (std::int32_t n = 10; n < 26; ++n)
        run(n);
    EXPECT_EQ(run(10), 0U);
    EXPECT_EQ(run(3), 1U);
    EXPECT_THROW(run(40), LayerValidationException);
    EXPECT_EQ(run(3), 0U);
}

TEST(GraphBreaks, LeaveTheOutputsUnknownUntilARun)
{
    unsigned lowered = 0;
    Engine engine(Head(lowered), {.allowResize = true});
    const std::vector<TensorInfo> infos = {F32({3, 2}), Count};
    EXPECT_FALSE(engine.KnowsOutputInfos(infos));
    EXPECT_REFUSAL(InvalidArgumentException, "only a run can tell", engine.GetOutputInfos(infos));
    EXPECT_CONTAINS(engine.Inspect(infos).cut, "depends on the values of 'rows'");

    CallerBuffer x({3, 2}, {.gap = 8, .gapAxis = 0});
    const CallerBuffer y({2, 2}, {.gap = 4, .gapAxis = 0});
    x.Write({1, 2, 3, 4, 5, 6});
    std::int32_t n = 1;
    const std::vector<ConstTensor> inputs = {x.Get(), ConstTensor(Count, &n)};
    engine.Run(inputs, {y.Get()});
    n = 2;
    EXPECT_REFUSAL(InvalidArgumentException, "output 'y' is float32 [3,2], but its buffer is float32 [2,2]",
                   engine.Run(inputs, {y.Get()}));
    EXPECT_EQ(y.Read(), (Floats{-1, -2, -3, -4}));
    EXPECT_TRUE(y.AreGuardsIntact());
}

/// Its first input has an open number of rows, each a pair.
Entry MakeOpenEntry(const TensorSpec& second)
{
    return {"", 0, {{.name = "x", .info = F32({1, 2}), .dimensionNames = {"rows", ""}}, second}, {{"y", F32({1, 2})}}};
}

TEST(GraphBreaks, CompileEachBranchOnceForAllSizes)
{
    const TensorInfo flag({1}, DataType::Boolean);
    const std::vector<Local> locals = {{"x", F32({1, 2})}, {"flag", flag}, {"y", F32({1, 2})}};
    const Build negate = [](Net& net, const Values& in) { return Values{net.Neg(in[0])}; };
    const Build repeat = [](Net& net, const Values& in) { return Values{net.Concat({in[0], net.Abs(in[0])}, 0)}; };
    const Routine main = {locals, {{action::Branch{1, 2}, {1, 0}, {2}, nullptr}}, {0, 1}, {2}};
    const auto branch = [&](const Build& build) { return Routine{locals, {Step({0}, {2}, build)}, {0}, {2}}; };
    Engine engine(ModelOf({{main, branch(negate), branch(repeat)}, {}, {MakeOpenEntry({"flag", flag})}}), OnCpuAcc());
    for (unsigned rows = 2; rows < 40; ++rows)
    {
        const bool negates = rows % 3 == 0;
        const Floats x = SmallIntegers(std::uint64_t{2} * rows, rows);
        EXPECT_EQ(ToFloats(engine.Run({ConstTensor(F32({rows, 2}), x), ConstTensor(flag, &negates)})[0]),
                  Interpret(MakeGraph({{rows, 2}}, negates ? negate : repeat), {x})[0]);
    }
    EXPECT_EQ(engine.GetCompileStats().compiles, 3U);
}

TEST(GraphBreaks, MakeASymbolOfALengthThatIsReadFromData)
{
    const Build tail = [](Net& net, const Values& in) {
        const Dim length = net.builder.ReadSizes(in[1])[0];
        return Values{net.Neg(net.Narrow(in[0], 0, net.builder.Shape(in[0])[0] - length, length))};
    };
    const Routine main = {
        {{"x", F32({1, 2})}, {"n", Count}, {"y", F32({1, 2})}}, {Step({0, 1}, {2}, tail)}, {0, 1}, {2}};
    Engine engine(ModelOf({{main}, {}, {MakeOpenEntry({"n", Count})}}), OnCpuAcc());
    const auto run = [&](unsigned rows, std::int32_t length) {
        Floats x = SmallIntegers(std::uint64_t{2} * rows, rows);
        const Floats y = ToFloats(engine.Run({ConstTensor(F32({rows, 2}), x), ConstTensor(Count, &length)})[0]);
        std::ranges::transform(x, x.begin(), std::negate());
        EXPECT_EQ(y, Floats(x.end() - std::ptrdiff_t{2} * length, x.end()));
    };
    // The two are equal at first, but only by chance.
    for (unsigned rows = 4; rows < 20; ++rows)
    {
        for (auto length = static_cast<std::int32_t>(rows); length >= 2; --length)
            run(rows, length);
    }
    EXPECT_EQ(engine.GetCompileStats().compiles, 2U);
    EXPECT_THROW(run(5, 6), LayerValidationException);
    EXPECT_THROW(run(5, -1), Exception);
    for (const std::int32_t length : {1, 0, 5})
        run(5, length);
    EXPECT_EQ(engine.GetCompileStats().compiles, 4U);
}

/// A counter `k` that starts at 0, its bound `n` and a pair `x`, and then the same three after an iteration.
std::vector<Local> ListLoopLocals()
{
    const std::int32_t zero = 0;
    return {{"k", Count, MakeConstant(Count, &zero)},
            {"n", Count},
            {"x", Pair},
            {"k2", Count},
            {"n2", Count},
            {"x2", Pair}};
}

/// The routine that tests k < n.
Routine MakeLoopCondition(const std::vector<Local>& locals)
{
    const Build test = [](Net& net, const Values& in) {
        return Values{net.Layer(CompareDescriptor{CompareFunction::Less}, in)};
    };
    return {locals, {Step({0, 1}, {3}, test)}, {0, 1, 2}, {3}};
}

/// On each of `n` trips it appends `x` to a variable and doubles `x`. It gives the variable.
Model Recorder(unsigned& lowerings)
{
    const Build append = [&lowerings](Net& net, const Values& in) {
        ++lowerings;
        return Values{net.Layer(ConcatDescriptor{0}, in)};
    };
    const Build step = [](Net& net, const Values& in) {
        return Values{net.Add(in[0], Integer(net, 1)), net.Add(in[1], in[1])};
    };
    std::vector<Local> locals = ListLoopLocals();
    locals.push_back({"log", Pair, nullptr, 0});
    const Routine main = {locals, {{action::Loop{1, 2}, {0, 1, 2}, {3, 4, 5}, nullptr}}, {1, 2}, {6}};
    const Routine condition = MakeLoopCondition(locals);
    const Routine body = {locals, {Step({6, 2}, {6}, append), Step({0, 2}, {3, 5}, step)}, {0, 1, 2}, {3, 1, 5}};
    return ModelOf({{main, condition, body}, {{"log", Pair}}, {{"", 0, {{"n", Count}, {"x", Pair}}, {{"y", Pair}}}}});
}

Floats Record(Engine& engine, std::int32_t trips, const Floats& x)
{
    return ToFloats(engine.Run({ConstTensor(Count, &trips), ConstTensor(Pair, x)})[0]);
}

TEST(Loops, ExtendATensorWithNoPlanOrAllocationForEachTrip)
{
    unsigned lowerings = 0;
    Engine engine(Recorder(lowerings), OnCpuRef());
    EXPECT_EQ(Record(engine, 1000, {0, 0}), Floats(2002));
    EXPECT_EQ(lowerings, 2U) << "one stage reads the caller's buffer, and one the engine's";
    const auto countAllocations = [&](std::int32_t trips) {
        engine.ResetState();
        const std::size_t before = CountAllocations();
        Record(engine, trips, {0, 0});
        return CountAllocations() - before;
    };
    countAllocations(1000);
    EXPECT_LT(countAllocations(1000), 20U);
}

TEST(Loops, LeaveAGrowingVariableAsItWasIfTheRunFails)
{
    unsigned lowerings = 0;
    Engine engine(Recorder(lowerings), OnCpuRef());
    EXPECT_EQ(Record(engine, 2, {1, 3}), (Floats{0, 0, 1, 3, 2, 6}));
    const std::int32_t trips = 5;
    const Floats x = {7, 7};
    const CallerBuffer tooSmall({2});
    EXPECT_REFUSAL(InvalidArgumentException, "output 'y' is float32 [16]",
                   engine.Run({ConstTensor(Count, &trips), ConstTensor(Pair, x)}, {tooSmall.Get()}));
    EXPECT_EQ(Record(engine, 1, {4, 5}), (Floats{0, 0, 1, 3, 2, 6, 4, 5}));
}

TEST(Loops, ShareTheirStagesBetweenTrips)
{
    unsigned bodies = 0;
    const Build step = [&](Net& net, const Values& in) {
        ++bodies;
        return Values{net.Add(in[0], Integer(net, 1)), net.Add(in[1], in[1])};
    };
    const std::vector<Local> locals = ListLoopLocals();
    const Routine main = {locals, {{action::Loop{1, 2}, {0, 1, 2}, {3, 4, 5}, nullptr}}, {1, 2}, {5}};
    const Routine condition = MakeLoopCondition(locals);
    const Routine body = {locals, {Step({0, 2}, {3, 5}, step)}, {0, 1, 2}, {3, 1, 5}};
    Engine engine(ModelOf({{main, condition, body}, {}, {{"", 0, {{"n", Count}, {"x", Pair}}, {{"y", Pair}}}}}),
                  OnCpuRef());

    const std::int32_t trips = 20;
    const Floats x = {1, -2};
    const CallerBuffer y({2});
    const std::vector<ConstTensor> inputs = {ConstTensor(Count, &trips), ConstTensor(Pair, x)};
    const std::vector<Tensor> outputs = {y.Get()};
    engine.Run(inputs, outputs);
    EXPECT_EQ(y.Read(), (Floats{1 << 20, -(1 << 21)}));
    EXPECT_EQ(bodies, 2U) << "one stage reads the caller's buffer, and one the engine's";
    engine.Run(inputs, outputs);
    const std::size_t before = CountAllocations();
    engine.Run(inputs, outputs);
    EXPECT_EQ(CountAllocations(), before);

    ForEachFailedAllocation([&](const Attempt& attempt) {
        Engine clone = engine.Clone();
        attempt([&] { clone.Run(inputs); });
        EXPECT_EQ(ToFloats(clone.Run(inputs)[0]), y.Read());
    });
}

} // namespace
} // namespace ulna::test
