#include "graph/compose/Spatial.hpp"
#include "support/Expect.hpp"
#include "support/Folding.hpp"

#include <limits>

namespace ulna::test
{
namespace
{

using Floats = std::vector<float>;
using Bytes = std::vector<std::int8_t>;

class Typed : public Folding
{
protected:
    Floats Reals(ValueId value) { return Read<float>(compose::Convert(builder, value, DataType::Float32)); }
};

TEST_F(Typed, ScalesFollowTheirAxis)
{
    const ValueId x = Constant({{2, 3}, DataType::QSymmS8, Floats{1, 10, 100}, 1}, Bytes{1, 2, 3, 4, 5, 6});
    EXPECT_EQ(Reals(compose::Transpose(builder, x, {1, 0})), (Floats{1, 4, 20, 50, 300, 600}));
    EXPECT_EQ(Reals(compose::Reshape(builder, x, {1, 2, 3, 1})), (Floats{1, 20, 300, 4, 50, 600}));
    EXPECT_REFUSAL(UnimplementedException, "loses the axis of its scales", compose::Reshape(builder, x, {3, 2}));
    EXPECT_REFUSAL(LayerValidationException, "cannot have 3 scales along axis 1",
                   compose::Convert(builder, Constant({{1, 2}, DataType::Float32}, Floats{1, 2}), builder.Info(x)));
}

TEST_F(Typed, ConversionsRoundToEvenAndSaturate)
{
    const float nan = std::numeric_limits<float>::quiet_NaN();
    const ValueId x = Constant({{6}, DataType::Float32}, Floats{0.5F, 1.5F, -2.5F, 1e30F, -1e30F, nan});
    EXPECT_EQ(Read<std::int8_t>(compose::Convert(builder, x, {{}, DataType::QAsymmS8, 1, 3})),
              (Bytes{3, 5, 1, 127, -128, 3}));
    EXPECT_EQ(Read<std::int8_t>(compose::Convert(builder, x, DataType::Signed8)), (Bytes{0, 1, -2, 127, -128, 0}));
    const ValueId ties = Constant({{2}, DataType::Float32}, Floats{257, 259});
    EXPECT_EQ(Reals(compose::Convert(builder, ties, DataType::BFloat16)), (Floats{256, 260}));
}

TEST_F(Typed, IntegerSumsAreExactPast32Bits)
{
    constexpr unsigned depth = 1024;
    const ValueId x = Constant({{1, depth}, DataType::QSymmS16}, std::vector<std::int16_t>(depth, -32768));
    const ValueId weights = Constant({{1, depth}, DataType::QSymmS8}, Bytes(depth, -128));
    const ValueId bias = Constant({{1}, DataType::Signed64}, std::vector{7 - (std::int64_t{1} << 32)});
    const MatMulDescriptor product = {.transposeB = true};
    EXPECT_EQ(Reals(compose::MatMulOrConvolution(builder, product, x, weights, bias, builder.Info(x))), Floats{7});
}

TEST_F(Typed, ProductsRefuseQuantizationThatTheyCannotSum)
{
    const TensorInfo plain({2, 2}, DataType::QAsymmS8);
    const auto multiply = [&](const TensorInfo& weights) {
        builder.Add(MatMulDescriptor{}, {builder.AddInput(plain, "x"), builder.AddInput(weights, "w")});
    };
    EXPECT_REFUSAL(UnimplementedException, "another axis", multiply({{2, 2}, DataType::QSymmS8, Floats{1, 2}, 0}));
    EXPECT_REFUSAL(LayerValidationException, "zero point 200", multiply({{2, 2}, DataType::QAsymmS8, 1, 200}));
    EXPECT_REFUSAL(UnimplementedException, "weights with a scale", multiply({{2, 2}, DataType::Float32}));
}

TEST_F(Typed, AnAverageCanCountItsPadding)
{
    const TensorInfo info({1, 2, 1, 1, 1}, DataType::QAsymmS8, 1, 10);
    const ValueId image = Constant(info, Bytes{14, 18});
    SymPooling pooling = {PoolingFunction::Average, {2, 1, 1}, {.padBefore = {1, 0, 0}, .padAfter = {1, 0, 0}}};
    EXPECT_EQ(Reals(builder.Add(pooling, {image})), (Floats{4, 6, 8}));
    const ValueId padded = compose::PadWithZeros(builder, image, pooling.window);
    EXPECT_EQ(Reals(builder.Add(pooling, {padded})), (Floats{2, 6, 4}));
    EXPECT_EQ(Reals(compose::L2Pool(builder, padded, pooling, info)), (Floats{3, 6, 6}));
}

TEST_F(Typed, ANarrowRangeHasOneLevelFewer)
{
    const ValueId x = Constant({{4}, DataType::Float32}, Floats{-9, 0.9F, 2.1F, 9});
    EXPECT_EQ(Reals(compose::FakeQuantize(builder, x, 0, 6, 2, false)), (Floats{0, 0, 2, 6}));
    EXPECT_EQ(Reals(compose::FakeQuantize(builder, x, 0, 6, 2, true)), (Floats{0, 0, 3, 6}));
}

} // namespace
} // namespace ulna::test
