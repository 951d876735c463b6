#include "graph/ir/FoldingCost.hpp"

#include "base/Budget.hpp"

#include <algorithm>
#include <set>

namespace ulna
{
namespace
{

std::uint64_t AddBytes(std::uint64_t a, std::uint64_t b) { return a + std::min(b, ~a); }

// The functions below are recursive, as evaluating a constant is. That is safe because a lazy constant has a bounded
// number of operations.

std::uint64_t CountSourceBytes(const Constant& constant)
{
    const LazyOp* lazyOp = GetLazyOp(constant);
    if (!lazyOp)
        return constant.GetInfo().GetNumBytes();
    std::uint64_t bytes = 0;
    for (const ConstantPtr& operand : lazyOp->operands)
        bytes = AddBytes(bytes, CountSourceBytes(*operand));
    return bytes;
}

/// Simulates evaluating a constant with `held` bytes already in use, and updates `cost`. Returns the size of the
/// result.
std::uint64_t TraceReading(const Constant& constant, std::uint64_t held, FoldingCost& cost)
{
    const LazyOp* lazyOp = GetLazyOp(constant);
    if (!lazyOp)
        return 0;
    if (lazyOp->operation.GetKind() == LayerKind::Reshape)
        return TraceReading(*lazyOp->operands[0], held, cost);
    for (const ConstantPtr& operand : lazyOp->operands)
        held = AddBytes(held, TraceReading(*operand, held, cost));
    for (const TensorInfo& output : lazyOp->outputs)
    {
        held = AddBytes(held, output.GetNumBytes());
        if (output.GetNumBytes() > cost.largest.GetNumBytes())
            cost.largest = output;
    }
    cost.peakBytes = std::max(cost.peakBytes, held);
    return constant.GetInfo().GetNumBytes();
}

} // namespace

bool WidensWeights(const Constant& constant)
{
    const LazyOp* lazyOp = GetLazyOp(constant);
    if (!lazyOp)
        return false;
    if (lazyOp->operation.GetKind() == LayerKind::Convert)
    {
        // Real weights take at least two bits each in the file. Anything far larger than its sources is a broadcast or
        // the like.
        constexpr std::uint64_t mostElementsPerByte = 8;
        const Constant& from = *lazyOp->operands[0];
        if (GetDataTypeSize(from.GetInfo().GetDataType()) < sizeof(float) &&
            from.GetInfo().GetNumElements() / mostElementsPerByte <= CountSourceBytes(from))
            return true;
    }
    return std::ranges::any_of(lazyOp->operands, [](const ConstantPtr& operand) { return WidensWeights(*operand); });
}

void FoldingCost::Check(std::uint64_t otherBytes) const
{
    if (peakBytes == 0)
        return;
    budget::CheckConstant(largest);
    // Memory that is already charged is not added, because plans share constants and it may include these very ones.
    budget::CheckTotalMemory(AddBytes(otherBytes, std::max(keptBytes, peakBytes)));
}

FoldingCost EstimateFolding(Span<ConstantPtr> constants)
{
    FoldingCost cost = {.largest = {TensorShape{0}, DataType::Float32}};
    std::set<ConstantId> counted;
    for (const ConstantPtr& constant : constants)
    {
        if (GetLazyOp(*constant) && !WidensWeights(*constant) && counted.insert(constant->GetIdentity()).second)
            cost.keptBytes = AddBytes(cost.keptBytes, TraceReading(*constant, 0, cost));
    }
    return cost;
}

FoldingCost EstimateFolding(const Graph& graph)
{
    std::vector<ConstantPtr> constants;
    for (const Node& node : graph.nodes)
    {
        for (const ValueId input : node.inputs)
        {
            if (const ConstantPtr& constant = graph.values[input].constant)
                constants.push_back(constant);
        }
    }
    return EstimateFolding(constants);
}

std::vector<ConstantPtr> FoldConstants(LazyOp lazyOp)
{
    // A small result is evaluated immediately, together with everything that it depends on, so check the limits first.
    if (lazyOp.outputs[0].GetNumBytes() <= EagerBytes)
        EstimateFolding(lazyOp.operands).Check();
    return MakeLazyConstants(std::move(lazyOp));
}

} // namespace ulna
