// What the compositions can do that no TFLite operator asks for.
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Rearrange.hpp"
#include "support/Models.hpp"

#include <gtest/gtest.h>

#include <numeric>

namespace ulna::test
{
namespace
{

/// The result for an input that counts from 1.
Floats Apply(const TensorShape& shape, const std::function<ValueId(GraphBuilder&, ValueId)>& make)
{
    Floats input(shape.GetNumElements());
    std::iota(input.begin(), input.end(), 1.0F);
    const auto build = [&](Net& net, const Values& in) { return Values{make(net.builder, in[0])}; };
    return Interpret(MakeGraph({shape}, build), {input})[0];
}

Floats Shuffle(const TensorShape& shape, unsigned axis, unsigned groups)
{
    return Apply(shape,
                 [&](GraphBuilder& builder, ValueId x) { return compose::ShuffleChannels(builder, x, axis, groups); });
}

TEST(Compose, ShufflesChannelsAlongAnyAxis)
{
    EXPECT_EQ(Shuffle({2, 6}, 1, 2), (Floats{1, 4, 2, 5, 3, 6, 7, 10, 8, 11, 9, 12}));
    EXPECT_EQ(Shuffle({1, 6, 2}, 1, 3), (Floats{1, 2, 5, 6, 9, 10, 3, 4, 7, 8, 11, 12}));
    EXPECT_THROW(Shuffle({2, 6}, 1, 4), LayerValidationException);
    EXPECT_THROW(Shuffle({2, 6}, 1, 0), LayerValidationException);
    EXPECT_THROW(Shuffle({2, 6}, 2, 2), LayerValidationException);
}

TEST(Compose, TreatsANegativeIndexAsAsked)
{
    const auto take = [](NegativeIndex negative) {
        return Apply({3, 2}, [&](GraphBuilder& builder, ValueId x) {
            const ValueId rows = compose::Integers(builder, {-1, 1}, {2}, DataType::Signed32);
            return compose::Take(builder, x, rows, {.negative = negative});
        });
    };
    EXPECT_EQ(take(NegativeIndex::FromEnd), (Floats{5, 6, 3, 4}));
    EXPECT_EQ(take(NegativeIndex::Skip), (Floats{0, 0, 3, 4}));
    EXPECT_THROW(take(NegativeIndex::Refuse), RuntimeException);
}

} // namespace
} // namespace ulna::test
