// An engine under stress: cancelled, short of memory, shared between threads, and run for long.
#include "runtime/ModelState.hpp"
#include "support/Allocations.hpp"
#include "support/Expect.hpp"
#include "support/MockBackend.hpp"
#include "support/Models.hpp"

#include <fstream>
#include <latch>
#include <thread>

#include <unistd.h>

namespace ulna::test
{
namespace
{

const TensorShape Image = {1, 6, 6, 4};

Values Network(Net& net, const Values& in)
{
    const ValueId first = net.Relu(net.Convolve(in[0], 8, 3));
    const ValueId second = net.Add(net.Convolve(first, 8, 1, 5), net.Neg(net.Constant({1, 6, 6, 8})));
    return {net.Abs(net.Concat({first, second}, 3)), net.Narrow(in[0], 1, 1, 2)};
}

/// An input for Network, with the right answer.
struct Example
{
    explicit Example(unsigned seed = 0, const TensorShape& shape = Image)
        : info(F32(shape)), input(SmallIntegers(shape.GetNumElements(), seed)),
          answer(Interpret(MakeGraph({shape}, Network), {input})[0])
    {}
    std::vector<OwnedTensor> Run(Engine& engine) const { return engine.Run({{info, input}}); }
    bool IsRightOn(Engine& engine) const { return ToFloats(Run(engine)[0]) == answer; }

    TensorInfo info;
    Floats input;
    Floats answer;
};

std::int64_t CountResidentBytes()
{
    std::int64_t total = 0;
    std::int64_t resident = 0;
    std::ifstream("/proc/self/statm") >> total >> resident;
    return resident * sysconf(_SC_PAGESIZE);
}

/// Any block that each repeat left behind would show in the count. The allowance is for the heap's own holes.
void ExpectFlatMemory(unsigned repeats, const std::function<void()>& action)
{
    for (unsigned k = 0; k < 20; ++k)
        action();
    const std::int64_t resident = CountResidentBytes();
    const std::size_t blocks = CountLiveAllocations();
    for (unsigned k = 0; k < repeats; ++k)
        action();
    EXPECT_EQ(CountLiveAllocations(), blocks);
    EXPECT_LT(CountResidentBytes() - resident, 1 << 20);
}

TEST(Cancel, StopsTheRunInProgressAndNoLaterOne)
{
    const Example example;
    Engine engine(MakeModel({Image}, Network), OnCpuRef());
    engine.Cancel();
    EXPECT_TRUE(example.IsRightOn(engine));

    unsigned layers = 0;
    engine.SetProfileCallback([&](const ProfileEvent&) {
        ++layers;
        std::thread([&] { engine.Cancel(); }).join();
    });
    EXPECT_REFUSAL(CancelledException, "test: the call was cancelled", example.Run(engine));
    EXPECT_EQ(layers, 1U);
    engine.SetProfileCallback({});
    EXPECT_TRUE(example.IsRightOn(engine));
}

TEST(Limits, MemoryIsChargedToTheModelWhileItIsHeld)
{
    const Model model = Model::Load(ULNA_DEMO_MODEL, {.maxMemoryBytes = 4 << 20});
    TensorInfo info = model.GetInputs()[0].info;
    const std::vector<std::byte> zeros(info.GetNumBytes() * 1000);
    std::vector<OwnedTensor> outputs;
    {
        Engine engine(model);
        const ConstTensor one(info, zeros.data());
        info.GetShape()[0] = 1000;
        EXPECT_REFUSAL(LimitExceededException, "the limit is 4194304: raise Limits::maxMemoryBytes",
                       engine.Run({{info, zeros.data()}}));
        outputs = engine.Run({one});
        EXPECT_GT(ModelState::Of(model).account->heldBytes, 0U);
    }
    EXPECT_EQ(ModelState::Of(model).account->heldBytes, 0U);
}

TEST(FailedAllocation, LeavesTheEngineUsable)
{
    const Example small;
    const Example large(1, {2, 6, 6, 4});
    for (EngineOptions options : {EngineOptions{.threads = 2}, OnCpuRef()})
    {
        options.allowResize = true;
        // The second run compiles another plan, grows the arena and finds its weights packed.
        const std::size_t failures = ForEachFailedAllocation([&](const Attempt& attempt) {
            Engine engine(MakeModel({Image}, Network), options);
            attempt([&] { small.Run(engine), large.Run(engine); });
            EXPECT_TRUE(large.IsRightOn(engine) && small.IsRightOn(engine));
        });
        EXPECT_GT(failures, 100U);
    }
}

TEST(FailedAllocation, WhileLoadingLeavesNothingBehind)
{
    const auto load = [] { const Engine engine(Model::Load(ULNA_DEMO_MODEL)); };
    load();
    const std::size_t blocks = CountLiveAllocations();
    EXPECT_GT(ForEachFailedAllocation([&](const Attempt& attempt) { attempt(load); }), 100U);
    EXPECT_EQ(CountLiveAllocations(), blocks);
}

TEST(Threads, EightGiveRightAnswersOnOneEngineOnClonesAndOnNewEngines)
{
    constexpr unsigned count = 8;
    const Model model = MakeModel({Image}, Network);
    Engine shared(model, {.threads = 2, .allowResize = true});
    std::latch start(count);
    std::atomic<unsigned> right = 0;
    const auto work = [&](unsigned index) {
        const Example example(index, {1 + index % 3, 6, 6, 4});
        start.arrive_and_wait();
        Engine clone = shared.Clone();
        for (unsigned round = 0; round < 125; ++round)
        {
            Engine fresh(round % 2 ? model : MakeModel({Image}, Network),
                         {.threads = 1 + round % 2, .allowResize = true});
            for (Engine* engine : {&shared, &clone, &fresh, &shared, &clone, &fresh, &shared, &clone, &fresh, &shared})
                right += example.IsRightOn(*engine);
        }
    };
    std::vector<std::jthread> threads;
    for (unsigned index = 0; index < count; ++index)
        threads.emplace_back(work, index);
    threads.clear();
    EXPECT_EQ(right, 10'000U);
}

TEST(Memory, IsFlatOverManyRuns)
{
    const Example example;
    Engine engine(MakeModel({Image}, Network), {.threads = 2});
    ExpectFlatMemory(100'000, [&] { example.Run(engine); });
}

TEST(Memory, IsFlatOverManyLoads)
{
    ExpectFlatMemory(1000, [] {
        Engine engine(Model::Load(ULNA_DEMO_MODEL), {.threads = 2});
        const TensorInfo& info = engine.GetModel().GetInputs()[0].info;
        engine.Run({{info, Floats(info.GetNumBytes()).data()}});
    });
}

} // namespace
} // namespace ulna::test
