#include "compiler/rewrites/layout/Movable.hpp"

#include "compiler/rewrites/Rewriter.hpp"

#include <algorithm>

namespace ulna::rewrites
{
namespace
{

template <typename T>
PerAxis<T> Permute(const PerAxis<T>& values, const Layout& layout)
{
    PerAxis<T> result = {};
    for (unsigned place = 0; place < layout.Rank(); ++place)
        result[place] = values[layout.AxisAt(place)];
    return result;
}

template <typename Descriptor>
SymOperation MoveAxis(const SymOperation& operation, const Layout& layout)
{
    Descriptor moved = *operation.As<Descriptor>();
    moved.axis = layout.PlaceOf(moved.axis);
    return moved;
}

SymOperation MoveAxes(const SymOperation& operation, const Layout& layout)
{
    if (const auto* slice = operation.As<SymSlice>())
        return SymSlice{layout.ShapeOf(slice->shape), Permute(slice->begin, layout), Permute(slice->step, layout)};
    if (const auto* pad = operation.As<SymPad>())
        return SymPad{Permute(pad->before, layout), Permute(pad->after, layout)};
    if (const auto* reduce = operation.As<ReduceDescriptor>())
        return ReduceDescriptor{reduce->function, Permute(reduce->axes, layout)};
    if (const auto* gather = operation.As<GatherDescriptor>())
    {
        GatherDescriptor moved = *gather;
        moved.addressing.axis = layout.PlaceOf(moved.addressing.axis);
        return moved;
    }
    switch (operation.GetKind())
    {
        case LayerKind::Concat: return MoveAxis<ConcatDescriptor>(operation, layout);
        case LayerKind::ArgReduce: return MoveAxis<ArgReduceDescriptor>(operation, layout);
        case LayerKind::CumSum: return MoveAxis<CumSumDescriptor>(operation, layout);
        default: return operation;
    }
}

bool Undoes(const Layout& layout, const TransposeDescriptor& transpose, unsigned rank)
{
    unsigned place = 0;
    while (place < layout.Rank() && transpose.from[layout.AxisAt(place)] == place)
        ++place;
    return place == layout.Rank() && place == rank;
}

} // namespace

bool IsElementwise(const GraphBuilder& graph, const SymNode& node)
{
    using enum LayerKind;
    const LayerKind kind = node.Kind();
    return kind == Unary || kind == Binary || kind == Compare || kind == Select || kind == Convert ||
           (kind == Bitcast && graph.Rank(node.inputs[0]) == graph.Rank(node.outputs[0]));
}

bool IsMatMulOrConvolution(const SymNode* node)
{
    return node && (node->Kind() == LayerKind::Convolution || node->Kind() == LayerKind::TransposedConvolution ||
                    node->Kind() == LayerKind::MatMul);
}

std::optional<Movable> Movable::Of(const GraphBuilder& graph, const SymNode& node)
{
    Movable movable;
    movable.m_Node = &node;
    PerAxis<bool>& whole = movable.m_Whole;
    const SymOperation& operation = node.operation;
    const SymShape input = graph.Shape(node.inputs[0]);
    const unsigned rank = input.GetNumDimensions();
    if (rank < 2)
        return std::nullopt;

    if (IsElementwise(graph, node))
        movable.m_Operands = node.inputs.size();
    else if (const auto* concat = operation.As<ConcatDescriptor>())
    {
        movable.m_Operands = node.inputs.size();
        whole[concat->axis] = true;
    }
    else if (const auto* slice = operation.As<SymSlice>())
    {
        for (unsigned axis = 0; axis < rank; ++axis)
            whole[axis] =
                !Same(slice->shape[axis], input[axis]) || !Same(slice->begin[axis], 0) || slice->step[axis] != 1;
    }
    else if (const auto* pad = operation.As<SymPad>())
    {
        for (unsigned axis = 0; axis < rank; ++axis)
            whole[axis] = !Same(pad->before[axis], 0) || !Same(pad->after[axis], 0);
    }
    else if (const auto* peak = operation.As<ArgReduceDescriptor>())
        whole[peak->axis] = true;
    else if (const auto* sums = operation.As<CumSumDescriptor>())
        whole[sums->axis] = true;
    else if (const auto* gather = operation.As<GatherDescriptor>())
    {
        const SymShape indices = graph.Shape(node.inputs[1]);
        if (gather->addressing.batchAxes != 0 || indices.GetNumDimensions() != 2 || indices[1] != 1)
            return std::nullopt;
        whole[gather->addressing.axis] = true;
    }
    else if (node.Kind() == LayerKind::Softmax || node.Kind() == LayerKind::LogSoftmax ||
             node.Kind() == LayerKind::Normalization ||
             (node.Kind() == LayerKind::MatMul && graph.Rank(node.inputs[1]) == 2))
        whole[rank - 1] = movable.m_WorksOnRows = true;
    else if (node.Kind() == LayerKind::Rotary)
    {
        movable.m_Operands = node.inputs.size();
        whole[rank - 1] = movable.m_WorksOnRows = true;
    }
    else if (node.Kind() != LayerKind::Reduce)
        return std::nullopt;

    const auto admit = [&](ValueId value) {
        const SymInfo info = graph.Info(value);
        if (info.HasPerAxisQuantization())
            whole.fill(true);
        return HasOrders(info.GetShape()) && info.GetDataType() != DataType::QSymmS4;
    };
    return std::ranges::all_of(movable.Operands(), admit) && admit(node.outputs[0]) ? movable
                                                                                    : std::optional<Movable>();
}

std::optional<Layout> Movable::FindLayout(const SymShape& shape, const Order& order) const
{
    std::optional<Layout> layout = Layout::Find(shape, order, m_Whole);
    if (layout && m_WorksOnRows)
        layout->MakeInnermost(shape.GetNumDimensions() - 1);
    return layout;
}

ValueId Movable::Move(Rewriter& builder, const Layout& layout) const
{
    ValueIds inputs = m_Node->inputs;
    for (std::size_t slot = 0; slot < m_Operands; ++slot)
    {
        // The layer before has usually moved to the same layout. Reading past its transpose spares the rules a patch.
        const SymShape shape = builder.Shape(inputs[slot]);
        const auto earlier = builder.Producer<TransposeDescriptor>(inputs[slot]);
        inputs[slot] = earlier && Undoes(layout, *earlier, shape.GetNumDimensions())
                           ? earlier.Input()
                           : Rearrange(builder, inputs[slot], layout.OrderOf(shape), layout.ShapeOf(shape));
    }
    SymInfo like = builder.Info(m_Node->outputs[0]);
    if (like.HasPerAxisQuantization())
        like.SetQuantizationDim(layout.PlaceOf(like.GetQuantizationDim().value_or(0)));
    const ValueId result = builder.Add(MoveAxes(m_Node->operation, layout), inputs, {like});
    return Rearrange(builder, result, layout.OrderOf(like.GetShape()).Inverse(), like.GetShape());
}

} // namespace ulna::rewrites
