#include "support/Expect.hpp"
#include "support/MockBackend.hpp"
#include "support/Models.hpp"

namespace ulna::test
{
namespace
{

const TensorShape SquareImage = {2, 4, 4, 8};
constexpr std::uint64_t ImageBytes = 1024;

/// "cat" joins "left" and "right".
Build Join(unsigned axis)
{
    return [axis](Net& net, const Values& in) {
        const Values parts = {net.As("left").Neg(in[0]), net.As("right").Relu(in[0])};
        return Values{net.Abs(net.As("cat").Concat(parts, axis))};
    };
}

/// An elementwise reader would change places with the reshape.
ValueId ReshapeAndSum(Net& net, ValueId x, const TensorShape& shape)
{
    return net.Layer(ReduceDescriptor{ReduceFunction::Sum, {true}}, {net.Reshape(x, shape)});
}

/// "view" is made from a value that lies in the arena, and is read by a further layer.
Build Through(const std::function<ValueId(Net&, ValueId)>& layer)
{
    return [layer](Net& net, const Values& in) {
        const ValueId source = net.As("source").Neg(in[0]);
        return Values{net.Abs(layer(net.As("view"), source))};
    };
}

std::string CopiesOf(const Build& build, const EngineOptions& options = OnCpuAcc())
{
    return ListCopies(Verify({SquareImage}, build, options));
}

TEST(Views, ConcatAndSliceMoveNothingOnAnyAxis)
{
    for (unsigned axis = 0; axis < 4; ++axis)
    {
        const PlanReport joined = Verify({SquareImage}, Join(axis), OnCpuAcc());
        EXPECT_EQ(FindLayer(joined, "cat").kernel, "view");
        EXPECT_EQ(ListCopies(joined), "");
        EXPECT_EQ(joined.arenaBytes, 2 * ImageBytes);

        const unsigned half = SquareImage[axis] / 2;
        const PlanReport cut = Verify(
            {SquareImage}, Through([&](Net& net, ValueId x) { return net.Narrow(x, axis, half, half); }), OnCpuAcc());
        EXPECT_EQ(FindLayer(cut, "view").kernel, "view");
        EXPECT_EQ(cut.arenaBytes, ImageBytes);
    }
}

TEST(Views, NestAndServeOtherReadersAndReachTheCallersBuffers)
{
    const auto build = [](Net& net, const Values& in) {
        const ValueId skip = net.Convolve(net.Narrow(in[0], 3, 2, 5), 3, 3);
        const ValueId inner = net.Concat({skip, net.Convolve(skip, 5, 3)}, 3);
        const ValueId outer = net.Concat({net.Relu(inner), inner}, 1);
        return Values{net.Reshape(outer, {2, 256})};
    };
    const PlanReport report = Verify({SquareImage}, build, OnCpuAcc());
    EXPECT_EQ(ListCopies(report), "");
    for (const PlanReport::Block& block : report.blocks)
        EXPECT_TRUE(block.isScratch) << block.name;
}

TEST(Views, AReshapeIsAViewUnlessTheStridesForbidIt)
{
    const auto reshapeSlice = [](const TensorShape& shape) {
        return Through([shape](Net& net, ValueId x) { return ReshapeAndSum(net, net.Narrow(x, 3, 0, 4), shape); });
    };
    EXPECT_EQ(CopiesOf(Through([](Net& net, ValueId x) { return ReshapeAndSum(net, x, {256}); })), "");
    EXPECT_EQ(CopiesOf(reshapeSlice({32, 2, 2})), "");
    EXPECT_CONTAINS(CopiesOf(reshapeSlice({128})), "a reshape of 'view', but the tensor is strided");
}

TEST(Views, OnlyThePartsThatCannotBePlacedAreCopied)
{
    const auto build = [](Net& net, const Values& in) {
        const ValueId twice = net.As("twice").Neg(in[0]);
        const ValueId shown = net.As("shown").Abs(in[0]);
        const Values parts = {twice, in[0], net.Constant(SquareImage), shown, twice};
        return Values{net.As("cat").Concat(parts, 3), shown};
    };
    for (const EngineOptions& options :
         {OnCpuAcc(), On({{.runsMemCopy = false}}), On({{.maps = false, .runsMemCopy = false}})})
    {
        const PlanReport report = Verify({SquareImage}, build, options);
        EXPECT_EQ(FindLayer(report, "cat").kernel, "view");
        EXPECT_EQ(CountLayers(report, "MemCopy"), 4U);
        EXPECT_EQ(ListCopies(report),
                  "in0: it is a part of 'cat', but it is an input, and lies in the caller's buffer\n"
                  "const: it is a part of 'cat', but it is a constant\n"
                  "shown: it is a part of 'cat', but it is an output, and lies in the caller's buffer\n"
                  "twice: it is a part of 'cat', but it already lies within another tensor\n");
    }
}

TEST(Views, EachReasonThatABackendRefusesAViewIsRecorded)
{
    const Build flatten = Through([](Net& net, ValueId x) { return ReshapeAndSum(net, x, {256}); });
    const Build cut = Through([](Net& net, ValueId x) { return net.Narrow(x, 3, 0, 4); });
    EXPECT_CONTAINS(CopiesOf(Join(3), OnCpuRef()), "layer 'left' (Unary) cannot write it as a strided view");
    EXPECT_CONTAINS(CopiesOf(cut, OnCpuRef()), "cannot read it as a strided view");
    EXPECT_EQ(CopiesOf(Join(0), OnCpuRef()), "") << "these parts are contiguous";
    EXPECT_CONTAINS(CopiesOf(Join(0), On({{.pads = true}})), "the backend pads its tensors");
    EXPECT_CONTAINS(CopiesOf(Join(0), On({{.subTensors = false}})), "has no such views");
    EXPECT_CONTAINS(CopiesOf(flatten, On({{.stridedHandles = false}})), "has no such views");
    EXPECT_CONTAINS(CopiesOf(Join(0), On({{.accepts = Named("left")}}, {"CpuAcc"})),
                    "it lies in another backend's memory");
    const Abilities sharing = {
        .accepts = Named("cat"),
        .preferences = {MockTensorHandleFactory::GetIdStatic(), CpuAccTensorHandleFactory::GetIdStatic()}};
    Abilities reader = {.id = "Reader", .accepts = Named("n"), .preferences = {MockTensorHandleFactory::GetIdStatic()}};
    EXPECT_CONTAINS(CopiesOf(Join(0), On({sharing, reader}, {"CpuAcc"})), "different handle factories");
    EXPECT_CONTAINS(CopiesOf(Through([](Net& net, ValueId x) { return net.Narrow(x, 1, 0, 2, 2); })),
                    "it steps over, repeats or reverses elements");
}

std::size_t CountTensors(const Build& build, const EngineOptions& options = OnCpuAcc())
{
    return Verify({SquareImage}, build, options).arenaBytes / ImageBytes;
}

TEST(InPlace, AChainOfElementwiseLayersTakesOneTensor)
{
    const auto chain = [](Net& net, const Values& in) {
        return Values{net.Neg(net.Relu(net.Add(in[0], net.Abs(net.Neg(in[0])))))};
    };
    // On CpuAcc the layers are one group, which needs scratch and no tensor.
    EXPECT_EQ(std::ranges::count(Verify({SquareImage}, chain, OnCpuAcc()).blocks, false, &PlanReport::Block::isScratch),
              0);
    EXPECT_EQ(CountTensors(chain, On({{.inPlace = true}})), 1U);
    EXPECT_EQ(CountTensors(chain, On({{.inPlace = false}})), 2U);
}

TEST(InPlace, SparesWhatIsReadLaterThroughAViewOrAnImport)
{
    const auto build = [](Net& net, const Values& in) {
        const ValueId x = net.Neg(in[0]);
        const ValueId view = net.As("other").Reshape(x, {256});
        const ValueId y = net.Relu(x);
        return Values{net.Neg(y), net.As("other").Abs(view)};
    };
    EXPECT_EQ(CountTensors(build), 2U);
    EXPECT_EQ(CountTensors(build, On({{.accepts = Named("other")}}, {"CpuAcc"})), 2U);
}

TEST(InPlace, SparesAnInputThatIsAlsoBroadcast)
{
    const auto build = [](Net& net, const Values& in) {
        const ValueId x = net.Neg(in[0]);
        return Values{net.Neg(net.Add(x, net.Narrow(x, 0, 0, 1)))};
    };
    EXPECT_EQ(CountTensors(build), 2U);
}

/// These assert no times: work that is quadratic in the layers would show as a test that takes minutes.
class TwentyThousandLayers : public testing::Test
{
protected:
    static constexpr unsigned Count = 20000;

