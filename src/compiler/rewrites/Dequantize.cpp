// Rules that keep a tensor quantized for as long as its elements are only moved. A dequantization, or a Bitcast that
// drops the quantization, is pushed towards the outputs until it meets arithmetic or its own inverse.
// A constant table stays as the file stores it, and only the rows that a Gather picks are widened.
#include "compiler/rewrites/Dequantize.hpp"

#include "compiler/rewrites/WeightOnly.hpp"
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Quantized.hpp"
#include "graph/compose/Term.hpp"
#include "graph/ir/PackedIntegers.hpp"

#include <numeric>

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

/// A table with fewer elements is widened whole, which takes little memory and spares each run some layers.
constexpr std::uint64_t LeastNarrowTable = 4096;

ConstantPtr FindLargeTable(const Rewriter& graph, const SymNode& gather)
{
    const ConstantPtr table = graph.GetConstant(gather.inputs[0]);
    return table && table->GetInfo().GetNumElements() >= LeastNarrowTable ? table : nullptr;
}

/// Gathers from the source of a table that is converted from a smaller type, or that is rounded from a dequantization.
Patch ConvertAfterGathering(Rewriter& graph, const SymNode& node)
{
    const ConstantPtr table = FindLargeTable(graph, node);
    const LazyOp* lazyOp = table ? GetLazyOp(*SkipReshapes(table)) : nullptr;
    if (!lazyOp || lazyOp->operation.GetKind() != LayerKind::Convert)
        return {};
    const ConstantPtr& source = lazyOp->operands[0];
    const TensorInfo& from = source->GetInfo();
    const TensorInfo& to = table->GetInfo();
    if (from.IsQuantized() || to.IsQuantized() ||
        (from.GetNumBytes() >= to.GetNumBytes() && !FindDequantization(*source)))
        return {};
    const ValueId stored = compose::Reshape(graph, graph.AddConstant(source), to.GetShape());
    return compose::Convert(graph, graph.Add(node.operation, {stored, node.inputs[1]}), to.GetDataType());
}

/// Picks slices along one axis of each part of a dequantization. Each result is float32, and broadcasts to the table's
/// shape with one element of that axis for each index.
struct BlockPicker
{
    Rewriter& graph;
    compose::Term indices; ///< A vector.
    Addressing addressing;

    compose::Term Pick(const ConstantPtr& table, const SymShape& shape, const compose::Term& at) const
    {
        const ValueId shaped = compose::Reshape(graph, graph.AddConstant(table), shape);
        return {graph, compose::Take(graph, shaped, at.Id(), addressing)};
    }

    /// If each slice is whole bytes, the table stays packed. A second lookup, in a table with a row for each of the 256
    /// bytes, then unpacks and converts in one step.
    compose::Term PickIntegers(const StoredIntegers& integers) const
    {
        const SymShape shape = integers.bytes->GetInfo().GetShape();
        const unsigned perByte = 8 / integers.bits;
        const std::int64_t inner = compose::Extent(shape, addressing.axis + 1, shape.GetNumDimensions()).Pin();
        if (perByte == 1 || inner % perByte != 0)
            return Pick(integers.bytes, shape, indices).As(DataType::Float32);
        SymShape packed(addressing.axis + 1, shape.begin());
        packed.Append(inner / perByte);
        const compose::Term bytes = Pick(MakePackedConstant(integers.bytes, integers.bits), packed, indices);

        std::array<std::uint8_t, 256> everyByte = {};
        std::iota(everyByte.begin(), everyByte.end(), std::uint8_t{0});
        const ConstantPtr unpacked =
            MakeUnpackedConstant(MakeConstant({{256}, DataType::Unsigned8}, everyByte.data()),
                                 {{256, perByte}, integers.bytes->GetInfo().GetDataType()}, integers.bits);
        const ValueId numbers = compose::Convert(graph, graph.AddConstant(unpacked), DataType::Float32);
        SymShape picked = shape;
        picked[addressing.axis] = indices.Size(0);
        return compose::Term(graph, compose::Take(graph, numbers, bytes.As(DataType::Signed32).Id())).Reshape(picked);
    }

    compose::Term PickValues(const Blocks& blocks) const
    {
        const TensorShape counts = blocks.Counts();
        const unsigned axis = addressing.axis;
        ValueId values = 0;
        if (counts[axis] == 1)
            values = compose::Reshape(graph, graph.AddConstant(blocks.values), counts);
        else if (blocks.block[axis] == 1)
            values = Pick(blocks.values, counts, indices).Id();
        else
        {
            // The integers' Gather reports an index that is out of range.
            const compose::Term fromStart = indices.Apply(BinaryFunction::FloorMod, indices.Number(blocks.shape[axis]));
            values = Pick(blocks.values, counts,
                          fromStart.Apply(BinaryFunction::FloorDiv, indices.Number(blocks.block[axis])))
                         .Id();
        }
        for (unsigned other = 0; other < counts.GetNumDimensions(); ++other)
        {
            if (other != axis && counts[other] > 1 && blocks.block[other] > 1)
                values = compose::ExpandBlocks(graph, values, other, blocks.block[other], blocks.shape[other]);
        }
        return {graph, values};
    }
};

/// Gathers the integers, the scales and the zero points of a table whose quantization no type can express, such as one
/// in blocks. The same arithmetic then follows, so the result keeps its bits.
Patch GatherBlocks(Rewriter& graph, const SymNode& node)
{
    const Addressing& addressing = node.operation.As<GatherDescriptor>()->addressing;
    const ConstantPtr table = FindLargeTable(graph, node);
    const compose::Term tuples(graph, node.inputs[1]);
    if (!table || addressing.batchAxes > 0 || addressing.negative == NegativeIndex::Skip || !Same(tuples.Size(-1), 1) ||
        table->GetInfo().GetNumDimensions() == MaxNumOfTensorDimensions)
        return {};
    const std::optional<Dequantization> found = FindDequantization(*table);
    if (!found || !found->scales)
        return {};
    const BlockPicker picker = {graph, tuples.Flatten(), addressing};
    compose::Term rows = picker.PickIntegers(found->integers);
    if (found->zeroPoints)
        rows = rows - picker.PickValues(*found->zeroPoints);
    return (rows * picker.PickValues(*found->scales)).Reshape(graph.Shape(node.outputs[0])).Id();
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
        {LayerKind::Gather, GatherBlocks, "gather blocks before dequantizing"},
        {LayerKind::Gather, ConvertAfterGathering, "convert after gathering"},
    };
    return rules;
}

} // namespace ulna::rewrites
