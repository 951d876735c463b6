// Attention of both kinds, and rotary embeddings.
#include "graph/compose/Arithmetic.hpp"
#include "kernels/Differential.hpp"

#include <array>
#include <climits>
#include <cmath>
#include <limits>

namespace ulna::test
{
namespace
{

using FloatLimits = std::numeric_limits<float>;
using Counts = std::vector<std::int32_t>;

TensorShape Broadcastable(TensorShape shape, Random& random)
{
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        shape[axis] = random.OneIn(3) ? 1 : shape[axis];
    return shape;
}

ValueId AboveZero(Net& net, ValueId x)
{
    return compose::Compare(net.builder, CompareFunction::Greater, x, compose::Zero(net.builder, F32({})));
}

ValueId AddCounts(Net& net, const Counts& counts)
{
    return net.builder.AddConstant(TensorInfo({static_cast<unsigned>(counts.size())}, DataType::Signed32),
                                   counts.data());
}

/// The sizes of one layer. Few queries reach one of CpuAcc's methods, and many the other.
struct HeadSizes
{
    HeadSizes(Random& random, bool hasFewQueries)
        : batch(random.Between(1, 2)), keyHeads(random.Between(1, hasFewQueries ? 3 : 2)),
          heads(keyHeads * random.Between(1, hasFewQueries ? 5 : 2)),
          queries(hasFewQueries ? random.Between(1, 2) : random.Between(9, 55)),
          keys(hasFewQueries && random.OneIn(2) ? random.Between(120, 280) : random.Channels()),
          depth(hasFewQueries ? 8 + random.Channels() : random.Between(1, 20)), width(random.Channels())
    {}

    Shapes Operands() const
    {
        return {{batch, queries, heads, depth}, {batch, keys, keyHeads, depth}, {batch, keys, keyHeads, width}};
    }
    TensorShape Scores() const { return {batch, heads, queries, keys}; }