    static PlanReport Run(const Build& build, const TensorShape& shape = {2, 4})
    {
        const Floats input = SmallIntegers(shape.GetNumElements(), 1);
        Engine engine(MakeModel({shape}, build), OnCpuAcc());
        EXPECT_EQ(ToFloats(engine.Run({{F32(shape), input}})[0]), Interpret(MakeGraph({shape}, build), {input})[0]);
        return engine.Inspect({F32(shape)});
    }
};

TEST_F(TwentyThousandLayers, InPlaceAndInViewsOfViews)
{
    const auto build = [](Net& net, const Values& in) {
        ValueId x = net.Neg(in[0]);
        ValueId sum = net.Abs(in[0]);
        for (unsigned k = 0; k < Count / 2; ++k)
        {
            x = net.Narrow(x, 1, 0, 4);
            sum = net.Add(sum, x);
        }
        return Values{sum};
    };
    EXPECT_EQ(std::ranges::count(Run(build).blocks, false, &PlanReport::Block::isScratch), 2);
}

TEST_F(TwentyThousandLayers, InOneConcat)
{
    const auto build = [](Net& net, const Values& in) {
        Values parts(Count);
        float bound = 0; // Equal layers would be merged.
        for (ValueId& part : parts)
            part = net.Layer(UnaryDescriptor{UnaryFunction::Clamp, 0, ++bound}, {in[0]});
        return Values{net.Concat(parts, 1)};
    };
    EXPECT_EQ(Run(build).copies.size(), 0U);
}

} // namespace
} // namespace ulna::test
