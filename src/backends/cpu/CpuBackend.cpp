#include "backends/cpu/CpuBackend.hpp"

#include "backends/common/HostBackend.hpp"
#include "backends/cpu/dispatch/Candidates.hpp"
#include "base/Format.hpp"

namespace ulna::cpu
{
namespace
{

class CpuWorkloadFactory final : public HostWorkloadFactory<CpuAccTensorHandleFactory>
{
public:
    CpuWorkloadFactory(const Kernels& kernels, const IntegerKernels& integers, const WorkloadContext& context)
        : HostWorkloadFactory(context), m_Kernels(kernels), m_Integers(integers), m_Context(context)
    {}

    const BackendId& GetBackendId() const override { return m_Id; }

    bool RoundsToFloat16() const override { return m_Kernels.float16 != nullptr; }

    bool SupportsStrides(const Layer& layer, PortSide side, unsigned slot, const ByteStrides& strides) const override
    {
        const FusedOp op(layer);
        const Candidate* candidate = Choose(op).candidate;
        return candidate && candidate->TakesStrides(op, side, slot, strides);
    }

    bool SupportsInPlace(const Layer& layer, unsigned slot) const override
    {
        const FusedOp op(layer);
        const Candidate* candidate = Choose(op).candidate;
        return candidate && candidate->RunsInPlace(op, slot);
    }

protected:
    Selection Select(const Layer& layer) const override
    {
        const Choice choice = Choose(FusedOp(layer));
        if (!choice.candidate)
            return Selection::Refuse(choice.unsupportedReason);
        const auto make = [this, &layer, row = choice.candidate](const QueueDescriptor& queue,
                                                                 const WorkloadInfo& info) {
            WorkloadPtr workload = row->type.make(
                {{FusedOp(layer), m_Kernels, m_Integers}, m_Context, queue, info, m_PrefetchChain, *row});
            if (!workload->Resize(layer))
                Throw<RuntimeException>("kernel '{}' refuses the sizes of '{}', which it was chosen for", row->name,
                                        info.m_Name);
            return workload;
        };
        return {make, {}};
    }

private:
    Choice Choose(const FusedOp& op) const { return ChooseCandidate({op, m_Kernels, m_Integers}); }

    const BackendId m_Id = Compute::CpuAcc;
    const Kernels& m_Kernels;
    const IntegerKernels& m_Integers;
    WorkloadContext m_Context;
    std::shared_ptr<PrefetchChain> m_PrefetchChain = std::make_shared<PrefetchChain>();
};

class CpuBackend final : public HostBackend<CpuAccTensorHandleFactory>
{
public:
    explicit CpuBackend(const Level& level) : m_Level(level) {}

    const BackendId& GetId() const override { return m_Id; }

    std::string GetDescription() const override
    {
        const auto cores =
            m_Cpu.littleCpus ? Format("; {} big and {} little CPUs", m_Cpu.bigCpus, m_Cpu.littleCpus) : "";
        return Format("vector kernels and threads, at level {}{}; caches of {}, {} and {} KiB{}", m_Level.name,
                      m_Level.float16 ? " with float16" : "", m_Cpu.l1Bytes / 1024, m_Cpu.l2Bytes / 1024,
                      m_Cpu.lastCacheBytes / 1024, cores);
    }

    std::unique_ptr<IWorkloadFactory> CreateWorkloadFactory(const WorkloadContext& context) const override
    {
        return std::make_unique<CpuWorkloadFactory>(KernelsFor(context), *m_Level.integers, context);
    }

    std::vector<Substitution> OptimizeSubgraph(const Subgraph& subgraph, const WorkloadContext& context) const override
    {
        return Fuse(subgraph, KernelsFor(context), context.threads->GetNumThreads());
    }

private:
    const Kernels& KernelsFor(const WorkloadContext& context) const
    {
        return context.precision == DataType::Float16 ? KernelsForFloat16(m_Level) : *m_Level.kernels;
    }

    const BackendId m_Id = Compute::CpuAcc;
    const Level m_Level;
    const CpuModel& m_Cpu = GetCpuModel();
};

} // namespace

std::shared_ptr<IBackend> CreateBackend(const Level& level) { return std::make_shared<CpuBackend>(level); }

} // namespace ulna::cpu