    unsigned batch, keyHeads, heads, queries, keys, depth, width;
};

AttentionDescriptor AnyAttention(Random& random)
{
    return {random.Uniform(-0.5F, 1),
            std::array{-FloatLimits::infinity(), FloatLimits::lowest(), -2.0F}[random.Between(0, 2)], random.OneIn(2)};
}

/// Calls check(kernels, hasFewQueries) for each of CpuAcc's methods.
template <typename Check>
void ForBothMethods(const Check& check)
{
    check(KernelNames{"streamed attention", "attention"}, true);
    check(KernelNames{"packed attention", "attention"}, false);
}

} // namespace

TEST_P(Differential, Attention)
{
    ForBothMethods([](const KernelNames& kernels, bool hasFewQueries) {
        Check(20, kernels, [=](Random& random) {
            const HeadSizes sizes(random, hasFewQueries);
            Shapes inputs = sizes.Operands();
            for (unsigned masks = random.Between(0, 2); masks > 0; --masks)
                inputs.push_back(Broadcastable(sizes.Scores(), random));
            const auto build = [layer = AnyAttention(random), booleans = random.Between(0, 3)](Net& net, Values in) {
                for (std::size_t k = 3; k < in.size(); ++k)
                    in[k] = (booleans >> (k - 3) & 1) != 0 ? AboveZero(net, in[k]) : in[k];
                return Values{net.Layer(layer, in)};
            };
            return Case{inputs, build, sizes.depth + 8.0};
        });
    });
}

/// The transposes are views, so the kernels get the strides of caches that have their heads before their positions.
TEST_P(Differential, AttentionOverTransposedCaches)
{
    ForBothMethods([](const KernelNames& kernels, bool hasFewQueries) {
        Check(8, kernels, [=](Random& random) {
            const HeadSizes s(random, hasFewQueries);
            const bool hasPositionsLast = !random.OneIn(3);
            const Shapes inputs = {s.Operands()[0],
                                   {s.batch, s.keyHeads, s.keys, s.depth},
                                   hasPositionsLast ? TensorShape{s.batch, s.keyHeads, s.width, s.keys}
                                                    : TensorShape{s.batch, s.keyHeads, s.keys, s.width}};
            const auto build = [=](Net& net, const Values& in) {
                const TransposeDescriptor swapHeads = {{0, 2, 1, 3}};
                const Counts last = {static_cast<std::int32_t>(s.keys) - 2};
                return Values{
                    net.Layer(DecoderAttentionDescriptor{.window = s.keys * 2 / 3},
                              {in[0], net.Layer(swapHeads, {in[1]}),
                               net.Layer(hasPositionsLast ? TransposeDescriptor{{0, 3, 1, 2}} : swapHeads, {in[2]}),
                               AddCounts(net, last), AddCounts(net, last)})};
            };
            return Case{inputs, build, s.depth + 8.0};
        });
    });
}

/// CpuAcc skips the keys at either end that a mask hides, but must not where it hides them all.
TEST_P(Differential, AttentionWithRunsOfHiddenKeys)
{
    ForBothMethods([](const KernelNames& kernels, bool hasFewQueries) {
        Check(16, kernels, [=](Random& random) {
            const HeadSizes sizes(random, hasFewQueries);
            Shapes inputs = sizes.Operands();
            std::vector<Floats> masks(random.Between(1, 2));
            const unsigned booleans = random.Between(0, 3);
            for (Floats& mask : masks)
            {
                inputs.push_back(Broadcastable(sizes.Scores(), random));
                inputs.back()[3] = sizes.keys;
                mask = random.Uniform(inputs.back(), 0.1F, 1);
                const float hidden = random.OneIn(2) ? FloatLimits::lowest() : -FloatLimits::infinity();
                for (auto row = mask.begin(); row != mask.end(); row += sizes.keys)
                {
                    std::fill_n(row, random.OneIn(8) ? sizes.keys : random.Between(0, sizes.keys / 2), hidden);
                    std::fill(row + random.Between(sizes.keys / 3, sizes.keys), row + sizes.keys, hidden);
                }
            }
            const auto build = [layer = AnyAttention(random), booleans](Net& net, Values in) {
                for (std::size_t k = 3; k < in.size(); ++k)
                    in[k] = (booleans >> (k - 3) & 1) != 0 ? AboveZero(net, in[k]) : in[k];
                return Values{net.Layer(layer, in)};
            };
            return Case{.inputs = inputs,
                        .build = build,
                        .roundings = sizes.depth + 8.0,
                        .alter = [=](std::vector<Floats>& values) { std::ranges::copy(masks, values.begin() + 3); }};
        });
    });
}

TEST_P(Differential, DecoderAttention)
{
    ForBothMethods([](const KernelNames& kernels, bool hasFewQueries) {
        Check(30, kernels, [=](Random& random) {
            const HeadSizes sizes(random, hasFewQueries);
            const DecoderAttentionDescriptor layer = {.layer = AnyAttention(random),
                                                      .causal = !random.OneIn(4),
                                                      .window = random.OneIn(2) ? random.Between(1, sizes.keys) : 0,
                                                      .softcap = random.OneIn(3) ? random.Uniform(0.5F, 3) : 0,
                                                      .hasSinks = random.OneIn(3)};
            const auto draw = [&](int low) {
                Counts counts(random.OneIn(2) ? 1 : sizes.batch);
                for (std::int32_t& count : counts)
                    count = random.OneIn(10) ? std::array{INT_MIN, -1, 0, INT_MAX}[random.Between(0, 3)]
                                             : low + static_cast<int>(random.Between(0, sizes.keys));
                return counts;
            };
            const Counts positions = draw(-4);
            const Counts lengths = draw(static_cast<int>(sizes.keys / 3));
            Shapes inputs = sizes.Operands();
            if (layer.hasSinks)
                inputs.push_back({sizes.heads});
            const bool hasMask = random.OneIn(3);
            if (hasMask)
                inputs.push_back(Broadcastable(sizes.Scores(), random));
            const bool isBoolean = hasMask && random.OneIn(2);
            const auto build = [=](Net& net, Values in) {
                in.back() = isBoolean ? AboveZero(net, in.back()) : in.back();
                in.insert(in.begin() + 3, {AddCounts(net, positions), AddCounts(net, lengths)});
                return Values{net.Layer(layer, in)};
            };
            // The spare rows hold NaN, and so does one position that only some of the queries may see. A backend
            // is free to miss a NaN that a Boolean mask hides, so with such a mask there is no such position.
            const auto spoil = [=, spoilt = random.Between(0, 2 * sizes.keys) +
                                            (isBoolean ? sizes.keys : 0)](std::vector<Floats>& values) {
                for (const unsigned slot : {1U, 2U})
                {
                    const std::size_t each = values[slot].size() / sizes.batch / sizes.keys;
                    for (std::size_t i = 0; i < values[slot].size(); ++i)
                    {
                        const auto key = static_cast<int>(i / each % sizes.keys);
                        if (key >= lengths[i / each / sizes.keys % lengths.size()] || key == static_cast<int>(spoilt))
                            values[slot][i] = FloatLimits::quiet_NaN();
                    }
                }
            };
            return Case{.inputs = inputs, .build = build, .roundings = sizes.depth + 8.0, .alter = spoil};
        });
    });
}

/// The division comes after the product with the values, whose sum must not overflow before it.
TEST_P(Differential, AttentionOverHugeValues)
{
    if (!GetParam().backend)
        GTEST_SKIP() << "GpuAcc's terms go up to 1, so their weighted sum may overflow";
    ForBothMethods([](const KernelNames& kernels, bool hasFewQueries) {
        Check(3, kernels, [=](Random& random) {
            const HeadSizes sizes(random, hasFewQueries);
            const auto build = [](Net& net, const Values& in) {
                return Values{net.Layer(AttentionDescriptor{0.01F}, in)};
            };
            const auto enlarge = [](std::vector<Floats>& values) {
                for (float& x : values[2])
                    x = (2 + x) * 1e38F;
            };
            return Case{.inputs = sizes.Operands(), .build = build, .roundings = 16, .alter = enlarge};
        });
    });
}

TEST_P(Differential, Rotary)
{
    Check(40, {"rotary", "rotary"}, [](Random& random) {
        TensorShape shape = random.OneIn(10) ? TensorShape{300, 3, 64} : random.Shape(random.Between(1, 5));
        const unsigned last = shape.GetNumDimensions() - 1;
        const unsigned pairs = (shape[last] + 1) / 2;
        const RotaryDescriptor layer = {2 * pairs, random.OneIn(2)};
        shape[last] = layer.size + (random.OneIn(2) ? random.Between(1, 20) : 0);
        TensorShape angles = Broadcastable(shape, random);
        angles[last] = random.OneIn(2) ? pairs : layer.size;
        const auto build = [layer, inPlace = random.OneIn(2)](Net& net, Values in) {
            in[0] = inPlace ? net.Neg(in[0]) : in[0];
            const ValueId turned = net.Layer(layer, in);
            return Values{inPlace ? net.Neg(turned) : turned};
        };
        return Case{.inputs = {shape, angles, angles}, .build = build, .withSpecials = random.OneIn(4)};
    });
}

} // namespace ulna::test
