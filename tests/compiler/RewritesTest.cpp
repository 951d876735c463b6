// Each rewrite keeps the results, and leaves the layers that it should.
#include "compiler/rewrites/Rewrites.hpp"
#include "backends/reference/RefBackend.hpp"
#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Rearrange.hpp"
#include "support/Models.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace ulna::test
{
namespace
{

using enum BinaryFunction;
constexpr float Infinity = std::numeric_limits<float>::infinity();
const TensorShape UnevenImage = {2, 5, 3, 4};

/// Expects equal results, NaNs included, and equal names of the outputs.
Graph Rewritten(SymGraph recorded)
{
    const Graph original = Concrete(recorded);
    std::vector<Floats> inputs;
    for (const ValueId input : original.inputs)
        inputs.push_back(SmallIntegers(original.values[input].info.GetNumElements(), input + 1));
    Rewrite(recorded, {reference::Evaluate});
    Graph graph = Concrete(recorded);
    const std::vector<Floats> before = Interpret(original, inputs);
    const std::vector<Floats> after = Interpret(graph, inputs);
    for (std::size_t k = 0; k < before.size(); ++k)
    {
        const auto same = [](float a, float b) { return a == b || (a != a && b != b); };
        EXPECT_TRUE(std::ranges::equal(before[k], after[k], same)) << "output " << k;
        EXPECT_EQ(graph.values[graph.outputs[k]].name.Get(), original.values[original.outputs[k]].name.Get());
    }
    return graph;
}

/// The kinds of the layers that are left, but for reshapes, which are views.
std::string Left(const std::function<ValueId(Net&, ValueId)>& build, const TensorShape& input = UnevenImage)
{
    std::string kinds;
    const SymGraph graph = MakeSymGraph({input}, [&](Net& net, const Values& in) { return Values{build(net, in[0])}; });
    for (const Node& node : Rewritten(graph).nodes)
    {
        if (node.Kind() != LayerKind::Reshape)
            kinds += (kinds.empty() ? "" : " ") + std::string(GetLayerKindName(node.Kind()));
    }
    return kinds;
}

#define EXPECT_LEFT(kinds, result) EXPECT_EQ(Left([&](Net& net, ValueId x) { return result; }), kinds)

ValueId Turn(Net& net, ValueId x, Span<unsigned> from) { return compose::Transpose(net.builder, x, from); }
ValueId First(Net& net, ValueId x) { return Turn(net, x, {0, 3, 1, 2}); }
ValueId Last(Net& net, ValueId x) { return Turn(net, x, {0, 2, 3, 1}); }
ValueId With(Net& net, BinaryFunction function, ValueId a, ValueId b)
{
    return compose::Binary(net.builder, function, a, b);
}
ValueId By(Net& net, BinaryFunction function, ValueId x, double scalar)
{
    return With(net, function, x, compose::Scalar(net.builder, F32({}), scalar));
}
ValueId Take(Net& net, ValueId x, unsigned axis, Span<Dim> indices)
{
    const ValueId list = compose::Integers(net.builder, indices, {indices.size()}, DataType::Signed64);
    return compose::Take(net.builder, x, list, {axis, 0, NegativeIndex::FromEnd});
}
ValueId WholeWeights(Net& net, const TensorShape& shape) { return net.Constant(shape); }
/// One is finer than a fixed-point number is, so the rules take them for trained ones. Their sums are still exact.
ValueId TrainedWeights(Net& net, const TensorShape& shape)
{
    Floats weights = SmallIntegers(shape.GetNumElements(), 0, 1);
    weights[0] = 0x1p-12F;
    return net.builder.AddConstant(F32(shape), weights.data());
}
ValueId Dense(Net& net, ValueId x, bool transposed, ValueId (*weigh)(Net&, const TensorShape&) = WholeWeights)
{
    const unsigned depth = TensorShape(net.builder.Shape(x))[net.builder.Rank(x) - 1];
    return net.Layer(MatMulDescriptor{transposed},
                     {x, weigh(net, transposed ? TensorShape{6, depth} : TensorShape{depth, 6})});
}
ValueId Trained(Net& net, const Operation& product, ValueId x, const TensorShape& weights)
{
    return net.Layer(product, {x, TrainedWeights(net, weights)});
}

TEST(Rewrites, FoldPadsWhereTheyMeanTheSame)
{
    const PadDescriptor spatial = {{0, 1, 0}, {0, 1, 1}};
    EXPECT_LEFT("Convolution", net.Convolve(net.Pad(net.Pad(x, spatial), spatial), 2, 3));
    EXPECT_LEFT("Pad Convolution", net.Convolve(net.Pad(x, spatial, 1), 2, 3));
    EXPECT_LEFT("Pad Convolution", net.Convolve(net.Pad(x, {{0, 1, 0, 1}, {}}), 2, 3));
    EXPECT_LEFT("Pad Convolution", net.Convolve(net.Pad(x, {{}, {1}}), 2, 3));
    for (const TensorShape& planes : {TensorShape{1, 1, 5, 4}, TensorShape{1, 3, 5, 4}})
    {
        const auto build = [](Net& net, ValueId x) {
            return net.Convolve(Last(net, net.Pad(x, {{0, 0, 1, 2}, {}})), 2, 3);
        };
        EXPECT_EQ(Left(build, planes), planes[1] == 1 ? "Convolution" : "Transpose Convolution");
    }
    const PoolingDescriptor maximum = {PoolingFunction::Max, {2, 2}};
    EXPECT_LEFT("Pooling", net.Layer(maximum, {net.Pad(x, spatial, -Infinity)}));
    EXPECT_LEFT("Unary Pooling", net.Layer(maximum, {net.Pad(net.Relu(x), spatial)}));
    EXPECT_LEFT("Pad Pooling", net.Layer(maximum, {net.Pad(x, spatial)}));
    EXPECT_LEFT("Unary Pad Pooling", net.Layer(maximum, {net.Pad(net.Relu(x), {{0, 2}, {}})}));
}

TEST(Rewrites, RunPoolsAndResizesOnPlanesWhereThatPays)
{
    const auto resized = [](ResizeMethod method, const TensorShape& planes, unsigned side) {
        const TensorShape image = {planes[0], planes[2], planes[3], planes[1]};
        const auto layer = compose::DescribeResize(method, image, {side, side + 1}, false, true);
        return Left([&](Net& net, ValueId x) { return First(net, net.builder.Add(layer, {Last(net, x)})); }, planes);
    };
    EXPECT_EQ(resized(ResizeMethod::Nearest, {2, 3, 9, 11}, 4), "Resize");
    EXPECT_EQ(resized(ResizeMethod::Nearest, {2, 3, 9, 11}, 8), "Transpose Resize Transpose");
    EXPECT_EQ(resized(ResizeMethod::Nearest, {2, 8, 9, 11}, 4), "Transpose Resize Transpose");
    EXPECT_EQ(resized(ResizeMethod::Linear, {2, 3, 9, 11}, 4), "Transpose Resize Transpose");

    const auto pool = [](Net& net, ValueId x) {
        const PoolingDescriptor layer = {PoolingFunction::Max, {2, 3, 2}, {.stride = {1, 1, 2}}};
        return Turn(net, net.Layer(layer, {Turn(net, x, {0, 2, 3, 4, 1})}), {0, 4, 1, 2, 3});
    };
    EXPECT_EQ(Left(pool, {2, 3, 4, 7, 35}), "Pooling Pooling");
    EXPECT_EQ(Left(pool, {2, 3, 4, 7, 9}), "Transpose Pooling Pooling Transpose");
}

TEST(Rewrites, FoldFactorsAndTermsIntoGemms)
{
    const auto norm = [](Net& net, ValueId x) {
        const unsigned channels = TensorShape(net.builder.Shape(x))[net.builder.Rank(x) - 1];
        return With(net, Sub, By(net, Div, With(net, Mul, net.Constant({channels}, 7), x), 2),
                    net.Constant({channels}, 8));
    };
    const auto scale = [](Net& net, ValueId x) { return By(net, Div, With(net, Mul, x, net.Constant({4}, 7)), 2); };
    const auto grouped = [](Net& net, const Operation& product, ValueId x) {
        return Trained(net, product, x, {6, 2, 2, 2});
    };
    const auto pointwise = [](Net& net, ValueId x) { return Trained(net, ConvolutionDescriptor{}, x, {6, 1, 1, 4}); };
    const TransposedConvolutionDescriptor enlarge = {{}, 2, {6, 4}};
    EXPECT_LEFT("Convolution", norm(net, Trained(net, ConvolutionDescriptor{}, x, {6, 3, 3, 4})));
    EXPECT_LEFT("Convolution", norm(net, grouped(net, ConvolutionDescriptor{{}, 2}, scale(net, x))));
    EXPECT_LEFT("TransposedConvolution", norm(net, grouped(net, enlarge, With(net, Mul, x, net.Constant({4})))));
    for (const bool transposed : {false, true})
        EXPECT_LEFT("MatMul",
                    norm(net, net.Reshape(Dense(net, scale(net, x), transposed, TrainedWeights), {10, 3, 6})));
    // A term before a product may cancel its operand.
    EXPECT_LEFT("Binary Binary Convolution", pointwise(net, norm(net, x)));
    EXPECT_LEFT("Binary TransposedConvolution", grouped(net, enlarge, By(net, Add, x, 1)));
    // The sums of whole weights may be exact, and only a power of two leaves them so.
    EXPECT_LEFT("Convolution Binary", By(net, Mul, net.Convolve(x, 6, 1), 3));
    EXPECT_LEFT("Convolution Binary", By(net, Add, net.Convolve(x, 6, 1), 3));
    EXPECT_LEFT("Convolution", By(net, Div, net.Convolve(x, 6, 1), 4));
    EXPECT_LEFT("Convolution Binary", With(net, Mul, pointwise(net, x), net.Constant({3, 1})));
    EXPECT_LEFT("Convolution Binary", By(net, Mul, pointwise(net, x), Infinity));
    EXPECT_LEFT("Convolution Binary", By(net, Div, pointwise(net, x), 0));
    EXPECT_LEFT("Binary Binary", By(net, Add, By(net, Mul, By(net, Add, By(net, Add, x, 3), -2), 2), 1));
    EXPECT_LEFT("Binary Binary Binary", By(net, Add, By(net, Mul, By(net, Add, x, 100), 2), 1));
    EXPECT_LEFT("Binary Binary", By(net, Sub, By(net, Add, By(net, Mul, x, 1), 1e8), 1e8));
}

TEST(Rewrites, DropWhatChangesNothing)
{
    EXPECT_LEFT("", By(net, Add, By(net, Mul, net.Concat({net.Narrow(x, 1, 0, 5), net.Narrow(x, 1, 0, 0)}, 1), 1), 0));
    EXPECT_LEFT("",
                compose::Convert(net.builder, compose::Convert(net.builder, x, DataType::Float64), DataType::Float32));
    EXPECT_LEFT("", net.Concat({net.Narrow(x, 1, 0, 2), net.Narrow(x, 1, 2, 3)}, 1));
    EXPECT_LEFT("Unary", By(net, Min, By(net, Max, net.Relu(x), -1), 2));
    EXPECT_LEFT("Unary", By(net, Min, net.Relu(x), -2));
    EXPECT_LEFT("Binary", By(net, Max, x, std::numeric_limits<double>::quiet_NaN()));
    EXPECT_LEFT("Unary Binary", (net.Abs(x), net.Add(net.Neg(x), net.Neg(x))));
}

TEST(Rewrites, PreferSlicesAndConcats)
{
    EXPECT_LEFT("Slice", net.Narrow(net.Narrow(x, 1, 4, 4, -1), 1, 1, 2, 2));
    EXPECT_LEFT("Slice", net.Narrow(net.Concat({net.Neg(x), x}, 1), 1, 8, 2, -2));
    EXPECT_LEFT("Concat Slice", net.Narrow(net.Concat({x, x}, 1), 1, 5, 2, -1));
    EXPECT_LEFT("Slice", Take(net, x, 1, {-1, 2, 0}));
    EXPECT_LEFT("Gather", Take(net, x, 1, {0, 1, 3}));
    const auto assign = [](Net& net, ValueId x, Span<Dim> places) {
        const ValueId indices = compose::Integers(net.builder, places, {2, 2}, DataType::Signed32);
        return net.Layer(ScatterDescriptor{}, {x, indices, net.Constant({2, 3, 4})});
    };
    EXPECT_LEFT("Slice Slice Concat", assign(net, x, {0, 2, 1, 2}));
    EXPECT_LEFT("Slice Concat Slice Concat", assign(net, x, {1, 0, 1, 1}));
    EXPECT_LEFT("Scatter", assign(net, x, {0, 2, 1, 3}));
    EXPECT_LEFT("Scatter", assign(net, x, {0, 2, 0, 2}));
}

TEST(Layouts, LeaveOnlyTheTransposesThatAreNeeded)
{
    const auto block = [](Net& net, ValueId x) {
        const ValueId gate = net.Relu(compose::Reduce(net.builder, ReduceFunction::Max, x, {2, 3}));
        const ValueId gated = With(net, Max, With(net, Mul, x, gate), net.Constant({5, 1}));
        return Take(net, net.Pad(net.Concat({gated, net.Narrow(x, 1, 1, 2)}, 1), {{0, 1}, {}}), 3, {0, 2, 1});
    };
    EXPECT_LEFT("Reduce Unary Binary Binary Slice Concat Pad Gather", Last(net, block(net, First(net, x))));
    EXPECT_LEFT("Transpose", Last(net, compose::ShuffleChannels(net.builder, First(net, x), 1, 2)));
    for (const bool transposed : {false, true})
    {
        EXPECT_LEFT("Convolution Unary MatMul",
                    Dense(net, net.Reshape(net.Relu(First(net, net.Convolve(x, 2, 1))), {2, 30}), transposed));
        EXPECT_LEFT("MatMul", Turn(net, Dense(net, Turn(net, x, {1, 0, 2, 3}), transposed), {1, 0, 2, 3}));
    }
    EXPECT_LEFT("MatMul", net.Layer(MatMulDescriptor{}, {x, Turn(net, x, {0, 1, 3, 2})}));
    const auto groupPeaks = [](Net& net, ValueId x) {
        const ValueId groups = net.Reshape(First(net, x), {2, 2, 30});
        const ValueId peaks = compose::Reduce(net.builder, ReduceFunction::Max, groups, {2});
        return Last(net, net.Reshape(With(net, Sub, groups, peaks), {2, 4, 5, 3}));
    };
    EXPECT_LEFT("Reduce Binary", groupPeaks(net, x));
    const auto roundPerChannel = [](Net& net, ValueId x) {
        const TensorInfo steps({}, DataType::QSymmS8, {1, 2, 3, 4}, 1);
        return compose::Convert(net.builder, compose::Convert(net.builder, x, steps), DataType::Float32);
    };
    EXPECT_LEFT("Convert Convert", Last(net, roundPerChannel(net, First(net, x))));
}

class RandomLayers
{
public:
    RandomLayers(Net& net, Values inputs, unsigned seed) : m_Net(net), m_Values(std::move(inputs)), m_Engine(seed) {}

    Values Build()
    {
        for (unsigned count = 3 + Below(14); count > 0; --count)
            m_Values.push_back(AddLayer(Recent()));
        return {m_Values.back(), Recent()};
    }

private:
    unsigned Below(std::size_t limit) { return static_cast<unsigned>(m_Engine() % limit); }
    ValueId Recent() { return m_Values[m_Values.size() - 1 - Below(Below(m_Values.size()) / 2 + 1)]; }

    ValueId Partner(ValueId x)
    {
        const TensorShape shape = m_Net.builder.Shape(x);
        const ValueId other = m_Values[Below(m_Values.size())];
        return m_Net.builder.Shape(other).GetNumElements() == shape.GetNumElements() ? m_Net.Reshape(other, shape)
                                                                                     : m_Net.Neg(x);
    }

    ValueId AddLayer(ValueId x)
    {
        TensorShape shape = m_Net.builder.Shape(x);
        const unsigned rank = shape.GetNumDimensions();
        const unsigned axis = Below(rank);
        switch (Below(15))
        {
            case 0: return m_Net.Relu(x);
            case 1: return m_Net.Add(x, Partner(x));
            case 2: return m_Net.Add(x, compose::Reduce(m_Net.builder, ReduceFunction::Max, x, {axis}));
            case 3: return m_Net.Concat({x, Partner(x)}, axis);
            case 4: return m_Net.Narrow(x, axis, shape[axis] / 2, shape[axis] / 2 + 1, -1);
            case 5: return Take(m_Net, x, axis, {0, -1, Below(shape[axis])});
            case 6:
                return Dense(m_Net,
                             compose::RaiseRank(m_Net.builder,
                                                m_Net.Layer(UnaryDescriptor{UnaryFunction::Clamp, -3, 3}, {x}), 2),
                             Below(2) == 0);
            case 7: shape[axis] = 1; return With(m_Net, Below(2) == 0 ? Mul : Add, x, m_Net.Constant(shape, axis));
            case 8:
            case 9:
            {
                std::uint64_t rest = shape.GetNumElements();
                shape = {};
                for (unsigned count = Below(5); count > 0; --count)
                {
                    const auto size = std::gcd<std::uint64_t>(rest, 1 + Below(6));
                    shape.Append(static_cast<std::int64_t>(size));
                    rest /= size;
                }
                shape.Append(static_cast<std::int64_t>(rest));
                return m_Net.Reshape(x, shape);
            }
            case 10: return m_Net.Pad(x, {{Below(2), Below(2)}, {0, 0, Below(2)}}, 1);
            default:
            {
                TransposeDescriptor transpose;
                for (unsigned k = 0; k < rank; ++k)
                    std::swap(transpose.from[k] = k, transpose.from[Below(k + 1)]);
                return m_Net.Layer(transpose, {x});
            }
        }
    }

    Net& m_Net;
    Values m_Values;
    std::mt19937 m_Engine;
};

/// Each transpose counts for its bytes and, as in the choice of layouts, for a fixed amount besides.
std::uint64_t CostOfTransposes(const Graph& graph)
{
    std::uint64_t cost = 0;
    for (const Node& node : graph.nodes)
        cost += node.Kind() == LayerKind::Transpose ? graph.values[node.inputs[0]].info.GetNumBytes() + 1024 : 0;
    return cost;
}

TEST(Layouts, KeepTheResultsOfRandomGraphsAndNeverCostMore)
{
    for (unsigned seed = 0; seed < 1000 && !HasFailure(); ++seed)
    {
        SCOPED_TRACE("seed " + std::to_string(seed));
        const SymGraph graph = MakeSymGraph(
            {{2, 3, 4}, {1, 4, 2, 3}}, [&](Net& net, const Values& in) { return RandomLayers(net, in, seed).Build(); });
        EXPECT_LE(CostOfTransposes(Rewritten(graph)), CostOfTransposes(Concrete(graph)));
    }
}

TEST(Rewrites, KeepTheWeightsIdentityAcrossShapes)
{
    const auto weightsFor = [](unsigned width) {
        const Graph graph = Rewritten(MakeSymGraph({{1, 2, width, 8}}, [](Net& net, const Values& in) {
            return Values{With(net, Mul, First(net, Trained(net, ConvolutionDescriptor{}, in[0], {8, 2, 1, 8})),
                               net.Constant({8, 1, 1}))};
        }));
        EXPECT_NE(GetLazyOp(*graph.values[graph.nodes[0].inputs[1]].constant), nullptr);
        return graph.values[graph.nodes[0].inputs[1]].constant->GetIdentity();
    };
    EXPECT_EQ(weightsFor(1), weightsFor(5));
}

TEST(Rewrites, MakeASingleRowTheOperandThatIsPacked)
{
    const auto packedShape = [](const TensorShape& queries, const TensorShape& keys) {
        const Graph graph = Rewritten(MakeSymGraph({queries, keys}, [](Net& net, const Values& in) {
            return Values{net.Layer(MatMulDescriptor{}, {in[0], Turn(net, in[1], {0, 2, 1})})};
        }));
        return graph.values[std::ranges::find(graph.nodes, LayerKind::MatMul, &Node::Kind)->inputs[1]].info.GetShape();
    };
    EXPECT_EQ(packedShape({3, 1, 8}, {3, 20, 8}), TensorShape({3, 1, 8}));
    // Several rows share the cost of packing, also when they come from the batch.
    EXPECT_EQ(packedShape({3, 2, 8}, {3, 20, 8}), TensorShape({3, 20, 8}));
    EXPECT_EQ(packedShape({3, 1, 8}, {1, 20, 8}), TensorShape({1, 20, 8}));
}

TEST(Rewrites, KeepANumberThatDependsOnTheShapeOutOfManyWeights)
{
    const auto constantsFor = [](BinaryFunction function, bool isBefore, unsigned length) {
        const Graph graph = Rewritten(MakeSymGraph({{length, 256}}, [&](Net& net, const Values& in) {
            const ValueId x = isBefore ? By(net, function, in[0], length) : in[0];
            const ValueId y = net.Layer(MatMulDescriptor{}, {x, net.Constant({256, 256})});
            return Values{isBefore ? y : By(net, function, y, length)};
        }));
        const Node& product = *std::ranges::find(graph.nodes, LayerKind::MatMul, &Node::Kind);
        std::vector<ConstantId> identities;
        for (std::size_t slot = 1; slot < product.inputs.size(); ++slot)
            identities.push_back(graph.values[product.inputs[slot]].constant->GetIdentity());
        return identities;
    };
    for (const BinaryFunction function : {Mul, Add})
    {
        for (const bool isBefore : {false, true})
            EXPECT_EQ(constantsFor(function, isBefore, 2), constantsFor(function, isBefore, 3));
    }
    // A batch norm's numbers are the model's own.
    EXPECT_LEFT("Convolution",
                With(net, Mul, Trained(net, ConvolutionDescriptor{}, x, {1024, 3, 3, 4}), net.Constant({1024})));
}

} // namespace
} // namespace ulna::test
