// Rules that keep a tensor quantized for as long as its elements are only moved. A dequantization, or a Bitcast that
// drops the quantization, is pushed towards the outputs until it meets arithmetic or its own inverse.
#include "compiler/rewrites/Dequantize.hpp"

#include "graph/compose/Compose.hpp"

namespace ulna::rewrites
{
namespace
{

std::optional<ValueId> FindIntegersOfLazyOp(Rewriter& graph, const Constant& constant)
{
    const LazyOp* lazyOp = GetLazyOp(constant);
    if (!lazyOp)
        return std::nullopt;
    const LayerKind kind = lazyOp->operation.GetKind();
    const ConstantPtr& operand = lazyOp->operands.front();
    if (kind == LayerKind::Convert && IsQuantizedByte(operand->GetInfo()))
        return graph.AddConstant(operand);
    if (kind != LayerKind::Reshape && kind != LayerKind::Transpose && kind != LayerKind::Slice)
        return std::nullopt;
    const std::optional<ValueId> integers = FindIntegersOfLazyOp(graph, *operand);
    return integers ? graph.Add(lazyOp->operation, {*integers}) : integers;
}

/// The quantized tensor that `value` is made from, by dequantizing it or by giving its stored numbers another meaning.
std::optional<ValueId> FindSource(Rewriter& graph, ValueId value)
{
    if (graph.Type(value) == DataType::Float32)
        return FindIntegers(graph, value);
    const auto cast = graph.Producer<BitcastDescriptor>(value);
    if (!cast || !IsQuantizedByte(graph.Info(cast.Input())) || graph.Info(value).HasPerAxisQuantization() ||
        compose::StoredType(graph.Type(cast.Input())) != compose::StoredType(graph.Type(value)))
        return std::nullopt;
    return cast.Input();
}

/// Finds a tensor of the given quantized type that converts to exactly `value`.
std::optional<ValueId> FindSourceOfType(Rewriter& graph, ValueId value, const SymInfo& type)
{
    if (const auto source = FindSource(graph, value); source && graph.Info(*source).IsTypeSpaceMatch(type))
        return source;
    if (graph.Type(value) != DataType::Float32)
        return graph.GetConstant(value) ? std::optional(compose::Bitcast(graph, value, type)) : std::nullopt;
    const std::optional<double> scalar = graph.ScalarOf(value);
    if (!scalar)
        return std::nullopt;
    const ValueId rounded = compose::Convert(graph, value, type);
    return graph.ScalarOf(rounded) == scalar ? std::optional(rounded) : std::nullopt;
}

Patch SinkConversion(Rewriter& graph, const SymNode& node)
{
    const Slots slots = FindPickedSlots(graph, node);
    std::optional<ValueId> first;
    for (std::size_t k = 0; k < slots.size() && !first; ++k)
        first = FindSource(graph, node.inputs[slots[k]]);
    if (!first || graph.Info(*first).HasPerAxisQuantization())
        return {};
    std::vector<ValueId> inputs = node.inputs;
    for (const std::size_t slot : slots)
    {
        const std::optional<ValueId> source = FindSourceOfType(graph, inputs[slot], graph.Info(*first));
        if (!source)
            return {};
        inputs[slot] = *source;
    }
    const ValueId moved = graph.Add(node.operation, inputs);
    const SymInfo output = graph.Info(node.outputs[0]);
    return output.GetDataType() == DataType::Float32 ? compose::Convert(graph, moved, output)
                                                     : compose::Bitcast(graph, moved, output);
}

/// Dequantizes only the gathered rows, so that a table with one scale per row can stay 8-bit too.
Patch DequantizeWhileGathering(Rewriter& graph, const SymNode& node)
{
    GatherDescriptor gather = *node.operation.As<GatherDescriptor>();
    const std::optional<ValueId> table = FindIntegers(graph, node.inputs[0]);
    if (!table)
        return {};
    gather.dequantize = true;
    return graph.Add(gather, {*table, node.inputs[1]});
}

} // namespace

bool IsQuantizedByte(const SymInfo& info)
{
    const DataType type = info.GetDataType();
    return type == DataType::QAsymmU8 || type == DataType::QAsymmS8 || type == DataType::QSymmS8;
}

std::optional<ValueId> FindIntegers(Rewriter& graph, ValueId value)
{
    if (graph.Type(value) != DataType::Float32)
        return std::nullopt;
    if (const ConstantPtr constant = graph.GetConstant(value))
        return FindIntegersOfLazyOp(graph, *constant);
    const auto convert = graph.Producer<ConvertDescriptor>(value);
    return convert && IsQuantizedByte(graph.Info(convert.Input())) ? std::optional(convert.Input()) : std::nullopt;
}

Slots FindPickedSlots(const Rewriter& graph, const SymNode& node)
{
    const auto firstIf = [](bool condition) { return condition ? Slots{0} : Slots(); };
    switch (node.Kind())
    {
        case LayerKind::Reshape:
        case LayerKind::Transpose:
        case LayerKind::Slice: return {0};
        case LayerKind::Pad: return {0, 1};
        case LayerKind::Select: return {1, 2};
        case LayerKind::Concat:
        {
            Slots slots;
            while (slots.size() < node.inputs.size())
                slots.push_back(slots.size());
            return slots;
        }
        case LayerKind::Gather:
        {
            const auto* gather = node.operation.As<GatherDescriptor>();
            return firstIf(!gather->dequantize && gather->addressing.negative != NegativeIndex::Skip);
        }
        case LayerKind::Resize: return firstIf(node.operation.As<SymResize>()->method == ResizeMethod::Nearest);
        case LayerKind::Pooling:
            return firstIf(node.operation.As<SymPooling>()->function == PoolingFunction::Max &&
                           graph.Info(node.inputs[0]).IsTypeSpaceMatch(graph.Info(node.outputs[0])));
        default: return {};
    }
}

Span<Rule> DequantizingRules()
{
    static const std::vector<Rule> rules = {
        {LayerKind::Reshape, SinkConversion, "sink a dequantization"},
        {LayerKind::Transpose, SinkConversion, "sink a dequantization"},
        {LayerKind::Slice, SinkConversion, "sink a dequantization"},
        {LayerKind::Concat, SinkConversion, "sink a dequantization"},
        {LayerKind::Pad, SinkConversion, "sink a dequantization"},
        {LayerKind::Select, SinkConversion, "sink a dequantization"},
        {LayerKind::Resize, SinkConversion, "sink a dequantization"},
        {LayerKind::Pooling, SinkConversion, "sink a dequantization"},
        {LayerKind::Gather, SinkConversion, "sink a dequantization"},
        {LayerKind::Gather, DequantizeWhileGathering, "dequantize while gathering"},
    };
    return rules;
}

} // namespace ulna::rewrites
