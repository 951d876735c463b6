#include "graph/program/Growth.hpp"

#include <algorithm>

namespace ulna
{
namespace
{

/// A write is small if the tensor is at least this many times as large.
constexpr std::uint64_t SmallWriteRatio = 8;

} // namespace

void StageBuilder::Hold(ValueId input, std::optional<unsigned> openAxis) { m_Lineages[input] = {input, openAxis}; }

std::optional<StageBuilder::Step> StageBuilder::FindStep(Span<ValueId> outputs, NodeId first) const
{
    if (outputs.size() != 1 || first == m_Graph.nodes.size() || m_Graph.nodes.back().outputs[0] != outputs[0])
        return std::nullopt;
    const NodeId id = m_Graph.nodes.size() - 1;
    const SymNode& node = m_Graph.nodes[id];
    // Writing in place is right at any size, so the hints may decide.
    const auto count = [&](ValueId value) { return Shape(value).Hint().GetNumElements(); };
    const auto isCandidate = [&](ValueId value) {
        return m_Lineages.contains(value) && std::ranges::count(node.inputs, value) == 1 &&
               Info(value).IsTypeSpaceMatch(Info(outputs[0]));
    };
    if (const auto* scatter = node.operation.As<ScatterDescriptor>())
    {
        const bool suits = scatter->function == ScatterFunction::Replace && isCandidate(node.inputs[0]) &&
                           count(node.inputs[2]) <= count(node.inputs[0]) / SmallWriteRatio;
        return suits ? std::optional(Step{id, 0}) : std::nullopt;
    }
    if (node.Kind() != LayerKind::Concat)
        return std::nullopt;

    // The part that grows is the one that has grown before, or else the largest.
    const auto rank = [&](ValueId value) { return std::pair(GetOpenAxis(value).has_value(), count(value)); };
    std::optional<Step> best;
    for (std::size_t slot = 0; slot < node.inputs.size(); ++slot)
    {
        const ValueId part = node.inputs[slot];
        if (isCandidate(part) && count(part) < count(outputs[0]) && (!best || rank(part) > rank(GetBase(*best))))
            best = Step{id, slot};
    }
    return best;
}

bool StageBuilder::IsWorthABreak(const Lineage& lineage) const
{
    if (!lineage.step)
        return false;
    const TensorInfo base = Info(GetBase(*lineage.step)).Hint();
    const std::uint64_t added =
        Info(m_Graph.nodes[lineage.step->node].outputs[0]).Hint().GetNumBytes() - base.GetNumBytes();
    return base.GetNumBytes() >= LargeTensorBytes && added <= base.GetNumBytes() / SmallWriteRatio;
}

bool StageBuilder::NoteInstruction(Inputs inputs, Span<ValueId> outputs, NodeId first, bool mayBreak)
{
    if (m_Lineages.empty())
        return true;
    const std::optional<Step> step = FindStep(outputs, first);
    const auto isBase = [&](ValueId value) { return step && value == GetBase(*step); };
    const auto find = [&](const std::optional<ValueId>& input) {
        return input ? m_Lineages.find(*input) : m_Lineages.end();
    };
    for (const std::optional<ValueId>& input : inputs)
    {
        const auto found = find(input);
        if (mayBreak && found != m_Lineages.end() && !isBase(*input) && IsWorthABreak(found->second))
            return false;
    }

    // An instruction that only concatenates its own inputs lowers in the same way at any length.
    std::optional<unsigned> axis;
    bool onlyJoins = false;
    if (const auto* concat = step ? m_Graph.nodes[step->node].operation.As<ConcatDescriptor>() : nullptr)
    {
        axis = concat->axis;
        onlyJoins = step->node == first && std::ranges::equal(m_Graph.nodes[first].inputs, inputs,
                                                              [](ValueId a, const auto& b) { return a == b; });
    }
    for (const std::optional<ValueId>& input : inputs)
    {
        const auto found = find(input);
        if (found != m_Lineages.end() && !(onlyJoins && isBase(*input) && found->second.openAxis == axis))
            m_Seen.insert(found->second.root);
    }
    if (step)
        m_Lineages[outputs[0]] = {GetRoot(GetBase(*step)), axis, step};
    return true;
}

ValueId StageBuilder::Unfold(ValueId value)
{
    const ConstantPtr constant = GetConstant(value);
    const LazyOp* lazyOp = constant ? GetLazyOp(*constant) : nullptr;
    if (!lazyOp || constant->GetInfo().GetNumBytes() < LargeTensorBytes ||
        (lazyOp->operation.GetKind() != LayerKind::Concat && lazyOp->operation.GetKind() != LayerKind::Scatter))
        return value;
    // The builder folds a layer whose inputs are all constant, so hide the first input's constant while adding the
    // layer.
    std::vector<ValueId> inputs;
    inputs.reserve(lazyOp->operands.size());
    for (const ConstantPtr& operand : lazyOp->operands)
        inputs.push_back(AddConstant(operand));
    m_Graph.values[inputs[0]].constant = nullptr;
    const ValueId result = Add(lazyOp->operation, inputs, {lazyOp->outputs[0]});
    m_Graph.values[inputs[0]].constant = lazyOp->operands[0];
    m_Graph.values[result].info.SetConstant(false);
    return result;
}

std::vector<StageBuilder::Step> StageBuilder::ListSteps(ValueId value) const
{
    std::vector<Step> steps;
    while (const std::optional<Step> step = m_Lineages.at(value).step)
        value = GetBase(steps.emplace_back(*step));
    std::ranges::reverse(steps);
    return steps;
}

std::optional<unsigned> StageBuilder::GetOpenAxis(ValueId value) const
{
    const auto found = m_Lineages.find(value);
    return found == m_Lineages.end() ? std::nullopt : found->second.openAxis;
}

std::vector<bool> StageBuilder::MarkLive(Span<ValueId> outputs) const
{
    std::vector<bool> live(m_Graph.values.size());
    for (const ValueId output : outputs)
        live[output] = true;
    for (NodeId id = m_Graph.nodes.size(); id-- > 0;)
    {
        const SymNode& node = m_Graph.nodes[id];
        if (std::ranges::none_of(node.outputs, [&](ValueId output) { return live[output]; }))
            continue;
        for (const ValueId input : node.inputs)
            live[input] = true;
    }
    return live;
}

std::unordered_set<ValueId> StageBuilder::FindWritable(Span<ValueId> handedOn, std::optional<ValueId> needed) const
{
    // What the graph must give even if the engine makes every write.
    std::vector<ValueId> outputs;
    std::unordered_set<ValueId> writable;
    if (needed)
        outputs.push_back(*needed);
    for (const ValueId value : handedOn)
    {
        if (!m_Lineages.contains(value))
        {
            outputs.push_back(value);
            continue;
        }
        for (const Step& step : ListSteps(value))
        {
            writable.insert(value);
            std::ranges::remove_copy(m_Graph.nodes[step.node].inputs, std::back_inserter(outputs), GetBase(step));
        }
    }
    const std::vector<bool> live = MarkLive(outputs);
    const auto isRead = [&](const Step& step) { return live[m_Graph.nodes[step.node].outputs[0]]; };
    std::erase_if(writable, [&](ValueId value) { return std::ranges::any_of(ListSteps(value), isRead); });
    return writable;
}

std::vector<bool> StageBuilder::Prune(Span<ValueId> outputs)
{
    std::vector<bool> live = MarkLive(outputs);
    std::erase_if(m_Graph.nodes, [&](const SymNode& node) {
        return std::ranges::none_of(node.outputs, [&](ValueId output) { return live[output]; });
    });
    m_Lineages.clear(); // They refer to nodes by index, and the indices have just changed.
    return live;
}

} // namespace ulna
