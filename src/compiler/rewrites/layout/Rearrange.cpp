// Rules that collapse chains of reshapes and transposes, and take them out of the way of other layers.
#include "compiler/rewrites/Algebra.hpp"
#include "compiler/rewrites/Rewriter.hpp"
#include "compiler/rewrites/layout/Movable.hpp"
#include "graph/compose/Compose.hpp"

#include <algorithm>

namespace ulna::rewrites
{
namespace
{

/// A value as the elements of another in some order.
struct Source
{
    ValueId value;
    Order order;
};

/// Looks back through one transpose and the reshapes around it. Earlier patches have reduced any longer chain to that.
std::optional<Source> FindTransposed(const Rewriter& graph, ValueId value)
{
    const auto transpose = graph.Producer<TransposeDescriptor>(Unshaped(graph, value));
    if (!transpose || !HasOrders(graph.Shape(value)))
        return std::nullopt;
    return Source{Unshaped(graph, transpose.Input()), Order(graph.Shape(transpose.Input()), *transpose)};
}

/// Merges two transposes into one. It also puts a lone transpose in canonical form, so that the driver can merge those
/// that do the same thing.
Patch CollapseTransposes(Rewriter& graph, const SymNode& node)
{
    const SymShape shape = graph.Shape(node.outputs[0]);
    if (!HasOrders(shape))
        return {};
    const Source own = *FindTransposed(graph, node.outputs[0]);
    if (const std::optional<Source> earlier = FindTransposed(graph, own.value))
    {
        if (const std::optional<Order> both = earlier->order.Then(own.order))
            return Rearrange(graph, earlier->value, *both, shape);
    }
    if (!own.order.IsIdentity())
    {
        const Transposition transposition = ToTransposition(own.order, graph.Shape(own.value));
        const unsigned* from = node.operation.As<TransposeDescriptor>()->from.data();
        if (Same(transposition.source, graph.Shape(node.inputs[0])) &&
            std::equal(from, from + shape.GetNumDimensions(), transposition.transpose.from.begin()))
            return {};
    }
    return Rearrange(graph, own.value, own.order, shape);
}

Patch AbsorbTransposedWeights(Rewriter& graph, const SymNode& node)
{
    const std::optional<Source> source = FindTransposed(graph, node.inputs[1]);
    if (!source)
        return {};
    const SymShape shape = graph.Shape(node.inputs[1]);
    Layout swapped(shape.GetNumDimensions());
    swapped.MakeInnermost(shape.GetNumDimensions() - 2);
    const std::optional<Order> rest = source->order.Then(swapped.OrderOf(shape));
    if (!rest || !rest->IsIdentity())
        return {};
    std::vector<ValueId> inputs = node.inputs;
    inputs[1] = compose::Reshape(graph, source->value, swapped.ShapeOf(shape));
    return graph.Add(MatMulDescriptor{!node.operation.As<MatMulDescriptor>()->transposeB}, inputs,
                     {graph.Info(node.outputs[0])});
}

/// A dot product does not depend on the order of its terms. So a permutation within each input row, such as flattening
/// an image channels-first, can be replaced by the inverse permutation of the weights.
Patch AbsorbTransposedRows(Rewriter& graph, const SymNode& node)
{
    const std::optional<Source> source = FindTransposed(graph, node.inputs[0]);
    const SymShape weights = graph.Shape(node.inputs[1]);
    if (!source || !graph.GetConstant(node.inputs[1]) || weights.GetNumDimensions() != 2 || !HasOrders(weights))
        return {};
    const SymShape data = graph.Shape(node.inputs[0]);
    const Dim depth = data[data.GetNumDimensions() - 1];
    const Dim rows = data.GetNumElements() / depth;
    const std::optional<Layout> stored = Layout::Find({rows, depth}, source->order.Inverse(), {true});
    if (!stored || stored->AxisAt(0) != 0 || stored->OrderOf({rows, depth}) != source->order.Inverse())
        return {};

    const bool isTransposed = node.operation.As<MatMulDescriptor>()->transposeB;
    const Order ofRow = stored->OrderOf({1, depth});
    std::vector<Order::Loop> loops;
    for (const Order::Loop& loop : ofRow.Loops())
        loops.push_back({loop.size, isTransposed ? loop.stride : loop.stride * weights[1]});
    if (isTransposed)
        loops.insert(loops.begin(), {weights[0], depth});
    else
        loops.push_back({weights[1], 1});
    const std::optional<Order> order = Order::FromLoops(loops);
    if (!order || ofRow.IsIdentity())
        return {};
    std::vector<ValueId> inputs = node.inputs;
    inputs[0] = compose::Reshape(graph, source->value, data);
    inputs[1] = Rearrange(graph, inputs[1], *order, weights);
    return graph.Add(node.operation, inputs, {graph.Info(node.outputs[0])});
}

/// `operand` broadcasts to `shape`. Returns the shape that it needs in order to broadcast in the same way once `shape`
/// is reshaped to `other`, if there is one.
std::optional<SymShape> ReshapeOperand(const SymShape& operand, const SymShape& shape, const SymShape& other)
{
    // These two cases need no comparison of strides, which might take a guard.
    if (Same(operand, shape))
        return other;
    if (operand.GetNumElements() == 1)
    {
        SymShape ones = other;
        for (unsigned place = 0; place < other.GetNumDimensions(); ++place)
            ones[place] = 1;
        return ones;
    }
    const PerAxis<Dim> strides = ElementStrides(shape);
    const PerAxis<Dim> otherStrides = ElementStrides(other);
    SymShape result = other;
    for (unsigned place = 0; place < other.GetNumDimensions(); ++place)
    {
        bool varies = false;
        bool repeats = false;
        for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        {
            if (shape[axis] > 1 && other[place] > 1 && strides[axis] < otherStrides[place] * other[place] &&
                otherStrides[place] < strides[axis] * shape[axis])
                (operand[axis] == 1 ? repeats : varies) = true;
        }
        if (varies && repeats)
            return std::nullopt;
        if (repeats)
            result[place] = 1;
    }
    return result;
}

/// Moves a reshape past the elementwise layer that reads it. There it may cancel another reshape, and the elementwise
/// layer may fuse with the layer before it. The other operands need reshapes too, and a new reshape layer is worth
/// adding only next to a convolution or matrix product.
Patch SinkReshape(Rewriter& graph, const SymNode& node)
{
    const SymInfo like = graph.Info(node.outputs[0]);
    const SymShape& shape = like.GetShape();
    const auto isPerAxis = [&](ValueId value) { return graph.Info(value).HasPerAxisQuantization(); };
    if (!IsElementwise(graph, node) || like.HasPerAxisQuantization() || std::ranges::any_of(node.inputs, isPerAxis))
        return {};
    for (const ValueId lead : node.inputs)
    {
        const auto reshape = graph.Producer<SymReshape>(lead);
        if (!reshape || !Same(reshape->shape, shape))
            continue;
        const SymShape source = graph.Shape(reshape.Input());
        const bool followsGemm = IsMatMulOrConvolution(graph.Producer(reshape.Input()));
        std::vector<ValueId> inputs;
        for (const ValueId input : node.inputs)
        {
            const ValueId origin = Unshaped(graph, input);
            const std::optional<SymShape> reshaped = ReshapeOperand(graph.Shape(input), shape, source);
            const bool isWhole = Same(graph.Shape(input), shape);
            if (reshaped &&
                (graph.GetConstant(input) || Same(graph.Shape(origin), *reshaped) || (origin != input && !isWhole) ||
                 (followsGemm && !IsMatMulOrConvolution(graph.Producer(origin)))))
                inputs.push_back(compose::Reshape(graph, origin, *reshaped));
        }
        if (inputs.size() == node.inputs.size())
            return compose::Reshape(graph, graph.Add(node.operation, inputs, {like}), shape);
    }
    return {};
}

/// One row times a transposed matrix has the same elements as the matrix times the transposed row. Backends pack the
/// second operand, and one that is not constant on every run. So for a single query against many keys, the swap saves
/// a pass over the keys.
Patch SwapRowAndMatrix(Rewriter& graph, const SymNode& node)
{
    const SymShape matrix = graph.Shape(node.inputs[1]);
    const unsigned axis = matrix.GetNumDimensions() - 2;
    SymShape row = matrix;
    row[axis] = 1;
    if (node.inputs.size() != 2 || !node.operation.As<MatMulDescriptor>()->transposeB ||
        graph.Type(node.inputs[0]) != DataType::Float32 || graph.Type(node.inputs[1]) != DataType::Float32 ||
        graph.GetConstant(node.inputs[1]) || matrix[axis] == 1 || !Same(graph.Shape(node.inputs[0]), row))
        return {};
    const SymShape result = graph.Shape(node.outputs[0]);
    return compose::Reshape(graph, graph.Add(node.operation, {node.inputs[1], node.inputs[0]}), result);
}

} // namespace

Span<Rule> SwappingRules()
{
    static const std::vector<Rule> rules = {{LayerKind::MatMul, SwapRowAndMatrix, "swap a row and a matrix"}};
    return rules;
}

Span<Rule> RearrangingRules()
{
    using enum LayerKind;
    static const std::vector<Rule> rules = {
        {Transpose, CollapseTransposes, "collapse transposes"},
        {MatMul, AbsorbTransposedWeights, "absorb transposed weights"},
        {MatMul, AbsorbTransposedRows, "absorb transposed rows"},
        {Unary, SinkReshape, "sink a reshape"},
        {Binary, SinkReshape, "sink a reshape"},
        {Compare, SinkReshape, "sink a reshape"},
        {Select, SinkReshape, "sink a reshape"},
        {Convert, SinkReshape, "sink a reshape"},
        {Bitcast, SinkReshape, "sink a reshape"},
    };
    return rules;
}

} // namespace ulna::rewrites
