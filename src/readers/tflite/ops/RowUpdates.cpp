#include "readers/tflite/ops/RowUpdates.hpp"

#include "graph/compose/Indexing.hpp"
#include "graph/compose/Term.hpp"
#include "graph/program/Growth.hpp"

#include <algorithm>
#include <utility>

namespace ulna::tflite
{
namespace
{

/// The merged instruction's inputs.
struct RowUpdate
{
    ValueId list;
    ValueId row;
    std::array<ValueId, 4> bounds; ///< The begin and the size of the slice before, and of the one after.
};

/// If the two slices leave out exactly the row's place, returns where that begins. Only the boolean test is read at a
/// graph break, and it has the same value in every iteration.
std::optional<ValueId> FindRowStart(GraphBuilder& builder, const RowUpdate& update, std::int64_t givenAxis)
{
    using compose::Term;
    const SymShape whole = builder.Shape(update.list);
    SymShape part = builder.Shape(update.row);
    const unsigned rank = whole.GetNumDimensions();
    // In an unrolled loop the slices of a small list become views, and the test below would cost more than they do.
    const auto isConstant = [&](ValueId value) { return builder.GetConstant(value) != nullptr; };
    if (builder.Info(update.list).Hint().GetNumBytes() < LargeTensorBytes &&
        std::ranges::all_of(update.bounds, isConstant))
        return std::nullopt;
    const auto isBound = [&](ValueId value) {
        return builder.Shape(value) == SymShape{rank} &&
               (builder.Type(value) == DataType::Signed32 || builder.Type(value) == DataType::Signed64);
    };
    if (part.GetNumDimensions() != rank || part.IsEmpty() || !std::ranges::all_of(update.bounds, isBound) ||
        !builder.Info(update.list).IsTypeSpaceMatch(builder.Info(update.row)))
        return std::nullopt;
    const unsigned axis = compose::NormalizeAxis(givenAxis, rank);
    const Dim rows = std::exchange(part[axis], whole[axis]);
    if (part != whole || rows > whole[axis])
        return std::nullopt;

    const auto vector = [&](const std::vector<Dim>& values) {
        return Term(builder, compose::Integers(builder, values, {rank}, DataType::Signed64));
    };
    const auto bound = [&](std::size_t k) { return Term(builder, update.bounds[k]).As(DataType::Signed64); };
    std::vector<Dim> unit(rank);
    unit[axis] = 1;
    const Term along = vector(unit);
    const Term sizes = vector({whole.begin(), whole.end()});
    const auto resolve = [&](const Term& size, const Term& begin) {
        return size.Is(CompareFunction::Equal, -1).Select(sizes - begin, size);
    };
    const Term before = resolve(bound(1), bound(0));
    const Term start =
        (before * along).Apply(BinaryFunction::Max, 0).Apply(BinaryFunction::Min, along.FromSize(whole[axis] - rows));
    const Term end = start + along * along.FromSize(rows);
    const Term found = compose::Concatenate({bound(0), before, bound(2), resolve(bound(3), bound(2))}, 0);
    const Term expected =
        compose::Concatenate({vector(std::vector<Dim>(rank)), sizes - sizes * along + start, end, sizes - end}, 0);
    const Term faults =
        found.Is(CompareFunction::NotEqual, expected).As(DataType::Signed32).Reduce(ReduceFunction::Max, {0});
    return builder.ReadIntegers(faults.Id())[0] == 0 ? std::optional(start.Id()) : std::nullopt;
}

action::Compute MergeActions(const Instruction& before, const Instruction& after, const Instruction& join,
                             std::int64_t axis)
{
    const auto lowerOf = [](const Instruction& instruction) {
        return std::get<action::Compute>(instruction.action).lower;
    };
    return {[axis, sliceBefore = lowerOf(before), sliceAfter = lowerOf(after),
             concatenate = lowerOf(join)](GraphBuilder& builder, const OptionalValues& inputs) {
        const RowUpdate update = {*inputs[0], *inputs[1], {*inputs[2], *inputs[3], *inputs[4], *inputs[5]}};
        if (const std::optional<ValueId> start = FindRowStart(builder, update, axis))
            return action::Compute::Results{{compose::UpdateBlock(builder, update.list, update.row, *start)}};
        const ValueId first = sliceBefore(builder, {inputs[0], inputs[2], inputs[3]}).outputs.at(0);
        const ValueId last = sliceAfter(builder, {inputs[0], inputs[4], inputs[5]}).outputs.at(0);
        return concatenate(builder, {first, inputs[1], last});
    }};
}

bool IsPlainOperator(const FileSubgraph& graph, const FileOperator& op, std::string_view type)
{
    const auto isPlain = [&](std::int32_t tensor) { return tensor != NoTensor && !graph.TensorAt(tensor).isVariable; };
    return op.type == type && !op.isCustom && op.inputs.size() == 3 && op.outputs.size() == 1 &&
           std::ranges::all_of(op.inputs, isPlain) && isPlain(op.outputs[0]);
}

} // namespace

void MergeRowUpdates(const FileSubgraph& graph, Routine& routine)
{
    constexpr int concatenationOptions = 10;
    std::vector<std::size_t> reads(graph.tensors.size());
    std::vector<std::size_t> writes(graph.tensors.size());
    std::vector<std::size_t> producers(graph.tensors.size(), graph.operators.size());
    const auto count = [](std::vector<std::size_t>& counts, const std::vector<std::int32_t>& tensors) {
        for (const std::int32_t tensor : tensors)
        {
            if (tensor != NoTensor)
                ++counts[static_cast<std::size_t>(tensor)];
        }
    };
    count(writes, graph.inputs);
    count(reads, graph.outputs);
    for (std::size_t k = 0; k < graph.operators.size(); ++k)
    {
        const FileOperator& op = graph.operators[k];
        count(reads, op.inputs);
        count(writes, op.outputs);
        if (IsPlainOperator(graph, op, "SLICE"))
            producers[static_cast<std::size_t>(op.outputs[0])] = k;
    }
    // The slices move to the place of the concatenation, so what they read must not change in between.
    if (std::ranges::any_of(writes, [](std::size_t times) { return times > 1; }))
        return;

    // The instruction that makes a tensor. Some operators take several, so the places differ from the operators'.
    std::vector<std::size_t> places(routine.locals.size());
    for (std::size_t k = 0; k < routine.instructions.size(); ++k)
    {
        for (const LocalId output : routine.instructions[k].outputs)
        {
            if (output != NoLocal)
                places[static_cast<std::size_t>(output)] = k;
        }
    }

    std::vector<bool> isMerged(routine.instructions.size());
    for (std::size_t k = 0; k < graph.operators.size(); ++k)
    {
        const FileOperator& op = graph.operators[k];
        if (!IsPlainOperator(graph, op, "CONCATENATION") || op.optionsType != concatenationOptions ||
            op.options.Enum(1) != 0)
            continue;
        const auto head = static_cast<std::size_t>(op.inputs[0]);
        const auto tail = static_cast<std::size_t>(op.inputs[2]);
        if (producers[head] >= k || producers[tail] >= k || reads[head] != 1 || reads[tail] != 1)
            continue;
        const Instruction& before = routine.instructions[places[head]];
        const Instruction& after = routine.instructions[places[tail]];
        const auto isLikeResult = [&](std::int32_t tensor) {
            return graph.TensorAt(tensor).info.IsTypeSpaceMatch(graph.TensorAt(op.outputs[0]).info);
        };
        if (before.inputs[0] != after.inputs[0] || !isLikeResult(before.inputs[0]) ||
            !std::ranges::all_of(op.inputs, isLikeResult))
            continue;
        Instruction& join = routine.instructions[places[static_cast<std::size_t>(op.outputs[0])]];
        join.action = MergeActions(before, after, join, op.options.Int(0));
        join.inputs = {before.inputs[0], op.inputs[1],    before.inputs[1],
                       before.inputs[2], after.inputs[1], after.inputs[2]};
        isMerged[places[head]] = isMerged[places[tail]] = true;
    }
    std::vector<Instruction> kept;
    for (std::size_t k = 0; k < isMerged.size(); ++k)
    {
        if (!isMerged[k])
            kept.push_back(std::move(routine.instructions[k]));
    }
    routine.instructions = std::move(kept);
}

} // namespace ulna::tflite
