#include "backends/cpu/workloads/FlushRule.hpp"

#include <algorithm>
#include <bit>

namespace ulna::cpu
{
namespace
{

/// By its bits, since a thread that flushes would compare it equal to 0.
bool IsDenormal(float x)
{
    const std::uint32_t magnitude = std::bit_cast<std::uint32_t>(x) & 0x7FFFFFFFU;
    return magnitude > 0 && magnitude < 0x00800000U;
}

bool HasDenormal(const ConstantPtr& constant)
{
    const std::shared_ptr<const void> memory = constant->Read();
    const auto* first = static_cast<const float*>(memory.get());
    return std::any_of(first, first + constant->GetInfo().GetNumElements(), IsDenormal);
}

} // namespace

FlushRule::FlushRule(const FusedOp& op)
{
    const LayerKind kind = op.head.GetKind();
    const bool isGemm = IsGemm(op.head);
    const bool isAttention = kind == LayerKind::Attention || kind == LayerKind::DecoderAttention;
    if ((!isGemm && !isAttention && kind != LayerKind::Recurrent) ||
        op.Input(0).info.GetDataType() != DataType::Float32 || op.head.GetOperation().IsStrict() ||
        IsDenormal(op.epilogue.low) || IsDenormal(op.epilogue.high))
        return;
    if (isGemm && op.slots.size() > 2)
    {
        if (!op.Constant(2))
            return;
        m_Addends.push_back(op.Constant(2));
    }
    if (op.residualSlot && op.whole.GetInputs()[*op.residualSlot].constant)
        m_Addends.push_back(op.whole.GetInputs()[*op.residualSlot].constant);
    m_Flushes = true;
}

void FlushRule::Configure(WeightStore& store)
{
    if (m_Addends.empty())
        return;
    m_Finding = store.Get(m_Addends, Compute::CpuAcc, "has a denormal",
                          [this] { return std::make_shared<bool>(std::ranges::any_of(m_Addends, HasDenormal)); });
    m_Flushes = !*static_cast<const bool*>(m_Finding.get());
}

} // namespace ulna::cpu
