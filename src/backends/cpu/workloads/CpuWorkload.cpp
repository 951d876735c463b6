#include "backends/cpu/workloads/CpuWorkload.hpp"

#include "backends/common/Denormals.hpp"
#include "base/Format.hpp"
#include "base/Platform.hpp"

#include <ulna/backends/HostMemory.hpp>

namespace ulna::cpu
{

CpuWorkload::CpuWorkload(const Setup& setup)
    : ReplaceableWorkload({setup.queue, setup.op.whole.GetOperation()}, setup.info), m_Kernels(setup.kernels),
      m_InputInfo(setup.op.Input(0).info), m_OutputInfo(setup.op.whole.GetOutputs()[0].info), m_KernelName(setup.name),
      m_Integers(setup.integers), m_Threads(setup.context.threads), m_Weights(setup.context.weights),
      m_PrefetchChain(setup.prefetchChain), m_FlushRule(setup.op), m_ReadsHandle(setup.queue.m_Inputs.size(), true)
{
    for (const unsigned slot : setup.op.unreadSlots)
        m_ReadsHandle[slot] = false;
}

std::optional<MemoryRequirements> CpuWorkload::GetMemoryRequirements()
{
    if (m_ScratchBytes == 0)
        return std::nullopt;
    return MemoryRequirements{static_cast<std::uint64_t>(m_ScratchBytes), platform::MemoryAlignment};
}

void CpuWorkload::PostAllocationConfigure()
{
    if (m_ScratchBytes > 0 && !m_Scratch)
    {
        m_OwnScratch = platform::Allocate(static_cast<std::uint64_t>(m_ScratchBytes));
        SetScratch(m_OwnScratch.get());
    }
    if (m_Configured)
        return;
    const DenormalMode keepsDenormals(false);
    m_FlushRule.Configure(*m_Weights);
    Configure();
    m_Configured = true;
}

void CpuWorkload::Execute() const
{
    if (!m_Configured)
        Throw<RuntimeException>("workload '{}' needs PostAllocationConfigure() before it runs", m_Name);
    const DenormalMode mode(m_FlushRule.Flushes());
    Run();
}

ByteStrides CpuWorkload::StridesOf(const ITensorHandle* handle, Size unit) const
{
    const auto* host = dynamic_cast<const HostTensorHandle*>(handle);
    if (!host)
        Throw<InvalidArgumentException>("workload '{}' takes only CpuAcc's tensor handles", m_Name);
    ByteStrides strides = BroadcastStrides(host->GetShape(), host->GetByteStrides());
    for (std::int64_t& stride : strides)
        stride /= unit;
    return strides;
}

LoopNest CpuWorkload::LoopsAround(unsigned axis, Size unit) const
{
    TensorShape shape = m_InputInfo.GetShape();
    shape[axis] = 1;
    LoopNest loops(shape, {OutputStrides(unit), InputStrides(0, unit)});
    loops.SplitRows();
    return loops;
}

void CpuWorkload::PackInputsFrom(const FusedOp& op, std::size_t first)
{
    for (std::size_t index = first; index < op.slots.size(); ++index)
    {
        // In a fused layer, one slot may serve as a weight and as data.
        const ValueId value = op.Input(index).value;
        const auto takesAsData = [value](const Layer& part) {
            const std::vector<Port>& inputs = part.GetInputs();
            return inputs[0].value == value || (part.GetKind() == LayerKind::Binary && inputs[1].value == value);
        };
        m_ReadsHandle[op.Slot(index)] = std::ranges::any_of(op.whole.GetParts(), takesAsData);
    }
}

std::shared_ptr<const void> CpuWorkload::Pack(Span<ConstantPtr> sources, const std::string& layout, Size bytes,
                                              const std::function<void(void*)>& fill) const
{
    return m_Weights->GetBlob(sources, {Compute::CpuAcc, Format("{} lanes {}", layout, m_Kernels.lanes)},
                              static_cast<std::uint64_t>(bytes), fill);
}

Size CpuWorkload::CountTasks(Size count, double cyclesEach) const
{
    const CpuModel& cpu = GetCpuModel();
    // Each thread gets several tasks, so that a quick thread can help a slow one. A little core takes more than twice
    // as long over a task, so tasks are halved if some threads must run on those.
    const double mostPerThread = cpu.littleCpus > 0 && Threads() > cpu.bigCpus ? 32 : 16;
    constexpr Size mostTasks = Size{1} << 22; // So that Split() can multiply it by a count.
    const double cycles = static_cast<double>(count) * cyclesEach;
    if (cycles > CyclesBetweenChecks * (Threads() == 1 ? 1 : mostPerThread * static_cast<double>(Threads())))
    {
        const double tasks =
            std::min(cycles / CyclesBetweenChecks + 1, static_cast<double>(std::min(count, mostTasks)));
        return std::min(count, RoundUp(static_cast<Size>(tasks), Threads()));
    }
    if (Threads() == 1 || cycles < cpu.leastSharedCycles)
        return std::min<Size>(count, 1);
    const double perThread = std::min(cycles / cpu.leastTaskCycles / static_cast<double>(Threads()), mostPerThread);
    return std::min(count, perThread < 1 ? static_cast<Size>(cycles / cpu.leastTaskCycles)
                                         : static_cast<Size>(perThread) * Threads());
}

} // namespace ulna::cpu
