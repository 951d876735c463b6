// Import and export of the caller's buffers.
#include "support/CallerBuffer.hpp"
#include "support/Expect.hpp"
#include "support/FencedMemory.hpp"
#include "support/MemoryFile.hpp"
#include "support/MockBackend.hpp"

#include <fcntl.h>

#include <algorithm>

namespace ulna::test
{
namespace
{

const TensorShape Frame = {1, 5, 7, 3};
constexpr unsigned Elements = 105;

/// Its output has its input's shape, and the last layer reads neighbours of what it writes.
Values Filter(Net& net, const Values& in) { return {net.As("out").Convolve(in[0], 3, 3)}; }

EngineOptions Strict(EngineOptions options)
{
    options.strictImport = true;
    return options;
}

class Buffers : public testing::Test
{
protected:
    void Run(const EngineOptions& options, const Arrangement& from, const Arrangement& to) const
    {
        CallerBuffer in(Frame, from);
        const CallerBuffer out(Frame, to);
        in.Write(input);
        Engine(model, options).Run({in.Get()}, {out.Get()});
        EXPECT_EQ(out.Read(), expected);
        EXPECT_EQ(in.Read(), input);
        EXPECT_TRUE(in.AreGuardsIntact() && out.AreGuardsIntact());
    }

    Model model = MakeModel({Frame}, Filter);
    Floats input = SmallIntegers(Elements, 1);
    Floats expected = Interpret(MakeGraph({Frame}, Filter), {input})[0];
    Floats found = Floats(Elements);
};

TEST_F(Buffers, AreUsedInPlaceWithARowPitchThatIsNoWholeNumberOfPixels)
{
    for (const unsigned gap : {0U, 12U, 4U})
        Run(Strict(OnCpuAcc()), {.shift = 4, .gap = gap}, {.offset = 8, .gap = gap});
}

TEST_F(Buffers, AreCopiedOrRefusedWhereTheyCannotBeUsedInPlace)
{
    const std::tuple<EngineOptions, Arrangement, const char*> cases[] = {
        {OnCpuAcc(), {.shift = 1}, "not aligned"},
        {OnCpuAcc(), {.gap = 2}, "strides"},
        {OnCpuRef(), {.gap = 4}, "strides"},
        {On({{.importAlignment = 64}}), {.shift = 4}, "not aligned"},
        {On({{.maps = false, .stridedHandles = false}}), {.gap = 4}, "strides"},
    };
    for (const auto& [options, arrangement, reason] : cases)
    {
        Run(options, arrangement, arrangement);
        EXPECT_REFUSAL(MemoryImportException, reason, Run(Strict(options), arrangement, {}));
        EXPECT_REFUSAL(MemoryExportException, reason, Run(Strict(options), {}, arrangement));
    }
}

TEST_F(Buffers, ThatEveryRunMustCopyAreInThePlan)
{
    const std::pair<Abilities, const char*> cases[] = {
        {{.importFlags = 0}, "cannot import"},
        {{.pads = true}, "needs padding"},
        {{.replacesHandles = false}, "the workload of 'out' cannot replace its tensor handles"},
    };
    for (const auto& [mock, reason] : cases)
    {
        EXPECT_CONTAINS(ListCopies(Verify({Frame}, Filter, On({mock}))), reason);
        EXPECT_REFUSAL(MemoryImportException, reason, Run(Strict(On({mock})), {}, {}));
    }
    EXPECT_REFUSAL(MemoryExportException, "output 'out' cannot be exported",
                   Run(Strict(On({{.exportFlags = 0}})), {}, {}));
}

TEST_F(Buffers, ALayoutsChannelsAreTheInnermostDimension)
{
    CallerBuffer in(Frame, {.gap = 8});
    in.Write(input);
    compute::TensorInfo frame;
    frame.init(compute::TensorShape(7, 5), 3, compute::DataType::F32, compute::Strides(12, 92), 0, 5 * 92);
    frame.set_lock_paddings(true);
    Tensor tensor = in.Get();
    tensor.SetLayout(&frame);
    Engine engine(model, Strict(OnCpuAcc()));
    EXPECT_EQ(ToFloats(engine.Run({tensor})[0]), expected);

    const compute::TensorInfo bytes(compute::TensorShape(7, 5), compute::Format::RGB888);
    const compute::TensorInfo turned(compute::TensorShape(5, 7), 3, compute::DataType::F32);
    for (const compute::TensorInfo* wrong : {&bytes, &turned})
    {
        tensor.SetLayout(wrong);
        EXPECT_REFUSAL(InvalidArgumentException, "input 'in0': the tensor is float32 [1,5,7,3]", engine.Run({tensor}));
    }
}

TEST_F(Buffers, MayBeDescriptors)
{
    for (const EngineOptions& options : {Strict(OnCpuAcc()), Strict(On({{}})), On({{.pads = true}})})
    {
        MemoryFile in(input);
        MemoryFile out(found);
        Engine(model, options).Run({in.As(Frame)}, {out.As(Frame)});
        EXPECT_EQ(out.Read(), expected);
    }
}

TEST_F(Buffers, ADescriptorMayHaveALayoutWithAnOffset)
{
    compute::TensorInfo layout;
    layout.init(compute::TensorShape(3, 7, 5), 1, compute::DataType::F32, compute::Strides(4, 12, 84), 8, 428);
    input.insert(input.begin(), 2, 99);
    MemoryFile in(input);
    Tensor tensor = in.As(Frame);
    tensor.SetLayout(&layout);
    EXPECT_EQ(ToFloats(Engine(model, Strict(OnCpuAcc())).Run({tensor})[0]), expected);
}

TEST_F(Buffers, UnusableOnesAreRefusedAndTheEngineGoesOn)
{
    Engine engine(model, OnCpuAcc());
    MemoryFile in(input);
    MemoryFile small(Floats(Elements - 1));
    EXPECT_REFUSAL(MemoryImportException, "too small", engine.Run({small.As(Frame)}));
    EXPECT_REFUSAL(MemoryExportException, "too small", engine.Run({in.As(Frame)}, {small.As(Frame)}));

    MemoryFile readOnly(input);
    close(
        std::exchange(readOnly.descriptor, open(("/dev/fd/" + std::to_string(readOnly.descriptor)).c_str(), O_RDONLY)));
    EXPECT_REFUSAL(MemoryExportException, "for writing", engine.Run({in.As(Frame)}, {readOnly.As(Frame)}));

    Tensor foreign = in.As(Frame);
    foreign.SetMemorySource(MemorySource::Gralloc);
    EXPECT_REFUSAL(MemoryImportException, "that source", engine.Run({foreign}));
    EXPECT_REFUSAL(InvalidArgumentException, "null", engine.Run({Tensor(F32(Frame), nullptr)}));
    EXPECT_EQ(ToFloats(engine.Run({readOnly.As(Frame)})[0]), expected);
}

TEST_F(Buffers, TheOutputMayBeTheInput)
{
    MemoryFile file(input);
    Engine engine(model, OnCpuAcc());
    engine.Run({file.As(Frame)}, {file.As(Frame)});
    EXPECT_EQ(file.Read(), expected);

    MemoryFile original(input);
    MemoryFile duplicate(input);
    dup2(original.descriptor, duplicate.descriptor);
    engine.Run({original.As(Frame)}, {duplicate.As(Frame)});
    EXPECT_EQ(original.Read(), expected);

    const Tensor both(F32(Frame), input.data());
    EXPECT_REFUSAL(MemoryExportException, "overlaps", Engine(model, Strict(OnCpuAcc())).Run({both}, {both}));
    engine.Run({both}, {both});
    EXPECT_EQ(input, expected);
}

TEST_F(Buffers, NoKernelTouchesThePagesAroundThem)
{
    const Build builds[] = {
        Filter,
        [](Net& net, const Values& in) { return Values{net.Convolve(in[0], 5, 1)}; },
        [](Net& net, const Values& in) { return Values{net.Relu(in[0])}; },
        [](Net& net, const Values& in) { return Values{net.Add(in[0], net.Constant({1, 1, 1, 3}))}; },
        [](Net& net, const Values& in) { return Values{net.Layer(TransposeDescriptor{{0, 3, 1, 2}}, in)}; },
        [](Net& net, const Values& in) { return Values{net.Layer(PoolingDescriptor{.size = {2, 2, 1}}, in)}; },
        [](Net& net, const Values& in) { return Values{net.Layer(ReduceDescriptor{.axes = {false, true}}, in)}; },
        [](Net& net, const Values& in) { return Values{net.Layer(MatMulDescriptor{}, {in[0], net.Constant({3, 5})})}; },
    };
    for (const Build& build : builds)
    {
        Engine engine(MakeModel({Frame}, build), Strict(OnCpuAcc()));
        const TensorInfo made = engine.GetOutputInfos({F32(Frame)})[0];
        for (const bool atEnd : {false, true})
        {
            const FencedMemory source(F32(Frame).GetNumBytes(), atEnd);
            const FencedMemory result(made.GetNumBytes(), atEnd);
            const Tensor in(F32(Frame), source.Get());
            const Tensor out(made, result.Get());
            std::ranges::copy(input, static_cast<float*>(in.GetMemoryArea()));
            source.MakeReadOnly();
            engine.Run({in}, {out});
            EXPECT_EQ(ToFloats(out), Interpret(MakeGraph({Frame}, build), {input})[0]);
        }
    }
}

} // namespace
} // namespace ulna::test
