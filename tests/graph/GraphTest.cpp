#include "backends/reference/RefBackend.hpp"
#include "graph/compose/Compose.hpp"
#include "support/Expect.hpp"
#include "support/Models.hpp"

#include <cstring>
#include <numeric>

namespace ulna::test
{
namespace
{

class Builder : public testing::Test
{
protected:
    static inline unsigned folds = 0;
    static void CountAndFold(const Operation& operation, Span<ConstTensor> inputs, Span<Tensor> outputs)
    {
        ++folds;
        reference::Evaluate(operation, inputs, outputs);
    }

    Builder() { folds = 0; }
    ValueId Input(const TensorShape& shape) { return builder.AddInput(F32(shape), "x"); }
    ConstantId Identity(ValueId value) const { return builder.GetConstant(value)->GetIdentity(); }
    Floats Read(ValueId value) const
    {
        return ToFloats({builder.Info(value), builder.GetConstant(value)->Read().get()});
    }

    GraphRecorder builder{CountAndFold};
    Net net{builder};
};

TEST_F(Builder, TellsInvalidLayersFromUnsupportedOnes)
{
    const ValueId x = Input({2, 3});
    EXPECT_REFUSAL(LayerValidationException, "do not broadcast", net.Add(x, Input({2, 4})));
    EXPECT_REFUSAL(LayerValidationException, "cannot reshape", net.Reshape(x, {7}));
    EXPECT_REFUSAL(LayerValidationException, "cannot join", net.Concat({x, Input({3, 2})}, 0));
    EXPECT_REFUSAL(LayerValidationException, "has no 2 elements from index 2", net.Narrow(x, 1, 2, 2));
    EXPECT_REFUSAL(LayerValidationException, "each of the 2 axes once", net.Layer(TransposeDescriptor{}, {x}));
    EXPECT_REFUSAL(LayerValidationException, "at least 2 inputs", net.Layer(MatMulDescriptor{}, {x}));
    EXPECT_REFUSAL(UnimplementedException, "complex64", net.Neg(builder.AddInput({{2}, DataType::Complex64}, "z")));
}

TEST_F(Builder, FoldsConstantAndEmptyResults)
{
    const Floats two = {1, -2};
    EXPECT_EQ(Read(net.Neg(builder.AddConstant(F32({2}), two.data()))), (Floats{-1, 2}));
    EXPECT_NE(builder.GetConstant(net.Neg(Input({0, 3}))), nullptr);
    EXPECT_TRUE(std::move(builder).Finish({}).nodes.empty());
}

TEST_F(Builder, GivesEachOutputANodeOfItsOwn)
{
    const ValueId x = Input({2});
    const ValueId y = net.Neg(x);
    const SymGraph recorded = std::move(builder).Finish({y, y, x, net.Constant({2})});
    recorded.Check();
    const Graph graph = Concrete(recorded);
    const Uses uses(graph);
    for (NodeId k = 0; k < 4; ++k)
        EXPECT_EQ(uses.Producer(graph.outputs[k]), k);
    EXPECT_EQ(uses.Consumers(x), (NodeIds{0, 2}));
}

TEST_F(Builder, CheckFindsNodesOutOfOrder)
{
    SymGraph graph = std::move(builder).Finish({net.Neg(net.Abs(Input({2})))});
    std::swap(graph.nodes[0], graph.nodes[1]);
    EXPECT_REFUSAL(RuntimeException, "before it is made", graph.Check());
}

TEST_F(Builder, ReadsOnlyConstantIntegers)
{
    const std::int32_t sizes[] = {4, -1};
    const TensorInfo info({2}, DataType::Signed32);
    EXPECT_EQ(builder.ReadIntegers(builder.AddConstant(info, sizes)), (std::vector<std::int64_t>{4, -1}));
    EXPECT_REFUSAL(UnimplementedException, "only at run time", builder.ReadIntegers(builder.AddInput(info, "s")));
    EXPECT_REFUSAL(LayerValidationException, "int32 or int64", builder.ReadIntegers(net.Constant({2})));
}

TEST_F(Builder, ComposesWithNoNeedlessLayer)
{
    const ValueId x = Input({2, 1, 3});
    EXPECT_EQ(compose::Reshape(builder, x, {2, 1, 3}), x);
    EXPECT_EQ(compose::Narrow(builder, x, 2, 0, 3), x);
    EXPECT_EQ(compose::ResolveShape({-1, 2}, 6), TensorShape({3, 2}));
    EXPECT_REFUSAL(LayerValidationException, "cannot reshape", compose::ResolveShape({-1, 4}, 6));
    const SymGraph graph = std::move(builder).Finish({compose::Transpose(builder, x, {1, 0, 2})});
    EXPECT_EQ(graph.nodes.at(0).Kind(), LayerKind::Reshape);
}

using Constants = Builder;

TEST_F(Constants, ALargeLazyConstantIsComputedOnlyWhenRead)
{
    const ValueId weights = net.Constant({20, 20});
    const ValueId twice = net.Neg(net.Neg(weights));
    EXPECT_EQ(folds, 0U);
    EXPECT_EQ(GetLazyOp(*builder.GetConstant(twice))->operation.GetKind(), LayerKind::Unary);
    EXPECT_EQ(GetLazyOp(*builder.GetConstant(weights)), nullptr);
    EXPECT_EQ(Read(twice), Read(weights));
    EXPECT_EQ(folds, 2U);
}

TEST_F(Constants, AChainThatReadsEachLinkTwiceTakesLinearWork)
{
    constexpr unsigned links = 200;
    ValueId value = net.Constant({20, 20});
    const Floats expected = Read(value);
    for (unsigned k = 0; k < links; ++k)
        value = net.Layer(BinaryDescriptor{BinaryFunction::Max}, {value, value});
    EXPECT_EQ(Read(value), expected);
    EXPECT_LT(folds, 32 * links);
}

TEST_F(Constants, EqualLazyConstantsHaveEqualIdentities)
{
    const auto scaled = [&](unsigned seed, float alpha) {
        return Identity(net.Layer(UnaryDescriptor{UnaryFunction::LeakyRelu, alpha}, {net.Constant({20, 20}, seed)}));
    };
    EXPECT_EQ(scaled(1, 2), scaled(1, 2));
    EXPECT_NE(scaled(1, 2), scaled(2, 2));
    EXPECT_NE(scaled(1, 2), scaled(1, 3));
    EXPECT_NE(Identity(net.Constant({2, 3})), Identity(net.Constant({3, 2})));

    const ValueId a = net.Constant({1, 9, 9, 1}, 1);
    const ValueId b = net.Constant({1, 9, 9, 1}, 2);
    EXPECT_NE(Identity(net.Concat({a, b}, 1)), Identity(net.Concat({b, a}, 1)));
    const auto pooled = [&](const Window& window) {
        return Identity(net.Layer(PoolingDescriptor{.window = window}, {a}));
    };
    EXPECT_NE(pooled({.padBefore = {1}}), pooled({.padAfter = {1}}));
}

TEST_F(Constants, AStretchOfAModelIsReadInPlaceUnlessMisaligned)
{
    const auto memory = std::static_pointer_cast<std::byte>(platform::Allocate(256));
    Floats values(20);
    std::iota(values.begin(), values.end(), 1.0F);
    const auto at = [&](std::uint64_t offset, unsigned count) {
        return MakeModelConstant(F32({count}), {memory, 256}, offset);
    };
    for (const std::uint64_t offset : {4U, 113U})
    {
        std::memcpy(memory.get() + offset, values.data(), 80);
        const std::shared_ptr<const void> bytes = at(offset, 20)->Read();
        EXPECT_EQ(bytes.get() == memory.get() + offset, offset == 4);
        EXPECT_EQ(ToFloats({F32({20}), bytes.get()}), values);
    }
    EXPECT_EQ(at(4, 20)->GetIdentity(), at(4, 20)->GetIdentity());
    EXPECT_NE(at(4, 20)->GetIdentity(), at(113, 20)->GetIdentity());
    // A tiny one is known by its contents.
    EXPECT_EQ(at(4, 2)->GetIdentity(), at(113, 2)->GetIdentity());
    EXPECT_NE(at(4, 2)->GetIdentity(), at(8, 2)->GetIdentity());
}

} // namespace
} // namespace ulna::test
