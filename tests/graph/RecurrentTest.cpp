// What ONNX's and Arm NN's recurrent layers need, and TFLite's have no way to ask for.
#include "graph/compose/Recurrent.hpp"
#include "support/Models.hpp"

#include <gtest/gtest.h>

#include <array>

namespace ulna::test
{
namespace
{

/// A cell that adds each input to its state, for a batch of two: inputs [steps, 2, 1] and a first state [2, 1].
Build RunningSum(bool reverse, std::optional<std::array<std::int32_t, 2>> lengths = {}, float clip = 1000)
{
    return [=](Net& net, const Values& in) {
        GraphBuilder& builder = net.builder;
        const ValueId one = compose::RaiseRank(builder, compose::Scalar(builder, F32({}), 1), 2);
        compose::Recurrence sum;
        sum.gates = {{one, one, compose::Flatten(builder, compose::Zero(builder, F32({})))}};
        sum.layer.reverse = reverse;
        sum.layer.functions.candidate = {UnaryFunction::LeakyRelu, 1};
        sum.layer.clips.sums = {-clip, clip};
        if (lengths)
            sum.lengths = builder.AddConstant(TensorInfo({2}, DataType::Signed32), lengths->data());
        const compose::RecurrentValues results = compose::Recurrent(builder, sum, {in[0], in[1]});
        return Values{results.sequence, results.state};
    };
}

std::vector<Floats> OnThreeSteps(const Build& build)
{
    return Interpret(MakeGraph({{3, 2, 1}, {2, 1}}, build), {{1, 10, 2, 20, 3, 30}, {100, 200}});
}

} // namespace

TEST(Recurrent, TakesAndGivesStatesInEitherDirection)
{
    EXPECT_EQ(OnThreeSteps(RunningSum(false)), (std::vector<Floats>{{101, 210, 103, 230, 106, 260}, {106, 260}}));
    EXPECT_EQ(OnThreeSteps(RunningSum(true)), (std::vector<Floats>{{106, 260, 105, 250, 103, 230}, {106, 260}}));
}

TEST(Recurrent, EachRowStopsAtItsLength)
{
    EXPECT_EQ(OnThreeSteps(RunningSum(false, {{2, 0}})), (std::vector<Floats>{{101, 0, 103, 0, 0, 0}, {103, 200}}));
    EXPECT_EQ(OnThreeSteps(RunningSum(true, {{2, 1}})), (std::vector<Floats>{{103, 210, 102, 0, 0, 0}, {103, 210}}));
    EXPECT_THROW(OnThreeSteps(RunningSum(false, {{4, 0}})), InvalidArgumentException);
    EXPECT_THROW(OnThreeSteps(RunningSum(false, {{1, -1}})), InvalidArgumentException);
}

TEST(Recurrent, ClipsTheSums)
{
    EXPECT_EQ(OnThreeSteps(RunningSum(false, {}, 220)),
              (std::vector<Floats>{{101, 210, 103, 220, 106, 220}, {106, 220}}));
}

TEST(Recurrent, NoStepsLeaveTheStateAsItWas)
{
    EXPECT_EQ(Interpret(MakeGraph({{0, 2, 1}, {2, 1}}, RunningSum(false)), {{}, {100, 200}})[1], (Floats{100, 200}));
}

TEST(Recurrent, TheGraphDoesNotGrowWithTheSequence)
{
    EXPECT_EQ(MakeGraph({{10000, 2, 1}, {2, 1}}, RunningSum(false)).nodes.size(), 2U);
}

} // namespace ulna::test
